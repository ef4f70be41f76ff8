"""Attention."""

from typing import NamedTuple

from nncheck.analysis.domains.tensors import solving
from nncheck.analysis.domains.tensors.layers.forms import Attributes, Signature
from nncheck.analysis.domains.tensors.layers.inputs import (
    present,
    ranked,
    require_floats,
    require_sizes,
    take_rank,
    trailing,
)
from nncheck.analysis.domains.tensors.layers.settings import (
    amount,
    counted,
    is_absent,
    is_set,
    optional,
    share,
)
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape, is_floating, weight
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.table import constructors, functional, layers
from nncheck.analysis.domains.tensors.use import Given, Received, UnknownError, Use
from nncheck.analysis.python.operations import truth
from nncheck.types import ANY

_UNPAIRED = "{it} takes a value for each key, but gets sizes {} and {}"
_LAYER = Signature(
    "embed_dim num_heads",
    dropout=0.0,
    bias=True,
    add_bias_kv=False,
    add_zero_attn=False,
    kdim=None,
    vdim=None,
    batch_first=False,
)


class Heads(NamedTuple):
    """`widths` are those of the query, key and value, and `parameters` the ones that set them."""

    number: Size
    widths: tuple[Size, Size, Size]
    batch_first: bool | None
    parameters: tuple[str, str, str] = ("embed_dim", "kdim", "vdim")


@constructors("MultiheadAttention")
def _build(use: Use) -> Attributes:
    read = _LAYER.reader(use)
    width, heads = (counted(use, read(name), name, 1) for name in ("embed_dim", "num_heads"))
    keys, values = (width if is_absent(read(n)) else amount(read(n)) for n in ("kdim", "vdim"))
    is_packed = keys == values == width
    own: Attributes = {n: read(n).value for n in ("dropout", "add_zero_attn", "batch_first")}
    for name, size in (("q", width), ("k", keys), ("v", values)):
        own[f"{name}_proj_weight"] = None if is_packed else weight(width, size)
    own["in_proj_weight"] = weight(3 * width, width) if is_packed else None
    if not (is_packed or any(isinstance(size - width, int) for size in {keys, values} - {width})):
        own["in_proj_weight"] = ANY  # it has this one instead if they happen to be equal
    return own | {
        "embed_dim": width,
        "kdim": keys,
        "vdim": values,
        "num_heads": heads,
        "head_dim": share(use, width, "embed_dim", heads, "num_heads"),
        "in_proj_bias": optional(weight(3 * width), read("bias")),
        "out_proj.weight": weight(width, width),
        "out_proj.bias": optional(weight(width), read("bias")),
        "bias_k": optional(weight(1, 1, width), read("add_bias_kv")),
        "bias_v": optional(weight(1, 1, width), read("add_bias_kv")),
    }


@layers("MultiheadAttention")
def _layer(use: Use) -> Result:
    width, keys, values = (use.own(name).size for name in ("embed_dim", "kdim", "vdim"))
    heads = Heads(
        use.own("num_heads").size, (width, keys, values), is_set(use, use.own("batch_first"))
    )
    masks = (
        use(3, "key_padding_mask", None),
        checked(use(5, "attn_mask", None), use(7, "is_causal", None)),
    )
    flags = use(4, "need_weights", True), use(6, "average_attn_weights", True)
    return _both(use, heads, masks, flags, _added(use.own("bias_k"), use.own("add_zero_attn")))


@functional("multi_head_attention_forward")
def _function(use: Use) -> Result:
    width = amount(use(3, "embed_dim_to_check"))
    is_packed = truth(use(17, "use_separate_proj_weight", False).value) is False
    widths = (width, width, width) if is_packed else (width, unknown(), unknown())
    heads = Heads(counted(use, use(4, "num_heads"), "num_heads", 1), widths, False)
    share(use, width, "embed_dim", heads.number, "num_heads")
    if use(21, "static_k", None).value is not None:
        raise UnknownError
    masks = (
        use(14, "key_padding_mask", None),
        checked(use(16, "attn_mask", None), use(24, "is_causal", None)),
    )
    flags = use(15, "need_weights", True), use(23, "average_attn_weights", True)
    added = _added(use(7, "bias_k"), use(9, "add_zero_attn"))
    result, weights = _both(use, heads, masks, flags, added)
    return result.ending(1, [use.sizes(use(11, "out_proj_weight").tensor, 2)[0]]), weights


def checked(mask: Given, *is_causal: Given) -> Given:
    """torch may not look at a mask that it is told is causal."""
    is_read = all(truth(flag.value) is False for flag in is_causal)
    return mask if is_read else Given(mask.use, None)


def _added(bias: Given, zeros: Given) -> Size:
    """How many keys it adds to those that it is given."""
    lacks_bias, has_zeros = is_absent(bias), truth(zeros.value)
    return unknown() if lacks_bias is None or has_zeros is None else (not lacks_bias) + has_zeros


def _both(
    use: Use, heads: Heads, masks: tuple[Given, Given], flags: tuple[Given, Given], added: Size
) -> tuple[Shape, Result]:
    """The result, and the weights of attention."""
    query, key, value = (use(n, name).tensor for n, name in enumerate(("query", "key", "value")))
    result, scores = attended(use, heads, (query, key, value), *masks)
    is_wanted, is_averaged = (truth(flag.value) for flag in flags)
    if not is_wanted or is_averaged is None or scores is None:
        return result, None if is_wanted is False else Shape.unknown() if is_wanted else ANY
    *batch, queries, keys = scores
    sizes = [*batch, *[heads.number] * (not is_averaged), queries, keys + added]
    return result, Shape(sizes, result.dtype)


def attended(
    use: Use, heads: Heads, tensors: tuple[Shape, Shape, Shape], padding: Given, mask: Given
) -> tuple[Shape, tuple[Size, ...] | None]:
    """The result, and the sizes of the scores of one head if they are known."""
    query, key, value = tensors
    take_rank(use, query, present(padding), 2, more=1)
    first = next((each for each in tensors if each.lead is None), query)
    rank = len(ranked(use, first, 3, 2) or ())
    for tensor, width, name in zip(tensors, heads.widths, heads.parameters, strict=True):
        if rank:
            ranked(use, tensor, rank)
        parameter = heads.parameters[0] if width == heads.widths[0] else name
        use.takes(width, tensor, trailing(use, tensor, 1)[1][0], "features", parameter)
        require_floats(use, tensor)
    width = heads.widths[0]
    result = use.made(trailing(use, query, 1)[0].ending(1, [width]), heads.parameters[0], width)
    if any(each.lead for each in tensors) or (rank == 3 and heads.batch_first is None):
        return result, None
    for pair in zip(key.sizes[:-1], value.sizes[:-1], strict=True):
        use.equal(*pair, _UNPAIRED, key, value)
    along = int(rank == 3 and bool(heads.batch_first))
    batch: tuple[Size, ...] = ()
    if rank == 3:
        template = f"{{it}} has the batch in axis {1 - along}, where sizes {{}} and {{}} differ"
        batch = (use.equal(query.sizes[1 - along], key.sizes[1 - along], template, query, key),)
    queries, keys = query.sizes[along], key.sizes[along]
    if given := _mask(use, padding):
        require_sizes(use, given, (*batch, keys), "a padding mask")
    if (given := _mask(use, mask)) and given.lead is None:
        stacked = (heads.number * (batch[0] if batch else 1),) * (len(given.sizes) == 3)
        require_sizes(use, given, (*stacked, queries, keys), "an attention mask")
    return result, (*batch, queries, keys)


def _mask(use: Use, given: Given) -> Shape | None:
    if (mask := present(given)) and is_floating(mask.dtype) is False and mask.dtype != "bool":
        template = "{it} takes a mask that is bool or floating-point, but gets {}"
        use.refuse(template, mask.dtype, kind="dtype", hint="convert it with `.bool()`")
    return mask


@functional("scaled_dot_product_attention")
def _scaled(use: Use) -> Result:
    query, (queries, width) = trailing(use, use(0, "query").tensor, 2)
    key, (keys, compared) = trailing(use, use(1, "key").tensor, 2)
    value, (values, made) = trailing(use, use(2, "value").tensor, 2)
    template = "{it} takes queries and keys with the same number of features, but gets {} and {}"
    use.equal(width, compared, template, Received(query, width), Received(key, compared))
    may_fuse = (key.lead or len(key.sizes) == 4) and not solving.never_equal(compared, made)
    if not may_fuse:  # the fused kernel does not check this
        use.equal(keys, values, _UNPAIRED, key, value)
    for tensor in (query, key, value):
        require_floats(use, tensor)
    scores = query.ending(1, [keys])
    if truth(use(None, "enable_gqa", False).value) is False:
        scores = use.broadcast(scores, *(each.ending(2, [queries, keys]) for each in (key, value)))
    if (mask := _mask(use, use(3, "attn_mask", None))) and mask.lead is None:
        use.broadcast(scores, mask)
    result = trailing(use, scores, 2)[0].ending(2, [queries, made])
    result.maker = value.maker
    return result
