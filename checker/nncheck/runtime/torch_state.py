"""Whether torch is tracing, and how to use tensors without its modes. Never imports torch."""

import sys
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

reading_trace = ContextVar("reading_trace", default=False)
"""Whether listeners are being told, on purpose, of a call that `torch.compile` traces."""


def is_tracing() -> bool:
    """Whether values are being traced, so that even a size may come as a tensor."""
    torch = sys.modules.get("torch")
    if torch is None or reading_trace.get():
        return False
    return bool(torch.compiler.is_compiling() or torch._C._is_tracing())


def unnoticed() -> AbstractContextManager[object]:
    """Keep nncheck's own use of tensors from the program's tensor subclasses and modes."""
    torch = sys.modules.get("torch")
    return torch._C.DisableTorchFunction() if torch else nullcontext()
