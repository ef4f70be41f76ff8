"""The types of what torch's functions and the methods of tensors give in Python."""

from functools import cache

from nncheck.analysis.index.matching import Mismatch, match_call
from nncheck.analysis.names.annotations import container
from nncheck.analysis.python import operations
from nncheck.analysis.python.kinds import as_items, is_tensor
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Member,
    Value,
    either,
    known_of,
    type_of,
)
from nncheck.facts import library
from nncheck.facts.operators import Schema, schemas
from nncheck.facts.script_types import DEVICE, DTYPE, LIST, TUPLE, held
from nncheck.types import ANY, BOOL, FLOAT, INT, NONE, STR, TENSOR, Instance, TupleType, Type, union

NO_GRAD, ENABLE_GRAD = Instance("torch.no_grad"), Instance("torch.enable_grad")
PARAMETER = Instance("torch.nn.Parameter", (), frozenset({TENSOR.name}))
_SIZE = container(TUPLE, INT)
_TENSOR_ATTRIBUTES: dict[str, Type] = {"shape": _SIZE, "dtype": DTYPE, "layout": ANY, "grad": ANY}
_CASTS = ("float", "double", "half", "bfloat16", "long", "int", "short", "byte", "bool", "cuda")
_RESULTS: dict[str, Type] = {
    "torch.nn.Parameter": PARAMETER,
    "torch.device": DEVICE,
    "torch.Size": _SIZE,
    **dict.fromkeys(("torch.Tensor", "torch.FloatTensor", "torch.LongTensor"), TENSOR),
    **dict.fromkeys(("torch.from_numpy", "torch.nn.Buffer"), TENSOR),
    **dict.fromkeys(("math.ceil", "math.floor", "math.gcd"), INT),
    **dict.fromkeys(("math.sqrt", "math.log", "math.log2", "math.exp", "math.pow"), FLOAT),
}
_TUPLE_SIZES = {"_single": 1, "_pair": 2, "_triple": 3, "_quadruple": 4}


def function(name: str, given: Arguments) -> Value:
    last, first = name.rpartition(".")[2], known_of(given.get(0, "input"))
    if name in _RESULTS:
        return _RESULTS[name]
    if name == "torch.jit.is_scripting":
        return False
    if last in _TUPLE_SIZES:
        if type_of(first) in (INT, FLOAT):
            return Items("tuple", [first] * _TUPLE_SIZES[last])
        return Items("tuple", list(as_items(first).values), as_items(first).exact)
    if library.kind(name) != "function" or name.startswith("math."):
        return ANY
    return result(library.signatures(name), given, None)


def attribute(name: str) -> Value:
    return _TENSOR_ATTRIBUTES.get(name) or library.tensor_attribute(name) or Member(TENSOR, name)


def method(name: str, given: Arguments) -> Value:
    if name in _CASTS:
        return TENSOR
    if name == "item":
        return union((BOOL, INT, FLOAT))
    return result(schemas(f"aten::{name}"), given, TENSOR)


def result(signatures: library.Signatures, given: Arguments, receiver: Type | None) -> Value:
    if isinstance(signatures, library.Choice):
        flag = given.get(signatures.position, signatures.flag, False)
        truth = operations.truth(flag)
        if truth is None and flag != BOOL:
            return ANY
        arms = [signatures.if_true] * (truth is not False) + [signatures.if_false] * (not truth)
        return either(result(arm, given, receiver) for arm in arms)
    overloads, sole_result = _tensor_overloads(signatures)
    if sole_result is not None:
        return sole_result
    if not overloads or not given.exact:
        return ANY
    positional = tuple(map(_argument_type, given.positional))
    named = tuple((name, _argument_type(value)) for name, value in given.named.items())
    found = match_call(overloads, positional, named, receiver)
    return ANY if isinstance(found, Mismatch) else _in_python(found)


@cache
def _tensor_overloads(overloads: tuple[Schema, ...]) -> tuple[tuple[Schema, ...], Type | None]:
    """Those that Python has too, and their result if they all agree on it."""
    kept = tuple(
        schema
        for schema in overloads
        if "Tensor" in repr([item.type for item in schema.arguments[:2] + schema.results])
    )
    results = {_in_python(schema.result) for schema in kept}
    return kept, results.pop() if len(results) == 1 else None


def _argument_type(value: Value) -> Type:
    type_ = type_of(value)
    if is_tensor(type_):
        return TENSOR
    return type_ if type_ in (INT, FLOAT, BOOL, STR, NONE) else ANY


def _in_python(result: Type) -> Type:
    if isinstance(result, TupleType):
        return TupleType(tuple(map(_in_python, result.items)))
    if held(result, LIST) in ((TENSOR,), (INT,)):
        return container(TUPLE, *held(result, LIST))
    return result if result in (TENSOR, INT, FLOAT, BOOL) else ANY
