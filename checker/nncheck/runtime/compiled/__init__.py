"""Observe the calls that `torch.compile` traces. Import this only once torch is loaded."""
