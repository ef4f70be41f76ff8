"""`return_indices` reaches the call."""

from torch import Tensor, nn
from typing_extensions import assert_type

Pair = tuple[Tensor, Tensor]


def without_indices(x: Tensor) -> None:
    assert_type(nn.MaxPool1d(2)(x), Tensor)
    assert_type(nn.MaxPool2d(2, return_indices=False)(x), Tensor)
    assert_type(nn.MaxPool3d(2, ceil_mode=True)(x), Tensor)
    assert_type(nn.AdaptiveMaxPool1d(1)(x), Tensor)
    assert_type(nn.AdaptiveMaxPool2d((None, 1))(x), Tensor)
    assert_type(nn.AdaptiveMaxPool3d(1)(x), Tensor)
    assert_type(nn.FractionalMaxPool2d(2, output_ratio=0.5)(x), Tensor)
    assert_type(nn.FractionalMaxPool3d(2, output_ratio=(0.5, 0.5, 0.5))(x), Tensor)
    assert_type(nn.AvgPool1d(2, stride=None)(x), Tensor)
    assert_type(nn.LPPool2d(1.5, 2)(x), Tensor)
    assert_type(nn.AdaptiveAvgPool3d(1)(x), Tensor)
    assert_type(nn.MaxUnpool2d(2)(x, x, output_size=x.size()), Tensor)


def with_indices(x: Tensor) -> None:
    assert_type(nn.MaxPool1d(2, 2, 0, 1, True)(x), Pair)
    assert_type(nn.MaxPool2d(2, return_indices=True).eval()(x), Pair)
    assert_type(nn.MaxPool3d(2, return_indices=True)(x), Pair)
    assert_type(nn.AdaptiveMaxPool1d(1, True)(x), Pair)
    assert_type(nn.AdaptiveMaxPool2d(1, True)(x), Pair)
    assert_type(nn.AdaptiveMaxPool3d(1, True)(x), Pair)
    assert_type(nn.FractionalMaxPool2d(2, 4, return_indices=True)(x), Pair)
    assert_type(nn.FractionalMaxPool3d(2, 4, None, True)(x), Pair)


def decided_at_run_time(x: Tensor, flag: bool) -> None:
    assert_type(nn.MaxPool2d(2, return_indices=flag)(x), Tensor | Pair)


def mistakes(x: Tensor) -> None:
    nn.FractionalMaxPool2d(2, output_size=0.5)  # error: call-overload
    nn.MaxUnpool1d(2)(x)  # error: call-arg


class Padded(nn.MaxPool2d):
    def __init__(self, flag: bool) -> None:
        super().__init__(2, return_indices=flag)


class Stored(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.MaxPool2d(2, return_indices=True)
        self.either: nn.MaxPool2d = nn.MaxPool2d(2, return_indices=True)

    def forward(self, x: Tensor) -> None:
        assert_type(self.down(x), Pair)
