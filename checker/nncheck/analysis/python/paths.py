"""The state of the interpreter, and the paths through code: forks, joins and rounds of loops.

The interpreter is one object, built up in layers that each have a file: `Paths`, `Outside`,
`Containers`, `Attributes`, `Calls`, `Conditions`, `Expressions`, `Assignments`, `Control` and
`Interpreter`.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count

from nncheck.analysis.names.scopes import Scope, Site
from nncheck.analysis.python.domain import Domain, Observer
from nncheck.analysis.python.heap import LONGEST, Heap, Snapshot
from nncheck.analysis.python.parts import parts
from nncheck.analysis.python.values import (
    NOTHING,
    Cell,
    Items,
    OneOf,
    Tracked,
    Value,
    doubted,
    either,
    fingerprint,
    is_live,
    options,
    place_of,
    shown_options,
)
from nncheck.source import tree
from nncheck.types import ANY

_MOST_ROUNDS = 6
_MOST_MADE = 4
_FEW_STATEMENTS = 120


@dataclass(slots=True)
class Frame:
    """One call that is being followed."""

    scope: Scope
    variables: dict[str, Value]
    statement: tree.Node | None = None
    last: tree.Node | None = None
    forks: int = 0
    results: list[tuple[Value, Snapshot]] = field(default_factory=list)
    yielded: list[Value] = field(default_factory=list)
    jumps: dict[str, list[Snapshot]] = field(default_factory=dict)
    caught: list[Snapshot] | None = None
    assumed: dict[Hashable, tuple[bool, set[str]]] = field(default_factory=dict)
    """For the predicates whose outcome is fixed on this path: that, and the names in them."""
    unmatched: set[Hashable] = field(default_factory=set)
    """What the `if` before has compared with its cases, and found in none."""
    last_class_test: tree.If | None = None
    """It ends a chain of `isinstance` tests, which is taken to cover all that can come."""
    rounds: dict[str, tuple[bool, bool]] = field(default_factory=dict)
    """For the counter of a loop, the `position` of the present round."""
    loop_sources: dict[str, list[str]] = field(default_factory=dict)
    """For the variable of a loop, the variables that it takes its values from."""


class Paths:
    """With a `guess`, each condition that is not known is settled by it, so there is one path and
    each object is one that could be built. Without, all paths are followed and their values joined.

    While it `is_vague`, the path is only possible, and one run of a statement stands for many.
    """

    frame: Frame
    most_steps = 4000
    longest = LONGEST
    is_exact = False
    """Whether it follows one run of a program, with every round of its loops."""
    is_draft = False
    """Whether to leave out the further rounds of loops, which is quick but not sound."""
    patience = 0
    """How many rounds a loop gets in which to settle by itself."""

    def __init__(self, guess: bool | None, observer: Observer | None = None) -> None:
        self.guess = guess
        self.observer = observer or Observer()
        self.domain = Domain()
        self.heap = Heap()
        self.operands: list[list[Value]] = []
        """The values that are worked out, and wait for the others of their expression."""
        self.is_vague = False
        self.position = False, False
        """Whether the round that has just begun is the first of its loop, and whether the last."""
        self.guesses = self.steps = self.followed = self.forks = self.repeats = self.round = 0

    @property
    def is_exhausted(self) -> bool:
        return self.steps > self.most_steps

    @property
    def is_thrifty(self) -> bool:
        """Whether it has cost so much that no more code is followed several times over."""
        return self.followed > _FEW_STATEMENTS

    def site(self, node: tree.Node) -> Site:
        return Site(self.frame.scope, node)

    def decide(self) -> bool | None:
        self.guesses += 1
        return self.guess

    def possible(self, value: Value) -> Value:
        """A value that only a sound domain cares for."""
        return doubted(value) if self.domain.is_sound else NOTHING

    def presumed(self, truth: bool) -> Value:
        return either((truth, self.possible(not truth)))

    @contextmanager
    def unobserved(self) -> Iterator[None]:
        observer, self.observer = self.observer, Observer()
        yield
        self.observer = observer

    def snapshot(self) -> Snapshot:
        return Snapshot(dict(self.frame.variables), dict(self.heap.cells), self.is_vague)

    def restore(self, *paths: Snapshot) -> None:
        """Go on from any of these."""
        variables, cells, self.is_vague = self._joined(paths) if paths[1:] else paths[0]
        self.frame.variables.clear()  # in place, as closures share it
        self.frame.variables.update(variables)
        self.heap.restore(cells)

    def _joined(self, paths: Sequence[Snapshot]) -> Snapshot:
        first, *others = sorted(paths, key=lambda path: path.is_vague)
        variables, cells = dict(first.variables), first.cells
        for other in others:
            both = _join_doubted if other.is_vague > first.is_vague else join
            for name, value in other.variables.items():
                if (old := variables.get(name, NOTHING)) is not value:
                    variables[name] = both(old, value)
            cells = self.heap.joined(cells, other.cells, both)
        return Snapshot(variables, cells, first.is_vague)

    def gather(self, ends: Sequence[tuple[Value, Snapshot]]) -> Value:
        """Go on from any of some paths, with the value that each has given."""
        self.restore(*[path for _, path in ends])
        return either([doubted(v) if path.is_vague > self.is_vague else v for v, path in ends])

    def fork(self, arms: Iterable[Callable[[], Value]]) -> Value:
        """Follow several paths from here, and join them. One that gives NOTHING has ended."""
        before, ends = self.snapshot(), []
        self.forks += 1
        for number, arm in enumerate(arms):
            if number:
                self.restore(before)
            if (result := arm()) is not NOTHING:
                ends.append((result, self.snapshot()))
        self.forks -= 1
        return self.gather(ends or [(NOTHING, before)])

    def tamed(self, value: Value) -> Value:
        """One of many containers or objects is let go, as each would cost a fork."""
        if not isinstance(value, OneOf) or len(value.values) <= _MOST_MADE:
            return value
        live = [v for v in value.values if is_live(v) and not isinstance(v, Tracked)]
        made = [v for v in live if not ((place := place_of(v)) and place.root.name)]
        if len(made) <= _MOST_MADE or not self.domain.is_sound:
            return value
        self.domain.escape(*made)
        shown, other = len(shown_options(value)), self.possible(self.unknown(self.frame.statement))
        kept = (v if n < shown else doubted(v) for n, v in enumerate(value.values) if v not in made)
        return either((*kept, other))

    def each(self, value: Value, act: Callable[[Value], Value]) -> Value:
        """Do something with whichever alternative a value is. With None it would raise."""
        if not isinstance(value, OneOf):
            return act(value)
        value = self.tamed(value)
        shown = len(shown_options(value))
        cases = [
            (option, n >= shown) for n, option in enumerate(options(value)) if option is not None
        ]
        if len(cases) == 1 and not cases[0][1]:
            return act(cases[0][0])

        def arm(option: Value, is_doubtful: bool) -> Value:
            self.is_vague |= is_doubtful
            return act(option)

        was_vague = self.is_vague
        result = self.fork(lambda case=case: arm(*case) for case in cases)
        # What comes next does not depend on the value, so it is no less shown than before.
        result, self.is_vague = doubted(result) if self.is_vague > was_vague else result, was_vague
        return result

    def repeat(self, items: Items, body: Callable[[Value], bool], is_whole: bool = False) -> bool:
        """Follow the rounds of a loop, and say whether the path goes on after the last.

        Each item gets a round; of many, unless the loop is wanted whole, only the ends do. For a
        sound domain, an item that stands for many gets two, and further rounds are then joined
        until they add nothing.
        """
        rounds = items.values if is_whole else sampled(items).values
        is_sound, is_complete = self.domain.is_sound, items.exact and rounds is items.values
        if is_sound and not is_whole and (self.is_vague or self.is_thrifty):
            rounds, is_complete = rounds[: not self.is_vague], False
        elif is_sound and len(rounds) == 1 and not items.exact:
            rounds = [rounds[0], _another(rounds[0])]
        start = self.snapshot() if is_sound and not (is_complete or self.is_draft) else None
        passed, goes_on = [start] if start and not items.exact else [], True
        self.repeats += (is_sampled := not (is_complete or is_sound))
        for number, item in enumerate(rounds, 1):
            self.position, self.round = (number == 1, number == len(rounds)), self.round + 1
            if not (goes_on := body(item)) or self.is_exhausted:
                break
            passed += [self.snapshot()] if start else []
        if start and items.values:
            self.restore(self.snapshot() if goes_on else start, *map(vague, passed))
            self._settle(either(items.values), body, start)
        self.repeats -= is_sampled
        return goes_on or not is_complete

    def _settle(self, item: Value, body: Callable[[Value], bool], before: Snapshot) -> None:
        """Once `patience` is over, what a round still changes is let go, and may be anything."""
        loose: set[str | Cell] = set()
        for number in count():
            changes = self._changes(before)
            is_settled = number and loose.issuperset(changes)
            for key, value in changes.items() if number >= self.patience else ():
                if is_live(value):
                    loose.add(key)
                    self.domain.escape(value, *parts(value).values())
                    if isinstance(key, str):
                        self.frame.variables[key] = _join_doubted(value, self.unknown(None))
                    else:
                        self.disturb(key, self.possible(self.unknown(None)))
            if is_settled or self.is_exhausted:
                return
            before, self.is_vague = self.snapshot(), True
            self.restore(before, *([self.snapshot()] if body(item) else []))

    def _changes(self, before: Snapshot) -> dict[str | Cell, Value]:
        """The variables and containers that allow for other values than they did."""
        variables, found = self.frame.variables, dict[str | Cell, Value]()
        for name, value in variables.items():
            old = before.variables.get(name, NOTHING)
            if value is not old and fingerprint(value) != fingerprint(old):
                found[name] = value
        for cell, (new, earlier) in self.heap.versions(self.heap.cells, before.cells).items():
            if fingerprint(new) != fingerprint(earlier):
                found[cell] = cell
        return found

    def disturb(self, value: Value, gained: Value = NOTHING) -> None:
        raise NotImplementedError

    def unknown(self, key: Hashable, known: Value = ANY) -> Value:
        """A value that comes from code which is not followed."""
        return known


def sampled(items: Items) -> Items:
    """The items that a loop is followed for: all of a short sequence, else its ends."""
    if len(items.values) <= _MOST_ROUNDS or all(isinstance(v, str) for v in items.values):
        return items  # strings are likely to be the names of attributes
    return Items(items.kind, [*items.values[:2], items.values[-1]], exact=False)


def vague(path: Snapshot) -> Snapshot:
    return path._replace(is_vague=True)


def join(one: Value, two: Value) -> Value:
    return one if one is two else either((one, two))


def _join_doubted(one: Value, two: Value) -> Value:
    return one if one is two else either((one, doubted(two)))


def _another(item: Value) -> Value:
    """The item of a second round, which need not be that of the first."""
    if isinstance(item, Items) and item.kind == "tuple":
        return replace(item, values=list(map(_another, item.values)))
    return doubted(item) if isinstance(item, Tracked) else item
