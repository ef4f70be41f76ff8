"""Python's operators, on values that are partly known."""

import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeGuard

from nncheck.analysis.names.annotations import SEQUENCE, container
from nncheck.analysis.names.scopes import Class, External, Function, Module
from nncheck.analysis.python.values import (
    CONSTANT_TYPES,
    Closure,
    Constant,
    Items,
    Object,
    OneOf,
    Partial,
    Table,
    Value,
    as_items,
    children,
    either,
    is_callable,
    is_container,
    is_module,
    type_of,
    widened,
)
from nncheck.facts import library
from nncheck.facts.script_types import DICT, LIST, TUPLE, held
from nncheck.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    NONE,
    STR,
    TENSOR,
    Instance,
    TupleType,
    Type,
    UnionType,
    alternatives,
    union,
)

LONGEST = 32
"""Of a longer sequence only samples are kept."""
_MOST_ROUNDS = 6
_ARITHMETIC: dict[str, Callable[[Any, Any], Constant]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv,
    "//": operator.floordiv, "%": operator.mod,
}  # fmt: skip
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "is": operator.is_, "is not": operator.is_not,
    "in": lambda part, whole: part in whole, "not in": lambda part, whole: part not in whole,
}  # fmt: skip
_NUMBERS = (BOOL, INT, FLOAT)
_DEFINITIONS = (Class, Function, External, Module)


def is_constant(value: Value) -> TypeGuard[Constant]:
    return type(value) in CONSTANT_TYPES


def is_tensor(value: Value) -> bool:
    return isinstance(value, Instance) and TENSOR.name in (value.name, *value.ancestors)


def truth(value: Value) -> bool | None:
    if is_constant(value):
        return bool(value)
    match value:
        case Items(exact=True):
            return bool(value.values)
        case Table(exact=True):
            return bool(value.entries)
        case OneOf():
            truths = set(map(truth, value.values))
            return truths.pop() if len(truths) == 1 else None
        case Object() if is_container(value):
            return None
    return True if is_callable(value) or is_module(value) or isinstance(value, External) else None


def binary(left: Value, op: str, right: Value) -> Value:
    if isinstance(left, int | float) and isinstance(right, int | float) and op in _ARITHMETIC:
        with suppress(ArithmeticError):
            result = _ARITHMETIC[op](left, right)
            return (
                result if isinstance(result, int | float) and abs(result) < 1e9 else widened(result)
            )
    if isinstance(left, str) and isinstance(right, str) and op == "+" and len(left) < 200:
        return left + right
    if op == "*" and isinstance(right, Items):
        left, right = right, left
    if isinstance(left, Items | TupleType):
        return _sequence(as_items(left), op, right)
    one, other = type_of(left), type_of(right)
    if is_tensor(one) or is_tensor(other):
        return TENSOR
    if one in _NUMBERS and other in _NUMBERS:
        if op == "**" and FLOAT not in (one, other):
            return ANY if not isinstance(right, int) else INT if right >= 0 else FLOAT
        if op in "&|^" and one == other:
            return one
        return FLOAT if op == "/" or FLOAT in (one, other) else INT
    return STR if one == STR and op in "+%*" else ANY


def _sequence(left: Items, op: str, right: Value) -> Value:
    if op == "+" and isinstance(right, Items | TupleType | Instance):
        more = as_items(right)
        return bounded(Items(left.kind, left.values + more.values, left.exact and more.exact))
    if op == "*" and isinstance(right, int) and right <= LONGEST:
        return bounded(Items(left.kind, left.values * right, left.exact))
    return Items(left.kind, list(left.values), exact=False) if op == "*" else ANY


def bounded(items: Items) -> Items:
    if len(items.values) > LONGEST:
        del items.values[LONGEST:]
        items.exact = False
    return items


def sampled(items: Items) -> Items:
    """The items that a loop is followed for: all of a short sequence, else its ends."""
    if len(items.values) <= _MOST_ROUNDS:
        return Items(items.kind, list(items.values), items.exact)
    if all(isinstance(value, str) for value in items.values):
        return Items(items.kind, list(items.values), items.exact)  # likely names of attributes
    return Items(items.kind, [*items.values[:2], items.values[-1]], exact=False)


def compare(left: Value, op: str, right: Value) -> Value:
    """True or False where it is known, else the type of the result."""
    if is_constant(left) and is_constant(right):
        with suppress(TypeError):
            return _COMPARISONS[op](left, right)
    if op in ("in", "not in"):
        found = _contains(right, left)
        return BOOL if found is None else found == (op == "in")
    if op in ("is", "is not", "==", "!="):
        same = _same(left, right)
        if same is not None:
            return same == (op in ("is", "=="))
    if "is" in op:
        return BOOL
    if is_tensor(left) or is_tensor(right):
        return TENSOR
    return ANY if ANY in (type_of(left), type_of(right)) else BOOL


def _same(left: Value, right: Value) -> bool | None:
    if is_constant(left) and is_constant(right):
        return left == right
    if isinstance(left, _DEFINITIONS) and isinstance(right, _DEFINITIONS):
        return left == right
    if left is None or right is None:
        other = right if left is None else left
        if isinstance(other, (*_DEFINITIONS, Closure, Partial, Object)):
            return False
        return None if {NONE, ANY} & alternatives(type_of(other)) else False
    return None


def _contains(whole: Value, part: Value) -> bool | None:
    if not isinstance(whole, Items | Table):
        return None
    items = as_items(whole)
    answers = {_same(part, item) for item in items.values}
    return True if True in answers else False if items.exact and None not in answers else None


def any_item(items: Items) -> Value:
    """Some one of the items. It is not known which, so no path is sure to give any of them."""
    found = either(map(widened, items.values))
    if not isinstance(found, OneOf):
        return found
    return items.values[0] if all(map(is_module, items.values)) else type_of(found)


def item(owner: Value, key: Value) -> Value:
    if isinstance(owner, Object) and is_container(owner):
        if isinstance(key, str) or not library.DICT_CONTAINERS.isdisjoint(owner.torch_classes):
            owner = Table.of(children(owner))
    elif is_tensor(owner):
        return TENSOR
    elif type_of(owner) == STR:
        return STR
    elif not isinstance(owner, Items | Table | TupleType):
        found = held(owner, DICT)[1:] or held(owner, LIST) or held(owner, TUPLE)
        return (found or held(owner, SEQUENCE) or (ANY,))[0] if type_of(key) in (INT, STR) else ANY
    if isinstance(owner, Table):
        if is_constant(key) or not owner.exact:
            return owner.entries.get(key, ANY) if is_constant(key) else ANY
        return any_item(Items("list", list(owner.entries.values())))
    items = as_items(owner)
    if isinstance(key, int) and items.exact:
        return items.values[key] if -len(items.values) <= key < len(items.values) else ANY
    return any_item(items)


def sliced(owner: Value, bounds: Sequence[Value]) -> Value:
    if isinstance(owner, Instance | str):
        return TENSOR if is_tensor(owner) else widened(owner)
    if not isinstance(owner, Items | TupleType):
        return ANY
    items = as_items(owner)
    known = [bound for bound in bounds if bound is None or isinstance(bound, int)]
    if items.exact and len(known) == len(bounds):
        with suppress(ValueError):
            return Items(items.kind, items.values[slice(*known)])
    return Items(items.kind, list(items.values), exact=False)


def acyclic(owner: Value, value: Value) -> Value:
    """A value to put in a container: unknown, if the container would then hold itself."""
    seen, pending = set(), [value]
    for part in pending:
        if part is owner:
            return ANY
        if isinstance(part, Items | Table | OneOf) and part not in seen:
            seen.add(part)
            pending += part.entries.values() if isinstance(part, Table) else part.values
    return value


def store(table: Table, key: Value, value: Value) -> None:
    value = acyclic(table, value)
    if is_constant(key):
        table.entries[key] = value
        return
    table.exact = False
    if is_module(value):  # a container may be built from it, and that needs samples
        table.entries[f"?{len(table.entries)}"] = value


def update(table: Table, source: Value) -> None:
    """Add the entries of a dict or a sequence of pairs."""
    if isinstance(source, Table):
        table.entries |= {key: acyclic(table, value) for key, value in source.entries.items()}
        table.exact &= source.exact
        return
    pairs = source if isinstance(source, Items) else Items("list", [], exact=False)
    table.exact &= pairs.exact
    for pair in pairs.values:
        store(table, item(pair, 0), item(pair, 1))


def disturb(value: Value) -> None:
    """Note that a value was changed in a way that is not known."""
    if isinstance(value, Items | Table) and not value.is_shared:
        value.exact = isinstance(value, Items) and value.kind == "tuple" and value.exact
    elif isinstance(value, Object) and value.built is not None:
        value.built.exact = False


def is_instance(value: Value, classes: Value) -> bool | None:
    if isinstance(value, UnionType):
        answers = {is_instance(option, classes) for option in value.items}
        return answers.pop() if len(answers) == 1 else None
    if isinstance(classes, Items):
        answers = {is_instance(value, cls) for cls in classes.values}
        return True if True in answers else None if None in answers else False
    if isinstance(value, Object) and isinstance(value.cls, Class) and isinstance(classes, Class):
        return classes in value.cls.mro or (None if None in value.cls.mro else False)
    if isinstance(classes, Class) and _is_foreign(value) and _is_nominal(classes):
        return False
    if is_callable(value) and isinstance(classes, External) and not isinstance(value, Instance):
        kinds = {"builtins.type": Class, "functools.partial": Partial}
        return isinstance(
            value,
            kinds.get(classes.name, (Function, Closure) if "Function" in classes.name else ()),
        )
    if isinstance(value, External) and isinstance(classes, External) and library.layer(value.name):
        return classes.name == "builtins.type"
    answers = {_is_of_type(option, classes) for option in alternatives(type_of(value))}
    return answers.pop() if len(answers) == 1 else None


def _holds_no_builtin(cls: External) -> bool:
    """Whether no tensor and no plain Python value is its instance, as with `numpy.integer`."""
    package, _, name = cls.name.partition(".")
    return package in ("enum", "os", "pathlib") or (package == "numpy" and name.islower())


def _is_foreign(value: Value) -> bool:
    """Whether its very class is known, and is Python's or torch's."""
    if isinstance(value, Object):
        return isinstance(value.cls, External)
    return isinstance(value, Items | Table | Function | Closure | Partial)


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
    if name in ("numbers.Number", "numbers.Real") and instance.name.startswith("builtins."):
        return instance in _NUMBERS
    is_final = instance.name.startswith("builtins.") or is_tensor(instance)
    is_plain = name.startswith(("builtins.", "torch.")) and not name.endswith(("Parameter", "Size"))
    is_plain |= _holds_no_builtin(cls)
    if name.startswith("collections.abc.") and instance in (*_NUMBERS, NONE):
        return False
    if is_module(instance) and name.startswith("builtins."):
        return False
    return False if is_final and is_plain else None


def soft_join(values: Sequence[Value]) -> Value:
    """One of these, without the claim that each occurs."""
    joined = either(values)
    return union(map(type_of, values)) if isinstance(joined, OneOf) else joined
