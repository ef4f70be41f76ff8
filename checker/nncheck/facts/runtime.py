"""Names in torch and nnref that matter when a program runs."""

import re

FRAMEWORKS = ("torch", "nnref")
"""Packages with an `nn.Module`."""

MEMBER_TABLES = ("_parameters", "_buffers", "_modules")
"""Where a module keeps the attributes that are not in its `__dict__`."""

HOOK_REGISTRARS = (
    "register_forward_hook",
    "register_forward_pre_hook",
    "register_full_backward_hook",
    "register_full_backward_pre_hook",
    "register_backward_hook",
    "register_state_dict_pre_hook",
    "register_state_dict_post_hook",
    "register_load_state_dict_pre_hook",
    "register_load_state_dict_post_hook",
)
"""Methods of Module that take a hook."""

GLOBAL_HOOK_REGISTRARS = (
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
    "register_module_backward_hook",
)
"""Functions beside Module that take a hook for all modules."""

HOOK_TABLES = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
"""Where a module keeps the hooks of its calls."""

SYMBOLIC_VALUES = frozenset(
    {
        "torch.SymBool",
        "torch.SymFloat",
        "torch.SymInt",
        "torch._subclasses.fake_tensor.FakeTensor",
        "torch._subclasses.functional_tensor.FunctionalTensor",
        "torch.fx._symbolic_trace.PHBase",
        "torch.fx.proxy.Proxy",
    }
)
"""What tracers pass in place of real values."""

STAND_INS = SYMBOLIC_VALUES | {
    "torch.ScriptDict",
    "torch.ScriptList",
    "torch._dynamo.eval_frame.OptimizedModule",
    "torch.fx.graph_module.GraphModule",
    "torch.jit._script.Attribute",
    "torch.jit._script.ScriptModule",
}
"""Classes whose instances take the place of a value of another type, by design."""

TENSORS = frozenset({"torch.Tensor", "nnref._tensor.Tensor"})

ARRAYS = TENSORS | {"numpy.ndarray"}
"""Classes with a `dtype` and a `shape`."""

_DTYPES = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")
NAMES_FOR_TENSOR = frozenset(
    {"torch.nn.parameter.Buffer"}
    | {f"{package}.{dtype}Tensor" for package in ("torch", "torch.cuda") for dtype in _DTYPES}
)
"""Classes that annotate a tensor although no tensor inherits from them."""

WRITE_FLAG = re.compile(r"in_?place(?![a-z])")
"""Is found in the name of a parameter or an attribute by which a module says that it writes."""

WRITE_REMEDY = (
    "Write to a clone, or use the operator that gives a new tensor. If callers expect the write, "
    "say so with an `inplace` flag."
)


def names_a_write(name: str) -> bool:
    """Whether the name of a class, a function or a parameter says that it writes, or is written."""
    return name.endswith("_") and not name.endswith("__")


_SIZE = r"(?:\b|_)(?:sizes?|shapes?|dims?|dimensions?|channels?|lengths?|subscripts?)\b"
_UNFIT = (
    r"\b(?:(?:mis)?match(?:es)?|same|equal|broadcast(?:able)?|divisible|inconsistent|incorrect"
    r"|wrong|invalid for|too small|exceeds?|sum exactly|multiply|multiplied|must be even|non-zero"
    r"|(?:greater|less|smaller) than)\b"
)
SIZE_ERROR = re.compile(
    rf"{_SIZE}.*{_UNFIT}|{_UNFIT}.*{_SIZE}|expected [^(]*(?:size|shape|channels)"
    r"|(?<![\w'])\d[- ]?(?:D|dimensional)\b(?!.*for the modes)|dimension out of range"
    r"|too many indices|maximum size for|<= \d dimensions|elements (?:cannot be converted|not \d)",
    re.IGNORECASE,
)
"""Is found in the first line of torch's errors about sizes, and not in those about values."""
