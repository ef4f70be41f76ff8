"""Why one of torch's layers refuses its input."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.conv import _ConvNd
from torch.nn.modules.instancenorm import _InstanceNorm
from torch.nn.utils.rnn import PackedSequence

from nncheck.runtime.sizes.misfit import (
    Misfit,
    wrong_channels,
    wrong_ending,
    wrong_rank,
    wrong_size,
)
from nncheck.runtime.sizes.operation_rules import class_target, same_target

_BATCH_NORM_RANKS = {nn.BatchNorm1d: (2, 3), nn.BatchNorm2d: (4,), nn.BatchNorm3d: (5,)}


def layer_misfit(layer: nn.Module, arguments: Sequence[object]) -> Misfit | None:
    """`arguments` are those of `forward`, in the order of its parameters."""
    match layer, arguments:
        case nn.Linear(), [Tensor() as x]:
            return wrong_size(x, -1, _weight_size(layer, 1) or layer.in_features, "feature")
        case nn.Bilinear(), [Tensor() as x, Tensor() as y]:
            return _features((x, layer.in1_features), (y, layer.in2_features))
        case _ConvNd(), [Tensor() as x, *_]:
            stored = _weight_size(layer, 0 if layer.transposed else 1)
            channels = stored * (1 if layer.transposed else layer.groups) or layer.in_channels
            return wrong_channels(x, channels, len(layer.kernel_size))
        case _BatchNorm(), [Tensor() as x]:
            return _batch_norm(layer, x)
        case _InstanceNorm(affine=True), [Tensor() as x]:
            return wrong_channels(x, layer.num_features, layer._get_no_batch_dim() - 1)  # type: ignore[no-untyped-call]
        case nn.GroupNorm(affine=True), [Tensor() as x]:
            return wrong_size(x, 1, layer.num_channels, "channel")
        case nn.PReLU(), [Tensor() as x] if layer.num_parameters > 1:
            return wrong_size(x, 1, layer.num_parameters, "channel")
        case nn.LayerNorm() | nn.RMSNorm(), [Tensor() as x]:
            return wrong_ending(x, layer.normalized_shape)
        case nn.RNNBase(), [PackedSequence(data=x), *_]:
            return _features((x, layer.input_size))
        case nn.RNNBase(), [Tensor() as x, *state]:
            misfit = wrong_rank(x, 2, 3) or _features((x, layer.input_size))
            return misfit or _recurrent_state(layer, x, state[0] if state else None)
        case nn.RNNCellBase(), [Tensor() as x, *_]:
            return wrong_rank(x, 1, 2) or _features((x, layer.input_size))
        case nn.MultiheadAttention(), [Tensor() as query, Tensor() as key, Tensor() as value, *_]:
            widths = (query, layer.embed_dim), (key, layer.kdim), (value, layer.vdim)
            return wrong_rank(query, 2, 3) or _features(*widths)
        case nn.CrossEntropyLoss() | nn.NLLLoss(), _:
            return class_target(arguments)
        case nn.BCELoss() | nn.BCEWithLogitsLoss(), _:
            return same_target(arguments)
        case nn.MSELoss() | nn.L1Loss() | nn.SmoothL1Loss() | nn.HuberLoss(), _:
            return same_target(arguments, broadcasts=True)
    return None


def _weight_size(layer: nn.Module, axis: int) -> int:
    """A program may replace a weight and leave the layer's numbers. 0 if none is stored."""
    weight = layer._parameters.get("weight")
    return 0 if weight is None else weight.shape[axis]


def _features(*pairs: tuple[Tensor, int]) -> Misfit | None:
    return next(filter(None, (wrong_size(x, -1, size, "feature") for x, size in pairs)), None)


def _batch_norm(layer: _BatchNorm, x: Tensor) -> Misfit | None:
    for cls, ranks in _BATCH_NORM_RANKS.items():
        if isinstance(layer, cls) and (misfit := wrong_rank(x, *ranks)):
            return misfit
    has_state = layer.affine or layer.track_running_stats
    return wrong_size(x, 1, layer.num_features, "channel") if has_state else None


def _recurrent_state(layer: nn.RNNBase, x: Tensor, state: object) -> Misfit | None:
    batch = [x.shape[0 if layer.batch_first else 1]] if x.dim() == 3 else []
    rows = layer.num_layers * (2 if layer.bidirectional else 1)
    parts = state if isinstance(state, tuple | list) else (state,)
    widths = layer.proj_size or layer.hidden_size, layer.hidden_size
    for part, width in zip(parts, widths, strict=False):
        if isinstance(part, Tensor) and part.shape != (wanted := (rows, *batch, width)):
            text = f"takes a state of {wanted}, but gets {tuple(part.shape)}{{}}"
            return Misfit(text, (part,))
    return None
