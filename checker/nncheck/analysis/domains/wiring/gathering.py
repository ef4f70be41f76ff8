"""Keep sight of the layers that a constructor files under unknown keys, or takes from a module."""

from collections.abc import Iterable

from nncheck.analysis.domains.wiring.building import Building
from nncheck.analysis.domains.wiring.model import Weight
from nncheck.analysis.domains.wiring.weights import registered
from nncheck.analysis.names.scopes import External
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_constant, is_inert
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.values import Items, Member, Object, Table, Value
from nncheck.source import tree


class Gathering(Building):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._parents: dict[Object, Object] = {}
        """For a module that `children()` has given, the one that was asked."""

    def kept(self) -> set[Object | Weight]:
        """What some module may register. A child counts only if its parent does."""
        kept = self.domain.kept
        return kept | {child for child, parent in self._parents.items() if parent in kept}

    def call(self, callee: Value, call: Call) -> Value:
        match callee if self.building else None, call.positional:
            case Member(receiver=Object() as module, name=name), []:
                if name.endswith(".children") and self._is_local(module):
                    return self._children(module)
            case External(name="collections.defaultdict"), [External(name="builtins.list")]:
                sample = self.make((call.node, 0), Items("list", [], exact=False))
                return self.make(call.node, Table({"?0": sample}, exact=False))
        return super().call(callee, call)

    def stored(self, table: Table, pairs: Iterable[tuple[Value, Value]]) -> Table:
        """A container under a key that is not known is kept as a sample, as a module is."""
        new = super().stored(table, listed := list(pairs))
        for key, value in listed if self.building else ():
            if isinstance(value, Items | Table) and not is_constant(key):
                new.entries[f"?{len(new.entries)}"] = value
        return new

    def item(self, owner: Value, key: Value, node: tree.Node) -> Value:
        """While a module is built, the last such sample stands for what a dict may give."""
        if self.building and isinstance(owner, Table):
            samples = [value for name, value in owner.entries.items() if str(name)[:1] == "?"]
            if samples and not (is_constant(key) and key in owner.entries):
                return samples[-1]
        return super().item(owner, key, node)

    def _is_local(self, module: Object) -> bool:
        """Whether the constructor that is running has built it, and no module holds it yet."""
        is_own = module.site.scope is self.frame.scope and module not in self.domain.kept
        return is_own and module not in registered(self._receiver())

    def _children(self, parent: Object) -> Items:
        found = [
            v for v in parent.state.attributes.values() if isinstance(v, Object) and v.is_module
        ]
        given = {*reachable(*parent.arguments.positional, *parent.arguments.named.values())}
        for child in found:
            if child not in given or child.site.scope is self.frame.scope:
                self._parents[child] = parent
                self.domain.kept.discard(child)
        held = parent.state.attributes.values()
        is_whole = parent.state.exact and all(v in found or is_inert(v) for v in held)
        return Items("iterator", [*found], is_whole)
