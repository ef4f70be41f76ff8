"""Python's builtins, and a few functions of its standard library."""

from contextlib import suppress

from nncheck.analysis.models.table import UNMODELLED, models
from nncheck.analysis.names.annotations import container, declared
from nncheck.analysis.names.scopes import Class, External, Function, Site
from nncheck.analysis.python import kinds, operations
from nncheck.analysis.python.calls import Calls
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.heap import copy_of
from nncheck.analysis.python.operations import flag
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Kind,
    Object,
    Partial,
    Super,
    Table,
    Value,
    Wrapped,
    either,
    is_live,
    known_of,
    type_of,
)
from nncheck.facts import library
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, STR, TENSOR, Instance

RESULTS: dict[str, Value] = {
    "builtins.int": INT, "builtins.float": FLOAT, "builtins.str": STR, "builtins.repr": STR,
    "builtins.any": BOOL, "builtins.all": BOOL, "builtins.set": container("builtins.set"),
    "logging.getLogger": kinds.LOGGER, "re.compile": kinds.PATTERN,
    **{name: Instance(name) for name in ("argparse.Namespace", "types.SimpleNamespace")},
    **{
        f"numpy.{name}": Instance("numpy.ndarray")
        for name in ("array", "asarray", "zeros", "ones", "arange", "linspace", "eye")
    },
}  # fmt: skip


@models("builtins", "isinstance issubclass callable hasattr")
@models("torch", "is_tensor jit.isinstance")
def _test(machine: Calls, name: str, call: Call) -> Value:
    match name, call.positional:
        case "isinstance", [value, classes]:
            return flag(kinds.is_instance(value, classes))
        case "is_tensor", [value]:
            return flag(kinds.is_instance(value, External(TENSOR.name)))
        case "issubclass", [Class() | External() as cls, base]:
            return flag(kinds.is_instance(Object(cls, call, call.site), base))
        case "callable", [value] if kinds.is_constant(value):
            return False
        case "callable", [value]:
            return kinds.is_callable(value) or kinds.is_module(value) or BOOL
        case "hasattr", [owner, str() as attribute]:
            return flag(_has(machine, owner, attribute))
    return BOOL


def _has(machine: Calls, owner: Value, name: str) -> bool | None:
    if isinstance(owner, External):
        return library.exists(owner.member(name).name) or None
    if isinstance(owner, Object) and name == "inplace" and isinstance(owner.cls, External):
        layer = library.layer(owner.cls.name)
        return name in layer.parameters if layer else None
    if (machine.guess is None and not machine.is_exact) or not isinstance(owner, Object):
        return None
    if name in owner.state.attributes or (isinstance(owner.cls, Class) and owner.cls.member(name)):
        return True
    return False if owner.state.exact and owner.torch_classes == ["torch.nn.Module"] else None


@models("builtins", "any all bool int str round")
def _converted(machine: Calls, name: str, call: Call) -> Value:
    match name, call.positional:
        case "any" | "all", [Items(exact=True) as items]:
            truths, decisive = set(map(operations.truth, items.values)), name == "any"
            return decisive if decisive in truths else BOOL if None in truths else not decisive
        case "bool", [value]:
            return machine.domain.function("builtins.bool", call, flag(operations.truth(value)))
        case "int", [int() | float() as number] if abs(number) < 1e9:
            return int(number)
        case "str", [int() | str() as value]:
            return str(value)
        case "round", [number] if type_of(number) in (INT, FLOAT):
            return INT
    return UNMODELLED


@models("builtins", "len")
def _length(machine: Calls, _: str, call: Call) -> Value:
    items = machine.items(known_of(call.get(0, "")), call.node)
    return len(items.values) if items.exact else INT


@models("builtins", "min max abs sum next")
def _reduced(machine: Calls, name: str, call: Call) -> Value:
    first, *others = call.values or [ANY]
    is_among = name == "abs" or (name in ("min", "max") and len(call.positional) > 1)
    values = [first] if is_among else machine.items(first, call.node).values
    if not any(map(is_live, (*values, *others))):
        types = {type_of(value) for value in (*values, *call.positional[1:])}
        return types.pop() if types in ({INT}, {FLOAT}) else ANY
    if "key" in call.named or (name == "sum" and any(map(kinds.is_sequence, others))):
        return UNMODELLED
    if name in ("abs", "sum"):
        total = machine.domain.operator(call.node, "+", [*values, *others], ANY)
        return either((total, *map(machine.possible, others)))
    chosen = machine.domain.any_of(call.node, [*values, *others])
    return machine.possible(chosen) if machine.domain.is_sound else chosen


@models("builtins", "range")
def _range(machine: Calls, _: str, call: Call) -> Value:
    known = [bound for bound in call.positional if isinstance(bound, int)]
    if len(known) == len(call.positional):
        with suppress(TypeError, ValueError):
            numbers = range(*known)
            return Items("iterator", [*numbers[: machine.longest]], not numbers[machine.longest :])
    return Items("iterator", [INT], exact=False)


@models("builtins", "list tuple sorted reversed iter set frozenset")
@models("collections", "deque")
def _collected(machine: Calls, name: str, call: Call) -> Value:
    items = machine.items(call.positional[0], call.node) if call.positional else Items("list", [])
    is_ordered = name in ("list", "tuple", "reversed")
    if not (is_ordered or name == "sorted" or machine.summarises):
        return UNMODELLED
    kind: Kind = (
        "tuple" if name == "tuple" else "list" if name in ("list", "sorted") else "iterator"
    )
    listed = items.values[:: -1 if name == "reversed" else 1]
    is_exact = (
        items.exact
        and call.exact
        and (is_ordered or ("set" in name and kinds.is_set_of_constants(listed)))
    )
    return machine.make(call.node, Items(kind, listed, is_exact))


@models("itertools", "repeat")
def _repeat(machine: Calls, _: str, call: Call) -> Value:
    return machine.combined(
        Items("iterator", [call.get(0, "object")]), "*", call.get(1, "times"), call.node
    )


@models("builtins", "enumerate zip")
def _zipped(machine: Calls, name: str, call: Call) -> Value:
    if not (call.exact and call.positional):
        return UNMODELLED
    given = call.positional[: 1 if name == "enumerate" else None]
    sources = [machine.items(source, call.node) for source in given]
    count = len(sources[0].values)
    if name == "enumerate":
        is_counted = sources[0].exact and len(call.values) == 1
        rows = [[n if is_counted else INT, value] for n, value in enumerate(sources[0].values)]
    elif all(source.exact for source in sources):
        rows = [list(row) for row in zip(*(s.values for s in sources), strict=False)]
    else:
        # In a summary, what is known of each item of the shortest exact source is kept.
        counts = [len(source.values) for source in sources if source.exact and machine.summarises]
        count = min(counts, default=int(all(s.values for s in sources) or not machine.summarises))
        some = [machine.domain.any_of(call.node, source.values) for source in sources]
        pairs = list(zip(sources, some, strict=True))
        rows = [
            [s.values[n] if s.exact and counts else one for s, one in pairs] for n in range(count)
        ]
    made: list[Value] = [
        machine.make((call.node, n), Items("tuple", r)) for n, r in enumerate(rows)
    ]
    return Items("iterator", made, all(source.exact for source in sources))


@models("builtins", "dict")
@models("collections", "OrderedDict")
def _dict(machine: Calls, _: str, call: Call) -> Value:
    table = machine.make(call.node, Table({}, call.exact, rest=call.rest))
    for source in (*call.positional, Table.of(call.named)):
        machine.update(table, source, call.node)
    return table


@models("functools", "partial")
def _partial(machine: Calls, _: str, call: Call) -> Value:
    machine.domain.escape(call.rest)
    return Partial(call.get(0, ""), Arguments(call.positional[1:], call.named, call.exact))


@models("copy", "copy deepcopy")
def _copy(machine: Calls, name: str, call: Call) -> Value:
    value = call.get(0, "x")
    if (
        is_live(value)
        and machine.summarises
        and (name == "deepcopy" or not isinstance(value, Items | Table))
    ):
        return machine.domain.function(
            f"copy.{name}", call, type_of(value) if kinds.is_tensor(value) else ANY
        )
    return copied(machine, value, call.node)


def copied(machine: Calls, value: Value, node: tree.Node) -> Value:
    if isinstance(value, Table):
        return machine.make(node, machine.entries(value, node))
    return machine.make(node, copy_of(value)) if isinstance(value, Items) else value


@models("builtins", "getattr setattr delattr vars type")
def _reflected(machine: Calls, name: str, call: Call) -> Value:
    match name, call.positional:
        case "getattr", [owner, str() as attribute, *default]:
            if default and _has(machine, owner, attribute) is False:
                return default[0]
            found = machine.attribute(owner, attribute, call.node)
            return either((found, *default)) if machine.summarises else found
        case "setattr", [Object() as owner, attribute, value] if (
            isinstance(attribute, str) or not owner.prototype
        ):
            machine.add_child(owner, attribute, value, call.node)
            return None
        case "type", [Object() as value]:
            return value.cls
        case "vars" | "delattr", [value, *_]:
            machine.disturb(value)
    return UNMODELLED


@models("builtins", "super locals")
def _of_frame(machine: Calls, name: str, call: Call) -> Value:
    function, variables = machine.frame.scope, machine.frame.variables
    if name == "locals":
        return machine.make(call.node, Table.of(variables))
    if isinstance(function, Function) and function.owner and function.node.parameters:
        receiver, after = (
            variables.get(function.node.parameters[0].name),
            call.get(0, "", function.owner),
        )
        if isinstance(receiver, Object) and isinstance(after, Class):
            return Super(receiver, after)
    return machine.unknown(call.node)


@models("typing", "cast")
@models("torch.jit", "annotate Attribute")
def _typed(machine: Calls, name: str, call: Call) -> Value:
    scope, node = call.site
    if not (isinstance(node, tree.Call) and len(node.args) == len(call.positional) == 2):
        return call.get(1, "the_value")
    if name == "Attribute":
        return Wrapped(call.positional[0], Site(scope, node.args[1]))
    is_believed = (
        name == "cast" and machine.guess is None and not (machine.summarises or machine.is_exact)
    )
    return declared(scope, node.args[0]) if is_believed else call.positional[1]
