"""Lower an exported program to torch's core operators, as every backend does first."""

import re
import sys
from typing import Any

from nncheck.facts.remedies import EXPORT_DECOMPOSITION_REMEDY, EXPORT_UPDATE_REMEDY
from nncheck.runtime.journal import Fault, Place
from nncheck.runtime.privacy import shown_name
from nncheck.runtime.replay import messages
from nncheck.runtime.replay.blame import entry_place, writer_of
from nncheck.runtime.replay.jobs import Job
from nncheck.runtime.replay.trial import refusal
from nncheck.runtime.sandbox.shadow import seen_through
from nncheck.runtime.scope import Scope, absolute

_WRITTEN_CONSTANT = re.compile(r"Constant (\S+) is mutated")


def decomposition_fault(program: Any, job: Job, scope: Scope) -> Fault | None:  # Any: torch's
    """This spoils the process, so it is for use in a fork."""
    # An error quotes the lines that the program has. Nobody reads those of the result.
    vars(sys.modules["torch.fx.config"])["do_not_emit_stack_traces"] = True
    try:
        with seen_through({}):
            program.run_decompositions()
    except Exception as error:
        if refusal(error):
            raise
        return _fault(error, job, scope)
    return None


def _fault(error: Exception, job: Job, scope: Scope) -> Fault:
    module = job.module()
    # These are the lines that made the operator, and they go inwards.
    named = (Place(absolute(path), line) for path, line in reversed(messages.locations(error)))
    place = next((each for each in named if scope.has_path(each.path)), None)
    reason, hint = messages.reason(error), EXPORT_DECOMPOSITION_REMEDY
    if written := _WRITTEN_CONSTANT.match(str(error)):
        path, _, name = written[1].rpartition(".")
        owner = dict(module.named_modules()).get(path)
        is_attribute = owner is not None and name in vars(owner)
        place = writer_of(f"self.{name}", type(owner), scope) if is_attribute else place
        tensor = f"`self.{shown_name(written[1])}`, which" if is_attribute else "a tensor that"
        reason, hint = f"it writes to {tensor} is not a buffer", EXPORT_UPDATE_REMEDY
    message = f"The exported `{job.subject}` fails in `run_decompositions()`: {reason}"
    return Fault(
        place or entry_place(module, "forward", job, scope), "export-compile", message, hint
    )
