"""Cases for torch's functions and methods, with blanks that `drawing.Draw` fills."""

PAIR = ["{x}, {thin}", "{any}, {thin_any}"]
WITH_NUMBER = [*PAIR, "{any}, {number}"]
ALONG = ["{x}, {axis}", "{any}, dim={axis}"]
REDUCED = [*ALONG, "{x}", "{x}, {axis}, keepdim={flag}", "{x}, axis={axis}, keepdims=True"]

CALLS = {
    # Each element
    "neg negative positive sign sgn floor ceil round trunc fix frac relu nan_to_num bitwise_not "
    "conj conj_physical resolve_conj resolve_neg exp exp2 expm1 log log2 log10 log1p sqrt rsqrt "
    "reciprocal sigmoid logit sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh arcsin "
    "arccos arctan arcsinh arccosh arctanh sinc erf erfc erfinv lgamma digamma i0 deg2rad rad2deg "
    "expit erfcx gammaln psi entr i0e i1 i1e ndtr ndtri log_ndtr square isnan isinf isfinite "
    "isposinf isneginf isreal signbit logical_not": ["{any}"],
    "abs absolute angle real": ["{any}", "{complex}"],
    "hardshrink bernoulli selu celu poisson": ["{x}"],
    "threshold": ["{x}, 0.5, 1.0"],
    "dropout": ["{x}, 0.5, True"],
    "add sub subtract mul multiply floor_divide remainder fmod rsub pow true_divide copysign xlogy "
    "xlog1py eq ne not_equal lt less le less_equal gt greater ge greater_equal": WITH_NUMBER,
    "div divide": [*WITH_NUMBER, "{any}, {thin_any}, rounding_mode='floor'"],
    "maximum minimum fmax fmin atan2 arctan2 logical_and logical_or logical_xor": PAIR,
    "hypot logaddexp logaddexp2 nextafter complex polar isclose": ["{x}, {thin}"],
    "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift gcd lcm": [
        "{whole}, {thin_whole}"
    ],
    "clamp clip": ["{any}, {number}", "{x}, max={thin}", "{x}, {thin}, {thin}"],
    "clamp_min clamp_max": WITH_NUMBER,
    "lerp": ["{x}, {thin}, 0.5", "{x}, {thin}, {thin}"],
    "addcmul addcdiv addcmul_ addcdiv_ lerp_": ["{x}, {thin}, {thin}"],
    "add_ sub_ mul_ div_ pow_ copy_": WITH_NUMBER,
    "masked_fill masked_fill_": ["{any}, {mask}, 1"],
    "masked_scatter masked_scatter_": ["{x}, {mask}, torch.ones(9999)"],
    "broadcast_tensors": ["{any}, {thin}, {thin}"],
    # Copies
    "clone detach contiguous cpu to_dense float double half bfloat16 long int short char byte bool "
    "cfloat cdouble": ["{any}"],
    "type_as": ["{any}, {any}"],
    "to": ["{any}, {dtype}", "{any}, 'cpu'", "{any}, {any}", "{any}, 'cpu', {dtype}"],
    "type": ["{any}, {dtype}", "{any}, torch.LongTensor", "{any}, 'torch.FloatTensor'"],
    "imag view_as_real": ["{complex}"],
    "view_as_complex": ["{x}"],
    "Parameter Buffer uniform_ normal_ trunc_normal_ ones_ zeros_ xavier_uniform_ xavier_normal_ "
    "kaiming_uniform_ kaiming_normal_": ["{x}"],
    "constant_": ["{x}, 1"],
    "eye_ orthogonal_": ["torch.ones({n}, {n})"],
    "sparse_": ["torch.ones({n}, {n}), 0.5"],
    "dirac_": ["torch.ones({n}, {n}, {n})"],
    # Factories
    "zeros ones empty rand randn": ["{sizes}", "({sizes},)", "{x}.shape", "size=[{sizes}]"],
    "new_zeros new_ones new_empty new": ["{any}, {sizes}", "{any}, {n}"],
    "full": ["({sizes},), {number}", "[{sizes}], 1, dtype={dtype}"],
    "new_full": ["{any}, ({sizes},), 1"],
    "zeros_like ones_like empty_like": ["{any}", "{any}, dtype={dtype}"],
    "rand_like randn_like": ["{x}"],
    "full_like randint_like": ["{x}, 2"],
    "randint": ["2, ({sizes},)", "0, 2, [{sizes}]", "2, size=({sizes},)"],
    "normal": ["{x}, {thin}", "0, 1, ({sizes},)"],
    "randperm eye": ["{z}"],
    "hann_window hamming_window blackman_window bartlett_window kaiser_window scalar_tensor "
    "fftfreq rfftfreq": ["{n}"],
    "linspace logspace": ["0, 1, {z}", "0, 1, steps={n}"],
    "arange": ["{z}", "{z}, {z}", "{z}, {z}, {z}", "0, {n}, 0.3", "{z}, end={n}", "{n}.5"],
    "tensor as_tensor asarray": [
        "{number}",
        "[[{number}, 1]] * {n}",
        "[[1] * {n}, [1, 2]]",
        "[], dtype={dtype}",
        "{any}",
    ],
    "new_tensor": ["{any}, [[1, 1]] * {n}"],
    "Tensor FloatTensor DoubleTensor HalfTensor BFloat16Tensor LongTensor IntTensor ShortTensor "
    "CharTensor ByteTensor BoolTensor": ["{sizes}", "[[1, 1]] * {n}", ""],
    # Views
    "view reshape": ["{x}, ({regrouped},)", "{x}, [{regrouped}]"],
    "view_as reshape_as": ["{x}, {twin}"],
    "flatten": ["{x}", "{x}, {axis}", "{x}, {axis}, {axis}"],
    "ravel t adjoint flipud fliplr tril triu atleast_1d atleast_2d atleast_3d": ["{x}"],
    "unflatten": ["{x}, {axis}, (-1, {n})", "{x}, {axis}, [2, {n}]"],
    "unsqueeze": ["{x}, {axis:1}"],
    "squeeze": ["{x}", *ALONG, "{x}, {axes}"],
    "permute": ["{x}, ({order},)"],
    "transpose swapaxes swapdims movedim moveaxis": ["{x}, {axis}, {axis}"],
    "flip fftshift ifftshift": ["{x:2}, [{axis}]"],
    "roll": ["{x:2}, 1, {axis}", "{x}, 1"],
    "rot90": ["{x:3}, {z}, {axes}"],
    "expand broadcast_to": ["{x}, ({stretched},)"],
    "expand_as": ["{thin}, {x}"],
    "repeat tile": ["{x}, ({sizes},)", "{x}, ({n}, {n})"],
    "repeat_interleave": ["{x}, {z}", "{x:2}, {n}, {axis}"],
    "meshgrid": ["{x:1}, {x:1}", "[{x:1}, {x:0}, {x:1}], indexing='xy'", "{x:1}, indexing='ij'"],
    "unfold": ["{x:2}, {axis}, {n}, {z}"],
    "as_strided": ["{x}, ({n}, {n}), (0, 0)"],
    # Joins and splits
    "cat concat concatenate": ["dim={axis}, tensors=[{x}, {part}, {part}]", "({x}, torch.ones(0))"],
    "stack": ["[{x}, {twin}], {axis:1}", "({any}, {any}, {any})"],
    "hstack vstack row_stack dstack column_stack": ["[{x}, {twin}]"],
    "chunk split tensor_split": ["{x}, {z}", "{x}, {n}, dim={axis}"],
    "split split_with_sizes tensor_split": ["{x}, {pieces}"],
    "unbind": ["{x:1}", "{x:3}, {axis}"],
    # Reductions
    "sum nansum mean nanmean amax amin all any std var std_mean var_mean norm": ["{x}, dim={axes}"],
    "sum nansum prod mean nanmean amax amin argmax argmin all any max min median nanmedian "
    "mode": REDUCED,
    "max min": PAIR,
    "count_nonzero sort argsort cummax cummin softmax log_softmax logcumsumexp cumsum cumprod "
    "logsumexp": ALONG,
    "std var std_mean var_mean": ["{x}, {flag}", "{x}, {axis}, True, {flag}", "{complex}"],
    "norm vector_norm": ["{x}", "{x}, 2, {axis}, {flag}", "{x}, dim={axis}"],
    "matrix_norm": ["{x}", "{x:3}, keepdim=True"],
    "kthvalue": ["{x}, 1", "{x}, 1, {axis}, {flag}"],
    "quantile nanquantile": ["{x}, 0.5", "{x}, torch.ones({n}), {axis}, {flag}"],
    "topk": ["{x:2}, {n}", "{x:3}, {n}, {axis}"],
    "diff": ["{x:2}", "{x:3}, {n}, {axis}"],
    # Products
    "matmul": ["{x}, {factor}", "{whole}, {factor}", "{x:4}, {factor}"],
    "mm": ["{x:2}, {factor:2}"],
    "bmm": ["{x:3}, {factor:3}"],
    "mv": ["{x:2}, {factor:1}"],
    "dot vdot": ["{x:1}, {factor:1}"],
    "addmm": ["torch.ones({n}, 1), {x:2}, {factor:2}"],
    "baddbmm addbmm": ["torch.ones({n}, 1), {x:3}, {factor:3}"],
    "addmv": ["torch.ones({n}), {x:2}, {factor:1}"],
    "outer ger": ["{x:1}, {x:1}"],
    "kron": ["{x}, {thin_any}"],
    "cdist": ["{x}, {twin}"],
    "tensordot": ["{x:2}, {factor:2}, 1", "{x:3}, {twin}, ([0, -1], [0, 2])"],
    "cross": ["torch.ones({n}, 3), torch.ones({n}, 3), dim=-1"],
    # Picking
    "gather": ["{x}, {axis}, {index}"],
    "scatter scatter_add": ["{x}, {axis}, {index}, {twin}"],
    "scatter_reduce": ["{x}, {axis}, {index}, {twin}, 'sum'"],
    "index_select": ["{x:2}, {axis}, {index:1}", "{x:3}, {axis}, {index:0}"],
    "index_fill": ["{x:2}, {axis}, {index:1}, 1"],
    "index_add index_copy": ["torch.ones({n}, 2), 0, torch.zeros(3).long(), torch.ones(3, 2)"],
    "index_reduce": ["torch.ones({n}), 0, torch.zeros(3).long(), torch.ones(3), 'mean'"],
    "index_put": ["{x:2}, (torch.zeros({n}).long(),), torch.ones(())"],
    "put": ["{x}, torch.zeros(2).long(), torch.ones(2)"],
    "slice_scatter": ["{x:2}, {x}"],
    "select_scatter": ["torch.ones({n}, 2), torch.ones(2), 0, 0"],
    "diagonal_scatter": ["torch.ones(2, 2), torch.ones(2)"],
    "renorm": ["{x:2}, 2, 0, 1.0"],
    "take": ["{x}, {index:2}"],
    "take_along_dim": ["{x:2}, {index:2}, {axis}", "{x}, {index:2}"],
    "select": ["{x:2}, {axis}, {z}"],
    "narrow narrow_copy": ["{x:2}, {axis}, {z}, {z}", "{x:3}, {axis}, 0, {n}"],
    "multinomial": ["{x:2}, {n}, True"],
    "histc": ["{x}, {n}"],
    "bucketize": ["{x}, torch.ones(3)"],
    "searchsorted": ["torch.ones(3), {x}, out_int32={flag}"],
    "isin": ["{x}, torch.ones(3)"],
    # Matrices and spectra
    "diag": ["{x:1}, {z}", "{x:2}, {z}"],
    "diagonal": ["{x:3}, {z}, {axis}, {axis}"],
    "diag_embed": ["{x:2}", "{x:2}, {z}, {axis:1}, {axis:1}"],
    "trace": ["{x:2}"],
    "inverse inv cholesky matrix_exp det logdet eigh eigvalsh": ["{square}"],
    "matrix_power": ["{square}, 2"],
    "solve": ["{square}, {factor:3}"],
    "solve_triangular": ["{square}, {factor:3}, upper=True"],
    "pinverse pinv svd svdvals qr": ["{x}"],
    "svd": ["{x:3}, full_matrices=False"],
    "qr": ["{x:3}, mode='complete'"],
    "fft ifft rfft irfft hfft ihfft": ["{x:2}", "{x:3}, {n}, {axis}"],
    "fft2 ifft2 rfft2 irfft2 hfft2 ihfft2 fftn ifftn rfftn irfftn hfftn ihfftn": [
        "{x:3}",
        "{x:3}, s=({n}, {n})",
        "{x:3}, dim={axes}",
    ],
}  # fmt: skip
"""The arguments for some names. Each is called in all the places where it has a rule."""

EXPRESSIONS = [
    *(
        f"{{any}} {op} {{thin_any}}"
        for op in ["+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", "<=", ">", ">="]
    ),
    *(f"{{number}} {op} {{any}}" for op in ["+", "*", "/", "**", "<"]),
    *(f"{{whole}} {op} {{thin_whole}}" for op in ["&", "|", "^", "<<", ">>"]),
    *(f"x = {{x}}; x {op}= {{thin}}; x" for op in ["+", "-", "*", "/", "//", "%", "**"]),
    *(f"x = {{whole}}; x {op}= {{thin_whole}}; x" for op in ["&", "|", "^", "/"]),
    *(f"{{x}}.{name}" for name in ("T", "H", "mT", "mH", "data", "real")),
    *(f"torch.ones({{x}}.{name})" for name in ("ndim", "dim()", "ndimension()", "numel()")),
    *(f"torch.ones({{x}}.{name})" for name in ("nelement()", "size()", "size({axis})", "shape")),
    *["{x}[{indices}]"] * 20,
    *["x = {x}; x[{indices}] = {thin}; x"] * 5,
    "x = {any}; x += {number}; x",
    "-{x}, +{x}, ~{whole}, {complex}.imag",
    "{x} @ {factor}",
    "{x}.view({regrouped})",
    "{x}.permute({order})",
    "{x}.expand({stretched})",
    "{x}.repeat({sizes})",
    "{x}.movedim({axes}, {axes})",
    "{x:2}.max({axis}).values, {x}.sort().indices, torch.linalg.svd({x}).Vh",
    "torch.where({mask}, {any}, {thin_any})",
    "torch.where({mask}, {number}, {any})",
    "{x}.where({mask}, {thin})",
    "torch.ones(torch.numel({x}))",
    "torch.ones(torch.Size([{sizes}]))",
    "torch.ones(torch.broadcast_shapes({x}.shape, {thin}.shape))",
    "torch.ones(2, dtype={any}.dtype).to({x}.device)",
    "torch.einsum('ij,jk->ki', {x:2}, {factor:2})",
    "torch.einsum('bij,bjk', [{x:3}, {factor:3}])",
    "torch.einsum('...ij,...jk->...ik', {x}, {factor})",
    "torch.einsum('i...,i...->...', {x}, {twin})",
    "torch.einsum('b...c -> c...b', {x})",
    "torch.einsum('ii->i', {square})",
    "torch.einsum('ij->k', {x:2})",
    "torch.einsum('i,i->', {x:1})",
]

PARTLY_KNOWN = [
    "torch.where({x} > 0)",
    "{x}.nonzero(), torch.nonzero({x}, as_tuple=True), {x}.argwhere(), torch.argwhere({x})",
    "{x}.unique(), torch.unique({x}), {x}.unique_consecutive(), torch.unique_consecutive({x})",
    "{x}.masked_select({mask}), torch.masked_select({x}, {mask})",
    "torch.arange(3).bincount(), torch.bincount(torch.arange(3))",
    "torch.tril_indices({n}, {n}), torch.triu_indices({n}, {n})",
    "torch.from_numpy({x}.numpy())",
    "{x:2}[{twin} > 0]",
    "{x:3}[:, torch.ones({n}) > 0]",
    "{x:2}.repeat_interleave(torch.tensor([2]), 0)",
    "{x:2}.view(torch.int32)",
]
"""Some size depends on the elements, or is not worked out."""
