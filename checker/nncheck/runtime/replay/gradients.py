"""Differentiate one call on an eager module and on its twin, and compare the gradients."""

import ctypes
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from io import BufferedRandom

import torch
from torch import Tensor
from torch.nn import Module
from torch.utils._pytree import keystr, tree_leaves, tree_leaves_with_path, tree_map
from torch.utils.hooks import RemovableHandle

from nncheck.runtime.replay.compare import Difference, Slack, tensor_differences
from nncheck.runtime.replay.jobs import Call
from nncheck.runtime.replay.residency import residency

_BYTES_IN_MEMORY = 128 << 20


class _Shelf:
    """Tensors by name. Past a limit they are kept in a file."""

    def __init__(self) -> None:
        self._items: dict[str, Tensor | tuple[int, torch.Size, torch.dtype]] = {}
        self._room = _BYTES_IN_MEMORY

    def put(self, name: str, tensor: Tensor) -> None:
        is_plain = type(tensor) is Tensor and tensor.layout is torch.strided
        if is_plain and not tensor.is_nested and tensor.device.type == "cpu" and tensor.numel():
            self._room -= tensor.nbytes
            if self._room < 0:
                self._items[name] = self._file.seek(0, os.SEEK_END), tensor.shape, tensor.dtype
                dense = tensor.detach().resolve_conj().contiguous()
                self._file.write(_bytes_of(dense))
                return
        self._items[name] = tensor

    def get(self, name: str) -> Tensor | None:
        if not isinstance(item := self._items.get(name), tuple):
            return item
        tensor = torch.empty(item[1], dtype=item[2], device="cpu")
        self._file.seek(item[0])
        self._file.readinto(_bytes_of(tensor))
        return tensor

    @cached_property
    def _file(self) -> BufferedRandom:
        return tempfile.TemporaryFile()


def _bytes_of(tensor: Tensor) -> memoryview:
    return memoryview((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr()))


class Gradients:
    """The eager gradients of a call's inputs and of the module's parameters.

    The twin's are compared one by one as they are computed. Those of a large module wait in a file.
    """

    def __init__(self, eager: Module, call: Call) -> None:
        self._eager = eager
        self._expected = _Shelf()
        sizes: list[Tensor] = []

        def keep(name: str, gradient: Tensor) -> None:
            sizes.append(gradient.to_dense().abs().nan_to_num_(0, 0).mean())
            self._expected.put(name, gradient)

        self._names = self._differentiate(eager, call, keep)
        # A gradient that is zero in theory, like that of a bias before a norm, is all rounding.
        scale = max((float(size) for size in sizes if not size.isnan()), default=0.0)
        self._slack = Slack(scale, call.autocast.itemsize if call.autocast else 4)

    def first_difference(self, twin: Module, call: Call) -> Difference | None:
        """`call` is another copy of the same call."""
        found: dict[str, Difference | None] = {}

        def compare(name: str, actual: Tensor) -> None:
            if (expected := self._expected.get(name)) is not None:
                found[name] = self._difference(expected, actual, name)
            elif self._difference(torch.zeros_like(actual), actual, name):
                found[name] = Difference(name, "is a tensor, and None in eager")

        shared = set(self._differentiate(twin, call, compare))
        for name in filter(shared.__contains__, self._names):
            if difference := found.get(name):
                return difference
            lost = None if name in found else self._expected.get(name)
            if lost is not None and self._difference(lost, torch.zeros_like(lost), name):
                return Difference(name, "is None, and a tensor in eager")
        return None

    def _difference(self, expected: Tensor, actual: Tensor, name: str) -> Difference | None:
        return next(tensor_differences(expected, actual, name, self._slack), None)

    def _differentiate(
        self, module: Module, call: Call, take: Callable[[str, Tensor], None]
    ) -> list[str]:
        """Give `take` each gradient that there is. Returns the names of all that were asked for."""
        made: dict[int, Tensor] = {}

        def tracked(value: object) -> object:
            if not _is_differentiable(value):
                return value
            assert isinstance(value, Tensor)
            return made.setdefault(id(value), value.detach().requires_grad_()).clone()

        def hand_over(name: str, leaf: Tensor) -> None:
            if leaf.grad is not None:
                take(name, leaf.grad)
            leaf.grad = None
            residency.relieve()

        args, kwargs = tree_map(tracked, (call.args, call.kwargs))
        leaves = {name: made.pop(id(each)) for name, each in self._inputs(call) if id(each) in made}
        for path, parameter in module.named_parameters():
            if parameter.requires_grad and parameter.is_leaf:
                leaves[f"self.{path}.grad"] = parameter
        if not leaves:
            return []
        result = replace(call, args=args, kwargs=kwargs).on(module)
        outputs = [y for y in tree_leaves(result) if _is_differentiable(y) and y.requires_grad]
        weights = torch.Generator().manual_seed(0)
        # One scalar: passing weights to `backward` makes torch spend half a second on imports.
        loss = sum((y * torch.randn(y.shape, generator=weights)).sum().real for y in outputs)
        with ExitStack() as hooks, residency.relieving():
            for name, leaf in leaves.items():
                leaf.grad = None
                register: Callable[..., RemovableHandle] = leaf.register_post_accumulate_grad_hook
                hooks.enter_context(register(partial(hand_over, name)))
            if isinstance(loss, Tensor):
                torch.autograd.backward(loss, inputs=list(leaves.values()))
        return list(leaves)

    def _inputs(self, call: Call) -> Iterator[tuple[str, object]]:
        for name, argument in call.named(self._eager).items():
            for path, leaf in tree_leaves_with_path(argument):
                yield f"{name}{keystr(path)}.grad", leaf


def _is_differentiable(value: object) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())
