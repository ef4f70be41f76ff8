"""Loops and unpacking: what the compiler needs to know the length of."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from nncheck.analysis.index.matching import stored
from nncheck.analysis.names.annotations import class_of
from nncheck.analysis.script.model import Const, ModuleType, Stream, Sugared, Unrolled
from nncheck.facts import library
from nncheck.facts.script_types import DICT, LIST, MODULE, held
from nncheck.source import tree
from nncheck.types import ANY, INT, STR, TENSOR, TupleType, Type, spell

if TYPE_CHECKING:
    from nncheck.analysis.script.expressions import Emitter


class Rounds(NamedTuple):
    """What the body of a loop is compiled for. `is_unrolled` is None where that is not known."""

    items: tuple[Sugared, ...]
    is_unrolled: bool | None


def rounds(emitter: "Emitter", node: tree.Expr) -> Rounds:
    source = iterate(emitter, node, emitter.emit(node))
    if isinstance(source, Unrolled):
        # A second round of the same type meets what the first one left; a third adds nothing.
        counts: Counter[Sugared] = Counter()
        items = []
        for item in source.items:
            counts[item] += 1
            items += [item] * (counts[item] <= 2)
        return Rounds(tuple(items), source.is_sure or None)
    return Rounds((ANY,), None) if source is None else Rounds((source.item,), False)


def iterate(emitter: "Emitter", node: tree.Expr, value: Sugared) -> Unrolled | Stream | None:
    if isinstance(value, Unrolled | Stream):
        return value
    if isinstance(value, ModuleType):
        if value.members is None:
            return None
        is_dict = not library.DICT_CONTAINERS.isdisjoint(value.torch_classes)
        members = [STR if is_dict else member for member in value.members.values()]
        return Unrolled(tuple(members or [ANY] * (not value.exact)), value.exact)
    type_ = stored(emitter.as_type(node, value))
    if isinstance(type_, TupleType):
        return Unrolled(type_.items)
    if type_ in (TENSOR, STR):
        return Stream(type_)
    if parts := held(type_, LIST) or held(type_, DICT):
        return Stream(parts[0])
    if type_ not in (ANY, MODULE) and not class_of(type_):
        message = f"`{emitter.text(node)}` is `{spell(type_)}`, which TorchScript cannot loop over"
        emitter.fail("index", node, message, node, type_)
    return None


def range_(emitter: "Emitter", call: tree.Call) -> Sugared:
    bounds = [emitter.emit(node) for node in call.args]
    for node, bound in zip(call.args, bounds, strict=True):
        type_ = emitter.as_type(node, bound)
        if type_ not in (INT, ANY):
            message = f"`range` takes `int`, but `{emitter.text(node)}` is `{spell(type_)}`"
            emitter.fail("argument", node, message, node, type_, INT)
    return Stream(INT, all(isinstance(bound, Const) or bound is ANY for bound in bounds))


def zip_(emitter: "Emitter", call: tree.Call, *, is_counted: bool) -> Sugared:
    """`zip`, or `enumerate`, which is a `zip` with a count."""
    nodes = call.args[:1] if is_counted else call.args
    sources = [iterate(emitter, node, emitter.emit(node)) for node in nodes]
    sources = [Stream(INT, has_fixed_length=True)] * is_counted + sources
    streams = [source for source in sources if isinstance(source, Stream)]
    unrolled = [source for source in sources if isinstance(source, Unrolled)]
    if not unrolled:
        types = tuple(source.item if isinstance(source, Stream) else ANY for source in sources)
        if None in sources:
            return Unrolled((TupleType(types),), exact=False, is_sure=False)
        return Stream(TupleType(types), all(stream.has_fixed_length for stream in streams))
    if not all(stream.has_fixed_length for stream in streams):
        message = "TorchScript cannot zip modules or a tuple with a sequence whose length may vary"
        emitter.fail("index", call, message)
    rows = [
        Unrolled(tuple(_nth(source, index) for source in sources))
        for index in range(min(len(source.items) for source in unrolled))
    ]
    is_sure = all(source.is_sure for source in unrolled)
    return Unrolled(tuple(rows), all(source.exact for source in unrolled), is_sure)


def _nth(source: Unrolled | Stream | None, index: int) -> Sugared:
    if isinstance(source, Unrolled):
        return source.items[index]
    return ANY if source is None else source.item


def unpack(
    emitter: "Emitter", node: tree.Expr, value: Sugared, count: int | None
) -> list[Sugared] | None:
    """The parts of a value. A list can be unpacked only into a `count` of names."""
    if isinstance(value, ModuleType):
        value = iterate(emitter, node, value) or ANY
    if isinstance(value, Unrolled):
        return list(value.items) if value.exact else None
    type_: Type = stored(emitter.as_type(node, value))
    if isinstance(type_, TupleType):
        return list(type_.items)
    item = held(type_, LIST)
    if item and count is not None:
        return [item[0]] * count
    if type_ is not ANY:
        why = (
            "whose length TorchScript does not know" if item else "which TorchScript cannot unpack"
        )
        emitter.fail(
            "unpack", node, f"`{emitter.text(node)}` is `{spell(type_)}`, {why}", node, type_
        )
    return None


def split(
    emitter: "Emitter", targets: list[tree.Expr], value: Sugared, node: tree.Expr
) -> list[Sugared]:
    """The part of a value for each of the targets of an assignment."""
    star = next((i for i, target in enumerate(targets) if isinstance(target, tree.Starred)), None)
    parts = unpack(emitter, node, value, len(targets) if star is None else None)
    if parts is not None and star is not None and len(parts) >= len(targets) - 1:
        stop = star + len(parts) - len(targets) + 1
        parts[star:stop] = [emitter.as_type(node, Unrolled(tuple(parts[star:stop])))]
    if parts is not None and len(parts) != len(targets):
        emitter.fail("unpack", node, f"{len(parts)} values are unpacked into {len(targets)} names")
    return parts if parts is not None and len(parts) == len(targets) else [ANY] * len(targets)
