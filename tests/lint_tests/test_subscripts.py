"""annotation-subscript is reported exactly where Python raises."""

import inspect
import runpy
import sys

import pytest
from torch import nn

HEAD = """\
import abc
from typing import TYPE_CHECKING, Generic, Optional, TypeAlias, TypeVar, cast
from torch import nn
from torch.nn import ModuleDict as Named
L = nn.ModuleList
T = TypeVar("T")
"""
QUOTABLE = [
    "class M(nn.Module):\n    blocks: nn.ModuleList[nn.Linear]",
    "class M:\n    blocks: Optional[Named[L[nn.Linear]]] = None",
    "def f(blocks: L['Block'], *more: nn.Sequential[int]) -> nn.MaxPool2d[int] | None: pass",
    "def f():\n    def g(a: nn.ParameterList[int]): pass\nf()",
    "def f():\n    class M:\n        a: L[int]\nf()",
    "blocks: L[int] = L()",
    "def f(a): return [cast(list[L[int]], b) for b in a]\nf([1])",
    "class Stack(L, abc.ABC): pass\ndef f(a: Stack[int]): pass",
    "if not TYPE_CHECKING:\n    a: L[int]",
    "try:\n    def f(a: L[int]): pass\nexcept ImportError: pass",
]
OTHERS = [
    "class Stack(nn.ModuleList[nn.Linear]): pass",
    "Blocks = L[int]",
    "Blocks: TypeAlias = Optional[L[int]]",
    "def f(): return L[nn.Linear]([])\nf()",
    "def f(kind=L[int]): pass",
    "a: L[\n    int  # why\n]",
    'a = f"{cast(L[int], 1)}"',
    "a: 'L[int]'\nb: list['L[int]']\nc = cast('L[int]', 1)",
    "class M:\n    def __init__(self):\n        self.a: L[int] = L()\n        b: L[int] = L()\nM()",
    "def f(a):\n    # type: (L[int]) -> None\n    pass",
    "if TYPE_CHECKING:\n    Base = L[int]\nelse:\n    Base = L\nclass Stack(Base): pass",
    "if not TYPE_CHECKING: pass\nelse:\n    class Stack(L[int]): pass",
    "try:\n    Base = L[int]\nexcept TypeError:\n    Base = L",
    "class Stack(L, Generic[T]): pass\nclass Sub(Stack[int]): pass\na: Stack[int]",
    "class Stack(L):\n    def __class_getitem__(cls, item): return cls\na: Stack[int]",
    "class Meta(type):\n    def __getitem__(cls, i): pass\nclass S(L, metaclass=Meta): pass\nS[1]",
    "class Stack(L): pass\nStack.__class_getitem__ = classmethod(lambda c, i: c)\nStack[int]",
    "def f(L): return L[0]\nf([1])\nfirst = nn.Sequential(nn.ReLU())[0]",
    "import nnref.nn\na: nnref.nn.ModuleList[int]",
]


def raises(path):
    try:
        runpy.run_path(path)
    except TypeError:
        return True
    return False


def reported(lint):
    return {path for path, *_ in lint.found("--select", "annotation-subscript")}


@pytest.mark.parametrize("first", ["", "from __future__ import annotations\n"])
def test_it_is_reported_where_python_raises(lint, first):
    sources = [first + HEAD + source for source in QUOTABLE + OTHERS]
    paths = [lint.project.write(f"p{number}.py", text) for number, text in enumerate(sources)]
    assert reported(lint) == {path.name for path in paths if raises(path)} != set()
    assert lint.run("check", "--fix", "--select", "annotation-subscript")[0] == 1
    assert reported(lint) == {path.name for path in paths if raises(path)}
    assert not any(map(raises, paths[: len(QUOTABLE)]))


def test_each_class_of_torch(lint):
    classes = inspect.getmembers(nn, lambda item: isinstance(item, type))
    names = [name for name, cls in classes if issubclass(cls, nn.Module)]
    paths = [lint.module(f"nn.{name}[int]", f"{name}.py") for name in names]
    assert reported(lint) == {path.name for path in paths if raises(path)}


def test_across_files_and_in_new_syntax(lint):
    lint.module("class Stack(nn.ModuleList): pass\nclass Own[T](nn.ModuleList): pass", "lib.py")
    lint.project.write(
        "net.py",
        """
        import lib
        type Blocks = lib.Stack[int]
        class Net[T: lib.Stack[int]](lib.Own[T]): pass
        class Bad(lib.Stack[int]): pass  # error: annotation-subscript
        """,
    )
    lint.assert_marks()


def test_annotations_are_lazy_from_python_3_14(lint):
    lint.module("def f(a: nn.ModuleList[int]): pass")
    assert bool(reported(lint)) == (sys.version_info < (3, 14))
    for allowed, is_reported in ((">=3.10,<3.15", True), (">= 3.14", False), ("<4", True)):
        lint.project.write("pyproject.toml", f'[project]\nrequires-python = "{allowed}"')
        assert bool(reported(lint)) == is_reported
