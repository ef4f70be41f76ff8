"""script-attribute: an attribute is missing, has no TorchScript type, or has another."""

from nncheck.analysis.names.scopes import Class, Function
from nncheck.analysis.script.signatures import UnsupportedType, annotation_type
from nncheck.facts.script_types import MODULE, optional
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.source import tree
from nncheck.types import ANY, NONE, Type


def explain(case: Case) -> Diagnosis | None:
    fault = case.fault
    scope, node = fault.site
    if fault.kind != "attribute":
        return None
    if isinstance(scope, Class):
        # The methods of the instances that do hold a value may rely on the annotation.
        fix = fixes.make_optional(scope, node, is_safe=False) if fault.actual == NONE else None
        return Diagnosis(
            "attribute", "Annotate the attribute with the type of its value.", fix, fault.site
        )
    if fault.declaration is None or not isinstance(node, tree.Attribute):
        is_of_value = fault.subject is not None
        return Diagnosis(
            "attribute", "Check the name; TorchScript has fewer methods than Python." * is_of_value
        )
    setter = fault.declaration.scope
    if fault.actual == MODULE and fault.subject is None:
        return Diagnosis(
            "attribute", "Use `nn.ModuleList` or `nn.ModuleDict`.", None, fault.declaration
        )
    if isinstance(setter, Class):
        return Diagnosis(
            "attribute", "Declare it `Final`, or set it in `__init__`.", None, fault.declaration
        )
    wanted = (
        optional(fault.actual)
        if fault.expected == NONE
        else _annotated(setter, fault.declaration.node)
    )
    cls = setter.owner if isinstance(setter, Function) else None
    if wanted is ANY or cls is None:
        return Diagnosis("attribute", culprit=fault.declaration)
    hint = "Annotate it in the body of the class: TorchScript ignores annotations in `__init__`."
    return Diagnosis(
        "attribute", hint, fixes.declare_attribute(cls, node.attr, wanted), fault.declaration
    )


def _annotated(setter: object, target: tree.Node) -> Type:
    """The type in `self.name: type = []`."""
    for statement in setter.statements if isinstance(setter, Function) else ():
        if (
            isinstance(statement, tree.AnnAssign)
            and statement.target is target
            and isinstance(setter, Function)
        ):
            is_empty = not list(tree.children(statement.value)) if statement.value else False
            try:
                return annotation_type(setter, statement.annotation, id) if is_empty else ANY
            except UnsupportedType:
                return ANY
    return ANY
