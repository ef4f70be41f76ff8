"""script-annotation: an annotation that is no TorchScript type."""

import re

from nncheck.analysis.annotations import NOT_A_TYPE, SEQUENCE, written
from nncheck.analysis.scopes import Class, Function, Scope
from nncheck.analysis.script.compiler import reachable
from nncheck.facts.script_types import DICT, LIST, TUPLE, list_of
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.source import tree
from nncheck.types import INT, TENSOR, Instance, LiteralType, TupleType, Type, UnionType, union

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
    # A tuple that is returned, assigned or the default would contradict `list`.
    values = (
        [s.value for s in scope.statements if isinstance(s, tree.Return)]
        if node is scope.node.returns
        else []
    )
    values += [statement.value for statement in declared]
    has_tuple = any(isinstance(v, tree.Tuple) for v in [*values, parameter and parameter.default])
    equal = _equal(scope.parent, node)
    is_safe = not has_tuple or isinstance(equal, TupleType)
    if re.search(r"\.\.\.|Size", scope.module.file.text[node.start : node.end]):
        # Python callers go on passing tuples, so `list` is worth it only if the code then scripts.
        faults = [fault for part, _ in reachable(case.record) for fault in part.faults]
        is_safe &= node is not scope.node.returns and all(
            f.kind == "annotation" and f.site.scope is scope for f in faults
        )
    return Diagnosis("annotation", fix=fixes.set_annotation(scope, node, equal, is_safe=is_safe))


def _equal(scope: Scope, node: tree.Expr) -> Type:
    if isinstance(node, tree.Tuple):
        return TupleType(tuple(_equal(scope, item) for item in node.items))
    if scope.external_name(node) == "torch.tensor":
        return TENSOR
    return _supported(written(scope, node))


def _supported(type_: Type) -> Type:
    match type_:
        case UnionType(items):
            return union(map(_supported, items))
        case TupleType(items, fallback):
            return TupleType(tuple(map(_supported, items)), fallback)
        case LiteralType():
            return type_.fallback
        case Instance(name="torch.Size"):
            return list_of(INT)
        case Instance(name, arguments) if arguments and type_ != NOT_A_TYPE:
            return Instance(_EQUALS.get(name, name), tuple(map(_supported, arguments)))
    return type_
