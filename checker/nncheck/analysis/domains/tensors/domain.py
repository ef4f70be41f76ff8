"""Apply the rules for sizes to what the interpreter meets."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from nncheck.analysis.domains.tensors import layers, numbers, ops, wording  # noqa: F401 - they register
from nncheck.analysis.domains.tensors.opens import (
    Axes,
    Open,
    Result,
    as_value,
    is_given_by_torch,
    meant,
    opened,
    shape_of,
)
from nncheck.analysis.domains.tensors.shapes import Level, Shape
from nncheck.analysis.domains.tensors.sizes import Size, symbols_of
from nncheck.analysis.domains.tensors.table import CONSTRUCTORS, FUNCTIONS, LAYERS, PROPERTIES
from nncheck.analysis.domains.tensors.trail import Trail
from nncheck.analysis.domains.tensors.use import Given, RefusedError, UnknownError, Use
from nncheck.analysis.names.annotations import class_of, declared, record_fields
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.domain import Call, Domain
from nncheck.analysis.python.kinds import is_tensor
from nncheck.analysis.python.running import SLICE
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Cell,
    Items,
    Key,
    Member,
    Object,
    Partial,
    Table,
    Tracked,
    Value,
    known_of,
)
from nncheck.source import tree
from nncheck.types import ANY, INT, TENSOR, Instance, Type

_Result = TypeVar("_Result")
_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "@": "matmul", "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift", "==": "eq",
    "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
}  # fmt: skip
_UNARY = {"-": "neg", "+": "pos", "~": "invert"}
_RESHAPING = frozenset({"resize_", "resize_as_", "set_", "as_strided_"})
_LENGTHS = (2, 4, 3, 5, 1)


class Machine(Protocol):
    modules_built: int

    @property
    def is_sure(self) -> bool: ...
    def site(self, node: tree.Node) -> Site: ...
    def fill(self, cell: Cell, like: Cell, is_change: bool = False) -> None: ...


class Tensors(Domain):
    def __init__(self, machine: Machine, trail: Trail, start: Site) -> None:
        self.machine, self.trail = machine, trail
        self.level = Level(start)
        self.visited: set[tree.Node] = set()
        self.built_at: dict[Object, Level] = {}
        self.made: dict[Arguments, Object] = {}
        """Those of torch's layers whose attributes are known, by what their copies share."""

    @property
    def is_sure(self) -> bool:
        return self.machine.is_sure

    def attempt(self, rule: Callable[[Use], _Result], use: Use) -> _Result | None:
        self.visited.add(use.site.node)
        try:
            return rule(use)
        except RefusedError as refusal:
            self.report(use, refusal, is_certain=True)
        except UnknownError:
            pass
        return None

    def are_apart(self, one: Size, other: Size) -> bool:
        """Whether some layer takes the one and gives the other, or the like of them."""

        def covers(whole: Size, part: Size, rest: Size) -> bool:
            own = symbols_of(part) - symbols_of(rest)
            return (
                own <= symbols_of(whole)
                if own
                else whole == part or bool(symbols_of(part) & symbols_of(whole))
            )

        weights = (
            getattr(layer.members.entries.get("weight"), "facts", 0) for layer in self.made.values()
        )
        pairs = (each.sizes[:2] for each in weights if isinstance(each, Shape) and each.sizes[1:])
        return any(
            covers(left, one, other) and covers(right, other, one)
            for pair in pairs
            for left, right in (pair, pair[::-1])
            if left != right
        )

    def warn(self, use: Use, refusal: RefusedError) -> None:
        self.report(use, refusal, is_certain=False)

    def report(self, use: Use, refusal: RefusedError, is_certain: bool) -> None:
        is_new = is_certain or not self.trail.clashes  # a first doubt may be the cause of others
        if is_new and self.is_sure and self.trail.is_possible:
            clash = wording.clash(use, refusal, self.level, self.built_at, is_certain)
            clash.chosen, clash.is_of_rank = len(self.trail.choices), refusal.kind == "rank"
            clash.progress = 2 * len(self.visited) + (not clash.is_of_rank)
            clash.is_of_weights = use.layer is not None and not clash.is_of_rank
            clash.guessed = self.trail.guessed
            self.trail.clashes.append(clash)

    def _result(self, name: str, given: Arguments, site: Site, known: Value) -> Value:
        rule = FUNCTIONS.get(name)
        found = rule and self.attempt(rule, Use(self, name.rpartition(".")[2], given, site))
        return blank(known) if found is None else as_value(found)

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
        if _is_argument(receiver) or (tensor := shape_of(receiver)) is None:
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
            is_input = all(numbers.is_number(v) or _source(v) == "input" for v in operands)
            return opened("input" if is_input else "unknown")
        given = Arguments([*operands])
        return self._result(f"torch.Tensor.__{name}__", given, self.machine.site(node), TENSOR)

    def augmented(self, node: tree.AugAssign, old: Tracked, change: Value, known: Value) -> Value:
        if f"torch.Tensor.__i{_OPERATORS.get(node.op)}__" in FUNCTIONS and is_tensor(old):
            name, site = f"torch.Tensor.__i{_OPERATORS[node.op]}__", self.machine.site(node)
            self._result(name, Arguments([old, change]), site, known)
            return old
        return self.operator(node, node.op, (old, change), known)

    def attribute(self, site: Site, owner: Tracked, name: str, known: Value) -> Value:
        facts, rule = owner.facts, PROPERTIES.get(f"torch.Tensor.{name}")
        if rule and not _is_argument(owner) and shape_of(owner) is not None:
            found = self.attempt(rule, Use(self, name, Arguments([owner]), site))
            return blank(known) if found is None else as_value(found)
        if isinstance(known, Member):
            return Member(owner, name)
        if isinstance(facts, Open) and facts.source != "input" and not is_tensor(owner):
            record = class_of(owner.known)
            base, field = (record and record_fields(record).get(name)) or (None, None)
            promised = declared(base, field.annotation) if base and field else ANY
            part = facts.part(name, f".{name}", promised)
            if facts.name.isidentifier() and isinstance(inner := getattr(part, "facts", 0), Open):
                inner.name = name  # as people speak of the fields of a configuration
            return part
        return blank(known)

    def part(self, node: tree.Node, owner: Tracked, key: Key, known: Value) -> Value:
        facts = owner.facts
        if isinstance(node, tree.Tuple | tree.List) and isinstance(key, int):
            if isinstance(facts, Axes):
                return self._unpacked(node, facts.tensor, key)
            if _is_argument(owner):
                self.sequence(owner, node, len(node.items))
        if isinstance(facts, Axes):
            return self._axis(node, facts.tensor, key)
        if isinstance(facts, Shape) and facts.lead is None and facts.sizes:
            return as_value(facts.like(facts.sizes[1:]))
        return self._item(node, owner, key, known)

    def _unpacked(self, node: tree.Tuple | tree.List, tensor: Shape, key: int) -> Value:
        use = Use(self, "unpacking", Arguments(), self.machine.site(node))
        sizes = self.attempt(lambda use: use.sizes(tensor, len(node.items)), use)
        return as_value(sizes[key]) if sizes else blank(INT)

    def unpacks(self, site: Site, value: Items, count: int) -> None:
        """Some values go to another number of names."""

        def refuse(use: Use) -> None:
            items = Given(use, value).items
            if all(item.is_number for item in items):
                sizes = tuple(item.size for item in items)
                use.refuse(
                    "{it} takes {} sizes, but the tensor has {}: {}", count, len(sizes), sizes
                )
            use.refuse("{it} takes {} values, but gets {}", count, len(items))

        if is_given_by_torch(value):
            self.attempt(refuse, Use(self, "unpacking", Arguments(), site))

    def _axis(self, node: tree.Node, tensor: Shape, key: Key) -> Value:
        use = Use(self, "shape", Arguments(), self.machine.site(node))
        size = (
            self.attempt(lambda use: use.size(tensor, key), use) if isinstance(key, int) else None
        )
        return blank(INT) if size is None else as_value(size)

    def _item(self, node: tree.Node, owner: Tracked, key: Key, known: Value) -> Value:
        """Of what may be a sequence or a dict, for all that is known."""
        facts = owner.facts
        if isinstance(facts, Shape) and facts.lead and facts.lead.source == "input":
            return opened("input", f"{facts.lead.name}[{key}]", TENSOR)
        if _is_argument(owner) and isinstance(key, int) and key < 0:
            self.sequence(owner, node)
        if isinstance(items := meant(owner), Items) and isinstance(key, int):
            return items.values[key] if -len(items.values) <= key < len(items.values) else ANY
        if isinstance(facts, Open) and key is not ...:
            return facts.part((key,), f"[{key!r}]", known_type(known))
        return blank(known)

    def sequence(self, owner: Value, node: tree.Node, length: int | None = None) -> Value:
        """Take an argument of a constructor for a list, of a length that is chosen here."""
        facts = getattr(owner, "facts", None)
        is_free = isinstance(facts, Open) and _is_argument(owner) and facts.size is None
        if is_free and isinstance(facts, Open) and facts.meaning is NOTHING:
            used = [k[0] for k in facts.parts if isinstance(k, tuple) and type(k[0]) is int]
            known = known_of(owner)
            is_list = known is ANY or not getattr(known, "name", "").endswith(("dict", "str"))
            if is_list and (length or (self.trail.guesses and len(used) == len(facts.parts))):
                fitting = [n for n in _LENGTHS if n > max(used, default=-1)] or [max(used) + 1]
                count = length or self.trail.choose("length", fitting)
                listed = [facts.part((n,), f"[{n}]") for n in range(count)]
                facts.meaning = Items("list", listed)
        return meant(owner)

    def index(
        self, node: tree.Subscript, owner: Tracked, indices: Sequence[Value], known: Value
    ) -> Value:
        facts, given = owner.facts, _indices(node, indices)
        key = given[0] if given and len(given) == 1 else ANY
        if isinstance(facts, Axes):
            if isinstance(key, Partial):
                return self._axes(node, facts.tensor, indices, known)
            return self._axis(node, facts.tensor, key if isinstance(key, int) else ...)
        tensor = facts if isinstance(facts, Shape) else getattr(facts, "tensor", None)
        is_open = tensor is None or (tensor.lead is not None and not tensor.sizes)
        if is_open and isinstance(key, int | str):
            return self._item(node, owner, key, known)
        if given is None or (is_open and len(given) == 1) or _is_argument(owner):
            return blank(known)
        site = self.machine.site(node)
        return self._result("torch.Tensor.__getitem__", Arguments([owner, *given]), site, known)

    def _axes(self, node: tree.Node, tensor: Shape, bounds: Sequence[Value], known: Value) -> Value:
        def sliced(use: Use) -> tuple[object, ...]:
            match bounds:
                case [int() as start, None, None] if start < 0:
                    return use.last(tensor, -start)
                case [None | 0, int() as stop, None] if 0 < stop < 8:
                    return tuple(use.size(tensor, n) for n in range(stop))
            known = [bound for bound in bounds if bound is None or isinstance(bound, int)]
            if len(known) < len(bounds) or known[-1] == 0:
                raise UnknownError
            return use.sizes(tensor)[slice(*known)]

        found = self.attempt(sliced, Use(self, "shape", Arguments(), self.machine.site(node)))
        return blank(known) if found is None else as_value(found)  # type: ignore[arg-type]

    def store(
        self, target: tree.Node, owner: Tracked, value: Value, indices: Sequence[Value] = ()
    ) -> None:
        facts = owner.facts
        if isinstance(facts, Open):
            key = target.attr if isinstance(target, tree.Attribute) else tuple(indices)
            facts.parts[key] = value if self.is_sure else ANY
        elif isinstance(facts, Shape) and getattr(target, "attr", "") == "data":
            facts.become((self.is_sure and shape_of(value)) or Shape.unknown())
        elif isinstance(facts, Shape) and isinstance(target, tree.Subscript) and not facts.lead:
            given = _indices(target, indices)
            if given is not None:
                site = self.machine.site(target)
                self._result(
                    "torch.Tensor.__setitem__", Arguments([owner, value, *given]), site, ANY
                )

    def any_of(self, node: tree.Node, values: Sequence[Value]) -> Value:
        return blank(ANY)

    def duplicated(self, value: Value) -> Value:
        facts = getattr(value, "facts", None)
        if isinstance(facts, Shape):
            return as_value(Shape(facts.sizes, facts.dtype, facts.lead, role=facts.role))
        return value


def blank(known: Value) -> Value:
    """A value of which no more than its type is known, with an identity to learn things of."""
    if known is ANY or known == INT or (isinstance(known, Instance) and is_tensor(known)):
        return opened("unknown", "?", known_type(known))
    return known


def _refuse_tuple(use: Use) -> Result:
    hint = "take the part that you want, as in `output, _ = self.lstm(x)`"
    use.refuse("{it} takes a tensor, but gets a tuple of {}", len(use(0, "input").items), hint=hint)


def known_type(known: Value) -> Type:
    return known if isinstance(known, Instance) else ANY


def _source(value: Value) -> str:
    facts = getattr(value, "facts", None)
    return facts.source if isinstance(facts, Open) else ""


def _is_argument(value: Value) -> bool:
    """Of a constructor, and not known to be a tensor."""
    return _source(value) == "argument" and not is_tensor(value)


def _indices(node: tree.Subscript, indices: Sequence[Value]) -> list[Value] | None:
    """One for each place between the commas. None if a star hides some."""
    if isinstance(node.index, tree.Slice):
        return [Partial(SLICE, Arguments([*indices]))]
    if tree.Starred in map(type, node.indices):
        return None
    match indices:
        case [Items(kind="tuple") as whole] if not isinstance(node.index, tree.Tuple):
            return whole.values if whole.exact else None
    return [*indices]
