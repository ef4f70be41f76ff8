"""The sum or the maximum of each window over all axes of a plane, at any rank.

A box is reduced one axis at a time, so a kernel of k x k costs 2k steps, not k * k.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from nnref._dtypes import Array, DType
from nnref._kernels import folds
from nnref._kernels.costs import Extent
from nnref._kernels.folds import Fold, Offer
from nnref._kernels.windows import MOST_KEPT, Windows, adaptive

Axes: TypeAlias = tuple[Windows, ...]


class _Step(NamedTuple):
    length: int
    windows: int
    inner: int
    offer: Offer
    is_product: bool


def fold(combine: np.ufunc, block: Array, axes: Axes, outer: int, out: Array) -> None:
    """Fold a block into another of the same type, by the plan that is best for `outer` rows."""
    settings = combine, axes, outer, block.shape[-1], block.dtype
    may_multiply = combine is np.add and block.dtype.kind == "f"
    if not _run(_plan(*settings, may_multiply), block, out):
        _run(_plan(*settings, False), block, out)


def _run(plan: list[tuple[_Step, Fold]], x: Array, out: Array) -> bool:
    """False if a product met a value that is not finite."""
    for step, run in plan:
        x = x.reshape(-1, step.length, step.inner)
        shape = len(x), step.windows, step.inner
        result = out.reshape(shape) if step is plan[-1][0] else np.empty(shape, x.dtype)
        run(x, result)
        if step.is_product and not np.isfinite(result if result.size < x.size else x).all():
            return False
        x = result
    return True


@functools.lru_cache(2 * MOST_KEPT)
def _plan(
    combine: np.ufunc, axes: Axes, outer: int, inner: int, dtype: DType, may_multiply: bool
) -> list[tuple[_Step, Fold]]:
    """The cheapest order of axes, and method for each."""
    axes = _merged(axes)

    def step(done: frozenset[int], first: int, last: int) -> _Step:
        """The axes from `first` to `last`, which are several only for a product."""
        sizes = [w.count if axis in done else w.length for axis, w in enumerate(axes)]
        around = outer * math.prod(sizes[:first]), inner * math.prod(sizes[last + 1 :])
        extent, offers = Extent(*around, dtype.itemsize), []
        if first == last:
            offers.append((folds.cheapest(combine, axes[first], extent, dtype), False))
        if may_multiply:
            offers.append((folds.by_matrix(axes[first : last + 1], extent, dtype), True))
        best = min(offers, key=lambda pair: pair[0].cost)
        count = math.prod(windows.count for windows in axes[first : last + 1])
        return _Step(math.prod(sizes[first : last + 1]), count, extent.inner, *best)

    @functools.cache
    def finish(done: frozenset[int]) -> list[_Step]:
        plans = [
            [step(done, first, last), *finish(done.union(range(first, last + 1)))]
            for first, last in _spans(len(axes), done, may_multiply)
        ]
        return min(plans, key=lambda plan: sum(each.offer.cost for each in plan), default=[])

    return [(each, each.offer.prepare()) for each in finish(frozenset())]


def _spans(rank: int, done: frozenset[int], may_be_long: bool) -> Iterator[tuple[int, int]]:
    for first in range(rank):
        for last in range(first, rank if may_be_long else first + 1):
            if done.isdisjoint(range(first, last + 1)):
                yield first, last


def _merged(axes: Sequence[Windows]) -> Axes:
    """Neighbours that each have one window over the whole axis are one such axis."""
    merged = [axes[0]]
    for windows in axes[1:]:
        if windows.is_whole and merged[-1].is_whole:
            merged[-1] = adaptive(merged[-1].length * windows.length, 1)
        else:
            merged.append(windows)
    return tuple(merged)
