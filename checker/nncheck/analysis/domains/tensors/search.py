"""Find the clashes that no choice of ranks, lengths and depths avoids.

A first run takes the likeliest option at each choice. Only if it meets a clash are others tried.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import replace

from nncheck.analysis.domains.tensors.draft import Draft
from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.roots import Root, follow, is_concrete, site_of
from nncheck.analysis.domains.tensors.trail import Clash, Trail
from nncheck.analysis.python.attributes import World
from nncheck.analysis.names.scopes import Class, External, Function, Module
from nncheck.source import tree

_MOST_RUNS = 40


class Search:
    """For one way in. `steps` counts the statements that it has followed."""

    def __init__(self, world: World, root: Root) -> None:
        self._world, self._root = world, root
        self.steps = self._runs = 0
        self.passed: set[tree.Node] = set()
        self.classes: set[Class | External] = set()

    def _run(
        self,
        script: Mapping[Hashable, int],
        kind: type[Sizing] = Sizing,
        ignores_defaults: bool = False,
    ) -> Trail:
        trail = Trail(script)
        machine = kind(self._world, trail, site_of(self._root))
        follow(machine, self._root, ignores_defaults=ignores_defaults)
        machine.heap.undo()
        trail.progress = len(machine.domain.visited)
        self.steps, self._runs = self.steps + machine.steps, self._runs + 1
        self.passed |= machine.passed | machine.domain.visited
        self.classes |= machine.classes
        return trail

    def clashes(self, passed: Collection[tree.Node]) -> list[Clash]:
        """`passed` are the places that instances of the code's own have got through.

        What is not wrong for all arguments is no finding there.
        """
        drafted = self._run({}, Draft).clashes
        if not any(clash.is_certain or clash.site.node not in passed for clash in drafted):
            return []
        found, script = self._confirmed()
        if isinstance(self._root, Module) or not any(clash.is_certain for clash in found):
            return [clash for clash in found if clash.is_certain or clash.site.node not in passed]
        always = {c.key for c in self._run(script, ignores_defaults=True).clashes if c.is_certain}
        is_built = is_concrete(self._root)
        for clash in found:
            is_stated = is_built and (
                isinstance(self._root, Function) or clash.site.node not in passed
            )
            clash.is_certain &= clash.key in always or is_stated
        return [clash for clash in found if clash.is_certain or clash.site.node not in passed]

    def _confirmed(self) -> tuple[list[Clash], Mapping[Hashable, int]]:
        """With the choices that got furthest."""
        trail, found = self._run({}), dict[Hashable, Clash]()
        while clash := next((c for c in trail.clashes if c.key not in found), None):
            is_avoidable = False
            for script, is_usual in _variations(trail, clash):
                if self._runs >= _MOST_RUNS:
                    return [*found.values()], trail.script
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
        return [*found.values()], trail.script


def _variations(trail: Trail, clash: Clash) -> Iterator[tuple[dict[Hashable, int], bool]]:
    """Each differs in one choice before the clash. Those with a usual option come first."""
    made = [*trail.choices.items()][: clash.chosen][::-1]
    for is_usual in (True, False) if clash.is_certain else (True,):
        for key, choice in made:
            for option in range(trail.script.get(key, 0) + 1, choice.options):
                if (option < choice.usual) == is_usual:
                    yield {**trail.script, key: option}, is_usual
