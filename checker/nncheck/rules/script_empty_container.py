"""script-empty-container: a bare `[]` or `{}` is taken to hold tensors."""

from nncheck.analysis.index.matching import without_none
from nncheck.analysis.names.scopes import Site
from nncheck.facts.script_types import DICT, LIST, dict_of, held, list_of
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.source import tree
from nncheck.types import ANY, STR, TENSOR, Type


def explain(case: Case) -> Diagnosis | None:
    for operand in case.operands():
        binding = case.first_binding(operand)
        if isinstance(binding, tree.Assign) and isinstance(operand, tree.Name) and case.function:
            default = _default_type(binding.value)
            if (
                default is not None
                and case.record.types.get(operand) == default
                and case.fault.actual is not ANY
            ):
                meant = _meant(case, operand, default)
                fix = fixes.annotate_variable(case.compiler, case.function, binding, meant)
                cause = f"; `{operand.id}` starts empty without an annotation"
                hint = "Annotate it where it starts, as in `sizes: list[int] = []`."
                return Diagnosis("empty-container", hint, fix, Site(case.function, binding), cause)
    return None


def _default_type(node: tree.Expr) -> Type | None:
    match node:
        case tree.List(items=[]) | tree.Call(func=tree.Name(id="list"), args=[]):
            return list_of(TENSOR)
        case tree.Dict(keys=[]) | tree.Call(func=tree.Name(id="dict"), args=[], keywords=[]):
            return dict_of(STR, TENSOR)
    return None


def _meant(case: Case, container: tree.Name, default: Type) -> Type:
    """The type that the faulty use shows."""
    fault, types = case.fault, case.record.types
    if fault.subject is container:
        expected = without_none(fault.expected)
        return expected if held(expected, LIST) or held(expected, DICT) else ANY
    match fault.statement:
        case tree.Assign(targets=[tree.Subscript(index=key)], value=value) if held(default, DICT):
            return dict_of(types.get(key, ANY), types.get(value, ANY))
        case tree.ExprStmt(value=tree.Call(func=tree.Attribute(attr="append" | "insert"))):
            return list_of(fault.actual)
    return fault.actual if held(fault.actual, LIST) else ANY
