"""Reading the arguments of `to`, for a tensor or a module."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nnref import _dtypes, _formats
from nnref._dtypes import Device, DType
from nnref._tensor import Tensor

_NOTHING = type(None)
# What each parameter takes. As in torch, Python's `float` and its kin name dtypes.
_KINDS: dict[str, tuple[type, ...]] = {
    "device": (str, int, _dtypes.device, _NOTHING),
    "dtype": (np.dtype, type, _NOTHING),
    "tensor": (Tensor,),
    "non_blocking": (bool,),
    "copy": (bool,),
    "memory_format": (_formats.memory_format, _NOTHING),
}
# The positional parameters of each form. All take `memory_format` by keyword.
_FORMS = (
    ("device", "dtype", "non_blocking", "copy"),
    ("dtype", "non_blocking", "copy"),
    ("tensor", "non_blocking", "copy"),
)


class Destination(NamedTuple):
    device: Device | int | None
    dtype: DType | None
    # None if it was not given.
    copy: bool | None
    memory_format: _formats.memory_format

    @classmethod
    def read(cls, args: Sequence[object], kwargs: Mapping[str, object]) -> Self:
        given = _bind(args, kwargs)
        dtype = given["tensor"].dtype if "tensor" in given else given.get("dtype")
        return cls(
            given.get("device"),
            None if dtype is None else _dtypes.supported(np.dtype(dtype)),
            given.get("copy"),
            given.get("memory_format") or _formats.preserve_format,
        )


def _bind(args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, Any]:
    """The arguments by name, in the first form that they fit. Each is of its kind in `_KINDS`."""
    for form in _FORMS:
        if len(args) <= len(form) and set(kwargs) <= {*form[len(args) :], "memory_format"}:
            given = dict(zip(form, args, strict=False), **kwargs)
            if all(_fits(name, value) for name, value in given.items()) and (
                form[0] == "device" or given.get(form[0]) is not None
            ):
                return given
    kinds = [type(value).__name__ for value in args]
    kinds += [f"{name}={type(value).__name__}" for name, value in kwargs.items()]
    forms = " or ".join(f"({', '.join(form)})" for form in _FORMS)
    raise TypeError(f"to() takes {forms}, and memory_format by keyword, not ({', '.join(kinds)})")


def _fits(name: str, value: object) -> bool:
    return isinstance(value, _KINDS[name]) and not (name == "device" and isinstance(value, bool))
