"""The cost of observing a loop over small modules, beside beartype and typeguard.

    python benchmarks/observation.py

All variants live in one observed process and take turns, so they meet the same noise. The
unobserved one is the same source, loaded from outside nncheck's scope. Recording for a target
listens to torch's own code too, so that variant takes turns with a process that has no nncheck.
"""

import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from subprocess import PIPE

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


def load(folder: str, name: str) -> Callable[[], float]:
    """Gives what times one round of a variant."""
    import torch

    torch.set_num_threads(1)
    sys.path += [folder, str(Path.cwd())]
    model = importlib.import_module(f"{name}_model").Stack(WIDTH, DEPTH)
    x = torch.randn(BATCH, WIDTH)

    def one_round() -> float:
        with torch.no_grad():
            start = time.thread_time()
            for _ in range(CALLS):
                model(x)
            return time.thread_time() - start

    return one_round


def compare(variants: dict[str, Callable[[], float]]) -> None:
    """The first variant is the yardstick."""
    rounds = [[one_round() for one_round in variants.values()] for _ in range(ROUNDS)]
    plain = statistics.median(times[0] for times in rounds)
    print(f"a block takes {plain / CALLS / DEPTH * 1e6:.1f} us")
    for index, name in list(enumerate(variants))[1:]:
        ratio = statistics.median(times[index] / times[0] for times in rounds)
        print(f"{name:<40}{ratio:.3f}x", flush=True)


def serve(folder: str, name: str) -> None:
    """Time a round for each line of input."""
    one_round = load(folder, name)
    for _ in sys.stdin:
        print(one_round(), flush=True)


def ask(process: "subprocess.Popen[str]") -> float:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def main() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    itself, run = str(Path(__file__).resolve()), (sys.executable, "-m", "nncheck", "run")
    with tempfile.TemporaryDirectory() as inside, tempfile.TemporaryDirectory() as outside:
        for name, (imports, decorator) in VARIANTS.items():
            path = Path(inside if name == "nncheck" else outside, f"{name}_model.py")
            path.write_text(MODEL.format(imports=imports, decorator=decorator))
        subprocess.run([*run, itself, outside], cwd=inside, check=True)

        everything = [
            "--script",
            "--export",
            "--compile",
            "--baseline",
            "known.json",
            "--update-baseline",
        ]
        start = partial(subprocess.Popen, cwd=inside, stdin=PIPE, stdout=PIPE, text=True)
        with (
            start([sys.executable, itself, outside, "unobserved"]) as plain,
            start([*run, *everything, itself, outside, "nncheck"]) as observed,
        ):
            title = "nncheck, every target and a baseline"
            compare({"unobserved": partial(ask, plain), title: partial(ask, observed)})
            observed.communicate()


if __name__ == "__main__":
    match sys.argv[1:]:
        case [folder, name]:
            serve(folder, name)
        case [folder]:
            compare({name: load(folder, name) for name in VARIANTS})
        case _:
            main()
