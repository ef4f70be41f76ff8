"""Lists, tuples and dicts: making them, going through them, and their methods."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nncheck.analysis.aliases.arguments import Given
from nncheck.analysis.aliases.model import (
    NOTHING,
    Certainty,
    Key,
    Known,
    Ref,
    Shape,
    Step,
    Value,
    alternatives,
    is_plain,
    join,
    shape_of,
)
from nncheck.analysis.aliases.state import Contents, collapsed
from nncheck.analysis.aliases.tracker import Tracker
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import (
    Items,
    Object,
    Table,
    as_items,
    children,
    either,
    is_container,
    is_module,
    type_of,
    widened,
)
from nncheck.facts import library
from nncheck.facts.script_types import DICT, held
from nncheck.source import tree
from nncheck.types import ANY, INT

_LIST_METHODS = ("append", "insert", "extend", "remove", "reverse", "sort", "index", "count")
_DICT_METHODS = ("keys", "values", "items", "get", "setdefault", "update", "popitem")
METHODS = frozenset({*_LIST_METHODS, *_DICT_METHODS, "pop", "clear", "copy"})


class Elements(NamedTuple):
    """What going through a value gives. Unless `exact`, each stands for any number like it."""

    values: list[Value]
    exact: bool = True


def sequence(frame: Tracker, place: object, shape: Shape, items: Elements) -> Value:
    if shape == "tuple" and items.values and not any(value.refs for value in items.values):
        return Value(Items("tuple", [value.known for value in items.values], items.exact))
    contents: Contents = dict(enumerate(items.values))
    return frame.box(place, shape, contents if items.exact else collapsed(contents))


def concatenated(*parts: Elements) -> Elements:
    return Elements([v for part in parts for v in part.values], all(part.exact for part in parts))


def own_contents(frame: Tracker, value: Value) -> Contents | None:
    """What a value holds, if it is one container that was made here and has not got out."""
    if len(value.refs) == 1 and (memory := value.refs[0].memory).is_box:
        return None if memory in frame.summary.escaped else frame.state.heap.get(memory)
    return None


def is_mapping(value: Value) -> bool:
    if isinstance(value.known, Object):
        return not library.DICT_CONTAINERS.isdisjoint(value.known.torch_classes)
    return bool(value.refs) and all(ref.memory.shape == "dict" for ref in value.refs)


def elements(frame: Tracker, value: Value, step: Step | None = None) -> Elements:
    """The items of a sequence, the rows of a tensor, or the keys of a dict."""
    if is_mapping(value):
        mapping, exact = entries(frame, value)
        return Elements([Value(ANY if key is ... else key) for key in mapping], exact)
    if (contents := own_contents(frame, value)) is not None:
        return Elements([v for v in contents.values() if v is not NOTHING], ... not in contents)
    items = _known_items(value.known)
    if not value.refs:
        return Elements([Value(known) for known in items.values], items.exact)
    if any(ref.memory.is_box or ref.memory in frame.state.heap for ref in value.refs):
        item = frame.load(value, ..., _any_of(items.values), step)
        return Elements([] if item is NOTHING else [item], exact=False)
    keys: Iterable[Key] = range(len(items.values))
    if isinstance(value.known, Object) and is_container(value.known):
        members = _children(value.known)
        keys, items = (
            [f".{name}" for name in members],
            Items("list", [*members.values()], items.exact),
        )
    elif not items.exact:
        keys = [...] * len(items.values)
    loaded = [
        frame.load(value, key, known, step) for key, known in zip(keys, items.values, strict=True)
    ]
    return Elements(loaded or ([] if items.exact else [frame.load(value, ..., ANY)]), items.exact)


def _children(made: Object) -> dict[str, Known]:
    """Those of a container of modules. An attribute of which nothing is known may be one."""
    sure = children(made)
    return {
        name: known
        for name, known in made.state.attributes.items()
        if name in sure or any(option is ANY or is_module(option) for option in alternatives(known))
    }


def _known_items(known: Known) -> Items:
    possible = alternatives(known)
    return as_items(possible[0]) if len(possible) == 1 else as_items(type_of(known))


def _any_of(items: Sequence[Known]) -> Known:
    return either(map(widened, items)) if items else ANY


def entries(frame: Tracker, value: Value) -> tuple[Contents, bool]:
    """What a dict holds, and whether these are all its keys."""
    if (contents := own_contents(frame, value)) is not None:
        return {k: v for k, v in contents.items() if v is not NOTHING}, ... not in contents
    known = value.known
    if isinstance(known, Object):
        members = {k: frame.load(value, f".{k}", v) for k, v in _children(known).items()}
        return {key: member for key, member in members.items()}, known.state.exact  # noqa: C416 - widens the keys
    is_untouched = not any(ref.memory in frame.state.heap for ref in value.refs)
    if isinstance(known, Table) and known.exact and is_untouched:
        return {key: frame.load(value, key, item) for key, item in known.entries.items()}, True
    return {...: item(frame, value, ...)}, False


def item(frame: Tracker, owner: Value, key: Key, step: Step | None = None) -> Value:
    """What `owner[key]` is, where the owner is not known to be a tensor."""
    known = owner.known
    if isinstance(known, Object) and is_container(known):
        listed = list(entries(frame, owner)[0].items())
        if isinstance(key, int) and known.state.exact and -len(listed) <= key < len(listed):
            return listed[key][1]
        named = [value for name, value in listed if name == key]
        return join(named or (value for _, value in listed)) if listed else frame.unknown(step)
    if isinstance(key, int) and key < 0 and not is_mapping(owner):
        items = elements(frame, owner)
        if items.exact or any(r.memory.is_box or r.memory in frame.state.heap for r in owner.refs):
            key = key + len(items.values) if items.exact else ...
    value = frame.load(owner, key, _item_known(known, key), step)
    is_one_of_many = key is ... and len(value.refs) > 1
    return value.at_most(Certainty.POSSIBLE) if is_one_of_many else value


def _item_known(known: Known, key: Key) -> Known:
    if isinstance(known, Table):
        is_listed = key is not ... and key in known.entries
        others = _any_of(list(known.entries.values())) if known.exact else ANY
        return known.entries[key] if key is not ... and is_listed else others
    if values := held(next(iter(alternatives(known)), ANY), DICT)[1:]:
        return values[0]
    items = _known_items(known)
    if isinstance(key, int) and items.exact:
        return operations.item(items, key)
    return _any_of(items.values)


def sliced(frame: Tracker, node: tree.Node, owner: Value, bounds: Sequence[Known]) -> Value:
    items = elements(frame, owner)
    numbers = [bound for bound in bounds if bound is None or isinstance(bound, int)]
    if items.exact and len(numbers) == 3 and numbers[2] != 0:
        return sequence(frame, node, _shape(owner), Elements(items.values[slice(*numbers)]))
    some = [
        v if len(items.values) == 1 == len(v.refs) else v.at_most(Certainty.POSSIBLE)
        for v in items.values
    ]
    return sequence(frame, node, _shape(owner), Elements(some, exact=False))


def _shape(value: Value) -> Shape:
    return "tuple" if shape_of(value.known) == "tuple" else "list"


def is_sequence(value: Value) -> bool:
    shapes = {shape_of(value.known), *(ref.memory.shape for ref in value.refs)}
    return not shapes.isdisjoint(("list", "tuple"))


def combined(frame: Tracker, node: tree.Node, left: Value, op: str, right: Value) -> Value:
    """`+` and `*` of sequences."""
    if op == "+":
        both = concatenated(elements(frame, left), elements(frame, right))
        return sequence(frame, node, _shape(left), both)
    repeated = left if is_sequence(left) else right
    step = Step("repeated", frame.site(node))
    items = [value.through(step) for value in elements(frame, repeated).values]
    return sequence(frame, node, _shape(repeated), Elements(items, exact=False))


def changed(frame: Tracker, owner: Value, node: tree.Node) -> None:
    """Record a write to a container itself, and to no tensor in it."""
    write = frame.new_write(node)
    if any(ref.memory.shape == "data" for ref in owner.refs):
        write.certainty = Certainty.POSSIBLE
    frame.write(owner, write)


def extend(frame: Tracker, owner: Value, more: Elements, node: tree.Node) -> None:
    changed(frame, owner, node)
    values = [value.through(Step("kept", frame.site(node))) for value in more.values]
    contents = own_contents(frame, owner)
    memory = owner.refs[0].memory if owner.refs else None
    if (
        memory
        and contents is not None
        and more.exact
        and not memory.is_many
        and ... not in contents
    ):
        frame.fill(memory, dict(enumerate([*contents.values(), *values])))
    else:
        frame.store(owner, ..., join(values))


def reorder(frame: Tracker, owner: Value, node: tree.Node) -> None:
    """After this, any item may be at any index."""
    changed(frame, owner, node)
    for ref in owner.refs:
        alone = Value(owner.known, (Ref(ref.memory),))
        frame.store(alone, ..., item(frame, alone, ...) if not ref.memory.is_box else NOTHING)


def update(frame: Tracker, owner: Value, source: Value, node: tree.Node) -> None:
    """Add the entries of a dict, or of a sequence of pairs."""
    if is_sequence(source):
        pairs = elements(frame, source)
        for pair in pairs.values:
            key = key_of(item(frame, pair, 0)) if pairs.exact else ...
            frame.store(owner, key, item(frame, pair, 1))
        return
    contents, exact = entries(frame, source)
    for key, value in contents.items():
        kept = value.through(Step("kept", frame.site(node)))
        frame.store(owner, key, kept if exact else join((frame.load(owner, key, ANY), kept)))
    if not exact:
        frame.store(owner, ..., NOTHING)


def key_of(value: Value) -> Key:
    return value.known if operations.is_constant(value.known) else ...


def method(frame: Tracker, owner: Value, name: str, given: Given) -> Value:
    """A call of one of `METHODS`."""
    node, values = given.node, given.values
    match name:
        case "append" | "insert" if values:
            if name == "insert":
                reorder(frame, owner, node)
            extend(frame, owner, Elements(values[-1:]), node)
        case "extend" if values:
            extend(frame, owner, elements(frame, values[0]), node)
        case "update":
            changed(frame, owner, node)
            for source in (*given.positional, *([given.rest] if given.rest else [])):
                update(frame, owner, source, node)
            for keyword, value in given.named.items():
                frame.store(owner, keyword, value)
        case "keys" | "values" | "items":
            contents, exact = entries(frame, owner)
            keys = [Value(ANY if key is ... else key) for key in contents]
            listed = keys if name == "keys" else list(contents.values())
            if name == "items":
                pairs = enumerate(zip(keys, listed, strict=True))
                listed = [frame.box((node, n), "tuple", {0: k, 1: v}) for n, (k, v) in pairs]
            return sequence(frame, node, "list", Elements(listed, exact))
        case "get" | "setdefault" | "pop":
            key = key_of(values[0]) if values else -1
            found = item(frame, owner, key)
            if name != "get":
                reorder(frame, owner, node)
            if name == "setdefault":
                frame.store(owner, key, join((found, *values[1:])))
            return join((found, *(values[1:] or [Value(None)] * (name != "pop"))))
        case "popitem":
            reorder(frame, owner, node)
            return frame.box(node, "tuple", {0: Value(), 1: item(frame, owner, ...)})
        case "copy":
            return copy(frame, owner, node)
        case "index" | "count":
            return Value(INT)
        case _:
            reorder(frame, owner, node)
    return Value(None)


def copy(frame: Tracker, owner: Value, node: tree.Node) -> Value:
    if is_mapping(owner):
        made = frame.box(node, "dict", {})
        update(frame, made, owner, node)
        return made
    if is_sequence(owner):
        return sequence(frame, node, _shape(owner), elements(frame, owner))
    return (
        owner
        if is_plain(owner.known)
        else join((frame.fresh(node, owner.known), owner.at_most(Certainty.POSSIBLE)))
    )
