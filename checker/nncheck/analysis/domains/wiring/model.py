"""The facts that the wiring domain keeps about a tensor, and the faults that it records."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.kinds import leaf_of
from nncheck.analysis.python.values import Tracked, Value, options

Role: TypeAlias = Literal["parameter", "buffer", "plain", "unknown"]
Kind: TypeAlias = Literal[
    "unregistered", "unregistered dropout", "copy", "untrained", "plain device", "plain dtype",
    "late init", "no init", "second init", "unbound init", "layer", "late layer", "dropout",
    "attention", "dropout layer", "squash", "device", "returned",
]  # fmt: skip


class Stray(NamedTuple):
    """A tensor that does not follow its module: the attribute `name`, or one that a call makes."""

    site: Site
    name: str = ""


@dataclass(slots=True, eq=False)
class Weight:
    """What one call of `nn.Parameter` has made."""

    site: Site
    is_trained: bool


class Copy(NamedTuple):
    """The step that took a parameter to a plain tensor. Unless sure, it may have nothing to do."""

    site: Site
    is_sure: bool


class Squash(NamedTuple):
    """A softmax or a sigmoid."""

    site: Site
    name: str


@dataclass(frozen=True, slots=True)
class Wire:
    """A value `is_given` if it comes from the caller or from a weight, and so is on their device.

    `off_device` and `off_dtype` are the strays whose device and dtype it has on some path. Those
    that are `moved` on one path are taken to need no move on the others.
    """

    is_given: bool = False
    has_given_dtype: bool = False
    off_device: frozenset[Stray] = frozenset()
    off_dtype: frozenset[Stray] = frozenset()
    moved: frozenset[Stray] = frozenset()
    least_rank: int = 0
    is_float: bool = False
    dtype: str = ""
    """Its name, where that is known."""
    role: Role = "unknown"
    weights: frozenset[Weight] = frozenset()
    """The new parameters that it is, or that it is a `copy` of."""
    copy: Copy | None = None
    wants_grad: bool = False
    squash: Squash | None = None

    def joined(self, other: "Wire") -> "Wire":
        if self is other:
            return self
        both, moved = (self, other), self.moved | other.moved
        astray = [wire for wire in both if wire.off_device or wire.off_dtype] or both
        is_squashed = self.squash and other.squash and self.squash.name == other.squash.name
        return Wire(
            is_given=self.is_given or other.is_given,
            has_given_dtype=self.has_given_dtype and other.has_given_dtype,
            off_device=(self.off_device | other.off_device) - moved,
            off_dtype=self.off_dtype & other.off_dtype,
            moved=moved,
            least_rank=min(wire.least_rank for wire in astray),
            is_float=self.is_float and other.is_float,
            dtype=self.dtype if self.dtype == other.dtype else "",
            role=self.role if self.role == other.role else "unknown",
            weights=self.weights | other.weights,
            copy=self.copy or other.copy,
            wants_grad=self.wants_grad and other.wants_grad,
            squash=self.squash if is_squashed else None,
        )

    def doubted(self) -> "Wire":
        return self

    def outline(self) -> Hashable:
        return self

    def described(self) -> "Wire":
        return self


BLANK = Wire()
GIVEN = Wire(is_given=True, has_given_dtype=True, least_rank=1)


def wire_of(value: Value) -> Wire:
    """The facts about a value. Where it may also be something else, it is not surely squashed."""
    if type(value) is Tracked:
        facts: Wire = value.facts
        return facts
    if (leaf := leaf_of(value)) is None:
        return BLANK
    is_alone = all(option is leaf or option is None for option in options(value))
    return wire_of(leaf) if is_alone else replace(wire_of(leaf), squash=None)


@dataclass(frozen=True, slots=True)
class Fault:
    """What is wrong at `site`. It shows at `other`, and concerns the thing called `name`."""

    kind: Kind
    site: Site
    name: str = ""
    other: Site | None = None
    is_sure: bool = True
    detail: str = ""
