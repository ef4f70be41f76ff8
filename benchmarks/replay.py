"""What replay costs: in time, in memory and in temporary files. Each figure is a ratio.

    python benchmarks/replay.py [namesakes] [widths] [files] [memory]
    python benchmarks/replay.py library --project FOLDER --other CHECKOUT

`library` runs the tests in FOLDER, such as normflows' unpacked sdist, under this nncheck and under
that of another checkout. Times are the CPU time of all processes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

NAMESAKE = """
class Block(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + {number}

Block()(torch.ones(2))
"""
GIGABYTE = """
class Wide(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(16)))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(x)

model = Wide()
model(torch.ones(1, 4096))
"""
WIDTHS = """
class Block(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.linear = torch.nn.LayerNorm(width), torch.nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.linear(self.norm(x)).relu()

for width in {widths}:
    Block(width)(torch.ones(2, width))
"""
RUN = ("-m", "nncheck", "run")
SECONDS_BETWEEN_LOOKS = 0.005


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float
    """Resident, in the largest process."""
    file_bytes: int


def size_of(folder: str) -> int:
    size = 0
    for above, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                size += Path(above, name).stat().st_size
    return size


def measure(arguments: Sequence[str], folder: Path, variables: Mapping[str, str] = {}) -> Cost:
    command, over, sizes = [sys.executable, *arguments], threading.Event(), [0]
    with tempfile.TemporaryDirectory() as scratch:

        def watch() -> None:
            while not over.wait(SECONDS_BETWEEN_LOOKS):
                sizes.append(size_of(scratch))

        environment = {**os.environ, "TMPDIR": scratch, **variables}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, env=environment, **quiet) as process:
            threading.Thread(target=watch, daemon=True).start()
            _, status, usage = os.wait4(process.pid, 0)
            over.set()
    if os.waitstatus_to_exitcode(status) not in ((0, 1) if variables else (0,)):
        raise SystemExit(f"{command} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1 << 20), max(sizes))


def cost(source: str, *arguments: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.py").write_text(f"import torch\n{source}")
        return measure([*arguments, "main.py"], Path(folder))


def namesakes() -> None:
    def seconds(count: int) -> float:
        source = "".join(NAMESAKE.format(number=n) for n in range(count))
        return cost(source, *RUN, "--script").seconds

    one, forty, many = map(seconds, (1, 41, 401))
    each, each_of_many = (forty - one) / 40, (many - one) / 400
    print(f"a namesake among 40: {each:.3f} s; among 400: {each_of_many / each:.2f}x that")


def widths() -> None:
    few, many = (
        cost(WIDTHS.format(widths=range(8, 8 + count)), *RUN, "--script", "--export").seconds
        for count in (6, 60)
    )
    print(f"6 widths of one block: {few:.1f} s; 60 widths: {many / few:.2f}x that")


def files() -> None:
    few, many = (
        cost(WIDTHS.format(widths=span), *RUN, "--script").file_bytes
        for span in (range(1199, 599, -100), range(1199, 599, -1))
    )
    print(f"temporary files of 6 instances: {few / 1e6:.1f} MB; of 600: {many / few:.2f}x that")


def memory() -> None:
    plain = cost(GIGABYTE).gigabytes
    for target in ("--script", "--export", "--compile"):
        checked = cost(GIGABYTE, *RUN, "--thorough", target).gigabytes  # with all of its layers
        print(f"1 GB of weights: {plain:.2f} GB alone; {checked / plain:.2f}x that under {target}")


def library(project: Path, other: Path) -> None:
    def run(checkout: Path) -> tuple[float, set[tuple[str, int, str]]]:
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report.json")
            flags = ("script", "export", "format=json", f"output={report}")
            arguments = ["-m", "pytest", *(f"--nncheck-{flag}" for flag in flags)]
            taken = measure(arguments, project, {"PYTHONPATH": str(checkout / "checker")})
            found = json.loads(report.read_text())["findings"]
        return taken.seconds, {(each["path"], each["line"], each["code"]) for each in found}

    (before, theirs), (now, ours) = run(other.resolve()), run(Path(__file__).resolve().parents[1])
    print(f"{other}: {before:.0f} s; this checkout: {now / before:.2f}x that")
    print(f"{len(theirs & ours)} of its {len(theirs)} findings, and {len(ours - theirs)} others")
    for path, line, code in sorted(theirs - ours):
        print(f"  not found: {path}:{line} {code}")


def main() -> None:
    parts = {part.__name__: part for part in (namesakes, widths, files, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--project", type=Path)
    parser.add_argument("--other", type=Path)
    options = parser.parse_args()
    for name in options.parts:
        if name in parts:
            parts[name]()
        elif name == "library" and options.project and options.other:
            library(options.project, options.other)
        else:
            parser.error(f"use {', '.join(parts)}, or library with --project and --other")


if __name__ == "__main__":
    main()
