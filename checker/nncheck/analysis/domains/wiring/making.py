"""The facts about a tensor that is made anew, or converted."""

from dataclasses import replace

from nncheck.analysis.domains.wiring.model import Copy, Stray, Wire, wire_of
from nncheck.analysis.index.contents import index
from nncheck.analysis.names.annotations import SEQUENCE
from nncheck.analysis.names.scopes import External, Function, Scope
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import NUMBERS, as_items, is_sequence, is_tensor
from nncheck.analysis.python.values import Items, Value, known_of, options, type_of
from nncheck.facts import library, wiring
from nncheck.facts.script_types import DEVICE, DTYPE, LIST, TUPLE
from nncheck.source import tree
from nncheck.types import FLOAT, STR, Instance

_ABOUT_DEVICES = {"device", "is_cuda", "is_cpu", "cuda"}
_SEQUENCES = (LIST, TUPLE, SEQUENCE, "numpy.ndarray")


def made(name: str, call: Call) -> Wire:
    """What one of torch's factories gives."""
    data, device = call.get(0, "data"), call.named.get("device")
    device = call.get(1, "device", None) if name.endswith("_mask") else device
    is_from_data = name in wiring.FROM_DATA
    is_hidden = not call.exact and any(
        keyword.name is None for keyword in getattr(call.node, "keywords", ())
    )
    may_be_tensor = is_from_data and not (_depth(data) or type_of(data) in NUMBERS)
    is_placed = device is not None or is_hidden or "out" in call.named
    is_default = not (is_placed or may_be_tensor or _asks_for_device(call.site.scope))
    dtype = call.named.get("dtype")
    if dtype is not None:
        is_float = isinstance(dtype, External) and dtype.name in wiring.FLOATS
    else:
        is_float = name in wiring.FLOAT_FACTORIES or any(map(_has_float, call.positional))
    is_same = may_be_tensor and name != "torch.tensor" and is_tensor(data)
    is_single = is_float and name not in ("torch.from_numpy", "torch.DoubleTensor")
    own_dtype = wiring.DEFAULT_DTYPE if is_single else ""
    return Wire(
        is_given=wire_of(device).is_given,
        off_device=frozenset([Stray(call.site)] if is_default else []),
        least_rank=_rank(name, call),
        is_float=is_float and not is_hidden,
        dtype=_dtype_name(dtype) if dtype is not None or is_hidden else own_dtype,
        role="unknown" if is_same or _follows_a_model(device, call) else "plain",
        wants_grad=call.named.get("requires_grad", False) is not False,
    )


def _follows_a_model(device: Value, call: Call) -> bool:
    """Whether it is made where some weights are, which shows that those are in place already."""
    written = (k.value for k in getattr(call.node, "keywords", ()) if k.name == "device")
    return wire_of(device).is_given or "parameters" in map(tree.last_name, tree.walk(*written))


def _rank(name: str, call: Call) -> int:
    if name in wiring.FROM_DATA:
        return _depth(call.get(0, "data"))
    sizes = call.named.get("size", call.get(0, "size"))
    if name == "torch.randint":
        sizes = call.named.get("size", call.positional[-1] if call.positional else sizes)
    elif name in wiring.RANKS and name != "torch.full":
        return wiring.RANKS[name]
    if name in wiring.LEGACY and (depth := _depth(sizes)):
        return depth
    return sized_rank([sizes] if isinstance(sizes, Items) else call.positional)


def sized_rank(sizes: list[Value]) -> int:
    """The axes that sizes give, one by one or as a sequence. Unknown ones give at least one."""
    match sizes:
        case [Items(exact=True, values=values)]:
            return len(values)
    return max(len(sizes), 1)


def _depth(data: Value) -> int:
    """How deeply sequences are surely nested in it."""
    data = known_of(data)
    if isinstance(data, Items):
        return 1 + min(map(_depth, data.values), default=0)
    return int(
        all(
            is_sequence(case) or (isinstance(case, Instance) and case.name in _SEQUENCES)
            for case in options(data)
        )
    )


def _has_float(data: Value) -> bool:
    if isinstance(data, Items) or is_sequence(data):
        return any(type_of(item) == FLOAT or _has_float(item) for item in as_items(data).values)
    return type_of(data) == FLOAT


def _asks_for_device(scope: Scope) -> bool:
    """Whether code branches on a device, or sets the default one for a block."""
    if not isinstance(scope, Function):
        return False
    contents = index(scope)
    if any(map(_names_gpu, tree.walk(*contents[tree.If], *contents[tree.IfExp]))):
        return True
    asked = [*contents.tests, *(item.context for item in contents[tree.WithItem])]
    return any(
        tree.last_name(node) in _ABOUT_DEVICES and not _is_fallback(node, test)
        for test in asked
        if isinstance(test, tree.Compare | tree.Attribute | tree.Call | tree.Name)
        for node in tree.walk(*_subjects(test))
    )


def _names_gpu(node: tree.Node) -> bool:
    """Whether it is a call such as `x.cuda()` or `torch.cuda.FloatTensor(...)`."""
    match node:
        case tree.Call(func=tree.Attribute(value=owner, attr=name)):
            is_legacy = tree.last_name(owner) == "cuda" and f"torch.{name}" in wiring.LEGACY
            return name == "cuda" or is_legacy
    return False


def _subjects(test: tree.Expr) -> list[tree.Expr]:
    """Of a call, its arguments say nothing, as in `autocast(x.device.type)`."""
    return [test.func] if isinstance(test, tree.Call) else [test]


def _is_fallback(node: tree.Node, test: tree.Expr) -> bool:
    return type(node) is tree.Name and isinstance(test, tree.Compare) and test.ops[0][:2] == "is"


def converted(name: str, wire: Wire, call: Call) -> Wire:
    """What `to`, `cuda`, `float` and the like give."""
    targets = [value for key, value in call.named.items() if key in ("device", "dtype", "other")]
    targets += [value for value in call.positional if not isinstance(value, bool)]
    devices = [target for target in targets if not _is_dtype(target)]
    dtypes = [target for target in targets if not _is_device(target)]
    if name in wiring.CASTS:
        devices, dtypes = [], [External(f"torch.{name}")]
    elif name in ("cuda", "cpu", "xpu"):
        devices, dtypes = [name], []
    elif not call.exact:
        devices, dtypes = [*devices, DEVICE], [*dtypes, DTYPE]
    elif "device" in call.named or len(targets) == 2:
        by_name = [call.named[key] for key in ("dtype",) if key in call.named]
        dtypes = by_name or ([] if "device" in call.named else targets[1:])
    elif "dtype" in call.named:
        devices = []
    new = wire
    if devices and not (devices == ["cpu"] and wire.off_device):
        is_given = any(wire_of(target).is_given for target in devices)
        is_given |= wire.is_given and name == "cuda"
        moved = wire.moved | wire.off_device
        new = replace(new, is_given=is_given, off_device=frozenset(), moved=moved)
    if dtypes:
        is_float = isinstance(dtypes[0], External) and dtypes[0].name in wiring.FLOATS
        is_given = wire_of(dtypes[0]).has_given_dtype
        new = replace(new, off_dtype=frozenset(), has_given_dtype=is_given, is_float=is_float)
        new = replace(new, dtype=_dtype_name(dtypes[0]))
    if wire.role != "parameter":
        return new
    is_sure = _changes(wire, devices, dtypes)
    if is_sure is False:
        return new
    return replace(new, role="plain", copy=Copy(call.site, bool(is_sure)))


def _changes(wire: Wire, devices: list[Value], dtypes: list[Value]) -> bool | None:
    """Whether a conversion copies a new parameter. False also if it may be there already."""
    moves = [device for device in devices if device != "cpu"] if wire.off_device else []
    casts = set(map(_dtype_name, dtypes)) - {wire.dtype} if wire.dtype else set()
    if any(isinstance(device, str) for device in moves) or casts - {""}:
        return True
    return None if moves or (casts and (wire.off_device or not devices)) else False


def _dtype_name(dtype: Value) -> str:
    name = dtype.name if isinstance(dtype, External) else ""
    return wiring.DTYPE_ALIASES.get(name, name) if library.kind(name) == "dtype" else ""


def _is_dtype(value: Value) -> bool:
    return type_of(value) == DTYPE or (
        isinstance(value, External) and library.kind(value.name) in ("dtype", "class")
    )


def _is_device(value: Value) -> bool:
    return all(type_of(option) in (DEVICE, STR) for option in options(value))
