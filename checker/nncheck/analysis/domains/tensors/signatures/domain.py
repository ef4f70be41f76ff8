"""The domain of sizes, with no dtype or argument taken for granted."""

from collections.abc import Sequence

from nncheck.analysis.domains.tensors import numbers
from nncheck.analysis.domains.tensors.domain import Tensors
from nncheck.analysis.domains.tensors.opens import (
    Number,
    Open,
    as_value,
    blank,
    is_argument,
    shape_of,
)
from nncheck.analysis.domains.tensors.shapes import Shape, is_complex, is_floating
from nncheck.analysis.domains.tensors.sizes import unknown
from nncheck.analysis.domains.tensors.use import RefusedError, Use
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.values import Arguments, Object, Tracked, Value, type_of
from nncheck.source import tree
from nncheck.types import ANY, FLOAT, INT

FLOATING = "float32"
"""It stands for all floating-point dtypes, since a caller may convert a module."""


class ImpossibleError(Exception):
    """No call that has made these choices returns."""


class Certain(Tensors):
    numbers: set[Open]
    """The arguments whose default or type shows that they are no tensors."""

    def report(self, use: Use, refusal: RefusedError, is_certain: bool) -> None:
        if is_certain and self.is_sure:
            raise ImpossibleError

    def are_apart(self, *_: object) -> bool:
        return False

    def initialised(self, module: Object, call: Call) -> None:
        super().initialised(module, call)
        asked = Use(self, "", call, call.site)(None, "dtype", None).dtype()
        for value in module.members.entries.values():
            tensor = getattr(value, "facts", None)
            if isinstance(tensor, Shape) and tensor.role and tensor.dtype is None:
                tensor.dtype = asked if is_complex(asked) else FLOATING

    def function(self, name: str, call: Call, known: Value) -> Value:
        result = super().function(name, call, known)
        if name in ("torch.nn.Parameter", "torch.nn.Buffer"):
            made, data = shape_of(result), shape_of(call.get(0, "data", None))
            if made and data and is_floating(data.dtype):
                made.dtype = data.dtype
        return result

    def layer(self, module: Object, call: Call, known: Value, method: str = "") -> Value:
        """One with weights gives their dtype, and a norm floating-point numbers."""
        result = super().layer(module, call, known, method)
        tensor = getattr(result, "facts", None)
        if isinstance(tensor, Shape) and tensor.dtype is None:
            weights = getattr(module.members.entries.get("weight"), "facts", None)
            usual = FLOATING if "Norm" in module.torch_classes[0] else None
            return as_value(tensor.cast(weights.dtype if isinstance(weights, Shape) else usual))
        return result

    def operator(self, node: tree.Node, op: str, operands: Sequence[Value], known: Value) -> Value:
        result = super().operator(node, op, operands, known)
        if op == "**" and result is ANY and all(map(numbers.is_number, operands)):
            is_float = any(type_of(each) == FLOAT for each in operands)
            return Tracked(FLOAT if is_float else INT, Number(unknown()))
        return result

    def _result(self, name: str, given: Arguments, site: Site, known: Value) -> Value:
        if name.endswith("__") and not name.endswith("item__"):
            given = Arguments(
                [blank(ANY) if self._may_be_tensor(v) else v for v in given.positional]
            )
        return super()._result(name, given, site, known)

    def _may_be_tensor(self, value: Value) -> bool:
        facts = getattr(value, "facts", None)
        is_free = isinstance(facts, Open) and facts.size is None and facts not in self.numbers
        return is_free and is_argument(value)

    def sequence(self, owner: Value, node: tree.Node, length: int | None = None) -> Value:
        return super().sequence(owner, node, length) if self.is_sure else owner
