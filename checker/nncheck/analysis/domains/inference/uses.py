"""Operators, attributes and methods: their results, and what they ask of a parameter."""

from collections.abc import Callable, Sequence

from nncheck.analysis.domains.inference import demands
from nncheck.analysis.domains.inference.demands import converts_arrays, demand
from nncheck.analysis.domains.inference.narrowing import Narrowing
from nncheck.analysis.domains.inference.slots import (
    ARRAY,
    OPERAND,
    SIZE,
    Arithmetic,
    slots_of,
    standing_for,
)
from nncheck.analysis.domains.inference.terms import cases, full_type, packed
from nncheck.analysis.models import tensors
from nncheck.analysis.names.annotations import container
from nncheck.analysis.python import operations
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import NUMBERS, is_constant, is_sequence, is_tensor
from nncheck.analysis.python.values import (
    Items,
    Object,
    Table,
    Tracked,
    Value,
    either,
    known_of,
    type_of,
)
from nncheck.facts import library, parameters
from nncheck.facts.operators import schemas
from nncheck.facts.script_types import LIST, TUPLE, optional
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, STR, TENSOR, Instance, TupleType, Type

_OF_TENSORS = frozenset(library.members(TENSOR.name))
_OF_TEXTS = frozenset(dir(str)) - {*dir(list), *dir(bytes)} | {"endswith", "lower", "startswith"}
_TEXT_RESULTS: dict[str, Type] = {
    **dict.fromkeys(("startswith", "endswith", "isdigit"), BOOL),
    **dict.fromkeys(("lower", "upper", "strip", "replace", "format", "join"), STR),
    **dict.fromkeys(("split", "rsplit"), container(LIST, STR)),
}
_ATTRIBUTES: dict[str, Type] = {"shape": SIZE, "grad": optional(TENSOR)}
_METHODS: dict[str, Type] = {
    **dict.fromkeys(("new", "new_tensor", "type", "char", "cfloat", "as_subclass"), TENSOR),
    **dict.fromkeys(("nelement", "ndimension", "data_ptr"), INT),
    "item": FLOAT,
    "numpy": Instance("numpy.ndarray"),
}
_ARRAY_LIBRARIES = frozenset({"numpy", "scipy", "pandas", "jax", "tensorflow", "cv2"})
_ORDERINGS = ("<", "<=", ">", ">=")
_MOST_PAIRS = 12


class Uses(Narrowing):
    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        if is_constant(left) and is_constant(right):
            return super().binary(node, left, op, right)
        lefts, rights = ([c for c in cases(v) if c is not None] for v in (left, right))
        if len(lefts) * len(rights) not in range(1, _MOST_PAIRS):
            return ANY
        return either(self._of_pair(node, one, op, other) for one in lefts for other in rights)

    def _of_pair(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        if SIZE in (known_of(left), known_of(right)):
            left, right = (self.items(v, node) if known_of(v) == SIZE else v for v in (left, right))
        for listed, other in ((left, right), (right, left)):
            if is_sequence(listed) or type_of(listed) == STR:
                if op == "*":
                    demand(other, INT)
                    _note_spread(listed, other)
                elif op == "+" and type_of(listed) == STR:
                    demand(other, STR)
                elif op == "+" and not is_tensor(other):
                    for slot in (*slots_of(left), *slots_of(right)):
                        slot.is_joined = True
                    return self.combined(left, op, right, node)
                return super().binary(node, left, op, right)
        if isinstance(left, Table | Object):
            return super().binary(node, left, op, right)
        kinds = type_of(left), type_of(right)
        known = operations.binary(left, op, right)
        known = TENSOR if op == "@" and self._has_only_tensors else known
        known = INT if op == "**" and known is ANY and kinds == (INT, INT) else known
        results = []
        for value, other_kind in zip((left, right), kinds[::-1], strict=True):
            demand(value, ARRAY if op == "@" else ANY if op in "&|^" else OPERAND)
            kind = _arithmetic(op, other_kind)
            for slot in slots_of(value):
                slot.is_fractional |= op in ("*", "/", "+", "-", "**") and (
                    is_tensor(other_kind) or (other_kind is ANY and not self.building)
                )
                slot.is_counted |= op in ("//", "%")
                results += [slot.result(kind)] if kind and known is not TENSOR else []
        return standing_for(type_of(known), *results) if results else known

    def _UnaryOp(self, node: tree.UnaryOp) -> Value:
        if node.op == "not":
            return super()._UnaryOp(node)
        operand = self.evaluate(node.operand)
        if node.op == "~":
            demand(operand, ARRAY)
            return TENSOR if full_type(operand) not in NUMBERS and self._has_only_tensors else ANY
        return self.binary(node, 0, node.op, operand)

    def compared(self, node: tree.Compare, left: Value, op: str, right: Value) -> Value:
        for value, other in ((left, right), (right, left)) if op in _ORDERINGS else ():
            demand(value, OPERAND)
            for slot in slots_of(value):
                slot.is_fractional |= type_of(other) == FLOAT or is_tensor(other)
        return super().compared(node, left, op, right)

    def _augment(self, node: tree.AugAssign) -> None:
        if not isinstance(node.target, tree.Subscript):
            old = self.evaluate(node.target)
            if not any(isinstance(case, Items | Table | Object) for case in cases(old)):
                new = self.binary(node, old, node.op, self.evaluate(node.value))
                self.assign(node.target, new)
                return
        super()._augment(node)

    def subscript(self, node: tree.Subscript, owner: Value, indices: Sequence[Value]) -> Value:
        is_slice = isinstance(node.index, tree.Slice)
        for each in indices:
            demand(each, optional(INT) if is_slice else ANY)
            for bound in getattr(getattr(each, "arguments", None), "positional", ()):
                demand(bound, optional(INT))
        is_of_array = isinstance(node.index, tree.Tuple | tree.Special) or indices == [None]
        if is_of_array and any(
            type(i) in (tree.Slice, tree.Special) or is_none(i) for i in node.indices
        ):
            demand(owner, ARRAY)
            if full_type(owner) is ANY and self._has_only_tensors:
                return TENSOR
        return super().subscript(node, owner, indices)

    @property
    def _has_only_tensors(self) -> bool:
        """Whether what looks like an array in this file is a tensor."""
        scope = self.frame.scope
        return scope.module.packages.isdisjoint(_ARRAY_LIBRARIES) and not converts_arrays(scope)

    def is_taken_for_tensor(self, owner: Value, name: str) -> bool:
        """For a value that is asked for an attribute. Notes what that says of its parameters."""
        known = known_of(owner)
        is_shared = name in parameters.SHARED_WITH_NUMPY
        if name not in _OF_TENSORS or name in parameters.COMMON:
            demand(owner, STR if name in _OF_TEXTS else ANY)
            for slot in slots_of(owner) if name not in _OF_TEXTS | parameters.COMMON else ():
                slot.attributes.add(name)
            return is_tensor(known)
        if name in parameters.SHARED_WITH_MODULES:
            demand(owner, ARRAY if name in ("device", "dtype") else ANY)
            return is_tensor(known) or (known is ANY and name in ("device", "dtype"))
        is_sure = not is_shared or self._has_only_tensors
        demand(owner, TENSOR if is_sure else ARRAY)
        return is_tensor(known) or (known is ANY and is_sure)

    def of_tensor(self, name: str) -> Value:
        return self.opened_type(_ATTRIBUTES.get(name) or tensors.attribute(name))

    def call_plain_method(self, receiver: Value, name: str, call: Call) -> Value | None:
        """Of a tensor or a text. None for other receivers."""
        if not self.is_taken_for_tensor(receiver, name):
            is_text = known_of(receiver) == STR or (known_of(receiver) is ANY and name in _OF_TEXTS)
            return self.opened_type(_TEXT_RESULTS.get(name, ANY)) if is_text else None
        if name in ("size", "stride"):
            demand(call.get(0, "dim"), INT)
            return INT if call.values else SIZE if name == "size" else container(TUPLE, INT)
        if name in _METHODS and (name != "type" or call.values):
            return _METHODS[name]
        demands.of_call(name, schemas(f"aten::{name}"), call, is_method=True)
        return self.for_each_case(name, call, lambda each: tensors.method(name, each))

    def for_each_case(self, name: str, call: Call, result: Callable[[Call], Value]) -> Value:
        """The result of an operator, whose overloads go by the first argument."""
        if (found := result(call)) is ANY and call.positional:
            first, *others = call.positional
            calls = [call.with_positional(c, *others) for c in cases(first) if c is not None]
            found = packed(map(result, calls)) if calls[1:] else ANY
        if isinstance(found, TupleType):  # it may have fields, such as `indices`
            results = (each.result for each in schemas(f"aten::{name}"))
            named = (t for t in results if isinstance(t, TupleType) and t.items == found.items)
            found = next(named, found)
        return self.opened_type(found)


def is_none(node: tree.Expr) -> bool:
    return isinstance(node, tree.Constant) and node.value is None


def _arithmetic(op: str, other: Type) -> Arithmetic | None:
    if op in "&|^@":
        return None
    if other in NUMBERS:
        return "fraction" if op == "/" or other == FLOAT else "whole"
    return "difference" if op == "-" else "sum"


def _note_spread(listed: Value, count: Value) -> None:
    """As in `(size,) * 2`."""
    if type(listed) is Items and type(count) is int and len(listed.values) == 1:
        for slot in slots_of(listed.values[0]) if type(listed.values[0]) is Tracked else ():
            slot.spread = count
