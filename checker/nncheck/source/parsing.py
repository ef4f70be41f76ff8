"""Parse text into the lowered tree, within limits, and store that tree as JSON."""

import json
import re
import warnings
from ast import PyCF_ONLY_AST
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from nncheck.facts.floors import refusal
from nncheck.source import tree
from nncheck.source.file import LINE_END, SourceError
from nncheck.source.workers import with_room

DEEPEST_BRACKETS = 60
LONGEST_CHAIN = 500
MOST_LINKS = 250_000
"""libcst takes some 10 microseconds and 750 bytes for each."""

_STRING_OR_COMMENT = re.compile(
    r"""#[^\r\n]*|(?P<prefix>[fFtT][rR]?)?(?P<quote>'''|\"\"\"|'|")"""
    r"(?P<body>(?:[^\\'\"]++|\\.|(?!(?P=quote))['\"])*+)(?P=quote)",
    re.DOTALL,
)
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_LINK = re.compile(
    r"\.(?!\d)|[-+*/%@&|^~<>,()\[\]{}]|\\\n|\n[ \t]*(?:(?:el)?if\b)?"
    r"|\b(?:and|or|not|if|for)\b|\blambda\b[\w ,*=]*"
)
_CLASSES = {cls.__name__: cls for cls in tree.CLASSES}
_FIELDS = {cls.__name__: attrgetter(*cls.__match_args__) for cls in tree.CLASSES}


@cache
def _require_parser() -> None:
    """Raises OSError if libcst is too old: the fault is the environment's, and no one file's."""
    from importlib.metadata import version  # slow to load

    if reason := refusal("libcst", version("libcst")):
        raise OSError(reason)


def parse(text: str) -> list[tree.Stmt]:
    """The statements of a file. Raises SourceError."""
    _require_parser()
    _require_shallow(text)
    import libcst  # slow to load, and not needed while every tree is in the cache

    from nncheck.source.lower_statements import Lowerer

    try:
        with warnings.catch_warnings(action="ignore"):  # about invalid escapes in strings
            return Lowerer(text).statements(libcst.parse_module(text).body)
    except libcst.ParserSyntaxError as error:
        raise SourceError(str(_python_fault(text) or f"invalid syntax: {error.message}")) from error
    except (libcst.CSTValidationError, libcst.CSTLogicError, SyntaxError, ValueError) as error:
        raise SourceError(str(_python_fault(text) or f"invalid syntax: {error}")) from error
    except RecursionError as error:
        raise SourceError("it is nested too deeply") from error


class Fault(NamedTuple):
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}" if self.line else self.reason


def syntax_fault(text: str) -> Fault | None:
    """Why a text does not parse. Python is asked first, as it is much quicker than libcst."""
    if fault := _python_fault(text, PyCF_ONLY_AST):
        with suppress(SourceError):  # libcst reads syntax that is newer than this Python
            with_room(lambda: parse(text))
            return None
    return fault


def _python_fault(text: str, flags: int = 0) -> Fault | None:
    """Python's own account of what is wrong, which is more exact than libcst's."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "", "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        return Fault(error.lineno, error.msg)
    except ValueError as error:
        return Fault(None, str(error))
    except (RecursionError, MemoryError):
        pass
    return None


def _require_shallow(text: str) -> None:
    """Refuse what would overflow the stack of libcst's parser, which no handler can catch."""

    def code_in(string: re.Match[str]) -> str:
        fields = _PLACEHOLDER.findall(string["body"]) if string["prefix"] else []
        return ("+" if string["quote"] else "") + "".join(fields)

    links = _LINK.findall(LINE_END.sub("\n", _STRING_OR_COMMENT.sub(code_in, text)))
    if len(links) > MOST_LINKS:
        raise SourceError(f"it has more than {MOST_LINKS:,} items, operations and lines")
    chains, branches = [0], dict[str, int]()
    for link in links:
        if link in "([{":
            chains[-1] += 1
            chains.append(0)
            if len(chains) > DEEPEST_BRACKETS + 1:
                raise SourceError(f"brackets are nested more than {DEEPEST_BRACKETS} deep")
        elif link in ")]}":
            chains = chains[:-1] or [0]
        elif link[0] == "\n" and link.endswith("if") and len(chains) == 1:
            indent, is_elif = link.rstrip("elif"), link.endswith("elif")
            branches[indent] = chains[-1] = branches.get(indent, 0) + 1 if is_elif else 0
        elif link == "," or (link[0] == "\n" and len(chains) == 1):
            chains[-1] = 0
        elif link.strip("\\\n \t"):
            chains[-1] += 1
        if chains[-1] > LONGEST_CHAIN:
            raise SourceError(f"more than {LONGEST_CHAIN} operations or branches are chained")


def dump_tree(body: list[tree.Stmt]) -> bytes:
    def encode(node: tree.Node) -> object:
        name = type(node).__name__
        return {name: _FIELDS[name](node)}

    return json.dumps(body, default=encode, separators=(",", ":"), check_circular=False).encode()


def load_tree(data: bytes) -> list[tree.Stmt]:
    def decode(pairs: list[tuple[str, Any]]) -> object:
        return _CLASSES[pairs[0][0]](*pairs[0][1])

    body: list[tree.Stmt] = json.loads(data, object_pairs_hook=decode)
    return body
