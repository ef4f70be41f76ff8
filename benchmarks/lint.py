"""The cost of `nncheck check` on a package, against libcst's parser and mypy in the same run.

    python benchmarks/lint.py CORPUS/timm models/deit.py [--script] [--no-mypy] [--scale]

The second argument is the file to edit. Each figure is the best of `--rounds`. CPU time includes
worker processes, and memory is that of the largest process.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PARSE = """
import pathlib, sys, libcst
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    libcst.parse_module(path.read_bytes())
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure(folder, *arguments):
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"no verdict from {arguments}")
    return Cost(
        usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024
    )


def copy_package(source, folder, name):
    for path in source.rglob("*.py"):
        target = folder / name / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(
            re.sub(rb"\b%s\b" % source.name.encode(), name.encode(), path.read_bytes())
        )


def one_round(options, folder):
    name = options.package.name
    check = ["-m", "nncheck", "check", *["--script"] * options.script]
    mypy = ["-m", "mypy", "--ignore-missing-imports", name]
    copy_package(options.package, folder, name)
    yield "parse", measure(folder, "-c", PARSE, name)
    yield "cold", measure(folder, *check)
    yield "warm", measure(folder, *check)
    with (folder / name / options.edited).open("a") as file:
        file.write("\nEDITED = 1\n")
    yield "edit", measure(folder, *check)
    if options.mypy:
        yield "mypy cold", measure(folder, *mypy)
        yield "mypy warm", measure(folder, *mypy)
    if options.scale:
        shutil.rmtree(folder / ".nncheck_cache")
        for number in range(9):
            copy_package(options.package, folder, f"{name}{number}")
        yield "tenfold", measure(folder, *check)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", type=Path)
    parser.add_argument("edited")
    parser.add_argument("--script", action="store_true")
    parser.add_argument("--mypy", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--scale", action="store_true", help="also check ten copies at once")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    best = {}
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            for name, cost in one_round(options, Path(folder)):
                best[name] = Cost(*map(min, cost, best.get(name, cost)))
    for name, cost in best.items():
        print(f"{name:10} {cost.cpu:7.2f} s CPU {cost.wall:7.2f} s wall {cost.megabytes:6.0f} MB")
    for ours, peer, unit, target in (
        ("cold", "parse", "cpu", 2),
        ("cold", "mypy cold", "wall", 0.5),
        ("warm", "mypy warm", "wall", 1),
        ("edit", "cold", "cpu", 0.2),
        ("tenfold", "cold", "cpu", 10),
        ("tenfold", "cold", "megabytes", 10),
    ):
        if ours in best and peer in best:
            ratio = getattr(best[ours], unit) / getattr(best[peer], unit)
            print(f"{ours} / {peer}, {unit}: {ratio:.2f} (at most {target})")


if __name__ == "__main__":
    main()
