"""The interpreter as the wiring rules need it: on all paths, and only into code that may matter.

Its layers each have a file: `Building`, `Gathering`, `Modes`, `FreshParts` and `Machine`.
"""

from collections.abc import Callable
from dataclasses import replace

from nncheck.analysis.domains.wiring.fresh import FreshParts
from nncheck.analysis.domains.wiring.model import GIVEN, wire_of
from nncheck.analysis.domains.wiring.results import rearranged
from nncheck.analysis.domains.wiring.signs import signs
from nncheck.analysis.domains.wiring.stores import (
    may_build,
)
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.imports import imported_from
from nncheck.analysis.names.scopes import Class, External, Function, Module, Symbol, Variable
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import (
    is_container,
    is_module,
    is_tensor,
)
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.values import (
    Object,
    Tracked,
    Value,
    type_of,
)
from nncheck.facts import wiring
from nncheck.source import tree
from nncheck.types import ANY, TENSOR

_PLAIN = ("builtins.", "torch.", "typing.", "abc.")
"""The decorators that neither keep nor convert a result."""


class Machine(FreshParts):
    """It enters only the modules for which `is_wanted` holds, and those that are given a stray."""

    def __init__(self, world: World, home: Module, is_wanted: Callable[[Class], bool]) -> None:
        super().__init__(world)
        self._home, self._is_wanted = home, is_wanted
        self._optional: set[Object] = set()
        """The modules that only some paths build."""
        self._globals: dict[Variable, Value] = {}

    def start(self, mode: Value) -> None:
        """Get ready for a call of `forward`."""
        self.mode, self.is_in_forward, self.steps = mode, True, 0

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        made = super().instantiate(cls, call)
        if self.forks and isinstance(made, Object):
            self._optional.add(made)
        return made

    def call_function(self, callee: Function, call: Call) -> Value:
        is_plain = self.building or all(name.startswith(_PLAIN) for name in callee.decorators)
        is_known = is_plain and not (callee.is_generator or callee.module.is_foreign)
        if is_known and self._matters(callee, call):
            return self.run(callee, callee.node, call, {})
        promised = declared(callee.parent, callee.node.returns)
        return self.domain.unfollowed(callee, call, promised if promised == TENSOR else ANY)

    def _matters(self, callee: Function, call: Call) -> bool:
        if self.building:
            given = reachable(*call.values[callee.has_receiver :])
            is_near = callee.module is call.site.scope.module is self._home
            return is_near or may_build(callee) or any(map(_is_part, given))
        if self.mode is False or signs(callee):
            return True
        return any(isinstance(v, Object) or _is_notable(v) for v in reachable(*call.values))

    def call(self, callee: Value, call: Call) -> Value:
        if not (isinstance(callee, Object) and callee.is_module):
            return _of_einops(call) or super().call(callee, call)
        self.note_use(callee, call.site)
        cls = callee.cls
        is_plain = isinstance(cls, External) or is_container(callee)
        is_wanted = not is_plain and isinstance(cls, Class) and self._is_wanted(cls)
        if not (is_plain or is_wanted or any(map(_is_notable, call.values))):
            return self.domain.unfollowed(callee, call, ANY)
        result = super().call(callee, call)
        if callee in self._optional and callee.torch_classes[0] in wiring.SQUASHES:
            return Tracked(TENSOR, replace(wire_of(result), squash=None))
        return result

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        value = super().attribute(owner, name, node)
        is_layer = isinstance(owner, Object) and isinstance(owner.cls, External)
        is_weight = value is TENSOR or (value is ANY and name == "bias")
        return Tracked(TENSOR, GIVEN) if is_layer and is_weight else value

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        if isinstance(owner, Object) and not self.building:
            value = self._replacing(owner.state.attributes.get(name), value)
        super().set_attribute(owner, name, value, node)

    def assign(self, target: tree.Expr, value: Value) -> None:
        if type(target) is tree.Name:
            value = self._replacing(self.frame.variables.get(target.id), value)
        super().assign(target, value)

    def _replacing(self, old: Value, new: Value) -> Value:
        """A stray that some path replaces is taken for a placeholder, which is never used."""
        gone = wire_of(old).off_device - wire_of(new).off_device if self.forks else None
        if not gone or not (new is ANY or is_tensor(new) or isinstance(new, Tracked)):
            return new
        return Tracked(type_of(new), replace(wire_of(new), moved=wire_of(new).moved | gone))

    def value_of(self, symbol: Symbol | None) -> Value:
        """A module that a file builds at its top is that very object to the file's functions."""
        if not (isinstance(symbol, Variable) and symbol.scope.parent is None):
            return super().value_of(symbol)
        if symbol not in self._globals:
            self._globals[symbol] = value = super().value_of(symbol)
            if is_module(value) and symbol.value is not None:
                outer, self.is_in_forward = self.is_in_forward, False
                self._globals[symbol] = self.evaluate_in(symbol.scope, symbol.value)
                self.is_in_forward = outer
        return self._globals[symbol]


def _of_einops(call: Call) -> Tracked | None:
    match call.positional:
        case [Tracked() as first, str(pattern), *_] if isinstance(call.node, tree.Call):
            root, *rest = (tree.dotted(call.node.func) or "").split(".")
            source = imported_from(call.site.scope, root, ("einops",))
            name = ".".join([source, *rest]).rpartition(".")[2] if source else ""
            if name in ("rearrange", "repeat", "reduce"):
                return rearranged(first, pattern, call.site, is_reduced=name == "reduce")
    return None


def _is_part(value: Value) -> bool:
    return isinstance(value, Tracked) or is_module(value)


def _is_notable(value: Value) -> bool:
    wire = wire_of(value)
    return bool(wire.off_device or wire.off_dtype or wire.squash)
