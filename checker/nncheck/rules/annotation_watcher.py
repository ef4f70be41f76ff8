"""Follow module code, and hold each value to the annotation that it meets."""

from collections.abc import Collection

from nncheck.analysis.index.arguments import map_arguments
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, Function, Scope, Site
from nncheck.analysis.python.contradiction import contradicting
from nncheck.analysis.python.domain import Observer
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.python.values import TYPES, Arguments, Object, OneOf, Value, type_of
from nncheck.rules.annotation_clash import Clash, Sighting
from nncheck.rules.base import Analysis, Unit, is_module_code
from nncheck.rules.disagreement import Call
from nncheck.source import tree
from nncheck.types import ANY, TENSOR, Type

_DEFAULT = "defaults to"


class Watcher(Observer):
    def __init__(self) -> None:
        self.clashes: dict[Site, Clash] = {}
        self.function: Function | None = None
        self.may_be_misled = False
        """Whether a clash may come from another annotation, or from a path that cannot run."""
        self.followed: Scope | None = None
        self.suspects: set[Scope] = set()
        """The classes and functions from which a clash was reached."""
        self.results: dict[Scope, list[Type]] = {}

    def hold(
        self, annotation: Site, code: str, subject: str, value: Value, site: Site, verb: str
    ) -> Sighting | None:
        scope, node = annotation
        assert isinstance(node, tree.Expr)
        promised = declared(scope.annotation_scope, node)
        is_compilable = isinstance(scope, Function) and scope.name != "__init__"
        if wrong := contradicting(value, promised, tuple_is_list=is_compilable):
            clash = self.clashes.setdefault(annotation, Clash(annotation, code, subject, promised))
            self.suspects.update(filter(None, [self.followed]))
            self.may_be_misled |= verb != _DEFAULT
            clash.is_sure |= not isinstance(value, (*TYPES, OneOf)) or value == TENSOR
            return clash.seen.setdefault(site, Sighting(verb, wrong, _value_at(site)))
        return None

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
        values = map_arguments(
            function.node.parameters, arguments.positional, arguments.named
        ).given
        for parameter, value in values.items():
            # Which of several values gets to a call is often settled by a check that is not seen.
            if parameter.annotation is None or isinstance(value, OneOf):
                continue
            annotation = Site(function, parameter.annotation)
            subject = f"`{parameter.name}` of `{function.qualname}`"
            if sighting := self.hold(annotation, "argument", subject, value, site, "is passed"):
                written = site.node.args if isinstance(site.node, tree.Call) else []
                call = Call(function, site.node, max(0, len(arguments.positional) - len(written)))
                sighting.value = call.arguments.get(parameter)
                sighting.misplacement = call.misplacement(
                    parameter, lambda other: values.get(other, ANY)
                )


_PLAIN = {
    "builtins.staticmethod",
    "builtins.classmethod",
    "torch.no_grad",
    "torch.jit.export",
    "torch.jit.ignore",
    "torch.jit.unused",
}


def watch(unit: Unit) -> Watcher:
    """What following all of a file's module code shows."""
    watcher = _watch(unit, unit.analysis.builder, set(unit.definitions))
    if watcher.may_be_misled:
        # That is slow to rule out, so only the definitions concerned are followed again.
        watcher = _watch(unit, unit.analysis.shared(_doubting_builder), watcher.suspects)
    return watcher


def _value_at(site: Site) -> tree.Expr | None:
    """What a statement returns or stores, or what is assigned to a target."""
    if isinstance(site.node, tree.Return | tree.AnnAssign):
        return site.node.value
    assignments = (each for each in site.scope.statements if isinstance(each, tree.Assign))
    return next((each.value for each in assignments if site.node in each.targets), None)


def _doubting_builder(analysis: Analysis) -> Builder:
    return Builder(dispatch, doubts=analysis.builder)


def _watch(unit: Unit, builder: Builder, wanted: Collection[Scope]) -> Watcher:
    watcher = Watcher()
    functions = [item for item in unit.definitions if isinstance(item, Function) and item in wanted]
    owners, instances = {*wanted, *(function.owner for function in functions)}, {}
    for cls in (cls for cls in unit.module_classes if cls in owners):
        watcher.followed = cls
        instances[cls] = builder.general(cls, watcher)
        for name, item in cls.annotations.items():
            if item.value is not None:
                value = builder.interpreter(None).evaluate_in(cls, item.value)
                watcher.hold(
                    Site(cls, item.annotation),
                    "attribute",
                    f"`{name}`",
                    value,
                    Site(cls, item),
                    "is set to",
                )
    for function in functions:
        if is_module_code(function):
            watcher.followed = function
            instance = instances.get(function.owner) if function.owner else None
            _follow(builder, watcher, function, instance)
    return watcher


def _follow(
    builder: Builder, watcher: Watcher, function: Function, instance: Object | None
) -> None:
    interpreter = builder.interpreter(None, watcher)
    for parameter in function.node.parameters:
        if parameter.annotation is not None and parameter.default is not None:
            default = interpreter.evaluate_in(function.parent, parameter.default)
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
                _DEFAULT,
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
    watcher.function = function
    interpreter.run(function, function.node, Arguments([instance] * has_self, exact=False), {})
    watcher.function = None
    interpreter.heap.undo()
