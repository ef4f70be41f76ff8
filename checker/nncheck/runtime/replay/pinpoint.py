"""Find the line at which a converted module silently parts from the eager one.

The search spoils the process that it runs in, so it is for use in a fork.
"""

import ast
import copy
import linecache
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType, FunctionType
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from nncheck.runtime.journal import Place
from nncheck.runtime.replay.blame import definition, methods_of
from nncheck.runtime.replay.compare import difference
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.replay.lockstep import seed
from nncheck.runtime.replay.targets import Target
from nncheck.runtime.scope import Scope, absolute
from nncheck.runtime.splice import parameter_nodes

_NOTE, _RESULT = "nncheck_note", "nncheck_result"
_SIZE_ONE = re.compile(r"\bif .*(?:[=!]= *1|> *1|<= *1|[<>]=? *2)\b.* else ")


@dataclass(frozen=True)
class Search:
    """`indices` are the calls that lead to the difference."""

    job: Job
    target: Target
    indices: list[int]
    scope: Scope
    converted_children: list[str]

    def place(self) -> Place | None:
        return self._first_other_branch() if self.target.traces else self._first_other_value()

    def _first_other_value(self) -> Place | None:
        """Rewrite the methods to report their variables, run both sides, and compare."""
        job, target = self.job, self.target
        places: list[Place] = []
        reports: list[tuple[int, object]] = []

        @torch.jit.ignore  # type: ignore[untyped-decorator]  # torch leaves it untyped
        def note(place: int, value: Any) -> None:  # Any: TorchScript's type for any value
            reports.append((place, tree_map_only(torch.Tensor, torch.clone, value)))

        cls = type(job.module())
        for name, function in methods_of(cls, self.scope).items():
            if not name.startswith("__") and getattr(cls, name) is function:
                setattr(cls, name, _reporting(function, note, places))

        def trail(module: object) -> list[tuple[int, object]]:
            reports.clear()
            for step, index in enumerate(self.indices):
                seed(step)
                with target.running():
                    job.call(index).on(module)
            return list(reports)

        eager = trail(target.eager_around(job, self.converted_children))
        twin = trail(target.runnable(target.convert(job.module(), None)))
        for (place, value), (twin_place, twin_value) in zip(eager, twin, strict=False):
            if place != twin_place:
                return places[twin_place]
            if not isinstance(value, torch.dtype) and difference(value, twin_value, "", loose=True):
                return places[place]
        return None

    def _first_other_branch(self) -> Place | None:
        """Follow the lines that run eagerly and while tracing, up to the last that they share."""
        job, target = self.job, self.target
        module, call = job.module(), target.adapt(job.call(self.indices[0]))
        eager = lines_run(lambda: call.on(module), self.scope)
        module, call = job.module(), job.call(self.indices[0])
        return last_shared_line(eager, lines_run(lambda: target.convert(module, call), self.scope))


def lines_run(action: Callable[[], object], scope: Scope) -> list[Place]:
    """The user's lines, in the order in which an action runs them."""
    lines: list[Place] = []

    def on_event(frame: FrameType, event: str, _: object) -> Any:  # Any: it returns itself
        if event == "line":
            lines.append(Place(absolute(frame.f_code.co_filename), frame.f_lineno))
        own = scope.has_module(frame.f_globals) and not frame.f_code.co_name.startswith("__")
        return on_event if own else None

    sys.settrace(on_event)
    try:
        action()
    finally:
        sys.settrace(None)
    return lines


def last_shared_line(eager: list[Place], traced: list[Place]) -> Place | None:
    """The line after which two runs go different ways, if they do."""
    for shared, place, traced_place in zip(eager, eager[1:], traced[1:], strict=False):
        if place != traced_place:
            return shared
    return None


def size_one_line(lines: list[Place]) -> Place | None:
    """The line whose conditional expression tests for size 1, if there is just one."""
    found = {at for at in set(lines) if _SIZE_ONE.search(linecache.getline(at.path, at.line))}
    return found.pop() if len(found) == 1 else None


def _reporting(function: FunctionType, note: object, places: list[Place]) -> FunctionType:
    path, node = definition(function)
    node = copy.deepcopy(node)
    node.decorator_list = []

    def notes(names: list[str], statement: ast.stmt) -> list[ast.stmt]:
        places.append(Place(path, statement.lineno))
        return ast.parse("\n".join(f"{_NOTE}({len(places) - 1}, {name})" for name in names)).body

    def rewrite(block: list[ast.stmt], known: list[str]) -> Iterator[ast.stmt]:
        for statement in block:
            if isinstance(statement, ast.Return) and statement.value and _is_plain(statement.value):
                yield from ast.parse(
                    f"{_RESULT}{len(places)} = {ast.unparse(statement.value)}"
                ).body
                name = f"{_RESULT}{len(places)}"
                yield from (*notes([name], statement), ast.Return(ast.Name(name)))
                continue
            yield statement
            if isinstance(statement, ast.If | ast.For | ast.While | ast.With):
                for part in ("body", "orelse"):
                    inner = list(rewrite(getattr(statement, part, []), list(known)))
                    setattr(statement, part, inner)
            elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr):
                assigned = _assigned(statement)
                known += [name for name in assigned if name not in known]
                # Anything but a plain assignment may write through a view of another variable.
                plain = assigned and not isinstance(statement, ast.AugAssign)
                yield from notes(assigned if plain else known, statement)

    node.body = list(rewrite(node.body, [each.arg for each in parameter_nodes(node)[1:]]))
    source, name = ast.unparse(node) + "\n", f"<nncheck {len(places)} {function.__qualname__}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    namespace = function.__globals__ | {k: cell.cell_contents for k, cell in cells} | {_NOTE: note}
    try:
        exec(compile(source, name, "exec"), namespace)
    except NameError:  # a default or an annotation names something local
        return function
    rewritten = namespace[node.name]
    assert isinstance(rewritten, FunctionType)
    vars(rewritten).update(vars(function))
    return rewritten


def _is_plain(value: ast.expr) -> bool:
    """Whether a result keeps its type when it is first put in a variable."""
    return not isinstance(value, ast.Constant | ast.List | ast.Dict)


def _assigned(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.AnnAssign) and statement.value is None:
        return []
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", ast.Pass())]
    return [
        node.id
        for target in targets
        for node in ast.walk(target)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id.strip("_")
    ]
