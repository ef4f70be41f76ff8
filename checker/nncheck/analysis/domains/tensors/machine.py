"""The interpreter that follows one run with sizes, and makes the choices that the code leaves."""

from collections.abc import Callable, Hashable, Iterable

from nncheck.analysis.domains.tensors import annotated, frameworks, numbers
from nncheck.analysis.domains.tensors.choosing import Choosing
from nncheck.analysis.domains.tensors.domain import Tensors
from nncheck.analysis.domains.tensors.opens import Number, blank, meant
from nncheck.analysis.domains.tensors.shapes import Level, Shape
from nncheck.analysis.domains.tensors.table import CONSTRUCTORS, FUNCTIONS, LAYERS
from nncheck.analysis.domains.tensors.trail import Trail
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Class, External, Function, Scope, Site, Variable
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.constants import is_patched
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_constant, is_tensor
from nncheck.analysis.python.running import Running, StoppedError
from nncheck.analysis.python.values import (
    NOTHING,
    Closure,
    Items,
    Member,
    Object,
    Partial,
    State,
    Tracked,
    Value,
    Wrapped,
    fingerprint,
)
from nncheck.source import tree
from nncheck.types import ANY, Instance

_ARITHMETIC = frozenset(
    [f"builtins.{name}" for name in ("int", "float", "round", "min", "max", "abs")]
    + [f"math.{name}" for name in ("ceil", "floor", "sqrt", "log", "log2", "gcd")]
)


class Sizing(Choosing):
    not_read = frameworks.NOT_READ

    def __init__(self, world: World, trail: Trail, start: Site) -> None:
        super().__init__(world, dispatch)
        self.trail, self.domain = trail, Tensors(self, trail, start)
        self.is_training = True
        self.script: dict[str, Value] = {}
        """The globals of the file, if it is its body that runs."""
        self.on_call: Callable[[Level, Call, Value], None] | None = None
        self.passed: set[tree.Node] = set()
        """The calls of modules that it has surely made."""
        self.classes: set[Class | External] = set()
        self.called: set[Object] = set()
        self.surely_built: set[Object] = set()
        self.adapted: set[Class | External] = set()
        """The classes of the objects that were changed after their constructor."""
        self.home = start.scope.module
        self._test = start.node
        self._results: dict[Hashable, Value] = {}

    def evaluate(self, node: tree.Expr) -> Value:
        if type(node) is tree.Name and node.id in self.frame.variables:
            value = self.frame.variables[node.id]
        elif type(node) is tree.Constant:
            return node.value
        else:
            value = self.methods[type(node)](self, node) if type(node) in self.methods else ANY
        if type(value) is Tracked:
            return value if type(value.facts) is Shape else meant(value)
        return blank(value) if type(value) is Instance else value

    def evaluate_all(self, nodes: Iterable[tree.Expr], *before: Value) -> list[Value]:
        """No value here changes while it waits for the others."""
        return [*before, *[self.evaluate(node) for node in nodes]]

    def _Attribute(self, node: tree.Attribute) -> Value:
        owner = self.evaluate(node.value)
        if type(owner) is External and node.attr != "__name__":
            return owner.member(node.attr)
        return self.attribute(owner, node.attr, node)

    def _Name(self, node: tree.Name) -> Value:
        if self.home.is_renewed(node.id) and self.frame.scope.binder_of(node.id) is self.home:
            return self._renewed(node)
        if type(symbol := self.symbol(node.id)) in (External, Class, Function):
            return symbol  # type: ignore[return-value]
        is_global = isinstance(symbol, Variable) and symbol.scope is self.home
        if is_global and node.id in self.script and node.id not in self.home.rebound:
            return self.script[node.id]
        return self.value_of(symbol)

    def _renewed(self, node: tree.Name) -> Value:
        """A global that a notebook binds again, as it is in the cell that is running."""
        is_unfollowed = node.id in self.home.rebound or self.is_not_read(self.symbol(node.id))
        if self.top_statement is None or is_unfollowed:
            return super()._Name(node)
        if node.id in self.script:
            return self.script[node.id]
        at = self.top_statement.start
        return self.value_of(self.home.resolve(tree.Name(at, at, node.id)))

    def _enter_top(self, node: tree.Stmt) -> None:
        self._results.clear()  # they may rest on a global that has changed
        super()._enter_top(node)

    def stopped(self) -> None:
        """The run has ended before its time."""

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        if type(owner) is Object:
            held = owner.members.entries.get(name, NOTHING)
            if held is not NOTHING and type(held) is not Wrapped:
                return held
            if name == "training":
                return self.is_training
            is_own = isinstance(owner.cls, Class) and isinstance(owner.cls.member(name), Function)
            if not is_own and any(f"{cls}.{name}" in LAYERS for cls in owner.torch_classes[:1]):
                return Member(owner, name)
        return super().attribute(owner, name, node)

    def _call_method(self, receiver: Value, func: tree.Attribute, call: Call) -> Value:
        if type(receiver) is External:
            return self._call_external(receiver.member(func.attr), call)
        if type(receiver) is Tracked:
            if isinstance(receiver.facts, Shape) and f"torch.Tensor.{func.attr}" in FUNCTIONS:
                return self.domain.method(func.attr, receiver, call, ANY)
            return dispatch.call_member(self, receiver, func.attr, call)
        if type(receiver) is Object and (model := frameworks.METHODS.get(func.attr)):
            return model(self, receiver, call)
        if type(receiver) is Object and func.attr in ("eval", "train") and not self.building:
            self.is_training = func.attr == "train" and call.get(0, "mode", True) is not False
        return super()._call_method(receiver, func, call)

    def call(self, callee: Value, call: Call) -> Value:
        if type(callee) is External:
            return self._call_external(callee, call)
        if type(callee) is Object and callee.is_module:
            return self._call_module(callee, call)
        if type(callee) is Member and type(layer := callee.receiver) is Object:
            name = callee.name.rpartition(".")[2]
            if layer.torch_classes[1:] and f"{layer.torch_classes[0]}.{name}" in LAYERS:
                return self.domain.layer(layer, call, ANY, name)
        return super().call(callee, call)

    def _call_external(self, callee: External, call: Call) -> Value:
        name, first = callee.name, call.get(0, "")
        if model := frameworks.FUNCTIONS.get(name):
            return model(self, call)
        if name in FUNCTIONS and not name.startswith("torch.Tensor."):
            return self.domain.function(name, call, ANY)
        if name in CONSTRUCTORS:
            return self.instantiate(callee, call)
        if name in ("builtins.abs", "builtins.pow") and is_tensor(first):
            return self.domain.function(name.replace("builtins", "torch"), call, ANY)
        if name in _ARITHMETIC and not call.named:
            if (found := numbers.function(name.rpartition(".")[2], call.positional)) is not None:
                return found
        elif name == "builtins.range":
            call = call.with_positional(
                *(numbers.count(self.trail, v, call.node) for v in call.positional)
            )
        elif name == "itertools.repeat" and call.positional[1:]:
            call = call.with_positional(
                first, numbers.count(self.trail, call.positional[1], call.node)
            )
        elif name == "torch._assert" and not self.assume(first, True) and self.is_sure:
            raise StoppedError
        elif type(first) is Tracked and name.startswith("builtins."):
            return self._of_open(name, first, call)
        return super().call(callee, call)

    def _call_module(self, module: Object, call: Call) -> Value:
        domain = self.domain
        level = domain.level = Level(call.site, module, domain.level)
        if self.is_sure:
            self.passed.add(call.node if type(call.node) is not tree.Node else module.site.node)
            self.classes.add(module.cls)
        self.called.add(module)
        is_hooked = any(not isinstance(hook, External) for _, hook, _ in module.state.hooks)
        if is_hooked or "forward" in module.members.entries or is_patched(module.cls):
            result = blank(ANY)
        elif isinstance(own := module.cls.member("__call__"), Function):
            result = self.call(own, call.with_positional(module, *call.positional))
        elif isinstance(module.cls, External) and module.cls.name in LAYERS:
            result = domain.layer(module, call, ANY)
        else:
            result = super().call(module, call)
        domain.level = level.above or level
        if self.on_call:
            self.on_call(level, call, result)
        return result

    def call_closure(self, scope: Scope, callee: Closure, call: Call) -> Value:
        domain, key = self.domain, _key(callee, call)
        if key in self._results:
            return self._results[key]
        outer = domain.level
        domain.level = outer if outer.site == call.site else Level(call.site, None, outer)
        if isinstance(scope, Function) and scope.node is callee.node and self.holds_axes(scope):
            result = annotated.hold(
                domain, scope, call, lambda c: Running.call_closure(self, scope, callee, c)
            )
        else:
            result = super().call_closure(scope, callee, call)
        domain.level = outer
        result = blank(result)
        if key is not None and self.is_sure and _is_fixed(result):
            self._results[key] = result
        return result

    def holds_axes(self, function: Function) -> bool:
        return annotated.has_axes(function)

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        domain = self.domain
        level = domain.level = Level(call.site, None, domain.level)
        if isinstance(cls, External) and cls.name in CONSTRUCTORS:
            made: Value = self._layer(cls, call)
        else:
            made = super().instantiate(cls, call)
        domain.level = level.above or level
        return blank(made)

    def constructing(self, made: Object) -> None:
        self.domain.built_at[made] = self.domain.level
        if self.is_sure:
            self.surely_built.add(made)

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        if type(owner) is Object and self.domain.built_at.get(owner) not in self.domain.level:
            self.adapted.add(owner.cls)
        super().set_attribute(owner, name, value, node)

    def _layer(self, cls: External, call: Call) -> Object:
        made = Object(cls, call, call.site)
        made.built = State(self.make(call.node, made.members))
        self.constructing(made)
        self.domain.initialised(made, call)
        return made


def _is_fixed(value: Value) -> bool:
    """Whether it is a number, a text or the like, which nothing can change."""
    if type(value) is Items:
        return value.kind == "tuple" and all(map(_is_fixed, value.values))
    if type(value) is Partial:
        given = value.arguments
        return all(map(_is_fixed, (value.callee, *given.positional, *given.named.values())))
    if type(value) is Tracked:
        return type(value.facts) is Number or numbers.is_number(value)
    return is_constant(value) or isinstance(value, Class | Function | External)


def _key(callee: Closure, call: Call) -> Hashable:
    """Equal for calls that must give the same number. None for other calls."""
    if not (call.exact and not callee.variables and all(map(_is_fixed, call.values))):
        return None
    return callee.node, *map(fingerprint, call.values), *call.named
