"""Each module is called only under torch.compile. It prints what Dynamo did."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch._dynamo.utils import counters


class Pair(NamedTuple):
    values: Tensor
    count: int  # expect: annotation-attribute


@dataclass
class Box:
    mask: Tensor  # expect: annotation-attribute


class Heads(TypedDict):
    logits: Tensor


class Two(nn.Module):
    def forward(self, x: Tensor) -> Tensor:  # expect: annotation-return
        return x + 1, x


class Inlined(nn.Module):
    def forward(self, x: Tensor, scale: int) -> Tensor:  # expect: annotation-argument
        return x * scale


class Outer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inner = Inlined()

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x.sin(), 0.5)


class Breaks(nn.Module):
    def forward(
        self,
        x: Tensor,
        name: str,  # expect: annotation-argument
    ) -> list[Tensor]:  # expect: annotation-return
        y = x.cos()
        torch._dynamo.graph_break()
        return [y + 1, None]


class BreaksInReturn(nn.Module):
    def forward(
        self,
        x: Tensor,
        name: str,  # expect: annotation-argument
    ) -> Tensor:  # expect: annotation-return
        return x.cos().tolist()


class BreaksInLoop(nn.Module):
    def forward(self, x: Tensor) -> int:  # expect: annotation-return
        for _ in range(2):
            if x.sum() > 0:
                x = x + 1
        return x


class Records(nn.Module):
    def forward(self, x: Tensor) -> tuple[Pair, Box]:
        return Pair(x + 1, x.sum()), Box(None)


class Keys(nn.Module):
    def forward(self, x: Tensor) -> Heads:  # expect: annotation-return
        return {"logit": x + 1}


class Shapes(nn.Module):
    def forward(self, x: Float[Tensor, "n"]) -> Float[Tensor, "n"]:  # noqa: F821  # expect: annotation-return
        return torch.cat([x, x])


class Stores(nn.Module):
    last: int  # expect: annotation-attribute

    def __init__(self) -> None:
        super().__init__()
        self.last = 0

    def forward(self, x: Tensor) -> Tensor:
        self.last = x.sum()
        return x + 1


class Writes(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x += 1  # expect: alias-input-write
        return x * 2


class Hooked(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_forward_hook(self.hook)

    def hook(self, module: nn.Module, given: tuple[Tensor], result: Tensor) -> None:  # expect: annotation-return
        return result + 1

    def forward(self, x: Tensor) -> Tensor:
        return x * 2


class Sound(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers: nn.ModuleList = nn.ModuleList([nn.Identity()])

    def sizes(self, x: Tensor) -> tuple[int, float, bool, torch.Size, torch.dtype]:
        return x.size(0), x.size(0) / 2, x.size(0) > 1, x.shape, x.dtype

    def through(self, layer: nn.Module, x: Tensor, mode: Literal["a"]) -> dict[str, Tensor]:
        return {mode: layer(x)}

    def forward(self, x: Tensor, unused: object = None) -> tuple[Tensor, Tensor]:
        y = self.through(self.layers[0], x * self.sizes(x)[0], "a")["a"]
        return y.max(0)


class PassesOn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.inner = Breaks()

    def forward(self, x: Tensor) -> list[Tensor | None]:
        result = self.inner(x, "a")
        return [x, *result]


class UsesLater(nn.Module):
    def forward(self, x: Tensor, scale: int) -> Tensor:  # expect: annotation-argument
        y = x.cos()
        torch._dynamo.graph_break()
        return y * scale


class Dynamic(nn.Module):
    def forward(self, x: Tensor, scale: Literal[1, 2]) -> Tensor:  # expect: annotation-argument
        return x * scale


class WritesBefore(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        x.add_(1)  # expect: alias-input-write
        torch._dynamo.graph_break()
        return x * 2


class WritesAfter(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y = x * 2
        torch._dynamo.graph_break()
        x.add_(1)  # expect: alias-input-write
        return y


def backend(graph, inputs):
    graphs.append([node.op for node in graph.graph.nodes])
    return graph.forward


graphs = []
for cls in (Two, Outer, BreaksInLoop, Records, Keys, Shapes, Stores, Writes, Hooked):
    torch._dynamo.reset()
    torch.compile(cls(), backend=backend, fullgraph=cls is not BreaksInLoop)(torch.ones(2))
for cls in (Breaks, BreaksInReturn):
    module = cls()
    module.compile(backend=backend)
    for _ in range(3):
        module(torch.ones(2), 1)
for cls in (WritesBefore, WritesAfter):
    torch.compile(cls(), backend=backend)(torch.ones(2))
for cls, scales in ((UsesLater, (1, 0.5)), (Dynamic, (1, 2, 3))):
    module = torch.compile(cls(), backend=backend)
    for scale in scales:
        module(torch.ones(2), scale)
passes_on = torch.compile(PassesOn(), backend=backend)
passes_on(torch.ones(2)), passes_on(torch.ones(3))
sound = torch.compile(Sound(), backend=backend, fullgraph=True)
for size, unused in ((2, 1), (3, "a"), (4, torch.ones(1)), (5, 2.5)):
    sound(torch.ones(size), unused)
print(graphs, sum(counters["graph_break"].values()))
