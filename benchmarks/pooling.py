"""Time nnref's pooling against single-thread torch, and measure its memory.

    python benchmarks/pooling.py [--rounds N]

Each time is the best CPU time of N rounds, in which the two libraries take turns. The exit status
is 1 if a target is missed.
"""

import argparse
import sys
import time
import tracemalloc
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

import nnref

SHAPE = (32, 64, 56, 56)
BACKWARD_TARGET = 1.5


class Case(NamedTuple):
    layer: str
    arguments: tuple[object, ...]
    target: float
    indices: bool = False

    def build(self, library: ModuleType) -> Any:
        options = {"return_indices": True} if self.indices else {}
        return getattr(library.nn, self.layer)(*self.arguments, **options)

    def __str__(self) -> str:
        arguments = ", ".join(map(str, self.arguments))
        return f"`{self.layer}({arguments})`" + " with indices" * self.indices


CASES = [
    Case("MaxPool2d", (2,), 0.5),
    Case("MaxPool2d", (3, 2, 1), 0.5),
    Case("AvgPool2d", (2,), 0.6),
    Case("AvgPool2d", (3, 2, 1), 0.6),
    Case("MaxPool2d", (2,), 1.0, indices=True),
    Case("MaxPool2d", (3, 2, 1), 1.0, indices=True),
    Case("AdaptiveAvgPool2d", (7,), 1.0),
    Case("AdaptiveAvgPool2d", (13,), 1.0),
    Case("AdaptiveAvgPool2d", (1,), 1.0),
    Case("AdaptiveMaxPool2d", (7,), 1.0),
    Case("AdaptiveMaxPool2d", (13,), 1.0),
    Case("AdaptiveMaxPool2d", (1,), 1.0),
    Case("AdaptiveMaxPool2d", (7,), 1.0, indices=True),
]

Job = Callable[[], Any]


def forward(library: ModuleType, case: Case, data: np.ndarray) -> Job:
    layer, x = case.build(library), library.from_numpy(data)
    return lambda: layer(x)


def backward(library: ModuleType, case: Case, data: np.ndarray) -> Job:
    x = library.from_numpy(data).requires_grad_()
    y = case.build(library)(x)
    cotangent = library.from_numpy(np.ones_like(y.detach().numpy()))

    def run() -> Any:
        y.backward(cotangent, retain_graph=True)
        gradient, x.grad = x.grad, None
        return gradient

    return run


def arrays(result: Any) -> list[np.ndarray]:
    return [part.numpy() for part in (result if isinstance(result, tuple) else [result])]


def best_times(jobs: list[Job], rounds: int) -> list[float]:
    """Also check that the jobs agree: a fast wrong answer is no result."""
    for ours, theirs in zip(*(arrays(job()) for job in jobs), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for number, job in enumerate(jobs):
            start = time.process_time()
            job()
            best[number] = min(best[number], time.process_time() - start)
    return best


def scratch_bytes(job: Job) -> int:
    """The most memory that the job holds at once, beyond what it returns."""
    tracemalloc.start()
    result = job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak - sum(array.nbytes for array in arrays(result))


def main() -> int:
    parser = argparse.ArgumentParser(description="Time nnref's pooling against torch.")
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    data = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    channels_last = np.ascontiguousarray(data.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)

    print("| Layer | Pass | torch, ms | Ratio | Target | Channels-last | Scratch / input |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    missed = False
    runs = [(case, forward, case.target) for case in CASES]
    runs += [(case, backward, BACKWARD_TARGET) for case in CASES if not case.indices]
    for case, make, target in runs:
        (ours, theirs), (ours_last, theirs_last) = (
            best_times([make(library, case, x) for library in (nnref, torch)], rounds)
            for x in (data, channels_last)
        )
        scratch = scratch_bytes(make(nnref, case, data)) / data.nbytes
        miss = ours / theirs > target or scratch > 1
        missed |= miss
        print(
            f"| {case} | {make.__name__} | {theirs * 1e3:.1f} | {ours / theirs:.2f} "
            f"| {target}{' MISSED' * miss} | {ours_last / theirs_last:.1f} | {scratch:.2f} |"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
