"""Follow the device, the dtype and the origin of tensors through torch's operations."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from nncheck.analysis.domains.wiring import making
from nncheck.analysis.domains.wiring.model import (
    BLANK,
    GIVEN,
    Fault,
    Kind,
    Stray,
    Weight,
    Wire,
    wire_of,
)
from nncheck.analysis.domains.wiring.results import (
    as_asked,
    combined,
    derived,
    is_at_home,
    is_elementwise,
    is_surely_tensor,
    maybe_given,
    needs_axes,
    operands_of,
    reshaped_rank,
    result_type,
    squashed,
    viewed,
)
from nncheck.analysis.domains.wiring.weights import has_weights
from nncheck.analysis.models import tensors
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.calls import Calls
from nncheck.analysis.python.domain import Call, Domain
from nncheck.analysis.python.kinds import is_inert, is_module, is_tensor, leaf_of
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.values import (
    Items,
    Key,
    Member,
    Object,
    Tracked,
    Value,
    type_of,
)
from nncheck.facts import library, wiring
from nncheck.facts.script_types import DEVICE, DTYPE
from nncheck.source import tree
from nncheck.types import ANY, TENSOR

TENSOR_MEMBERS = frozenset(library.members(TENSOR.name)) - {"values", "index", "split", "type"}
_LEAVING = ("numpy", "tolist", "item")
_OF_CALLS = ("device", "plain device", "plain dtype")
_OPERATORS = {"@": "matmul"}


class Wiring(Domain):
    """It records `faults`, and in `kept` the modules and weights that some module may hold."""

    def __init__(self, machine: Calls) -> None:
        self.machine = machine
        self.faults: dict[tuple[Kind, Site], Fault] = {}
        self.kept: set[Object | Weight] = set()
        self.wrapped: set[Tracked] = set()
        """The tensors that share their memory with a parameter."""
        self.filled_by_input: set[Stray] = set()

    def report(self, fault: Fault) -> None:
        if self.machine.building and fault.kind in _OF_CALLS:
            return  # while a module is built, all is on one device
        self.faults.setdefault((fault.kind, fault.site), fault)

    def escape(self, *values: Value) -> None:
        for value in reachable(*values):
            if isinstance(value, Object):
                self.kept.add(value)
            elif isinstance(value, Tracked) and not value.facts.copy:
                self.kept |= value.facts.weights

    def function(self, name: str, call: Call, known: Value) -> Value:
        first = call.get(0, "input", next(iter(call.named.values()), ANY))
        if name in wiring.FACTORIES:
            for size in call.positional if name not in wiring.FROM_DATA else ():
                _take_for_number(size)
            return Tracked(TENSOR, making.made(name, call))
        if name in (wiring.PARAMETER, wiring.BUFFER, wiring.VARIABLE):
            return self._wrap(name, first, call)
        if name.startswith("torch.nn.init.") and name.endswith("_"):
            return first
        if name in wiring.LOSSES:
            self._lose(name, call)
        if not name.startswith("torch.") or library.kind(name) not in ("function", "python"):
            return self.unfollowed(ANY, call, known)
        result = self._operate(name.rpartition(".")[2], call.values, call, known)
        return squashed(result, call.site, wiring.SQUASHES.get(name))

    def _wrap(self, name: str, data: Value, call: Call) -> Value:
        wire = wire_of(data)
        if name == wiring.BUFFER:
            return Tracked(TENSOR, replace(GIVEN, role="buffer"))
        if name == wiring.VARIABLE:
            wants_grad = call.get(1, "requires_grad", False) is not False
            return Tracked(TENSOR, replace(wire, wants_grad=wants_grad))
        self.wrapped.update(filter(None, [leaf_of(data)]))
        weight = Weight(call.site, call.get(1, "requires_grad", True) is not False)
        facts = replace(wire, role="parameter", weights=frozenset([weight]), copy=None)
        return Tracked(tensors.PARAMETER, replace(facts, wants_grad=False))

    def method(self, name: str, receiver: Tracked, call: Call, known: Value) -> Value:
        wire: Wire = receiver.facts
        if not _is_tensor_member(receiver, name):
            return self.unfollowed(receiver, call.with_positional(receiver, *call.values), known)
        known = tensors.method(name, call) if known is ANY else known
        if name in _LEAVING:
            return known
        if name in wiring.CONVERSIONS:
            return Tracked(TENSOR, making.converted(name, wire, call))
        if name.endswith("_") and not name.endswith("__"):
            self._mix(name[:-1], [receiver, *call.values], call.site)
            if name == "requires_grad_":
                receiver.facts = replace(wire, wants_grad=call.get(0, name[:-1], True) is True)
            elif name == "unsqueeze_":
                receiver.facts = replace(wire, least_rank=wire.least_rank + 1)
            elif name[:-1] not in wiring.RESHAPES:
                receiver.facts = replace(wire, squash=None)
            return receiver
        if name == "contiguous" and wire.role == "parameter":
            return receiver
        if name.startswith("new"):
            kept = derived(wire, 1 if name != "new_tensor" else 0)
            return Tracked(TENSOR, as_asked(kept, call))
        result = self._operate(name, [receiver, *call.values], call, known)
        return squashed(result, call.site, wiring.SQUASHES.get(f"torch.{name}"))

    def attribute(self, site: Site, owner: Tracked, name: str, known: Value) -> Value:
        wire: Wire = owner.facts
        if not _is_tensor_member(owner, name):
            return maybe_given([owner], known)
        known = tensors.attribute(name)
        if name in ("device", "dtype"):
            is_given = wire.is_given and not wire.off_device
            facts = Wire(is_given=is_given, has_given_dtype=wire.has_given_dtype)
            return Tracked(DEVICE if name == "device" else DTYPE, facts)
        if name == "requires_grad" and wire.off_device and not (wire.wants_grad or wire.is_given):
            return False
        if isinstance(known, Member):
            return Member(owner, name)
        return self._operate(name, [owner], Call(site=site), known)

    def operator(self, node: tree.Node, op: str, operands: Sequence[Value], known: Value) -> Value:
        if not any(map(leaf_of, operands)):
            return known
        if not any(map(is_surely_tensor, operands)):
            return maybe_given(operands, known)
        name = _OPERATORS.get(op, op)
        return self._operate(name, operands, Call(site=self.machine.site(node)), TENSOR)

    def augmented(self, node: tree.AugAssign, old: Tracked, change: Value, known: Value) -> Value:
        new = self.operator(node, node.op, (old, change), known)
        if isinstance(new, Tracked) and is_tensor(old):  # in place, it keeps its dtype
            wire: Wire = old.facts
            new.facts = replace(
                new.facts, off_dtype=wire.off_dtype, has_given_dtype=wire.has_given_dtype
            )
        return new

    def part(self, node: tree.Node, owner: Tracked, key: Key, known: Value) -> Value:
        wire: Wire = owner.facts
        if is_inert(known):
            return known
        rank = max(wire.least_rank - is_tensor(owner), 0)
        return Tracked(type_of(known), derived(wire, rank))

    def index(
        self, node: tree.Subscript, owner: Tracked, indices: Sequence[Value], known: Value
    ) -> Value:
        if not is_tensor(owner):
            return self.part(node, owner, ..., known)
        wire, site = wire_of(owner), self.machine.site(node)
        pairs = (
            [] if isinstance(node.index, tree.Slice) else zip(node.indices, indices, strict=False)
        )
        rank, added = wire.least_rank, 0
        kept = sum(isinstance(part, tree.Slice) for part in node.indices)
        for part, value in pairs:
            has_axes = is_surely_tensor(value) and wire_of(value).least_rank > 0
            if has_axes and is_at_home(value) and wire.off_device:
                self._strayed(wire.off_device, site)
                return Tracked(TENSOR, replace(BLANK, is_given=True))
            added += value is None or has_axes or isinstance(value, Items)
            rank -= not (value is None or isinstance(part, tree.Slice | tree.Special))
        return Tracked(TENSOR, viewed(wire, max(rank, kept) + added, site))

    def store(
        self, target: tree.Node, owner: Tracked, value: Value, indices: Sequence[Value] = ()
    ) -> None:
        name, wire = tree.last_name(target), wire_of(owner)
        if name == "requires_grad":
            owner.facts = replace(wire, wants_grad=value is True)
        elif name == "data":
            owner.facts = replace(wire, off_device=frozenset(), off_dtype=frozenset())
        elif indices and is_at_home(value):
            self.filled_by_input |= wire.off_device
        if not is_tensor(owner):
            self.escape(value)

    def layer(self, module: Object, call: Call, known: Value) -> Value:
        name, first = module.torch_classes[0], call.get(0, "input", next(iter(call.values), ANY))
        if name == "torch.nn.Identity":
            return known
        if name in wiring.LOSSES:
            self._lose(name, call)
        if has_weights(module):
            is_product = not (wiring.weights_flag(name) or "Embedding" in name)
            operands = [Tracked(TENSOR, GIVEN), *call.values]
            self._mix("linear" if is_product else "embedding", operands, call.site)
            return Tracked(result_type(known), GIVEN)
        if name.endswith("Loss") and name != "torch.nn.CTCLoss":  # which takes targets from the CPU
            return self._operate("mse_loss", call.values, call, TENSOR)
        wire = wire_of(first)
        is_reshape = name in ("torch.nn.Flatten", "torch.nn.Unflatten")
        facts = replace(derived(wire, wire.least_rank), squash=wire.squash if is_reshape else None)
        return squashed(Tracked(result_type(known), facts), module.site, wiring.SQUASHES.get(name))

    def unfollowed(self, callee: Value, call: Call, known: Value) -> Value:
        self.escape(*call.values)
        func = getattr(call.node, "func", None)
        if callee is ANY or type(callee) is Tracked:
            method = getattr(func, "attr", "")
            is_global = func is not None and call.site.scope.resolve(func) is not None
            if method == "softmax" and not is_global and not any(map(leaf_of, call.values)):
                return squashed(Tracked(TENSOR, BLANK), call.site, method)
        is_layer = is_module(callee) or _is_own_attribute(func, self.machine)
        if is_layer and known is ANY and any(map(is_at_home, call.values)):
            return Tracked(TENSOR, GIVEN)
        return maybe_given(call.values, known)

    def _lose(self, loss: str, call: Call) -> None:
        squash = wire_of(call.get(0, "input")).squash
        if squash and squash.name == wiring.LOSSES[loss]:
            self.report(Fault("squash", squash.site, squash.name, call.site, detail=loss))

    def _operate(self, name: str, values: Sequence[Value], call: Call, known: Value) -> Value:
        """Any operation that gives new tensors. `values` start with the receiver, if any."""
        if is_inert(known):
            return known
        if name in wiring.RESHAPES:
            wire = wire_of(values[0]) if values else BLANK
            rank = reshaped_rank(name, wire.least_rank, list(values[1:]))
            return Tracked(TENSOR, viewed(wire, rank, call.site, is_detached=name[0] == "d"))
        operands = operands_of(values)
        is_pointwise = name in wiring.POINTWISE
        wires = [wire_of(operand) for operand in operands[: 1 if is_pointwise else None]]
        if self._mix(name, operands, call.site):
            return Tracked(result_type(known), replace(BLANK, is_given=True))
        return Tracked(result_type(known), as_asked(combined(name, operands, wires, call), call))

    def _mix(self, name: str, values: Sequence[Value], site: Site) -> bool:
        """Report the strays that an operation brings together with the input."""
        operands, is_strict = operands_of(values), name in wiring.ONE_DEVICE
        if not (is_strict or is_elementwise(name)):
            return False
        homely = [
            value
            for value in operands
            if is_at_home(value, is_strict and name not in ("stft", "istft", "einsum"))
        ]
        found = False
        for wire in map(wire_of, operands[: 2 if name == "masked_fill" else None]):
            others = [value for value in homely if wire_of(value) is not wire]
            if others and wire.off_device and (wire.least_rank or needs_axes(name)):
                self._strayed(wire.off_device, site)
                found = True
            elif name in wiring.PRODUCTS and any(wire_of(v).has_given_dtype for v in others):
                for stray in wire.off_dtype:
                    self.report(Fault("plain dtype", stray.site, stray.name, site, is_sure=False))
        return found

    def _strayed(self, strays: Iterable[Stray], site: Site) -> None:
        for stray in strays:
            kind: Kind = "plain device" if stray.name else "device"
            self.report(Fault(kind, stray.site, stray.name, site, is_sure=False))


def _is_tensor_member(owner: Tracked, name: str) -> bool:
    """A value of unknown type that is asked for such a member is a tensor from then on."""
    if owner.known is ANY and name in TENSOR_MEMBERS:
        owner.known = TENSOR
    return is_surely_tensor(owner)


def _take_for_number(size: Value) -> None:
    if isinstance(size, Tracked) and size.facts == GIVEN:
        size.known = ANY


def _is_own_attribute(func: tree.Node | None, machine: Calls) -> bool:
    match func:
        case tree.Attribute(value=tree.Name(id=name)):
            return is_module(machine.frame.variables.get(name))
    return False
