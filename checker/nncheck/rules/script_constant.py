"""script-constant: a flag that decides a type, or what exists, is not a constant."""

from nncheck.analysis.index.contents import assigned_later
from nncheck.analysis.names.scopes import nested_statements
from nncheck.rules import fixes
from nncheck.rules.diagnosis import Case, Diagnosis
from nncheck.rules.outcome import Fix
from nncheck.source import tree
from nncheck.spelling.respelling import class_of_receiver
from nncheck.types import BOOL


def explain(case: Case) -> Diagnosis | None:
    fault = case.fault
    if fault.kind == "constant":
        return Diagnosis("constant", fix=_make_final(case, fault.subject))
    is_missing = fault.kind == "attribute" and fault.is_about_absence and fault.declaration is None
    is_split = fault.kind == "return" and fault.declaration is None
    for test in _flags_before(case, is_enclosing=is_missing) if is_missing or is_split else ():
        if fix := _make_final(case, test):
            cause = f"; both branches are compiled, as `{test.attr}` is not a constant"
            hint = (
                f"Declare `{test.attr}: Final[bool]` in the class, "
                "so that only one branch is compiled."
            )
            return Diagnosis("constant", hint, fix, cause=cause)
    return None


def _flags_before(case: Case, *, is_enclosing: bool) -> list[tree.Attribute]:
    """The attributes that are the conditions around the fault, or around an earlier `return`."""
    found = []
    for statement in case.function.statements if case.function else ():
        if isinstance(statement, tree.If) and statement.start < case.fault.site.node.start:
            inner = list(nested_statements(statement.body + statement.orelse))
            test = getattr(statement.test, "operand", statement.test)
            has_return = any(isinstance(item, tree.Return) for item in inner)
            is_related = case.fault.statement in inner if is_enclosing else has_return
            if is_related and isinstance(test, tree.Attribute):
                found.append(test)
    return found[::-1]


def _make_final(case: Case, flag: tree.Node | None) -> Fix | None:
    if not isinstance(flag, tree.Attribute):
        return None
    if (cls := class_of_receiver(case.fault.site.scope, flag.value)) is None:
        return None
    if case.record.types.get(flag) != BOOL or flag.attr in ("training", *assigned_later(cls)):
        return None
    if declared := cls.annotations.get(flag.attr):
        return fixes.make_final(cls, declared.annotation)
    return fixes.declare_attribute(cls, flag.attr, BOOL, is_final=True)
