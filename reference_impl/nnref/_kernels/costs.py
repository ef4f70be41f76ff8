"""What NumPy's loops cost, in nanoseconds, by which a kernel chooses between equal methods.

The figures were measured on one x86 core with AVX2. Only their ratios matter, and those only
roughly: a wrong one costs time, never a result.
"""

from typing import NamedTuple

CALL = 1200


class Extent(NamedTuple):
    """The rest of a block around one axis: (outer, axis, inner). A row is `inner` elements."""

    outer: int
    inner: int
    itemsize: int

    def stream(self, rows: float, each: float = 0.04) -> float:
        """One contiguous loop over this many rows for each of `outer`, at `each` a byte."""
        return CALL + self.outer * rows * self.inner * self.itemsize * each

    def by_row(self, rows: float, overhead: float, each: float = 0.03) -> float:
        """A loop that starts anew for each row."""
        return self.stream(rows, each) + self.outer * rows * overhead

    def take(self, rows: float) -> float:
        if self.inner * self.itemsize in (1, 2, 4, 8, 16, 32):  # it has loops for these sizes
            return self.by_row(rows, 0.6, 0.02)
        return self.by_row(rows, 3.3, 0.036)

    def copy(self, rows: float) -> float:
        """Copying rows from or to a slice with a step."""
        return self.by_row(rows, 7 if self.inner > 1 else 0.25) + self.outer * 7

    def assign(self, rows: float) -> float:
        """Reading or writing rows by an array of indices."""
        return CALL + self.by_row(rows, 8 if self.inner > 1 else 1.2)
