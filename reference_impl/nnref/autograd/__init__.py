from nnref.autograd import forward_ad
from nnref.autograd.grad_mode import enable_grad, no_grad, set_grad_enabled
from nnref.autograd.graph import Gradients
from nnref.autograd.operation import RESULT, Call, Operation, X, Y
from nnref.autograd.reverse import backward, grad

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
