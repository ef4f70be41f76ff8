"""Turn an instance into the compiler's view of it: each attribute gets a type from its value."""

from functools import reduce
from typing import TYPE_CHECKING

from nncheck.analysis.index.matching import unified
from nncheck.analysis.names.annotations import FINAL, class_of, is_enum, written
from nncheck.analysis.names.scopes import Class, External, Function, Site
from nncheck.analysis.python import operations
from nncheck.analysis.python.kinds import (
    as_items,
    children,
    is_constant,
    is_container,
    is_module,
    is_tensor,
)
from nncheck.analysis.python.values import (
    CONSTANT_TYPES,
    TYPES,
    Closure,
    Items,
    Member,
    Object,
    OneOf,
    Partial,
    Table,
    Value,
    Wrapped,
    fingerprint,
    type_of,
)
from nncheck.analysis.script.decorators import may_add_members
from nncheck.analysis.script.listed import listed
from nncheck.analysis.script.model import (
    TENSOR_OR_NONE,
    Compiled,
    Const,
    Fault,
    ModuleType,
    Sugared,
    Unconvertible,
)
from nncheck.analysis.script.signatures import UnsupportedType, annotation_type, can_hold
from nncheck.facts import library
from nncheck.facts.script_types import DEVICE, DICT, DTYPE, LIST, dict_of, held, list_of, optional
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, NONE, STR, TENSOR, Instance, TupleType, Type, spell

if TYPE_CHECKING:
    from nncheck.analysis.script.compiler import Compiler

UNKNOWN_MODULE = ModuleType(None)
_DEEPEST = 14
_IGNORED = "__jit_ignored_attributes__"
_PYTHON_ONLY = (
    "builtins.set",
    "numpy.ndarray",
    "logging.Logger",
    "argparse.Namespace",
    "types.SimpleNamespace",
)
_OPTIONAL_TENSOR = optional(TENSOR)


class ModuleTypes:
    """Instances whose attributes have the same types share one `ModuleType`, as in torch."""

    def __init__(self, compiler: "Compiler") -> None:
        self._compiler = compiler
        self._by_call: dict[object, ModuleType] = {}
        self._by_attributes: dict[object, ModuleType] = {}
        self._open: list[Class | External] = []
        self.conversions: dict[ModuleType, Compiled] = {}
        """The faults that arise before any method is compiled."""

    def of(self, made: Object) -> ModuleType:
        if len(self._open) > _DEEPEST or self._open.count(made.cls) > 2 + 9 * is_container(made):
            return UNKNOWN_MODULE
        if isinstance(made.cls, Class) and made.cls.member("__prepare_scriptable__"):
            return UNKNOWN_MODULE
        key = (
            made.manner,
            fingerprint(made),
            made.site if isinstance(made.cls, External) else None,
        )
        if key not in self._by_call:
            self._open.append(made.cls)
            self._by_call[key] = self._convert(made)
            self._open.pop()
        return self._by_call[key]

    def _convert(self, made: Object) -> ModuleType:
        state, record = made.state, Compiled()
        result = ModuleType(made.cls, made.torch_classes, {"training": BOOL}, state.sites)
        result.hooks, result.exact = state.hooks, state.exact
        if layer := library.layer(made.torch_classes[0]):
            self._add_layer(made, layer, result, record)
        annotations, constants = _declarations(made.cls)
        values = dict(state.attributes)
        values |= {name: ANY for name in state.required if values.get(name, ANY) is None}
        if isinstance(made.cls, Class):
            result.exact &= None not in made.cls.mro and not may_add_members(made.cls)
            result.exact &= made.cls.member("__getattr__") in _PLAIN_LOOKUP
            for name in sorted(constants - values.keys()):
                if (member := made.cls.member(name)) and not isinstance(member, Function):
                    values[name] = self._compiler.constants.value_of(member)
        own = as_items(values.get(_IGNORED)).values if _IGNORED in values else None
        ignored = listed(made.cls, _IGNORED).names if own is None else own
        for name, value in values.items():
            declaration = value.annotation if isinstance(value, Wrapped) else annotations.get(name)
            value = value.value if isinstance(value, Wrapped) else value
            site = state.sites.get(name) or declaration or made.site
            if name in ignored:
                result.attributes[name] = Unconvertible("listed in `__jit_ignored_attributes__`")
            elif name in constants and not (is_module(value) or is_tensor(value)):
                result.attributes[name] = self._constant(name, value, site, record)
            elif declaration and name not in constants and not _is_function(value):
                result.attributes[name] = self._declared(name, value, declaration, site, record)
            else:
                result.attributes[name] = self._inferred(value)
        if is_container(made):
            members = {name: result.attributes[name] for name in children(made)}
            result.members = {
                n: ANY if isinstance(m, Unconvertible) else m for n, m in members.items()
            }
        return self._shared(result, record)

    def _shared(self, result: ModuleType, record: Compiled) -> ModuleType:
        faults = tuple((fault.site, fault.message) for fault in record.faults)
        hooks = tuple(site for _, _, site in result.hooks)
        key = (
            result.cls,
            result.exact,
            result.returns_indices,
            faults,
            hooks,
            *record.passed.items(),
        )
        shared = self._by_attributes.setdefault((key, *result.attributes.items()), result)
        self.conversions.setdefault(shared, record)
        return shared

    def _add_layer(
        self, made: Object, layer: library.Layer, into: ModuleType, record: Compiled
    ) -> None:
        """What one of torch's constructors adds, and the arguments that it does not script with."""
        given, name = made.state.layer_arguments, made.torch_classes[0].rpartition(".")[2]
        into.exact &= layer.is_probed
        into.returns_indices = operations.truth(given.get("return_indices", False))
        for attribute, type_ in layer.attributes.items():
            known = self._layer_attribute(type_, given, attribute)
            into.attributes[attribute] = (
                Const(known, ANY) if attribute in layer.constants else known
            )
        if isinstance(made.cls.member("forward"), Function):
            return
        if name.startswith("Lazy") and not made.state.was_called:
            message = f"`nn.{name}` cannot be scripted before its first call"
            record.faults.append(Fault("layer", made.site, message, is_doubtful=True))
        if not layer.is_scriptable:
            record.faults.append(Fault("layer", made.site, f"`nn.{name}` cannot be scripted"))
        for parameter in layer.float_parameters:
            actual = type_of(given.get(parameter, 0.0))
            if actual == INT:
                message = f"`nn.{name}` does not script with an int for `{parameter}`"
                fault = Fault("layer", made.site, message, statement=made.site.node)
                record.faults.append(fault)
            elif parameter in given and actual is not ANY:
                record.passed[made.site] = True

    def _layer_attribute(self, usual: Type, given: dict[str, Value], name: str) -> Type:
        """Where the table leaves it open, the argument of the same name decides."""
        argument = given.get(name, usual)
        if usual == _OPTIONAL_TENSOR:
            return NONE if argument is False else TENSOR_OR_NONE
        if usual is ANY and isinstance(argument, Items) and argument.kind == "tuple":
            return self._value_type(argument) or ANY
        if usual == FLOAT:
            return ANY if isinstance(argument, OneOf) else type_of(argument)
        if name == "padding" and type_of(argument) in (ANY, STR):
            return ANY
        return usual if usual in (TENSOR, BOOL, INT) or isinstance(usual, TupleType) else ANY

    def _constant(self, name: str, value: Value, site: Site, record: Compiled) -> Sugared:
        if is_constant(value):
            return Const(CONSTANT_TYPES[type(value)], value)
        if isinstance(value, Items) and value.exact:
            parts = [self._constant(name, item, site, record) for item in value.values]
            return TupleType(tuple(part.type if isinstance(part, Const) else ANY for part in parts))
        if isinstance(value, Table | Object | Function | Closure | Partial):
            message = f"`{name}` is declared a constant, but is {_describe(value)}"
            record.faults.append(Fault("constant", site, message))
        inferred = self._value_type(value) if isinstance(value, TYPES) else ANY
        return Const(inferred if inferred and not held(inferred, LIST) else ANY, ANY)

    def _declared(
        self, name: str, value: Value, declaration: Site, site: Site, record: Compiled
    ) -> Sugared | Unconvertible:
        scope, node = declaration
        assert isinstance(node, tree.Expr)
        try:
            if _is_text(name, declaration):
                raise UnsupportedType("")
            type_ = annotation_type(
                scope,
                node,
                lambda cls: self._compiler.use_class(cls, declaration, record),
                of_attribute=True,
            )
        except UnsupportedType as error:
            message = (
                f"the annotation of `{name}` holds {error}, which TorchScript does not support"
            )
            if not str(error):
                message = (
                    f"the annotation of `{name}` is a string at run time, "
                    "which TorchScript cannot resolve"
                )
            if value is not ANY or not str(error):  # a function would not be held to it
                record.faults.append(Fault("annotation", declaration, message))
            return self._inferred(value) if is_module(value) else ANY
        if can_hold(type_, value):
            record.passed[declaration] = type_of(value) is not ANY
            return UNKNOWN_MODULE if is_module(value) else type_
        actual = type_of(value)
        message = (
            f"`{name}` is annotated `{spell(type_)}`, but is `{spell(actual)}` after `__init__`"
        )
        fault = Fault("attribute", declaration, message, None, actual, type_, site, node)
        fault.is_about_absence = value is None
        record.faults.append(fault)
        return ANY

    def _inferred(self, value: Value) -> Sugared | Unconvertible:
        if isinstance(value, Object) and value.is_module:
            return self.of(value)
        if is_module(value):
            return UNKNOWN_MODULE
        if isinstance(value, Function):
            return value
        if isinstance(value, External) and library.kind(value.name) == "function":
            is_choice = isinstance(library.signatures(value.name), library.Choice)
            return Unconvertible("a function that needs a constant flag") if is_choice else value
        return self._value_type(value) or Unconvertible(_describe(value), _holds_modules(value))

    def _value_type(self, value: Value) -> Type | None:
        """The type that torch infers for a value. None if it cannot."""
        type_ = type_of(value)
        if is_constant(value) or type_ in CONSTANT_TYPES.values() or type_ == DEVICE:
            return type_
        if is_tensor(type_) or type_ == DTYPE:
            return INT if type_ == DTYPE else TENSOR
        if isinstance(value, Items | TupleType) and as_items(value).kind == "tuple":
            parts = [self._value_type(item) for item in as_items(value).values]
            if None in parts or not as_items(value).exact:
                return None if None in parts else ANY
            fallback = value.fallback if isinstance(value, TupleType) else TupleType(()).fallback
            return TupleType(tuple(filter(None, parts)), fallback)
        if isinstance(value, Items) or held(value, LIST):
            item = self._common_type(as_items(value).values, as_items(value).exact)
            return item and list_of(item)
        if isinstance(value, Table):
            key = self._common_type(list(value.entries), value.exact)
            item = self._common_type(list(value.entries.values()), value.exact)
            return key and item and dict_of(key, item)
        if is_module(value) or isinstance(value, Class | Function | Partial | Member):
            return None
        if isinstance(value, Closure):
            return None if isinstance(value.node, tree.Lambda) else ANY
        if isinstance(value, External):
            return None if library.layer(value.name) else ANY
        if isinstance(type_, Instance) and type_.name in _PYTHON_ONLY:
            return None
        if (cls := class_of(type_)) and "builtins.str" in cls.external_bases:
            return STR
        if cls and not is_enum(cls):
            # What is only declared may be of a subclass, even of one that is a module.
            is_built = isinstance(value, Object)
            return None if is_built and not self._compiler.is_scriptable(cls) else ANY
        return type_ if cls else ANY if not held(type_, DICT) else dict_of(ANY, ANY)

    def _common_type(self, values: list[Value], is_whole: bool) -> Type | None:
        types = [self._value_type(value) for value in values]
        if not types:
            return None if is_whole else ANY
        common = reduce(lambda one, other: one and other and unified(one, other), types)
        return ANY if common is None and None not in types and not is_whole else common


_PLAIN_LOOKUP = (External("torch.nn.Module.__getattr__"),)


def _is_text(name: str, annotation: Site) -> bool:
    """Whether the annotation of an attribute is a string at run time."""
    scope, node = annotation
    is_in_class = isinstance(scope, Class) and name in scope.annotations
    return isinstance(node, tree.Quoted) or (is_in_class and scope.module.postpones_annotations)


def _is_function(value: Value) -> bool:
    is_builtin = isinstance(value, External) and library.kind(value.name) in ("function", "python")
    return is_builtin or isinstance(value, Function | Closure)


def _holds_modules(value: Value) -> bool:
    parts = value.entries.values() if isinstance(value, Table) else as_items(value).values
    return any(map(is_module, parts))


def _describe(value: Value) -> str:
    match value:
        case Items() | Table() if not as_items(value).values:
            return "an empty " + ("dict" if isinstance(value, Table) else value.kind)
        case Items() | Table():
            kind = "dict" if isinstance(value, Table) else value.kind
            return (
                f"a plain {kind} of modules"
                if _holds_modules(value)
                else f"a {kind} of mixed or unsupported values"
            )
        case Closure() | Function():
            return "a lambda" if isinstance(value.node, tree.Lambda) else "a function"
        case Partial() | Member():
            return (
                "a `partial`"
                if isinstance(value, Partial) and not value.is_method
                else "a bound method"
            )
        case Class() | External():
            return "a class"
    return f"of type `{spell(type_of(value))}`"


def _declarations(cls: Class | External) -> tuple[dict[str, Site], set[str]]:
    """The annotations that torch heeds, and the names of the constants.

    Only the nearest class that has annotations counts.
    """
    constants = set(listed(cls, "__constants__").names)
    for base in cls.mro if isinstance(cls, Class) else ():
        if isinstance(base, External) and library.has_member(base.name, "__annotations__"):
            break
        table = getattr(base.own("__annotations__"), "value", 0) if isinstance(base, Class) else 0
        if isinstance(base, Class) and isinstance(table, tree.Dict):
            pairs = zip(table.keys, table.values, strict=True)
            return {str(getattr(key, "value", "")): Site(base, v) for key, v in pairs}, constants
        if isinstance(base, Class) and base.annotations:
            sites = {name: Site(base, item.annotation) for name, item in base.annotations.items()}
            for name, item in base.annotations.items():
                type_ = written(base, item.annotation)
                is_text = _is_text(name, sites[name])
                if isinstance(type_, Instance) and type_.name == FINAL and not is_text:
                    constants.add(name)
            return sites, constants
    return {}, constants
