"""Attributes, items and slices of tensors and of open values."""

from collections.abc import Sequence

from nncheck.analysis.domains.tensors.applying import Applying
from nncheck.analysis.domains.tensors.opens import (
    Axes,
    Open,
    as_value,
    blank,
    is_argument,
    is_given_by_torch,
    known_type,
    meant,
    opened,
    shape_of,
)
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.table import PROPERTIES
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.names.annotations import class_of, declared, record_fields
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.exact import SLICE
from nncheck.analysis.python.kinds import is_tensor
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Items,
    Key,
    Member,
    Partial,
    Tracked,
    Value,
    known_of,
)
from nncheck.source import tree
from nncheck.types import ANY, INT, TENSOR


class Reading(Applying):
    def attribute(self, site: Site, owner: Tracked, name: str, known: Value) -> Value:
        facts, rule = owner.facts, PROPERTIES.get(f"torch.Tensor.{name}")
        if rule and not is_argument(owner) and shape_of(owner) is not None:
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
            if is_argument(owner):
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
        if is_argument(owner) and isinstance(key, int) and key < 0:
            self.sequence(owner, node)
        if isinstance(items := meant(owner), Items) and isinstance(key, int):
            return items.values[key] if -len(items.values) <= key < len(items.values) else ANY
        if isinstance(facts, Open) and key is not ...:
            return facts.part((key,), f"[{key!r}]", known_type(known))
        return blank(known)

    def sequence(self, owner: Value, node: tree.Node, length: int | None = None) -> Value:
        """Take an argument of a constructor for a list, of a length that is chosen here."""
        facts = getattr(owner, "facts", None)
        is_free = isinstance(facts, Open) and is_argument(owner) and facts.size is None
        if is_free and isinstance(facts, Open) and facts.meaning is NOTHING:
            used = [k[0] for k in facts.parts if isinstance(k, tuple) and type(k[0]) is int]
            known = known_of(owner)
            is_list = known is ANY or not getattr(known, "name", "").endswith(("dict", "str"))
            if is_list and not length and len(used) == len(facts.parts):
                length = self.trail.choose_length(max(used, default=-1) + 1)
            if is_list and length is not None:
                listed = [facts.part((n,), f"[{n}]") for n in range(length)]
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
        if given is None or (is_open and len(given) == 1) or is_argument(owner):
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
