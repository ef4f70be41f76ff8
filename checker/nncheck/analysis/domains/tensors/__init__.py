"""The domain of tensors: their rank, sizes and dtype."""
