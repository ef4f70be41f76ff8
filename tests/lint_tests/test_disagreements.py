"""Findings name both sides of a disagreement, and fixes keep the user's type aliases."""

import pytest

CALLEE = """
    def pool(x: Tensor, count: int, mode: str = "mean", mask: Optional[Tensor] = None):
        return x

    @torch.jit.script
    def use(x: Tensor, mode: str, count: int, mask: Tensor):
        return {}
"""


@pytest.mark.parametrize("family", ["annotation", "script"])
@pytest.mark.parametrize(
    ("call", "hint"),
    [
        ("pool(x, mode, count)", "look swapped"),
        ("pool(x, 'sum', 3)", "look swapped"),
        ("pool(x, count=mode, mode=count)", "look swapped"),
        ("pool(x, count, mask)", "Pass it as `mask=...`"),
        ("pool(x, count, x + 1)", "Pass it as `mask=...`"),
    ],
)
def test_a_misplaced_argument_is_named_and_never_hidden(lint, family, call, hint):
    lint.module(CALLEE.format(call))
    findings = lint.report("--select", family)["findings"]
    assert findings
    assert all(hint in finding["hint"] for finding in findings)
    assert lint.run("check", "--select", family, "--diff", "--unsafe-fixes")[1] == ""


def test_swapped_arguments_of_a_constructor_and_of_a_submodule(lint):
    lint.module("""
        class Block(nn.Module):
            def __init__(self, width: int, name: str): ...
            def forward(self, x: Tensor, causal: bool = False, mask: Optional[Tensor] = None): ...
        class Net(nn.Module):
            def __init__(self):
                self.block = Block("first", 3)
            def forward(self, x: Tensor, mask: Tensor):
                return self.block(x, mask)
    """)
    findings = lint.report("--select", "annotation")["findings"]
    width, name, causal = (finding["hint"] for finding in findings)
    assert "`width` and `name` look swapped" in width
    assert "`name` and `width` look swapped" in name
    assert "meant for `mask`, and lands on `causal`" in causal


def test_both_annotations_are_named(lint):
    lint.module("""
        def middle(low: float, high: float) -> Tensor:
            both = low + high
            return both / 2
        def rank(x) -> int: ...
        def order(x) -> str:
            return rank(x)
        def repeat(x, times: int): ...
        def use(x, name: str):
            repeat(x, name)
    """)
    findings = lint.report()["findings"]
    assert [[note["message"] for note in finding["notes"][1:]] for finding in findings] == [
        ["`low` is annotated `float` here", "`high` is annotated `float` here"],
        ["the result of `rank` is annotated `int` here"],
        ["`name` is annotated `str` here"],
    ]
    assert all(finding["hint"].startswith("Check the ") for finding in findings)


def test_the_other_annotation_is_found_through_an_attribute(lint):
    lint.module("""
        class Net(nn.Module):
            width: int
            def __init__(self, scale: float, rate: float):
                self.width = scale
                self.rate = rate
            def steps(self) -> int:
                return self.rate
    """)
    findings = lint.report()["findings"]
    assert [[note["message"] for note in finding["notes"][1:]] for finding in findings] == [
        ["`scale` is annotated `float` here"],
        ["`rate` is annotated `float` here"],
    ]
    assert lint.run("check", "--diff")[1] == ""


def test_an_argument_is_not_swapped_with_itself(lint):
    lint.module("""
        def add(x: Tensor, mask: Tensor): return x + mask
        @torch.jit.script
        def use(x: Tensor, mask: Optional[Tensor]): return add(x, mask)
    """)
    (finding,) = lint.report()["findings"]
    assert finding["hint"].startswith("Check it first")


@pytest.mark.parametrize("mark", ["", "@torch.jit.script\n"])
def test_swapped_results_get_no_safe_fix(lint, mark):
    lint.module(f"{mark}def f(x: Tensor) -> Tuple[Tensor, int]: return len(x), x")
    assert any("look swapped" in finding["hint"] for finding in lint.report()["findings"])
    assert lint.run("check", "--diff")[1] == ""
    assert "-> Tuple[int, Tensor]" in lint.run("check", "--diff", "--unsafe-fixes")[1]


ALIASES = """
    from typing import Dict, Optional, Sequence, Tuple, Union
    from torch import Tensor
    Node = str
    Edge = Tuple[str, str, str]
    Adj = Union[Tensor, Tuple[Tensor, Tensor]]
    Pair = Tuple[Tensor, Tensor]
    Sizes = Sequence[int]
    Count = int
"""
CHANGES = {
    "(x: Adj = None): return 1": "(x: Optional[Adj] = None)",
    "(x: kinds.Adj = None): return 1": "(x: Optional[kinds.Adj] = None)",
    "(x: 'Adj' = None): return 1": "(x: Optional['Adj'] = None)",
    "(x: torch.LongTensor = None): return 1": "(x: Optional[torch.LongTensor] = None)",
    "(x: Adj = 1): return 1": "(x: Union[Adj, int] = 1)",
    "(x: Tuple[Node] = ('a', 'b')): return 1": "(x: Tuple[Node, ...] = ('a', 'b'))",
    "(x: Tuple[Node, int] = ('a', 0.5)): return 1": "(x: Tuple[Node, float] = ('a', 0.5))",
    "(x: Optional[Sequence[Pair]]): return 1": "(x: Optional[List[Pair]])",
    "(x: Pair) -> Tensor: return x, 1": "-> Tuple[Pair, int]",
    "(x: Node) -> Tensor: return x, 1": "-> Tuple[Node, int]",
    "(x: Tensor) -> Tensor: return split(x), 1": "-> Tuple[Pair, int]",
    "(x: Tensor) -> (Pair, Count): return (x, x), 1": "-> Tuple[Pair, Count]",
    "(x: Tensor) -> Tuple[Pair, int]: return (x, x), 'a'": "-> Tuple[Pair, str]",
    "(x: str) -> Tuple[Node, Node]: return x, x, x": "-> Tuple[Node, Node, Node]",
    "(x: Pair):\n  all_ = []\n  all_.append(x)\n  return all_": "all_: List[Pair] = []",
    # Only the alias itself could change.
    "(x: Sizes): return 1": "(x: Sizes)",
    "(x: Count = 0.5): return 1": "(x: Count = 0.5)",
    "(x: Dict[Edge, Tensor]): return 1": "(x: Dict[Edge, Tensor])",
}


def test_fixes_keep_aliases(lint):
    lint.project.write("kinds.py", ALIASES)
    head = "import kinds\nfrom kinds import Adj, Count, Dict, Edge, Node, Pair, Sizes\n"
    head += "def split(x) -> Pair: return x, x\n"
    paths = []
    for number, source in enumerate(CHANGES):
        has_default = " = " in source.splitlines()[0]
        mark = "" if has_default else "@torch.jit.script\n"
        paths.append(lint.module(f"{head}{mark}def f{source}", f"p{number}.py"))
    assert {path for path, _, _ in lint.found()} == {path.name for path in paths}
    lint.run("check", "--fix", "--unsafe-fixes")
    texts = [path.read_text().rpartition("def f")[2] for path in paths]
    assert [t for t, change in zip(texts, CHANGES.values(), strict=True) if change not in t] == []


def test_a_qualifier_stays_outermost(lint):
    path = lint.module("""
        from typing import Annotated
        class Net(nn.Module):
            rate: Final[int] = 0.5
            def __init__(self, depth: Annotated[int, "layers"] = None): ...
    """)
    assert lint.run("check", "--fix", "--unsafe-fixes")[0] == 0
    assert "rate: Final[float] = 0.5" in path.read_text()
    assert 'depth: Annotated[Optional[int], "layers"] = None' in path.read_text()
