"""For each topic of the rows about calls, a clause that follows the quoted call, and a remedy."""

from nncheck.facts import graph_breaks as remedies

TOPICS: dict[str, tuple[str, str]] = {
    "print": ("prints", remedies.GUARD),
    "log": ("uses a logger", remedies.GUARD),
    "warn": ("uses Python's warnings", remedies.GUARD),
    "file": ("uses the file system", remedies.GUARD),
    "clock": ("reads the clock", remedies.GUARD),
    "foreign": ("runs code that torch cannot trace", remedies.GUARD),
    "numpy-gap": (
        "is a part of NumPy that torch cannot trace",
        "Write it with tensor operations, or compute it in `__init__`.",
    ),
    "random": ("draws random numbers outside torch", remedies.DRAW_WITH_TORCH),
    "random_": ("fills a tensor with random ints in place", "Use `torch.randint_like`."),
    "seed": ("uses the state of a random generator", remedies.DRAW_WITH_TORCH),
    "setting": (
        "asks about the machine or a setting of torch",
        "Ask in `__init__` or outside the model, and pass the answer in.",
    ),
    "context": ("makes a context that torch cannot trace", remedies.ENTER_OUTSIDE),
    "asked": ("asks for a graph break", remedies.WRAP_AS_OPERATOR),
    "gradient": ("takes gradients, or starts to track them", remedies.USE_FUNC),
    "variable": (
        "wraps a tensor in a `Variable`",
        "Use the tensor itself, with `.detach()` if no gradient should flow through it.",
    ),
    "setup": ("sets up a module while it runs", "Do this in `__init__`, or outside the model."),
    "move": (
        "moves or casts a module's parameters",
        "Move or cast the whole model before it is called.",
    ),
    "parameter": ("creates a parameter", remedies.CREATE_IN_INIT),
    "copy": ("makes a deep copy of a tensor", remedies.CLONE),
    "resize": (
        "resizes a tensor in place",
        "Use `reshape`, or make a new tensor of the size that you need.",
    ),
    "memory": (
        "needs a tensor's memory, which it does not have while it is traced",
        remedies.UNKNOWN_REMEDY,
    ),
    "sparse": (
        "makes a sparse tensor",
        "Use a dense tensor, or indices and values with `index_add` or `scatter_add`.",
    ),
    "nested": ("makes a nested tensor", "Pad the tensors to one size, and mask the padding."),
    "packed": (
        "uses a packed sequence, whose sizes depend on the lengths",
        "Keep the sequences padded, and mask the padding.",
    ),
    "recurrent": ("is a recurrent layer, which torch does not compile", remedies.COMPILE_AROUND),
    "validation": ("checks the values of its arguments", "Pass `validate_args=False`."),
    "variance": (
        "checks that no variance is negative",
        "Write the loss out: `0.5 * (var.log() + (input - target) ** 2 / var)`, with `var` "
        "clamped to a small positive number.",
    ),
    "causal": (
        "reads the mask's values to see whether it is causal",
        "Say whether it is, with `is_causal`, `src_is_causal` or `tgt_is_causal`.",
    ),
    "reads": ("looks at a tensor's values as it runs", remedies.UNKNOWN_REMEDY),
    "compare": ("compares whole tensors to give a Python bool", remedies.COMPARE),
    "sized": ("gives a result whose size depends on a tensor's values", remedies.KEEP_SIZE),
    "one_hot": ("takes its number of classes from a tensor's values", remedies.PASS_CLASSES),
    "number": (
        "needs a number that is known while it is traced",
        "Pass a constant, or compute the result with tensor operations.",
    ),
    "scalar": ("is given a tensor where it takes a number", "Pass the tensor's `.item()`."),
    "size": (
        "needs to know a size that depends on a tensor's values",
        "Call it on the whole tensor, and select or mask afterwards. Where it only has to know "
        "that the tensor is not empty, say so with `torch._check`.",
    ),
    "fixed": (
        "needs the exact value of a size",
        "Use an operation that takes any size, such as `mean`, `amax`, `arange` or a slice.",
    ),
    "stack": ("reads each tensor of the list into Python", "Join them with `torch.stack`."),
    "builder": (
        "needs the exact value of each number",
        "Use `torch.tensor`, which takes traced numbers.",
    ),
}
