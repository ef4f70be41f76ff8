"""What plain mypy and pyright must infer. An ignore comment marks a line that must fail."""

# pyright: reportUnnecessaryTypeIgnoreComment=true
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, assert_type

import nnref
from nnref import Tensor, nn
from nnref.nn import functional as F

Pair = tuple[Tensor, Tensor]


class Scale(nn.Module):
    shift: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(nnref.ones(1))
        self.register_buffer("shift", nnref.ones(1))
        self.pool = nn.MaxPool1d(2, return_indices=True)

    def forward(self, x: Tensor, gain: float = 1.0) -> Pair:
        return self.pool(gain * x * self.weight + self.shift)


def pooling(x: Tensor, flag: bool, any_pool: nn.MaxPool2d, plain: nn.MaxPool2d[Tensor]) -> None:
    assert_type(nn.MaxPool1d(2)(x), Tensor)
    assert_type(nn.MaxPool2d(2, 2, 0, 1, True)(x), Pair)
    assert_type(nn.MaxPool3d(2, return_indices=True, ceil_mode=True)(x), Pair)
    assert_type(nn.MaxPool2d(2, return_indices=flag)(x), Tensor | Pair)
    assert_type(nn.AdaptiveMaxPool2d((None, 2), True)(x), Pair)
    assert_type(nn.AdaptiveMaxPool1d(2, False)(x), Tensor)
    assert_type(nn.FractionalMaxPool3d(2, output_ratio=0.5, return_indices=True)(x), Pair)
    assert_type(nn.FractionalMaxPool2d(2, output_ratio=(0.5, 0.3))(x), Tensor)
    assert_type(nn.MaxUnpool2d(2)(x, x, x.shape), Tensor)
    assert_type(nn.LPPool2d(1.5, (2, 3))(x), Tensor)
    assert_type(any_pool(x), Tensor | Pair)
    assert_type(plain(x), Tensor)
    assert_type(F.max_pool2d(x, 2, ceil_mode=True), Tensor)
    assert_type(F.max_pool1d(x, 2, return_indices=True), Pair)
    assert_type(F.max_pool3d(x, 2, 2, 0, 1, False, True), Pair)
    assert_type(F.adaptive_max_pool2d(x, x.shape[2:], flag), Tensor | Pair)
    assert_type(F.fractional_max_pool2d(x, 2, 3, return_indices=True), Pair)
    nn.MaxPool2d(2, return_indices=True)(x).sum()  # type: ignore
    nn.AvgPool2d(2.0)  # type: ignore
    nn.AdaptiveAvgPool1d((None,))  # type: ignore
    any_pool.return_indices = True  # type: ignore


def calls(x: Tensor, scale: Scale) -> None:
    assert_type(scale(x, gain=2), Pair)
    assert_type(scale.requires_grad_(False).eval().to(nnref.float64).float(), Scale)
    assert_type(next(scale.parameters()), nn.Parameter)
    assert_type(nn.Identity()([x]), list[Tensor])
    assert_type(nn.Linear(1, 1).bias, nn.Parameter | None)
    print(*map(nn.ReLU(), [x]))
    function: Callable[[Tensor], Tensor] = nn.Conv2d(1, 1, 3, padding="same")
    function(x)
    scale(x, gain="loud")  # type: ignore
    scale(x, x, x)  # type: ignore
    print(scale.wieght)  # type: ignore
    nn.Conv2d(1, 1, 3, padding_mode="edge")  # type: ignore


def containers(x: Tensor) -> None:
    chain = nn.Sequential(nn.Linear(1, 1), nn.Identity(), nn.Sequential(nn.MaxPool1d(2)))
    assert_type(chain(x), Tensor)
    assert_type(chain[1:].append(nn.ReLU())(x), Tensor)
    assert_type(chain[0], nn.Module)
    assert_type(nn.Sequential(OrderedDict(first=nn.ReLU()))(x), Tensor)
    assert_type(nn.Sequential(nn.ReLU(), Scale())(x), Any)
    chain.append(Scale())  # type: ignore
    scales = nn.ModuleList([Scale() for _ in range(2)])
    assert_type(scales[0](x), Pair)
    assert_type([scale(x) for scale in scales[1:]], list[Pair])
    assert_type(nn.ModuleDict({"a": Scale()})["a"](x), Pair)
    assert_type(nn.ModuleList().append(nn.ReLU())[0], nn.Module)
    assert_type(nn.ParameterList([x])[0], nn.Parameter)
    assert_type(nn.ParameterDict({"a": x})["a"], nn.Parameter)
    scales.append(nn.ReLU())  # type: ignore


def hooks(scale: Scale) -> None:
    def after(module: Scale, args: tuple[Tensor, ...], output: Pair) -> None: ...

    with scale.register_forward_hook(after) as handle:
        handle.remove()
    scale.register_forward_pre_hook(lambda module, args: args[0] * module.weight)
    scale.register_forward_pre_hook(lambda _, args, kwargs: (args, kwargs), with_kwargs=True)
    scale.register_full_backward_hook(lambda _, grad_input, grad_output: grad_input)
    scale.register_forward_hook(after, with_kwargs=True)  # type: ignore
    scale.register_forward_pre_hook(after)  # type: ignore
    nn.ReLU().register_forward_hook(after)  # type: ignore
    every = nn.modules.module
    every.register_module_forward_hook(lambda module, args, output: module.training)
    every.register_module_parameter_registration_hook(lambda _, name, new: new.requires_grad_())
    every.register_module_forward_hook(after)  # type: ignore


@nnref.no_grad()
def tensors(x: Tensor, weight: nn.Parameter) -> int:
    assert_type(weight.mul_(2), nn.Parameter)
    assert_type(2 * weight - 1 == x, Tensor)
    assert_type(nnref.max(x, 1).indices, Tensor)
    assert_type(nnref.autograd.grad(x, [weight]), tuple[Tensor, ...])
    assert_type(x.float().int().size(0), int)
    assert_type(tensors(x, weight), int)
    assert_type(nnref.max(x, x).std(0).view_as(x).norm(), Tensor)
    assert_type(nn.init.kaiming_normal_(weight), nn.Parameter)
    assert_type(x.shape[1:].numel(), int)
    assert_type(x.to(nnref.half, True, memory_format=nnref.channels_last), Tensor)
    x.to(nnref.half, "cpu")  # type: ignore
    print(x.cumsum)  # type: ignore
    print(nn.LSTM)  # type: ignore
    x.var(dims=0)  # type: ignore
    nnref.zeros(2, require_grad=True)  # type: ignore
    return len(x)
