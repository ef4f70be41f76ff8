"""What the calls of a run say about axes.

They give ranks, and can show that an axis is wrong. They never give a size, or make two axes one:
sizes that were equal may be so by chance.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from nncheck.analysis.domains.tensors.signatures.slots import RESULT, Slot
from nncheck.runtime.journal import SeenSizes
from nncheck.types import ArrayType, Sizes, TupleType, Type, is_subtype


def _tensors(call: SeenSizes) -> dict[Slot, ArrayType]:
    def within(slot: Slot, value: Type) -> Iterator[tuple[Slot, ArrayType]]:
        if isinstance(value, ArrayType):
            yield slot, value
        elif isinstance(value, TupleType):
            for index, item in enumerate(value.items):
                yield from within(slot.item(len(value.items), index), item)

    return dict(pair for name, value in call.values for pair in within(Slot(name), value))


def ranks(calls: Iterable[SeenSizes]) -> dict[Slot, int]:
    """Of the inputs that had the same one in all calls."""
    found: dict[Slot, set[int]] = {}
    for call in calls:
        for slot, tensor in _tensors(call).items():
            found.setdefault(slot, set()).add(len(tensor.axes))
    return {slot: min(own) for slot, own in found.items() if len(own) == 1 and slot.name != RESULT}


def unnamed(arrays: Mapping[Slot, ArrayType], calls: Sequence[SeenSizes]) -> int:
    """How many axes of the tensors in these calls the arrays say nothing of."""
    total = 0
    for slot, tensor in (pair for call in calls for pair in _tensors(call).items()):
        axes = arrays[slot].axes if slot in arrays else ("...",)
        total += axes.count("_") + axes.count("...") * (len(tensor.axes) - len(axes) + 1)
    return total


def contradiction(arrays: Mapping[Slot, ArrayType], calls: Iterable[SeenSizes]) -> str:
    """Says what did not fit, if anything did, as where the program patches a module."""
    for call in calls:
        sizes, tensors = Sizes(), _tensors(call)
        for slot, array in arrays.items():
            if slot in tensors and not is_subtype(tensors[slot], array, sizes):
                what = "its result" if slot.name == RESULT else f"`{slot.name}`"
                return f"in the run, {what} was not what the source shows"
    return ""
