"""TorchScript as a target."""

import importlib
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import torch
from torch.nn import Module
from torch.utils._pytree import tree_flatten

from nncheck.facts.converters import CONVERTERS
from nncheck.facts.remedies import SCRIPT_REMEDIES
from nncheck.runtime.privacy import shown_text
from nncheck.runtime.replay.jobs import Call, Job
from nncheck.runtime.replay.memos import remember_for_script
from nncheck.runtime.replay.targets.base import Target, eager_state


def _fetch(root: object, paths: Iterator[str]) -> Iterator[tuple[str, object]]:
    for path in paths:
        with suppress(AttributeError, RuntimeError):
            value = root
            for name in path.split("."):
                value = getattr(value, name)
            yield path, value


class Script(Target):
    name = "script"
    title = CONVERTERS[name]
    adjective = "scripted"
    remedies = SCRIPT_REMEDIES
    general_remedy = (
        "Rewrite this in Python that TorchScript supports, or hide it from the compiler with "
        "`@torch.jit.unused`."
    )
    mismatch_remedy = (
        "TorchScript reads this differently from Python. Spell out the types and the steps; "
        "`nncheck explain script-mismatch` lists the known cases."
    )
    traces = False

    def sequences(self, job: Job) -> list[list[int]]:
        # With `unused` on `forward`, a class says that it is scripted only to be held or saved.
        cls = type(job.module())
        unused = {"__call__", "forward"} if torch._jit_internal.should_drop(cls.forward) else set()
        return [[index for index in job.call_indices() if job.call(index).method not in unused]]

    def running(self) -> AbstractContextManager[object]:
        # The profiling executor draws random numbers differently from its second call on.
        return torch.jit.optimized_execution(False)  # type: ignore[attr-defined]  # not re-exported

    def convert(self, module: Module, first: Call | None) -> Any:
        forget_compilations()
        return torch.jit.script(module)

    def save(self, converted: Any, path: Path) -> None:
        with path.open("wb") as file:  # native code may not open one
            torch.jit.save(converted, file)

    def load(self, path: Path) -> Any:
        return torch.jit.load(path)  # type: ignore[no-untyped-call]  # torch leaves it untyped

    def state(self, runnable: Module, eager: Module) -> Iterator[tuple[str, object]]:
        return _fetch(runnable, (path for path, _ in eager_state(eager)))

    def schema(self, converted: Any, path: str) -> str | None:
        for _, schema in _fetch(converted, iter([f"{path}.forward.schema".lstrip(".")])):
            text = re.sub(r"^forward\(\S+ \w+(?:, )?", "(", str(schema))
            return shown_text(re.sub(r"__torch__\.(?:\w+\.)*", "", text))
        return None

    def turns_ints_to_floats(self, runnable: Module, call: Call) -> bool:
        method = getattr(runnable, "forward" if call.method == "__call__" else call.method)
        parameters = method.schema.arguments[1:] if hasattr(method, "schema") else []
        given = dict(zip((each.name for each in parameters), call.args, strict=False)) | call.kwargs
        return any(
            "float" in str(each.type)
            and int in map(type, tree_flatten(given.get(each.name, each.default_value))[0])
            for each in parameters
        )


def forget_compilations() -> None:
    """One that failed in the program would make the next fail with a false reason."""
    remember_for_script()
    recursive = importlib.import_module("torch.jit._recursive")
    vars(recursive)["concrete_type_store"] = recursive.ConcreteTypeStore()
