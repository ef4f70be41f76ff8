"""What a rule for sizes is given: one use of a function, a method or a layer."""

from collections.abc import Sequence
from typing import NoReturn, Protocol

from nncheck.analysis.domains.tensors import numbers, solving
from nncheck.analysis.domains.tensors.opens import Axes, Open, Result, meant, shape_of, size_of
from nncheck.analysis.domains.tensors.rigour import is_rigorous
from nncheck.analysis.domains.tensors.shapes import DType, Level, Maker, Shape, dtype_named
from nncheck.analysis.domains.tensors.sizes import Size, resolved, spelled, symbols_of, unknown
from nncheck.analysis.domains.tensors.trail import Ranks, Trail
from nncheck.analysis.names.annotations import container
from nncheck.analysis.names.scopes import External, Site
from nncheck.analysis.python.operations import truth
from nncheck.analysis.python.values import NOTHING, Arguments, Items, Object, Tracked, Value
from nncheck.facts import library
from nncheck.facts.script_types import TUPLE
from nncheck.source import tree
from nncheck.types import ANY, INT

_SIZE = container(TUPLE, INT)
_MOST_AXES = 64


class UnknownError(Exception):
    """Too little is known to give the result."""


class RefusedError(Exception):
    """torch would raise. Each `{}` of the template stands for one of the `parts`.

    A part is a size, a `Shape`, a tuple of sizes, an `Argument`, a `Received` or plain text.
    `{it}` stands for the layer or function.
    """

    def __init__(self, kind: str, template: str, parts: Sequence[object], hint: str = "") -> None:
        super().__init__(template)
        self.kind, self.template, self.parts, self.hint = kind, template, parts, hint


class Argument:
    """As a part of a message: a size, with the expression that the layer was given for it."""

    def __init__(self, parameter: str, size: Size) -> None:
        self.parameter, self.size = parameter, size


class Received:
    """As a part of a message: a size of a tensor, with the layer that made it."""

    def __init__(self, tensor: Shape, size: Size) -> None:
        self.tensor, self.size = tensor, size


class Host(Protocol):
    trail: Trail
    level: Level

    @property
    def is_sure(self) -> bool:
        """Whether the path gets here whatever the unknown conditions are."""

    def are_apart(self, one: Size, other: Size) -> bool:
        """Whether the code plainly means two sizes to differ."""

    def warn(self, use: "Use", refusal: RefusedError) -> None: ...


class Given:
    """One argument. A method that cannot give what it promises raises `UnknownError`."""

    __slots__ = ("use", "value")

    def __init__(self, use: "Use", value: Value) -> None:
        self.use, self.value = use, meant(value)

    @property
    def is_none(self) -> bool:
        """False only where it is known not to be None."""
        if self.value is not None and not (self.is_tensor or truth(self.value) is not None):
            facts = getattr(self.value, "facts", None)
            if facts is None or (isinstance(facts, Open) and facts.source == "unknown"):
                raise UnknownError
        return self.value is None

    @property
    def is_tensor(self) -> bool:
        """Whether it is known to be one."""
        facts = getattr(self.value, "facts", None)
        return isinstance(facts, Shape) or (isinstance(facts, Open) and facts.tensor is not None)

    @property
    def is_number(self) -> bool:
        """Whether it is known to be one. An argument of a constructor is, unless used otherwise."""
        return numbers.is_number(self.value)

    @property
    def is_sequence(self) -> bool:
        """Whether it is known to be a list, a tuple or a `torch.Size`."""
        return isinstance(self.value, Items) or isinstance(getattr(self.value, "facts", 0), Axes)

    @property
    def tensor(self) -> Shape:
        if (found := shape_of(self.value)) is None:
            raise UnknownError
        return found

    @property
    def size(self) -> Size:
        """A whole number, which need not be known."""
        if (found := size_of(self.value)) is None:
            raise UnknownError
        return found

    @property
    def integer(self) -> int:
        if not isinstance(self.value, int):
            raise UnknownError
        return self.value

    @property
    def number(self) -> float:
        if not isinstance(self.value, int | float):
            raise UnknownError
        return self.value

    @property
    def text(self) -> str:
        if not isinstance(self.value, str):
            raise UnknownError
        return self.value

    @property
    def flag(self) -> bool:
        if (found := truth(self.value)) is None:
            raise UnknownError
        return found

    @property
    def items(self) -> "list[Given]":
        value = self.value
        if isinstance(value, Tracked) and isinstance(value.facts, Axes):
            self.use.sizes(value.facts.tensor)
            value = meant(value)
        if not (isinstance(value, Items) and value.exact):
            raise UnknownError
        return [Given(self.use, item) for item in value.values]

    @property
    def sizes(self) -> tuple[Size, ...]:
        """A sequence of whole numbers, or one that is known to stand alone."""
        if self.is_sequence:
            return tuple(item.size for item in self.items)
        facts = getattr(self.value, "facts", None)
        may_be_many = self.value is ANY or (isinstance(facts, Open) and facts.size is None)
        if may_be_many and getattr(self.value, "known", ANY) != INT:
            raise UnknownError
        return (self.size,)

    def repeated(self, count: int) -> tuple[Size, ...]:
        """One size for each of some axes, given as a sequence or as one for all.

        A sequence of another length comes as it is. For an unknown value, all are unknown.
        """
        if self.is_sequence:
            found = self.sizes
            return found * count if len(found) == 1 else found
        facts = getattr(self.value, "facts", None)
        is_one = isinstance(facts, Open) and facts.source == "argument" and not is_rigorous()
        try:
            return ((self.size,) if is_one else self.sizes) * count
        except UnknownError:
            return tuple(unknown() for _ in range(count))

    def dtype(self, default: DType = None) -> DType:
        """For an argument such as `dtype`: the default where it is None."""
        if self.value is None:
            return default
        name = self.value.name if isinstance(self.value, External) else ""
        return dtype_named(name.rpartition(".")[2]) if library.kind(name) == "dtype" else None


class Use:
    """`name` is the last part of the name. For a method, the first argument is the receiver."""

    def __init__(
        self, host: Host, name: str, given: Arguments, site: Site, layer: Object | None = None
    ) -> None:
        self.host, self.name, self.given, self.site, self.layer = host, name, given, site, layer

    def __call__(self, position: int | None, name: str, default: Value = ANY) -> Given:
        """An argument. One without a position is keyword-only."""
        is_placed = position is not None and position >= -len(self.given.positional)
        return Given(
            self,
            self.given.get(position if is_placed and position is not None else 999, name, default),
        )

    def rest(self, position: int, name: str) -> Given:
        """Arguments that may be given one by one or as one sequence, such as those of `view`."""
        listed, node = self.given.positional[position:], self.site.node
        is_starred = not isinstance(node, tree.Call) or tree.Starred in map(type, node.args)
        if not self.given.exact and is_starred:
            raise UnknownError
        return Given(self, Items("tuple", listed)) if listed[1:] else self(position, name, _EMPTY)

    def own(self, name: str) -> Given:
        """An attribute of the layer."""
        assert self.layer is not None
        if (value := self.layer.members.entries.get(name, NOTHING)) is NOTHING:
            raise UnknownError
        return Given(self, value)

    def sizes(
        self, tensor: Shape, *ranks: int, least: int = 0, usual: int = 99
    ) -> tuple[Size, ...]:
        """All axes. If its rank is open, it becomes one of these, or else one of `least` or more.

        The first `usual` ranks are those that real code has. It refuses any other rank.
        """
        if (lead := tensor.lead) is not None:
            key = self.site.scope, self.site.node.start, self.site.node.end, lead.name
            known, allowed = len(tensor.sizes), Ranks(ranks, least, usual)
            rank = self.host.trail.choose_rank(key, lead, known, allowed, self.host.is_sure)
            if rank is None:
                raise UnknownError
            lead.settle(rank - known)
        sizes = tensor.sizes
        if len(sizes) < least or (ranks and len(sizes) not in ranks):
            wanted = " or ".join(map(str, sorted(ranks))) or f"at least {least}"
            self.refuse(
                "{it} takes a tensor with {} axes, but gets {}", wanted, tensor, kind="rank"
            )
        return sizes

    def last(self, tensor: Shape, count: int = 1) -> tuple[Size, ...]:
        """The last few axes. This leaves the rank open."""
        if (lead := tensor.lead) is not None and count > len(tensor.sizes):
            if not self.host.is_sure or count > _MOST_AXES:
                raise UnknownError
            lead.give_up(count - len(tensor.sizes))
        if count > len(sizes := tensor.sizes):
            self.sizes(tensor, least=count)
        return sizes[len(sizes) - count :]

    def size(self, tensor: Shape, axis: int) -> Size:
        """That of one axis. This leaves the rank open."""
        if (lead := tensor.lead) is None or (axis > 0 and tensor.sizes):  # it may be one of those
            position = self.axis(tensor, axis)
            return self.sizes(tensor, least=1)[position]
        if axis > _MOST_AXES:
            raise UnknownError
        if axis < 0:
            return self.last(tensor, -axis)[0]
        if self.host.is_sure and not tensor.sizes:
            lead.least = max(lead.least, axis + 1)
        return lead.axis(axis)

    def shape(self, tensor: Shape) -> Result:
        """As `Tensor.shape` gives it."""
        return meant(Tracked(_SIZE, Axes(tensor)))

    def optional(self, flag: Given, tensor: Shape) -> Result:
        """A weight that a layer has if a flag is set."""
        found = truth(flag.value)
        return ANY if found is None else tensor if found else None

    def axis(self, tensor: Shape, axis: int, extra: int = 0) -> int:
        """An axis counted from the front. With `extra`, of a tensor that has so many more."""
        least = max(axis + 1, -axis) - extra if tensor.lead else 0
        rank = max(len(self.sizes(tensor, least=least)) + extra, 1)
        if not -rank <= axis < rank:
            self.refuse("{it} is given axis {} of a tensor with sizes {}", axis, tensor)
        return axis % rank

    def equal(self, one: Size, other: Size, template: str, *parts: object) -> Size:
        """Refuse if two sizes cannot be equal. Else learn that they are, and give that size."""
        if one != other:
            one, other = resolved(one), resolved(other)
            if solving.never_equal(one, other) or self.host.trail.differ(one, other):
                self.refuse(template, *parts)
            if self.host.is_sure:
                self.host.trail.learn(one, other)
        return resolved(one if isinstance(one, int) else other)

    def takes(
        self, wanted: Size, tensor: Shape, size: Size, noun: str, parameter: str = ""
    ) -> None:
        """A size of an input has to be that of the weights. `noun` is such as "channels"."""
        if wanted != size and (wanted := resolved(wanted)) != (size := resolved(size)):
            noun = noun.removesuffix("s") if wanted == 1 else noun
            template = f"{{it}} takes {{}} {noun}, but gets {{}}"
            parts = Argument(parameter, wanted), Received(tensor, size)
            sources = {each.source for each in symbols_of(wanted, size)}
            is_open = sources == {"argument"} and not solving.never_equal(wanted, size)
            if (
                is_open
                and solving.are_unrelated(wanted, size)
                and self.host.are_apart(wanted, size)
            ):
                self.host.warn(self, RefusedError("mismatch", template, parts))
            try:
                self.equal(wanted, size, template, *parts)
            except RefusedError as refusal:
                refusal.hint = _remedy(parameter, tensor, size) if self.layer else ""
                raise

    def divides(self, divisor: Size, size: Size, template: str, *parts: object) -> None:
        """Refuse unless it may. Like `at_least`, it is for a layer's arguments too."""
        size, divisor = resolved(size), resolved(divisor)
        if isinstance(rest := size % divisor if divisor != 0 else 0, int) and rest:
            self.refuse(template, *parts)

    def at_least(self, size: Size, least: Size, template: str, *parts: object) -> None:
        if isinstance(gap := resolved(size - least), int) and gap < 0:
            self.refuse(template, *parts)

    def broadcast(self, *tensors: Shape) -> Shape:
        """With the dtype of the first. Nothing is learnt of a free size, which may be 1."""
        result = tensors[0]
        for other in tensors[1:]:
            result = self._broadcast(result, other)
        return result.cast(tensors[0].dtype)

    def _broadcast(self, left: Shape, right: Shape) -> Shape:
        if left.lead is not right.lead or (left.lead and len(left.sizes) != len(right.sizes)):
            for one, other in ((left, right), (right, left)):
                is_covered = other.lead is None and len(other.sizes) <= len(one.sizes)
                if one.lead and not is_covered:
                    if is_rigorous() and other.lead is None and self._is_ranked(one):
                        return self._broadcast(left, right)
                    return self._of_open(left, right)
        short, long = sorted((left, right), key=lambda tensor: len(tensor.sizes))
        count = len(short.sizes)
        pairs = zip(self.last(left, count), self.last(right, count), strict=True)
        merged = long.ending(count, [self._either(*pair, left, right) for pair in pairs])
        return Shape(merged.sizes, None, left.lead or right.lead, right.maker or left.maker)

    def _is_ranked(self, tensor: Shape) -> bool:
        """Settle the rank of a tensor, if that is allowed."""
        try:
            self.sizes(tensor)
        except UnknownError:
            return False
        return True

    def _of_open(self, left: Shape, right: Shape) -> Shape:
        """Where either may have more axes than the other, only the last ones are known."""
        count = min(len(left.sizes), len(right.sizes))
        pairs = zip(self.last(left, count), self.last(right, count), strict=True)
        sizes = [self._either(*pair, left, right) for pair in pairs]
        more = max(left.sizes, right.sizes, key=len)[: -count or None]
        kept = (unknown() if _may_be_one(size) else size for size in more)
        return Shape((*kept, *sizes), None, Shape.unknown().lead, right.maker or left.maker)

    def _either(self, one: Size, other: Size, left: Shape, right: Shape) -> Size:
        if one != other:
            one, other = solving.simplified(one), solving.simplified(other)
        if one in (1, other) or other == 1:
            return other if one == 1 else one
        if is_rigorous() and symbols_of(one, other):
            return self.host.trail.broadcast(one, other)
        is_free = solving.is_free(one), solving.is_free(other)
        is_related = all(is_free) or symbols_of(one) & symbols_of(other) or not any(is_free)
        if is_related and (solving.never_equal(one, other) or self.host.trail.differ(one, other)):
            template = "{it} cannot combine sizes {} and {}: {} is not {}"
            self.refuse(template, left, right, Received(left, one), Received(right, other))
        if all(is_free):
            return unknown()
        if not any(is_free) and self.host.is_sure and symbols_of(one) and symbols_of(other):
            self.host.trail.learn(one, other)
        return other if is_free[0] or (isinstance(other, int) and not is_free[1]) else one

    def made(self, tensor: Shape, parameter: str, size: Size) -> Shape:
        """Mark the result of a layer that has chosen one of its sizes, by this parameter."""
        tensor.maker = Maker(self.layer, parameter, size, self.host.level) if self.layer else None
        return tensor

    def refuse(
        self, template: str, *parts: object, kind: str = "mismatch", hint: str = ""
    ) -> NoReturn:
        """`kind` is the end of the code (mismatch, argument, dtype, broadcast), or else "rank".

        A mismatch while a layer is built counts as an argument.
        """
        raise RefusedError(kind, template, parts, hint)


def _may_be_one(size: Size) -> bool:
    return size == 1 or solving.is_free(size) or (is_rigorous() and not isinstance(size, int))


def _remedy(parameter: str, tensor: Shape, size: Size) -> str:
    if len(tensor.sizes) == 4 and parameter == "in_features":
        return "a `Linear` reads only the last axis: flatten first, or move the channels last"
    is_plain = all(each.source == "argument" for each in symbols_of(size))
    wanted = f"`{parameter}={spelled(size)}`" if is_plain else f"another `{parameter}`"
    return f"build it with {wanted}, or change what comes before it" if parameter else ""


_EMPTY = Items("tuple", [])
