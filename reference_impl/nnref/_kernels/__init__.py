"""The array work behind pooling and convolution. Nothing here knows of tensors or derivatives."""
