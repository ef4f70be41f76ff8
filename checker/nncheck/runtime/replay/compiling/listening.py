"""Hear of graph breaks and recompilations, through the logs that `TORCH_LOGS` would show."""

import logging
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import FrameType, FunctionType
from typing import Any

import torch
from torch._logging._internal import getArtifactLogger, set_logs

from nncheck.runtime.functions import functions_behind
from nncheck.runtime.journal import Place
from nncheck.runtime.scope import absolute, stack_from
from nncheck.runtime.taps import OnEntry, Taps

_BREAK_LOGS = ("torch._dynamo.symbolic_convert", "torch._dynamo.convert_frame")
_RECOMPILE_LOG = "torch._dynamo.guards"


@dataclass(frozen=True, slots=True)
class Break:
    """`stack` starts with the line that torch stopped at."""

    reason: str
    stack: tuple[Place, ...]
    error: BaseException | None


@dataclass(slots=True)
class Heard:
    breaks: list[Break] = field(default_factory=list)
    recompilations: list[str] = field(default_factory=list)
    """What torch says of each: the conditions of the earlier graphs that no longer hold."""
    fixed: dict[int, tuple[Place, ...]] = field(default_factory=dict)
    """For each value that a dynamic size was fixed at, the stack that did so."""
    graphs: int = 0
    """The most graphs that one call ran."""
    failed: bool = False


@contextmanager
def listening() -> Iterator[Heard]:
    """This changes the settings of logging, so it is for use in a fork."""
    heard, outside = Heard(), {id(frame) for frame in stack_from(sys._getframe())}

    def on_break(text: str) -> None:
        error = sys.exception()
        running = (
            Place(absolute(frame.f_code.co_filename), frame.f_lineno)
            for frame in stack_from(sys._getframe())
            if id(frame) not in outside and frame.f_lineno
        )
        reason = text.partition("Reason:")[2] or text
        reason = reason.partition("User code traceback")[0].partition("Stack variable source")[0]
        heard.breaks.append(
            Break(f"{reason}\n{error or ''}", (*traced_stack(error), *running), error)
        )

    def on_replacement(frame: FrameType, values: tuple[Any, ...]) -> None:  # Any: sympy's
        if values[2].is_Integer and (stack := traced_stack(None)):
            heard.fixed.setdefault(int(values[2]), stack)

    set_logs(graph_breaks=True, recompiles=True)
    logging.disable(logging.NOTSET)
    with ExitStack() as undo:
        undo.callback(logging.disable)
        for name in _BREAK_LOGS:
            _divert(name, "graph_breaks", on_break, undo)
        _divert(_RECOMPILE_LOG, "recompiles", heard.recompilations.append, undo)
        taps = Taps()
        undo.callback(taps.detach_all)
        for function in size_fixers():
            taps.attach(function, OnEntry(on_replacement))
        yield heard


def size_fixers() -> list[FunctionType]:
    """The functions of torch that give a dynamic size its one value."""
    environment = torch.fx.experimental.symbolic_shapes.ShapeEnv
    return [*functions_behind(getattr(environment, "_set_replacement", None))]


def traced_stack(error: BaseException | None) -> tuple[Place, ...]:
    """The lines that Dynamo was tracing, innermost first."""
    stack: traceback.StackSummary = (
        getattr(error, "real_stack", None) or torch._guards.TracingContext.extract_stack()
    )
    return tuple(Place(absolute(f.filename), f.lineno) for f in reversed(stack) if f.lineno)


class _Handler(logging.Handler):
    def __init__(self, action: Callable[[str], None]) -> None:
        super().__init__()
        self._action = action

    def emit(self, record: logging.LogRecord) -> None:
        self._action(record.getMessage())


def _divert(module: str, artifact: str, action: Callable[[str], None], undo: ExitStack) -> None:
    log, handler = getArtifactLogger(module, artifact), _Handler(action)
    log.disabled = log.propagate = False
    log.addHandler(handler)
    undo.callback(log.removeHandler, handler)
