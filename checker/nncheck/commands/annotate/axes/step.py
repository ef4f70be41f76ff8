"""Turn the plain tensors in the changes of files, and in their annotations, into arrays."""

import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from nncheck.analysis.domains.tensors.signatures.derive import Deriver
from nncheck.analysis.domains.tensors.signatures.slots import RESULT, Slot, paths, replaced
from nncheck.analysis.domains.tensors.signatures.uses import Uses
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.project import Project
from nncheck.analysis.names.scopes import Class, Function, Module
from nncheck.analysis.python.constants import Globals
from nncheck.commands import discovery
from nncheck.commands.annotate.axes import observed, present
from nncheck.commands.annotate.axes.library import project_files
from nncheck.commands.annotate.axes.scripting import Scripting
from nncheck.commands.annotate.changes import Change, File, Part, Wanted
from nncheck.commands.annotate.scripted import Scripted
from nncheck.commands.importers import relatives
from nncheck.commands.output import show_progress
from nncheck.commands.settings import Settings
from nncheck.runtime.drafts import Key, key_of
from nncheck.runtime.journal import SeenSizes
from nncheck.source import tree
from nncheck.source.cache import Cache
from nncheck.source.file import SourceError
from nncheck.source.locate import Definition
from nncheck.source.store import Sources
from nncheck.source.workers import in_workers, worker_count
from nncheck.spelling.seen import SeenSpeller, scope_of
from nncheck.spelling.speller import Unspellable
from nncheck.types import ArrayType, Instance, Type

_JOBS_FOR_A_WORKER = 20
_Arrays: TypeAlias = Mapping[Slot, ArrayType]


@dataclass(frozen=True, slots=True)
class _Job:
    """A function, with the `names` of the annotations that may get axes."""

    file: File
    change: Change
    function: Function
    names: Sequence[str]
    calls: Sequence[SeenSizes]


def add_axes(
    files: Sequence[File],
    settings: Settings,
    scripted: Scripted,
    seen: Iterable[SeenSizes] | None = None,
    compilable: Container[tree.Node] | None = None,
    hidden: dict[Part, str] | None = None,
) -> list[str]:
    """Gives notes for the user. With the calls that a run has `seen`, only for what it called.

    `compilable` are the only definitions that TorchScript could read, if that is known. Code
    that is open to axes is lost to TorchScript anyway, so its parts are taken out of `hidden`.
    """
    calls: dict[Key, list[SeenSizes]] = {}
    for call in seen or ():
        calls.setdefault(key_of(call.function), []).append(call)
    project, modules = _read(files, settings)
    changes = {(f.outline.file.path, c.definition.node.start): c for f in files for c in f.changes}

    def type_of(function: Function, name: str) -> Type:
        change = changes.get((function.module.path, function.node.start))
        return present.type_of(function, change, name)

    scripting = Scripting(scripted, modules, "script" in settings.given, is_static=seen is None)
    jobs, spared = list[_Job](), list[File]()
    for file in files:
        for part in (Part(c, name) for c in file.changes for name in (*c.names, RESULT)):
            if hidden and not scripting.protects(file, part.change):
                hidden.pop(part, None)
        for definition, function in _functions(file, project.module(file.outline.file.path)):
            old = changes.get((function.module.path, function.node.start))
            change = old or Change(definition, {}, frozenset())
            names = [n for n in present.open_names(function, old) if paths(type_of(function, n))]
            own = calls.get(file.key(definition), [])
            may_compile = compilable is None or definition.node in compilable
            if names and (own or seen is None):
                if may_compile and scripting.protects(file, change):
                    spared.append(file)
                else:
                    jobs.append(_Job(file, change, function, names, own))
    # All are derived before any is applied, and so from the same types.
    derivers = partial(Deriver, Globals(dispatch), type_of, Uses(modules))
    for job, arrays in zip(jobs, _derived(jobs, derivers), strict=True):
        if arrays and (why := observed.contradiction(arrays, job.calls) or _apply(job, arrays)):
            job.file.remarks.append((job.change.definition, f"its axes were left out: {why}"))
    return scripting.notes(spared)


def _derived(jobs: Sequence[_Job], new_deriver: Callable[[], Deriver]) -> list[_Arrays]:
    """A class stays in one process, and `forward`, which may cost most, builds its instances."""
    by_class: dict[Class | Function, list[int]] = {}
    for number, job in enumerate(jobs):
        own = by_class.setdefault(job.function.owner or job.function, [])
        own.insert(0 if job.function.name == "forward" else len(own), number)
    groups = [*by_class.values()]

    def derive(group: Sequence[int]) -> dict[int, _Arrays]:
        with closing(new_deriver()) as deriver:
            return {number: _arrays(jobs[number], deriver) for number in group}

    # Elsewhere a fork from a thread is not safe.
    workers = worker_count(len(jobs) // _JOBS_FOR_A_WORKER) if sys.platform == "linux" else 1
    found: dict[int, _Arrays] = {}
    rest = (derive(group) for group in groups if group[0] not in found)
    for arrays in chain(in_workers(derive, groups, workers, "fork"), rest):
        found |= arrays
        show_progress(f"Finding axes, {len(found)} of {len(jobs)}")
    show_progress("")
    return [found[number] for number in range(len(jobs))]


def _arrays(job: _Job, deriver: Deriver) -> _Arrays:
    """The ranks of a run narrow the inputs, so they count only if more axes then have names."""
    arrays = deriver.arrays(job.function, job.names)
    ranks = observed.ranks(job.calls)
    if ranks and (unnamed := observed.unnamed(arrays, job.calls)):
        ranked = deriver.arrays(job.function, job.names, ranks)
        return ranked if observed.unnamed(ranked, job.calls) < unnamed else arrays
    return arrays


def _read(files: Sequence[File], settings: Settings) -> tuple[Project, list[Module]]:
    """These files, and those that may derive from their classes or change their instances."""
    texts = {file.outline.file.path: file.outline.file for file in files}
    sources, given = Sources(Cache(None), texts), [*texts]
    project = Project(sources, *discovery.import_folders(settings.root, given))
    others: list[Path] = relatives(given, project_files(settings), sources)
    modules = []
    for path in dict.fromkeys((*given, *others)):
        with suppress(SourceError):  # Python could not run it either
            modules.append(project.module(path))
    return project, modules


def _functions(file: File, module: Module) -> Iterator[tuple[Definition, Function]]:
    """Methods and the functions of the file itself, other than constructors."""
    scopes = {each.node.start: each for each in module.definitions()}
    for definition in file.outline.definitions:
        function = scopes.get(definition.node.start)
        if isinstance(function, Function) and function.name != "__init__":
            parent = function.parent
            if parent is module or (isinstance(parent, Class) and parent.may_be_module):
                yield definition, function


def _apply(job: _Job, arrays: _Arrays) -> str:
    """All of its arrays or none, since one may need another's names. Says why if none."""
    file, change = job.file, job.change

    def with_axes(name: str, type_: Type) -> Type:
        def array(slot: Slot, tensor: Instance) -> Type:
            found = arrays.get(slot)
            return replace(found, fallback=tensor) if found else tensor

        return replaced(type_, Slot(name), array)

    names = dict.fromkeys(slot.name for slot in arrays)
    types = {n: with_axes(n, present.type_of(job.function, change, n)) for n in names}
    speller = SeenSpeller(scope_of(change.definition.parent, file.module), change.definition.node)
    try:
        for type_ in types.values():
            speller.annotation(type_)
    except Unspellable as error:
        return str(error)
    if RESULT in types:
        change.result = Wanted(types.pop(RESULT))
        if switch := change.switch:
            ways = (with_axes(RESULT, way) for way in (switch.when_true, switch.when_false))
            change.switch = replace(switch, when_true=next(ways), when_false=next(ways))
    change.names.update({name: Wanted(type_) for name, type_ in types.items()})
    if change not in file.changes:
        file.changes.append(change)
    return ""
