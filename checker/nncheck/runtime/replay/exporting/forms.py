"""Calls that differ only in the sizes of their tensors, and the one to export them from."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial

from torch.nn import Module

from nncheck.runtime.replay.axes import Axis, axis_names, resized, sizes_of, varied_axes
from nncheck.runtime.replay.jobs import Call, Job

SMALLEST_DYNAMIC = 2
"""torch fixes an axis that has size 0 or 1 in the call that it traces."""


@dataclass(frozen=True, slots=True)
class Form:
    """`sizes` is by the index of each call."""

    job: Job
    sizes: dict[int, dict[Axis, int]]
    names: dict[Axis, str]
    varied: dict[Axis, tuple[int, ...]]

    @classmethod
    def of(cls, job: Job, indices: list[int], module: Module) -> "Form":
        sizes = {index: sizes_of(job.call(index)) for index in indices}
        axes = sizes[indices[0]]
        names = dict(zip(axes, axis_names(job.call(indices[0]), module, axes), strict=True))
        return cls(job, sizes, names, varied_axes(list(sizes.values())))

    def small_axes(self, index: int, axes: Iterable[Axis]) -> set[Axis]:
        """Those that cannot be traced as dynamic from this call."""
        return {axis for axis in axes if self.sizes[index][axis] < SMALLEST_DYNAMIC}

    def distance(self, index: int, axes: Iterable[Axis]) -> tuple[bool, int]:
        """How far a call is from one that can be traced. An empty axis has nothing to repeat."""
        small = self.small_axes(index, axes)
        return any(self.sizes[index][axis] == 0 for axis in small), len(small)

    def largest(self, axis: Axis) -> int:
        return max(*self.varied[axis], SMALLEST_DYNAMIC)

    def enlarged(self, index: int, axes: Iterable[Axis]) -> Callable[[], Call]:
        """A call whose small axes have the largest size that was seen for them."""
        return self.in_sizes(index, {a: self.largest(a) for a in self.small_axes(index, axes)})

    def in_sizes(self, index: int, sizes: dict[Axis, int]) -> Callable[[], Call]:
        return lambda: resized(self.job.call(index), sizes)

    def recorded(self, index: int) -> Callable[[], Call]:
        return partial(self.job.call, index)

    def in_step(self, axes: Iterable[Axis]) -> list[list[Axis]]:
        """The axes, in groups that had equal sizes in every call."""
        groups: dict[tuple[int, ...], list[Axis]] = {}
        for axis in axes:
            groups.setdefault(tuple(each[axis] for each in self.sizes.values()), []).append(axis)
        return list(groups.values())

    def described(self, axes: Iterable[Axis]) -> str:
        """As in "`x.size(0)`, which was 2 and 3"."""
        clauses = []
        for group in self.in_step(sorted(axes)):
            seen = sorted({each[group[0]] for each in self.sizes.values()})
            names = listed([f"`{self.names[axis]}`" for axis in group])
            were = f"{'were' if group[1:] else 'was'} {listed(seen)}"
            clauses.append(
                f"{names}, which {were if seen[1:] else 'the program exports as dynamic'}"
            )
        return ", and ".join(clauses)


def listed(items: Collection[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last
