"""Leave a large module's weights out of TorchScript's saving and loading.

In a fork, torch can save only through a buffer, which takes three times their size. The bytes of a
plain parameter are not where a module's own faults lie.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.jit import ScriptModule
from torch.nn import Module

from nncheck.runtime.replay.copies import MEGABYTE
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.replay.residency import residency


def ballast_of(converted: object, job: Job) -> list[str]:
    """The paths of the large parameters that are just as the job has them."""
    if not isinstance(converted, ScriptModule) or not job.is_large():
        return []
    if any(each._c._has_method("__setstate__") for each in converted.modules()):
        return []  # it may read them
    originals, paths = _parameters(job.module()), []
    for path, own in _parameters(converted).items():
        other = originals.get(path)
        if other is not None and _is_plain(own) and _is_plain(other) and own.dtype == other.dtype:
            paths += [path] * torch.equal(own, other)
            residency.relieve()
    return paths


@contextmanager
def without(converted: object, ballast: list[str]) -> Iterator[None]:
    parameters = _parameters(converted) if isinstance(converted, Module) and ballast else {}
    before = {path: parameters[path].data for path in ballast}
    try:
        for path, data in before.items():
            parameters[path].data = data.new_zeros(1)
        yield
    finally:
        for path, data in before.items():
            parameters[path].data = data


def put_back(restored: Module, ballast: list[str], job: Job) -> None:
    if ballast:
        own, originals = _parameters(restored), _parameters(job.module())
        for path in ballast:
            own[path].data = originals[path].data


def _parameters(module: Module) -> dict[str, torch.nn.Parameter]:
    return dict(module.named_parameters(remove_duplicate=False))


def _is_plain(tensor: torch.Tensor) -> bool:
    is_dense = type(tensor) is torch.nn.Parameter and tensor.layout is torch.strided
    return is_dense and tensor.is_floating_point() and tensor.is_cpu and tensor.nbytes >= MEGABYTE
