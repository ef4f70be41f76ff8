"""Transformers, their stacks and their layers. What their parts hold is under dotted names."""

from nncheck.analysis.domains.tensors.layers.attention import Heads, attended, checked
from nncheck.analysis.domains.tensors.layers.forms import Attributes, Read, Signature, as_layer
from nncheck.analysis.domains.tensors.layers.inputs import take_rank
from nncheck.analysis.domains.tensors.layers.settings import (
    amount,
    counted,
    is_set,
    require_among,
    require_probability,
    share,
)
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape, weight
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.table import constructors, functions, layers
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.names.scopes import External
from nncheck.analysis.python.operations import truth
from nncheck.analysis.python.values import Object, Value

_FIRST: dict[str, Value] = {"dim_feedforward": 2048, "dropout": 0.1, "activation": "relu"}
_LAST: dict[str, Value] = {
    "layer_norm_eps": 1e-5, "batch_first": False, "norm_first": False, "bias": True,
}  # fmt: skip
_LAYER = Signature("d_model nhead", **_FIRST, **_LAST)
_WHOLE = Signature(
    d_model=512,
    nhead=8,
    num_encoder_layers=6,
    num_decoder_layers=6,
    **_FIRST,
    custom_encoder=None,
    custom_decoder=None,
    **_LAST,
)
_SETTINGS = ("self_attn.embed_dim", "self_attn.num_heads", "self_attn.batch_first")
_REPLACED = ("self_attn", "multihead_attn", "layers", "encoder", "decoder")
"""A layer has these only where its user has put other modules in their place."""
_ENCODING = Signature("src", src_mask=None, src_key_padding_mask=None, is_causal=None)
_DECODING = Signature(
    "tgt memory",
    tgt_mask=None,
    memory_mask=None,
    tgt_key_padding_mask=None,
    memory_key_padding_mask=None,
    tgt_is_causal=None,
    memory_is_causal=None,
)
_BOTH = Signature(
    "src tgt",
    src_mask=None,
    tgt_mask=None,
    memory_mask=None,
    src_key_padding_mask=None,
    tgt_key_padding_mask=None,
    memory_key_padding_mask=None,
    src_is_causal=None,
    tgt_is_causal=None,
    memory_is_causal=None,
)


@constructors("TransformerEncoderLayer TransformerDecoderLayer")
def _build_layer(use: Use) -> Attributes:
    read = _LAYER.reader(use)
    return _settings(use, read) | {
        "norm_first": read("norm_first").value,
        "parts.weights": weight(_layer_weights(read, "Decoder" in use.name)),
    }


def _settings(use: Use, read: Read) -> Attributes:
    width, heads = (counted(use, read(name), name, 1) for name in ("d_model", "nhead"))
    share(use, width, "d_model", heads, "nhead")
    require_probability(use, read("dropout"), "dropout")
    require_among(use, read("activation"), "activation", ("relu", "gelu"))
    return dict(zip(_SETTINGS, (width, heads, read("batch_first").value), strict=True))


def _biases(read: Read) -> Size:
    return unknown() if (has_bias := truth(read("bias").value)) is None else int(has_bias)


def _layer_weights(read: Read, is_decoder: bool) -> Size:
    """The number of them: for attention, for the two linear layers, and for the norms."""
    width, inner, attentions = (
        amount(read("d_model")),
        amount(read("dim_feedforward")),
        1 + is_decoder,
    )
    plain = 4 * attentions * width + 2 * inner + attentions + 1
    return width * plain + _biases(read) * (width * (5 * attentions + 2) + inner)


@constructors("TransformerEncoder TransformerDecoder")
def _build_stack(use: Use) -> Attributes:
    layer, depth = use(0, f"{use.name[-7:].lower()}_layer").value, amount(use(1, "num_layers"))
    own: Attributes = {"num_layers": depth, "norm": use(2, "norm", None).value}
    is_plain = isinstance(layer, Object) and layer.cls == External(f"torch.nn.{use.name}Layer")
    if not (is_plain and isinstance(layer, Object) and _SETTINGS[0] in layer.members.entries):
        return own | {"parts.weights": weight(unknown())}
    held = layer.members.entries
    is_changed = any(isinstance(value, Object) for value in held.values())
    count = unknown() if is_changed else Given(use, held["parts.weights"]).tensor.sizes[0]
    return own | {name: held[name] for name in _SETTINGS} | {"parts.weights": weight(depth, count)}


@constructors("Transformer")
def _build_whole(use: Use) -> Attributes:
    read = _WHOLE.reader(use)
    own: Attributes = {name: read(name).value for name in ("d_model", "nhead", "batch_first")}
    if any(read(name).value is not None for name in ("custom_encoder", "custom_decoder")):
        return own | {"parts.weights": weight(unknown())}
    count = 2 * amount(read("d_model")) * (1 + _biases(read))
    for is_decoder, name in ((False, "num_encoder_layers"), (True, "num_decoder_layers")):
        count += amount(read(name)) * _layer_weights(read, is_decoder)
    return own | _settings(use, read) | {"parts.weights": weight(count)}


def _heads(use: Use) -> Heads:
    if any(name in use.layer.members.entries for name in _REPLACED if use.layer):
        raise UnknownError
    width, number, batch_first = map(use.own, _SETTINGS)
    return Heads(number.size, (width.size,) * 3, is_set(use, batch_first), ("d_model",) * 3)


def _attended(use: Use, read: Read, query: Shape, keys: Shape, prefix: str) -> Shape:
    mask = checked(read(f"{prefix}_mask"), read(f"{prefix}_is_causal"), read("is_causal"))
    padding = read(f"{prefix}_key_padding_mask")
    return attended(use, _heads(use), (query, keys, keys), padding, mask)[0]


def _decoded(use: Use, read: Read, memory: Shape) -> Shape:
    target = read("tgt").tensor
    take_rank(use, target, memory, 2)
    return _attended(use, read, _attended(use, read, target, target, "tgt"), memory, "memory")


@layers("TransformerEncoderLayer TransformerEncoder TransformerDecoderLayer TransformerDecoder")
def _run(use: Use) -> Result:
    if "Decoder" in use.name:
        result = _decoded(use, _DECODING.reader(use), use(1, "memory").tensor)
    else:
        source, read = use(0, "src").tensor, _ENCODING.reader(use)
        mask = use(1, "src_mask" if use.name.endswith("Layer") else "mask", None)
        result = _attended(
            use, lambda n: mask if n == "src_mask" else read(n), source, source, "src"
        )
    if use.name.endswith("Layer") or (norm := use.own("norm").value) is None:
        return result
    return as_layer(use, norm, result)


@layers("Transformer")
def _run_whole(use: Use) -> Result:
    read, source = _BOTH.reader(use), use(0, "src").tensor
    take_rank(use, source, read("tgt").tensor, 2)
    return _decoded(use, read, _attended(use, read, source, source, "src"))


@layers("Transformer.generate_square_subsequent_mask")
@functions("torch.nn.Transformer", "generate_square_subsequent_mask")
def _causal_mask(use: Use) -> Result:
    return Shape([amount(use(0, "sz"))] * 2)
