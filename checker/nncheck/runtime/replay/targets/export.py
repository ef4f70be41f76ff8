"""`torch.export` as a target."""

import importlib
import math
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule
from torch.nn import Module
from torch.utils._pytree import tree_map_only

from nncheck.facts.converters import CONVERTERS
from nncheck.facts.remedies import (
    EXPORT_BOUNDARY_REMEDY,
    EXPORT_NAMED_TUPLE_REMEDY,
    EXPORT_REMEDIES,
)
from nncheck.runtime.journal import Fault
from nncheck.runtime.plan import Plan
from nncheck.runtime.replay.axes import sizes_of
from nncheck.runtime.replay.circumstances import form_of
from nncheck.runtime.replay.jobs import Call, Enclosing, Job
from nncheck.runtime.replay.targets.base import Target, preload

_UTILITIES = "torch._export.utils"
_IMPORTED_BY_EXPORT = (
    "_dynamo",
    "_export.passes.replace_autocast_with_hop_pass",
    "_export.passes.replace_set_grad_with_hop_pass",
    "_export.passes._node_metadata_hook",
    "_functorch._aot_autograd.subclass_parametrization",
    "_inductor.compiler_bisector",
    "_inductor.fx_passes.dedupe_symint_uses",
    "_inductor.ir",
    "_inductor.sizevars",
    "_subclasses.schema_check_mode",
    "export._trace",
    "export._unlift",
    "export.pt2_archive._package",
    "fx.experimental.validator",
)


class Export(Target):
    name = "export"
    title = CONVERTERS[name]
    adjective = "exported"
    remedies = EXPORT_REMEDIES
    general_remedy = (
        "Rewrite this with tensor operations, or skip it when `torch.compiler.is_exporting()`."
    )
    mismatch_remedy = (
        "Export keeps one path through the code, and the Python values of its trace; "
        "`nncheck explain export-mismatch` lists the known cases."
    )
    traces = True
    seconds = math.inf
    """How long a trial may take."""

    def configure(self, plan: Plan) -> None:
        self.seconds = plan.seconds

    def prepare(self) -> None:
        super().prepare()
        preload(_IMPORTED_BY_EXPORT)
        with suppress(ImportError, AttributeError):
            importlib.import_module(_UTILITIES)._materialize_cpp_cia_ops()
            torch.export.default_decompositions()  # torch keeps its list of the operators

    def sequences(self, job: Job) -> list[list[int]]:
        # A program serves tensors of several sizes, but one value of each other argument.
        groups: dict[Hashable, list[int]] = {}
        within: dict[Enclosing, list[Hashable]] = {}
        for index in job.call_indices():
            call = job.call(index)
            if call.method in ("__call__", "forward"):
                modes = call.with_gradients, call.autocast, call.device
                key = form_of(call), modes, _role(call, within)
                groups.setdefault(key, []).append(index)
        return list(groups.values())

    def convert(self, module: Module, first: Call | None) -> Any:
        assert first is not None
        call = with_own_tensors(self.adapt(first))
        with call.modes():
            return torch.export.export(module, call.args, call.kwargs, strict=False)

    def runnable(self, converted: Any) -> GraphModule:
        module: GraphModule = converted.module()
        return module

    def save(self, converted: Any, path: Path) -> None:
        torch.export.save(converted, path.with_suffix(".pt2"))

    def load(self, path: Path) -> Any:
        try:
            return torch.export.load(path.with_suffix(".pt2"))
        except RuntimeError:
            # It only logs the cause. The reader that it calls raises it.
            with suppress(ImportError):
                reader = importlib.import_module("torch.export.pt2_archive._package")
                reader.load_pt2(str(path.with_suffix(".pt2")))
            raise

    def state(self, runnable: Module, eager: Module) -> Iterator[tuple[str, object]]:
        return chain(runnable.named_parameters(), runnable.named_buffers())

    def only_at_the_top(self, fault: Fault) -> bool:
        return fault.hint in (EXPORT_BOUNDARY_REMEDY, EXPORT_NAMED_TUPLE_REMEDY)


def with_own_tensors(call: Call) -> Call:
    """Export would take one tensor that is passed twice for one input."""
    args, kwargs = tree_map_only(torch.Tensor, torch.clone, (call.args, call.kwargs))
    return replace(call, args=args, kwargs=kwargs)


def _role(call: Call, within: dict[Enclosing, list[Hashable]]) -> Hashable:
    """Keep apart the sizes that a module meets within one call of another, as in a pyramid.

    Exporting the outer module traces each of them on its own. `within` collects them.
    """
    if call.enclosing is None:
        return None
    sizes, met = tuple(sizes_of(call).values()), within.setdefault(call.enclosing, [])
    if sizes not in met:
        met.append(sizes)
    return call.enclosing.form, met.index(sizes)
