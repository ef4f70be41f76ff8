"""Time nnref's pooling against single-thread torch, on cases that are drawn from a seed.

    python benchmarks/pooling.py [--seed N] [--cases N] [--rounds N] [--worst N] [--only WORD]

Each time is the best CPU time of several rounds, in which the two libraries take turns. The exit
status is 1 if a target is missed.
"""

import argparse
import math
import os
import random
import statistics
import sys
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

# BLAS, which NumPy calls, gets one thread too.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import torch

import nnref

MEGABYTE = 2**20
BYTES = {"large": (MEGABYTE, 32 * MEGABYTE), "small": (2**8, MEGABYTE)}
# The shortest and the longest axis of a plane, by rank.
LENGTHS = {1: (16, 16_384), 2: (7, 256), 3: (4, 64)}
# The median and the worst ratio.
TARGETS = {
    ("large", "forward"): (0.4, 1.0),
    ("large", "backward"): (0.8, 1.5),
    ("channels-last", "forward"): (2.0, math.inf),
    ("channels-last", "backward"): (2.0, math.inf),
}
# Each family, and how often it is drawn.
FAMILIES = {
    "max_pool": 5,
    "avg_pool": 5,
    "adaptive_max_pool": 3,
    "adaptive_avg_pool": 3,
    "lp_pool": 1,
    "fractional_max_pool": 1,
    "max_unpool": 1,
}
DTYPES = {"float32": 12, "float64": 4, "float16": 2, "int64": 1, "uint8": 1}

Job = Callable[[], Any]


class Case(NamedTuple):
    family: str
    rank: int
    shape: tuple[int, ...]
    dtype: str
    options: dict[str, Any]

    def __str__(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self.options.items() if value)
        return f"{self.family}{self.rank}d({self.dtype}{list(self.shape)}, {options})"

    def data(self, *, channels_last: bool) -> np.ndarray:
        x = np.random.default_rng(0).standard_normal(self.shape, np.float32)
        x = (x if "float" in self.dtype else abs(x) * 40).astype(self.dtype)
        return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1) if channels_last else x

    def call(self, library: ModuleType, data: np.ndarray) -> tuple[Any, Job]:
        """The input, and a job that pools it."""
        function = getattr(library.nn.functional, f"{self.family}{self.rank}d")
        options, others = dict(self.options), []
        if self.family == "max_unpool":  # the shape is that of its output
            pool = getattr(torch.nn.functional, f"max_pool{self.rank}d")
            data, indices = arrays(pool(torch.from_numpy(data), **options, return_indices=True))
            options["output_size"], others = self.shape[2:], [library.from_numpy(indices)]
        if self.family == "fractional_max_pool":
            samples = np.random.default_rng(0).uniform(0, 0.99, (*self.shape[:2], self.rank))
            options["_random_samples"] = library.from_numpy(samples.astype(self.dtype))
        x = library.from_numpy(data)
        return x, lambda: function(x, *others, **options)


def spread(rng: random.Random, low: float, high: float) -> int:
    """A number that is as likely to lie in one octave as in another."""
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def draw_options(rng: random.Random, family: str, plane: list[int]) -> dict[str, Any]:
    def per_axis(choose: Callable[[], int]) -> tuple[int, ...]:
        """Mostly the same number for every axis."""
        return tuple(choose() for _ in plane) if rng.random() < 0.25 else (choose(),) * len(plane)

    options: dict[str, Any] = {}
    if family.endswith("max_pool"):
        options["return_indices"] = rng.random() < 0.3
    if family.startswith("adaptive"):
        is_global = rng.random() < 0.2
        sizes = per_axis(lambda: 1 if is_global else spread(rng, 2, min(plane)))
        return {"output_size": sizes, **options}
    longest = {1: 64, 2: 13, 3: 5}[len(plane)] if rng.random() < 0.3 else 4
    kernel = per_axis(lambda: spread(rng, 1.6, longest))
    if family == "fractional_max_pool":
        sizes = tuple(int(length * rng.uniform(0.4, 0.8)) for length in plane)
        return {"kernel_size": kernel, "output_size": sizes, **options}
    stride = kernel if rng.random() < 0.4 else per_axis(lambda: rng.randint(1, max(kernel)))
    options = {"kernel_size": kernel, "stride": stride, **options}
    if family == "lp_pool":
        size = kernel if len(plane) > 1 else kernel[0]
        return {**options, "kernel_size": size, "norm_type": rng.choice([2, 2, 4])}
    options["padding"] = tuple(size // 2 for size in kernel) if rng.random() < 0.4 else 0
    if family != "max_unpool":
        options["ceil_mode"] = rng.random() < 0.2
    if family == "max_pool":
        options["dilation"] = 2 if rng.random() < 0.15 else 1
    if family == "avg_pool":
        options["count_include_pad"] = rng.random() < 0.7
    return options


def draw(rng: random.Random, group: str) -> Iterator[Case]:
    """Cases without end. Only those that torch refuses are left out."""
    size, channels_last = "small" if group == "small" else "large", group == "channels-last"
    while True:
        [family] = rng.choices(list(FAMILIES), list(FAMILIES.values()))
        [dtype] = rng.choices(list(DTYPES), list(DTYPES.values()))
        rank, total = rng.choice([1, 2, 2, 3]), spread(rng, *BYTES[size])
        plane = [spread(rng, *LENGTHS[rank]) for _ in range(rank)]
        plane = plane[:1] * rank if rng.random() < 0.6 else plane
        planes = math.ceil(total / np.dtype(dtype).itemsize / math.prod(plane))
        channels = spread(rng, 1, min(planes, 1024)) if rng.random() < 0.2 else min(planes, 64)
        shape = (math.ceil(planes / channels), channels, *plane)
        case = Case(family, rank, shape, dtype, draw_options(rng, family, plane))
        if size == "small" and math.prod(shape) * np.dtype(dtype).itemsize >= MEGABYTE:
            continue
        if channels_last and (rank == 1 or channels == 1):  # torch has no such layout
            continue
        try:
            sample = case._replace(shape=(1, 2, *plane))
            sample.call(torch, sample.data(channels_last=channels_last))[1]()
        except (RuntimeError, ValueError, AttributeError):
            continue
        yield case


def forward(library: ModuleType, case: Case, data: np.ndarray) -> Job:
    return case.call(library, data)[1]


def backward(library: ModuleType, case: Case, data: np.ndarray) -> Job:
    x, pool = case.call(library, data)
    x.requires_grad_()
    y = result[0] if isinstance(result := pool(), tuple) else result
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
        # torch rounds to half precision after each step of a sum.
        tolerance = {"float16": 5e-2, "float32": 1e-4, "float64": 1e-9}.get(ours.dtype.name, 0)
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance)
    best = [math.inf] * len(jobs)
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


class Timing(NamedTuple):
    ratio: float
    torch_seconds: float
    scratch: int
    case: Case


def measure(case: Case, group: str, rounds: int) -> Iterator[tuple[str, Timing]]:
    data = case.data(channels_last=group == "channels-last")
    for make in (forward, backward) if "float" in case.dtype else (forward,):
        jobs = [make(library, case, data) for library in (nnref, torch)]
        ours, theirs = best_times(jobs, rounds)
        yield make.__name__, Timing(ours / theirs, theirs, scratch_bytes(jobs[0]), case)


def report(timings: dict[tuple[str, str], list[Timing]], worst: int) -> bool:
    """Print the tables, and return whether a target was missed."""
    print("| Input | Pass | Cases | Median | 9 in 10 | Worst | Targets | Most scratch, MB |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    missed = False
    for key, found in timings.items():
        ratios = sorted(timing.ratio for timing in found)
        median, high = statistics.median(ratios), ratios[math.ceil(len(ratios) * 0.9) - 1]
        targets = TARGETS.get(key, (math.inf, math.inf))
        notes = [f"median {targets[0]}" + ", MISSED" * (median > targets[0])] * (key in TARGETS)
        if over := sum(ratio > targets[1] for ratio in ratios):
            notes.append(f"worst {targets[1]}, MISSED by {over}")
        elif targets[1] < math.inf:
            notes.append(f"worst {targets[1]}")
        missed |= median > targets[0] or over > 0
        scratch = max(timing.scratch for timing in found) / MEGABYTE
        print(
            f"| {' | '.join(key)} | {len(found)} | {median:.2f} | {high:.2f} | {ratios[-1]:.2f} "
            f"| {'; '.join(notes)} | {scratch:.0f} |"
        )
    for key, found in timings.items():
        print(f"\nThe worst of {', '.join(key)}:" * bool(worst), end="\n" * bool(worst))
        for timing in sorted(found, key=lambda timing: -timing.ratio)[:worst]:
            print(f"{timing.ratio:6.2f} of {timing.torch_seconds * 1e3:7.2f} ms  {timing.case}")
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description="Time nnref's pooling against torch.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=100, help="in each group")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--worst", type=int, default=5, help="how many slow cases to list")
    parser.add_argument("--only", default="", help="words that a case or its group must hold")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    timings: dict[tuple[str, str], list[Timing]] = defaultdict(list)
    for group in ("large", "channels-last", "small"):
        cases = draw(random.Random(arguments.seed), group)
        for case in (next(cases) for _ in range(arguments.cases)):
            if all(word in f"{group} {case}" for word in arguments.only.split()):
                for direction, timing in measure(case, group, arguments.rounds):
                    timings[group, direction].append(timing)
    return int(report(timings, arguments.worst))


if __name__ == "__main__":
    sys.exit(main())
