"""The types that expressions have for every caller and instance, whatever the annotations say.

The eager analysis believes annotations and samples its paths, which suits a finding. A safe fix
needs a proof, so here a parameter, an attribute and a call of the project's own code are unknown.
"""

from collections.abc import Sequence

from nncheck.analysis.models import tensors
from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import Function, Scope
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import CONSTANT_TYPES, Arguments, type_of
from nncheck.facts.script_limits import PYTHON_KEYWORDS
from nncheck.facts.script_types import DICT, LIST, TUPLE
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, NONE, STR, TENSOR, Instance, TupleType, Type, union

_BUILTIN_RESULTS: dict[str, Type] = {
    **{type_.name: type_ for type_ in (BOOL, INT, FLOAT, STR)},
    **{name: container(name, ANY) for name in (LIST, TUPLE)},
    **{f"builtins.{n}": Instance(f"builtins.{n}") for n in ("range", "zip", "enumerate", "map")},
    DICT: container(DICT, ANY, ANY),
    "builtins.len": INT,
    "builtins.sorted": container(LIST, ANY),
}
_OPERANDS = (INT, FLOAT, TENSOR)


def certain_type(scope: Scope, node: tree.Expr, followed: frozenset[str] = frozenset()) -> Type:
    """`ANY` where it is not known. `followed` are the variables that are being worked out."""

    def inner(part: tree.Expr) -> Type:
        return certain_type(scope, part, followed)

    match node:
        case tree.Constant():
            return CONSTANT_TYPES[type(node.value)]
        case tree.FString():
            return STR
        case tree.Tuple() if not any(isinstance(item, tree.Starred) for item in node.items):
            return TupleType(tuple(map(inner, node.items)))
        case tree.List() | tree.Comprehension(kind="list"):
            return _BUILTIN_RESULTS[LIST]
        case tree.Dict() | tree.Comprehension(kind="dict"):
            return _BUILTIN_RESULTS[DICT]
        case tree.IfExp():
            return union((inner(node.body), inner(node.orelse)))
        case tree.UnaryOp(op="not"):
            return BOOL
        case tree.UnaryOp() if (operand := inner(node.operand)) in _OPERANDS:
            return operand
        case tree.BinOp() if (left := inner(node.left)) in _OPERANDS:
            right = inner(node.right)
            return type_of(operations.binary(left, node.op, right)) if right in _OPERANDS else ANY
        case tree.Name() if isinstance(scope, Function) and node.id not in followed:
            return _variable(scope, node.id, followed | {node.id})
        case tree.Call() if PYTHON_KEYWORDS.isdisjoint(each.name for each in node.keywords):
            name = scope.external_name(node.func) or ""
            if name.startswith(("torch.", "math.")):
                return type_of(tensors.function(name, Arguments(exact=False)))
            return _BUILTIN_RESULTS.get(name, ANY)
    return ANY


def certain_results(function: Function) -> list[Type]:
    """One for each `return`, reached or not, and None if the body may end without one."""
    if function.is_generator:
        return [ANY]
    returns = [item for item in function.statements if isinstance(item, tree.Return)]
    found = [certain_type(function, item.value) if item.value else NONE for item in returns]
    return found + [NONE] * (not _always_leaves(function.body))


def _variable(function: Function, name: str, followed: frozenset[str]) -> Type:
    if len(followed) > 4 or any(_rebinds(node, name) for node in tree.walk(*function.body)):
        return ANY
    types = []
    for binding in function.bindings.get(name, []):
        match binding:
            case (
                tree.Assign(targets=[tree.Name()], value=value)
                | tree.AnnAssign(value=tree.Expr() as value)
            ):
                types.append(certain_type(function, value, followed))
            case _:
                return ANY
    return union(types) if types else ANY


def _rebinds(node: tree.Node, name: str) -> bool:
    """Whether it is a `:=` or a `nonlocal`, which a function's bindings do not list."""
    if isinstance(node, tree.NamedExpr):
        return tree.dotted(node.target) == name
    return isinstance(node, tree.Simple) and name in node.names


def _always_leaves(body: Sequence[tree.Stmt]) -> bool:
    match body[-1] if body else None:
        case tree.Return() | tree.Raise():
            return True
        case tree.If(body=one, orelse=other):
            return _always_leaves(one) and _always_leaves(other)
        case tree.With(body=inner):
            return _always_leaves(inner)
    return False
