"""Calls of Python's builtins, and of the methods of its containers."""

from contextlib import suppress
from typing import TYPE_CHECKING

from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import Class, External, Site
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Object,
    Partial,
    Table,
    Value,
    as_items,
    is_callable,
    is_module,
    type_of,
)
from nncheck.facts import library
from nncheck.types import ANY, BOOL, FLOAT, INT, STR, Instance

if TYPE_CHECKING:
    from nncheck.analysis.eager.interpreter import Interpreter

_RESULTS = {
    "builtins.int": INT, "builtins.float": FLOAT, "builtins.str": STR, "builtins.repr": STR,
    "builtins.any": BOOL, "builtins.all": BOOL, "builtins.set": container("builtins.set"),
    "logging.getLogger": Instance("logging.Logger"),
    **{name: Instance(name) for name in ("argparse.Namespace", "types.SimpleNamespace")},
    **{
        f"numpy.{name}": Instance("numpy.ndarray")
        for name in ("array", "asarray", "zeros", "ones", "arange", "linspace", "eye")
    },
}  # fmt: skip
_STRING_METHODS = ("lower", "upper", "strip", "replace", "startswith", "endswith")


def function(interpreter: "Interpreter", name: str, given: Arguments, site: Site) -> Value:
    match name.removeprefix("builtins."), given.positional:
        case "isinstance", [value, classes]:
            return _flag(operations.is_instance(value, classes))
        case "issubclass", [Class() | External() as cls, base]:
            return _flag(operations.is_instance(Object(cls, given, site, lambda _: None), base))
        case "any" | "all", [Items(exact=True) as items]:
            truths, decisive = set(map(operations.truth, items.values)), name.endswith("any")
            return decisive if decisive in truths else BOOL if None in truths else not decisive
        case "bool", [value]:
            return _flag(operations.truth(value))
        case "callable", [value]:
            return not operations.is_constant(value) and (
                is_callable(value) or is_module(value) or BOOL
            )
        case "len", [value]:
            items = as_items(value)
            return len(items.values) if items.exact else INT
        case "int", [int() | float() as number] if abs(number) < 1e9:
            return int(number)
        case "str", [int() | str() as value]:
            return str(value)
        case "round", [number] if type_of(number) in (INT, FLOAT):
            return INT
        case "min" | "max" | "abs" | "sum", values:
            numbers = (
                values
                if len(values) > 1 or name.endswith("abs")
                else as_items(given.get(0, "")).values
            )
            kinds = {type_of(number) for number in numbers}
            return kinds.pop() if kinds in ({INT}, {FLOAT}) else ANY
        case "range", bounds:
            return _range(bounds)
        case "list" | "tuple" | "sorted" | "reversed", values:
            items = as_items(values[0]) if values else Items("list", [])
            listed = items.values[:: -1 if name.endswith("reversed") else 1]
            if name.endswith("reversed") and interpreter.guess is None:
                return ANY
            is_exact = items.exact and not name.endswith("sorted")
            return Items("tuple" if name.endswith("tuple") else "list", listed, is_exact)
        case "itertools.repeat", [value, count]:
            return operations.binary(Items("list", [value]), "*", count)
        case "enumerate", [source, *_]:
            items = as_items(source)
            is_counted = items.exact and len(given.positional) + len(given.named) == 1
            pairs = ([n if is_counted else INT, value] for n, value in enumerate(items.values))
            return Items("list", [Items("tuple", pair) for pair in pairs], items.exact)
        case "zip", sources if given.exact:
            return _zip([as_items(source) for source in sources])
        case "dict" | "collections.OrderedDict", sources:
            table = Table({}, given.exact)
            for source in (*sources, Table.of(given.named)):
                operations.update(table, source)
            return table
        case "functools.partial", [callee, *rest]:
            return Partial(callee, Arguments(rest, given.named, given.exact))
        case "typing.cast", [_, value]:
            return value
        case "copy.copy" | "copy.deepcopy", [value]:
            return _copy(value)
        case "getattr", [owner, str() as attribute, *default]:
            if default and _has(interpreter, owner, attribute) is False:
                return default[0]
            return interpreter.attribute(owner, attribute, site)
        case "hasattr", [owner, attribute]:
            return _flag(_has(interpreter, owner, attribute))
        case "setattr", [Object() as owner, attribute, value]:
            interpreter.add_child(owner, attribute, value, site)
        case "type", [Object() as value]:
            return value.cls
        case "vars" | "delattr", [value, *_]:
            operations.disturb(value)
    return _RESULTS.get(name, ANY)


def method(
    interpreter: "Interpreter", receiver: Value, name: str, given: Arguments, site: Site
) -> Value:
    if isinstance(receiver, str):
        if name in _STRING_METHODS and all(isinstance(part, str) for part in given.positional):
            with suppress(TypeError):
                result: str | bool = getattr(receiver, name)(*given.positional)
                return result
        return STR if name in ("format", "join") else ANY
    if name == "copy":
        return _copy(receiver)
    if isinstance(receiver, Table):
        return _table_method(interpreter, receiver, name, given, site)
    match name, given.positional:
        case ("append", [value]) | ("insert", [_, value]):
            interpreter.extend(receiver, Items("list", [value], name == "append"), site)
        case "extend", [values]:
            interpreter.extend(receiver, as_items(values), site)
        case "index" | "count", _:
            return INT
        case _:
            operations.disturb(receiver)
            return operations.any_item(as_items(receiver)) if name == "pop" else ANY
    return None


def _table_method(
    interpreter: "Interpreter", table: Table, name: str, given: Arguments, site: Site
) -> Value:
    match name, given.positional:
        case "keys" | "values" | "items", _:
            rows = [
                Items("tuple", [STR if str(key)[:1] == "?" else key, value])
                for key, value in table.entries.items()
            ]
            listed = [row if name == "items" else row.values[name == "values"] for row in rows]
            unseen = [] if table.exact or listed else [ANY]
            return Items("list", [*listed, *unseen], table.exact)
        case "get" | "pop" | "setdefault", [key, *default] if operations.is_constant(key):
            is_absent = table.exact or (interpreter.guess is not None and not table.is_shared)
            value = table.entries.get(key, (default or [None])[0] if is_absent else ANY)
            if name == "setdefault":
                interpreter.set_item(table, key, value, site)
            elif name == "pop" and not table.is_shared:
                table.entries.pop(key, None)
            return value
        case "update", sources if not table.is_shared:
            for source in (*sources, Table.of(given.named)):
                operations.update(table, source)
            table.exact &= not interpreter.forks
        case _ if name != "get":
            operations.disturb(table)
    return ANY


def _flag(answer: bool | None) -> Value:
    return BOOL if answer is None else answer


def _has(interpreter: "Interpreter", owner: Value, name: Value) -> bool | None:
    if isinstance(owner, External) and isinstance(name, str):
        return library.exists(owner.member(name).name) or None
    if interpreter.guess is None or not isinstance(owner, Object) or not isinstance(name, str):
        return None
    if name in owner.state.attributes or (isinstance(owner.cls, Class) and owner.cls.member(name)):
        return True
    return False if owner.state.exact and owner.torch_classes == ["torch.nn.Module"] else None


def _copy(value: Value) -> Value:
    if isinstance(value, Items):
        return Items(value.kind, list(value.values), value.exact)
    return Table(dict(value.entries), value.exact) if isinstance(value, Table) else value


def _range(bounds: list[Value]) -> Value:
    known = [bound for bound in bounds if isinstance(bound, int)]
    if len(known) == len(bounds):
        with suppress(TypeError, ValueError):
            numbers = range(*known)
            return operations.bounded(Items("list", [*numbers[: operations.LONGEST + 1]]))
    return Items("list", [INT], exact=False)


def _zip(sources: list[Items]) -> Value:
    if all(source.exact for source in sources):
        rows = zip(*(source.values for source in sources), strict=False)
        return Items("list", [Items("tuple", list(row)) for row in rows])
    return Items("list", [Items("tuple", [operations.any_item(s) for s in sources])], exact=False)
