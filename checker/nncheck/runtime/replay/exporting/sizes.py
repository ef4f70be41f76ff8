"""Turn the guards that refuse recorded sizes into findings, one for each line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from nncheck.facts.remedies import EXPORT_SIZE_REMEDIES, EXPORT_SIZE_REMEDY, EXPORT_SYMBOL_REMEDY
from nncheck.runtime.files import class_place
from nncheck.runtime.journal import Fault, Place, Remark
from nncheck.runtime.privacy import shown_class
from nncheck.runtime.replay.axes import Axis
from nncheck.runtime.replay.exporting.forms import Form, listed
from nncheck.runtime.replay.exporting.guards import Assumptions, Guard
from nncheck.runtime.replay.exporting.sites import Site

CODE = "export-size"
_MOST_TENSORS_NAMED = 3


@dataclass(slots=True)
class _Cause:
    site: Site
    guard: Guard | None = None
    """None where the export failed, for the `reason` that torch gave."""
    reason: str = ""
    axes: set[Axis] = field(default_factory=set)


class Limits:
    """What keeps the axes of one form of call from being dynamic."""

    def __init__(self, form: Form) -> None:
        self._form = form
        self._causes: dict[Place, _Cause] = {}
        self._pinned: dict[tuple[Site, frozenset[Axis]], tuple[Assumptions, set[str]]] = {}

    @property
    def axes(self) -> set[Axis]:
        return {axis for cause in self._causes.values() for axis in cause.axes}

    @property
    def suspected(self) -> set[Axis]:
        """The axes that an operator has fixed in one export, which may have been by chance."""
        return {axis for _, axes in self._pinned for axis in axes} - self.axes

    def read(self, assumptions: Assumptions, broken: Iterable[Guard]) -> None:
        """Take in the guards of one export that refuse a call.

        Operators add guards of their own, as when a slice happens to cover a whole table. So one of
        theirs counts only once it has fixed the axis at two different sizes.
        """
        for guard in broken:
            axes = assumptions.axes_of(guard)
            if guard.site and guard.in_python:
                self.add(guard, axes)
            elif guard.site and guard.pins:
                key = guard.site, frozenset(axes)
                first, conditions = self._pinned.setdefault(key, (assumptions, set()))
                if first is assumptions:
                    conditions.add(str(guard.condition))
                elif str(guard.condition) not in conditions:
                    self.add(guard, axes)

    def add(self, guard: Guard, axes: Iterable[Axis]) -> None:
        assert guard.site is not None
        self._causes.setdefault(guard.site.place, _Cause(guard.site, guard)).axes.update(axes)

    def add_failure(self, site: Site, reason: str, axes: Iterable[Axis]) -> None:
        self._causes.setdefault(site.place, _Cause(site, None, reason)).axes.update(axes)

    def faults(self) -> Iterator[Fault]:
        for place, cause in self._causes.items():
            message, hint = self._wording(cause)
            library, owner = cause.guard and cause.guard.library, cause.site.owner
            notes = ((library, "the size is needed here, outside your code"),) if library else ()
            classes = ((class_place(owner), shown_class(owner)),) if owner else ()
            yield Fault(place, CODE, message, hint, notes, classes=classes)

    def _wording(self, cause: _Cause) -> tuple[str, str]:
        construct, guard = cause.site.construct(), cause.guard
        lead_in = f"`{self._form.job.subject}` cannot be exported for all of its sizes"
        axes = self._form.described(cause.axes)
        if guard is None:
            failure = f"{construct.title} fails on a dynamic {axes} ({cause.reason})"
            return f"{lead_in}: {failure}", EXPORT_SYMBOL_REMEDY
        hint = EXPORT_SIZE_REMEDIES.get("" if guard.library else construct.kind, EXPORT_SIZE_REMEDY)
        return f"{lead_in}: {construct.title} {'fixes' if guard.fixes else 'narrows'} {axes}", hint


def untried(subject: str, forms: Iterable[Form]) -> Iterator[Remark]:
    """Name the axes that had one size in all calls of each form."""
    names = {name: axis for form in forms for axis, name in form.names.items()}
    varied = {form.names[axis] for form in forms for axis in form.varied}
    tensors: dict[str, list[int]] = {}
    for name, (_, dimension) in names.items():
        if name not in varied:
            tensors.setdefault(name.rpartition(".")[0], []).append(dimension)
    parts = [
        f"{'axes' if dimensions[1:] else 'axis'} {listed(dimensions)} of `{name}`"
        for name, dimensions in tensors.items()
    ]
    if parts[_MOST_TENSORS_NAMED:]:
        parts[_MOST_TENSORS_NAMED:] = ["and more"]
    if parts and not varied:
        topic = "modules with a configuration whose sizes never varied, so that export fixed them"
        yield Remark(topic, f"`{subject}`")
    elif parts:
        item = f"`{subject}` ({', '.join(parts)})"
        yield Remark("axes that never varied, and so were not tried as dynamic in export", item)
