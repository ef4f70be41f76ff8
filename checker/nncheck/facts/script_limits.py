"""What the TorchScript compiler knows by name, beyond the operators' schemas."""

BINARY_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floordiv", "%": "remainder",
    "**": "pow", "@": "matmul", "&": "__and__", "|": "__or__", "^": "__xor__",
    "<<": "__lshift__", ">>": "__rshift__",
    "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
}  # fmt: skip
UNARY_OPERATORS = {"-": "neg", "~": "bitwise_not"}
IN_PLACE_OPERATORS = {"+": "add_", "-": "sub_", "*": "mul_", "/": "div_", "%": "fmod_"}
"""On tensors and lists. The other augmented assignments make a new value, unlike in Python."""
UNSUPPORTED_AUGMENTED = ("//", "@")

BUILTIN_OPERATORS = {
    "builtins.len": "aten::len", "builtins.abs": "prim::abs", "builtins.min": "prim::min",
    "builtins.max": "prim::max", "builtins.id": "prim::id", "builtins.hash": "aten::hash",
    **{
        f"builtins.{name}": f"aten::{name}"
        for name in (
            "all", "any", "bin", "chr", "divmod", "hex", "oct", "ord", "pow", "round", "sorted",
            "sum",
        )
    },
}  # fmt: skip
TENSOR_CASTS = (
    "byte", "cdouble", "cfloat", "char", "double", "float", "half", "int", "long", "short",
)  # fmt: skip
CONTEXT_MANAGERS = ("torch.no_grad", "torch.autocast")

PYTHON_KEYWORDS = frozenset({"as_tuple", "axis", "input", "keepdims", "requires_grad"})
"""Python takes these for operators whose schemas lack them."""
PYTHON_CALLS = (
    "torch.distributions.", "torch.autograd.Variable", "torch.nn.Parameter",
    *(f"torch.distributed.{start}" for start in ("is_", "get_", "all_", "broadcast")),
)  # fmt: skip
"""The starts of names that cannot be called, beside those that the tables mark."""
PYTHON_METHODS = ("flatten_parameters",)
"""Methods of torch's layers that fail to compile, beside those of `nn.Module` itself."""

REJECTED_TYPES = (
    "torch.Size", "torch.layout", "torch.memory_format", "torch.nn.Module", "torch.nn.ModuleList",
    "torch.nn.ModuleDict", "torch.jit.ScriptModule", "torch.types._size",
    "torch.nn.common_types._size_any_t",
)  # fmt: skip
REJECTED_PACKAGES = (
    "argparse.", "builtins.", "collections.", "functools.", "logging.", "numpy.", "pathlib.",
    "typing.", "torch.distributions.", "torch.optim.", "torch.utils.data.",
)  # fmt: skip
"""Beside TorchScript's own types, none of their classes may stand in an annotation."""

UNCOMPILED = ("torch.jit.ignore", "torch.jit.unused", "torch.jit._drop")
"""Decorators after which a function's body is not compiled."""
GRADIENT_MODES = {
    **dict.fromkeys(("torch.no_grad", "torch.enable_grad", "torch.inference_mode"), ("warnings",)),
    "torch.autocast": ("torch", "warnings"),
}
"""Under these decorators the compiler sees the names of torch's module, and not the user's."""
SCRIPTING = ("torch.jit.script", "torch.jit.script_if_tracing", "torch.jit._script_if_tracing")
ENTRY_POINTS = ("torch.jit.export", "torch.jit.script_method")
HOOKING_WRAPPERS = ("torch.nn.utils.weight_norm", "torch.nn.utils.spectral_norm")
"""They give a module a hook that cannot be compiled."""
