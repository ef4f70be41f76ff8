"""Hovers and inlay hints: the sizes of a document's tensors, and those around its layers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nncheck.analysis.domains.tensors.listing import Tensor
from nncheck.analysis.domains.tensors.watching import Flow, Seen, common_flow, watch
from nncheck.analysis.names.project import Project
from nncheck.analysis.names.scopes import Module
from nncheck.commands.server.project import Pause
from nncheck.commands.shapes import listed_sizes, shortened
from nncheck.findings.text import printable
from nncheck.source import tree

_WIDEST_IN_A_HINT, _WIDEST_IN_A_HOVER = 20, 120
_MOST_TENSORS, _MOST_FLOWS = 4, 6


@dataclass(frozen=True, slots=True)
class Hint:
    offset: int
    label: str


@dataclass(frozen=True, slots=True)
class Hover:
    start: int
    end: int
    lines: list[str]


@dataclass(frozen=True, slots=True)
class _Part:
    """A statement at the top of a file, with all its nodes, parents first."""

    node: tree.Stmt
    nodes: list[tree.Node]
    start: int
    end: int


class Sizes:
    """For one version of a file. A class or a function is followed when it is first in sight.

    The file's own body is followed too, since it may give the real sizes of the inputs.
    """

    def __init__(self, project: Project, path: Path) -> None:
        self._project, self._path = project, path
        self.body = project.sources.tree(path)
        self._seen: dict[tree.FunctionDef | tree.ClassDef | None, Seen] = {}

    def hints(self, start: int, end: int, pause: Pause) -> Iterator[Hint]:
        """Those of a class all come from the run that knows most about it."""
        for part in self._parts_between(start, end):
            pause(0, 0)
            runs = [[*_hinted(part.nodes, seen)] for _, seen in self._runs(part)]
            best = max(runs, key=lambda run: sum(flow.known for _, _, flow in run), default=[])
            for offset, sign, flow in best:
                if flow.known and start <= offset <= end:
                    yield Hint(offset, sign + _label(flow))

    def hover(self, offset: int) -> Hover | None:
        for part in self._parts_between(offset, offset):
            around = [node for node in part.nodes if node.start <= offset < node.end]
            if not around or isinstance(node := around[-1], tree.Stmt):
                continue
            calls = [n for n in around[-2:-1] if isinstance(n, tree.Call) and n.func is node]
            for candidate in (node, *calls):
                if lines := self._told(part, candidate):
                    return Hover(candidate.start, candidate.end, lines)
        return None

    def _told(self, part: _Part, node: tree.Node) -> list[str]:
        titles: dict[tuple[Flow, ...], str] = {}
        for title, seen in self._runs(part):
            if flows := seen.layers.get(node) or seen.values.get(node):
                titles.setdefault(tuple(flows), title)
        return [line for flows, title in titles.items() for line in (title, *_described(flows))]

    @cached_property
    def _parts(self) -> list[_Part]:
        with self._module() as module:
            walked = [(each, [*tree.walk(each)]) for each in module.body]
        return [
            _Part(each, nodes, min(n.start for n in nodes), max(n.end for n in nodes))
            for each, nodes in walked
        ]

    def _parts_between(self, start: int, end: int) -> list[_Part]:
        return [part for part in self._parts if part.start <= end and start <= part.end]

    def _runs(self, part: _Part) -> list[tuple[str, Seen]]:
        runs = [("# as this file runs", self._watch(None))]
        if isinstance(node := part.node, tree.FunctionDef | tree.ClassDef):
            runs.append((f"# in {printable(node.name)} by itself", self._watch(node)))
        return runs

    def _watch(self, node: tree.FunctionDef | tree.ClassDef | None) -> Seen:
        if node not in self._seen:
            with self._module() as module:
                self._seen[node] = watch(module if node is None else module.define(node))
        return self._seen[node]

    @contextmanager
    def _module(self) -> Iterator[Module]:
        project = self._project.afresh()
        try:
            yield project.module(self._path)
        finally:
            project.take_needs()  # or what was read would count for the next check


def _hinted(nodes: list[tree.Node], seen: Seen) -> Iterator[tuple[int, str, Flow]]:
    """The offset of each hint, what it starts with, and what holds there each time."""
    for node in nodes:
        places: list[tuple[tree.Node, str]] = []
        match node:
            case tree.Call() if node in seen.builds and node in seen.layers:
                if (flow := common_flow(seen.layers[node])).inputs != flow.outputs:
                    yield node.end, " ", flow
            case tree.Assign():
                places = [(name, ": ") for target in node.targets for name in _targets(target)]
            case tree.AugAssign() | tree.For() | tree.NamedExpr():
                places = [(name, ": ") for name in _targets(node.target)]
            case tree.AnnAssign() if node.target in seen.values:
                yield node.annotation.end, " ", common_flow(seen.values[node.target])
            case tree.Parameter() if node in seen.values:
                end = node.annotation.end if node.annotation else node.start + len(node.name)
                if end <= node.end:  # else the annotation is in a type comment
                    yield end, " " if node.annotation else ": ", common_flow(seen.values[node])
            case tree.Return() if node.value in seen.values and node.value:
                yield node.end, " → ", common_flow(seen.values[node.value])
        for place, sign in places:
            if place in seen.values:
                yield place.end, sign, common_flow(seen.values[place])


def _targets(target: tree.Expr) -> Iterator[tree.Expr]:
    if isinstance(target, tree.Tuple | tree.List):
        for item in target.items:
            yield from _targets(item)
    elif isinstance(target, tree.Name | tree.Attribute):
        yield target


def _label(flow: Flow) -> str:
    def brief(tensors: tuple[Tensor, ...]) -> str:
        listed = listed_sizes(shortened(tensors[:_MOST_TENSORS]), _WIDEST_IN_A_HINT)
        return printable(listed) + ", ..." * (len(tensors) > _MOST_TENSORS)

    return f"{brief(flow.inputs)} → {brief(flow.outputs)}" if flow.layer else brief(flow.outputs)


def _described(flows: tuple[Flow, ...]) -> Iterator[str]:
    def full(tensors: tuple[Tensor, ...]) -> str:
        texts = [
            f"{listed_sizes([t], _WIDEST_IN_A_HOVER)} {t.dtype or ''}".strip() for t in tensors
        ]
        return ", ".join(texts) or "-"

    for flow in flows[:_MOST_FLOWS]:
        if flow.layer:
            count = flow.parameters
            number = f"{count:,}" if isinstance(count, int) else count
            yield printable(flow.layer + f", parameters: {number}" * bool(count))
            yield printable(f"  input:  {full(flow.inputs)}")
            yield printable(f"  output: {full(flow.outputs)}")
        else:
            yield printable(full(flow.outputs))
    if more := len(flows[_MOST_FLOWS:]):
        yield f"and {more} more"
