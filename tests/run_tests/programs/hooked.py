"""For `--script`: hooks that do not compile. Each marked line must be reported, and no other."""

from functools import partial

import torch
from torch import Tensor, nn


def sound(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output


def scale(module, inputs: tuple[Tensor], output: Tensor, by: float) -> Tensor:
    return output * by


def faulty(module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    return (inputs[0] * len({1}),)  # expect: script-compile


def mistyped(module, inputs):  # expect: script-compile
    return None


def calls_unknown(module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output.unknown() if torch.jit.is_scripting() else output  # expect: script-compile


class Spy:
    def __call__(self, module, inputs, output):
        pass

    def note(self, module, inputs: tuple[Tensor], output: Tensor) -> None:
        pass


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(2, 2)
        self.layer.register_forward_hook(sound)

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x)

    def watch(self, module, inputs):
        pass


nets = [Net() for _ in range(11)]
a, b, c, d, e, f, g, h, i, j, k = (net.layer for net in nets)
a.register_forward_hook(lambda module, inputs, output: None)  # expect: script-compile
b.register_forward_pre_hook(
    lambda module, inputs: None,  # expect: script-compile
)
c.register_forward_hook(partial(scale, by=2.0))  # expect: script-compile
d.register_forward_hook(Spy())  # expect: script-compile
e.register_forward_hook(Spy().note)  # expect: script-compile
f.register_forward_pre_hook(nets[5].watch)  # expect: script-compile
g.register_forward_pre_hook(faulty)
h.register_forward_pre_hook(mistyped)
i.register_forward_hook(calls_unknown)
nn.utils.spectral_norm(j)  # expect: script-compile
nets[10].register_forward_hook(lambda module, inputs, output: output)  # expect: script-compile
for net in nets:
    net(torch.ones(2))
