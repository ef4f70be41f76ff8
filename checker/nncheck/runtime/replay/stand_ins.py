"""Hide failing children from the compiler, so that it reaches their parent's own code."""

import inspect
import linecache
from collections.abc import Collection
from itertools import product
from typing import Any

import torch
from torch.nn import Module

from nncheck.facts.runtime import HOOK_TABLES
from nncheck.runtime.replay.jobs import Job


def hide_children(job: Job, paths: Collection[str]) -> Module | None:
    """Give the classes of these submodules a `forward` that takes anything and always compiles.

    It is declared to return what the real one was seen to return. Gives a copy of the module in
    which they have no hooks, or None where their results are not certain. This spoils the classes,
    so it is for use in a fork.
    """
    module = job.module()
    results: dict[type[Module], set[str | None]] = {
        type(module.get_submodule(path)): set() for path in paths
    }
    for each in module.modules():
        if type(each) in results:
            each.register_forward_hook(
                lambda child, _, result: results[type(child)].add(_spelt(result)), prepend=True
            )
    for index in job.call_indices():
        job.call(index).on(module)
    if type(module) in results or any(len(seen) != 1 or None in seen for seen in results.values()):
        return None
    for cls, (result,) in results.items():
        cls.forward = _declared(cls, str(result))
    module = job.module()
    for each, table in product(module.modules(), HOOK_TABLES):
        if type(each) in results:
            vars(each)[table].clear()
    return module


def _spelt(value: object) -> str | None:
    if isinstance(value, torch.Tensor):
        return "torch.Tensor"
    if type(value) in (tuple, list):
        assert isinstance(value, tuple | list)
        items = [_spelt(item) for item in value]
        if items and None not in items and (type(value) is tuple or len(set(items)) == 1):
            held = items if type(value) is tuple else items[:1]
            return f"{type(value).__name__}[{', '.join(map(str, held))}]"
    return None


def _declared(cls: type[Module], result: str) -> Any:  # Any: a function made from text
    parameters = list(inspect.signature(cls.forward).parameters.values())[1:]
    named = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        named += [f"argument_{index}" for index in range(8)]
    listed = "".join(f", {name}: Any = None" for name in named)
    source, name = (
        f"def forward(self{listed}) -> {result}:\n    raise RuntimeError()\n",
        f"<nncheck {id(cls)}>",
    )
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    namespace: dict[str, Any] = {"Any": Any, "torch": torch, "__name__": cls.__module__}
    exec(compile(source, name, "exec"), namespace)
    return namespace["forward"]
