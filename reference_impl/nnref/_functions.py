"""Functions of tensors, most of which are methods too.

A stored module may hold one, so each must stay importable from here.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from nnref._methods import (
    arithmetic,
    comparisons,
    conversions,
    indexing,
    reductions,
    shaping,
    statistics,
)
from nnref._tensor import Tensor, require_tensor

_Method = TypeVar("_Method", bound=Callable[..., Any])  # any signature, overloads too


def is_tensor(obj: object) -> bool:
    return isinstance(obj, Tensor)


def _checked(method: _Method) -> _Method:
    """Unlike a method, a function can be handed an array or a list in place of its tensor."""

    @functools.wraps(method)
    def function(input: object, *args: object, **kwargs: object) -> object:
        return method(require_tensor("input", input), *args, **kwargs)

    function.__module__, function.__qualname__ = __name__, method.__name__  # for pickle
    return cast(_Method, function)  # it takes and returns what the method does


add = arithmetic.add
allclose = comparisons.allclose
cat = shaping.cat
div = arithmetic.div
equal = comparisons.equal
mul = arithmetic.mul
pow = arithmetic.pow
stack = shaping.stack
sub = arithmetic.sub

abs = _checked(arithmetic.abs)
all = _checked(reductions.all)
amax = _checked(reductions.amax)
amin = _checked(reductions.amin)
any = _checked(reductions.any)
argmax = _checked(reductions.argmax)
argmin = _checked(reductions.argmin)
chunk = _checked(shaping.chunk)
clamp = _checked(arithmetic.clamp)
clone = _checked(conversions.clone)
cos = _checked(arithmetic.cos)
eq = _checked(comparisons.eq)
exp = _checked(arithmetic.exp)
flatten = _checked(shaping.flatten)
gather = _checked(indexing.gather)
ge = _checked(comparisons.ge)
gt = _checked(comparisons.gt)
isfinite = _checked(comparisons.isfinite)
isinf = _checked(comparisons.isinf)
isnan = _checked(comparisons.isnan)
le = _checked(comparisons.le)
log = _checked(arithmetic.log)
log1p = _checked(arithmetic.log1p)
log_softmax = _checked(statistics.log_softmax)
lt = _checked(comparisons.lt)
matmul = _checked(arithmetic.matmul)
max = _checked(reductions.max)
maximum = _checked(arithmetic.maximum)
mean = _checked(reductions.mean)
min = _checked(reductions.min)
minimum = _checked(arithmetic.minimum)
mm = _checked(arithmetic.mm)
ne = _checked(comparisons.ne)
neg = _checked(arithmetic.neg)
norm = _checked(statistics.norm)
numel = _checked(Tensor.numel)
permute = _checked(shaping.permute)
relu = _checked(arithmetic.relu)
reshape = _checked(shaping.reshape)
rsqrt = _checked(arithmetic.rsqrt)
sigmoid = _checked(arithmetic.sigmoid)
sign = _checked(arithmetic.sign)
sin = _checked(arithmetic.sin)
softmax = _checked(statistics.softmax)
split = _checked(shaping.split)
sqrt = _checked(arithmetic.sqrt)
square = _checked(arithmetic.square)
squeeze = _checked(shaping.squeeze)
std = _checked(statistics.std)
sum = _checked(reductions.sum)
tanh = _checked(arithmetic.tanh)
topk = _checked(reductions.topk)
transpose = _checked(shaping.transpose)
unbind = _checked(shaping.unbind)
unsqueeze = _checked(shaping.unsqueeze)
var = _checked(statistics.var)
