"""One way through the code: what was chosen, what was learnt, and what did not fit."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from nncheck.analysis.domains.tensors import solving
from nncheck.analysis.domains.tensors.shapes import Lead
from nncheck.analysis.domains.tensors.sizes import Size, resolved, unknown
from nncheck.analysis.names.scopes import Site
from nncheck.source import tree

_Option = TypeVar("_Option")
_LIKELY_RANKS = (4, 3, 2, 5, 1, 6)
_COUNTS = (2, 3, 4, 16, 1)
_LENGTHS = (2, 4, 3, 5, 1)
_HOLDS = {"==": (0,), "!=": (-1, 1), ">": (1,), ">=": (0, 1)}


class Choice(NamedTuple):
    """How many options there were. Those from `usual` on are rare in real code."""

    options: int
    usual: int
    is_rank: bool


class Ranks(NamedTuple):
    """What a use allows: one of the `listed` ranks, or else any from `least` on.

    The first `usual` ones are those that real code has.
    """

    listed: Sequence[int]
    least: int
    usual: int


@dataclass(slots=True)
class Clash:
    """One that is not `is_certain` goes away if some arguments of a constructor are equal.

    `site` is where to mend it, and `origin` where torch would raise. It came after `chosen`
    choices, when `progress` places had been visited and the ranks of `guessed` inputs chosen.
    """

    code: str
    message: str
    hint: str
    site: Site
    origin: Site
    is_certain: bool = True
    notes: list[tuple[Site, str]] = field(default_factory=list)
    chosen: int = 0
    progress: int = 0
    guessed: int = 0
    is_of_rank: bool = False
    is_of_layer: bool = False

    @property
    def fault(self) -> Hashable:
        """The same in each run, whichever layer it blames."""
        return self.origin.node.start, self.origin.node.end, self.code, self.is_of_rank

    @property
    def key(self) -> Hashable:
        return self.site.scope, self.site.node.start, self.site.node.end, self.code, self.is_of_rank


class Trail:
    """A choice gets its first option, unless the `script` has another for its key.

    One that does not `guess` makes no choice that the code gives no reason for, and does not
    take an unknown size to fit.
    """

    def __init__(self, script: Mapping[Hashable, int] | None = None, guesses: bool = True) -> None:
        self.script, self._guesses = script or {}, guesses
        self.choices: dict[Hashable, Choice] = {}
        self.assumed: list[tuple[Size, str]] = []
        """How each of these compares with zero."""
        self.clashes: list[Clash] = []
        self.progress = self.guessed = 0
        self.places: set[tree.Node] = set()
        self.is_cut_short = False
        """Whether a guess may have ended the run."""

    @property
    def guesses(self) -> bool:
        return self._guesses

    def choose(
        self, key: Hashable, options: Sequence[_Option], usual: int = 99, is_rank: bool = False
    ) -> _Option:
        if len(options) > 1:
            self.choices.setdefault(key, Choice(len(options), usual, is_rank))
        return options[min(self.script.get(key, 0), len(options) - 1)]

    def choose_rank(
        self, key: Hashable, lead: Lead, known: int, ranks: Ranks, is_sure: bool
    ) -> int | None:
        """For a tensor with so many `known` axes after its lead. None leaves it open."""
        listed, least, usual = ranks
        has_reason = is_sure and listed and (self.guesses or len(listed[:usual]) == 1)
        is_guess = lead.source == "input" and self.guesses
        if is_guess and not listed:  # inputs are often alike, so one choice moves them all
            listed = [*dict.fromkeys((self.choose("rank", _LIKELY_RANKS[:4]), *_LIKELY_RANKS))]
            self.guessed += 1
        fitting = [rank for rank in listed if rank >= max(known, least)]
        if not (fitting and (has_reason or is_guess)):
            return None
        return self.choose(key, fitting, usual, is_rank=True)

    def choose_length(self, least: int) -> int | None:
        """That of a list which a constructor is given."""
        if not self.guesses:
            return None
        return self.choose("length", [n for n in _LENGTHS if n >= least] or [least])

    def choose_count(self, key: Hashable, size: Size) -> None:
        """Give a value to how often something is repeated."""
        self.learn(size, self.choose(key, _COUNTS, usual=4))

    def broadcast(self, one: Size, other: Size) -> Size:
        """The size of the result, where nothing is presumed of two that differ."""
        return unknown()

    def name(self, sizes: Mapping[str, Size]) -> None:
        """A pattern has these names for sizes."""

    def learn(self, one: Size, other: Size) -> None:
        """Go on as if two sizes are equal."""
        found = solving.solution(resolved(one), resolved(other))
        if found and (self.guesses or found[0].is_lazy or found[0].source != "unknown"):
            found[0].value = found[1]

    def has_assumed(self, difference: Size, op: str) -> bool:
        return any(op == own and resolved(size) == difference for size, own in self.assumed)

    def differ(self, one: Size, other: Size) -> bool:
        """Whether the path has taken a branch that is only for different values of these."""
        both = one - other, other - one
        return any(self.has_assumed(size, op) for size in both for op in ("!=", ">"))

    @property
    def is_possible(self) -> bool:
        """False once something is learnt that contradicts an assumption."""
        now = ((resolved(size), op) for size, op in self.assumed)
        return all((n > 0) - (n < 0) in _HOLDS[op] for n, op in now if isinstance(n, int))
