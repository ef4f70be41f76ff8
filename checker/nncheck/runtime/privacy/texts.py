"""The texts that a module was given. An error may repeat them in words that code has too."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from types import FrameType

from nncheck.runtime.privacy.sources import sources

_MOST_VALUES = 20_000
_LONGEST_TEXT = 20_000
_PHRASE = 4
_FEW = 64

_given: set[str] = set()


def withhold(*values: object) -> None:
    """From now on no error shows the strings in these values. It is for use in a fork."""
    _given.update(_strings(values))


class Texts:
    """Those that were withheld, and those that the project's code could see in these frames."""

    def __init__(self, frames: Iterable[FrameType]) -> None:
        self._texts = _given | {*_strings(each for frame in frames for each in _reach(frame))}

    def repeated(self, words: list[str], common: frozenset[str]) -> set[int]:
        """Which of a message's words come from a text, by their positions.

        A `common` word counts only within a phrase, or if it is a whole text, and one of a few.
        """
        found: set[int] = set()
        for text in self._texts:
            its = re.findall(r"\w+", text)
            if set(its).isdisjoint(words) or sources.has_setting(text):
                continue
            rare = {word for word in its if word.lower() not in common}
            found |= {i for i, w in enumerate(words) if w in rare and not sources.has_own_word(w)}
            size = min(len(its), _PHRASE)
            if size > 1 or len(self._texts) <= _FEW:
                phrases = {tuple(its[i : i + size]) for i in range(len(its))}
                for start in range(len(words) - size + 1):
                    if tuple(words[start : start + size]) in phrases:
                        found.update(range(start, start + size))
        return found


def _reach(frame: FrameType) -> Iterator[object]:
    """Its globals and its receiver's attributes. A local may well be the message itself."""
    code = frame.f_code
    if sources.has_path(code.co_filename):
        yield from (frame.f_globals.get(name) for name in code.co_names if name[:2] != "__")
        if code.co_varnames[:1] == ("self",):
            yield getattr(frame.f_locals.get("self"), "__dict__", None)


def _strings(values: Iterable[object]) -> Iterator[str]:
    """Found without running any code of the program's."""
    waiting = deque(values)
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        value = waiting.popleft()
        room = max(0, _MOST_VALUES - len(waiting))
        if type(value) is str:
            yield value[:_LONGEST_TEXT]
        elif issubclass(type(value), dict):
            waiting += islice(dict.items(value), room)  # type: ignore[arg-type]  # it is a dict
        elif type(value) in (list, tuple, set, frozenset):
            waiting += islice(value, room)  # type: ignore[call-overload]  # it is one of those
