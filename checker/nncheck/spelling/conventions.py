"""What a project's configuration says of how its code is written."""

import configparser
import re
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from nncheck.source.file import SourceFile

_USUAL, _WIDEST = 88, 120


def line_length(root: Path, file: SourceFile) -> int:
    """As the project tells its formatter or linter, or else as long as the file's lines get."""
    return _configured(root) or min(max(_USUAL, *map(len, file.lines), 0), _WIDEST)


@cache
def _configured(root: Path) -> int | None:
    tools = _table(root / "pyproject.toml").get("tool", {})
    tables = [_table(root / ".ruff.toml"), _table(root / "ruff.toml")]
    formatters = [each for each in (*tables, tools.get("black"), tools.get("ruff")) if each]
    lengths = [each.get("line-length", each.get("line_length")) for each in formatters]
    flake8 = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error, ValueError):
        flake8.read([root / name for name in ("tox.ini", "setup.cfg", ".flake8")], "utf-8-sig")
        lengths.append(flake8.getint("flake8", "max-line-length", fallback=None))
    return next((each for each in lengths if type(each) is int), _USUAL if formatters else None)


@cache
def oldest_python(folder: Path) -> int:
    """The 10 of `requires-python = ">=3.10"` in the nearest `pyproject.toml`. 0 if it has none."""
    if not (path := folder / "pyproject.toml").is_file():
        return oldest_python(folder.parent) if folder.parent != folder else 0
    wanted = str(_table(path).get("project", {}).get("requires-python", ""))
    return max(map(int, re.findall(r"(?:[>~=]=|>)\s*3\.(\d+)", wanted)), default=0)


def _table(path: Path) -> dict[str, Any]:  # Any: as TOML has it
    with suppress(OSError, ValueError):
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    return {}
