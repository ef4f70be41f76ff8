"""Find the clashes that no choice of ranks, lengths and depths avoids.

A draft takes the likeliest option at each choice. Only if it meets a clash, and a full run does
too, are other options tried.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from nncheck.analysis.domains.tensors.draft import Draft
from nncheck.analysis.domains.tensors.machine import Sizing
from nncheck.analysis.domains.tensors.roots import Opens, Root, follow, is_concrete, site_of
from nncheck.analysis.domains.tensors.trail import Clash, Trail
from nncheck.analysis.names.scopes import Class, External
from nncheck.analysis.python.attributes import World
from nncheck.source import tree

_MOST_RUNS, _MOST_STEPS, _FEW_STEPS = 60, 60_000, 1000
Script = Mapping[Hashable, int]


@dataclass
class Evidence:
    """What the runs in a file have shown so far.

    The code's own instances have `passed` some places. They were changed after their constructor,
    or were of a subclass, for the `adapted` classes. The `known` keys have an error.
    """

    passed: set[tree.Node] = field(default_factory=set)
    adapted: set[Class | External | None] = field(default_factory=set)
    known: set[Hashable] = field(default_factory=set)


class Search:
    """For one way in. It counts its `steps`, and notes the `classes` that it has run."""

    def __init__(self, world: World, root: Root, evidence: Evidence) -> None:
        self._world, self._root, self._evidence = world, root, evidence
        self.steps = self._runs = 0
        self.classes: set[Class | External] = set()
        self._shown = Evidence()
        self._most_steps = _MOST_STEPS

    def _run(self, script: Script, kind: type[Sizing], opens: Opens) -> Trail:
        trail = Trail(script)
        machine = kind(self._world, trail, site_of(self._root))
        machine.most_steps = min(machine.most_steps, self._most_steps)
        follow(machine, self._root, opens=opens)
        machine.heap.undo()
        trail.progress = 2 * len(machine.domain.visited) + 1
        trail.places = machine.domain.surely_visited | machine.passed
        self.steps, self._runs = self.steps + machine.steps, self._runs + 1
        self._shown.passed |= trail.places
        self._shown.adapted |= machine.adapted
        self.classes |= machine.classes
        vars(machine).clear()  # or all that it has made would wait for the collector
        return trail

    def clashes(self) -> list[Clash]:
        drafted, found = self._run({}, Draft, "nothing"), list[Clash]()
        if not (is_suspect := any(map(self._is_wanted, drafted.clashes))):
            self._most_steps = _FEW_STEPS
        if is_suspect or (drafted.is_cut_short and self.steps < _FEW_STEPS):
            found = [*filter(self._is_wanted, self._confirmed("nothing").clashes)]
        if found:
            found = [*filter(self._is_wanted, self._beyond_defaults(found))]
        self._evidence.known.update(clash.key for clash in found if clash.is_certain)
        if is_concrete(self._root):
            self._evidence.passed |= self._shown.passed - {clash.site.node for clash in found}
            self._evidence.adapted |= self._shown.adapted
            bases = (cls.mro[1:] for cls in self.classes if isinstance(cls, Class))
            self._evidence.adapted.update(*bases)
        return found

    def _is_wanted(self, clash: Clash) -> bool:
        """Where an instance of the code's own has got through, only what no other could avoid."""
        is_open = not clash.is_certain or self._root in self._evidence.adapted
        is_excused = is_open and clash.site.node in self._evidence.passed
        return not is_excused and clash.key not in self._evidence.known

    def _confirmed(self, opens: Opens) -> Trail:
        """A full run with the choices that get furthest, and the clashes that no others avoid."""
        steps, self._runs = self.steps, 0
        trail = self._run({}, Sizing, opens)
        if not any(map(self._is_wanted, trail.clashes)):
            trail.clashes = []
            return trail
        kind = Sizing if self.steps - steps < _FEW_STEPS else Draft
        first = trail if kind is Sizing else self._run({}, kind, opens)
        certainty, script = self._unavoidable(first, kind, opens)
        trail = self._run(script, Sizing, opens) if script else trail
        kept = [clash for clash in trail.clashes if certainty.get(clash.fault) is not None]
        trail.clashes = list({clash.key: clash for clash in reversed(kept)}.values())
        for clash in trail.clashes:
            clash.is_certain &= bool(certainty[clash.fault])
        return trail

    def _beyond_defaults(self, found: list[Clash]) -> Iterator[Clash]:
        """An error has to hold for every call, and for every instance or else a stated one."""
        called, always = self._confirmed("call"), None
        in_any_call = {clash.fault for clash in called.clashes}
        for clash in found:
            if clash.fault not in in_any_call:
                if not clash.is_certain or clash.site.node in called.places:
                    continue
                clash.is_certain = False
            is_passed = isinstance(self._root, Class) and clash.site.node in self._evidence.passed
            if clash.is_certain and (is_passed or not is_concrete(self._root)):
                always = always or self._confirmed("all")
                same = (each for each in always.clashes if each.fault == clash.fault)
                clash.is_certain = any(each.is_certain for each in same)
            yield clash

    def _unavoidable(
        self, trail: Trail, kind: type[Sizing], opens: Opens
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
                other = self._run(script, kind, opens)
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
                    is_certain = (
                        None if clash.is_of_rank and not clash.is_of_layer else is_certain and False
                    )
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
                is_excuse = is_usual or not (
                    choice.is_rank and clash.is_of_layer and not clash.is_of_rank
                )
                if (option < choice.usual) == is_usual and is_excuse:
                    yield {**trail.script, key: option}, is_usual
