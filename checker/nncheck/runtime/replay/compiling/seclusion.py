"""Let torch see the breaks that come after one at which it gives up on a whole function.

It does so in a loop, in a `try` block, and at some layers. Once such a statement is in a function
of its own, torch gives up on that alone. This spoils the functions, so it is for use in a fork.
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
from nncheck.runtime.functions import functions_behind
from nncheck.runtime.journal import Place
from nncheck.runtime.replay.blame import methods_of
from nncheck.runtime.scope import Scope
from nncheck.runtime.splice import compiled_like, parameter_nodes
from nncheck.runtime.taps import original_code

_PART = "nncheck_part"
_RESUMABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


def seclude(root: Module, lines: Collection[Place], scope: Scope) -> bool:
    """Move the statements around `lines` into functions. False if no function has such a line."""
    changed = False
    for function in _functions(root, scope):
        code = original_code(function)
        with suppress(NoSource, SyntaxError):
            file = file_of(function)
            own = {place.line for place in lines if place.path == file.path}
            if own and not code.co_flags & _RESUMABLE:
                node = file.function_node(code)
                if _is_around(node, own):
                    variables = {*code.co_varnames, *code.co_cellvars} - {_PART}
                    moved = _moved(copy.deepcopy(node), own, variables)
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
    return any(line in span for line in lines)


def _moved(function: FunctionNode, lines: set[int], variables: set[str]) -> FunctionNode:
    def apart(block: list[ast.stmt]) -> Iterator[ast.stmt]:
        """A function of the block, and a call of it."""
        shared = sorted(variables.intersection(_names(block)))
        text = f"def {_PART}():\n {'nonlocal ' * bool(shared)}{', '.join(shared) or 'pass'}"
        part, call = ast.parse(f"{text}\n{_PART}()").body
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
            statement = ast.copy_location(plain, statement)  # a shared variable has no annotation
        if isinstance(statement, DefinitionNode):
            return [statement]
        rewrite(statement)
        moves = _is_around(statement, lines) and not _jumps_out(statement)
        if not moves or "super" in _names([statement]):
            return [statement]
        if isinstance(statement, ast.For | ast.While) and not any(map(_jumps_out, statement.body)):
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


def _jumps_out(statement: ast.stmt) -> bool:
    is_loop = isinstance(statement, ast.For | ast.While)
    jumps = (ast.Return,) if is_loop else (ast.Return, ast.Break, ast.Continue)
    inner = () if isinstance(statement, DefinitionNode) else statements(statement)
    return any(isinstance(each, jumps) for each in (statement, *inner))


def _names(block: list[ast.stmt]) -> set[str]:
    return {node.id for each in block for node in ast.walk(each) if isinstance(node, ast.Name)}
