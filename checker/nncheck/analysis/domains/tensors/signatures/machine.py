"""The interpreter for one case: it splits where it may, and else follows all paths."""

import re
from collections.abc import Callable, Iterable, Mapping

from nncheck.analysis.domains.tensors import numbers
from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.opens import Open, meant, opened, size_of, source_of
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.signatures.domain import Certain
from nncheck.analysis.domains.tensors.signatures.naming import Hint, Origin
from nncheck.analysis.domains.tensors.signatures.splits import Reach, Splitting
from nncheck.analysis.domains.tensors.sizes import Size, symbols_of
from nncheck.analysis.names.scopes import External, Function, Scope, Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.values import Closure, Items, Object, Tracked, Value
from nncheck.source import tree
from nncheck.types import ANY, BOOL, INT, NONE, alternatives

_STEPS_FOR_A_LAYER = 20
_SPATIAL = {"1": ["length"], "2": ["height", "width"], "3": ["depth", "height", "width"]}
_SLIDING = re.compile(
    r"^torch\..*(conv|transpose|pool|batchnorm|instancenorm)([123])d$", re.IGNORECASE
)


class Covering(Sizing):
    """`subject` is the function whose calls are to be covered, once its receiver is built."""

    trail: Splitting
    domain: Certain
    most_steps = 12_000

    def __init__(self, world: World, trail: Splitting, start: Site) -> None:
        super().__init__(world, trail, start)
        trail.host = self
        self.subject: Function | None = None
        self.domain = Certain(self, trail, start)
        self.domain.numbers = set()
        self.hints: list[Hint] = []
        self.never_none: set[Open] = set()
        """The arguments that are None only if the code asks for that."""
        self._mode = opened("argument", "training", BOOL)
        self._rounds_of: dict[Size, int] = {}

    @property
    def cost(self) -> int:
        return self.steps + _STEPS_FOR_A_LAYER * self.modules_built

    @property
    def reach_here(self) -> Reach:
        """The least with which a condition at this place is a choice."""
        if self.building:
            return Reach.CONSTRUCTORS
        return Reach.OWN_CONDITIONS if self.frame.scope is self.subject else Reach.CALLS

    def fork(self, arms: Iterable[Callable[[], Value]]) -> Value:
        """What a constructor joins is split later, and only if the call uses it."""
        if self.building or not (self.is_sure and self.trail.guesses):
            return super().fork(arms)
        return self.trail.choose(self.frame.statement, [*arms])()

    def repeat(self, items: Items, body: Callable[[Value], bool], is_whole: bool = False) -> bool:
        """A loop of unknown length may have no round."""
        self.doubts += not items.exact
        goes_on = super().repeat(items, body, is_whole)
        self.doubts -= not items.exact
        return goes_on

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        if type(owner) is Object and name == "training":
            return self._mode
        return super().attribute(owner, name, node)

    def holds_axes(self, function: Function) -> bool:
        """What is derived must not depend on what was written before."""
        return False

    def call_closure(self, scope: Scope, callee: Closure, call: Call) -> Value:
        if isinstance(callee.node, tree.FunctionDef) and _is_abstract(callee.node):
            return self.unfollowed(ANY, call)
        return super().call_closure(scope, callee, call)

    def decided(self, value: Value) -> bool | None:
        claim = self._is_none(value)
        if claim and claim.facts.subject not in self.never_none and self.decided(claim):
            return False
        return super().decided(value)

    def assume(self, value: Value, holds: bool) -> bool:
        """A check that allows several constants would be a choice."""
        is_choice = getattr(getattr(value, "facts", None), "subject", None) is not None
        return (is_choice and not self.trail.guesses) or super().assume(value, holds)

    def _compared(self, node: tree.Compare, left: Value, op: str, right: Value) -> Value:
        other = right if left is None else left if right is None else None
        if op in ("is", "is not", "==", "!=") and (claim := self._is_none(other)):
            return claim if op in ("is", "==") else Tracked(BOOL, claim.facts.negated())
        return super()._compared(node, left, op, right)

    def _is_none(self, value: Value) -> Tracked | None:
        """The claim that an argument is None, if it may be."""
        if not isinstance(value, Tracked) or source_of(value) in ("", "unknown"):
            return None
        may_be = value.known is ANY or NONE in alternatives(value.known)
        return Tracked(BOOL, numbers.Claim("==", 0, value.facts, [None])) if may_be else None

    def _of_open(self, name: str, value: Tracked, call: Call) -> Value:
        if name == "builtins.isinstance" and value.known is ANY:
            return BOOL
        return super()._of_open(name, value, call)

    def _call_external(self, callee: External, call: Call) -> Value:
        if callee.name == "builtins.range" and call.exact and len(call.positional) in (1, 2):
            start, stop = map(size_of, [0, *call.positional][-2:])
            if start is not None and stop is not None and self._is_a_depth(stop - start):
                return self._counted(call.node, [0, *call.positional][-2], stop - start)
        result = super()._call_external(callee, call)
        self._name_as_torch(callee.name, call)
        return result

    def _is_a_depth(self, count: Size) -> bool:
        sources = {each.source for each in symbols_of(count)}
        return sources == {"argument"} and self.trail.reach >= Reach.COUNTS and self.is_sure

    def _counted(self, node: tree.Node, start: Value, count: Size) -> Value:
        """A range with no round, with one, or with a first and any other."""
        if count not in self._rounds_of:
            rounds = self._rounds_of[count] = self.trail.split(node, range(3), Reach.COUNTS, True)
            if rounds < 2:
                self.trail.learn(count, rounds)
            else:
                self.trail.assumed.append((count - 1, ">"))
        values = [meant(start), opened("unknown", "?", INT)][: self._rounds_of[count]]
        return self.make(node, Items("iterator", values))

    def named(self, sizes: Mapping[str, Size]) -> None:
        is_own = self.frame.scope is self.subject
        origin = Origin.OWN_PATTERN if is_own else Origin.PATTERN
        self.hints += [Hint(origin, name, size) for name, size in sizes.items()]

    def _bind(self, name: str, value: Value, node: tree.Node) -> None:
        scope = self.frame.scope
        if scope is self.subject:
            self._hint(Origin.OWN_VARIABLE, name, value)
        elif self.building == 1 and scope.name == "__init__":
            self._hint(Origin.SETTING, name, value)
        elif not self.building:
            self._hint(Origin.VARIABLE, name, value)
        super()._bind(name, value, node)

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        if self.building == 1:
            self._hint(Origin.SETTING, name, value)
        super().set_attribute(owner, name, value, node)

    def _hint(self, origin: Origin, name: str, value: Value) -> None:
        if type(value) is Tracked and not isinstance(value.facts, Shape):
            self.hints.append(Hint(origin, name, value))

    def _call_module(self, module: Object, call: Call) -> Value:
        result = super()._call_module(module, call)
        for name in module.torch_classes[:1]:
            self._name_as_torch(name, call)
        return result

    def _name_as_torch(self, callee: str, call: Call) -> None:
        """The names in torch's manual serve where the code has none."""
        facts = getattr(call.get(0, "input"), "facts", None)
        if isinstance(facts, Shape) and (found := _SLIDING.search(callee)):
            names = ["batch", "channels", *_SPATIAL[found[2]]]
            names = names[:2] if found[1] == "BatchNorm" and len(facts.sizes) == 2 else names
            pairs = zip(reversed(names), reversed(facts.sizes), strict=False)
            self.hints += [Hint(Origin.CUSTOM, name, size) for name, size in pairs]


def _is_abstract(node: tree.FunctionDef) -> bool:
    """Whether it only holds the place of a subclass's method."""
    raised = [each for each in node.body if isinstance(each, tree.Raise)]
    is_marked = any(tree.last_name(each) == "abstractmethod" for each in node.decorators)
    return is_marked or bool(
        raised and all(isinstance(each, tree.Raise | tree.ExprStmt) for each in node.body)
    )
