"""Linear and convolution layers, activations, dropout and losses, compared with torch."""

import numpy as np
import pytest

from tests.nnref_tests.support import Raised, agree, derivatives


def compare(build, x, **options):
    """Equal seeds give equal weights, so the layers are built and not copied."""

    def probe(lib):
        layer = build(lib.nn).double()
        results = derivatives(lib, lambda x: layer(x * 1), x)
        return repr(layer), results, [parameter.grad for parameter in layer.parameters()]

    return agree(probe, **options)


@pytest.mark.parametrize("rank", [1, 2])
def test_random_convolutions(rank):
    rng = np.random.default_rng(rank)
    answered = 0
    for _ in range(60):
        kernel, stride, padding, dilation = (
            tuple(rng.integers(low, high, rank).tolist())
            for low, high in ((1, 4), (1, 3), (0, 3), (1, 3))
        )
        options = {
            "padding": [padding, padding, 1, "same", "valid"][rng.integers(5)],
            "padding_mode": str(rng.choice(["zeros", "zeros", "reflect", "replicate", "circular"])),
            "dilation": dilation,
            "groups": int(rng.choice([1, 1, 2, 2, 3])),
            "bias": bool(rng.integers(2)),
        }
        x = rng.normal(size=(2, 4, *rng.integers(2, 9, rank))[rng.integers(2) :])

        def build(nn, arguments=(4, 6, kernel, stride), options=options):
            return getattr(nn, f"Conv{rank}d")(*arguments, **options, dtype=dtype_of(nn))

        answered += not isinstance(compare(build, x, may_raise=True, label=str(options)), Raised)
    assert answered > 25


def dtype_of(nn):
    return nn.Parameter().double().dtype


@pytest.mark.parametrize("shape", [(4,), (3, 4), (2, 3, 4), (0, 4)])
@pytest.mark.parametrize(
    "layer",
    [
        "nn.Linear(4, 3, dtype=double)",
        "nn.Linear(4, 1, bias=False, dtype=double)",
        "nn.Identity(3, unused=True)",
        "nn.Flatten(0)",
        "nn.ReLU()",
        "nn.ReLU(inplace=True)",
        "nn.Sigmoid()",
        "nn.Dropout(0.3)",
        "nn.Dropout(0.3, inplace=True)",
        "nn.Dropout(1.0)",
        "nn.Dropout().eval()",
    ],
)
def test_layers(layer, shape):
    x = np.random.default_rng(0).normal(size=shape)
    compare(lambda nn: eval(layer, {"nn": nn, "double": dtype_of(nn)}), x)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("shape", [(3,), (5, 3), (4, 3, 2)])
def test_losses(shape, reduction):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, *shape)) * 300
    target = rng.choice([0, 1, 2, -100], shape[:1] + shape[2:]) if len(shape) > 1 else np.array(2)

    def probe(lib):
        entropy = lib.nn.CrossEntropyLoss(reduction=reduction)
        classified = derivatives(lib, lambda x: entropy(x, lib.tensor(target)), x)
        return classified, derivatives(lib, lib.nn.MSELoss(reduction=reduction), x, y)

    agree(probe)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("pad", [(1, 2), (2, 0, 1, 3), (-1, 0), (1, 1, 1)])
def test_pad(mode, pad):
    x = np.random.default_rng(0).normal(size=(2, 4, 5))
    agree(
        lambda lib: derivatives(lib, lambda x: lib.nn.functional.pad(x, pad, mode), x),
        may_raise=len(pad) == 3,
    )
