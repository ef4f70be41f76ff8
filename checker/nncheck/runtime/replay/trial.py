"""Hold one module to one target: convert, run, differentiate, save, load and run again."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from torch.nn import Module

from nncheck.facts.remedies import EXPORT_DRAW_REMEDY, HOOK_REMEDY, LAYER_REMEDY
from nncheck.runtime.files import class_place
from nncheck.runtime.identity import identify
from nncheck.runtime.journal import Fact, Fault, Place, Remark
from nncheck.runtime.privacy import one_line, shown_class, shown_name
from nncheck.runtime.replay import ballast, messages
from nncheck.runtime.replay.blame import blame, entry_place, writer_of
from nncheck.runtime.replay.causes import draws_in_python, frozen_attribute, has_own_backward
from nncheck.runtime.replay.devices import CPU
from nncheck.runtime.replay.isolation import Announce
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.replay.lockstep import (
    EAGER,
    EagerFailed,
    Lockstep,
    Parting,
    needs_threads,
    seed,
)
from nncheck.runtime.replay.own_script import scripts_itself
from nncheck.runtime.replay.paths import path_of
from nncheck.runtime.replay.residency import residency
from nncheck.runtime.replay.targets import Target, eager_state
from nncheck.runtime.room import lack_of_room
from nncheck.runtime.sandbox.kernel import refused_deed
from nncheck.runtime.sandbox.shadow import seen_through
from nncheck.runtime.scope import Scope
from nncheck.runtime.taps import OnEntry, Taps

TRACING_SEED = 1000


@dataclass(slots=True)
class Outcome:
    """What a trial found.

    `culprit` is the path of the submodule that did not compile. `unplaced` has the calls that lead
    to a difference whose line is still to be found.
    """

    fault: Fault | None = None
    not_checked: str | None = None
    culprit: str = ""
    scripts_itself: bool = False
    unplaced: list[int] = field(default_factory=list)
    facts: set[Fact] = field(default_factory=set)
    left_out: dict[str, str] = field(default_factory=dict)
    """The parts of a module's behaviour that got no verdict, each with the reason."""
    further: list[Fault] = field(default_factory=list)
    """Faults that stand on their own, whatever the module's children do."""
    remarks: list[Remark] = field(default_factory=list)


@dataclass
class Trial:
    """It may spoil the process, so it is for use in a fork."""

    job: Job
    target: Target
    scope: Scope
    announce: Announce
    is_child: bool = False
    """Whether the module is replayed only because its parent failed."""
    converted_children: Collection[str] = ()
    """Submodules known to differ. They are converted on the eager side too, to see past them."""
    _schemas: set[Fact] = field(default_factory=set)
    _left_out: dict[str, str] = field(default_factory=dict)
    _remarks: list[Remark] = field(default_factory=list)
    _ballast: list[str] = field(default_factory=list)

    def run(self) -> Outcome:
        self.announce(EAGER)
        called: set[type] = set()

        def on_call(_: object, given: tuple[object, ...]) -> None:
            called.add(type(given[0]))
            residency.relieve()

        Taps().attach(vars(Module)["_call_impl"], OnEntry(on_call))
        sequences = self.target.sequences(self.job)
        if not sequences:
            return Outcome(not_checked="none of its calls could be recorded")
        for indices in sequences:
            try:
                outcome = self._on_its_device(indices)
            except EagerFailed as failure:
                assert failure.__cause__ is not None
                return Outcome(not_checked=why_not_eagerly(failure.__cause__))
            if outcome and outcome.fault and self.target.doubt:
                return Outcome(not_checked=self.target.doubt)
            if outcome:
                return replace(outcome, facts=self._schemas)
        names = {
            identify(each, self.scope)
            for path, each in self.job.module().named_modules()
            if not path or self.target.covers(each, was_called=type(each) in called)
        }
        sound = {Fact(name, self.target.name, "yes") for name in names if name}
        return Outcome(facts=sound | self._schemas, left_out=self._left_out, remarks=self._remarks)

    def _on_its_device(self, indices: list[int]) -> Outcome | None:
        """Calls from an accelerator take that device's path, where it is not the CPU's."""
        device = self.job.call(indices[0]).device if indices else CPU
        self.target.pretends = False
        if device == CPU:
            return self._sequence(indices)
        if self.target.traces:
            self.announce(EAGER)
            there = path_of(self.job, indices[0], self.scope, pretends=True)
            if isinstance(there, Exception):
                return self._without_its_kernels(indices, device, there)
            here = path_of(self.job, indices[0], self.scope, pretends=False)
            self.target.pretends = there != here
        topic = f"modules that ran on `{device}`, and whose values were compared only on the CPU"
        self._remarks.append(Remark(topic, f"`{self.job.subject}`"))
        return self._sequence(indices)

    def _without_its_kernels(
        self, indices: list[int], device: str, error: Exception
    ) -> Outcome | None:
        """The calls' path does not run here. A fault on the CPU's path would not be theirs."""
        raise EagerFailed from error

    def compile_only(self, module: Module) -> Outcome | None:
        converted = self._convert(module, [])
        return converted if isinstance(converted, Outcome) and not self.target.doubt else None

    def _convert(self, module: Module, indices: list[int]) -> Any:  # Any: its form, or an Outcome
        first = self.job.call(indices[0]) if indices else None
        self.announce("compiling")
        seed(TRACING_SEED)
        try:
            with seen_through({}):
                return self.target.convert(module, first)
        except Exception as error:
            if first and self.target.traces:  # tracing runs the code, which may just be broken here
                try:
                    with seen_through({}):
                        self.target.adapt(self.job.call(indices[0])).on(self._eager())
                except Exception as eager_error:
                    raise EagerFailed from eager_error
            what = f"does not compile under {self.target.title}"
            outcome = self._failed("compile", what, error, module)
            return replace(outcome, scripts_itself=scripts_itself(module))

    def _sequence(self, indices: list[int]) -> Outcome | None:
        converted = self._convert(self.job.module(), indices)
        if isinstance(converted, Outcome):
            return converted
        self._schemas |= self._schemas_of(converted)
        save_error = self._save(converted)
        pair = self._pair(indices, self.target.runnable(converted))
        if parting := pair.first_parting() or pair.gradient_parting():
            return self._parted(parting, pair)
        self._note_gaps(pair)
        del converted, pair
        return self._reloaded(indices, save_error)

    @property
    def _saved(self) -> Path:
        return self.job.folder / f"converted-{self.target.name}"

    def _save(self, converted: object) -> Exception | None:
        """It comes before any call changes the state. Its error matters only if the calls agree."""
        try:
            self.announce("saving")
            self._ballast = ballast.ballast_of(converted, self.job)
            with ballast.without(converted, self._ballast):
                self.target.save(converted, self._saved)
        except Exception as error:
            if lack_of_room(error):
                raise
            return error
        return None

    def _reloaded(self, indices: list[int], save_error: Exception | None) -> Outcome | None:
        try:
            if save_error:
                raise save_error
            self.announce("loading")
            residency.relieve()
            restored = self.target.runnable(self.target.load(self._saved))
            ballast.put_back(restored, self._ballast, self.job)
        except Exception as error:
            what = f"cannot be saved and loaded once {self.target.adjective}"
            return self._failed("save", what, error, self.job.module())
        if parting := self._pair(indices, restored).first_parting():
            message = f"`{self.job.subject}` changes when it is saved and loaded: {parting.clause}"
            hint = "Keep all that the result depends on in parameters, buffers and `forward`."
            place = entry_place(self.job.module(), "forward", self.job, self.scope)
            return Outcome(Fault(place, f"{self.target.name}-save", message, hint))
        return None

    def _note_gaps(self, pair: Lockstep) -> None:
        if pair.backward_error:
            why = messages.reason(pair.backward_error)
            self._left_out["the gradients"] = refusal(pair.backward_error) or (
                f"its backward pass fails ({why})"
            )
        if pair.later_error:
            self._left_out["the later calls"] = why_not_eagerly(pair.later_error)

    def _schemas_of(self, converted: object) -> set[Fact]:
        return {
            Fact(name, "schema", schema)
            for path, each in self.job.module().named_modules()
            if (name := identify(each, self.scope))
            and (schema := self.target.schema(converted, path))
        }

    def _eager(self) -> Module:
        self.announce(EAGER)
        return self.target.eager_around(self.job, self.converted_children)

    def _pair(self, indices: list[int], twin: Module) -> Lockstep:
        return Lockstep(self.job, self.target, indices, self._eager(), twin, self.announce)

    def _twin(self, pair: Lockstep) -> Module:
        """A second twin, as the first was before any call."""
        self.announce("compiling")
        module, first = self.job.module(), self.job.call(pair.indices[0])
        seed(TRACING_SEED)
        with seen_through({}):
            return self.target.runnable(self.target.convert(module, first))

    def _failed(self, kind: str, what: str, error: Exception, module: Module) -> Outcome:
        if why := refusal(error):
            return Outcome(not_checked=why)
        found = blame(error, module, self.job, self.scope)
        subject, reason = f"`{shown_class(type(found.culprit))}`", messages.reason(error)
        hint = LAYER_REMEDY if found.in_foreign_layer else messages.remedy(error, self.target)
        if hook := found.hook:
            subject = f"The {hook.title} of {subject}"
            if hook.odd_form and kind == "compile" and not self.target.traces:
                reason, hint = f"it is {hook.odd_form}", HOOK_REMEDY
        message = f"{subject} {what}: {reason}"
        notes = messages.library_notes(found.library)
        fault = Fault(found.place, f"{self.target.name}-{kind}", message, hint, notes, found.causes)
        if found.owner:
            fault = replace(fault, classes=((class_place(found.owner), shown_class(found.owner)),))
        return Outcome(fault, culprit=found.path)

    def _parted(self, parting: Parting, pair: Lockstep) -> Outcome:
        adjective = self.target.adjective
        again = self._pair(pair.indices, self._eager())
        if again.first_parting() or again.gradient_parting():
            return Outcome(not_checked="two eager runs from equal seeds differ from each other")
        made = len(pair.indices)
        if parting.aspect == "gradient" and not parting.error:
            # The gradients come from one more call, on which the results may have parted already.
            longer = self._pair([*pair.indices, pair.indices[parting.step]], self._twin(pair))
            if earlier := longer.first_parting():
                parting, pair = earlier, longer
        if parting.error:
            when = "in the backward pass" if parting.aspect == "gradient" else "when it is called"
            return self._failed("call", f"fails {when} once {adjective}", parting.error, pair.eager)
        later = f" on call {parting.step + 1}" if parting.step else ""
        later = " when it is called again" if parting.step == made else later
        message = (
            f"The {adjective} `{self.job.subject}` differs from eager{later}: {parting.clause}"
        )
        method = pair.call(pair.indices[parting.step]).method
        fault = Fault(
            entry_place(pair.eager, method, self.job, self.scope),
            f"{self.target.name}-mismatch",
            message,
            self.target.mismatch_remedy,
        )
        place, hint = self._explain(parting, pair)
        fault = replace(fault, place=place or fault.place, hint=hint or fault.hint)
        return Outcome(fault, unplaced=[] if place else pair.indices[: parting.step + 1])

    def _explain(self, parting: Parting, pair: Lockstep) -> tuple[Place | None, str | None]:
        """The line and the remedy, where the kind of difference shows them."""
        eager, adjective = pair.eager, self.target.adjective
        in_gradients = parting.aspect == "gradient"
        if self.target.traces and (parting.step or in_gradients):
            twin = partial(self._twin, pair)
            if name := frozen_attribute(pair, twin, gradients=in_gradients):
                hint = "Keep it in a buffer, and update that in place."
                return self._writer(eager, name), f"Export freezes `{shown_name(name)}`. {hint}"
        if in_gradients:
            if self.target.traces and has_own_backward(pair, pair.indices[parting.step]):
                return (
                    None,
                    "Export drops the gradient hooks and custom `backward`s that this uses.",
                )
            return None, None
        if self.target.traces and parting.aspect == "result" and draws_in_python(pair):
            return None, EXPORT_DRAW_REMEDY
        if parting.aspect == "argument":
            place = writer_of(parting.name, type(eager), self.scope)
            if parting.difference and parting.difference.in_elements:
                return place, None
            return place, f"The {adjective} module gets a copy of a list or a dict. Return it."
        state = dict(eager_state(eager))
        if isinstance(value := state.get(parting.name), list | dict):
            for name, other in state.items():
                if other is value and name != parting.name:
                    both = f"`{shown_name(parting.name)}` and `{shown_name(name)}`"
                    hint = f"{both} are one object, and become two. Keep one."
                    return self._writer(eager, name) or self._writer(eager, parting.name), hint
        return self._writer(eager, parting.name) if parting.aspect == "state" else None, None

    def _writer(self, root: Module, attribute: str) -> Place | None:
        path, _, name = attribute.rpartition(".")
        return writer_of(f"self.{name}", type(root.get_submodule(path)), self.scope)


def refusal(error: BaseException) -> str | None:
    if lack_of_room(error):
        raise OSError("no room") from error  # that leaves the whole run without a verdict
    if needs_threads(error):
        return "torch allows no backward pass in a replay, after one on a machine with a GPU"
    deed = refused_deed(error)
    return deed and f"its code {deed}, which a replay may not do"


def why_not_eagerly(error: BaseException) -> str:
    return refusal(error) or f"its copy fails to run eagerly on the CPU ({one_line(error)})"
