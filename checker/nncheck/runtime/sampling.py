"""Choose the calls in which a `forward` is watched for writes: watching all would cost too much."""

from random import Random

_FIRST_CALLS = 1024
_CALLS_AFTER_A_CHANGE = 32
_CALLS_FOR_EACH_GAP = 128
_LONGEST_GAP = 509


class Sampler:
    """All of the first calls, some after each change, and then a share that shrinks slowly."""

    def __init__(self) -> None:
        self._calls = self._changes = 0
        self._left = _FIRST_CALLS
        self._random = Random(0)
        self.is_thorough = True
        """Whether to read all of each tensor in the next call. The gaps between these double."""

    def renew(self) -> None:
        """An instance is new or in another mode, and might write what others did not."""
        self._left = max(self._left, _CALLS_AFTER_A_CHANGE)
        self._changes += 1
        self.is_thorough |= self._changes.bit_count() == 1

    def pause(self) -> int:
        """A watched call has ended. How many calls to pass over now."""
        self._left -= 1
        longest = min(_LONGEST_GAP, self._calls // _CALLS_FOR_EACH_GAP)
        # A fixed gap could fall in step with a period of the program's.
        gap = 0 if self._left > 0 else self._random.randint(0, longest)
        before, self._calls = self._calls, self._calls + 1 + gap
        self.is_thorough = self._calls.bit_length() > before.bit_length()
        return gap
