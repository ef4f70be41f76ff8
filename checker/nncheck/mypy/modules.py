"""Small questions about mypy's view of a module class, shared by the callbacks."""

from collections.abc import Iterable

from mypy.checker import TypeChecker
from mypy.nodes import CallExpr, Expression, NameExpr, RefExpr, TypeInfo
from mypy.plugin import CheckerPluginInterface
from mypy.subtypes import find_member
from mypy.types import (
    AnyType,
    CallableType,
    FunctionLike,
    Instance,
    NoneType,
    ProperType,
    Type,
    TypeOfAny,
    TypeVarType,
    flatten_nested_unions,
    get_proper_type,
    get_proper_types,
)

from nncheck.facts.names import FRAMEWORKS, Framework

UNKNOWN = AnyType(TypeOfAny.special_form)


def checker_of(api: CheckerPluginInterface) -> TypeChecker:
    assert isinstance(api, TypeChecker)
    return api


def framework_of(info: TypeInfo) -> Framework | None:
    """The library whose Module the class derives from."""
    for framework in FRAMEWORKS:
        if info.has_base(framework.module):
            return framework
    return None


def constructed_class(value: Expression | None) -> TypeInfo | None:
    """The module class that the expression calls by name."""
    match value:
        case CallExpr(callee=RefExpr(node=TypeInfo() as info)) if framework_of(info):
            return info
    return None


def belongs_to(framework: Framework, info: TypeInfo) -> bool:
    return info.module_name.partition(".")[0] == framework.package


def instance_of(typ: Type | None) -> Instance | None:
    """The type as an instance of one class, looking through `Self` and other type variables."""
    proper = get_proper_type(typ)
    if isinstance(proper, TypeVarType):
        return instance_of(proper.upper_bound)
    return proper if isinstance(proper, Instance) else None


def class_named(checker: TypeChecker, fullname: str) -> Instance:
    module, _, name = fullname.rpartition(".")
    info = checker.modules[module].names[name].node
    assert isinstance(info, TypeInfo)
    return Instance(info, [UNKNOWN] * len(info.type_vars))


def alternatives(types: Iterable[Type]) -> list[ProperType]:
    """The types, with each union taken apart."""
    return get_proper_types(flatten_nested_unions(list(types)))


def without_none(types: Iterable[Type]) -> list[ProperType]:
    return [item for item in alternatives(types) if not isinstance(item, NoneType)]


def may_be_none(typ: Type) -> bool:
    return any(isinstance(each, NoneType) for each in alternatives([typ]))


def is_known(typ: Type) -> bool:
    return not isinstance(get_proper_type(typ), AnyType)


def signatures(typ: Type, member: str) -> list[CallableType]:
    """Each overload of a method, or none where its type is unknown."""
    instance = instance_of(typ)
    method = get_proper_type(find_member(member, instance, typ)) if instance else None
    return method.items if isinstance(method, FunctionLike) else []


def literal_flag(argument: Expression) -> bool | None:
    if isinstance(argument, NameExpr):
        return {"builtins.True": True, "builtins.False": False}.get(argument.fullname)
    return None
