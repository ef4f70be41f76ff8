"""The methods that torch also offers as functions."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from nnref._methods import arithmetic, comparisons, conversions, reductions, shaping
from nnref._tensor import Tensor, require_tensor

_Method = TypeVar("_Method", bound=Callable[..., Any])  # any signature, overloads too


def is_tensor(obj: object) -> bool:
    return isinstance(obj, Tensor)


def _checked(method: _Method) -> _Method:
    """Unlike a method, a function can be handed an array or a list in place of its tensor."""

    @functools.wraps(method)
    def function(input: object, *args: object, **kwargs: object) -> object:
        return method(require_tensor("input", input), *args, **kwargs)

    return cast(_Method, function)  # it takes and returns what the method does


abs = _checked(arithmetic.abs)
add = _checked(arithmetic.add)
amax = _checked(reductions.amax)
amin = _checked(reductions.amin)
argmax = _checked(reductions.argmax)
argmin = _checked(reductions.argmin)
chunk = _checked(shaping.chunk)
clamp = _checked(arithmetic.clamp)
clone = _checked(conversions.clone)
cos = _checked(arithmetic.cos)
div = _checked(arithmetic.div)
exp = _checked(arithmetic.exp)
flatten = _checked(shaping.flatten)
isnan = _checked(comparisons.isnan)
log = _checked(arithmetic.log)
log_softmax = _checked(reductions.log_softmax)
matmul = _checked(arithmetic.matmul)
max = _checked(reductions.max)
mean = _checked(reductions.mean)
min = _checked(reductions.min)
mul = _checked(arithmetic.mul)
neg = _checked(arithmetic.neg)
permute = _checked(shaping.permute)
pow = _checked(arithmetic.pow)
relu = _checked(arithmetic.relu)
reshape = _checked(shaping.reshape)
sigmoid = _checked(arithmetic.sigmoid)
sign = _checked(arithmetic.sign)
sin = _checked(arithmetic.sin)
softmax = _checked(reductions.softmax)
split = _checked(shaping.split)
sqrt = _checked(arithmetic.sqrt)
squeeze = _checked(shaping.squeeze)
sub = _checked(arithmetic.sub)
sum = _checked(reductions.sum)
tanh = _checked(arithmetic.tanh)
transpose = _checked(shaping.transpose)
unbind = _checked(shaping.unbind)
unsqueeze = _checked(shaping.unsqueeze)
