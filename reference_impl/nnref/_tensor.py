"""The Tensor: an array with a version counter, a history and a tangent.

The methods that compute are declared in `nnref._signatures`, and defined in `nnref._methods`.
"""

from __future__ import annotations

import copy
import itertools
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self, TypeAlias, TypeVar, overload

import numpy as np

from nnref import _dtypes, _formats, _memory, _missing, _shapes
from nnref._dtypes import Array, DType, Scalar
from nnref._shapes import Size
from nnref._signatures import Selection as Selection  # stored pickles name it here
from nnref._signatures import Signatures

if TYPE_CHECKING:
    Methods: TypeAlias = Signatures["Tensor", "Node"]
else:  # the methods need this class, so the catalogue adds them to it afterwards
    Methods = object


@dataclass(eq=False, slots=True)
class _Counter:
    """Counts the writes to one piece of memory. Views share it."""

    version: int = 0


class Tensor(Methods):
    """Make one with `nnref.tensor`, `nnref.from_numpy`, `nnref.zeros` and the like."""

    __slots__ = (
        "__dict__", "__weakref__", "_counter", "_data", "_dual_view", "_edge", "_grad", "_leaf",
        "_tangent", "_view",
    )  # fmt: skip
    __array_priority__ = 1000  # makes `np.float64(2) * tensor` come here

    def __init__(self, *data: int | Sequence[object] | Array) -> None:
        """Of the default dtype: these numbers, or zeros if given lengths or a `Size`."""
        dtype = _dtypes.get_default_dtype()
        first = data[0] if data else ()
        if len(data) <= 1 and isinstance(first, Sequence | np.ndarray) and type(first) is not Size:
            self._adopt(np.array(first, dtype))
        else:
            self._adopt(np.zeros(_shapes.unpack(data), dtype))

    def _adopt(self, array: Array) -> None:
        self._data = array
        self._counter = _Counter()
        self._grad: Tensor | None = None
        self._tangent: Tensor | None = None
        self._edge: Edge | None = None
        self._leaf: Leaf | None = None
        # The two modes differ on a base: `make_dual` gives a view a tangent of its own.
        self._view: View | None = None
        self._dual_view: View | None = None

    if not TYPE_CHECKING:  # or type checkers would accept any name

        def __getattr__(self, name: str) -> NoReturn:
            _missing.refuse(f"{type(self).__name__!r} object", name)

    # Description

    @property
    def shape(self) -> Size:
        return Size(self._data.shape)

    @property
    def dtype(self) -> DType:
        return self._data.dtype

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def device(self) -> _dtypes.device:
        return _dtypes.device()

    @property
    def T(self) -> Tensor:
        return self.permute(range(self.ndim)[::-1])

    @property
    def _version(self) -> int:
        return self._counter.version

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Size | int:
        return self.shape if dim is None else self._data.shape[self._axis(dim)]

    def dim(self) -> int:
        return self._data.ndim

    def numel(self) -> int:
        return self._data.size

    def is_contiguous(
        self, *, memory_format: _formats.memory_format = _formats.contiguous_format
    ) -> bool:
        return _formats.has(self._data, memory_format)

    def is_floating_point(self) -> bool:
        return self.dtype.kind == "f"

    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    def _axis(self, dim: int) -> int:
        return _shapes.axis(dim, self.ndim)

    def _is_like(self, other: Tensor) -> bool:
        return (self._data.shape, self._data.dtype) == (other._data.shape, other._data.dtype)

    def _summary(self) -> str:
        return f"{self.dtype}{list(self._data.shape)}"

    def __repr__(self) -> str:
        parts = [np.array2string(self._data, precision=4, separator=", ", prefix="tensor(")]
        if self.numel() == 0 and self.ndim > 1:
            parts.append(f"size={tuple(self.shape)}")
        if self.dtype not in (_dtypes.get_default_dtype(), _dtypes.int64, _dtypes.bool_):
            parts.append(f"dtype=nnref.{self.dtype}")
        if self.requires_grad:
            parts.append("requires_grad=True" if self.is_leaf else f"grad_fn={self.grad_fn}")
        return f"tensor({', '.join(parts)})"

    # Leaving the library

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def item(self) -> Scalar:
        if self.numel() != 1:
            raise RuntimeError(f"expected a tensor of one element, not {self._summary()}")
        value: Scalar = self._data.item()
        return value

    def tolist(self) -> Any:  # a number, or lists nested as deep as the tensor
        return self._data.tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def _real_number(self) -> float:
        if self.numel() != 1:
            raise ValueError(f"only one element makes a Python number, not {self._summary()}")
        return _dtypes.fitted(self.item(), _dtypes.float64).real

    def __int__(self) -> int:
        return int(self._real_number())

    def __float__(self) -> float:
        return float(self._real_number())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.numel() != 1 or _dtypes.is_differentiable(self.dtype):
            raise TypeError(f"only one integer can be an index, not {self._summary()}")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self.ndim == 0 else super().__format__(spec)

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Tensor]:
        if self.ndim == 0:
            raise TypeError("cannot iterate over a 0-d tensor")
        return iter(self.unbind())

    def __contains__(self, element: Operand) -> bool:
        return bool(self.eq(element).any())

    def __eq__(self, other: object) -> Tensor:  # type: ignore[override]  # element by element
        return NotImplemented if (known := _comparable(other)) is None else self.eq(known)

    def __ne__(self, other: object) -> Tensor:  # type: ignore[override]  # element by element
        return NotImplemented if (known := _comparable(other)) is None else self.ne(known)

    def __hash__(self) -> int:
        return id(self)

    def __getstate__(self) -> dict[str, object]:
        """Stored pickles hold these keys, so later releases must go on reading them."""
        return {"data": self._data, "requires_grad": self.requires_grad, "attributes": vars(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(state["data"])
        self.requires_grad = state["requires_grad"]
        vars(self).update(state["attributes"])

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        if not self.is_leaf:
            raise RuntimeError("only a leaf can be deep-copied: detach this tensor first")
        twin = memo[id(self)] = copy.copy(self)
        twin._data = _memory.deep_copy(self._data, memo)
        twin._counter, twin._grad = copy.deepcopy((self._counter, self._grad), memo)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    # Reverse mode

    @property
    def requires_grad(self) -> bool:
        if self._view is not None and self._view.follows:
            return self._view.base._edge is not None
        return self._edge is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not isinstance(wanted, bool):
            raise TypeError(f"requires_grad must be a bool, not {wanted!r}")
        if wanted == self.requires_grad:
            return
        if not self.is_leaf:
            raise RuntimeError("only a leaf can stop requiring grad: use tensor.detach()")
        if wanted and not _dtypes.is_differentiable(self.dtype):
            raise RuntimeError(f"a tensor of type {self.dtype} cannot require grad")
        self._leaf = self._leaf or Leaf(self)
        self._edge, self._view = Edge(self._leaf) if wanted else None, None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        self.requires_grad = requires_grad
        return self

    @property
    def grad(self) -> Tensor | None:
        return self._grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and not self._is_like(require_tensor("grad", value)):
            raise RuntimeError(f"the grad of {self._summary()} cannot be {value._summary()}")
        self._grad = value

    @grad.deleter
    def grad(self) -> None:
        self._grad = None

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    @property
    def data(self) -> Tensor:
        """The same memory, with no history and its own version counter."""
        return wrap(self._data)

    @data.setter
    def data(self, value: Tensor) -> None:
        require_tensor("data", value)
        if self.requires_grad and not _dtypes.is_differentiable(value.dtype):
            raise RuntimeError(f"a tensor that requires grad cannot hold {value.dtype}")
        self._data = value._data

    def detach(self) -> Tensor:
        """The same memory and version counter, with no history and no tangent."""
        result = wrap(self._data)
        result._counter = self._counter
        return result


Operand: TypeAlias = Tensor | Scalar
# A tensor that is handed back, so that a `Parameter` stays one.
Target = TypeVar("Target", bound=Tensor)
Gradients: TypeAlias = tuple[Tensor | None, ...]
TensorHook: TypeAlias = Callable[[Tensor], Tensor | None]
NodeHook: TypeAlias = Callable[[Gradients, Gradients], Gradients | None]


def wrap(array: Array | np.generic) -> Tensor:
    """A tensor on the memory of `array`, unchecked."""
    tensor = Tensor.__new__(Tensor)
    tensor._adopt(np.asarray(array))
    return tensor


def _comparable(other: object) -> Operand | None:
    """An array counts, or Python would fall back on identity and call it unequal."""
    if isinstance(other, np.ndarray):
        return wrap(other)
    return other if isinstance(other, Tensor) or _dtypes.is_number(other) else None


def require_tensor(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be an nnref Tensor, not {kind_of(value)}")
    return value


def kind_of(value: object) -> str:
    """For a message. With its module, since torch has classes of the same names."""
    if isinstance(value, type):
        return f"the class {value.__name__} itself"
    return f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")


# The records that a tensor holds, which hold tensors in turn. `nnref.autograd` works with them.

_clock = itertools.count()


class Node:
    """A recorded step. `edges` lead to the history of each input, if it has one."""

    # Whether what `backward` returns is new memory, unless it is a view or one of the cotangents.
    returns_new_memory = False

    def __init__(self, name: str, edges: Sequence[Edge | None], outputs: int = 1) -> None:
        self._name = name
        self.edges = tuple(edges)
        self.outputs = outputs
        self.time = next(_clock)
        self.hooks: list[NodeHook] = []
        self.tensor_hooks: defaultdict[int, OrderedDict[int, TensorHook]] = defaultdict(OrderedDict)
        self.keepers: dict[int, weakref.ref[Tensor]] = {}

    def name(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"<{self._name}>"

    def keep(self, output: int, tensor: Tensor) -> None:
        """Fill `tensor.grad` from the cotangent of this output."""
        self.keepers[output] = weakref.ref(tensor)

    def backward(self, cotangents: Gradients, wanted: Sequence[bool]) -> Gradients:
        """Turn one cotangent for each output into one for each input that is `wanted`."""
        return ()

    def release(self) -> None:
        """Free whatever was kept for `backward`."""


class Leaf(Node):
    """Where the history of a tensor that the user made ends."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__("AccumulateGrad", ())
        self.keep(0, tensor)


class Edge(NamedTuple):
    node: Node
    output: int = 0


@dataclass
class View:
    """How a tensor was cut from the memory of another, its base."""

    base: Tensor
    steps: tuple[Callable[[Tensor], Tensor], ...]
    # The base's history, or its tangent, when this view last followed it.
    seen: object = None
    # False for a view made under `no_grad`, which takes no history from its base.
    follows: bool = True
    # Where the view came from, if that rules out recording a write to it.
    origin: str | None = None

    def replay(self, tensor: Tensor) -> Tensor:
        for step in self.steps:
            tensor = step(tensor)
        return tensor
