"""Find the clashes that no choice of ranks, lengths and depths avoids.

A draft takes the likeliest option at each choice. Only if it meets a clash, and a full run does
too, are other options tried.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping

from nncheck.analysis.domains.tensors.draft import Draft
from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.roots import Opens, Root, follow, is_concrete, site_of
from nncheck.analysis.domains.tensors.trail import Clash, Trail
from nncheck.analysis.names.scopes import Class, External, Function, Module
from nncheck.analysis.python.attributes import World
from nncheck.source import tree

_MOST_RUNS, _MOST_STEPS, _FEW_STEPS = 60, 60_000, 1000
Script = Mapping[Hashable, int]


class Search:
    """For one way in. It counts its `steps`, and notes the places and classes that it has run."""

    def __init__(self, world: World, root: Root) -> None:
        self._world, self._root = world, root
        self.steps = self._runs = 0
        self.passed: set[tree.Node] = set()
        self.classes: set[Class | External] = set()

    def _run(self, script: Script, kind: type[Sizing], opens: Opens = "nothing") -> Trail:
        trail = Trail(script)
        machine = kind(self._world, trail, site_of(self._root))
        follow(machine, self._root, opens=opens)
        machine.heap.undo()
        trail.progress = 2 * len(machine.domain.visited) + 1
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

        drafted = self._run({}, Draft)
        if not (drafted.is_cut_short or any(map(is_wanted, drafted.clashes))):
            return []
        steps, trail = self.steps, self._run({}, Sizing)
        if not any(map(is_wanted, trail.clashes)):
            return []
        is_small = self.steps - steps < _FEW_STEPS
        certainty, script = self._unavoidable(*((trail, Sizing) if is_small else (drafted, Draft)))
        full = (self._run(script, Sizing) if script else trail).clashes
        found = list(
            {c.fault: c for c in reversed(full) if certainty.get(c.fault) is not None}.values()
        )
        for clash in found:
            clash.is_certain &= bool(certainty[clash.fault])
        found = [*filter(is_wanted, found)]
        if found and not (is_concrete(self._root) and isinstance(self._root, Function | Module)):
            found = [*self._beyond_defaults(found, script, passed)]
        return [*filter(is_wanted, found)]

    def _beyond_defaults(
        self, found: list[Clash], script: Script, passed: Collection[tree.Node]
    ) -> Iterator[Clash]:
        """An error has to hold for every call, and for every instance or else the default one."""
        in_any_call = {clash.fault for clash in self._run(script, Sizing, "call").clashes}
        always = None
        for clash in (each for each in found if each.is_certain or each.fault in in_any_call):
            clash.is_certain &= clash.fault in in_any_call
            if clash.is_certain and (clash.site.node in passed or not is_concrete(self._root)):
                always = always or self._run(script, Sizing, "all")
                clash.is_certain = any(
                    c.fault == clash.fault and c.is_certain for c in always.clashes
                )
            yield clash

    def _unavoidable(
        self, trail: Trail, kind: type[Sizing]
    ) -> tuple[dict[Hashable, bool | None], Script]:
        """For each fault, whether no rare option avoids it, or None if the search cannot tell.

        With that come the choices that got furthest.
        """
        found: dict[Hashable, bool | None] = {}
        while clash := next((c for c in trail.clashes if c.fault not in found), None):
            is_certain: bool | None = True
            for script, is_usual in _variations(trail, clash):
                if self._runs >= _MOST_RUNS or self.steps > _MOST_STEPS:
                    return found, trail.script
                other = self._run(script, kind)
                new = next((c for c in other.clashes if c.fault not in found), None)
                is_past = not new or new.progress > clash.progress
                if (
                    clash.guessed > 1
                    and is_usual
                    and not is_past
                    and new
                    and new.fault != clash.fault
                ):
                    is_certain = None  # other ranks for several inputs at once may avoid both
                if is_past and all(c.fault != clash.fault for c in other.clashes):
                    if is_usual and (new or other).progress >= clash.progress:
                        trail = other
                        break
                    is_certain = None if clash.is_of_rank else is_certain and False
                if not (is_usual or is_certain):
                    found[clash.fault] = is_certain
                    break
            else:
                found[clash.fault] = is_certain
        return found, trail.script


def _variations(trail: Trail, clash: Clash) -> Iterator[tuple[Script, bool]]:
    """Each differs in one choice before the clash. Those with a usual option come first.

    Without a batch, another axis meets the weights and may fit them by chance. That is no excuse.
    """
    made = [*trail.choices.items()][: clash.chosen][::-1]
    for is_usual in (True, False) if clash.is_certain else (True,):
        for key, choice in made:
            for option in range(trail.script.get(key, 0) + 1, choice.options):
                is_excuse = is_usual or not (choice.is_rank and clash.is_of_weights)
                if (option < choice.usual) == is_usual and is_excuse:
                    yield {**trail.script, key: option}, is_usual
