"""The state of compiling one function: its variables, block by block, and its faults."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from nncheck.analysis.index.matching import converted, fits, stored, unified
from nncheck.analysis.names.scopes import Function, Site
from nncheck.analysis.python.values import TYPES
from nncheck.analysis.script.model import Compiled, Fault, Kind, ModuleType, Sugared
from nncheck.facts.script_types import TOP
from nncheck.source import tree
from nncheck.types import ANY, NONE, TENSOR, Type, UnionType, spell, union

if TYPE_CHECKING:
    from nncheck.analysis.script.compiler import Compiler


@dataclass(frozen=True, slots=True)
class Broken:
    """A variable that may not be used, and why."""

    kind: Kind
    reason: str


class Block(dict[str, Sugared | Broken]):
    """The variables that one block sets. If it `may_be_inlined`, they may change their types."""

    may_be_inlined = False
    exits = False


class Context:
    def __init__(
        self, compiler: "Compiler", record: Compiled, function: Function, owner: ModuleType | None
    ) -> None:
        self.compiler = compiler
        self.record = record
        self.function = function
        self.owner = owner
        self.blocks = [Block()]
        self.statement: tree.Node = function.node
        self.saw_unknown = False
        self.saw_absence = False
        self.unsure_builds = 0
        """How many conditions around here depend on an attribute that is not known."""
        self.unsure_types = 0
        """How many conditions around here depend on a type that is not known."""

    def fail(
        self,
        kind: Kind,
        node: tree.Node,
        message: str,
        subject: tree.Node | None = None,
        actual: Type = ANY,
        expected: Type = ANY,
        declaration: Site | None = None,
    ) -> Type:
        """Note a fault. Its result is unknown, so that nothing else fails because of it."""
        is_absence = self.saw_absence and kind != "condition"
        if not (is_absence and self.is_unsure):
            site, is_doubtful = Site(self.function, node), self.unsure_types > 0
            details = subject, actual, expected, declaration, self.statement
            self.record.faults.append(Fault(kind, site, message, *details, is_absence, is_doubtful))
        return ANY

    @property
    def is_unsure(self) -> bool:
        return self.unsure_builds + self.unsure_types > 0

    def text(self, node: tree.Node) -> str:
        """A short quotation of the user's code."""
        quoted = " ".join(self.function.module.file.text[node.start : node.end][:200].split())
        return quoted if len(quoted) <= 40 else quoted[:37] + "..."

    def find(self, name: str, skip: int = 0) -> Sugared | Broken | None:
        for block in reversed(self.blocks[: len(self.blocks) - skip]):
            if name in block:
                return block[name]
        return None

    def set_variable(self, target: tree.Name, value: Sugared, source: tree.Node | None) -> None:
        """In an inner block, a variable from outside keeps its type."""
        outer = self.find(target.id, skip=1)
        if isinstance(value, TYPES) and isinstance(outer, TYPES):
            before, value = value, converted(value, outer)
            is_settled = not isinstance(outer, UnionType) and outer not in (NONE, TOP)
            if value is ANY and is_settled and not self.blocks[-1].may_be_inlined:
                value = outer
            if before == TENSOR and value != TENSOR:
                self.record.narrowings.append((target, value))
            if not fits(value, outer):
                if not self.blocks[-1].may_be_inlined:
                    message = (
                        f"`{target.id}` is `{spell(outer)}` outside this block, "
                        f"so it cannot become `{spell(value)}`"
                    )
                    self.fail("variable-type", target, message, source, value, outer)
                    self._forget(target.id)
                value = value if self.blocks[-1].may_be_inlined else ANY
        elif isinstance(outer, ModuleType) and not self.blocks[-1].may_be_inlined:
            message = f"`{target.id}` is a module, so it cannot be assigned in an inner block"
            value = self.fail("variable-type", target, message)
        self.blocks[-1][target.id] = stored(value) if isinstance(value, TYPES) else value

    def _forget(self, name: str) -> None:
        for block in self.blocks:
            if name in block:
                block[name] = ANY

    def merge(self, one: Block, other: Block) -> None:
        """Go on after the two arms of an `if`."""
        self.blocks[-1].exits = one.exits and other.exits
        for name in [*one, *(name for name in other if name not in one)]:
            outer = self.find(name)
            values = [arm.get(name, outer) for arm in (one, other) if not arm.exits]
            if values:
                self.blocks[-1][name] = self._merged(name, values, outer, one.may_be_inlined)

    def _merged(
        self, name: str, values: list[Sugared | Broken | None], outer: object, is_lenient: bool
    ) -> Sugared | Broken:
        first, last = values[0], values[-1]
        if first is not None and first is last:
            return first
        if isinstance(first, TYPES) and isinstance(last, TYPES):
            if is_lenient and first != last:
                return ANY
            if joined := unified(first, last):
                return joined
            if outer is not None:
                return union((first, last)) if isinstance(outer, UnionType) else ANY
            reason = f"`{name}` is `{spell(first)}` in one branch and `{spell(last)}` in the other"
            return Broken("variable-type", reason)
        if is_lenient or self.is_unsure:
            return ANY
        broken = [value for value in values if isinstance(value, Broken)]
        if None in values and not broken:
            return Broken("undefined", f"`{name}` is assigned in only one branch of an `if`")
        reason = (
            f"`{name}` is given a module, a container of torch's or a function in a branch of an "
            "`if`, and TorchScript cannot choose those at run time"
        )
        return broken[0] if broken else Broken("choice", reason)
