"""Compile a function again, with calls to nncheck on the way in and on the way out.

A wrapper would show: in tracebacks, to `warnings.warn(stacklevel=2)`, to code that reads its
caller's frame, and to TorchScript. Spliced code has the same frame, locals and line numbers:

    def forward(self, x):
        if not __nncheck__.muted():
            __nncheck__.enter(__nncheck__.frame(), (self, x))
        return f(x) if __nncheck__.muted() else __nncheck__.leave(__nncheck__.frame(), self, f(x))
"""

import __future__

import ast
from collections.abc import Iterator
from functools import lru_cache
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from types import CodeType, FunctionType
from typing import TypeAlias, TypeVar

from nncheck.runtime.files import (
    FunctionNode,
    NoSource,
    SourceFile,
    definitions,
    file_of,
    first_line,
    statements,
)
from nncheck.runtime.quiet import no_warnings

HUB = "__nncheck__"
_ENTER, _LEAVE = "@enter", "@leave"

_Key: TypeAlias = tuple[str, int]
_Node = TypeVar("_Node", bound=ast.AST)


def is_generator(code: CodeType) -> bool:
    return bool(code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR))


def parameter_nodes(node: FunctionNode) -> list[ast.arg]:
    """The parameters of a function, in the order in which `enter` gets their values."""
    given = node.args
    every = (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
    return [parameter for parameter in every if parameter is not None]


def spliced(function: FunctionType, code: CodeType, enter: str, leave: str) -> CodeType:
    """`code`, the function's own, with calls to the hub's attributes `enter` and `leave`.

    A generator calls `leave` for what it yields.
    """
    rewritten_by_pytest = "@pytest_ar" in function.__globals__
    flags = code.co_flags & __future__.annotations.compiler_flag
    plain, changed = _compile_twice(file_of(function), flags, rewritten_by_pytest)
    key = _key(code)
    if plain.get(key) != code:
        raise NoSource("its code is not that of its file: one of the two was changed")
    nested = {_key(value): value for value in code.co_consts if _is_definition(value)}
    template = changed[key]
    return template.replace(
        co_filename=code.co_filename,
        co_names=tuple({_ENTER: enter, _LEAVE: leave}.get(n, n) for n in template.co_names),
        co_consts=tuple(
            nested.get(_key(value), _filed(value, code.co_filename))
            if isinstance(value, CodeType)
            else value
            for value in template.co_consts
        ),
    )


def _key(code: CodeType) -> _Key:
    return code.co_name, code.co_firstlineno


def _is_definition(value: object) -> bool:
    return isinstance(value, CodeType) and not value.co_name.startswith("<")


def _filed(code: CodeType, filename: str) -> CodeType:
    return code.replace(co_filename=filename)


def _all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _all_code(value)


@lru_cache(maxsize=16)
def _compile_twice(
    file: SourceFile, flags: int, rewritten_by_pytest: bool
) -> tuple[dict[_Key, CodeType], dict[_Key, CodeType]]:
    """The code of each function of a file, plain and spliced.

    A function's code depends on what surrounds it, so the whole file is compiled.
    """

    def compiled() -> dict[_Key, CodeType]:
        module = compile(tree, file.path, "exec", flags, dont_inherit=True)
        return {_key(code): code for code in _all_code(module)}

    tree = file.parse()
    with no_warnings():
        if rewritten_by_pytest:
            from _pytest.assertion.rewrite import rewrite_asserts

            rewrite_asserts(tree, "".join(file.lines).encode(), file.path)
        plain = compiled()
        for _, node in list(definitions(tree)):
            if not isinstance(node, ast.ClassDef):
                code = plain.get((node.name, first_line(node)))
                _splice(node, generator=code is not None and is_generator(code))
        return plain, compiled()


def _splice(node: FunctionNode, *, generator: bool) -> None:
    names = [parameter.arg for parameter in parameter_nodes(node)]
    body = list(statements(node))
    deleted = {ast.unparse(t) for s in body if isinstance(s, ast.Delete) for t in s.targets}
    receiver = next((name for name in names[:1] if name not in deleted), None)

    if not generator:
        node.body.append(_at(ast.Return(None), None))
        body.append(node.body[-1])
    for statement in body:
        if not generator and isinstance(statement, ast.Return):
            statement.value = _leaving(statement.value, receiver, statement)
        elif isinstance(value := getattr(statement, "value", None), ast.Yield):
            value.value = _leaving(value.value, receiver, statement)

    start = int(ast.get_docstring(node, clean=False) is not None)
    values = ast.Tuple([ast.Name(name, ast.Load()) for name in names], ast.Load())
    entering = ast.Expr(_hub_call(_ENTER, _hub_call("frame"), values))
    guarded = ast.If(ast.UnaryOp(ast.Not(), _hub_call("muted")), [entering], [])
    node.body.insert(start, _at(guarded, node.body[min(start, len(node.body) - 1)]))


def _leaving(value: ast.expr | None, receiver: str | None, statement: ast.stmt) -> ast.expr:
    owner = ast.Name(receiver, ast.Load()) if receiver else ast.Constant(None)
    blank = ast.Constant(None)
    call = _hub_call(_LEAVE, _hub_call("frame"), owner, blank)
    choice = _at(ast.IfExp(_hub_call("muted"), blank, call), statement)
    choice.body = call.args[-1] = value or blank
    return choice


def _hub_call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(HUB, ast.Load()), name, ast.Load()), list(arguments), [])


def _at(new: _Node, statement: ast.stmt | None) -> _Node:
    """Put new code at the start of a statement, or on no line, so that coverage is unchanged."""
    line, column = (statement.lineno, statement.col_offset) if statement else (-1, -1)
    position = {"lineno": line, "end_lineno": line, "col_offset": column, "end_col_offset": column}
    for node in ast.walk(new):
        vars(node).update(position)
    return new
