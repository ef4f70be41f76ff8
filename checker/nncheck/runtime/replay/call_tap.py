"""Listen to `Module._call_impl` only while that is worth its cost, which every layer pays.

Once a program has settled into a loop, the taps on the user's own `forward`s see all that is new.
"""

from types import FrameType
from typing import Any

from torch.nn import Module

from nncheck.runtime.taps import Listener, Taps

_ROUTINE_CALLS = 256
_MOST_FRAMES_AROUND_FORWARD = 8


class CallTap:
    """It goes to sleep at most once, since each change makes Python optimise the code anew."""

    def __init__(self, taps: Taps, listener: Listener) -> None:
        self.is_asleep = False
        self.may_sleep = True
        self._taps = taps
        self._listener = listener
        self._routine_calls = 0
        taps.attach(vars(Module)["_call_impl"], listener)

    def count_routine_call(self) -> None:
        self._routine_calls += 1
        if self._routine_calls >= _ROUTINE_CALLS and self.may_sleep:
            self.is_asleep, self.may_sleep = True, False
            self._taps.detach(vars(Module)["_call_impl"], self._listener)

    def stay_awake(self) -> None:
        """Some calls do not reach a `forward` of the user's, or not as they were made."""
        self.may_sleep = False
        if self.is_asleep:
            self.is_asleep = False
            self._taps.attach(vars(Module)["_call_impl"], self._listener)

    def missed_call(self, frame: FrameType, module: Module) -> dict[str, Any] | None:
        """`args` and `kwargs` of the `__call__` that has led to this `forward`, if one has.

        Any: they are the locals of a frame.
        """
        outer = frame.f_back
        for distance in range(_MOST_FRAMES_AROUND_FORWARD):
            if outer is None:
                break
            if outer.f_code.co_name == "_wrapped_call_impl":
                if (given := outer.f_locals).get("self") is not module:
                    break
                if distance != 1:  # a hook or a decorator lies between
                    self.stay_awake()
                return given
            outer = outer.f_back
        return None
