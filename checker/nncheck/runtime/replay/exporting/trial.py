"""Export a module once for each form of call, with the axes that varied as dynamic ones."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch.nn import Module

from nncheck.facts.remedies import EXPORT_SMALL_SIZE_REMEDY, EXPORT_UPDATE_REMEDY
from nncheck.runtime.journal import Fact, Fault, Place, Remark
from nncheck.runtime.privacy import shown_name
from nncheck.runtime.replay import messages
from nncheck.runtime.replay.axes import Axis, varied_numbers
from nncheck.runtime.replay.blame import entry_place
from nncheck.runtime.replay.causes import lost_attributes, needed_attribute
from nncheck.runtime.replay.exporting.attempts import Attempt
from nncheck.runtime.replay.exporting.decomposition import decomposition_fault
from nncheck.runtime.replay.exporting.exporter import DYNAMIC_SHARE, Exporter
from nncheck.runtime.replay.exporting.forms import Form, listed
from nncheck.runtime.replay.exporting.own import declared_axes
from nncheck.runtime.replay.exporting.patience import Clock, OutOfTime
from nncheck.runtime.replay.exporting.sizes import Limits, untried
from nncheck.runtime.replay.exporting.unknowns import explained
from nncheck.runtime.replay.jobs import Call
from nncheck.runtime.replay.lockstep import EAGER, EagerFailed, Lockstep, Parting
from nncheck.runtime.replay.memos import remember_for_export
from nncheck.runtime.replay.pinpoint import last_shared_line, lines_run, size_one_line
from nncheck.runtime.replay.targets.export import Export
from nncheck.runtime.replay.trial import Outcome, Trial, why_not_eagerly
from nncheck.runtime.sandbox.shadow import seen_through

_MOST_FORMS = 4
_MOST_EXPORTS_OF_A_FORM = 3
_NARROWED_BY_TORCH = "axes for which torch's own checks need more than one exported program"
_FIXED_UNDER_AUTO = "axes that the program leaves to `Dim.AUTO`, and that export fixes"
_FIXED_NUMBERS = "numbers that varied, and that export fixes unless they are passed as tensors"
_MOST_NUMBERS_NAMED = 3
_DECOMPOSITION_SHARE = 0.85
"""The share of `replay-timeout` after which that step is given up."""


@dataclass
class ExportTrial(Trial):
    """`target` is the attempt that is being judged."""

    _exporters: list[Exporter] = field(default_factory=list)
    _faults: list[Fault] = field(default_factory=list)
    _axes: dict[str, bool] = field(default_factory=dict)
    """Whether each axis that was tried stayed dynamic."""
    _compared: list[int] = field(default_factory=list)
    _lost: set[str] = field(default_factory=set)
    _first: Attempt | None = None
    """It alone is saved, loaded and decomposed."""
    _is_blind: bool = False
    """Whether the calls in hand can only be traced, since their kernels need their device."""
    _calls_left: int = 0

    def run(self) -> Outcome:
        assert isinstance(self.target, Export)
        remember_for_export()
        self._clock = Clock(self.target.seconds)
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
        if len(self._exporters) == _MOST_FORMS:
            self._calls_left += len(indices)
            return None
        form = Form.of(self.job, indices, self.job.module())
        limits, pretends = Limits(form), self.target.pretends
        exporter = Exporter(
            form,
            limits,
            self.scope,
            self.announce,
            self._clock,
            self._runs,
            pretends,
            self._remarks,
        )
        self._exporters.append(exporter)
        try:
            return self._compare_all(exporter)
        finally:
            self._faults += limits.faults()
            self._axes |= {form.names[axis]: False for axis in limits.axes}

    def _compare_all(self, exporter: Exporter) -> Outcome | None:
        """A call that one program refuses gets another, so that its values are still compared."""
        form, declared = exporter.form, declared_axes(self.job)
        dynamic = [a for a in form.varied if declared is None or form.names[a] in declared]
        pending = list(form.sizes)
        barred: set[Axis] = set()
        given_up: set[Axis] = set()
        for turn in range(_MOST_EXPORTS_OF_A_FORM):
            own = exporter.as_the_program_does() if turn == 0 else None
            self.target = attempt = own or exporter.for_calls(pending, dynamic, barred)
            if attempt.error:
                return self._not_exported(attempt)
            twin, broken = attempt.runnable(attempt.program), exporter.read(attempt)
            refused = {i for i in broken if attempt.refuses(twin, self.job.call(i))}
            barred.update(*broken.values())
            if turn == 0:
                dynamic = dynamic if own else list(attempt.dynamic)
                given_up = attempt.assumptions.fixed_axes() & set(own.dynamic if own else ())
                self._axes |= {form.names[axis]: False for axis in given_up}
                narrow = {axis for index in refused for axis in broken[index]}
            elif len(broken) == len(form.sizes) and not refused:
                narrow = set()  # the first example was unlucky
            for axis in set(attempt.dynamic) - attempt.assumptions.fixed_axes():
                self._axes.setdefault(form.names[axis], True)
            served = [i for i in pending if i in broken and not broken[i] and i not in refused]
            pending = [index for index in pending if index not in served]
            try:
                if served and (outcome := self._compare(attempt, twin, served)):
                    return outcome
            except EagerFailed as failure:
                if not self._compared or failure.__cause__ is None:
                    raise
                self._left_out["the later calls"] = why_not_eagerly(failure.__cause__)
            if not pending or self._clock.is_past(DYNAMIC_SHARE):
                break
        self._calls_left += len(pending)
        exporter.confirm(dynamic)
        exporter.remark(_NARROWED_BY_TORCH, narrow - exporter.limits.axes)
        exporter.remark(_FIXED_UNDER_AUTO, given_up - exporter.limits.axes)
        return None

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
        what = f"fails under {attempt.title}"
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
            with self._clock.until(_DECOMPOSITION_SHARE):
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
            self._remarks += untried(self.job.subject, [each.form for each in self._exporters])
            calls = (self.job.call(next(iter(each.form.sizes))) for each in self._exporters)
            if numbers := varied_numbers(calls, self.job.module())[:_MOST_NUMBERS_NAMED]:
                names = listed([f"`{name}`" for name in numbers])
                self._remarks.append(Remark(_FIXED_NUMBERS, f"`{self.job.subject}` ({names})"))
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
        form, fault = self._exporters[-1].form, outcome.fault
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
            static = self._exporters[-1].export(partial(self.job.call, index))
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
