"""Reading and writing the elements that an index picks."""

from nnref import _keys
from nnref import _operands as operands
from nnref._tensor import Operand, Tensor
from nnref.autograd import table


def get_item(input: Tensor, key: object) -> Tensor:
    view, picks = _index(input, key)
    return view if picks is None else table.Index(picks)(view)


def set_item(input: Tensor, key: object, value: Operand) -> None:
    view, picks = _index(input, key)
    source = operands.as_tensor(value, input.dtype)
    while source.ndim and len(source) == 1:
        source = source[0]
    if picks is None:
        view.copy_(source)
    else:
        view._write(table.Put(picks), source)


def _index(input: Tensor, key: object) -> tuple[Tensor, _keys.Key | None]:
    view, picks = _keys.split(key if isinstance(key, tuple) else (key,), input.ndim)
    return table.Index(view)(input), picks
