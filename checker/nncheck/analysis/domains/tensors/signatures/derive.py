"""What holds for the tensors of a function in all its calls."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

from nncheck.analysis.domains.tensors.rigour import rigorous
from nncheck.analysis.domains.tensors.shapes import DType
from nncheck.analysis.domains.tensors.signatures.budget import Budget, SpentError
from nncheck.analysis.domains.tensors.signatures.cases import Case, Cases, UncoveredError
from nncheck.analysis.domains.tensors.signatures.domain import FLOATING
from nncheck.analysis.domains.tensors.signatures.parameters import Types
from nncheck.analysis.domains.tensors.signatures.patterns import patterns
from nncheck.analysis.domains.tensors.signatures.receivers import Receivers
from nncheck.analysis.domains.tensors.signatures.slots import RESULT, Slot, is_plain, paths
from nncheck.analysis.domains.tensors.signatures.splits import Reach
from nncheck.analysis.domains.tensors.signatures.uses import Uses
from nncheck.analysis.names.scopes import Function
from nncheck.analysis.python.attributes import World
from nncheck.types import NONE, TENSOR, ArrayType, alternatives
from nncheck.types.axes import DTYPE_CLASSES

_Covered: TypeAlias = Mapping[Cases, Reach]
_ANY_DTYPE = DTYPE_CLASSES["Shaped"]


class Deriver:
    """For the functions of one class, which share its instances."""

    def __init__(self, world: World, types: Types, uses: Uses) -> None:
        self._types, self._uses = types, uses
        self._receivers = Receivers(world, types, uses)

    def close(self) -> None:
        self._receivers.close()

    def arrays(
        self, function: Function, names: Collection[str], ranks: Mapping[Slot, int] | None = None
    ) -> dict[Slot, ArrayType]:
        """For the tensors in these parameters, or in the `RESULT`, of which something is known.

        With `ranks`, only for the calls whose inputs have so many axes.
        """
        inputs, optional = self._inputs(function)
        ranks = {slot: n for slot, n in (ranks or {}).items() if slot.name in names}
        results = [Slot(RESULT, path) for path in paths(self._types(function, RESULT))]
        if not (slots := [slot for slot in (*inputs, *results) if slot.name in names]):
            return {}
        try:
            with rigorous():
                covered, found = _covered(self._cases(function, ranks), {})
                dtypes = {slot: d for slot in inputs if (d := _only_dtype(slot, covered))}
                if dtypes and not all(_dtypes(found, slot) for slot in results):
                    _, found = _covered(covered, dtypes)
                classes = {s: _class_of(dtypes.get(s)) or _dtypes(found, s) for s in slots}
                axes = patterns(found, slots, optional, [slot for slot in slots if classes[slot]])
        except (UncoveredError, SpentError):
            return {}
        return {slot: ArrayType(TENSOR, classes[slot], own) for slot, own in axes.items()}

    def _cases(self, function: Function, ranks: Mapping[Slot, int]) -> _Covered:
        is_bound = function.has_receiver and "builtins.classmethod" not in function.decorators
        classes = self._uses.receivers(function) if is_bound else [None]
        budget = Budget(function)
        each = (
            Cases(self._receivers, function, cls, self._types, budget, ranks) for cls in classes
        )
        return dict.fromkeys(each, max(Reach))

    def _inputs(self, function: Function) -> tuple[list[Slot], set[Slot]]:
        """With those that a call may leave without a tensor."""
        slots, optional = list[Slot](), set[Slot]()
        for parameter in function.node.parameters[function.has_receiver :]:
            type_ = self._types(function, parameter.name)
            if is_plain(type_) and parameter.kind not in ("*", "**"):
                slots += (own := [Slot(parameter.name, path) for path in paths(type_)])
                is_optional = parameter.default is not None or NONE in alternatives(type_)
                optional.update(slot for slot in own if is_optional or slot.path)
        return slots, optional


def _covered(most: _Covered, dtypes: Mapping[Slot, str]) -> tuple[_Covered, list[Case]]:
    """All cases, with the greatest reach that each class allows. Raises UncoveredError."""
    reached, found = dict[Cases, Reach](), list[Case]()
    for cases in most:
        own, limit = list[Case](), most[cases]
        for reach in reversed(Reach):
            if reach <= limit and cases not in reached:
                try:
                    own, reached[cases] = [*cases.each(reach, dtypes)], reach
                except UncoveredError as error:
                    limit = Reach(error.needed - 1)
        if not own:  # that it never returns is more likely a fault of the analysis
            raise UncoveredError
        found += own
    return reached, found


def _only_dtype(slot: Slot, covered: _Covered) -> str | None:
    """One of the only class of dtypes, among those of jaxtyping, for which a call can return."""

    def allows(dtype: str) -> bool:
        return any(_allows(*each, slot, dtype) for each in covered.items())

    exact = [dtype for dtype in ("int64", "bool") if allows(dtype)]
    others = (FLOATING, "uint8", "complex64") if exact else ("complex64",)
    return None if exact[1:] or any(map(allows, others)) else [*exact, FLOATING][0]


def _allows(cases: Cases, reach: Reach, slot: Slot, dtype: str) -> bool:
    """A single run that splits nothing mostly shows that it does not."""
    try:
        return all(
            any(slot in case.views for case in cases.each(each, {slot: dtype}))
            for each in dict.fromkeys((Reach.NOTHING, reach))
        )
    except UncoveredError:
        return True


def _dtypes(cases: Sequence[Case], slot: Slot) -> frozenset[str]:
    classes = {_class_of(case.views[slot].dtype) for case in cases if slot in case.views}
    return classes.pop() if len(classes) == 1 else _ANY_DTYPE


def _class_of(dtype: DType) -> frozenset[str]:
    return next((dtypes for dtypes in DTYPE_CLASSES.values() if dtype in dtypes), _ANY_DTYPE)
