"""Follow what a call keeps on its module, and what it takes from the call before."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from nncheck.analysis.domains.tracing.model import (
    BLANK,
    Event,
    Flow,
    Role,
    Slot,
    derived,
    flow_of,
    is_traced,
    leaves,
)
from nncheck.analysis.domains.tracing.recording import Recording
from nncheck.analysis.index.contents import assigned_later, index, methods, reached
from nncheck.analysis.names.scopes import Class, External, Variable
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_module, is_tensor, leaf_of
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.values import (
    Items,
    Object,
    Table,
    Tracked,
    Value,
    either,
    options,
    type_of,
)
from nncheck.facts.tracing.python import STATE
from nncheck.facts.tracing.rows import Target
from nncheck.source import tree
from nncheck.types import ANY, FLOAT, INT, TENSOR

_PARTS = tree.Attribute, tree.Subscript
_LONGEST_NAME = 40
_SHORT_CYCLE = 8
"""torch compiles a function this many times."""


@dataclass
class _Memory:
    """For the attributes that one traced call touches."""

    fresh: set[Object] = field(default_factory=set)
    """The objects that this very call has made."""
    written: set[Slot] = field(default_factory=set)
    replaced: set[Slot] = field(default_factory=set)
    """Those that it has surely set, so that nothing is left of the call before."""
    bounded: set[Slot] = field(default_factory=set)
    """Those that it resets or empties, or adapts to a size as one does a cache."""
    deciding: set[Slot] = field(default_factory=set)
    updates: dict[Slot, Event] = field(default_factory=dict)
    tables: set[Table] = field(default_factory=set)
    lists: dict[Items, Slot] = field(default_factory=dict)


class Keeping(Recording):
    is_any_time = False
    """Whether the settings that other methods assign may have changed since the constructor."""

    def __init__(self, world: World, target: Target) -> None:
        super().__init__(world, target)
        self.memory = _Memory()

    @contextmanager
    def one_call(self, results: list[Value]) -> Iterator[None]:
        """Surrounds a traced call, which adds its result to the list."""
        memory = self.memory = _Memory()
        yield
        held = (part.members if isinstance(part, Object) else part for part in reachable(*results))
        shown = derived(held).carries | memory.deciding
        for slot, update in memory.updates.items():
            is_export = self.target == "export"
            is_bounded = slot in memory.bounded and (update.topic != "kept value" or not is_export)
            if not is_bounded and (slot in shown or update.outcome != "frozen"):
                self.add(update)

    def constructing(self, made: Object) -> None:
        if not self.building:
            self.memory.fresh.add(made)

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        value = super().attribute(owner, name, node)
        if type(owner) is not Object or not self.is_inside or owner in self.memory.fresh:
            return value
        slot = Slot(owner, name)
        if type(value) is Table and slot not in self.memory.written:
            self.memory.tables.add(value)
        if name in owner.state.buffers and (value is ANY or type(value) is Tracked):
            value = Tracked(TENSOR, Flow(dtype=flow_of(value).dtype, role="buffer"))
        if type(value) is Tracked and slot not in self.memory.written:
            value = Tracked(value.known, value.facts._replace(slot=slot))
        if not isinstance(owner.cls, Class) or is_module(value):
            return value
        if name in _changing(owner.cls) and slot not in self.memory.replaced:
            return self._carried(slot, value)
        is_setting = type(value) in (bool, int, float, str) or value is None
        if self.is_any_time and is_setting and name in assigned_later(owner.cls):
            return ANY if value is None else type_of(value)
        return value

    def _carried(self, slot: Slot, value: Value) -> Value:
        """An attribute that an earlier call may have set."""
        carries = frozenset([slot])
        if type(value) is Items and value.kind == "list":
            earlier = Tracked(ANY, Flow(carries=carries))
            made = self.make(slot, Items("list", [earlier, *value.values[:2]], exact=False))
            self.memory.lists[made] = slot
            return made
        flow, leaf = flow_of(value), leaf_of(value)
        if any(type(each) is not Tracked and type_of(each) is ANY for each in options(value)):
            return Tracked(ANY, Flow(slot=slot, carries=carries)) if value is ANY else value
        known = leaf.known if leaf and is_tensor(leaf) else type_of(value)
        known = known if known in (INT, FLOAT) or is_tensor(known) else ANY
        flow = flow._replace(
            is_constant=False, carries=flow.carries | carries, slot=slot, rank=None
        )
        is_optional = known is not ANY and None in options(value)
        return either((Tracked(known, flow), *[None] * is_optional))

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        if type(owner) is Object and self.is_heard and owner not in self.memory.fresh:
            site = owner.state.sites.get(name)
            self._keep(Slot(owner, name), value, node)
            super().set_attribute(owner, name, value, node)
            owner.state.sites[name] = site or self.site(node)
        else:
            super().set_attribute(owner, name, value, node)

    def _keep(self, slot: Slot, value: Value, node: tree.Node) -> None:
        memory, flow, whole = self.memory, flow_of(value), derived([value])
        old = flow_of(slot.owner.state.attributes.get(slot.name)).role
        role: Role = "buffer" if slot.name in slot.owner.state.buffers else old
        memory.written.add(slot)
        is_updated = any(
            slot in each.facts.carries and each.facts.slot != slot for each in leaves([value])
        )
        if not (is_updated or self.forks):
            memory.replaced.add(slot)
        if role in ("buffer", "parameter"):
            if is_updated and tree.last_name(_callee(flow)) in ("cat", "concat"):
                self._update(slot, "growing buffer", node)
        elif is_updated and _is_extreme(self.frame):
            memory.bounded.add(slot)  # such as the longest input so far
        elif is_updated and type_of(value) == INT and not _cycles(self.frame.statement):
            self._update(slot, "counter", node)
        elif is_updated or whole.is_given:
            self._update(slot, "kept value", node)
        elif type(value) in (int, Items):
            memory.bounded.add(slot)

    def _update(self, slot: Slot, topic: str, node: tree.Node) -> None:
        flow = Flow(source=slot.owner.state.sites.get(slot.name))
        if event := self.event(STATE[topic], node, flow):
            event.name = slot.name
            self.memory.updates.setdefault(slot, event)

    def extend(self, owner: Value, more: Items, node: tree.Node) -> None:
        if type(owner) is Items and self.is_heard and (slot := self.memory.lists.get(owner)):
            self._update(slot, "growing list", node)
        super().extend(owner, more, node)

    def splice(self, owner: Value, at: Value, new: Sequence[Value], node: tree.Node) -> None:
        if type(owner) is Items and not new and (slot := self.memory.lists.get(owner)):
            self.memory.bounded.add(slot)
        super().splice(owner, at, new, node)

    def _augment(self, node: tree.AugAssign) -> None:
        """The interpreter takes every value with facts to change in place, as a tensor does."""
        target = node.target
        if not self.is_heard or node.op not in ("+", "-", "*", "/", "//", "%"):
            return super()._augment(node)
        with self.unobserved():
            owner = self.evaluate(target.value) if isinstance(target, _PARTS) else None
            old = self.evaluate(target)
        if type(target) is tree.Attribute and type(owner) is Object:
            old = self.attribute(owner, target.attr, target)
            if type(old) is Tracked and not is_traced(old):
                new = self.binary(node, old, node.op, self.evaluate(node.value))
                return self.set_attribute(owner, target.attr, new, target)
        elif self.target == "compile" and self._is_lasting_count(target, owner, old):
            self.record(
                STATE["counter"], target, name=self.site(target).quoted(_LONGEST_NAME).strip("`")
            )
        return super()._augment(node)

    def _is_lasting_count(self, target: tree.Expr, owner: Value, old: Value) -> bool:
        """Whether it is a global int, or one in a dict that the module was built with."""
        if type(target) is not tree.Name:
            return type(owner) is Table and owner in self.memory.tables and type_of(old) == INT
        symbol = self.frame.scope.lookup(target.id)
        is_global = isinstance(symbol, Variable) and symbol.scope.parent is None
        first = symbol.value if isinstance(symbol, Variable) and is_global else None
        return isinstance(first, tree.Constant) and type(first.value) is int

    def decides(self, flow: Flow) -> None:
        """A condition depends on a value."""
        (self.memory.bounded if flow.kind == "size" else self.memory.deciding).update(flow.carries)

    def writes(self, tensor: Value, node: tree.Node) -> None:
        """A tensor is changed in place."""
        flow = flow_of(tensor)
        if flow.slot and flow.role == "plain" and not flow.data:
            source = flow.slot.owner.state.sites.get(flow.slot.name)
            self.record(STATE["plain write"], node, BLANK._replace(source=source), flow.slot.name)

    def _instantiate(self, cls: Class, call: Call) -> Value:
        made = super()._instantiate(cls, call)
        if isinstance(made, Object) and not (self.building or isinstance(made.cls, External)):
            self.memory.fresh.add(made)
        return made


def _changing(cls: Class) -> set[str]:
    """The attributes that a call assigns or adds to."""
    if _changing not in cls.derived:
        found = cls.derived[_changing] = set[str]()
        for method in reached(cls, "forward") if cls.may_be_module else methods(cls):
            if method.name not in ("__init__", "__post_init__"):
                grown = (call.func for call in index(method).calls_of("append"))
                owners = (func.value for func in grown if isinstance(func, tree.Attribute))
                found |= {each.attr for each in owners if type(each) is tree.Attribute}
                found |= method.assigned_attributes
    names: set[str] = cls.derived[_changing]
    return names


def _callee(flow: Flow) -> tree.Node | None:
    return getattr(flow.source.node, "func", None) if flow.source else None


def _is_extreme(frame: Frame) -> bool:
    called = getattr(getattr(frame.statement, "value", None), "func", None)
    return called is not None and frame.scope.external_name(called) in (
        "builtins.max",
        "builtins.min",
    )


def _cycles(statement: tree.Node | None) -> bool:
    """Whether it takes the rest after a division by a small number."""
    match getattr(statement, "value", None):
        case tree.BinOp(op="%", right=tree.Constant(value=int(period))):
            return period <= _SHORT_CYCLE
    return False
