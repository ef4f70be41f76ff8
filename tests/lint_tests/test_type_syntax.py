"""`type X = ...` and `def f[T]`, in the annotation rules and under TorchScript."""

import sys

import pytest

from tests.lint_tests.compiler_oracle import PRELUDE


def test_aliases_are_held(lint):
    lint.module(
        """
        type Pair = tuple[Tensor, Tensor]
        type Two[T, U = int] = tuple[T, U]
        type Tree = Tensor | list[Tree]
        type Later = "Defined | None"
        type Loop = Loop
        type Row[*Ts] = tuple[*Ts]
        class Defined: pass
        """,
        "kinds.py",
    )
    lint.module("""
        import kinds
        from typing import TypeVar
        from typing_extensions import TypeAliasType
        from kinds import Later, Loop, Pair, Row, Tree, Two
        V = TypeVar("V")
        Old = tuple[V, V]
        Made = TypeAliasType("Made", list[V], type_params=(V,))
        type Size = int
        type Maybe[T] = T | None
        def a(x: Tensor) -> Pair: return x  # error: annotation-return
        def b(x: Tensor) -> kinds.Pair: return x, x
        def c(x: Tensor) -> Two[Tensor]: return x, x  # error: annotation-return
        def d(x: Tensor) -> Two[Two[Tensor], Tensor]: return (x, 1), x
        def e(x: Tensor) -> Two: return "any", 1
        def f(x: Tensor) -> Tree: return [x, [[x]]]
        def g(x: Tensor) -> Tree: return ["leaf"]  # error: annotation-return
        def h(x: Later = None, y: Loop = 1, z: Row[int, str] = (1, ""), n: Maybe[Size] = 1): pass
        def i(x: Later = 1): pass  # error: annotation-argument
        def j(x: Maybe[Size] = 0.5): pass  # error: annotation-argument
        def k() -> Old[int]: return 1, "two"  # error: annotation-return
        def l() -> Made[int]: return ["one"]  # error: annotation-return
        class Net(nn.Module):
            type Size = str
            name: Size = "net"
            def forward(self, size: Size = 1): pass  # error: annotation-argument
    """)
    lint.assert_marks()


def test_type_parameters_hide_names_and_have_bounds(lint):
    lint.module("""
        T = int
        def a[T](x: T = "any") -> T: return x
        def b(x: T = "text"): pass  # error: annotation-argument
        def c[T: Tensor](x: T = 0.5): pass  # error: annotation-argument
        def d[T: (int, str)](x: T = "") -> T: return x
        def e[T: (int, str)](x: T) -> "T": return [x]  # error: annotation-return
        def same[T: float](x: T) -> T: return x
        def f(n: int) -> tuple[int, int]: return d(n), same(n)
        def g[*Ts, **P](x: tuple[int, *Ts] = (1, 2, 3)): pass
        class Net[T: Tensor, U = int](nn.Module):
            extra: U = "any"
            def forward[V](self, x: T, y: V = None) -> T:  # error: annotation-return
                return x, x
        def h(x: T = 1): pass
    """)
    lint.assert_marks()


FUNCTIONS = {
    "type X = Tensor\ndef f(x: X): return x": False,
    "type X = int\ndef f(x: 'list[X]'): return x": False,
    "type X[T] = tuple[T, T]\ndef f(x) -> X[Tensor]: return x, x": False,
    "type X = list[int]\ndef f(x):\n    y: X = []\n    return y": False,
    "type X = list[int]\ndef f(x): return torch.jit.annotate(X, [])": False,
    "type X = int\nY = list[X]\ndef f(x: Y): return x": False,
    "type X = int\nclass N(NamedTuple):\n    a: X\ndef f(x: N): return x": False,
    "def f(x):\n    type X = int\n    return x": False,
    "def f[T](x: T) -> T: return x": False,
    "def f[T: Tensor](x: list[T]): return x": False,
    "@torch.jit.ignore\ndef g[T](x: T) -> T: return x\ndef f(x): return g(x)": False,
    "class f[T]:\n    def __init__(self, a: int): self.a = a": False,
    "type Tensor = torch.Tensor\ndef f(x: Tensor): return x": True,
    "T = TypeVar('T')\nX = tuple[T, T]\ndef f(x: X[int]) -> int: return x[0]": True,
    "def f[T](x: Tensor): return x": True,
    "class C[T]:\n    def __init__(self, a: int): self.a = a\ndef f(x): return C(1).a": True,
}
MODULE = """\
type Size = int
class M[T](nn.Module):
    {}
    def __init__(self):
        super().__init__()
        self.size: Size = 1
f = M()"""
PROGRAMS = FUNCTIONS | {
    MODULE.format("def forward[U](self, x: U): return x"): False,
    MODULE.format("def forward(self, x: T): return x"): False,
    MODULE.format("type X = Tensor\n    def forward(self, x: X): return x"): False,
    MODULE.format("size: Size"): False,
    MODULE.format("size: T"): False,
    MODULE.format("size: Final[Size]"): True,
    MODULE.format("def forward(self, x): return x * self.size"): True,
    MODULE.format("def other[U](self, x: U) -> Size: return 1"): True,
}


def rejected(lint):
    """Write the programs, and name those that do not script."""
    for number, source in enumerate(PROGRAMS):
        lint.project.write(f"p{number}.py", f"{PRELUDE}{source}\ntorch.jit.script(f)\n")
    return {f"p{number}.py" for number, scripts in enumerate(PROGRAMS.values()) if not scripts}


def test_what_the_compiler_rejects_is_reported(lint):
    expected = {(name, "error") for name in rejected(lint)}
    assert {(path, severity) for path, _, severity in lint.found("--select", "script")} == expected


def test_no_fix_takes_an_alias_or_a_type_parameter_away(lint):
    rejected(lint)
    assert lint.run("check", "--diff")[:2] == (0, "")


@pytest.mark.skipif(sys.version_info < (3, 12), reason="this Python lacks the syntax")
def test_the_compiler_agrees(lint, torch_verdicts):
    expected = rejected(lint)
    assert {name for name, fault in torch_verdicts(lint.project.root).items() if fault} == expected
