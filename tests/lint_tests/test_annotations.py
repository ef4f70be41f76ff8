"""The annotation rules, which hold for all module code."""

import torch


def test_results(lint):
    lint.module("""
        class Net(nn.Module):
            def __init__(self, keep: bool = False):
                super().__init__()
                self.pool = nn.MaxPool2d(2, return_indices=keep)
                self.paired = False
            def pair(self, x: Tensor) -> Tensor:  # error: annotation-return
                return x, x
            def by_flag(self, x: Tensor) -> Tensor:  # warning: annotation-return
                if self.paired and not torch.jit.is_scripting():
                    return x, x
                return x
            def by_constructor(self, x: Tensor) -> Tensor:  # warning: annotation-return
                return self.pool(x)
            def by_overload(self, x: Tensor) -> Tensor:  # error: annotation-return
                return x.max(dim=1)
            def ratio(self, x: Tensor) -> int:  # error: annotation-return
                return x.size(0) / 2
            def maybe(self, x, b: bool) -> Tuple[Tensor, Tensor]:  # warning: annotation-return
                return x, (x if b else None)
            def narrowed(self, x: Tensor, mask: Optional[Tensor]) -> Tensor:
                y = None
                if mask is not None:
                    y = x * mask
                if y is None:
                    y = x
                return y
            def unwrapped(self, x: Tensor, b: bool) -> Tensor:
                y = (x, x) if b else x
                if isinstance(y, tuple):
                    y = y[0]
                return y
            def promoted(self) -> float:
                return 1
            def sizes(self, x: Tensor) -> List[int]:
                return x.shape
            def abstract(self, x: Tensor) -> Tensor:
                raise NotImplementedError
    """)
    lint.assert_marks()


def test_arguments_and_attributes(lint):
    lint.module("""
        class Block(nn.Module):
            mean: Tensor  # error: annotation-attribute
            spread: Optional[Tensor]
            def __init__(
                self,
                ratio: int = 4.0,  # error: annotation-argument
                depths: Tuple[int] = (2, 2),  # error: annotation-argument
                width: int = 4,  # warning: annotation-argument
                rate: float = 0,
                sizes: Sequence[int] = (1, 2),
            ):
                super().__init__()
                self.register_buffer("mean", None)
                self.register_buffer("spread", None)
            def forward(self, x, mask: Tensor = None):  # error: annotation-argument
                return x
        def build(scale: float):
            return Block(width=64 * scale)
    """)
    lint.assert_marks()


def test_a_fault_that_stops_compilation_is_reported_once(lint):
    lint.module("""
        class Net(nn.Module):
            def forward(self, x: Tensor, ratio: int = 0.5) -> Tensor:
                return x, x
    """)
    assert [code for _, code, _ in lint.found()] == ["annotation-argument", "annotation-return"]
    assert [code for _, code, _ in lint.found("--script")] == ["script-parameter", "script-return"]


def test_a_value_that_a_test_expects_to_fail_is_no_fault(lint):
    lint.module("""
        import pytest
        from typing import Literal
        class Pad(nn.Module):
            def __init__(self, mode: Literal["edge", "wrap"] = "edge", width: int = 1):
                super().__init__()
        def test_refusals(case):
            with pytest.raises(ValueError):
                Pad("mirror")
            with case.assertRaisesRegex(TypeError, "width"):
                Pad(width="wide")
            Pad("warp")
    """)
    (finding,) = lint.report()["findings"]
    assert finding["message"].endswith("but is passed `Literal['warp']`")
    assert "str" not in finding["hint"]


def test_modules_of_nnref_are_checked_and_fixed_in_its_names(lint):
    source = """
        import nnref
        from nnref.nn.module import Module
        class Net(Module):
            def forward(self, x: nnref.Tensor, gain: int = 0.5):  # error: annotation-argument
                return x * gain
        def twice(x: nnref.Tensor) -> nnref.Tensor:  # error: annotation-return
            return x, x
    """
    path = lint.project.write("net.py", source)
    lint.assert_marks("--script")
    assert lint.run("check", "--fix")[0] == 0
    assert "-> Tuple[nnref.Tensor, nnref.Tensor]:" in path.read_text()
    assert "torch" not in path.read_text()


def test_an_item_is_some_number_and_no_tensor(lint):
    lint.module("""
        def loss(x: Tensor) -> Tensor:  # error: annotation-return
            return x.sum().item()
        def count(x: Tensor) -> int:
            return x.sum().item() + 1
        def mean(x: Tensor) -> float:
            return x.mean().item()
        def is_set(x: Tensor) -> bool:
            return x.any().item()
        def scaled(x: Tensor) -> Tensor:
            return x.max().item() * x
    """)
    lint.assert_marks()


def test_a_wrong_result_is_not_blamed_on_its_callers(lint):
    lint.module("""
        def ratio(x: Tensor) -> float:  # error: annotation-return
            return x / x.sum()

        def score(x: Tensor) -> Tensor:
            return ratio(x)

        def count(x: Tensor) -> int:
            return x.numel()

        def size(x: Tensor) -> Tensor:  # error: annotation-return
            return count(x)
    """)
    lint.assert_marks()


NO_TYPES = """
    import numpy as np
    from typing import Annotated, Callable, Literal

    class Net(nn.Module):
        scale: torch.tensor  # error: annotation-unresolved
        def forward(self, x: torch.tensor) -> Tensor:  # error: annotation-unresolved
            return x
        def pair(self, x: Tensor) -> (Tensor, Tensor):  # error: annotation-unresolved
            return x, x
        def many(self, xs: [Tensor]): ...  # error: annotation-unresolved
        def inner(self, xs: Optional[List[torch.tensor]]): ...  # error: annotation-unresolved
        def quoted(self, x: "np.array | None"): ...  # error: annotation-unresolved
        def apply_all(self, step: callable): ...  # error: annotation-unresolved
        def fine(
            self,
            step: Callable[[Tensor], Tensor],
            name: Literal["any"],
            checked: Annotated[Tensor, torch.isfinite],
            nothing: Tuple[()],
            limits: torch.finfo,
            mode: torch.no_grad,
        ) -> float: ...
        def float(self): ...
"""


def test_what_is_no_type(lint):
    lint.module(NO_TYPES)
    lint.assert_marks()


def test_the_function_tensor_is_reported_once_and_fixed(lint):
    path = lint.module("""
        class Net(nn.Module):
            def forward(self, x: torch.tensor, rest: List[torch.tensor]):
                return x
    """)
    assert [code for _, code, _ in lint.found("--script")] == ["script-annotation"] * 2
    assert lint.run("check", "--fix")[0] == 0
    assert "forward(self, x: Tensor, rest: List[Tensor])" in path.read_text()


def test_no_class_of_torch_is_taken_for_a_function(lint):
    spaces = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "torch.jit": torch.jit}
    classes = [
        f"{prefix}.{name}"
        for prefix, space in spaces.items()
        for name, value in vars(space).items()
        if isinstance(value, type)
    ]
    assert len(classes) > 200
    lint.module("".join(f"def f{n}(x: {name}): ...\n" for n, name in enumerate(classes)))
    lint.assert_marks()
