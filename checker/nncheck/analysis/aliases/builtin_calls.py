"""Calls of Python's builtins and standard library, and of torch's functions that call others."""

import re
from typing import TYPE_CHECKING

from nncheck.analysis.aliases import containers, torch_calls
from nncheck.analysis.aliases.arguments import Given
from nncheck.analysis.aliases.containers import Elements
from nncheck.analysis.aliases.model import Certainty, Shape, Value, is_plain, join
from nncheck.analysis.aliases.tracker import is_tensor
from nncheck.analysis.eager import builtin_calls as eager
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import Arguments, Items, Partial, is_callable, widened
from nncheck.source import tree
from nncheck.types import ANY, BOOL, INT, TENSOR

if TYPE_CHECKING:
    from nncheck.analysis.aliases.expressions import Evaluator

# These write no argument, and their results hold no tensor.
_KEEP_NOTHING = re.compile(
    r"""builtins\.(?:int|float|bool|str|repr|print|round|any|all|id|type|ord|chr|hash|format|open)$
    | (?:math|warnings|logging|os|re|pathlib|time|hashlib|shutil|glob)\.
    | torch\.(?:is_tensor|(?:jit|onnx|compiler)\.is_|Size|device|[fi]info|save|_check|_assert)
    | torch\.(?:amp\.)?autocast$""",
    re.VERBOSE,
)


def function(frame: "Evaluator", name: str, given: Given) -> Value | None:
    """The result of a call, or None if nothing is known of the function."""
    node, site = given.node, frame.site(given.node)
    match name.removeprefix("builtins."), given.positional:
        case "isinstance" | "torch.jit.isinstance", [value, classes]:
            answer = operations.is_instance(value.known, classes.known)
            return Value(BOOL if answer is None else answer)
        case "len", [value]:
            items = containers.elements(frame, value)
            return Value(len(items.values) if items.exact else INT)
        case "hasattr" | "callable" | "issubclass", _:
            return Value(BOOL)
        case "range", _:
            return Value(Items("list", [INT], exact=False))
        case (
            "list" | "tuple" | "set" | "iter" | "sorted" | "reversed" | "collections.deque",
            values,
        ):
            items = containers.elements(frame, values[0]) if values else Elements([])
            is_ordered = name.endswith(("list", "tuple", "reversed"))
            listed = items.values[:: -1 if name.endswith("reversed") else 1]
            shape: Shape = "tuple" if name.endswith("tuple") else "list"
            return containers.sequence(
                frame, node, shape, Elements(listed, items.exact and is_ordered)
            )
        case "enumerate", [source, *_]:
            items = containers.elements(frame, source)
            is_counted = items.exact and len(given.values) == 1
            numbers = [Value(n if is_counted else INT) for n in range(len(items.values))]
            return _zipped(frame, node, [Elements(numbers, items.exact), items])
        case "zip", sources if given.rest is None:
            return _zipped(frame, node, [containers.elements(frame, s) for s in sources])
        case "dict" | "collections.OrderedDict", _:
            made = frame.box(node, "dict", {})
            containers.method(frame, made, "update", given)
            return made
        case "next" | "min" | "max", [first, *others]:
            among = len(others) > 0 and not name.endswith("next")
            items = Elements([first]) if among else containers.elements(frame, first)
            chosen = join([*items.values, *others]).at_most(Certainty.POSSIBLE)
            return chosen.known_as(widened(chosen.known))
        case "sum" | "abs", [first, *others] if not any(map(containers.is_sequence, others)):
            items = containers.elements(frame, first) if name.endswith("sum") else Elements([first])
            if not any(value.refs for value in (*items.values, *others)):
                return Value()
            total = torch_calls.operator(frame, node, "+", *items.values, *others)
            return join((total, *(other.at_most(Certainty.POSSIBLE) for other in others)))
        case "typing.cast" | "torch.jit.annotate", [_, value]:
            return value
        case "torch.jit.script" | "torch.compile" | "torch.jit._unwrap_optional", [value, *_]:
            return value
        case "copy.copy", [value]:
            return containers.copy(frame, value, node)
        case "copy.deepcopy", [value]:
            frame.read([value], node)
            return frame.fresh(node, value.known if is_tensor(value) else ANY, is_blank=True)
        case "torch.onnx.operators.shape_as_tensor", _:
            return frame.fresh(node, TENSOR)
        case "getattr", [owner, Value(known=str(attribute)), *default]:
            return join((frame.member(owner, attribute, node), *default))
        case "setattr", [owner, Value(known=str(attribute)), value]:
            frame.store(owner, f".{attribute}", value)
            return Value(None)
        case "functools.partial", [callee, *rest] if not any(v.refs for v in given.values):
            known = given.known
            return Value(
                Partial(callee.known, Arguments([v.known for v in rest], known.named, known.exact))
            )
        case "torch.utils.checkpoint.checkpoint", [callee, *rest]:
            inner = given.with_positional(*rest)
            inner.named = {k: v for k, v in given.named.items() if k != "use_reentrant"}
            return frame.call(callee, inner)
        case "torch.autograd.backward" | "torch.autograd.grad", [outputs, *_]:
            frame.run_backward(outputs)
            return frame.unknown(node)
    is_library = name.startswith(("torch.", "numpy."))
    calls_back = name.startswith("re.") and any(is_callable(v.known) for v in given.values)
    if _KEEP_NOTHING.match(name) and not calls_back:
        if name in ("builtins.int", "builtins.float", "builtins.bool"):
            frame.read(given.values, node)
        result = widened(eager.function(frame.analysis.eager, name, given.known, site))
        return frame.unknown(node, result) if name == "builtins.type" else Value(result)
    if gives_no_tensor(given):
        return frame.fresh(node, ANY) if is_library else frame.unknown(node)
    return None


def gives_no_tensor(given: Given) -> bool:
    return all(not value.refs and is_plain(value.known) for value in given.values)


def _zipped(frame: "Evaluator", node: tree.Node, sources: list[Elements]) -> Value:
    exact = all(source.exact for source in sources)
    counts = [len(source.values) for source in sources if source.exact]
    rows = []
    for row in range(min(counts, default=int(all(source.values for source in sources)))):
        columns = [s.values[row] if s.exact else _some(s) for s in sources]
        rows.append(frame.box((node, row), "tuple", dict(enumerate(columns))))
    return containers.sequence(frame, node, "list", Elements(rows, exact))


def _some(source: Elements) -> Value:
    value = join(source.values)
    return value.at_most(Certainty.POSSIBLE) if len(value.refs) > 1 else value
