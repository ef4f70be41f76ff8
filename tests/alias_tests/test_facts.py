"""Hold `facts.aliasing` to what torch really shares, writes and keeps for backward."""

import contextlib
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from nncheck.facts import aliasing, library

# These change the process or need other hardware, and take no tensor to share.
UNSAFE = ("set_", "use_", "manual_seed", "seed", "fork", "wait", "save", "load", "compile", "init_")
ALWAYS = ("view", "transposed", "expanded", "piece", "detach", "data")


NUMBERS = torch.linspace(0.1, 0.9, 16)


def tensor(*shape):
    return NUMBERS[: torch.Size(shape).numel()].reshape(shape).clone()


# Arguments that between them fit most operators, with a leaning to those that do nothing.
SHAPES = [(2,), (2, 2), (1, 2, 2, 2)]
RESTS = [(), (0,), (1,), (0, 1), ([0, 0],), (0.0, False), (torch.float32,)]
RECIPES = [
    *(lambda x, rest=rest: (x, *rest) for rest in RESTS),
    lambda x: (x, x.shape),
    lambda x: (x, x + 0),
    lambda x: (x, x + 0, x + 0),
    lambda x: ([x],),
    lambda x: ("...->...", x),
    lambda x: (x, tensor(2), tensor(2), None, None, True),
]


def tensors(value):
    if isinstance(value, list | tuple):
        return [found for item in value for found in tensors(item)]
    return [value] if isinstance(value, torch.Tensor) and value.layout == torch.strided else []


def storage(value):
    return value.untyped_storage().data_ptr()


def operators():
    for prefix, namespace in [("torch", torch), ("torch.nn.functional", F), ("", torch.Tensor)]:
        for name in dir(namespace):
            is_public = name[0].islower() and not name.startswith((*UNSAFE, "fbgemm", "quantize"))
            if is_public and callable(function := getattr(namespace, name)):
                full = library.public_name(f"{prefix}.{name}") if prefix else name
                behaviour = aliasing.function(full) if prefix else aliasing.method(name)
                if behaviour is not None:
                    yield full, function, behaviour


def trials(function):
    for recipe in RECIPES:
        for shape in SHAPES:
            arguments = recipe(tensor(*shape))
            before = [[t.clone() for t in tensors(argument)] for argument in arguments]
            try:
                result = function(*arguments)
            except TypeError:
                break
            except Exception:
                continue
            yield arguments, before, tensors(result)


@pytest.mark.filterwarnings("ignore")
def test_no_operator_shares_or_writes_more_than_is_known():
    wrong, tried = set(), set()
    for name, function, behaviour in operators():
        for arguments, before, results in trials(function):
            tried.add(name)
            if "inplace" in behaviour.parameters[: len(arguments)]:
                continue
            for position, argument in enumerate(arguments):
                for old, new in zip(before[position], tensors(argument), strict=True):
                    is_kept = old.shape == new.shape and torch.equal(old, new)
                    if not is_kept and position not in behaviour.written:
                        wrong.add(f"{name} writes argument {position}")
                    is_shared = new.numel() and storage(new) in map(storage, results)
                    may_share = behaviour.sharing and (position == 0 or behaviour.shares_all)
                    if is_shared and not (
                        may_share or position in behaviour.written or behaviour.stem == "set"
                    ):
                        wrong.add(f"{name} shares argument {position}")
                    if position == 0 and behaviour.sharing in ALWAYS and results and not is_shared:
                        wrong.add(f"{name} copies")
    assert not wrong, ", ".join(sorted(wrong))
    assert len(tried) > 900


def layers():
    for name in dir(nn):
        if library.layer(f"torch.nn.{name}") and aliasing.is_layer_known(f"torch.nn.{name}"):
            for arguments in [(), (0,), (1,), (2,), (2, 2), (2, 2, 1), (1, (2,)), (None, 1.0)]:
                with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                    yield f"torch.nn.{name}", getattr(nn, name)(*arguments)


def test_no_layer_shares_or_writes_more_than_is_known():
    wrong = set()
    for name, layer in layers():
        for shape in [(2, 2), (2, 2, 2), (2, 2, 2, 2)] * (not getattr(layer, "inplace", False)):
            for is_training in (True, False):
                x, results = tensor(*shape), []
                with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
                    results = tensors(layer.train(is_training)(x))
                is_shared = storage(x) in map(storage, results)
                if x._version or (is_shared and not aliasing.layer(name).sharing):
                    wrong.add(name)
    assert not wrong, ", ".join(sorted(wrong))


INDEX = torch.tensor([[0, 1], [1, 0]])
CALLS = {
    "conv": lambda x: F.conv1d(x, tensor(2, 2, 1)),
    "convtranspose": lambda x: F.conv_transpose1d(x, tensor(2, 2, 1)),
    "batchnorm": lambda x: F.batch_norm(x, None, None, training=True),
    "layernorm": lambda x: F.layer_norm(x, [2]),
    "groupnorm": lambda x: F.group_norm(x, 1),
    "maxpool": lambda x: F.max_pool2d(x[None], 1),
    "avgpool": lambda x: F.avg_pool2d(x[None], 1),
    "prelu": lambda x: F.prelu(x, tensor(1)),
    "clamp": lambda x: x.clamp(0, 1),
    "clip": lambda x: x.clip(0, 1),
    "embedding": (lambda i, w: F.embedding(i, w), INDEX, None),
    "where": (lambda c, x: torch.where(c, x, 0), INDEX > 0, None),
    "maskedfill": (lambda x, m: x.masked_fill(m, 0), None, INDEX > 0),
    "gather": (torch.gather, None, 0, INDEX),
    "indexselect": (torch.index_select, None, 0, INDEX[0]),
    "crossentropy": (F.cross_entropy, None, INDEX[0]),
    "crossentropyloss": (nn.CrossEntropyLoss(), None, INDEX[0]),
    "nllloss": (F.nll_loss, None, INDEX[0]),
    "vectornorm": torch.linalg.vector_norm,
    "instancenorm": lambda x: F.instance_norm(x[None]),
    "adaptivemaxpool": lambda x: F.adaptive_max_pool2d(x[None], 1),
    "lstm": lambda x: nn.LSTM(2, 2)(x)[0],
    "gru": lambda x: nn.GRU(2, 2)(x)[0],
    "rnn": lambda x: nn.RNN(2, 2)(x)[0],
    "lstmcell": lambda x: nn.LSTMCell(2, 2)(x)[0],
    "grucell": (nn.GRUCell(2, 2), None, None),
    "rnncell": (nn.RNNCell(2, 2), None, None),
    "multiheadattention": lambda x: nn.MultiheadAttention(2, 1)(x, x, x)[0],
    "bceloss": (nn.BCELoss(), None, None),
    "bcewithlogitsloss": (nn.BCEWithLogitsLoss(), None, None),
    "gridsample": (lambda x, grid: F.grid_sample(x[None, None], grid[None, None]), None, None),
    "scaleddotproductattention": (
        lambda *three: F.scaled_dot_product_attention(*(t[None, None] for t in three)),
        *[None] * 3,
    ),
}


def call_of(stem):
    """A function and its arguments, of which None stands for a tensor with a gradient."""
    if stem in CALLS:
        return CALLS[stem] if isinstance(CALLS[stem], tuple) else (CALLS[stem], None)
    names = [(space, name) for space in (F, torch) for name in dir(space) if name[0].islower()]
    function = next(getattr(s, n) for s, n in names if aliasing.stem(n) == stem and n[-1] != "_")
    for rest in [(), (None,), (1,)]:
        with contextlib.suppress(TypeError, AttributeError):
            function(*(tensor(2, 2) if item is None else item for item in (None, *rest)))
            return function, None, *rest
    raise LookupError(stem)


def fails_after_writing(position, function, *recipe):
    made = (tensor(2, 2).requires_grad_() * 1 if item is None else item for item in recipe)
    arguments = [item.clone() if isinstance(item, torch.Tensor) else item for item in made]
    result = function(*arguments)
    (result if position is None else arguments[position]).detach().zero_()
    try:
        result.sum().backward()
    except RuntimeError as error:
        return "modified by an inplace operation" in str(error)
    return False


@pytest.mark.filterwarnings("ignore")
def test_backward_needs_what_is_said_to_be_kept():
    claims = [(stem, None) for stem in aliasing.KEEP_RESULT]
    claims += [(stem, n) for stem, kept in aliasing.KEEP_ARGUMENTS.items() for n in kept]
    claims += [(stem, n) for stem in aliasing.PRODUCTS - {"bmm"} for n in (0, 1)]
    claims += [(stem, n) for stem in aliasing.KEEP_BOTH_IF_ALONE for n in (0, None)]
    assert [
        claim for claim in claims if not fails_after_writing(claim[1], *call_of(claim[0]))
    ] == []
    for stem in aliasing.KEEP_RESULT_IN_PLACE:
        function = call_of(stem)[0]
        assert fails_after_writing(None, lambda x, f=function: f(x, inplace=True), None), stem
    assert not fails_after_writing(None, F.gelu, None)


def test_only_pieces_may_not_be_written():
    for name in ["chunk", "split", "unbind", "tensor_split", "unsafe_chunk", "hsplit", "vsplit"]:
        piece = getattr(tensor(2, 2).requires_grad_() * 1, name)(1)[0]
        is_piece = aliasing.method(name).sharing == "piece"
        with pytest.raises(RuntimeError) if is_piece else contextlib.nullcontext():
            piece.add_(1)


def test_only_some_writes_leave_an_expanded_tensor_whole():
    for name in aliasing.ALLOW_OVERLAP:
        arguments = {"fill_": (1,), "unsqueeze_": (0,), "transpose_": (0, 1)}.get(name, ())
        getattr(tensor(2).expand(2, 2), name)(*arguments)
    with pytest.raises(RuntimeError, match="single memory location"):
        tensor(2).expand(2, 2).copy_(tensor(2, 2))
