"""Modules that hold parameters, by position or by name.

A tensor that is put in becomes a `Parameter`. As in torch, any other value is kept as it is; the
annotations admit tensors only, so that what comes out is known to be a `Parameter`. The one gap is
`setdefault` and `fromkeys` with no default, which store None.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator, KeysView, Mapping
from typing import NoReturn, Self, SupportsIndex, TypeAlias, overload

from nnref._tensor import Tensor
from nnref.nn.containers import position
from nnref.nn.module import Module
from nnref.nn.parameter import Parameter


class _Holder(Module):
    def _get(self, name: str) -> Parameter:
        value: Parameter = getattr(self, name)
        return value

    def _put(self, name: str, value: Tensor | None) -> None:
        plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
        setattr(self, name, Parameter(value) if plain else value)

    def _describe(self, names: Iterable[str]) -> str:
        return "\n".join(f"  ({name}): {_description(self._get(name))}" for name in names)

    def _call_impl(self, /, *args: object, **kwargs: object) -> NoReturn:
        raise RuntimeError(f"a {type(self).__name__} cannot be called")


def _description(value: object) -> str:
    if not isinstance(value, Tensor):
        return f"Object of type: {type(value).__name__}"
    size = "x".join(map(str, value.shape))
    return f"Parameter containing: [nnref.{value.dtype} of size {size}]"


class ParameterList(_Holder):
    """A list whose parameters are registered."""

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self._size = 0
        self.extend(() if values is None else values)

    @overload
    def __getitem__(self, idx: SupportsIndex) -> Parameter: ...
    @overload
    def __getitem__(self, idx: slice) -> Self: ...
    def __getitem__(self, idx: SupportsIndex | slice) -> Parameter | Self:
        if isinstance(idx, slice):
            return type(self)(list(self)[idx])
        return self._get(str(position(idx, len(self))))

    def __setitem__(self, idx: SupportsIndex, param: Tensor) -> None:
        self._put(str(position(idx, len(self))), param)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Parameter]:
        return (self[index] for index in range(len(self)))

    def append(self, value: Tensor) -> Self:
        self._put(str(self._size), value)
        self._size += 1
        return self

    def extend(self, values: Iterable[Tensor]) -> Self:
        if isinstance(values, Tensor):
            raise TypeError("extend takes several tensors: use append for one")
        for value in list(values):
            self.append(value)
        return self

    def __iadd__(self, parameters: Iterable[Tensor]) -> Self:
        return self.extend(parameters)

    def extra_repr(self) -> str:
        return self._describe(map(str, range(len(self))))


class ParameterDict(_Holder):
    """A dictionary whose parameters are registered. A plain `dict` is entered in sorted order."""

    def __init__(self, parameters: Entries | None = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        self.update(() if parameters is None else parameters)

    def _put(self, name: str, value: Tensor | None) -> None:
        self._keys[name] = None  # first, as in torch: a name that is refused is listed all the same
        super()._put(name, value)

    def __getitem__(self, key: str) -> Parameter:
        return self._get(key)

    def __setitem__(self, key: str, value: Tensor) -> None:
        self._put(key, value)

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def keys(self) -> KeysView[str]:
        return self._keys.keys()

    def values(self) -> Iterator[Parameter]:
        return (self[key] for key in self)

    def items(self) -> Iterator[tuple[str, Parameter]]:
        return ((key, self[key]) for key in self)

    def get(self, key: str, default: Parameter | None = None) -> Parameter | None:
        return self[key] if key in self else default  # noqa: SIM401  # this is `get`

    def setdefault(self, key: str, default: Tensor | None = None) -> Parameter | None:
        if key not in self:
            self._put(key, default)
        return self[key]

    def pop(self, key: str) -> Parameter:
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[str, Parameter]:
        if not self._keys:
            raise KeyError("the ParameterDict is empty")
        key = next(reversed(self))
        return key, self.pop(key)

    def clear(self) -> None:
        for key in list(self):
            del self[key]

    def copy(self) -> ParameterDict:
        return ParameterDict(self)

    def fromkeys(self, keys: Iterable[str], default: Tensor | None = None) -> ParameterDict:
        result = ParameterDict()
        for key in keys:
            result.setdefault(key, default)
        return result

    def update(self, parameters: Entries) -> None:
        entries: dict[str, Tensor] = dict(parameters)
        unordered = isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict)
        for key in sorted(entries) if unordered else entries:
            self[key] = entries[key]

    def __or__(self, other: Entries) -> ParameterDict:
        return self.copy().__ior__(other)

    def __ror__(self, other: Entries) -> ParameterDict:
        return ParameterDict(other).__ior__(self)

    def __ior__(self, other: Entries) -> Self:
        self.update(other)
        return self

    def extra_repr(self) -> str:
        return self._describe(self)


Entries: TypeAlias = Mapping[str, Tensor] | ParameterDict | Iterable[tuple[str, Tensor]]
