"""State dicts, their hooks, and what is stored on disk."""

import io
import itertools
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import nnref
from nnref import nn
from tests.nnref_tests.models import network, scaler, summary
from tests.nnref_tests.support import Raised, against_torch, agree, assert_same, outcome, plain

STORED = Path(__file__).parent / "stored"
CHANGES = {
    "none": lambda lib, state: None,
    "missing": lambda lib, state: state.pop("first.bias"),
    "extra": lambda lib, state: state.update(
        dict.fromkeys(["first.scratch", "ghost.x", "weight.x", "absent.x", "rest"], lib.ones(1))
    ),
    "shape": lambda lib, state: state.update({"first.bias": lib.ones(1)}),
    "scalar": lambda lib, state: state.update({"first.count": lib.tensor([9])}),
    "dtype": lambda lib, state: state.update({"first.bias": lib.ones(2).double()}),
    "integers": lambda lib, state: state.update({"weight": lib.ones(2, 2).long()}),
    "list": lambda lib, state: state.update({"first.bias": [1.0, 2.0]}),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("strict", "assign"), list(itertools.product([False, True], repeat=2)))
def test_loading(change, strict, assign):
    def probe(lib):
        net, state = network(lib), network(lib).state_dict()
        weight = net.weight
        CHANGES[change](lib, state)
        return (
            outcome(net.load_state_dict, state, strict, assign),
            summary(net),
            net.weight is weight,
        )

    agree(probe)


@against_torch
def test_state_shares_memory(lib):
    net = network(lib)
    state = net.state_dict(prefix="p.")
    state["p.weight"].zero_()
    kept = net.state_dict(destination={"old": 1}, keep_vars=True)
    return (
        state,
        state._metadata,
        kept,
        kept["weight"] is net.weight,
        repr(net.load_state_dict(kept, False)),
    )


@against_torch
def test_hooks_see_the_same_arguments(lib):
    net, log = network(lib), []
    kinds = ("state_dict_pre", "state_dict_post", "load_state_dict_pre", "load_state_dict_post")
    for kind, module in itertools.product(kinds, net.modules()):
        getattr(module, f"register_{kind}_hook")(
            lambda m, *seen: log.append(plain([repr(m), seen]))
        )
    net.load_state_dict(net.state_dict())
    return log


@against_torch
def test_hooks_edit_state_and_keys(lib):
    module = scaler(lib)
    module.register_state_dict_post_hook(lambda _, s, *rest: s.update(w=s.pop("weight") * 2, x=1))
    module.register_load_state_dict_pre_hook(lambda _, s, *rest: s.update(weight=s.pop("w")))
    module.register_load_state_dict_post_hook(lambda _, keys: keys.unexpected_keys.clear())
    state = module.state_dict()
    return repr(module.load_state_dict(state)), state, module.weight


@against_torch
def test_extra_state(lib):
    class Noted(lib.nn.Module):
        def get_extra_state(self):
            return {"note": 1}

        def set_extra_state(self, state):
            self.restored = state

    net = lib.nn.Sequential(Noted())
    state = net.state_dict()
    others = (
        net.load_state_dict({}, False),
        lib.nn.Sequential(lib.nn.ReLU()).load_state_dict(state, False),
    )
    return state, net.load_state_dict(state), net[0].restored, others


def model(lib):
    layers = lib.nn.Conv1d(1, 2, 3), lib.nn.MaxPool1d(2), lib.nn.Flatten(), lib.nn.Linear(6, 2)
    return lib.nn.Sequential(*layers)


@pytest.mark.parametrize("route", ["tensors", "arrays", "file"])
def test_a_torch_state_loads(route, tmp_path):
    theirs, ours = model(torch), model(nnref)
    state = theirs.state_dict()
    if route != "tensors":
        state = {key: value.numpy() for key, value in state.items()}
    if route == "file":
        np.savez_compressed(tmp_path / "state.npz", **state)
        state = nnref.load(tmp_path / "state.npz")
    ours.load_state_dict(state)
    x = np.random.default_rng(0).random((3, 1, 8), np.float32)
    assert_same(plain(ours(nnref.tensor(x))), plain(theirs(torch.tensor(x))))


def test_any_name_dtype_and_layout_survives(tmp_path):
    values = nnref.rand(2, 3).T, nnref.tensor(True), nnref.ones(0, 2).half(), nnref.tensor([1j])
    state = dict(zip(["file", "größe/0", "x.npy", "allow_pickle"], values, strict=True))
    for target in (tmp_path / "no suffix", str(tmp_path / "state.npz"), io.BytesIO()):
        nnref.save(state, target)
        assert_same(plain(nnref.load(target)), plain(state))


def test_a_stored_state_keeps_each_version(tmp_path):
    class Scale(nn.Module):
        _version = 2

        def __init__(self, value):
            super().__init__()
            self.value = nn.Buffer(nnref.tensor(value))

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            if metadata.get("version", 1) < 2:
                state[f"{prefix}value"] = state[f"{prefix}value"].exp()
            super()._load_from_state_dict(state, prefix, metadata, *rest)

    state = nn.Sequential(Scale(3.0)).state_dict()
    state._metadata.update({str(child): {"version": 1} for child in range(1, 5001)})
    nnref.save(state, path := tmp_path / "state.npz")
    loaded = nn.Sequential(Scale(0.0))
    loaded.load_state_dict(nnref.load(path))
    assert loaded[0].value.item() == 3
    assert nnref.load(path)._metadata == state._metadata and list(np.load(path)) == ["0.value"]
    state._metadata["0"]["size"] = (1, 2)
    with pytest.raises(TypeError, match="_metadata"):
        nnref.save(state, path)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root gives files away")
def test_a_replaced_file_keeps_its_owner(tmp_path):
    (path := tmp_path / "state.npz").touch()
    os.chown(path, 1234, 4321)
    nnref.save({"a": nnref.ones(1)}, path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 4321)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "state.npz"
    path.touch(0o600)
    nnref.save({"a": nnref.ones(1)}, path)
    with pytest.raises(TypeError, match="'note' must be an nnref Tensor"):
        nnref.save({"a": nnref.zeros(1), "note": "text"}, path)
    assert nnref.load(path)["a"].item() == 1
    assert list(tmp_path.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o600


def test_an_interrupted_save_leaves_nothing_that_passes_for_the_state(tmp_path):
    class Interrupted(dict):
        def items(self):
            yield "a", nnref.zeros(1)
            raise KeyboardInterrupt

    path, stream = tmp_path / ("long" * 62), io.BytesIO()
    nnref.save({"a": nnref.ones(1)}, path)
    for target in (path, stream):
        with pytest.raises(KeyboardInterrupt):
            nnref.save(Interrupted(), target)
    assert nnref.load(path, map_location="cpu", weights_only=True)["a"].item() == 1
    assert (list(tmp_path.iterdir()), stream.getvalue()) == ([path], b"")


def test_a_damaged_byte_is_refused_or_harmless():
    state, stream = {"weight": nnref.rand(20, 70), "bias": nnref.rand(3)}, io.BytesIO()
    nnref.save(state, stream)
    whole = stream.getvalue()
    for place, bit in itertools.product([*range(200), *range(-160, 0)], (2, 64)):
        damaged = bytearray(whole)
        damaged[place] ^= bit
        result = outcome(nnref.load, io.BytesIO(damaged))
        if result != Raised(ValueError):
            assert_same(result, plain(state), f"byte {place}")


@pytest.mark.parametrize("kind", ["empty", "cut", "torch", "objects"])
def test_other_files_are_refused(kind, tmp_path):
    path = tmp_path / "state.npz"
    path.write_bytes((STORED / "state.npz").read_bytes()[: 300 if kind == "cut" else 0])
    if kind == "torch":
        torch.save(model(torch).state_dict(), path)
    if kind == "objects":
        np.savez(path, code=np.array([print], object))
    with pytest.raises(ValueError, match=r"state\.npz is not an \.npz archive"):
        nnref.load(path)


def test_stored_files_still_open():
    """Never write these files again: they stand for what users have stored."""
    x = nnref.arange(8.0).view(1, 1, 8)
    loaded = model(nnref)
    loaded.load_state_dict(nnref.load(STORED / "state.npz"))
    modules = pickle.loads((STORED / "modules.pickle").read_bytes())
    for net in (loaded, modules["model"]):
        assert net(x).tolist() == [pytest.approx([0.742045, 0.727419], abs=1e-5)]
    assert modules["model"][0].weight.requires_grad
    assert {type(module).__name__ for module in modules.modules()} >= set(
        torch.nn.modules.pooling.__all__
    )
    assert isinstance(modules.count, nn.Buffer)
    assert "LPPool3d(norm_type=2" in repr(modules)


def test_a_stored_trained_network_keeps_its_statistics_ties_and_versions():
    net = pickle.loads((STORED / "trained.pickle").read_bytes())
    state, x = nnref.load(STORED / "trained.npz"), nnref.arange(16.0).view(1, 1, 4, 4) / 8
    assert net(x).tolist() == [pytest.approx([-0.73778, -1.65400, -1.59920, -2.05194], abs=1e-4)]
    assert net[8] is net[11]
    assert_same(plain(state), plain(net.state_dict()))
    assert state._metadata["1"] == {"version": 2}
    assert not any(net.load_state_dict(state))


def test_stored_hooks_still_run_and_their_handles_remove_them(capsys):
    module = pickle.loads((STORED / "hooks.pickle").read_bytes())  # each hook is `print`
    module.load_state_dict(module.state_dict())
    module.register_forward_hook(lambda *_: None).remove()
    module(nnref.ones(1))
    module.handle.remove()
    module(nnref.ones(1))
    assert capsys.readouterr().out.count(repr(module)) == 3
    assert (module.keys.missing_keys, module.best.values.item()) == (["weight", "bias"], 1)


def test_private_hooks_survive_pickling(capsys):
    module = nn.ReLU()
    module.dead = nn.ReLU().register_forward_hook(print, always_call=True)
    module._register_state_dict_hook(print)
    module._register_load_state_dict_pre_hook(print)
    twin = pickle.loads(pickle.dumps(module))
    twin.dead.remove()
    twin.load_state_dict(twin.state_dict())
    assert [line[:4] for line in capsys.readouterr().out.splitlines()] == ["ReLU", "Orde"]


@against_torch
def test_a_public_hook_is_no_private_one(lib):
    module = lib.nn.ReLU()
    module.register_state_dict_post_hook(hook := lambda *_: None)
    return [outcome(module._register_state_dict_hook, hook)]


@against_torch
def test_a_pre_hook_sees_the_versions(lib):
    module, log = scaler(lib), []
    module._register_load_state_dict_pre_hook(lambda state, *_: log.append(state._metadata))
    module.load_state_dict(module.state_dict())
    return log


def test_a_long_prefix_is_taken_off_the_versions_too():
    state = nn.Sequential(nn.Sequential(nn.BatchNorm1d(1))).state_dict()
    nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "0.0.")
    assert state._metadata[""] == {"version": 2}
    assert not any(nn.BatchNorm1d(1).load_state_dict(state))


def test_a_stored_module_may_hold_a_function():
    members = [getattr(nnref, name) for name in nnref.__all__] + [nnref.Tensor.float]
    functions = list(filter(callable, members))
    assert pickle.loads(pickle.dumps(functions)) == functions
    # Names that pickles of an earlier release hold.
    for module, name in (("_functions", "cat"), ("_operands", "where"), ("_tensor", "Selection")):
        assert pickle.loads(f"cnnref.{module}\n{name}\n.".encode()).__name__ == name
