"""Word what the wiring domain finds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from nncheck.analysis.domains.wiring.model import Fault, Kind
from nncheck.analysis.domains.wiring.survey import survey
from nncheck.analysis.names.scopes import Function, Site
from nncheck.findings.text import sentence
from nncheck.rules.alias_base import quoted
from nncheck.rules.base import Cause, Detection, Unit
from nncheck.rules.outcome import Fix
from nncheck.rules.wiring import fixes
from nncheck.rules.wiring.excuses import is_excused


class Wording(NamedTuple):
    """The texts are templates. `note` stands at the fault's other place."""

    code: str
    message: str
    hint: str
    note: str = ""
    fix: Callable[[Fault], Fix | None] = lambda _: None


_BUFFER = "register it as a buffer, with `persistent=False` to keep it out of checkpoints"
_INIT = "call `super().__init__()` first"
_WORDINGS: dict[Kind, Wording] = {
    "unregistered": Wording(
        "unregistered",
        "`{name}` is a plain {holder}, so its {parts} are not trained, saved or moved",
        "hold them in `nn.{container}`",
        "one of them is built here",
        fixes.contain,
    ),
    "unregistered dropout": Wording(
        "dropout",
        "`{name}` is a plain {holder}, so `eval()` does not reach its dropout",
        "hold the layers in `nn.{container}`",
        "one of them is built here",
        fixes.contain,
    ),
    "copy": Wording(
        "parameter-copy",
        "`{name}` is a plain copy of the parameter{when}, and is not trained or saved",
        "compute the tensor first, and wrap the result in `nn.Parameter`",
        fix=fixes.wrap_last,
    ),
    "untrained": Wording(
        "untrained",
        "`{name}` requires grad but is not a parameter, so it is not trained or saved",
        "wrap it in `nn.Parameter`",
        fix=fixes.make_parameter,
    ),
    "plain device": Wording(
        "plain-tensor",
        "`{name}` is not a buffer, so it stays behind when the module moves to another device",
        _BUFFER,
        "they meet here",
        fixes.make_buffer,
    ),
    "plain dtype": Wording(
        "plain-tensor",
        "`{name}` is not a buffer, so it keeps its dtype when the module is converted",
        _BUFFER,
        "this then gets two dtypes, and raises",
        fixes.make_buffer,
    ),
    "late init": Wording(
        "super-init",
        "`{name}` is set before `nn.Module.__init__` has run, which raises",
        _INIT,
        fix=fixes.initialise,
    ),
    "no init": Wording(
        "super-init",
        "this never runs `nn.Module.__init__`, so the module raises when it is used",
        _INIT,
        fix=fixes.initialise,
    ),
    "second init": Wording(
        "super-init",
        "this runs `nn.Module.__init__` again, so the module loses `{name}`",
        "run it only once, before any layer is set",
    ),
    "unbound init": Wording(
        "super-init",
        "this calls `__init__` on the class without the module, which raises",
        "pass `self` as the first argument",
    ),
    "layer": Wording(
        "layer-in-forward",
        "each call builds a new `{name}`, whose weights are never trained",
        "build it in `__init__`, and keep it as an attribute",
    ),
    "late layer": Wording(
        "layer-in-forward",
        "the first call builds this `{name}`, after the optimizer has taken the parameters",
        "build it in `__init__`, or call the model once before making the optimizer",
    ),
    "dropout": Wording(
        "dropout",
        "`{name}` is not given `training=self.training`, so it still drops after `eval()`",
        "pass `training=self.training`",
        fix=fixes.pass_mode,
    ),
    "attention": Wording(
        "dropout",
        "`{name}` ignores the module's mode, so it still drops after `eval()`",
        "pass a `dropout_p` of 0.0 unless `self.training`",
        fix=fixes.zero_rate,
    ),
    "dropout layer": Wording(
        "dropout",
        "each call builds a new `{name}` in training mode, so it still drops after `eval()`",
        "build it in `__init__`, and keep it as an attribute",
    ),
    "squash": Wording(
        "double-softmax",
        "the result of this {name} goes to `{loss}`, which {expects}",
        "{remedy}",
        "the loss gets it here",
    ),
    "device": Wording(
        "device",
        "{source} is made on the default device, wherever the input is",
        "pass the input's device as `device=`",
        "they meet here",
    ),
    "returned": Wording(
        "device",
        "{source} is filled from the input and returned, but stays on the default device",
        "pass the input's device as `device=`",
    ),
}


def check(unit: Unit) -> Iterator[Detection]:
    functions = [item for item in unit.definitions if isinstance(item, Function)]
    found: dict[tuple[str, Site], Fault] = {}
    for fault in survey(unit.analysis.builder, unit.module, unit.module_classes, functions):
        if not is_excused(unit, fault):
            key = _WORDINGS[fault.kind].code, fault.site
            if key not in found or fault.is_sure > found[key].is_sure:
                found[key] = fault
    for fault in found.values():
        detection = _worded(fault)
        # Code in another file is judged when that file is checked, unless this one misuses it.
        if fault.site.scope.module is unit.module:
            yield detection
        elif fault.kind == "squash" and fault.other and fault.other.scope.module is unit.module:
            detection.site, detection.notes = fault.other, [(fault.site, f"the {fault.name}")]
            detection.message = detection.message.replace("of this", "of a")
            yield detection
        elif not unit.analysis.project.is_installed(fault.site.scope.module):
            yield detection


def _worded(fault: Fault) -> Detection:
    wording = _WORDINGS[fault.kind]
    holder, parts = [*fault.detail.split(), "", ""][:2]
    loss = fault.detail.rpartition(".")[2]
    takes_logs = "nll" in loss.lower()
    terms = {
        "name": fault.name,
        "source": quoted(fault.site),
        "holder": holder,
        "parts": parts,
        "container": fixes.container_for(fault) if parts else "",
        "when": "" if fault.is_sure else " whenever this converts it",
        "loss": loss,
        "expects": "takes log-probabilities" if takes_logs else f"applies {fault.name} itself",
        "remedy": "use `log_softmax`" if takes_logs else "give the loss the logits",
    }
    has_note = wording.note and fault.other and not fault.site.shares_line(fault.other)
    return Detection(
        fault.site,
        f"module-{wording.code}",
        wording.message.format(**terms),
        sentence(wording.hint.format(**terms)),
        "error" if fault.is_sure else "warning",
        [(fault.other, wording.note)] if has_note and fault.other else [],
        wording.fix(fault),
        causes=[Cause(fault.site, wording.code)],
    )
