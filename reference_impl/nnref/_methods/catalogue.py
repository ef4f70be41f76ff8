"""Which function is which method of `Tensor`."""

from nnref import _creation, _shared
from nnref._methods import (
    arithmetic,
    comparisons,
    conversions,
    derivatives,
    indexing,
    reductions,
    shaping,
    statistics,
    updates,
)
from nnref._tensor import Tensor


class Methods:
    """These entries are copied to `Tensor`. `nnref._signatures` declares them for type checkers."""

    backward = derivatives.backward
    detach_ = derivatives.detach_
    grad_fn = property(derivatives.grad_fn)
    register_hook = derivatives.register_hook
    retain_grad = derivatives.retain_grad

    new_full = _creation.new_full
    new_ones = _creation.new_ones
    new_zeros = _creation.new_zeros

    bool = conversions.to_bool
    clone = conversions.clone
    contiguous = conversions.contiguous
    cpu = conversions.cpu
    double = conversions.to_double
    float = conversions.to_float
    half = conversions.to_half
    int = conversions.to_int
    is_shared = _shared.is_shared
    long = conversions.to_long
    numpy = conversions.numpy
    to = conversions.to
    type_as = conversions.type_as

    chunk = shaping.chunk
    expand = shaping.expand
    expand_as = shaping.expand_as
    flatten = shaping.flatten
    narrow = shaping.narrow
    permute = shaping.permute
    repeat = shaping.repeat
    reshape = shaping.reshape
    reshape_as = shaping.reshape_as
    select = shaping.select
    split = shaping.split
    squeeze = shaping.squeeze
    t = shaping.t
    transpose = shaping.transpose
    unbind = shaping.unbind
    unsqueeze = shaping.unsqueeze
    view = shaping.view
    view_as = shaping.view_as

    abs = arithmetic.abs
    add = arithmetic.add
    clamp = arithmetic.clamp
    conj = arithmetic.conj
    cos = arithmetic.cos
    div = arithmetic.div
    exp = arithmetic.exp
    log = arithmetic.log
    log1p = arithmetic.log1p
    masked_fill = arithmetic.masked_fill
    matmul = arithmetic.matmul
    maximum = arithmetic.maximum
    minimum = arithmetic.minimum
    mm = arithmetic.mm
    mul = arithmetic.mul
    neg = arithmetic.neg
    pow = arithmetic.pow
    reciprocal = arithmetic.reciprocal
    relu = arithmetic.relu
    rsqrt = arithmetic.rsqrt
    sigmoid = arithmetic.sigmoid
    sign = arithmetic.sign
    sin = arithmetic.sin
    sqrt = arithmetic.sqrt
    square = arithmetic.square
    sub = arithmetic.sub
    tanh = arithmetic.tanh
    where = arithmetic.where

    abs_ = updates.abs_
    add_ = updates.add_
    clamp_ = updates.clamp_
    copy_ = updates.copy_
    div_ = updates.div_
    exp_ = updates.exp_
    fill_ = updates.fill_
    log_ = updates.log_
    masked_fill_ = updates.masked_fill_
    mul_ = updates.mul_
    neg_ = updates.neg_
    normal_ = updates.normal_
    pow_ = updates.pow_
    relu_ = updates.relu_
    sigmoid_ = updates.sigmoid_
    sqrt_ = updates.sqrt_
    sub_ = updates.sub_
    tanh_ = updates.tanh_
    uniform_ = updates.uniform_
    zero_ = updates.zero_

    eq = comparisons.eq
    ge = comparisons.ge
    gt = comparisons.gt
    isfinite = comparisons.isfinite
    isinf = comparisons.isinf
    isnan = comparisons.isnan
    le = comparisons.le
    lt = comparisons.lt
    ne = comparisons.ne

    all = reductions.all
    amax = reductions.amax
    amin = reductions.amin
    any = reductions.any
    argmax = reductions.argmax
    argmin = reductions.argmin
    max = reductions.max
    mean = reductions.mean
    min = reductions.min
    sum = reductions.sum
    sum_to_size = reductions.sum_to_size
    topk = reductions.topk

    log_softmax = statistics.log_softmax
    norm = statistics.norm
    softmax = statistics.softmax
    std = statistics.std
    var = statistics.var

    gather = indexing.gather
    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

    __abs__ = abs
    __neg__ = neg
    __add__ = __radd__ = add
    __sub__ = sub
    __rsub__ = arithmetic.subtracted_from
    __mul__ = __rmul__ = mul
    __truediv__ = div
    __rtruediv__ = arithmetic.divided_into
    __floordiv__ = arithmetic.floor_divide
    __mod__ = arithmetic.remainder
    __pow__ = pow
    __rpow__ = arithmetic.as_exponent
    __matmul__ = matmul
    __iadd__ = add_
    __isub__ = sub_
    __imul__ = mul_
    __itruediv__ = div_
    __ipow__ = pow_
    __iand__ = updates.bitwise_and_
    __ior__ = updates.bitwise_or_
    __ixor__ = updates.bitwise_xor_
    __lt__ = lt
    __le__ = le
    __gt__ = gt
    __ge__ = ge
    __and__ = __rand__ = comparisons.bitwise_and
    __or__ = __ror__ = comparisons.bitwise_or
    __xor__ = __rxor__ = comparisons.bitwise_xor
    __invert__ = comparisons.bitwise_not


for _name, _method in vars(Methods).items():
    if callable(_method) or isinstance(_method, property):
        setattr(Tensor, _name, _method)
