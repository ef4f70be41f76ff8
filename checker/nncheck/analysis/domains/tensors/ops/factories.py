"""Functions that make a tensor from sizes, numbers or lists."""

import math

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import casts, promotion
from nncheck.analysis.domains.tensors.ops.common import (
    first,
    is_scalar,
    listed,
    measured,
    not_negative,
    one_tensor,
    or_unknown,
    size_or_unknown,
    source_of,
)
from nncheck.analysis.domains.tensors.ops.elementwise import combined
from nncheck.analysis.domains.tensors.ops.promotion import chosen
from nncheck.analysis.domains.tensors.shapes import DType, Shape
from nncheck.analysis.domains.tensors.sizes import Size, is_known, unknown
from nncheck.analysis.domains.tensors.table import functions, methods
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.python.values import Items

_DEEPEST = 8


def _sized(use: Use, sizes: Given, dtype: DType) -> Shape:
    if like := measured(sizes):
        return Shape(like.sizes, chosen(use, dtype), like.lead)
    made = or_unknown(lambda: Shape(not_negative(use, [*map(size_or_unknown, listed(sizes))])))
    made.dtype = chosen(use, dtype)
    return made


def _sequence(use: Use, position: int, dtype: DType) -> Shape:
    """With sizes that may be given one by one."""
    try:
        return _sized(use, use.rest(position, "size"), dtype)
    except UnknownError:
        return Shape.unknown(chosen(use, dtype))


@functions("torch", "zeros ones empty rand randn")
def _filled(use: Use) -> Result:
    return _sequence(use, 0, "float32")


@methods("new_zeros new_ones new_empty")
def _new_filled(use: Use) -> Result:
    return _sequence(use, 1, first(use).dtype)


@functions("torch", "full")
def _full(use: Use) -> Result:
    return _sized(use, use(0, "size"), promotion.of_number(use(1, "fill_value")))


@methods("new_full")
def _new_full(use: Use) -> Result:
    return _sized(use, use(1, "size"), first(use).dtype)


@functions("torch", "zeros_like ones_like empty_like full_like rand_like randn_like randint_like")
@one_tensor
def _like(use: Use) -> Result:
    return (tensor := first(use)).cast(chosen(use, tensor.dtype))


@functions("torch", "randint")
def _randint(use: Use) -> Result:
    return _sized(use, use(None if "size" in use.given.named else -1, "size"), "int64")


@functions("torch", "normal")
@one_tensor
def _normal(use: Use) -> Result:
    if (sizes := use(2, "size", None)).value is not None:
        return _sized(use, sizes, "float32")
    return combined(use, (use(0, "mean"), use(1, "std", 1.0))).cast(None)


@functions("torch", "randperm")
def _randperm(use: Use) -> Result:
    return Shape(not_negative(use, [size_or_unknown(use(0, "n"))]), chosen(use, "int64"))


@functions("torch", "linspace logspace")
def _linspace(use: Use) -> Result:
    return Shape(not_negative(use, [size_or_unknown(use(2, "steps"))]), chosen(use, "float32"))


@functions("torch", "hann_window hamming_window blackman_window bartlett_window kaiser_window")
def _window(use: Use) -> Result:
    return Shape([size_or_unknown(use(0, "window_length"))], chosen(use, "float32"))


@functions("torch", "eye")
def _eye(use: Use) -> Result:
    rows, columns = size_or_unknown(use(0, "n")), use(1, "m", None)
    sizes = rows, rows if columns.value is None else size_or_unknown(columns)
    return Shape(not_negative(use, sizes), chosen(use, "float32"))


@functions("torch", "tril_indices triu_indices")
def _triangle(use: Use) -> Result:
    return Shape([2, unknown()], chosen(use, "int64"))


@functions("torch", "scalar_tensor")
def _scalar(use: Use) -> Result:
    return Shape((), chosen(use, "float32"))


@functions("torch", "arange")
def _arange(use: Use) -> Result:
    bounds = [use(0, "start", 0), use(1, "end"), use(2, "step", 1)]
    if len(use.given.positional) == 1 and "end" not in use.given.named and use.given.exact:
        bounds[:2] = Given(use, 0), bounds[0]
    if all(isinstance(each.value, int | float) for each in bounds):
        start, end, step = (each.number for each in bounds)
        if step == 0 or (end - start) * step < 0:
            hint = "give a step that leads from the start to the end"
            use.refuse("{it} cannot count from {} to {} by {}", start, end, step, hint=hint)
        dtype = promotion.widest(["int64", *map(promotion.of_number, bounds)])
        is_whole = all(each.number % 1 == 0 for each in bounds)
        is_plain = math.isfinite(end - start) and (is_whole or chosen(use, dtype) != "int64")
        return Shape(
            [math.ceil((end - start) / step) if is_plain else unknown()], chosen(use, dtype)
        )
    sizes = [*map(_whole, bounds)]
    is_float = "float32" in map(promotion.of_number, bounds)
    dtype = "float32" if is_float else "int64" if all(map(is_known, sizes)) else None
    return Shape([_steps(*sizes)], chosen(use, dtype))


def _whole(given: Given) -> Size:
    if isinstance(given.value, float):
        return int(given.value) if given.value % 1 == 0 else unknown()
    is_vague = promotion.of_number(given) == "float32" or source_of(given) == "unknown"
    return unknown() if is_vague else size_or_unknown(given)


def _steps(start: Size, end: Size, step: Size) -> Size:
    if isinstance(step, int) and step < 0:
        start, end, step = end, start, -step
    if isinstance(step, int):
        return (end - start + step - 1) // step if step else unknown()
    return unknown()


def _nested(use: Use, data: Given, depth: int = 0) -> Shape:
    """The tensor that numbers in nested lists make."""
    if data.is_tensor:
        if depth and data.tensor.lead is None and all(size == 1 for size in data.tensor.sizes):
            return Shape((), data.tensor.dtype)
        raise UnknownError
    if not data.is_sequence:
        dtype = promotion.of_number(data)
        if not (dtype or is_scalar(data)):
            raise UnknownError
        return Shape((), dtype)
    if depth > _DEEPEST:
        raise UnknownError
    rows = [_nested(use, item, depth + 1) for item in data.items]
    if not rows:
        return Shape([0], "float32")
    for row in rows:
        if row.sizes != rows[0].sizes:
            if any(
                0 in each.sizes or source_of(item)
                for each, item in zip(rows, data.items, strict=True)
            ):
                raise UnknownError
            use.refuse("{it} is given rows of sizes {} and {}", rows[0], row)
    return Shape((len(rows), *rows[0].sizes), promotion.widest(row.dtype for row in rows))


def _from_data(use: Use, data: Given) -> Shape:
    if data.is_tensor:
        return data.tensor.cast(data.tensor.dtype)
    return or_unknown(lambda: _nested(use, data))


@functions("torch", "tensor as_tensor asarray")
def _tensor(use: Use) -> Result:
    made = _from_data(use, use(0, "data"))
    return made.cast(chosen(use, made.dtype, 1))


@methods("new_tensor")
def _new_tensor(use: Use) -> Result:
    return _from_data(use, use(1, "data")).cast(chosen(use, first(use).dtype))


@functions("torch", "from_numpy")
def _from_numpy(_: Use) -> Result:
    return Shape.unknown()


def _legacy(use: Use, position: int, dtype: DType) -> Shape:
    """It takes sizes one by one, or data. A `torch.Size` is sizes, and any other tuple data."""
    given = use.given.positional[position:]
    if not use.given.exact:
        return Shape.unknown(dtype)
    if len(given) != 1:
        return _sized(use, Given(use, Items("tuple", given or [0])), dtype)
    data = Given(use, given[0])
    if is_scalar(data):
        return Shape(not_negative(use, [size_or_unknown(data)]), dtype)
    is_data = data.is_tensor or getattr(data.value, "kind", "") == "list"
    return _from_data(use, data).cast(dtype) if is_data else Shape.unknown(dtype)


@functions("torch", " ".join(f"{name}Tensor" for name in ["", *casts.LEGACY_TYPES]))
def _typed(use: Use) -> Result:
    if use.name == "Tensor" and use(0, "").is_tensor:
        return _from_data(use, use(0, ""))
    return _legacy(use, 0, casts.dtype_called(use.name) or "float32")


@methods("new")
def _new(use: Use) -> Result:
    return _legacy(use, 1, first(use).dtype)
