"""The interpreter that follows one run with sizes, and makes the choices that the code leaves."""

from collections.abc import Callable, Hashable, Sequence

from nncheck.analysis.domains.tensors import annotated, numbers
from nncheck.analysis.domains.tensors.domain import Tensors, blank
from nncheck.analysis.domains.tensors.opens import Axes, Number, Open, as_value, meant
from nncheck.analysis.domains.tensors.shapes import Level, Shape
from nncheck.analysis.domains.tensors.table import CONSTRUCTORS, FUNCTIONS, LAYERS
from nncheck.analysis.domains.tensors.trail import Trail
from nncheck.analysis.domains.tensors.use import Use
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Class, External, Function, Scope, Site, Symbol, Variable
from nncheck.analysis.python import operations
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_constant, is_tensor
from nncheck.analysis.python.running import Running, StoppedError
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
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
    known_of,
)
from nncheck.source import tree
from nncheck.types import ANY, BOOL, INT, Instance

_ARITHMETIC = frozenset(
    [f"builtins.{name}" for name in ("int", "float", "round", "min", "max", "abs")]
    + [f"math.{name}" for name in ("ceil", "floor", "sqrt", "log", "log2", "gcd")]
)
_SCALARS = {External(f"{owner}.{name}") for owner, name in (
    ("builtins", "int"), ("numbers", "Number"), ("numbers", "Integral"), ("numbers", "Real"),
)}  # fmt: skip
_KNOWN_LIBRARIES = ("einops",)
"""What their functions do is in the tables, so their source is not read."""


class Sizing(Running):
    domain: Tensors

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
        self.home = start.scope.module
        self._test: tree.Node = start.node
        self._symbols: dict[tuple[Scope, str], Symbol | None] = {}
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

    def _Name(self, node: tree.Name) -> Value:
        scope = self.frame.scope
        if (key := (scope, node.id)) not in self._symbols:
            name = annotated.imported_from(scope, node.id, _KNOWN_LIBRARIES)
            self._symbols[key] = External(name) if name else scope.lookup(node.id)
        if type(symbol := self._symbols[key]) in (External, Class, Function):
            return symbol  # type: ignore[return-value]
        is_global = isinstance(symbol, Variable) and symbol.scope is self.home
        if is_global and node.id in self.script and node.id not in self.home.rebound:
            return self.script[node.id]
        return self.value_of(symbol)

    def stopped(self) -> None:
        """The run has ended before its time."""

    # Conditions

    def condition(self, test: tree.Expr) -> Value:
        value = (
            self.boolean(test, self.condition) if type(test) is tree.BoolOp else self.evaluate(test)
        )
        self._test = test
        return value

    def decided(self, value: Value) -> bool | None:
        if value is True or value is False:
            return value
        if type(value) is not Tracked:
            return super().decided(value)
        return numbers.decide(self.trail, value, self._test)

    def assume(self, value: Value, holds: bool) -> bool:
        if type(value) is not Tracked or not self.is_sure:
            return super().assume(value, holds)
        return numbers.decide(self.trail, value, self._test, holds) is not (not holds)

    def _Compare(self, node: tree.Compare) -> Value:
        values, outcome = self.evaluate_all(node.operands), list[Value]()
        self._test = node
        for left, op, right in zip(values, node.ops, values[1:], strict=False):
            if (step := self._compared(node, left, op, right)) is False:
                return False
            outcome += [step] * (step is not True)
        return BOOL if outcome[1:] else outcome[0] if outcome else True

    def _compared(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        if isinstance(left, Items) and isinstance(right, Items) and op in ("==", "!="):
            if not (left.exact and right.exact and left.kind == right.kind):
                return BOOL
            if len(left.values) != len(right.values):
                return op == "!="
            pairs = zip(map(meant, left.values), map(meant, right.values), strict=True)
            steps = [self._compared(node, one, "==", other) for one, other in pairs]
            if False in steps or all(step is True for step in steps):
                return (False in steps) == (op == "!=")
            return BOOL
        if Tracked in (type(left), type(right)):
            if left is right and op in ("is", "is not"):
                return op == "is"
            if (found := numbers.comparison(left, op, right)) is not None:
                return found
        step = self.compare(left, op, right)
        if is_constant(step) or op in operations.IDENTITY + operations.MEMBERSHIP:
            return step
        return self.domain.operator(node, op, (left, right), step)

    # Sequences

    def _listed(self, value: Value, node: tree.Node) -> Value:
        """A `shape`, or an argument of a constructor, as a sequence."""
        facts = getattr(value, "facts", None)
        if isinstance(facts, Axes):
            use = Use(self.domain, "shape", Arguments(), self.site(node))
            self.domain.attempt(lambda use: use.sizes(facts.tensor), use)
        return self.domain.sequence(value, node)

    def items(self, value: Value, node: tree.Node) -> Items:
        if type(value) is Tracked:
            value = self._listed(value, node)
            tensor = getattr(value, "facts", None)
            rows = (
                tensor.sizes[0]
                if isinstance(tensor, Shape) and not tensor.lead and tensor.sizes
                else 0
            )
            if isinstance(tensor, Shape) and isinstance(rows, int) and 0 < rows <= self.longest:
                return Items("list", [as_value(tensor.like(tensor.sizes[1:]))] * rows)
        return super().items(value, node)

    def _unpacked(self, node: tree.Node, targets: list[tree.Expr], value: Value) -> list[Value]:
        is_shape = isinstance(value, Items) and value.exact and value.place is None
        if is_shape and isinstance(value, Items) and tree.Starred not in map(type, targets):
            if len(value.values) == len(targets):
                return [*value.values]
            self.domain.unpacks(self.site(node), value, len(targets))
            return [blank(ANY) for _ in targets]
        return super()._unpacked(node, targets, value)

    def subscript(self, node: tree.Subscript, owner: Value, indices: Sequence[Value]) -> Value:
        if isinstance(node.index, tree.Slice) and isinstance(getattr(owner, "facts", 0), Open):
            owner = self._listed(owner, node)
        return super().subscript(node, owner, indices)

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        left, right = meant(left), meant(right)
        if Items in (type(left), type(right)) and op == "*":
            left, right = (numbers.count(self.trail, each, node) for each in (left, right))
        elif op == "+" and any(
            type(v) is Items or isinstance(getattr(v, "facts", 0), Axes) for v in (left, right)
        ):
            left, right = self._listed(left, node), self._listed(right, node)
        return super().binary(node, left, op, right)

    def may_be_module(self, value: Value) -> bool:
        facts = getattr(value, "facts", None)
        return super().may_be_module(value) and not (isinstance(facts, Open) and facts.size)

    # Calls

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        if type(owner) is External and name != "__name__":
            return owner.member(name)
        if type(owner) is Object:
            if (held := owner.members.entries.get(name, NOTHING)) is not NOTHING and type(
                held
            ) is not Wrapped:
                return held
            if name == "training":
                return self.is_training
            is_own = isinstance(owner.cls, Class) and isinstance(owner.cls.member(name), Function)
            if not is_own and any(f"{cls}.{name}" in LAYERS for cls in owner.torch_classes[:1]):
                return Member(owner, name)
        return super().attribute(owner, name, node)

    def _call_method(self, receiver: Value, func: tree.Attribute, call: Call) -> Value:
        if type(receiver) is Tracked:
            if isinstance(receiver.facts, Shape) and f"torch.Tensor.{func.attr}" in FUNCTIONS:
                return self.domain.method(func.attr, receiver, call, ANY)
            return dispatch.call_member(self, receiver, func.attr, call)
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

    def _of_open(self, name: str, value: Tracked, call: Call) -> Value:
        facts = value.facts
        if name == "builtins.len" and isinstance(facts, Shape):
            return self.domain.method("size", value, call.with_positional(0), INT)
        if name == "builtins.len":
            call = call.with_positional(self._listed(value, call.node))
        elif name == "builtins.bool":
            return operations.flag(self.decided(value))
        elif name == "builtins.isinstance" and known_of(value) is ANY and isinstance(facts, Open):
            classes = [call.get(1, ""), *self.items(call.get(1, ""), call.node).values]
            if facts.source == "argument" and not facts.parts:  # it is taken for a number
                return not _SCALARS.isdisjoint(classes) and facts.as_size() is not None
        return super().call(External(name), call)

    def _call_module(self, module: Object, call: Call) -> Value:
        domain = self.domain
        level = domain.level = Level(call.site, module, domain.level)
        if self.is_sure:
            self.passed.add(call.node if type(call.node) is not tree.Node else module.site.node)
            self.classes.add(module.cls)
        is_hooked = any(not isinstance(hook, External) for _, hook, _ in module.state.hooks)
        if isinstance(module.cls, Class) and isinstance(module.cls.member("__call__"), Function):
            is_hooked |= module.cls.member("forward") is None
        if is_hooked or "forward" in module.members.entries:
            result = blank(ANY)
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
        if isinstance(scope, Function) and scope.node is callee.node and annotated.has_axes(scope):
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
