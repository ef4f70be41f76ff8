"""The annotations hold in plain mypy and pyright, and can be read at run time."""

import importlib
import inspect
import json
import pkgutil
import subprocess
import sys
import types
import typing
from pathlib import Path

import pytest

import nnref
from nnref._signatures import Signatures
from nnref._tensor import Node

HERE = Path(__file__).parent
CHECKED = [HERE / "typed" / "usage.py", HERE.parents[1] / "examples" / "nnref_train.py"]
SOURCE = Path(nnref.__file__).parents[1]


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_inferred_types(checker, tmp_path):
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nstrict = True\nmypy_path = {SOURCE}\n")
    (tmp_path / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(SOURCE)]}))
    options = ["--pythonpath", sys.executable] if checker == "pyright" else []
    command = [sys.executable, "-m", checker, *options, *CHECKED]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_annotation_resolves():
    hints = 0
    for found in pkgutil.walk_packages(nnref.__path__, "nnref."):
        members = list(vars(importlib.import_module(found.name)).values())
        for owner in [m for m in members if inspect.isclass(m) and m.__module__ == found.name]:
            members += [getattr(member, "fget", member) for member in vars(owner).values()]
        for member in members:
            definition = inspect.isclass(member) or inspect.isfunction(member)
            if definition and member.__module__ == found.name:
                overloads = typing.get_overloads(member) if inspect.isfunction(member) else []
                hints += sum(len(typing.get_type_hints(each)) for each in (member, *overloads))
    assert hints > 1000


def plain_type(annotation):
    """`annotation`, with what each type variable stands for, in a form that can be compared."""
    if isinstance(annotation, typing.TypeVar):
        return {"T": nnref.Tensor, "Step": Node, "Target": typing.Self}[annotation.__name__]
    if isinstance(annotation, list):
        return tuple(map(plain_type, annotation))
    origin, parts = typing.get_origin(annotation), map(plain_type, typing.get_args(annotation))
    if origin in (typing.Union, types.UnionType):
        return frozenset(parts)
    return annotation if origin is None else (origin, *parts)


def described(method):
    """Each signature of a method, without its receiver."""
    function = getattr(method, "fget", method)
    for each in typing.get_overloads(function) or [function]:
        _, *rest = (signature := inspect.signature(each)).parameters.values()
        yield [(p.name, p.kind, p.default, plain_type(p.annotation)) for p in rest]
        yield plain_type(signature.return_annotation)


def test_each_method_of_tensor_is_declared_as_it_is_defined():
    def methods(owner):
        found = vars(owner).items()
        return {name: m for name, m in found if inspect.isfunction(m) or isinstance(m, property)}

    declared, present = methods(Signatures), methods(nnref.Tensor)
    added = {n for n, m in present.items() if getattr(m, "fget", m).__module__ != "nnref._tensor"}
    assert set(declared) == added
    for name in added - {"to"}:  # whose forms are checked when it is called
        assert list(described(declared[name])) == list(described(present[name])), name
