"""`shape-*`: sizes that do not fit. And jaxtyping's axes, where the code contradicts them."""

from collections.abc import Iterator

from nncheck.analysis.domains.tensors.survey import Survey
from nncheck.analysis.domains.tensors.trail import Clash
from nncheck.findings import Severity
from nncheck.findings.text import sentence
from nncheck.rules.base import Analysis, Detection, Unit


def check(unit: Unit) -> Iterator[Detection]:
    return _detections(unit, "shape-")


def check_axes(unit: Unit) -> Iterator[Detection]:
    return _detections(unit, "annotation-") if "jaxtyping" in unit.module.packages else iter(())


def _survey(_: Analysis) -> Survey:
    return Survey()


def _detections(unit: Unit, family: str) -> Iterator[Detection]:
    clashes = unit.analysis.shared(_survey).clashes(unit.module, unit.definitions)
    return (_detection(clash) for clash in clashes if clash.code.startswith(family))


def _detection(clash: Clash) -> Detection:
    severity: Severity = "error" if clash.is_certain else "warning"
    hint = sentence(clash.hint)
    return Detection(clash.site, clash.code, clash.message, hint, severity, clash.notes)
