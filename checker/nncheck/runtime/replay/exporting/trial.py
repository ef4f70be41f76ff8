"""Export a module once for each form of call, with the axes that varied as dynamic ones."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from torch.fx import GraphModule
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
from nncheck.runtime.replay.exporting.sizes import Limits, untried
from nncheck.runtime.replay.exporting.unknowns import explained, site_of
from nncheck.runtime.replay.jobs import Call
from nncheck.runtime.replay.lockstep import EAGER, EagerFailed, Lockstep, Parting, seed
from nncheck.runtime.replay.pinpoint import last_shared_line, lines_run, size_one_line
from nncheck.runtime.replay.trial import TRACING_SEED, Outcome, Trial, refusal, why_not_eagerly
from nncheck.runtime.sandbox.shadow import seen_through

_MOST_FORMS = 4
_MOST_EXPORTS_OF_A_FORM = 3


@dataclass
class ExportTrial(Trial):
    """`target` is the attempt that is being judged."""

    _forms: list[Form] = field(default_factory=list)
    _faults: list[Fault] = field(default_factory=list)
    _remarks: list[Remark] = field(default_factory=list)
    _axes: dict[str, bool] = field(default_factory=dict)
    """Whether each axis that was tried stayed dynamic."""
    _options: dict[str, Any] = field(default_factory=dict)  # Any: as torch takes them
    _compared: list[int] = field(default_factory=list)
    _lost: set[str] = field(default_factory=set)
    _is_saved: bool = False
    _calls_left: int = 0

    def run(self) -> Outcome:
        outcome = super().run()
        if not outcome.fault and not outcome.not_checked:
            outcome = self._lost_update() or outcome
            self._remark_on_coverage()
        further = list({fault.place: fault for fault in reversed(self._faults)}.values())
        if self.job.name and not self.is_child:
            outcome.facts |= {
                Fact(self.job.name, "dynamic" if stayed else "fixed", axis)
                for axis, stayed in self._axes.items()
            }
        return replace(outcome, further=further, remarks=self._remarks)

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
        pending, refused = list(form.sizes), set[Axis]()
        for turn in range(_MOST_EXPORTS_OF_A_FORM):
            own = self._own_attempt(form, limits) if turn == 0 else None
            attempt = own or self._attempt(form, pending, dynamic, limits, may_resize=turn == 0)
            if attempt.error:
                return self._not_exported(attempt, pending[0])
            dynamic = dynamic if own or not attempt.dynamic else list(attempt.dynamic)
            twin = attempt.runnable(attempt.program)
            served = self._served(form, attempt, twin, limits, pending, refused)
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
            if not pending:
                break
        self._calls_left += len(pending)
        self._confirm(form, dynamic, limits)
        if own_limits := refused - limits.axes:
            names = listed([f"`{form.names[axis]}`" for axis in sorted(own_limits)])
            topic = "axes for which torch's own checks need more than one exported program"
            self._remarks.append(Remark(topic, f"`{self.job.subject}` ({names})"))
        return None

    def _export(
        self, example: Callable[[], Call], dynamic: Collection[Axis], **options: object
    ) -> Attempt:
        attempt = Attempt(example, dynamic, Assumptions(self.scope), self._options | options)
        self.target, module = attempt, self.job.module()
        self.announce("compiling")
        seed(TRACING_SEED)
        try:
            with seen_through({}):
                attempt.program = attempt.convert(module, None)
        except Exception as error:
            attempt.error, attempt.module = error, module
        return attempt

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
            # torch has refused, so what the program declared has been broken, whatever was seen.
            for guard in attempt.assumptions.guards:
                axes = attempt.assumptions.axes_of(guard)
                if axes and guard.site and (guard.in_python or guard.pins):
                    limits.add(guard, axes)
            self.target = static if limits.axes else attempt
            return self.target
        return None

    def _attempt(
        self, form: Form, pending: list[int], dynamic: list[Axis], limits: Limits, may_resize: bool
    ) -> Attempt:
        index = form.traceable(pending, dynamic)
        if index is None and may_resize:
            example = form.enlarged(pending[0], dynamic)
        else:
            example = form.recorded(pending[0] if index is None else index)
        if dynamic and (
            index == pending[0] or ((index is not None or may_resize) and self._runs(example))
        ):
            attempt = self._export(example, dynamic)
            if not attempt.error:
                return attempt
            self._read(form, attempt, limits)
            static = self._export(example, ())
            if not static.error:
                return self._as_dynamic_as_it_goes(form, attempt, static, limits)
            if index is not None:
                return static
        elif dynamic and may_resize:
            self._not_tried(form, dynamic)
        return self._export(form.recorded(pending[0]), ())

    def _as_dynamic_as_it_goes(
        self, form: Form, failed: Attempt, best: Attempt, limits: Limits
    ) -> Attempt:
        """The export works with fixed sizes only. Find the axes that it fails on."""
        groups = form.in_step(failed.dynamic)
        for group in groups:
            attempt = self._export(best.example, [*best.dynamic, *group]) if groups[1:] else failed
            if attempt.error is None:
                best = attempt
            elif (site := site_of(attempt.error, self.scope)) and not refusal(attempt.error):
                # Axes may have had equal sizes by chance.
                alone = [a for a in group if group[1:] and self._export(best.example, [a]).error]
                limits.add_failure(site, messages.reason(attempt.error), alone or group)
            else:
                self._not_tried(form, group)
        self.target = best
        return best

    def _not_tried(self, form: Form, axes: list[Axis]) -> None:
        names = listed([f"`{form.names[axis]}`" for axis in axes])
        topic = "axes that varied, but could not be tried as dynamic in export"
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

    def _served(
        self,
        form: Form,
        attempt: Attempt,
        twin: GraphModule,
        limits: Limits,
        pending: list[int],
        refused: set[Axis],
    ) -> list[int]:
        """The pending calls that a program takes. `refused` gains the axes that bar the others."""
        served = []
        for index, axes in self._read(form, attempt, limits).items():
            if index in pending:
                if attempt.dynamic and attempt.refuses(twin, self.job.call(index)):
                    refused.update(axes)
                elif not axes:
                    served.append(index)
        return served

    def _confirm(self, form: Form, dynamic: list[Axis], limits: Limits) -> None:
        """Try a further size, where an operator fixed an axis and the only other size was 1."""
        lonely = [
            axis
            for axis in limits.suspected.intersection(dynamic)
            if len({size for size in form.varied[axis] if size >= SMALLEST_DYNAMIC}) == 1
        ]
        if lonely and (index := form.traceable(form.sizes, dynamic)) is not None:
            example = form.in_sizes(index, {axis: 2 * form.sizes[index][axis] for axis in lonely})
            if self._runs(example):
                self._read(form, self._export(example, dynamic), limits)

    def _runs(self, example: Callable[[], Call]) -> bool:
        return self._eager_error(example) is None

    def _eager_error(self, example: Callable[[], Call]) -> Exception | None:
        try:
            with seen_through({}):
                self.target.adapt(example()).on(self._eager())
        except Exception as error:
            return error
        return None

    def _not_exported(self, attempt: Attempt, index: int) -> Outcome:
        assert attempt.error is not None and attempt.module is not None
        if error := self._eager_error(attempt.example):  # the code may just be broken here
            raise EagerFailed from error
        what = f"does not compile under {attempt.title}"
        return self._failed("compile", what, attempt.error, attempt.module)

    def _compare(self, attempt: Attempt, twin: Module, indices: list[int]) -> Outcome | None:
        is_first, self._is_saved = not self._is_saved, True
        save_error = self._save(attempt.program) if is_first else None
        pair = self._pair(indices, twin)
        if parting := pair.first_parting() or pair.gradient_parting():
            return self._parted(parting, pair)
        self._note_gaps(pair)
        self._compared += pair.indices
        self._lost |= lost_attributes(pair)
        del pair
        if not is_first:
            return None
        self.announce("decomposing")
        if fault := decomposition_fault(attempt.program, self.job, self.scope):
            return Outcome(fault)
        return self._reloaded(indices, save_error)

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
        small = [axis for axis in attempt.dynamic if form.sizes[index][axis] < SMALLEST_DYNAMIC]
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
            self.target = target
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
