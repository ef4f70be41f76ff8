"""Code that only type checkers read, and that Python never runs."""

from nncheck.analysis.names.scopes import Definition, Scope, nested_statements
from nncheck.source import tree


def is_for_checkers(scope: Scope, test: tree.Expr) -> bool | None:
    """Whether a condition holds only for type checkers, or only for Python. None: neither."""
    match test:
        case tree.UnaryOp(op="not") if (inner := is_for_checkers(scope, test.operand)) is not None:
            return not inner
        case tree.BoolOp(op="and"):
            return is_for_checkers(scope, test.left) or is_for_checkers(scope, test.right) or None
        case tree.Constant(value=False):
            return True
    # Type checkers go by the name, also where the file sets it itself.
    names = tree.dotted(test), scope.external_name(test)
    return any(name and name.rpartition(".")[2] == "TYPE_CHECKING" for name in names) or None


def is_never_defined(definition: Definition) -> bool:
    scope, node = definition.parent, definition.node
    for fork in () if node in scope.body else scope.statements:
        if isinstance(fork, tree.If):
            arms = {True: fork.body, False: fork.orelse, None: []}
            if node in nested_statements(arms[is_for_checkers(scope, fork.test)]):
                return True
    return isinstance(scope, Definition) and is_never_defined(scope)
