"""Snippets for the rows of the tables about calls, and near misses that both targets accept."""

from typing import NamedTuple

from nncheck.facts.tracing import calls, operators
from nncheck.facts.tracing.rows import Row
from tests.tracing_tests.oracle import Snippet

FINE = Row("fine", "fine", "")
SPLITS = Row("fine", "splits", "")
"""For a snippet whose only trouble is its `.item()` or `x[mask]`."""


class Example(NamedTuple):
    table: str
    key: str
    snippet: Snippet
    row: Row


def _each(owner, names, template, init=""):
    """The template with each dotted name in place of its `$`."""
    return {
        f"{owner}.{name}": Snippet(template.replace("$", _spelled(f"{owner}.{name}")), init)
        for name in names.split()
    }


def _spelled(name):
    spellings = {
        "builtins.": "",
        "numpy.": "np.",
        "logging.Logger.": "logger.",
        "torch.Tensor.": "(x * 2).",
        "torch.nn.Module.": "self.layer.",
        "torch.Generator.": "self.generator.",
    }
    owner = next((owner for owner in spellings if name.startswith(owner)), "")
    return spellings.get(owner, "") + name.removeprefix(owner)


_LINEAR = "self.layer = nn.Linear(6, 6)"
_GENERATOR = "self.generator = torch.Generator()"
_LEVELS = "debug info warning error exception critical"
_NUMBER = "return x * ($ % 1e6)"
_ARRAY = "return torch.from_numpy($)"
_WITH = "with $:\n    x = x * 2"
_SHUFFLE = "order = {}\n$(order)\nreturn torch.tensor(order)"
_SAVED = "self.file = io.BytesIO()\ntorch.save(torch.ones(2), self.file)\nself.file.seek(0)"
_PACKED = "self.packed = nn.utils.rnn.pack_sequence([torch.ones(3, 2)])"
_STATE = "self.state = torch.get_rng_state()"


def _number(arguments):
    return _NUMBER.replace("$", f"${arguments}")


def _array(arguments):
    return _ARRAY.replace("$", f"${arguments}")


def _with(arguments):
    return _WITH.replace("$", f"${arguments}")


_CALLS = {
    **_each("builtins", "print", "$('text')"),
    **_each("torch.nested", "nested_tensor", "return $([x, x], layout=torch.jagged).values()"),
    **_each("pprint", "pprint", "$('text')"),
    **_each("sys", "stdout.write stderr.write", "$('text')"),
    **_each("sys", "stdout.flush", "$()"),
    **_each("logging", f"{_LEVELS} getLogger", "$('text')"),
    **_each("logging.Logger", f"{_LEVELS} warn", "$('text')"),
    **_each("logging", "log Logger.log", "$(10, 'text')"),
    **_each("logging.Logger", "isEnabledFor", "$(10)"),
    **_each("warnings", "warn simplefilter filterwarnings", "$('ignore')"),
    **_each("builtins", "open", "$(os.devnull).close()"),
    **_each("os", "listdir path.exists path.isfile path.isdir", "$('.')"),
    **_each("os", "makedirs", "$('.', exist_ok=True)"),
    **_each("torch", "save", "$([1], os.devnull)"),
    **_each("torch", "load", "return $(self.file)", _SAVED),
    **_each("time", "time perf_counter monotonic", _number("() * 1e6")),
    **_each("time", "time_ns", _number("() / 1e3")),
    **_each("datetime", "datetime.now", "return x * $().microsecond"),
    **_each("time", "sleep", "$(0)"),
    **_each("gc", "collect", "$(0)"),
    **_each("json", "dumps loads", "$('1')"),
    **_each("pickle", "dumps loads", "$(b'N.')"),
    **_each("hashlib", "md5 sha256", "$(b'text')"),
    **_each("inspect", "currentframe", "$()"),
    **_each("inspect", "stack", "$(0)"),
    **_each("numpy", "nanmean nansum nanmax nanmin ix_ asanyarray", "$([1, 2])"),
    **_each("numpy", "digitize isin setdiff1d intersect1d union1d polyval", "$([1], [1, 2])"),
    **_each("numpy", "delete argpartition", "$([1, 2], 0)"),
    **_each("numpy", "insert polyfit", "$([1, 2], [0, 1], 1)"),
    **_each("numpy", "interp", "$(1, [0, 2], [0, 1])"),
    **_each("numpy", "unravel_index ravel_multi_index", "$((1, 1), (2, 2))"),
    **_each("numpy", "lexsort", "$([[2, 1]])"),
    **_each("numpy", "apply_along_axis", "$(sum, 0, [[1, 2]])"),
    **_each("numpy", "fromiter frombuffer", "$(b'text', 'uint8')"),
    **_each("numpy", "errstate", _with("(all='ignore')")),
    **_each("random", "random", "return x * $()"),
    **_each("random", "uniform gauss normalvariate betavariate", "return x * $(1, 2)"),
    **_each("random", "randint randrange", "return x * $(0, 10**9)"),
    **_each("random", "choice", "return x * $(range(10**9))"),
    **_each("random", "choices sample", "return x * $(range(10**9), k=1)[0]"),
    **_each("random", "shuffle", _SHUFFLE.format("list(range(20))")),
    **_each("numpy.random", "shuffle", _SHUFFLE.format("np.arange(20)")),
    **_each("numpy.random", "rand randn random random_sample", _array("(3)")),
    **_each("numpy.random", "permutation standard_normal", _array("(20)")),
    **_each("numpy.random", "uniform normal randint beta", _array("(1, 999, 9)")),
    **_each("numpy.random", "choice exponential poisson", _array("(999, 9)")),
    **_each("numpy.random", "binomial", _array("(999, 0.5, 9)")),
    **_each("numpy.random", "default_rng", _array("().random(3)")),
    **_each("random", "seed", "$(0)"),
    **_each("torch", "manual_seed random.manual_seed cuda.manual_seed", "$(0)"),
    **_each("torch", "cuda.manual_seed_all Generator.manual_seed", "$(0)", _GENERATOR),
    **_each("torch", "initial_seed Generator get_rng_state random.get_rng_state", "$()"),
    **_each("torch", "set_rng_state random.set_rng_state", "$(self.state)", _STATE),
    **_each("torch", "is_inference_mode_enabled get_default_device get_num_threads", "$()"),
    **_each("torch.cuda", "device_count memory_allocated max_memory_allocated", "$()"),
    **_each("torch", "backends.mps.is_available _dynamo.graph_break", "$()"),
    **_each("torch", "random.fork_rng", _with("(devices=[])")),
    **_each("torch", "autograd.detect_anomaly backends.cuda.sdp_kernel", _with("()")),
    **_each("torch", "autograd.set_detect_anomaly backends.cudnn.flags", _with("(False)")),
    **_each("torch", "cuda.device_of", _with("(x)")),
    **_each("torch.autograd", "grad", "return $(self.layer(x).sum(), self.layer.bias)", _LINEAR),
    **_each("torch.autograd", "backward", "$(self.layer(x).sum())", _LINEAR),
    **_each("torch.autograd.functional", "jacobian hessian vjp", "$(torch.sum, x[0, :1])"),
    "torch.Tensor.backward": Snippet("self.layer(x).sum().backward()", _LINEAR),
    "torch.Tensor.retain_grad": Snippet("self.layer(x).retain_grad()", _LINEAR),
    **_each("torch", "autograd.Variable nn.init.trunc_normal_", "return $(x * 2)"),
    **_each(
        "torch.nn.Module",
        "register_forward_hook register_forward_pre_hook register_full_backward_hook",
        "$(lambda *arguments: None)",
        _LINEAR,
    ),
    **_each("torch.nn.Module", "load_state_dict", "$({}, strict=False)", _LINEAR),
    **_each("torch.Tensor", "resize_ random_", "$(24)"),
    **_each("torch.Tensor", "resize_as_", "$(x)"),
    **_each("torch.Tensor", "storage data_ptr share_memory_", "$()"),
    **_each("torch.Tensor", "apply_", "$(abs)"),
    **_each("torch.Tensor", "to_sparse to_sparse_csr", "return $().to_dense()"),
    **_each("torch", "sparse_coo_tensor", "return $(index[None], x[:, 0], (4,)).to_dense()"),
    **_each("torch.nn.utils.rnn", "pack_padded_sequence", "return $(x, index, True).data"),
    **_each("torch.nn.utils.rnn", "pack_sequence", "return $([x, x]).data"),
    **_each("torch.nn.utils.rnn", "pad_packed_sequence", "return $(self.packed)[0]", _PACKED),
}

_TRACKED = "return $({}, requires_grad=True) * 2"

_CALLS_WHEN = {
    **_each("copy", "deepcopy", "return $(x)"),
    **_each("torch", "save", "$(x, os.devnull)"),
    **_each("torch.nn", "Parameter", "return $(x * 2) + 1"),
    **_each("torch.nn.functional", "gaussian_nll_loss", "return $(x, x, x)"),
    **_each("numpy.random", "rand randn random random_sample", "return x * $()"),
    **_each("numpy.random", "uniform normal randint", "return x * $(0, 10**9)"),
    **_each("torch", "zeros ones rand randn eye", _TRACKED.format("2")),
    **_each("torch", "empty", _TRACKED.format("0")),
    **_each("torch", "tensor arange", _TRACKED.format("2.0")),
    **_each("torch", "full", _TRACKED.format("(2,), 1.0")),
    **_each("torch", "zeros_like ones_like randn_like", _TRACKED.format("x")),
    **_each("torch.distributions", "Exponential Dirichlet Poisson", "$(x)"),
    **_each("torch.distributions", "Bernoulli Categorical OneHotCategorical", "$(logits=x)"),
    **_each("torch.distributions", "Normal LogNormal Laplace Beta Gamma", "$(x, x)"),
    **_each("torch.distributions", "Uniform", "$(-x, x)"),
    **_each("torch.distributions", "MultivariateNormal", "$(x, scale_tril=x[0].diag())"),
}

_KEYWORDS = {"generator": Snippet("torch.rand(2, generator=self.generator)", _GENERATOR)}

_ON_PARAMETERS = {
    **_each("torch.nn.Module", "to type", "$(x.dtype)", _LINEAR),
    **{
        f"torch.nn.Module.{name}": Snippet(f"self.layer.{name}()", f"{_LINEAR}.{name}()")
        for name in ("cpu", "float", "double", "half", "bfloat16")
    },
}


def _layer(constructor, arguments):
    return Snippet(f"return self.layer({arguments})", f"self.layer = nn.{constructor}")


_CTC = "x[:, None], index[None, :1], index[:1], index[3:]"
_ENCODER = "TransformerEncoder(nn.TransformerEncoderLayer(6, 1, 1), 1)"
_DECODER = "TransformerDecoder(nn.TransformerDecoderLayer(6, 1, 1), 1)"
_BOTH = f"Transformer(6, custom_encoder=nn.{_ENCODER}, custom_decoder=nn.{_DECODER})"

_LAYERS = {
    **{f"torch.nn.{name}": _layer(f"{name}(6, 2)", "x[:1]") for name in ("RNN", "LSTM", "GRU")},
    "torch.nn.CTCLoss": _layer("CTCLoss()", _CTC),
    "torch.nn.AdaptiveLogSoftmaxWithLoss": _layer(
        "AdaptiveLogSoftmaxWithLoss(6, 8, [2])", "x, index"
    ),
}

_LAYERS_WHEN = {
    "torch.nn.GaussianNLLLoss": [_layer("GaussianNLLLoss()", "x, x, x")],
    "torch.nn.TransformerEncoder": [_layer(_ENCODER, "x, x[:, :4]")],
    "torch.nn.TransformerDecoder": [_layer(_DECODER, "x, x, x[:, :4]")],
    "torch.nn.Transformer": [
        _layer(_BOTH, "x, x, x[:, :4]"),
        _layer(_BOTH, "x, x, tgt_mask=x[:, :4]"),
    ],
}

_BUILT_IN_FORWARD = {
    **_each("torch.nn", "PReLU BatchNorm1d BatchNorm2d BatchNorm3d LayerNorm RMSNorm", "$(1)"),
    **_each("torch.nn", "Linear Embedding GroupNorm MultiheadAttention", "$(1, 1)"),
    **_each("torch.nn", "LSTM GRU LSTMCell GRUCell", "$(1, 1)"),
    **_each("torch.nn", "Conv1d Conv2d Conv3d", "$(1, 1, 1)"),
    **_each("torch.nn", "ConvTranspose1d ConvTranspose2d", "$(1, 1, 1)"),
}

_SIZED_BY_DATA = {
    **{
        name: f"index.{name}()"
        for name in ("nonzero", "argwhere", "unique", "unique_consecutive", "bincount")
    },
    "masked_select": "index.masked_select(mask)",
    "where": "torch.where(mask)",
    "repeat_interleave": "x.repeat_interleave(index, 0)",
    "one_hot": "F.one_hot(index)",
}

_READS = {
    "equal": "x.equal(x * 2)",
    "allclose": "torch.allclose(x, x * 2)",
    "is_nonzero": "x.sum().is_nonzero()",
    "assert_close": "torch.testing.assert_close(x, x + 0)",
    "cov": "x.cov()",
    "corrcoef": "x.corrcoef()",
    "ctc_loss": f"F.ctc_loss({_CTC})",
    "lstsq": "torch.linalg.lstsq(x, x).solution",
}

_LINE = "torch.ones(1, 1, 12)"
_PLANE = "torch.ones(1, 1, 12, 12)"

ARGUMENTS = {
    "adaptive_avg_pool1d output_size": f"F.adaptive_avg_pool1d({_LINE}, $)",
    "adaptive_avg_pool2d output_size": f"F.adaptive_avg_pool2d({_PLANE}, $)",
    "adaptive_max_pool2d output_size": f"F.adaptive_max_pool2d({_PLANE}, $)",
    "affine_grid size": "F.affine_grid(x[None, :2, :3], $)",
    "arange end": "torch.arange(1, $)",
    "randint high": "torch.randint(0, $, size=(2,))",
    "normal_ std": "torch.empty(2).normal_(0, $)",
    "uniform_ to": "torch.empty(2).uniform_(0, $)",
    "arange step": "torch.arange(0, 9, $)",
    "avg_pool1d kernel_size": f"F.avg_pool1d({_LINE}, $)",
    "avg_pool2d kernel_size": f"F.avg_pool2d({_PLANE}, $)",
    "chunk chunks": f"{_LINE}.chunk($, dim=2)",
    "conv1d padding": f"F.conv1d({_LINE}, {_LINE}, None, 1, $)",
    "conv1d stride": f"F.conv1d({_LINE}, {_LINE}, None, $)",
    "conv2d padding": f"F.conv2d({_PLANE}, {_PLANE}, None, 1, $)",
    "conv2d stride": f"F.conv2d({_PLANE}, {_PLANE}, None, $)",
    "cross_entropy label_smoothing": "F.cross_entropy(x, index, None, None, -1, None, 'sum', $)",
    "diagonal offset": f"{_PLANE}.diagonal($)",
    "dropout p": "F.dropout(x, $)",
    "fft n": "torch.fft.fft(x, $)",
    "fftfreq n": "torch.fft.fftfreq($)",
    "full_like fill_value": "torch.full_like(x, $)",
    "group_norm num_groups": "F.group_norm(torch.ones(2, 24), $)",
    "hann_window window_length": "torch.hann_window($)",
    "interpolate scale_factor": f"F.interpolate({_LINE}, None, $)",
    "irfft n": "torch.fft.irfft(x, $)",
    "kthvalue k": "x.kthvalue($)[0]",
    "linspace steps": "torch.linspace(0, 1, $)",
    "max_pool1d kernel_size": f"F.max_pool1d({_LINE}, $)",
    "max_pool2d kernel_size": f"F.max_pool2d({_PLANE}, $)",
    "nan_to_num nan": "x.nan_to_num($)",
    "narrow start": "x.narrow(0, $, length=1)",
    "new_full fill_value": "x.new_full((2,), $)",
    "one_hot num_classes": "F.one_hot(index * 0, $)",
    "pad pad": "F.pad(x, $)",
    "pad value": "F.pad(x, (1, 1), 'constant', $)",
    "rfft n": "torch.fft.rfft(x, $)",
    "roll shifts": "x.roll($, dims=0)",
    "scaled_dot_product_attention scale": f"F.scaled_dot_product_attention(*[{_LINE}] * 3, $)",
    "select index": "x.select(0, $)",
    "smooth_l1_loss beta": "F.smooth_l1_loss(x, x, None, None, 'sum', $)",
    "split split_size": "x.split($)",
    "split split_size_or_sections": "torch.split(x, $)",
    "tensor_split sections": "x.tensor_split($)",
    "tril diagonal": "x.tril($)",
    "tril_indices row": "torch.tril_indices($, col=2)",
    "triu diagonal": "x.triu($)",
    "triu_indices row": "torch.triu_indices($, col=2)",
    "unfold kernel_size": f"F.unfold({_PLANE}, $)",
    "unfold size": f"{_LINE}.unfold(2, $, step=1)",
}
"""By operation and parameter, a call in which `$` is that argument, and the last by position."""

_FORMS = {
    "affine_grid size": "(1, 1, n, 2)",
    "pad pad": "(0, n)",
    "unfold kernel_size": "(n, n)",
    "cross_entropy label_smoothing": "n / 16",
    "dropout p": "n / 16",
    "interpolate scale_factor": "n / 2",
    "scaled_dot_product_attention scale": "n / 16",
}
_READ = "index[1].item()"


def passing(name, parameter, value, *, by_keyword=False):
    """A body that passes `value` for one parameter of an operation."""
    key = f"{name} {parameter.name}"
    keyword = f"{parameter.name}=" if by_keyword or parameter.position is None else ""
    return f"n = {value}\nreturn " + ARGUMENTS[key].replace("$", keyword + _FORMS.get(key, "n"))


_SELECTED = "x = x[mask]\nreturn "

_NEEDS_SIZE = {
    "roll": "x.roll(1, 1)",
    "logsumexp": "x.logsumexp(1)",
    "cummax": "x.cummax(1)[0]",
    "cdist": "torch.cdist(x, x)",
    "batch_norm": "F.batch_norm(x, torch.zeros(6), torch.ones(6))",
    "group_norm": "F.group_norm(x, 2)",
    "instance_norm": "F.instance_norm(x[:, None])",
    "BatchNorm1d": _layer("BatchNorm1d(6).eval()", "x[mask]"),
    "BatchNorm2d": _layer("BatchNorm2d(1)", "x[:, None, None][mask]"),
    "GroupNorm": _layer("GroupNorm(2, 6)", "x[mask]"),
    "InstanceNorm1d": _layer("InstanceNorm1d(1)", "x[:, None][mask]"),
    "InstanceNorm2d": _layer("InstanceNorm2d(1)", "x[:, None, None][mask]"),
}

_ALONG = {
    "unbind": "x.unbind()",
    "chunk": "x.chunk(2)",
    "diff": "x.diff(1, 0)",
    "split": "x.split(2)",
    "tensor_split": "x.tensor_split(2)",
}

_NEAR_MISSES = (
    (
        Snippet(
            """
            os.getenv("NAME"), os.path.join("a", "b"), re.sub("a", "b", "a"), copy.deepcopy([1])
            torch.cuda.is_available(), torch.is_autocast_enabled(), np.random.seed(0)
            self.cell(x), self.layer.eval(), self.layer.zero_grad(), self.plain.to(x.device)
            self.register_buffer("kept", x * 2, persistent=False)
            with torch.no_grad(), warnings.catch_warnings():
                x = x + torch.FloatTensor([1.0]) + torch.tensor([1.0], requires_grad=False)
            return x + torch.rand(1, generator=None)
            """,
            f"{_LINEAR}\nself.cell = nn.GRUCell(6, 1)\n"
            "self.plain = nn.BatchNorm1d(6, affine=False)",
        ),
        FINE,
    ),
    (
        """
        x = nn.ReLU()(nn.LayerNorm(6, elementwise_affine=False)(nn.Parameter(x)))
        nn.BatchNorm1d(6, affine=False), nn.GroupNorm(2, 6, affine=False), nn.MSELoss()
        torch.distributions.Normal(x, x.exp(), validate_args=False).log_prob(x)
        torch.distributions.Uniform(0.0, 1.0), x.chunk(torch.tensor(2))
        F.gaussian_nll_loss(x, x, 1.0), nn.utils.rnn.pad_sequence([x, x])
        """,
        FINE,
    ),
    (
        """
        x.repeat_interleave(index, 0, output_size=8), x.repeat_interleave(2), F.one_hot(index, 4)
        torch.where(x > 0, x, 0), x.quantile(0.5), x.multinomial(1), torch.linalg.svdvals(x)
        torch.full((2,), index[1]), x.masked_fill(x > 0, x.min()), x.clamp(max=x.min())
        """,
        FINE,
    ),
    (_layer(_ENCODER, "x, x[:, :4], is_causal=False"), FINE),
    (
        f"""
        n = {_READ}
        x.view(n, -1), x.split([n, n]), x.tensor_split([n]), x.topk(n), x.roll(n), x.tril(n)
        x.select(0, n), x.narrow(0, n, 1), F.pad(x, (0, n)), torch.arange(n), torch.tensor([n])
        """,
        SPLITS,
    ),
    ("return torch.arange(index[0]), torch.zeros(index[1]), x[: index[2]]", SPLITS),
    ("x = x[mask]\ntorch._check(x.shape[0] > 1)\nreturn x.roll(1, 0), x.logsumexp(1)", SPLITS),
    (f"{_SELECTED}x.unbind(1), x.chunk(2, 1), x.split([1, 2]), x.diff(), x.amax(0)", SPLITS),
    (
        Snippet(
            """
            n = x.shape[0]
            return x.unbind(1), x.split([1, n - 1]), x.split(n // 2), x.roll(n), torch.tensor([n])
            """,
            is_dynamic=True,
        ),
        FINE,
    ),
)


def _snippet(body, prefix="return "):
    return Snippet(prefix + body) if isinstance(body, str) else body


def examples():
    """A row of the tables that has no snippet here raises `KeyError`."""
    for table, rows, snippets in (
        ("CALLS", calls.CALLS, _CALLS),
        ("KEYWORDS", calls.KEYWORDS, _KEYWORDS),
        ("ON_PARAMETERS", calls.ON_PARAMETERS, _ON_PARAMETERS),
        ("LAYERS", calls.LAYERS, _LAYERS),
        ("READS", operators.READS, _READS),
    ):
        for key, row in rows.items():
            yield Example(table, key, _snippet(snippets[key]), row)
    for table, cases, snippets in (
        ("CALLS_WHEN", calls.CALLS_WHEN, _CALLS_WHEN),
        ("BUILT_IN_FORWARD", calls.BUILT_IN_FORWARD, _BUILT_IN_FORWARD),
        ("SIZED_BY_DATA", operators.SIZED_BY_DATA, _SIZED_BY_DATA),
    ):
        for key, case in cases.items():
            yield Example(table, key, _snippet(snippets[key]), case.row)
    for key, cases in calls.LAYERS_WHEN.items():
        for case, snippet in zip(cases, _LAYERS_WHEN[key], strict=True):
            yield Example("LAYERS_WHEN", key, snippet, case.row)
    yield from _of_sizes()
    yield from _of_arguments()
    yield from _of_builders()
    for number, (snippet, row) in enumerate(_NEAR_MISSES):
        yield Example("near miss", str(number), _snippet(snippet, ""), row)


def _of_sizes():
    for key, row in operators.NEEDS_SIZE.items():
        yield Example("NEEDS_SIZE", key, _snippet(_NEEDS_SIZE[key], _SELECTED), row)
    for key, along in operators.NEEDS_AXIS.items():
        yield Example("NEEDS_AXIS", key, Snippet(_SELECTED + _ALONG[key]), along.case.row)
    for key, along in operators.FIXES_AXIS.items():
        snippet = Snippet(f"return {_ALONG[key]}", is_dynamic=True)
        yield Example("FIXES_AXIS", key, snippet, along.case.row)


def _of_arguments():
    for table, value in (
        ("NEEDS_NUMBER", _READ),
        ("NEEDS_ONE_NUMBER", _READ),
        ("REFUSES_TENSOR", "index[1]"),
        ("FIXES_SIZE", "x.shape[0]"),
    ):
        for name, rows in getattr(operators, table).items():
            for parameter, row in rows.items():
                snippet = Snippet(passing(name, parameter, value), "", table == "FIXES_SIZE")
                yield Example(table, f"{name} {parameter.name}", snippet, row)


def _of_builders():
    for name, builder in operators.BUILDERS.items():
        call = f"return {'x' if name == 'new_tensor' else 'torch'}.{name}"
        tensors = Snippet(f"{call}([index[0], index[1]])")
        yield Example("BUILDERS", f"{name} of tensors", tensors, builder.of_tensors)
        if row := builder.of_read_numbers:
            row = row._replace(compile="splits") if row.compile == "fine" else row  # at `.item()`
            yield Example("BUILDERS", f"{name} of numbers", Snippet(f"{call}([{_READ}])"), row)
        if row := builder.of_dynamic_sizes:
            sizes = Snippet(f"{call}([x.shape[0]])", is_dynamic=True)
            yield Example("BUILDERS", f"{name} of sizes", sizes, row)
