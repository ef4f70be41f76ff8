"""Run one probe on torch and on nnref, and demand the same answer or the same kind of error."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import torch

import nnref

TOLERANCES = {"float16": 5e-3, "float32": 3e-5, "complex64": 3e-5}

torch.set_num_threads(1)  # otherwise unpooling with repeated indices is a race


@dataclass
class Raised:
    kind: type
    message: str = field(default="", compare=False)


def plain(value):
    """`value`, with a snapshot of each tensor as an array."""
    if isinstance(value, torch.Tensor):
        return value.detach().resolve_conj().numpy().copy()
    if isinstance(value, nnref.Tensor):
        return value.detach().numpy().copy()
    if isinstance(value, dict):
        return [[key, plain(item)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def outcome(function, *args, **kwargs):
    try:
        return plain(function(*args, **kwargs))
    except Exception as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        return Raised(kind, str(error))


def _report(label, ours, theirs):
    return " ".join(f"{label}: nnref {ours!r:.200}, torch {theirs!r:.200}".split())


def assert_same(ours, theirs, label=""):
    assert type(ours) is type(theirs), _report(label, ours, theirs)
    if isinstance(theirs, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), _report(
            label, ours, theirs
        )
        if theirs.dtype.kind in "fc":
            tolerance = TOLERANCES.get(theirs.dtype.name, 1e-9)
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=label)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=label)
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), _report(label, ours, theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, label)
    else:
        assert ours == theirs, _report(label, ours, theirs)


def agree(probe, *, may_raise=False, label=""):
    """Compare `probe(nnref)` with `probe(torch)`, from equal seeds. Return what torch gave."""
    results = []
    for library in (nnref, torch):
        library.manual_seed(0)
        with warnings.catch_warnings(action="ignore"):
            results.append(outcome(probe, library))
    assert may_raise or not isinstance(results[1], Raised), (label, results[1])
    assert_same(*results, label)
    return results[1]


def against_torch(probe):
    """Turn `probe(lib)` into a test."""

    def test():
        assert agree(probe) is not None

    return test


def cases(text):
    """The expressions in `text`, which semicolons and line breaks separate."""
    return [case.strip() for line in text.strip().splitlines() for case in line.split("; ")]


def direction(lib, like):
    """A reproducible tangent or cotangent for the tensor `like`."""
    array = plain(like)
    values = np.random.default_rng(array.size).uniform(-2, 2, (2, *array.shape))
    return lib.tensor(
        np.array(values[0] + 1j * values[1] if like.is_complex() else values[0], array.dtype)
    )


def derivatives(lib, function, *arrays):
    """The results of `function`, and the gradients and the tangent of the first."""

    def first(result):
        return result[0] if isinstance(result, tuple) else result

    results = function(*map(lib.tensor, arrays))
    if not all(array.dtype.kind in "fc" for array in arrays):
        return [results]
    leaves = [lib.tensor(array, requires_grad=True) for array in arrays]
    output = first(function(*leaves))
    if not output.requires_grad:
        return [results]
    output.backward(direction(lib, output))
    forward_ad = lib.autograd.forward_ad
    with forward_ad.dual_level():
        duals = [forward_ad.make_dual(x.detach(), direction(lib, x)) for x in leaves]
        tangent = forward_ad.unpack_dual(first(function(*duals))).tangent
        return plain([results, output, [leaf.grad for leaf in leaves], tangent])
