"""Compile a function again, with calls to nncheck on the way in and on the way out.

A wrapper would show: in tracebacks, to `warnings.warn(stacklevel=2)`, to code that reads its
caller's frame, and to TorchScript. Spliced code has the same frame, locals and line numbers:

    def forward(self, x):
        if not __nncheck__.muted() and (type(self), type(x)) not in __nncheck__.settled:
            __nncheck__.enter(__nncheck__.frame(), (self, x))
        return f(x) if __nncheck__.muted() else __nncheck__.leave(self, f(x))
"""

import __future__

import ast
import copy
from collections.abc import Iterator
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from types import CodeType, FunctionType
from typing import Any, TypedDict, TypeVar

from nncheck.runtime.files import (
    BLOCKS,
    DefinitionNode,
    FunctionNode,
    NoSource,
    SourceFile,
    file_of,
    statements,
)
from nncheck.runtime.privacy import one_line
from nncheck.runtime.quiet import no_warnings

HUB = "__nncheck__"
_ENTER, _LEAVE, _SETTLED = _PLACEHOLDERS = ("@enter", "@leave", "@settled")

_Node = TypeVar("_Node", bound=ast.AST)
_LOAD = ast.Load()
_PYTEST_IMPORTS = {"@pytest_ar", "@py_builtins"}


class _Position(TypedDict):
    lineno: int
    end_lineno: int
    col_offset: int
    end_col_offset: int


def is_generator(code: CodeType) -> bool:
    return bool(code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR))


def parameter_nodes(node: FunctionNode) -> list[ast.arg]:
    """The parameters of a function, in the order in which `enter` gets their values."""
    given = node.args
    every = (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
    return [parameter for parameter in every if parameter is not None]


def spliced(function: FunctionType, code: CodeType, names: tuple[str, str, str]) -> CodeType:
    """`code`, the function's own, using the hub's `names` for `enter`, `leave` and `settled`.

    A generator calls `leave` for what it yields.
    """
    file = file_of(function)
    node = file.function_node(code)
    try:
        with no_warnings():
            if not _PYTEST_IMPORTS.isdisjoint(_names_in(code)):
                node = _as_pytest_has_it(node, file)
            if _compiled(node, file, code) != code:
                raise NoSource("its code is not that of its file: one of the two was changed")
            template = _compiled(_splice(node, generator=is_generator(code)), file, code)
    except (SyntaxError, RecursionError) as error:
        raise NoSource(f"it cannot be compiled again ({one_line(error)})") from error
    renamed = dict(zip(_PLACEHOLDERS, names, strict=True))
    return template.replace(co_names=tuple(renamed.get(name, name) for name in template.co_names))


def _as_pytest_has_it(node: FunctionNode, file: SourceFile) -> FunctionNode:
    from _pytest.assertion.rewrite import rewrite_asserts

    node = copy.deepcopy(node)
    rewrite_asserts(ast.Module([node], []), "".join(file.lines).encode(), file.path)
    return node


def _compiled(node: FunctionNode, file: SourceFile, like: CodeType) -> CodeType:
    """Compile a function inside just enough of its surroundings to get the same code."""
    at = _Writer(node).at
    free = [ast.Name(name, ast.Store(), **at) for name in like.co_freevars if name != "__class__"]
    inner: ast.stmt = node
    for outer in file.ancestors(like):
        body = [inner]
        if free and not isinstance(outer, ast.ClassDef):
            body.insert(0, ast.Assign(list(free), ast.Constant(None, **at), **at))
        inner = copy.copy(outer)
        inner.body = body
    # A call of an imported name's attribute is compiled differently from a method call.
    imported = [
        ast.alias(name, **at) for name in (file.imported | _PYTEST_IMPORTS) & _names_in(like)
    ]
    prelude: list[ast.stmt] = [ast.Import(imported, **at)] if imported else []
    flags = like.co_flags & __future__.annotations.compiler_flag
    tree = ast.Module([*prelude, inner], [])
    module = compile(tree, like.co_filename, "exec", flags, dont_inherit=True)
    key = (like.co_name, like.co_firstlineno)
    return next(code for code in all_code(module) if (code.co_name, code.co_firstlineno) == key)


def _names_in(code: CodeType) -> set[str]:
    return {
        n
        for each in all_code(code)
        for n in (*each.co_names, *each.co_varnames, *each.co_freevars, *each.co_cellvars)
    }


def all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from all_code(value)


def _splice(node: FunctionNode, *, generator: bool) -> FunctionNode:
    names = [parameter.arg for parameter in parameter_nodes(node)]
    deleted = (t for each in statements(node) if isinstance(each, ast.Delete) for t in each.targets)
    receiver = next((name for name in names[:1] if name not in map(ast.unparse, deleted)), None)

    def rewritten(original: _Node) -> _Node:
        new = copy.copy(original)
        if isinstance(new, ast.Return) and not generator:
            new.value = _Writer(new).leaving(new.value, receiver)
        elif isinstance(new, ast.Expr | ast.Assign) and isinstance(new.value, ast.Yield):
            new.value = copy.copy(new.value)
            new.value.value = _Writer(new).leaving(new.value.value, receiver)
        elif original is node or not isinstance(new, DefinitionNode):
            for block in BLOCKS:
                if hasattr(new, block):
                    setattr(new, block, [rewritten(each) for each in getattr(new, block)])
        return new

    changed = rewritten(node)
    body = changed.body
    start = int(ast.get_docstring(node, clean=False) is not None)
    body.insert(start, _Writer(body[start] if body[start:] else node).entering(names))
    if not generator:
        _add_returns(body, node, receiver)
    return changed


def _add_returns(block: list[ast.stmt], before: ast.stmt, receiver: str | None) -> None:
    """Write out the implicit return at the end of a block, on the line that has run last.

    Any other line would give branch coverage an arc that the program does not have.
    """
    match last := block[-1] if block else before:
        case _ if not block:
            block.append(_Writer(before).returning(receiver))
        case ast.If():
            _add_returns(last.body, last, receiver)
            _add_returns(last.orelse, last, receiver)
        case ast.For() | ast.AsyncFor() | ast.While():
            _return_for_breaks(last.body, receiver)
            _add_returns(last.orelse, last, receiver)
        case ast.Match(cases=cases):
            for case in cases:
                _add_returns(case.body, last, receiver)
            block.append(_Writer(cases[-1].pattern).returning(receiver))
        case ast.Try(finalbody=[*_, final]):
            block.append(_Writer(final).returning(receiver))
        case ast.Try():
            for part in (last.orelse or last.body, *(each.body for each in last.handlers)):
                _add_returns(part, last, receiver)
        case ast.Return() | ast.Raise():
            pass
        case _:
            block.append(_Writer(last).returning(receiver))


def _return_for_breaks(block: list[Any], receiver: str | None) -> None:  # Any: one of BLOCKS
    """Turn each `break` of a function's last loop into the return that it leads to."""
    for index, node in enumerate(block):
        if isinstance(node, ast.Break):
            block[index] = _Writer(node).returning(receiver)
        elif isinstance(node, ast.For | ast.AsyncFor | ast.While):
            _return_for_breaks(node.orelse, receiver)
        elif not isinstance(node, DefinitionNode):
            for part in BLOCKS:
                _return_for_breaks(getattr(node, part, []), receiver)


class _Writer:
    """Writes code at the start of a statement, so that coverage is unchanged."""

    def __init__(self, statement: ast.stmt | ast.pattern) -> None:
        line, column = statement.lineno, statement.col_offset
        self.at: _Position = {
            "lineno": line,
            "end_lineno": line,
            "col_offset": column,
            "end_col_offset": column,
        }

    def entering(self, names: list[str]) -> ast.stmt:
        at = self.at
        values = [self._name(name) for name in names]
        classes = ast.Tuple([self._call("type", value) for value in values], _LOAD, **at)
        unsettled = ast.Compare(classes, [ast.NotIn()], [self._attribute(_SETTLED)], **at)
        audible = ast.UnaryOp(ast.Not(), self._call("muted"), **at)
        call = self._call(_ENTER, self._call("frame"), ast.Tuple(values, _LOAD, **at))
        wanted = ast.BoolOp(ast.And(), [audible, unsettled], **at)
        return ast.If(wanted, [ast.Expr(call, **at)], [], **at)

    def leaving(self, value: ast.expr | None, receiver: str | None) -> ast.expr:
        nothing = ast.Constant(None, **self.at)
        call = self._call(_LEAVE, self._name(receiver) if receiver else nothing, value or nothing)
        return ast.IfExp(self._call("muted"), value or nothing, call, **self.at)

    def returning(self, receiver: str | None) -> ast.stmt:
        return ast.Return(self.leaving(None, receiver), **self.at)

    def _name(self, name: str) -> ast.expr:
        return ast.Name(name, _LOAD, **self.at)

    def _attribute(self, name: str) -> ast.expr:
        return ast.Attribute(self._name(HUB), name, _LOAD, **self.at)

    def _call(self, name: str, *arguments: ast.expr) -> ast.expr:
        # The compiler drops the condition, and is left with an attribute load, which CPython
        # caches. It would otherwise use a method load, which for these attributes it does not.
        true = ast.Constant(True, **self.at)
        callee = ast.IfExp(true, self._attribute(name), true, **self.at)
        return ast.Call(callee, list(arguments), [], **self.at)
