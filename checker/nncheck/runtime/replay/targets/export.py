"""`torch.export` as a target."""

import importlib
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch.nn import Module
from torch.utils._pytree import tree_flatten, tree_map_only

from nncheck.facts.remedies import EXPORT_BOUNDARY_REMEDY, EXPORT_REMEDIES
from nncheck.runtime.journal import Fault
from nncheck.runtime.plan import TARGET_TITLES
from nncheck.runtime.replay.jobs import Call, Job
from nncheck.runtime.replay.targets.base import Target

_MOST_EXPORTS = 3
_IMPORTED_BY_EXPORT = (
    "_dynamo",
    "_export.passes.replace_autocast_with_hop_pass",
    "_export.passes.replace_set_grad_with_hop_pass",
    "_inductor.compiler_bisector",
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
    title = TARGET_TITLES[name]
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

    def prepare(self) -> None:
        super().prepare()
        for name in _IMPORTED_BY_EXPORT:
            with suppress(ImportError):  # another torch may have other private modules
                importlib.import_module(f"torch.{name}")

    def sequences(self, job: Job) -> list[list[int]]:
        # A program is exported for fixed shapes, and for the values of its other arguments.
        groups: dict[Hashable, list[int]] = {}
        for index in job.call_indices():
            call = job.call(index)
            if call.method in ("__call__", "forward"):
                leaves, structure = tree_flatten((call.args, call.kwargs))
                key = (
                    str(structure),
                    call.with_gradients,
                    call.autocast,
                    *map(_fixed_part, leaves),
                )
                groups.setdefault(key, []).append(index)
        return list(groups.values())[:_MOST_EXPORTS]

    def convert(self, module: Module, first: Call | None) -> Any:
        assert first is not None
        # Export would take one tensor that is passed twice for one input.
        args, kwargs = tree_map_only(torch.Tensor, torch.clone, (first.args, first.kwargs))
        with first.modes():
            return torch.export.export(module, args, kwargs)

    def runnable(self, converted: Any) -> Module:
        module: Module = converted.module()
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
        return fault.hint == EXPORT_BOUNDARY_REMEDY

    def adapt(self, call: Call) -> Call:
        return replace(call, method="__call__")


def _fixed_part(leaf: object) -> Hashable:
    if isinstance(leaf, torch.Tensor):
        return leaf.dtype, None if leaf.is_nested else leaf.shape
    return repr(leaf) if isinstance(leaf, int | float | str | None) else id(type(leaf))
