"""alias-leaf-write: a tensor that requires grad is written while autograd watches, which raises."""

import re
from collections.abc import Iterator

from nncheck.analysis.aliases.model import Gradient, Write
from nncheck.analysis.aliases.survey import Run
from nncheck.analysis.aliases.suspects import text_of
from nncheck.analysis.aliases.tracker import Written
from nncheck.analysis.eager.torch_calls import PARAMETER
from nncheck.analysis.names.scopes import Class, Function, Scope
from nncheck.facts.aliasing import stops_gradients
from nncheck.rules.alias_base import Hazard

_CODE = "alias-leaf-write"
_HINT = "Write under `torch.no_grad()` to update it, or else make a new tensor."
_FREEZES = re.compile(r"^.*(?:requires_grad(?!_?[ =(]*(?:True|\)))|from_pretrained).*$", re.M)
_DESCENDS = re.compile(r"(\w+)(?: *[-+]=|\.\w+_\().*\b\1\.grad\b", re.S)


def find(run: Run) -> Iterator[Hazard]:
    for written in run.writes:
        write, target, gradient, _ = written
        last = target.last("leaf", "detach", "data")
        if not write.is_tracked or write.is_inferring or (last and last.how != "leaf"):
            continue
        definition = target.memory.definition
        if gradient is Gradient.LEARNED and definition and definition[1] == PARAMETER:
            if not (_may_be_frozen(run, written) or _may_run_untracked(run.summary.scope)):
                name = target.memory.name
                what = f"the parameter `{name}`" if name[0] != "." else "a parameter"
                message = f"this writes {what}, which autograd does not allow"
                notes = [(definition[0], "the parameter is made here, and requires grad")]
                yield Hazard(_CODE, write, target, message, _HINT, notes, run.kind == "forward")
        elif (last and not _may_be_frozen(run, written)) or _is_descent(write):
            message = "this writes a leaf that requires grad, which autograd does not allow"
            yield Hazard(_CODE, write, target, message, _HINT, is_sure=False)


def _may_be_frozen(run: Run, written: Written) -> bool:
    """Whether a class that has to do with a parameter turns off its gradient, or everyone's."""
    memory = written.target.memory
    scopes = [run.summary.scope, *(step.site.scope for step in written.write.trail)]
    scopes += [memory.definition[0].scope] if memory.definition else []
    owners = {scope.owner for scope in scopes if isinstance(scope, Function) and scope.owner}
    bases = {base for owner in owners for base in owner.mro if isinstance(base, Class)}
    lines = (
        line for base in bases for f in base.functions for line in _FREEZES.findall(text_of(f))
    )
    path = set(memory.name.split(".")[1:])
    named = (set(re.findall(r"self\.(\w+)", line)) for line in lines)
    return any(not names or names & path or memory.origin != "argument" for names in named)


def _may_run_untracked(function: Scope) -> bool:
    """Whether a caller in its file stops gradients, or it is private and left to a framework."""
    others = [item for item in function.module.definitions() if isinstance(item, Function)]
    reached = [function]
    for callee in reached:
        if callee.name in ("forward", "__init__"):
            continue
        callers = [other for other in others if f".{callee.name}" in text_of(other)]
        words = (w for f in callers for w in (*f.decorators, *re.findall(r"\w+", text_of(f))))
        if any(map(stops_gradients, words)) or (callee.name.startswith("_") and not callers):
            return True
        reached += [caller for caller in callers if caller not in reached]
    return False


def _is_descent(write: Write) -> bool:
    """Whether it adds a tensor's own gradient to it, in a function that calls `backward`."""
    scope, node = write.site
    return (
        isinstance(scope, Function)
        and _DESCENDS.match(scope.module.file.text, node.start, node.end) is not None
        and ".backward(" in text_of(scope)
    )
