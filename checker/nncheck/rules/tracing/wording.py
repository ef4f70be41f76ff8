"""The words of the `export-*` and `compile-*` findings."""

from nncheck.analysis.domains.tracing.model import Event
from nncheck.facts import graph_breaks, remedies
from nncheck.facts.tracing.python import Held
from nncheck.facts.tracing.rows import Outcome, Target
from nncheck.facts.tracing.topics import TOPICS
from nncheck.source import tree

_LONGEST_QUOTE = 48
_EFFECTS: dict[tuple[Target, Outcome], str] = {
    ("export", "refused"): "export fails",
    ("export", "frozen"): "export freezes this",
    ("export", "fixed"): "export fixes a size",
    ("compile", "refused"): "torch.compile breaks the graph",
    ("compile", "splits"): "torch.compile splits the graph",
    ("compile", "recompiles"): "torch.compile starts again for each size",
}
_HELD: dict[Held | None, str] = {
    "tensor": "a tensor's values",
    "number": "a number that comes from a tensor's values",
    "size": "the size of an input",
    "array": "a result of NumPy",
    "drawn": "a number from `random`",
    None: "",
}
_GAP = "a size that comes from a tensor's values"

_SKIP = "or skip it when `torch.compiler.is_compiling()`."
_ON_TENSORS = "Keep the value in a tensor, and compute with torch's operators."
_READ_OUTSIDE = "Compute with the tensor itself, or return it and read it outside `forward`."
_KEEP_SIZE = "Keep the size fixed: multiply by the mask, or use `torch.where` or `masked_fill`."
_BUFFER = "Keep it in a buffer, and update that in place."
_USES: dict[str, tuple[str, str]] = {
    "condition": ("the branch on {code} depends on {held}", graph_breaks.SELECT),
    "check": ("the check {code} depends on {held}", f"Use `torch._assert_async`, {_SKIP}"),
    "assert": ("the assertion {code} depends on {held}", f"Use `torch._assert_async`, {_SKIP}"),
    "membership": ("{code} depends on {held}", "Use `torch.isin`, and keep the result a tensor."),
    "sorting": ("the order of {code} depends on {held}", "Use `torch.sort` or `torch.argsort`."),
    "extreme of floats": ("{code} compares {held}", "Use `clamp` on the tensor."),
    "item": ("{code} reads {held} into Python", _READ_OUTSIDE),
    "truth": ("{code} depends on {held}", graph_breaks.SELECT),
    "arithmetic": ("{code} computes with {held}", graph_breaks.DRAW_WITH_TORCH),
    "percent": ("{code} needs {held} as a plain number", graph_breaks.GUARD),
    "list of ints": ("{code} reads {held} into Python", _ON_TENSORS),
    "list of floats": ("{code} reads a tensor of floats or bools into Python", _ON_TENSORS),
    "conversion": ("{code} makes a plain number of {held}", remedies.EXPORT_NUMBER_REMEDY),
    "count": (
        "the count in {code} depends on {held}",
        "Loop a fixed number of times and mask the rest, or use `torch.while_loop`.",
    ),
    "position": (
        "{code} picks from a Python sequence by {held}",
        "Index a tensor instead, such as one from `torch.stack`, or choose with `torch.cond`.",
    ),
    "key": ("{code} uses as a key {held}", "Look it up in a tensor, or compute it each time."),
    "length": ("{code} makes a plain number of {held}", "Write `.shape[0]`, which stays dynamic."),
    "rows": (
        "the number of items of {code} is {held}",
        "Work on the whole axis at once, at its full size, and mask what does not count.",
    ),
    "rounding": ("{code} needs {held} as a plain number", "Use the tensor's own method."),
    "root": ("{code} needs {held} as a plain number", _ON_TENSORS),
    "math": ("{code} needs {held} as a plain number", _ON_TENSORS),
    "format": ("the format of {code} needs {held} as a plain number", graph_breaks.GUARD),
    "text": ("{code} makes a string of {held}", graph_breaks.GUARD),
    "numpy": (
        "{code} hands {held} to NumPy",
        "Use torch's operators here, or wrap the code as a custom operator.",
    ),
    "array dtype": ("{code} asks for the dtype of {held}", "Ask the tensor for its dtype."),
    "library": (
        "{code} hands {held} to a library that torch cannot trace",
        "Use torch's operators here, or wrap the code as a custom operator.",
    ),
    "mask": ("the size of {code} depends on the values of the mask", _KEEP_SIZE),
    "tensor as size": (
        "{code} reads {held} to get a size",
        "Use a size that does not depend on data, such as one of the input's.",
    ),
    "step": ("the step in {code} is {held}", "Index with `torch.arange` times the step."),
    "axis": ("the axis of {code} is {held}", "Name the axis by a constant."),
    "scalar index": (
        "the index in {code} is a single number that comes from {held}",
        "Index with the tensor's `.item()`, or give it an axis: `x[i[None]][0]`.",
    ),
    "later index": (
        "{code} is indexed by {held}, past its first axis",
        "Use `select`, or index with a tensor.",
    ),
    "store at scalar": (
        "{code} is written at a position that comes from {held}",
        "Give the index an axis, as in `x[i[None]] = ...`, or use `torch.where`.",
    ),
    "store in slice": (
        "{code} is written up to a bound that comes from {held}",
        "Compare `torch.arange` with the bound, and use `torch.where` or `masked_fill`.",
    ),
    "kept value": ("`{name}` is a plain attribute, which the next call reads", _BUFFER),
    "counter": ("`{name}` is a Python number that each call changes", _BUFFER),
    "growing list": (
        "`{name}` is a list that each call adds to",
        "Return the value, and collect it outside the module; or use a buffer of a fixed size.",
    ),
    "growing buffer": (
        "`{name}` grows with each call",
        "Give the buffer its full size at the start, and write into it.",
    ),
    "plain write": (
        "{code} writes to `{name}`, a tensor that is not a buffer",
        "Register it with `register_buffer`.",
    ),
    "data": (
        "{code} gives a tensor that export cannot trace",
        "Use `.detach()`, or write to the tensor itself under `torch.no_grad()`.",
    ),
    "object result": ("the result holds an instance of `{name}`", remedies.EXPORT_BOUNDARY_REMEDY),
    "disabled": ("{code} is under `torch.compiler.disable`", graph_breaks.WRAP_AS_OPERATOR),
}
_OF_NUMBERS = {
    "condition": (
        f"{graph_breaks.SELECT} If the outcome is always the same, say so with `torch._check`."
    ),
    "check": f"Use `torch._check`, {_SKIP}",
    "assert": f"Use `torch._check`, {_SKIP}",
}
_OF_SIZES = {
    "condition": remedies.EXPORT_SIZE_REMEDIES["condition"],
    "conversion": "Drop it and divide with `//`, or use `torch.sym_int` or `torch.sym_float`.",
    "count": "A Python loop is unrolled for one length. Work on the whole axis at once.",
    "root": remedies.EXPORT_SIZE_REMEDIES["sqrt"],
    "math": "Compute it on a tensor, such as `torch.scalar_tensor(size)`.",
    "numpy": "Use arithmetic on the size itself, such as `size ** 0.5`, or a torch factory.",
    "fixed": "Work on the whole axis at once, with operations that take any size.",
}
_OF_STATE = ("kept value", "counter", "growing list", "growing buffer")


def message(event: Event, target: Target) -> str:
    code = event.site.quoted(_LONGEST_QUOTE)
    if event.topic in _USES:
        held = _GAP if event.held == "number" and event.flow.gap else _HELD[event.held]
        clause = _USES[event.topic][0].format(code=code, held=held, name=event.name)
    else:
        clause = f"{code} {TOPICS[event.topic][0]}"
    effect = _EFFECTS[target, event.outcome]
    if event.topic in _OF_STATE and event.outcome != "refused":
        effect = (
            "export loses an update"
            if target == "export"
            else "torch.compile starts again for each call"
        )
    if event.topic in ("plain write", "growing buffer") and target == "export":
        effect = "export fails in `run_decompositions()`, which backends call"
    return f"{effect}{' in training mode' * event.is_in_training}: {clause}"


def remedy(event: Event, target: Target) -> str:
    general = (_USES.get(event.topic) or TOPICS[event.topic])[1]
    if event.held in ("array", "drawn"):
        return graph_breaks.DRAW_WITH_TORCH if event.held == "drawn" else _of_array(event, general)
    if event.topic == "condition" and event.held != "size" and _ends_loop(event):
        return _USES["count"][1]
    if event.held == "number" and event.flow.gap and event.topic not in ("length", "rows"):
        return remedies.EXPORT_UNKNOWN_SIZE_REMEDY
    if event.topic == "conversion" and event.outcome == "splits":
        return _READ_OUTSIDE
    special = {"number": _OF_NUMBERS, "size": _OF_SIZES}.get(event.held or "", {})
    return special.get(event.topic, general)


def _ends_loop(event: Event) -> bool:
    last = event.statement.body[-1] if isinstance(event.statement, tree.If) else None
    return getattr(last, "keyword", "") == "break" or isinstance(event.statement, tree.While)


def _of_array(event: Event, general: str) -> str:
    is_plain = event.topic == "condition" and not event.flow.is_given
    return "Use `math` for plain numbers." if is_plain else general


def source_note(event: Event) -> str:
    flow = event.flow
    if event.name:
        return f"`{event.name}` is set here" if event.topic != "object result" else ""
    if event.held == "tensor":
        is_input = flow.source is not None and isinstance(flow.source.node, tree.Parameter)
        return "the tensor is this input" if is_input else "the tensor is computed here"
    notes = {
        "number": "the size comes to depend on data here"
        if flow.gap
        else "the number is read here",
        "size": "the size is read here",
        "array": "NumPy gives it here",
        "drawn": "it is drawn here",
        "": "the layer is built here",
    }
    return notes.get(event.held or "", "")
