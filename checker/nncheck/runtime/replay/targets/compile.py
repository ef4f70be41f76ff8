"""`torch.compile` as a target."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import torch
from torch.nn import Module

from nncheck.facts.converters import CONVERTERS
from nncheck.runtime.plan import Plan
from nncheck.runtime.replay.jobs import Call, Job
from nncheck.runtime.replay.targets.base import Target, eager_state, preload

_IMPORTED_BY_COMPILE = (
    "_dynamo.repro.after_aot",
    "_functorch.aot_autograd",
    "_inductor.compiler_bisector",
    "_inductor.debug",
    "_inductor.fx_passes.dedupe_symint_uses",
    "_inductor.pattern_matcher",
    "_subclasses.schema_check_mode",
    "distributed.tensor.experimental",
    "export._trace",
    "fx.experimental.validator",
    "nn.attention.flex_attention",
)


class _Twin(Module):
    """Has the state of a module under that module's own names, and calls its compiled form."""

    __slots__ = ("_compiled",)

    def __init__(self, module: Module, compiled: Callable[..., object]) -> None:
        object.__setattr__(self, "__dict__", vars(module))
        object.__setattr__(self, "_compiled", compiled)

    def __call__(self, *args: object, **kwargs: object) -> object:
        return object.__getattribute__(self, "_compiled")(*args, **kwargs)


class Compile(Target):
    name = "compile"
    title = CONVERTERS[name]
    adjective = "compiled"
    remedies = ()
    general_remedy = "Rewrite this, or hide it from the compiler with `@torch.compiler.disable`."
    mismatch_remedy = (
        "Look for code that runs only when compiled, or only in eager; "
        "`nncheck explain compile-mismatch` lists the known cases."
    )
    traces = True

    def __init__(self) -> None:
        self.options: dict[str, Any] = {}  # Any: the arguments of `torch.compile`
        self.cache = Path()

    def configure(self, plan: Plan) -> None:
        self.options = {"backend": plan.backend}
        self.cache = Path(plan.journal, "backend-cache")

    def prepare(self) -> None:
        super().prepare()
        importlib.import_module("torch._dynamo")
        # With more threads, an import starts a pool of processes.
        with importlib.import_module("torch._inductor.config").patch(compile_threads=1):
            preload(_IMPORTED_BY_COMPILE)
        with suppress(ImportError, AttributeError):  # for the split into forward and backward
            importlib.import_module("networkx")
            importlib.import_module("torch._functorch.partitioners").pointwise_ops()
        if self.options["backend"] not in torch.compiler.list_backends(exclude_tags=()):
            raise LookupError("the backend is unknown; see `torch.compiler.list_backends()`")

    def tapped(self) -> list[FunctionType]:
        from nncheck.runtime.replay.compiling.listening import size_fixers

        return size_fixers()

    def sequences(self, job: Job) -> list[list[int]]:
        indices = [i for i in job.call_indices() if job.call(i).method in ("__call__", "forward")]
        return [indices] if indices else []

    def running(self) -> AbstractContextManager[object]:
        stance: AbstractContextManager[object] = torch.compiler.set_stance("default")
        return stance

    def convert(self, module: Module, first: Call | None) -> Any:
        torch.compiler.reset()
        return _Twin(module, torch.compile(module, **self.options))

    def state(self, runnable: Module, eager: Module) -> Iterator[tuple[str, object]]:
        return eager_state(runnable)
