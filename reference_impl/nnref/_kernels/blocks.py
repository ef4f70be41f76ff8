"""Cutting a batch into blocks of whole planes, which are small enough to stay in the cache.

Arrays are (batch, channel, *plane) or (channel, *plane). A block is (outer, *plane, inner): in a
channels-last array `inner` counts channels, and in any other it is 1.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from nnref._dtypes import Array, DType

BLOCK_BYTES = 2_500_000

# glibc returns freed memory to the system unless it has seen a larger piece freed before. Scratch
# would then be faulted in anew for each block, which costs more than the pooling. This piece is
# never touched.
np.empty(10 * BLOCK_BYTES, np.uint8)


def is_channels_last(x: Array, rank: int) -> bool:
    return x.ndim == rank + 2 > 3 and x.strides[1] == x.itemsize < x.strides[-1] and x.shape[1] > 1


class Blocks:
    """One way to cut arrays that have the planes of `x`, of any size. Results keep its layout."""

    def __init__(self, x: Array, rank: int, plane_bytes: int, *, row_major: bool = False) -> None:
        """`plane_bytes` is the most memory that the work on one plane goes through."""
        self._lead, self._rank = x.shape[:-rank], rank
        self._channels_last = not row_major and is_channels_last(x, rank)
        self.inner = self._lead[1] if self._channels_last else 1
        self._rows = math.prod(self._lead) // self.inner
        count = max(1, round(self._rows * self.inner * plane_bytes / BLOCK_BYTES))
        self.outer = max(1, -(-self._rows // count))
        # Into how many parts a block of one row should be cut further.
        self.excess = max(1, self.inner * plane_bytes // BLOCK_BYTES)

    def allocate(self, plane: Sequence[int], dtype: DType) -> Array:
        if self._channels_last:
            result = np.empty((self._rows, *plane, self.inner), dtype)
            return result.transpose(0, -1, *range(1, self._rank + 1))
        return np.empty((*self._lead, *plane), dtype)

    def of(self, *arrays: Array) -> Iterator[tuple[Array, ...]]:
        """The arrays' blocks, side by side and contiguous. Those from `allocate` are views.

        The last array is the result. If that is empty, there are no blocks.
        """
        return zip(*map(self._cut, arrays), strict=True) if arrays[-1].size else iter(())

    def _cut(self, x: Array) -> Iterator[Array]:
        plane = x.shape[len(self._lead) :]
        if self._channels_last:
            rows = x.transpose(0, *range(2, x.ndim), 1)
        elif x.flags.c_contiguous or not self._has_uneven_planes(x):
            rows = x.reshape(self._rows, *plane, 1)
        else:  # merging batch and channels would copy all of it at once
            for start in range(0, self._rows, self.outer):
                planes = np.arange(start, min(start + self.outer, self._rows))
                yield np.ascontiguousarray(x[divmod(planes, self._lead[1])])[..., None]
            return
        for start in range(0, self._rows, self.outer):
            yield np.ascontiguousarray(rows[start : start + self.outer])

    def _has_uneven_planes(self, x: Array) -> bool:
        """Whether `x` is a batch whose samples do not lie as far apart as their channels reach."""
        is_batch = len(self._lead) == 2 and 1 not in self._lead
        return is_batch and x.strides[0] != x.strides[1] * x.shape[1]
