"""Calls whose source is not read: of Python, of torch, and of einops and its like."""

from collections.abc import Callable
from functools import partial, reduce

from nncheck.analysis.domains.inference import demands
from nncheck.analysis.domains.inference.demands import demand
from nncheck.analysis.domains.inference.slots import (
    ARRAY,
    NUMBER,
    OPERAND,
    SIZE,
    slots_of,
)
from nncheck.analysis.domains.inference.terms import cases, full_type, packed, things_in
from nncheck.analysis.domains.inference.uses import Uses
from nncheck.analysis.models import tensors
from nncheck.analysis.models.table import UNMODELLED, registered_in
from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import Class
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.heap import samples
from nncheck.analysis.python.kinds import NUMBERS, is_constant, is_inert, is_tensor
from nncheck.analysis.python.values import (
    NOTHING,
    Items,
    Kind,
    Object,
    Table,
    Tracked,
    Value,
    either,
    options,
)
from nncheck.facts import library
from nncheck.facts.script_types import DEVICE, DICT, DTYPE, LIST, TUPLE
from nncheck.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    STR,
    TENSOR,
    Instance,
    TupleType,
    Type,
    alternatives,
)

_Model = Callable[[Uses, str, Call], Value]
_TABLE: dict[str, _Model] = {}
_models = partial(registered_in, _TABLE)
_TENSORS = container(LIST, TENSOR)
_RESULTS: dict[str, Type] = {
    **dict.fromkeys(("torch.jit.is_scripting", "torch.jit.is_tracing", "builtins.hasattr"), BOOL),
    **dict.fromkeys(("torch.compiler.is_compiling", "torch.onnx.is_in_onnx_export"), BOOL),
    **dict.fromkeys(("random.random", "random.uniform"), FLOAT),
    **dict.fromkeys(("random.randint", "random.randrange"), INT),
    **dict.fromkeys(("torch.BoolTensor", "torch.IntTensor", "torch.ByteTensor"), TENSOR),
    **dict.fromkeys(("torch.autograd.Variable", "torch.nn.utils.rnn.pad_sequence"), TENSOR),
    "torch.nn.functional.gaussian_nll_loss": TENSOR,
    "torch.autograd.grad": container(TUPLE, TENSOR),
    "torch.get_default_dtype": DTYPE,
    "torch.Size": SIZE,
    "builtins.locals": container(DICT, STR, ANY),
    "einops.pack": TupleType((TENSOR, container(LIST, SIZE))),
    "einops.unpack": _TENSORS,
}
CONSTANTS: dict[str, Type] = dict.fromkeys(("pi", "e", "inf", "nan", "tau"), FLOAT)
_WANTED: dict[str, Type] = {
    "torch.nn.Parameter": TENSOR,
    "torch.nn.Buffer": TENSOR,
    "torch.from_numpy": Instance("numpy.ndarray"),
    "einops.unpack": TENSOR,
}
_RATES = "eps", "lr", "momentum", "weight_decay"
_SIZES = {"_single": 1, "_pair": 2, "_triple": 3, "_quadruple": 4}


def call_external(machine: Uses, name: str, call: Call) -> Value:
    """UNMODELLED where the general models are good enough."""
    last = name.rpartition(".")[2]
    demand(call.get(0, ""), _WANTED.get(name, ANY))
    for key in _RATES if name.startswith("torch.optim.") else ():
        demand(call.named.get(key), FLOAT)
    if name in _RESULTS:
        return machine.opened_type(_RESULTS[name])
    if model := _TABLE.get(name) or _TABLE.get(f"{name.partition('.')[0]}.*"):
        return model(machine, last, call)
    if last in _SIZES and name.startswith("torch."):
        return _spread(machine, _SIZES[last], call)
    if name.startswith("torch.") and library.kind(name) == "function":
        demands.of_call(name, library.signatures(name), call)
        if name not in _MODELLED:
            return machine.for_each_case(last, call, partial(tensors.function, name))
    return UNMODELLED


_MODELLED = frozenset({
    "torch.is_tensor", "torch.jit.annotate", "torch.jit._unwrap_optional", "torch.jit.isinstance",
})  # fmt: skip


def _spread(machine: Uses, count: int, call: Call) -> Value:
    value, slots = call.get(0, "x"), [*slots_of(call.get(0, "x"))]
    for slot in slots:
        slot.spread = count
        slot.case(container(TUPLE))

    def spread(case: Value) -> Value:
        is_one = full_type(case) in (*NUMBERS, ANY)
        return Items("tuple", [case] * count) if is_one else machine.items(case, call.node)

    return machine.over(value, spread)


@_models("einops", "rearrange repeat reduce einsum")
@_models("einx", "*")
def _of_arrays(machine: Uses, name: str, call: Call) -> Value:
    arrays = [each for each in call.positional if full_type(each) != STR]
    patterns = [each for each in call.positional if isinstance(each, str)]
    for each in arrays[:1] if name in ("rearrange", "repeat", "reduce") else ():
        demand(each, ARRAY if type(each) is not Items else _TENSORS)
    for each in arrays if name in ("einsum", "dot") else ():
        demand(each, ARRAY)
    for key, size in call.named.items():
        demand(size, INT if name in ("rearrange", "repeat", "reduce") and key != "pattern" else ANY)
    if any(getattr(full_type(each), "name", "") == "numpy.ndarray" for each in arrays):
        return ANY
    count = max((each.partition("->")[2].count(",") + 1 for each in patterns), default=1)
    is_query = name.startswith(("solve", "matches", "check"))
    return ANY if is_query else TENSOR if count == 1 else Items("tuple", [TENSOR] * count)


@_models("math", "*")
def _of_math(machine: Uses, name: str, call: Call) -> Value:
    if name == "prod":
        return _total(machine, name, call)
    for value in call.values:
        demand(value, INT if name in ("gcd", "isqrt", "comb", "factorial") else NUMBER)
    if all(map(is_constant, call.values)):
        return UNMODELLED
    is_whole = name in ("ceil", "floor", "gcd", "isqrt", "comb", "factorial", "trunc", "lcm")
    return INT if is_whole else BOOL if name.startswith("is") else FLOAT


@_models("builtins", "range")
def _range(machine: Uses, _: str, call: Call) -> Value:
    for value in call.values:
        demand(value, INT)
    return UNMODELLED


@_models("builtins", "int round")
def _rounded(machine: Uses, name: str, call: Call) -> Value:
    for slot in slots_of(call.get(0, "")):
        slot.is_fractional |= slot.parent is not None
        slot.demands.update([NUMBER] * (slot.parent is not None))
    return UNMODELLED if all(map(is_constant, call.values)) else FLOAT if call.values[1:] else INT


@_models("builtins", "min max abs")
def _extreme(machine: Uses, name: str, call: Call) -> Value:
    if "key" in call.named or all(map(is_constant, call.values)):
        return UNMODELLED
    is_among = name == "abs" or call.positional[1:]
    values = call.positional if is_among else machine.items(call.get(0, ""), call.node).values
    for value in values:
        demand(value, OPERAND)
    return packed((*(values or [ANY]), call.named.get("default", NOTHING)))


@_models("builtins", "sum")
def _total(machine: Uses, name: str, call: Call) -> Value:
    """Of tensors it is a tensor, as there is taken to be at least one."""
    items = machine.items(call.get(0, ""), call.node)
    item = machine.domain.any_of(call.node, items.values)
    return machine.binary(call.node, call.get(1, "start", 0), "+", item)


@_models("functools", "reduce")
def _reduce(machine: Uses, _: str, call: Call) -> Value:
    item = machine.domain.any_of(call.node, machine.items(call.get(1, ""), call.node).values)

    def step(total: Value, _: int) -> Value:
        return packed((total, machine.call(call.get(0, ""), Call([total, item], site=call.site))))

    return reduce(step, range(2), call.get(2, "", item))


@_models("builtins", "map filter")
def _applied(machine: Uses, name: str, call: Call) -> Value:
    function, *sources = call.positional or [ANY]
    rows = _zipped(machine, "zip", call.with_positional(*sources))
    if not isinstance(rows, Items):
        return ANY
    listed = [row.values for row in rows.values if isinstance(row, Items)]
    if name == "map":
        made = [machine.call(function, Call(list(row), site=call.site)) for row in listed]
        return Items("iterator", made, rows.exact)

    def passes(case: Value) -> bool:
        given = Call([case], site=call.site)
        return (
            machine.decided(case if function is None else machine.call(function, given))
            is not False
        )

    return samples("iterator", [case for row in listed for case in cases(row[0]) if passes(case)])


@_models("builtins", "zip enumerate")
def _zipped(machine: Uses, name: str, call: Call) -> Value:
    if not (call.exact and call.positional):
        return ANY
    given = call.positional[: 1 if name == "enumerate" else None]
    sources = [machine.items(each, call.node) for each in given]
    lengths = [len(each.values) for each in sources if each.exact]
    if name == "enumerate":
        is_counted = lengths and len(call.values) == 1
        sources.insert(
            0, Items("list", [*range(lengths[0])]) if is_counted else samples("list", [INT])
        )
    some = [machine.domain.any_of(call.node, each.values) for each in sources]
    rows: list[Value] = [
        Items(
            "tuple", [s.values[n] if s.exact else one for s, one in zip(sources, some, strict=True)]
        )
        for n in range(min(lengths, default=1))
    ]
    return Items("iterator", rows, bool(lengths))


@_models("builtins", "list tuple sorted reversed iter")
@_models("tqdm", "*")
def _collected(machine: Uses, name: str, call: Call) -> Value:
    if not call.values:
        return UNMODELLED
    if name == "trange":
        return samples("iterator", [INT])
    kinds: dict[str, Kind] = {"tuple": "tuple", "list": "list", "sorted": "list"}

    def collected(case: Value) -> Value:
        items = machine.items(case, call.node)
        values = items.values[:: -1 if name == "reversed" else 1]
        is_exact = items.exact and name != "sorted"
        return machine.make(call.node, Items(kinds.get(name, "iterator"), values, is_exact))

    return machine.over(call.get(0, "iterable"), collected)


@_models("builtins", "next")
def _next(machine: Uses, _: str, call: Call) -> Value:
    items = machine.items(call.get(0, ""), call.node)
    return packed((*(items.values or [ANY]), *call.positional[1:]))


@_models("builtins", "len")
def _length(machine: Uses, _: str, call: Call) -> Value:
    return UNMODELLED if type(call.get(0, "")) is Items else INT


@_models("itertools", "chain")
def _chained(machine: Uses, _: str, call: Call) -> Value:
    sources = [machine.items(each, call.node) for each in (*call.positional, *options(call.rest))]
    values = [each for source in sources for each in source.values or [ANY] * (not source.exact)]
    return Items("iterator", values, call.exact and all(each.exact for each in sources))


@_models("builtins", "getattr")
def _attribute(machine: Uses, _: str, call: Call) -> Value:
    owner, name = call.get(0, ""), call.get(1, "")
    if isinstance(name, str):
        is_probe = call.positional[2:] and type(owner) is Tracked and not owner.facts.things
        found = ANY if is_probe else machine.attribute(owner, name, call.node)
    else:
        members = owner.state.members if isinstance(owner, Object) else Table({})
        found = ANY if members.rest is NOTHING else members.rest
    return either((found, *call.positional[2:]))


@_models("builtins", "callable")
@_models("inspect", "isfunction isclass")
def _is_function(machine: Uses, name: str, call: Call) -> Value:
    value = call.get(0, "")
    kinds = alternatives(full_type(value))
    is_data = all(is_inert(e) or is_tensor(e) or getattr(e, "name", TUPLE) in _DATA for e in kinds)
    if is_data and ANY not in kinds and not any(things_in(value)):
        return False
    return UNMODELLED if name == "callable" else BOOL


_DATA = (LIST, TUPLE, SIZE.name, "builtins.dict")


@_models("copy", "copy deepcopy")
def _copy(machine: Uses, _: str, call: Call) -> Value:
    return value if type(value := call.get(0, "x")) is Tracked else machine.copied(value)


@_models("torch.utils.checkpoint", "checkpoint_sequential")
def _checkpointed(machine: Uses, _: str, call: Call) -> Value:
    return machine.call(call.get(0, "functions"), call.with_positional(call.get(2, "input")))


@_models("torch.autograd.Function", "apply")
def _apply(machine: Uses, _: str, call: Call) -> Value:
    cls, *inputs = call.positional or [ANY]
    if not isinstance(cls, Class):
        return ANY
    given = [ANY] * (cls.member("setup_context") is None) + inputs
    return machine.call(machine.value_of(cls.member("forward")), call.with_positional(*given))


@_models("typing", "cast")
def _cast(machine: Uses, _: str, call: Call) -> Value:
    return call.get(1, "val")


@_models("torch", "device")
def _device(machine: Uses, _: str, call: Call) -> Value:
    return DEVICE


def of_table(machine: Uses, table: Table, name: str, call: Call) -> Value:
    """The methods of a dict whose keys may be unknown."""
    if name in ("get", "pop") and not (table.exact and is_constant(call.get(0, ""))):
        missing = call.get(1, "default", None if name == "get" else NOTHING)
        return either((machine.item(table, call.get(0, ""), call.node), missing))
    if name in ("keys", "values", "items") and not table.exact:
        keys = machine.domain.any_of(call.node, machine.items(table, call.node).values)
        values = machine.item(table, ANY, call.node)
        pair = Items("tuple", [keys, values])
        return samples("iterator", [{"keys": keys, "values": values}.get(name, pair)])
    return UNMODELLED
