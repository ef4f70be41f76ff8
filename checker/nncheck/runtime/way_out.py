"""Let the calls of a function end quickly, where they have nothing new.

Between two of torch's operators the processor's caches are cold, so each instruction here shows in
`benchmarks/observation.py`. That is why state is in cells, why links stand for `for` loops, and why
the count stays among the integers that Python never allocates.
"""

import sys
from collections.abc import Callable, Sized
from dataclasses import dataclass
from types import FrameType
from typing import TypeAlias

from nncheck.runtime.changes import still_true
from nncheck.runtime.lanes import PassOn

_LARGEST_SMALL_INTEGER = 256

Check: TypeAlias = Callable[[object], None]
AttributeLink: TypeAlias = tuple[str, type | None, Check, "AttributeLink | None"]
"""A name, the class of a value in `__dict__` that needs no check, the check, and the next link."""
Exit: TypeAlias = tuple[type, type, AttributeLink | None]
"""The classes of a receiver and a result that have been judged, and what is left to check."""
Leave: TypeAlias = Callable[[FrameType, object, object], None]
Overhear: TypeAlias = Callable[[object, object, int], None]
"""Takes the receiver, the result, and how many frames out the call is."""


@dataclass(frozen=True, slots=True)
class WayOut:
    pass_on: PassOn
    settle: Callable[[Exit | None], None]
    """Let calls that end so go. None takes back all."""
    tell: Callable[[Overhear | None, object], None]
    """Sets who is told of the calls that are let go, and a mark. It is not told while `still_true`
    has the mark with the receiver's id and the result's class."""
    after: Callable[[int, Callable[[], None]], None]
    """Act once, when so many more calls have ended. This replaces any earlier request."""


def way_out(leave: Leave, running: Sized) -> WayOut:
    """A call goes to `leave` unless its exit is settled and nothing is `running`."""
    # The latest exit is kept apart, where it is quickest to read.
    owner: type | None = None
    returned: type | None = None
    attributes: AttributeLink | None = None
    exits: dict[tuple[int, int], Exit] = {}
    overhearing: tuple[Overhear, object] | None = None
    ticks = reserve = 0
    alarm: Callable[[], None] | None = None

    def pass_on(key: str, receiver: object, result: object, depth: int = 1, /) -> object:
        nonlocal ticks
        if ticks and type(result) is returned and type(receiver) is owner and not running:
            ticks -= 1
            link = attributes
        elif known := other_exit(receiver, result, depth + 1):
            link = known[2]
        else:
            return result
        if overhearing is not None:
            overhear, mark = overhearing
            if (mark, id(receiver), type(result)) not in still_true:
                overhear(receiver, result, depth + 1)
        while link is not None:
            name, plain, check, link = link
            try:
                if plain is None or type(receiver.__dict__[name]) is not plain:
                    check(receiver)
            except KeyError:
                check(receiver)
        return result

    def other_exit(receiver: object, result: object, depth: int) -> Exit | None:
        """None for a call that has gone to `leave`."""
        nonlocal ticks, alarm
        if ticks > 0:
            ticks -= 1
        elif alarm is not None and reserve:
            after(reserve, alarm)
        else:
            ticks, action, alarm = _LARGEST_SMALL_INTEGER, alarm, None
            if action is not None:
                action()
        if not running and (known := exits.get((id(type(receiver)), id(type(result))))):
            return known
        leave(sys._getframe(depth), receiver, result)
        return None

    def settle(known: Exit | None) -> None:
        nonlocal owner, returned, attributes
        if known is None:
            owner = returned = None
            exits.clear()
        else:
            exits[id(known[0]), id(known[1])] = known
            owner, returned, attributes = known

    def tell(overhear: Overhear | None, mark: object) -> None:
        nonlocal overhearing
        overhearing = (overhear, mark) if overhear else None

    def after(calls: int, action: Callable[[], None]) -> None:
        nonlocal ticks, reserve, alarm
        ticks = min(calls - 1, _LARGEST_SMALL_INTEGER)
        reserve, alarm = calls - 1 - ticks, action

    return WayOut(pass_on, settle, tell, after)
