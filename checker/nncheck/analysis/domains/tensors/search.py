"""Find the clashes that no choice of ranks, lengths and depths avoids.

A first draft takes the likeliest option at each choice. Only if it meets a clash are others tried,
and what is left then has to occur in a full run too.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping

from nncheck.analysis.domains.tensors.draft import Draft
from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.roots import Root, follow, is_concrete, site_of
from nncheck.analysis.domains.tensors.trail import Clash, Trail
from nncheck.analysis.names.scopes import Class, External, Function, Module
from nncheck.analysis.python.attributes import World
from nncheck.source import tree

_MOST_RUNS, _MOST_STEPS = 60, 60_000
Script = Mapping[Hashable, int]


class Search:
    """For one way in. It counts its `steps`, and notes the places and classes that it has run."""

    def __init__(self, world: World, root: Root) -> None:
        self._world, self._root = world, root
        self.steps = self._runs = 0
        self.passed: set[tree.Node] = set()
        self.classes: set[Class | External] = set()

    def _run(self, script: Script, kind: type[Sizing], ignores_defaults: bool = False) -> Trail:
        trail = Trail(script)
        machine = kind(self._world, trail, site_of(self._root))
        follow(machine, self._root, ignores_defaults=ignores_defaults)
        machine.heap.undo()
        trail.progress = len(machine.domain.visited)
        self.steps, self._runs = self.steps + machine.steps, self._runs + 1
        self.passed |= machine.passed | machine.domain.visited
        self.classes |= machine.classes
        return trail

    def clashes(self, passed: Collection[tree.Node], known: Collection[Hashable]) -> list[Clash]:
        """`passed` are the places that the code's own instances have got through.

        What is not wrong for all arguments is no finding there. The `known` keys are not wanted.
        """

        def is_wanted(clash: Clash) -> bool:
            return clash.key not in known and (clash.is_certain or clash.site.node not in passed)

        if not any(map(is_wanted, (trail := self._run({}, Draft)).clashes)):
            return []
        certainty, script = self._unavoidable(trail)
        full = self._run(script, Sizing).clashes if certainty else []
        found = list({c.key: c for c in reversed(full) if c.key in certainty}.values())
        for clash in found:
            clash.is_certain &= certainty[clash.key]
        is_stated = is_concrete(self._root) and isinstance(self._root, Function | Module)
        if not is_stated and any(clash.is_certain for clash in found):
            always = {c.key for c in self._run(script, Sizing, True).clashes if c.is_certain}
            for clash in found:
                is_default = is_concrete(self._root) and clash.site.node not in passed
                clash.is_certain &= clash.key in always or is_default
        return [*filter(is_wanted, found)]

    def _unavoidable(self, trail: Trail) -> tuple[dict[Hashable, bool], Script]:
        """For each key, whether no rare option avoids it. And the choices that got furthest."""
        found: dict[Hashable, bool] = {}
        while clash := next((c for c in trail.clashes if c.key not in found), None):
            is_certain = True
            for script, is_usual in _variations(trail, clash):
                if self._runs >= _MOST_RUNS or self.steps > _MOST_STEPS:
                    return found, trail.script
                other = self._run(script, Draft)
                new = next((c for c in other.clashes if c.key not in found), None)
                is_past = not new or new.progress > clash.progress
                if is_past and all(c.key != clash.key for c in other.clashes):
                    if is_usual and (new or other).progress >= clash.progress:
                        trail = other
                        break
                    is_certain = False
                if not (is_usual or is_certain):
                    found[clash.key] = False
                    break
            else:
                found[clash.key] = is_certain
        return found, trail.script


def _variations(trail: Trail, clash: Clash) -> Iterator[tuple[Script, bool]]:
    """Each differs in one choice before the clash. Those with a usual option come first."""
    made = [*trail.choices.items()][: clash.chosen][::-1]
    for is_usual in (True, False) if clash.is_certain else (True,):
        for key, choice in made:
            for option in range(trail.script.get(key, 0) + 1, choice.options):
                if (option < choice.usual) == is_usual:
                    yield {**trail.script, key: option}, is_usual
