"""Follow a plain function once for each kind of arguments, and replay its events afterwards."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple

from nncheck.analysis.domains.tracing.model import Event
from nncheck.analysis.domains.tracing.using import Using
from nncheck.analysis.names.scopes import Function
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.parts import reachable, rebuilt
from nncheck.analysis.python.values import (
    Closure,
    Items,
    Object,
    Table,
    Tracked,
    Value,
    fingerprint,
)
from nncheck.facts.tracing.rows import Target


class Memo(NamedTuple):
    """What a call has done, as if it were sure to be made."""

    result: Value
    events: list[Event]
    guards: int
    raises: bool


class Remembering(Using):
    guards = 0
    """How often the code has asked whether it is traced."""
    is_only_sure = False
    """Whether nothing is wanted but the sure events, so that other calls need not be followed."""

    def __init__(self, world: World, target: Target) -> None:
        super().__init__(world, target)
        self.memos: dict[Hashable, Memo] = {}
        """The machines of one file may share these."""

    def remembered(self, callee: Function, call: Call, follow: Callable[[], Value]) -> Value:
        if not (self.is_heard and _is_plain(*call.values)):
            return follow()
        given = _outline(call)
        key = callee, given, self.is_only_sure, self.allows_splits, bool(self.caught), self._checks
        if (memo := self.memos.get(key)) is None:
            checks, memo = self._checks, self._apart(follow)
            is_own = checks == self._checks and all(each.site != call.site for each in memo.events)
            if is_own and _is_plain(memo.result, is_result=True) and given == _outline(call):
                self.memos[key] = memo._replace(result=_copy(memo.result))
        else:
            memo = memo._replace(result=self._registered(_copy(memo.result), call))
            self.guards += memo.guards
        for event in memo.events:
            calls = (*self.calls, call.site, *event.calls[1:]) if event.calls else (*self.calls,)
            conditions = (*self.conditions, *event.conditions)
            is_sure = event.is_sure and self.is_sure
            self.add(replace(event, is_sure=is_sure, calls=calls, conditions=conditions))
        self.has_raised |= memo.raises and self.is_sure
        return memo.result

    @property
    def _checks(self) -> int:
        return sum(map(len, self.vouched.values()))

    def _apart(self, follow: Callable[[], Value]) -> Memo:
        outer, guards = self.events, self.guards
        with self.afresh():
            self.events = {}
            try:
                result = follow()
                return Memo(result, [*self.events.values()], self.guards - guards, self.has_raised)
            finally:
                self.events = outer

    def _registered(self, value: Value, call: Call) -> Value:
        for part in reachable(value):
            if isinstance(part, Items | Table):
                self.make(call.node, part)
        return value


def _is_plain(*values: Value, is_result: bool = False) -> bool:
    """Whether they say all that a function can learn of them, and tie it to no other code."""
    for part in reachable(*values):
        if type(part) is Object or type(part) is Closure:
            return False
        if type(part) is Tracked and (part.facts.carries or part.facts.slot):
            return False
        if type(part) is Tracked and part.facts.kind == "number" and not is_result:
            return False
    return True


def _outline(call: Call) -> Hashable:
    return call.exact, *call.named, *map(fingerprint, call.values)


def _copy(value: Value) -> Value:
    if type(value) is Tracked:
        return Tracked(value.known, value.facts)
    return rebuilt(value, lambda _, part: _copy(part))
