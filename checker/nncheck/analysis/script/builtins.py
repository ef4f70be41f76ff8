"""The calls that the compiler treats as part of the language."""

from typing import TYPE_CHECKING

from nncheck.analysis.index.matching import EMPTY_LIST, converted, fits, passes
from nncheck.analysis.names.annotations import class_of
from nncheck.analysis.script import attributes, conditions, iteration
from nncheck.analysis.script.model import Const, ModuleType, Stream, Sugared, Unrolled
from nncheck.facts.script_types import DICT, LIST, NUMBER, dict_of, held, list_of
from nncheck.source import tree
from nncheck.types import ANY, BOOL, COMPLEX, FLOAT, INT, NONE, STR, TENSOR, TupleType, Type, spell

if TYPE_CHECKING:
    from nncheck.analysis.script.expressions import Emitter

RESULTS: dict[str, Type] = {"builtins.len": INT, "builtins.any": BOOL, "builtins.all": BOOL}
_CAST_TYPES = {type_.name: type_ for type_ in (INT, FLOAT, BOOL, STR, COMPLEX)}


def call(emitter: "Emitter", name: str, node: tree.Call, hint: Type | None) -> Sugared | None:
    """None for a call that is nothing special."""
    match name.removeprefix("builtins."), node.args:
        case "torch.jit.is_scripting", []:
            return Const(BOOL, True)
        case "isinstance" | "hasattr" | "torch.jit.isinstance", [_, _]:
            conditions.condition(emitter, node)
            return BOOL
        case "torch.jit.annotate", [annotation, value]:
            return _annotate(emitter, emitter.annotation(annotation), value)
        case "super", _:
            return emitter.fail("super", node, "TorchScript does not support `super()`")
        case "getattr", [owner, attribute, *default]:
            return _getattr(emitter, node, emitter.emit(owner), attribute, default)
        case "range", _:
            return iteration.range_(emitter, node)
        case "zip" | "enumerate", [_, *_]:
            return iteration.zip_(emitter, node, is_counted=name.endswith("enumerate"))
        case "tuple", [source]:
            parts = iteration.unpack(emitter, source, emitter.emit(source), None)
            return ANY if parts is None else emitter.as_type(node, Unrolled(tuple(parts)))
        case "list", sources:
            return _list(emitter, sources, hint)
        case "dict" | "collections.OrderedDict", sources:
            values = emitter.spread([*sources, *(keyword.value for keyword in node.keywords)])
            is_hinted = hint is not None and name == DICT
            return ANY if values.positional or is_hinted else dict_of(STR, TENSOR)
        case "print", values:
            emitter.spread(values)
            if node.keywords:
                emitter.fail("argument", node, "`print` takes no keywords in TorchScript")
            return NONE
        case "torch.Tensor.tolist", _:
            if hint is None:
                return emitter.fail(
                    "annotation", node, "the result of `tolist` needs an annotation"
                )
            return hint
        case "torch.Tensor.type", values:
            emitter.spread(values)
            return TENSOR if values or node.keywords else ANY
        case "type" | "reversed", [value]:
            # They stay in Python, where the compiler takes them for functions of tensors.
            return TENSOR if emitter.type_of(value) in (TENSOR, ANY) else None
        case "slice" | "torch.jit.fork" | "torch.jit._fork" | "torch.jit.wait", _:
            return ANY
        case _, [value, *more] if name in _CAST_TYPES:
            return _cast(emitter, _CAST_TYPES[name], value) if not more else _CAST_TYPES[name]
    is_exception = name.startswith("builtins.") and name.endswith(("Error", "Exception"))
    if is_exception:
        emitter.spread(node.args)
    return ANY if is_exception else None


def _annotate(emitter: "Emitter", type_: Type, node: tree.Expr) -> Type:
    actual = emitter.type_of(node, type_)
    if not fits(converted(actual, type_), type_):
        message = (
            f"`{emitter.text(node)}` is `{spell(actual)}`, but it is annotated `{spell(type_)}`"
        )
        emitter.fail("variable-type", node, message, node, actual, type_)
    return type_


def _cast(emitter: "Emitter", type_: Type, node: tree.Expr) -> Type:
    actual = emitter.type_of(node)
    is_sized = type_ == BOOL and (held(actual, LIST) or held(actual, DICT))
    if not (
        type_ == STR or actual == STR or passes(actual, NUMBER) or is_sized or class_of(actual)
    ):
        message = (
            f"TorchScript cannot make `{spell(type_)}` of "
            f"`{emitter.text(node)}`, which is `{spell(actual)}`"
        )
        emitter.fail("argument", node, message, node, actual, NUMBER)
    return type_


def _getattr(
    emitter: "Emitter", node: tree.Call, owner: Sugared, name: tree.Expr, default: list[tree.Expr]
) -> Sugared:
    if not isinstance(name, tree.Constant):
        return emitter.fail("constant", name, "the name in `getattr` must be a string literal")
    if default:
        found = attributes.has(owner, str(name.value)) if isinstance(owner, ModuleType) else None
        if not found:
            return ANY if found is None else emitter.emit(default[0])
    return attributes.select(emitter, node, owner, str(name.value))


def _list(emitter: "Emitter", sources: list[tree.Expr], hint: Type | None) -> Type:
    if not sources:
        return hint or list_of(TENSOR)
    source = iteration.iterate(emitter, sources[0], emitter.emit(sources[0]))
    if isinstance(source, Stream):
        return list_of(source.item)
    parts = emitter.as_type(sources[0], source or ANY)
    kinds = set(parts.items) if isinstance(parts, TupleType) else {ANY}
    return list_of(kinds.pop()) if len(kinds) == 1 else ANY if kinds else EMPTY_LIST
