"""The tensor operations that export or compile cannot trace for some values or sizes.

The keys are last names, which a function, its functional form and its method share.
"""

from collections.abc import Iterable

from nncheck.facts.tracing.cases import Along, Builder, Case, Parameter
from nncheck.facts.tracing.rows import Row

_SIZED = Row("fine", "splits", "sized")

SIZED_BY_DATA: dict[str, Case] = {
    **dict.fromkeys(
        ("nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"),
        Case(_SIZED),
    ),
    "where": Case(_SIZED, {Parameter("input", 1): "absent"}),
    "repeat_interleave": Case(
        _SIZED, {Parameter("repeats", 1): "tensor", Parameter("output_size", None): "absent"}
    ),
    "one_hot": Case(Row("refused", "refused", "one_hot"), {Parameter("num_classes", 1): "absent"}),
}
"""The size of the result depends on a tensor's values."""

READS: dict[str, Row] = {
    **dict.fromkeys(("equal", "allclose"), Row("refused", "refused", "compare")),
    **dict.fromkeys(
        ("is_nonzero", "assert_close", "cov", "corrcoef", "ctc_loss", "lstsq"),
        Row("refused", "refused", "reads"),
    ),
}
"""These look at the values of their tensors while they are traced."""


def _parameters(row: Row, *listed: tuple[str, str]) -> dict[str, dict[Parameter, Row]]:
    """From pairs such as ("tril triu", "diagonal:1"). A keyword-only parameter has no colon."""
    return {
        name: dict.fromkeys(_parse(parameters.split()), row)
        for names, parameters in listed
        for name in names.split()
    }


def _parse(parameters: list[str]) -> Iterable[Parameter]:
    for parameter in parameters:
        name, _, position = parameter.partition(":")
        yield Parameter(name, int(position) if position else None)


# Most of these have the type `int` or `float` in torch's schemas, where sizes have `SymInt`.
_PLAIN_NUMBERS = (
    ("chunk", "chunks:1"),
    ("unfold", "kernel_size:1 size:2"),
    ("diagonal", "offset:1"),
    ("linspace", "steps:2"),
    ("triu_indices tril_indices", "row:0"),
    ("hann_window", "window_length:0"),
    ("fftfreq", "n:0"),
    ("one_hot", "num_classes:1"),
    ("interpolate", "scale_factor:2"),
    ("avg_pool1d avg_pool2d max_pool1d max_pool2d", "kernel_size:1"),
    ("adaptive_avg_pool1d adaptive_max_pool2d", "output_size:1"),
    ("scaled_dot_product_attention", "scale"),
)

NEEDS_NUMBER = _parameters(
    Row("refused", "refused", "number"),
    *_PLAIN_NUMBERS,
    ("arange", "step:2"),
    ("adaptive_avg_pool2d", "output_size:1"),
    ("conv1d conv2d", "stride:3 padding:4"),
    ("fft rfft irfft", "n:1"),
    ("dropout", "p:1"),
    ("uniform_", "to:2"),
    ("normal_", "std:2"),
    ("pad", "value:3"),
    ("nan_to_num", "nan:1"),
    ("smooth_l1_loss", "beta:5"),
    ("cross_entropy", "label_smoothing:7"),
)
"""Parameters that refuse a number read from a tensor, or a 0-d tensor, alone or in a list.

A tensor made from a constant is no trouble, and `torch._check` on the number can lift a row.
"""

NEEDS_ONE_NUMBER = _parameters(
    Row("refused", "refused", "number"),
    ("split", "split_size:1 split_size_or_sections:1"),
    ("tensor_split", "sections:1"),
)
"""Parameters that refuse one such number or tensor, but take a list of them."""

REFUSES_TENSOR = {
    **_parameters(
        Row("fine", "refused", "scalar"),
        ("select", "index:2"),
        ("kthvalue", "k:1"),
        ("randint", "high:1"),
        ("arange", "end:1"),
        ("roll", "shifts:1"),
        ("tril triu", "diagonal:1"),
        ("pad", "pad:1"),
        ("full_like", "fill_value:1"),
        ("new_full", "fill_value:2"),
    ),
    **_parameters(Row("refused", "refused", "scalar"), ("narrow", "start:2")),
}
"""Parameters that take `t.item()`, but refuse the 0-d tensor `t`, alone or in a list.

They take the tensor too once its value has been read, by `item` or as a size.
"""

_NEEDS_SIZE = Row("refused", "refused", "size")

NEEDS_SIZE: dict[str, Row] = dict.fromkeys(
    (
        *("roll", "logsumexp", "cummax", "cdist", "batch_norm", "group_norm", "instance_norm"),
        *("BatchNorm1d", "BatchNorm2d", "GroupNorm", "InstanceNorm1d", "InstanceNorm2d"),
    ),
    _NEEDS_SIZE,
)
"""These refuse an input whose first size depends on data, whichever axis they work along.

`torch._check` on that size can lift this.
"""

NEEDS_AXIS: dict[str, Along] = {
    "unbind": Along(Case(_NEEDS_SIZE), Parameter("dim", 1), 0),
    "chunk": Along(Case(_NEEDS_SIZE), Parameter("dim", 2), 0),
    "diff": Along(Case(_NEEDS_SIZE), Parameter("dim", 2), -1),
    **{
        name: Along(Case(_NEEDS_SIZE, {Parameter(count, 1): "int"}), Parameter("dim", 2), 0)
        for name, count in (("split", "split_size"), ("tensor_split", "sections"))
    },
}
"""These refuse to work along an axis whose size depends on data."""

_FIXED = Row("fixed", "recompiles", "fixed")

FIXES_SIZE = _parameters(
    _FIXED, *_PLAIN_NUMBERS, ("affine_grid", "size:1"), ("group_norm", "num_groups:1")
)
"""Parameters that fix a dynamic size which they are given, alone or in a list."""

FIXES_AXIS: dict[str, Along] = {
    "unbind": Along(Case(_FIXED), Parameter("dim", 1), 0),
    "split": Along(Case(_FIXED, {Parameter("split_size", 1): "int"}), Parameter("dim", 2), 0),
}
"""These fix a dynamic axis that they work along, unless `split`'s size is dynamic too."""

_NO_TENSORS = Row("refused", "refused", "stack")
_NO_TENSORS_IN_EXPORT = Row("refused", "fine", "stack")
_NO_NUMBERS = Row("refused", "refused", "builder")
_NO_SIZES = Row("fixed", "recompiles", "builder")

BUILDERS: dict[str, Builder] = {
    "tensor": Builder(_NO_TENSORS_IN_EXPORT, None, None),
    "new_tensor": Builder(
        _NO_TENSORS_IN_EXPORT, Row("refused", "fine", "builder"), Row("fixed", "fine", "builder")
    ),
    "LongTensor": Builder(_NO_TENSORS_IN_EXPORT, _NO_NUMBERS, _NO_SIZES),
    **dict.fromkeys(
        ("as_tensor", "Tensor", "FloatTensor"), Builder(_NO_TENSORS, _NO_NUMBERS, _NO_SIZES)
    ),
}
"""Functions that make a tensor from a list or a tuple."""
