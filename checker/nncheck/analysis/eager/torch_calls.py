"""What torch's functions, tensors and modules give in Python."""

from functools import cache
from typing import TYPE_CHECKING

from nncheck.analysis.index.matching import Mismatch, match_call
from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python import operations
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Member,
    Object,
    Table,
    Value,
    as_items,
    children,
    either,
    is_container,
    type_of,
)
from nncheck.facts import library
from nncheck.facts.operators import Schema, schemas
from nncheck.facts.script_types import DEVICE, DTYPE, LIST, TUPLE, held
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, NONE, STR, TENSOR, Instance, TupleType, Type, union

if TYPE_CHECKING:
    from nncheck.analysis.eager.interpreter import Interpreter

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
_RETURNS_SELF = ("eval", "train", "to", "cpu", "cuda", "float", "double", "half", "requires_grad_")


def function(name: str, given: Arguments) -> Value:
    last, first = name.rpartition(".")[2], given.get(0, "input")
    if name in _RESULTS:
        return _RESULTS[name]
    if name == "torch.jit.is_scripting":
        return False
    if name == "torch.jit.annotate":
        return given.get(1, "the_value")
    if name == "torch.is_tensor":
        return BOOL if type_of(first) is ANY else operations.is_tensor(first) or BOOL
    if last in _TUPLE_SIZES:
        if type_of(first) in (INT, FLOAT):
            return Items("tuple", [first] * _TUPLE_SIZES[last])
        return Items("tuple", list(as_items(first).values), as_items(first).exact)
    if library.kind(name) != "function" or name.startswith("math."):
        return ANY
    return _result(library.signatures(name), given, None)


def tensor_attribute(name: str) -> Value:
    return _TENSOR_ATTRIBUTES.get(name) or library.tensor_attribute(name) or Member(TENSOR, name)


def tensor_method(name: str, given: Arguments) -> Value:
    if name in _CASTS:
        return TENSOR
    if name == "item":
        return union((BOOL, INT, FLOAT))
    return _result(schemas(f"aten::{name}"), given, TENSOR)


def layer_attribute(owner: Object, name: str) -> Value:
    """An attribute that one of torch's constructors sets."""
    if name == "training":
        return BOOL
    layer = owner.torch_classes and library.layer(owner.torch_classes[0])
    found = layer.attributes.get(name, ANY) if layer else ANY
    return found if found in (TENSOR, INT, BOOL, STR) else ANY


def module_method(
    interpreter: "Interpreter", receiver: Object, dotted: str, given: Arguments, site: Site
) -> Value:
    """A call of a method that torch defines, such as "torch.nn.Module.register_buffer"."""
    name = dotted.rpartition(".")[2]
    match name:
        case "__init__":
            _initialise(interpreter, receiver, given, site)
        case "forward":
            return _forward(interpreter, receiver, given, site)
        case "register_buffer" | "register_parameter" | "add_module" | "register_module":
            key = given.get(0, "name")
            value = given.get(1, {"buffer": "tensor", "parameter": "param"}.get(name[9:], "module"))
            is_tensor = (
                value is ANY and not name.endswith("module") and interpreter.guess is not None
            )
            interpreter.add_child(receiver, key, TENSOR if is_tensor else value, site)
            if name == "register_buffer" and isinstance(key, str):
                receiver.state.buffers.add(key)
        case "register_forward_hook" | "register_forward_pre_hook":
            receiver.state.hooks.append(("pre" in name, given.get(0, "hook"), site))
        case "append" | "insert":
            added = given.get(name == "insert", "module")
            interpreter.extend(receiver, Items("list", [added], name == "append"), site)
        case "extend" | "update":
            _fill(interpreter, receiver, given.get(0, "modules"), site)
        case "keys" | "values" | "items" | "children" | "named_children" if is_container(receiver):
            rows = [Items("tuple", [STR, child]) for child in children(receiver).values()]
            is_paired = name in ("items", "named_children")
            listed = [row if is_paired else row.values[name != "keys"] for row in rows]
            return Items("list", listed, receiver.state.exact)
        case "__setattr__" | "pop":
            operations.disturb(receiver)
    return receiver if name in _RETURNS_SELF else ANY


def _initialise(interpreter: "Interpreter", made: Object, given: Arguments, site: Site) -> None:
    cls = made.torch_classes[0]
    if cls == "torch.nn.Sequential" and not isinstance(given.get(0, "", None), Table):
        interpreter.extend(made, Items("list", given.positional, given.exact), site)
    elif is_container(made):
        source = given.get(0, "modules", next(iter(given.named.values()), None))
        if source is not None:
            _fill(interpreter, made, source, site)
    elif layer := library.layer(cls):
        by_position = dict(zip(layer.parameters, given.positional, strict=False))
        unseen = {} if given.exact else dict.fromkeys(layer.parameters, ANY)
        made.state.layer_arguments = unseen | by_position | given.named


def _fill(interpreter: "Interpreter", owner: Object, source: Value, site: Site) -> None:
    if not isinstance(source, Table) and library.DICT_CONTAINERS.isdisjoint(owner.torch_classes):
        interpreter.extend(owner, as_items(source), site)
        return
    table = Table({})
    operations.update(table, source)
    for key, value in table.entries.items():
        interpreter.add_child(owner, key, value, site)
    owner.state.exact &= table.exact


def _forward(interpreter: "Interpreter", module: Object, given: Arguments, site: Site) -> Value:
    cls, value = module.torch_classes[0], given.get(0, "input")
    module.state.was_called = True
    if cls == "torch.nn.Identity":
        return value
    if cls == "torch.nn.Sequential":
        elsewhere = Site(site.scope, tree.Node(site.node.start, site.node.end))
        for child in list(children(module).values()):
            value = interpreter.call(child, Arguments([value]), elsewhere)
        return value if module.state.exact or value == TENSOR else ANY
    layer = library.layer(cls)
    if layer is None or "forward" not in layer.methods:
        return ANY
    flag = operations.truth(module.state.layer_arguments.get("return_indices", False))
    tables = [layer.methods] * (flag is not True) + [layer.methods_with_indices] * (
        flag is not False
    )
    return either(_result(table.get("forward", ()), given, None) for table in tables)


def _result(signatures: library.Signatures, given: Arguments, receiver: Type | None) -> Value:
    if isinstance(signatures, library.Choice):
        flag = given.get(signatures.position, signatures.flag, False)
        truth = operations.truth(flag)
        if truth is None and flag != BOOL:
            return ANY
        arms = [signatures.if_true] * (truth is not False) + [signatures.if_false] * (not truth)
        return either(_result(arm, given, receiver) for arm in arms)
    overloads, sole_result = _tensor_overloads(signatures)
    if sole_result is not None:
        return sole_result
    if not overloads or not given.exact:
        return ANY
    positional = tuple(map(_argument_type, given.positional))
    named = tuple((name, _argument_type(value)) for name, value in given.named.items())
    result = match_call(overloads, positional, named, receiver)
    return ANY if isinstance(result, Mismatch) else _in_python(result)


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
    if operations.is_tensor(type_):
        return TENSOR
    return type_ if type_ in (INT, FLOAT, BOOL, STR, NONE) else ANY


def _in_python(result: Type) -> Type:
    if isinstance(result, TupleType):
        return TupleType(tuple(map(_in_python, result.items)))
    if held(result, LIST) in ((TENSOR,), (INT,)):
        return container(TUPLE, *held(result, LIST))
    return result if result in (TENSOR, INT, FLOAT, BOOL) else ANY
