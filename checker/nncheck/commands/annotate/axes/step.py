"""Turn the plain tensors in the changes of files, and in their annotations, into arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from nncheck.analysis.domains.tensors.signatures.derive import Deriver
from nncheck.analysis.domains.tensors.signatures.slots import RESULT, Slot, replaced
from nncheck.analysis.domains.tensors.signatures.uses import Uses
from nncheck.analysis.names.project import Project
from nncheck.analysis.names.scopes import Class, Function, Module
from nncheck.commands import discovery
from nncheck.commands.annotate.axes import present
from nncheck.commands.annotate.axes.library import project_files
from nncheck.commands.annotate.changes import Change, File, Wanted
from nncheck.commands.settings import Settings
from nncheck.runtime.drafts import Key, key_of
from nncheck.runtime.journal import SeenSizes
from nncheck.source.cache import Cache
from nncheck.source.file import SourceError
from nncheck.source.locate import Definition
from nncheck.source.store import Sources
from nncheck.spelling.seen import SeenSpeller, scope_of
from nncheck.spelling.speller import Unspellable
from nncheck.types import ArrayType, Instance, Sizes, TupleType, Type, is_subtype


@dataclass(frozen=True, slots=True)
class _Offer:
    file: File
    change: Change
    function: Function
    arrays: Mapping[Slot, ArrayType]


def add_axes(
    files: Sequence[File],
    settings: Settings,
    may_be_scripted: Callable[[File, Change], bool],
    seen: Iterable[SeenSizes] | None = None,
) -> None:
    """With the calls that a run has `seen`, only for what it called, and only if they agree."""
    calls: dict[Key, list[SeenSizes]] = {}
    for call in seen or ():
        calls.setdefault(key_of(call.function), []).append(call)
    project, modules = _read(files, settings)
    changes = {(f.outline.file.path, c.definition.node.start): c for f in files for c in f.changes}

    def type_of(function: Function, name: str) -> Type:
        change = changes.get((function.module.path, function.node.start))
        return present.type_of(function, change, name)

    deriver, offers = Deriver(type_of, Uses(modules)), list[_Offer]()
    for file in files:
        for definition, function in _functions(file, project.module(file.outline.file.path)):
            old = changes.get((function.module.path, function.node.start))
            if seen is None or file.key(definition) in calls:
                arrays = deriver.arrays(function, present.open_names(function, old))
                change = old or Change(definition, {}, frozenset())
                offers += [_Offer(file, change, function, arrays)] * bool(arrays)
    for offer in offers:  # only now, so that all were derived from the same types
        file, definition = offer.file, offer.change.definition
        if may_be_scripted(file, offer.change):
            why = "TorchScript may compile it, and cannot read them"
        else:
            why = _contradiction(offer, calls.get(file.key(definition), ())) or _apply(offer)
        if why:
            file.remarks.append((definition, f"its axes were left out: {why}"))


def _read(files: Sequence[File], settings: Settings) -> tuple[Project, list[Module]]:
    """These files, and those that may derive from their classes or change their instances."""
    texts = {file.outline.file.path: file.outline.file for file in files}
    sources, paths = Sources(Cache(None), texts), [*texts]
    project = Project(sources, *discovery.import_folders(settings.root, paths))
    others: list[Path] = discovery.importers(paths, project_files(settings), sources)
    modules = []
    for path in dict.fromkeys((*paths, *others)):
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


def _contradiction(offer: _Offer, calls: Iterable[SeenSizes]) -> str:
    """A run can show that an axis is wrong, as where the program patches a module."""
    for call in calls:
        sizes, values = Sizes(), dict(call.values)
        for slot, array in offer.arrays.items():
            value = _at(values.get(slot.name), slot)
            if isinstance(value, ArrayType) and not is_subtype(value, array, sizes):
                what = "its result" if slot.name == RESULT else f"`{slot.name}`"
                return f"in the run, {what} was not what the source shows"
    return ""


def _at(value: Type | None, slot: Slot) -> Type | None:
    for length, index in slot.path:
        is_there = isinstance(value, TupleType) and len(value.items) == length
        value = value.items[index] if is_there and isinstance(value, TupleType) else None
    return value


def _apply(offer: _Offer) -> str:
    """All of its arrays or none, since one may need another's names. Says why if none."""
    file, change = offer.file, offer.change

    def with_axes(name: str, type_: Type) -> Type:
        def array(slot: Slot, tensor: Instance) -> Type:
            found = offer.arrays.get(slot)
            return replace(found, fallback=tensor) if found else tensor

        return replaced(type_, Slot(name), array)

    names = dict.fromkeys(slot.name for slot in offer.arrays)
    types = {n: with_axes(n, present.type_of(offer.function, change, n)) for n in names}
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
