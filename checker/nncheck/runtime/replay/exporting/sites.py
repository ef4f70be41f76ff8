"""The expression of the user's that a trace has reached."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from types import CodeType, FrameType

from torch.nn import Module

from nncheck.runtime.files import NoSource, source_file
from nncheck.runtime.journal import Place
from nncheck.runtime.scope import Scope, absolute

_LONGEST_QUOTE = 60
_BYTES_OF_AN_INSTRUCTION = 2
_TESTING = (ast.If, ast.IfExp, ast.While, ast.Assert)


@dataclass(frozen=True, slots=True)
class Construct:
    """What the code does at a site, and how a message names it.

    `kind` is "condition", "loop", "unpacking", the name of a function that is called, or empty.
    """

    kind: str = ""
    title: str = "this line"


@dataclass(frozen=True, slots=True)
class Site:
    """`owner` is the class of the innermost of the user's modules that was running."""

    place: Place
    code: CodeType | None = None
    instruction: int = 0
    owner: type | None = None

    def construct(self) -> Construct:
        match node := self._node():
            case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.Assert(test):
                return Construct("condition", _titled("the condition ", test, "this condition"))
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return Construct("condition", _titled("the condition ", node, "this condition"))
            case (
                ast.For(iter=over)
                | ast.ListComp(generators=[ast.comprehension(iter=over), *_])
                | ast.GeneratorExp(generators=[ast.comprehension(iter=over), *_])
            ):
                return Construct("loop", _titled("the loop over ", over, "this loop"))
            case ast.Tuple(ctx=ast.Store()):
                return Construct("unpacking", "this unpacking")
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
                return Construct(name, _titled("", node, f"the call of `{name}`"))
            case ast.expr():
                return Construct("", _titled("", node, "this line"))
        return Construct()

    def _node(self) -> ast.AST | None:
        if self.code is None:
            return None
        index = self.instruction // _BYTES_OF_AN_INSTRUCTION
        span = next(islice(self.code.co_positions(), index, None), None)
        with suppress(NoSource):
            nodes = list(ast.walk(source_file(self.place.path).tree))
            found = next((node for node in nodes if _span(node) == span), None)
            # Some versions of Python place a jump at its statement, and others at its test.
            around = (node for node in nodes if isinstance(node, _TESTING) and node.test is found)
            return next(around, found)
        return None


def nearest_site(frames: Iterable[tuple[FrameType, int]], scope: Scope) -> Site | None:
    """`frames` go outwards, each with the instruction that it has reached."""
    own = [(frame, at) for frame, at in frames if _is_users(frame, scope)]
    if not own:
        return None
    frame, instruction = own[0]
    code = frame.f_code
    line = next(line for start, end, line in code.co_lines() if start <= instruction < end)
    classes = (_receiver_class(each) for each, _ in own)
    owner = next((cls for cls in classes if issubclass(cls, Module) and scope.has_class(cls)), None)
    return Site(Place(absolute(code.co_filename), line or frame.f_lineno), code, instruction, owner)


def _is_users(frame: FrameType, scope: Scope) -> bool:
    return scope.has_module(frame.f_globals) and not frame.f_code.co_filename.startswith("<string")


def _receiver_class(frame: FrameType) -> type:
    code = frame.f_code
    return type(frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None)


def _span(node: ast.AST) -> tuple[int | None, ...] | None:
    if isinstance(node, ast.expr | ast.stmt):
        return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset
    return None


def _titled(lead_in: str, node: ast.AST, otherwise: str) -> str:
    text = ast.unparse(node)
    return f"{lead_in}`{text}`" if len(text) <= _LONGEST_QUOTE else otherwise
