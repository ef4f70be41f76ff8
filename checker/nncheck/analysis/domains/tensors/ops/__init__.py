"""The rules for sizes. Each file registers its own in the tables."""

from nncheck.analysis.domains.tensors.ops import elementwise, linear  # noqa: F401
