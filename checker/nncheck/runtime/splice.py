"""Compile a function again, with calls to nncheck on the way in and on the way out.

A wrapper would show: in tracebacks, to `warnings.warn(stacklevel=2)`, to code that reads its
caller's frame, and to TorchScript. Spliced code has the same frame, locals and line numbers:

    def forward(self, x):
        if HUB.imag and not HUB.traces() and (type(self), type(x)) not in HUB.slots[KEY].settled:
            HUB.slots[KEY].enter(HUB.frame(), (self, x))
        return HUB.slots[KEY].leave(KEY, self, f(x)) if HUB.imag and not HUB.traces() else f(x)

Code that is also heard under `torch.compile` calls `HUB.enter_traced` and `HUB.leave_traced`
where `HUB.traces()` is true.

A method has a shorter way as well, its `Lane`. It is taken while `HUB.imag` is the ticket that the
code was given, which says that this is the process that spliced it, and that nothing can trace it:

        if not (HUB.imag == TICKET and type(self) is HUB.KEY.class0 and ...):
            ...
        return HUB.KEY.leave(KEY, self, f(x)) if HUB.imag == TICKET else ...

dill and cloudpickle store a function's code, and it must then run where nncheck is not installed.
So the hub is the global `__debug__`: without it Python finds the built-in bool of that name, whose
`imag` is 0. The program never sees the global, as the compiler turns its own uses into a constant.
"""

import __future__

import ast
import copy
from collections.abc import Callable, Iterator
from functools import partial
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR
from types import CodeType, FunctionType
from typing import Any, TypeAlias, TypedDict, TypeVar

from nncheck.runtime.files import (
    BLOCKS,
    DefinitionNode,
    FunctionNode,
    NoSource,
    SourceFile,
    file_of,
    statements,
)
from nncheck.runtime.lanes import class_field
from nncheck.runtime.privacy import one_line
from nncheck.runtime.quiet import no_warnings

HUB = "__debug__"
_PLACEHOLDER = "@hub"

_Node = TypeVar("_Node", bound=ast.AST)
_WriterAt: TypeAlias = Callable[[ast.stmt | ast.pattern], "_Writer"]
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


def spliced(
    function: FunctionType, code: CodeType, key: str, *, traced: bool, ticket: int | None
) -> CodeType:
    """`code`, the function's own, calling the hub's slot `key`. Each yield is a way out."""
    file = file_of(function)
    node = file.function_node(code)
    try:
        with no_warnings():
            if not _PYTEST_IMPORTS.isdisjoint(_names_in(code)):
                node = _as_pytest_has_it(node, file)
            if compiled_like(node, file, code) != code:
                raise NoSource("its code is not that of its file: one of the two was changed")
            writer = partial(
                _Writer, key=key, receiver=_receiver(node), traced=traced, ticket=ticket
            )
            template = compiled_like(
                _splice(node, writer, generator=is_generator(code)), file, code
            )
    except (SyntaxError, RecursionError) as error:
        raise NoSource(f"it cannot be compiled again ({one_line(error)})") from error
    names = (HUB if name == _PLACEHOLDER else name for name in template.co_names)
    return template.replace(co_names=tuple(names))


def _as_pytest_has_it(node: FunctionNode, file: SourceFile) -> FunctionNode:
    from _pytest.assertion.rewrite import rewrite_asserts

    node = copy.deepcopy(node)
    rewrite_asserts(ast.Module([node], []), "".join(file.lines).encode(), file.path)
    return node


def compiled_like(node: FunctionNode, file: SourceFile, like: CodeType) -> CodeType:
    """Compile a function inside just enough of its surroundings to get the same code."""
    at = _start_of(node)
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


def _receiver(node: FunctionNode) -> str | None:
    """The first parameter, unless the function deletes it."""
    deleted = (t for each in statements(node) if isinstance(each, ast.Delete) for t in each.targets)
    names = (parameter.arg for parameter in parameter_nodes(node)[:1])
    return next((name for name in names if name not in map(ast.unparse, deleted)), None)


def _splice(node: FunctionNode, writer: _WriterAt, *, generator: bool) -> FunctionNode:
    def rewritten(original: _Node) -> _Node:
        new = copy.copy(original)
        if isinstance(new, ast.Return) and not generator:
            new.value = writer(new).leaving(new.value)
        elif isinstance(new, ast.Expr | ast.Assign) and isinstance(new.value, ast.Yield):
            new.value = copy.copy(new.value)
            new.value.value = writer(new).leaving(new.value.value)
        elif original is node or not isinstance(new, DefinitionNode):
            for block in BLOCKS:
                if hasattr(new, block):
                    setattr(new, block, [rewritten(each) for each in getattr(new, block)])
        return new

    changed = rewritten(node)
    body = changed.body
    start = int(ast.get_docstring(node, clean=False) is not None)
    names = [parameter.arg for parameter in parameter_nodes(node)]
    body.insert(start, writer(body[start] if body[start:] else node).entering(names))
    if not generator:
        _add_returns(body, node, writer)
    return changed


def _add_returns(block: list[ast.stmt], before: ast.stmt, writer: _WriterAt) -> None:
    """Write out the implicit return at the end of a block, on the line that has run last.

    Any other line would give branch coverage an arc that the program does not have.
    """
    match last := block[-1] if block else before:
        case _ if not block:
            block.append(writer(before).returning())
        case ast.If():
            _add_returns(last.body, last, writer)
            _add_returns(last.orelse, last, writer)
        case ast.For() | ast.AsyncFor() | ast.While():
            _return_for_breaks(last.body, writer)
            _add_returns(last.orelse, last, writer)
        case ast.Match(cases=cases):
            for case in cases:
                _add_returns(case.body, last, writer)
            block.append(writer(cases[-1].pattern).returning())
        case ast.Try(finalbody=[*_, final]):
            block.append(writer(final).returning())
        case ast.Try():
            for part in (last.orelse or last.body, *(each.body for each in last.handlers)):
                _add_returns(part, last, writer)
        case ast.Return() | ast.Raise():
            pass
        case _:
            block.append(writer(last).returning())


def _return_for_breaks(block: list[Any], writer: _WriterAt) -> None:  # Any: one of BLOCKS
    """Turn each `break` of a function's last loop into the return that it leads to."""
    for index, node in enumerate(block):
        if isinstance(node, ast.Break):
            block[index] = writer(node).returning()
        elif isinstance(node, ast.For | ast.AsyncFor | ast.While):
            _return_for_breaks(node.orelse, writer)
        elif not isinstance(node, DefinitionNode):
            for part in BLOCKS:
                _return_for_breaks(getattr(node, part, []), writer)


def _start_of(statement: ast.stmt | ast.pattern) -> _Position:
    line, column = statement.lineno, statement.col_offset
    return {"lineno": line, "end_lineno": line, "col_offset": column, "end_col_offset": column}


class _Writer:
    """Writes code at the start of a statement, so that coverage is unchanged."""

    def __init__(
        self,
        statement: ast.stmt | ast.pattern,
        *,
        key: str,
        receiver: str | None,
        traced: bool,
        ticket: int | None,
    ) -> None:
        self._at = _start_of(statement)
        self._key = ast.Constant(key, **self._at)
        self._nothing = ast.Constant(None, **self._at)
        self._receiver = self._name(receiver) if receiver else self._nothing
        self._traced = traced
        self._lane_name = key
        self._ticket = ticket

    def entering(self, names: list[str]) -> ast.stmt:
        at, hub, slot = self._at, self._hub, self._slot
        values = ast.Tuple([self._name(name) for name in names], _LOAD, **at)
        classes = ast.Tuple([self._call(hub("type"), each) for each in values.elts], _LOAD, **at)
        unsettled = ast.Compare(classes, [ast.NotIn()], [slot("settled")], **at)
        eager = ast.Expr(self._call(slot("enter"), self._call(hub("frame")), values), **at)
        traced = ast.Expr(self._call(hub("enter_traced"), self._key, values), **at)
        either = ast.If(
            self._both(self._has_ticket(ast.NotEq()), self._call(hub("traces"))),
            [traced if self._traced else ast.Pass(**at)],
            [ast.If(unsettled, [eager], [], **at)],
            **at,
        )
        usual = [
            ast.Compare(cls, [ast.Is()], [self._lane(class_field(index))], **at)
            for index, cls in enumerate(classes.elts)
        ]
        unusual = None
        if usual and (has_ticket := self._has_ticket(ast.Eq())):
            no_gate = ast.Compare(self._lane("gate"), [ast.Is()], [self._nothing], **at)
            passes = ast.BoolOp(ast.Or(), [no_gate, self._call(self._lane("gate"))], **at)
            unusual = ast.UnaryOp(ast.Not(), self._both(has_ticket, *usual, passes), **at)
        return ast.If(self._both(unusual, hub("imag")), [either], [], **at)

    def leaving(self, value: ast.expr | None) -> ast.expr:
        at, hub = self._at, self._hub
        value, traces = value or self._nothing, self._call(hub("traces"))
        wanted, callee = hub("imag"), self._slot("leave")
        if self._traced:
            callee = ast.IfExp(traces, hub("leave_traced"), callee, **at)
        else:
            wanted = self._both(wanted, ast.UnaryOp(ast.Not(), traces, **at))
        given = self._key, self._receiver, value
        long_way = ast.IfExp(wanted, self._call(callee, *given), value, **at)
        if has_ticket := self._has_ticket(ast.Eq()):
            return ast.IfExp(has_ticket, self._call(self._lane("leave"), *given), long_way, **at)
        return long_way

    def returning(self) -> ast.stmt:
        return ast.Return(self.leaving(None), **self._at)

    def _has_ticket(self, test: ast.cmpop) -> ast.expr | None:
        if self._ticket is None:
            return None
        ticket = ast.Constant(self._ticket, **self._at)
        return ast.Compare(self._hub("imag"), [test], [ticket], **self._at)

    def _both(self, *tests: ast.expr | None) -> ast.expr:
        first, *rest = filter(None, tests)
        return ast.BoolOp(ast.And(), [first, *rest], **self._at) if rest else first

    def _lane(self, name: str) -> ast.expr:
        return ast.Attribute(self._hub(self._lane_name), name, _LOAD, **self._at)

    def _name(self, name: str) -> ast.expr:
        return ast.Name(name, _LOAD, **self._at)

    def _hub(self, name: str) -> ast.expr:
        return ast.Attribute(self._name(_PLACEHOLDER), name, _LOAD, **self._at)

    def _slot(self, name: str) -> ast.expr:
        slot = ast.Subscript(self._hub("slots"), self._key, _LOAD, **self._at)
        return ast.Attribute(slot, name, _LOAD, **self._at)

    def _call(self, callee: ast.expr, *arguments: ast.expr) -> ast.expr:
        # The compiler drops the condition, and is left with an attribute load, which CPython
        # caches. It would otherwise use a method load, which for these attributes it does not.
        true = ast.Constant(True, **self._at)
        return ast.Call(ast.IfExp(true, callee, true, **self._at), list(arguments), [], **self._at)
