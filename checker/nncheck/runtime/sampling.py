"""Choose the calls in which a `forward` is watched for writes: watching all would cost too much."""

from random import Random
from time import perf_counter

from nncheck.runtime.marks import Depth

_FIRST_CALLS = 1024
_CALLS_AFTER_A_CHANGE = 32
_CALLS_FOR_EACH_GAP = 16
_LONGEST_GAP_SECONDS = 0.1
_SHARE_WITH_BYTES = 1 / 8


class Sampler:
    """All of the first calls, some after each change, and then a sample. Slow calls are all in it.

    `depth` is for the next watched call. The gaps between those that read whole tensors double.
    """

    def __init__(self) -> None:
        self._calls = self._changes = self._gap = 0
        self._last = perf_counter()
        self._fresh = _CALLS_AFTER_A_CHANGE
        # A fixed gap could fall in step with a period of the program's.
        self._chance = Random(0).random
        self.depth = Depth.WHOLE

    def renew(self) -> None:
        """An instance is new or in another mode, and might write what others did not."""
        self._fresh = _CALLS_AFTER_A_CHANGE
        self._changes += 1
        self.depth = Depth.WHOLE if self._changes.bit_count() == 1 else max(self.depth, Depth.ENDS)

    def pause(self) -> int:
        """A watched call has ended. How many calls to pass over now."""
        self._fresh -= 1
        before, last, self._last = self._calls, self._last, perf_counter()
        longest = 0.0
        if self._fresh <= 0 and before >= _FIRST_CALLS:
            seconds_a_call = max(self._last - last, 1e-9) / (self._gap + 1)
            longest = min(before / _CALLS_FOR_EACH_GAP, _LONGEST_GAP_SECONDS / seconds_a_call)
        self._gap = int(self._chance() * longest)
        self._calls += 1 + self._gap
        if self._calls.bit_length() > before.bit_length():
            self.depth = Depth.WHOLE
        elif self._fresh > 0 or self._chance() < _SHARE_WITH_BYTES:
            self.depth = Depth.ENDS
        else:
            self.depth = Depth.VERSION
        return self._gap
