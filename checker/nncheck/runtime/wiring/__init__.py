"""Find the layers and tensors that a module keeps without registering them."""
