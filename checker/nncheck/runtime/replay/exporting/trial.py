"""Export a module once for each form of call, with the axes that varied as dynamic ones."""

import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from torch.nn import Module

from nncheck.facts.remedies import EXPORT_SMALL_SIZE_REMEDY, EXPORT_UPDATE_REMEDY
from nncheck.runtime.journal import Fact, Fault, Place, Remark
from nncheck.runtime.privacy import shown_name
from nncheck.runtime.replay import copies, messages
from nncheck.runtime.replay.axes import Axis
from nncheck.runtime.replay.blame import entry_place
from nncheck.runtime.replay.causes import lost_attributes, needed_attribute
from nncheck.runtime.replay.circumstances import form_of
from nncheck.runtime.replay.exporting.attempts import Attempt
from nncheck.runtime.replay.exporting.decomposition import decomposition_fault
from nncheck.runtime.replay.exporting.forms import SMALLEST_DYNAMIC, Form, listed
from nncheck.runtime.replay.exporting.guards import Assumptions
from nncheck.runtime.replay.exporting.own import OwnExport, declared_axes, own_exports
from nncheck.runtime.replay.exporting.patience import OutOfTime, until
from nncheck.runtime.replay.exporting.sizes import Limits, untried
from nncheck.runtime.replay.exporting.unknowns import explained, site_of
from nncheck.runtime.replay.jobs import Call
from nncheck.runtime.replay.lockstep import EAGER, EagerFailed, Lockstep, Parting, seed
from nncheck.runtime.replay.pinpoint import last_shared_line, lines_run, size_one_line
from nncheck.runtime.replay.targets.export import Export
from nncheck.runtime.replay.trial import TRACING_SEED, Outcome, Trial, refusal, why_not_eagerly
from nncheck.runtime.sandbox.shadow import seen_through

_MOST_FORMS = 4
_MOST_EXPORTS_OF_A_FORM = 3
_NARROWED_BY_TORCH = "axes for which torch's own checks need more than one exported program"
_DYNAMIC_SHARE, _DECOMPOSITION_SHARE = 0.5, 0.85
"""The shares of `replay-timeout` after which these steps are given up."""
_TOO_SLOW = "axes that varied, but need a longer `replay-timeout` to be tried as dynamic in export"
_NOT_TRIED = "axes that varied, but could not be tried as dynamic in export"


@dataclass
class ExportTrial(Trial):
    """`target` is the attempt that is being judged."""

    _forms: list[Form] = field(default_factory=list)
    _faults: list[Fault] = field(default_factory=list)
    _axes: dict[str, bool] = field(default_factory=dict)
    """Whether each axis that was tried stayed dynamic."""
    _options: dict[str, Any] = field(default_factory=dict)  # Any: as torch takes them
    _compared: list[int] = field(default_factory=list)
    _lost: set[str] = field(default_factory=set)
    _first: Attempt | None = None
    """It alone is saved, loaded and decomposed."""
    _is_blind: bool = False
    """Whether the calls in hand can only be traced, since their kernels need their device."""
    _started: float = field(default_factory=time.monotonic)
    _seconds: float = math.inf
    _calls_left: int = 0

    def run(self) -> Outcome:
        assert isinstance(self.target, Export)
        self._seconds = self.target.seconds
        outcome = super().run()
        if not outcome.fault and not outcome.not_checked:
            outcome = self._decomposed() or self._lost_update() or outcome
            self._remark_on_coverage()
        remarks = [] if outcome.not_checked else self._remarks
        further = list({fault.place: fault for fault in reversed(self._faults)}.values())
        if self.job.name and not self.is_child:
            outcome.facts |= {
                Fact(self.job.name, "dynamic" if stayed else "fixed", axis)
                for axis, stayed in self._axes.items()
            }
        return replace(outcome, further=further, remarks=remarks)

    def _without_its_kernels(
        self, indices: list[int], device: str, error: Exception
    ) -> Outcome | None:
        """A trace needs no kernels, so it still gives a verdict."""
        self.target.pretends = self._is_blind = True
        outcome = self._sequence(indices)
        self._is_blind = False
        self._left_out["the values"] = f"it ran on `{device}`, and {why_not_eagerly(error)}"
        return outcome

    def _sequence(self, indices: list[int]) -> Outcome | None:
        if len(self._forms) == _MOST_FORMS:
            self._calls_left += len(indices)
            return None
        form = Form.of(self.job, indices, self.job.module())
        self._forms.append(form)
        limits = Limits(form)
        try:
            return self._compare_all(form, limits)
        finally:
            self._faults += limits.faults()
            self._axes |= {form.names[axis]: False for axis in limits.axes}

    def _compare_all(self, form: Form, limits: Limits) -> Outcome | None:
        """A call that one program refuses gets another, so that its values are still compared."""
        declared = declared_axes(self.job)
        dynamic = [a for a in form.varied if declared is None or form.names[a] in declared]
        pending = list(form.sizes)
        barred: set[Axis] = set()
        for turn in range(_MOST_EXPORTS_OF_A_FORM):
            own = self._own_attempt(form, limits) if turn == 0 else None
            attempt = own or self._attempt(form, pending, dynamic, barred, limits)
            if attempt.error:
                return self._not_exported(attempt)
            if turn == 0 and not own:
                dynamic = list(attempt.dynamic)
            twin, broken = attempt.runnable(attempt.program), self._read(form, attempt, limits)
            refused = {
                index
                for index in broken
                if attempt.dynamic and attempt.refuses(twin, self.job.call(index))
            }
            barred.update(*broken.values())
            served = [i for i in pending if i in broken and not broken[i] and i not in refused]
            if turn == 0:
                narrow = {axis for index in refused for axis in broken[index]}
            elif len(broken) == len(form.sizes) and not refused:
                narrow = set()  # the first example was unlucky
            for axis in set(attempt.dynamic) - attempt.assumptions.fixed_axes():
                self._axes.setdefault(form.names[axis], True)
            pending = [index for index in pending if index not in served]
            try:
                if served and (outcome := self._compare(attempt, twin, served)):
                    return outcome
            except EagerFailed as failure:
                if not self._compared or failure.__cause__ is None:
                    raise
                self._left_out["the later calls"] = why_not_eagerly(failure.__cause__)
            if not pending or self._is_late():
                break
        self._calls_left += len(pending)
        self._confirm(form, dynamic, limits)
        self._remark(_NARROWED_BY_TORCH, form, narrow - limits.axes)
        return None

    def _export(
        self, example: Callable[[], Call], dynamic: Collection[Axis], **options: object
    ) -> Attempt:
        attempt = Attempt(example, dynamic, Assumptions(self.scope), self._options | options)
        attempt.pretends = self.target.pretends
        self.target, module = attempt, self.job.module()
        self.announce("compiling")
        seed(TRACING_SEED)
        try:
            with seen_through({}), until(self._deadline(_DYNAMIC_SHARE) if dynamic else math.inf):
                attempt.program = attempt.convert(module, None)
        except OutOfTime:
            attempt.error = TimeoutError()
        except Exception as error:
            attempt.error, attempt.module = error, module
        return attempt

    def _deadline(self, share: float) -> float:
        return self._started + share * self._seconds

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline(_DYNAMIC_SHARE)

    def _own_attempt(self, form: Form, limits: Limits) -> Attempt | None:
        """The export that the program made itself, if it serves calls of this form."""
        first = self.job.call(next(iter(form.sizes)))
        for file in own_exports(self.job):
            own: OwnExport = copies.load(file)
            self._options = {k: v for k, v in own.options.items() if k != "dynamic_shapes"}
            if form_of(own.example) != form_of(first):
                continue
            call = replace(first, args=own.example.args, kwargs=own.example.kwargs)
            example = partial(replace, call)  # no export writes to it, as each makes clones
            attempt = self._export(example, own.dynamic, **own.options)
            if not attempt.error or not own.dynamic:
                return attempt
            if (static := self._export(example, ())).error:
                return static
            if self._is_late():
                self._remark(_TOO_SLOW, form, own.dynamic)
                return static
            # torch has refused, so what the program declared has been broken, whatever was seen.
            for guard in attempt.assumptions.guards:
                axes = attempt.assumptions.axes_of(guard)
                if axes and guard.site and (guard.in_python or guard.pins):
                    limits.add(guard, axes)
            self.target = static if limits.axes else attempt
            return self.target
        return None

    def _attempt(
        self, form: Form, pending: list[int], wanted: list[Axis], barred: set[Axis], limits: Limits
    ) -> Attempt:
        """`barred` are the axes for which an earlier program refused a call."""
        index = min(pending, key=lambda each: form.distance(each, wanted))
        small = form.small_axes(index, wanted)
        # Enlarging such an axis would give the same program again.
        dynamic = [axis for axis in wanted if axis not in small & barred]
        is_recorded = small <= barred
        example = form.recorded(index) if is_recorded else form.enlarged(index, dynamic)
        if dynamic and ((is_recorded and index == pending[0]) or self._runs(example)):
            attempt = self._export(example, dynamic)
            if not attempt.error:
                return attempt
            self._read(form, attempt, limits)
            static = self._export(example, ())
            if not static.error:
                return self._as_dynamic_as_it_goes(form, attempt, static, limits)
            if is_recorded:
                return static
        if len(pending) == len(form.sizes):
            self._remark(_NOT_TRIED, form, dynamic)
        return self._export(form.recorded(pending[0]), ())

    def _as_dynamic_as_it_goes(
        self, form: Form, failed: Attempt, best: Attempt, limits: Limits
    ) -> Attempt:
        """The export works with fixed sizes only. Find the axes that it fails on."""
        groups = form.in_step(failed.dynamic)
        for group in groups:
            is_known = not groups[1:] or self._is_late()
            attempt = failed if is_known else self._export(best.example, [*best.dynamic, *group])
            if attempt.error is None:
                best = attempt
            elif self._is_late():
                self._remark(_TOO_SLOW, form, group)
            elif (site := site_of(attempt.error, self.scope)) and not refusal(attempt.error):
                # Axes may have had equal sizes by chance.
                alone = [a for a in group if group[1:] and self._export(best.example, [a]).error]
                certain = alone if alone and not self._is_late() else group
                limits.add_failure(site, messages.reason(attempt.error), certain)
            else:
                self._remark(_NOT_TRIED, form, group)
        self.target = best
        return best

    def _remark(self, topic: str, form: Form, axes: Collection[Axis]) -> None:
        if axes:
            names = listed([f"`{form.names[axis]}`" for axis in sorted(axes)])
            self._remarks.append(Remark(topic, f"`{self.job.subject}` ({names})"))

    def _read(self, form: Form, attempt: Attempt, limits: Limits) -> dict[int, set[Axis]]:
        """For each call that has the program's fixed sizes, the axes whose guards it fails."""
        assumptions, fixed = attempt.assumptions, attempt.fixed_sizes().items()
        failed: dict[int, set[Axis]] = {}
        for index, sizes in form.sizes.items():
            if fixed <= sizes.items():
                broken = list(assumptions.broken_by(sizes))
                limits.read(assumptions, broken)
                failed[index] = {axis for guard in broken for axis in assumptions.axes_of(guard)}
        return failed

    def _confirm(self, form: Form, dynamic: list[Axis], limits: Limits) -> None:
        """Try a further size, where an operator fixed an axis and the only other size was 1."""
        lonely = [
            axis
            for axis in limits.suspected.intersection(dynamic)
            if len({size for size in form.varied[axis] if size >= SMALLEST_DYNAMIC}) == 1
        ]
        if lonely and not self._is_late():
            index = max(form.sizes, key=lambda each: form.sizes[each][lonely[0]])
            small = form.small_axes(index, dynamic)
            sizes = {axis: form.largest(axis) for axis in small}
            example = form.in_sizes(index, sizes | {a: 2 * form.largest(a) for a in lonely})
            if self._runs(example):
                self._read(form, self._export(example, dynamic), limits)

    def _runs(self, example: Callable[[], Call]) -> bool:
        return self._is_blind or self._eager_error(example) is None

    def _eager_error(self, example: Callable[[], Call]) -> Exception | None:
        try:
            with seen_through({}):
                self.target.adapt(example()).on(self._eager())
        except Exception as error:
            return error
        return None

    def _not_exported(self, attempt: Attempt) -> Outcome:
        assert attempt.error is not None and attempt.module is not None
        # The code may just be broken here. On its own device, only what no trace can do counts.
        is_known = messages.remedy(attempt.error, attempt) != attempt.general_remedy
        if not (self._is_blind and is_known) and (error := self._eager_error(attempt.example)):
            raise EagerFailed from error
        what = f"does not compile under {attempt.title}"
        return self._failed("compile", what, attempt.error, attempt.module)

    def _compare(self, attempt: Attempt, twin: Module, indices: list[int]) -> Outcome | None:
        is_first, self._first = self._first is None, self._first or attempt
        save_error = self._save(attempt.program) if is_first else None
        if self._is_blind:
            return self._reloaded([], save_error) if is_first else None
        pair = self._pair(indices, twin)
        if parting := pair.first_parting() or pair.gradient_parting():
            return self._parted(parting, pair)
        self._note_gaps(pair)
        self._compared += pair.indices
        self._lost |= lost_attributes(pair)
        del pair
        return self._reloaded(indices, save_error) if is_first else None

    def _decomposed(self) -> Outcome | None:
        if self._first is None:
            return None
        self.announce("decomposing")
        try:
            with until(self._deadline(_DECOMPOSITION_SHARE)):
                fault = decomposition_fault(self._first.program, self.job, self.scope)
        except OutOfTime:
            self._left_out["`run_decompositions()`"] = "it needs a longer `replay-timeout`"
            return None
        return Outcome(fault) if fault else None

    def _lost_update(self) -> Outcome | None:
        self.announce(EAGER)
        calls = [partial(self._call, index) for index in sorted(self._compared)]
        if not self._lost or not (name := needed_attribute(self.job, calls, self._lost)):
            return None
        module, shown = self.job.module(), shown_name(name)
        place = self._writer(module, name) or entry_place(module, "forward", self.job, self.scope)
        message = (
            f"The exported `{self.job.subject}` loses the update of `self.{shown}`, "
            "on which later results depend"
        )
        hint = f"Export freezes `{shown}`. {EXPORT_UPDATE_REMEDY}"
        return Outcome(Fault(place, "export-mismatch", message, hint))

    def _call(self, index: int) -> Call:
        return self.target.adapt(self.job.call(index))

    def _remark_on_coverage(self) -> None:
        if not self.is_child and declared_axes(self.job) is None:
            self._remarks += untried(self.job.subject, self._forms)
        if self._calls_left:
            total = len(self.job.call_indices())
            topic = "recorded calls that were not compared, as each needs an export of its own"
            item = f"`{self.job.subject}` ({self._calls_left} of {total})"
            self._remarks.append(Remark(topic, item))

    def _failed(self, kind: str, what: str, error: Exception, module: Module) -> Outcome:
        outcome = super()._failed(kind, what, error, module)
        if outcome.fault and isinstance(self.target, Attempt):
            return replace(outcome, fault=explained(outcome.fault, error, self.target.assumptions))
        return outcome

    def _parted(self, parting: Parting, pair: Lockstep) -> Outcome:
        outcome = super()._parted(parting, pair)
        attempt, index = self.target, pair.indices[parting.step]
        if not (outcome.fault and isinstance(attempt, Attempt) and attempt.dynamic):
            return outcome
        if parting.aspect == "gradient" or not self._differs_by_size(attempt, index):
            return outcome
        form, fault = self._forms[-1], outcome.fault
        small = sorted(form.small_axes(index, attempt.dynamic))
        sizes = [f"`{form.names[a]}` is {form.sizes[index][a]}" for a in small or attempt.dynamic]
        when = f"when {listed(sizes)}" if small else "with dynamic sizes"
        verb = "fails" if parting.error else "differs from eager"
        fault = replace(
            fault,
            place=self._size_line(attempt, index, bool(small)) or fault.place,
            message=f"The exported `{self.job.subject}` {verb} {when}: {parting.clause}",
            hint=EXPORT_SMALL_SIZE_REMEDY if small else attempt.mismatch_remedy,
        )
        return Outcome(fault)

    def _differs_by_size(self, attempt: Attempt, index: int) -> bool:
        """Whether a call alone parts from the dynamic program, and not from one for its sizes."""

        def parts(target: Attempt) -> bool:
            target.pretends, self.target = attempt.pretends, target
            with seen_through({}):
                twin = target.runnable(target.program or target.convert(self.job.module(), None))
            return self._pair([index], twin).first_parting() is not None

        try:
            static = self._export(partial(self.job.call, index), ())
            return not static.error and not parts(static) and parts(replace(attempt, program=None))
        except EagerFailed:
            return False
        finally:
            self.target = attempt

    def _size_line(self, attempt: Attempt, index: int, is_small: bool) -> Place | None:
        module, call, other = self.job.module(), self._call(index), self.job.module()
        with seen_through({}):
            eager = lines_run(lambda: call.on(module), self.scope)
            traced = lines_run(lambda: attempt.convert(other, None), self.scope)
        return last_shared_line(eager, traced) or (size_one_line(eager) if is_small else None)
