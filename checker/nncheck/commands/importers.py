"""Which files can reach the code of some others through their imports.

To parse a whole project for one file would take too long, so this reads import statements by
pattern. It may name too many files, which costs only time.
"""

import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from nncheck.source.file import LINE_END, SourceError
from nncheck.source.store import Sources

SOURCE_FOLDER = "src"
"""Imports are sought in the project's folder of this name, even if it is a package."""

_IMPORT = re.compile(r"import\b(?=([ \t]*\((?:#.*|[^)#])*+\)|[^\n;#]*))")
_BEFORE_IMPORT = re.compile(r"(?:^|[;:])\s*(?:from\b([\w.\s]+))?$")
_ALIAS = re.compile(r"(\*|\w+(?:\s*\.\s*\w+)*)(?:\s+as\s+(\w+))?")
_DEFINITION = re.compile(r"(?m)^([ \t]*)(?:async +)?(?:def|class) +(\w+).*(?:\n+\1[ \t)].*)*")
_ASSIGNED = re.compile(
    r"(?m)(?:^|(?<=[;:=]))([\w \t,*]+|[ \t]*[(\[][\w\s,*]+[)\]] *)(?::[^=\n]*)?[+|]?=(?!=)"
)
_CONSTANT = re.compile(r"""(?m)^\w+ = (?:[\d.]+|"[^"\n]*"|'[^'\n]*')$""")
_OTHERWISE_BOUND = re.compile(r"(?m)^[ \t]*(?:for|type|with\b.*?\bas) +(\(?\w+(?:, *\w+)*)")
_MEMBER = re.compile(r"""\b(\w+)(?=\s*(?:\.|,\s*["'])\s*(\w+))""")
_QUOTED = re.compile(r"""["'](\w+)["']""")
_WORD = re.compile(r"\w+")

Parts: TypeAlias = tuple[str, ...]
"""A module's path without its suffix, or the end of one."""


class _Import(NamedTuple):
    """A file takes a `name` from a module, or with None the module itself, and binds it."""

    file: Path
    name: str | None
    bound: str


def users(targets: Sequence[Path], others: Iterable[Path], sources: Sources) -> list[Path]:
    """Those of `others` that may import something of `targets`, however indirectly."""
    if not (others := list(others)):
        return []
    reach = _Reach(targets, sources)
    for path in others:
        reach.read(path)
    return sorted(reach.users())


def relatives(targets: Sequence[Path], others: Iterable[Path], sources: Sources) -> list[Path]:
    """As `users`, with the rest of the targets' packages, to which they may hand their objects."""
    others = set(others)
    folders = {folder for path in targets for folder in path.parents}
    packages = {folder for folder in folders if sources.state(folder / "__init__.py")}
    within = {path for path in others if not packages.isdisjoint(path.parents)}
    return sorted({*within, *users([*targets, *within], others - within, sources)})


class _Reach:
    """Spreads the names that lead to a target from module to module.

    A file that uses such a name spreads all that it defines. One that only imports it passes it on.
    """

    def __init__(self, targets: Iterable[Path], sources: Sources) -> None:
        self._targets, self._sources = set(targets), sources
        self._files: list[Path] = []
        self._imports: defaultdict[Parts, list[_Import]] = defaultdict(list)
        self._leading: defaultdict[Parts, set[str]] = defaultdict(set)
        """For each module, its members that may lead to a target."""
        self._pending: list[tuple[Parts, set[str]]] = []
        self._spread: set[Path] = set()
        self._found: set[Path] = set()
        self._holders: set[Path] = set()
        """The files that have a module which leads to a target, and not only a name from it."""
        self._members: defaultdict[str, set[str]] = defaultdict(set)
        """As `_leading`, by the last part of a module's name."""
        self._aliases: defaultdict[str, set[str]] = defaultdict(set)
        """For each name that a holder gives a module, what that module is called."""
        self._defined: set[str] = set()
        """The names that lead to a target and are no modules."""
        self._matches = cache(self._search)

    def read(self, path: Path) -> None:
        self._files.append(path)
        for origin, names in _statements(self._code(path)):
            module = _named(origin, path) if origin else None
            for name, alias in _ALIAS.findall(re.sub("#.*", "", names[1])):
                if module is not None:
                    self._imports[module].append(_Import(path, name, alias or name))
                elif parts := tuple(_WORD.findall(name)):
                    held = parts if alias else parts[:1]
                    self._imports[held].append(_Import(path, None, alias or parts[0]))

    def users(self) -> set[Path]:
        reached = self._targets
        own = {found[2] for path in reached for found in _DEFINITION.finditer(self._code(path))}
        while reached:
            for path in reached:
                self._spread_from(path)
            while self._pending:
                self._pass_on(*self._pending.pop())
            reached = {path for path in self._holders - self._spread if self._takes(path, own)}
        # Where a module is held, `getattr` can be given the name of a definition from afar.
        for path in self._files if self._holders else ():
            if not own.isdisjoint(_QUOTED.findall(self._code(path))):
                self._found.add(path)
        return self._found

    def _pass_on(self, module: Parts, names: set[str]) -> None:
        self._members[module[-1]] |= names
        for file, name, bound in self._imports_of(module):
            if name in (None, "*") or name in names:
                self._found.add(file)
                self._lead(_module(file), passed := names if name == "*" else {bound})
                if name is None or (*module, name) in self._leading:
                    self._holders.add(file)
                    self._aliases[bound].add(name or module[-1])
                    if name not in self._defined:  # a function may have the name of its module
                        continue
                self._defined.add(bound)
                if not passed.isdisjoint(self._matches(file, _WORD)):
                    self._spread_from(file)

    def _takes(self, holder: Path, own: set[str]) -> bool:
        """Whether it takes from a module a member that leads to a target, and is no module."""
        return any(
            name in own or (name in self._members.get(module, ()) and name in self._defined)
            for owner, name in self._matches(holder, _MEMBER)
            for module in (owner, *self._aliases.get(owner, ()))
        )

    def _spread_from(self, path: Path) -> None:
        """Whatever the file binds at its top level may lead to a target, except a constant."""
        if path not in self._spread:
            self._spread.add(path)
            top = _DEFINITION.sub(r"\2 = _", _without_imports(self._code(path)))
            top = top if path in self._targets else _CONSTANT.sub("", top)
            bound = " ".join([*_ASSIGNED.findall(top), *_OTHERWISE_BOUND.findall(top)])
            self._defined |= (names := set(_WORD.findall(bound)))
            self._lead(_module(path), names)

    def _search(self, path: Path, pattern: re.Pattern[str]) -> set[Any]:  # Any: as its groups
        return set(pattern.findall(_without_imports(self._code(path))))

    def _lead(self, module: Parts, names: Collection[str]) -> None:
        if new := set(names) - self._leading[module]:
            self._leading[module] |= new
            self._pending.append((module, new))
        if len(module) > 1:
            self._lead(module[:-1], module[-1:])

    def _imports_of(self, module: Parts) -> Iterator[_Import]:
        yield from self._imports.get(module, ())
        for start in range(1, len(module)):
            if imports := self._imports.get(module[start:]):
                folder = Path(*module[:start])
                is_searched = folder.name == SOURCE_FOLDER or str(folder) in sys.path
                is_searched = is_searched or not self._sources.state(folder / "__init__.py")
                yield from (i for i in imports if is_searched or i.file.is_relative_to(folder))

    def _code(self, path: Path) -> str:
        with suppress(SourceError):
            code = unicodedata.normalize("NFKC", self._sources.file(path).code)
            return (LINE_END.sub("\n", code) if "\r" in code else code).replace("\\\n", " ")
        return ""


def _statements(code: str) -> Iterator[tuple[str | None, re.Match[str]]]:
    """What stands after `from`, if anything. The match has what stands after `import`."""
    for found in _IMPORT.finditer(code):
        line = code[code.rfind("\n", 0, found.start()) + 1 : found.start()]
        if before := _BEFORE_IMPORT.search(line):
            yield before[1], found


def _without_imports(code: str) -> str:
    cuts = [0, *(at for _, names in _statements(code) for at in names.span(1)), len(code)]
    return "".join(code[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))


def _named(origin: str, importer: Path) -> Parts:
    dotted = "".join(origin.split())
    level = len(dotted) - len(dotted.lstrip("."))
    return *(importer.parts[:-level] if level else ()), *_WORD.findall(dotted)


def _module(path: Path) -> Parts:
    return path.parent.parts if path.stem == "__init__" else (*path.parent.parts, path.stem)
