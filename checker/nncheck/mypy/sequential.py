"""A Sequential remembers its layers, and a call passes the input's type through them.

The layers are noted as a tuple. An item `tuple[A | B, ...]` in it stands for any number of such
layers in any order, which is all that is known after a loop of `append` or a `*layers`.
"""

from collections.abc import Iterable

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.messages import format_type
from mypy.nodes import CallExpr, Context, TempNode
from mypy.plugin import FunctionContext, MethodContext
from mypy.subtypes import is_same_type
from mypy.types import AnyType, Instance, TupleType, Type, UnionType, get_proper_type

from nncheck.facts.names import FRAMEWORKS
from nncheck.mypy import codes
from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import (
    UNKNOWN,
    alternatives,
    belongs_to,
    checker_of,
    constructed_class,
    framework_of,
    instance_of,
    signatures,
    without_none,
)
from nncheck.mypy.notes import LAYERS, OPEN, ORIGINAL, common, depend_on_forward, note, with_notes

_IDENTITIES = frozenset(each.identity for each in FRAMEWORKS)
_SEQUENTIALS = frozenset(each.sequential for each in FRAMEWORKS)


def layers_of(sequential: Instance) -> list[Type] | None:
    layers = note(sequential, LAYERS)
    return layers.items if isinstance(layers, TupleType) else None


def layers_note(checker: TypeChecker, layers: list[Type]) -> Type:
    return TupleType(layers, checker.named_generic_type("builtins.tuple", [UNKNOWN]))


def any_layer(layers: Iterable[Type]) -> list[Type]:
    """What a layer may be, whatever its place."""
    return [_repeated(layer) or layer for layer in layers]


def any_number_of(checker: TypeChecker, layers: Iterable[Type]) -> list[Type]:
    kinds = dict.fromkeys(alternatives(any_layer(layers)))
    nested = {each: inner for each in kinds if (inner := _nested_layers(each)) is not None}
    if len(nested) > 1:
        # In a union mypy would merge them, and drop their notes.
        return any_number_of(checker, [part for each in kinds for part in nested.get(each, [each])])
    repeated = checker.named_generic_type("builtins.tuple", [UnionType.make_union(list(kinds))])
    return [repeated] if kinds else []


def _nested_layers(layer: Type) -> list[Type] | None:
    instance = instance_of(layer)
    return layers_of(instance) if instance and instance.type.fullname in _SEQUENTIALS else None


def _repeated(layer: Type) -> Type | None:
    instance = instance_of(layer)
    return instance.args[0] if instance and instance.type.fullname == "builtins.tuple" else None


def ends_unknown(sequential: Instance) -> bool:
    """Whether the last layer may be one of which nothing is known but that it is a module."""
    framework, layers = framework_of(sequential.type), layers_of(sequential)
    if not framework or not layers:
        return False
    kinds = map(instance_of, alternatives([_repeated(layers[-1]) or layers[-1]]))
    return any(not each or each.type.fullname == framework.module for each in kinds)


def constructor_notes(ahead: Lookahead, call: CallExpr) -> dict[str, Type]:
    """The notes for `Sequential(...)`, or for a subclass's `super().__init__(...)`."""
    checker = ahead.checker
    if call.arg_kinds == [nodes.ARG_POS] and (named := ahead.named_types(call.args[0])):
        notes = {name or OPEN: layer for name, layer in named}
        return notes | {LAYERS: layers_note(checker, [layer for _, layer in named])}
    layers: list[Type] = []
    for kind, value in zip(call.arg_kinds, call.args, strict=True):
        if kind != nodes.ARG_STAR:
            # mypy has its own error for a None, and a lookahead misses that one was ruled out.
            layers.append(UnionType.make_union(without_none([ahead.type_of(value)]) or [UNKNOWN]))
        else:
            layers += any_number_of(checker, ahead.item_types(value))
    if call.arg_kinds == [nodes.ARG_POS] and not all(map(is_module, alternatives(layers))):
        return {}  # It may be a mapping of layers.
    return {LAYERS: layers_note(checker, layers)}


def built_type(ahead: Lookahead, value: nodes.Expression | None) -> Type:
    """The type of a value that is yet to be stored. mypy is slow to check a Sequential's call."""
    info = constructed_class(value)
    if info and info.fullname in _SEQUENTIALS and isinstance(value, CallExpr):
        return with_notes(Instance(info, []), constructor_notes(ahead, value))
    return ahead.type_of(value)


def is_module(typ: Type) -> bool:
    instance = instance_of(typ)
    return instance is not None and framework_of(instance.type) is not None


def _layers_used_by(module: Type, method: str) -> list[Type] | None:
    """The layers of a Sequential, scripted or not, unless a subclass has replaced the method."""
    if not (instance := instance_of(module)):
        return None
    if method == "forward" and (original := note(instance, ORIGINAL)):
        return _layers_used_by(original, method)
    owner, framework = instance.type.get_containing_type_info(method), framework_of(instance.type)
    return layers_of(instance) if owner and framework and belongs_to(framework, owner) else None


def call_result(ctx: MethodContext) -> Type:
    if (instance := instance_of(ctx.type)) and instance.type.fullname in _IDENTITIES:
        return _identity_result(ctx)
    layers = _layers_used_by(ctx.type, "forward")
    if layers is None or ctx.arg_kinds not in ([[nodes.ARG_POS]], [[nodes.ARG_NAMED]]):
        return ctx.default_return_type
    checker = checker_of(ctx.api)
    value = ctx.arg_types[0][0]
    for layer in layers:
        if repeated := _repeated(layer):
            kinds = alternatives([repeated])
            if isinstance(get_proper_type(value), AnyType):
                value = _required_input(kinds)
            results = (output(checker, each, value) for each in kinds)
            if not all(result and is_same_type(result, value) for result in results):
                value = UNKNOWN
        elif result := output(checker, layer, value):
            value = result
        else:
            name, given = (format_type(each, checker.options) for each in (layer, value))
            message = f"Layer {name} of the Sequential cannot be called with {given} alone"
            checker.fail(message, ctx.context, code=codes.SEQUENTIAL)
            return UNKNOWN
    return value


def _required_input(layers: Iterable[Type]) -> Type:
    """What an untyped value has to be, if all the layers that care ask for the same."""
    required: set[Type] = set()
    for layer in layers:
        match signatures(layer, "forward"):
            case [forward] if forward.arg_types:
                required.update([] if forward.variables else forward.arg_types[:1])
            case _:
                return UNKNOWN
    return required.pop() if len(required) == 1 else UNKNOWN


def _identity_result(ctx: MethodContext) -> Type:
    """For a `Linear | Identity`, an untyped input must suit the Linear, and Identity returns it."""
    checker, call = checker_of(ctx.api), ctx.context
    is_untyped = isinstance(get_proper_type(ctx.default_return_type), AnyType)
    if is_untyped and isinstance(call, CallExpr) and checker.has_type(call.callee):
        return _required_input(without_none([checker.lookup_type(call.callee)]))
    return ctx.default_return_type


def output(
    checker: TypeChecker, layer: Type, *values: Type, like: CallExpr | None = None
) -> Type | None:
    """What the layer makes of the values, passed as in `like`. None if it does not accept them."""
    for each in alternatives([layer]):
        depend_on_forward(checker, each)
    calls, passed = checker.expr_checker, list[nodes.Expression](map(TempNode, values))
    kinds, keywords = (like.arg_kinds, like.arg_names) if like else ([nodes.ARG_POS], None)
    calls.type_context.append(None)  # What the caller expects says nothing about an inner layer.
    with checker.msg.filter_errors() as errors:
        result, _ = calls.check_call(layer, passed, kinds, Context(), keywords)
    calls.type_context.pop()
    return None if errors.has_new_errors() else result


def item(ctx: MethodContext) -> Type:
    """`sequential[1]` is that layer, and `sequential[:2]` a Sequential of those."""
    layers = _layers_used_by(ctx.type, "__getitem__")
    result = instance_of(ctx.default_return_type)
    if layers is None or result is None or len(ctx.args[0]) != 1:
        return ctx.default_return_type
    checker, index = checker_of(ctx.api), ctx.args[0][0]
    is_exact = not any(map(_repeated, layers))
    if isinstance(index, nodes.SliceExpr):
        parts = (index.begin_index, index.end_index, index.stride)
        start, stop, step = bounds = [_integer(part) for part in parts]
        is_literal = bounds.count(None) == parts.count(None)
        if is_exact and is_literal and step != 0:
            chosen = layers[start:stop:step]
        else:
            chosen = any_number_of(checker, layers)
        if chosen == layers and (whole := instance_of(ctx.type)) and whole.type is result.type:
            return whole  # Where a variable may hold either, mypy keeps only notes that are equal.
        return with_notes(result, {LAYERS: layers_note(checker, chosen), OPEN: UNKNOWN})
    number = _integer(index)
    if is_exact and number is not None and -len(layers) <= number < len(layers):
        layer = layers[number]
        # A union of classes would raise errors about each attribute that only some of them have.
        return layer if isinstance(get_proper_type(layer), Instance | AnyType) else result
    return common(any_layer(layers)) or result


def iterator(ctx: MethodContext) -> Type:
    """A loop over a Sequential gives its layers' class, where they have only one."""
    layer, default = _looped_over(ctx.type), instance_of(ctx.default_return_type)
    return Instance(default.type, [layer]) if layer and default else ctx.default_return_type


def wrapped_iterator(ctx: FunctionContext) -> Type:
    """The same through `enumerate`, `reversed` and `zip`, for which mypy asks no method's hook."""
    layers = [_looped_over(each[0]) if each else None for each in ctx.arg_types]
    default = instance_of(ctx.default_return_type)
    if not (default and default.args and any(layers)):
        return ctx.default_return_type
    item = get_proper_type(default.args[0])
    if isinstance(item, TupleType):
        items = [layer or was for was, layer in zip(item.items, layers, strict=False)]
        return Instance(default.type, [item.copy_modified(items=items)])
    return default if default.type.name == "zip" else Instance(default.type, [layers[0] or item])


def _looped_over(module: Type) -> Instance | None:
    return common(any_layer(_layers_used_by(module, "__iter__") or []))


def _integer(value: nodes.Expression | None) -> int | None:
    match value:
        case nodes.IntExpr():
            return value.value
        case nodes.UnaryExpr(op="-", expr=nodes.IntExpr(value=number)):
            return -number
    return None
