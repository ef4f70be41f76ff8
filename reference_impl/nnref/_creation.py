"""Making tensors."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Unpack, overload

import numpy as np

from nnref import _dtypes, _memory, _shapes, random
from nnref import _operands as operands
from nnref._dtypes import Array, Device, DType
from nnref._shapes import Ints, Shape
from nnref._signatures import Options
from nnref._tensor import Operand, Tensor, require_tensor, wrap
from nnref.autograd import table


def _make(
    fill: Callable[[DType], Array],
    usual: DType,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    requires_grad: bool = False,
) -> Tensor:
    _dtypes.require_cpu(device)
    with np.errstate(all="ignore"):
        array = fill(_dtypes.supported(usual if dtype is None else np.dtype(dtype)))
    return wrap(array).requires_grad_(requires_grad)


def _shape(*lengths: Ints, size: Ints | None = None) -> Shape:
    shape = _shapes.unpack(lengths if size is None else (*lengths, size))
    if min(shape, default=0) < 0:
        raise RuntimeError(f"a shape cannot have a negative length: {list(shape)}")
    return shape


def _filled(size: Ints, value: Operand, dtype: DType) -> Array:
    return np.full(_shape(size), operands.filling(value, dtype)._data)


def tensor(data: object, **options: Unpack[Options]) -> Tensor:
    """A copy of `data`. Arrays keep their dtype; Python floats take the default one."""
    dtypes: set[DType] = set()
    array = np.asarray(_numbers(data, dtypes))
    if array.dtype.kind not in "biufc":
        raise TypeError(f"a tensor holds booleans or numbers of up to 64 bits, not {array.dtype}")

    def fill(dtype: DType) -> Array:
        if dtype.kind in "iu" and array.size and not hasattr(data, "dtype"):
            for extreme in (array.min(), array.max()):
                _dtypes.fitted(extreme.item(), dtype)
        return table.convert(array, dtype)

    usual = reduce(_dtypes.promote_types, dtypes or [_dtypes.get_default_dtype()])
    return _make(fill, usual, **options)


def _numbers(data: object, dtypes: set[DType]) -> object:
    """`data` with arrays in place of its tensors. The type of each part is added to `dtypes`."""
    if isinstance(data, list | tuple):
        kinds = set(map(type, data))
        if not kinds <= {bool, int, float, complex}:
            return [_numbers(item, dtypes) for item in data]
        dtypes.update(_dtypes.of_python(np.dtype(kind)) for kind in kinds)
        return data
    array = np.asarray(data._data if isinstance(data, Tensor) else data)
    native = array.dtype.newbyteorder("=")
    if native.kind in "biufc":
        dtypes.add(native if hasattr(data, "dtype") else _dtypes.of_python(native))
    return array


def as_tensor(data: object, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Like `tensor`, but a tensor or an array of the right dtype is not copied."""
    source = from_numpy(data) if isinstance(data, np.ndarray) else data
    if isinstance(source, Tensor):
        return source.to(device=device, dtype=dtype)
    return tensor(data, dtype=dtype, device=device)


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor on the memory of `ndarray`."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy takes an array, not {type(ndarray).__name__}")
    _dtypes.supported(ndarray.dtype)
    return wrap(ndarray.view(np.ndarray))


def full(size: Ints, fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    return _make(partial(_filled, size, fill_value), operands.result_type(fill_value), **options)


def zeros(*lengths: Ints, size: Ints | None = None, **options: Unpack[Options]) -> Tensor:
    return full(_shape(*lengths, size=size), 0.0, **options)


def ones(*lengths: Ints, size: Ints | None = None, **options: Unpack[Options]) -> Tensor:
    return full(_shape(*lengths, size=size), 1.0, **options)


def empty(*lengths: Ints, size: Ints | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor that is meant to be overwritten. Until then it holds zeros."""
    return zeros(*lengths, size=size, **options)


def rand(*lengths: Ints, size: Ints | None = None, **options: Unpack[Options]) -> Tensor:
    draw = partial(random.uniform, _shape(*lengths, size=size))
    return _make(draw, _dtypes.get_default_dtype(), **options)


def randn(*lengths: Ints, size: Ints | None = None, **options: Unpack[Options]) -> Tensor:
    draw = partial(random.normal, _shape(*lengths, size=size))
    return _make(draw, _dtypes.get_default_dtype(), **options)


@overload
def randint(high: int, size: Sequence[int], **options: Unpack[Options]) -> Tensor: ...
@overload
def randint(low: int, high: int, size: Sequence[int], **options: Unpack[Options]) -> Tensor: ...
def randint(*args: Any, **options: Any) -> Tensor:  # the overloads say what these are
    given = [*args, *(options.pop(name) for name in ("low", "high", "size") if name in options)]
    if len(given) not in (2, 3) or not isinstance(given[-1], Sequence):
        raise TypeError("randint takes (high, size) or (low, high, size), with a tuple for size")
    low, high = _shapes.unpack([0, *given[:-1]])[-2:]
    return _make(random.integers(_shape(given[-1]), low, high).astype, _dtypes.int64, **options)


def randperm(n: int, **options: Unpack[Options]) -> Tensor:
    return _make(random.permutation(*_shape(n)).astype, _dtypes.int64, **options)


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    rows, columns = _shape(n, n if m is None else m)
    return _make(np.eye(rows, columns).astype, _dtypes.get_default_dtype(), **options)


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    (count,) = _shape(steps)
    return _make(np.linspace(start, end, count).astype, _dtypes.get_default_dtype(), **options)


def arange(
    start: float, end: float | None = None, step: float = 1, **options: Unpack[Options]
) -> Tensor:
    start, end = (0, start) if end is None else (start, end)
    if step == 0 or (end - start) * step < 0:
        raise RuntimeError(f"steps of {step} do not lead from {start} to {end}")
    values = np.arange(start, end, step)
    return _make(values.astype, _dtypes.of_python(values.dtype), **options)


def _like(input: Tensor, fill: Callable[[Tensor], Tensor], **options: Unpack[Options]) -> Tensor:
    def filled(dtype: DType) -> Array:
        return fill(wrap(_memory.blank_like(input._data, dtype)))._data

    return _make(filled, require_tensor("input", input).dtype, **options)


def full_like(input: Tensor, fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    return _like(input, lambda blank: blank.fill_(fill_value), **options)


def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    return full_like(input, 0, **options)


def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    return full_like(input, 1, **options)


def rand_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    return _like(input, Tensor.uniform_, **options)


def randn_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    return _like(input, Tensor.normal_, **options)


def empty_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    return zeros_like(input, **options)


def new_full(input: Tensor, size: Ints, fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    return _make(partial(_filled, size, fill_value), input.dtype, **options)


def new_zeros(input: Tensor, *size: Ints, **options: Unpack[Options]) -> Tensor:
    return new_full(input, _shape(*size), 0, **options)


def new_ones(input: Tensor, *size: Ints, **options: Unpack[Options]) -> Tensor:
    return new_full(input, _shape(*size), 1, **options)
