"""Make a copy of nncheck's torch stubs that pyright and Pylance can use.

Once pyright applies partial stubs to a package, it looks for every .pyi file of that package among
them. So this copies nncheck's stubs and those of the installed torch into one folder.
"""

import argparse
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

_FOLDER = Path(".nncheck_stubs")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m nncheck.pyright", description=__doc__)
    parser.parse_args()
    torch = find_spec("torch")
    if not torch or not torch.origin:
        parser.error("torch is not installed in this environment")
    markers = (Path(entry, "torch-stubs", "nncheck.txt") for entry in sys.path)
    marker = next((path for path in markers if path.exists()), None)
    if not marker:
        parser.error("nncheck's stubs are turned off in this environment; reinstall nncheck")
    try:
        _merge([Path(torch.origin).parent, marker.parent], _FOLDER / "torch-stubs")
    except OSError as error:
        parser.error(f"cannot write {_FOLDER}: {error}")
    print(f"Wrote {_FOLDER}. Run this again after upgrading torch or nncheck.")
    print(f'In pyproject.toml, set:\n\n[tool.pyright]\nstubPath = "{_FOLDER}"')


def _merge(packages: list[Path], target: Path) -> None:
    if target.exists():
        shutil.rmtree(target)
    for package in packages:
        for stub in package.rglob("*.pyi"):
            copy = target / stub.relative_to(package)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(stub, copy)
    (target / "py.typed").write_text("partial\n")
    for name in (".gitignore", ".ignore"):  # ty and ruff read the second outside git, too
        (target.parent / name).write_text("*\n")


if __name__ == "__main__":
    main()
