"""A quicker run, in which equal blocks are one object, and an unknown condition is false.

That may be wrong, so a draft only tells whether a full
run is worth making.
"""

from collections.abc import Hashable

from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.opens import Open, as_value
from nncheck.analysis.domains.tensors.roots import is_model
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.trail import Trail
from nncheck.analysis.index.contents import changes_structure, index, reached
from nncheck.analysis.names.scopes import Class, External, Function, Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.values import Items, Object, OneOf, Partial, Table, Tracked, Value
from nncheck.source import tree

_GIVES = "what a draft takes it to give"


class Draft(Sizing):
    most_unsure_steps = 1500

    def __init__(self, world: World, trail: Trail, start: Site) -> None:
        super().__init__(world, trail, start)
        self._built: dict[Hashable, Value] = {}
        self._outputs: dict[Hashable, Shape] = {}
        self.guesses_made = 0

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        if not (isinstance(cls, Class) and cls.is_module and call.values and self.is_sure):
            return super().instantiate(cls, call)
        if (key := (cls, _outline(call))) not in self._built:
            self._built[key] = super().instantiate(cls, call)
        return self._built[key]

    def decided(self, value: Value) -> bool | None:
        truth = super().decided(value)
        if truth is None and type(value) is not OneOf:
            self.guesses_made += 1
            return False
        return truth

    def _try(self, node: tree.Try) -> Value:
        return self.block([*node.body, *node.orelse, *node.finalbody])

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        if type(owner) is Object and self.building and owner in self.surely_built and self.is_sure:
            owner.members.entries[name] = value  # no path goes back to before this
        else:
            super().set_attribute(owner, name, value, node)

    def stopped(self) -> None:
        self.trail.is_cut_short = self.guesses_made > 0 and not self.is_exhausted

    def _may_matter(self, callee: Function, call: Call) -> bool:
        """Most of what a constructor calls only for the effect sets the values of weights."""
        if callee.name == "__init__" or not self.building:
            return super()._may_matter(callee, call)
        cls = getattr(call.get(0, ""), "cls", None)
        group = reached(cls, callee.name) if isinstance(cls, Class) and callee.owner else [callee]
        changes = changes_structure if callee.module is self.home else _adds_layers
        return any(map(changes, group)) and super()._may_matter(callee, call)

    def _wrapper(self, function: Function) -> Value | None:
        return None

    def call_function(self, callee: Function, call: Call) -> Value:
        """A question about the environment or a setting, in another file, is guessed only once."""
        if _GIVES in callee.derived:
            return bool(callee.derived[_GIVES])
        guesses, result = self.guesses_made, super().call_function(callee, call)
        if type(result) is bool and self.guesses_made > guesses and callee.module is not self.home:
            callee.derived[_GIVES] = result
        return result

    def _call_module(self, module: Object, call: Call) -> Value:
        self.called.add(module)
        if isinstance(module.cls, External):
            return super()._call_module(module, call)
        if known := self._outputs.get(key := (module, _outline(call))):
            return as_value(known.cast(known.dtype))
        result = super()._call_module(module, call)
        if self.is_sure and isinstance(tensor := getattr(result, "facts", None), Shape):
            self._outputs[key] = tensor
        return result


def _adds_layers(function: Function) -> bool:
    """For code in other files, much of which is a framework's bookkeeping."""
    if _adds_layers not in function.derived:
        names = (tree.last_name(call.func) for call in index(function)[tree.Call])
        function.derived[_adds_layers] = any(
            n.startswith(("add_module", "register_")) for n in names
        ) or any(is_model(function.resolve(call.func)) for call in index(function).outer_calls)
    return bool(function.derived[_adds_layers])


def _outline(call: Call) -> Hashable:
    return *map(_of, call.positional), *call.named, *map(_of, call.named.values())


def _of(value: Value, depth: int = 0) -> Hashable:
    """Rates, such as those of dropout, differ from block to block and seldom change a size."""
    kind = type(value)
    if kind is float and 0 < value < 1:  # type: ignore[operator]
        return float
    if isinstance(value, Tracked):
        facts = value.facts
        if isinstance(facts, Shape):
            return facts.sizes, facts.lead and (facts.lead.source == "unknown" or facts.lead)
        is_unknown = isinstance(facts, Open) and facts.source == "unknown"
        return None if is_unknown else facts.outline()
    if kind not in (Items, Table, Partial) or depth > 3:
        return value
    if isinstance(value, Partial):
        held = [value.callee, *value.arguments.positional, *value.arguments.named.values()]
    else:
        held = value.values if isinstance(value, Items) else [*value.entries.values()]  # type: ignore[union-attr]
    return tuple([_of(each, depth + 1) for each in held])
