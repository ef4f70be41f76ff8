"""Which calls of modules and functions are followed, and through which decorators."""

from collections.abc import Callable, Hashable
from typing import TypeGuard

from nncheck.analysis.domains.tensors.roots import is_model
from nncheck.analysis.domains.tracing.externals import Externals
from nncheck.analysis.domains.tracing.model import derived, flow_of, leaves
from nncheck.analysis.domains.tracing.walking import build_of
from nncheck.analysis.domains.wiring.stores import may_build
from nncheck.analysis.index.contents import changes_structure, index, reached
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope, Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.calls import Callee
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_container, is_tensor
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Closure,
    Object,
    Partial,
    Tracked,
    Value,
    fingerprint,
    known_of,
    options,
    type_of,
)
from nncheck.facts import library
from nncheck.facts.tracing import calls, python
from nncheck.facts.tracing.rows import Target
from nncheck.source import tree
from nncheck.types import ANY, TENSOR

_FEW_CALLS, _FEW_STATEMENTS = 8, 6
_CACHES = "functools.cache", "functools.lru_cache"


class Calling(Externals):
    has_met_library = False
    """Whether it has come to a module of an installed package. Only a sure call enters one."""

    def __init__(self, world: World, target: Target, home: Module) -> None:
        super().__init__(world, target)
        self.home = home
        self.entered: set[Scope] = set()
        self.classes: set[Class] = set()
        """Those whose instances it has traced."""
        self.is_left_out: Callable[[Class], bool] = lambda _: False
        self._results: dict[Hashable, Value] = {}

    def bind(self, scope: Scope, node: Callee, given: Arguments) -> dict[str, Value]:
        bound = super().bind(scope, node, given)
        for parameter in node.parameters:
            value = bound[parameter.name]
            is_open = type(value) is Tracked and value.known is ANY and not value.facts.kind
            if is_open and parameter.annotation and parameter.kind[0] != "*":
                promised = declared(scope, parameter.annotation)
                bound[parameter.name] = Tracked(promised, flow_of(value))
        return bound

    def call(self, callee: Value, call: Call) -> Value:
        return self.call_module(callee, call) if is_layer(callee) else super().call(callee, call)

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
        key = build_of(module), self.is_sure, self.muted, *call.named, *map(_outline, call.values)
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
        has_asked = self.guards > guards and not any(leaves(call.values))
        if (
            has_asked
            and result is not NOTHING
            and all(type(each) is bool for each in options(result))
        ):
            return options(result)[0]  # a guard, with a fallback for old versions of torch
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
    is_cached = not function.decorators.keys().isdisjoint(_CACHES)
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
    if not isinstance(decorator, Function):
        return False
    is_installed = decorator.module.project.is_installed(decorator.module)
    return not is_installed and len(index(decorator)[tree.Call]) <= _FEW_CALLS


def _gives_one_tensor(layer: Object) -> bool:
    """Most of torch's layers do, whatever their arguments, and then need not be built."""
    known = library.layer(layer.cls.name)
    results = {each.result for each in known.methods.get("forward", ())} if known else set()
    return results == {TENSOR} and known is not None and not known.methods_with_indices


def is_layer(value: Value) -> TypeGuard[Object]:
    """Whether it is a module, or looks like one and has a base that cannot be found."""
    return type(value) is Object and (isinstance(value.cls, External) or value.cls.may_be_module)


def entry_of(cls: Class) -> Function | None:
    """What a call of an instance runs. A `__call__` with `*args` only wraps `forward`."""
    own, forward = cls.member("__call__"), cls.member("forward")
    if isinstance(own, Function) and all(each.kind != "*" for each in own.node.parameters):
        return own
    return forward if isinstance(forward, Function) else None


def _typed(result: Value, promised: Value) -> Value:
    flow = derived([result])
    is_kept = flow.is_given or flow.carries or is_tensor(promised)
    return Tracked(type_of(promised), flow_of(result)) if is_kept else promised


def _outline(value: Value) -> Hashable:
    return build_of(value) if type(value) is Object else fingerprint(value)
