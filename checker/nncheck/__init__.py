"""Make the type annotations of PyTorch modules true, and keep them true."""
