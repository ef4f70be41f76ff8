"""alias-buffer-write: a module's buffer or parameter is handed out, and written."""

from collections.abc import Iterator

from nncheck.analysis.aliases.model import NOTHING, Memory
from nncheck.analysis.aliases.survey import Run
from nncheck.analysis.aliases.tracker import Summary, Written
from nncheck.analysis.eager.torch_calls import PARAMETER
from nncheck.analysis.python.operations import is_tensor
from nncheck.facts import aliasing
from nncheck.rules.alias_base import Hazard, chain
from nncheck.source import tree

_CODE = "alias-buffer-write"


def find(run: Run) -> Iterator[Hazard]:
    for summary, written in ((s, w) for s in run.summaries for w in s.shown_writes):
        write, target, _, is_direct = written
        memory = target.memory
        if memory.definition is None or not is_tensor(memory.definition[1]):
            continue
        kind = "parameter" if memory.definition[1] == PARAMETER else "buffer"
        kind = "shared tensor" if memory.origin == "global" else kind
        notes = [
            (memory.definition[0], f"the {kind} is made here, and the next call reads it again")
        ]
        if not is_direct and _is_accident(summary, written):
            message = f"this writes the {kind} `{memory.name}` itself, not a copy of it"
            hint = "Make a new tensor instead of writing in place, or hand out a clone."
            yield Hazard(_CODE, write, target, message, hint, notes)
        elif summary is run.summary and run.kind == "forward":
            yield from _handed_out(summary, written, kind)


def _is_accident(summary: Summary, written: Written) -> bool:
    """Whether a write through another name treats the tensor as a value of its own."""
    write, target, _, _ = written
    if write not in summary.consumed or not write.is_tracked or target.passes("data"):
        return False
    if target.passes("result") or not _starts_blank(target.memory):
        return not (write.fills and _starts_blank(target.memory))
    # State that starts blank is there to be updated, but not with values that have a gradient.
    return bool(write.operand) and not write.fills


def _starts_blank(memory: Memory) -> bool:
    assert memory.definition is not None
    (scope, node), known = memory.definition
    statement = next((s for s in scope.statements if s.start <= node.start < s.end), node)
    calls = (call for call in tree.walk(statement) if isinstance(call, tree.Call))
    makers = (aliasing.function(scope.external_name(call.func) or "") for call in calls)
    return known != PARAMETER and any(
        maker and (maker.is_blank or maker.stem == "tensor") and maker.stem != "clone"
        for maker in makers
    )


def _handed_out(summary: Summary, written: Written, kind: str) -> Iterator[Hazard]:
    """A result that the next call changes."""
    write, target, _, _ = written
    if write.inner and write.inner.site.scope.name == "forward":
        return  # a submodule that returns it has been reported
    for value in summary.state.reachable(summary.result or NOTHING):
        # A cache that is written at one place and returned whole keeps what it gave before.
        for ref in (
            r for r in value.refs if r.overlaps(target) and len(target.part) <= len(r.part)
        ):
            name = target.memory.name
            message = f"this writes the {kind} `{name}`, which earlier calls have returned"
            hint = f"Return a clone, or assign a new tensor to `{name}`."
            returned = (summary.returns[0], "the caller gets the buffer itself, and reads it later")
            yield Hazard(
                _CODE, write, target, message, hint, [*chain(ref), returned], is_sure=False
            )
