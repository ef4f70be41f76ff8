"""script-annotation: an annotation that is no TorchScript type."""

from dataclasses import replace
from functools import partial

from nncheck.analysis.names.annotations import NOT_A_TYPE, SEQUENCE, written
from nncheck.analysis.names.scopes import Class, Function, Scope
from nncheck.facts.script_types import DICT, LIST, TUPLE, held, list_of
from nncheck.rules import annotation_unresolved, fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.safety.certain import certain_results
from nncheck.rules.safety.results import always_returns
from nncheck.source import tree
from nncheck.types import ANY, INT, TENSOR, Instance, LiteralType, TupleType, Type, UnionType, union

_EQUALS = {
    **dict.fromkeys(
        (SEQUENCE, TUPLE, "collections.abc.MutableSequence", "collections.abc.Iterable"), LIST
    ),
    **dict.fromkeys(
        ("collections.abc.Mapping", "collections.abc.MutableMapping", "collections.OrderedDict"),
        DICT,
    ),
}


def explain(case: Case) -> Diagnosis | None:
    scope, node = case.fault.site
    if case.fault.kind != "annotation" or not isinstance(node, tree.Expr):
        return None
    if isinstance(scope, Class) and scope.module.postpones_annotations:
        hint = (
            "Drop the annotation and list constants in `__constants__`, "
            "or drop `from __future__ import annotations`."
        )
        return Diagnosis("annotation", hint)
    if not isinstance(scope, Function):
        return Diagnosis("annotation", "Drop the annotation, or use a type that TorchScript has.")
    parameter = next((p for p in scope.node.parameters if p.annotation is node), None)
    declared = [
        s for s in scope.statements if isinstance(s, tree.AnnAssign) and s.annotation is node
    ]
    if parameter is None and node is not scope.node.returns and not declared:
        return None  # such as in `isinstance`, where a change would change what the code does
    before = _as_meant(scope.parent, node)
    equal = _supported(before, keeps_containers=False)
    if equal == before:  # only a display or `torch.tensor` is written anew
        is_safe = True
    elif parameter is not None:  # callers would lose a container, or the check of a `Literal`
        is_safe = False
    elif declared:
        is_safe = _is_built_as(scope, declared[0], before, equal)
    else:  # callers may rely on the values of a `Literal`
        is_wider = before != _supported(before, keeps_containers=True)
        is_safe = (
            not is_wider
            and all(_has_containers(result, equal) for result in certain_results(scope))
            and always_returns(case.compiler, scope, equal)
        )
    fix = fixes.set_annotation(scope, node, equal, is_safe=is_safe)
    if no_type := next(annotation_unresolved.detections(scope, node), None):
        return Diagnosis("annotation", no_type.hint, fix=fix or no_type.fix, culprit=no_type.site)
    return Diagnosis("annotation", fix=fix)


def _has_containers(actual: Type, wanted: Type) -> bool:
    """Whether each list or dict in a type is certain to be one. Their items may be unknown."""
    if isinstance(wanted, TupleType) and isinstance(actual, TupleType):
        return all(map(_has_containers, actual.items, wanted.items))
    items = held(wanted, LIST) or held(wanted, DICT)
    if isinstance(wanted, Instance) and items:
        return bool(held(actual, wanted.name)) and all(_has_containers(ANY, i) for i in items)
    return isinstance(wanted, Instance)


def _is_built_as(function: Function, statement: tree.AnnAssign, before: Type, equal: Type) -> bool:
    """Whether only a variable's container changes, to that of the one display it is given."""
    if not (isinstance(before, Instance) and isinstance(equal, Instance)):
        return False
    display = {LIST: tree.List, DICT: tree.Dict}.get(equal.name)
    is_only = function.bindings.get(tree.dotted(statement.target) or "") == [statement]
    return is_only and type(statement.value) is display and before.arguments == equal.arguments


def _as_meant(scope: Scope, node: tree.Expr) -> Type:
    """The type of an annotation, reading `(A, B)` as a tuple and `torch.tensor` as the class."""
    if isinstance(node, tree.Tuple):
        return TupleType(tuple(_as_meant(scope, item) for item in node.items))
    return TENSOR if scope.external_name(node) == "torch.tensor" else written(scope, node)


def _supported(type_: Type, *, keeps_containers: bool) -> Type:
    """With `keeps_containers`, only literals are widened, so it allows all that it did."""
    inner = partial(_supported, keeps_containers=keeps_containers)
    match type_:
        case UnionType(items):
            return union(map(inner, items))
        case TupleType(items, fallback):
            return TupleType(tuple(map(inner, items)), fallback)
        case LiteralType():
            return type_.fallback
        case Instance(name="torch.Size") if not keeps_containers:
            return list_of(INT)
        case Instance(name, arguments) if arguments and type_ != NOT_A_TYPE:
            parts = tuple(map(inner, arguments))
            if keeps_containers or name not in _EQUALS:
                return replace(type_, arguments=parts)
            return Instance(_EQUALS[name], parts)
    return type_
