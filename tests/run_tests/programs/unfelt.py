"""Prints all that could show an observer. The output must be the same with and without one."""

import copy
import inspect
import io
import pickle
import random
import subprocess
import sys
import threading
import traceback
import warnings

import cloudpickle
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader


class Block(nn.Module):
    """A docstring."""

    width: int

    def __init__(self, width: int = 4) -> None:
        super().__init__()
        self.width = width
        self.arguments = sorted(locals())
        self.linear = nn.Linear(width, width)
        self.drop = nn.Dropout()

    def forward(self, x: Tensor) -> Tensor:
        """Another docstring."""
        return self.flat(self.drop(self.linear(x)), x.size(0))

    def flat(self, x: Tensor, rows: int) -> Tensor:
        return x.reshape(rows, -1)


class Breaks(nn.Module):
    def forward(self, x: Tensor, scale: int) -> Tensor:
        x = x * scale
        torch._dynamo.graph_break()
        return x + 1


class Noisy(nn.Module):
    def forward(self, items: list[int], numbers: "object") -> int:
        warnings.warn("from the caller", stacklevel=2)
        print(sorted(locals()), [frame.name for frame in traceback.extract_stack()])
        return sum(numbers) // len(items)


class Doubling(nn.Module):
    def forward(self, index: int) -> int:
        return index * 2


class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return Doubling()(index)


def main():
    print(sys.argv, __name__, sys.path[0] == __file__.rpartition("/")[0], __spec__)
    torch.manual_seed(0), random.seed(0), np.random.seed(0)
    block, x = Block(), torch.randn(3, 4)
    print(block(x), block.arguments, sorted(vars(block)), sorted(vars(Block)))
    print(inspect.signature(Block), inspect.getsource(Block.forward), Block.forward.__doc__)
    block.eval()

    print(torch.jit.script(block).code, torch.jit.script(block)(x))
    print(torch.jit.trace(block, x)(x))
    print(torch.fx.symbolic_trace(block).code)
    rows = {"x": {0: torch.export.Dim("rows")}}
    for strict in (False, True):
        program = torch.export.export(block, (x,), dynamic_shapes=rows, strict=strict)
        print(program.module()(x[:2]), len(program.graph.nodes))
    graphs = []

    def backend(graph, inputs):
        graphs.append(len(graph.graph.nodes))
        return graph

    whole = torch.compile(block, backend=backend, fullgraph=True, dynamic=True)
    print(whole(x), Block()(x), whole(x[:2]), torch.compile(Breaks(), backend=backend)(x, 2), graphs)
    print(torch.vmap(block)(x[:, None]))

    file = io.BytesIO()
    torch.save(block, file)
    print(len(file.getvalue()), pickle.loads(pickle.dumps(block))(x), copy.deepcopy(block)(x))
    elsewhere = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(None, 21))"
    pickled = cloudpickle.dumps(Doubling.forward)
    command = [sys.executable, "-I", "-S", "-c", f"import sys; sys.path += {sys.path}; {elsewhere}"]
    print(subprocess.run(command, input=pickled, capture_output=True).stdout)

    results = []
    threads = [threading.Thread(target=lambda: results.append(block(x).sum())) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(results, list(DataLoader(Data(), batch_size=2, num_workers=1)))

    print(Noisy().forward([1], iter([1, 2])))
    print(torch.rand(1), random.random(), np.random.rand())
    Noisy().forward([], iter([]))


if __name__ == "__main__":
    main()
