"""Every rule in the table, against finite differences: both modes, and to second order."""

import numpy as np
import pytest

import nnref
from nnref.autograd import Operation, X, forward_ad, grad, table
from nnref.nn import functional as F
from tests.nnref_tests.support import direction

STEP = 1e-6
MASK = nnref.tensor([[True, False, True, True]])
PLACES = nnref.tensor([[5, 0, 3, 6], [1, 2, 7, 4], [0, 1, 2, 3]])


def put(x, y):
    x[[2, 0], 1:] = y[1:, 1:]
    return x


# Each takes two tensors of shape (3, 4), and may overwrite the first.
ANALYTIC = {
    "add": lambda x, y: x.add(y[0], alpha=2),
    "sub": lambda x, y: x - y[:, :1],
    "mul": lambda x, y: x * y[0],
    "div": lambda x, y: x / y,
    "pow": lambda x, y: x**y + x**3,
    "matmul": lambda x, y: x.view(3, 1, 4) @ y.T + x[0] @ y[1],
    "where": lambda x, y: nnref.where(MASK, x, y),
    "unary": lambda x, y: x.exp() + x.log() + x.sqrt() + x.sin() + y.cos() - y.tanh(),
    "composed": lambda x, y: x.log1p() + 2 / y + x.std(0) * y.norm(3) + x.repeat(2, 1)[1:4],
    "sigmoid": lambda x, y: (-x).sigmoid(),
    "abs": lambda x, y: (x - 1).abs() * y.conj(),
    "views": lambda x, y: x.view(2, 3, 2).permute(1, 2, 0)[1:, None].expand(2, 3, 2, 2),
    "index": lambda x, y: x[[0, 0, 2], [1, 1, 3]] * y[MASK.expand(3, 4)][:3],
    "cat": lambda x, y: nnref.cat([x, y[:, :2], x], 1).sum(0),
    "conv": lambda x, y: F.conv2d(x[None], y[None, None, :2], None, (2, 1), 1),
    "add_": lambda x, y: x.add_(y, alpha=3),
    "sub_": lambda x, y: x.sub_(y[0]),
    "mul_": lambda x, y: x.mul_(y),
    "div_": lambda x, y: x.div_(y),
    "pow_": lambda x, y: x.pow_(y),
    "copy_": lambda x, y: x.copy_(y[0]) * y,
    "put": put,
    "masked_fill_": lambda x, y: x.masked_fill_(MASK, y[0, 0]),
    "through a view": lambda x, y: (x.T[1:3].mul_(y[:2, :3]), x)[1],
    **{
        name: lambda x, y, name=name: getattr(x, name)()
        for name in ("exp_", "log_", "sqrt_", "tanh_", "sigmoid_", "neg_")
    },
}
REAL = {
    "relu": lambda x, y: (x - y).relu() + (x - 1).sign(),
    "clamp": lambda x, y: x.clamp(0.8, 1.2),
    "choices": lambda x, y: x.maximum(y) + x.min(y) * (3 * x % y),
    "extremes": lambda x, y: x.amax(0) * y.min() + y.max(0).values,
    "max pool": lambda x, y: F.max_pool2d(x[None], 2, 1, 1),
    "average pool": lambda x, y: F.avg_pool2d(x[None], 3, 2, 1) * F.adaptive_avg_pool2d(y[None], 2),
    "lp pool": lambda x, y: F.lp_pool1d(x, 3, 2),
    "unpool": lambda x, y: F.max_unpool1d(x, PLACES, 2),
    "relu_": lambda x, y: x.sub_(y).relu_(),
    "abs_": lambda x, y: x.sub_(y).abs_(),
    "clamp_": lambda x, y: x.clamp_(max=1.0),
}


def inner(first, second):
    return np.vdot(first.detach().numpy(), second.detach().numpy()).real


def check(function, dtype, *, order=2):
    """The tangent is the slope along a direction, and the gradient is its transpose."""
    parts = np.random.default_rng(0).uniform(0.5, 1.5, (4, 2, 3, 4))
    arrays = parts[:, 0] + 0.3j * parts[:, 1] if dtype == "complex" else parts[:, 0]
    x, y, dx, dy = map(nnref.tensor, arrays)

    def run(x, y):
        return function(x.clone(), y)

    def at(offset):
        return run((x + offset * dx).requires_grad_(), (y + offset * dy).requires_grad_()).detach()

    slope = (at(STEP) - at(-STEP)) / (2 * STEP)
    leaves = x.requires_grad_(), y.requires_grad_()
    with forward_ad.dual_level():
        duals = map(forward_ad.make_dual, leaves, (dx, dy))
        tangent = forward_ad.unpack_dual(run(*duals)).tangent
    np.testing.assert_allclose(tangent.detach(), slope, 1e-6, 1e-6, err_msg="forward rule")

    cotangent = direction(nnref, slope)
    gradients = grad(run(*leaves), leaves, cotangent, allow_unused=True)
    moved = sum(inner(g, d) for g, d in zip(gradients, (dx, dy), strict=True) if g is not None)
    assert moved == pytest.approx(inner(cotangent, slope), rel=1e-6, abs=1e-6), "reverse rule"

    def gradient(x, y):
        result = function(x.clone(), y)
        return grad(result * result, x, cotangent, create_graph=True)[0] + y

    if order > 1:
        check(gradient, dtype, order=1)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*((name, "real") for name in ANALYTIC | REAL), *((name, "complex") for name in ANALYTIC)],
)
def test_rules_match_finite_differences(name, dtype):
    check((ANALYTIC | REAL)[name], dtype)


def test_the_cases_reach_every_rule_in_the_table(monkeypatch):
    def family(kind):
        return {kind}.union(*map(family, kind.__subclasses__()))

    def watched(rule, key):
        return lambda *args: (unreached.discard(key), rule(*args))[1]

    unreached = set()
    for kind in family(Operation):
        rules = {"reverse", "forward", "forward_in_place", "slope", "transpose"} & set(vars(kind))
        for name in rules if kind.__module__.startswith(table.__name__) else ():
            unreached.add(f"{kind.__name__}.{name}")
            monkeypatch.setattr(kind, name, watched(vars(kind)[name], f"{kind.__name__}.{name}"))
    for function in REAL.values():
        check(function, "real")
    for function in ANALYTIC.values():
        check(function, "complex", order=1)
    assert unreached == {"Smooth.slope", "Transposable.transpose"}  # these only say "missing"


class Square(Operation):
    reads = ((X,),)

    def __init__(self, reverse=2, forward=2):
        self.factors = reverse, forward

    def value(self, x):
        return x * x

    def reverse(self, operand, cotangent, call):
        return self.factors[0] * cotangent * call.x

    def forward(self, operand, tangent, call):
        return self.factors[1] * tangent * call.x


@pytest.mark.parametrize(
    ("operation", "dtype", "rule"),
    [
        (Square(reverse=2.01), "real", "reverse"),
        (Square(forward=2.01), "real", "forward"),
        (Square(), "complex", "reverse"),
    ],
)
def test_a_wrong_rule_fails(operation, dtype, rule):
    check(lambda x, y: Square()(x), "real")
    with pytest.raises(AssertionError, match=f"{rule} rule"):
        check(lambda x, y: operation(x), dtype)


def test_a_missing_in_place_rule_is_an_error_and_changes_nothing():
    assert Square().in_place(nnref.tensor([3.0])).tolist() == [9]
    with forward_ad.dual_level():
        x = forward_ad.make_dual(nnref.tensor([3.0]), nnref.ones(1))
        with pytest.raises(NotImplementedError, match="Square has no in-place forward rule"):
            Square().in_place(x)
        assert [part.tolist() for part in forward_ad.unpack_dual(x)] == [[3], [1]]


def test_a_rule_that_reads_what_it_did_not_list_is_an_error():
    forgetful = Square()
    forgetful.reads = ()
    with pytest.raises(RuntimeError, match="`reads` does not list"):
        forgetful(nnref.ones(1, requires_grad=True)).backward()
