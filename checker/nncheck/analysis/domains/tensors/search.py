"""Find the clashes that no choice of ranks, lengths and depths avoids.

A first run takes the likeliest option at each choice. Only if it meets a clash are others tried.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

from nncheck.analysis.domains.tensors.draft import Draft
from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.roots import Root, follow, site_of
from nncheck.analysis.domains.tensors.trail import Clash, Trail
from nncheck.analysis.python.attributes import World

_MOST_RUNS = 40


class Search:
    """For one way in. `steps` counts the statements that it has followed."""

    def __init__(self, world: World, root: Root) -> None:
        self._world, self._root = world, root
        self.steps = self._runs = 0

    def _run(self, script: Mapping[Hashable, int], kind: type[Sizing] = Sizing) -> Trail:
        trail = Trail(script)
        machine = kind(self._world, trail, site_of(self._root))
        follow(machine, self._root)
        machine.heap.undo()
        trail.progress = len(machine.domain.visited)
        self.steps, self._runs = self.steps + machine.steps, self._runs + 1
        return trail

    def clashes(self) -> list[Clash]:
        if not self._run({}, Draft).clashes:
            return []
        trail, found = self._run({}), dict[Hashable, Clash]()
        while clash := next((c for c in trail.clashes if c.key not in found), None):
            is_avoidable = False
            for script, is_usual in _variations(trail, clash):
                if self._runs >= _MOST_RUNS:
                    return [*found.values()]
                other = self._run(script)
                new = next((c for c in other.clashes if c.key not in found), None)
                is_past = (new or other).progress > clash.progress or not new
                if is_past and all(c.key != clash.key for c in other.clashes):
                    if is_usual and (new or other).progress >= clash.progress:
                        trail = other
                        break
                    is_avoidable = True
            else:
                found[clash.key] = replace(clash, is_certain=clash.is_certain and not is_avoidable)
        return [*found.values()]


def _variations(trail: Trail, clash: Clash) -> Iterator[tuple[dict[Hashable, int], bool]]:
    """Each differs in one choice before the clash. Those with a usual option come first."""
    made = [*trail.choices.items()][: clash.chosen][::-1]
    for is_usual in (True, False) if clash.is_certain else (True,):
        for key, choice in made:
            for option in range(trail.script.get(key, 0) + 1, choice.options):
                if (option < choice.usual) == is_usual:
                    yield {**trail.script, key: option}, is_usual
