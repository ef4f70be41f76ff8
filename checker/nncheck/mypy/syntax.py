"""Walks over mypy's syntax tree. Its visitors cannot be subclassed once mypy is compiled."""

from collections.abc import Iterable, Iterator

from mypy import errorcodes, nodes
from mypy.errorcodes import ErrorCode
from mypy.nodes import Block, CallExpr, Context, Expression, FuncDef, Statement
from mypy.server.subexpr import get_subexpressions

from nncheck.facts.names import FLUENT_METHODS

# Identifies an expression even in the copies that mypy makes of a generic function.
Position = tuple[int, int, int | None, int | None]

_COMPOUND = (
    nodes.IfStmt,
    nodes.ForStmt,
    nodes.WhileStmt,
    nodes.WithStmt,
    nodes.TryStmt,
    nodes.MatchStmt,
)
DEFINITIONS = (FuncDef, nodes.Decorator, nodes.OverloadedFuncDef)


def position(node: Context) -> Position:
    return node.line, node.column, node.end_line, node.end_column


def contains(outer: Context, inner: Context) -> bool:
    start, end = (outer.line, outer.column), (outer.end_line or 0, outer.end_column or 0)
    return start <= (inner.line, inner.column) < end


def blocks_in(statement: Statement) -> list[Block]:
    """The blocks of a compound statement that run in the scope around it."""
    blocks: list[Block | None]
    match statement:
        case nodes.IfStmt():
            blocks = [*statement.body, statement.else_body]
        case nodes.ForStmt() | nodes.WhileStmt():
            blocks = [statement.body, statement.else_body]
        case nodes.WithStmt():
            blocks = [statement.body]
        case nodes.TryStmt():
            blocks = [statement.body, *statement.handlers]
            blocks += [statement.else_body, statement.finally_body]
        case nodes.MatchStmt():
            blocks = [*statement.bodies]
        case _:
            return []
    return [block for block in blocks if block and not block.is_unreachable]


def flatten(
    body: list[Statement], around: tuple[Block, ...] = ()
) -> Iterator[tuple[Statement, tuple[Block, ...]]]:
    """Each statement of one scope, with the blocks around it."""
    for statement in body:
        yield statement, around
        if isinstance(statement, _COMPOUND):
            for block in blocks_in(statement):
                yield from flatten(block.body, (*around, block))


def functions_in(statement: Statement) -> list[FuncDef]:
    match statement:
        case FuncDef():
            return [statement]
        case nodes.Decorator():
            return [statement.func]
        case nodes.OverloadedFuncDef():
            return [found for part in statement.unanalyzed_items for found in functions_in(part)]
    return []


def names_bound(statements: Iterable[Statement]) -> set[str]:
    """The names that a flattened scope assigns, loops with or defines functions under."""
    names: set[str] = set()
    targets: list[Expression] = []
    for statement in statements:
        if isinstance(statement, nodes.AssignmentStmt):
            targets += statement.lvalues
        elif isinstance(statement, nodes.ForStmt):
            targets.append(statement.index)
        elif isinstance(statement, DEFINITIONS):
            names.update(function.name for function in functions_in(statement))
    for target in targets:
        if isinstance(target, nodes.NameExpr):
            names.add(target.name)
        elif isinstance(target, nodes.TupleExpr):
            targets += target.items
    return names


def argument(call: CallExpr, index: int, *names: str) -> Expression | None:
    """The argument passed at a position or under one of the names."""
    if call.arg_kinds[: index + 1] == [nodes.ARG_POS] * (index + 1):
        return call.args[index]
    passed = zip(call.arg_names, call.args, strict=True)
    return next((value for name, value in passed if name in names), None)


def arguments(call: CallExpr, parameters: list[str]) -> Iterator[tuple[str, Expression]]:
    """The parameters that are passed by name or at a known position, with their arguments."""
    positions = iter(parameters)
    for kind, keyword, value in zip(call.arg_kinds, call.arg_names, call.args, strict=True):
        if kind is nodes.ARG_STAR:
            positions = iter(())
        name = next(positions, None) if kind is nodes.ARG_POS else keyword
        if name and name in parameters:
            yield name, value


def outcomes(value: Expression) -> list[Expression]:
    """The expressions that may give the value: both sides of `a if c else b`, `a` of `a.cpu()`."""
    match value:
        case nodes.ConditionalExpr():
            return outcomes(value.if_expr) + outcomes(value.else_expr)
        case CallExpr(callee=nodes.MemberExpr(name=name, expr=CallExpr() as receiver)):
            if name in FLUENT_METHODS:
                return outcomes(receiver)
    return [value]


def calls_within(value: Expression) -> Iterator[CallExpr]:
    """The calls whose results may be the value or end up inside it."""
    if isinstance(value, nodes.RefExpr):
        return
    for outcome in outcomes(value):
        parts: list[Expression] = []
        match outcome:
            case CallExpr():
                yield outcome
                parts = outcome.args
            case nodes.ListExpr() | nodes.TupleExpr() | nodes.SetExpr():
                parts = outcome.items
            case nodes.DictExpr():
                parts = [item for _, item in outcome.items]
            case nodes.OpExpr():
                parts = [outcome.left, outcome.right]
            case nodes.ListComprehension():
                parts = [outcome.generator]
            case nodes.GeneratorExpr():
                parts = [outcome.left_expr]
            case nodes.DictionaryComprehension():
                parts = [outcome.value]
        for part in parts:
            yield from calls_within(part)


def loop_assignments(
    target: Expression, iterable: Expression
) -> list[tuple[Expression, Expression | None]]:
    """A loop as assignments: `for a, b in zip(xs, ys)` gives `a = xs[0]` and `b = ys[0]`."""
    key: Expression = nodes.IntExpr(0)
    match target, iterable:
        case (
            nodes.TupleExpr(items=[count, item]),
            CallExpr(callee=nodes.NameExpr(name="enumerate"), args=[inner, *_]),
        ):
            return [(count, None), *loop_assignments(item, inner)]
        case nodes.TupleExpr(items=items), CallExpr(callee=nodes.NameExpr(name="zip"), args=inners):
            pairs = zip(items, inners, strict=False)
            return [each for item, inner in pairs for each in loop_assignments(item, inner)]
        case _, CallExpr(callee=nodes.NameExpr(name="reversed" | "list"), args=[inner]):
            return loop_assignments(target, inner)
        case (
            nodes.TupleExpr(items=[_, item]),
            CallExpr(callee=nodes.MemberExpr(name="items", expr=mapping)),
        ) | (item, CallExpr(callee=nodes.MemberExpr(name="values", expr=mapping))):
            target, iterable, key = item, mapping, nodes.StrExpr("")
        case _, nodes.ListExpr(items=values) | nodes.TupleExpr(items=values):
            return [(target, None if isinstance(each, nodes.StarExpr) else each) for each in values]
    element = nodes.IndexExpr(iterable, key)
    element.set_line(iterable)
    return [(target, element)]


def statements_around(body: list[Statement], node: Context) -> list[Statement]:
    """The statements of one scope that hold the node, from the outermost in."""
    line = node.line
    for statement in body:
        if line <= (statement.end_line or 0) and contains(statement, node):
            inner = [each for block in blocks_in(statement) for each in block.body]
            return [statement, *statements_around(inner, node)]
    return []


def blamed_call(statement: Statement, spot: Context, code: ErrorCode) -> CallExpr | None:
    """The call that an error is about. mypy points at the argument where its type is wrong."""
    for call in get_subexpressions(statement):
        if isinstance(call, CallExpr):
            blamed = call.args if code == errorcodes.ARG_TYPE else [call]
            for each in blamed:
                if each.column == spot.column and position(each) == position(spot):
                    return call
    return None


def is_none(value: Expression) -> bool:
    return isinstance(value, nodes.NameExpr) and value.name == "None"
