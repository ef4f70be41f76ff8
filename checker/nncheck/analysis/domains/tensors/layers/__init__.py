"""The rules for the sizes of `torch.nn`. Each file registers its own in the tables."""

from nncheck.analysis.domains.tensors.layers import (  # noqa: F401
    activations,
    attention,
    classifying,
    convolutions,
    distances,
    embeddings,
    linear,
    losses,
    norms,
    packing,
    padding,
    pools,
    rearranging,
    recurrent,
    resampling,
    transformers,
)
