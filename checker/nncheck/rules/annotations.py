"""annotation-argument, -return and -attribute: a value contradicts an annotation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nncheck.analysis.annotations import declared
from nncheck.analysis.contradiction import contradicting
from nncheck.analysis.eager.frame import Frame
from nncheck.analysis.eager.interpreter import Observer
from nncheck.analysis.eager.operations import is_constant
from nncheck.analysis.instances import Builder
from nncheck.analysis.matching import without_none
from nncheck.analysis.scopes import Class, Function, Scope
from nncheck.analysis.values import TYPES, Arguments, Items, Object, OneOf, Site, Value, type_of
from nncheck.facts.script_limits import UNCOMPILED
from nncheck.facts.script_types import TUPLE, held, optional
from nncheck.rules import fixes
from nncheck.rules.base import Analysis, Detection, Unit, is_module_code
from nncheck.rules.outcome import Fix
from nncheck.rules.trials import keeps_compiling
from nncheck.source import tree
from nncheck.types import (
    ANY,
    FLOAT,
    INT,
    NONE,
    TENSOR,
    Instance,
    LiteralType,
    TupleType,
    Type,
    alternatives,
    spell,
    union,
)


@dataclass
class _Clash:
    """The values that contradict one annotation. `verb` links what is annotated to them."""

    code: str
    subject: str
    promised: Type
    seen: dict[Site, tuple[str, Type]] = field(default_factory=dict)
    is_sure: bool = False
    """Whether one of them is written out, and not only declared by another annotation."""


class _Watcher(Observer):
    def __init__(self) -> None:
        self.clashes: dict[Site, _Clash] = {}
        self.function: Function | None = None
        self.may_be_misled = False
        """Whether a value that clashes may have its type from an annotation."""
        self.results: dict[Function, list[Type]] = {}

    def hold(
        self, annotation: Site, code: str, subject: str, value: Value, site: Site, verb: str
    ) -> None:
        scope, node = annotation
        assert isinstance(node, tree.Expr)
        promised = declared(scope.annotation_scope, node)
        is_compilable = isinstance(scope, Function) and scope.name != "__init__"
        if wrong := contradicting(value, promised, tuple_is_list=is_compilable):
            clash = self.clashes.setdefault(annotation, _Clash(code, subject, promised))
            clash.seen.setdefault(site, (verb, wrong))
            self.may_be_misled |= not _is_literal(value)
            clash.is_sure |= not isinstance(value, (*TYPES, OneOf)) or value == TENSOR

    def returned(self, site: Site, value: Value) -> None:
        function = self.function
        if function is not None and site.scope is function and function.node.returns is not None:
            self.results.setdefault(function, []).append(type_of(value))
            annotation = Site(function, function.node.returns)
            self.hold(annotation, "return", f"`{function.name}`", value, site, "returns")

    def annotated(self, site: Site, value: Value) -> None:
        node = site.node
        if isinstance(node, tree.AnnAssign) and isinstance(node.target, tree.Attribute):
            self.hold(
                Site(site.scope, node.annotation),
                "attribute",
                f"`{node.target.attr}`",
                value,
                site,
                "is set to",
            )

    def attribute_set(self, site: Site, owner: Object, name: str, value: Value) -> None:
        for base in owner.cls.mro if isinstance(owner.cls, Class) and owner.is_module else ():
            if isinstance(base, Class) and name in base.annotations:
                annotation = Site(base, base.annotations[name].annotation)
                self.hold(annotation, "attribute", f"`{name}`", value, site, "is set to")
                return

    def called(self, site: Site, function: Function, arguments: Arguments) -> None:
        if (
            function.overloads
            or not is_module_code(function)
            or not function.decorators.keys() <= _PLAIN
        ):
            return
        for position, parameter in enumerate(function.node.parameters):
            is_positional = parameter.kind in ("positional", "ordinary")
            value = arguments.get(position if is_positional else 1 << 20, parameter.name)
            # Which of several values gets to a call is often settled by a check that is not seen.
            if parameter.annotation and parameter.kind[0] != "*" and not isinstance(value, OneOf):
                subject = f"`{parameter.name}` of `{function.qualname}`"
                self.hold(
                    Site(function, parameter.annotation),
                    "argument",
                    subject,
                    value,
                    site,
                    "is passed",
                )


_PLAIN = {
    "builtins.staticmethod",
    "builtins.classmethod",
    "torch.no_grad",
    "torch.jit.export",
    "torch.jit.ignore",
    "torch.jit.unused",
}


def check(unit: Unit) -> Iterator[Detection]:
    watcher = _watch(unit, unit.analysis.builder)
    if watcher.may_be_misled:
        # Some may only follow from a wrong annotation of what they call. That is slow to rule out.
        watcher = _watch(unit, unit.analysis.shared(_doubting_builder))
    for annotation, clash in watcher.clashes.items():
        if not unit.analysis.project.is_installed(annotation.scope.module):
            yield _detection(unit, watcher, annotation, clash)


def _is_literal(value: Value) -> bool:
    return all(map(_is_literal, value.values)) if isinstance(value, Items) else is_constant(value)


def _doubting_builder(analysis: Analysis) -> Builder:
    return Builder(doubts=analysis.builder)


def _watch(unit: Unit, builder: Builder) -> _Watcher:
    watcher = _Watcher()
    instances = {cls: builder.general(cls, watcher) for cls in unit.module_classes}
    for cls in unit.module_classes:
        for name, item in cls.annotations.items():
            if item.value is not None:
                value = Frame(builder.interpreter(None), cls, {}).evaluate(item.value)
                watcher.hold(
                    Site(cls, item.annotation),
                    "attribute",
                    f"`{name}`",
                    value,
                    Site(cls, item),
                    "is set to",
                )
    for function in unit.definitions:
        if isinstance(function, Function) and is_module_code(function):
            instance = instances.get(function.owner) if function.owner else None
            _follow(builder, watcher, function, instance)
    return watcher


def _follow(
    builder: Builder, watcher: _Watcher, function: Function, instance: Object | None
) -> None:
    interpreter = builder.interpreter(None, watcher)
    for parameter in function.node.parameters:
        if parameter.annotation is not None and parameter.default is not None:
            default = Frame(interpreter, function.parent, {}).evaluate(parameter.default)
            subject, site = (
                f"`{parameter.name}` of `{function.qualname}`",
                Site(function, parameter.default),
            )
            watcher.hold(
                Site(function, parameter.annotation),
                "argument",
                subject,
                default,
                site,
                "defaults to",
            )
    if (
        function.name == "__init__"
        or function.is_generator
        or "typing.overload" in function.decorators
    ):
        return
    has_self = (
        instance is not None
        and function.has_receiver
        and "builtins.classmethod" not in function.decorators
    )
    before = dict(instance.state.attributes) if instance else {}
    watcher.function = function
    interpreter.run(function, function.node, Arguments([instance] * has_self, exact=False), {})
    watcher.function = None
    if instance is not None:
        instance.state.attributes = before


def _detection(unit: Unit, watcher: _Watcher, annotation: Site, clash: _Clash) -> Detection:
    verb = next(iter(clash.seen.values()))[0]
    wrong = union(type_ for each, type_ in clash.seen.values() if each == verb)
    message = f"{clash.subject} is annotated `{spell(clash.promised)}`, but {verb} `{spell(wrong)}`"
    scope, node = annotation
    detection = Detection(annotation, f"annotation-{clash.code}", message, "", covers=annotation)
    detection.notes = [
        (site, f"it {verb} `{spell(type_)}` here")
        for site, (verb, type_) in clash.seen.items()
        if verb != "defaults to"
    ]
    meant = _meant(clash.promised, wrong)
    if clash.code == "return" and isinstance(scope, Function):
        results = union(watcher.results[scope])
        if results == wrong and contradicting(results, clash.promised, tuple_is_list=True):
            meant = wrong
        else:
            detection.severity = "warning"
    elif not clash.is_sure:
        detection.severity = "warning"
    detection.hint = f"Annotate it `{spell(meant)}`, or change the value."
    if any(isinstance(choice, LiteralType) for choice in alternatives(clash.promised)):
        detection.hint = "Use one of the values that the annotation lists, or list this one too."
        return detection
    is_safe = _keeps_scripting(
        unit, scope, node, meant, is_replaced=meant == wrong and wrong != TENSOR
    )
    detection.fix = _fix(scope, node, clash.promised, meant, is_safe)
    return detection


def _meant(promised: Type, wrong: Type) -> Type:
    """The annotation that allows for what contradicts it."""
    rest, nothing = without_none(promised), alternatives(promised) & {NONE}
    if (rest, wrong) == (INT, FLOAT):
        return union((FLOAT, *nothing))
    if isinstance(rest, TupleType) and isinstance(wrong, TupleType):
        if len(rest.items) == 1 and set(wrong.items) == set(rest.items):
            return union((Instance(TUPLE, rest.items), *nothing))
        if len(rest.items) == len(wrong.items):
            items = tuple(
                a if a == b or b is ANY else _meant(a, b)
                for a, b in zip(rest.items, wrong.items, strict=True)
            )
            return union((TupleType(items), *nothing))
    return union((promised, wrong))


def _fix(scope: Scope, node: tree.Node, promised: Type, meant: Type, is_safe: bool) -> Fix | None:
    if re.search("Final|ClassVar|Annotated", scope.module.file.text[node.start : node.end]):
        return None
    if meant == optional(promised):
        return fixes.make_optional(scope, node, is_safe=is_safe)
    is_union = len(alternatives(without_none(meant))) > 1
    return fixes.set_annotation(scope, node, meant, is_safe=is_safe and not is_union)


def _keeps_scripting(
    unit: Unit, scope: Scope, node: tree.Node, meant: Type, *, is_replaced: bool
) -> bool:
    """Whether code that scripts with an annotation is sure to script with the one that is meant."""
    if not isinstance(scope, Function):
        return False  # the methods of instances that do have such a value rely on it
    parameter = next((p for p in scope.node.parameters if p.annotation is node), None)
    if scope.name == "__init__" or parameter is None:
        # The annotation may be there for the compiler, which does not see what Python returns.
        names = (getattr(n, "attr", getattr(n, "id", "")) for n in tree.walk(*scope.body))
        is_seen = "is_scripting" not in names and scope.decorators.keys().isdisjoint(UNCOMPILED)
        return scope.name == "__init__" or (is_replaced and is_seen)
    is_tuple = bool(held(without_none(meant), TUPLE))
    return not is_tuple and keeps_compiling(unit.analysis.compiler, scope, parameter.name, meant)
