"""Run a rule, and note what it refuses."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from nncheck.analysis.domains.tensors import wording
from nncheck.analysis.domains.tensors.opens import (
    as_value,
    blank,
)
from nncheck.analysis.domains.tensors.shapes import Level, Shape
from nncheck.analysis.domains.tensors.sizes import Size, symbols_of
from nncheck.analysis.domains.tensors.table import FUNCTIONS
from nncheck.analysis.domains.tensors.trail import Trail
from nncheck.analysis.domains.tensors.use import RefusedError, UnknownError, Use
from nncheck.analysis.names.scopes import Site
from nncheck.analysis.python.domain import Domain
from nncheck.analysis.python.values import (
    Arguments,
    Cell,
    Object,
    Value,
)
from nncheck.source import tree

_Result = TypeVar("_Result")


class Machine(Protocol):
    modules_built: int

    @property
    def is_sure(self) -> bool: ...
    def site(self, node: tree.Node) -> Site: ...
    def fill(self, cell: Cell, like: Cell, is_change: bool = False) -> None: ...


class Applying(Domain):
    def __init__(self, machine: Machine, trail: Trail, start: Site) -> None:
        self.machine, self.trail = machine, trail
        self.level = Level(start)
        self.visited: set[tree.Node] = set()
        self.surely_visited: set[tree.Node] = set()
        self.replaceable: set[Object] = set()
        """The layers that a method replaces, and that may only hold the place until then."""
        self.built_at: dict[Object, Level] = {}
        self.made: dict[Arguments, Object] = {}
        """Those of torch's layers whose attributes are known, by what their copies share."""

    @property
    def is_sure(self) -> bool:
        return self.machine.is_sure

    def attempt(self, rule: Callable[[Use], _Result], use: Use) -> _Result | None:
        self.visited.add(use.site.node)
        if self.machine.is_sure:
            self.surely_visited.add(use.site.node)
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
            clash.is_of_layer = use.layer is not None
            clash.is_certain &= use.layer not in self.replaceable
            clash.guessed = self.trail.guessed
            self.trail.clashes.append(clash)

    def _result(self, name: str, given: Arguments, site: Site, known: Value) -> Value:
        rule = FUNCTIONS.get(name)
        found = rule and self.attempt(rule, Use(self, name.rpartition(".")[2], given, site))
        return blank(known) if found is None else as_value(found)
