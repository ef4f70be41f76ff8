"""The variables and the heap at one point of a function."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from nncheck.analysis.aliases.model import (
    NOTHING,
    Certainty,
    Key,
    Memory,
    Ref,
    Value,
    is_attribute,
    join,
)
from nncheck.analysis.python.values import fingerprint, options
from nncheck.types import ANY

Contents: TypeAlias = dict[Key, Value]
"""What a box holds, or what was stored in other memory. Replaced, never changed.

With the ellipsis among its keys, it is not known which others there are.
"""


@dataclass(slots=True)
class State:
    variables: dict[str, Value] = field(default_factory=dict)
    heap: dict[Memory, Contents] = field(default_factory=dict)

    def copy(self) -> "State":
        return State(dict(self.variables), dict(self.heap))

    def reachable(self, *values: Value) -> Iterator[Value]:
        """These values, and all that the heap holds for them at any depth."""
        pending, seen = list(reversed(values)), set()
        while pending:
            yield (value := pending.pop())
            for ref in value.refs:
                if ref.memory in self.heap and ref.memory not in seen:
                    seen.add(ref.memory)
                    pending += self.heap[ref.memory].values()

    def memories(self, *values: Value) -> list[Memory]:
        return [ref.memory for value in self.reachable(*values) for ref in value.refs]

    def change(self, change: Callable[[Value, str | Memory], Value]) -> None:
        """Replace each value, given the variable, attribute or container that has it."""
        for name, value in self.variables.items():
            if value.refs:
                self.variables[name] = change(value, name)
        for memory, contents in self.heap.items():
            self.heap[memory] = {
                key: change(value, str(key) if is_attribute(key) else memory)
                for key, value in contents.items()
            }

    def outline(self) -> object:
        """Equal for states that allow the same sharing."""
        variables = {name: outline(value) for name, value in self.variables.items()}
        heap = {m: {k: outline(v) for k, v in held.items()} for m, held in self.heap.items()}
        return variables, heap


def outline(value: Value) -> object:
    return kinds(value), frozenset(ref.memory for ref in value.refs)


def kinds(value: Value) -> object:
    """Equal for values of which the same is known, memory aside."""
    return frozenset(map(fingerprint, options(value.known)))


def collapsed(contents: Contents, *more: Value) -> Contents:
    """The same items, in an order that is not known."""
    return {...: join((*contents.values(), *more))}


def joined(shown: Sequence[State], possible: Iterable[State] = ()) -> State:
    """The state after any of several paths. What only a `possible` one adds is not shown."""
    result = shown[0].copy()
    for state in shown[1:]:
        _add(result, state, Certainty.SURE)
    for state in possible:
        _add(result, state, Certainty.POSSIBLE)
    return result


def _add(result: State, other: State, certainty: Certainty) -> None:
    def both(old: Value, new: Value) -> Value:
        return (
            old
            if old is new or new is NOTHING
            else join((old, new if certainty else new.at_most(certainty)))
        )

    for name, value in other.variables.items():
        result.variables[name] = both(result.variables.get(name, value), value)
    for memory in result.heap | other.heap:
        one, two = result.heap.get(memory), other.heap.get(memory)
        if one is two:
            continue
        if memory.is_box and (one is None or two is None):
            result.heap[memory] = one or two or {}
            continue
        one, two = _aligned(memory, one or {}, two or {})
        result.heap[memory] = {key: both(value, two[key]) for key, value in one.items()}


def _aligned(memory: Memory, one: Contents, two: Contents) -> tuple[Contents, Contents]:
    """Two versions of some contents, with the same keys."""
    if one.keys() == two.keys():
        return one, two
    if not memory.is_box:
        keys = one | two
        untouched = {k: Value(ANY, (Ref(memory.child(k, "data")),)) for k in keys if k is not ...}
        rest: Contents = {...: keys[...]} if ... in keys else {}
        return untouched | rest | one, untouched | rest | two
    if memory.shape in ("dict", "object"):
        rest = {...: NOTHING}
        return rest | two | one, rest | one | two
    return collapsed(one or two), collapsed(two or one)
