"""Refuse NumPy 1. The distribution allows it, so that the checker upgrades nobody's NumPy."""

import numpy as np

if np.__version__.startswith("1."):
    raise ImportError(f"nnref needs NumPy 2, not {np.__version__}")
