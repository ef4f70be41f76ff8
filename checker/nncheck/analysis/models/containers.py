"""The methods of strings, lists and dicts."""

from contextlib import suppress

from nncheck.analysis.models.builtins import copied
from nncheck.analysis.models.table import UNMODELLED, models
from nncheck.analysis.python.calls import Calls
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_constant
from nncheck.analysis.python.values import NOTHING, Items, Table, Value, either
from nncheck.types import ANY, INT, STR


@models("builtins.str", "lower upper strip replace startswith endswith find format join")
def _of_string(machine: Calls, name: str, call: Call) -> Value:
    text, *others = call.positional
    if name in ("format", "join"):
        return STR
    if all(isinstance(part, str) for part in call.positional):
        with suppress(TypeError):
            result: str | int = getattr(text, name)(*others)
            return result
    return ANY


@models("builtins.list", "append insert extend add appendleft update")
def _added(machine: Calls, name: str, call: Call) -> Value:
    owner, *values = call.positional
    if not (values and call.exact):
        return UNMODELLED
    if name == "insert" and values[1:] and not isinstance(values[1], Items | Table):
        machine.splice(owner, values[0], values[1:], call.node)
        return None
    is_many = name in ("extend", "update")
    more = (
        machine.items(values[0], call.node)
        if is_many
        else Items("list", values[-1:], name == "append")
    )
    machine.extend(owner, more, call.node)
    return None


@models("builtins.list", "pop popleft remove reverse sort clear discard index count")
def _reordered(machine: Calls, name: str, call: Call) -> Value:
    if name in ("index", "count"):
        return INT
    owner = call.positional[0]
    if name == "reverse" and isinstance(owner, Items) and owner.exact and not machine.repeats:
        machine.alter(owner, Items(owner.kind, owner.values[::-1]))
        return None
    position = call.get(1, "key", -1) if name == "pop" else ANY
    taken = machine.item(owner, position, call.node)
    machine.splice(owner, position, [], call.node)
    return taken if name.startswith("pop") else None


@models("builtins.list", "copy")
@models("builtins.dict", "copy")
def _copy(machine: Calls, _: str, call: Call) -> Value:
    return copied(machine, call.positional[0], call.node)


@models("builtins.dict", "keys values items")
def viewed(machine: Calls, name: str, call: Call) -> Value:
    table = machine.entries(call.positional[0], call.node)
    pairs: list[list[Value]] = [
        [STR if str(k)[:1] == "?" else k, v] for k, v in table.entries.items()
    ]
    if table.rest is not NOTHING or not (table.exact or pairs):
        pairs.append([ANY, ANY if table.rest is NOTHING else table.rest])
    if name != "items":
        return Items("iterator", [pair[name == "values"] for pair in pairs], table.exact)
    rows = (machine.make((call.node, n), Items("tuple", pair)) for n, pair in enumerate(pairs))
    return Items("iterator", [*rows], table.exact)


@models("builtins.dict", "get pop setdefault")
def _looked_up(machine: Calls, name: str, call: Call) -> Value:
    table, key, default = call.get(0, ""), call.get(1, ""), call.get(2, "", None)
    assert isinstance(table, Table)
    is_sure = table.exact or (machine.guess is not None and not table.is_shared)
    if is_constant(key) and is_sure:
        value = table.entries.get(key, default)
    elif machine.summarises:
        value = either((machine.item(table, key, call.node), default))
    else:
        value = table.entries.get(key, ANY) if is_constant(key) else ANY
    if name == "setdefault":
        machine.set_item(table, key, value, call.node)
    elif name == "pop":
        kept = {other: item for other, item in table.entries.items() if other != key}
        machine.alter(table, Table(kept, table.exact and is_constant(key), rest=table.rest))
    return value


@models("builtins.dict", "update")
def _update(machine: Calls, _: str, call: Call) -> Value:
    table, *sources = call.positional
    assert isinstance(table, Table)
    for source in (*sources, Table({**call.named}, call.exact, rest=call.rest)):  # type: ignore[dict-item]
        machine.update(table, source, call.node)
    return None
