"""Whether `forward` computes with a tensor attribute and its input, without converting the first.

A use that cannot be followed, such as an argument of the program's own function, does not count.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from nncheck.runtime.class_code import ClassCode, Method, callee

_ABOUT = frozenset(
    {"device", "dim", "dtype", "item", "len", "ndim", "numel", "numpy", "shape", "size", "tolist"}
)
"""What gives no tensor."""
_TAKES_ONLY_SIZES = frozenset({"expand_as", "view_as", "reshape_as"})
_SETS_DTYPE = frozenset({"float", "double", "half", "bfloat16", "long", "int", "bool", "type"})
_CONVERTS = frozenset({"as_tensor", "asarray", "tensor", "new_tensor", "type_as", "cpu"})
_TORCH = frozenset({"torch", "F", "nn", "functional"})
_PLAIN_TYPES = frozenset({"int", "float", "bool", "str"})
_MOST_STEPS = 32


@dataclass(frozen=True, slots=True)
class _Lag:
    """In what the value may differ from the input. Its `rank` is known until it is reshaped."""

    device: bool
    dtype: bool
    rank: int | None


def meets_input(code: ClassCode, name: str, rank: int, is_floating: bool) -> bool:
    for method, inputs in _inputs_by_method(code).items():
        flow = _Flow(method, inputs)
        reads = (each for each in method.members if each.attr == name)
        if any(flow.meets(read, _Lag(True, is_floating, rank), _MOST_STEPS) for read in reads):
            return True
    return False


def _inputs_by_method(code: ClassCode) -> dict[Method, set[str]]:
    """For `forward` and the methods that it calls, the variables that come from its tensors."""
    latest = {method.node.name: method for method in code.methods}
    found: dict[Method, set[str]] = {}
    waiting = [(m, _tensor_parameters(m)) for m in code.methods if m is latest.get("forward")]
    for method, given in waiting:
        if method in found and given <= found[method]:
            continue
        inputs = found[method] = _spread(method, given | found.get(method, set()))
        for member in method.members:
            call, other = method.parents[member], latest.get(member.attr)
            if isinstance(member.value, ast.Call):  # `super()`
                earlier = code.methods[: code.methods.index(method)]
                other = {each.node.name: each for each in earlier}.get(member.attr)
            if other and isinstance(call, ast.Call) and call.func is member:
                names = (each.arg for each in other.parameters[1:])
                bound = [*zip(names, call.args, strict=False)]
                bound += ((each.arg, each.value) for each in call.keywords if each.arg)
                waiting.append((other, {name for name, value in bound if _uses(value, inputs)}))
    return found


def _tensor_parameters(method: Method) -> set[str]:
    """The first, unless it is annotated otherwise, and those that are annotated as tensors."""
    names = set()
    for index, parameter in enumerate(method.parameters[1:]):
        words = set(_words(parameter.annotation)) if parameter.annotation else set()
        if any("Tensor" in word for word in words) or not (index or words & _PLAIN_TYPES):
            names.add(parameter.arg)
    return names


def _words(node: ast.AST) -> Iterator[str]:
    for each in ast.walk(node):
        match each:
            case ast.Name(word) | ast.Attribute(attr=word) | ast.Constant(str(word)):
                yield word


def _spread(method: Method, given: set[str]) -> set[str]:
    inputs, known = set(given), 0
    assignments = [node for node in method.parents if isinstance(node, ast.Assign)]
    while known < len(inputs):
        known = len(inputs)
        for node in (each for each in assignments if _uses(each.value, inputs)):
            for target in node.targets:
                items = target.elts if isinstance(target, ast.Tuple) else [target]
                inputs.update(item.id for item in items if isinstance(item, ast.Name))
    return inputs


def _uses(node: ast.AST, inputs: set[str]) -> bool:
    """Whether an expression is computed from the values of an input, and not from its sizes."""
    match node:
        case ast.Name(name):
            return name in inputs
        case ast.Attribute(attr=word) | ast.Call(ast.Name(word)) if word in _ABOUT | _PLAIN_TYPES:
            is_cast = isinstance(node, ast.Attribute) and word in _SETS_DTYPE
            return is_cast and any(_uses(each, inputs) for each in ast.iter_child_nodes(node))
        case ast.Call(ast.Attribute(attr="cpu")):
            return False
    return any(_uses(each, inputs) for each in ast.iter_child_nodes(node))


@dataclass(frozen=True)
class _Flow:
    method: Method
    inputs: set[str]

    def meets(self, node: ast.AST, lag: _Lag, steps: int) -> bool:
        """Follow a value outwards, through what is done with it."""
        if not steps or not (lag.device or lag.dtype):
            return False
        parent, steps = self.method.parents[node], steps - 1
        reshaped = replace(lag, rank=None)
        match parent:
            case ast.Subscript(value, index, ast.Load()) if value is node:
                if _uses(index, self.inputs):  # a tensor on the CPU takes no index from a GPU
                    return lag.device and self._stays(parent)
                items = index.elts if isinstance(index, ast.Tuple) else [index]
                picked = sum(not _keeps_axis(each) for each in items)
                may_be_scalar = picked >= (lag.rank or 1)
                return not may_be_scalar and self.meets(parent, reshaped, steps)
            case ast.Attribute(attr=name) if name not in _ABOUT:
                call = self.method.parents[parent]
                if isinstance(call, ast.Call) and call.func is parent:
                    return self._meets_in_method(call, lag, steps)
                return self.meets(parent, reshaped, steps)
            case ast.BinOp() | ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
                others = (each for each in ast.iter_child_nodes(parent) if each is not node)
                if any(_uses(each, self.inputs) for each in others):
                    return self._counts(lag)
                return self.meets(parent, lag, steps)
            case ast.AugAssign(target, _, value) if value is node:
                return lag.device and _uses(target, self.inputs)
            case ast.UnaryOp(ast.USub() | ast.Invert()) | ast.keyword() | ast.List() | ast.Tuple():
                return self.meets(parent, lag, steps)
            case ast.Call() if self._is_torchs(parent):
                others = (each for each in ast.iter_child_nodes(parent) if each is not node)
                if _uses(node, self.inputs) or any(_uses(each, self.inputs) for each in others):
                    return self._counts(lag)
                return self.meets(parent, reshaped, steps)
            case ast.Assign([ast.Name(name)]):
                return any(self.meets(each, lag, steps) for each in self._reads(name, parent))
        return False

    def _meets_in_method(self, call: ast.Call, lag: _Lag, steps: int) -> bool:
        name, given = callee(call), [*call.args, *call.keywords]
        if name in _CONVERTS or (name in ("sum", "mean", "max", "min", "norm") and not given):
            return False
        if name == "to":
            words = {each.arg or "" for each in call.keywords}.union(*map(_words, call.args))
            device = any(word.endswith("device") or word.startswith("cuda") for word in words)
            dtype = any(word.endswith("dtype") or word == "torch" for word in words)
            if len(given) > 1 or not (device or dtype):  # `to(x)` sets both
                return False
            lag = replace(lag, device=lag.device and not device, dtype=lag.dtype and not dtype)
        elif name == "cuda":
            lag = replace(lag, device=False)
        elif name == "type":
            return False  # `type(x.type())` sets both
        elif name in _SETS_DTYPE:
            lag = replace(lag, dtype=False)
        elif name not in _TAKES_ONLY_SIZES and any(_uses(each, self.inputs) for each in given):
            return self._counts(lag)
        else:
            lag = replace(lag, rank=None)
        return self.meets(call, lag, steps)

    def _counts(self, lag: _Lag) -> bool:
        """Code that moves the tensor, and casts anything, has chosen its precision."""
        casts = self.method.calls("type_as", *_SETS_DTYPE) or any(
            isinstance(node, ast.Attribute) and node.attr == "dtype" for node in self.method.parents
        )
        return lag.device or not casts

    def _stays(self, node: ast.AST) -> bool:
        parent = self.method.parents[node]
        return not (isinstance(parent, ast.Attribute) and parent.attr in {"to", "cuda", *_CONVERTS})

    def _is_torchs(self, call: ast.Call) -> bool:
        """Whether it is a function of torch's, or a method of an input."""
        if not isinstance(call.func, ast.Attribute):
            return False
        if callee(call) in _CONVERTS | _TAKES_ONLY_SIZES | {"to"} or callee(call).endswith("_like"):
            return False
        owner = call.func.value
        return ast.unparse(owner).rpartition(".")[2] in _TORCH or _uses(owner, self.inputs)

    def _reads(self, name: str, assignment: ast.Assign) -> list[ast.Name]:
        """The reads of a variable, up to the end of the next statement that sets it."""
        mentions = [n for n in self.method.parents if isinstance(n, ast.Name) and n.id == name]
        later = [each for each in mentions if each.lineno > (assignment.end_lineno or 0)]
        stores = (self.method.parents[n] for n in later if isinstance(n.ctx, ast.Store))
        last = min((getattr(each, "end_lineno", 0) for each in stores), default=None)
        reads = (each for each in later if isinstance(each.ctx, ast.Load))
        return [each for each in reads if last is None or each.lineno <= last]


def _keeps_axis(index: ast.expr) -> bool:
    return isinstance(index, ast.Slice) or (
        isinstance(index, ast.Constant) and index.value in (None, ...)
    )
