"""Apply what `facts.aliasing` knows to calls of torch's functions, methods and layers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from nncheck.analysis.aliases import containers
from nncheck.analysis.aliases.arguments import Given
from nncheck.analysis.aliases.model import (
    Certainty,
    Gradient,
    Known,
    Ref,
    Step,
    Value,
    Write,
    is_plain,
    join,
    shape_of,
)
from nncheck.analysis.aliases.suspects import text_of
from nncheck.analysis.aliases.tracker import is_tensor
from nncheck.analysis.eager import torch_calls as eager
from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import Function, Site
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import Arguments, Object
from nncheck.facts import aliasing, library
from nncheck.facts.aliasing import Behaviour, Sharing
from nncheck.facts.script_types import TUPLE
from nncheck.source import tree
from nncheck.types import ANY, TENSOR, TupleType

if TYPE_CHECKING:
    from nncheck.analysis.aliases.expressions import Evaluator

_FIRST = ("input", "self", "tensor", "data", "obj", "tensors")
_TESTS_TYPE = re.compile(r"is_floating_point|dtype *(?:[=!]=|is |in |not )")
_ORDERINGS = ("<", "<=", ">", ">=")
_OPERATORS = {"*": "mul", "/": "div", "@": "matmul", "**": "pow"}


def function(frame: "Evaluator", name: str, behaviour: Behaviour, given: Given) -> Value:
    if name == "torch.is_grad_enabled" and not frame.analysis.is_exhaustive:
        return Value(frame.is_tracked)
    known = eager.function(name, given.known)
    flag = given.named.get("inplace")
    if "inplace" in behaviour.parameters:
        flag = given.get(behaviour.parameters.index("inplace"), "inplace")
    if behaviour.stem.startswith("embedding") and _may_be_set(given.get(3, "max_norm")):
        behaviour = replace(behaviour, written=(1,))
    if name.startswith("torch.nn.init."):
        was_tracked, frame.is_tracked = frame.is_tracked, False
        result = _call(frame, behaviour, given, known, False)
        frame.is_tracked = was_tracked
        return result
    if name == "torch.nn.Parameter":
        made = _call(frame, behaviour, given, known, False)
        flag = given.get(1, "requires_grad") or Value(True)
        return require_gradient(frame, given.node, made, None, flag)
    if flag is None:
        return _made(frame, given, _call(frame, behaviour, given, known, False))
    with frame.assuming(given.sources.get(flag), True):
        return _call(frame, behaviour, given, known, frame.truth_of(flag))


def method(frame: "Evaluator", name: str, behaviour: Behaviour, given: Given) -> Value:
    """`given` starts with the receiver."""
    if name == "backward":
        frame.run_backward(given.positional[0])
    if name == "is_floating_point" and _is_trained(frame, given.positional[0]):
        return Value(True)
    if name == "requires_grad_":
        owner, flag = given.positional[0], given.get(1, "requires_grad") or Value(True)
        return require_gradient(frame, given.node, owner, given.sources.get(owner), flag)
    arguments = given.known
    del arguments.positional[0]
    known = eager.tensor_method(name, arguments)
    if known is ANY and behaviour.sharing:
        known = ANY if behaviour.stem == "type" and len(given.values) < 2 else TENSOR
    return _made(frame, given, _call(frame, behaviour, given, known, False))


def _made(frame: "Evaluator", given: Given, result: Value) -> Value:
    flag = given.named.get("requires_grad")
    return require_gradient(frame, given.node, result, None, flag) if flag else result


def require_gradient(
    frame: "Evaluator", node: tree.Node, tensor: Value, source: tree.Expr | None, flag: Value
) -> Value:
    """Set `requires_grad`. If the `source` of the tensor is a variable, that changes too."""
    if frame.truth_of(flag) is not True:
        result = Value(tensor.known, tensor.refs).through(Step("detach", frame.site(node)))
    elif tensor.gradient or shape_of(tensor.known) != "data":
        return tensor
    else:
        result = Value(tensor.known, tensor.refs, Gradient.LEARNED)
        result = result.through(Step("leaf", frame.site(node)))
    if isinstance(source, tree.Name) and source.id in frame.state.variables:
        frame.state.variables[source.id] = result
    return result


def operator(frame: "Evaluator", node: tree.Node, op: str, *operands: Value) -> Value:
    """Arithmetic or a comparison, of which some operand is or may be a tensor."""
    is_mask = op in _ORDERINGS and any(_is_trained(frame, operand) for operand in operands)
    known = TENSOR if is_mask or any(map(is_tensor, operands)) else ANY
    return _computed(frame, _operator(op), Given(node, [*operands]), known)


def augment(frame: "Evaluator", node: tree.AugAssign, old: Value, change: Value) -> Value:
    """`old += change`, which writes a tensor and replaces a number."""
    write = frame.new_write(node, [change])
    if not (is_tensor(old) or is_tensor(change) or old.gradient or _is_used_as_tensor(frame, node)):
        write.certainty = Certainty.POSSIBLE
    given = Given(node, [old, change], sources={old: node.target}, is_used=False)
    result = _in_place(frame, _operator(node.op), given, old, write)
    return result.known_as(TENSOR) if write.certainty else result


def _is_used_as_tensor(frame: "Evaluator", node: tree.AugAssign) -> bool:
    """Whether the function asks its target for what only tensors have, or passes it to a loss."""
    if not (isinstance(node.target, tree.Name) and isinstance(frame.scope, Function)):
        return False
    name = node.target.id
    members = r"device|(?:size|view|unsqueeze|float|long)\("
    uses = rf"\b{name}\.(?:{members})|(?:_loss|entropy)\(\w+, {name}\b"
    return re.search(uses, text_of(frame.scope)) is not None


@cache
def _operator(op: str) -> Behaviour:
    is_test = op in (*_ORDERINGS, "==", "!=", "~", "&", "|", "^")
    behaviour = aliasing.method("eq" if is_test else _OPERATORS.get(op, "add"))
    assert behaviour is not None
    return behaviour


def layer(frame: "Evaluator", receiver: Value, made: Object, given: Given) -> Value:
    """The `forward` of one of torch's layers."""
    name = made.torch_classes[0]
    facts = library.layer(name)
    assert facts is not None
    flag: bool | None = False
    if "inplace" in facts.parameters:
        settings = made.state.layer_arguments | made.state.attributes
        flag = operations.truth(settings.get("inplace", False))
    if frame.analysis.is_exhaustive:
        updated = [key for key in aliasing.STATISTICS if key in facts.attributes]
        if made.state.layer_arguments.get("max_norm") is not None:
            updated.append("weight")
        for key in updated:
            target = frame.load(receiver, f".{key}", TENSOR)
            frame.write(target, frame.new_write(given.node), is_direct=True)
    arguments = Arguments([value.known for value in given.positional])
    known = eager.module_method(frame.analysis.eager, made, "forward", arguments, made.site)
    learns = any("weight" in key for key in facts.attributes)
    least = Gradient.LEARNED if learns else Gradient.NONE
    return _call(frame, aliasing.layer(name), given, known, flag, least, made.site)


def _is_trained(frame: "Evaluator", value: Value) -> bool:
    """What is shown of a value with a gradient is shown for the paths on which it has one."""
    return bool(value.gradient) and not frame.analysis.is_exhaustive


def _may_be_set(value: Value | None) -> bool:
    return value is not None and value.known is not None


def _call(
    frame: "Evaluator",
    behaviour: Behaviour,
    given: Given,
    known: Known,
    is_in_place: bool | None,
    least: Gradient = Gradient.NONE,
    built: Site | None = None,
) -> Value:
    first, node = given.get(0, *_FIRST), given.node
    if (out := given.named.get("out")) and out.refs:
        inputs = [value for value in given.values if value is not out]
        frame.read(inputs, node)
        for target in frame.state.reachable(out):
            write = replace(frame.new_write(node, inputs), fills=True)
            frame.write(target, write, *frame.holders(given.sources.get(out)))
        return out
    for position in filter(None, behaviour.written):
        if other := given.get(position, *behaviour.parameters[position : position + 1]):
            write = replace(frame.new_write(node), certainty=Certainty.POSSIBLE)
            for each in list(frame.state.reachable(other)):
                frame.write(each, write)
    if first is not None and (first.refs or behaviour.shares_all):
        if 0 in behaviour.written or is_in_place is not False:
            write = frame.new_write(node, given.values[1:])
            write.fills, write.layer = behaviour.fills, built
            if is_in_place is None or behaviour.sharing == "eval":
                write.certainty = min(write.certainty, Certainty.SHOWN)
            if behaviour.stem in ("set", "setdata"):
                write.certainty = Certainty.POSSIBLE  # it takes other memory, and writes none
                frame.escape(*given.values)
            return _in_place(frame, behaviour, given, first, write)
        copies = given.named.get("copy")
        if behaviour.sharing and (copies is None or frame.truth_of(copies) is not True):
            return _shared(frame, behaviour, behaviour.sharing, given, first, known)
    return _computed(frame, behaviour, given, known, least)


def _in_place(
    frame: "Evaluator", behaviour: Behaviour, given: Given, target: Value, write: Write
) -> Value:
    operands = [value for value in given.values if value is not target]
    frame.read(operands if write.fills else given.values, given.node)
    holders, is_direct = frame.holders(given.sources.get(target))
    is_explicit = 0 in behaviour.written and not (target.gradient and frame.is_tracked)
    if given.is_used and not is_direct and not is_explicit:
        holders = []  # its author takes the result for the changed tensor
    if containers.is_sequence(target):
        for each in containers.elements(frame, target).values:
            frame.write(each, write, holders, is_direct)
        return Value(None)
    result = frame.write(frame.derived(target, operands, Gradient.NONE), write, holders, is_direct)
    kept = [value for value in _kept(behaviour, given) if value is not target]
    if behaviour.stem in aliasing.KEEP_RESULT or behaviour.stem in aliasing.KEEP_RESULT_IN_PLACE:
        kept.append(result)
    result = frame.saving(result, kept, write.site, behaviour.stem)
    if not given.is_used:
        frame.pass_history(holders, result)
    return result


def _computed(
    frame: "Evaluator",
    behaviour: Behaviour,
    given: Given,
    known: Known,
    least: Gradient = Gradient.NONE,
) -> Value:
    """A result with memory of its own."""
    node, values = given.node, given.values
    if behaviour.reads:
        frame.read(values, node)

    def made(known: Known, place: tuple[object, ...]) -> Value:
        if is_plain(known):
            return Value(known)
        if isinstance(known, TupleType):
            items = [made(item, (*place, n)) for n, item in enumerate(known.items)]
            return frame.box(place, "tuple", dict(enumerate(items))).known_as(known)
        value = frame.fresh(place, known, behaviour.is_blank)
        is_index = any(place[1:]) and not least  # such as the second result of `max`
        if not behaviour.has_gradient or is_index:
            return value
        value = frame.derived(value, values, least)
        if not value.gradient:
            return value
        kept = _kept(behaviour, given) + [value] * (behaviour.stem in aliasing.KEEP_RESULT)
        if behaviour.stem in aliasing.KEEP_BOTH_IF_ALONE and len(values) == 1:
            kept = [*values, value]
        if least and behaviour.stem in aliasing.PRODUCTS:
            kept = list(filter(_is_contiguous, values))
        return frame.saving(value, kept, frame.site(node), behaviour.stem)

    return made(known, (node,))


def _kept(behaviour: Behaviour, given: Given) -> list[Value]:
    """The arguments that backward needs."""
    values = given.positional
    if behaviour.stem in aliasing.PRODUCTS and len(values) > 1:
        pairs = (values[0], values[1]), (values[1], values[0])
        kept = [value for value, other in pairs if other.gradient]
        # A matrix product first copies a factor that is not contiguous, if it has a batch.
        is_plain_product = behaviour.stem in ("mul", "multiply", "mm")
        return [value for value in kept if is_plain_product or _is_contiguous(value)]
    return [values[n] for n in aliasing.KEEP_ARGUMENTS.get(behaviour.stem, ()) if n < len(values)]


def _is_contiguous(value: Value) -> bool:
    return not any(ref.passes(*aliasing.NOT_CONTIGUOUS) for ref in value.refs)


def _shared(
    frame: "Evaluator",
    behaviour: Behaviour,
    how: Sharing,
    given: Given,
    source: Value,
    known: Known,
) -> Value:
    node = given.node
    step = Step(how, frame.site(node))
    if behaviour.escapes:
        frame.escape(source)
    if how == "rare" or (behaviour.shares_all and (len(given.values) > 1 or not is_tensor(source))):
        sources = given.values if behaviour.shares_all else [source]
        refs = [
            Ref(m, Certainty.POSSIBLE) for m in frame.state.memories(*sources) if m.shape == "data"
        ]
        made = _computed(frame, behaviour, given, known if known == TENSOR else ANY)
        if how == "expanded":
            made = made.known_as(container(TUPLE, TENSOR)).through(step)
        return made.with_refs([*made.refs, *refs])
    if behaviour.stem == "identity":
        return source.through(step)
    if (
        how == "cast"
        and isinstance(frame.scope, Function)
        and _TESTS_TYPE.search(text_of(frame.scope))
    ):
        source = source.at_most(Certainty.POSSIBLE)  # its author knows when the cast copies
    tensors = [ref for ref in source.refs if ref.memory.shape == "data"]
    refs = [ref.at_most(_certainty(behaviour, how, source, ref)) for ref in tensors]
    if behaviour.stem in ("select", "narrow", "diagonal"):
        refs = [ref._replace(part=(*ref.part, frame.part(node))) for ref in refs]
    if not any(ref.certainty for ref in refs):
        made = _computed(frame, behaviour, given, known)
        return made.with_refs([*made.refs, *refs])
    if how in ("detach", "data") or not frame.is_tracked:
        return Value(known, tuple(refs)).through(step)
    return Value(known, tuple(refs), source.gradient, source.history).through(step)


def _certainty(behaviour: Behaviour, how: Sharing, source: Value, ref: Ref) -> Certainty:
    """Whether an operator that copies at times is shown to hand on this memory."""
    if how == "layout":
        is_scattered = ref.passes(*aliasing.NOT_CONTIGUOUS, "piece")
        is_copied = is_scattered or (behaviour.stem == "contiguous" and bool(ref.part))
        return Certainty.POSSIBLE if is_copied else Certainty.SHOWN
    if how == "cast":
        # What was made here may well be of another type, unless it is known to be of floats.
        is_floats = source.gradient and behaviour.stem not in aliasing.CASTS_TO_INTEGERS
        is_given = ref.memory.origin == "argument" and not ref.passes("cast")
        return Certainty.SHOWN if is_given or is_floats else Certainty.POSSIBLE
    return Certainty.SHOWN if how == "eval" else Certainty.SURE


def view(frame: "Evaluator", node: tree.Attribute, owner: Value) -> Value | None:
    """An attribute of a tensor, if tensors have one of that name."""
    known = eager.tensor_attribute(node.attr)
    if node.attr == "requires_grad" and _is_trained(frame, owner):
        return Value(True)
    if node.attr == "grad":
        return frame.unknown(node, TENSOR)
    if known == TENSOR and (behaviour := aliasing.method(node.attr)):
        return _shared(
            frame, behaviour, behaviour.sharing or "view", Given(node, [owner]), owner, known
        )
    return Value(known) if is_plain(known) else None


def indexed(
    frame: "Evaluator", node: tree.Subscript, owner: Value, indices: Sequence[Value]
) -> Value:
    """Numbers and slices give a view. Masks, lists and tensors give a copy, but for one number."""
    advanced = [index for index in indices if index.refs or containers.is_sequence(index)]
    part = frame.part(node.index)
    refs = [ref._replace(part=(*ref.part, part)) if part else ref for ref in owner.refs]
    result = owner.with_refs(refs).through(Step("part", frame.site(node)))
    if not advanced:
        return result
    frame.read([result, *advanced], node)
    made = frame.derived(frame.fresh(node, owner.known), [owner], Gradient.NONE)
    made = frame.saving(made, advanced, frame.site(node), "index")
    is_mask = isinstance(node.index, tree.Compare) or any(map(containers.is_sequence, advanced))
    if is_mask and is_tensor(owner):
        return made
    return made.with_refs(join((made, result.at_most(Certainty.POSSIBLE))).refs)
