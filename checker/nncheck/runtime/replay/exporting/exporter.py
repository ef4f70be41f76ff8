"""Get exported programs for one form of call, with as many dynamic axes as the code allows."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from nncheck.runtime.journal import Remark
from nncheck.runtime.replay import copies, messages
from nncheck.runtime.replay.axes import Axis, sizes_of
from nncheck.runtime.replay.circumstances import form_of
from nncheck.runtime.replay.exporting.attempts import Attempt
from nncheck.runtime.replay.exporting.forms import SMALLEST_DYNAMIC, Form, listed
from nncheck.runtime.replay.exporting.guards import Assumptions, Guard
from nncheck.runtime.replay.exporting.own import OwnExport, own_exports
from nncheck.runtime.replay.exporting.patience import Clock, OutOfTime
from nncheck.runtime.replay.exporting.sizes import Limits
from nncheck.runtime.replay.exporting.unknowns import site_of
from nncheck.runtime.replay.isolation import Announce
from nncheck.runtime.replay.jobs import Call
from nncheck.runtime.replay.lockstep import seed
from nncheck.runtime.replay.trial import TRACING_SEED, refusal
from nncheck.runtime.sandbox.shadow import seen_through
from nncheck.runtime.scope import Scope

DYNAMIC_SHARE = 0.5
"""The share of `replay-timeout` after which no axis is tried as dynamic."""
_FIRST_SHARE = (
    0.35  # this leaves time to try the axes apart: a batch is quick, an image's size slow
)
_TOO_SLOW = "axes that varied, but need a longer `replay-timeout` to be tried as dynamic in export"
_NOT_TRIED = "axes that varied, but could not be tried as dynamic in export"


@dataclass
class Exporter:
    """`runs` tells whether a call works eagerly. `limits` collects what limits an axis."""

    form: Form
    limits: Limits
    scope: Scope
    announce: Announce
    clock: Clock
    runs: Callable[[Callable[[], Call]], bool]
    pretends: bool
    remarks: list[Remark]
    _options: dict[str, Any] = field(default_factory=dict)  # Any: as torch takes them
    _slow: set[Axis] = field(default_factory=set)

    def export(
        self,
        example: Callable[[], Call],
        dynamic: Collection[Axis] = (),
        share: float = DYNAMIC_SHARE,
        **options: object,
    ) -> Attempt:
        attempt = Attempt(example, dynamic, Assumptions(self.scope), self._options | options)
        attempt.pretends, module = self.pretends, self.form.job.module()
        self.announce("compiling")
        seed(TRACING_SEED)
        try:
            with seen_through({}), self.clock.until(share if dynamic else math.inf):
                attempt.program = attempt.convert(module, None)
        except OutOfTime:
            attempt.error, attempt.is_late = TimeoutError(), True
        except Exception as error:
            attempt.error, attempt.module = error, module
        return attempt

    def as_the_program_does(self) -> Attempt | None:
        """The export that the program made itself, if it serves calls of this form."""
        first = self.form.job.call(next(iter(self.form.sizes)))
        for file in own_exports(self.form.job):
            own: OwnExport = copies.load(file)
            self._options = {k: v for k, v in own.options.items() if k != "dynamic_shapes"}
            if form_of(own.example) == form_of(first):
                call = replace(first, args=own.example.args, kwargs=own.example.kwargs)
                return self._own(partial(replace, call), own)  # each export clones its tensors
        return None

    def _own(self, example: Callable[[], Call], own: OwnExport) -> Attempt:
        attempt = self.export(example, own.dynamic, **own.options)
        if not attempt.error or not own.dynamic:
            return attempt
        if (static := self.export(example)).error:
            return static
        if attempt.is_late:
            self.remark(_TOO_SLOW, own.dynamic)
            return static
        if site := site_of(attempt.error, self.scope):
            self.limits.add_failure(site, messages.reason(attempt.error), own.dynamic)
            return static
        # torch has refused what the program declared, whatever sizes were seen.
        assumptions = attempt.assumptions
        guards = [each for each in assumptions.guards if each.site and assumptions.axes_of(each)]
        for guard in [g for g in guards if g.pins] or [g for g in guards if g.in_python]:
            self.limits.add(guard, assumptions.axes_of(guard))
        return static if self.limits.axes else attempt

    def for_calls(self, pending: list[int], wanted: list[Axis], barred: set[Axis]) -> Attempt:
        """`barred` are the axes for which an earlier program refused a call."""
        form = self.form
        wanted = [axis for axis in wanted if axis not in self._slow]
        index = min(pending, key=lambda each: form.distance(each, wanted))
        small = form.small_axes(index, wanted)
        # Enlarging such an axis would give the same program again.
        dynamic = [axis for axis in wanted if axis not in small & barred]
        is_recorded = small <= barred
        example = form.recorded(index) if is_recorded else form.enlarged(index, dynamic)
        if dynamic and ((is_recorded and index == pending[0]) or self.runs(example)):
            share = _FIRST_SHARE if form.in_step(dynamic)[1:] else DYNAMIC_SHARE
            attempt = self.export(example, dynamic, share)
            if not attempt.error:
                return attempt
            self.read(attempt)
            static = self.export(example)
            if not static.error:
                return self._as_dynamic_as_it_goes(attempt, static)
            if is_recorded:
                return static
        if len(pending) == len(form.sizes):
            self.remark(_NOT_TRIED, dynamic)
        return self.export(form.recorded(pending[0]))

    def _as_dynamic_as_it_goes(self, failed: Attempt, best: Attempt) -> Attempt:
        """The export works with fixed sizes only. Find the axes that it fails on."""
        groups, example = self.form.in_step(failed.dynamic), best.example
        for group in groups:
            # With all of the others dynamic, the last group would repeat the export that failed.
            is_known = len(best.dynamic) + len(group) == len(failed.dynamic)
            attempt = failed if is_known else self.export(example, [*best.dynamic, *group])
            if attempt.error is None:
                best = attempt
            elif attempt.is_late:
                self._slow.update(group)
            elif (site := site_of(attempt.error, self.scope)) and not refusal(attempt.error):
                # Axes may have had equal sizes by chance.
                alone = [axis for axis in group if group[1:] and self.export(example, [axis]).error]
                self.limits.add_failure(site, messages.reason(attempt.error), alone or group)
            else:
                self.remark(_NOT_TRIED, group)
        self.remark(_TOO_SLOW, self._slow - self.limits.axes)
        return best

    def read(self, attempt: Attempt) -> dict[int, set[Axis]]:
        """For each call that has the program's fixed sizes, the axes whose guards it fails."""
        assumptions, fixed = attempt.assumptions, attempt.fixed_sizes().items()
        broken = {
            index: list(assumptions.broken_by(sizes))
            for index, sizes in self.form.sizes.items()
            if fixed <= sizes.items()
        }
        is_real = "dynamic_shapes" in attempt.options or (
            sizes_of(attempt.example()) in self.form.sizes.values()
        )

        def counts(guard: Guard) -> bool:
            """A call that was enlarged may take a branch that none of the program's takes."""
            return is_real or guard.pins or not all(guard in its for its in broken.values())

        for guards in broken.values():
            self.limits.read(assumptions, filter(counts, guards))
        return {
            index: {axis for guard in guards for axis in assumptions.axes_of(guard)}
            for index, guards in broken.items()
        }

    def confirm(self, dynamic: list[Axis]) -> None:
        """Try a further size, where an operator fixed an axis and the only other size was 1."""
        form = self.form
        lonely = [
            axis
            for axis in self.limits.suspected.intersection(dynamic)
            if len({size for size in form.varied[axis] if size >= SMALLEST_DYNAMIC}) == 1
        ]
        if lonely:
            index = max(form.sizes, key=lambda each: form.sizes[each][lonely[0]])
            sizes = {axis: form.largest(axis) for axis in form.small_axes(index, dynamic)}
            example = form.in_sizes(index, sizes | {a: 2 * form.largest(a) for a in lonely})
            if self.runs(example):
                self.read(self.export(example, dynamic))

    def remark(self, topic: str, axes: Collection[Axis]) -> None:
        if axes:
            names = listed([f"`{self.form.names[axis]}`" for axis in sorted(axes)])
            self.remarks.append(Remark(topic, f"`{self.form.job.subject}` ({names})"))
