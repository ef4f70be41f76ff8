"""Datasets of tensors, and the batches that a loader makes of them.

Each stands as an iterator of unknown length, with one item for all that it gives.
"""

from nncheck.analysis.domains.tensors.opens import Result, as_value
from nncheck.analysis.domains.tensors.sizes import symbol
from nncheck.analysis.domains.tensors.table import functions
from nncheck.analysis.domains.tensors.use import Given, UnknownError, Use
from nncheck.analysis.python.values import Items

_OWNERS = "torch.utils.data torch.utils.data.dataset torch.utils.data.dataloader"


@functions(_OWNERS, "TensorDataset")
def _dataset(use: Use) -> Result:
    tensors = [use(n, "").tensor for n in range(len(use.given.positional) * use.given.exact)]
    rows = tuple(tensor.like(use.sizes(tensor, least=1)[1:]) for tensor in tensors)
    return Items("iterator", [as_value(rows)], exact=False) if rows else None


@functions(_OWNERS, "DataLoader")
def _loader(use: Use) -> Result:
    match use(0, "dataset").value:
        case Items(kind="iterator", exact=False, values=[Items() as row]) if (
            use(7, "collate_fn", None).is_none and not use(1, "batch_size", 1).is_none
        ):
            size = use(1, "batch_size", 1).size
            is_one = size == 1 and use(4, "batch_sampler", None).is_none
            batch = 1 if is_one else symbol("input", "batch")  # the last may be smaller
            tensors = [item.tensor for item in Given(use, row).items]
            made = [tensor.like((batch, *use.sizes(tensor))) for tensor in tensors]
            return Items("iterator", [as_value([*made])], exact=False)
    raise UnknownError
