"""What differs between releases of Python and torch."""

import sys

import pytest

from tests.run_tests import marks


def test_a_torch_that_is_too_old_gets_one_line(project):
    project.write("main.py", "import torch; print('ran')")
    project.write("torch/__init__.py", "__version__, nn = '2.6.0+cpu', None")
    report = project.report("run", "main.py")
    assert (report["exit"], report["stdout"]) == (2, "ran\n")
    assert report["errors"] == ["nncheck needs torch 2.7 or later, but 2.6.0+cpu is installed"]
    assert "No findings" not in report["stderr"]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is newer")
def test_type_statements_and_type_parameters(project):
    path = project.write(
        "model.py",
        """
        from nnref import nn

        type Pair[T] = tuple[T, T]
        type Tree[T] = T | list[Tree[T]]

        class Net[S: str](nn.Module):
            name: str = "a"

            def forward[T: int](self, x: T) -> T:  # expect: annotation-return
                return str(x)

            def pair(self, x: Pair[Pair[int]]): ...  # expect: annotation-argument
            def sound(self, a: Pair[str], b: Tree[int], c: S, d: Pair): ...

        net = Net()
        net(1), net.pair(((1, 1), (1, "a"))), net.sound(("a", "b"), [1, [2]], "a", (1, "a"))
        """,
    )
    report = project.report("run", "model.py")
    assert (marks.found(report), report["unchecked"]) == (marks.expected(path), [])


def test_a_generic_alias_keeps_its_arguments(project):
    path = project.write(
        "model.py",
        """
        from typing import TypeVar
        from typing_extensions import TypeAliasType
        from nnref import nn

        K, V = TypeVar("K"), TypeVar("V")
        Rows = TypeAliasType("Rows", list[V], type_params=(V,))
        Table = TypeAliasType("Table", dict[K, Rows[V]], type_params=(V, K))

        class Net(nn.Module):
            def forward(self, x: Table[int, str]): ...  # expect: annotation-argument
            def sound(self, x: Table[int, str], y: Rows[Rows[str]]): ...

        Net()({"a": ["b"]}), Net().sound({"a": [1]}, [["a"]])
        """,
    )
    assert marks.found(project.report("run", "model.py")) == marks.expected(path)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_annotations_that_python_evaluates_late(project):
    path = project.write(
        "model.py",
        """
        from typing import TYPE_CHECKING
        from nnref import nn
        if TYPE_CHECKING:
            from fractions import Fraction

        class Net(nn.Module):
            share: Fraction = 1  # expect: annotation-attribute

            def __init__(self):
                super().__init__()

            def forward(self, x: int) -> Later:  # expect: annotation-return
                return x

        class Later: ...

        def hook(module, given, result: Fraction): ...  # expect: annotation-argument

        net = Net()
        net.register_forward_hook(hook)
        net(1)
        """,
    )
    report = project.report("run", "model.py")
    assert (marks.found(report), report["unchecked"]) == (marks.expected(path), [])
