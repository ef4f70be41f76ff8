"""What the domain knows of a tensor."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from nncheck.analysis.domains.tensors.sizes import Size, Source, resolved, symbol, unknown
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.values import Object

DType: TypeAlias = str | None
"""The name of a dtype in torch, such as "float32" or "int64". None if it is not known."""
Role: TypeAlias = Literal["", "parameter", "buffer"]
_DTYPE_NAMES = {
    "float": "float32", "double": "float64", "half": "float16", "long": "int64", "int": "int32",
    "short": "int16", "cfloat": "complex64", "cdouble": "complex128", "chalf": "complex32",
}  # fmt: skip


@dataclass(slots=True, eq=False)
class Level:
    """A call that is being followed, within the one `above`. It may be that of a `module`."""

    site: Site
    module: Object | None = None
    above: "Level | None" = None

    def __contains__(self, other: object) -> bool:
        return any(level is other for level in self)

    def __iter__(self) -> "Iterator[Level]":
        level: Level | None = self
        while level is not None:
            yield level
            level = level.above


class Maker(NamedTuple):
    """The layer that last chose a size of a tensor, and its parameter that did."""

    layer: Object
    parameter: str
    size: Size
    level: Level


@dataclass(slots=True, eq=False)
class Lead:
    """The first axes of some tensors, while it is open how many they are.

    Once more is known, it `is` another lead, or none, followed by some `sizes`. `asked` holds the
    axes that were read before that.
    """

    source: Source
    name: str = "?"
    taken: int = 0
    """How many axes of the first such tensor come after it."""
    least: int = 0
    """How many axes the code has surely read from its front."""
    is_settled: bool = False
    before: "Lead | None" = None
    sizes: tuple[Size, ...] = ()
    asked: dict[int, Size] = field(default_factory=dict)

    def axis(self, position: int) -> Size:
        """Counted from the front, or from the back of the first such tensor."""
        if position not in self.asked:
            self.asked[position] = symbol(self.source, f"{self.name}.shape[{position}]")
        return self.asked[position]

    def settle(self, count: int) -> None:
        self.is_settled, self.sizes = True, tuple(map(self.axis, range(count)))

    def give_up(self, count: int) -> None:
        """Make its last few axes known."""
        taken = self.taken + count
        self.sizes = tuple(map(self.axis, range(-taken, -self.taken)))
        self.is_settled = True
        self.before = Lead(self.source, self.name, taken, asked=self.asked)


class Shape:
    """A tensor. While it has a `lead`, its rank is open, and `sizes` are only its last axes."""

    __slots__ = ("_lead", "_sizes", "dtype", "maker", "role")

    def __init__(
        self,
        sizes: Iterable[Size],
        dtype: DType = None,
        lead: Lead | None = None,
        maker: Maker | None = None,
        role: Role = "",
    ) -> None:
        self._sizes, self._lead = tuple(sizes), lead
        self.dtype, self.maker, self.role = dtype, maker, role

    @staticmethod
    def unknown(dtype: DType = None) -> "Shape":
        return Shape((), dtype, Lead("unknown"))

    @property
    def lead(self) -> Lead | None:
        while self._lead is not None and self._lead.is_settled:
            self._sizes, self._lead = self._lead.sizes + self._sizes, self._lead.before
        return self._lead

    @property
    def sizes(self) -> tuple[Size, ...]:
        _ = self.lead
        self._sizes = tuple([s if type(s) is int else resolved(s) for s in self._sizes])
        return self._sizes

    def like(self, sizes: Iterable[Size]) -> "Shape":
        """With these as all its axes."""
        return Shape(sizes, self.dtype, None, self.maker)

    def ending(self, count: int, sizes: Iterable[Size]) -> "Shape":
        """With these in place of its last `count` axes, which `Use.last` has made known."""
        own = self.sizes
        return Shape((*own[: len(own) - count], *sizes), self.dtype, self.lead, self.maker)

    def cast(self, dtype: DType) -> "Shape":
        """With the same axes."""
        return Shape(self.sizes, dtype, self.lead, self.maker)

    def become(self, other: "Shape") -> None:
        """For a change in place."""
        self._sizes, self._lead, self.dtype = other.sizes, other.lead, other.dtype

    def joined(self, other: object) -> "Shape":
        if not isinstance(other, Shape):
            return Shape.unknown()
        ours, theirs = self.sizes, other.sizes
        dtype = self.dtype if self.dtype == other.dtype else None
        if self.lead is not other.lead or len(ours) != len(theirs):
            return Shape.unknown(dtype)
        sizes = (a if a == b else unknown() for a, b in zip(ours, theirs, strict=True))
        return Shape(sizes, dtype, self.lead, self.maker, self.role)

    def doubted(self) -> "Shape":
        return self

    described = doubted

    def outline(self) -> Hashable:
        return self.sizes, self.lead, self.dtype


def weight(*sizes: Size) -> Shape:
    """A parameter of a layer. Its dtype is open, as any caller may convert the module."""
    return Shape(sizes, role="parameter")


def buffer(*sizes: Size) -> Shape:
    return Shape(sizes, role="buffer")


def dtype_named(name: str) -> str:
    """The one name of a dtype that has several in torch."""
    return _DTYPE_NAMES.get(name, name)


def is_floating(dtype: DType) -> bool | None:
    """Complex counts too."""
    return None if dtype is None else "float" in dtype or "complex" in dtype


def is_complex(dtype: DType) -> bool:
    return dtype is not None and "complex" in dtype
