"""Compile functions, classes and modules, each once, and keep what each uses."""

from collections.abc import Iterator

from nncheck.analysis.index.matching import Mismatch, match_call, without_none
from nncheck.analysis.names.annotations import BROADCAST, instances_of, written
from nncheck.analysis.names.scopes import Class, External, Function, Site
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.python.values import Object, type_of
from nncheck.analysis.script import decorators, hooks
from nncheck.analysis.script.listed import unused_properties
from nncheck.analysis.script.model import Compiled, Fault, ModuleType
from nncheck.analysis.script.module_types import ModuleTypes
from nncheck.analysis.script.signatures import (
    UnsupportedType,
    annotation_type,
    can_hold,
    is_mutable,
)
from nncheck.analysis.script.statements import Body
from nncheck.analysis.script.syntax import is_overridden, syntax_faults
from nncheck.facts import library
from nncheck.facts.operators import Argument, Schema
from nncheck.facts.script_limits import ENTRY_POINTS, UNCOMPILED
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, STR, TENSOR, Instance, Type, spell

_DEEPEST_CALLS = 60


class Compiler:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.constants = builder.interpreter(None)
        self._module_types = ModuleTypes(self)
        self._functions: dict[Function, Compiled] = {}
        self._classes: dict[Class, ModuleType] = {}
        self._syntax: dict[Function, list[Fault]] = {}
        self._depth = 0
        self.any_module = ModuleType(None, ["torch.nn.Module"])

    def instance(self, made: Object) -> Compiled:
        """Everything that scripting a module compiles."""
        return self.module(self.module_type(made))

    def module_type(self, made: Object) -> ModuleType:
        return self._module_types.of(made)

    def module(self, type_: ModuleType) -> Compiled:
        if type_.whole is not None:
            return type_.whole
        type_.whole = whole = self._module_types.conversions.get(type_) or Compiled()
        for name, attribute in type_.attributes.items():
            if isinstance(attribute, ModuleType) and name in type_.sites:
                whole.uses.setdefault(self.module(attribute), type_.sites[name])
        if isinstance(type_.cls, Class):
            for method in _entry_points(type_.cls):
                for version in self.versions(method, type_):
                    whole.uses[version] = Site(method.parent, method.node)
        if type_.cls is not None and type_.cls.member("forward") == _SEQUENTIAL_FORWARD:
            self.chain(type_, whole)
        hooks.check(self, type_, whole)
        return whole

    def forward_schemas(self, type_: ModuleType) -> tuple[Schema, ...]:
        """How a module may be called. Nothing if that is not known."""
        method = type_.cls.member("forward") if type_.cls else None
        if isinstance(method, Function):
            schemas = [version.schema for version in self.versions(method, type_)]
            return tuple(schema for schema in schemas if schema and not schema.is_variadic)
        if method == _SEQUENTIAL_FORWARD:
            result = Argument("", self.chain(type_, Compiled()))
            return (Schema((Argument("input", TENSOR),), (result,)),)
        layer = library.layer(type_.torch_classes[0]) if method else None
        if layer is None or type_.returns_indices is None:
            return ()
        return (layer.methods_with_indices if type_.returns_indices else layer.methods).get(
            "forward", ()
        )

    def chain(self, sequential: ModuleType, record: Compiled) -> Type:
        """Pass a tensor through the members of a `Sequential`."""
        value: Type = TENSOR
        for name, member in (sequential.members or {}).items():
            schemas = self.forward_schemas(member) if isinstance(member, ModuleType) else ()
            result = match_call(schemas, (value,)) if schemas else ANY
            if isinstance(result, Mismatch) and isinstance(member, ModuleType) and sequential.exact:
                message = (
                    f"`{member.name}` cannot be called with only the "
                    f"`{spell(value)}` that `Sequential` passes it"
                )
                site = sequential.sites[name]
                record.faults.append(Fault("argument", site, message, statement=site.node))
            value = ANY if isinstance(result, Mismatch) else result
        return value if sequential.exact or value == TENSOR else ANY

    def versions(self, function: Function, owner: ModuleType | None) -> list[Compiled]:
        """A function, compiled once for each of its TorchScript overloads."""
        headers = [f for f in function.overloads if "typing.overload" not in f.decorators]
        return [self.function(function, owner, header) for header in headers or [function]]

    def function(
        self, function: Function, owner: ModuleType | None = None, header: Function | None = None
    ) -> Compiled:
        """Its schema is None while it is being compiled, and if it cannot be known."""
        header = header or function
        known = self._functions if owner is None else owner.methods
        if header in known:
            return known[header]
        is_hidden = not decorators.is_transparent(function)
        if self._depth > _DEEPEST_CALLS or is_hidden:
            faults = decorators.wrapper_faults(function)
            return Compiled(faults=faults, hidden=function if is_hidden and not faults else None)
        known[header] = record = Compiled(function, owner)
        is_compiled = function.decorators.keys().isdisjoint(UNCOMPILED)
        if is_compiled:
            if function not in self._syntax:
                self._syntax[function] = list(syntax_faults(function))
            record.faults += self._syntax[function]
        parameters = header.node.parameters[owner is not None :]
        arguments = [self.argument(header, p, record, is_compiled) for p in parameters]
        result = self.annotation(header, header.node.returns, record)
        result = ANY if is_overridden(header) else result
        if is_compiled:
            self._depth += 1
            result = Body(self, record, function, owner).compile(arguments, result)
            self._depth -= 1
        if any(fault.kind == "return" for fault in record.faults):
            result = ANY  # callers may go by the annotation, or by what is returned
        is_open = any(parameter.kind in ("*", "**") for parameter in parameters)
        results = (Argument("", result or TENSOR),)
        record.schema = Schema(tuple(arguments), results, is_open)
        return record

    def annotation(
        self, function: Function, node: tree.Expr | None, record: Compiled
    ) -> Type | None:
        """The type in an annotation of a function or of one of its variables."""
        if node is None:
            return None
        site = Site(function, node)
        try:
            return annotation_type(function.parent, node, lambda c: self.use_class(c, site, record))
        except UnsupportedType as error:
            message = (
                f"an annotation in `{function.name}` holds {error}, "
                "which TorchScript does not support"
            )
            record.faults.append(Fault("annotation", site, message))
            return ANY

    def argument(
        self, function: Function, parameter: tree.Parameter, record: Compiled, is_compiled: bool
    ) -> Argument:
        name, annotation = parameter.name, parameter.annotation
        if parameter.kind in ("*", "**"):
            return Argument(name, ANY)
        type_ = self.annotation(function, annotation, record) or TENSOR
        comment = function.node.type_comment
        is_state = function.name == "__setstate__" and annotation is None  # as `__getstate__` gives
        if is_state or is_overridden(function) or (comment is not None and not comment.fits):
            type_ = ANY
        plain = without_none(written(function.parent, annotation)) if annotation else ANY
        broadcast = isinstance(plain, Instance) and plain.name == BROADCAST
        if parameter.default is not None and is_compiled and not broadcast:
            default = self.constants.evaluate_in(function.parent, parameter.default)
            actual, problem = type_of(default), None
            if is_mutable(default):
                problem = "has a list or a dict as its default, which TorchScript does not support"
            elif not can_hold(type_, default) and not (default is None and type_ == TENSOR):
                stated = (
                    f"is annotated `{spell(type_)}`"
                    if annotation
                    else "is a Tensor, as it has no annotation"
                )
                problem = f"{stated}, but its default is `{spell(actual)}`"
            if problem is not None:
                site = Site(function, parameter)
                fault = Fault(
                    "parameter", site, f"`{name}` {problem}", parameter.default, actual, type_, site
                )
                record.faults.append(fault)
                type_ = actual if not annotation and actual in (INT, FLOAT, BOOL, STR) else ANY
        # A function that stays in Python is called with all its arguments.
        has_default = parameter.default is not None and is_compiled
        return Argument(name, type_, has_default, parameter.kind == "keyword", broadcast)

    def script_class(self, cls: Class) -> ModuleType:
        """A plain class. Its attributes are those that `__init__` assigns as it is compiled."""
        if cls not in self._classes:
            whole = Compiled()
            self._classes[cls] = type_ = ModuleType(cls, whole=whole)
            if cls.decorators.keys().isdisjoint(("dataclasses.dataclass", *UNCOMPILED)):
                methods = [f for f in cls.functions if f.has_receiver and cls.own(f.name) is f]
                for method in sorted(methods, key=lambda f: f.name != "__init__"):
                    if not _is_unused(method, cls):
                        whole.uses[self.function(method, type_)] = Site(cls, method.node)
                    type_.exact = "__init__" in cls.bindings and len(cls.mro) == 1
        return self._classes[cls]

    def use_class(self, cls: Class, site: Site, record: Compiled) -> Type:
        record.uses.setdefault(self.module(self.script_class(cls)), site)
        return instances_of(cls)

    def is_scriptable(self, cls: Class) -> bool:
        return not any(part.faults for part, _ in reachable(self.module(self.script_class(cls))))


_SEQUENTIAL_FORWARD = External("torch.nn.Sequential.forward")


def reachable(root: Compiled) -> Iterator[tuple[Compiled, list[Site]]]:
    """All that is compiled with something, each with the places through which it is reached."""
    seen, pending = {root}, [(root, list[Site]())]
    for record, trail in pending:
        yield record, trail
        for used, site in record.uses.items():
            if used not in seen:
                seen.add(used)
                pending.append((used, [*trail, site]))


def _is_unused(method: Function, cls: Class) -> bool:
    return method.is_property and unused_properties(cls).may_hold(method.name)


def _entry_points(cls: Class) -> Iterator[Function]:
    """The methods that are compiled whether or not they are called."""
    names = {name for base in cls.mro if isinstance(base, Class) for name in base.bindings}
    for name in sorted(names):
        method = cls.member(name)
        if isinstance(method, Function) and method.decorators.keys().isdisjoint(UNCOMPILED):
            if _is_unused(method, cls):
                continue
            marks = method.decorators.keys()
            is_marked = "builtins.property" in marks or not marks.isdisjoint(ENTRY_POINTS)
            is_overloaded = any("typing.overload" not in f.decorators for f in method.overloads)
            if name == "forward" or is_marked or is_overloaded:
                yield method
            if "builtins.property" in marks:
                namesakes = method.parent.functions_by_name[method.name]
                yield from (other for other in namesakes if f"?{name}.setter" in other.decorators)
