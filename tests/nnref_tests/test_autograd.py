"""The engine: views, writes, version counters, modes and tensor hooks."""

import gc
import threading
import weakref

import numpy as np
import pytest

import nnref
from nnref.autograd import forward_ad
from tests.nnref_tests.support import against_torch, agree, derivatives, outcome, plain

VIEWS = (
    lambda t: t,
    lambda t: t[1],
    lambda t: t.T[0],
    lambda t: t[:, 1:3].T[1],
    lambda t: t.view(-1)[2::4],
    lambda t: t.T[None][0],
    lambda t: t[None].expand(2, 4, 4)[1, 2],
)
WRITES = (
    lambda t, other: t.add_(other),
    lambda t, other: t.sub_(other, alpha=2),
    lambda t, other: t.mul_(other),
    lambda t, other: t.div_(other * other + 1),
    lambda t, other: t.copy_(other),
    lambda t, other: t.mul_(0.5).relu_(),
    lambda t, other: t.tanh_(),
    lambda t, other: t.zero_(),
    lambda t, other: t.__setitem__(([0, 2],), other[0]),
    lambda t, other: t.masked_fill_(other > 0, 2.0),
)


@pytest.mark.parametrize("seed", range(2))
def test_random_programs_that_write_through_views(seed):
    """Views are taken first, so that they have to follow what is done to their bases later."""
    rng = np.random.default_rng(seed)
    for _ in range(40):
        x, y = rng.normal(size=(2, 4, 4))
        count = 3 * len(VIEWS)
        steps = rng.integers([len(WRITES), count, count], size=(rng.integers(1, 5), 3))

        def probe(lib, x=x, y=y, steps=steps):
            def program(x, y):
                bases = [x * 1, y + 0, lib.ones(4, 4, dtype=x.dtype)]
                views = [view(base) for base in bases for view in VIEWS]
                for write, target, source in steps:
                    other = views[source].clone()
                    _ = views[target].grad_fn  # or else torch may take a stale view for a leaf
                    WRITES[write](views[target], other[0] if other.ndim > 1 else other)
                return lib.cat([view.flatten() for view in (*views, x, y)])

            return derivatives(lib, program, x, y)

        agree(probe, may_raise=True, label=str(steps))


@pytest.mark.parametrize("x", [0.0, 1e-200, 1e200, 2 + 1j])
@pytest.mark.parametrize("y", [0.0, 1e-200, 1e200, 3j])
def test_the_tangent_of_mul_does_not_recover_x_by_division(x, y):
    dtype = nnref.complex128 if isinstance(x + y, complex) else nnref.float64
    with forward_ad.dual_level():
        first, second = (
            forward_ad.make_dual(
                nnref.tensor(value, dtype=dtype), nnref.tensor(tangent, dtype=dtype)
            )
            for value, tangent in ((x, 2), (y, 3))
        )
        tangent = forward_ad.unpack_dual(first).tangent
        assert forward_ad.unpack_dual(first.mul_(second)).tangent is tangent
        assert tangent.item() == pytest.approx(2 * y + 3 * x, abs=0)


def test_squaring_in_place_has_the_true_tangent():
    with forward_ad.dual_level():
        x = forward_ad.make_dual(nnref.tensor(3.0), nnref.tensor(1.0))
        assert forward_ad.unpack_dual(x.mul_(x)).tangent.item() == 6


def test_a_tangent_is_never_shared_by_accident():
    with forward_ad.dual_level():
        data = nnref.ones(2)
        x = forward_ad.make_dual(data, data)
        (x + 1).mul_(5)
        x.add_(1)
        assert [part.tolist() for part in forward_ad.unpack_dual(x)] == [[2, 2], [1, 1]]
        x.copy_(forward_ad.unpack_dual(x).tangent)
        assert [part.tolist() for part in forward_ad.unpack_dual(x)] == [[1, 1], [0, 0]]


@against_torch
def test_tangents_end_with_their_level(lib):
    ad = lib.autograd.forward_ad
    with ad.dual_level():
        x = ad.make_dual(lib.ones(3), lib.rand(3))
        view = x[1:]
        with lib.no_grad():
            seen = [plain(ad.unpack_dual(view * 2)), outcome(ad.dual_level().__enter__)]
    with ad.dual_level():
        return seen, ad.unpack_dual(x), ad.unpack_dual(view)


def under(mode, function):
    with mode:
        return function()


@pytest.mark.parametrize(
    "attempt",
    [
        "leaf.mul_(2)",
        "leaf[0].add_(1)",
        "under(lib.no_grad(), lambda: leaf.mul_(2))",
        "under(lib.no_grad(), lambda: y[:1]).mul_(2)",
        "under(lib.no_grad(), lambda: data[:1]).mul_(2)",
        "under(lib.no_grad(), lambda: data[:1]).mul_(leaf[:1])",
        "y.chunk(2)[0].mul_(2)",
        "data.chunk(2)[0].mul_(2)",
        "[part := y.unbind()[0], y.mul_(2), part * 2]",
        "[y.mul_(y).sum().backward()]",
        "[y.relu_().add_(1).sum().backward()]",
        "[data.add_(1), y.sum().backward()]",
        "[data.detach()[1].zero_(), y.sum().backward()]",
        "[data.data.zero_(), y.sum().backward(), leaf.grad]",
        "[y.sum().backward(), y.sum().backward()]",
        "[y.sum().backward(retain_graph=True), y.sum().backward(), leaf.grad]",
        "[z := leaf.sum(), z.backward(), z.backward(), leaf.grad]",
        "data[1:].add_(data[:2])",
        "data[:1].expand(3).add_(1)",
        "data[:1].expand(3).zero_()",
        "data[:1].expand(3).fill_(2)",
        "data.add_(lib.ones(2, 3))",
        "data.long().div_(2)",
        "data.long().copy_(y).requires_grad",
        "data.long().requires_grad_()",
        "y.requires_grad_(False)",
        "y.backward()",
        "y.backward(data[:2])",
        "data.sum().backward()",
        "y.numpy()",
        "[y.double().backward(data), leaf.grad]",
        "[leaf.requires_grad_(False), y.backward(data), leaf.grad]",
        "[y.retain_grad(), y.mul_(3), (y * y).backward(data), y.grad, leaf.grad]",
        "[v := data.view(3, 1).requires_grad_(), (v * v).sum().backward(), v.grad, v.is_leaf]",
        "[v := data[1:], data.add_(leaf), v.requires_grad, v.is_leaf, v._version, y._version]",
        "[y.register_hook(lambda g: g * 2), y.backward(data), leaf.grad][1:]",
        "[leaf.register_hook(lambda g: g * 2).remove(), y.backward(data), leaf.grad]",
        "[leaf.register_hook(lambda g: g[:1]), y.backward(data)]",
        "[(y * data.requires_grad_()).sum().backward(inputs=[y]), y.grad, leaf.grad, data.grad]",
        "[lib.autograd.grad([y.sum(), (y * y).sum()], [leaf, y]), leaf.grad]",
        "lib.autograd.grad(y.sum(), data.requires_grad_())",
        "lib.autograd.grad(y.sum(), data.requires_grad_(), allow_unused=True)",
        "[(y**3).sum().backward(create_graph=True), leaf.grad.sum().backward(), leaf.grad]",
        "[w := lib.ones(2, 3, requires_grad=True), (y @ w.T).sum().backward(), w.grad.view(-1)]",
        "[w := lib.ones(1, requires_grad=True), (y * w).sum().backward(), w.grad.add_(w)]",
        "[leaf[data > 9].add_(1), data[data > 9].add_(1), y.sum().backward(), leaf.grad]",
        "[z := 1 / y, y.add_(1), z.sum().backward(), leaf.grad]",
        "[y.maximum(data).add_(1).sum().backward(), leaf.grad]",
        "[y.retain_grad(), lib.autograd.grad(y.sum(), leaf), y.grad, leaf.grad]",
        "[y.retain_grad(), y.sum().backward(inputs=[y, leaf]), y.grad, leaf.grad]",
        "[y.backward(data), delattr(leaf, 'grad'), leaf.grad]",
        "[(y / 0 * 0).amax().backward(), leaf.grad]",
        "setattr(leaf, 'grad', data[:2])",
    ],
)
def test_what_is_allowed_and_refused(attempt):
    def probe(lib):
        leaf, data = lib.rand(3, requires_grad=True), lib.rand(3)
        return eval(
            attempt, {"lib": lib, "leaf": leaf, "data": data, "y": leaf * data, "under": under}
        )

    agree(probe, may_raise=True)


def test_gradients_share_memory_with_nothing():
    x, y = (nnref.ones(2, requires_grad=True) for _ in range(2))
    seed, middle = nnref.ones(2), x + y
    middle.retain_grad()
    (middle * 1).backward(seed)
    (x + y).backward(seed)
    assert [t.tolist() for t in (x.grad, y.grad, middle.grad, seed)] == [[2, 2]] * 2 + [[1, 1]] * 2


@against_torch
def test_grad_modes(lib):
    @lib.no_grad()
    def steps():
        received = yield lib.is_grad_enabled()
        with lib.enable_grad():
            inside = lib.is_grad_enabled()
        yield received, inside

    generator = steps()
    seen = [next(generator), lib.is_grad_enabled(), generator.send(4), list(generator)]
    seen += [lib.set_grad_enabled(False)(lib.is_grad_enabled)(), lib.is_grad_enabled()]
    with lib.set_grad_enabled(False):
        thread = threading.Thread(target=lambda: seen.append(lib.is_grad_enabled()))
        thread.start()
        thread.join()
        seen.append(lib.is_grad_enabled())
    return seen, lib.is_grad_enabled()


def test_a_deep_graph_needs_no_recursion():
    x = y = nnref.ones(1, requires_grad=True)
    for _ in range(5000):
        y = y + x
    y.backward()
    assert x.grad.item() == 5001


def test_a_graph_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        y = nnref.ones(3, requires_grad=True).exp().relu()
        node = weakref.ref(y.grad_fn)
        del y
        assert node() is None
    finally:
        gc.enable()
