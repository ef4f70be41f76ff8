"""Settings: `[tool.nncheck]` of the project's pyproject.toml, under the flags given."""

import difflib
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from nncheck.facts.converters import CONVERTERS
from nncheck.findings import FORMATS, Selection, known_codes, known_families


class UsageError(Exception):
    """The command cannot be carried out as given. The message says why, in one line."""


@dataclass(frozen=True, slots=True)
class Settings:
    """Each field but `root` and `given` is a setting, and a flag of the same name with dashes."""

    root: Path
    script: bool = False
    export: bool = False
    compile: bool = False
    compile_backend: str = "aot_eager"
    thorough: bool = False
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    force_exclude: bool = False
    cache: bool = True
    unsafe_fixes: bool = False
    format: str = "text"
    output: Path | None = None
    baseline: Path | None = None
    replay_timeout: int = 300
    replay_megabytes: int = 2048
    given: frozenset[str] = field(default=frozenset(), compare=False)
    """The settings that were not left to their defaults."""

    @property
    def selection(self) -> Selection:
        return Selection(self.select, self.ignore)

    @property
    def converters(self) -> list[str]:
        """Those that every module is checked against."""
        return [name for name in CONVERTERS if getattr(self, name)]


_DEFAULTS = {
    item.name: item.default for item in fields(Settings) if item.name not in ("root", "given")
}


def load_settings(flags: Mapping[str, object], folder: Path | None = None) -> Settings:
    """The settings for a folder, or the working directory. A flag that is None was not given."""
    here = folder or Path.cwd()
    root = next((f for f in (here, *here.parents) if (f / "pyproject.toml").is_file()), here)
    values: dict[str, Any] = {}  # `_convert` holds each value to the type of its field
    for key, value in _stored(root / "pyproject.toml").items():
        where = f"{root / 'pyproject.toml'}: [tool.nncheck]"
        require_known(key, [name.replace("_", "-") for name in _DEFAULTS], f"{where} setting")
        name = key.replace("-", "_")
        values[name] = _convert(name, value, root, f"{where} {key}")
    for name in _DEFAULTS:
        if flags.get(name) is not None:
            values[name] = _convert(name, flags[name], here, f"--{name.replace('_', '-')}")
    return Settings(root, given=frozenset(values), **values)


def project_root(file: Path) -> Path | None:
    """The nearest folder whose pyproject.toml has settings, or else the nearest that has one."""
    folders = [folder for folder in file.parents if (folder / "pyproject.toml").is_file()]
    return next((f for f in folders if _stored(f / "pyproject.toml")), next(iter(folders), None))


def require_known(name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, known, n=1)
        advice = f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(known)}"
        raise UsageError(f"{what} {name!r} is unknown; {advice}")


def _stored(path: Path) -> Mapping[str, object]:
    if not path.is_file():
        return {}
    try:
        tools = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool", {})
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error
    table = tools.get("nncheck", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(f"{path}: [tool.nncheck] must be a table")
    return table


def _convert(name: str, value: object, folder: Path, where: str) -> object:
    match _DEFAULTS[name], value:
        case bool(), bool():
            return value
        case bool(), _:
            wanted = "true or false"
        case int(), int(number) if number > 0 and not isinstance(number, bool):
            return number
        case int(), _:
            wanted = "a whole number above zero"
        case tuple(), [*items] if all(isinstance(item, str) for item in items):
            if name in ("select", "ignore"):
                _require_codes(map(str, items), where)
            return tuple(items)
        case tuple(), _:
            wanted = "a list of strings"
        case None, str(path):
            return folder / path
        case str(), str(form):
            if name == "format":
                require_known(form, FORMATS, where)
            return form
        case _:
            wanted = "a string"
    raise UsageError(f"{where} must be {wanted}, not {value!r}")


def _require_codes(names: Iterable[str], where: str) -> None:
    for name in names:
        require_known(name, [*known_families(), *known_codes()], f"{where}: code")
