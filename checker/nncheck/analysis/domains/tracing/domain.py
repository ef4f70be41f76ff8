"""Follow what tensors and numbers depend on through torch's operations and Python's operators."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nncheck.analysis.domains.tracing import numbers, operating
from nncheck.analysis.domains.tracing.keeping import Keeping
from nncheck.analysis.domains.tracing.model import (
    BLANK,
    Flow,
    Role,
    derived,
    flow_of,
    is_traced,
    leaves,
    worst,
    written,
)
from nncheck.analysis.domains.tracing.results import read_from, result_of, size_of
from nncheck.analysis.domains.tracing.subscripts import bounds_of, indexed, is_mask, is_scalar
from nncheck.analysis.domains.tracing.walking import build_of
from nncheck.analysis.models import tensors
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.domain import Call, Domain
from nncheck.analysis.python.exact import SLICE
from nncheck.analysis.python.kinds import is_inert, is_sequence, is_tensor
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Key,
    Member,
    Object,
    Partial,
    Tracked,
    Value,
    either,
    options,
    type_of,
)
from nncheck.facts import library, wiring
from nncheck.facts.tracing import python, results
from nncheck.source import tree
from nncheck.types import ANY, INT, TENSOR, Instance, Type

_ROLES: dict[str, Role] = {wiring.PARAMETER: "parameter", wiring.BUFFER: "buffer"}
_DISTRIBUTIONS = "torch.distributions."
_SAMPLES = ("sample", "rsample", "log_prob", "entropy", "cdf", "icdf")
_ARRAY_FORM = ("shape", "ndim", "size")


class Tracing(Domain):
    def __init__(self, machine: Keeping) -> None:
        self.machine = machine

    @contextmanager
    def arm(self, test: tree.Expr, holds: bool) -> Iterator[None]:
        machine = self.machine
        machine.conditions.append((machine.site(test), holds))
        yield
        machine.conditions.pop()

    def function(self, name: str, call: Call, known: Value) -> Value:
        if name in _ROLES:
            return Tracked(TENSOR, Flow(source=call.site, role=_ROLES[name]))
        last = name.rpartition(".")[2]
        if name.startswith(_DISTRIBUTIONS) and last[0].isupper():
            return Tracked(Instance(_DISTRIBUTIONS + last), derived(call.values, call.site))
        if name == "torch.Generator":
            return Instance(name)
        if name in python.PACKING:
            return Tracked(ANY, derived(call.values, call.site)._replace(gap=call.site))
        if name.startswith("einops.") and last in ("rearrange", "repeat", "reduce", "einsum"):
            return Tracked(TENSOR, derived(call.values, call.site))
        is_operation = library.kind(name) == "function" or name in wiring.FACTORIES
        is_operation |= name.startswith("torch.testing.")
        if not (name.startswith("torch.") and (is_operation or is_tensor(known))):
            return self.unfollowed(ANY, call, known)
        if (
            _gives_tensors(known)
            and name not in wiring.FACTORIES
            and last not in results.OF_LISTS
            and call.positional
        ):
            first = self.machine.as_tensor(call.positional[0], written(call, 0))
            call = call.with_positional(first, *call.positional[1:])
        return self.operate(last, call, known)

    def method(self, name: str, receiver: Tracked, call: Call, known: Value) -> Value:
        flow: Flow = receiver.facts
        whole = call.with_positional(receiver, *call.positional)
        if flow.kind == "array":
            return Tracked(ANY, flow)
        if not is_tensor(receiver):
            if name in results.CONVERSIONS and flow.slot:
                return receiver
            if name == "bit_length":
                self.machine.use("math", receiver, call.node, written(whole, 0))
            owner = getattr(receiver.known, "name", "")
            self.machine.record_call(f"{owner}.{name}", call)
            is_sample = owner.startswith(_DISTRIBUTIONS) and name in _SAMPLES
            return self.unfollowed(ANY, whole, TENSOR if is_sample else known)
        self.machine.record_call(f"torch.Tensor.{name}", call)
        if name in ("item", "tolist", "numpy"):
            return self._read(name, receiver, whole)
        if name == "size" and not call.values:
            return self.attribute(call.site, receiver, "shape", known)
        if name in ("dim", "ndimension"):
            return self.attribute(call.site, receiver, "ndim", known)
        if name in ("size", "numel", "nelement"):
            return size_of(flow, call.get(0, "dim", None), call.site)
        if name.endswith("_") and not name.endswith("__"):
            return self._changed(name[:-1], receiver, whole)
        return self.operate(name, whole, known)

    def _read(self, name: str, tensor: Tracked, call: Call) -> Value:
        machine, flow = self.machine, flow_of(tensor)
        if name == "numpy":
            machine.use("numpy", tensor, call.node)
            return Tracked(ANY, derived([tensor], call.site)._replace(kind="array"))
        is_single = name == "item" or flow.rank == 0
        use = "list of floats" if flow.dtype in ("float", "bool") else "list of ints"
        machine.use("item" if is_single else use, tensor, call.node)
        if not is_single:
            machine.goes_through(tensor, call.node, written(call, 0))
        number = read_from(flow, call.site)
        value = number if machine.is_unknown_to_torch(flow) else number.known
        return value if is_single else machine.make(call.node, Items("list", [value], exact=False))

    def _changed(self, name: str, tensor: Tracked, call: Call) -> Value:
        """An operation in place."""
        for spelling in (name, f"{name}_"):
            operating.check(self.machine, spelling, call)
        if name not in ("requires_grad", "detach"):
            self.machine.writes(tensor, call.node)
        flow, base = flow_of(tensor), derived(call.values)
        if name in wiring.RESHAPES or name == "resize":
            flow = flow._replace(rank=None, gap_axis=None)
        is_constant = flow.is_constant and all(
            each.facts.is_constant for each in leaves(call.values)
        )
        is_constant &= f"{name}_" not in wiring.RANDOM_FILLS
        tensor.facts = flow._replace(
            is_given=base.is_given, carries=base.carries, is_constant=is_constant
        )
        return tensor

    def operate(self, name: str, call: Call, known: Value) -> Value:
        """The arguments start with the receiver, if there is one."""
        machine = self.machine
        if (position := results.TAKE_MASK.get(name)) is not None:
            _take_for_mask(call.get(position, "mask"))
        if (special := operating.check(machine, name, call)) is not None:
            return special
        if not _gives_tensors(known) and name not in results.UNTYPED:
            return known if is_inert(known) else self.unfollowed(ANY, call, known)
        flow = result_of(name, call)
        if machine.building and all(leaf.facts.role == "plain" for leaf in leaves(call.values)):
            flow = flow._replace(role="plain", is_sure=flow.is_sure and ANY not in call.values[:1])
        return Tracked(_tensor_type(known), flow)

    def layer(self, module: Object, call: Call, known: Value) -> Value:
        name = module.torch_classes[0]
        if name == "torch.nn.Identity":
            return call.get(0, "input")
        first = self.machine.as_tensor(call.get(0, "input"), written(call, 0))
        flow, base = flow_of(first), derived([first, *call.values], call.site)
        self.machine.computes_with(first)
        operating.check_layer(self.machine, module, first, call)
        if flow.gap and _packs(flow.gap):
            self.machine.record(python.PACKED_INPUT, call.node, Flow(is_sure=flow.is_sure))
        if name.endswith("Loss"):
            return Tracked(TENSOR, base._replace(dtype="float"))
        kept = {key: getattr(flow, key) for key in ("is_batched", "gap", "gap_axis")}
        is_sure = flow.is_sure or not flow.gap
        return Tracked(_tensor_type(known), base._replace(is_sure=is_sure, **kept))

    def unfollowed(self, callee: Value, call: Call, known: Value) -> Value:
        if isinstance(callee, Object) and callee.torch_classes[1:] and not is_tensor(known):
            return self.layer(callee, call, known)
        flow = derived([callee, *call.values], call.site)
        if is_inert(known) or not (flow.is_given or flow.carries):
            return known
        return Tracked(
            type_of(known), flow._replace(is_batched=flow_of(call.get(0, "")).is_batched)
        )

    def attribute(self, site: Site, owner: Tracked, name: str, known: Value) -> Value:
        flow: Flow = owner.facts
        if flow.kind == "array":
            if name == "dtype":
                self.machine.use("array dtype", owner, site.node)
            return ANY if name in (*_ARRAY_FORM, "dtype") else Tracked(ANY, flow)
        if name in ("shape", "ndim"):
            owner = self.machine.as_tensor(owner, getattr(site.node, "value", None))
        if not is_tensor(owner):
            is_field = name in ("values", "indices") and is_sequence(owner)
            return self.part(
                site.node, owner, int(name == "indices"), TENSOR if is_field else known
            )
        known = tensors.attribute(name)
        if name == "shape":
            return Tracked(type_of(known), flow._replace(kind="shape"))
        if isinstance(known, Member):
            return Member(owner, name)
        if name == "ndim" and flow.rank is not None and flow.is_sure:
            return flow.rank
        return self.operate(name, Call([owner], site=site), known) if known == TENSOR else known

    def part(self, node: tree.Node, owner: Tracked, key: Key, known: Value) -> Value:
        flow, site = flow_of(owner), self.machine.site(node)
        if flow.kind == "shape":
            return size_of(flow, key if type(key) is int else ANY, site)
        if is_tensor(owner):
            return Tracked(TENSOR, indexed(flow, [INT], site))
        if is_inert(known) and not flow.kind:
            return known
        is_pair = is_sequence(owner) and is_tensor(known)  # such as values and their indices
        if is_pair or flow.kind:
            return Tracked(type_of(known), flow._replace(dtype=flow.dtype if not key else ""))
        return Tracked(
            type_of(known), derived([owner], flow.source)._replace(dtype=flow.dtype, slot=flow.slot)
        )

    def index(
        self, node: tree.Subscript, owner: Tracked, indices: Sequence[Value], known: Value
    ) -> Value:
        flow, is_slice = flow_of(owner), isinstance(node.index, tree.Slice)
        if flow.kind == "shape" and is_slice:
            rest = Flow("shape", is_given=flow.is_given and not flow.gap)
            return Tracked(owner.known, flow._replace(rank=None) if not indices[0] else rest)
        if is_slice and not is_tensor(owner):
            return Tracked(owner.known, flow)
        if flow.is_given and (indices[1:] or is_mask(indices[0])):
            owner = self.machine.as_tensor(owner, node.value)
        if not is_tensor(owner):
            return self.part(node, owner, indices[0] if type(indices[0]) is int else ..., known)
        self.machine.computes_with(owner)
        indices = [Partial(SLICE, Arguments([*indices]))] if is_slice else indices
        for each in indices:
            if is_mask(each):
                self.machine.use_of("mask", "tensor", flow_of(each), node)
            elif is_scalar(each):
                self.machine.use("scalar index", each, node)
            elif each is not indices[0] and flow_of(each).kind == "number":
                self.machine.use("later index", each, node)
            elif flow_of(each).kind == "drawn":
                self.machine.use("scalar index", each, node)
            for step in bounds_of(each)[2:]:
                self.machine.use("step", step, node)
            for bound in filter(is_scalar, bounds_of(each)):
                self.machine.use("tensor as size", bound, node)
        return Tracked(owner.known, indexed(flow, indices, self.machine.site(node)))

    def store(
        self, target: tree.Node, owner: Tracked, value: Value, indices: Sequence[Value] = ()
    ) -> None:
        if not (is_tensor(owner) and indices):
            return
        is_slice = isinstance(getattr(target, "index", None), tree.Slice)
        for each in indices:
            for bound in [each] if is_slice else bounds_of(each):
                self.machine.use("store in slice", bound, target)
            if is_scalar(each) and not is_slice:
                self.machine.use("store at scalar", each, target)
        self.machine.writes(owner, target)
        self.machine.computes_with(owner, value)
        base = derived([owner, value])
        owner.facts = owner.facts._replace(
            is_given=base.is_given, carries=base.carries, is_constant=False
        )

    def operator(self, node: tree.Node, op: str, operands: Sequence[Value], known: Value) -> Value:
        flows = [leaf.facts for leaf in leaves(operands)]
        if not flows:
            return known
        if any(map(is_traced, operands)):
            return self.operate(op, Call([*operands], site=self.machine.site(node)), TENSOR)
        if op not in wiring.COMPARISONS and (flow := worst(flows)).kind == "drawn":
            self.machine.use_of("arithmetic", "drawn", flow, node)
            return known
        return numbers.result_of(op, operands, flows, known)

    def any_of(self, node: tree.Node, values: Sequence[Value]) -> Value:
        """Each kind of module among them is followed."""
        if values and all(type(each) is Object for each in values):
            return either({build_of(each): each for each in values}.values())
        return super().any_of(node, values)

    def augmented(self, node: tree.AugAssign, old: Tracked, change: Value, known: Value) -> Value:
        new = self.operator(node, node.op, (old, change), known)
        if not (is_tensor(old) and type(new) is Tracked):
            return new
        self.machine.writes(old, node)
        kept = {key: getattr(old.facts, key) for key in ("role", "slot")}
        return Tracked(TENSOR, new.facts._replace(**kept))


def _packs(site: Site) -> bool:
    called = site.node.func if isinstance(site.node, tree.Call) else None
    return called is not None and site.scope.external_name(called) in python.PACKING


def _gives_tensors(known: Value) -> bool:
    return known is TENSOR or any(
        is_tensor(each) or is_tensor(next(iter(_items_of(each)), None)) for each in options(known)
    )


def _items_of(known: Value) -> Sequence[Value]:
    return (
        getattr(known, "items", None) or getattr(known, "arguments", ())
        if is_sequence(known)
        else ()
    )


def _tensor_type(known: Value) -> Type:
    """That of a tensor, or of a tuple of them."""
    if known is ANY or any(map(is_tensor, options(known))):
        return TENSOR
    return type_of(known)


def _take_for_mask(value: Value) -> None:
    if type(value) is Tracked and not (value.facts.dtype or value.facts.kind):
        value.facts = value.facts._replace(dtype="bool") if value.facts is not BLANK else BLANK
