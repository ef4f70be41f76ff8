"""Indexing and slicing, of tensors, containers and containers of modules."""

from contextlib import suppress
from typing import TYPE_CHECKING

from nncheck.analysis.index.matching import converted, fits, passes, stored
from nncheck.analysis.names.annotations import class_of
from nncheck.analysis.script.model import Const, ModuleType, Sugared, Unrolled
from nncheck.facts import library
from nncheck.facts.script_types import DICT, LIST, MODULE, NUMBER, held, optional
from nncheck.source import tree
from nncheck.types import ANY, INT, NONE, STR, TENSOR, TupleType, Type, spell

if TYPE_CHECKING:
    from nncheck.analysis.script.expressions import Emitter


def read(emitter: "Emitter", node: tree.Subscript, owner: Sugared, hint: Type | None) -> Sugared:
    if isinstance(owner, ModuleType):
        return _of_modules(emitter, node, owner, hint)
    type_, index = stored(emitter.as_type(node.value, owner)), node.index
    if type_ == TENSOR:
        _check_tensor_index(emitter, node.indices)
        return TENSOR
    if isinstance(type_, TupleType):
        return _of_tuple(emitter, node, type_)
    is_sequence = type_ == STR or held(type_, LIST)
    if isinstance(index, tree.Slice) and (is_sequence or type_ is ANY):
        _check_bounds(emitter, index)
        return type_
    if type_ in (ANY, MODULE) or class_of(type_):
        for part in node.indices:
            if not isinstance(part, tree.Special):
                emitter.emit(part)
        return ANY
    if not is_sequence and not held(type_, DICT):
        message = (
            f"`{emitter.text(node.value)}` is `{spell(type_)}`, which TorchScript cannot index"
        )
        return emitter.fail("index", node, message, node.value, type_)
    _check_key(emitter, node, type_)
    return STR if type_ == STR else (held(type_, LIST) or held(type_, DICT))[-1]


def write(emitter: "Emitter", node: tree.Subscript, value: Type, source: tree.Node | None) -> None:
    owner = emitter.emit(node.value)
    type_ = stored(emitter.as_type(node.value, owner))
    parts = held(type_, LIST) or held(type_, DICT)
    if isinstance(type_, TupleType) or (parts and isinstance(node.index, tree.Slice)):
        what = "an item of a tuple" if isinstance(type_, TupleType) else "a slice of a list"
        emitter.fail("index", node, f"TorchScript cannot assign to {what}")
        return
    before = len(emitter.record.faults)
    read(emitter, node, owner, None)
    is_fitting = type_ != TENSOR or passes(value, NUMBER)
    if parts:
        is_fitting = fits(converted(value, parts[-1], numbers=False), parts[-1])
    if not is_fitting and len(emitter.record.faults) == before:
        expected = parts[-1] if parts else TENSOR
        message = (
            f"`{emitter.text(node.value)}` holds `{spell(expected)}`, "
            f"so it cannot take `{spell(stored(value))}`"
        )
        emitter.fail("argument", node, message, source, stored(value), expected)


def _check_key(emitter: "Emitter", node: tree.Subscript, owner: Type) -> None:
    expected, actual = (held(owner, DICT) or (INT,))[0], emitter.type_of(node.index)
    if not passes(actual, expected):
        message = (
            f"`{emitter.text(node.value)}` is indexed by `{spell(expected)}`, "
            f"but `{emitter.text(node.index)}` is `{spell(actual)}`"
        )
        emitter.fail("index", node, message, node.index, actual, expected)


def _check_bounds(emitter: "Emitter", index: tree.Slice) -> None:
    for bound in filter(None, (index.lower, index.upper, index.step)):
        type_ = emitter.type_of(bound)
        if not passes(type_, optional(INT)):
            message = (
                "the bound of a slice must be `int`, "
                f"but `{emitter.text(bound)}` is `{spell(type_)}`"
            )
            emitter.fail("index", bound, message, bound, type_, INT)


def _check_tensor_index(emitter: "Emitter", indices: list[tree.Expr]) -> None:
    is_after_dots = False
    for part in indices:
        if isinstance(part, tree.Slice):
            _check_bounds(emitter, part)
        elif isinstance(part, tree.Special) or emitter.builtin_name(part) == "builtins.Ellipsis":
            is_after_dots = True
        elif (type_ := emitter.type_of(part)) not in (ANY, INT, NONE):
            if not fits(type_, optional(TENSOR)) and not held(type_, LIST):
                message = (
                    f"`{emitter.text(part)}` is `{spell(type_)}`, "
                    "which cannot index a tensor in TorchScript"
                )
                emitter.fail("index", part, message, part, type_, INT)
            elif is_after_dots:
                emitter.fail(
                    "index",
                    part,
                    "TorchScript does not support a tensor or a list as an index after `...`",
                )


def _constant_slice(emitter: "Emitter", index: tree.Slice) -> slice | None:
    """None if its bounds are not known. It is a fault if the compiler does not know them."""
    bounds: list[int | None] = []
    for node in (index.lower, index.upper, index.step):
        bound = emitter.emit(node) if node else Const(NONE, None)
        if isinstance(bound, Const) and (bound.value is None or isinstance(bound.value, int)):
            bounds.append(bound.value)
        elif node and bound is not ANY and not isinstance(bound, Const):
            emitter.fail(
                "index", node, "a slice of a tuple or of modules needs constant bounds", node
            )
    return slice(*bounds) if len(bounds) == 3 and bounds[2] != 0 else None


def _of_tuple(emitter: "Emitter", node: tree.Subscript, type_: TupleType) -> Type:
    if isinstance(node.index, tree.Slice):
        bounds = _constant_slice(emitter, node.index)
        return ANY if bounds is None else TupleType(type_.items[bounds])
    index = emitter.emit(node.index)
    if isinstance(index, Const) and isinstance(index.value, int):
        with suppress(IndexError):
            return type_.items[index.value]
        return emitter.fail(
            "index",
            node,
            f"`{emitter.text(node.value)}` is `{spell(type_)}`, which has no item {index.value}",
            node.value,
            type_,
        )
    kinds = set(type_.items)
    if len(kinds) == 1 or ANY in kinds or index is ANY or isinstance(index, Const):
        return kinds.pop() if len(kinds) == 1 else ANY
    return emitter.fail(
        "index",
        node,
        f"`{spell(type_)}` has items of different types, so its index must be a constant",
        node.index,
    )


def _of_modules(
    emitter: "Emitter", node: tree.Subscript, owner: ModuleType, hint: Type | None
) -> Sugared:
    if owner.members is None or hint is ANY:  # an interface as a hint allows any index
        return ANY
    members = list(owner.members.values())
    if isinstance(node.index, tree.Slice):
        bounds = _constant_slice(emitter, node.index)
        values = [emitter.as_type(node, member) for member in members[bounds or slice(1)]]
        return Unrolled(tuple(values), owner.exact and bounds is not None)
    index = emitter.emit(node.index)
    if not isinstance(index, Const):
        message = f"`{emitter.text(node.value)}` can be indexed only by a constant in TorchScript"
        return emitter.fail("index", node, message, node.index) if index is not ANY else ANY
    if not library.DICT_CONTAINERS.isdisjoint(owner.torch_classes):
        return owner.members.get(str(index.value), ANY)
    if owner.exact and isinstance(index.value, int) and -len(members) <= index.value < len(members):
        return members[index.value]
    return members[0] if len(set(members)) == 1 else ANY
