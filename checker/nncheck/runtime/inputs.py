"""The cells that IPython has run in this process. Their code has a file name, but no file."""

import linecache
import sys
from functools import lru_cache
from typing import Any, NamedTuple


class Input(NamedTuple):
    """A cell as the user wrote it, and its number in `In`."""

    number: int
    text: str


def input_at(path: str) -> Input | None:
    """The cell whose code has this file name."""
    entry: tuple[Any, ...] = linecache.cache.get(path, ())  # Any: size, time, lines and name
    if "IPython" not in sys.modules or entry[1:2] != (None,):
        return None
    if history := getattr(sys.modules["IPython"].get_ipython(), "history_manager", None):
        code = _lines("".join(entry[2]))
        for number in range(len(history.input_hist_parsed) - 1, 0, -1):
            if _lines(history.input_hist_parsed[number]) == code:
                return Input(number, history.input_hist_raw[number])
    return None


@lru_cache(maxsize=4096)
def _lines(code: str) -> list[str]:
    return code.rstrip().splitlines()


def input_paths() -> list[str]:
    """The file names of all cells."""
    return [path for path in list(linecache.cache) if input_at(path)]
