"""Apply what `facts.aliasing` knows to calls of torch's functions, methods and layers."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache

from nncheck.analysis.domains.memory import evidence
from nncheck.analysis.domains.memory.books import Books
from nncheck.analysis.domains.memory.model import (
    Certainty,
    Gradient,
    Memory,
    Ref,
    Step,
    Write,
    is_surely_tensor,
    memories,
    memory,
    tracked,
)
from nncheck.analysis.index.predicates import structure
from nncheck.analysis.models import tensors
from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python import operations
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_inert, is_sequence, leaf_of
from nncheck.analysis.python.values import (
    NOTHING,
    Items,
    Object,
    OneOf,
    Tracked,
    Value,
    doubted,
    either,
    is_live,
)
from nncheck.facts import aliasing, library
from nncheck.facts.aliasing import Behaviour, Sharing
from nncheck.facts.script_types import TUPLE
from nncheck.source import tree
from nncheck.types import ANY, TENSOR, TupleType

_FIRST = ("input", "self", "tensor", "data", "obj", "tensors")
_ORDERINGS = ("<", "<=", ">", ">=")
_OPERATORS = {"*": "mul", "/": "div", "@": "matmul", "**": "pow"}


class Operators(Books):
    def torch_function(self, name: str, behaviour: Behaviour, call: Call, known: Value) -> Value:
        if name == "torch.is_grad_enabled":
            return self.machine.presumed(self.is_tracked)
        flag = call.named.get("inplace", NOTHING)
        if "inplace" in behaviour.parameters:
            flag = _argument(call, behaviour.parameters.index("inplace"), "inplace")
        if behaviour.stem.startswith("embedding") and _argument(call, 3, "max_norm") not in (
            NOTHING,
            None,
        ):
            behaviour = replace(behaviour, written=(1,))
        if name.startswith("torch.nn.init."):
            with self.within():
                self.is_tracked = False
                return self._call(behaviour, call, known)
        if name == "torch.nn.Parameter":
            made = self._call(behaviour, call, known)
            return self.require_gradient(call.node, made, None, call.get(1, "requires_grad", True))
        if flag is NOTHING:
            return self._made(call, self._call(behaviour, call, known))
        source = evidence.written_argument(call.node, behaviour, "inplace")
        was_inferring = self.is_inferring
        self.is_inferring |= source is not None and evidence.excludes_training(source, True)
        result = self._call(behaviour, call, known, operations.truth(flag))
        self.is_inferring = was_inferring
        return result

    def tensor_method(self, name: str, behaviour: Behaviour, call: Call) -> Value:
        """`call` starts with the receiver."""
        owner, *others = call.positional
        if name == "backward":
            self.run_backward(owner)
        if name == "is_floating_point" and memory(owner).gradient:
            return self.machine.presumed(True)
        if name == "requires_grad_":
            flag = call.get(1, "requires_grad", True)
            return self.require_gradient(call.node, owner, call.source(owner), flag)
        known = tensors.method(name, call.with_positional(*others))
        if known is ANY and behaviour.sharing:
            known = ANY if behaviour.stem == "type" and len(call.values) < 2 else TENSOR
        return self._made(call, self._call(behaviour, call, known))

    def _made(self, call: Call, result: Value) -> Value:
        flag = call.named.get("requires_grad", NOTHING)
        return result if flag is NOTHING else self.require_gradient(call.node, result, None, flag)

    def require_gradient(
        self, node: tree.Node, tensor: Value, source: tree.Expr | None, flag: Value
    ) -> Value:
        """Set `requires_grad`. If the `source` of the tensor is a variable, that changes too."""
        leaf, is_on = leaf_of(tensor), operations.truth(flag) is True
        if leaf is None or (is_on and leaf.facts.gradient):
            return tensor
        facts = Memory(leaf.facts.refs, Gradient.LEARNED if is_on else Gradient.NONE)
        facts = facts.through(Step("leaf" if is_on else "detach", self.site(node)))
        if isinstance(source, tree.Name):
            self.rebind(source.id, lambda _: facts)
        return Tracked(leaf.known, facts)

    def operator(self, node: tree.Node, op: str, operands: Sequence[Value], known: Value) -> Value:
        if not any(map(leaf_of, operands)):
            return known
        if op == "+" and len(operands) == 1 and isinstance(node, tree.UnaryOp):
            return operands[0]
        is_mask = op in _ORDERINGS and any(memory(operand).gradient for operand in operands)
        known = TENSOR if is_mask or any(map(is_surely_tensor, operands)) else ANY
        return self._computed(_operator(op), Call([*operands], site=self.site(node)), known)

    def augmented(self, node: tree.AugAssign, old: Tracked, change: Value, known: Value) -> Value:
        """`old += change` writes a tensor, and replaces a number."""
        write = self.new_write(node, [change])
        if not (
            is_surely_tensor(old)
            or old.facts.gradient
            or evidence.is_used_as_tensor(self.scope, node.target)
        ):
            write.sources = ()  # it may be NumPy's, which allows for overlap
            write.certainty = write.certainty if is_surely_tensor(change) else Certainty.POSSIBLE
        call = Call([old, change], site=write.site, is_used=False, sources={id(old): node.target})
        result = self._in_place(_operator(node.op), call, old, write)
        return Tracked(TENSOR if write.certainty else old.known, memory(result))

    def layer(self, module: Object, call: Call, known: Value) -> Value:
        machine, name = self.machine, module.torch_classes[0]
        facts = library.layer(name)
        assert facts is not None
        flag: bool | None = False
        if "inplace" in facts.parameters:
            flag = operations.truth(machine.stored_attribute(module, "inplace", call.node))
        updated = [key for key in aliasing.STATISTICS if key in facts.attributes]
        if module.model.state.layer_arguments.get("max_norm") is not None:
            updated.append("weight")
        for key in updated if module.members.place else ():
            target = machine.opened_part(module.members.place, key, TENSOR, is_attribute=True)  # type: ignore[arg-type]
            self.changes |= dict.fromkeys(
                (ref.place for ref in memory(target).refs), self.certainty
            )
        learns = any("weight" in key for key in facts.attributes)
        least = Gradient.LEARNED if learns else Gradient.NONE
        return self._call(aliasing.layer(name), call, known, flag, least, module.site)

    def differentiated(self, call: Call, result: Value, saved: Sequence[Value]) -> Value:
        def attached(value: Value) -> Value:
            if isinstance(value, Items):
                return self.machine.make(
                    call.node, Items(value.kind, [*map(attached, value.values)], value.exact)
                )
            if (leaf := leaf_of(value)) is None:
                return value
            facts = self.derived(leaf.facts, call.values)
            return Tracked(
                leaf.known, self.saving(facts, memories(*saved), call.node, "save_for_backward")
            )

        return attached(result)

    def _call(
        self,
        behaviour: Behaviour,
        call: Call,
        known: Value,
        is_in_place: bool | None = False,
        least: Gradient = Gradient.NONE,
        built: Site | None = None,
    ) -> Value:
        first, node = _argument(call, 0, *_FIRST), call.node
        if is_live(out := call.named.get("out")):
            inputs = [
                value
                for key, value in (*enumerate(call.positional), *call.named.items())
                if key != "out"
            ]
            self.read(inputs, node)
            for target in memories(out):
                write = self.new_write(
                    node, inputs if behaviour.has_gradient else (), fills=True, is_out=True
                )
                self.write(target, write, *self.holders(call.source(out)))
            return out
        for position in filter(None, behaviour.written):
            other = _argument(call, position, *behaviour.parameters[position : position + 1])
            for target in memories(other):
                self.write(target, self.new_write(node, certainty=Certainty.POSSIBLE))
        if is_live(first) or (behaviour.shares_all and first is not NOTHING):
            if 0 in behaviour.written or is_in_place is not False:
                write = self.new_write(node, call.values[1:], fills=behaviour.fills, layer=built)
                if is_in_place is None or behaviour.sharing == "eval":
                    write.certainty = min(write.certainty, Certainty.SHOWN)
                if behaviour.stem in ("set", "setdata"):
                    write.certainty = Certainty.POSSIBLE  # it takes other memory, and writes none
                    self.escape(*call.values)
                return self._in_place(behaviour, call, first, write)
            if behaviour.sharing and operations.truth(call.named.get("copy")) is not True:
                return self.shared(behaviour, behaviour.sharing, call, first, known)
        return self._computed(behaviour, call, known, least)

    def _in_place(self, behaviour: Behaviour, call: Call, target: Value, write: Write) -> Value:
        operands, facts = [value for value in call.values if value is not target], memory(target)
        self.read(operands if write.fills else call.values, call.node)
        holders, is_direct = self.holders(call.source(target))
        is_explicit = 0 in behaviour.written and not (facts.gradient and self.is_tracked)
        if call.is_used and not is_direct and not is_explicit:
            holders = []  # its author takes the result for the changed tensor
        if is_sequence(target):
            for each in memories(target):
                self.write(each, write, holders, is_direct)
            return None
        facts = self.write(self.derived(facts, operands), write, holders, is_direct)
        kept = [memory(value) for value in _kept(behaviour, call) if value is not target]
        kept += [facts] * (behaviour.stem in aliasing.KEEP_RESULT | aliasing.KEEP_RESULT_IN_PLACE)
        facts = self.saving(facts, kept, call.node, behaviour.stem)
        if not call.is_used:
            self.pass_history(holders, facts)
        return tracked(leaf_of(target) or ANY, facts)

    def _computed(
        self, behaviour: Behaviour, call: Call, known: Value, least: Gradient = Gradient.NONE
    ) -> Value:
        """A result with memory of its own."""
        node, values = call.node, call.values
        if behaviour.reads:
            self.read(values, node)

        def made(known: Value, key: tuple[Hashable, ...]) -> Value:
            if is_inert(known):
                return known
            if isinstance(known, OneOf):
                return either(made(option, key) for option in known.values)
            if isinstance(known, TupleType):
                items = [made(item, (*key, n)) for n, item in enumerate(known.items)]
                return self.machine.make(key, Items("tuple", items, named=known))
            value = self.fresh(key, known, behaviour.is_blank)
            is_index = any(key[1:]) and not least  # such as the second result of `max`
            if not behaviour.has_gradient or is_index:
                return value
            facts = self.derived(value.facts, values, least)
            kept = [
                *map(memory, _kept(behaviour, call)),
                *[facts] * (behaviour.stem in aliasing.KEEP_RESULT),
            ]
            if behaviour.stem in aliasing.KEEP_BOTH_IF_ALONE and len(values) == 1:
                kept = [memory(values[0]), facts]
            if least and behaviour.stem in aliasing.PRODUCTS:
                kept = [memory(each) for each in values if _is_contiguous(each)]
            return Tracked(value.known, self.saving(facts, kept, node, behaviour.stem))

        return made(known, (node,))

    def shared(
        self, behaviour: Behaviour, how: Sharing, call: Call, source: Value, known: Value
    ) -> Value:
        node, facts = call.node, memory(source)
        step = Step(how, self.site(node))
        if behaviour.escapes:
            self.escape(source)
        if how == "rare" or (
            behaviour.shares_all and (len(call.values) > 1 or not is_surely_tensor(source))
        ):
            sources = memories(*call.values) if behaviour.shares_all else memories(source)
            made = memory(self._computed(behaviour, call, ANY))
            made = made.through(step) if how == "expanded" else made
            known = (
                container(TUPLE, TENSOR) if how == "expanded" else known if known == TENSOR else ANY
            )
            others = (Ref(ref.place, Certainty.POSSIBLE) for each in sources for ref in each.refs)
            return tracked(known, made.with_refs([*made.refs, *others]))
        if behaviour.stem == "identity":
            return self.linked(source, step)
        if how == "cast" and evidence.tests_dtype(self.scope):
            facts = facts.doubted()  # its author knows when the cast copies
        refs = [ref.at_most(_certainty(behaviour, how, facts, ref)) for ref in facts.refs]
        if behaviour.stem in ("select", "narrow", "diagonal"):
            refs = [ref.within(self.part_key([node])) for ref in refs]
        if not any(ref.certainty for ref in refs):
            made = memory(self._computed(behaviour, call, ANY))
            return tracked(known, made.with_refs([*made.refs, *refs]))
        is_cut = how in ("detach", "data") or not self.is_tracked
        return tracked(
            known, (Memory(tuple(refs)) if is_cut else facts.with_refs(refs)).through(step)
        )

    def linked(self, value: Value, step: Step) -> Value:
        """The same value, with one more link in the chain to its memory."""
        if isinstance(value, OneOf) and leaf_of(value):
            return OneOf([self.linked(option, step) for option in value.values], value.doubtful)
        return (
            Tracked(value.known, value.facts.through(step)) if isinstance(value, Tracked) else value
        )

    def part_key(self, indices: Sequence[tree.Node]) -> Hashable:
        """Equal for indices that pick the same elements, and None for those that pick all."""
        listed = [i for i in indices if not (isinstance(i, tree.Constant) and i.value is None)]
        leaves = list(tree.walk(*listed))
        if all(isinstance(leaf, tree.Slice | tree.Special) for leaf in leaves):
            return None
        is_variable = any(isinstance(leaf, tree.Name) for leaf in leaves)
        return structure(listed), is_variable and self.machine.round

    def indexed(self, node: tree.Subscript, owner: Tracked, indices: Sequence[Value]) -> Value:
        """Numbers and slices give a view. Masks, lists and most tensors give a copy."""
        advanced = [index for index in indices if is_live(index) or is_sequence(index)]
        key = self.part_key(node.indices)
        facts = owner.facts.with_refs(ref.within(key) for ref in owner.facts.refs)
        view = Tracked(owner.known, facts.through(Step("part", self.site(node))))
        if not advanced:
            return view
        self.read([view, *advanced], node)
        made = self.derived(self.fresh(node, ANY).facts, [owner])
        copy = Tracked(owner.known, self.saving(made, map(memory, advanced), node, "index"))
        is_mask = isinstance(node.index, tree.Compare) or any(map(is_sequence, advanced))
        return copy if is_mask and is_surely_tensor(owner) else either((copy, doubted(view)))


def _argument(call: Call, position: int, *names: str) -> Value:
    """NOTHING for one that is not given."""
    if position < len(call.positional):
        return call.positional[position]
    hidden = call.rest if call.exact or call.rest is not NOTHING else ANY
    return next((call.named[name] for name in names if name in call.named), hidden)


@cache
def _operator(op: str) -> Behaviour:
    is_test = op in (*_ORDERINGS, "==", "!=", "~", "&", "|", "^", "//", "<<", ">>")
    behaviour = aliasing.method("eq" if is_test else _OPERATORS.get(op, "add"))
    assert behaviour is not None
    return behaviour


def _kept(behaviour: Behaviour, call: Call) -> list[Value]:
    """The arguments that backward needs."""
    values = call.positional
    if behaviour.stem in aliasing.PRODUCTS and len(values) > 1:
        pairs = (values[0], values[1]), (values[1], values[0])
        kept = [value for value, other in pairs if memory(other).gradient]
        # A matrix product first copies a factor that is not contiguous, if it has a batch.
        is_plain_product = behaviour.stem in ("mul", "multiply", "mm")
        return [value for value in kept if is_plain_product or _is_contiguous(value)]
    return [values[n] for n in aliasing.KEEP_ARGUMENTS.get(behaviour.stem, ()) if n < len(values)]


def _is_contiguous(value: Value) -> bool:
    return not any(ref.passes(*aliasing.NOT_CONTIGUOUS) for ref in memory(value).refs)


def _certainty(behaviour: Behaviour, how: Sharing, source: Memory, ref: Ref) -> Certainty:
    """Whether an operator that copies at times is shown to hand on this memory."""
    if how == "layout":
        is_scattered = ref.passes(*aliasing.NOT_CONTIGUOUS, "piece")
        is_copied = is_scattered or (behaviour.stem == "contiguous" and bool(ref.part))
        return Certainty.POSSIBLE if is_copied else Certainty.SHOWN
    if how == "cast":
        # What was made here may well be of another type, unless it is known to be of floats.
        is_floats = source.gradient and behaviour.stem not in aliasing.CASTS_TO_INTEGERS
        is_given = ref.place.origin == "argument" and not ref.passes("cast")
        return Certainty.SHOWN if is_given or is_floats else Certainty.POSSIBLE
    return Certainty.SHOWN if how == "eval" else Certainty.SURE
