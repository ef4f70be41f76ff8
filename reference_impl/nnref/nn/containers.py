"""Modules that hold other modules, by position or by name."""

from __future__ import annotations

import itertools
import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Protocol,
    Self,
    SupportsIndex,
    TypeVar,
    cast,
    overload,
    runtime_checkable,
)

from nnref._tensor import Tensor
from nnref.nn.module import Module

if TYPE_CHECKING:  # Python 3.11 has no defaults for type variables
    import typing_extensions

    Child = typing_extensions.TypeVar("Child", bound=Module, default=Module)
    Value = typing_extensions.TypeVar("Value", default=Any)
else:
    Child = TypeVar("Child", bound=Module)
    Value = TypeVar("Value")
_Entry = TypeVar("_Entry")


@runtime_checkable
class Layer(Protocol[Value]):
    """A module that maps one value to another of the same type."""

    training: bool

    def forward(self, input: Value, /) -> Value: ...


def position(index: SupportsIndex, length: int) -> int:
    if not -length <= operator.index(index) < length:
        raise IndexError(f"index {index} is out of range for {length} items")
    return operator.index(index) % length


class _Sequence(Module, Generic[_Entry, Child]):
    """Children in a row. A change in the middle names them by position again.

    `_Entry` is what may be put in, and `Child` is what comes out.
    """

    def _items(self) -> list[Child]:
        # The methods below admit nothing else.
        return cast(list[Child], list(self._modules.values()))

    def _put(self, name: str, module: object) -> None:
        self.add_module(name, cast(Module, module))  # which checks that it is one

    def _renumber(self, modules: Iterable[Module]) -> None:
        self._modules = {str(index): module for index, module in enumerate(modules)}

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Child]:
        return iter(self._items())

    def __setitem__(self, idx: SupportsIndex, module: _Entry) -> None:
        self._put(list(self._modules)[position(idx, len(self))], module)

    def __delitem__(self, idx: SupportsIndex | slice) -> None:
        modules = self._items()
        del modules[idx if isinstance(idx, slice) else position(idx, len(self))]
        self._renumber(modules)

    def append(self, module: _Entry) -> Self:
        # A slice keeps its children's names, so the name for this position may be taken.
        names = map(str, itertools.count(len(self)))
        self._put(next(name for name in names if name not in self._modules), module)
        return self

    def _extend(self, modules: Iterable[_Entry]) -> Self:
        for module in list(modules):
            self.append(module)
        return self

    def _insert(self, index: int, module: _Entry) -> None:
        self._check_member("_modules", str(index), module, Module)
        modules = self._items()
        place = index if index == len(self) else position(index, len(self))
        self._renumber([*modules[:place], cast(Module, module), *modules[place:]])


class Sequential(_Sequence[Layer[Value], Module]):
    """Calls its children in turn, each on the output of the one before.

    If every child maps a Tensor to a Tensor, so does this. Otherwise it is `Sequential[Any]`.
    """

    @overload
    def __init__(self: Sequential[Tensor], *args: Layer[Tensor]) -> None: ...
    @overload
    def __init__(self: Sequential[Any], *args: Module) -> None: ...
    @overload
    def __init__(self: Sequential[Tensor], named: Mapping[str, Layer[Tensor]], /) -> None: ...
    @overload
    def __init__(self: Sequential[Any], named: Mapping[str, Module], /) -> None: ...
    def __init__(self, *args: Any) -> None:  # the overloads say what these are
        super().__init__()
        if len(args) == 1 and isinstance(args[0], Mapping):
            for name, module in args[0].items():
                self.add_module(name, module)
        else:
            self.extend(args)

    def forward(self, input: Value) -> Value:
        for module in self:
            input = module(input)
        return input

    @overload
    def __getitem__(self, idx: SupportsIndex) -> Module: ...
    @overload
    def __getitem__(self, idx: slice) -> Self: ...
    def __getitem__(self, idx: SupportsIndex | slice) -> Module | Self:
        if isinstance(idx, slice):
            return type(self)(OrderedDict(list(zip(self._modules, self, strict=True))[idx]))
        return self._items()[position(idx, len(self))]

    def extend(self, sequential: Iterable[Layer[Value]]) -> Self:
        return self._extend(sequential)

    def insert(self, index: int, module: Layer[Value]) -> Self:
        if not isinstance(module, Module):
            raise AssertionError(f"only a Module can be inserted, not {type(module).__name__}")
        self._insert(index, module)
        return self

    def pop(self, key: SupportsIndex | slice) -> Module:
        removed = self[key]
        del self[key]
        return removed

    def __add__(self, other: Sequential[Value]) -> Sequential[Value]:
        return _chain([*self, *_sequential(other)])

    def __iadd__(self, other: Sequential[Value]) -> Self:
        return self.extend(_sequential(other))

    def __mul__(self, other: int) -> Sequential[Value]:
        return _chain(self._items() * _repeats(other))

    __rmul__ = __mul__

    def __imul__(self, other: int) -> Self:
        return self.extend(self._items() * (_repeats(other) - 1))


def _repeats(count: int) -> int:
    if operator.index(count) <= 0:
        raise ValueError(f"a Sequential can be repeated once or more, not {count} times")
    return count


def _chain(modules: list[Module]) -> Sequential[Any]:
    return Sequential(*modules)


def _sequential(other: Sequential[Value]) -> Sequential[Value]:
    if not isinstance(other, Sequential):
        raise ValueError(f"only a Sequential can be added to one, not {type(other).__name__}")
    return other


class ModuleList(_Sequence[Child, Child]):
    """A list whose modules are registered."""

    def __init__(self, modules: Iterable[Child] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    @overload
    def __getitem__(self, idx: SupportsIndex) -> Child: ...
    @overload
    def __getitem__(self, idx: slice) -> Self: ...
    def __getitem__(self, idx: SupportsIndex | slice) -> Child | Self:
        if isinstance(idx, slice):
            return type(self)(self._items()[idx])
        return cast(Child, self._modules[str(position(idx, len(self)))])

    def extend(self, modules: Iterable[Child]) -> Self:
        return self._extend(modules)

    def insert(self, index: int, module: Child) -> None:
        self._insert(min(index, len(self)), module)

    @overload
    def pop(self, key: SupportsIndex) -> Child: ...
    @overload
    def pop(self, key: slice) -> Self: ...
    def pop(self, key: SupportsIndex | slice) -> Child | Self:
        removed = self[key]
        del self[key]
        return removed

    def __add__(self, other: Iterable[Child]) -> ModuleList[Child]:
        return ModuleList([*self, *other])

    def __iadd__(self, modules: Iterable[Child]) -> Self:
        return self.extend(modules)

    def _child_lines(self) -> Iterator[str]:
        """Neighbours that print alike share a line."""
        start = 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            last = start + count - 1
            yield f"({start}): {text}" if count == 1 else f"({start}-{last}): {count} x {text}"
            start += count


class ModuleDict(Module, Generic[Child]):
    """A dictionary whose modules are registered."""

    def __init__(
        self, modules: Mapping[str, Child] | Iterable[tuple[str, Child]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if modules is None else modules)

    def _table(self) -> dict[str, Child]:
        return cast(dict[str, Child], self._modules)  # the methods below admit nothing else

    def __getitem__(self, key: str) -> Child:
        return self._table()[key]

    def __setitem__(self, key: str, module: Child) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: object) -> bool:
        return key in self._modules

    def clear(self) -> None:
        self._modules.clear()

    def pop(self, key: str) -> Child:
        return self._table().pop(key)

    def keys(self) -> KeysView[str]:
        return self._modules.keys()

    def values(self) -> ValuesView[Child]:
        return self._table().values()

    def items(self) -> ItemsView[str, Child]:
        return self._table().items()

    def update(
        self, modules: Mapping[str, Child] | ModuleDict[Child] | Iterable[tuple[str, Child]]
    ) -> None:
        for key, module in dict(modules).items():
            self[key] = module
