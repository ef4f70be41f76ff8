"""Hold seen types against resolved annotations, and say what is wrong."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from inspect import Parameter

from nncheck.runtime.annotations.declared import Declaration, DeclaredParameter
from nncheck.runtime.annotations.namespace import Namespace
from nncheck.runtime.annotations.resolve import Resolved, resolve
from nncheck.runtime.annotations.wrong_types import steady, wrong_types
from nncheck.runtime.fingerprint import Detail, detail_for
from nncheck.runtime.journal import Fault, Record, Skip
from nncheck.runtime.privacy import concealed, may_show
from nncheck.types import (
    ANY,
    FLOAT,
    INT,
    NONE,
    ArrayType,
    Instance,
    KeyedType,
    LiteralType,
    Sizes,
    TupleType,
    Type,
    alternatives,
    as_instance,
    is_subtype,
    spell,
    union,
    widen,
)

_GENERATOR_TYPES = re.compile(r"collections\.abc\.(Async)?(Generator|Iterator|Iterable)")
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


@dataclass(frozen=True, slots=True)
class Arguments:
    """The types of one call, one for each parameter. `defaulted` ones hold their default."""

    types: tuple[Type, ...]
    defaulted: frozenset[str] = frozenset()


class Contract:
    """What a function's annotations promise."""

    def __init__(
        self, subject: str, declaration: Declaration, namespace: Namespace, *, generator: bool
    ) -> None:
        self.subject = subject
        self.declaration = declaration
        self.parameters = [
            resolve(each.annotation, namespace) if each.annotation else None
            for each in declaration.parameters
        ]
        self.result = resolve(declaration.result, namespace) if declaration.result else None
        self.overloads = [
            Contract(subject, each, namespace, generator=generator)
            for each in declaration.overloads
        ]
        self._verb = "yielded" if generator else "returned"
        self._generator = generator

    @property
    def result_type(self) -> Type:
        declared = self.result.type if self.result else ANY
        return _yielded(declared) if self._generator else declared

    def annotations(self) -> Iterator[Resolved]:
        yield from filter(None, (*self.parameters, self.result))
        for overload in self.overloads:
            yield from overload.annotations()

    def argument_faults(self, arguments: Arguments, sizes: Sizes) -> Iterator[Fault]:
        sound = True
        for parameter, resolved, seen in zip(
            self.declaration.parameters, self.parameters, arguments.types, strict=True
        ):
            seen = _items(parameter, seen)
            if resolved and not is_subtype(seen, resolved.type, sizes):
                sound = False
                what = f"Parameter `{parameter.name}` of `{self.subject}`"
                yield mismatch("annotation-argument", what, resolved, "received", seen, sizes)
        if sound and self.overloads and not self._accepting(arguments):
            yield Fault(
                self.overloads[0].declaration.place,
                "annotation-overload",
                f"No overload of `{self.subject}` accepts the call `{self.spell_call(arguments)}`",
                "Add an overload for this call, or change the call.",
                seen=(self.spell_call(Arguments(tuple(map(steady, arguments.types)))),),
            )

    def result_faults(self, arguments: Arguments, seen: Type) -> Iterator[Fault]:
        sizes: Sizes = {}
        list(self.argument_faults(arguments, sizes))
        what = f"The result of `{self.subject}`"
        if self.result and not is_subtype(seen, self.result_type, sizes):
            yield mismatch("annotation-return", what, self.result, self._verb, seen, sizes)
            return
        # A value cannot show all that tells overloads apart, so any that accepts it may be right.
        accepting = self._accepting(arguments)
        if accepting and not any(is_subtype(seen, each.result_type) for each in accepting):
            assert accepting[0].result is not None
            what = f"The result of this overload of `{self.subject}`"
            yield mismatch("annotation-return", what, accepting[0].result, self._verb, seen, {})

    def spell_call(self, arguments: Arguments) -> str:
        shown = [
            f"{parameter.name}: {spell(concealed(seen))}"
            for parameter, seen in zip(self.declaration.parameters, arguments.types, strict=True)
            if parameter.name not in ("self", "cls")
            and (parameter.kind not in _VARIADIC or alternatives(_items(parameter, seen)))
        ]
        return f"{self.subject.rpartition('.')[2]}({', '.join(shown)})"

    def _accepting(self, arguments: Arguments) -> list["Contract"]:
        given = list(self._given(arguments)) if self.overloads else []
        return [overload for overload in self.overloads if overload._accepts(given)]

    def _given(self, arguments: Arguments) -> Iterator["_Given"]:
        for parameter, seen in zip(self.declaration.parameters, arguments.types, strict=True):
            if parameter.kind not in _VARIADIC:
                by_position = parameter.kind is not Parameter.KEYWORD_ONLY
                defaulted = parameter.name in arguments.defaulted
                yield _Given(parameter.name, seen, by_position, defaulted)
            elif isinstance(seen, TupleType):
                yield from (_Given("", item, True, False) for item in seen.items)
            elif isinstance(seen, KeyedType):
                yield from (_Given(key, item, False, False) for key, item in seen.fields)

    def _accepts(self, given: Sequence["_Given"]) -> bool:
        """Whether this overload takes the values that its implementation got."""
        own = self.declaration.parameters
        types = {
            parameter.name: resolved.type if resolved else ANY
            for parameter, resolved in zip(own, self.parameters, strict=True)
        }
        names = {each.name for each in given}
        unfilled = [each for each in own if each.kind not in _VARIADIC]
        for value in given:
            rest = Parameter.VAR_POSITIONAL if value.by_position else Parameter.VAR_KEYWORD
            candidates = [each for each in unfilled if each.name == value.name]
            if value.by_position:
                candidates += [
                    each
                    for each in unfilled
                    if each.kind is not Parameter.KEYWORD_ONLY and each.name not in names
                ]
            candidates += [each for each in own if each.kind is rest]
            taker = next(iter(candidates), None)
            if taker and is_subtype(value.type, types[taker.name]):
                unfilled = [each for each in unfilled if each is not taker]
            elif not value.defaulted:
                return False
        return all(each.has_default for each in unfilled)


@dataclass(frozen=True, slots=True)
class _Given:
    name: str
    type: Type
    by_position: bool
    defaulted: bool


def _items(parameter: DeclaredParameter, seen: Type) -> Type:
    """The annotation of `*args` or `**kwargs` is that of each item."""
    if parameter.kind in _VARIADIC and isinstance(seen, Instance | TupleType | KeyedType):
        return next(reversed(as_instance(seen).arguments), ANY)
    return seen


def _yielded(declared: Type) -> Type:
    return union(
        each.arguments[0]
        if isinstance(each, Instance) and each.arguments and _GENERATOR_TYPES.fullmatch(each.name)
        else ANY
        for each in alternatives(declared)
    )


def mismatch(
    code: str, what: str, resolved: Resolved, verb: str, seen: Type, sizes: Sizes
) -> Fault:
    annotation = resolved.annotation
    exact = seen if detail_for(resolved.type) != Detail() else widen(seen)
    shown = spell(concealed(exact))
    message = f"{what} is annotated `{annotation.text}`, but it {verb} `{shown}`"
    if shown in map(spell, alternatives(resolved.type)):
        message += ", another class of that name"
    elif isinstance(exact, LiteralType) and not may_show(exact.value):
        message += " of another value"
    if bound := [
        f"{name} = {', '.join(map(str, size))}"
        for name, size in sizes.items()
        if name.lstrip("*") in re.findall(r"\w+", annotation.text)
    ]:
        message += f" where {' and '.join(bound)}"
    hint = _remedy(resolved, seen)
    return Fault(annotation.place, code, message, hint, seen=wrong_types(exact, resolved.type))


def _remedy(resolved: Resolved, seen: Type) -> str:
    declared, text = resolved.type, resolved.annotation.text
    if seen == NONE:
        return f"Annotate it `{text} | None`, if None is meant to be allowed."
    if declared == INT and seen == FLOAT:
        return "Annotate it `float`, which allows an int too."
    match declared, seen:
        case TupleType((only,)), TupleType(items) if is_subtype(union(items), only):
            any_number = f"tuple[{spell(only)}, ...]"
            return f"`{text}` means exactly one item; for any number write `{any_number}`."
    if isinstance(seen, ArrayType) and isinstance(declared, ArrayType):
        return "Correct the dtype or the axes in the annotation, or the code that makes the value."
    return "Change the annotation so that it covers this value, or the code that makes the value."


def unresolved(resolved: Resolved, subject: str) -> Iterator[Record]:
    """A fault for a name that is nowhere, and a skip for what else is missing of an annotation."""
    annotation = resolved.annotation
    written = re.findall(r"\w+", annotation.text)
    what = f"annotation `{annotation.text}` of `{subject}`"
    for name in resolved.missing_names[:1]:
        if name in written and not resolved.namespace.binds(name):
            message = f"The {what} names `{name}`, which is not defined"
            hint = f"Import or define `{name}`, or correct its spelling."
            yield Fault(annotation.place, "annotation-unresolved", message, hint)
        else:
            yield Skip(annotation.place, what, f"`{name}` cannot be loaded at run time")
        return
    for noun in resolved.non_types[:1]:
        hint = "Write a class, such as `torch.Tensor`, or a form such as `tuple[Tensor, Tensor]`."
        message = f"The {what} has a {noun} where a type belongs"
        yield Fault(annotation.place, "annotation-unresolved", message, hint)
        return
    for problem in resolved.problems[:1]:
        yield Skip(annotation.place, what, f"it cannot be evaluated ({problem})")
