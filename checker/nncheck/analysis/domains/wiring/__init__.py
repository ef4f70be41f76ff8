"""What a module registers, and where the tensors are that its `forward` brings together."""
