"""The dtype of a result, from those of the operands."""

from collections.abc import Iterable

from nncheck.analysis.domains.tensors.shapes import DType, Shape, is_floating
from nncheck.analysis.domains.tensors.use import Given, Use
from nncheck.analysis.python.values import known_of
from nncheck.types import BOOL, FLOAT

_KINDS = {
    "bool": 0, "uint8": 1, "int8": 1, "int16": 1, "int32": 1, "int64": 1, "float16": 2,
    "bfloat16": 2, "float32": 2, "float64": 2, "complex64": 3, "complex128": 3,
}  # fmt: skip
_ORDER = [*_KINDS]
_NEITHER = {
    ("uint8", "int8"): "int16", ("float16", "bfloat16"): "float32",
    ("float64", "complex64"): "complex128",
}  # fmt: skip
_COMPLEX: dict[DType, DType] = {"float32": "complex64", "float64": "complex128"}
_REAL = {whole: part for part, whole in _COMPLEX.items()} | {"complex32": "float16"}
_OF_NUMBERS: dict[object, str] = {
    bool: "bool", BOOL: "bool", int: "int64", float: "float32", FLOAT: "float32",
}  # fmt: skip


def of_number(given: Given) -> DType:
    """None for an expression that is not surely a float: an argument in it may be one."""
    return _OF_NUMBERS.get(type(given.value)) or _OF_NUMBERS.get(known_of(given.value))


def widest(dtypes: Iterable[DType]) -> DType:
    found = set(dtypes)
    if len(found) == 1:
        return found.pop()
    known = sorted((each for each in found if each in _KINDS and each), key=_ORDER.index)
    if len(known) < len(found) or not found:
        return None
    return _NEITHER.get((known[-2], known[-1]), known[-1])


def promoted(tensors: list[Shape], numbers: Iterable[DType] = ()) -> DType:
    """A number, or a tensor without axes, counts only where it is of a higher kind."""
    dtype = widest(each.dtype for each in tensors) if tensors else "bool"
    if any(each.dtype != dtype for each in tensors) and dtype:
        if any(each.lead and not each.sizes for each in tensors):
            return None
        if with_axes := [each.dtype for each in tensors if each.sizes]:
            without = (each.dtype for each in tensors if not each.sizes)
            dtype = _raised(widest(with_axes), widest([*without, "bool"]))
    for number in numbers:
        dtype = dtype if is_floating(dtype) else _raised(dtype, number)
    return dtype


def _raised(dtype: DType, other: DType) -> DType:
    own, theirs = _KINDS.get(dtype or ""), _KINDS.get(other or "")
    if own is None or theirs is None:
        return None
    return dtype if own >= theirs else as_complex(dtype) if own == 2 else other


def as_floating(dtype: DType) -> DType:
    return "float32" if is_floating(dtype) is False else dtype


def as_real(dtype: DType) -> DType:
    return _REAL.get(dtype, dtype)


def as_complex(dtype: DType) -> DType:
    return dtype if dtype in _REAL else _COMPLEX.get(as_floating(dtype))


def as_summed(dtype: DType) -> DType:
    return "int64" if is_floating(dtype) is False else dtype


def chosen(use: Use, default: DType, position: int | None = None) -> DType:
    """By the argument `dtype`."""
    return use(position, "dtype", None).dtype(default)


def need_floating(use: Use, dtype: DType) -> DType:
    if is_floating(dtype) is False:
        template = "{it} takes floating-point numbers, but gets {}"
        use.refuse(template, dtype, kind="dtype", hint="convert the tensor with `.float()`")
    return dtype


def need_index(use: Use, index: Shape) -> Shape:
    if is_floating(index.dtype):
        template = "{it} takes whole numbers as indices, but gets {}"
        use.refuse(template, index.dtype, kind="dtype", hint="convert them with `.long()`")
    return index


def need_mask(use: Use, mask: Shape, *others: str) -> Shape:
    if mask.dtype not in (None, "bool", *others):
        template = "{it} takes a mask of bools, but gets {}"
        use.refuse(template, mask.dtype, kind="dtype", hint="convert the mask with `.bool()`")
    return mask


def need_one_kind(use: Use, *tensors: Shape) -> DType:
    """Autocast may reconcile two floating-point dtypes, but no others."""
    known = {is_floating(each.dtype): each.dtype for each in tensors}
    if True in known and False in known:
        use.refuse("{it} cannot combine {} and {}", known[False], known[True], kind="dtype")
    return widest(each.dtype for each in tensors)
