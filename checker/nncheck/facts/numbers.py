"""Where torch cannot tell an int from the float of the same value. Tests hold each to torch."""

_FUNCTIONAL = {
    "alpha_dropout": ("p",),
    "cosine_similarity": ("eps",),
    "dropout": ("p",),
    "dropout2d": ("p",),
    "gumbel_softmax": ("tau",),
    "interpolate": ("scale_factor",),
    "normalize": ("p", "eps"),
    "pad": ("value",),
    "pairwise_distance": ("p", "eps"),
    "scaled_dot_product_attention": ("dropout_p", "scale"),
}
TAKEN_AS_FLOAT: dict[str, tuple[str, ...]] = {
    **{f"torch.nn.functional.{name}": parameters for name, parameters in _FUNCTIONAL.items()},
    "torch.cdist": ("p",),
}
"""Any other function may compute with the number in Python, or take its dtype from it."""
