"""Module's members, traversal, conversions and copies, compared with torch."""

import copy
import inspect
import pickle
import subprocess
import sys

import pytest
import torch

import nnref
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


@pytest.mark.parametrize("call", cases("cuda(); xpu(); ipu(); mtia(); bfloat16(); to('cuda:0')"))
def test_what_numpy_cannot_do_is_a_clear_error(call):
    with pytest.raises(NotImplementedError, match="runs on NumPy"):
        eval(f"nn.Linear(1, 1).{call}")
    assert agree(lambda lib: repr(eval(f"lib.nn.ReLU().{call}"))) == "ReLU()"


def test_a_compiled_module_computes_the_same():
    module = nn.ReLU()
    assert module.compile(fullgraph=True) is None
    assert module(nnref.tensor([-1.0, 1.0])).tolist() == [0, 1]


@pytest.mark.parametrize(
    "arguments",
    cases("""
    None, None, True; "cpu", lib.float64, True; "cpu", lib.float64, True, False; lib.float64, True
    lib.float64, True, True; lib.float64, 1; lib.float64, "cpu"; "cpu", True; x.double(), True
    x, lib.float64; float; int; complex; "cpu", x; tensor=x.half(); other=x; copy=False
    lib.float64, dtype=lib.float64; lib.float64, device="cpu"; non_blocking=None; dtype="float32"
    memory_format=None; memory_format=1; lib.channels_last; memory_format=lib.channels_last
    lib.float64, memory_format=lib.channels_last; memory_format=lib.channels_last_3d
    memory_format=lib.contiguous_format; lib.float64, memory_format=lib.preserve_format
    """),
)
@pytest.mark.parametrize("start", ["contiguous_format", "channels_last"])
def test_the_forms_of_to(arguments, start):
    def probe(lib):
        x = lib.rand(2, 3, 2, 2).contiguous(memory_format=getattr(lib, start))
        module = lib.nn.Module()
        module.weight, module.bias = lib.nn.Parameter(x.clone()), lib.nn.Parameter(lib.ones(2))
        module.weight.grad, module.count = x.clone(), lib.nn.Buffer(x.long())
        names = {"lib": lib, "x": x, "module": module}
        calls = f"x.to({arguments})", f"x.to({arguments}) is x", f"module.to({arguments}) is module"
        layout = f"x.to({arguments}).is_contiguous(memory_format=lib.channels_last)"
        results = [outcome(eval, call, names) for call in (*calls, layout)]
        tensors = [*module.state_dict().values(), module.weight.grad]
        return results, [(tensor, tensor.numpy().strides) for tensor in tensors]

    agree(probe)


SHARING = """
import copy, multiprocessing, pickle, sys
import nnref
from nnref import nn


def train(net):
    with nnref.no_grad():
        net.weight.add_(1)


if __name__ == "__main__":
    net = nn.Linear(2, 2)
    nn.init.zeros_(net.weight)
    net.column, net.nothing = nn.Buffer(net.weight.detach()[:, 1]), nn.Buffer(nnref.ones(0))
    weight = net.weight
    assert not weight.is_shared() and net.share_memory().share_memory().weight is weight
    for method in multiprocessing.get_all_start_methods()[:2]:
        child = multiprocessing.get_context(method).Process(target=train, args=(net,))
        child.start()
        child.join()
        assert net.column.tolist() == [1, 1], method
        nn.init.zeros_(weight)
    for twin in (copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        train(twin)
        assert weight.is_shared() and not twin.weight.is_shared() and not weight.any()
"""


def test_other_processes_write_to_shared_memory(tmp_path):
    (script := tmp_path / "sharing.py").write_text(SHARING)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@against_torch
def test_an_override_of_getstate_may_delete_from_it(lib):
    module = lib.nn.ReLU()
    del module.__getstate__()["inplace"]
    return module.inplace


def test_every_name_beside_module_is_there():
    ours, theirs = nn.modules.module, torch.nn.modules.module
    for name in theirs.__all__:
        assert parameters(getattr(ours, name)) == parameters(getattr(theirs, name)), name
    assert {name for name in vars(theirs) if name.startswith("_global")} <= set(vars(ours))
    for name in cases("_register_state_dict_hook; _register_load_state_dict_pre_hook; _apply"):
        assert parameters(getattr(ours.Module, name)) == parameters(getattr(theirs.Module, name))
    # The rest serves torch's tracer, its compiler and DataParallel, or its own `__call__`.
    assert set(dir(theirs.Module())) - set(dir(ours.Module())) == {
        *cases("_slow_forward; _compiled_call_impl; _replicate_for_data_parallel"),
        *cases("_wrapped_call_impl; _get_backward_hooks; _get_backward_pre_hooks"),
        "_maybe_warn_non_full_backward_hook",
    }
