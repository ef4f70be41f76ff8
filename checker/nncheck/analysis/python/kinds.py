"""What kind of thing a value is: a tensor, a module, a sequence, an instance of some class."""

from typing import TypeGuard

from nncheck.analysis.names.annotations import CALLABLE, SEQUENCE, class_of, container
from nncheck.analysis.names.scopes import Class, External, Function, Module
from nncheck.analysis.python.values import (
    CONSTANT_TYPES,
    Closure,
    Constant,
    Items,
    Member,
    Object,
    OneOf,
    Partial,
    Table,
    Tracked,
    Value,
    known_of,
    options,
    type_of,
)
from nncheck.facts import library
from nncheck.facts.script_types import DEVICE, DICT, DTYPE, LIST, TUPLE, held
from nncheck.types import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    NEVER,
    NONE,
    TENSOR,
    Instance,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    alternatives,
)

DEFINITIONS = (Class, Function, External, Module)
NUMBERS = (BOOL, INT, FLOAT)
LOGGER, PATTERN = Instance("logging.Logger"), Instance("re.Pattern")
_INERT = frozenset({*CONSTANT_TYPES.values(), COMPLEX, DEVICE, DTYPE, LOGGER, PATTERN})


def is_constant(value: Value) -> TypeGuard[Constant]:
    return type(value) in CONSTANT_TYPES


def is_set_of_constants(values: list[Value]) -> bool:
    """Whether a set of them has them all, in some order."""
    return all(map(is_constant, values)) and len(set(values)) == len(values)


def is_tensor(value: Value) -> bool:
    value = known_of(value)
    return isinstance(value, Instance) and TENSOR.name in (value.name, *value.ancestors)


def is_module(value: Value) -> bool:
    value = known_of(value)
    if isinstance(value, Instance):
        return "torch.nn.Module" in (value.name, *value.ancestors)
    return isinstance(value, Object) and value.is_module


def is_callable(value: Value) -> bool:
    value = known_of(value)
    if isinstance(value, Instance):
        return value.name in (CALLABLE, "builtins.type")
    return isinstance(value, Class | Function | Closure | Partial)


def is_sequence(value: Value) -> bool:
    for option in options(value):
        name = getattr(option.known, "name", "") if isinstance(option, Tracked) else ""
        if name in (LIST, TUPLE, SEQUENCE) or isinstance(known_of(option), Items | TupleType):
            return True
    return False


def is_inert(value: Value) -> bool:
    """Whether it can neither change nor hold a tensor."""
    if value is ANY or value is TENSOR:  # most are
        return False
    match value:
        case Instance(name=name, arguments=parts):
            is_fixed = name in (TUPLE, SEQUENCE) and bool(parts)
            return value in _INERT or (is_fixed and all(map(is_inert, parts)))
        case Items(kind="tuple", values=held) | OneOf(values=held):
            return all(map(is_inert, held))
        case TupleType(items=items) | UnionType(items=items):
            return all(map(is_inert, items))
        case Partial(callee=callee, arguments=given):
            return all(map(is_inert, (callee, *given.positional, *given.named.values())))
    return is_constant(value) or isinstance(value, (*DEFINITIONS, LiteralType))


def is_container(value: Object) -> bool:
    return not library.LIST_CONTAINERS.isdisjoint(value.torch_classes) or is_dict_container(value)


def is_dict_container(value: Value) -> bool:
    return isinstance(value, Object) and not library.DICT_CONTAINERS.isdisjoint(value.torch_classes)


def children(value: Object) -> dict[str, Value]:
    """The members of a container of modules or parameters."""
    attributes = value.state.attributes
    if isinstance(value.cls, External):
        return attributes
    return {name: item for name, item in attributes.items() if is_module(item) or name.isdigit()}


def as_items(value: Value) -> Items:
    """What going through a value gives."""
    match value:
        case Items():
            return value
        case Table():
            return Items("list", list(value.entries), value.exact)
        case TupleType(items):
            return Items("tuple", list(items), named=value)
        case Object() if is_container(value):
            members = children(value)
            listed: list[Value] = [*members] if is_dict_container(value) else [*members.values()]
            return Items("list", listed, value.state.exact)
        case Instance(name="torch.Tensor" | "builtins.str"):
            return Items("list", [value], exact=False)
    item = next((t[0] for name in (LIST, TUPLE, SEQUENCE, DICT) if (t := held(value, name))), ANY)
    return Items("tuple" if held(value, TUPLE) else "list", [ANY if item == NEVER else item], False)


def is_instance(value: Value, classes: Value) -> bool | None:
    value = known_of(value)
    if isinstance(value, UnionType | OneOf):
        cases = value.items if isinstance(value, UnionType) else value.values
        answers = {is_instance(option, classes) for option in cases}
        return answers.pop() if len(answers) == 1 else None
    if isinstance(classes, Items):
        answers = {is_instance(value, cls) for cls in classes.values}
        return True if True in answers else None if None in answers or not classes.exact else False
    if isinstance(value, Object) and isinstance(value.cls, Class) and isinstance(classes, Class):
        return classes in value.cls.mro or (None if None in value.cls.mro else False)
    if isinstance(classes, Class) and (own := class_of(type_of(value))) and classes in own.mro:
        return True
    if isinstance(classes, Class) and _is_foreign(value) and _is_nominal(classes):
        return False
    if isinstance(classes, External) and (found := _has_protocol(value, classes)) is not None:
        return found
    if is_callable(value) and isinstance(classes, External) and not isinstance(value, Instance):
        kinds = {"builtins.type": Class, "functools.partial": Partial}
        return isinstance(
            value,
            kinds.get(classes.name, (Function, Closure) if "Function" in classes.name else ()),
        )
    if isinstance(value, External) and isinstance(classes, External) and library.layer(value.name):
        return classes.name == "builtins.type"
    is_layer = isinstance(classes, External) and library.layer(classes.name) is not None
    if isinstance(value, Object) and is_layer and type_of(value) is not ANY:
        return any(External(name) == classes for name in value.torch_classes)
    answers = {_is_of_type(option, classes) for option in alternatives(type_of(value))}
    return answers.pop() if len(answers) == 1 else None


def _has_protocol(value: Value, cls: External) -> bool | None:
    """For functions, and for objects whose bases all have source."""
    name = cls.name.replace("typing.", "collections.abc.")
    if name == CALLABLE and isinstance(value, Class | Function | Closure | Partial):
        return True
    if not (isinstance(value, Object) and isinstance(value.cls, Class)):
        return None
    is_plain = all(isinstance(base, Class) for base in value.cls.mro) and not value.is_summary
    if is_plain and name == CALLABLE:
        return value.cls.member("__call__") is not None
    is_nominal = name in (SEQUENCE, "collections.abc.Mapping", LIST, TUPLE, DICT, "builtins.str")
    return False if is_plain and is_nominal else None


def _holds_no_builtin(cls: External) -> bool:
    """Whether no tensor and no plain Python value is its instance, as with `numpy.integer`."""
    package, _, name = cls.name.partition(".")
    return package in ("enum", "os", "pathlib") or (package == "numpy" and name.islower())


def _is_foreign(value: Value) -> bool:
    """Whether its very class is known, and is Python's or torch's."""
    if isinstance(value, Object):
        return isinstance(value.cls, External)
    return isinstance(value, Items | Table | Function | Closure | Partial | Member)


def _is_nominal(cls: Class) -> bool:
    """Whether only what inherits from a class is its instance, and that is no builtin container."""
    bases = [base for base in cls.mro if isinstance(base, Class)]
    is_plain = len(bases) == len(cls.mro) and not any(base.node.keywords for base in bases)
    return cls.is_module or is_plain


def _is_of_type(type_: Type, cls: Value) -> bool | None:
    instance = type_.fallback if isinstance(type_, TupleType) else type_
    if isinstance(instance, Instance) and isinstance(cls, Class) and cls.is_module:
        is_data = instance.name in (LIST, TUPLE, DICT) or instance in CONSTANT_TYPES.values()
        return False if is_data or is_tensor(instance) else None
    if not isinstance(instance, Instance) or not isinstance(cls, External):
        return False if isinstance(cls, Class) and instance in CONSTANT_TYPES.values() else None
    name = cls.name.replace("typing.", "collections.abc.")
    if name in (instance.name, *instance.ancestors, *container(instance.name).ancestors):
        return True
    if name == "numbers.Integral" and instance.name.startswith("builtins."):
        return instance in (BOOL, INT)
    if name in ("numbers.Number", "numbers.Real") and instance.name.startswith("builtins."):
        return instance in NUMBERS
    is_final = instance.name.startswith("builtins.") or is_tensor(instance)
    is_plain = name.startswith(("builtins.", "torch.")) and not name.endswith(("Parameter", "Size"))
    is_plain |= _holds_no_builtin(cls) or name in ("functools.partial", "types.FunctionType")
    if name.startswith("collections.abc.") and instance in (*NUMBERS, NONE):
        return False
    if is_module(instance) and name.startswith("builtins."):
        return False
    return False if is_final and is_plain else None


def leaf_of(value: Value) -> Tracked | None:
    """That one of its alternatives about which the domain has facts."""
    return next((option for option in options(value) if isinstance(option, Tracked)), None)
