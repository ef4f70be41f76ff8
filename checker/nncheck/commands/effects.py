"""`nncheck effects`, and the same analysis for Python programs."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path

from nncheck.analysis.domains.memory.queries import Aliases, Effects
from nncheck.analysis.domains.memory.survey import FOR_EFFECTS, Survey
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.project import Project
from nncheck.analysis.names.scopes import Class, Function, Module
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.python.summaries import TooLongError
from nncheck.analysis.python.values import Value
from nncheck.commands import discovery
from nncheck.commands.folders import Search
from nncheck.commands.settings import Settings, UsageError, load_settings
from nncheck.findings import shown_path
from nncheck.findings.formats import place_fields
from nncheck.findings.text import located, printable
from nncheck.source.cache import Cache
from nncheck.source.file import SourceError
from nncheck.source.store import Sources
from nncheck.source.workers import with_room
from nncheck.types import ANY

__all__ = ["Aliases", "Effects", "aliases", "effects"]

_LABELS = {
    "writes": "writes",
    "may_write": "may write",
    "returns": "result aliases",
    "may_return": "result may alias",
    "not_followed": "not followed",
}


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    line: int
    symbol: str
    effects: Effects
    cell: int | None = None


@dataclass(slots=True)
class Listing:
    """Each of `errors` is a reason why a file is missing."""

    entries: list[Entry] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def as_json(self) -> str:
        listed = list(map(place_fields, self.entries))
        for item in listed:
            item |= item.pop("effects")
        return (
            json.dumps({"version": 1, "functions": listed, "errors": self.errors}, indent=2) + "\n"
        )

    def as_text(self) -> str:
        lines = []
        for entry in self.entries:
            place = located(entry.path, entry.line, cell=entry.cell)
            lines.append(f"{place}: {printable(entry.symbol)}")
            groups = [
                (_LABELS[key], names) for key, names in asdict(entry.effects).items() if names
            ]
            lines += [f"  {label}: {printable(', '.join(names))}" for label, names in groups]
            lines += ["  writes nothing, and its result aliases nothing"] * (not groups)
        return "".join(f"{line}\n" for line in lines)


class _Reader:
    """Summarises the functions of some files."""

    def __init__(self, files: Sequence[Path], settings: Settings, cache: Cache) -> None:
        sources = Sources(cache)
        sources.prepare(files)
        self.project = Project(sources, *discovery.import_folders(settings.root, files))
        self._survey = Survey(Builder(dispatch), FOR_EFFECTS)
        self._instances: dict[Class, Sequence[Value]] = {}

    def aliases(
        self, function: Function, cls: Class | None, distinct_arguments: bool = False
    ) -> Aliases:
        summaries = [self._survey.entry(function, one) for one in self._receivers(function, cls)]
        return Aliases(*summaries, distinct_arguments=distinct_arguments)

    def effects(self, function: Function, cls: Class | None) -> Effects:
        try:
            return self.aliases(function, cls).effects
        except TooLongError:
            return Aliases(self._survey.unfollowed(function)).effects

    def _receivers(self, function: Function, cls: Class | None) -> Sequence[Value]:
        if cls is None or "builtins.classmethod" in function.decorators:
            return [cls or ANY]
        if cls not in self._instances:
            self._instances[cls] = self._survey.instances(cls)
        return self._instances[cls]


def aliases(path: str | PathLike[str], name: str, *, distinct_arguments: bool = False) -> Aliases:
    """Analyse a function or method of a file, such as "Block.forward", without running it.

    With `distinct_arguments`, callers are trusted not to pass tensors that share memory with each
    other or with the module. Raises ValueError if the file or the function cannot be analysed.
    """
    file = Path(path).resolve()

    def analyse() -> Aliases:
        reader = _Reader([file], load_settings({}), Cache(None))
        found = _functions(reader.project.module(file), inherited=True)
        if name not in found:
            raise ValueError(f"{path} defines no function {name!r}; it has: {', '.join(found)}")
        return reader.aliases(*found[name], distinct_arguments)

    try:
        return with_room(analyse)
    except (SourceError, UsageError) as error:
        raise ValueError(f"cannot analyse {path}: {error}") from error


def effects(paths: Sequence[Path], settings: Settings) -> Listing:
    """The effects of each function and method in some files and folders."""
    listing = Listing()
    paths = [path.resolve() for path in paths]
    files = discovery.find_files(paths, Search(settings, listing.errors), Sources(Cache(None)))
    if not files and not listing.errors:
        raise UsageError(f"no Python files under {', '.join(map(shown_path, paths))}")

    def fill() -> None:
        reader = _Reader(
            files, settings, Cache(settings.root / ".nncheck_cache" if settings.cache else None)
        )
        for file in files:
            try:
                module = reader.project.module(file)
                for symbol, (function, cls) in _functions(module, inherited=False).items():
                    at = module.file.span(function.node.start, function.node.end)
                    found = reader.effects(function, cls)
                    listing.entries.append(Entry(at.path, at.line, symbol, found, at.cell_number))
            except SourceError as error:
                listing.errors.append(f"cannot analyse {shown_path(file)}: {error}")

    with_room(fill)
    return listing


def _functions(module: Module, inherited: bool) -> dict[str, tuple[Function, Class | None]]:
    """Those that can be called from outside, constructors aside, each with its class."""
    found: dict[str, tuple[Function, Class | None]] = {}
    for item in module.definitions():
        if isinstance(item, Function):
            if not isinstance(item.parent, Function) and item.name != "__init__":
                found[item.qualname] = item, item.owner
        elif inherited:
            bases = [base for base in reversed(item.mro) if isinstance(base, Class)]
            found |= {
                f"{item.qualname}.{f.name}": (f, item) for base in bases for f in base.functions
            }
    return found
