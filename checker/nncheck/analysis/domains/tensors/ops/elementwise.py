"""Operations on each element, with broadcasting."""

from collections.abc import Callable, Sequence

from nncheck.analysis.domains.tensors.opens import Result
from nncheck.analysis.domains.tensors.ops import promotion
from nncheck.analysis.domains.tensors.ops.common import (
    first,
    one_tensor,
    same,
    source_of,
    stretch,
)
from nncheck.analysis.domains.tensors.shapes import DType, Shape, is_floating
from nncheck.analysis.domains.tensors.sizes import unknown
from nncheck.analysis.domains.tensors.table import Rule, functions, methods, operations
from nncheck.analysis.domains.tensors.use import Given, Use


def combined(use: Use, operands: Sequence[Given]) -> Shape:
    """Each is a tensor, a number or None."""
    tensors: list[Shape] = []
    numbers: list[DType] = []
    for each in operands:
        if each.is_tensor:
            tensors.append(each.tensor)
        elif (dtype := promotion.of_number(each)) or each.is_number:
            numbers.append(dtype)
        elif each.value is not None:
            tensors.append(each.tensor if source_of(each) == "input" else Shape.unknown())
    result = use.broadcast(*tensors) if tensors else Shape(())
    result.dtype = promotion.promoted(tensors, numbers)
    return result


def _unary(change: Callable[[DType], DType]) -> Rule:
    return one_tensor(lambda use: (tensor := first(use)).cast(change(tensor.dtype)))


def _binary(change: Callable[[DType], DType], other: str = "other") -> Rule:
    def rule(use: Use) -> Result:
        result = combined(use, (use(0, "input"), use(1, other)))
        result.dtype = change(result.dtype)
        return result

    return one_tensor(rule)


def _kept(dtype: DType) -> DType:
    return dtype


def _flags(_: DType) -> DType:
    return "bool"


operations(
    "neg negative positive sign sgn floor ceil round trunc fix frac relu nan_to_num bitwise_not "
    "conj conj_physical resolve_conj resolve_neg hardshrink bernoulli"
)(_keep := _unary(_kept))
methods("__neg__ __pos__ __invert__")(_keep)
functions("torch", "selu celu threshold dropout poisson")(_keep)
operations(
    "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sigmoid logit sin cos tan sinh cosh "
    "tanh asin acos atan asinh acosh atanh arcsin arccos arctan arcsinh arccosh arctanh sinc erf "
    "erfc erfinv lgamma digamma i0 deg2rad rad2deg"
)(_real_valued := _unary(promotion.as_floating))
functions(
    "torch.special",
    "expit logit erf erfc erfcx erfinv exp2 expm1 log1p gammaln digamma psi entr i0 i0e i1 i1e "
    "ndtr ndtri log_ndtr sinc",
)(_real_valued)
operations("abs absolute")(_unary(promotion.as_real))
operations("angle")(_unary(lambda dtype: promotion.as_real(promotion.as_floating(dtype))))
operations("square")(_unary(lambda dtype: "int64" if dtype == "bool" else dtype))
operations("isnan isinf isfinite isposinf isneginf isreal signbit logical_not")(_unary(_flags))

operations(
    "add sub subtract mul multiply floor_divide remainder fmod maximum minimum fmax fmin "
    "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift gcd lcm hypot "
    "logaddexp logaddexp2 nextafter"
)(_arithmetic := _binary(_kept))
methods(
    "__add__ __sub__ __mul__ __floordiv__ __mod__ __pow__ __and__ __or__ __xor__ __lshift__ "
    "__rshift__"
)(_arithmetic)
functions("torch", "rsub")(_arithmetic)
operations("pow")(_binary(_kept, "exponent"))
operations("true_divide atan2 arctan2 copysign xlogy")(_ratio := _binary(promotion.as_floating))
methods("__truediv__")(_ratio)
functions("torch.special", "xlogy xlog1py")(_ratio)
functions("torch", "complex")(_binary(promotion.as_complex, "imag"))
functions("torch", "polar")(_binary(promotion.as_complex, "angle"))
operations(
    "eq ne not_equal lt less le less_equal gt greater ge greater_equal isclose logical_and "
    "logical_or logical_xor"
)(_comparison := _binary(_flags))
methods("__lt__ __le__ __gt__ __ge__")(_comparison)


@methods("__eq__ __ne__")
def _equality(use: Use) -> Result:
    """With None or a text, the result is a bool."""
    if any(each is None or isinstance(each, str) for each in use.given.positional):
        return use.name == "__ne__"
    return _comparison(use)


@operations("div divide")
def _divide(use: Use) -> Result:
    mode = use(None, "rounding_mode", None).value
    if mode is None or isinstance(mode, str):
        return (_arithmetic if mode else _ratio)(use)
    return _binary(lambda _: None)(use)


@operations("clamp clip clamp_min")
@one_tensor
def _clamp(use: Use) -> Result:
    first(use)
    return combined(use, (use(0, "input"), use(1, "min", None), use(2, "max", None)))


operations("clamp_max")(_binary(_kept, "max"))


@operations("lerp")
@one_tensor
def _lerp(use: Use) -> Result:
    return combined(use, (use(0, "input"), use(1, "end"), use(2, "weight")))


@operations("addcmul addcdiv")
@one_tensor
def _add_product(use: Use) -> Result:
    return combined(use, (use(0, "input"), use(1, "tensor1"), use(2, "tensor2")))


def _where(use: Use, condition: Shape, one: Given, other: Given) -> Shape:
    values = combined(use, (one, other))
    return use.broadcast(values, promotion.need_mask(use, condition, "uint8"))


@functions("torch", "where")
def _where_function(use: Use) -> Result:
    condition = use(0, "condition").tensor
    if len(use.given.positional) + len(use.given.named) > 1 or not use.given.exact:
        return _where(use, condition, use(1, "input"), use(2, "other"))
    return places(use, condition)


@methods("where")
@one_tensor
def _where_method(use: Use) -> Result:
    return _where(use, use(1, "condition").tensor, use(0, "input"), use(2, "other"))


def places(use: Use, tensor: Shape) -> Result:
    """For each axis, the indices of the elements that are not zero."""
    count = unknown()
    return tuple(Shape([count], "int64") for _ in use.sizes(tensor) or [1])


@operations("masked_fill masked_scatter")
@one_tensor
def _masked(use: Use) -> Result:
    return use.broadcast(first(use), promotion.need_mask(use, use(1, "mask").tensor))


@methods("masked_fill_ masked_scatter_")
def _masked_in_place(use: Use) -> Result:
    stretch(use, promotion.need_mask(use, use(1, "mask").tensor), first(use))
    return None


@methods(
    "__iadd__ __isub__ __imul__ __itruediv__ __ifloordiv__ __imod__ __ipow__ __iand__ __ior__ "
    "__ixor__ add_ sub_ mul_ div_ pow_ lerp_ addcmul_ addcdiv_ copy_"
)
def _in_place(use: Use) -> Result:
    tensor, others = first(use), [Given(use, each) for each in use.given.positional[1:]]
    for other in others:
        if other.is_tensor:
            stretch(use, other.tensor, tensor)
    if is_floating(tensor.dtype) is False and use.name != "copy_" and not use.given.named:
        made = combined(use, [use(0, "input"), *others]).dtype
        if use.name in ("__itruediv__", "div_") or is_floating(made):
            template = "{it} cannot store floating-point numbers in a tensor of {}"
            hint = "make a new tensor, as in `x = x / 2`, or convert this one with `.float()`"
            use.refuse(template, tensor.dtype, kind="dtype", hint=hint)
    return same(tensor)


@functions("torch", "broadcast_tensors")
def _broadcast_tensors(use: Use) -> Result:
    tensors = [Given(use, each).tensor for each in use.given.positional]
    if not (tensors and use.given.exact):
        return None
    whole = use.broadcast(*tensors)
    return tuple(whole.cast(each.dtype) for each in tensors)


@functions("torch", "broadcast_shapes")
def _broadcast_shapes(use: Use) -> Result:
    shapes = [Shape(Given(use, each).sizes) for each in use.given.positional]
    return use.broadcast(Shape(()), *shapes).sizes if use.given.exact else None
