"""Leave out the third and later of a row of equal layers, which a compiler would pay for again.

It is done only where the calls take the same path without them. The answer stays in the job's
folder, for all of its replays.
"""

import os
import pickle
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from torch import Tensor
from torch.nn import Module, ModuleList, Sequential
from torch.utils._pytree import tree_leaves

from nncheck.runtime.replay import copies
from nncheck.runtime.replay.configuration import configuration, outline, plain_attributes
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.replay.paths import traits_of
from nncheck.runtime.replay.residency import residency
from nncheck.runtime.scope import Scope
from nncheck.runtime.taps import Listener, Taps

_KEPT = 2
"""The second shows what one layer leaves behind for the next."""
_FEWEST_TURNS = 5
_LONGEST_PATTERN = 8


def abridged(job: Job, scope: Scope, megabytes: int) -> Job:
    """The job without the layers that only repeat others. This runs it, so it is for a fork."""
    if (known := left_out(job)) is None:
        known = ()
        with suppress(Exception):  # the module may count on its layers, or just not run here
            known = _spare_layers(job, scope, megabytes)
        settle(job, known)
    return replace(job, left_out=known)


def left_out(job: Job) -> tuple[str, ...] | None:
    """The paths of the layers that a job can do without, once a fork has found them."""
    file = _answer_file(job)
    return tuple(pickle.loads(file.read_bytes())) if file.exists() else None


def settle(job: Job, paths: tuple[str, ...]) -> None:
    _draft_file(job).write_bytes(pickle.dumps(paths))
    _draft_file(job).replace(_answer_file(job))


def _draft_file(job: Job) -> Path:
    return job.folder / f"draft-{os.getpid()}"  # the replay for another target may write one too


def _answer_file(job: Job) -> Path:
    return job.folder / "left-out"


def _spare_layers(job: Job, scope: Scope, megabytes: int) -> tuple[str, ...]:
    module = job.module()
    rows = _rows(module)
    looks = _looks(module, rows) if rows else {}
    if not any(_repeats([looks[path] for path in row]) for row in rows):
        return ()
    traits, sizes = _run(job, module, scope)
    spare: list[str] = []
    for row in rows:
        if not row[0].startswith(tuple(f"{path}." for path in spare)):
            spare += [row[at] for at in _repeats([(looks[path], sizes[path]) for path in row])]
    if not spare:
        return ()
    module = replace(job, left_out=tuple(spare)).module()
    if not job.is_large():  # that one is mapped, and loads soon enough
        copies.store(module, _draft_file(job), scope, megabytes)
        _draft_file(job).replace(job.abridged_file)
    its_traits, its_sizes = _run(job, module, scope)
    return tuple(spare) if its_traits == traits and its_sizes.items() <= sizes.items() else ()


def _rows(root: Module) -> list[list[str]]:
    """The paths of the layers in each long container, outer ones first."""
    return [
        [f"{path}.{name}".lstrip(".") for name in each._modules]
        for path, each in root.named_modules()
        if isinstance(each, Sequential | ModuleList) and len(each) >= _FEWEST_TURNS
    ]


def _looks(root: Module, rows: list[list[str]]) -> dict[str, Hashable]:
    """Equal for layers that differ in nothing but the values of their tensors."""
    uses = Counter(map(id, _parts(root)))

    def look(layer: Module) -> Hashable:
        parts = list(_parts(layer))
        own = Counter(map(id, parts))
        turns = {identity: turn for turn, identity in enumerate(own)}
        shared = tuple((turns[at], uses[at] > own[at] and at) for at in map(id, parts))
        return configuration(layer, numbers=True), shared

    return {path: look(root.get_submodule(path)) for path in chain.from_iterable(rows)}


def _parts(root: Module) -> Iterator[object]:
    """What two layers could share, once for each that holds it."""
    for _, each in root.named_modules(remove_duplicate=False):
        yield each
        for table in (each._parameters, each._buffers, plain_attributes(each)):
            yield from (v for v in table.values() if isinstance(v, Tensor | list | dict | set))


def _repeats(row: Sequence[Hashable]) -> list[int]:
    """The places of the later turns of each pattern that comes again and again."""
    spare: list[int] = []
    start = 0
    while start < len(row):
        for length in range(1, _LONGEST_PATTERN + 1):
            pattern, end = row[start : start + length], start + length
            while end < len(row) and row[end : end + length] == pattern:
                end += length
            if (end - start) // length >= _FEWEST_TURNS:
                spare += range(start + _KEPT * length, end)
                start = end
                break
        else:
            start += 1
    return spare


def _run(job: Job, module: Module, scope: Scope) -> tuple[Hashable, dict[str, Hashable]]:
    """The path of the calls, and the sizes of what each layer gave on the way."""
    results, taps = _Results(), Taps()
    taps.attach(vars(Module)["_call_impl"], results)
    try:
        traits = traits_of(job, scope, module)
    finally:
        taps.detach_all()
    named = module.named_modules(remove_duplicate=False)
    return traits, {path: frozenset(results.sizes.get(id(each), ())) for path, each in named}


class _Results(Listener):
    def __init__(self) -> None:
        self.sizes: dict[int, set[Hashable]] = {}

    def leave(self, frame: object, module: object, result: object) -> None:
        tensors = (each for each in tree_leaves(result) if isinstance(each, Tensor))
        self.sizes.setdefault(id(module), set()).add(tuple(outline(t, True) for t in tensors))
        residency.relieve()
