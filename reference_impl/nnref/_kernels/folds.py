"""The sum or the maximum of each window along one axis, by whichever method is cheapest.

A fold reads (outer, length, inner) and writes (outer, windows, inner), both contiguous. NumPy is
fast only in long contiguous loops, and each method here finds such loops in another kind of
geometry. The maximum of an empty window is arbitrary, and its sum is 0.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from nnref._dtypes import Array, DType
from nnref._kernels.costs import CALL, Extent
from nnref._kernels.windows import Group, Windows

Fold: TypeAlias = Callable[[Array, Array], object]

# Tables of indices and matrices are kept between calls, and so must be small.
_MOST_ENTRIES = 2**17


class Offer(NamedTuple):
    """A method's estimated time, and how to prepare it."""

    cost: float
    prepare: Callable[[], Fold]


def cheapest(combine: np.ufunc, windows: Windows, extent: Extent, dtype: DType) -> Offer:
    """`combine` is `np.add` or `np.maximum`."""
    offers = [_by_taps(combine, windows, extent)]
    if offers[0].cost > 4 * CALL:  # or nothing could be gained
        offers.append(_by_windows(combine, windows, extent, dtype))
        main = windows.groups[0]
        common = [_by_shifts] if main.size else []
        if main.size > 1 and main.is_even:
            common.append(_by_slices)
        for method in common:
            offers.append(_completed(method(combine, windows, extent), combine, windows, extent))
    return min(offers, key=lambda offer: offer.cost)


def _by_taps(combine: np.ufunc, windows: Windows, extent: Extent) -> Offer:
    """For short windows: copy out the first element of every window, then the second, and so on."""
    count, longest = windows.count, max(1, windows.longest)
    absent = longest * count - windows.elements if combine is np.add else 0
    # What is absent must add nothing: it is zeroed afterwards, or read from an extra row of zeros.
    zeroing = extent.assign(absent) if absent else 0
    padding = extent.copy(1) + extent.stream(windows.length) + 2 * CALL
    is_padded = padding < zeroing

    def taps() -> Iterator[tuple[Array, Array]]:
        for tap in range(longest):
            places, gaps = windows.places(tap), windows.sizes <= tap
            if is_padded:
                places[gaps] = windows.length
            yield places, np.flatnonzero(gaps if absent and not is_padded else ())

    def prepare() -> Fold:
        kept = list(taps()) if longest * count <= _MOST_ENTRIES else []

        def fold(x: Array, out: Array) -> None:
            if is_padded:
                x = np.concatenate([x, np.zeros((len(x), 1, x.shape[2]), x.dtype)], 1)
            part = out
            for tap, (places, gaps) in enumerate(kept or taps()):
                # Only an empty window names a place outside. Clipping is faster than checking too.
                part = x.take(places, 1, None if tap == 1 else part, "clip")
                if len(gaps):
                    part[:, gaps] = 0
                if tap:
                    combine(out, part, out=out)

        return fold

    cost = longest * extent.take(count) + (longest - 1) * extent.stream(count, 0.03)
    if extent.inner == 1:  # each tap reads whole cache lines, however little it needs of them
        line = min(windows.length * extent.itemsize, 64 * count)
        cost += longest * extent.outer * line * 0.012
    return Offer(cost + min(zeroing, padding), prepare)


def _completed(common: Offer, combine: np.ufunc, windows: Windows, extent: Extent) -> Offer:
    """`common` serves the most common size. Other windows, as at a padded edge, go by taps."""
    others, rest = windows.uncommon
    if not rest.count:
        return common
    patch = _by_taps(combine, rest, extent)

    def prepare() -> Fold:
        fold_common, fold_rest = common.prepare(), patch.prepare()

        def fold(x: Array, out: Array) -> None:
            fold_common(x, out)
            fold_rest(x, part := np.empty((len(x), rest.count, x.shape[2]), x.dtype))
            out[:, others] = part

        return fold

    return Offer(common.cost + patch.cost + extent.assign(rest.count), prepare)


def _by_slices(combine: np.ufunc, windows: Windows, extent: Extent) -> Offer:
    """For short windows at even steps: combine their elements where they lie, with no copy."""
    main = windows.groups[0]

    def fold(x: Array, out: Array) -> None:
        whole, own = main.of(x, windows.step), out[:, main.which]
        for tap in range(1, main.size):
            combine(own if tap > 1 else whole[:, :, 0], whole[:, :, tap], out=own)

    if extent.inner > 1:
        each = extent.by_row(main.total, 10, 0.085)
    else:
        # Planes that the windows tile are one long row, which NumPy walks without a buffer.
        are_tiles = main.total * main.size == windows.length and windows.are_apart
        loop = 0.15 + 0.06 * extent.itemsize if are_tiles else 0.55 + 0.06 * extent.itemsize
        each = extent.by_row(main.total, loop, 0.004 * main.size) + 9 * extent.outer * (
            not are_tiles
        )
    return Offer(2 * CALL + (main.size - 1) * each, lambda: fold)


def _by_shifts(combine: np.ufunc, windows: Windows, extent: Extent) -> Offer:
    """For windows that overlap or have short rows: fold at every start, and keep those wanted."""
    size, pick = windows.groups[0].size, _picking(windows, extent)

    def prepare() -> Fold:
        keep_wanted, distance = pick.prepare(), windows.step * extent.inner
        return lambda x, out: keep_wanted(_at_every_start(combine, x, size, distance), out)

    passes = size.bit_length() + size.bit_count() - 2
    return Offer(passes * (extent.stream(windows.length) + CALL) + pick.cost, prepare)


def _at_every_start(combine: np.ufunc, x: Array, size: int, distance: int) -> Array:
    """Fold `size` elements, `distance` apart in memory, by doubling: 1, 2 or 3, 4 to 7, and so on.

    The block is taken as one flat row. Windows that run over into the next plane are never read.
    """
    flat = result = x.ravel()
    held = 1

    def extended(more: Array, added: int, out: Array) -> Array:
        end, shift = flat.size - (held + added - 1) * distance, held * distance
        combine(result[:end], more[shift : shift + end], out=out[:end])
        return out

    for bit in f"{size:b}"[1:]:
        result, held = extended(result, held, np.empty_like(flat)), 2 * held
        if bit == "1":
            result, held = extended(flat, 1, result), held + 1
    return result.reshape(x.shape)


def _picking(windows: Windows, extent: Extent) -> Offer:
    """Copy the row at the start of each window of the most common size. The rest is arbitrary."""
    main = windows.groups[0]

    def take(x: Array, out: Array) -> None:
        x.take(windows.starts, 1, out, "clip")

    def copy(x: Array, out: Array) -> None:
        out[:, main.which] = x[:, main.starts]

    def repeating() -> Fold:
        repeats = np.bincount(windows.starts.clip(0, windows.length - 1), minlength=windows.length)
        return lambda x, out: np.copyto(out, x.repeat(repeats, 1))

    offers = [Offer(extent.take(windows.count), lambda: take)]
    if main.is_even:
        offers.append(Offer(extent.copy(main.total), lambda: copy))
    if extent.inner == 1 and windows.step == 1:  # the starts then never fall
        cost = extent.by_row(windows.length, 4) + extent.stream(windows.count, 0.05)
        offers.append(Offer(cost, repeating))
    return min(offers, key=lambda offer: offer.cost)


def _by_windows(combine: np.ufunc, windows: Windows, extent: Extent, dtype: DType) -> Offer:
    """For long windows: reduce each in one go. BLAS adds floats, as a product with ones."""

    def reduce(x: Array, group: Group, out: Array) -> None:
        whole = group.of(x, windows.step)
        if group.size == 1:
            out[...] = whole[:, :, 0]
        elif combine is np.maximum and x.shape[2] > 1:
            _highest_by_halves(whole, out)
        elif combine is np.maximum:
            combine.reduce(whole, 2, out=out)
        elif x.dtype.kind != "f":
            np.einsum("owsi->owi", whole, out=out)
        elif x.shape[2] > 1:
            np.matmul(np.ones(group.size, x.dtype), whole, out=out)
        else:
            rows, sums = whole[..., 0], out[..., 0]
            if rows.flags.c_contiguous and sums.flags.c_contiguous:
                rows, sums = rows.reshape(-1, group.size), sums.ravel()
            elif _goes_across(group):
                rows, sums = rows.swapaxes(0, 1), sums.T
            np.matmul(rows, np.ones(group.size, x.dtype), out=sums)

    def fold(x: Array, out: Array) -> None:
        for group in windows.groups:
            if group.size == 0:
                out[:, group.which] = 0
            elif isinstance(group.which, slice):
                reduce(x, group, out[:, group.which])
            else:
                reduce(x, group, part := np.empty((len(x), group.total, x.shape[2]), x.dtype))
                out[:, group.which] = part

    costs = (_cost_of_group(combine, windows, group, extent, dtype) for group in windows.groups)
    return Offer(sum(costs), lambda: fold)


def _highest_by_halves(whole: Array, out: Array) -> None:
    """Half a window is one contiguous run, where `reduce` would go row by row."""
    while (size := whole.shape[2]) > 2:
        whole = np.maximum(whole[:, :, : size - size // 2], whole[:, :, size // 2 :])
    np.maximum(whole[:, :, 0], whole[:, :, 1], out=out)


def _cost_of_group(
    combine: np.ufunc, windows: Windows, group: Group, extent: Extent, dtype: DType
) -> float:
    rows, count = group.total * group.size, extent.outer * group.total
    cost = 4.0 * CALL
    if not isinstance(group.which, slice):
        cost += extent.assign(group.total)
    if not isinstance(group.starts, slice):
        cost += extent.stream(rows) + count * 8
    if group.size <= 1:
        return cost + extent.copy(group.total)
    if combine is np.maximum and extent.inner > 1:
        rounds = (group.size - 1).bit_length()
        by_rows = extent.outer * rows * 10 if windows.step > 1 else 0
        return cost + extent.stream(rows, 0.055) + rounds * (2 * CALL + count * 16) + by_rows
    if combine is np.maximum:
        return cost + extent.stream(rows, 0.03 if windows.step == 1 else 0.2) + count * 45
    if dtype.kind != "f" and extent.inner == 1:
        return cost + extent.stream(rows, 0.025) + count * 3.5
    if extent.inner > 1:
        return cost + extent.by_row(rows, 0.7, 0.02) + extent.by_row(group.total, 38, 0.05)
    cost += extent.stream(rows, 0.02) + count * min(1.5, 0.25 * group.size)
    if rows == windows.length == windows.elements:  # tiles, which are all one matrix
        return cost
    return cost + (count * 3 + 50 * group.total if _goes_across(group) else 50 * extent.outer)


def _goes_across(group: Group) -> bool:
    """Whether BLAS is called for each window, across all planes, rather than for each plane.

    It takes no matrix whose rows overlap, and a call for a few short windows is not worth it.
    """
    overlap = isinstance(group.starts, slice) and group.starts.step < group.size
    return overlap or group.total < 16


def by_matrix(axes: Sequence[Windows], extent: Extent, dtype: DType) -> Offer:
    """For few windows of floats: sum over several axes at once, as a product with zeros and ones.

    Zero times infinity is NaN, so the result is right only if the input is finite. The cost
    includes checking that.
    """
    length = math.prod(windows.length for windows in axes)
    count = math.prod(windows.count for windows in axes)

    def prepare() -> Fold:
        matrix = functools.reduce(np.kron, [windows.matrix() for windows in axes]).astype(dtype)
        if extent.inner > 1:
            return lambda x, out: np.matmul(matrix, x, out=out)
        columns = np.ascontiguousarray(matrix.T)
        return lambda x, out: np.matmul(x[..., 0], columns, out=out[..., 0])

    if length * count > _MOST_ENTRIES or length == 1:  # NumPy does not give that to BLAS
        return Offer(math.inf, prepare)
    cost = extent.stream(length, 0.045 + 0.005 * count) + extent.stream(count, 0.05)
    # BLAS packs the matrix in each call, and there is a call for each of `outer`, or just one.
    calls = extent.outer if extent.inner > 1 else 1
    cost += calls * (100 + 0.25 * length * count)
    return Offer(cost + extent.stream(min(length, count), 0.03) + CALL, prepare)
