"""Tensor expressions at every dtype, compared with torch."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import nnref
from tests.nnref_tests.support import against_torch, agree, cases, derivatives, outcome

DTYPES = ("bool", "uint8", "int32", "int64", "float16", "float32", "float64", "complex64")


def sample(dtype, shape=(2, 3, 4), seed=0):
    values = np.random.default_rng(seed).integers(0, 5, (2, *shape))
    if np.dtype(dtype).kind in "fc":
        values = values * 0.75 - 1
    return np.array(values[0] + 1j * values[1] if "complex" in dtype else values[0]).astype(dtype)


@pytest.mark.parametrize(
    "expression",
    ["x + y", "x * y", "y / (x + 9)", "x == y", "lib.where(x != 0, x, y)", "x.clone().mul_(y)"],
)
def test_type_promotion(expression):
    others = [sample(dtype, shape, 1) for dtype in DTYPES for shape in ((), (4,))]
    for dtype, other in itertools.product(DTYPES, [*others, True, 3, 0.1, np.float32(2), 1j]):
        if dtype == "float16" and np.iscomplexobj(other):
            continue  # torch's answer is of a type that NumPy lacks, complex32

        def probe(lib, dtype=dtype, other=other):
            y = lib.tensor(other) if isinstance(other, np.ndarray) else other
            return eval(expression, {"lib": lib, "x": lib.tensor(sample(dtype)), "y": y})

        agree(probe, may_raise=True, label=f"{dtype} {other!r}")


EXPRESSIONS = """
2 - x; 2 / (x + 9); 2**x; x**2; x**0; (x * x) ** 0.5; -x; abs(x); x.sign(); x.relu(); x.conj()
x.exp(); (x + 2).log(); (x + 2).sqrt(); x.sin(); x.cos(); x.tanh(); x.sigmoid(); x.clamp(0, 1)
x.clamp(min=0.5); x.clamp(max=0.5); x.clamp(); x.masked_fill(x > 0, 7); x.sum(); x.sum(1)
x.sum((0, -1), keepdim=True); x.sum(3); x.sum((0, 0)); x[0, 0, 0].sum(0); x[:0].sum(0); x.mean()
x.mean((1, 2)); x.mean(0, True); x.sum_to_size(3, 1); x.sum_to_size(2, 1); x.max(); x.min()
x.max(1); x.min(-1, True); x.amax((0, 2)); x.amin(1, True); x[:0].max(); x[:0].max(0); x.argmax()
x.argmin(1); x.argmax(0, True); x[0, 0, 0].max(0); x.all(); x.any(); x.isnan(); x.view(-1, 4)
x.view(5, -1); x.view(-1, -1); x.T.view(-1); x.T.reshape(6, 4); x[:0].view(-1, 2); x.flatten()
x.flatten(1); x.flatten(2, 1); x[0, 0, 0].flatten(); x.view((4, 6)); x.T.contiguous().view(-1)
x[:1, :1].squeeze(); x[:1, :1].squeeze(1); x.squeeze(0); x.unsqueeze(-1); x.unsqueeze(4)
x.permute(2, 0, 1); x.permute(0, 0, 1); x.permute(0, 1); x.transpose(0, -1); x.transpose(0, 3)
x.t(); x[0].t(); x[:1].expand(3, 2, -1, 4); x.expand(3, 3, 4); x.expand(-1, 2, 3, 4); x.expand(3, 4)
x.select(1, -1); x.select(1, 3); x.narrow(2, -3, 2); x.narrow(2, 3, 2); x.unbind(1); x.chunk(2, 1)
x.chunk(0); x.split(3, 2); x.split([1, 3], -1); x.split([1, 1], -1); tuple(x); tuple(x[0, 0, 0])
len(x[0, 0, 0]) * x; x[1]; x[2]; x[-1, ..., ::2]; x[::-1]; x[None, :, None]; x[0, 0, 0, 0]; x[0.5]
x[...]; x[()]; x[True]; x[[1, 0]]; x[[2]]; x[0, :, [1, 2]]; x[[0, 1], :, [1, 2]]
x[:, [[0], [1]], [1, 2]]; x[[]]; x[x > 0]; x[..., x[0, 0] > 0]; x[x[..., 0] > 0, 1:]
x[lib.tensor(1)]; x[lib.tensor([1]), None, 2]; x[x[0] > 0]; x @ x[0, 0]; x[0, :, 0] @ x
x[0, 0] @ x[0].T; x @ x[0].T; x[0, 0] @ x[1, 1]; x @ x; x[0] @ x.transpose(1, 2)
lib.cat([x, x[:1]]); lib.cat([x, x[:1]], 1); lib.cat([x, x.double()], -1); lib.cat([])
lib.stack([x, x], -1); x.double(); x.long(); x.bool(); x.to("cpu", lib.float64); x.to(lib.ones(1))
x.to(dtype=lib.int32); x.cpu(); x[:0].double().softmax(0)
x.double().softmax(1); x.double().log_softmax(-1)
x.view_as(x.T); x.T.view_as(x); x.T.reshape_as(x); x[:1].expand_as(x); x.type_as(lib.ones(1))
x.repeat(2, 1, 3); x[0].repeat((2, 1, 2)); x.repeat(2); x.repeat(0, 1, 1); x[0, 0, 0].repeat(2)
x.var(); x.var(1); x.var(False); x.var((0, 2), False, True); x.var(0, correction=0.5); x.std(3)
x.std(); x.std(-1, keepdim=True); lib.std(input=x, dim=1, correction=0); (0 * x).std(1)
x.norm(); x.norm(1, 1); x.norm(3, (0, 2), True); x.relu().norm(0.5, 0); x.norm(float("inf"), -1)
(0 * x).norm(dim=1); x.norm(-float("inf")); x.norm(0) + x; x.norm(-1, 1); x.sum(1, dtype=lib.double)
x.square(); (x + 2).rsqrt(); (x + 2).log1p(); (x + 2).reciprocal(); x[0].mm(x[1].T); x.mm(x)
x.maximum(x[0]); lib.min(x, x[1]); x.clamp(x[0], x[1]); x.clamp(min=x[1] + 1); x.clamp(1, 0.5)
x.gather(1, x.argmax(1, True)); x.gather(0, x.long()[:1, :2] + 9); x.gather(0, x.long()[0])
(x * lib.rand(2, 3, 4) + lib.rand(4)).topk(2, 1); lib.arange(5).topk(2, 0, False); x.topk(9)
x.eq(2); lib.gt(x, x[0]); x.all(1); x.any((0, 2), True); x.all(()); x.isfinite(); x[:1].squeeze(())
x % 2; x % (x[0] + 5); x.detach() // 2; x.long() % 0; lib.div(1, x + 9); lib.pow(2, x); x & 1
x.long() ** -1; (x.long() - 2) ** -x.long(); x.double().add(x.long(), alpha=0.1)
x[[[0], [1]]]; x[list(lib.arange(2))]; x[x]; x[0, 0, 0].chunk(1); x.narrow(0, 3, 0); x[:0].amax(0)
x[:0].split(0); lib.cat(x); lib.cat([x[0, 0, :0]], 1); lib.stack([x, x[0]], 3); x - (x > 0)
x.T.softmax(0).view(-1); x.T.masked_fill(x.T > 0, 1).view(-1); x.masked_fill(x > 0, x)
(2**x.T).view(-1)
x.masked_fill(x > 0, float("inf")); x.half().masked_fill(x > 0, -1e9)
x.new_full((2,), 3); x.new_ones(2, dtype=lib.bool); (x > 0) - (x > 1); lib.mean([x])
(x > 0) & (x < 2) | ~(x >= 1) ^ (x <= 1); x + x[:, :2]
"""


@pytest.mark.parametrize("line", EXPRESSIONS.strip().splitlines(), ids=lambda line: line[:24])
def test_expressions(line):
    for expression, dtype in itertools.product(cases(line), ("float64", "float32", "int64")):

        def probe(lib, expression=expression, dtype=dtype):
            return derivatives(lib, eval(f"lambda x: {expression}", {"lib": lib}), sample(dtype))

        agree(probe, may_raise=True, label=f"{expression} at {dtype}")


@pytest.mark.parametrize(
    "statement",
    [
        "x[0] = 1.5",
        "x[:, 1] = y[0, 0]",
        "x[0] = y[:1]",
        "x[0] = y",
        "x[x > 0] = 0",
        "x[x > 0] = y[x > 0]",
        "x[0, :, [1, 2]] = y[1, :, :2]",
        "x[[0, 1]] = y[0, :2]",
        "x[1] += y[0]",
        "x[[1]] *= y[0]",
        "m = n = x > 0; m &= y > 0; m |= y < 0; m ^= x > 1; x *= n",
        "x[[[0], [1]]] = 2",
        "x -= 1; x /= y + 9; x **= 2",
    ],
)
def test_assignment(statement):
    def probe(lib):
        def run(x, y):
            names = {"x": x.clone(), "y": y}
            exec(statement, names)
            return names["x"] + 0 * y

        return derivatives(lib, run, sample("float64"), sample("float64", seed=1))

    agree(probe, may_raise=True)


@pytest.mark.parametrize(
    "call",
    cases("""
    tensor(1.5); tensor([1, 2]); tensor([True]); tensor([1, 2.0]); tensor(1j); tensor([])
    tensor([[1], [1, 2]]); tensor(np.ones(2)); tensor(np.float64(1)); tensor([np.ones(2)])
    tensor(np.ones(2, "int16")); Tensor([1, 2]); tensor([1.7], dtype=lib.int32)
    tensor([1], requires_grad=True); tensor([lib.tensor(1.0), lib.tensor(2.0)]); zeros(2, 3)
    ones((2,), dtype=lib.bool); zeros(-1); zeros(2.0); zeros(()); full((2,), 3); full([2], 0.5)
    arange(4); arange(1, 2, 0.25); arange(3, 1); arange(3.0); ones_like(lib.arange(2))
    full_like(lib.ones(2), 3); rand(5); rand(2, 20, dtype=lib.double); randn(5); randn(3, 7)
    randn(32, dtype=lib.double); rand(0); randn_like(lib.randn(3)); rand_like(lib.ones(3))
    randint(7, (9,)); randint(-3, 2**40, (2, 2)); randint(0, (1,)); ones(40).uniform_(-2, 3)
    ones(40).normal_(1, 2); ones(2).uniform_(1, 0); ones(2).item(); ones(1).item()
    equal(lib.ones(2), lib.ones(3)); allclose(lib.ones(2), lib.ones(1) + 1e-7); ones(2, 3).size(-1)
    ones(2).size(1); randperm(50); randperm(0); randperm(-1); eye(2, 3); linspace(-1, 2, 7)
    as_tensor(np.ones(2)); as_tensor([1], dtype=lib.half); Tensor(2, 3).shape; zeros(size=[1])
    Tensor(lib.ones(2, 3).shape).shape; randint(2, 5, size=(3,)); randint(high=5, size=[3])
    randint(2, 5); tensor([1.0, np.float64(2)]); tensor([np.float32(1), 2.0]); numel(lib.eye(2))
    tensor([lib.ones((), requires_grad=True)]); tensor([300], dtype=lib.uint8)
    full((2,), lib.tensor(2)); full((2,), 1e9, dtype=lib.half); full((1,), -1, dtype=lib.uint8)
    rand_like(lib.ones(3, 7).T); randn_like(lib.ones(3, 7).T); ones(3, 7)[:, 1:].normal_()
    randn(20, dtype=lib.half); zeros_like(lib.ones(2, 3).T).is_contiguous(); device("cpu:0").type
    """),
)
def test_creation_and_seeded_random_numbers(call):
    agree(lambda lib: eval(f"lib.{call}", {"lib": lib, "np": np}), may_raise=True)


@against_torch
def test_python_protocols(lib):
    x = lib.tensor(2.5)
    numbers = float(x), int(x), bool(x), f"{x:.2f}", [4, 5][lib.tensor(1)], x.tolist()
    return (
        numbers,
        x == [2.5],
        x != "a",
        {x: 1}[x],
        np.float64(2) * x,
        np.asarray(x),
        x.shape.numel(),
        lib.ones(2, 3, 4).shape[1:].numel(),
        lib.arange(2) == np.zeros(2),
        3 in lib.arange(4).view(2, 2),
        complex(lib.tensor(1j)),
        outcome(float, lib.ones(2)),
    )


@against_torch
def test_copies(lib):
    base = lib.arange(6.0)
    leaf = lib.ones(2, requires_grad=True)
    leaf.grad, leaf.note = lib.ones(2), ["kept"]
    whole, part, twin = copy.deepcopy([base, base.view(2, 3).T[1:], leaf])
    part.zero_()
    restored = pickle.loads(pickle.dumps(leaf))
    twin.note.append("apart")
    return base, whole, twin.grad, twin.requires_grad, restored.grad, restored.note, leaf.note


@against_torch
def test_copied_parameters_share_no_memory(lib):
    data = lib.ones(2)
    first, second = copy.deepcopy([lib.nn.Parameter(data), lib.nn.Parameter(data)])
    first.data.zero_()
    return first, second


@pytest.mark.parametrize(
    "name",
    cases("""
    nnref.optim; nnref.nn.LSTM; nnref.nn.functional.gelu; nnref.nn.init.orthogonal_
    nnref.nn.utils.weight_norm; nnref.ones(1).cumsum; nnref.nn.Parameter().cumsum
    """),
)
def test_a_missing_name_says_where_the_list_is(name):
    with pytest.raises(AttributeError, match=rf"'{name.rpartition('.')[2]}'.*docs/nnref\.md"):
        eval(name)


def test_from_numpy_shares_memory_and_tensor_does_not():
    array = np.zeros(2)
    shared, copied = nnref.from_numpy(array), nnref.tensor(array)
    shared.add_(1)
    assert (array.tolist(), copied.tolist()) == ([1, 1], [0, 0])
    array.flags.writeable = False
    with pytest.raises(RuntimeError, match="read-only"):
        nnref.from_numpy(array).add_(1)


def test_default_dtype():
    nnref.set_default_dtype(nnref.float64)
    try:
        made = nnref.tensor(0.1), nnref.arange(2) / 2, nnref.nn.Linear(1, 1).weight
    finally:
        nnref.set_default_dtype(nnref.float32)
    assert {tensor.dtype for tensor in made} == {nnref.float64}


def test_repr():
    x = nnref.tensor([[1.0, 2.5]], requires_grad=True)
    assert repr(x) == "tensor([[1. , 2.5]], requires_grad=True)"
    assert repr(x.sum().double()) == "tensor(3.5, dtype=nnref.float64, grad_fn=<CastBackward0>)"
