"""Operations on each element, with broadcasting."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.table import functions, methods, properties
from nncheck.analysis.domains.tensors.use import Use


@methods("__add__ __mul__")
def _arithmetic(use: Use) -> Result:
    return use.broadcast(*(each.tensor for each in (use(0, ""), use(1, "")) if not each.is_number))


@functions("torch", "zeros ones randn")
def _filled(use: Use) -> Result:
    return Shape(use.rest(0, "size").sizes, use(None, "dtype", None).dtype("float32"))


@properties("shape")
def _shape(use: Use) -> Result:
    return use.shape(use(0, "self").tensor)


@methods("size")
def _size(use: Use) -> Result:
    tensor, axis = use(0, "self").tensor, use(1, "dim", None)
    return use.shape(tensor) if axis.is_none else use.size(tensor, axis.integer)
