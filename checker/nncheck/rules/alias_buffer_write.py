"""alias-buffer-write: a module's buffer or parameter is handed out, and written."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.domain import MemorySummary, is_parameter
from nncheck.analysis.domains.memory.model import Written, is_surely_tensor, memories
from nncheck.analysis.domains.memory.survey import Run
from nncheck.analysis.python.values import Place
from nncheck.facts import aliasing
from nncheck.rules.alias_base import Hazard, chain
from nncheck.source import tree

_CODE = "alias-buffer-write"


def find(run: Run) -> Iterator[Hazard]:
    for summary, written in ((s, w) for s in run.summaries for w in s.domain.shown_writes):
        write, target, _, is_direct = written
        memory = target.place
        if memory.definition is None or not is_surely_tensor(memory.template):
            continue
        kind = "parameter" if is_parameter(memory, memory.template) else "buffer"
        kind = "shared tensor" if memory.origin == "global" else kind
        notes = [(memory.definition, f"the {kind} is made here, and the next call reads it again")]
        if not is_direct and _is_accident(summary, written):
            message = f"this writes the {kind} `{memory.name}` itself, not a copy of it"
            hint = "Make a new tensor instead of writing in place, or hand out a clone."
            yield Hazard(_CODE, write, target, message, hint, notes)
        elif summary is run.summary and run.kind == "forward":
            yield from _handed_out(summary, written, kind)


def _is_accident(summary: MemorySummary, written: Written) -> bool:
    """Whether a write through another name treats the tensor as a value of its own."""
    write, target, _, _ = written
    if write not in summary.domain.consumed or not write.is_tracked or target.passes("data"):
        return False
    if target.passes("result") or not _starts_blank(target.place):
        return not (write.fills and _starts_blank(target.place))
    # State that starts blank is there to be updated, but not with values that have a gradient.
    return bool(write.operand) and not write.fills


def _starts_blank(memory: Place) -> bool:
    assert memory.definition is not None
    scope, node = memory.definition
    statement = next((s for s in scope.statements if s.start <= node.start < s.end), node)
    calls = (call for call in tree.walk(statement) if isinstance(call, tree.Call))
    makers = (aliasing.function(scope.external_name(call.func) or "") for call in calls)
    return not is_parameter(memory, memory.template) and any(
        maker and (maker.is_blank or maker.stem == "tensor") and maker.stem != "clone"
        for maker in makers
    )


def _handed_out(summary: MemorySummary, written: Written, kind: str) -> Iterator[Hazard]:
    """A result that the next call changes."""
    write, target, _, _ = written
    if write.inner and write.inner.site.scope.name == "forward":
        return  # a submodule that returns it has been reported
    for value in memories(summary.result):
        # A cache that is written at one place and returned whole keeps what it gave before.
        for ref in (
            r for r in value.refs if r.overlaps(target) and len(target.part) <= len(r.part)
        ):
            name = target.place.name
            message = f"this writes the {kind} `{name}`, which earlier calls have returned"
            hint = f"Return a clone, or assign a new tensor to `{name}`."
            returned = (
                summary.domain.returns[0],
                "the caller gets the buffer itself, and reads it later",
            )
            yield Hazard(
                _CODE, write, target, message, hint, [*chain(ref), returned], is_sure=False
            )
