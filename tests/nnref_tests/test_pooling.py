"""Seeded random pooling calls, compared with torch: values, indices, derivatives and errors."""

import numpy as np
import pytest
import torch

import nnref
from nnref import nn
from nnref.nn import functional as F
from tests.nnref_tests.support import Raised, agree, derivatives

PALETTES = ([0, 1], [np.nan, 1, 2, 3], [-np.inf], [np.inf, -np.inf, 1], [-np.inf, np.nan])
DTYPES = ("float64",) * 6 + ("float32", "float32", "float16", "int64", "uint8", "bool")
LAYOUTS = (
    lambda x: x,
    lambda x: x,
    lambda x: x.transpose(-1, -2).contiguous().transpose(-1, -2),
    lambda x: x.transpose(1, -1).contiguous().transpose(1, -1),
    lambda x: x.permute(0, *range(2, x.ndim), 1).contiguous().permute(0, -1, *range(1, x.ndim - 1)),
    lambda x: x[:1].expand(*x.shape),
)


def choose(rng, options):
    return options[rng.integers(len(options))]


def sizes(rng, low, high, rank):
    values = tuple(rng.integers(low, high, rank).tolist())
    return values[0] if rng.random() < 0.3 else values


def window(rng, rank):
    kernel = sizes(rng, 1, 5, rank)
    padding = tuple(int(rng.integers(k // 2 + 1)) for k in np.broadcast_to(kernel, rank))
    stride = choose(rng, [None, sizes(rng, 1, 4, rank)])
    return {"kernel_size": kernel, "stride": stride, "padding": padding, "ceil_mode": flip(rng)}


def flip(rng):
    return bool(rng.integers(2))


def max_pool(rng, x, rank):
    # Narrower than the input, so that no window misses it: torch has no answer for that.
    dilation = tuple(int(rng.integers(1, min(3, length) + 1)) for length in x.shape[-rank:])
    return {**window(rng, rank), "dilation": dilation, "return_indices": flip(rng)}


def avg_pool(rng, x, rank):
    divisor = {"divisor_override": choose(rng, [None, None, 3, -2])} if rank > 1 else {}
    return {**window(rng, rank), "count_include_pad": flip(rng), **divisor}


def lp_pool(rng, x, rank):
    kernel = sizes(rng, 1, 4, rank) if rank > 1 else int(rng.integers(1, 4))
    power = choose(rng, [1, 2, 3, 1.5, np.inf, -np.inf])
    return {"norm_type": power, "kernel_size": kernel, "ceil_mode": flip(rng)}


def adaptive_avg_pool(rng, x, rank):
    options = [1, 1, 2, 3, 4, 7, 13] + [None] * (rank > 1)
    return {"output_size": choose(rng, [1, 2, *[[choose(rng, options) for _ in range(rank)]] * 4])}


def adaptive_max_pool(rng, x, rank):
    return {**adaptive_avg_pool(rng, x, rank), "return_indices": flip(rng)}


def fractional_max_pool(rng, x, rank):
    ratios = tuple(rng.uniform(0.3, 0.7, rank).tolist())
    target = {"output_size": sizes(rng, 1, 5, rank)} if flip(rng) else {"output_ratio": ratios}
    return {"kernel_size": sizes(rng, 1, 3, rank), **target, "return_indices": flip(rng)}


FAMILIES = {
    "MaxPool": max_pool,
    "AvgPool": avg_pool,
    "LPPool": lp_pool,
    "AdaptiveAvgPool": adaptive_avg_pool,
    "AdaptiveMaxPool": adaptive_max_pool,
    "FractionalMaxPool": fractional_max_pool,
}
POOLS = [(name, rank) for name in FAMILIES for rank in (1, 2, 3) if (name[0], rank) != ("F", 1)]


def random_input(rng, rank, dtypes):
    shape = (*choose(rng, [(2, 3), (2, 3), (1, 1), (3,), (0, 2)]), *rng.integers(1, 11, rank))
    dtype = np.dtype(choose(rng, dtypes))
    if dtype.kind != "f":
        return rng.integers(-9, 9, shape).astype(dtype)
    special = rng.random() < 0.4
    return (rng.choice(choose(rng, PALETTES), shape) if special else rng.normal(size=shape)).astype(
        dtype
    )


def compare(name, rank, x, options, *, layout=LAYOUTS[0], as_module=True, differentiate=True):
    def probe(lib):
        def pool(x):
            if as_module:
                return getattr(lib.nn, f"{name}{rank}d")(**options)(layout(x))
            return getattr(lib.nn.functional, f"{FAMILIES[name].__name__}{rank}d")(
                layout(x), **options
            )

        return derivatives(lib, pool, x) if differentiate else pool(lib.tensor(x))

    return agree(probe, may_raise=True, label=f"{name}{rank}d {x.dtype}{x.shape} {options}")


@pytest.mark.parametrize(("name", "rank"), POOLS)
def test_random_calls(name, rank, seed=0, calls=60):
    rng = np.random.default_rng(seed)
    # Roots magnify the rounding of half precision, which also draws other random samples.
    dtypes = [d for d in DTYPES if d != "float16" or name[0] not in "LF"]
    answered = 0
    for _ in range(calls):
        x = random_input(rng, rank, dtypes if name[0] != "F" else dtypes[:-3])
        options = FAMILIES[name](rng, x, rank)
        # On channels-last input in 3d, torch refuses some calls and misplaces infinite maxima.
        is_fragile = rank == 3 and (x.ndim == 4 or x.dtype.kind != "f" or np.isinf(x).any())
        layout = choose(rng, LAYOUTS[:2] if is_fragile else LAYOUTS)
        result = compare(name, rank, x, options, layout=layout, as_module=flip(rng))
        answered += not isinstance(result, Raised)
    assert answered > calls / 6


def roomy_call(rng, name, rank):
    """An input and windows that are large enough for the choice of method to matter."""

    def spread(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    plane = [spread(5, {1: 2000, 2: 90, 3: 24}[rank]) for _ in range(rank)]
    channels = spread(1, 40)
    shape = (-(-spread(5000, 60_000) // (channels * np.prod(plane))), channels, *plane)
    is_average = "Avg" in name
    dtypes = ["float32", "float64", "float64"] + ["float16"] * (rank < 3)
    dtypes += [] if "Adaptive" in name else ["int64" if is_average else "int8"]
    x = (rng.normal(size=shape) * 4).round(choose(rng, [0, 3])).astype(choose(rng, dtypes))
    if x.dtype.kind == "f" and rng.random() < 0.3:
        x.flat[rng.integers(x.size, size=40)] = rng.choice([np.nan, np.inf, -np.inf], 40)
    options = {} if is_average else {"return_indices": flip(rng) or x.dtype.kind == "i"}
    if "Adaptive" in name:
        return x, {"output_size": [spread(1, length) for length in plane], **options}
    kernel = [spread(1.5, min(length, 60 // rank**2)) for length in plane]
    options["stride"] = choose(rng, [kernel, [spread(max(1, k / 4), k + 1) for k in kernel]])
    options["padding"] = [choose(rng, [0, size // 2]) for size in kernel]
    if is_average:
        options["count_include_pad"] = flip(rng)
    else:
        options["dilation"] = [choose(rng, [1, 1, 2]) for _ in plane]
    return x, {"kernel_size": kernel, "ceil_mode": flip(rng), **options}


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("name", ["MaxPool", "AvgPool", "AdaptiveMaxPool", "AdaptiveAvgPool"])
def test_random_calls_on_larger_inputs(name, rank, seed=0, calls=14):
    rng = np.random.default_rng([seed, rank, len(name)])
    for _ in range(calls):
        x, options = roomy_call(rng, name, rank)
        is_fragile = x.dtype == np.int8 or (rank == 3 and not np.isfinite(x).all())
        layout = LAYOUTS[0 if is_fragile else choose(rng, [0, 0, 4])]
        # torch adds up gradients of halves in half precision, and drifts.
        compare(name, rank, x, options, layout=layout, differentiate=x.dtype != np.float16)


def test_every_half_is_compared_and_rounded_as_in_torch():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    numbers = halves[~np.isnan(halves)]
    for values in (halves, numbers, numbers[abs(numbers) < 1000]):
        x = np.stack([values, np.random.default_rng(0).permutation(values)])[None]
        for call in ("max_pool1d(x, 2, 1, return_indices=True)[0]", "avg_pool1d(x, 2, 1)"):
            ours, theirs = (
                eval(f"F.{call}", {"F": lib.nn.functional, "x": lib.tensor(x)}).numpy()
                for lib in (nnref, torch)
            )
            np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("layout", [LAYOUTS[0], LAYOUTS[4]])
def test_the_mean_of_a_large_plane_does_not_drift(layout):
    x = layout(nnref.full((1, 2, 701, 701), 0.1))
    assert F.adaptive_avg_pool2d(x, 1).flatten().tolist() == pytest.approx([0.1, 0.1], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("MaxPool", (2, 2, 500), {"kernel_size": 170, "padding": 9, "return_indices": True}),
        ("MaxPool", (1, 2, 700), {"kernel_size": 170, "dilation": 2, "return_indices": True}),
        ("MaxPool", (1, 1, 3300), {"kernel_size": 1100, "stride": 1, "return_indices": True}),
        ("AvgPool", (2, 2, 500), {"kernel_size": 170, "padding": 9, "ceil_mode": True}),
        ("MaxPool", (2, 30, 341, 3), {"kernel_size": (170, 1), "ceil_mode": True}),
        ("AdaptiveAvgPool", (1, 2, 400, 130), {"output_size": (3, 1)}),
        ("AdaptiveAvgPool", (1, 40, 2000), {"output_size": 13}),
        ("AdaptiveMaxPool", (1, 9, 2000), {"output_size": 3}),
        ("AvgPool", (1, 1, 9, 9000), {"kernel_size": (6, 1), "stride": (2, 1)}),
        ("AdaptiveAvgPool", (1, 2, 3), {"output_size": 200}),
        ("AdaptiveAvgPool", (1, 1, 130, 130), {"output_size": 1}),
        ("AdaptiveMaxPool", (1, 2, 400, 130), {"output_size": (3, 1), "return_indices": True}),
        ("MaxPool", (2, 9, 280, 280), {"kernel_size": 4, "return_indices": True}),
        ("AvgPool", (9, 2, 200, 200), {"kernel_size": 7}),
        # Planes so large that they are cut into slabs.
        (
            "MaxPool",
            (1, 1, 400_000),
            {"kernel_size": 5, "padding": 2, "dilation": 2, "return_indices": True},
        ),
        (
            "AvgPool",
            (2, 30, 130, 100),
            {"kernel_size": 3, "stride": 4, "padding": 1, "count_include_pad": False},
        ),
        ("FractionalMaxPool", (9, 280, 280), {"kernel_size": 2, "output_size": 9}),
    ],
)
def test_long_windows_and_many_blocks(name, shape, options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape).round(1)
    x.flat[rng.integers(x.size, size=2)] = np.nan
    rank = 2 if name[0] == "F" else len(shape) - 2
    layout = LAYOUTS[4 if shape[0] == 2 else 0]
    assert not isinstance(compare(name, rank, x, options, layout=layout), Raised)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_unpooling(rank):
    rng = np.random.default_rng(rank)
    for _ in range(30):
        x = rng.normal(size=(*choose(rng, [(2, 2), (3,)]), *rng.integers(4, 9, rank)))
        options = window(rng, rank)
        del options["ceil_mode"]
        size = choose(rng, [None, x.shape[-rank:], x.shape, (12,) * rank])

        def probe(lib, x=x, options=options, size=size):
            pool = getattr(lib.nn, f"MaxPool{rank}d")(**options, return_indices=True)
            unpool = getattr(lib.nn, f"MaxUnpool{rank}d")(**options)
            return derivatives(lib, lambda x: unpool(*pool(x), size), x)

        agree(probe, may_raise=True, label=f"{x.shape} {options} {size}")


@pytest.mark.parametrize("name", [n for n in dir(F) if n.endswith("_with_indices")])
def test_with_indices_always_returns_them(name):
    x = np.random.default_rng(0).normal(size=(2, 2) + (6,) * int(name[-15]))
    arguments = (2, 3) if "fractional" in name else (2,)
    assert len(agree(lambda lib: getattr(lib.nn.functional, name)(lib.tensor(x), *arguments))) == 2


@pytest.mark.parametrize("name", torch.nn.modules.pooling.__all__)
def test_repr_and_attributes(name):
    def probe(lib):
        module = getattr(lib.nn, name)(*[2] * (1 + name.startswith(("LP", "Fractional"))))
        return repr(module), sorted(item for item in vars(module).items() if item[0][0] != "_")

    agree(probe)


def test_a_window_in_the_padding_has_a_value_but_no_gradient_and_no_index():
    x = nnref.ones(1, 1, 2, requires_grad=True)
    pool = nn.MaxPool2d((1, 2), 1, (0, 1), (1, 3))
    pool(x).backward(nnref.ones(1, 1, 1))
    assert pool(x).tolist() == pool(x.detach()).tolist() == [[[-np.inf]]]
    assert pool(x.long()).item() == np.iinfo(np.int64).min
    assert x.grad.tolist() == [[[0, 0]]]
    with pytest.raises(RuntimeError, match="wholly in the padding"):
        F.max_pool2d(x, (1, 2), 1, (0, 1), (1, 3), return_indices=True)


def test_channels_last():
    lowest = nnref.full((1, 2, 1, 2, 2), -np.inf).permute(0, 4, 1, 2, 3)
    assert F.max_pool3d(lowest, 1, return_indices=True)[1][0, 0].flatten().tolist() == [0, 1, 2, 3]
    x = nnref.rand(2, 6, 6, 3).permute(0, 3, 1, 2)
    assert nn.AvgPool2d(2)(x).permute(0, 2, 3, 1).is_contiguous()
    assert nn.MaxPool2d(2)(x.contiguous().transpose(2, 3)).is_contiguous()


def test_writing_to_indices_before_backward_is_caught():
    values, indices = F.max_pool1d(nnref.rand(1, 4, requires_grad=True), 2, return_indices=True)
    indices.add_(100)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        values.sum().backward()
