"""Hooks are held to the module and its `forward`."""

from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

Pair = tuple[Tensor, Tensor]


def tensor_out(module: nn.Module, args: tuple[Tensor], output: Tensor) -> Tensor | None: ...
def pair_out(module: nn.Module, args: tuple[Tensor, ...], output: Pair) -> None: ...
def linear_only(module: nn.Linear, args: Any, output: Any) -> None: ...
def two_inputs(module: nn.Module, args: Pair) -> None: ...
def bare_input(module: nn.Module, x: Tensor) -> None: ...
def text_input(module: nn.Module, args: tuple[str]) -> None: ...
def with_keywords(module: nn.Module, args: Any, kwargs: dict[str, Any]) -> None: ...
def with_extra(module: nn.Module, args: Any, output: Any, name: str = "") -> None: ...
def needs_keyword(module: nn.Module, args: Any, output: Any, *, name: str) -> None: ...
def anything(*args: Any) -> None: ...
def returns_text(module: nn.Module, args: Any, output: Any = None) -> str:
    return ""


def returns_args(module: nn.Module, args: tuple[Tensor], kwargs: Any = None) -> tuple[Tensor]:
    return args


class Recorder:
    def __call__(self, module: nn.Module, args: Any, output: Tensor) -> None: ...
    def record(self, module: nn.Module, args: Any, output: Tensor) -> None: ...


def right(linear: nn.Linear, bare: nn.Module, loss: nn.MSELoss) -> None:
    linear.register_forward_hook(tensor_out)
    linear.register_forward_hook(hook=with_extra, prepend=True)
    linear.register_forward_hook(anything, with_kwargs=True)
    linear.register_forward_hook(partial(needs_keyword, name=""))
    linear.register_forward_hook(Recorder())
    linear.register_forward_hook(Recorder().record)
    linear.register_forward_hook(lambda module, args, output: output * module.in_features)
    linear.register_forward_pre_hook(returns_args)
    linear.register_forward_pre_hook(with_keywords, with_kwargs=True)
    linear.register_forward_pre_hook(lambda module, args, kwargs: (args, kwargs), with_kwargs=True)
    bare.register_forward_hook(linear_only)
    bare.register_forward_hook(pair_out)
    loss.register_forward_pre_hook(two_inputs)
    nn.Identity().register_forward_hook(pair_out)
    nn.MaxPool1d(1, return_indices=True).register_forward_hook(pair_out)


def wrong(linear: nn.Linear, lstm: nn.LSTM) -> None:
    linear.register_forward_hook(pair_out)  # error: nn-hook
    lstm.register_forward_hook(tensor_out)  # error: nn-hook
    lstm.register_forward_hook(linear_only)  # error: nn-hook
    lstm.register_forward_hook(Recorder())  # error: nn-hook
    linear.register_forward_hook(needs_keyword)  # error: nn-hook
    linear.register_forward_hook(returns_text)  # error: nn-hook
    linear.register_forward_hook(tensor_out, with_kwargs=True)  # error: nn-hook
    linear.register_forward_hook(lambda module, args: None)  # error: nn-hook
    linear.register_forward_pre_hook(two_inputs)  # error: nn-hook
    linear.register_forward_pre_hook(bare_input)  # error: nn-hook
    linear.register_forward_pre_hook(text_input)  # error: nn-hook
    linear.register_forward_pre_hook(with_keywords)  # error: nn-hook
    linear.register_forward_pre_hook(returns_text)  # error: nn-hook
    linear.register_forward_pre_hook(returns_args, with_kwargs=True)  # error: nn-hook
    linear.register_forward_hook(None)  # error: call-overload
    nn.MaxPool1d(1, return_indices=True).register_forward_hook(tensor_out)  # error: nn-hook


def for_every_module(flag: bool) -> None:
    register_module_forward_hook(pair_out, always_call=True).remove()
    register_module_forward_hook(linear_only)
    register_module_forward_hook(returns_text)
    register_module_forward_hook(tensor_out, with_kwargs=flag)
    register_module_forward_hook(lambda module, args, kwargs, output: None, with_kwargs=True)
    register_module_forward_pre_hook(two_inputs)
    register_module_forward_hook(tensor_out, with_kwargs=True)  # error: nn-hook
    register_module_forward_hook(two_inputs, with_kwargs=flag)  # error: nn-hook
    register_module_forward_hook(needs_keyword)  # error: nn-hook
    register_module_forward_pre_hook(bare_input)  # error: nn-hook
    register_module_forward_pre_hook(with_keywords)  # error: nn-hook
