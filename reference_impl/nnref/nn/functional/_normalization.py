"""Bringing activations to mean 0 and variance 1, over the batch or within each sample."""

from collections.abc import Sequence

from nnref import _dtypes, _shapes
from nnref._shapes import Shape
from nnref._tensor import Tensor, require_tensor
from nnref.nn.functional import _arguments


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel. Training uses the batch's statistics, and updates the others."""
    channels = _arguments.floating("input", input).size(1)
    dims = [0, *range(2, input.ndim)]
    count = _shapes.count(input.shape, dims)
    if training and count == 1:
        raise ValueError(f"training needs more than one value a channel, not {input._summary()}")
    settings = {"running_mean": running_mean, "running_var": running_var}
    _check_fit(input, (channels,), **settings, weight=weight, bias=bias)
    # With the channels last, whatever has one entry a channel broadcasts.
    x = input.to(_dtypes.accumulator(input.dtype)).transpose(1, -1)
    if training:
        others = range(x.ndim - 1)
        mean, variance = x.mean(others), x.var(others, unbiased=False)
        unbiased = variance.detach() * (count / (count - 1))
        for running, seen in ((running_mean, mean.detach()), (running_var, unbiased)):
            if running is not None and count:
                running.data.mul_(1 - momentum).add_(seen, alpha=momentum)
    elif running_mean is None or running_var is None:
        raise RuntimeError("outside training, batch_norm needs running_mean and running_var")
    else:
        mean, variance = running_mean, running_var
    return _channels_first(_affine((x - mean) * (variance + eps).rsqrt(), weight, bias), input)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise over the last dimensions, whose shape is `normalized_shape`."""
    shape = _shapes.unpack(normalized_shape)
    if not shape or _arguments.floating("input", input).shape[-len(shape) :] != shape:
        raise RuntimeError(f"{input._summary()} does not end in normalized_shape {list(shape)}")
    _check_fit(input, shape, weight=weight, bias=bias)
    x, dims = input.to(_dtypes.accumulator(input.dtype)), range(-len(shape), 0)
    mean, variance = x.mean(dims, keepdim=True), x.var(dims, unbiased=False, keepdim=True)
    return _affine((x - mean) * (variance + eps).rsqrt(), weight, bias).to(input.dtype).contiguous()


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each sample over each group of its channels."""
    if _arguments.floating("input", input).ndim < 2 or num_groups < 1 or input.size(1) % num_groups:
        raise RuntimeError(f"the channels of {input._summary()} do not form {num_groups} groups")
    _check_fit(input, input.shape[1:2], weight=weight, bias=bias)
    size = input.shape[1:].numel() // num_groups
    groups = input.to(_dtypes.accumulator(input.dtype)).reshape(len(input), num_groups, size)
    output = layer_norm(groups, [size], eps=eps).reshape(input.shape)
    return _channels_first(_affine(output.transpose(1, -1), weight, bias), input)


def _channels_first(output: Tensor, input: Tensor) -> Tensor:
    """Put back the channels of `output`, which are last. Only a channels-last layout is kept."""
    output = output.transpose(1, -1).to(input.dtype, copy=True)
    is_channels_last = input.ndim > 3 and input.permute(0, *range(2, input.ndim), 1).is_contiguous()
    return output if is_channels_last else output.contiguous()


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    scaled = x if weight is None else x * weight
    return scaled if bias is None else scaled + bias


def _check_fit(input: Tensor, shape: Shape, **tensors: Tensor | None) -> None:
    dtypes = input.dtype, _dtypes.accumulator(input.dtype)
    for name, tensor in tensors.items():
        if tensor is not None and (
            require_tensor(name, tensor).shape != shape or tensor.dtype not in dtypes
        ):
            raise RuntimeError(f"{name} {tensor._summary()} does not fit input {input._summary()}")
