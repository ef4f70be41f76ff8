"""Keep `torch.compile` off in a replay, except where torch's control flow relies on it."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType

_OPERATORS = "torch._higher_order_ops.utils"
_USERS = ("torch._higher_order_ops.", "torch.nn.attention.")
_SETTING = "_set_compilation_env"


def stay_eager(torch: ModuleType) -> None:
    """For use in a fork, since the program's backends may start compilers.

    `torch.cond`, `while_loop` and `flex_attention` use Dynamo, in eager and in export, to find the
    tensors that their functions close over. Without it those lose their gradients, or stay fake.
    """
    torch.compiler.set_stance("force_eager")
    frames = importlib.import_module("torch._dynamo.eval_frame")
    original = getattr(importlib.import_module(_OPERATORS), _SETTING, None)
    if original is None or original.__module__ == __name__:
        return

    @contextmanager
    def with_dynamo() -> Iterator[None]:
        is_off = frames._stance.stance == "force_eager"
        with torch.compiler.set_stance("default") if is_off else nullcontext(), original():
            yield

    for name, module in list(sys.modules.items()):
        if name.startswith(_USERS) and getattr(module, _SETTING, None) is original:
            setattr(module, _SETTING, with_dynamo)
