from nnref._tensor import Gradients
from nnref.autograd import forward_ad
from nnref.autograd.grad_mode import enable_grad, no_grad, set_grad_enabled
from nnref.autograd.operation import Operation
from nnref.autograd.reverse import backward, grad
from nnref.autograd.rules import RESULT, Call, X, Y

__all__ = [
    "RESULT",
    "Call",
    "Gradients",
    "Operation",
    "X",
    "Y",
    "backward",
    "enable_grad",
    "forward_ad",
    "grad",
    "no_grad",
    "set_grad_enabled",
]
