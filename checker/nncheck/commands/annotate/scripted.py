"""Find out which module classes the project scripts, whether or not the run does."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nncheck.analysis.names.project import Project
from nncheck.analysis.names.scopes import Class, Module
from nncheck.commands.annotate.changes import Change, File
from nncheck.facts.script_limits import SCRIPTING
from nncheck.rules.base import Analysis, Unit
from nncheck.runtime.drafts import Key, key_of
from nncheck.runtime.journal import Place
from nncheck.source import tree
from nncheck.source.file import SourceError

# Only spares the parsing of files that cannot script anything.
_MAY_SCRIPT = re.compile(rb"jit|script\b")


@dataclass(frozen=True, order=True, slots=True)
class BlindSpot:
    """A call that scripts something, of which the source does not show the class."""

    path: str
    first_line: int
    last_line: int

    def holds(self, place: Place) -> bool:
        is_here = os.path.realpath(place.path) == os.path.realpath(self.path)
        return is_here and self.first_line <= place.line <= self.last_line


@dataclass(slots=True)
class Scripted:
    """`classes` are surely scripted, and `lineage` has their ancestors too.

    While there is a blind spot, any other class may be.
    """

    everything: bool = False
    classes: set[Key] = field(default_factory=set)
    lineage: set[Key] = field(default_factory=set)
    blind_spots: list[BlindSpot] = field(default_factory=list)
    functions: set[tuple[Path, int]] = field(default_factory=set)
    """All that are surely compiled, by their file and offset."""

    def learn(self, lineage: Iterable[Key], calls: Collection[Place]) -> None:
        """Add what a run scripted, and where."""
        self.lineage.update(lineage)
        self.blind_spots = [each for each in self.blind_spots if not any(map(each.holds, calls))]

    def may_have(self, key: Key) -> bool:
        return self.everything or bool(self.blind_spots) or key in self.lineage

    def may_read(self, file: File, change: Change) -> bool:
        is_read = change.definition.node.name != "__init__" and not file.module.uses_only_nnref
        return is_read and any(map(self.may_have, file.classes_of(change)))

    def may_compile(self, file: File, change: Change) -> bool:
        """As `may_read`, but also for a function outside a class."""
        place = file.module.path, change.definition.node.start
        return place in self.functions or self.may_read(file, change)

    def reads(self, file: File, change: Change) -> bool:
        is_sure = self.everything or not self.lineage.isdisjoint(file.classes_of(change))
        return is_sure and self.may_read(file, change)


def scripted_in_source(project: Project, files: Iterable[Path]) -> Scripted:
    analysis = Analysis(project)
    classes: set[Class] = set()
    blind_spots: set[BlindSpot] = set()
    functions: set[tuple[Path, int]] = set()
    for path in files:
        with suppress(SourceError):  # Python could not run it either
            if _MAY_SCRIPT.search(project.sources.file(path).data):
                unit = Unit(analysis, project.module(path))
                classes.update(_compiled(unit))
                blind_spots.update(_blind_spots(unit))
                reached = (record.function for root in unit.scripted for record in root.reached)
                functions.update((each.module.path, each.node.start) for each in reached if each)
    lineage = {_key(base) for cls in classes for base in cls.mro if isinstance(base, Class)}
    return Scripted(False, set(map(_key, classes)), lineage, sorted(blind_spots), functions)


def _compiled(unit: Unit) -> Iterator[Class]:
    for record in (record for root in unit.scripted for record in root.reached):
        if record.function:
            cls = record.owner.cls if record.owner else record.function.owner
            yield from [cls] if isinstance(cls, Class) else []


def _blind_spots(unit: Unit) -> Iterator[BlindSpot]:
    followed = {root.site.node for root in unit.scripted}
    for call in set(_script_calls(unit.module)) - followed:
        first, last = (unit.module.file.position(offset)[0] for offset in (call.start, call.end))
        yield BlindSpot(str(unit.module.path), first, last)


def _script_calls(module: Module) -> Iterator[tree.Call]:
    """Also those that are given the function, as `map(torch.jit.script, models)` is."""
    for scope in (module, *module.definitions()):
        for node in tree.walk(*scope.body, skip=(tree.FunctionDef, tree.ClassDef)):
            if isinstance(node, tree.Call) and (
                any(scope.external_name(each) in SCRIPTING for each in (node.func, *node.args))
                or (isinstance(node.func, tree.Attribute) and node.func.attr == "to_torchscript")
            ):
                yield node


def _key(cls: Class) -> Key:
    return key_of(Place(str(cls.module.path), cls.module.file.position(cls.node.start)[0]))
