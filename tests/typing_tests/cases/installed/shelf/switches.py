"""Nothing imports this file."""

from torch import nn


def save_memory(model: nn.Module) -> None:
    for _, module in model.named_modules():
        module.recompute = True
        model.on_the_root = True
