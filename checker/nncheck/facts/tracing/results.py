"""As much of an operation's result as tracing needs, by the last name of the operation."""

from nncheck.facts import wiring


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


TESTS = wiring.COMPARISONS | _names(
    "bool isnan isinf isfinite isclose isin isneginf isposinf logical_xor greater less any all"
)
"""These give bools."""
POSITIONS = _names(
    "long int short byte argmax argmin argsort nonzero argwhere randint randperm bucketize "
    "searchsorted multinomial count_nonzero bincount one_hot LongTensor IntTensor"
)
"""These give whole numbers."""
FRACTIONS = wiring.FLOAT_RESULTS | _names(
    "double half bfloat16 mean std var norm rand randn linspace zeros ones empty eye log_softmax "
    "FloatTensor Tensor"
)
"""These give floats, unless they are given a dtype."""
REDUCTIONS = _names(
    "sum mean prod max min amax amin any all norm std var median argmax argmin count_nonzero nansum"
)
"""Without `dim`, or a second tensor, these give one element."""
VECTORS = _names("arange linspace randperm masked_select bincount")
"""These give one axis."""
CONVERSIONS = wiring.CONVERSIONS | _names("contiguous detach clone data")
"""These give the values of their first argument, in its shape."""
VIEWS = _names("view reshape permute transpose t T squeeze unsqueeze narrow select detach data")
"""A write to their result changes their first argument."""
SAME_SHAPE = (
    CONVERSIONS
    | wiring.ELEMENTWISE
    | (wiring.POINTWISE - {"pad"})
    | (TESTS - REDUCTIONS)
    | _names("masked_fill sort argsort flip nan_to_num sign clamp_min clamp_max normalize")
)
SAME_DTYPE = (
    wiring.RESHAPES
    | _names("cat stack roll triu tril pad gather index_select masked_select unique max min")
    | _names("cpu cuda to unbind split chunk")
)
ROW_BY_ROW = _names("linear matmul @ mm bmm embedding one_hot pad interpolate cat concat cdist")
"""These keep the first axis of their first argument."""
OF_LISTS = wiring.JOINING | _names("einsum meshgrid block_diag broadcast_tensors pad_sequence")
"""Their first argument need not be a tensor."""
BLANKS = _names("zeros_like ones_like empty_like full_like rand_like randn_like")
"""These, and the methods that start with `new`, take nothing but its form from their argument."""
SIZED_BY_FIRST = _names(
    "zeros ones empty rand randn full arange randperm new_zeros new_ones new_empty new_full"
)
"""The first number that these get is the size of their result's first axis."""
TAKES_ANY_SIZE = SIZED_BY_FIRST | _names("view reshape expand repeat")
"""These work with a dynamic size in any place."""
TAKE_MASK = {"masked_fill": 1, "masked_select": 1, "masked_scatter": 1, "~": 0, "any": 0, "all": 0}
"""The position of an argument that is a mask, if it is a tensor."""
UNTYPED = _names("eq ne where unique new new_tensor as_subclass cfloat cdouble asarray")
"""These give tensors, though TorchScript's schemas do not settle that."""
