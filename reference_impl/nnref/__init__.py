"""Module, pooling and autodiff on NumPy, with the names of torch."""
