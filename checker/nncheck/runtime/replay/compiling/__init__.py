"""Hold a module to `torch.compile`: its graph breaks, its recompilations and its values."""
