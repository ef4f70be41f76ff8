"""Type code as the TorchScript compiler does, and go on after what it would reject."""
