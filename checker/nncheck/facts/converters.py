"""What torch can turn a module into."""

CONVERTERS = {"script": "TorchScript", "export": "torch.export", "compile": "torch.compile"}
"""The title of each. Its key names its flag, its setting, its replay target and its codes."""
