"""Copy modules with their calls, and replay them under TorchScript and export.

Import this only once the program has imported torch.
"""
