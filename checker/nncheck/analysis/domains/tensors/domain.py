"""The domain itself: it finds the rule for each call and each operator."""

from collections.abc import Sequence

from nncheck.analysis.domains.tensors import layers, numbers, ops  # noqa: F401 - they register
from nncheck.analysis.domains.tensors.opens import (
    Axes,
    Result,
    as_value,
    blank,
    is_argument,
    is_given_by_torch,
    opened,
    shape_of,
    source_of,
)
from nncheck.analysis.domains.tensors.reading import Reading
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.table import CONSTRUCTORS, FUNCTIONS, LAYERS
from nncheck.analysis.domains.tensors.use import Use
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_tensor
from nncheck.analysis.python.values import (
    Arguments,
    Object,
    Table,
    Tracked,
    Value,
)
from nncheck.source import tree
from nncheck.types import ANY, TENSOR

_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "@": "matmul", "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift", "==": "eq",
    "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
}  # fmt: skip
_UNARY = {"-": "neg", "+": "pos", "~": "invert"}
_RESHAPING = frozenset({"resize_", "resize_as_", "set_", "as_strided_"})


class Tensors(Reading):
    def function(self, name: str, call: Call, known: Value) -> Value:
        if name.endswith("_") and name not in FUNCTIONS:
            name = name[:-1]
        result = self._result(name, call, call.site, known)
        if (out := shape_of(call.named.get("out"))) is not None:
            out.become(Shape.unknown(out.dtype))
        return result

    def method(self, name: str, receiver: Tracked, call: Call, known: Value) -> Value:
        is_in_place = name.endswith("_") and not name.endswith("__")
        whole = f"torch.Tensor.{name}"
        whole = whole[:-1] if is_in_place and whole not in FUNCTIONS else whole
        if isinstance(receiver.facts, Axes) or not (is_tensor(receiver) or whole in FUNCTIONS):
            return blank(known)
        if is_argument(receiver) or (tensor := shape_of(receiver)) is None:
            return blank(known)
        given = Arguments([receiver, *call.positional], call.named, call.exact)
        result = self._result(whole, given, call.site, known)
        if not is_in_place:
            return result
        if name in _RESHAPING or name[:-1] in (
            "squeeze",
            "unsqueeze",
            "t",
            "transpose",
            "swapaxes",
            "swapdims",
        ):
            new = shape_of(result) if self.is_sure and name not in _RESHAPING else None
            tensor.become(new or Shape.unknown(tensor.dtype))
        return receiver

    def initialised(self, module: Object, call: Call) -> None:
        name = module.torch_classes[0]
        self.machine.modules_built += 1
        if rule := CONSTRUCTORS.get(name):
            use = Use(self, name.rpartition(".")[2], call, call.site, module)
            if (found := self.attempt(rule, use)) is not None:
                self.made[module.arguments] = module
                own = {key: as_value(value) for key, value in found.items()}
                members = module.members
                self.machine.fill(members, Table.of(module.state.attributes | own, members.exact))

    def layer(self, module: Object, call: Call, known: Value, method: str = "") -> Value:
        name = module.torch_classes[0]
        rule = LAYERS.get(f"{name}.{method}" if method else name)
        if is_given_by_torch(call.get(0, "input")) and "weight" in module.members.entries:
            rule = _refuse_tuple
        found = rule and self.attempt(
            rule, Use(self, name.rpartition(".")[2], call, call.site, module)
        )
        return blank(known) if found is None else as_value(found)

    def unfollowed(self, callee: Value, call: Call, known: Value) -> Value:
        if isinstance(callee, Object) and callee.torch_classes[1:]:
            return self.layer(callee, call, known)
        return blank(known)

    def operator(self, node: tree.Node, op: str, operands: Sequence[Value], known: Value) -> Value:
        if Tracked not in map(type, operands):
            return known
        if all(map(numbers.is_number, operands)):
            is_arithmetic = op in _OPERATORS and op not in ("==", "!=", "<", "<=", ">", ">=")
            return numbers.arithmetic(op, operands, known) if is_arithmetic else known
        name = (_OPERATORS if operands[1:] else _UNARY).get(op)
        if not any(is_tensor(v) or getattr(getattr(v, "facts", 0), "tensor", 0) for v in operands):
            is_input = all(numbers.is_number(v) or source_of(v) == "input" for v in operands)
            return opened("input" if is_input else "unknown")
        given = Arguments([*operands])
        return self._result(f"torch.Tensor.__{name}__", given, self.machine.site(node), TENSOR)

    def augmented(self, node: tree.AugAssign, old: Tracked, change: Value, known: Value) -> Value:
        if f"torch.Tensor.__i{_OPERATORS.get(node.op)}__" in FUNCTIONS and is_tensor(old):
            name, site = f"torch.Tensor.__i{_OPERATORS[node.op]}__", self.machine.site(node)
            self._result(name, Arguments([old, change]), site, known)
            return old
        return self.operator(node, node.op, (old, change), known)

    def any_of(self, node: tree.Node, values: Sequence[Value]) -> Value:
        return blank(ANY)

    def duplicated(self, value: Value) -> Value:
        facts = getattr(value, "facts", None)
        if isinstance(facts, Shape):
            return as_value(Shape(facts.sizes, facts.dtype, facts.lead, role=facts.role))
        return value


def _refuse_tuple(use: Use) -> Result:
    hint = "take the part that you want, as in `output, _ = self.lstm(x)`"
    use.refuse("{it} takes a tensor, but gets a tuple of {}", len(use(0, "input").items), hint=hint)
