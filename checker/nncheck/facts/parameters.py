"""What the constructors of torch's layers take, and which attributes only tensors have."""

import re

from nncheck.facts.script_types import DEVICE, DTYPE, optional
from nncheck.types import BOOL, FLOAT, INT, STR, TENSOR, TupleType, Type, union

_BY_TYPE: dict[Type, str] = {
    INT: """d_model dim dim_feedforward downscale_factor embed_dim embedding_dim end_dim groups
        hidden_size ignore_index in1_features in2_features in_channels in_features input_size nhead
        normalized_shape num_channels num_decoder_layers num_embeddings num_encoder_layers
        num_features num_groups num_heads num_layers num_parameters out_channels out_features
        proj_size start_dim upscale_factor""",
    optional(INT): "divisor_override kdim padding_idx vdim",
    FLOAT: """alpha beta delta dropout eps init label_smoothing lambd layer_norm_eps margin max_val
        min_val momentum negative_slope p threshold""",
    BOOL: """add_bias_kv add_zero_attn affine batch_first bias bidirectional ceil_mode
        count_include_pad elementwise_affine inplace keepdim log_target norm_first return_indices
        sparse track_running_stats""",
    STR: "approximate mode nonlinearity padding_mode reduction",
    optional(TENSOR): "pos_weight weight",
    optional(DTYPE): "dtype",
    optional(union((DEVICE, STR))): "device",
}
_BY_NAME = {name: type_ for type_, names in _BY_TYPE.items() for name in names.split()}
_FOR_EACH_AXIS = ("dilation", "kernel_size", "output_padding", "output_size", "padding", "stride")

OF_RECURRENT = "input_size", "hidden_size", "num_layers"
"""The first arguments of `LSTM` and its like, whose signatures do not name them."""
SHARED_WITH_NUMPY = frozenset(
    """T all any argmax argmin argsort clip conj cumprod cumsum diagonal dot flatten imag item max
    mean min ndim nonzero prod ravel real repeat reshape round shape squeeze std sum swapaxes take
    tolist trace transpose var""".split()  # noqa: SIM905 - a list would take a line for each
)
SHARED_WITH_MODULES = frozenset(
    "bfloat16 cpu cuda device double dtype float half requires_grad_ to type".split()  # noqa: SIM905
)
"""Wrappers of tensors, such as a batch of inputs, mostly have these too."""
COMMON = frozenset("add data grad log name names sort split values".split())  # noqa: SIM905
"""Tensors have these, and so do many other things."""


def for_each_axis(name: str) -> Type | None:
    """A size of the layer or function of this name, which says how many axes it works on."""
    found = re.search(r"([123])d", name)
    rank = int(found[1]) if found else 0
    return None if not rank else INT if rank == 1 else union((INT, TupleType((INT,) * rank)))


def needs_all_sizes(function: str, parameter: str) -> bool:
    """Whether one int will not do for every axis, though the function's signature allows it."""
    return "unpool" in function and parameter == "output_size"


def of_layer(layer: str, name: str) -> Type | None:
    """The usual type of an argument to the constructor of a layer. torch may take more."""
    if name in _FOR_EACH_AXIS:
        return None if "Pad" in layer or "Unpool" in layer else for_each_axis(layer)
    return _BY_NAME.get(name)
