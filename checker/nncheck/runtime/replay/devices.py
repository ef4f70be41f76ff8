"""Send code down the path that it took on an accelerator, in a process that has none.

A fork cannot use the driver, and fake CUDA tensors still ask it, as for `x[0]`. So the tensors stay
on the CPU, and only tell the user's code that they are on the device.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CPU = "cpu"
_TOLD_THE_TRUTH = ("torch", "nncheck")
_CPU_DEVICE = torch.device(CPU)
_ABSENT = object()


@contextmanager
def as_if_on(device: str) -> Iterator[None]:
    """Within this, every tensor claims to be on a device of this type, such as "cuda".

    What is asked to go there stays on the CPU, and the device's autocast is the CPU's. It holds for
    eager code, for `torch.export` and for Dynamo. It changes torch for all threads, so it is for
    use in a fork.
    """
    if device == CPU:
        yield
        return
    from torch._dynamo.variables import ConstantVariable, TensorVariable  # slow to import
    from torch._subclasses.fake_tensor import FakeTensor

    claims = {"device": torch.device(device, 0), "is_cpu": False, f"is_{device}": True}
    with ExitStack() as undo:
        for name, claim in claims.items():
            if hasattr(Tensor, name):
                undo.enter_context(_replaced(Tensor, name, _claiming(Tensor, name, claim)))
                traced = _always(ConstantVariable.create(claim))
                undo.enter_context(_replaced(TensorVariable, f"method_attr_{name}", traced))
        fake_device = _claiming(FakeTensor, "device", claims["device"])
        undo.enter_context(_replaced(FakeTensor, "device", fake_device))
        for owner, name, replacement in _redirections(device):
            undo.enter_context(_replaced(owner, name, replacement))
        undo.enter_context(_StayOnTheCpu(device))
        yield


class _StayOnTheCpu(TorchFunctionMode):
    """Dynamo traces this too, so it keeps to plain Python."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.moves = getattr(Tensor, device, None)

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: tuple[object, ...] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        if function is self.moves or function is Tensor.pin_memory:
            return args[0]
        if function is Tensor.to and len(args) > 1 and _names(self.device, args[1]):
            args = (args[0], _CPU_DEVICE, *args[2:])
        return function(*args, **_on_the_cpu(self.device, kwargs or {}))


def _on_the_cpu(device: str, kwargs: Mapping[str, object]) -> dict[str, object]:
    options = dict(kwargs)
    if _names(device, options.get("device")):
        options["device"] = _CPU_DEVICE
    return options


def _names(device: str, value: object) -> bool:
    if isinstance(value, torch.device):
        return value.type == device
    return isinstance(value, int) or (isinstance(value, str) and value.startswith(device))


def _claiming(cls: type, name: str, claim: object) -> property:
    real = getattr(cls, name)

    def read(tensor: Tensor) -> object:
        package = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
        return real.__get__(tensor) if package in _TOLD_THE_TRUTH else claim

    return property(read)


def _always(value: object) -> Callable[..., object]:
    return lambda *_: value


def _redirections(device: str) -> Iterator[tuple[object, str, object]]:
    """What a `TorchFunctionMode` does not get to see: autocast, and some of Dynamo's operators."""
    from torch._dynamo.output_graph import SubgraphTracer  # slow to import

    # Any, here and below: these only pass on torch's own arguments
    autocast: Any = torch.autocast
    start, enter, leave = autocast.__init__, autocast.__enter__, autocast.__exit__
    add_node: Any = SubgraphTracer.create_proxy
    usual = torch.get_autocast_dtype(device)

    def init(  # Dynamo reads this signature
        self: Any,
        device_type: str,
        dtype: torch.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if device_type == device:
            device_type, dtype = CPU, dtype or torch.get_autocast_dtype(device)
        start(self, device_type, dtype, enabled, cache_enabled)

    def mirrored(step: Callable[..., object]) -> Callable[..., object]:
        def method(*args: object) -> object:
            result, is_on = step(*args), torch.is_autocast_enabled(CPU)
            torch.set_autocast_enabled(device, is_on)
            torch.set_autocast_dtype(device, torch.get_autocast_dtype(CPU) if is_on else usual)
            return result

        return method

    def create_proxy(
        self: Any, kind: str, target: object, args: Any, kwargs: Any, *rest: Any, **more: Any
    ) -> object:
        if kind == "call_method" and target == device:
            target, args, kwargs = CPU, args[:1], {}
        return add_node(self, kind, target, args, _on_the_cpu(device, kwargs), *rest, **more)

    yield autocast, "__init__", init
    yield autocast, "__enter__", mirrored(enter)
    yield autocast, "__exit__", mirrored(leave)
    yield SubgraphTracer, "create_proxy", create_proxy


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    before = vars(owner).get(name, _ABSENT)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, before)
