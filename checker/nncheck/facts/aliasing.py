"""What torch's operators and layers do to memory: which they write, share and keep for backward.

Writes and views come from the marks in the schemas. The tables here add what the schemas leave
out. They hold stems (see `stem`), so one entry covers a function, its method and its layers.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias

from nncheck.facts import library
from nncheck.facts.operators import Schema, schemas
from nncheck.types import TENSOR, alternatives

Sharing: TypeAlias = Literal[
    "view", "transposed", "expanded", "piece", "detach", "data", "layout", "cast", "eval", "rare"
]  # fmt: skip
"""How a result shares the memory of an argument.

Always: a `view`; a `transposed` one, which is not contiguous; an `expanded` one, which also repeats
elements; a `piece`, one of several views that autograd does not allow to be written; `detach` and
`data`, of which the second also hides writes from autograd. At times: where the `layout` allows,
where a `cast` has nothing to do, in `eval` mode, or for `rare` arguments, such as padding by
nothing.
"""
NOT_CONTIGUOUS = ("transposed", "expanded")


def stem(name: str) -> str:
    """Such as "leakyrelu" for "torch.nn.LeakyReLU" and "leaky_relu_", and "conv" for "conv2d"."""
    return re.sub(r"^lazy|_|[123]d$", "", name.rpartition(".")[2].lower())


def _stems(names: str) -> frozenset[str]:
    return frozenset(map(stem, names.split()))


_SHARING: dict[Sharing, frozenset[str]] = {
    "view": _stems(
        """identity atleast_1d unsafe_chunk unsafe_split unsafe_split_with_sizes
        broadcast_tensors as_subclass"""
    ),
    "transposed": _stems(
        "t transpose permute movedim moveaxis swapaxes swapdims adjoint h mt mh diagonal unfold"
    ),
    "expanded": _stems("expand expand_as broadcast_to meshgrid"),
    "piece": _stems("chunk split split_with_sizes unbind"),
    "detach": _stems("detach numpy from_numpy parameter buffer"),
    "data": _stems("data"),
    "layout": _stems("reshape reshape_as flatten ravel contiguous"),
    "cast": _stems(
        """to type type_as cpu cuda xpu as_tensor asarray float double half bfloat16 long int short
        char byte bool cfloat cdouble"""
    ),
    "eval": _stems("dropout alpha_dropout feature_dropout feature_alpha_dropout"),
    "rare": _stems(
        """einsum sum_to_size conj_physical to_dense to_sparse to_sparse_coo dequantize pin_memory
        coalesce cartesian_prod index resize_as tensor new storage untyped_storage share_memory_"""
    ),
}
_SHARE_EVERY_ARGUMENT = _stems("atleast_1d meshgrid broadcast_tensors einsum cartesian_prod new")
CASTS_TO_INTEGERS = _stems("long int short char byte bool")

# Methods that exist in Python only.
_PYTHON_METHODS = _stems(
    """as_subclass numpy type xpu float double half bfloat16 long int short char byte bool cfloat
    cdouble new new_tensor storage untyped_storage to_sparse_coo tolist unique nelement ndimension
    data_ptr apply_ map_ map2_ share_memory_"""
)
# These are marked as writes, or named like them, and change no element.
_NO_WRITES = (
    "requires_grad_",
    "retain_grad",
    "record_stream",
    "share_memory_",
    "detach_",
    "_coalesced_",
    "rename_",
)
_UNMARKED_WRITES = {
    "batchnorm": ("running_mean", "running_var"),
    "nativebatchnorm": ("running_mean", "running_var"),
    "instancenorm": ("running_mean", "running_var"),
}
STATISTICS = ("running_mean", "running_var", "num_batches_tracked")
"""The buffers that a layer updates when it is called, if it has them."""

ALLOW_OVERLAP = ("fill_", "zero_", "squeeze_", "unsqueeze_", "transpose_", "t_")
"""In-place methods that do no harm to an expanded tensor."""

KEEP_RESULT = _stems(
    """relu sigmoid tanh exp expm1 exp2 sqrt rsqrt reciprocal tan softmax softmin log_softmax
    logsumexp cumprod prod std norm vector_norm amax amin cdist"""
)
KEEP_RESULT_IN_PLACE = _stems("elu selu celu leaky_relu")
KEEP_ARGUMENTS = {
    **dict.fromkeys(
        _stems(
            """gelu silu mish elu selu celu leaky_relu prelu hardtanh relu6 hardswish hardsigmoid
            softplus logsigmoid glu log log1p log2 log10 sin cos erf abs square pow clamp clamp_min
            clamp_max clip conv1d conv_transpose1d batch_norm layer_norm group_norm max_pool1d
            avg_pool1d normalize var std norm logsumexp cumprod prod amax amin embedding where
            vector_norm instance_norm adaptive_max_pool1d asin acos atan sinh cosh softsign
            hardshrink softshrink lstm gru rnn lstm_cell multihead_attention"""
        ),
        (0,),
    ),
    **dict.fromkeys(
        _stems(
            """mse_loss smooth_l1_loss huber_loss maximum minimum atan2 cdist cosine_similarity
            binary_cross_entropy binary_cross_entropy_with_logits bce_loss bce_with_logits_loss
            grid_sample gru_cell rnn_cell"""
        ),
        (0, 1),
    ),
    "scaleddotproductattention": (0, 1, 2),
    **dict.fromkeys(_stems("masked_fill div cross_entropy cross_entropy_loss nll_loss"), (1,)),
    "gather": (0, 2),
    "indexselect": (2,),
}
"""The positions of the arguments that backward needs."""
KEEP_BOTH_IF_ALONE = _stems("max min")
"""With no other argument, these keep their input and their result."""
PRODUCTS = _stems("mul multiply matmul mm bmm linear")
"""Backward needs each factor if the other one has a gradient."""
MATRIX_PRODUCTS = _stems("matmul mm bmm")

_BLANK = _stems(
    """zeros ones empty full zeros_like ones_like empty_like full_like new_zeros new_ones new_empty
    new_full"""
)
_READ_NO_ELEMENTS = _BLANK | _stems(
    """rand_like randn_like randint_like new_tensor size dim numel nelement ndimension stride
    data_ptr element_size is_contiguous is_floating_point"""
)
_NO_GRADIENT = (
    _READ_NO_ELEMENTS
    | CASTS_TO_INTEGERS
    | _stems(
        """eq ne lt le gt ge any all isnan isinf isfinite isclose logical_and logical_or logical_not
        argmax argmin argsort nonzero one_hot multinomial bucketize searchsorted tensor"""
    )
)
_FILLS = _stems("copy fill zero")
_KEEP_NOTHING = re.compile(
    r"""builtins\.(?:int|float|bool|str|repr|print|round|any|all|id|type|ord|chr|hash|format|open)$
    | (?:math|warnings|logging|os|re|pathlib|time|hashlib|shutil|glob)\.
    | torch\.(?:(?:jit|onnx|compiler)\.is_|Size|device|[fi]info|save|_check|_assert)
    | torch\.(?:(?:cuda\.)?amp\.)?autocast$""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Behaviour:
    """`parameters` name the positions, and `written` are those that are always written.

    With `sharing`, the result shares the memory of the first argument, or of each. A result that
    `is_blank` exists to be written into, and an operator that `fills` ignores what was there.
    """

    stem: str
    parameters: tuple[str, ...]
    written: tuple[int, ...]
    sharing: Sharing | None
    shares_all: bool
    escapes: bool
    reads: bool
    has_gradient: bool
    is_blank: bool
    fills: bool


def stops_gradients(name: str) -> bool:
    """Whether a context manager or decorator is torch's `no_grad` or its kin, or named so."""
    return name.endswith(("no_grad", "inference_mode", "set_grad_enabled"))


def keeps_nothing(name: str) -> bool:
    """Whether a function of Python or torch writes no argument, and returns none."""
    return _KEEP_NOTHING.match(name) is not None


@cache
def function(name: str) -> Behaviour | None:
    """The behaviour of one of torch's functions, such as "torch.relu", if it is known."""
    if name.startswith("torch.nn.init.") and name.endswith("_"):
        return _behaviour(name, (), is_in_place=True)
    if name in ("torch.nn.Parameter", "torch.nn.Buffer"):
        return _behaviour(name, ())
    if library.kind(name) != "function":
        return None
    signatures = library.signatures(name)
    while isinstance(signatures, library.Choice):
        signatures = signatures.if_false
    return _behaviour(name, signatures, is_in_place=name.endswith("_"))


@cache
def method(name: str) -> Behaviour | None:
    """The behaviour of a method of tensors, or of an attribute that is a view, such as `T`."""
    overloads = tuple(s for s in schemas(f"aten::{name}") if _takes_tensor(s))
    if overloads or stem(name) in _PYTHON_METHODS or library.tensor_attribute(name) == TENSOR:
        return _behaviour(name, overloads, is_in_place=name.endswith("_"))
    return None


@cache
def layer(name: str) -> Behaviour:
    """The behaviour of calling one of torch's layers, `inplace` and `STATISTICS` aside."""
    sharing = "view" if stem(name) == "unflatten" else _sharing(stem(name), ())
    return _described(stem(name), ("input",), (), None if sharing in NOT_CONTIGUOUS else sharing)


def _takes_tensor(schema: Schema) -> bool:
    return any(TENSOR in alternatives(argument.type) for argument in schema.arguments[:1])


def _behaviour(name: str, overloads: tuple[Schema, ...], is_in_place: bool = False) -> Behaviour:
    key = stem(name)
    overloads = tuple(filter(_takes_tensor, overloads)) or overloads
    listed = [[a for a in schema.arguments if not a.keyword_only] for schema in overloads]
    parameters = tuple(argument.name for argument in max(listed, key=len, default=[]))
    written = {0} if is_in_place and not name.endswith("__") else set()
    for arguments in listed:
        for position, argument in enumerate(arguments):
            is_marked = any(mark.is_written for mark in argument.marks)
            if is_marked or argument.name in _UNMARKED_WRITES.get(key, ()):
                written.add(position)
    sharing = None if 0 in written else _sharing(key, overloads)
    if name.endswith(_NO_WRITES):
        written, sharing = set(), "detach" if key == "detach" else "view"
    elif name in ("torch.tensor", "torch.nn.functional.unfold"):
        sharing = None  # only their namesakes, `torch.Tensor` and `Tensor.unfold`, share
    escapes = any(m.escapes for arguments in listed for a in arguments for m in a.marks)
    return _described(key, parameters, tuple(sorted(written)), sharing, escapes)


def _sharing(key: str, overloads: tuple[Schema, ...]) -> Sharing | None:
    marks = (mark for schema in overloads for result in schema.results for mark in result.marks)
    marked: Sharing | None = "view" if any(not mark.is_written for mark in marks) else None
    return next((sharing for sharing, stems in _SHARING.items() if key in stems), marked)


def _described(
    key: str,
    parameters: tuple[str, ...],
    written: tuple[int, ...],
    sharing: Sharing | None,
    escapes: bool = False,
) -> Behaviour:
    return Behaviour(
        stem=key,
        parameters=parameters,
        written=written,
        sharing=sharing,
        shares_all=key in _SHARE_EVERY_ARGUMENT,
        escapes=escapes,
        reads=key not in _READ_NO_ELEMENTS,
        has_gradient=key not in _NO_GRADIENT,
        is_blank=key in _BLANK or key == "clone",
        fills=key in _FILLS,
    )


def is_layer_known(name: str) -> bool:
    """Whether `layer` tells all that a class does. Wrappers and containers call other modules."""
    wrappers = ("Module", "Container", "DataParallel", "ModuleList", "ModuleDict", "Sequential")
    return name.startswith("torch.nn.") and name.removeprefix("torch.nn.") not in wrappers
