"""The annotations hold in plain mypy and pyright, and can be read at run time."""

import importlib
import inspect
import json
import pkgutil
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import nnref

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
