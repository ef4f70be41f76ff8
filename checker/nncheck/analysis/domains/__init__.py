"""The analyses that ride on the interpreter, each with facts of its own about tensors."""
