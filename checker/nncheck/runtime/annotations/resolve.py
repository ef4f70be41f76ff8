"""Turn an annotation into a type of the type model."""

import ast
import dataclasses
import re
import types
import typing
from dataclasses import dataclass, field
from typing import Any, get_args, get_origin

import typing_extensions
from typing_extensions import is_typeddict

from nncheck.facts.runtime import NAMES_FOR_TENSOR
from nncheck.runtime.annotations.declared import UNEVALUATED, Annotation
from nncheck.runtime.annotations.namespace import Namespace, Unknown
from nncheck.runtime.privacy import one_line
from nncheck.runtime.scope import home_of, own_annotations
from nncheck.types import (
    ANY,
    BOOL,
    NEVER,
    NONE,
    STR,
    TENSOR,
    ArrayType,
    Instance,
    KeyedType,
    TupleType,
    Type,
    instance_of,
    literal,
    qualified_name,
    union,
)

_QUALIFIERS = ("Annotated", "ClassVar", "Final", "NotRequired", "ReadOnly", "Required")
_PLAIN_FORMS: dict[str, Type] = {
    **dict.fromkeys(("Any", "ClassVar", "Final", "TypeAlias", "Unpack", "Concatenate"), ANY),
    **dict.fromkeys(("Never", "NoReturn"), NEVER),
    **dict.fromkeys(("TypeGuard", "TypeIs"), BOOL),
    "LiteralString": STR,
}
_FORM_NAMES = {
    id(getattr(module, name)): name
    for module in (typing, typing_extensions)
    for name in (*_QUALIFIERS, *_PLAIN_FORMS, "Literal", "Self", "Union")
    if hasattr(module, name)
}
_NEVER_TYPES = (tuple, list, types.FunctionType, types.BuiltinFunctionType, types.ModuleType)
# Real files inherit from none of these.
_STRUCTURAL_ONLY = (typing.IO, typing.TextIO, typing.BinaryIO)
# torch.jit's BroadcastingList2[int] evaluates to None, so it has to be known by its spelling.
_BROADCASTING = re.compile(r"(?:\w+\.)*BroadcastingList\d\[(\w+)\]")


@dataclass
class Resolved:
    """An annotation as a type. Each part that could not be resolved is Any, and is listed."""

    annotation: Annotation
    namespace: Namespace
    type: Type = ANY
    missing_names: list[str] = field(default_factory=list)
    non_types: list[str] = field(default_factory=list)
    """What the parts are that are certainly mistakes: "function" for `torch.tensor`."""
    problems: list[str] = field(default_factory=list)
    is_final: bool = False
    """Whether all that could be loaded for it has been."""

    @property
    def is_whole(self) -> bool:
        return not (self.missing_names or self.problems)

    @property
    def may_change(self) -> bool:
        return bool(self.missing_names) and not self.is_final


def resolve(annotation: Annotation, namespace: Namespace) -> Resolved:
    resolved = Resolved(annotation, namespace)
    value = annotation.value
    if value is UNEVALUATED or _BROADCASTING.search(annotation.text):
        value = _BROADCASTING.sub(r"(\1 | list[\1] | tuple[\1, ...])", annotation.text)
    resolved.type = _Converter(resolved, namespace).convert(value)
    return resolved


class _Converter:
    """Its methods take Any, since an annotation can be any object."""

    def __init__(self, resolved: Resolved, namespace: Namespace) -> None:
        self._resolved = resolved
        self._namespace = namespace
        self._open: list[object] = []
        self._expanding: list[object] = []
        self._given: dict[object, Type] = {}

    def convert(self, value: Any) -> Type:
        if any(value is outer or (type(value) is str and value == outer) for outer in self._open):
            return ANY  # a recursive alias
        self._open.append(value)
        try:
            return self._convert(value)
        except Exception as error:
            self._resolved.problems.append(one_line(error))
            return ANY
        finally:
            self._open.pop()

    def _convert(self, value: Any) -> Type:
        if value is None:
            return NONE
        if isinstance(value, typing.ForwardRef):
            return self.convert(value.__forward_arg__)
        if isinstance(value, str):
            comment = not isinstance(self._resolved.annotation.source, ast.expr)
            missing = self._resolved.missing_names.append
            text = f"tuple[{value}]" if value.startswith("*") else value
            evaluated = self._namespace.evaluate(text, missing, comment=comment)
            return self.convert(evaluated) if text is value else ANY
        origin, arguments = get_origin(value) or value, get_args(value)
        if form := _FORM_NAMES.get(id(origin)):
            return self._special_form(form, arguments)
        if origin is types.UnionType:
            return union(map(self.convert, arguments))
        if isinstance(value, typing.TypeVar):
            if value in self._given:
                return self._given[value]
            bounds = value.__constraints__ or (value.__bound__ or Any,)
            return union(map(self._convert_foreign, bounds))
        if isinstance(value, typing.NewType):
            return self.convert(value.__supertype__)
        if type(origin).__name__ == "TypeAliasType":
            return self._alias(origin, arguments)
        if isinstance(origin, typing.ParamSpec | typing.TypeVarTuple | dataclasses.InitVar):
            return ANY
        if isinstance(origin, type):
            return self._class(value, origin, arguments)
        if isinstance(value, _NEVER_TYPES):
            self._resolved.non_types.append("function" if callable(value) else type(value).__name__)
        raise TypeError(f"a value of class {type(value).__name__} is not a type")

    def _alias(self, alias: Any, arguments: tuple[Any, ...]) -> Type:
        """An alias from a `type` statement, with `arguments` for its parameters."""
        parameters = alias.__type_params__
        if not all(isinstance(each, typing.TypeVar) for each in parameters):
            arguments = ()  # they do not pair off
        outer, given = (
            self._given,
            dict(zip(parameters, map(self.convert, arguments), strict=False)),
        )
        if alias in self._expanding:
            return ANY
        self._given = given
        self._expanding.append(alias)
        try:
            return self.convert(alias.__value__)
        finally:
            self._given = outer
            self._expanding.pop()

    def _convert_foreign(self, value: Any) -> Type:
        """A part that may have been written in another file, where it has other names in reach."""
        apart = Resolved(self._resolved.annotation, self._namespace)
        return _Converter(apart, self._namespace).convert(value)

    def _special_form(self, form: str, arguments: tuple[Any, ...]) -> Type:
        match form:
            case "Union":
                return union(map(self.convert, arguments))
            case "Literal" if Unknown in arguments:
                return ANY
            case "Literal":
                return union(NONE if each is None else literal(each) for each in arguments)
            case "Self":
                return instance_of(self._namespace.owner or object)
            case _ if form in _QUALIFIERS and arguments:
                return self.convert(arguments[0])
        return _PLAIN_FORMS.get(form, ANY)

    def _class(self, value: Any, cls: type, arguments: tuple[Any, ...]) -> Type:
        if cls is Unknown or cls in _STRUCTURAL_ONLY:
            return ANY
        if qualified_name(cls) in NAMES_FOR_TENSOR:
            return TENSOR
        if type(cls).__module__.startswith("jaxtyping") and hasattr(cls, "dim_str"):
            return self._array(cls)
        if is_typeddict(cls):
            return self._typed_dict(cls)
        if cls is tuple and hasattr(value, "__args__"):
            return self._tuple(arguments)
        if cls.__name__ == "Callable" or not cls.__module__.startswith(("builtins", "collections")):
            return instance_of(cls)  # a value does not show the arguments of other generic classes
        return instance_of(cls, *map(self.convert, arguments))

    def _tuple(self, arguments: tuple[Any, ...]) -> Type:
        if any(
            getattr(each, "__unpacked__", False) is True
            or _FORM_NAMES.get(id(get_origin(each))) == "Unpack"
            for each in arguments
        ):
            return instance_of(tuple)
        if arguments[-1:] == (...,):
            return instance_of(tuple, self.convert(arguments[0]))
        return TupleType(tuple(map(self.convert, arguments)))

    def _array(self, annotation: Any) -> Type:
        array = self.convert(annotation.array_type)
        named = isinstance(annotation.dtypes, tuple)
        return ArrayType(
            array if isinstance(array, Instance) else instance_of(object),
            frozenset(map(str, annotation.dtypes)) if named else frozenset(),
            tuple(annotation.dim_str.split()),
        )

    def _typed_dict(self, cls: Any) -> Type:
        outer, home, written = self._namespace, home_of(cls), own_annotations(cls)
        if home and home is not outer.home:
            self._namespace = Namespace(home, home.get("__file__", ""), cls.__qualname__)
            self._namespace.may_import = outer.may_import
        try:
            fields = tuple((key, self.convert(each)) for key, each in written.items())
        finally:
            self._namespace = outer
        # With postponed annotations the class itself cannot see NotRequired.
        marked = {key for key, each in written.items() if "NotRequired" in repr(each)}
        return KeyedType(fields, instance_of(dict), cls.__optional_keys__ | marked)
