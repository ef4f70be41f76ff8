"""Copies and conversions, which keep the sizes."""

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import first, one_tensor, remade, same, source_of
from nncheck.analysis.domains.tensors.shapes import Shape, dtype_named
from nncheck.analysis.domains.tensors.table import functions, methods, operations, properties
from nncheck.analysis.domains.tensors.use import UnknownError, Use
from nncheck.analysis.names.scopes import External
from nncheck.analysis.python.kinds import is_tensor
from nncheck.analysis.python.values import known_of
from nncheck.types import Instance

_ARRAY = Instance("numpy.ndarray")
_SHORT_NAMES = {"byte": "uint8", "char": "int8"}
LEGACY_TYPES = [
    "Float",
    "Double",
    "Half",
    "BFloat16",
    "Long",
    "Int",
    "Short",
    "Char",
    "Byte",
    "Bool",
]


def dtype_called(name: str) -> str:
    """For the name of a method such as `long`, or of a class such as `LongTensor`."""
    name = name.removesuffix("Tensor").lower()
    return _SHORT_NAMES.get(name) or dtype_named(name)


def _converted(use: Use) -> Shape:
    """The receiver, unless it may be a module from code that is not followed."""
    given, tensor = use(0, "input"), first(use)
    is_bare = tensor.lead is not None and not tensor.sizes and not is_tensor(given.value)
    if is_bare and source_of(given) == "unknown":
        raise UnknownError
    return tensor


@methods("cpu cuda")
def _move(use: Use) -> Result:
    return same(_converted(use))


@operations("clone detach")
@methods("contiguous pin_memory to_dense")
@properties("data")
@one_tensor
def _copy(use: Use) -> Result:
    return same(first(use))


@methods("float double half bfloat16 long int short char byte bool cfloat cdouble")
def _convert(use: Use) -> Result:
    return _converted(use).cast(dtype_called(use.name))


@methods("numpy")
def _as_array(_: Use) -> Result:
    return _ARRAY


@methods("type_as")
@one_tensor
def _type_as(use: Use) -> Result:
    other = use(1, "other")
    return first(use).cast(other.tensor.dtype if other.is_tensor else None)


@methods("to")
def _to(use: Use) -> Result:
    tensor, target = _converted(use), use(1, "other", None)
    known = known_of(target.value)
    is_device = isinstance(known, Instance) and known.name in ("torch.device", "builtins.str")
    if target.is_tensor:
        return tensor.cast(target.tensor.dtype)
    dtype = tensor.dtype if is_device or isinstance(known, str) else target.dtype(tensor.dtype)
    given = use(2, "dtype", None)
    return tensor.cast(dtype if isinstance(given.value, bool) else given.dtype(dtype))


@methods("type")
def _type(use: Use) -> Result:
    target = use(1, "dtype", None)
    if target.value is None:
        return None
    name = target.value.name if isinstance(target.value, External) else target.value
    name = name.rpartition(".")[2] if isinstance(name, str) else ""
    is_legacy = name.removesuffix("Tensor") in LEGACY_TYPES
    return _converted(use).cast(dtype_called(name) if is_legacy else target.dtype())


@functions("torch", "real imag")
@properties("real imag")
@one_tensor
def _part(use: Use) -> Result:
    return (tensor := first(use)).cast(promotion.as_real(tensor.dtype))


@functions("torch", "view_as_real")
@one_tensor
def _view_as_real(use: Use) -> Result:
    tensor = first(use)
    return remade(tensor, (*tensor.sizes, 2)).cast(promotion.as_real(tensor.dtype))


@functions("torch", "view_as_complex")
@one_tensor
def _view_as_complex(use: Use) -> Result:
    tensor = first(use)
    template = "{it} takes a last axis of size 2, but gets sizes {}"
    use.equal(use.last(tensor)[0], 2, template, tensor)
    return tensor.ending(1, ()).cast(promotion.as_complex(tensor.dtype))


@functions("torch.nn", "Parameter Buffer")
def _registered(use: Use) -> Result:
    """Any caller may convert the module, which changes the floating-point dtypes in it."""
    data = use(0, "data", None)
    tensor = Shape([0]) if data.value is None else data.tensor
    dtype = None if promotion.as_floating(tensor.dtype) == tensor.dtype else tensor.dtype
    is_parameter = use.name == "Parameter"
    return Shape(tensor.sizes, dtype, tensor.lead, role="parameter" if is_parameter else "buffer")


@functions(
    "torch.nn.init",
    "uniform_ normal_ trunc_normal_ constant_ ones_ zeros_ eye_ dirac_ orthogonal_ sparse_",
)
def _initialise(use: Use) -> Result:
    return use(0, "tensor").tensor


@functions("torch.nn.init", "xavier_uniform_ xavier_normal_ kaiming_uniform_ kaiming_normal_")
def _initialise_by_fan(use: Use) -> Result:
    tensor = use(0, "tensor").tensor
    if tensor.lead is None and 0 not in tensor.sizes:
        use.sizes(tensor, least=2)
    return tensor


@functions("torch.nn.quantized torch.ao.nn.quantized", "FloatFunctional")
def _functional(use: Use) -> Result:
    """Its methods are torch's functions, until the model is quantised."""
    return External("torch")
