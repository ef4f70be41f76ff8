"""Names and attributes."""

from typing import TYPE_CHECKING

from nncheck.analysis.index.contents import assigned_later
from nncheck.analysis.index.matching import ANY_LIST, converted, fits, passes, stored
from nncheck.analysis.names.annotations import class_of, instances_of, is_enum, record_fields
from nncheck.analysis.names.scopes import Class, External, Function, Module, Site, Symbol, Variable
from nncheck.analysis.python.values import CONSTANT_TYPES, Items, type_of
from nncheck.analysis.script.context import Broken
from nncheck.analysis.script.decorators import hiding_decorator
from nncheck.analysis.script.listed import unused_properties
from nncheck.analysis.script.model import (
    Builtin,
    Const,
    Gives,
    Method,
    ModuleType,
    Sugared,
    Unconvertible,
    Unrolled,
)
from nncheck.analysis.script.versions import may_be_newer
from nncheck.facts import library
from nncheck.facts.operators import VARIABLE, result_fields, schemas
from nncheck.facts.script_limits import PYTHON_METHODS, TENSOR_CASTS
from nncheck.facts.script_types import DEVICE, GENERATOR, MODULE, optional
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, NONE, STR, TENSOR, Instance, TupleType, Type, spell

if TYPE_CHECKING:
    from nncheck.analysis.script.expressions import Emitter

_CONSTANT_KINDS = {"bool": BOOL, "float": FLOAT, "str": STR}
_CONSTANT_KINDS |= dict.fromkeys(("int", "dtype", "layout", "memory_format"), INT)
_DEVICE_ATTRIBUTES = {"type": STR, "index": optional(INT)}


def name(emitter: "Emitter", node: tree.Name) -> Sugared:
    local, function = emitter.find(node.id), emitter.function
    if isinstance(local, Broken):
        emitter.blocks[-1][node.id] = ANY
        return emitter.fail(local.kind, node, local.reason)
    if local is not None:
        return local
    symbol = function.lookup(node.id)
    is_local = node.id in function.bindings
    if is_local or symbol is None:
        # An earlier fault may be what kept it from being defined, and an import may be unknown.
        is_global = not function.module.bindings.keys().isdisjoint((node.id, "*"))
        is_top_level = (function.owner or function).parent is function.module
        is_excused = emitter.is_unsure or emitter.record.faults or node.id.startswith("__")
        if is_global or is_excused or not is_top_level:
            return ANY
        where = " here in TorchScript" * is_local
        return emitter.fail("undefined", node, f"`{node.id}` is not defined{where}")
    may_be_hidden = function.node.decorators and node.id in function.module.bindings
    if may_be_hidden and (decorator := hiding_decorator(function, node.id)):
        message = f"TorchScript cannot see `{node.id}` from a function under `@{decorator}`"
        return emitter.fail("hidden", node, message)
    if isinstance(symbol, External) and library.kind(symbol.name) in _CONSTANT_KINDS:
        return python_value(emitter, node)
    return symbol


def python_value(emitter: "Emitter", node: tree.Expr) -> Type:
    message = (
        f"`{emitter.text(node)}` is a Python value from "
        "outside the function, which TorchScript cannot read"
    )
    return emitter.fail("global", node, message, node)


def select(emitter: "Emitter", node: tree.Expr, owner: Sugared, attr: str) -> Sugared:
    """`node` is the whole access, of the attribute `attr` of `owner`."""
    match owner:
        case ModuleType():
            return _of_module(emitter, node, owner, attr)
        case External():
            return _of_external(emitter, node, owner, attr)
        case Module():
            member = owner.member(attr)
            return (
                _module_constant(emitter, member) if isinstance(member, Variable) else member or ANY
            )
        case Class():
            method = owner.member(attr)
            if isinstance(method, Function) and method.has_receiver and owner.is_module:
                message = f"TorchScript cannot reach `{attr}` through the class `{owner.name}`"
                return emitter.fail("super", node, message)
            return instances_of(owner) if is_enum(owner) else method or ANY
        case Variable():
            is_plain = type_of(emitter.compiler.constants.value_of(owner)) is not ANY
            return python_value(emitter, getattr(node, "value", node)) if is_plain else ANY
    subject = node.value if isinstance(node, tree.Attribute) else node
    type_ = stored(emitter.as_type(subject, owner))
    found = _of_value(emitter, node, type_, attr)
    if found is None:
        if type_ == TENSOR and _may_be_newer(emitter, TENSOR.name, attr):
            return ANY
        message = (
            f"`{emitter.text(subject)}` is `{spell(type_)}`, which has no `{attr}` in TorchScript"
        )
        return emitter.fail("attribute", node, message, subject, type_)
    return found


def has(owner: ModuleType, attr: str) -> bool | None:
    found = owner.attributes.get(attr)
    if found is not None:
        return not isinstance(found, Unconvertible)
    if isinstance(owner.cls, Class) and isinstance(owner.cls.member(attr), Function):
        return True
    return False if owner.exact else None


def assign(
    emitter: "Emitter", target: tree.Attribute, value: Type, source: tree.Node | None
) -> None:
    owner, attr = emitter.emit(target.value), target.attr
    if not isinstance(owner, ModuleType):
        type_ = emitter.as_type(target.value, owner)
        if type_ == TENSOR:
            emitter.fail("attribute", target, f"TorchScript cannot set `{attr}` on a tensor")
        return
    if not owner.torch_classes and emitter.function.name == "__init__":
        owner.attributes.setdefault(attr, stored(value))
    current = owner.attributes.get(attr)
    if isinstance(current, Const):
        emitter.fail("attribute", target, f"`{attr}` is a constant, so it cannot be assigned")
    elif current is None or isinstance(current, Unconvertible):
        if not (isinstance(owner.cls, Class) and isinstance(owner.cls.member(attr), Function)):
            _missing(emitter, target, owner, attr)
    elif not passes(value, expected := emitter.as_type(target, current)):
        emitter.saw_absence |= expected == NONE
        message = (
            f"`{attr}` is `{spell(expected)}` after `__init__`, "
            f"so it cannot become `{spell(stored(value))}`"
        )
        emitter.fail(
            "attribute", target, message, source, stored(value), expected, owner.sites.get(attr)
        )
    else:
        emitter.saw_unknown |= current is ANY
        if value == TENSOR and converted(value, expected) != TENSOR:
            emitter.record.narrowings.append((target, expected))


def _of_module(emitter: "Emitter", node: tree.Expr, owner: ModuleType, attr: str) -> Sugared:
    if attr.startswith("__") and not attr.endswith("__"):
        message = f"Python renames the private `{attr}`, so TorchScript does not find it"
        return emitter.fail("attribute", node, message)
    found = owner.attributes.get(attr)
    if found is not None and not isinstance(found, Unconvertible):
        emitter.saw_absence |= found == NONE or (isinstance(found, Const) and found.value is None)
        return found
    member = _class_member(owner, attr) if found is None else None
    if isinstance(member, Function):
        if member.owner and attr in member.owner.replaced_members:
            return ANY
        if "builtins.property" in member.decorators:
            assert isinstance(owner.cls, Class)
            unused = unused_properties(owner.cls)
            if attr in unused.names and unused.is_whole:
                message = f"`{attr}` is in `__jit_unused_properties__`, so TorchScript lacks it"
                return emitter.fail("attribute", node, message)
            if not unused.is_whole:
                return ANY
            return emitter.call_method(Method(owner, member), node)
        return Method(owner, member) if member.has_receiver else member
    if isinstance(member, External):
        return _torch_method(emitter, node, owner, attr) if owner.torch_classes else ANY
    if attr == "__class__":
        return emitter.fail("attribute", node, "TorchScript has no `__class__`")
    if isinstance(member, Variable) and member.value is not None:
        message = (
            f"`{attr}` is an attribute of the class `{owner.name}`, which TorchScript does not see"
        )
        if owner.exact and type_of(emitter.compiler.constants.value_of(member)) is not ANY:
            return emitter.fail(
                "attribute", node, message, declaration=Site(member.scope, member.statements[0])
            )
        return ANY
    return ANY if member else _missing(emitter, node, owner, attr)


def _class_member(owner: ModuleType, attr: str) -> Symbol | None:
    if isinstance(owner.cls, External):
        is_defined = any(library.has_member(cls, attr) for cls in owner.torch_classes)
        return owner.cls.member(attr) if is_defined else None
    return owner.cls.member(attr) if owner.cls else None


def _missing(emitter: "Emitter", node: tree.Expr, owner: ModuleType, attr: str) -> Type:
    found = owner.attributes.get(attr)
    emitter.saw_absence |= found is None
    if isinstance(found, Unconvertible):
        message = f"`{attr}` is {found.description}, which TorchScript cannot make an attribute of"
        actual, origin = MODULE if found.holds_modules else ANY, owner.sites.get(attr)
        return emitter.fail("attribute", node, message, actual=actual, declaration=origin)
    if not owner.exact:
        return ANY
    setters = assigned_later(owner.cls).get(attr, []) if isinstance(owner.cls, Class) else []
    may_be_set = (
        any(method not in owner.methods for method in setters) and emitter.function not in setters
    )
    before = len(emitter.record.faults)
    emitter.fail("attribute", node, f"`{owner.name}` has no attribute `{attr}` after `__init__`")
    for fault in emitter.record.faults[before:]:
        fault.is_doubtful |= may_be_set
    return ANY


def _torch_method(emitter: "Emitter", node: tree.Expr, owner: ModuleType, attr: str) -> Sugared:
    if attr == "forward":
        return owner
    members = owner.members
    if attr in ("children", "named_children"):
        members = {n: a for n, a in owner.attributes.items() if isinstance(a, ModuleType)}
    if members is not None and attr in ("keys", "values", "items", "children", "named_children"):
        pairs = [Unrolled((STR, member)) for member in members.values()]
        is_paired = attr in ("items", "named_children")
        items = [pair if is_paired else pair.items[attr != "keys"] for pair in pairs]
        return Gives(Unrolled(tuple(items), owner.exact))
    layer = library.layer(owner.torch_classes[0])
    if layer and attr in layer.methods:
        return Builtin(attr, layer.methods[attr])
    is_unrolled = attr in ("modules", "named_modules", "named_buffers", "named_parameters")
    is_general = library.has_member("torch.nn.Module", attr) and attr[0] != "_"
    if (is_general and not is_unrolled) or attr in PYTHON_METHODS:
        return emitter.fail("python-call", node, f"torch's method `{attr}` cannot be scripted")
    return ANY


def _of_external(emitter: "Emitter", node: tree.Expr, owner: External, attr: str) -> Sugared:
    if owner.name == TENSOR.name:
        message = f"TorchScript cannot reach `{attr}` through the class `Tensor`"
        return emitter.fail("python-call", node, message)
    member = owner.member(attr)
    kind = library.kind(member.name)
    if kind in _CONSTANT_KINDS:
        return Const(_CONSTANT_KINDS[kind], ANY)
    if member.name == "typing.TYPE_CHECKING":
        return Const(BOOL, False)
    if member.name in ("numpy.pi", "numpy.e", "numpy.inf", "numpy.nan"):
        return Const(FLOAT, ANY)
    is_listed = library.kind(owner.name) == "namespace" and member.name == f"{owner.name}.{attr}"
    is_missing = kind is None and is_listed and attr[0] != "_" and owner.name.startswith("torch")
    if is_missing and not _may_be_newer(emitter, owner.name, attr):
        return emitter.fail(
            "attribute", node, f"torch {library.torch_version()} has no `{member.name}`"
        )
    return member


def _may_be_newer(emitter: "Emitter", owner: str, attr: str) -> bool:
    return may_be_newer(emitter.function.module, attr, library.members(owner))


def _module_constant(emitter: "Emitter", variable: Variable) -> Sugared:
    """As an attribute of its module, a global number or string is a constant."""
    value = emitter.compiler.constants.value_of(variable)
    type_ = type_of(value)
    if type_ in CONSTANT_TYPES.values():
        return Const(type_, value if isinstance(value, bool | int | str) else ANY)
    return variable if isinstance(value, Items) and value.kind == "list" else ANY


def _of_value(emitter: "Emitter", node: tree.Expr, type_: Type, attr: str) -> Sugared | None:
    if type_ is ANY and attr == "tolist":
        type_ = TENSOR  # nothing else has it
    if type_ is ANY or type_ in (MODULE, GENERATOR, ANY_LIST):
        return ANY
    if type_ == TENSOR:
        if found := library.tensor_attribute(attr):
            return found
        if attr in TENSOR_CASTS:
            return Gives(TENSOR)
        if attr in ("type", "tolist"):
            return External(f"torch.Tensor.{attr}")
    if type_ == DEVICE and attr in _DEVICE_ATTRIBUTES:
        return _DEVICE_ATTRIBUTES[attr]
    cls = class_of(type_)
    if isinstance(type_, TupleType):
        names = list(record_fields(cls)) if cls else result_fields(type_)
        if attr in names:
            return type_.items[names.index(attr)]
    elif cls is not None:
        if is_enum(cls):
            return STR if attr == "name" else ANY if attr == "value" else None
        return _of_module(emitter, node, emitter.compiler.script_class(cls), attr)
    overloads = schemas(f"aten::{attr}")
    receivers = (a.type for schema in overloads for a in schema.arguments if a.name == "self")
    if any(_may_receive(formal, type_) for formal in receivers):
        return Builtin(attr, overloads, type_)
    is_foreign = (
        isinstance(type_, Instance)
        and type_.name.startswith("torch.")
        and type_ not in (TENSOR, DEVICE)
    )
    return ANY if is_foreign else None


def _may_receive(formal: Type, actual: Type) -> bool:
    if isinstance(formal, Instance) and isinstance(actual, Instance):
        return (
            formal.name == actual.name or formal.name.startswith(VARIABLE) or fits(actual, formal)
        )
    return fits(actual, formal)
