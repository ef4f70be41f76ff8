"""The values that a value holds, whatever its kind."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Closure,
    Items,
    Key,
    Member,
    Object,
    OneOf,
    Partial,
    Super,
    Table,
    Value,
)
from nncheck.source import tree

_CALLEE = "<callee>"
_HOLDERS = (Items, Table, Object, OneOf, Closure, Partial, Member, Super)


def parts(value: Value) -> dict[Key, Value]:
    """Of an object in a summary, only what was stored there."""
    match value:
        case Items(values=held) | OneOf(values=held):
            return dict(enumerate(held))
        case Table():
            found: dict[Key, Value] = {} if value.rest is NOTHING else {...: value.rest}
            return value.entries | found
        case Object(prototype=Object()):
            return parts(value.members)
        case Closure():
            return {name: value.variables[name] for name in _captured(value)}
        case Partial(arguments=given):
            return {_CALLEE: value.callee, **dict(enumerate(given.positional)), **given.named}  # type: ignore[dict-item]
        case Member() | Super():
            return {0: value.receiver}
    return {}


def rebuilt(value: Value, change: Callable[[Key, Value], Value]) -> Value:
    """A copy, without a place, that holds other values. A `OneOf` keeps its alternatives apart."""
    if not isinstance(value, _HOLDERS):
        return value
    new = {key: change(key, part) for key, part in parts(value).items()}
    match value:
        case Items():
            return Items(value.kind, [*new.values()], value.exact, named=value.named)
        case OneOf():
            return OneOf([*new.values()], value.doubtful) if new else value
        case Table():
            rest = new.pop(..., NOTHING)
            return Table(new, value.exact, rest=rest)  # type: ignore[arg-type]
        case Object(prototype=Object()):
            members = rebuilt(value.members, lambda key, _: new[key])
            return replace(value, built=None, members=members)  # type: ignore[arg-type]
        case Closure():
            return Closure(
                value.scope, value.node, {str(name): v for name, v in new.items()}, is_copy=True
            )
        case Partial(arguments=given):
            positional = [new[number] for number in range(len(given.positional))]
            both = Arguments(positional, {name: new[name] for name in given.named}, given.exact)
            return Partial(new[_CALLEE], both, value.is_method)
        case Member():
            return Member(new[0], value.name)
        case Super():
            return (
                Super(receiver, value.after) if isinstance(receiver := new[0], Object) else receiver
            )
    return value


def reachable(*values: Value, seen: set[Value] | None = None) -> Iterator[Value]:
    """These values, and all that they hold at any depth."""
    pending, seen = list(reversed(values)), set() if seen is None else seen
    while pending:
        value = pending.pop()
        if not isinstance(value, _HOLDERS):
            yield value
        elif value not in seen:
            seen.add(value)
            yield value
            pending += parts(value).values()


def _captured(closure: Closure) -> list[str]:
    node, derived = closure.node, closure.scope.derived
    if node not in derived:
        body = [node.body] if isinstance(node, tree.Lambda) else node.body
        names = {name.id for name in tree.walk(*body) if isinstance(name, tree.Name)}
        own = {getattr(node, "name", ""), *(parameter.name for parameter in node.parameters)}
        derived[node] = sorted(names - own)
    return [name for name in derived[node] if name in closure.variables]
