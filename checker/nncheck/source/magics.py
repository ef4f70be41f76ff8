"""Read a notebook's cell as IPython does, and write it as Python with every character in place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nncheck.source.parsing import syntax_fault

_RUN_HERE = frozenset({"capture", "prun", "time"})
"""Cell magics that run their body in the notebook's own namespace."""
_OTHER_LANGUAGES = frozenset({
    "!", "bash", "cmd", "html", "javascript", "js", "latex", "markdown", "perl", "ruby", "script",
    "sh", "shell", "svg", "sx", "system",
})  # fmt: skip
_WRITE_FILES = frozenset({"file", "writefile"})
_BIND_NAMES = frozenset({"aimport", "load", "paste", "pylab", "run", "store"})
_NEED_NO_SIGN = frozenset({
    "cat", "cd", "conda", "cp", "env", "load_ext", "ls", "mamba", "matplotlib", "mkdir", "mv",
    "pip", "reload_ext", "rm", "rmdir", "run", "time", "timeit", "uv",
})  # fmt: skip
"""IPython takes these for magics in a cell of one line that is not Python."""

_UNKNOWN_VALUE = "\N{LATIN LETTER RETROFLEX CLICK}"
"""A name of one character that nobody uses."""

_CELL_MAGIC = re.compile(r"\s*%%(?P<name>[^\s?]+)(?!\S)(?P<arguments>[^\r\n]*)")
_REST = r"(?:\\\r\n|\\[\r\n]|[^\r\n])*"
_MAGIC = re.compile(
    rf"(?P<indent>[ \t]*)(?:(?P<target>[\w.,()\[\]*\"' \t]+=[ \t]*)(?=%[^\W\d]|!)|(?=[%!?,;/])"
    rf"|(?=[\w.*]+\?\??[ \t]*(?![^\r\n])))(?P<magic>{_REST})"
)
_TIMED = re.compile(r"%(?P<name>time|timeit|prun)[ \t]+(?:-[nrp][ \t]*\d+[ \t]+|-[a-z]+[ \t]+)*")
_TOKEN = re.compile(
    r"""#[^\r\n]*|\\\r?\n|(?P<quote>'''|\"\"\")(?:\\.|(?!(?P=quote)).)*+(?P=quote)"""
    r"""|(?P<one>['"])(?:\\\r\n|\\.|(?!(?P=one))[^\r\n])*+(?P=one)"""
    r"|(?P<opens>[(\[{])|(?P<closes>[)\]}])|(?P<ends>\r\n?|\n)",
    re.DOTALL,
)
_INDENTED = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?[\r\n])*+[ \t]+[^\s#]")
_LINE = re.compile(r"[^\r\n]+")


class Unread(NamedTuple):
    """Why a cell that may hold Python is left out, and the line of the cell that says so."""

    line: int
    reason: str


@dataclass(frozen=True, slots=True)
class Reading:
    """`code` has lines as long as the cell's. It parses, below `if 1:` if it `is_indented`."""

    code: str
    binds_unknown_names: bool = False
    is_indented: bool = False
    unread: Unread | None = None
    has_fault: bool = False
    """It is unread because it is not Python, so that IPython would refuse it too."""


def read_cell(text: str) -> Reading:
    if not (magic := _CELL_MAGIC.match(text)):
        return _as_python(text)
    name, arguments = magic["name"].lower(), magic["arguments"].strip()
    if name in _OTHER_LANGUAGES or (name in _WRITE_FILES and not arguments.endswith(".py")):
        return Reading(_blank(text))
    if name in _RUN_HERE or (name == "timeit" and _only_options(arguments)):
        reading = _as_python(_blank(magic[0]) + text[magic.end() :])
        if name == "timeit" and not _is_expression(reading.code):  # what it binds is thrown away
            return Reading(_blank(text), unread=Unread(1, "`%%timeit` runs it apart"))
        return reading
    reason = f"it is handed to `%%{magic['name']}`"
    return Reading(_blank(text), name not in _WRITE_FILES, unread=Unread(1, reason))


def _as_python(text: str) -> Reading:
    parts, at, names = [], 0, set()
    for magic in _magics(text):
        parts += [text[at : magic.start("magic")], _stand_in(magic)]
        at = magic.end()
        names.update(re.findall(r"^%(\w+)", magic["magic"]))
    code = "".join([*parts, text[at:]])
    is_indented = bool(_INDENTED.match(code))  # IPython takes a cell's indentation off
    if not (fault := syntax_fault("if 1:\n" * is_indented + code)):
        return Reading(code, not names.isdisjoint(_BIND_NAMES), is_indented)
    first, *rest = text.split() or [""]
    if first in _NEED_NO_SIGN and rest and len(_LINE.findall(text.strip())) == 1:
        return Reading(_blank(text), first in _BIND_NAMES)
    unread = Unread(max(1, (fault.line or 1) - is_indented), fault.reason)
    return Reading(_blank(text), True, unread=unread, has_fault=True)


def _magics(text: str) -> Iterator[re.Match[str]]:
    """A magic starts a statement, so `%` and `!=` on a continued line are operators."""
    at = 0
    while at < len(text):
        if magic := _MAGIC.match(text, at):
            yield magic
            at = magic.end()
        at = _end_of_statement(text, at)


def _end_of_statement(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += bool(token["opens"]) - bool(token["closes"])
        if token["ends"] and depth <= 0:
            return token.end()
    return len(text)


def _stand_in(magic: re.Match[str]) -> str:
    """What is timed stays. Any other magic is a value that is not known, or nothing at all."""
    text = magic["magic"]
    if timed := _TIMED.match(text):
        head, statement = " " * timed.end(), text[timed.end() :]
        if magic["target"]:
            if timed["name"] == "time" and _is_expression(statement):
                return head + statement
        elif _is_expression(statement) or (
            timed["name"] != "timeit" and not syntax_fault(f"0;{statement}")
        ):
            return f"0;{head[2:]}{statement}"
    if magic["target"] or magic["indent"]:
        first, rest = re.split(r"(?![^\r\n])", text, maxsplit=1)
        return _UNKNOWN_VALUE.ljust(len(first)) + _blank(rest)
    return _blank(text)


def _is_expression(code: str) -> bool:
    return not syntax_fault(f"(\n{code}\n)") and not syntax_fault(code)


def _only_options(arguments: str) -> bool:
    """Anything else after `%%timeit` is code that sets the body up."""
    return bool(_TIMED.fullmatch(f"%timeit {arguments} "))


def _blank(text: str) -> str:
    return _LINE.sub(lambda line: "#".ljust(len(line[0])), text)
