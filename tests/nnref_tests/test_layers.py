"""Linear and convolution layers, activations, normalisation, losses and `init`, against torch."""

import numpy as np
import pytest

from tests.nnref_tests.support import Raised, against_torch, agree, cases, derivatives, outcome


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
        "nn.Tanh()",
        "nn.LeakyReLU(0.2)",
        "nn.LeakyReLU(inplace=True)",
        "nn.SiLU()",
        "nn.SiLU(inplace=True)",
        "nn.Softmax(-1)",
        "nn.LogSoftmax(0)",
        "nn.LayerNorm(4)",
        "nn.LayerNorm([4], 0.1, bias=False)",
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
        likelihood = lib.nn.NLLLoss(reduction=reduction)
        picked = derivatives(lib, lambda x: likelihood(x, lib.tensor(target)), x)
        names = "MSELoss", "L1Loss", "SmoothL1Loss", "BCEWithLogitsLoss"
        losses = [getattr(lib.nn, name)(reduction=reduction) for name in names]
        pairs = (x, y), ((x / 300).round(), y / 300)  # large, and small with exact zeros
        return classified, picked, [derivatives(lib, f, *pair) for f in losses for pair in pairs]

    agree(probe)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("pad", [(1, 2), (2, 0, 1, 3), (-1, 0), (1, -1), (1, 1, 1)])
def test_pad(mode, pad):
    x = np.random.default_rng(0).normal(size=(2, 4, 5))
    agree(
        lambda lib: derivatives(lib, lambda x: lib.nn.functional.pad(x, pad, mode), x),
        may_raise=len(pad) == 3,
    )


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        ("nn.BatchNorm1d(4)", (5, 4)),
        ("nn.BatchNorm1d(4, momentum=None, bias=False)", (2, 4, 3)),
        ("nn.BatchNorm2d(4, 0.1, 0.3)", (2, 4, 3, 2)),
        ("nn.BatchNorm2d(4, affine=False, track_running_stats=False)", (2, 4, 3, 2)),
        ("nn.GroupNorm(2, 4)", (2, 4, 3, 2)),
        ("nn.GroupNorm(1, 4, affine=False)", (2, 4)),
        ("nn.LayerNorm((3, 2))", (2, 4, 3, 2)),
        ("nn.Dropout2d()", (2, 4, 3, 2)),
        ("nn.Dropout()", (2, 4, 3, 2)),
    ],
)
@pytest.mark.parametrize("order", ["C", "F"])
def test_training_then_evaluating(layer, shape, order):
    x = np.array(np.random.default_rng(0).normal(1, 2, shape), order=order)

    def probe(lib):
        module = eval(layer, {"nn": lib.nn}).double()
        for parameter in module.parameters():
            lib.nn.init.normal_(parameter)
        results = [derivatives(lib, module.train(mode), x) for mode in (True, False)]
        contiguous = module(lib.from_numpy(x)).is_contiguous()
        single = module.float()(lib.tensor(x).float())
        gradients = [parameter.grad for parameter in module.parameters()]
        return repr(module), results, contiguous, single, gradients, module.state_dict()

    agree(probe)


@against_torch
def test_batch_norm_loads_a_state_without_its_count_and_resets(lib):
    layer = lib.nn.BatchNorm1d(2)
    layer(lib.rand(3, 2))
    state = layer.state_dict()
    del state["num_batches_tracked"]
    loads = [outcome(layer.load_state_dict, form) for form in (state, dict(state))]
    layer.reset_parameters()
    return loads, layer.state_dict()


@pytest.mark.parametrize(
    "call",
    cases("""
    zeros_(w); ones_(w); constant_(w, 0.3); uniform_(w, -1, 2); normal_(w, std=0.1)
    xavier_uniform_(w, 2); xavier_normal_(w); kaiming_uniform_(w, 5**0.5); kaiming_normal_(w)
    kaiming_normal_(w, mode="fan_out", nonlinearity="relu"); kaiming_uniform_(w[:0])
    calculate_gain("tanh"); calculate_gain("leaky_relu"); calculate_gain("conv2d")
    """),
)
def test_init(call):
    def probe(lib):
        w = lib.nn.Parameter(lib.ones(4, 3, 2))
        return eval(f"lib.nn.init.{call}", {"lib": lib, "w": w}), w, w.is_leaf

    agree(probe)


@pytest.mark.parametrize("order", [1, 2, float("inf")])
@pytest.mark.parametrize("limit", [0.1, 100])
def test_clipping_gradients(order, limit):
    def probe(lib):
        layer, clip = lib.nn.Linear(3, 2), lib.nn.utils.clip_grad_norm_
        before = clip(layer.parameters(), limit, order)
        (layer(lib.rand(4, 3)) * lib.nn.functional.one_hot(lib.arange(4) % 2)).sum().backward()
        return before, clip(layer.parameters(), limit, order), layer.weight.grad, layer.bias.grad

    agree(probe)
