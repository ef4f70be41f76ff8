"""Tell listeners of the calls that `torch.compile` traces, and leave its graphs as they are.

Spliced code calls the two helpers below. Dynamo inlines them, and runs their `comptime` callbacks
while it compiles, so nothing of nncheck is left in the compiled code.
"""

import sys
from collections.abc import Callable
from typing import Any

import torch

from nncheck.runtime.compiled.guards import watch_arguments
from nncheck.runtime.compiled.trackers import Trackers, Versions, written_inputs
from nncheck.runtime.journal import Failure, Journal
from nncheck.runtime.privacy import one_line
from nncheck.runtime.scope import subclasses
from nncheck.runtime.splice import all_code
from nncheck.runtime.taps import Listener, Traced, hub
from nncheck.runtime.torch_state import reading_trace
from nncheck.runtime.way_out import way_out

_failed: list[Callable[[Failure], None]] = []


def hear_compilation(journal: Journal) -> None:
    _failed[:] = [journal.write]
    hub.traces = _traces
    hub.enter_traced, hub.leave_traced = _enter_traced, _leave_traced
    # When they run eagerly under `torch.compile`, it must not compile them or what they call.
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    names = ("enter", "pass_on", "__contains__")
    methods = [vars(cls).get(name) for cls in subclasses(Listener) for name in names]
    for function in filter(None, (*methods, _traces, _leave_traced)):
        frames.set_code_exec_strategy(function.__code__, skip)
    for code in all_code(way_out.__code__):
        frames.set_code_exec_strategy(code, skip)


def _traces() -> bool:
    """Like `is_dynamo_compiling`, which would make Dynamo compile even frames with no operator."""
    return False


vars(_traces)["_torchdynamo_inline"] = lambda: True


def _enter_traced(key: str, values: tuple[object, ...]) -> None:
    from torch._dynamo.comptime import comptime  # slow to import where nothing is compiled

    comptime(_on_entry)


def _leave_traced(key: str, receiver: object, result: object) -> object:
    if _traces():
        from torch._dynamo.comptime import comptime

        comptime(_on_exit)
    else:  # the result's own expression broke the graph, and the rest was not compiled
        for listener in hub.slots[key].listeners:
            listener.leave(sys._getframe(1), receiver, result)
    return result


def _on_entry(context: Any) -> None:  # Any: Dynamo's ComptimeContext, here and below
    _tell(context, "enter_traced", "values")


def _on_exit(context: Any) -> None:
    _tell(context, "leave_traced", "receiver", "result")


def _tell(context: Any, event: str, *names: str) -> None:
    before = reading_trace.set(True)
    try:
        helper = context._i_will_not_complain_if_bc_breaks_InstructionTranslator()
        trackers = Trackers(helper.output.side_effects)
        key, *values = (trackers.value(helper.symbolic_locals[name]) for name in ("key", *names))
        assert isinstance(key, str)
        frame = helper.parent
        if "values" in names:
            frame.nncheck_start = Versions(helper.symbolic_locals["values"])
            watch_arguments(key, helper.symbolic_locals["values"].items, helper.output)
        start = getattr(frame, "nncheck_start", None)
        if start:
            point = Traced(start, frame.lineno, start.changes())
        else:
            point = Traced(None, frame.lineno, written_inputs=written_inputs(helper.output))
        for listener in hub.slots[key].listeners:
            getattr(listener, event)(point, *values)
    except Exception as error:
        _failed[0](Failure(f"cannot observe code under torch.compile ({one_line(error)})"))
    finally:
        reading_trace.reset(before)
