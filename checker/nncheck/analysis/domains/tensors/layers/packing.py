"""Packed sequences."""

from dataclasses import dataclass

from nncheck.analysis.domains.tensors.layers.settings import amount, is_set
from nncheck.analysis.domains.tensors.opens import Plain, Result
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.table import functions
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.python.values import Tracked
from nncheck.types import ANY


@dataclass(slots=True, eq=False)
class Packed(Plain):
    """`step` has the sizes of one step of one sequence."""

    batch: Size
    step: Shape


def packed(given: Given) -> Packed | None:
    facts = getattr(given.value, "facts", None)
    return facts if isinstance(facts, Packed) else None


def _batch_axis(use: Use, position: int) -> int:
    if (batch_first := is_set(use, use(position, "batch_first", False))) is None:
        raise UnknownError
    return 1 - batch_first


@functions("torch.nn.utils.rnn", "pack_padded_sequence")
def _pack(use: Use) -> Result:
    tensor = use(0, "input").tensor
    if tensor.lead:
        return Tracked(ANY, Packed(unknown(), Shape.unknown(tensor.dtype)))
    sizes = use.sizes(tensor, least=2)
    return Tracked(ANY, Packed(sizes[_batch_axis(use, 2)], tensor.like(sizes[2:])))


@functions("torch.nn.utils.rnn", "pad_packed_sequence")
def _unpack(use: Use) -> Result:
    if (found := packed(use(0, "sequence"))) is None or found.step.lead:
        raise UnknownError
    first = [amount(use(3, "total_length", None))]
    first.insert(_batch_axis(use, 1), found.batch)
    return found.step.like([*first, *found.step.sizes]), Shape([found.batch], "int64")
