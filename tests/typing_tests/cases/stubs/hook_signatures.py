"""Hooks take the arguments that their kind and `with_kwargs` imply."""

from typing import Any

from torch import Tensor, nn
from torch.nn.modules import module as every


def before(module: nn.Module, args: tuple[Tensor]) -> None: ...
def after(module: nn.Linear, args: tuple[Any, ...], output: Tensor) -> Tensor:
    return output


def after_all(module: nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> None: ...
def backward(module: nn.Linear, inputs: tuple[Tensor, ...], outputs: tuple[Tensor]) -> None: ...


def register(layer: nn.Linear, flag: bool) -> None:
    layer.register_forward_pre_hook(before)
    layer.register_forward_pre_hook(lambda module, args: args[0] * module.in_features)
    layer.register_forward_hook(after, always_call=True).remove()
    layer.register_forward_hook(after_all, with_kwargs=True)
    layer.register_forward_hook(after_all, with_kwargs=flag)
    layer.register_full_backward_hook(backward)
    layer.register_forward_hook(before)  # error: arg-type, nn-hook
    layer.register_forward_pre_hook(after)  # error: arg-type, nn-hook
    layer.register_full_backward_pre_hook(backward)  # error: arg-type


def any_backward(module: nn.Module, inputs: Any, outputs: tuple[Tensor, ...]) -> None: ...
def new_buffer(module: nn.Module, name: str, buffer: Tensor) -> Tensor:
    return buffer


def register_for_every_module() -> None:
    every.register_module_forward_pre_hook(before)
    every.register_module_forward_hook(after, always_call=True).remove()
    every.register_module_forward_hook(after_all, with_kwargs=True)
    every.register_module_full_backward_hook(any_backward)
    every.register_module_buffer_registration_hook(new_buffer)
    every.register_module_forward_hook(before)  # error: arg-type, nn-hook
    every.register_module_forward_pre_hook(after)  # error: arg-type, nn-hook
    every.register_module_full_backward_pre_hook(any_backward)  # error: arg-type
    every.register_module_module_registration_hook(new_buffer)  # error: arg-type
