"""Hold one module to `torch.compile`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import torch
from torch.nn import Module

from nncheck.runtime.journal import Fact, Fault, Place
from nncheck.runtime.privacy import causes, one_line
from nncheck.runtime.replay.blame import entry_place
from nncheck.runtime.replay.circumstances import form_of
from nncheck.runtime.replay.compiling.breaks import Site, own_lines, sites_of
from nncheck.runtime.replay.compiling.listening import Heard, listening, traced_stack
from nncheck.runtime.replay.compiling.own import own_options
from nncheck.runtime.replay.compiling.recompiles import Repeater
from nncheck.runtime.replay.compiling.seclusion import seclude
from nncheck.runtime.replay.compiling.toolchain import lend_compiler
from nncheck.runtime.replay.jobs import Call
from nncheck.runtime.replay.lockstep import Lockstep, Parting, backward_refusal, seed
from nncheck.runtime.replay.targets.compile import Compile
from nncheck.runtime.replay.trial import Outcome, Trial, refusal
from nncheck.runtime.sandbox.shadow import seen_through

_QUOTED_ERROR = re.compile(r"""got RuntimeError\((["'])(.*)\1\)""")
_CAPTURING = {"capture_scalar_outputs": True, "capture_dynamic_output_shape_ops": True}
_MOST_GRAPHS_OF_A_FUNCTION = 64


class CompileTrial(Trial):
    target: Compile

    def run(self) -> Outcome:
        self._further: list[Fault] = []
        self._facts: set[Fact] = set()
        lend_compiler(self.target.cache)
        own = own_options(self.job)
        self._is_whole = bool(own.pop("fullgraph", False))
        self.target.options = own or self.target.options
        settings = {"recompile_limit": _MOST_GRAPHS_OF_A_FUNCTION, "suppress_errors": False}
        # With these, torch traces as under `fullgraph=True`, but goes on after a break.
        with torch._dynamo.config.patch(settings | (_CAPTURING if self._is_whole else {})):
            outcome = super().run()
        return replace(outcome, further=self._further, facts=outcome.facts | self._facts)

    def _sequence(self, indices: list[int]) -> Outcome | None:
        if any(self.job.call(i).with_gradients for i in indices) and (error := backward_refusal()):
            # A backend traces the backward pass at once. Dynamo alone does not.
            self.target.options = {
                "backend": "eager",
                "dynamic": self.target.options.get("dynamic"),
            }
            self._left_out["the backend's values"] = str(refusal(error))
        pair = self._pair(indices, self.target.convert(self.job.module(), None))
        with listening() as heard:
            parting = pair.first_parting()
        if self.job.left_out and (parting or (heard.breaks and not self.is_child)):
            return Outcome(not_checked="only the whole module can show its faults")
        parting = parting or pair.gradient_parting()
        if (error := pair.backward_error) and not refusal(error):  # it is compiled to train
            parting, pair.backward_error = Parting(0, "gradient", error=error), None
        self._note_gaps(pair)
        # Apart from its parent, a child gets sizes that the parent may fix.
        if not (self.is_child or (parting and parting.error)):
            self._further += self._repeats(pair)
        outcome = self._judged(parting, pair) if parting else None
        if not self.is_child:
            self._further += self._breaks(heard, pair.indices)
        return outcome

    def _judged(self, parting: Parting, pair: Lockstep) -> Outcome | None:
        if parting.error and (why := self._why_nothing_compiles()):
            return Outcome(not_checked=why)
        if not parting.error and self._draws_random_numbers(pair):
            # A backend may draw them in another order. Tracing alone must not.
            options, self.target.options = self.target.options, {"backend": "eager"}
            traced = self._pair(pair.indices, self.target.convert(self.job.module(), None))
            other = traced.first_parting() or traced.gradient_parting()
            if not other:
                self.target.options = options
                self._left_out["the backend's values"] = "it draws other random numbers than eager"
                return None
            parting, pair = other, traced
        return self._parted(parting, pair)

    def _why_nothing_compiles(self) -> str | None:
        """A backend may lack its C++ compiler, say. That is no fault of the module's."""
        try:
            with self.target.running():
                torch.compile(lambda x: x.sin(), **self.target.options)(torch.ones(1))
        except Exception as error:
            return f"its backend cannot compile anything here ({one_line(_behind(error))})"
        return None

    def _draws_random_numbers(self, pair: Lockstep) -> bool:
        before, eager = torch.get_rng_state(), self._eager()
        with seen_through({}), suppress(Exception):
            for index in pair.indices:
                pair.call(index).on(eager)
        return not torch.equal(before, torch.get_rng_state())

    def _explain(self, parting: Parting, pair: Lockstep) -> tuple[Place | None, str | None]:
        method = pair.call(pair.indices[parting.step]).method
        writer = self._writer(pair.eager, parting.name) if parting.aspect == "state" else None
        return writer or entry_place(pair.eager, method, self.job, self.scope), None

    def _failed(self, kind: str, what: str, error: Exception, module: Module) -> Outcome:
        outcome = super()._failed(kind, what, _behind(error), module)
        lines = own_lines(traced_stack(error), self.scope)
        if outcome.fault and lines:
            outcome.fault = replace(outcome.fault, place=lines[0])
        return outcome

    def _repeats(self, pair: Lockstep) -> list[Fault]:
        def run(call: Call) -> None:
            self.announce("running")
            with self.target.running():
                call.on(pair.twin)

        calls = [partial(pair.call, index) for index in pair.indices]
        is_static = self.target.options.get("dynamic") is False
        with seen_through({}):
            return Repeater(self.job, self.scope, calls, pair.eager, run, is_static).faults()

    def _breaks(self, heard: Heard, indices: list[int]) -> Iterator[Fault]:
        sites = self._sites(heard)
        graphs = self._traced(self._one_of_each_form(indices)).graphs if sites else 1
        if self.job.name:
            self._facts.add(Fact(self.job.name, "graphs", str(max(1, graphs))))
        known = 0
        while known < len(sites):
            known, lines = len(sites), {place for site in sites.values() for place in site.stack}
            if seclude(self.job.module(), lines, self.scope):
                # The moved code may trip torch in new ways, so only the known causes count.
                found = self._sites(self._traced(indices))
                sites = {at: site for at, site in found.items() if site.cause.pattern} | sites
        refused = self._refused(sites, indices)
        for place, site in (sites | refused).items():
            yield site.fault(refused=place in refused)

    def _one_of_each_form(self, indices: list[int]) -> list[int]:
        return sorted({form_of(self.job.call(i)): i for i in reversed(indices)}.values())

    def _refused(self, sites: dict[Place, Site], indices: list[int]) -> dict[Place, Site]:
        """Where `fullgraph=True` would stop, if all before that were mended."""
        if self._is_whole or not any(site.cause.capturable for site in sites.values()):
            return sites
        if not self._traced(indices, fullgraph=True).failed:
            return {}
        with torch._dynamo.config.patch(_CAPTURING):
            found = self._sites(self._traced(indices))
        found = {at: site for at, site in found.items() if site.cause.pattern or at in sites}
        certain = {place: site for place, site in sites.items() if not site.cause.capturable}
        return (found | certain) or sites

    def _sites(self, heard: Heard) -> dict[Place, Site]:
        return sites_of(heard.breaks, self.scope, self._entry) if heard.breaks else {}

    @cached_property
    def _entry(self) -> Place:
        return entry_place(self.job.module(), "forward", self.job, self.scope)

    def _traced(self, indices: list[int], *, fullgraph: bool = False) -> Heard:
        """Trace the calls anew, with no backend."""
        ran: set[torch.fx.GraphModule] = set()

        def backend(graph: torch.fx.GraphModule, inputs: object) -> Any:  # Any: what runs it
            def run(*given: object) -> object:
                ran.add(graph)
                heard.graphs = max(heard.graphs, len(ran))
                return graph.forward(*given)

            return run

        self.announce("compiling")
        torch.compiler.reset()
        dynamic = self.target.options.get("dynamic")
        twin = torch.compile(
            self.job.module(), backend=backend, dynamic=dynamic, fullgraph=fullgraph
        )
        with listening() as heard, self.target.running(), seen_through({}):
            try:
                for step, index in enumerate(indices):
                    seed(step)
                    ran.clear()
                    self.target.adapt(self.job.call(index)).on(twin)
            except Exception:
                heard.failed = True
        return heard


def _behind(error: Exception) -> Exception:
    """The error of an operator or of the backend, which Dynamo wraps in one of its own."""
    if quoted := _QUOTED_ERROR.search(str(error)):
        return RuntimeError(quoted[2]).with_traceback(error.__traceback__)
    inner = (each for each in causes(error) if isinstance(each, Exception))
    wrappers = ("torch._dynamo", "torch._inductor")
    plain = (each for each in inner if not type(each).__module__.startswith(wrappers))
    return getattr(error, "inner_exception", None) or next(plain, error)
