"""Answers about one function: which values share memory, and what it does to its arguments."""

from collections.abc import Iterable
from dataclasses import dataclass

from nncheck.analysis.aliases.model import NOTHING, Memory, Ref
from nncheck.analysis.aliases.tracker import Summary

RESULT = "return"
ANYTHING = "*"


@dataclass(frozen=True, slots=True)
class Effects:
    """What a function does, by names such as `x`, `xs[0]` and `self.norm.running_mean`.

    The code shows how it `writes` some, and that its result is or holds those in `returns`. The
    others cannot be ruled out. Among them, `*` is what unknown code can reach, such as the calls
    that are `not_followed`.
    """

    writes: tuple[str, ...]
    may_write: tuple[str, ...]
    returns: tuple[str, ...]
    may_return: tuple[str, ...]
    not_followed: tuple[str, ...] = ()


class Aliases:
    """The values of one function. `False` holds for every call; `True` could not be ruled out.

    A value is a variable's name, which stands for all that it ever holds; `name:line`, for what it
    is given on that line; an attribute, such as `self.table`; or `return`, for the result.
    `examples` summarise it for some of the instances that `summary` covers.
    """

    def __init__(
        self, summary: Summary, *examples: Summary, distinct_arguments: bool = False
    ) -> None:
        self._summary = summary
        self._examples = examples
        self._distinct_arguments = distinct_arguments
        self._escaped = self._contained(summary.escaped)

    @property
    def names(self) -> list[str]:
        """Its parameters and variables."""
        bound = (name for name, _, _ in self._summary.bindings)
        return list(dict.fromkeys((*self._summary.parameters, *bound)))

    def may_alias(self, one: str, other: str) -> bool:
        """Whether two values may be the same container, or tensors that share storage."""
        return self._meet(self._memories(one), self._memories(other))

    def may_contain_alias(self, one: str, other: str) -> bool:
        """Whether two values, or anything that they hold at any depth, may alias."""
        first, second = (self._contained(self._memories(name)) for name in (one, other))
        return self._meet(first, second, is_deep=True)

    def has_writers(self, value: str) -> bool:
        """Whether a value may be written during the call, under any name and in any callee."""
        memories = self._memories(value)
        is_exposed = bool(self._summary.not_followed) and any(map(self._is_wild, memories))
        return is_exposed or self._meet(memories, self._summary.written)

    @property
    def effects(self) -> Effects:
        summary = self._summary
        lost = {ANYTHING} | _names(Ref(m) for m in self._escaped if m.shape != "object")[1]
        writes, may_write = _names(w.target.at_most(w.write.certainty) for w in summary.writes)
        if summary.not_followed or ANYTHING in may_write:
            may_write |= lost
        held = summary.state.reachable(summary.result or NOTHING)
        returns, may_return = _names(ref for value in held for ref in value.refs)
        if ANYTHING in may_return:
            may_return |= lost
        for example in self._examples:
            shown = Aliases(example).effects
            writes.update(shown.writes)
            returns.update(shown.returns)
        groups = writes, may_write - writes, returns, may_return - returns, summary.not_followed
        return Effects(*(tuple(sorted(group)) for group in groups))

    def _memories(self, value: str) -> set[Memory]:
        summary = self._summary
        path, _, line = value.partition(":")
        name, *attributes = path.split(".")
        position = summary.scope.module.file.position
        values = [
            bound
            for other, node, bound in summary.bindings
            if other == name and line in ("", str(position(node.start)[0]))
        ]
        if name == RESULT:
            values.append(summary.result or NOTHING)
        elif name in summary.parameters and not line:
            values.append(summary.parameters[name])
        elif not values and (line or name not in summary.scope.bindings):
            raise KeyError(
                f"{summary.scope.qualname} has no value {value!r}; it has {', '.join(self.names)}"
            )
        memories = {ref.memory for item in values for ref in item.refs}
        for attribute in attributes:
            stored = (summary.state.heap.get(m, {}).get(f".{attribute}", NOTHING) for m in memories)
            own = {
                m.child(f".{attribute}", "data") if m.shape != "data" else m
                for m in memories
                if not m.is_box
            }
            memories = own | {ref.memory for item in stored for ref in item.refs}
        return memories

    def _contained(self, memories: Iterable[Memory]) -> set[Memory]:
        found = list(memories)
        seen = set(found)
        for memory in found:
            held = {*self._summary.held.get(memory, ()), *memory.children.values()} - seen
            found += held
            seen |= held
        return seen

    def _is_wild(self, memory: Memory) -> bool:
        """Whether it is in the wildcard set, of which any two members may be the same."""
        return memory.origin != "made" or memory in self._escaped

    def _meet(self, one: set[Memory], other: set[Memory], is_deep: bool = False) -> bool:
        if not one.isdisjoint(other):
            return True
        first, second = (list(filter(self._is_wild, side)) for side in (one, other))
        if self._distinct_arguments:
            sources = [{self._source(memory) for memory in side} for side in (first, second)]
            is_loose = None in sources[0] | sources[1] and all(sources)
            return (
                is_loose
                or (is_deep and not sources[0].isdisjoint(sources[1]))
                or _overlap(first, second)
            )
        return bool(first and second)

    def _source(self, memory: Memory) -> Memory | None:
        is_outside = memory.origin in ("argument", "global") and memory not in self._escaped
        return memory.root if is_outside else None


def _overlap(first: list[Memory], second: list[Memory]) -> bool:
    """Whether any item of a container is among one side, and another of its items in the other."""
    return any(a.root is b.root and (a.is_many or b.is_many) for a in first for b in second)


def _names(refs: Iterable[Ref]) -> tuple[set[str], set[str]]:
    """Of the memory from outside: that which is shown, and all."""
    named = [(_name(ref.memory), ref.certainty) for ref in refs if ref.memory.origin != "made"]
    return {name for name, certainty in named if certainty} - {ANYTHING}, {n for n, _ in named}


def _name(memory: Memory) -> str:
    return ANYTHING if memory.origin == "unknown" or memory.name[0] == "<" else memory.name
