"""The rules for sizes. Each file registers its own in the tables."""

from nncheck.analysis.domains.tensors.ops import (  # noqa: F401
    casts,
    einops,
    einsum,
    gathering,
    matrices,
    spectra,
    elementwise,
    factories,
    indexing,
    joining,
    measures,
    moving,
    products,
    reductions,
    repeating,
    reshaping,
    splitting,
)
