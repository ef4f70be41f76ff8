"""Which layers have weights, where torch makes tensors, and which calls need them on one device.

Operations go by their last name, which a function and its method share.
"""

from typing import NamedTuple

from nncheck.facts import library


def _names(text: str, prefix: str = "") -> frozenset[str]:
    return frozenset(prefix + name for name in text.split())


PARAMETER = "torch.nn.Parameter"
BUFFER = "torch.nn.Buffer"
VARIABLE = "torch.autograd.Variable"
WRAPPERS = _names("compile nn.DataParallel nn.parallel.DistributedDataParallel", "torch.")
"""What these give has the weights and the results of the module that they get."""
STEPS = ("training_step", "validation_step", "test_step", "predict_step")
"""The methods that trainers call with a batch which is on the module's device."""

SIZED = _names("zeros ones empty rand randn", "torch.")
"""The factories that take sizes one by one, or as a sequence."""
LEGACY = _names(
    "Tensor FloatTensor DoubleTensor HalfTensor LongTensor IntTensor ByteTensor BoolTensor",
    "torch.",
)
FROM_DATA = _names("tensor as_tensor asarray", "torch.")
RANKS = {
    **dict.fromkeys(
        _names(
            "arange linspace logspace randperm from_numpy full randint hann_window hamming_window "
            "blackman_window bartlett_window kaiser_window fft.fftfreq fft.rfftfreq",
            "torch.",
        ),
        1,
    ),
    **dict.fromkeys(
        _names(
            "eye tril_indices triu_indices nn.Transformer.generate_square_subsequent_mask", "torch."
        ),
        2,
    ),
}
"""The other factories, with the fewest axes that they are used to give."""
FACTORIES = SIZED | LEGACY | FROM_DATA | frozenset(RANKS)
FLOAT_FACTORIES = SIZED | _names(
    "Tensor FloatTensor DoubleTensor linspace logspace eye hann_window hamming_window", "torch."
)
FLOATS = _names("float32 float float64 double", "torch.")
DEFAULT_DTYPE = "torch.float32"
DTYPE_ALIASES = {
    "torch.float": DEFAULT_DTYPE,
    "torch.double": "torch.float64",
    "torch.half": "torch.float16",
}
DEFAULT_DEVICE_SETTERS = _names("set_default_device set_default_tensor_type", "torch.")

ELEMENTWISE = _names(
    "add sub subtract mul multiply div divide true_divide floor_divide remainder fmod pow atan2 "
    "maximum minimum max min where lerp addcmul addcdiv hypot logaddexp xlogy polar complex "
    "eq ne lt le gt ge logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor"
)
"""These take a tensor without axes from the CPU, and promote dtypes."""
JOINING = _names("cat concat concatenate stack hstack vstack dstack column_stack outer ger")
"""These need one device, and promote dtypes."""
PRODUCTS = _names(
    "matmul mm bmm mv dot addmm baddbmm einsum tensordot linear bilinear conv1d conv2d conv3d "
    "conv_transpose1d conv_transpose2d conv_transpose3d scaled_dot_product_attention"
)
"""These need one device and one dtype."""
ONE_DEVICE = (
    JOINING
    | PRODUCTS
    | _names(
        "masked_fill masked_select masked_scatter gather scatter scatter_add index_select "
        "index_add embedding grid_sample layer_norm batch_norm group_norm cosine_similarity cdist "
        "cross_entropy nll_loss binary_cross_entropy binary_cross_entropy_with_logits mse_loss "
        "l1_loss smooth_l1_loss huber_loss kl_div stft istft bucketize searchsorted"
    )
)
CASTS = _names("float double half bfloat16 long int short byte bool")
CONVERSIONS = CASTS | _names("to type type_as cuda cpu xpu")
RESHAPES = _names(
    "view reshape permute transpose t T mT squeeze unsqueeze flatten unflatten contiguous movedim "
    "clone expand expand_as view_as reshape_as repeat tile repeat_interleave detach data flip"
)
"""These keep the values, the device and the dtype of their first argument."""
POINTWISE = _names(
    "sin cos tan tanh exp log log2 log1p sqrt rsqrt abs neg square reciprocal sigmoid relu clamp "
    "clip floor ceil round triu tril cumsum cumprod softmax log_softmax pad roll dropout gelu silu "
    "logical_not zeros_like ones_like empty_like full_like rand_like randn_like"
)
"""These keep the axes, the device and the dtype of their first argument."""
FLOAT_RESULTS = _names("sin cos tan tanh exp log log2 sqrt rsqrt sigmoid softmax div / float")
COMPARISONS = _names("== != < <= > >= eq ne lt le gt ge logical_and logical_or logical_not")

RANDOM_FILLS = _names(
    "uniform_ normal_ trunc_normal_ orthogonal_ xavier_uniform_ xavier_normal_ kaiming_uniform_ "
    "kaiming_normal_"
)


class Dropping(NamedTuple):
    """Where a function takes its rate, and at which position it takes `training`."""

    rate_position: int
    rate_name: str
    mode_position: int


DROPOUTS = {
    **dict.fromkeys(
        _names("dropout dropout1d dropout2d dropout3d", "torch.nn.functional."), Dropping(1, "p", 2)
    ),
    "torch.nn.functional.multi_head_attention_forward": Dropping(10, "dropout_p", 13),
}
"""Those that drop unless they are told not to. The alpha dropouts drop only if told to."""
ATTENTION = "torch.nn.functional.scaled_dot_product_attention"
DROPOUT_LAYER = "torch.nn.modules.dropout._DropoutNd"

SQUASHES = {
    **dict.fromkeys(
        _names("softmax special.softmax nn.functional.softmax nn.Softmax nn.Softmax2d", "torch."),
        "softmax",
    ),
    **dict.fromkeys(
        _names("sigmoid special.expit nn.functional.sigmoid nn.Sigmoid", "torch."), "sigmoid"
    ),
}
LOSSES = {
    "torch.nn.functional.cross_entropy": "softmax",
    "torch.nn.CrossEntropyLoss": "softmax",
    "torch.nn.functional.nll_loss": "softmax",
    "torch.nn.NLLLoss": "softmax",
    "torch.nn.functional.binary_cross_entropy_with_logits": "sigmoid",
    "torch.nn.BCEWithLogitsLoss": "sigmoid",
}
"""For each loss, the function whose result it must not be given."""

_NORMS = {
    "LayerNorm": ("elementwise_affine", True),
    "RMSNorm": ("elementwise_affine", True),
    "BatchNorm": ("affine", True),
    "GroupNorm": ("affine", True),
    "LazyInstanceNorm": ("affine", True),
    "InstanceNorm": ("affine", False),
}
_UNPROBED = ("Lazy", "Transformer", "AdaptiveLogSoftmax", "LinearCrossEntropy")
_WEIGHTS = ("weight", "in_proj_weight")


def weights_flag(name: str) -> tuple[str, bool] | None:
    """The argument that decides whether a layer has weights, and its default."""
    return next((flag for norm, flag in _NORMS.items() if norm in name), None)


def may_have_weights(name: str) -> bool:
    """Whether one of torch's layers has parameters, unless its `weights_flag` is off."""
    layer, last = library.layer(name), name.rpartition(".")[2]
    if layer is None or ("Loss" in last and not last.startswith(_UNPROBED)):
        return False
    return last.startswith(_UNPROBED) or any(key.startswith(_WEIGHTS) for key in layer.attributes)
