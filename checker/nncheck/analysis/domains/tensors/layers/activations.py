"""Activations, dropout, and other layers that keep the sizes of their input."""

from nncheck.analysis.domains.tensors.layers.forms import (
    ALSO_IN_TORCH,
    Attributes,
    Read,
    Signature,
    shared,
    stores,
)
from nncheck.analysis.domains.tensors.layers.inputs import (
    channels_of,
    elements,
    floats,
    ranked,
    require_axis,
    require_floats,
)
from nncheck.analysis.domains.tensors.layers.settings import (
    counted,
    require_among,
    require_probability,
)
from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import weight
from nncheck.analysis.domains.tensors.table import constructors, functional, layers
from nncheck.analysis.domains.tensors.use import Received, Use

_PLAIN = "Sigmoid Tanh Tanhshrink Softsign LogSigmoid"
_IN_PLACE = "ReLU ReLU6 SELU SiLU Mish Hardsigmoid Hardswish"
_DROPOUTS = "Dropout Dropout1d Dropout2d Dropout3d AlphaDropout FeatureAlphaDropout"
_SOFTMAXES = "Softmax Softmin LogSoftmax"
_DROPOUT = Signature(p=0.5, inplace=False)

stores(f"{_PLAIN} Identity Softmax2d")
stores(_IN_PLACE, inplace=False)
stores("ELU CELU", alpha=1.0, inplace=False)
stores("LeakyReLU", negative_slope=0.01, inplace=False)
stores("RReLU", lower=1 / 8, upper=1 / 3, inplace=False)
stores("Hardtanh", min_val=-1.0, max_val=1.0, inplace=False)
stores("Hardshrink Softshrink", lambd=0.5)
stores("Softplus", beta=1.0, threshold=20.0)
stores("Threshold", "threshold value", inplace=False)
stores("GELU", approximate="none")
stores("GLU", dim=-1)
stores(_SOFTMAXES, dim=None)


@layers("Identity")
def _identity(use: Use) -> Result:
    return use(0, "input").value


@layers(f"{_PLAIN} {_IN_PLACE} ELU CELU LeakyReLU RReLU Hardshrink Softshrink Softplus")
@layers("Hardtanh Threshold")
@functional(
    "sigmoid tanh tanhshrink softsign logsigmoid relu relu6 selu silu mish hardsigmoid hardswish "
    "elu celu leaky_relu rrelu hardshrink softshrink softplus hardtanh threshold"
)
def _activation(use: Use) -> Result:
    return floats(use(0, "input").tensor)


@shared("GELU", "gelu", Signature(approximate="none"))
def _gelu(use: Use, read: Read) -> Result:
    require_among(use, read("approximate"), "approximate", ("none", "tanh"))
    return _activation(use)


@constructors("PReLU")
def _build_prelu(use: Use) -> Attributes:
    count = counted(use, use(0, "num_parameters", 1), "num_parameters")
    return {"num_parameters": count, "init": use(1, "init", 0.25).value, "weight": weight(count)}


@shared("PReLU", "prelu", Signature("weight"), ALSO_IN_TORCH)
def _prelu(use: Use, read: Read) -> Result:
    tensor, slopes = use(0, "input").tensor, elements(read("weight").tensor)
    if isinstance(slopes, int) and slopes != 1:
        use.takes(slopes, tensor, channels_of(use, tensor), "channels", "num_parameters")
    return floats(tensor)


@shared("GLU", "glu", Signature(dim=-1))
def _gated(use: Use, read: Read) -> Result:
    tensor, axis = use(0, "input").tensor, read("dim").integer
    count = -axis if axis < 0 and tensor.lead else -use.axis(tensor, axis) + len(tensor.sizes)
    size, *after = use.last(tensor, max(count, 1))
    template = "{it} halves axis {}, which has the odd size {}"
    use.divides(2, size, template, axis, Received(tensor, size))
    return floats(tensor.ending(count, [size // 2, *after]))


@shared(_SOFTMAXES, "softmax softmin log_softmax", Signature(dim=None))
def _softmax(use: Use, read: Read) -> Result:
    tensor, asked = use(0, "input").tensor, use(3, "dtype", None)
    require_axis(use, tensor, read("dim"))
    result = tensor.cast(asked.dtype(tensor.dtype))
    require_floats(use, result)
    return result


@layers("Softmax2d")
def _softmax_of_channels(use: Use) -> Result:
    ranked(use, tensor := use(0, "input").tensor, 4, 3)
    return floats(tensor)


@functional("gumbel_softmax")
def _gumbel(use: Use) -> Result:
    require_axis(use, tensor := use(0, "logits").tensor, use(4, "dim", -1))
    return floats(tensor)


@constructors(_DROPOUTS)
def _build_dropout(use: Use) -> Attributes:
    require_probability(use, use(0, "p", 0.5), "p")
    return _DROPOUT.stored(use)


@shared(
    _DROPOUTS, "dropout dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout", _DROPOUT
)
def _dropout(use: Use, read: Read) -> Result:
    tensor = use(0, "input").tensor
    if use.layer is None:
        require_probability(use, read("p"), "p")
    if use.name.endswith("1d") and tensor.lead is None:
        use.sizes(tensor, 3, 2)
    return floats(tensor)
