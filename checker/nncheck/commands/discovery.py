"""Find the files to check, and where imports come from."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from nncheck.commands.folders import Search
from nncheck.commands.importers import SOURCE_FOLDER
from nncheck.commands.settings import UsageError
from nncheck.findings import shown_path
from nncheck.source.file import SourceError
from nncheck.source.notebook import NotPythonError, is_notebook
from nncheck.source.store import Sources


def find_files(paths: Sequence[Path], search: Search, sources: Sources | None = None) -> list[Path]:
    """The Python files and notebooks among and under some paths.

    One that is named is left out only under `force_exclude`. `sources` may hold it alone.
    """

    def in_python(files: Iterable[Path]) -> Iterator[Path]:
        for file in files:
            if sources and _is_in_another_language(file, sources):
                search.pass_over(file, "not checked, as a notebook that is not in Python")
            else:
                yield file

    found: set[Path] = set()
    for path in paths:
        is_file = path.is_file() or (sources is not None and sources.holds(path))
        if path.is_dir():
            found.update(in_python(search.under(path)))
        elif search.settings.force_exclude and search.is_excluded(path):
            continue
        elif is_file and path.suffix.lower() in (".py", ".pyi", ".pyw", ".ipynb", ""):
            found.update(in_python([path]) if search.settings.force_exclude else [path])
        elif is_file or path.exists():  # JSON, for one, would parse as a dict and pass
            search.errors.append(f"cannot check {shown_path(path)}: it is not a Python source file")
        else:
            raise UsageError(f"{shown_path(path)}: no such file or folder")
    return sorted(found)


def _is_in_another_language(path: Path, sources: Sources) -> bool:
    try:
        if is_notebook(path):
            sources.file(path)
    except SourceError as error:
        return isinstance(error, NotPythonError)
    return False


def _packages_of(*environments: Path | str | None) -> list[Path]:
    return [
        folder
        for environment in filter(None, environments)
        for pattern in ("lib/python*/site-packages", "Lib/site-packages")
        for folder in sorted(Path(environment).glob(pattern))
    ]


def import_folders(root: Path, files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The folders that hold the project's packages, and those that hold installed ones."""
    # Both: under pre-commit the active environment is the hook's, which lacks the project's needs.
    libraries = _packages_of(os.environ.get("VIRTUAL_ENV"), root / ".venv")
    entries = [Path(entry).absolute() for entry in sys.path]
    # The first may only say how nncheck was started: with `python -m`, or by its script.
    starts = () if sys.flags.safe_path else (Path.cwd(), Path(sys.argv[0]).resolve().parent)
    libraries += entries[1:] if entries[0] in starts else entries
    libraries += _packages_of(root / "venv", os.environ.get("CONDA_PREFIX"))
    roots = [root, root / SOURCE_FOLDER]
    holders = {up for folder in {file.parent for file in files} for up in (folder, *folder.parents)}
    # What is checked is the user's own, wherever it is.
    roots += [folder for folder in libraries if folder in holders and folder not in root.parents]
    return list(dict.fromkeys(roots)), [
        f for f in dict.fromkeys(libraries) if f not in roots and f.is_dir()
    ]
