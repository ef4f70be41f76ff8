"""The calls and layers that export or compile cannot trace, by their dotted public names.

A name that is not here is traced, or unknown. A matching case in `CALLS_WHEN` overrides `CALLS`.
A method's receiver is a traced tensor: export leaves a plain attribute a real one.
"""

from nncheck.facts.tracing.cases import Case, Parameter
from nncheck.facts.tracing.rows import Outcome, Row


def _rows(owner: str, names: str, export: Outcome, compile: Outcome, topic: str) -> dict[str, Row]:
    return {f"{owner}.{name}": Row(export, compile, topic) for name in names.split()}


def _breaks(owner: str, names: str, topic: str) -> dict[str, Row]:
    """Export runs these while it traces, and compile refuses them."""
    return _rows(owner, names, "fine", "refused", topic)


_LOG = "debug info warning error exception critical log"
_CLOCKS = "time time_ns perf_counter monotonic"
_PYTHON_DRAWS = "random choice choices sample shuffle gauss normalvariate betavariate"
_NUMPY_DRAWS = "choice permutation beta binomial exponential poisson standard_normal default_rng"
_NUMPY_SIZES = {
    "rand": Parameter("d0", 0),
    "randn": Parameter("d0", 0),
    "random": Parameter("size", 0),
    "random_sample": Parameter("size", 0),
    "uniform": Parameter("size", 2),
    "normal": Parameter("size", 2),
    "randint": Parameter("size", 2),
}
_NUMPY_GAPS = (
    "interp digitize isin setdiff1d intersect1d union1d delete insert unravel_index "
    "ravel_multi_index argpartition lexsort ix_ nanmean nansum nanmax nanmin polyfit polyval "
    "apply_along_axis fromiter frombuffer asanyarray errstate"
)

CALLS: dict[str, Row] = {
    **_breaks("builtins", "print", "print"),
    **_breaks("pprint", "pprint", "print"),
    **_breaks("sys.stdout", "write flush", "print"),
    **_breaks("sys.stderr", "write", "print"),
    **_breaks("logging", f"{_LOG} getLogger", "log"),
    **_breaks("logging.Logger", f"{_LOG} warn isEnabledFor", "log"),
    **_breaks("warnings", "warn simplefilter filterwarnings", "warn"),
    **_breaks("builtins", "open", "file"),
    **_breaks("os", "listdir makedirs", "file"),
    **_breaks("os.path", "exists isfile isdir", "file"),
    **_breaks("torch", "save", "file"),
    **_rows("torch", "load", "refused", "refused", "file"),
    **_rows("time", _CLOCKS, "frozen", "refused", "clock"),
    **_rows("datetime.datetime", "now", "frozen", "refused", "clock"),
    **_breaks("time", "sleep", "foreign"),
    **_breaks("gc", "collect", "foreign"),
    **_breaks("json", "dumps loads", "foreign"),
    **_breaks("pickle", "dumps loads", "foreign"),
    **_breaks("hashlib", "md5 sha256", "foreign"),
    **_breaks("inspect", "stack currentframe", "foreign"),
    **_breaks("numpy", _NUMPY_GAPS, "numpy-gap"),
    **_rows("random", _PYTHON_DRAWS, "frozen", "refused", "random"),
    **_rows("random", "uniform randint randrange", "frozen", "fine", "random"),
    **_rows("numpy.random", _NUMPY_DRAWS, "frozen", "refused", "random"),
    **_rows("numpy.random", " ".join([*_NUMPY_SIZES, "shuffle"]), "frozen", "fine", "random"),
    **_breaks("random", "seed", "seed"),
    **_breaks("torch", "manual_seed initial_seed Generator get_rng_state set_rng_state", "seed"),
    **_breaks("torch.random", "manual_seed get_rng_state set_rng_state fork_rng", "seed"),
    **_breaks("torch.cuda", "manual_seed manual_seed_all", "seed"),
    **_breaks("torch.Generator", "manual_seed", "seed"),
    **_breaks("torch", "is_inference_mode_enabled get_default_device get_num_threads", "setting"),
    **_breaks("torch.cuda", "device_count memory_allocated max_memory_allocated", "setting"),
    **_breaks("torch.backends.mps", "is_available", "setting"),
    **_breaks("torch.autograd", "detect_anomaly set_detect_anomaly", "context"),
    **_breaks("torch.backends", "cudnn.flags cuda.sdp_kernel", "context"),
    **_breaks("torch.cuda", "device_of", "context"),
    **_breaks("torch._dynamo", "graph_break", "asked"),
    **_breaks("torch.autograd", "grad backward", "gradient"),
    **_breaks("torch.autograd.functional", "jacobian hessian vjp", "gradient"),
    **_breaks("torch.Tensor", "backward retain_grad", "gradient"),
    **_breaks("torch.autograd", "Variable", "variable"),
    **_breaks("torch.nn.Module", "register_forward_hook register_forward_pre_hook", "setup"),
    **_breaks("torch.nn.Module", "register_full_backward_hook load_state_dict", "setup"),
    **_rows("torch.nn.init", "trunc_normal_", "refused", "refused", "reads"),
    **_breaks("torch.Tensor", "resize_ resize_as_", "resize"),
    **_breaks("torch.Tensor", "random_", "random_"),
    **_breaks("torch.Tensor", "storage", "memory"),
    **_rows("torch.Tensor", "data_ptr", "refused", "fine", "memory"),
    **_rows("torch.Tensor", "share_memory_ apply_", "refused", "refused", "memory"),
    **_breaks("torch.Tensor", "to_sparse to_sparse_csr", "sparse"),
    **_rows("torch.nested", "nested_tensor", "refused", "fine", "nested"),
    **_breaks("torch", "sparse_coo_tensor", "sparse"),
    **_breaks("torch.nn.utils.rnn", "pack_padded_sequence pack_sequence", "packed"),
    **_rows("torch.nn.utils.rnn", "pad_packed_sequence", "refused", "refused", "packed"),
}

_FACTORIES = "tensor zeros ones empty full rand randn eye arange zeros_like ones_like randn_like"
_VALIDATE_AT = {
    **dict.fromkeys(("Exponential", "Dirichlet", "Poisson"), 1),
    **dict.fromkeys(("Normal", "LogNormal", "Laplace", "Uniform", "Beta", "Gamma"), 2),
    **dict.fromkeys(("Bernoulli", "Categorical", "OneHotCategorical"), 2),
    "MultivariateNormal": 4,
}
_NEW_PARAMETER = Row("fine", "refused", "parameter")
_VARIANCE = Case(Row("refused", "refused", "variance"), {Parameter("var", 2): "tensor"})

CALLS_WHEN: dict[str, Case] = {
    "copy.deepcopy": Case(Row("refused", "refused", "copy"), {Parameter("x", 0): "tensor"}),
    "torch.save": Case(Row("refused", "refused", "file"), {Parameter("obj", 0): "tensor"}),
    "torch.nn.Parameter": Case(_NEW_PARAMETER, {Parameter("data", 0): "computed"}),
    "torch.nn.functional.gaussian_nll_loss": _VARIANCE,
    **{
        f"numpy.random.{name}": Case(Row("frozen", "refused", "random"), {size: "absent"})
        for name, size in _NUMPY_SIZES.items()
    },
    **{
        f"torch.{name}": Case(
            Row("fine", "refused", "gradient"), {Parameter("requires_grad", None): "true"}
        )
        for name in _FACTORIES.split()
    },
    **{
        f"torch.distributions.{name}": Case(
            Row("refused", "fine", "validation"), {Parameter("validate_args", at): "not false"}
        )
        for name, at in _VALIDATE_AT.items()
    },
}
"""A distribution's case needs a tensor among its arguments, other than a constant of one number.

`Distribution.set_default_validate_args(False)` lifts it. The first `torch.compile` calls that.
"""

KEYWORDS: dict[str, Row] = {"generator": Row("fine", "refused", "seed")}
"""Any of torch's functions or tensor methods, when this keyword is given and is not None."""

ON_PARAMETERS: dict[str, Row] = _rows(
    "torch.nn.Module", "to cpu float double half bfloat16 type", "refused", "fine", "move"
)
"""Methods of a module that has parameters. Compile accepts them as long as they change nothing."""

LAYERS: dict[str, Row] = {
    **_breaks("torch.nn", "RNN LSTM GRU", "recurrent"),
    **_rows("torch.nn", "CTCLoss AdaptiveLogSoftmaxWithLoss", "refused", "refused", "reads"),
}
"""Calls of layers. Compile refuses every other use of a recurrent layer too."""


def _causal(mask: Parameter, flag: Parameter) -> Case:
    return Case(Row("refused", "refused", "causal"), {mask: "matrix", flag: "absent"})


LAYERS_WHEN: dict[str, tuple[Case, ...]] = {
    "torch.nn.GaussianNLLLoss": (_VARIANCE,),
    "torch.nn.TransformerEncoder": (_causal(Parameter("mask", 1), Parameter("is_causal", 3)),),
    "torch.nn.TransformerDecoder": (
        _causal(Parameter("tgt_mask", 2), Parameter("tgt_is_causal", 6)),
    ),
    "torch.nn.Transformer": (
        _causal(Parameter("src_mask", 2), Parameter("src_is_causal", 8)),
        _causal(Parameter("tgt_mask", 3), Parameter("tgt_is_causal", 9)),
    ),
}

_WITH_WEIGHTS = (
    "Linear Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d "
    "Embedding PReLU MultiheadAttention LSTM GRU LSTMCell GRUCell"
)

BUILT_IN_FORWARD: dict[str, Case] = {
    **{f"torch.nn.{name}": Case(_NEW_PARAMETER) for name in _WITH_WEIGHTS.split()},
    **{
        f"torch.nn.{name}": Case(_NEW_PARAMETER, {Parameter("affine", 3): "not false"})
        for name in ("BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "GroupNorm")
    },
    **{
        f"torch.nn.{name}": Case(_NEW_PARAMETER, {Parameter("elementwise_affine", 2): "not false"})
        for name in ("LayerNorm", "RMSNorm")
    },
}
"""Constructors of layers. Compile refuses those that make parameters, and traces the others."""
