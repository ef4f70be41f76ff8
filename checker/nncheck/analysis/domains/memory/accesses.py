"""Attributes, items and methods of values that may be tensors, and calls of unknown code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from nncheck.analysis.domains.memory import evidence
from nncheck.analysis.domains.memory.model import (
    Certainty,
    Gradient,
    Memory,
    Ref,
    Saved,
    Spoiled,
    Step,
    is_object,
    is_surely_tensor,
    memory,
    own_places,
    tracked,
)
from nncheck.analysis.domains.memory.operators import Operators
from nncheck.analysis.models import tensors
from nncheck.analysis.names.annotations import class_of
from nncheck.analysis.names.scopes import External, Function, Site
from nncheck.analysis.python import operations
from nncheck.analysis.python.containers import key_of
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_callable, is_inert, is_sequence, leaf_of
from nncheck.analysis.python.values import (
    NOTHING,
    Items,
    Key,
    Member,
    Object,
    Tracked,
    Value,
    doubted,
    either,
    is_live,
    options,
    type_of,
    widened,
)
from nncheck.facts import aliasing, library
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, TENSOR, Instance

_LONGEST_NAME = 60
_OF_STRINGS = ("startswith", "endswith", "lower", "upper", "strip", "lstrip", "rstrip", "format")


class Accesses(Operators):
    def function(self, name: str, call: Call, known: Value) -> Value:
        if aliasing.stops_gradients(name) or name == tensors.ENABLE_GRAD.name:
            is_off = name != tensors.ENABLE_GRAD.name
            if name.endswith("set_grad_enabled"):  # it needs no `with`
                self.is_tracked &= operations.truth(call.get(0, "mode")) is not False
                return None
            return tensors.NO_GRAD if is_off else tensors.ENABLE_GRAD
        if name == "torch.jit.is_scripting":
            return BOOL
        if name in ("torch.autograd.backward", "torch.autograd.grad"):
            self.run_backward(call.get(0, "outputs"))
            return self.machine.unknown(call.node)
        if (
            name.startswith("torch.")
            and "jit" not in name
            and (behaviour := aliasing.function(name))
        ):
            return self.torch_function(name, behaviour, call, known)
        if name in ("copy.deepcopy", "copy.copy", "torch.onnx.operators.shape_as_tensor"):
            self.read(call.values if name.startswith("copy") else (), call.node)
            made = self.fresh(call.node, known, is_blank=True)
            return either((made, doubted(call.get(0, "x")))) if name == "copy.copy" else made
        calls_back = name.startswith("re.") and any(map(is_callable, call.values))
        if aliasing.keeps_nothing(name) and not calls_back:
            self.read(call.values if name.endswith((".int", ".float", ".bool")) else (), call.node)
            return self.machine.unknown(call.node) if name == "builtins.type" else known
        if is_inert(known) and not any(map(is_live, call.values)):
            return known
        if name.startswith(("torch.", "numpy.")) and not any(map(is_live, call.values)):
            return self.fresh(call.node, known)
        return self.unfollowed(External(name), call, ANY)

    def method(self, name: str, receiver: Tracked, call: Call, known: Value) -> Value:
        machine, cls = self.machine, class_of(receiver.known)
        is_data = not (is_object(receiver) or is_sequence(receiver) or (cls and cls.member(name)))
        is_view = name in ("keys", "values", "items") and not call.values
        if is_view and not (is_surely_tensor(receiver) or is_object(receiver)):
            item = self.part(call.node, receiver, ..., machine.item(receiver.known, INT, call.node))
            row = machine.make(call.node, Items("tuple", [ANY, item]))
            return Items("iterator", [{"keys": ANY, "values": item, "items": row}[name]], False)
        is_ambiguous = name in ("index", "copy") and not is_surely_tensor(receiver)
        if is_data and not is_ambiguous and (behaviour := aliasing.method(name)):
            return self.tensor_method(
                name, behaviour, call.with_positional(receiver, *call.positional)
            )
        if name in _OF_STRINGS and is_data:
            return ANY
        result = self.unfollowed(Member(receiver, name), call, ANY)
        if name in ("get", "pop", "setdefault") and is_data and call.values:
            return either((result, self.part(call.node, receiver, key_of(call.values[0]), ANY)))
        return result

    def unfollowed(self, callee: Value, call: Call, known: Value) -> Value:
        machine, values = self.machine, call.values
        if isinstance(layer := type_of(callee), Instance) and isinstance(callee, Tracked):
            facts = library.layer(layer.name)  # only an annotation says what it is
            if facts and "inplace" not in facts.parameters and aliasing.is_layer_known(layer.name):
                made = machine.instantiate(External(layer.name), Call(exact=False, site=call.site))
                return machine.call(made, call)
        is_foreign = isinstance(callee, External | Function) or callee is ANY
        if is_foreign and not any(map(is_live, values)):
            return machine.unknown(call.node, known)
        self.read(values, call.node)
        name, is_held = self._name(callee, call.node)
        self.not_followed[name] = is_held
        self.escape(*values, *[callee] * (not isinstance(callee, Object)), is_exposed=True)
        result = machine.unknown(call.node, known)
        if not isinstance(result, Tracked):
            return result
        for ref in result.facts.refs if is_held else ():
            ref.place.name = name
        given = self.derived(result.facts, values)
        return Tracked(
            result.known, given._replace(gradient=min(given.gradient, Gradient.IF_INPUT_HAS))
        )

    def _name(self, callee: Value, node: tree.Node) -> tuple[str, bool]:
        """What the user knows a callee by, and whether that is an attribute which holds it."""
        if isinstance(callee, External | Function):
            return getattr(callee, "qualname", callee.name).removeprefix("builtins."), False
        holder = callee.receiver if isinstance(callee, Member) else callee
        places = own_places(holder)
        if places and all(place.origin == "argument" and place.parent for place in places):
            return places[0].name + (f".{callee.name}" if isinstance(callee, Member) else ""), True
        func = node.func if isinstance(node, tree.Call) else node
        if callee is NOTHING:  # a decorator, or the function itself
            named = tree.dotted(func) if isinstance(func, tree.Expr) else None
            return f"@{named}" if named else self.scope.qualname, False
        text = self.scope.module.file.text[func.start : func.end]
        return " ".join(text.split())[-_LONGEST_NAME:], False

    def attribute(self, site: Site, owner: Tracked, name: str, known: Value) -> Value:
        machine = self.machine
        if is_object(owner):
            return either(
                (
                    machine.opened_part(ref.place, name, known, is_attribute=True)
                    if ref.place.origin != "made"
                    else machine.unknown(site.node, known)
                )
                if ref.certainty
                else doubted(machine.unknown(site.node, known))
                for ref in owner.facts.refs
            )
        if owner.known is ANY or is_surely_tensor(owner):
            if name == "requires_grad" and owner.facts.gradient:
                return machine.presumed(True)
            if name == "grad":
                return machine.unknown(site.node, TENSOR)
            of_tensor = tensors.attribute(name)
            if of_tensor == TENSOR and (behaviour := aliasing.method(name)):
                how = behaviour.sharing or "view"
                return self.shared(behaviour, how, Call([owner], site=site), owner, TENSOR)
            if is_inert(of_tensor):
                return of_tensor
        if is_inert(known):
            return known
        return tracked(known, Memory(tuple(ref.within(f".{name}") for ref in owner.facts.refs)))

    def part(self, node: tree.Node, owner: Tracked, key: Key, known: Value) -> Value:
        if is_inert(known):
            return known
        if is_object(owner):
            self.escape(owner)
            return self.machine.unknown(node, known)
        facts = owner.facts.with_refs(
            r.within(object() if key is ... else (key,)) for r in owner.facts.refs
        )
        if isinstance(key, str):  # it is no tensor, so its items need not have its gradient
            facts = facts._replace(gradient=Gradient.NONE)
        is_row = is_surely_tensor(owner) and not isinstance(node, tree.Subscript)
        return tracked(known, facts.through(Step("piece" if is_row else "part", self.site(node))))

    def index(
        self, node: tree.Subscript, owner: Tracked, indices: Sequence[Value], known: Value
    ) -> Value:
        if isinstance(node.index, tree.Slice):
            return (
                owner if is_sequence(owner) or is_object(owner) else self.indexed(node, owner, [])
            )
        if self._is_indexed_as_tensor(node, owner, indices):
            is_written = getattr(self.machine.frame.statement, "target", None) is node
            return self.indexed(node, Tracked(TENSOR, owner.facts), () if is_written else indices)
        value = self.part(node, owner, key_of(indices[0]) if len(indices) == 1 else ..., known)
        return (
            doubted(value)
            if leaf_of(value) and any(map(is_live, indices)) and not is_sequence(owner)
            else value
        )

    def _is_indexed_as_tensor(
        self, node: tree.Subscript, owner: Tracked, indices: Sequence[Value]
    ) -> bool:
        if is_object(owner) or is_sequence(owner) or any(isinstance(i, str) for i in indices):
            return False
        is_grid = isinstance(node.index, tree.Tuple | tree.Compare | tree.Special)
        return is_grid or is_surely_tensor(owner) or any(map(is_surely_tensor, indices[:1]))

    def store(
        self, target: tree.Node, owner: Tracked, value: Value, indices: Sequence[Value] = ()
    ) -> None:
        facts: Memory = owner.facts
        if isinstance(target, tree.Attribute) and target.attr == "requires_grad":
            self.require_gradient(
                self.machine.frame.statement or target, owner, target.value, value
            )
            return
        self.put_back(value, owner)
        if isinstance(target, tree.Subscript) and self._is_filled(target, owner, value, indices):
            self.read([value, *indices], self.machine.frame.statement or target)
            key = self.part_key(target.indices)
            written = self.derived(facts.with_refs(ref.within(key) for ref in facts.refs), [value])
            write = self.new_write(self.machine.frame.statement or target, [value], fills=True)
            holders, is_direct = self.holders(target)
            self.pass_history(holders, self.write(written, write, holders, is_direct))
            return
        if not isinstance(target, tree.Attribute) or target.attr == "data":
            self.write(facts, self.new_write(target, certainty=Certainty.POSSIBLE))
        if is_live(value):  # with `data`, the tensor takes over the other's memory
            self.escape(owner, value)
            holders = self.holders(target)[0] if isinstance(target, tree.Subscript) else []
            self.pass_history(holders, self.derived(Memory(), [value]))

    def _is_filled(
        self, target: tree.Subscript, owner: Tracked, value: Value, indices: Sequence[Value]
    ) -> bool:
        """Whether an assignment to an item is one to the elements of a tensor."""
        if self._is_indexed_as_tensor(target, owner, indices):
            return True
        is_trained = owner.facts.gradient and all(ref.certainty for ref in owner.facts.refs)
        is_plain = not (is_object(owner) or is_sequence(owner) or isinstance(indices[0], str))
        is_number = widened(value) in (INT, FLOAT)
        return is_plain and is_number and (isinstance(target.index, tree.Slice) or bool(is_trained))

    def any_of(self, node: tree.Node, values: Sequence[Value]) -> Value:
        value = either(map(widened, values)) if values else ANY
        facts = [memory(each) for each in values]
        shown = [ref for ref in memory(value).refs if ref.certainty]
        is_sample = any(ref.passes("kept") and not ref.passes("repeated") for ref in shown)
        if (leaf := leaf_of(value)) is None or (len(shown) < 2 and not is_sample):
            return value
        # It is none of them for sure, but has what all have, such as being kept for backward.
        kept = [
            {
                i.site: i
                for i in f.history
                if type(i) is Saved and any(r.place is i.place for r in f.refs)
            }
            for f in facts
        ]
        common = reduce(lambda one, other: {site: one[site] for site in one.keys() & other}, kept)
        spoiled = frozenset(item for item in leaf.facts.history if type(item) is Spoiled)
        some = Tracked(leaf.known, leaf.facts.doubted()._replace(history=spoiled))
        others = [some if option is leaf else option for option in options(value)]
        if not common or self.machine.is_vague:
            return either(others)
        place = self.machine.allocate(node)
        history = frozenset(saved._replace(place=place) for saved in common.values())
        return either(
            (
                Tracked(
                    leaf.known, Memory((Ref(place, Certainty.SHOWN),), leaf.facts.gradient, history)
                ),
                *others,
            )
        )

    def copied(self, node: tree.Node, value: Value) -> Value:
        if isinstance(node, tree.Assign | tree.AnnAssign):
            if any(
                ref.chain[-1].site.node is node.value for ref in memory(value).refs if ref.chain
            ):
                return value
            return self.linked(value, Step("name", self.site(node)))
        if isinstance(node, tree.Comprehension):
            return value
        return self.linked(
            value, Step("repeated" if isinstance(node, tree.BinOp) else "kept", self.site(node))
        )

    @contextmanager
    def arm(self, test: tree.Expr, holds: bool) -> Iterator[None]:
        """Know it if a condition rules out training. No backward pass follows then."""
        was_inferring = self.is_inferring
        if evidence.excludes_training(test, holds):
            self.is_inferring = True
            self.rewrite(lambda old, _: Memory(old.refs, old.gradient) if old.history else old)
        yield
        self.is_inferring = was_inferring

    @contextmanager
    def within(self) -> Iterator[None]:
        was_tracked = self.is_tracked
        yield
        self.is_tracked = was_tracked

    def entered(self, manager: Value, node: tree.Expr | None = None) -> None:
        managers = options(manager)
        if tensors.NO_GRAD in managers or tensors.ENABLE_GRAD in managers:
            self.is_tracked = tensors.NO_GRAD not in managers
        elif node and evidence.may_stop_gradients(self.scope, node):
            self.is_tracked = False
        self.escape(manager)

    @contextmanager
    def asserting(self) -> Iterator[None]:
        self.is_asserting = True  # a test of sharing is no use of the value
        yield
        self.is_asserting = False
