"""What the rules that explain a compiler's fault are given, and what they give."""

from collections.abc import Sequence
from dataclasses import dataclass

from nncheck.analysis.names.scopes import Function, Site
from nncheck.analysis.script.compiler import Compiler
from nncheck.analysis.script.model import Compiled, Fault
from nncheck.rules.outcome import Fix
from nncheck.source import tree


@dataclass(frozen=True, slots=True)
class Case:
    fault: Fault
    record: Compiled
    compiler: Compiler

    @property
    def function(self) -> Function | None:
        scope = self.fault.site.scope
        return scope if isinstance(scope, Function) else None

    @property
    def accumulator(self) -> str | None:
        """The variable at fault, if it is a tensor in Python and only compiled as a number."""
        subject = self.fault.subject
        names = {tree.dotted(target) for target, _ in self.record.narrowings}
        return subject.id if isinstance(subject, tree.Name) and subject.id in names else None

    def first_binding(self, node: tree.Node | None) -> tree.Node | None:
        """The parameter or the statement that first gives a variable its type."""
        if self.function is None or not isinstance(node, tree.Name):
            return None
        return next(iter(self.function.bindings.get(node.id, [])), None)

    def operands(self) -> list[tree.Node]:
        """The expressions that may be to blame: the subject, and what is called or indexed."""
        found = [self.fault.subject] if self.fault.subject else []
        match self.fault.site.node:
            case tree.Call(func=tree.Attribute(value=owner)) | tree.Subscript(value=owner):
                found.append(owner)
            case tree.BinOp(left=left, right=right) | tree.AugAssign(target=left, value=right):
                found += [left, right]
            case tree.Compare(operands=operands):
                found += operands
        return found


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """`name` is the code without its family, and `cause` is added to the message.

    Of the faults of a function that have the same `culprit`, only the first is reported.
    """

    name: str
    hint: str = ""
    fix: Fix | None = None
    culprit: Site | None = None
    cause: str = ""
    notes: Sequence[tuple[Site, str]] = ()
