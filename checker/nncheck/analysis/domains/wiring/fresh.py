"""Find the modules and parameters that a call builds anew each time."""

from dataclasses import dataclass

from nncheck.analysis.domains.wiring.model import BLANK, GIVEN, Fault, Kind, wire_of
from nncheck.analysis.domains.wiring.modes import Modes
from nncheck.analysis.domains.wiring.weights import drops, has_weights
from nncheck.analysis.names.scopes import Class, External, Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import (
    is_container,
    is_inert,
    leaf_of,
)
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.values import (
    Member,
    Object,
    Tracked,
    Value,
)
from nncheck.facts import wiring
from nncheck.source import tree
from nncheck.types import ANY, TENSOR

_LEAVE_WEIGHTS_RANDOM = {
    *("to", "cuda", "cpu", "float", "double", "half", "bfloat16", "type"),
    *("forward", "flatten_parameters", "reset_parameters"),
}


@dataclass(slots=True)
class Fresh:
    """A module that is built during a call. It `is_excused` once code does more than apply it."""

    site: Site
    is_excused: bool = False
    is_kept: bool = False
    """Whether it may be built only once."""
    use: Site | None = None


class FreshParts(Modes):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.is_in_forward = False
        self.fresh: dict[Object, Fresh] = {}

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        made = super().instantiate(cls, call)
        if self.is_in_forward and not self.building and isinstance(made, Object) and made.is_module:
            self.fresh[made] = Fresh(call.site)
        return made

    def call(self, callee: Value, call: Call) -> Value:
        if callee == External(wiring.PARAMETER) and self.is_in_forward and not self.building:
            is_trained = call.get(1, "requires_grad", True) is True
            if is_trained and wire_of(call.get(0, "data")).off_device and not self._may_be_once():
                self.domain.report(Fault("layer", call.site, "Parameter"))
                return Tracked(TENSOR, GIVEN)
            return Tracked(TENSOR, BLANK)
        result = super().call(callee, call)
        if isinstance(callee, Member) and isinstance(module := callee.receiver, Object):
            name = callee.name.rpartition(".")[2]
            fresh = None if self.building else self.fresh.get(module)
            if fresh and is_container(module):
                fresh.is_excused |= module in self.frozen
            elif fresh and name not in _LEAVE_WEIGHTS_RANDOM:
                fresh.is_excused |= name not in ("train", "eval") or drops(module)
        return result

    def note_use(self, module: Object, site: Site) -> None:
        if (fresh := self.fresh.get(module)) and (not self.switched or has_weights(module)):
            fresh.use = fresh.use or site

    def finish(self) -> None:
        """Report the modules that a call has built and applied."""
        super().finish()
        used = [(module, fresh) for module, fresh in self.fresh.items() if fresh.use]
        inner = {part for module, _ in used for part in module.state.attributes.values()}
        given = [
            part
            for module in self.fresh
            for part in reachable(*module.arguments.positional, *module.arguments.named.values())
        ]
        older = [part for part in given if isinstance(part, Object) and part not in self.fresh]
        for module, fresh in used:
            name = module.cls.name.rpartition(".")[2]
            parts = (self.fresh.get(part) for part in module.state.attributes.values())  # type: ignore[arg-type]
            if fresh.is_excused or module in inner or any(p and p.is_excused for p in parts):
                continue
            arguments = *module.arguments.positional, *module.arguments.named.values()
            if any(wire_of(part).role == "parameter" for part in reachable(*arguments)):
                continue
            if has_weights(module, older):
                kind: Kind = "late layer" if fresh.is_kept else "layer"
                self.domain.report(Fault(kind, fresh.site, name, is_sure=not fresh.is_kept))
            elif self.mode is False and not fresh.is_kept and drops(module, older):
                rate = module.state.layer_arguments.get("p", 0.5)
                if not leaf_of(rate):
                    is_sure = isinstance(rate, float)
                    self.domain.report(Fault("dropout layer", fresh.site, name, None, is_sure))
        self.fresh = {}

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        value = super().attribute(owner, name, node)
        fresh = self.fresh.get(owner) if isinstance(owner, Object) else None
        if fresh and not (isinstance(value, Member) or self._receiver() is owner):
            filler = getattr(getattr(self.frame.statement, "value", None), "func", None)
            is_random = tree.last_name(filler) in wiring.RANDOM_FILLS
            fresh.is_excused |= name not in ("forward", "bias") and not is_random
        return value

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        if isinstance(owner, Object) and owner in self.fresh and not self.building:
            self.fresh[owner].is_excused |= not is_container(owner)
        elif not self.building:
            self._note_kept(value)
        super().set_attribute(owner, name, value, node)

    def set_item(self, owner: Value, key: Value, value: Value, node: tree.Node) -> None:
        if not self.building:
            self._note_kept(value)
        super().set_item(owner, key, value, node)

    def _note_kept(self, value: Value) -> None:
        """A module that is stored may be built only once."""
        kept = [v for v in reachable(value) if isinstance(v, Object) and v in self.fresh]
        for module in kept if kept and self._may_be_once() else ():
            self.fresh[module].is_kept = True

    def _may_be_once(self) -> bool:
        """Whether the code that is running tests something about its module that may change."""
        bodies = (node.body for node in self.stack if isinstance(node, tree.FunctionDef))
        nodes = [node for body in bodies for node in tree.walk(*body)]
        tested = [*tree.walk(*(n.test for n in nodes if isinstance(n, tree.If | tree.IfExp)))]
        own = {each.name for node in self.stack for each in getattr(node, "parameters", [])[:1]}
        module = self._receiver()
        settings = {"training"} | {
            name
            for name, value in (
                module.state.attributes.items() if isinstance(module, Object) else ()
            )
            if value is ANY or (value is not None and is_inert(value))
        }
        fixed = [n.value for n in tested if isinstance(n, tree.Attribute) and n.attr in settings]
        is_tested = any(type(n) is tree.Name and n.id in own and n not in fixed for n in tested)
        return is_tested or any(isinstance(node, tree.Try) for node in nodes)
