"""Why `torch.compile` breaks a graph, in plain words, and what to do about it."""

from typing import NamedTuple


class Cause(NamedTuple):
    """`pattern` is found in torch's reason. `fullgraph=True` may trace what is `capturable`."""

    pattern: str
    clause: str
    remedy: str
    capturable: bool = False


GUARD = "Move it out of `forward`, or put it under `if not torch.compiler.is_compiling():`."
SELECT = "Compute both sides and choose with `torch.where`, or use `torch.cond`."
COMPARE = f"Write `(a == b).all()` or `torch.isclose(a, b).all()`, which stay tensors. {SELECT}"
STATE_WHAT_IS_KNOWN = (
    "Keep the value in a tensor, or state what is known of it with `torch._check`."
)
PASS_CLASSES = "Pass `num_classes`."
KEEP_SIZE = (
    "Keep the size fixed: multiply by the mask, or use `torch.where` or `masked_fill`. Give "
    "`repeat_interleave` its `output_size`."
)
DRAW_WITH_TORCH = "Draw with `torch.rand` and its kin, and seed outside `forward`."
WRAP_AS_OPERATOR = (
    "Wrap the code as a custom operator to keep one graph. If the break is meant, silence it."
)
CREATE_IN_INIT = "Create it in `__init__`."
CLONE = "Copy a tensor with `.clone()`."
USE_FUNC = "Use `torch.func.grad` or `torch.func.vjp`, which can be traced."
COMPILE_AROUND = "Compile the parts before and after the layer on their own, or silence this."
ENTER_OUTSIDE = "Enter the context outside `forward`."

CAUSES = (
    Cause(
        r"Data-dependent (branching|jump|assertion)|generic_jump",
        "a condition depends on a tensor's value",
        f"{SELECT} For a check, use `torch._assert_async`.",
    ),
    Cause(
        r"Could not (guard on|extract specialized integer from) data-dependent",
        "Python needs a number that depends on a tensor's values",
        STATE_WHAT_IS_KNOWN,
    ),
    Cause(
        r"tolist\(\) with non-integer|for tolist must be",
        "`.tolist()` reads a tensor's values into Python",
        f"Keep the values in a tensor. {GUARD}",
    ),
    Cause(
        r"aten\.(equal|allclose)",
        "a comparison of whole tensors gives a Python bool",
        COMPARE,
    ),
    Cause(
        r"Tensor\.item|_local_scalar_dense",
        "a tensor's value is read into Python",
        "Keep it as a tensor, with `.detach()` for a metric, and read it outside `forward`.",
        capturable=True,
    ),
    Cause(
        r"one_hot.* with data-dependent",
        "the size of `one_hot`'s result depends on a tensor's values",
        PASS_CLASSES,
    ),
    Cause(
        r"Dynamic shape operator|dynamic shape operator",
        "the size of a result depends on a tensor's values",
        KEEP_SIZE,
        capturable=True,
    ),
    Cause(r"builtin print\b", "it prints", GUARD),
    Cause(r"Logger.* not supported", "it logs", GUARD),
    Cause(r"qualname: warn\b", "it gives a warning", GUARD),
    Cause(r"builtin open\b", "it opens a file", GUARD),
    Cause(r"module: time\b", "it reads the clock, or sleeps", GUARD),
    Cause(
        r"qualname: (Random\.|manual_seed|seed\b)|torch\.Generator|Generator\(\)",
        "it uses a source of random numbers that torch cannot trace",
        DRAW_WITH_TORCH,
    ),
    Cause(
        r"compiler\.disable|_dynamo\.disable|_dynamo\.graph_break",
        "the code asks for a break",
        WRAP_AS_OPERATOR,
    ),
    Cause(
        r"nn\.Parameter\(\)|nn_parameter construction",
        "it creates a parameter or a layer",
        CREATE_IN_INIT,
    ),
    Cause(r"copy\.deepcopy", "it makes a deep copy", CLONE),
    Cause(
        r"Tensor\.backward|autograd\.grad|module: torch\.autograd, qualname: (grad|backward)"
        r"|requires_grad_",
        "it takes gradients, or starts to track them",
        USE_FUNC,
    ),
    Cause(
        r"RNN, GRU,? or LSTM|RNN, GRU, LSTM",
        "torch does not compile its recurrent layers",
        COMPILE_AROUND,
    ),
    Cause(
        r"Unsupported context manager",
        "torch cannot trace a `with` statement",
        ENTER_OUTSIDE,
    ),
)

IN_A_LIBRARY = (
    "If you cannot change the library, avoid the call or the option that leads there, or silence "
    "this."
)
UNKNOWN_REMEDY = (
    "Write this with tensor operations, wrap it as a custom operator, or put it under "
    "`if not torch.compiler.is_compiling():`."
)
