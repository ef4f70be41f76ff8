"""The one heap: containers change in place, and a snapshot can bring their contents back.

So whoever reads a list or an object needs no state at hand, and a branch costs only as much as
has been changed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from nncheck.analysis.python.values import NOTHING, Cell, Items, Kind, Table, Value, either

LONGEST = 32
"""Of a longer sequence only samples are kept."""

Cells: TypeAlias = dict[Cell, Cell | None]
"""For each cell that a path has made or changed, a copy of it; None while it is as it was made."""
Join: TypeAlias = Callable[[Value, Value], Value]


class Snapshot(NamedTuple):
    """A path that `is_vague` cannot be ruled out, but shows nothing."""

    variables: dict[str, Value]
    cells: Cells
    is_vague: bool


class Heap:
    def __init__(self) -> None:
        self.cells: Cells = {}
        self._first: dict[Cell, Cell] = {}
        self._made: dict[Cell, int] = {}
        self.count = 0
        """How many cells have been made."""
        self._own: set[Cell] = set()
        self._committed: dict[Cell, Cell] = {}

    def add(self, cell: Cell) -> None:
        """Note a new cell, which the paths that branched off earlier do not have."""
        self.cells[cell] = None
        self.count = self._made[cell] = self.count + 1

    def change(self, cell: Cell, like: Cell) -> None:
        """Give a cell the contents of another, which nobody may change afterwards."""
        if cell not in self._first:
            self._first[cell] = copy_of(cell)
        self.cells[cell] = like
        _take(cell, like)

    def restore(self, cells: Cells) -> None:
        now, self.cells = self.cells, dict(cells)
        for cell, first in self._first.items():
            if (like := cells.get(cell)) is not now.get(cell):
                _take(cell, like or first)

    def undo(self) -> None:
        """Take back all changes to what was there before."""
        self.restore({cell: like for cell, like in self.cells.items() if cell in self._made})
        for cell, first in self._committed.items():
            _take(cell, first)

    def commit(self) -> None:
        """No snapshot from before will be used again, so later ones need not hold all this."""
        self._own.update(self._made)
        for cell in self._first.keys() - self._own:
            self._committed.setdefault(cell, self._first[cell])
        self.cells, self._first, self._made = {}, {}, {}

    def settle(self, count: int) -> None:
        """No snapshot will be used again that has a cell after the first `count`.

        So each of those is as if it was made as it is now, and costs no later branch anything.
        """
        for cell in [cell for cell in self._first if self._made.get(cell, 0) > count]:
            del self._first[cell]
            if cell in self.cells:
                self.cells[cell] = None

    def versions(self, ours: Cells, theirs: Cells) -> dict[Cell, tuple[Cell, Cell]]:
        """The cells that two paths both have, and in which they differ."""
        return {
            cell: (ours.get(cell) or first, theirs.get(cell) or first)
            for cell, first in self._first.items()
            if ours.get(cell) is not theirs.get(cell)
            and (cell not in self._made or (cell in ours and cell in theirs))
        }

    def joined(self, ours: Cells, theirs: Cells, join: Join) -> Cells:
        """The cells after either of two paths."""
        differing = self.versions(ours, theirs).items()
        return theirs | ours | {cell: merged(*pair, join, cell) for cell, pair in differing}


def copy_of(cell: Cell) -> Cell:
    if isinstance(cell, Items):
        return Items(cell.kind, cell.values, cell.exact, named=cell.named)
    return Table(cell.entries, cell.exact, rest=cell.rest)


def _take(cell: Cell, like: Cell) -> None:
    cell.exact = like.exact
    if isinstance(cell, Items) and isinstance(like, Items):
        cell.values = like.values
    elif isinstance(cell, Table) and isinstance(like, Table):
        cell.entries, cell.rest = like.entries, like.rest


def merged(one: Cell, two: Cell, join: Join, cell: Cell) -> Cell:
    """Contents that cover two versions of a cell."""
    if isinstance(one, Items) and isinstance(two, Items):
        if one.exact and two.exact and len(one.values) == len(two.values):
            return Items(one.kind, list(map(join, one.values, two.values)))
        if cell.place:
            return samples(one.kind, [join(either(one.values), either(two.values))], cell)
        seen = set(map(id, one.values))
        return samples(one.kind, one.values + [v for v in two.values if id(v) not in seen], cell)
    assert isinstance(one, Table) and isinstance(two, Table) and isinstance(cell, Table)
    original = cell.original or (lambda _: NOTHING)

    def entry(side: Table, key: str | float | None) -> Value:
        return side.entries[key] if key in side.entries else original(key)

    entries = {key: join(entry(one, key), entry(two, key)) for key in one.entries | two.entries}
    exact = one.exact and two.exact and one.entries.keys() == two.entries.keys()
    return Table(entries, exact, rest=join(one.rest, two.rest))


def samples(kind: Kind, values: Sequence[Value], cell: Cell | None = None) -> Items:
    """A sequence of unknown length. In a summary, one value stands for all its items."""
    listed = [either(values)] if cell and cell.place else values[:LONGEST]
    return Items(kind, [value for value in listed if value is not NOTHING], exact=False)
