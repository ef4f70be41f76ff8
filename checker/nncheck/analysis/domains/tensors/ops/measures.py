"""Questions about the sizes of a tensor."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops.common import dim, first, size_or_unknown
from nncheck.analysis.domains.tensors.sizes import product_of, unknown
from nncheck.analysis.domains.tensors.table import functions, methods, operations, properties
from nncheck.analysis.domains.tensors.use import UnknownError, Use
from nncheck.analysis.names.scopes import External
from nncheck.facts.script_types import DTYPE
from nncheck.types import Instance

_DEVICE = Instance("torch.device")


@properties("shape")
def _shape(use: Use) -> Result:
    return use.shape(first(use))


@methods("size")
def _size(use: Use) -> Result:
    tensor, axis = first(use), dim(use, 1, None)
    if axis.value is None:
        return use.shape(tensor)
    try:
        return use.size(tensor, axis.integer)
    except UnknownError:
        return unknown() if axis.is_number else None


@methods("dim ndimension")
@properties("ndim")
def _rank(use: Use) -> Result:
    try:
        return len(use.sizes(first(use)))
    except UnknownError:
        return unknown()


@operations("numel")
@methods("nelement")
def _count(use: Use) -> Result:
    tensor = first(use)
    return unknown() if tensor.lead else product_of(tensor.sizes)


@functions("torch", "Size")
def _as_sizes(use: Use) -> Result:
    return tuple(map(size_or_unknown, use(0, "").items))


@properties("device")
def _device(_: Use) -> Result:
    return _DEVICE


@properties("dtype")
def _dtype(use: Use) -> Result:
    """Only bool is told. The others have several names, or autocast and callers change them."""
    return External("torch.bool") if first(use).dtype == "bool" else DTYPE
