"""The rules for sizes. Each file registers its own in the tables."""

from nncheck.analysis.domains.tensors.ops import (  # noqa: F401
    casts,
    data,
    einops,
    einsum,
    elementwise,
    factories,
    gathering,
    indexing,
    joining,
    matrices,
    measures,
    moving,
    products,
    reductions,
    repeating,
    reshaping,
    spectra,
    splitting,
)
