"""Code that compiles, and then does something else than in Python."""

from collections.abc import Iterator

from nncheck.analysis.script.model import Compiled
from nncheck.rules.base import Detection, Unit
from nncheck.rules.differences import effects, entries, values

_CHECKS = (
    values.boolean_value,
    values.float_result,
    values.accumulator,
    effects.not_in_place,
    effects.generator,
)


def check(unit: Unit) -> Iterator[Detection]:
    records = {record: None for root in unit.scripted for record in root.reached}
    called = {part: None for root in unit.scripted for part in _entries(root.compiled)}
    found = unit.analysis.shared(_found_by_record)
    for record in records:
        if record.function and not unit.analysis.project.is_installed(record.function.module):
            if record not in found:
                found[record] = [item for each in _CHECKS for item in each(record.function, record)]
            yield from found[record]
            if record in called:
                yield from entries.copied_argument(record.function, record)
                yield from entries.lost_none(unit, record.function, record)


def _found_by_record(_: object) -> dict[Compiled, list[Detection]]:
    return {}


def _entries(root: Compiled) -> list[Compiled]:
    """The functions that Python code calls directly."""
    return [root] if root.function else [used for used in root.uses if used.function]
