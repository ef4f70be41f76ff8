"""Seeded random sequences of operations on modules: results, errors, warnings and hook calls."""

import copy
import random
import re
import warnings

import pytest
import torch

import nnref
from tests.nnref_tests.support import Raised, assert_same, cases, outcome, plain

# In a step, `<slot>` stands for any of the slot's entries. A hook logs what it sees, and returns
# what its last argument makes of that.
SLOTS = {
    "step": """
        <member>; <member>; <container>; <walk>; <convert>; <state>; <state>; <run>; <run>; <run>
        <run>; handles.append(<hook>); handles.append(<hook>); handles.append(<global>)
        handles and handles.pop(<index> % len(handles)).remove()
        """,
    "member": """
        setattr(<m>, <name>, <value>); setattr(<m>, <name>, <value>); delattr(<m>, <name>)
        <m>.register_buffer(<name>, <value>, <flag>); <m>.register_parameter(<name>, <value>)
        <m>.register_buffer(<name>, x(), <flag>); <m>.add_module(<name>, <value>)
        <m>.set_submodule(<path>, <value>, <flag>); setattr(<m>, <name>, getattr(a, <name>))
        """,
    "container": """
        <row>.append(Leaf()); <row>.pop(<index>); net.row.insert(0, Leaf())
        all(map(str.isdigit, chain._modules)) and chain.insert(<index>, Leaf())
        <row>.__setitem__(<index>, Leaf()); <row>.extend([a, Leaf()]); <row>[<index>:]
        chain + chain; chain * 2; len(chain) < 3 and chain.__imul__(2); net.row + [b]
        net.table.update({<name>: b}); net.table.pop(<name>); net.tensors.append(x())
        net.named.__setitem__("new", x()); net.named.pop("new"); net.named.copy()
        """,
    "walk": """
        list(<m>.named_modules(None, <name>, <flag>)); list(<m>.named_children())
        list(<m>.named_parameters(<name>, <flag>, <flag>)); <m>.get_parameter(<path>)
        list(<m>.named_buffers(<name>, <flag>, <flag>)); <m>.get_buffer(<path>)
        <m>.get_submodule(<path>); getattr(<m>, <name>); <name> in dir(<m>); repr(chain)
        list(<m>._named_members(lambda module: module._buffers.items(), <name>))
        <m>.apply(hook(None)); <m>.train(<flag>); copy.deepcopy(<m>).state_dict()
        """,
    "convert": """
        <m>.double(); <m>.float(); <m>.cpu(); <m>.to(lib.float64, <flag>); <m>.to(x())
        <m>.type("torch.DoubleTensor"); <m>.type("Tensor"); <m>.to(lib.complex128).to(lib.float64)
        <m>.requires_grad_(<flag>); <m>.zero_grad(<flag>); <m>._apply(lambda t: t * 0.5, <flag>)
        """,
    "state": """
        <m>.state_dict(prefix=<name>, keep_vars=<flag>); <m>.state_dict()._metadata
        <m>.state_dict(None, <name>, <flag>); <m>.state_dict({"old": 1})
        <m>.load_state_dict(<stored>, <flag>); <m>.load_state_dict(<stored>, False, <flag>)
        net.load_state_dict(copy.deepcopy(net.state_dict()))
        without_prefix(net.state_dict(), <prefix>)
        """,
    "stored": """
        copy.deepcopy(<m>.state_dict()); dict(weight=x(), shift=x(), _extra_state=1)
        dict(new=x(), _extra_state=1, weight=lib.ones(3), other=2)
        """,
    "run": """
        <f>(x(<flag>)); <f>(x(), gain=2.0); <f>(lib.ones(3)); <f>(x(<flag>)).sum().backward()
        <f>(x(True) * 2).sum().backward(); last(x(True) * 2).sum().backward()
        """,
    "hook": """
        <f>.register_forward_pre_hook(hook(<new args>), prepend=<flag>)
        <f>.register_forward_pre_hook(hook("s[1:]"), with_kwargs=True)
        <f>.register_forward_hook(<after>, prepend=<flag>, with_kwargs=<flag>, always_call=<flag>)
        <f>.register_full_backward_pre_hook(hook(<new gradient>), <flag>)
        <f>.register_full_backward_hook(hook(<new gradient>), <flag>)
        last.register_backward_hook(hook(<new gradient>))
        <m>.register_state_dict_pre_hook(hook(None)); <m>._register_state_dict_hook(hook(<edit>))
        <m>.register_state_dict_post_hook(hook(<edit>))
        <m>.register_load_state_dict_pre_hook(hook(<edit>))
        <m>._register_load_state_dict_pre_hook(hook(None), <flag>)
        <m>.register_load_state_dict_post_hook(hook("s[1].missing_keys.clear()"))
        """,
    "global": """
        every.register_module_forward_pre_hook(hook(<new args>))
        every.register_module_forward_hook(<after>, always_call=<flag>)
        every.register_module_forward_hook(<after>, with_kwargs=True)
        every.register_module_full_backward_pre_hook(hook(<new gradient>))
        every.register_module_full_backward_hook(hook(<new gradient>))
        every.register_module_parameter_registration_hook(hook(<new parameter>))
        every.register_module_buffer_registration_hook(hook("s[2] if s[2] is None else s[2] + 1"))
        every.register_module_module_registration_hook(hook(None))
        every.register_module_module_registration_hook(hook("None if s[2] is a else nn.Tanh()"))
        """,
    "after": 'hook(None); hook("s[-1] * 0.5"); hook("1 / (len(log) % 3) and None")',
    "new args": 'None; "s[1][0] + 1"; "(s[1][0] * 0.5,)"',
    "new gradient": 'None; None; "(s[1][0] * 2,)"; "(None,) if s[1][0] is None else None"',
    "new parameter": 'None; "nn.Parameter(s[2].detach() * 2)"',
    "edit": 'None; "s[1].update({s[2] + str(0): x()})"; "dict(s[1], more=1)"',
    "m": "net; a; a; b; chain",
    "f": "a; a; b; chain",
    "row": "chain; net.row",
    "value": "None; 3; x(); nn.Parameter(x()); nn.Buffer(x(), persistent=<flag>); Leaf(); last",
    "name": '"new"; "new"; "other"; "other"; "shift"; "weight"; "a.b"; ""; "train"',
    "path": '<name>; "a.weight"; "a.shift"; "a.new"; "chain.0"; "new.new"',
    "prefix": '"a."; "chain."; "chain"; "absent."',
    "flag": "True; False",
    "index": "0; 1; -1; 5",
}


def draw(rng, slot="step"):
    return re.sub(r"<([a-z ]+)>", lambda inner: draw(rng, inner[1]), rng.choice(cases(SLOTS[slot])))


def world(lib):
    """The names that steps use."""
    nn, log = lib.nn, []

    def x(requires_grad=False):
        return lib.rand(2, dtype=lib.float64, requires_grad=requires_grad)

    class Leaf(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight, self.shift = nn.Parameter(x()), nn.Buffer(x())

        def forward(self, x, gain=1.0):
            return (x * self.weight + self.shift).tanh() * gain

    class Unusual(Leaf):
        def register_buffer(self, name, tensor):
            super().register_buffer(name, tensor)

        def get_extra_state(self):
            return 7

        def set_extra_state(self, state):
            log.append(state)

    def hook(result):
        number = len(names["handles"])

        def run(*seen):
            log.append([number, shown(lib, seen)])
            return eval(str(result), {**names, "s": seen})

        return run

    def without_prefix(state, prefix):
        nn.modules.utils.consume_prefix_in_state_dict_if_present(state, prefix)
        return state, getattr(state, "_metadata", None)

    net, a, b, last = nn.Module(), Leaf(), Unusual(), nn.Sigmoid()
    chain = nn.Sequential(a, last, b)
    net.a, net.chain, net.row, net.table = a, chain, nn.ModuleList([b, a]), nn.ModuleDict()
    net.tensors, net.named = nn.ParameterList(), nn.ParameterDict()
    names = {**locals(), "copy": copy, "every": nn.modules.module, "handles": []}
    return names


def shown(lib, value):
    if isinstance(value, lib.nn.Module):
        return type(value).__name__
    if isinstance(value, lib.Tensor):
        return [plain(value), value.requires_grad, isinstance(value, lib.nn.Parameter)]
    if isinstance(value, dict | list | tuple):
        return [shown(lib, item) for item in (value.items() if isinstance(value, dict) else value)]
    if isinstance(value, str) and ('"' in value or "size mismatch" in value):
        return "a message"  # which is nnref's own
    return value.__name__ if callable(value) else value


def play(lib, steps):
    lib.manual_seed(0)
    names, record = world(lib), []
    net, log = names["net"], names["log"]
    for step in steps:
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = outcome(lambda code: shown(lib, eval(code, names)), step)
        kinds = [w.category.__name__ for w in caught if "imaginary" not in str(w.message)]
        record.append([result, kinds, log.copy()])
        log.clear()
    parameters = [(name, p, p.grad) for name, p in net.named_parameters()]
    modules = [
        (name, m, m.training, sorted(m._non_persistent_buffers_set))
        for name, m in net.named_modules()
    ]
    return [*record, shown(lib, [parameters, list(net.named_buffers()), modules])]


@pytest.mark.parametrize("seed", range(2))
def test_random_sequences(seed, clear_global_hooks, count=20):
    rng, answered = random.Random(seed), 0
    for _ in range(count):
        clear_global_hooks()
        steps = [draw(rng) for _ in range(40)]
        ours, theirs = (play(lib, steps) for lib in (nnref, torch))
        for number, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, "\n".join(steps[: number + 1]))
        answered += sum(not isinstance(entry[0], Raised) for entry in theirs)
    assert answered > count * 40 / 2
