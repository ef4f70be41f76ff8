"""Quote an error without the values that it quotes.

A word is kept only if torch or Python uses it in errors, or if it stands in the program's code;
and never where it repeats a text that the module was given.
"""

import builtins
import dis
import os
import re
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nncheck import facts
from nncheck.runtime.privacy.sources import sources
from nncheck.runtime.privacy.texts import Texts
from nncheck.runtime.privacy.values import HIDDEN, QUOTED, may_show

_TOKEN = re.compile(
    r"(?P<array>\b(?:tensor|array)\((?=[-\[\dTFni]).*)"
    rf"|(?P<string>{QUOTED})"
    r"|(?P<number>(?<![\w.])\d+(?:x\d+|\.\d+)*(?:e[-+]?\d+)?(?!\w))"
    r"|(?P<word>\w+)"
)
_OF_SIZES = re.compile(
    r"\b(?:size|shape|dim|dimension|rank|length|element|channel|argument|stride)s?\b", re.IGNORECASE
)
_OF_VALUES = re.compile(r"\b(?:index|indices|value|target|key|label|class)s?\b", re.IGNORECASE)
_BEFORE_A_NAME = re.compile(
    r"\b(?:argument|attribute|backend|class|function|method|module|name|named|object|op|operator"
    r"|parameter|type|variable):? \(?$",
    re.IGNORECASE,
)
_AFTER_A_NAME = re.compile(r" (?:attribute|backend|object)\b")
_FILE_NAMED = re.compile(r'File "(.+\.py)", line \d')
_SYMBOL = re.compile(r"[a-z]{1,3}\d{1,2}|\d[dD]")
_LONGEST = 2000


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An exception, and those that led to it."""
    seen = set()
    while error is not None and id(error) not in seen:
        yield error
        seen.add(id(error))
        error = error.__cause__ or error.__context__


def one_line(error: BaseException) -> str:
    """An exception's class, and what may be shown of the first line of its message."""
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return f"{type(error).__name__}: {os.strerror(error.errno)}"
    first = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {quotable(first, error)}".removesuffix(": ")


def quotable(text: str, error: BaseException) -> str:
    """What may be shown of `text`, which is a part of the error's message."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    by_program = _is_worded_by_program(error) or text.startswith(KeyError.__name__)
    paths = {frame.f_code.co_filename for frame in frames[-1 if by_program else 0 :]}
    text = text[:_LONGEST]
    words = list(re.finditer(r"\w+", text))
    repeated = Texts(frames).repeated([word[0] for word in words], _error_words())
    reading = _Reading(
        paths | {*_FILE_NAMED.findall(str(error))},
        by_program,
        {words[index].start() for index in repeated},
    )
    shown = _TOKEN.sub(reading.shown, text)
    return re.sub(rf"{HIDDEN}(?:[^\w'\"()\[\]]*{HIDDEN})+", HIDDEN, shown)


def _is_worded_by_program(error: BaseException) -> bool:
    """Whether the message comes from a `raise` outside torch and nncheck, or is a bare key."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if isinstance(error, KeyError) or type(error).__module__ == "torch.jit":
        return True
    if last is None or last.tb_frame.f_code.co_code[last.tb_lasti] != dis.opmap["RAISE_VARARGS"]:
        return False
    package = str(last.tb_frame.f_globals.get("__name__")).partition(".")[0]
    return package not in ("torch", "nncheck")


@cache
def _error_words() -> frozenset[str]:
    table = Path(facts.__file__).with_name("error_words.txt")
    return frozenset(table.read_text(encoding="utf-8").split())


@dataclass
class _Reading:
    """One pass over a message. A number counts as a size by the words that came before it."""

    paths: set[str]
    by_program: bool
    repeated: set[int]
    """Where each word starts that comes from a text of the run."""
    at_sizes: bool = False

    def shown(self, token: re.Match[str]) -> str:
        text = token[0]
        if not self.repeated.isdisjoint(range(*token.span())):
            return f"{text[-1]}{HIDDEN}{text[-1]}" if token["string"] else HIDDEN
        if token["string"]:
            return text if self._shows_string(token) else f"{text[-1]}{HIDDEN}{text[-1]}"
        if token["number"]:
            is_size = "x" in text or (self.at_sizes and text.isdecimal())
            return text if is_size or self._has_number(text) else HIDDEN
        if token["word"]:
            self.at_sizes = bool(_OF_SIZES.match(text)) or (
                self.at_sizes and not _OF_VALUES.match(text)
            )
            return text if self._knows(text) else HIDDEN
        return HIDDEN

    def _shows_string(self, token: re.Match[str]) -> bool:
        content = token[0].removeprefix("b")[1:-1]
        names_code = (
            _BEFORE_A_NAME.search(token.string, 0, token.start())
            or _AFTER_A_NAME.match(token.string, token.end())
            or "::" in content
            or not re.search(r"\w", content)
        )
        words = re.findall(r"\w+", content)
        return may_show(content) or (bool(names_code) and all(map(self._knows, words)))

    def _has_number(self, text: str) -> bool:
        return text in ("0", "1") or (text.count(".") <= 1 and may_show(_number(text)))

    def _knows(self, word: str) -> bool:
        if self.by_program:
            return sources.has_own_word(word, self.paths) or _names_a_type(word)
        return (
            word[:1].lower() + word[1:] in _error_words()
            or bool(_SYMBOL.fullmatch(word))
            or sources.has_word(word, self.paths)
            or sources.has_name(word)
        )


def _names_a_type(word: str) -> bool:
    """As in `torch.Size`, `torch.float32` or `<class 'list'>`."""
    torch = vars(sys.modules.get("torch", builtins))
    found = vars(builtins).get(word) or torch.get(word)
    return word in ("torch", "class", "None") or isinstance(found, (type, torch.get("dtype", type)))


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)
