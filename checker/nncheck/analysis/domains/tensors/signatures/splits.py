"""A trail whose choices leave out no case, so that its runs together cover all calls."""

from collections.abc import Hashable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol, TypeVar

from nncheck.analysis.domains.tensors import solving
from nncheck.analysis.domains.tensors.shapes import Lead
from nncheck.analysis.domains.tensors.sizes import (
    Applied,
    Size,
    atom_of,
    from_terms,
    quotient,
    resolved,
    terms_of,
    unknown,
)
from nncheck.analysis.domains.tensors.trail import Ranks, Trail

_Option = TypeVar("_Option")
_MANY_AXES, _MANY_ITEMS = 6, 4


class Reach(IntEnum):
    """What a run makes a choice of. Each includes those before it.

    Any other condition is followed both ways, which is as true, but tells less.
    """

    NOTHING = 0
    RANKS = 1
    COUNTS = 2
    OWN_CONDITIONS = 3
    CALLS = 4
    CONSTRUCTORS = 5


class Split(NamedTuple):
    """A choice that was made. One that `is_open_ended` has a last option that stands for more.

    No run with less than its `reach` makes it.
    """

    key: Hashable
    option: int
    options: int
    reach: Reach
    is_open_ended: bool


class Host(Protocol):
    @property
    def is_sure(self) -> bool: ...
    @property
    def reach_here(self) -> Reach: ...
    def named(self, sizes: Mapping[str, Size]) -> None: ...


class Splitting(Trail):
    """Its choices take the options in `taken`, one after the other, and then their first."""

    host: Host

    def __init__(self, taken: Sequence[int], reach: Reach) -> None:
        super().__init__()
        self.reach, self.taken = reach, taken
        self.splits: list[Split] = []
        self._stretched: list[tuple[Size, Size]] = []
        """Each first size is 1, or else the second."""
        self._met: dict[frozenset[Size], Size] = {}

    @property
    def guesses(self) -> bool:
        return self.reach >= self.host.reach_here

    def split(
        self, key: Hashable, options: Sequence[_Option], reach: Reach, is_open_ended: bool
    ) -> _Option:
        count = len(self.splits)
        option = min(self.taken[count], len(options) - 1) if count < len(self.taken) else 0
        if options[1:] or is_open_ended:
            self.splits.append(Split(key, option, len(options), reach, is_open_ended))
        return options[option]

    def choose(
        self, key: Hashable, options: Sequence[_Option], usual: int = 99, is_rank: bool = False
    ) -> _Option:
        return self.split(
            key, options, Reach.RANKS if is_rank else self.host.reach_here, is_open_ended=False
        )

    def choose_rank(
        self, key: Hashable, lead: Lead, known: int, ranks: Ranks, is_sure: bool
    ) -> int | None:
        least = max(known, lead.least, ranks.least * is_sure)
        listed = [rank for rank in ranks.listed if rank >= least and is_sure]
        if len(listed) == 1:
            return listed[0]
        if self.reach < Reach.RANKS or lead.source != "input":
            return None
        options = listed or range(least, max(_MANY_AXES, least + 1) + 1)
        return self.split((key, lead.name), options, Reach.RANKS, is_open_ended=not listed)

    def choose_length(self, least: int) -> int | None:
        if self.reach < Reach.COUNTS or not self.host.is_sure:
            return None
        options = range(least, max(_MANY_ITEMS, least + 1) + 1)
        return self.split(("length", len(self.splits)), options, Reach.COUNTS, is_open_ended=True)

    def choose_count(self, key: Hashable, size: Size) -> None:
        """The machine sees to those of ranges. Others stay open."""

    def learn(self, one: Size, other: Size) -> None:
        if found := solving.solution(*_cancelled(resolved(one), resolved(other))):
            found[0].value = found[1]

    def name(self, sizes: Mapping[str, Size]) -> None:
        self.host.named(sizes)

    def broadcast(self, one: Size, other: Size) -> Size:
        for small, large in ((one, other), (other, one)):
            if isinstance(large, int):
                self._stretched += [(small, large)] * self.host.is_sure
                return large
            if large in self.stretched_to(small) or _is_part_of(small, large):
                return large
        if (pair := frozenset((one, other))) not in self._met:
            self._met[pair] = unknown()
            self._stretched += [(size, self._met[pair]) for size in (one, other)]
        return self._met[pair]

    def stretched_to(self, size: Size) -> list[Size]:
        """The sizes that it is equal to, unless it is 1."""
        pairs, found = [(resolved(a), resolved(b)) for a, b in self._stretched], [resolved(size)]
        for each in found:
            found += [large for small, large in pairs if small == each and large not in found]
        return found


def _is_part_of(small: Size, large: Size) -> bool:
    """As the rows in `x + table[:n]` are, where `x` has `n`."""
    atom = atom_of(small)
    return isinstance(atom, Applied) and atom.op == "min" and large in atom.operands


def _cancelled(one: Size, other: Size) -> tuple[Size, Size]:
    """Two products, without the factors that they share."""
    products = [*terms_of(one), *terms_of(other)]
    shared = from_terms({products[0] & products[1]: 1}) if len(products) == 2 else 1
    return quotient(one, shared), quotient(other, shared)
