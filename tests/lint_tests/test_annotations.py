"""The annotation rules, which hold for all module code."""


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
