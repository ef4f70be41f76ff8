import collections

import pytest
import torch

import nnref


@pytest.fixture
def clear_global_hooks(monkeypatch):
    """A function that gives both libraries empty tables of global hooks, until the test ends."""

    def clear():
        for home in (torch.nn.modules.module, nnref.nn.modules.module):
            for name in [name for name in vars(home) if name.startswith("_global_")]:
                blank = None if "_is_" in name else collections.OrderedDict()
                monkeypatch.setattr(home, name, blank)

    clear()
    return clear
