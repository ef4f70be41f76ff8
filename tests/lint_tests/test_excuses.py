"""What contradicts an annotation or the compiler and is no finding, each beside what is one."""


def test_type_ignore(lint):
    lint.module("""
        def count(x: Tensor) -> int:
            return x.max()  # type: ignore
        def coded(x: Tensor) -> int:
            return x.max()  # type: ignore[return-value, misc]
        def other_code(x: Tensor) -> int:  # error: annotation-return
            return x.max()  # type: ignore[attr-defined]
        def one_of_two(x: Tensor, b: bool) -> int:  # warning: annotation-return
            if b:
                return x.max()  # type: ignore
            return None
        def in_a_string(x: Tensor) -> int:  # error: annotation-return
            return "# type: ignore"
        def default(mask: Tensor = None): ...  # type: ignore[assignment]
        def other(m: Tensor = None): ...  # type: ignore[override]  # error: annotation-argument
        def no_type(x: torch.tensor): ...  # type: ignore
        def takes(size: int): ...
        def gives():
            takes(
                "wide",  # type: ignore[arg-type]
            )
        @torch.jit.script
        def compiled(x: Tensor) -> Tensor:
            return x.ndimension()  # error: script-attribute  # type: ignore
    """)
    lint.assert_marks()


def test_a_wrong_annotation_is_not_blamed_on_others(lint):
    lint.module("""
        def grid(patch: Tuple[int, int]): ...
        def net(patch: Tuple[int] = (2, 2)):  # error: annotation-argument
            grid(patch)
        def cube(patch: Tuple[int, int, int]): ...  # warning: annotation-argument
        def flat(patch: Tuple[int] = (2, 2)):  # error: annotation-argument
            cube(patch)
        def strip(model) -> None:
            return model
        def unwrap(model) -> nn.Module:
            return strip(model)
        def reset(model) -> None:
            return
        def renew(model) -> nn.Module:  # error: annotation-return
            return reset(model)
        class Counted: ...
        def count(layer: Counted): ...
        def measure(layer: Tensor): ...  # warning: annotation-argument
        def add(layer: nn.Module):
            count(layer)
            measure(layer)
    """)
    lint.assert_marks()


def test_containers_that_are_only_read(lint):
    lint.module("""
        class Net(nn.Module):
            def __init__(
                self,
                widths: Tuple[int, ...] = [1, 2],
                pair: Tuple[int, int] = [1, 2],
                depths: List[int] = (1, 2),
                short: Tuple[int] = [1, 2],  # error: annotation-argument
                names: Tuple[str, ...] = [1, 2],  # error: annotation-argument
                joined: Tuple[int, ...] = [1, 2],  # error: annotation-argument
                grown: List[int] = (1, 2),  # error: annotation-argument
                tested: Tuple[int, ...] = [1, 2],  # error: annotation-argument
                compared: Tuple[int, ...] = [1, 2],  # error: annotation-argument
            ):
                super().__init__()
                self.size = widths[0] + sum(pair) + len(depths) + len(joined + (1,))
                self.grown, self.is_pair = None, isinstance(tested, tuple) or (1, 2) == compared
                self.grown = grown
            def grow(self):
                self.grown.append(1)
        def levels(x: Tensor) -> Tuple[Tuple[Tensor, ...], Tensor]:
            return [x, x], x
    """)
    lint.assert_marks()


def test_numbers_that_stand_for_tensors(lint):
    lint.module("""
        def weight(x: Tensor, order: int) -> Tensor:
            if order == 0:
                return 1
            return x * order
        def counts(x: Tensor, far: bool) -> Tuple[Tensor, Tensor]:
            if far:
                return x, x
            return x, 0
        def always(x: Tensor) -> Tensor:  # error: annotation-return
            return 1
        def computed(x: Tensor, b: bool) -> Tensor:  # warning: annotation-return
            if b:
                return x.numel()
            return x
        def shifted(x: Tensor, by: Tensor):
            return x + by
        def summed(x: Tensor, by: Tensor):  # error: annotation-argument
            return x + by.sum()
        def score(p: float): ...
        def total(p: float): ...  # error: annotation-argument
        def use(x: Tensor):
            shifted(x, 1), summed(x, 1), score(x[0]), total(x[:2])
    """)
    lint.assert_marks()


def test_a_class_for_type_checkers_has_no_instances(lint):
    lint.module("""
        from typing import TYPE_CHECKING as CHECKING
        class Unused(nn.Module):
            def select(self, name: str): ...
        class Used(nn.Module):
            def select(self, name: str): ...  # error: annotation-argument
        class Back(nn.Module):
            def __init__(self):
                super().__init__()
                self.select(1)
            def select(self, name: int): ...
        if CHECKING:
            class Never(Unused, Back): ...
        if not CHECKING:
            class Real(Used, Back): ...
    """)
    lint.assert_marks("--script")


LAZY = """
    class Lazy(nn.Module):
        def __init__(self):
            super().__init__()
            self.handle = self.register_forward_pre_hook(self.start)
        def start(self, module, inputs):
            self.handle.remove()
        def forward(self, x):
            return x
    layer = Lazy()
"""


def test_a_hook_that_removes_itself(lint):
    lint.module(LAZY, "meant.py")
    lint.module(LAZY + "    layer(torch.ones(1))\n    torch.jit.script(layer)\n", "called.py")
    lint.module(LAZY.replace("self.handle.remove()", "print(inputs)"), "stays.py")
    found = [(path, code) for path, code, _ in lint.found("--script")]
    assert found == [("stays.py", "script-hook")]


def test_scripting_is_found_under_any_name(lint):
    lint.project.write(
        "net.py",
        """
        from torch import jit as compiler, nn
        from torch.jit import script as convert
        import random
        freeze = compiler.script
        def one(x):
            return x * random.random()  # error: script-python-call
        def two(x):
            return x * random.random()  # error: script-python-call
        def three(x):
            return x * random.random()  # error: script-python-call
        def never(x):
            return x * random.random()
        class _lower(nn.Module):
            def forward(self, x):
                return x * random.random()  # error: script-python-call
        def ship(model):
            return convert(model)
        def run(transcript):
            transcript.script(never)
        def main():
            ship(_lower())
        def other():
            return freeze(one), convert(two), compiler . script(three)
        """,
    )
    lint.assert_marks()


def test_no_name_makes_a_condition_constant(lint):
    lint.module("""
        from elsewhere import descriptive, other, is_exporting
        class Net(nn.Module):
            def forward(self, x):
                if descriptive(x):
                    x = x + self.absent  # error: script-attribute
                if other(x):
                    x = x + self.missing  # error: script-attribute
                if is_exporting():
                    x = x + self.unknown
                return x
        class Mask(nn.Module):
            def forward(self, x, mask=None):  # warning: script-parameter
                return x if None is mask else x * mask
    """)
    lint.assert_marks("--script")
