"""Let torch see the breaks that come after one in a loop.

It cannot resume a loop, so it gives up on the whole function. Moving the loop, and its body, into
functions of their own makes it give up on the loop alone. This spoils them, so it is for a fork.
"""

import ast
import copy
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import FunctionType

from torch.nn import Module

from nncheck.runtime.files import (
    BLOCKS,
    DefinitionNode,
    FunctionNode,
    NoSource,
    file_of,
    statements,
)
from nncheck.runtime.frameworks import functions_behind
from nncheck.runtime.journal import Place
from nncheck.runtime.replay.blame import methods_of
from nncheck.runtime.scope import Scope
from nncheck.runtime.splice import compiled_like, parameter_nodes
from nncheck.runtime.taps import original_code

_Loop = ast.For | ast.While
_RESUMABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


def move_loops_out(root: Module, lines: Collection[Place], scope: Scope) -> bool:
    """Change each function with a loop around one of `lines`. False if there is none."""
    changed = False
    for function in _functions(root, scope):
        code = original_code(function)
        with suppress(NoSource, SyntaxError):
            file = file_of(function)
            own = {place.line for place in lines if place.path == file.path}
            if own and not code.co_flags & _RESUMABLE:
                node = file.function_node(code)
                if any(_is_around(each, own) for each in statements(node)):
                    moved = _moved(copy.deepcopy(node), {*code.co_varnames, *code.co_cellvars})
                    function.__code__ = compiled_like(moved, file, code)
                    changed = True
    return changed


def _functions(root: Module, scope: Scope) -> set[FunctionType]:
    classes = {base for each in root.modules() for base in type(each).__mro__}
    methods = {function for cls in classes for function in methods_of(cls, scope).values()}
    homes = {id(method.__globals__): method.__globals__ for method in methods}
    beside = (
        function
        for home in homes.values()
        for value in list(home.values())
        for function in functions_behind(value)
    )
    return methods | set(filter(scope.has_function, beside))


def _is_around(statement: ast.stmt, lines: Iterable[int]) -> bool:
    span = range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
    return isinstance(statement, _Loop) and any(line in span for line in lines)


def _moved(function: FunctionNode, variables: set[str]) -> FunctionNode:
    def apart(block: list[ast.stmt]) -> Iterator[ast.stmt]:
        """A function of the block, and a call of it."""
        shared = sorted(variables.intersection(_names(block)))
        text = f"def nncheck_part():\n {'nonlocal ' * bool(shared)}{', '.join(shared) or 'pass'}"
        part, call = ast.parse(f"{text}\nnncheck_part()").body
        for node in (*ast.walk(part), *ast.walk(call)):
            ast.copy_location(node, block[0])
        assert isinstance(part, ast.FunctionDef)
        part.body += block
        yield from (part, call)

    def rewrite(parent: ast.AST) -> None:
        for name in BLOCKS:
            if block := getattr(parent, name, None):
                setattr(parent, name, [new for old in block for new in replacement(old)])

    def replacement(statement: ast.stmt) -> Iterable[ast.stmt]:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            plain = (
                ast.Assign([statement.target], statement.value) if statement.value else ast.Pass()
            )
            return [ast.copy_location(plain, statement)]  # a shared variable cannot be annotated
        if isinstance(statement, DefinitionNode):
            return [statement]
        inner = list(statements(statement))
        stays = any(isinstance(each, ast.Return) for each in inner) or "super" in _names(
            [statement]
        )
        rewrite(statement)
        if not isinstance(statement, _Loop) or stays:
            return [statement]
        if not any(isinstance(each, ast.Break | ast.Continue) for each in inner):
            statement.body = list(apart(statement.body))
        return apart([statement])

    rewrite(function)
    # A variable that is now assigned only in a part must still belong to the function.
    unset = variables - {each.arg for each in parameter_nodes(function)}
    start = ast.parse("\n".join(f"{name} = None" for name in sorted(unset) if name.isidentifier()))
    for node in ast.walk(start):
        ast.copy_location(node, function)
    function.body[:0] = start.body
    return function


def _names(block: list[ast.stmt]) -> set[str]:
    return {node.id for each in block for node in ast.walk(each) if isinstance(node, ast.Name)}
