"""Datasets of tensors, and the batches that a loader makes of them.

Each stands as an iterator of unknown length, with one item for all that it gives.
"""

from nncheck.analysis.domains.tensors.opens import Result, as_value
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, symbol
from nncheck.analysis.domains.tensors.table import functions
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.python.values import Items

_OWNERS = "torch.utils.data torch.utils.data.dataset"


@functions(_OWNERS, "TensorDataset")
def _dataset(use: Use) -> Result:
    tensors = [use(n, "").tensor for n in range(len(use.given.positional) * use.given.exact)]
    rows = tuple(tensor.like(use.sizes(tensor, least=1)[1:]) for tensor in tensors)
    return Items("iterator", [as_value(rows)], exact=False) if rows else None


@functions("torch.utils.data", "DataLoader")
def _loader(use: Use) -> Result:
    match use(0, "dataset").value:
        case Items(kind="iterator", exact=False, values=[Items() as row]) if (
            use(7, "collate_fn", None).is_none and not use(1, "batch_size", 1).is_none
        ):
            size = use(1, "batch_size", 1).size
            is_one = size == 1 and use(4, "batch_sampler", None).is_none
            batch = 1 if is_one else symbol("input", "batch")  # the last may be smaller
            made = [_batched(item, batch) for item in Given(use, row).items]
            return Items("iterator", [as_value([*made])], exact=False)
    raise UnknownError


def _batched(item: Given, batch: Size) -> Shape:
    if item.is_tensor and item.tensor.lead is None:
        return item.tensor.like((batch, *item.tensor.sizes))
    return Shape([batch]) if item.is_number else Shape.unknown()
