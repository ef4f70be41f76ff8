"""The cost of observing a loop over small modules, beside beartype and typeguard.

    python benchmarks/observation.py

All variants live in one observed process and take turns, so they meet the same noise. The
unobserved one is the same source, loaded from outside nncheck's scope.
"""

import importlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODEL = """
import torch
from torch import Tensor, nn
{imports}

{decorator}
class Block(nn.Module):
    scale: float

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.scale = 0.5

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return x + self.scale * self.linear(x).relu()

{decorator}
class Stack(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        for block in self.blocks:
            x = block(x)
        return x
"""
VARIANTS = {
    "unobserved": ("", ""),
    "nncheck": ("", ""),
    "beartype": ("from beartype import beartype", "@beartype"),
    "typeguard": ("from typeguard import typechecked", "@typechecked"),
}
WIDTH, DEPTH, BATCH = 32, 8, 8
ROUNDS, CALLS = 300, 20


def measure(outside: str) -> None:
    import torch

    torch.set_num_threads(1)
    sys.path += [outside, str(Path.cwd())]
    models = {
        name: importlib.import_module(f"{name}_model").Stack(WIDTH, DEPTH) for name in VARIANTS
    }
    x = torch.randn(BATCH, WIDTH)
    times: dict[str, list[float]] = {name: [] for name in VARIANTS}
    with torch.no_grad():
        for _ in range(ROUNDS):
            for name, model in models.items():
                start = time.thread_time()
                for _ in range(CALLS):
                    model(x)
                times[name].append(time.thread_time() - start)
    print(f"a block takes {statistics.median(times['unobserved']) / CALLS / DEPTH * 1e6:.1f} us")
    for name, taken in times.items():
        ratios = (own / plain for own, plain in zip(taken, times["unobserved"], strict=True))
        print(f"{name:<12}{statistics.median(ratios):.3f}x")


def main() -> None:
    with tempfile.TemporaryDirectory() as inside, tempfile.TemporaryDirectory() as outside:
        for name, (imports, decorator) in VARIANTS.items():
            path = Path(inside if name == "nncheck" else outside, f"{name}_model.py")
            path.write_text(MODEL.format(imports=imports, decorator=decorator))
        command = [sys.executable, "-m", "nncheck", "run", str(Path(__file__).resolve()), outside]
        subprocess.run(command, cwd=inside, check=True)


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
