"""Forward and backward hooks, compared with torch."""

import collections
import copy
import functools
import itertools
import warnings
import weakref

import pytest

import nnref
from tests.nnref_tests.models import scaler
from tests.nnref_tests.support import against_torch, agree, derivatives, outcome, plain

KINDS = ("forward_pre", "forward", "full_backward_pre", "full_backward")


def logger(log, name):
    return lambda _, *seen: log.append((name, plain(seen)))


@against_torch
def test_order_and_removal(lib):
    net, log = lib.nn.Sequential(scaler(lib), scaler(lib)), []
    for (name, module), kind in itertools.product(net.named_modules(), KINDS):
        register = getattr(module, f"register_{kind}_hook")
        register(logger(log, (name, kind, "second")))
        register(logger(log, (name, kind, "first")), prepend=True)
        with register(logger(log, "removed")) as handle:
            handle.remove()
    net(lib.ones(2, requires_grad=True)).sum().backward()
    return log


@against_torch
def test_derivatives_flow_through_replaced_inputs_and_outputs(lib):
    module = scaler(lib)
    module.register_forward_pre_hook(lambda _, args: args[0] ** 2)
    module.register_forward_pre_hook(lambda _, a, k: (a, {"gain": a[0]}), with_kwargs=True)
    module.register_forward_hook(lambda _, a, k, out: out * k["gain"], with_kwargs=True)
    return derivatives(lib, module, lib.rand(2).numpy()), module.weight.grad


@pytest.mark.parametrize("result", [None, 0, (), (2.0, 3.0), ((2.0,), {"gain": 3.0})])
@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize("with_kwargs", [False, True])
def test_what_a_forward_hook_may_return(result, kind, with_kwargs):
    def probe(lib):
        module = scaler(lib)
        getattr(module, f"register_{kind}_hook")(lambda *_: result, with_kwargs=with_kwargs)
        return module(lib.ones(2))

    agree(probe, may_raise=True)


@pytest.mark.parametrize("failing", ["pre", "forward", "early", "plain", "late", "forward late"])
def test_always_call(failing):
    def probe(lib):
        module, log = scaler(lib), []

        def hook(name, _, *seen):
            log.append((name, seen))
            if name in failing.split():
                raise ArithmeticError

        module.register_forward_pre_hook(functools.partial(hook, "pre"))
        for name in ("early", "plain", "late", "last"):
            always, named = name != "plain", functools.partial(hook, name)
            module.register_forward_hook(named, always_call=always, with_kwargs=name == "last")
        return outcome(module, lib.ones(3 if "forward" in failing else 2)), log

    agree(probe)


@pytest.mark.parametrize(("actor", "target"), list(itertools.product(KINDS, repeat=2)))
def test_hooks_that_edit_hooks(actor, target):
    def probe(lib):
        module, log = scaler(lib), []
        register = getattr(module, f"register_{target}_hook")

        def edit(*_):
            own.remove()
            other.remove()
            register(logger(log, "added"))

        own = getattr(module, f"register_{actor}_hook")(edit)
        other = register(logger(log, "other"))
        for _ in range(2):
            module(lib.ones(2, requires_grad=True)).sum().backward()
        return log

    agree(probe)


Both = collections.namedtuple("Both", "first second")
BODIES = {
    "one": lambda x, y, n: x * y * n,
    "unused input": lambda x, y, n: x * n,
    "unused output": lambda x, y, n: (x * y, y * y, "text", y > 0),
    "named": lambda x, y, n: Both(x * 2, x * y),
    "list": lambda x, y, n: [x * y],
    "input": lambda x, y, n: x,
    "writes": lambda x, y, n: x.mul_(2) * y,
}


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("needs", [(True, True), (True, False), (False, False)])
def test_what_backward_hooks_see(body, needs):
    def probe(lib):
        weight, log = lib.rand(2, requires_grad=True), []
        module = lib.nn.Module()
        module.forward = lambda x, y, n: BODIES[body](x if any(needs) else x * weight, y, n)
        module.register_full_backward_pre_hook(logger(log, "pre"))
        module.register_full_backward_hook(logger(log, "full"))
        x, y = (lib.rand(2, requires_grad=need) for need in needs)
        output = module(x * 1, y * 1, 3)
        first = output[0] if isinstance(output, list | tuple) else output
        first.sum().backward()
        return log, type(output).__name__, x.grad, y.grad, weight.grad

    agree(probe, may_raise=body == "writes")


@pytest.mark.parametrize("kind", KINDS[2:])
@pytest.mark.parametrize("needs_grad", [False, True])
@pytest.mark.parametrize("result", ["(g * 3,)", "[g * 3]", "(g, g)", "()", "(g[:1],)", "(None,)"])
def test_what_a_backward_hook_may_return(kind, needs_grad, result):
    def probe(lib):
        module, x = scaler(lib), lib.ones(2, requires_grad=needs_grad)
        getattr(module, f"register_{kind}_hook")(lambda *seen: eval(result, {"g": seen[-1][0]}))
        module(x).sum().backward()
        return x.grad, module.weight.grad

    agree(probe, may_raise=True)


@against_torch
def test_an_output_that_a_backward_hook_watches_cannot_be_written(lib):
    module = scaler(lib)
    module.register_full_backward_hook(lambda *_: None)
    with lib.no_grad():
        untracked = module(lib.ones(2)).relu_()
    return untracked, outcome(module(lib.ones(2)).relu_)


@against_torch
def test_a_regular_backward_hook(lib):
    module, x = lib.nn.Sigmoid(), lib.rand(2, requires_grad=True)
    module.register_backward_hook(lambda _, grad_input, grad_output: (grad_input[0] * 2,))
    module(x).sum().backward()
    return x.grad, outcome(module.register_full_backward_hook, lambda *_: None)


@against_torch
def test_a_copied_handle_belongs_to_the_copy(lib):
    module = lib.nn.ReLU()
    module.handle = module.register_forward_hook(lambda _, args, output: output + 1)
    twin = copy.deepcopy(module)
    hooked = twin(lib.ones(1))
    twin.handle.remove()
    return hooked, twin(lib.ones(1)), module(lib.ones(1))


@against_torch
def test_a_handle_keeps_nothing_alive(lib):
    module, hook = lib.nn.ReLU(), lambda *_: None
    handle, alive = module.register_forward_hook(hook, with_kwargs=True), weakref.ref(hook)
    del module, hook
    handle.remove()
    return alive(), handle.hooks_dict_ref(), [table() for table in handle.extra_dict_ref[:1]]


@against_torch
def test_a_handle_serves_any_table(lib):
    hooks, extra = collections.OrderedDict(), collections.OrderedDict()
    with lib.utils.hooks.RemovableHandle(hooks, extra_dict=extra) as handle:
        hooks[handle.id] = extra[handle.id] = print
    return hooks, extra, type(handle).next_id - handle.id


@pytest.mark.parametrize("body", ["x.tanh()", "x.tanh().exp()", "(x.tanh(), x.exp())", "[x.exp()]"])
@pytest.mark.parametrize("is_leaf", [False, True])
def test_a_global_regular_backward_hook_warns_if_it_misses_gradients(
    body, is_leaf, clear_global_hooks
):
    def probe(lib):
        module, x, log = lib.nn.Module(), lib.rand(2, requires_grad=True), []
        module.forward = eval(f"lambda x: {body}")
        lib.nn.modules.module.register_module_backward_hook(logger(log, "global"))
        refusal = outcome(lib.nn.modules.module.register_module_full_backward_hook, print)
        with warnings.catch_warnings(record=True, action="always") as caught:
            module(x if is_leaf else x * 2)[0].sum().backward()
        return log, refusal, [warning.category.__name__ for warning in caught]

    agree(probe)


def test_a_global_hook_gets_its_keywords_after_a_failure_too(clear_global_hooks):
    from nnref.nn.modules.module import register_module_forward_hook

    log = []
    register_module_forward_hook(logger(log, "always"), with_kwargs=True, always_call=True)
    with pytest.raises(NotImplementedError):
        nnref.nn.Module()(1, gain=2)
    assert log == [("always", [[1], [["gain", 2]], None])]
