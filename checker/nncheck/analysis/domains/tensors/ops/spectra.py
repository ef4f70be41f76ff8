"""Fourier transforms."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import (
    dim,
    distinct,
    first,
    integers,
    listed,
    located,
    one_tensor,
    remade,
    size_or_unknown,
)
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.table import functions
from nncheck.analysis.domains.tensors.use import UnknownError, Use

_KINDS = ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")


@functions("torch.fft", " ".join(kind + end for kind in _KINDS for end in ("", "2", "n")))
@one_tensor
def _transform(use: Use) -> Result:
    tensor, kind, end = first(use), use.name.rstrip("2n"), use.name[-1]
    given, axes = use(1, "n" if end == "t" else "s", None), dim(use, 2, None)
    lengths = [] if given.value is None else [*map(size_or_unknown, listed(given))]
    if axes.value is not None:
        wanted = integers(axes)
    else:
        count = {"t": 1, "2": 2}.get(end) or len(lengths or use.sizes(tensor))
        wanted = [*range(-count, 0)]
    sizes, positions = located(use, tensor, *wanted)
    if not (sizes and positions) or len(lengths := lengths or [-1] * len(wanted)) != len(wanted):
        raise UnknownError
    distinct(use, positions)
    gives_real = kind in ("irfft", "hfft")
    if gives_real:
        sizes[positions[-1]] = 2 * (sizes[positions[-1]] - 1)
    for at, length in zip(positions, lengths, strict=True):
        sizes[at] = sizes[at] if length == -1 else length
    if kind in ("rfft", "ihfft"):
        sizes[positions[-1]] = sizes[positions[-1]] // 2 + 1
    dtype = promotion.as_complex(tensor.dtype)
    return remade(tensor, sizes).cast(promotion.as_real(dtype) if gives_real else dtype)


@functions("torch.fft", "fftfreq rfftfreq")
def _frequencies(use: Use) -> Result:
    count = size_or_unknown(use(0, "n"))
    size = count if use.name == "fftfreq" else count // 2 + 1
    return Shape([size], promotion.chosen(use, "float32"))
