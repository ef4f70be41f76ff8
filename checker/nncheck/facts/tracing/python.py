"""What Python itself may do with a traced value, and the names by which code knows of tracing."""

from typing import Literal, TypeAlias

from nncheck.facts.tracing.rows import TARGETS, Outcome, Row, Target

Held: TypeAlias = Literal["tensor", "number", "size", "array", "drawn"]
"""What Python holds.

A number comes from a tensor's values, as by `.item()` or as the size of `x[mask]`. A size is that
of a dynamic axis. An array is NumPy's. What is drawn comes from the part of `random` that compile
traces.
"""

_NEITHER: tuple[Outcome, Outcome] = "refused", "refused"
_NO_EXPORT: tuple[Outcome, Outcome] = "refused", "fine"
_NO_COMPILE: tuple[Outcome, Outcome] = "fine", "refused"
_SPLITS: tuple[Outcome, Outcome] = "fine", "splits"
_FIXED: tuple[Outcome, Outcome] = "fixed", "fine"
_EACH_SIZE: tuple[Outcome, Outcome] = "fixed", "recompiles"

_USES: dict[str, dict[Held, tuple[Outcome, Outcome]]] = {
    "condition": {
        "tensor": _NEITHER, "number": _NEITHER, "size": _FIXED,
        "array": _NO_COMPILE, "drawn": _NO_COMPILE,
    },
    "check": {"tensor": _NEITHER, "number": _NEITHER, "array": _NO_COMPILE, "drawn": _NO_COMPILE},
    "assert": {"tensor": _NO_EXPORT, "number": _NO_EXPORT},
    "membership": {"tensor": _NO_EXPORT, "number": _NO_EXPORT},
    "sorting": {"tensor": _NEITHER, "number": _NEITHER},
    "extreme of floats": {"number": _NO_EXPORT},
    "item": {"tensor": _SPLITS},
    "list of ints": {"tensor": _SPLITS},
    "list of floats": {"tensor": _NO_COMPILE},
    "conversion": {"tensor": ("refused", "splits"), "number": _NO_EXPORT, "size": _FIXED},
    "truth": {"tensor": ("refused", "splits"), "number": _NO_EXPORT},
    "arithmetic": {"drawn": _NO_COMPILE},
    "percent": {"number": _NEITHER},
    "count": {"tensor": _NEITHER, "number": _NEITHER, "size": _EACH_SIZE, "drawn": _NO_COMPILE},
    "position": {"tensor": _NEITHER, "number": _NEITHER, "size": _EACH_SIZE, "drawn": _NO_COMPILE},
    "key": {"number": _NEITHER, "size": _EACH_SIZE},
    "length": {"number": _NO_EXPORT, "size": _FIXED},
    "rows": {"number": _NEITHER, "size": _EACH_SIZE},
    "rounding": {"tensor": _NEITHER},
    "root": {"tensor": _NEITHER, "number": _NO_EXPORT, "size": _FIXED, "drawn": _NO_COMPILE},
    "math": {"tensor": _NEITHER, "number": _NEITHER, "size": _EACH_SIZE, "drawn": _NO_COMPILE},
    "format": {"tensor": _NO_EXPORT, "number": _NO_EXPORT},
    "text": {"tensor": _NO_COMPILE, "number": _NO_COMPILE},
    "numpy": {"tensor": _NO_EXPORT, "number": _NEITHER, "size": _EACH_SIZE},
    "array dtype": {"array": _NO_COMPILE},
    "library": {"tensor": _NEITHER, "array": _NO_COMPILE},
    "mask": {"tensor": _SPLITS},
    "tensor as size": {"tensor": _SPLITS},
    "step": {"number": _NEITHER},
    "axis": {"number": _NEITHER},
    "scalar index": {"tensor": _NO_COMPILE, "drawn": _NO_COMPILE},
    "later index": {"number": _NO_COMPILE},
    "store at scalar": {"tensor": _NEITHER},
    "store in slice": {"tensor": ("refused", "splits")},
}  # fmt: skip
USES = {(use, held): Row(*pair, use) for use, rows in _USES.items() for held, pair in rows.items()}
"""A pair that is not here is fine for both."""

STATE = {
    row.topic: row
    for row in (
        Row("frozen", "fine", "kept value"),
        Row("frozen", "recompiles", "counter"),
        Row("frozen", "recompiles", "growing list"),
        Row("refused", "recompiles", "growing buffer"),
        Row("refused", "fine", "plain write"),
    )
}
"""What a call does to its module. A lost update counts only if a later result depends on it."""
PACKED_INPUT = Row("refused", "fine", "packed")
"""A recurrent layer gets a packed sequence."""
PACKING = ("torch.nn.utils.rnn.pack_padded_sequence", "torch.nn.utils.rnn.pack_sequence")
DATA = Row("refused", "fine", "data")
"""An operation gets what `.data` has given."""
OBJECT_RESULT = Row("refused", "fine", "object result")
DISABLED = Row("fine", "refused", "disabled")


def _names(prefix: str, text: str) -> frozenset[str]:
    return frozenset(prefix + name for name in text.split())


MATH = {
    **dict.fromkeys(_names("math.", "ceil floor"), "rounding"),
    **dict.fromkeys(_names("math.", "sqrt sin cos tan tanh"), "root"),
    **dict.fromkeys(_names("math.", "exp log log10 isnan isinf isfinite copysign"), "math"),
}
DRAWS = _names("random.", "uniform randint randrange")
"""Compile traces these, but then has no value for what they give."""
ARRAYS = _names(
    "numpy.",
    "array asarray zeros ones arange linspace sqrt exp log log2 ceil floor prod sum mean max min "
    "abs any all cumsum round",
)
"""Compile works these out as tensors, also for plain numbers."""
ARRAY_MAKERS = _names("numpy.", "array asarray zeros ones arange cumsum")
FOREIGN = ("scipy", "sklearn", "skimage", "cv2", "PIL", "pandas", "librosa", "matplotlib")
"""Packages that compute outside torch, in code that neither converter can trace."""

GUARDS: dict[str, tuple[Target, ...]] = {
    **dict.fromkeys(_names("torch.", "compiler.is_compiling _dynamo.is_compiling"), TARGETS),
    "torch._utils.is_compiling": TARGETS,
    "torch.compiler.is_exporting": ("export",),
    "torch.compiler.is_dynamo_compiling": ("compile",),
    **dict.fromkeys(_names("torch.", "jit.is_tracing _C._get_tracing_state"), ()),
    "torch.onnx.is_in_onnx_export": (),
}
"""The targets under which each is true."""
FAKE_TENSOR = _names("torch._subclasses.", "FakeTensor fake_tensor.FakeTensor fake_tensor.is_fake")
"""The class of the tensors that export traces with, and the test for it."""
DISABLING = _names("torch.", "compiler.disable _dynamo.disable _dynamo.decorators.disable")
OPAQUE = _names("torch.library.", "custom_op triton_op")
"""Neither converter looks into a function under one of these."""
OPAQUE_TO_COMPILE = _names(
    "torch.",
    "compiler.assume_constant_result _dynamo.assume_constant_result compiler.allow_in_graph "
    "_dynamo.allow_in_graph _dynamo.nonstrict_trace",
)
CHECKS = _names("torch._check", "_value _index _is_size") | {"torch._check"}
"""They tell the converter what is known of a number."""

COMPILE = "torch.compile"
EXPORTS = _names("torch.export.", "export export_for_training")
ONNX_EXPORT = "torch.onnx.export"
ONNX_BY_DEFAULT = 2, 9
"""It goes through `torch.export` with `dynamo=True`, which is the default from this version."""
CAPTURES = _names("torch._dynamo.config.capture_", "scalar_outputs dynamic_output_shape_ops")
"""With these settings, compile keeps one graph where `fullgraph=True` would."""
VALIDATION_SWITCH = ".set_default_validate_args"
REGISTRATIONS = ("register_dataclass", "register_pytree_node", "_register_pytree_node")
"""The last names of the functions after which export can return a class's instances."""
HIDING = frozenset({"", "BaseException", "Exception", "RuntimeError"})
"""A handler for one of these, or for anything, catches export's errors."""
