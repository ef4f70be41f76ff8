"""Hold a module to `torch.export`, with the sizes that it ran on."""
