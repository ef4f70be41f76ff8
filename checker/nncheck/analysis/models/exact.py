"""Builtins and the standard library, for an interpreter that works out each value that it can."""

import builtins
import itertools
import math
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from nncheck.analysis.models.table import EXACT_MODELS, UNMODELLED, models
from nncheck.analysis.names.scopes import Class, External
from nncheck.analysis.python import operations
from nncheck.analysis.python.calls import Calls
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.exact import LONGEST_TEXT, SLICE, as_set
from nncheck.analysis.python.kinds import children, is_constant, is_module
from nncheck.analysis.python.running import Running
from nncheck.analysis.python.values import Arguments, Items, Object, Partial, State, Table, Value
from nncheck.facts import library
from nncheck.types import ANY, FLOAT

_exact = partial(models, table=EXACT_MODELS)
_MOST_COPIED = 5000


class _NotPlainError(Exception):
    pass


def _plain(value: Value, depth: int = 0) -> Any:  # Any: whatever Python value it stands for
    if is_constant(value):
        return value
    if not (isinstance(value, Items) and value.exact and depth < 4):
        raise _NotPlainError
    listed = [_plain(item, depth + 1) for item in value.values]
    return tuple(listed) if value.kind == "tuple" else listed


def _held(machine: Calls, plain: Any, call: Call) -> Value:
    if isinstance(plain, list | tuple):
        listed = [_held(machine, item, call) for item in plain]
        return machine.make(call.node, Items("list" if type(plain) is list else "tuple", listed))
    is_large = isinstance(plain, str) and len(plain) > LONGEST_TEXT
    is_large |= isinstance(plain, int | float) and not abs(plain) < 1e15
    return plain if is_constant(plain) and not is_large else ANY


def _folded(machine: Calls, function: Callable[..., object], call: Call) -> Value:
    try:
        named = {name: _plain(value) for name, value in call.named.items()}
        return _held(machine, function(*map(_plain, call.positional), **named), call)
    except (_NotPlainError, ArithmeticError, LookupError, TypeError, ValueError, AttributeError):
        return UNMODELLED


@_exact("builtins", "abs divmod float int max min round sorted")
def _builtin(machine: Calls, name: str, call: Call) -> Value:
    is_vast = name == "round" and call.values[1:] and call.values[1] not in range(16)
    return UNMODELLED if is_vast else _folded(machine, getattr(builtins, name), call)


@_exact("math", "ceil exp floor gcd isqrt log log10 log2 pow sqrt trunc")
@_exact("numpy", "ceil floor log2 sqrt")
def _of_math(machine: Calls, name: str, call: Call) -> Value:
    return _folded(machine, getattr(math, name), call)


@_exact("builtins.str", "count endswith isdigit join lstrip partition removeprefix removesuffix")
@_exact("builtins.str", "rpartition rsplit rstrip split startswith")
def _of_string(machine: Calls, name: str, call: Call) -> Value:
    return _folded(machine, getattr(str, name), call)


@_exact("re", "findall split")
def _matches(machine: Calls, name: str, call: Call) -> Value:
    """Only in a text so short that no pattern takes long."""
    is_short = len(str(call.get(0, ""))) <= 24 and len(str(call.get(1, "string"))) <= 12
    with suppress(re.error), warnings.catch_warnings(action="ignore"):
        return _folded(machine, getattr(re, name), call) if is_short else UNMODELLED
    return ANY


@_exact("numpy", "linspace")
def _spaced(machine: Calls, _: str, call: Call) -> Value:
    """As far as loops and slices go, it is an iterator of floats."""
    count = call.get(2, "num")
    is_few = isinstance(count, int) and 0 <= count <= machine.longest
    return Items("iterator", [FLOAT] * count) if is_few and isinstance(count, int) else UNMODELLED


@_exact("builtins.list", "tolist")
def _listed(machine: Calls, _: str, call: Call) -> Value:
    return machine.make(
        call.node, replace(machine.items(call.positional[0], call.node), kind="list")
    )


@_exact("builtins.str", "format")
def _format(machine: Calls, _: str, call: Call) -> Value:
    is_bare = set(str(call.positional[0]).replace(":d}", "}")).isdisjoint(":[")  # or it may be vast
    return _folded(machine, str.format, call) if is_bare else UNMODELLED


@_exact("builtins.list", "index count")
def _position(machine: Calls, name: str, call: Call) -> Value:
    return _folded(machine, lambda whole, *part: getattr(whole, name)(*part), call)


@_exact("builtins", "len")
def _length(machine: Calls, _: str, call: Call) -> Value:
    return len(text) if isinstance(text := call.get(0, ""), str) else UNMODELLED


@_exact("builtins", "slice")
def _slice(machine: Calls, _: str, call: Call) -> Value:
    bounds = [None, *call.positional] if len(call.positional) == 1 else call.positional
    return Partial(SLICE, Arguments([*bounds, None, None, None][:3]))


@_exact("builtins", "type")
def _type(machine: Calls, _: str, call: Call) -> Value:
    match call.positional:
        case [Items(kind="tuple" | "list" as kind, named=None)]:
            return External(f"builtins.{kind}")
        case [value] if is_constant(value):
            return External(f"builtins.{type(value).__name__}")
    return UNMODELLED


@_exact("builtins", "isinstance callable")
def _test(machine: Calls, name: str, call: Call) -> Value:
    """Of torch's functions and classes."""
    value = call.get(0, "")
    is_layer = isinstance(value, External) and library.layer(value.name) is not None
    if not (isinstance(value, External) and (is_layer or library.kind(value.name) == "function")):
        return UNMODELLED
    classes = [call.get(1, ""), *machine.items(call.get(1, ""), call.node).values]
    if name == "callable" or (is_layer and External("builtins.type") in classes):
        return True
    plain = [External(each) for each in ("builtins.str", "builtins.type", "functools.partial")]
    return False if classes[0] in plain else UNMODELLED


def _whole(machine: Calls, value: Value, call: Call) -> list[Value] | None:
    items = machine.items(value, call.node)
    return items.values if items.exact else None


@_exact("builtins", "sum")
@_exact("math", "prod")
@_exact("numpy", "prod")
def _total(machine: Calls, name: str, call: Call) -> Value:
    assert isinstance(machine, Running)
    if (values := _whole(machine, call.get(0, ""), call)) is None or call.named.keys() - {"start"}:
        return ANY
    op, start = "+" if name == "sum" else "*", call.get(1, "start", int(name == "prod"))
    return reduce(lambda total, item: machine.binary(call.node, total, op, item), values, start)


@_exact("operator", "add mul")
def _operator(machine: Calls, name: str, call: Call) -> Value:
    assert isinstance(machine, Running)
    op = "+" if name == "add" else "*"
    return machine.binary(call.node, call.get(0, ""), op, call.get(1, ""))


@_exact("functools", "reduce")
@_exact("builtins", "map filter")
def _applied(machine: Calls, name: str, call: Call) -> Value:
    def apply(*given: Value) -> Value:
        return machine.call(call.get(0, ""), Call([*given], site=call.site))

    sources = [
        _whole(machine, each, call) for each in call.positional[1 : 2 if name != "map" else 9]
    ]
    if not sources or any(source is None for source in sources):
        return ANY
    rows = list(zip(*(source or [] for source in sources), strict=False))
    if name == "map":
        return Items("iterator", [apply(*row) for row in rows])
    values = [*call.positional[2:], *(row[0] for row in rows)]
    if name == "reduce":
        return reduce(apply, values) if values else ANY
    truths = [operations.truth(v if call.positional[0] is None else apply(v)) for v in values]
    return ANY if None in truths else Items("iterator", [*itertools.compress(values, truths)])


@_exact("builtins", "enumerate")
def _enumerate(machine: Calls, _: str, call: Call) -> Value:
    values, start = _whole(machine, call.get(0, "iterable"), call), call.get(1, "start", 0)
    if values is None or not isinstance(start, int):
        return UNMODELLED
    return Items("iterator", [Items("tuple", [*pair]) for pair in enumerate(values, start)])


@_exact("builtins", "set frozenset")
def _set(machine: Calls, _: str, call: Call) -> Value:
    """An empty one is made to be filled."""
    return as_set(machine.items(call.positional[0], call.node)) if call.positional else UNMODELLED


@_exact("builtins", "vars")
def _attributes(machine: Calls, _: str, call: Call) -> Value:
    return owner.members if isinstance(owner := call.get(0, ""), Object) else UNMODELLED


@_exact("builtins", "dir")
def _names(machine: Calls, _: str, call: Call) -> Value:
    names = library.members(owner.name) if isinstance(owner := call.get(0, ""), External) else []
    return Items("list", [*names], exact=False, is_shared=True)


@_exact("builtins", "zip")
def _zip(machine: Calls, _: str, call: Call) -> Value:
    """A source of unknown length is taken to be as long as the others."""
    sources = [_whole(machine, source, call) for source in call.positional]
    if not (lengths := [len(source) for source in sources if source is not None]):
        return UNMODELLED
    rows = ([ANY if s is None else s[n] for s in sources] for n in range(min(lengths)))
    return Items("iterator", [Items("tuple", row) for row in rows])


@_exact("itertools", "chain pairwise")
def _chained(machine: Calls, name: str, call: Call) -> Value:
    sources = [machine.items(source, call.node) for source in call.positional]
    values = [value for source in sources for value in source.values]
    if name == "pairwise":
        values = [Items("tuple", [*pair]) for pair in itertools.pairwise(values)]
    is_whole = all(source.exact for source in sources) and len(values) <= machine.longest
    return Items("iterator", values) if is_whole else ANY


@_exact("torch.nn.Module", "children named_children")
def _children(machine: Calls, name: str, call: Call) -> Value:
    owner = call.positional[0]
    assert isinstance(owner, Object) and isinstance(machine, Running)
    if not (owner.state.exact and machine.knows_children(owner)):
        return ANY
    held = children(owner).items()
    found = {id(v): (key, v) for key, v in reversed(held) if is_module(v)}
    pairs = [pair for pair in held if found.get(id(pair[1])) == pair]
    return Items("iterator", [Items("tuple", [*p]) if "named" in name else p[1] for p in pairs])


@_exact("dataclasses", "field")
def _field(machine: Calls, _: str, call: Call) -> Value:
    factory = call.named.get("default_factory")
    return (
        machine.call(factory, Call(site=call.site)) if factory else call.named.get("default", ANY)
    )


@_exact("dataclasses", "__init__")
def _generated(machine: Calls, _: str, call: Call) -> Value:
    made, record, *given = call.positional
    assert isinstance(machine, Running) and isinstance(made, Object) and isinstance(record, Class)
    machine.fill_record(made, record, call.with_positional(*given))
    return None


@_exact("os", "getenv environ.get")
def _variable(machine: Calls, _: str, call: Call) -> Value:
    """One that has a default is taken not to be set."""
    return call.positional[1] if call.positional[1:] else UNMODELLED


@_exact("dataclasses", "replace")
def _replace(machine: Calls, _: str, call: Call) -> Value:
    if isinstance(old := call.get(0, ""), Object) and isinstance(old.cls, Class):
        return machine.call(old.cls, Call([], old.state.attributes | call.named, site=call.site))
    return ANY


@_exact("copy", "copy deepcopy")
def _copy(machine: Calls, name: str, call: Call) -> Value:
    copies: dict[int, Value] = {}

    def copied(value: Value, depth: int) -> Value:
        if id(value) in copies or (depth and name == "copy"):
            return copies.get(id(value), value)
        if len(copies) > _MOST_COPIED:
            return ANY
        if isinstance(value, Items):
            copies[id(value)] = items = machine.make(call.node, replace(value, is_shared=False))
            items.values = [copied(item, depth + 1) for item in value.values]
        elif isinstance(value, Table | Object):
            old = value.state.members if isinstance(value, Object) else value
            copies[id(value)] = table = machine.make(call.node, Table({}, old.exact))
            if isinstance(value, Object):
                state: State = replace(value.state, members=table)
                copies[id(value)] = replace(value, built=state, members=table)
            table.entries = {key: copied(item, depth + 1) for key, item in old.entries.items()}
        else:
            copies[id(value)] = machine.domain.duplicated(value)
        return copies[id(value)]

    return copied(call.get(0, "x"), 0)


@_exact("functools", "wraps")
def _wraps(machine: Calls, _: str, call: Call) -> Value:
    return Partial(External("typing.cast"), Arguments([ANY]))  # which gives what it gets next
