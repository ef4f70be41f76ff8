"""Decide a parameter's annotation, from its values and from what the code provides for."""

from collections.abc import Iterable, Iterator

from nncheck.analysis.names.annotations import SEQUENCE
from nncheck.analysis.names.scopes import Function
from nncheck.commands.annotate.changes import Change, Wanted
from nncheck.commands.annotate.generalise import annotation_for, generalise
from nncheck.commands.annotate.inferred import Inferred
from nncheck.runtime.journal import Seen, SeenCall
from nncheck.source import tree
from nncheck.types import (
    ANY,
    NONE,
    Instance,
    KeyedType,
    TupleType,
    alternatives,
    as_instance,
    is_subtype,
    widen,
)


def for_parameter(
    inferred: Inferred,
    change: Change,
    function: Function,
    parameter: tree.Parameter,
    calls: list[SeenCall],
    *,
    may_be_scripted: bool,
) -> Wanted | None:
    """The parameter has no annotation, or a false one."""
    file, values = inferred.file, list(values_of(parameter, calls))
    if parameter.annotation is not None:
        return annotation_for(file, values, parameter.annotation, may_narrow=False)
    if parameter.kind == "**":  # mostly passed on, so one run's values say little about it
        return None
    allowed, seen = inferred.parameter(function, parameter), {widen(each.type) for each in values}
    if allowed is ANY:
        if len(seen - {NONE}) == 1 and inferred.survey.is_tested(function, parameter):
            why = "the code tests its type, and the calls gave only one type"
            file.remarks.append((change.definition, f"`{parameter.name}` was not annotated: {why}"))
            return None
        return annotation_for(file, values, None, may_narrow=False)
    kept = alternatives(allowed)
    if may_be_scripted:  # TorchScript has no `Sequence`, and rejects most uses of a wider union
        listed = (each for each in kept if getattr(each, "name", "") != SEQUENCE)
        kept = frozenset(t for t in listed if t == NONE or any(is_subtype(s, t) for s in seen))
    missed = [each for each in seen if not any(is_subtype(each, other) for other in kept)]
    found = generalise(file, (*kept, generalise(file, missed)), keeps_classes=True)
    return None if found is ANY else Wanted(found)


def values_of(parameter: tree.Parameter, calls: Iterable[SeenCall]) -> Iterator[Seen]:
    """What a parameter received, with its default; for `*args` and `**kwargs`, the items."""
    for call in calls:
        for name, seen, default in call.parameters:
            if name != parameter.name:
                continue
            if parameter.kind not in ("*", "**"):
                yield from filter(None, (seen, default))
            elif isinstance(seen.type, Instance | TupleType | KeyedType):
                yield Seen(as_instance(seen.type).arguments[-1], fits=False)
