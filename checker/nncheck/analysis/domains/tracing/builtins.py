"""Python's builtins, `math` and NumPy, on values that depend on tensors.

Each model gives None where the interpreter's own will do.
"""

from collections.abc import Callable
from typing import TypeAlias

from nncheck.analysis.domains.tracing.model import (
    DType,
    Flow,
    derived,
    flow_of,
    held_by,
    is_traced,
    leaves,
    worst,
    written,
)
from nncheck.analysis.domains.tracing.results import read_from, size_of
from nncheck.analysis.domains.tracing.using import Using
from nncheck.analysis.index.contents import index
from nncheck.analysis.models.table import MODELS
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.values import Items, Tracked, Value, type_of
from nncheck.facts.tracing import python
from nncheck.types import ANY, BOOL, FLOAT, INT, STR, TENSOR, Type

Model: TypeAlias = Callable[[Using, str, Call], Value | None]
_TYPES: dict[str, tuple[Type, DType]] = {
    "int": (INT, "int"), "float": (FLOAT, "float"), "bool": (BOOL, "bool"),
}  # fmt: skip


def _is_count(machine: Using, call: Call) -> bool:
    """Whether the result goes to `range`, which is then the fault to report."""
    scope = machine.frame.scope
    ranges = (each for each in index(scope).outer_calls if call.node in each.args)
    return any(scope.external_name(each.func) == "builtins.range" for each in ranges)


def _converted(machine: Using, name: str, call: Call) -> Value | None:
    value, (known, dtype) = call.get(0, ""), _TYPES[name]
    flow, held = flow_of(value), held_by(value)
    if held is None or (name == "bool" and held == "size"):
        return Tracked(known, derived([value])) if flow.carries else None
    if name == "int" and held in ("number", "size") and _is_count(machine, call):
        return value
    use = "truth" if name == "bool" else "conversion"
    is_real = held == "tensor" and machine.has_real_values(flow)
    outcome = "fine" if is_real else machine.use(use, value, call.node, written(call, 0))
    if outcome in ("refused", "fixed") or (held == "array" and not flow.is_given):
        return known
    if held in ("tensor", "array"):
        return read_from(flow, call.site, dtype) if machine.is_unknown_to_torch(flow) else known
    return Tracked(known, flow._replace(dtype=dtype if flow.dtype != "count" else flow.dtype))


def _length(machine: Using, _: str, call: Call) -> Value | None:
    if not is_traced(value := call.get(0, "")):
        carries = derived([value]).carries if type(value) is Items else None
        return Tracked(INT, Flow(carries=carries)) if carries else None
    size = size_of(flow_of(value), 0, call.site)
    if type(size) is Tracked and _is_count(machine, call):
        return size
    return size if machine.use("length", size, call.node) == "fine" else INT


def _range(machine: Using, _: str, call: Call) -> Value | None:
    for position, bound in enumerate(call.positional):
        machine.use("count", bound, call.node, written(call, position))
    return Items("iterator", [INT], exact=False) if any(leaves(call.values)) else None


def _of_math(machine: Using, name: str, call: Call) -> Value | None:
    use, known = python.MATH.get(f"math.{name}", ""), INT if name in ("ceil", "floor") else ANY
    for position, value in enumerate(call.positional):
        if machine.use(use, value, call.node, written(call, position)) != "fine":
            return known
    flows = [leaf.facts for leaf in leaves(call.values)]
    flow = worst(flows) if flows else None
    is_number = flow and flow.kind in ("number", "size", "drawn")
    return Tracked(known, flow._replace(dtype="", is_as_read=False)) if flow and is_number else None


def _operands(machine: Using, call: Call) -> list[Value]:
    """The one sequence that a call gets, or else its arguments."""
    if len(call.positional) != 1:
        return call.positional
    return machine.items(call.positional[0], written(call, 0)).values


def _extreme(machine: Using, name: str, call: Call) -> Value | None:
    values = _operands(machine, call) if name in ("min", "max") else call.positional[:1]
    if "key" in call.named or not any(type(value) is Tracked for value in values):
        return None
    if name in ("min", "max"):
        for value in values if FLOAT in map(type_of, values) else ():
            if machine.use("extreme of floats", value, call.node) == "refused":
                return FLOAT
    types = {type_of(value) for value in values} if name != "round" else {INT}
    return machine.domain.operator(call.node, "+", values, types.pop() if len(types) == 1 else ANY)


def _total(machine: Using, _: str, call: Call) -> Value | None:
    values = [*machine.items(call.get(0, ""), written(call, 0)).values, *call.values[1:]]
    if not any(type(value) is Tracked or value == TENSOR for value in values):
        return None
    return machine.domain.operator(call.node, "+", values, TENSOR if TENSOR in values else ANY)


def _quantified(machine: Using, _: str, call: Call) -> Value | None:
    for value in _operands(machine, call):
        if held_by(value) != "size":
            machine.tests(value, call.node)
    return None


def _sorted(machine: Using, name: str, call: Call) -> Value | None:
    for value in _operands(machine, call) if "key" not in call.named else ():
        if name == "sorted":
            machine.use("sorting", value, call.node)
        elif held_by(value) == "number":
            machine.use("key", value, call.node)
    return None


def _text(machine: Using, _: str, call: Call) -> Value | None:
    return STR if machine.use("text", call.get(0, ""), call.node) != "fine" else None


def _mapped(machine: Using, _: str, call: Call) -> Value | None:
    """Also over a sequence of unknown length."""
    if len(call.positional) != 2 or (items := machine.items(call.positional[1], call.node)).exact:
        return None
    made = [machine.call(call.positional[0], Call([item], site=call.site)) for item in items.values]
    return Items("iterator", made, exact=False)


def _iterator(machine: Using, name: str, call: Call) -> Value | None:
    """What `next` gives may be any item."""
    items = machine.items(call.get(0, ""), written(call, 0))
    if name == "iter":
        return Items("iterator", [*items.values], exact=False)
    if not items.values or ANY in items.values:
        return None
    return machine.domain.any_of(call.node, [*items.values, *call.positional[1:]])


def _zipped(machine: Using, _: str, call: Call) -> Value | None:
    if all(type(source) is Items and source.exact for source in call.positional):
        return None
    sources = [machine.items(each, written(call, n)) for n, each in enumerate(call.positional)]
    if any(source.exact for source in sources):  # the others are taken to be as long
        count = min(len(source.values) for source in sources if source.exact)
        sources = [s if s.exact else Items("list", [_sample(s)] * count) for s in sources]
    return MODELS["builtins.zip"](machine, "zip", call.with_positional(*sources))


def _sample(items: Items) -> Value:
    return items.values[-1] if items.values else ANY


def of_numpy(machine: Using, name: str, call: Call) -> Value | None:
    """Its results are kept apart from tensors, since they have the same methods."""
    outcomes = {
        machine.use("numpy", leaf, call.node, written(call, position))
        for position, value in enumerate(call.positional)
        for leaf in leaves([value])
        if held_by(leaf) != "size"
        or (name in python.ARRAYS and (leaf is value or name in python.ARRAY_MAKERS))
    }
    is_array = any(leaf.facts.kind == "array" for leaf in leaves(call.values))
    is_traced_too = machine.target == "compile" and machine.is_heard and name in python.ARRAYS
    if not (is_array or is_traced_too or outcomes - {"fine"} or name in python.ARRAY_MAKERS):
        return None
    is_sure = name in python.ARRAYS and machine.is_heard
    return Tracked(ANY, derived(call.values, call.site)._replace(kind="array", is_sure=is_sure))


def _registered(prefix: str, table: dict[str, Model]) -> dict[str, Model]:
    return {prefix + name: model for names, model in table.items() for name in names.split()}


BUILTINS = {
    **dict.fromkeys(python.MATH, _of_math),
    "itertools.zip_longest": _zipped,
    **_registered("math.", {"prod pow log2 fabs": _of_math}),
    **_registered(
        "builtins.",
        {
            "int float bool": _converted,
            "len": _length,
            "range": _range,
            "min max abs round": _extreme,
            "sum": _total,
            "any all": _quantified,
            "sorted set": _sorted,
            "str": _text,
            "map": _mapped,
            "zip": _zipped,
            "iter next": _iterator,
        },
    ),
}
