"""Module's members, traversal, conversions and copies, compared with torch."""

import copy
import inspect
import pickle

import pytest
import torch

from nnref import nn
from tests.nnref_tests.models import network, scaler, summary
from tests.nnref_tests.support import against_torch, agree, cases, outcome


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(p.name, p.default) for p in found if not p.kind.name.startswith("VAR_")]


@pytest.mark.parametrize(
    "name",
    [
        "Module",
        "Sequential",
        "ModuleList",
        "ModuleDict",
        "ParameterList",
        "ParameterDict",
        "Linear",
        "Conv1d",
        "Conv2d",
        "Dropout",
        "Flatten",
        "ReLU",
        *cases("BatchNorm2d; GroupNorm; LayerNorm; Dropout2d; LeakyReLU; SiLU"),
        *torch.nn.modules.pooling.__all__,
    ],
)
def test_every_public_method_has_torchs_parameters(name):
    ours, theirs = getattr(nn, name), getattr(torch.nn, name)
    for method, function in inspect.getmembers(theirs, inspect.isfunction):
        if method == "__init__" or not method.startswith("_"):
            assert parameters(getattr(ours, method)) == parameters(function), method


@pytest.mark.parametrize(
    "call",
    cases("""
    net.eval().rest.train(); net.requires_grad_(False); net.requires_grad_(); net.zero_grad()
    net.zero_grad(False); net.half(); net.double().float(); net.cpu(); net.type(lib.float64)
    net.to(lib.float64); net.to("cpu"); net.to("cpu", lib.float16)
    net.to(dtype=lib.complex64).float(); net.to(lib.ones(1).double(), non_blocking=True)
    net.to(lib.int64); net.to(device=lib.device("cpu"))
    list(net.named_parameters("p", remove_duplicate=False)); list(net.parameters(recurse=False))
    list(net.named_buffers("b", remove_duplicate=False)); list(net.first.buffers(False))
    list(net.named_modules({net.first}, "m")); list(net.modules(False)); list(net.named_children())
    net.get_submodule(""); net.get_submodule("rest.1"); net.get_submodule("absent")
    net.get_submodule("weight"); net.get_parameter("rest.1.bias"); net.get_parameter("first.count")
    net.get_parameter("x.y"); net.get_buffer("first.count"); net.get_buffer("weight")
    net.get_extra_state(); net.set_extra_state(1); net.set_submodule("rest.0", lib.nn.ReLU())
    net.set_submodule("first.new", lib.nn.ReLU()); net.set_submodule("new", lib.nn.ReLU(), True)
    net.set_submodule("weight", lib.nn.ReLU()); net.set_submodule("", net)
    net.register_module("a.b", None); net.register_buffer("first", None); delattr(net, "weight")
    delattr(net.first, "scratch"); delattr(net, "rest"); delattr(net, "x"); net.x; net()
    [name for name in dir(net.rest) + dir(net.first) if name in ("0", "count", "bias")]
    net.apply(lambda module: setattr(module, "training", len(list(module.children())) > 1))
    """),
)
def test_methods(call):
    def probe(lib):
        net = network(lib)
        weight = net.weight
        net.first(lib.ones(2)).sum().backward()
        result = outcome(eval, call, {"lib": lib, "net": net})
        shown = repr(result) if "Linear" in repr(result) or "Pool" in repr(result) else result
        return shown, summary(net), net.first.weight is weight

    agree(probe)


@pytest.mark.parametrize("name", ["weight", "shift", "scratch", "child", "plain", "new", "a.b", ""])
@pytest.mark.parametrize("kind", range(6))
def test_assignment_registers_or_refuses(name, kind):
    def probe(lib):
        tensor, nn = lib.ones(1), lib.nn
        buffer = nn.Buffer(tensor, persistent=False)
        value = (None, 3, tensor, nn.Parameter(tensor), buffer, nn.ReLU())[kind]
        module = scaler(lib)
        module.child, module.plain = scaler(lib), 1
        return outcome(setattr, module, name, value), summary(module), name in vars(module)

    agree(probe)


@against_torch
def test_assignment_before_init(lib):
    module = lib.nn.Module.__new__(lib.nn.Module)
    values = lib.nn.Parameter(), lib.nn.Module(), lib.nn.Buffer(), 3
    return [outcome(setattr, module, "name", value) for value in values]


@against_torch
def test_cooperative_init(lib):
    class Mixin:
        def __init__(self, size):
            self.size = size

    class Mixed(lib.nn.Module, Mixin):
        call_super_init = True

    return Mixed(3).size, outcome(lib.nn.Module, 3)


@against_torch
def test_requires_grad_leaves_buffers(lib):
    module = scaler(lib).requires_grad_(False)
    return (
        module.requires_grad_() is module,
        module.weight.requires_grad,
        module.shift.requires_grad,
    )


@against_torch
def test_to_empty_leaves_the_old_memory(lib):
    module = scaler(lib)
    before = module.state_dict()
    with lib.no_grad():
        module.to_empty(device="cpu").weight.fill_(7)
    return before, module.weight


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))]
)
def test_copies_keep_ties(duplicate):
    def probe(lib):
        net = network(lib).eval()
        net.first(lib.ones(2)).sum().backward()
        twin = duplicate(net)
        twin.first(lib.rand(2)).sum().backward()
        twin.weight.detach().zero_()
        ties = twin.weight is twin.first.weight, twin.first is twin.rest[1]
        return summary(net), summary(twin), ties, type(twin.weight).__name__

    agree(probe)


@against_torch
def test_repr_of_several_lines(lib):
    class Wordy(lib.nn.Module):
        def extra_repr(self):
            return "one\n\ntwo"

    parent = Wordy()
    parent.child = Wordy()
    return repr(lib.nn.Sequential(parent, lib.nn.Module()))


@pytest.mark.parametrize(
    "method", ["cuda", "xpu", "ipu", "mtia", "bfloat16", "share_memory", "compile"]
)
def test_what_numpy_cannot_do_is_a_clear_error(method):
    with pytest.raises(NotImplementedError, match="runs on NumPy"):
        getattr(nn.ReLU(), method)()


def test_another_device_is_a_clear_error():
    with pytest.raises(NotImplementedError, match="no device 'cuda:0'"):
        nn.ReLU().to("cuda:0")
