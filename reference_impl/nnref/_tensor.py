"""The Tensor: an array with a version counter, a history and a tangent.

Its methods read their arguments and hand over to an entry of `nnref.autograd.table`.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias, overload

import numpy as np

from nnref import _dtypes, _indexing, _memory, _shapes, random
from nnref._dtypes import Array, Device, DType, Scalar
from nnref._shapes import Ints, Size
from nnref.utils.hooks import RemovableHandle, add_hook


@dataclass(eq=False, slots=True)
class _Counter:
    """Counts the writes to one piece of memory. Views share it."""

    version: int = 0


class Tensor:
    """Make one with `nnref.tensor`, `nnref.from_numpy`, `nnref.zeros` and the like."""

    __slots__ = (
        "__dict__", "__weakref__", "_counter", "_data", "_dual_view", "_edge", "_grad", "_leaf",
        "_tangent", "_view",
    )  # fmt: skip
    __array_priority__ = 1000  # makes `np.float64(2) * tensor` come here

    def __init__(self, data: Sequence[object] | Array = ()) -> None:
        if not isinstance(data, Sequence | np.ndarray):
            raise TypeError(f"Tensor() takes a sequence of numbers: use nnref.tensor({data!r})")
        self._adopt(np.array(data, _dtypes.get_default_dtype()))

    def _adopt(self, array: Array) -> None:
        self._data = array
        self._counter = _Counter()
        self._grad: Tensor | None = None
        self._tangent: Tensor | None = None
        self._edge: graph.Edge | None = None
        self._leaf: graph.Leaf | None = None
        # The two modes differ on a base: `make_dual` gives a view a tangent of its own.
        self._view: views.View | None = None
        self._dual_view: views.View | None = None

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
    def _version(self) -> int:
        return self._counter.version

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Size | int:
        return self.shape if dim is None else self.shape[self._axis(dim)]

    def dim(self) -> int:
        return self._data.ndim

    def numel(self) -> int:
        return self._data.size

    def is_contiguous(self) -> bool:
        return self._data.flags.c_contiguous

    def is_floating_point(self) -> bool:
        return self.dtype.kind == "f"

    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    def _axis(self, dim: int) -> int:
        return _shapes.axis(dim, self.ndim)

    def _summary(self) -> str:
        return f"{self.dtype}{list(self.shape)}"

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

    def numpy(self) -> Array:
        """The same memory, as an array. Writes through it are not counted."""
        if operation.is_recorded([self]):
            raise RuntimeError("this tensor requires grad: use tensor.detach().numpy()")
        return self._data.view()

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

    def __int__(self) -> int:
        return int(self.item().real)

    def __float__(self) -> float:
        return float(self.item().real)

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
        self._leaf = self._leaf or graph.Leaf(self)
        self._edge, self._view = graph.Edge(self._leaf) if wanted else None, None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        self.requires_grad = requires_grad
        return self

    @property
    def grad(self) -> Tensor | None:
        return self._grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and require_tensor("grad", value)._summary() != self._summary():
            raise RuntimeError(f"the grad of {self._summary()} cannot be {value._summary()}")
        self._grad = value

    @property
    def grad_fn(self) -> graph.Node | None:
        edge = views.history(self)
        return None if edge is None or edge.node is self._leaf else edge.node

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    @property
    def data(self) -> Tensor:
        """The same memory, with no history and its own version counter."""
        return wrap(self._data)

    @data.setter
    def data(self, value: Tensor) -> None:
        if self.requires_grad and not _dtypes.is_differentiable(value.dtype):
            raise RuntimeError(f"a tensor that requires grad cannot hold {value.dtype}")
        self._data = require_tensor("data", value)._data

    def detach(self) -> Tensor:
        """The same memory and version counter, with no history and no tangent."""
        result = wrap(self._data)
        result._counter = self._counter
        return result

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        reverse.backward(self, gradient, retain_graph, create_graph, inputs=inputs)

    def register_hook(self, hook: graph.TensorHook) -> RemovableHandle:
        """Call `hook` on this tensor's gradient. A tensor that it returns replaces that."""
        node, output = views.require_history(self)
        return add_hook(node.tensor_hooks[output], hook)

    def retain_grad(self) -> None:
        """Fill `.grad` although this tensor is not a leaf."""
        node, output = views.require_history(self)
        node.keep(output, self)

    # Copies and conversions

    def clone(self) -> Tensor:
        return table.Cast(self.dtype)(self)

    def contiguous(self) -> Tensor:
        return self if self.is_contiguous() else table.Cast(self.dtype, contiguous=True)(self)

    def to(
        self,
        *targets: Device | DType | Tensor,
        device: Device | None = None,
        dtype: DType | None = None,
        non_blocking: bool = False,
        copy: bool = False,
    ) -> Tensor:
        """Convert to a dtype, or to that of another tensor. The only device is the CPU."""
        dtype = target_dtype(targets, device, dtype)
        if dtype is None or dtype == self.dtype:
            return self.clone() if copy else self
        return table.Cast(dtype)(self)

    def cpu(self) -> Self:
        return self

    def new_zeros(self, *size: Ints) -> Tensor:
        return wrap(np.zeros(_shapes.unpack(size), self.dtype))

    # Views

    def reshape(self, *shape: Ints) -> Tensor:
        return table.Reshape(_shapes.reshaped(_shapes.unpack(shape), self.numel()))(self)

    def view(self, *shape: Ints) -> Tensor:
        result = self.reshape(*shape)
        if result._counter is not self._counter:
            raise RuntimeError(f"this layout has no view of shape {list(result.shape)}: reshape it")
        return result

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Tensor:
        start, stop, shape = self._axis(start_dim), self._axis(end_dim) + 1, self.shape
        if start >= stop:
            raise RuntimeError(f"start_dim {start_dim} comes after end_dim {end_dim}")
        return self.reshape(*shape[:start], math.prod(shape[start:stop]), *shape[stop:])

    def squeeze(self, dim: Ints | None = None) -> Tensor:
        dims = [dim for dim in _shapes.axes(dim, self.ndim) if self.shape[dim] == 1]
        return self.reshape(_shapes.without(self.shape, dims))

    def unsqueeze(self, dim: int) -> Tensor:
        dim = _shapes.axis(dim, self.ndim + 1)
        return self.reshape(*self.shape[:dim], 1, *self.shape[dim:])

    def permute(self, *dims: Ints) -> Tensor:
        order = tuple(map(self._axis, _shapes.unpack(dims)))
        if sorted(order) != list(range(self.ndim)):
            raise RuntimeError(f"{list(order)} is not an order of {self.ndim} dimensions")
        return table.Permute(order)(self)

    def transpose(self, dim0: int, dim1: int) -> Tensor:
        swap = {self._axis(dim0): self._axis(dim1), self._axis(dim1): self._axis(dim0)}
        return self.permute([swap.get(dim, dim) for dim in range(self.ndim)])

    @property
    def T(self) -> Tensor:
        return self.permute(range(self.ndim)[::-1])

    def t(self) -> Tensor:
        if self.ndim > 2:
            raise RuntimeError(f"t() takes at most two dimensions, not {self._summary()}")
        return self.T

    def expand(self, *sizes: Ints) -> Tensor:
        return table.Expand(_shapes.expanded(self.shape, _shapes.unpack(sizes)))(self)

    def select(self, dim: int, index: int) -> Tensor:
        return self[(slice(None),) * self._axis(dim) + (index,)]

    def narrow(self, dim: int, start: int, length: int) -> Tensor:
        first = start + self.size(dim) if start < 0 else start
        if not 0 <= first <= first + length <= self.size(dim):
            raise RuntimeError(f"{length} elements from {start} do not fit in {self.size(dim)}")
        return self[(slice(None),) * self._axis(dim) + (slice(first, first + length),)]

    def unbind(self, dim: int = 0) -> tuple[Tensor, ...]:
        return tuple(views.restrict(self.select(dim, i), "unbind") for i in range(self.size(dim)))

    def split(self, split_size: Ints, dim: int = 0) -> tuple[Tensor, ...]:
        pieces = _shapes.split(self.size(dim), split_size)
        return tuple(views.restrict(self.narrow(dim, *piece), "split") for piece in pieces)

    def chunk(self, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
        if chunks <= 0:
            raise RuntimeError(f"chunks must be positive, not {chunks}")
        return self.split(-(-self.size(dim) // chunks) or [0] * chunks, dim)

    def __getitem__(self, key: object) -> Tensor:
        view, picks = self._index(key)
        return view if picks is None else table.Index(picks)(view)

    def __setitem__(self, key: object, value: Operand) -> None:
        view, picks = self._index(key)
        source = operands.as_tensor(value, self.dtype)
        while source.ndim and len(source) == 1:
            source = source[0]
        if picks is None:
            view.copy_(source)
        else:
            view._write(table.Put(picks), source)

    def _index(self, key: object) -> tuple[Tensor, _indexing.Key | None]:
        view, picks = _indexing.split(key if isinstance(key, tuple) else (key,), self.ndim)
        return table.Index(view)(self), picks

    # Arithmetic

    def add(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        return operands.combine(table.Add(), self, other if alpha == 1 else other * alpha)

    def sub(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        return operands.combine(table.Sub(), self, other if alpha == 1 else other * alpha)

    def mul(self, other: Operand) -> Tensor:
        return operands.combine(table.Mul(), self, other)

    def div(self, other: Operand) -> Tensor:
        return operands.combine(table.Div(), self, other, floating=True)

    def pow(self, exponent: Operand) -> Tensor:
        return operands.combine(table.Pow(), self, exponent)

    def matmul(self, other: Tensor) -> Tensor:
        return operands.matmul(self, require_tensor("other", other))

    def where(self, condition: Tensor, other: Operand) -> Tensor:
        return operands.where(condition, self, other)

    def masked_fill(self, mask: Tensor, value: Operand) -> Tensor:
        return self.where(~operands.mask(mask), operands.as_tensor(value, self.dtype))

    def __rsub__(self, other: Scalar) -> Tensor:
        return operands.combine(table.Sub(), other, self)

    def __rtruediv__(self, other: Scalar) -> Tensor:
        return operands.combine(table.Div(), other, self, floating=True)

    def __rpow__(self, other: Scalar) -> Tensor:
        return operands.combine(table.Pow(), other, self)

    def neg(self) -> Tensor:
        return table.Neg()(self)

    def abs(self) -> Tensor:
        return table.Abs()(self)

    def sign(self) -> Tensor:
        return table.Sign()(self)

    def conj(self) -> Tensor:
        return table.Conj()(self) if self.is_complex() else self

    def relu(self) -> Tensor:
        return table.Relu()(self)

    def clamp(self, min: float | None = None, max: float | None = None) -> Tensor:
        dtype = operands.result_type(self, min or 0, max or 0)
        return table.Clamp(min, max)(self.to(dtype))

    def exp(self) -> Tensor:
        return table.Exp()(operands.floating(self))

    def log(self) -> Tensor:
        return table.Log()(operands.floating(self))

    def sqrt(self) -> Tensor:
        return table.Sqrt()(operands.floating(self))

    def sin(self) -> Tensor:
        return table.Sin()(operands.floating(self))

    def cos(self) -> Tensor:
        return table.Cos()(operands.floating(self))

    def tanh(self) -> Tensor:
        return table.Tanh()(operands.floating(self))

    def sigmoid(self) -> Tensor:
        return table.Sigmoid()(operands.floating(self))

    __add__ = __radd__ = add
    __sub__ = sub
    __mul__ = __rmul__ = mul
    __truediv__ = div
    __pow__ = pow
    __matmul__ = matmul
    __neg__ = neg
    __abs__ = abs

    # In place

    def _write(self, entry: operation.Operation, *others: Tensor) -> Self:
        in_place.write(entry, self, *others)
        return self

    def _update(self, entry: operation.Operation, other: Operand) -> Self:
        return self._write(entry, operands.for_update(self, other))

    def add_(self, other: Operand, *, alpha: Scalar = 1) -> Self:
        return self._update(table.Add(), other if alpha == 1 else other * alpha)

    def sub_(self, other: Operand, *, alpha: Scalar = 1) -> Self:
        return self._update(table.Sub(), other if alpha == 1 else other * alpha)

    def mul_(self, other: Operand) -> Self:
        return self._update(table.Mul(), other)

    def div_(self, other: Operand) -> Self:
        return self._update(table.Div(), other)

    def pow_(self, exponent: Operand) -> Self:
        return self._update(table.Pow(), exponent)

    def copy_(self, src: Operand) -> Self:
        source = src if isinstance(src, Tensor) else operands.as_tensor(src, self.dtype)
        _shapes.expanded(source.shape, self.shape)
        return self._write(table.Copy(), source)

    def fill_(self, value: Operand) -> Self:
        if isinstance(value, Tensor) and value.ndim:
            raise RuntimeError(f"fill_ takes a single value, not {value._summary()}")
        return self.copy_(value)

    def zero_(self) -> Self:
        return self.copy_(0)

    def masked_fill_(self, mask: Tensor, value: Operand) -> Self:
        _shapes.expanded(mask.shape, self.shape)
        source = operands.as_tensor(value, self.dtype)
        return self._write(table.Where(), source, ~operands.mask(mask))

    def uniform_(self, a: float = 0.0, b: float = 1.0) -> Self:
        return self.copy_(wrap(random.uniform(self.shape, self.dtype, a, b)))

    def normal_(self, mean: float = 0.0, std: float = 1.0) -> Self:
        return self.copy_(wrap(random.normal(self.shape, self.dtype, mean, std)))

    def neg_(self) -> Self:
        return self._write(table.Neg())

    def abs_(self) -> Self:
        if self.is_complex():
            raise RuntimeError("the absolute value of a complex tensor cannot be taken in place")
        return self._write(table.Abs())

    def relu_(self) -> Self:
        return self._write(table.Relu())

    def clamp_(self, min: float | None = None, max: float | None = None) -> Self:
        return self._write(table.Clamp(min, max))

    def exp_(self) -> Self:
        return self._write(table.Exp())

    def log_(self) -> Self:
        return self._write(table.Log())

    def sqrt_(self) -> Self:
        return self._write(table.Sqrt())

    def tanh_(self) -> Self:
        return self._write(table.Tanh())

    def sigmoid_(self) -> Self:
        return self._write(table.Sigmoid())

    __iadd__ = add_
    __isub__ = sub_
    __imul__ = mul_
    __itruediv__ = div_
    __ipow__ = pow_

    # Comparisons, which have no derivative

    def __eq__(self, other: object) -> Tensor:  # type: ignore[override]  # element by element
        return operands.compare(np.equal, self, other)

    def __ne__(self, other: object) -> Tensor:  # type: ignore[override]  # element by element
        return operands.compare(np.not_equal, self, other)

    def __lt__(self, other: Operand) -> Tensor:
        return operands.compare(np.less, self, other)

    def __le__(self, other: Operand) -> Tensor:
        return operands.compare(np.less_equal, self, other)

    def __gt__(self, other: Operand) -> Tensor:
        return operands.compare(np.greater, self, other)

    def __ge__(self, other: Operand) -> Tensor:
        return operands.compare(np.greater_equal, self, other)

    def __and__(self, other: Operand) -> Tensor:
        return operands.compare(np.bitwise_and, self, other)

    def __or__(self, other: Operand) -> Tensor:
        return operands.compare(np.bitwise_or, self, other)

    def __xor__(self, other: Operand) -> Tensor:
        return operands.compare(np.bitwise_xor, self, other)

    def __invert__(self) -> Tensor:
        return wrap(~self._data)

    def isnan(self) -> Tensor:
        return wrap(np.isnan(self._data))

    # Reductions

    def sum(self, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
        source = self if _dtypes.is_differentiable(self.dtype) else self.long()
        return table.Sum(_shapes.axes(dim, self.ndim), keepdim)(source)

    def mean(self, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
        if not _dtypes.is_differentiable(self.dtype):
            raise RuntimeError(f"mean takes a floating-point or complex tensor, not {self.dtype}")
        count = math.prod(self.shape[dim] for dim in _shapes.axes(dim, self.ndim))
        return (self.to(_dtypes.accumulator(self.dtype)).sum(dim, keepdim) / count).to(self.dtype)

    def sum_to_size(self, *size: Ints) -> Tensor:
        """Undo broadcasting, by summing what it repeated."""
        shape = _shapes.unpack(size)
        if shape == self._data.shape:
            return self
        _shapes.expanded(shape, self.shape)
        padded = (1,) * (self.ndim - len(shape)) + shape
        return self.sum([dim for dim, size in enumerate(padded) if size == 1]).reshape(shape)

    def amax(self, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
        return reductions.extreme(np.maximum, self, dim, keepdim)

    def amin(self, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
        return reductions.extreme(np.minimum, self, dim, keepdim)

    def argmax(self, dim: int | None = None, keepdim: bool = False) -> Tensor:
        return reductions.position(np.argmax, self, dim, keepdim)

    def argmin(self, dim: int | None = None, keepdim: bool = False) -> Tensor:
        return reductions.position(np.argmin, self, dim, keepdim)

    @overload
    def max(self) -> Tensor: ...
    @overload
    def max(self, dim: int, keepdim: bool = False) -> Selection: ...
    def max(self, dim: int | None = None, keepdim: bool = False) -> Tensor | Selection:
        return self.amax() if dim is None else reductions.select(np.argmax, self, dim, keepdim)

    @overload
    def min(self) -> Tensor: ...
    @overload
    def min(self, dim: int, keepdim: bool = False) -> Selection: ...
    def min(self, dim: int | None = None, keepdim: bool = False) -> Tensor | Selection:
        return self.amin() if dim is None else reductions.select(np.argmin, self, dim, keepdim)

    def all(self) -> Tensor:
        return wrap(self._data.all())

    def any(self) -> Tensor:
        return wrap(self._data.any())

    def log_softmax(self, dim: int) -> Tensor:
        shifted = reductions.below_maximum(self, dim)
        return shifted - shifted.exp().sum(dim, keepdim=True).log()

    def softmax(self, dim: int) -> Tensor:
        powers = reductions.below_maximum(self, dim).exp()
        return powers / powers.sum(dim, keepdim=True)

    # These come last, because they hide the built-in types from the annotations below them.

    def half(self) -> Tensor:
        return self.to(_dtypes.float16)

    def double(self) -> Tensor:
        return self.to(_dtypes.float64)

    def long(self) -> Tensor:
        return self.to(_dtypes.int64)

    def float(self) -> Tensor:
        return self.to(_dtypes.float32)

    def int(self) -> Tensor:
        return self.to(_dtypes.int32)

    def bool(self) -> Tensor:
        return self.to(_dtypes.bool_)


Operand: TypeAlias = Tensor | Scalar


class Selection(NamedTuple):
    values: Tensor
    indices: Tensor


def wrap(array: Array | np.generic) -> Tensor:
    """A tensor on the memory of `array`, unchecked."""
    tensor = Tensor.__new__(Tensor)
    tensor._adopt(np.asarray(array))
    return tensor


def require_tensor(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        kind = type(value)
        raise TypeError(f"{name} must be an nnref Tensor, not {kind.__module__}.{kind.__name__}")
    return value


def target_dtype(
    targets: Sequence[Device | DType | Tensor],
    device: Device | None = None,
    dtype: DType | None = None,
) -> DType | None:
    """The dtype that the arguments of `to` ask for, if any."""
    for target in (*targets, device):
        if target is None or isinstance(target, str | int | _dtypes.device):
            _dtypes.require_cpu(target)
        else:
            dtype = target.dtype if isinstance(target, Tensor) else target
    return None if dtype is None else _dtypes.supported(np.dtype(dtype))


# The derivative rules are written with tensors, so these modules need the class above.
from nnref import _operands as operands  # noqa: E402
from nnref import _reductions as reductions  # noqa: E402
from nnref.autograd import graph, in_place, operation, reverse, table, views  # noqa: E402
