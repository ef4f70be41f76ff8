"""The paths through a function's body, from its syntax alone."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from nncheck.source import tree


def rewritten(body: Iterable[tree.Stmt], rule: Callable[[tree.Stmt], tree.Stmt]) -> list[tree.Stmt]:
    """The statements after `rule`, at every depth, the inner ones first."""

    def block(body: Iterable[tree.Stmt]) -> list[tree.Stmt]:
        return rewritten(body, rule)

    def branches(branches: list[tree.Branch]) -> list[tree.Branch]:
        return [replace(each, body=block(each.body)) for each in branches]

    def inside(node: tree.Stmt) -> tree.Stmt:
        match node:
            case tree.If() | tree.For() | tree.While():
                return replace(node, body=block(node.body), orelse=block(node.orelse))
            case tree.With():
                return replace(node, body=block(node.body))
            case tree.Try():
                body, orelse, final = map(block, (node.body, node.orelse, node.finalbody))
                return tree.Try(node.start, node.end, body, branches(node.handlers), orelse, final)
            case tree.Match():
                return replace(node, cases=branches(node.cases))
        return node

    return [rule(inside(node)) for node in body]


def with_choices_as_ifs(node: tree.Stmt) -> tree.Stmt:
    """Each choice in a `return` becomes an `if`, and so does whether a loop has any round."""

    def choice(test: tree.Expr, *values: tree.Expr) -> tree.If:
        yes, no = (with_choices_as_ifs(tree.Return(node.start, node.end, each)) for each in values)
        return tree.If(node.start, node.end, test, [yes], [no])

    match node:
        case tree.Return(value=tree.IfExp() as value):
            return choice(value.test, value.body, value.orelse)
        case tree.Return(value=tree.BoolOp(op="or") as either_):
            return choice(either_.left, either_.left, either_.right)
        case tree.Return(value=tree.BoolOp() as both):
            return choice(both.left, both.right, both.left)
        case tree.For(iter=tree.Tuple() | tree.List()) | tree.While(test=tree.Constant()):
            return node
        case tree.For() | tree.While():
            unknown = tree.Name(node.start, node.start, "")
            return tree.If(node.start, node.end, unknown, [node], node.orelse)
    return node


def falls_through(body: Iterable[tree.Stmt]) -> bool:
    """Whether the end of a block can be reached, whatever its conditions come to."""

    def goes_on(node: tree.Stmt) -> bool:
        match node:
            case tree.Return() | tree.Raise() | tree.Assert(test=tree.Constant(value=False | 0)):
                return False
            case tree.If():
                return any_of(node.body, node.orelse)
            case tree.While(test=tree.Constant(value=True | 1)):
                return _breaks(node.body)
            case tree.For() | tree.While():
                return _breaks(node.body) or any_of(node.orelse)
            case tree.With():
                swallows = any(_suppresses(item.context) for item in node.items)
                return swallows or any_of(node.body)
            case tree.Try():
                handlers = (each.body for each in node.handlers)
                return any_of(node.body + node.orelse, *handlers) and any_of(node.finalbody)
            case tree.Match(cases=[*_, last]):
                return not last.catches or any_of(*(each.body for each in node.cases))
        return True

    def any_of(*blocks: list[tree.Stmt]) -> bool:
        return any(falls_through(block) for block in blocks)

    return all(map(goes_on, body))


def _suppresses(context: tree.Expr) -> bool:
    called = tree.dotted(context.func) if isinstance(context, tree.Call) else None
    return (called or "").rpartition(".")[2] == "suppress"


def _breaks(body: list[tree.Stmt]) -> bool:
    """Whether a loop with this body has a `break` of its own."""
    return any(
        (isinstance(node, tree.Simple) and node.keyword == "break")
        or (isinstance(node, tree.For | tree.While) and _breaks(node.orelse))
        for node in tree.walk(*body, skip=(tree.Expr, tree.For, tree.While, tree.FunctionDef))
    )
