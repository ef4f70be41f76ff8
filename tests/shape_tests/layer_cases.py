"""Seeded calls of the layers and functions of `torch.nn`, of which some are a little wrong."""

from random import Random

from tests.shape_tests.drawing import tensor

FAMILIES = {}


def family(generator):
    FAMILIES[generator.__name__] = generator
    return generator


def cases(name, seeds):
    return [FAMILIES[name](Dice(f"{name} {seed}")) for seed in seeds]


class Dice(Random):
    def pick(self, *options):
        return self.choice(options)

    def word(self, text):
        return self.choice(text.split())

    def rarely(self, usual, *others):
        return self.choice(others) if self.random() < 0.06 else usual

    def flag(self):
        return self.random() < 0.5

    def size(self):
        return self.randint(2, 5)

    def sizes(self, count, least=2, most=5):
        return [self.randint(least, most) for _ in range(count)]

    def batch(self):
        return self.sizes(self.random() < 0.8)

    def per_axis(self, count, least, most):
        """One number, or one for each axis."""
        listed = tuple(self.sizes(self.rarely(count, 4), least, most))
        return self.rarely(self.pick(self.randint(least, most), listed), least - 1)

    def tensor(self, *sizes, dtype="float32", is_exact=False):
        """Now and then with another size, rank or dtype."""
        sizes, fault = list(sizes), 99 if is_exact else self.randrange(30)
        if fault < 2 and sizes:
            sizes[self.randrange(len(sizes))] += 1
        elif fault < 4:
            sizes = sizes[1:] if fault == 2 else [2, *sizes]
        elif fault == 4:
            dtype = "int64" if dtype == "float32" else "float32"
        return tensor(sizes, dtype, "zeros")

    def keywords(self, **settings):
        """About half of them."""
        return [f"{name}={value!r}" for name, value in settings.items() if self.flag()]

    def either(self, layer, function, tensors, *settings):
        """For a layer that takes the same settings as its function."""
        if self.flag():
            return f"{call('nn.' + layer, *settings)}({tensors})"
        return call(f"F.{function}", tensors, *settings)


def call(name, *arguments):
    return f"{name}({', '.join(map(str, arguments))})"


@family
def linear(d):
    taken, other, made, lead = d.size(), d.size(), d.size(), d.sizes(d.randrange(3))
    x, y, bias = d.tensor(*lead, taken), d.tensor(*lead, other), d.keywords(bias=d.flag())
    return d.pick(
        f"{call('nn.Linear', taken, d.rarely(made, -1), *bias)}({x})",
        f"{call('nn.LazyLinear', made, *bias)}({x})",
        call("F.linear", x, d.tensor(made, taken), d.pick(None, d.tensor(made))),
        f"{call('nn.Bilinear', taken, other, made, *bias)}({x}, {y})",
        call("F.bilinear", x, y, d.tensor(made, taken, other)),
    )


@family
def convolution(d):
    count, groups, is_transposed = d.randint(1, 3), d.pick(1, 1, 2, 3), d.flag()
    taken, made = (groups * d.randint(1, 2) + d.rarely(0, 1) for _ in range(2))
    x = d.tensor(*d.batch(), taken, *d.sizes(count, 2, 8))
    padding = d.per_axis(count, 0, 2)
    named = d.rarely(d.pick("same", "valid"), "full")
    settings = {
        "stride": d.per_axis(count, 1, 3),
        "padding": d.rarely(padding, named) if is_transposed else d.pick(padding, padding, named),
        "dilation": d.per_axis(count, 1, 2),
    }
    if is_transposed:
        settings["output_padding"] = d.per_axis(count, 0, 1)
    given = [*d.keywords(**settings), f"groups={groups}"]
    if d.random() < 0.3:
        first = (taken, made // groups) if is_transposed else (made, taken // groups)
        weights = d.tensor(*first, *d.sizes(count, 1, 3))
        name = f"F.conv{'_transpose' * is_transposed}{count}d"
        return call(name, x, weights, d.pick(None, d.tensor(made, is_exact=d.flag())), *given)
    mode = d.word("zeros reflect replicate circular")
    given += d.keywords(bias=False, padding_mode=d.rarely("zeros", mode) if is_transposed else mode)
    lazy = d.pick("", "", "Lazy")
    name = f"nn.{lazy}Conv{'Transpose' * is_transposed}{count}d"
    layer = call(name, *[taken] * (not lazy), made, d.per_axis(count, 1, 4), *given)
    if is_transposed and d.random() < 0.2:
        return f"{layer}({x}, output_size={d.sizes(count, 5, 9)})"
    return f"{layer}({x})"


@family
def pool(d):
    count = d.randint(1, 3)
    x, kernel = d.tensor(*d.batch(), 2, *d.sizes(count, 1, 9)), d.per_axis(count, 1, 4)
    window = d.keywords(stride=d.per_axis(count, 1, 3), ceil_mode=True)
    padding, indices = d.keywords(padding=d.per_axis(count, 0, 1)), d.keywords(return_indices=True)
    dilation = d.keywords(dilation=d.per_axis(count, 1, 2))
    layer, function, *settings = d.pick(
        ("MaxPool", "max_pool", kernel, *window, *padding, *dilation, *indices),
        ("AvgPool", "avg_pool", kernel, *window, *padding),
        ("LPPool", "lp_pool", 2, kernel if count > 1 else d.size(), *window),
    )
    return d.either(f"{layer}{count}d", f"{function}{count}d", x, *settings)


@family
def other_pool(d):
    count = d.randint(1, 3)
    sizes = (*d.batch(), 2, *d.sizes(count, 3, 8))
    x, indices, made = d.tensor(*sizes), d.keywords(return_indices=True), d.per_axis(count, 1, 4)
    kept = d.pick(made, (None, *d.sizes(count - 1))) if count > 1 else made
    match d.randrange(4 if count > 1 else 3):
        case 0:
            return d.either(f"AdaptiveAvgPool{count}d", f"adaptive_avg_pool{count}d", x, kept)
        case 1:
            names = f"AdaptiveMaxPool{count}d", f"adaptive_max_pool{count}d"
            return d.either(*names, x, kept, *indices)
        case 2:
            window = d.keywords(stride=d.per_axis(count, 1, 3), padding=d.per_axis(count, 0, 1))
            tensors = f"{x}, {d.tensor(*sizes, dtype='int64')}"
            names = f"MaxUnpool{count}d", f"max_unpool{count}d"
            return d.either(*names, tensors, d.per_axis(count, 2, 3), *window)
    ratios = tuple(d.rarely(d.pick(0.5, 0.7, 0.35), 1.5, 1.0) for _ in range(count))
    asked = d.rarely(d.pick(f"output_size={made}", f"output_ratio={ratios}"), "output_size=None")
    names = f"FractionalMaxPool{count}d", f"fractional_max_pool{count}d"
    return d.either(*names, x, d.per_axis(count, 1, 3), asked, *indices)


@family
def norm(d):
    count, channels = d.randint(1, 3), d.pick(2, 4, 6)
    sizes = (d.size(), channels, *d.sizes(count))
    x, held = d.tensor(*sizes), [d.pick(None, d.tensor(channels)) for _ in range(2)]
    flags = d.keywords(affine=d.flag(), track_running_stats=d.flag(), bias=False)
    last = d.pick(sizes[-1], sizes[-2:], list(sizes[-1:]))
    kind, groups = d.word("Batch Instance"), d.pick(1, 2, 2, 3)
    return d.pick(
        f"{call(f'nn.{kind}Norm{count}d', channels, *flags)}({x})",
        f"{call(f'nn.Lazy{kind}Norm{count}d', *flags)}({x})",
        f"nn.SyncBatchNorm({channels})({x})",
        f"{call('nn.GroupNorm', groups, channels, *d.keywords(affine=False, bias=False))}({x})",
        call(
            call(d.word("nn.LayerNorm nn.RMSNorm"), last, *d.keywords(elementwise_affine=False)), x
        ),
        call("F.batch_norm", x, None, None, *held, True),
        call("F.instance_norm", x, None, None, *held),
        call("F.group_norm", x, groups, *held),
        call(d.word("F.layer_norm F.rms_norm"), x, sizes[-2:], d.pick(None, d.tensor(*sizes[-2:]))),
        d.either("LocalResponseNorm", "local_response_norm", x, 2),
        f"nn.CrossMapLRN2d(1)({x})",
        call("F.normalize", x, *d.keywords(dim=d.randint(-4, 4))),
    )


@family
def activation(d):
    sizes, axis = d.sizes(d.randrange(5), 2, 4), d.randint(-3, 2)
    x = d.tensor(*sizes, dtype=d.pick("float32", "float64"))
    plain = d.word(
        "ReLU ReLU6 SELU SiLU Mish Hardsigmoid Hardswish Sigmoid Tanh Tanhshrink Softsign ELU CELU "
        "LogSigmoid RReLU Hardtanh Hardshrink Softshrink Softplus GELU"
    )
    softmax = d.pick(("Softmax", "softmax"), ("Softmin", "softmin"), ("LogSoftmax", "log_softmax"))
    dropout = d.word("Dropout Dropout1d Dropout2d Dropout3d")
    return d.pick(
        d.either(plain, plain.lower(), x),
        d.either(plain, plain.lower(), x),
        d.either("LeakyReLU", "leaky_relu", x, 0.2),
        d.either("Threshold", "threshold", x, 0.2, 1.0),
        d.either("GELU", "gelu", x, f"approximate={d.pick('tanh', 'none', 'fast')!r}"),
        d.either("GLU", "glu", x, axis),
        d.either(*softmax, x, axis),
        d.either(dropout, dropout.lower(), x, d.rarely(0.1, 1.5, -1)),
        d.either("AlphaDropout", "alpha_dropout", x, d.rarely(0.1, 1.5)),
        d.either("FeatureAlphaDropout", "feature_alpha_dropout", d.tensor(2, 3, *sizes)),
        f"nn.PReLU({d.pick(1, 3)})({d.tensor(*sizes)})",
        call("F.prelu", d.tensor(*sizes), d.tensor(d.pick(1, 3), is_exact=True)),
        f"nn.{d.word('Softmax2d Identity')}()({x})",
        call("F.gumbel_softmax", x, f"dim={axis}"),
    )


@family
def embedding(d):
    rows, width, sizes = d.size(), d.size(), d.sizes(d.randrange(3))
    x, table = d.tensor(*sizes, dtype=d.pick("int64", "int32")), d.tensor(rows, width)
    padding = d.keywords(padding_idx=d.randint(-4, 4))
    offsets = d.tensor(d.size(), dtype="int64") if len(sizes) == 1 else None
    bag = d.keywords(mode=d.rarely("sum", "min"), include_last_offset=True)
    return d.pick(
        f"{call('nn.Embedding', rows, width, *padding)}({x})",
        call("F.embedding", x, table, *padding),
        f"{call('nn.EmbeddingBag', rows, width, *bag, *padding)}({x}, {offsets})",
        call("F.embedding_bag", x, table, offsets, *bag),
        call("F.one_hot", x, rows),
    )


@family
def rearranging(d):
    factor, batch = d.randint(1, 3), d.batch()
    x = d.tensor(*batch, d.pick(4, 9, 36), d.pick(6, 4), 6)
    window = d.keywords(
        dilation=d.per_axis(2, 1, 2), padding=d.per_axis(2, 0, 2), stride=d.per_axis(2, 1, 3)
    )
    blocks = d.tensor(*batch, 8, d.pick(9, 9, 4))
    return d.pick(
        call(
            call("nn.Flatten", *d.keywords(start_dim=d.randint(-3, 3), end_dim=d.randint(-2, 3))), x
        ),
        f"nn.Unflatten({d.pick(-1, 2, 4)}, {d.pick((2, 3), (-1, 2), (2, 2))})({x})",
        d.either("PixelShuffle", "pixel_shuffle", x, factor),
        d.either("PixelUnshuffle", "pixel_unshuffle", x, factor),
        d.either("ChannelShuffle", "channel_shuffle", x, factor),
        d.either("Unfold", "unfold", x, d.per_axis(2, 1, 4), *window),
        d.either("Fold", "fold", blocks, d.pick(4, (4, 4)), 2, *window[:1]),
    )


@family
def padding(d):
    count = d.randint(1, 3)
    x = d.tensor(*d.batch(), 2, *d.sizes(count))
    sides = tuple(d.rarely(d.randint(0, 3), -1) for _ in range(2 * count + d.rarely(0, 1)))
    kind = d.word("Constant Zero Reflection Replication Circular")
    layer = call(
        f"nn.{kind}Pad{count}d", d.pick(sides, d.randint(0, 3)), *[1.0] * (kind == "Constant")
    )
    mode = d.rarely(d.word("constant reflect replicate circular"), "zeros")
    return d.pick(f"{layer}({x})", call("F.pad", x, sides, *d.keywords(mode=mode)))


@family
def resampling(d):
    count, batch = d.randint(1, 3), d.size()
    x = d.tensor(batch, 2, *d.sizes(count, 1, 10))
    smooth = d.rarely(
        ("linear", d.word("bilinear bicubic"), "trilinear")[count - 1], "bilinear", "cubic"
    )
    mode = d.pick("nearest", "nearest-exact", "area", smooth, smooth)
    factors = tuple(d.pick(2, 0.5, 1.5, 0.7, 1 / 3) for _ in range(d.rarely(count, 4)))
    asked = d.pick(f"size={d.per_axis(count, 1, 6)}", f"scale_factor={d.pick(factors, factors[0])}")
    asked = d.rarely(asked, "size=None", "size=2, scale_factor=2")
    corners = d.keywords(align_corners=False if mode == smooth else d.rarely(None, False))
    rank = d.randint(2, 3)
    grid = d.tensor(batch, *d.sizes(rank), rank)
    return d.pick(
        *[d.either("Upsample", "interpolate", x, asked, f"mode={mode!r}", *corners)] * 4,
        d.either("UpsamplingNearest2d", "upsample_nearest", x, asked),
        d.either("UpsamplingBilinear2d", "upsample_bilinear", x, asked),
        call("F.upsample", x, asked),
        call("F.grid_sample", d.tensor(batch, 2, *d.sizes(rank)), grid),
        call("F.affine_grid", d.tensor(batch, rank, rank + 1), (batch, 2, *d.sizes(rank))),
    )


def _sequence(d, batch, length, width, batch_first):
    return d.tensor(*((*batch, length) if batch_first else (length, *batch)), width)


@family
def attention(d):
    heads, batch, first, queries, keys = d.randint(1, 3), d.batch(), d.flag(), d.size(), d.size()
    width = heads * 2 + d.rarely(0, 1)
    mask = d.tensor(queries, keys, dtype=d.word("bool float32"))
    if d.flag():
        lead = [*batch, *d.batch()]
        shared = d.pick(lead, lead[1:], [1] * len(lead))
        tensors = (
            d.tensor(*lead, queries, width),
            d.tensor(*shared, keys, width),
            d.tensor(*shared, keys, 3),
        )
        return call("F.scaled_dot_product_attention", *tensors, d.pick(None, mask))
    widths = d.pick((width, width), (3, 5))
    built = d.keywords(bias=False, add_bias_kv=True, add_zero_attn=True)
    built += [f"kdim={widths[0]}, vdim={widths[1]}"] * (widths[0] != width or widths[1] != width)
    layer = call("nn.MultiheadAttention", width, heads, f"batch_first={first}", *built)
    tensors = [
        _sequence(d, batch, *each, first)
        for each in ((queries, width), (keys, widths[0]), (keys, widths[1]))
    ]
    stacked = d.tensor(heads * (batch or [1])[0], queries, keys)
    given = d.keywords(need_weights=False, average_attn_weights=False)
    given += [f"attn_mask={d.pick(None, mask, stacked)}"]
    given += [f"key_padding_mask={d.pick(None, d.tensor(*batch, keys, dtype='bool'))}"]
    return call(layer, *tensors, *given)


@family
def transformer(d):
    heads, batch, first, sources, targets = d.randint(1, 2), d.batch(), d.flag(), d.size(), d.size()
    width = 4 + d.rarely(0, 1)
    built = [
        f"dim_feedforward=3, batch_first={first}",
        *d.keywords(bias=False, activation=d.rarely("gelu", "silu")),
    ]
    source, target = (_sequence(d, batch, length, width, first) for length in (sources, targets))
    mask, padding = (
        d.pick(None, d.tensor(sources, sources)),
        d.pick(None, d.tensor(*batch, sources)),
    )
    causal = d.pick(None, f"nn.Transformer.generate_square_subsequent_mask({d.rarely(targets, 7)})")
    encoder, decoder = (
        call(f"nn.Transformer{k}Layer", width, heads, *built) for k in ("Encoder", "Decoder")
    )
    last = d.pick(None, f"nn.LayerNorm({d.rarely(width, 7)})")
    decoding = target, source, causal, d.pick(None, d.tensor(targets, sources)), None, padding
    return d.pick(
        call(encoder, source, mask, padding),
        call(decoder, *decoding),
        call(f"nn.TransformerEncoder({encoder}, 2, {last})", source, f"mask={mask}"),
        call(f"nn.TransformerDecoder({decoder}, 2, {last})", *decoding),
        call(call("nn.Transformer", width, heads, 1, 2, *built), source, target, mask, causal),
    )


@family
def recurrent(d):
    kind, taken, hidden, batch = d.word("RNN GRU LSTM"), d.size(), d.size(), d.batch()
    depth, is_both, first = d.rarely(d.randint(1, 3), 10), d.flag(), d.flag()
    made = d.pick(hidden, d.randint(1, 2)) if kind == "LSTM" else hidden
    if d.random() < 0.3:
        layer = call(f"nn.{kind}Cell", taken, hidden, *d.keywords(bias=False))
        x, lead, made = d.tensor(*batch, taken, is_exact=kind == "LSTM"), batch, hidden
    else:
        built = [
            f"bidirectional={is_both}, batch_first={first}",
            *[f"proj_size={made}"] * (made != hidden),
        ]
        built += d.keywords(bias=False, dropout=d.rarely(0.1, 2))
        layer = call(f"nn.{kind}", taken, hidden, d.rarely(depth, 0), *built)
        x, lead = _sequence(d, batch, d.size(), taken, first), (depth * (1 + is_both), *batch)
    is_exact = "LSTMCell" in layer  # torch crashes where the ranks differ
    state, cell = (d.tensor(*lead, size, is_exact=is_exact) for size in (made, hidden))
    pair = f"({state}, {cell})"
    return call(layer, x, d.pick(None, pair if kind == "LSTM" else d.rarely(state, pair)))


def _reduction(d):
    return d.rarely(
        d.keywords(reduction=d.rarely(d.word("none none sum"), "average")), ["reduce=False"]
    )


@family
def loss(d):
    sizes = d.sizes(d.randrange(4))
    x, y, z = (d.tensor(*sizes) for _ in range(3))
    pair, triple, weights = f"{x}, {y}", f"{x}, {y}, {z}", d.tensor(*sizes[-1:])
    rows, width = d.batch(), d.size()
    vectors = f"{d.tensor(*rows, width)}, {d.tensor(*rows, width)}"
    reduction, modern = _reduction(d), d.keywords(reduction="none")
    return d.either(
        *d.pick(
            ("MSELoss", "mse_loss", pair, *reduction),
            ("L1Loss", "l1_loss", pair, *reduction),
            ("SmoothL1Loss", "smooth_l1_loss", pair, *reduction),
            ("HuberLoss", "huber_loss", pair, *modern),
            ("KLDivLoss", "kl_div", pair, *d.pick(reduction, ["reduction='batchmean'"])),
            ("HingeEmbeddingLoss", "hinge_embedding_loss", pair, *reduction),
            ("PoissonNLLLoss", "poisson_nll_loss", pair, *reduction),
            ("GaussianNLLLoss", "gaussian_nll_loss", triple, *modern),
            ("SoftMarginLoss", "soft_margin_loss", pair, *reduction),
            ("MultiLabelSoftMarginLoss", "multilabel_soft_margin_loss", vectors, *reduction),
            ("BCELoss", "binary_cross_entropy", pair, d.pick(None, weights), *reduction),
            (
                "BCEWithLogitsLoss",
                "binary_cross_entropy_with_logits",
                pair,
                f"pos_weight={weights}",
                *reduction,
            ),
            ("MarginRankingLoss", "margin_ranking_loss", triple, *reduction),
            ("TripletMarginLoss", "triplet_margin_loss", triple, *reduction),
            ("TripletMarginWithDistanceLoss", "triplet_margin_with_distance_loss", triple, *modern),
            (
                "CosineEmbeddingLoss",
                "cosine_embedding_loss",
                f"{vectors}, {d.tensor(*rows)}",
                *reduction,
            ),
            ("CosineSimilarity", "cosine_similarity", pair, *d.keywords(dim=d.randint(-2, 1))),
            ("PairwiseDistance", "pairwise_distance", pair, *d.keywords(keepdim=True)),
        )
    )


@family
def classifying(d):
    batch, classes, reduction = d.batch(), d.size(), _reduction(d)
    rest = d.sizes(d.randrange(3) if batch else 0)
    scores, flat = d.tensor(*batch, classes, *rest), d.tensor(*batch, classes)
    hard, one = d.tensor(*batch, *rest, dtype="int64"), d.tensor(*batch, dtype="int64")
    target = d.rarely(
        d.pick(hard, hard, d.tensor(*batch, classes, *rest)), d.tensor(*batch, 1, dtype="int64")
    )
    weights, modern = d.pick(None, d.tensor(classes)), d.keywords(reduction="none")
    labels, lengths = d.tensor(*batch, classes, dtype="int64"), [1] * d.rarely((batch or [1])[0], 7)
    symbols = f"torch.ones({(*batch, 1)}, dtype=torch.long)"
    aligned = f"{d.tensor(4, *batch, classes)}, {symbols}, {lengths}, {lengths}"
    cutoffs = d.rarely([2, 5], [5, 2], [9])
    return d.pick(
        *[d.either("CrossEntropyLoss", "cross_entropy", f"{scores}, {target}", weights, *reduction)]
        * 3,
        d.either("NLLLoss", "nll_loss", f"{scores}, {hard}", weights, *reduction),
        d.either("MultiMarginLoss", "multi_margin_loss", f"{flat}, {one}", *reduction),
        d.either("MultiLabelMarginLoss", "multilabel_margin_loss", f"{flat}, {labels}", *reduction),
        d.either("CTCLoss", "ctc_loss", aligned, *modern),
        call(call("nn.LinearCrossEntropyLoss", classes, 3, *modern), flat, one),
        call("F.linear_cross_entropy", flat, d.tensor(3, classes), one, *modern),
        f"nn.AdaptiveLogSoftmaxWithLoss({classes}, 9, {cutoffs}, 2.0).log_prob({flat})",
        call("F.pdist", flat),
    )


_PACKED = "nn.utils.rnn.pack_padded_sequence(torch.ones(2, 5, 4), [5, 3], batch_first=True)"
WRITTEN = f"""
p = {_PACKED}; nn.utils.rnn.pad_packed_sequence(nn.LSTM(4, 3, 2)(p)[0], True, total_length=6)
nn.GRU(4, 3, bidirectional=True)({_PACKED})[1]
nn.GRU(5, 3)({_PACKED})[1]
nn.Conv2d(3, 4, 3)._conv_forward(torch.ones(2, 3, 5, 5), torch.ones(6, 3, 3, 3), None)
nn.Conv2d(3, 4, 3)._conv_forward(torch.ones(2, 3, 5, 5), torch.ones(6, 2, 3, 3), None)
torch.conv2d(torch.ones(2, 3, 5, 5), torch.ones(6, 3, 3, 3))
F.conv_tbc(torch.ones(5, 2, 3), torch.ones(2, 3, 4), torch.ones(4), 1)
m = nn.LazyLinear(3); m(torch.ones(2, 4)), m(torch.ones(2, 5))
m = nn.Linear(4, 3); m.weight = nn.Embedding(7, 4).weight; m.bias = None; m(torch.ones(4))
x = torch.ones(5, 2, 4); w = torch.ones(12, 4); F.multi_head_attention_forward(x, x, x, 4, 2, w, \
None, None, None, False, 0.0, w, None)
q = torch.ones(2, 4, 3, 8); F.scaled_dot_product_attention(q, q[:, 2:], q[:, 2:], enable_gqa=True)
x = torch.ones(5, 2, 4); nn.TransformerEncoderLayer(4, 2)(x, torch.ones(7, 7), is_causal=True)
nn.ConstantPad1d((1, 1, 2, 2), 0)(torch.ones(2, 3, 5))
nn.AdaptiveAvgPool2d(1)(torch.ones(2, 3, 5, 5, 5))
nn.AdaptiveAvgPool3d(1)(torch.ones(2, 3, 5, 5, 5, 5))
nn.Conv2d(3, 4, 3)(torch.ones(0, 3, 5, 5))
nn.InstanceNorm2d(4)(torch.ones(2, 3, 4, 4))
nn.BatchNorm2d(4, affine=False, track_running_stats=False)(torch.ones(2, 3, 4, 4))
F.interpolate(torch.ones(1, 3, 4, 4, dtype=torch.uint8), size=2)
F.softmax(torch.ones(3, dtype=torch.long), 0, dtype=torch.float)
F.linear(torch.ones(3, 2, dtype=torch.long), torch.ones(3, 2, dtype=torch.long))
F.cross_entropy(torch.ones(4, 3), torch.ones(4, dtype=torch.uint8))
F.cross_entropy(torch.ones(4, 3), torch.ones(4))
F.nll_loss(torch.ones(4, 3), torch.ones(4, dtype=torch.int32))
F.binary_cross_entropy_with_logits(torch.ones(4), torch.ones(4, dtype=torch.bool))
nn.BCELoss()(torch.ones(4), torch.ones(4, dtype=torch.long))
nn.Linear(4, 2)(torch.ones(4, dtype=torch.long))
nn.Conv1d(4, 2, 1)(torch.ones(4, 3, dtype=torch.uint8))
nn.LayerNorm(4)(torch.ones(4, dtype=torch.bool))
nn.GRU(4, 2)(torch.ones(3, 4, dtype=torch.long))
nn.Embedding(4, 2)(torch.ones(3))
nn.AdaptiveLogSoftmaxWithLoss(4, 9, [2])(torch.ones(3, 5), torch.zeros(3, dtype=torch.long))
""".strip().splitlines()
