"""What to do about torch's error messages. The first pattern that matches gives the remedy."""

_NUMPY_REMEDY = "TorchScript cannot call NumPy. Use `math` or torch here."

SCRIPT_REMEDIES = (
    (
        r"Return value was annotated",
        "Correct the return annotation. If the result follows a constant flag, leave the "
        "annotation out: TorchScript infers it.",
    ),
    (
        r"Previous return statement returned|Type mismatch: .* is set to type",
        "Give all branches one type, or make the condition a `Final` attribute, so that only one "
        "branch is compiled.",
    ),
    (r"previously had type", "Use a new variable for the value of the other type."),
    (
        r"'Tensor \(inferred\)' object has no attribute",
        "If the value is not a tensor, annotate its parameter. If it is one, TorchScript lacks "
        "this method: use another.",
    ),
    (
        r"called on an undefined Tensor",
        "Annotate each parameter whose default is None as Optional: taken for a Tensor, it "
        "compiles but cannot be saved.",
    ),
    (r"'numpy\.ufunc'|weak reference to 'numpy\.", _NUMPY_REMEDY),
    (
        r"Inferred '\w+' to be of type 'Tensor'|Tensor \(inferred\)",
        "Annotate the parameter: TorchScript takes one without an annotation for a Tensor.",
    ),
    (
        r"found type 'Optional|'Optional\[.*' object has no attribute",
        "Copy the value to a local variable and test it with `is not None`, or make the receiving "
        "parameter Optional.",
    ),
    (
        r"Empty lists default|previously matched to type Tensor",
        "Annotate the empty container: TorchScript takes it to hold tensors.",
    ),
    (
        r"boolean dispatch",
        "Make the flag a constant: annotate it `Final[bool]`, or list it in `__constants__`.",
    ),
    (r"variable number of arguments", "Name each parameter, or call a function that does."),
    (
        r"Cannot infer concrete type of torch\.nn\.Module",
        "Keep the modules in an `nn.ModuleList` or an `nn.ModuleDict`.",
    ),
    (
        r"failed to convert Python type",
        "Give the attribute a value of a type that TorchScript has, and annotate it on the class.",
    ),
    (
        r"'RecursiveScriptModule' object has no attribute",
        "Code that is not compiled sees only what the scripted module has kept: mark the method "
        "that it needs `@torch.jit.ignore`, or set the attribute in `__init__`.",
    ),
    (r"Module '.*' has no attribute", "Set the attribute in `__init__` for every configuration."),
    (r"integer literal for index", "Loop over the container, with `enumerate` or `zip`."),
    (
        r"cannot be used as a value",
        "Pass the value as an argument, or keep it in a `Final` attribute.",
    ),
    (
        r"Unknown type annotation: '",
        "TorchScript cannot read this class-level annotation as a string. Remove `from __future__ "
        "import annotations` or the quotes, or move the annotation into `__init__`.",
    ),
    (
        r"Unknown type|cannot be used in a type expression",
        "Use a type that TorchScript has: Tensor, int, float, bool, str, list, tuple, dict, "
        "Optional, Union, a NamedTuple or an Enum.",
    ),
    (
        r"[Hh]ook '",
        "Annotate the hook to match `forward`, with its input as a tuple, or remove it before "
        "scripting.",
    ),
    (
        r"aren't supported|not supported",
        "Rewrite it, or move it to a method marked `@torch.jit.unused`. TorchScript parses even "
        "the branches that it skips.",
    ),
    (
        r"Could not export Python function call",
        "Mark the function `@torch.jit.unused` if the saved model never calls it, or make it "
        "scriptable.",
    ),
    (
        r"Expected a value of type",
        "Convert the value, or annotate the variable or parameter that holds it.",
    ),
)

EXPORT_BOUNDARY_REMEDY = (
    "Take and return tensors, tuples, lists and dicts, or register the class with a "
    "`serialized_type_name`: by `torch.export.register_dataclass`, or as a pytree node."
)
EXPORT_NAMED_TUPLE_REMEDY = (
    "Use a plain tuple or a dict, or give the class a `serialized_type_name` by "
    "`torch.utils._pytree._register_namedtuple`."
)

EXPORT_BRANCH_REMEDY = (
    "Replace the branch on a tensor's value with `torch.where` or `torch.cond`. For a mere "
    "check, use `torch._assert_async`, or skip it when `torch.compiler.is_exporting()`."
)
EXPORT_NUMBER_REMEDY = (
    "Keep the value in a tensor, and compute with torch's operators. What `.item()` gives works in "
    "arithmetic, sizes and slices, but not in `int`, `float`, `range` or `math`."
)
EXPORT_UNKNOWN_SIZE_REMEDY = (
    "Keep the full size and mask with `torch.where`, or state what is known of the size with "
    "`torch._check`."
)
EXPORT_CHECK_REMEDY = "Make the condition true for every input, or remove it."
EXPORT_UPDATE_REMEDY = "Keep it in a buffer, and update that in place."
EXPORT_DECOMPOSITION_REMEDY = (
    "Backends such as AOTInductor, ExecuTorch and ONNX take this step. Compute the same with other "
    "operators."
)
EXPORT_SMALL_SIZE_REMEDY = (
    "Export takes a dynamic size to be at least 2, and keeps only that path. Write one path that "
    "is right for every size."
)
EXPORT_SYMBOL_REMEDY = (
    "In export a dynamic size is a `torch.SymInt`, not an `int`. Use it only in arithmetic and in "
    "torch's operators, and not in NumPy or as a key."
)
EXPORT_SIZE_REMEDY = (
    "Compute the same with operators that take a dynamic size, or pad the input to one size."
)

_ROOT_REMEDY = "Use arithmetic on the size itself, such as `size ** 0.5`, or a torch operator."
_LOOP_REMEDY = (
    "Export unrolls a loop for one length. Work on the whole axis at once, or use `torch.vmap` or "
    "`torch.while_loop`."
)
_PIECES_REMEDY = (
    "The number of pieces follows the size, and export needs a fixed number. Reshape the axis with "
    "`unflatten`, and work on all pieces at once."
)

EXPORT_SIZE_REMEDIES = {
    "len": "`len` gives a plain `int`. Write `.size(0)`, which stays dynamic.",
    "int": "Drop `int()`: a size is already an integer. Divide with `//`, or use `torch.sym_int`.",
    "float": "Drop `float()`, or use `torch.sym_float`.",
    "numel": "Call `.numel()` on the tensor, not on its shape, or use `math.prod`.",
    "max": "Use `torch.sym_max`.",
    "min": "Use `torch.sym_min`.",
    "condition": (
        "Export keeps only the side that it traced. Write one path for all sizes (`torch.sym_min`, "
        "`torch.sym_max` and a padding of 0 help), or keep both with `torch.cond`."
    ),
    **dict.fromkeys(("sqrt", "log", "log2", "exp", "pow"), _ROOT_REMEDY),
    **dict.fromkeys(("range", "loop", "enumerate", "zip"), _LOOP_REMEDY),
    **dict.fromkeys(("split", "chunk", "unbind", "tolist", "list", "unpacking"), _PIECES_REMEDY),
}
"""By what fixes or narrows a size: the function that is called, or the kind of statement."""

EXPORT_DRAW_REMEDY = (
    "It draws random numbers from Python or NumPy, and export keeps the ones that it drew while "
    "tracing. Draw with `torch.rand` and its kin, and choose with `torch.where`."
)

EXPORT_REMEDIES = (
    (r"data-dependent", EXPORT_BRANCH_REMEDY),
    (
        r"\.numpy\(\)|data pointer",
        "Use torch operators here, or wrap the code as a custom operator.",
    ),
    (r"TreeSpec of namedtuple", EXPORT_NAMED_TUPLE_REMEDY),
    (
        r"cannot save this call",
        "Compute the same with other operators, or use the exported program without saving it.",
    ),
    (
        r"pytree|serializ\w+_type_name|[Uu]nsupported (input|output) type|not a known type",
        EXPORT_BOUNDARY_REMEDY,
    ),
    (
        r"cannot read back",
        "torch saves this operator in a form that it cannot load. Compute the same with other "
        "operators.",
    ),
    (
        r"Couldn't swap",
        "Export cannot move or cast a layer during a call. Build the layer in `__init__`, and call "
        "`.to()` on the whole model.",
    ),
    (r"[Mm]utat", "Register the state as a buffer, and update it in place."),
)

UNDERLINED_REMEDIES = (
    (
        r"super\(",
        "TorchScript has no `super()`. Move the base class's code to a method of another name, and "
        "call that on `self`.",
    ),
    (r"(np|numpy)\.", _NUMPY_REMEDY),
)
"""By how the code that the compiler underlines starts, where its message names another cause."""

LIBRARY_REMEDIES = {
    "torch/autograd/function.py": (
        "TorchScript has no custom `autograd.Function`. Compute the value with torch's operators "
        "when `torch.jit.is_scripting()`."
    ),
}
"""By the file in which the compiler stops, where that says more than its message."""

HOOK_REMEDY = (
    "Make the hook a function of its own, with `def` and annotations that match `forward`, or "
    "remove it before scripting."
)

LAYER_REMEDY = (
    "The fault is inside this layer. Call its function from `torch.nn.functional` in your own "
    "`forward`, or use another layer."
)
