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
CASTS = {
    "builtins.int": "aten::Int", "builtins.float": "aten::Float", "builtins.bool": "aten::Bool",
    "builtins.str": "aten::str", "builtins.complex": "aten::Complex",
}  # fmt: skip
TENSOR_CASTS = ("byte", "char", "double", "float", "half", "int", "long", "short")
CONTEXT_MANAGERS = ("torch.no_grad", "torch.autocast")

PYTHON_METHODS = ("flatten_parameters",)
"""Methods of torch's layers that fail to compile, beside those of `nn.Module` itself."""

UNCOMPILED = ("torch.jit.ignore", "torch.jit.unused", "torch.jit._drop")
"""Decorators after which a function's body is not compiled."""
GRADIENT_MODES = ("torch.no_grad", "torch.enable_grad", "torch.inference_mode", "torch.autocast")
"""As decorators, they make the compiler look names up in torch's module and not in the user's."""
SCRIPTING = ("torch.jit.script", "torch.jit.script_if_tracing", "torch.jit._script_if_tracing")
ENTRY_POINTS = ("torch.jit.export", "torch.jit.script_method")
HOOKING_WRAPPERS = ("torch.nn.utils.weight_norm", "torch.nn.utils.spectral_norm")
"""They give a module a hook that cannot be compiled."""
