"""Which calls are followed, and what those of torch, of libraries and of decorators mean."""

from collections.abc import Callable, Hashable
from typing import TypeGuard

from nncheck.analysis.domains.tensors import frameworks
from nncheck.analysis.domains.tensors.annotated import imported_from
from nncheck.analysis.domains.tensors.roots import is_model
from nncheck.analysis.domains.tracing import builtins
from nncheck.analysis.domains.tracing.model import Flow, derived, flow_of, held_by, leaves
from nncheck.analysis.domains.tracing.remembering import Remembering
from nncheck.analysis.domains.tracing.walking import build_of
from nncheck.analysis.domains.wiring.stores import may_build
from nncheck.analysis.index.contents import changes_structure, index, reached
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope, Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.calls import Callee
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import LOGGER, is_container, is_tensor
from nncheck.analysis.python.values import (
    Arguments,
    Closure,
    Items,
    Member,
    Object,
    OneOf,
    Partial,
    Table,
    Tracked,
    Value,
    fingerprint,
    known_of,
    type_of,
)
from nncheck.facts import library, wiring
from nncheck.facts.tracing import calls, python
from nncheck.facts.tracing.rows import Target
from nncheck.source import tree
from nncheck.types import ANY, FLOAT, INT, TENSOR, Instance

DISABLED, OPAQUE = External("<disabled>"), External("<opaque>")
"""A `Partial` of one of these, with a function, is what a decorator has made of that."""
_NOT_READ = (*frameworks.NOT_READ, *python.FOREIGN)
_OF_PYTHON = {name for kind in (str, list, dict, set) for name in dir(kind)}
_OF_TENSORS = frozenset(library.members(TENSOR.name)) - _OF_PYTHON - {"type", "log"}
_OF_MODULES = frozenset({"to", "cpu", "cuda", "float", "double", "half", "bfloat16", "xpu"})
_FEW_CALLS, _FEW_STATEMENTS, _DEEPEST = 8, 6, 3


class Calling(Remembering):
    has_met_library = False
    """Whether it has come to a module of an installed package. Only a sure call enters one."""

    def __init__(self, world: World, target: Target, home: Module) -> None:
        super().__init__(world, target)
        self.home = home
        self.entered: set[Scope] = set()
        self.classes: set[Class] = set()
        """Those whose instances it has traced."""
        self.memos = {}
        self.is_left_out: Callable[[Class], bool] = lambda _: False
        self._imported: dict[tuple[Scope, str], str | None] = {}
        self._results: dict[Hashable, Value] = {}

    def _Name(self, node: tree.Name) -> Value:
        if (key := (self.frame.scope, node.id)) not in self._imported:
            self._imported[key] = imported_from(*key, _NOT_READ)
        return External(name) if (name := self._imported[key]) else super()._Name(node)

    def _arguments(
        self, node: tree.Call, first: Value, is_used: bool, source: tree.Expr | None = None
    ) -> tuple[Value, Call]:
        """A value of unknown type that is asked for a method of tensors is taken for one."""
        if source and known_of(first) is ANY and (name := tree.last_name(node.func)) in _OF_TENSORS:
            if flow_of(first).is_given:
                first = self.as_tensor(first, source)
            elif not flow_of(first).kind and name not in _OF_MODULES:
                first = Tracked(TENSOR, flow_of(first)._replace(is_sure=False))
        return super()._arguments(node, first, is_used, source)

    def bind(self, scope: Scope, node: Callee, given: Arguments) -> dict[str, Value]:
        bound = super().bind(scope, node, given)
        for parameter in node.parameters:
            value = bound[parameter.name]
            is_open = type(value) is Tracked and value.known is ANY and not value.facts.kind
            if is_open and parameter.annotation and parameter.kind[0] != "*":
                promised = declared(scope, parameter.annotation)
                bound[parameter.name] = Tracked(promised, flow_of(value))
        return bound

    def _call_method(self, receiver: Value, func: tree.Attribute, call: Call) -> Value:
        if type(receiver) is Instance:
            is_logged = receiver == LOGGER and func.attr.startswith(("warning", "info"))
            self.record_call(f"{receiver.name}.{'info' if is_logged else func.attr}", call)
        elif type(receiver) is Table and func.attr == "get" and call.positional:
            self.uses_key(call.positional[0], call.node, getattr(call.node, "args")[0])  # noqa: B009
        elif known_of(receiver) is ANY and func.attr.endswith("_hook"):
            self.record_call(f"torch.nn.Module.{func.attr}", call)
        return super()._call_method(receiver, func, call)

    def call(self, callee: Value, call: Call) -> Value:
        if type(callee) is External:
            return self.call_external(callee, call)
        if is_layer(callee):
            return self.call_module(callee, call)
        if type(callee) is Member and type(module := callee.receiver) is Object:
            self.record_call(name := f"torch.nn.Module.{callee.name.rpartition('.')[2]}", call)
            if (row := calls.ON_PARAMETERS.get(name)) and _has_parameters(module):
                self.record(row, call.node)
        return super().call(callee, call)

    def call_external(self, callee: External, call: Call) -> Value:
        name, first = callee.name, call.get(0, "fn", None)
        if model := builtins.BUILTINS.get(name):
            found = model(self, name.rpartition(".")[2], call)
            return super().call(callee, call) if found is None else found
        if (found := self._about_tracing(callee, call)) is not None:
            return found
        self.record_call(name, call)
        if name in python.DRAWS and self.is_heard and self.target == "compile":
            return Tracked(FLOAT if name.endswith("uniform") else INT, Flow("drawn", call.site))
        if (row := calls.CALLS.get(name)) and row.topic == "clock" and self.target == "export":
            return Tracked(FLOAT, Flow("clock", call.site))
        package = name.partition(".")[0]
        if package == "numpy" and (found := builtins.of_numpy(self, name, call)) is not None:
            return found
        if package in python.FOREIGN:
            for leaf in leaves(call.values):
                self.use("library", leaf, call.node)
            return Tracked(ANY, Flow("array", call.site, is_sure=False, is_constant=True))
        if name == "torch.cond" and call.positional[3:]:
            operands = Call([*self.items(call.positional[3], call.node).values], site=call.site)
            return self.domain.any_of(
                call.node, [self.call(f, operands) for f in call.positional[1:3]]
            )
        if name == "torch.autograd.Function.apply" and isinstance(first, Class):
            given = [ANY] * (first.member("setup_context") is None) + call.positional[1:]
            result = self.call(self.value_of(first.member("forward")), call.with_positional(*given))
            if self.target == "compile" and isinstance(
                backward := first.member("backward"), Function
            ):
                self.doubts += 1  # it is traced if an input requires grad
                self.call(
                    backward, Call([ANY, Tracked(TENSOR, derived(given))], {}, False, call.site)
                )
                self.doubts -= 1
            return result
        if wrapper := frameworks.FUNCTIONS.get(name) if "DataLoader" not in name else None:
            return wrapper(self, call)
        return super().call(callee, call)

    def _about_tracing(self, callee: External, call: Call) -> Value | None:
        """The calls by which code asks about the converter, or tells it something."""
        name, first = callee.name, call.get(0, "fn", None)
        if name in python.GUARDS:
            self.guards += 1
            return self.is_inside and self.target in python.GUARDS[name]
        if name in python.FAKE_TENSOR or (name == "builtins.isinstance" and _names_fake(call)):
            self.guards += 1
            return self.is_inside and self.target == "export"
        if name in python.CHECKS:
            self.vouch(first)
            return ANY
        if name == "torch._assert" and held_by(first) != "size":
            self.use("check", first, call.node)
            return ANY
        if name in python.DISABLING:
            return Partial(DISABLED, Arguments([first])) if first is not None else callee
        if name in python.OPAQUE or (name in python.OPAQUE_TO_COMPILE and self.target == "compile"):
            return Partial(OPAQUE, Arguments([first])) if not isinstance(first, str) else callee
        if callee is DISABLED and self.target == "export":
            return self.call(first, call.with_positional(*call.positional[1:]))
        if callee is DISABLED and self.calls:  # else the converter is given just this
            self.record(python.DISABLED, call.node)
        return self.unfollowed(ANY, call) if callee is DISABLED or callee is OPAQUE else None

    def call_module(self, module: Object, call: Call) -> Value:
        cls = module.cls
        if type(cls) is External and not is_container(module) and _gives_one_tensor(module):
            return self.domain.layer(module, call, TENSOR)
        if not isinstance(cls, Class) or (entry_of(cls) is None and cls.member("forward")):
            return self.library.call_member(self, module, "__call__", call)
        if (forward := entry_of(cls)) is None:
            return self.unfollowed(ANY, call)
        given = [leaf.facts for leaf in leaves(call.values)]
        is_installed = cls.module.project.is_installed(cls.module)
        self.has_met_library |= is_installed
        is_open = cls.module is self.home and forward.node.returns is None
        is_wanted = (
            self.is_whole or is_open or any(f.is_notable or f.dtype == "bool" for f in given)
        )
        if not (self.is_sure if is_installed else is_wanted) or self.building:
            return self._as_declared(forward, call)
        key = build_of(module), self.is_sure, *call.named, *map(_outline, call.values)
        if key not in self._results:
            self._results[key] = self.call_forward(module, call)
        result = self._results[key]
        return Tracked(result.known, result.facts) if type(result) is Tracked else result

    def call_forward(self, module: Object, call: Call) -> Value:
        assert isinstance(module.cls, Class)
        self.classes.add(module.cls)
        if self.is_left_out(module.cls):
            return self.domain.unfollowed(ANY, call, ANY)
        name = "__call__" if entry_of(module.cls) is module.cls.member("__call__") else "forward"
        return self.call(self.attribute(module, name, call.node), call)

    def _as_declared(self, function: Function, call: Call) -> Value:
        promised = declared(function.parent, function.node.returns)
        return self.domain.unfollowed(ANY, call, promised)

    def call_function(self, callee: Function, call: Call) -> Value:
        if not self._is_followed(callee, call):
            return self._as_declared(callee, call)
        return self.remembered(callee, call, lambda: self._follow(callee, call))

    def _follow(self, callee: Function, call: Call) -> Value:
        guards, bare = self.guards, Closure(callee.parent, callee.node, {})
        wrapper = self._wrapper(callee) if callee.node.decorators else None
        if wrapper is not None:
            was_entered = callee in self.entered
            self.entered.discard(callee)
            result = self.call(wrapper, call)
            is_lost = callee not in self.entered and type(wrapper) is Closure
            self.entered.update([callee] * was_entered)
            if not is_lost or self.guards > guards:
                return result
        result = self.call_closure(callee, bare, call)
        is_flag = type(result) is OneOf and all(type(each) is bool for each in result.values)
        if (
            is_flag
            and isinstance(result, OneOf)
            and self.guards > guards
            and not any(leaves(call.values))
        ):
            return result.values[0]  # a guard with a fallback for old versions of torch
        promised = declared(callee.parent, callee.node.returns) if known_of(result) is ANY else ANY
        return result if promised is ANY or flow_of(result).kind else _typed(result, promised)

    def _is_followed(self, callee: Function, call: Call) -> bool:
        """Most of what is left out is a framework's bookkeeping, which can be vast."""
        has_tensors, is_home = any(leaves(call.values)), callee.module is self.home
        if callee.module.is_foreign:
            return call.is_used and not (has_tensors or self.building or call.values)
        if not self.building:
            is_wanted = self.is_sure or not (self.is_only_sure and has_tensors)
            return is_wanted and (is_home or has_tensors or _is_short(callee) or _computes(callee))
        if callee.name == "__init__":
            return True
        if call.is_used:
            is_near = callee.module is call.site.scope.module and _is_short(callee)
            return is_home or is_near or (self.is_whole and may_build(callee))
        receiver = call.get(0, "self")
        cls = receiver.cls if type(receiver) is Object and callee.owner else None
        group = reached(cls, callee.name) if isinstance(cls, Class) else [callee]
        is_near = is_home or (cls is not None and callee.module is getattr(cls, "module", None))
        return is_near and any(map(changes_structure, group))

    def call_closure(self, scope: Scope, callee: Closure, call: Call) -> Value:
        self.entered.add(scope)
        self.calls.append(call.site)
        result = self.run(scope, callee.node, call, callee.variables)
        self.calls.pop()
        return result

    def _decorate(
        self, scope: Scope, node: tree.FunctionDef, value: Value, variables: dict[str, Value]
    ) -> Value:
        """A decorator that is long, or a library's, is taken to leave the function as it is."""
        for decorator in reversed(node.decorators):
            named = decorator.func if isinstance(decorator, tree.Call) else decorator
            with self.unobserved():
                if _is_telling(self.evaluate_in(scope, named, variables)):
                    maker = self.evaluate_in(scope, decorator, variables)
                    made = self.call(maker, Call([value], site=Site(scope, decorator)))
                    value = made if type(made) in (Closure, Partial) else value
        return value


def _is_short(function: Function) -> bool:
    is_cached = not function.decorators.keys().isdisjoint(
        ("functools.cache", "functools.lru_cache")
    )
    return len(function.statements) <= _FEW_STATEMENTS and not is_cached


def _computes(function: Function) -> bool:
    """Whether it builds a module, or itself calls torch or something in the tables."""
    if _computes not in function.derived:
        symbols = [function.resolve(call.func) for call in index(function).outer_calls]
        names = [each.name for each in symbols if isinstance(each, External)]
        is_listed = any(name.startswith("torch.") or name in calls.CALLS for name in names)
        function.derived[_computes] = is_listed or any(map(is_model, symbols))
    return bool(function.derived[_computes])


def _is_telling(decorator: Value) -> bool:
    while type(decorator) is Partial:
        decorator = decorator.callee
    if type(decorator) is External:
        marks = (python.DISABLING, python.OPAQUE, python.OPAQUE_TO_COMPILE, [python.COMPILE])
        return any(decorator.name in names for names in marks)
    if not isinstance(decorator, Function) or decorator.module.project.is_installed(
        decorator.module
    ):
        return False
    return len(index(decorator)[tree.Call]) <= _FEW_CALLS


def _gives_one_tensor(layer: Object) -> bool:
    """Most of torch's layers do, whatever their arguments, and then need not be built."""
    known = library.layer(layer.cls.name)
    results = {each.result for each in known.methods.get("forward", ())} if known else set()
    return results == {TENSOR} and known is not None and not known.methods_with_indices


def _has_parameters(value: Value, depth: int = 0) -> bool:
    if type(value) is not Object or depth > _DEEPEST:
        return flow_of(value).role == "parameter"
    name, held = value.cls.name, value.state.attributes.values()
    is_weighted = wiring.may_have_weights(name) and wiring.weights_flag(name) is None
    return is_weighted or any(_has_parameters(each, depth + 1) for each in held)


def is_layer(value: Value) -> TypeGuard[Object]:
    """Whether it is a module, or looks like one and has a base that cannot be found."""
    return type(value) is Object and (isinstance(value.cls, External) or value.cls.may_be_module)


def entry_of(cls: Class) -> Function | None:
    """What a call of an instance runs. A `__call__` with `*args` only wraps `forward`."""
    own, forward = cls.member("__call__"), cls.member("forward")
    if isinstance(own, Function) and all(each.kind != "*" for each in own.node.parameters):
        return own
    return forward if isinstance(forward, Function) else None


def _names_fake(call: Call) -> bool:
    classes = call.get(1, "")
    listed = classes.values if type(classes) is Items else [classes]
    return any(type(each) is External and each.name in python.FAKE_TENSOR for each in listed)


def _typed(result: Value, promised: Value) -> Value:
    flow = derived([result])
    is_kept = flow.is_given or flow.carries or is_tensor(promised)
    return Tracked(type_of(promised), flow_of(result)) if is_kept else promised


def _outline(value: Value) -> Hashable:
    return build_of(value) if type(value) is Object else fingerprint(value)
