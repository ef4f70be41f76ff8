"""The cost of `nncheck check` on a package, against libcst's parser and mypy in the same run.

    python benchmarks/lint.py CORPUS/timm layers/drop.py [--script] [--tracing] [--scale]

The second argument is the file to edit: first with a comment at its top, then with a statement in
each of its functions in turn. Each figure is the best of `--rounds`. CPU time includes worker
processes, and memory is that of the largest process.
"""

import argparse
import ast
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


def with_changed_bodies(text):
    """The name of each function, and the text once it too has got a statement."""
    tree, lines, functions = ast.parse(text), text.splitlines(keepends=True), []
    for outer in tree.body:
        prefix = f"{outer.name}." if isinstance(outer, ast.ClassDef) else ""
        for node in outer.body if prefix else [outer]:
            if isinstance(node, ast.FunctionDef):
                functions.append((prefix + node.name, node.body[-1]))
    for name, last in reversed(functions):
        lines.insert(last.lineno - 1, " " * last.col_offset + "edited = 1\n")
        yield name, "".join(lines)


def one_round(options, folder):
    name = options.package.name
    check = ["-m", "nncheck", "check", *["--script"] * options.script]
    mypy = ["-m", "mypy", "--ignore-missing-imports", name]
    copy_package(options.package, folder, name)
    yield "parse", measure(folder, "-c", PARSE, name)
    for flag in ("--export", "--compile") * options.tracing:
        yield f"cold with {flag}", measure(folder, *check, flag)
        shutil.rmtree(folder / ".nncheck_cache")
    yield "cold", measure(folder, *check)
    yield "warm", measure(folder, *check)
    edited = folder / name / options.edited
    edited.write_text(f"# A comment.\n{edited.read_text()}")
    yield "comment", measure(folder, *check)
    for function, text in with_changed_bodies(edited.read_text()):
        edited.write_text(text)
        yield f"body of {function}", measure(folder, *check)
    if options.mypy:
        yield "mypy cold", measure(folder, *mypy)
        yield "mypy warm", measure(folder, *mypy)
    if options.annotate:
        shutil.rmtree(folder / ".nncheck_cache")
        yield "annotate", measure(folder, "-m", "nncheck", "annotate", "--static", "--diff")
    if options.scale:
        shutil.rmtree(folder / ".nncheck_cache", ignore_errors=True)
        for number in range(9):
            copy_package(options.package, folder, f"{name}{number}")
        yield "tenfold", measure(folder, *check)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", type=Path)
    parser.add_argument("edited")
    parser.add_argument("--script", action="store_true")
    parser.add_argument("--tracing", action="store_true", help="also time --export and --compile")
    parser.add_argument("--mypy", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--annotate", action="store_true", help="also time annotate --static")
    parser.add_argument("--scale", action="store_true", help="also check ten copies at once")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    best = {}
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            for name, cost in one_round(options, Path(folder)):
                best[name] = Cost(*map(min, cost, best.get(name, cost)))
    for name, cost in best.items():
        print(f"{name:34} {cost.cpu:7.2f} s CPU {cost.wall:7.2f} s wall {cost.megabytes:6.0f} MB")
    for ours, peer, unit, target in (
        ("cold", "parse", "cpu", 3),
        ("cold", "mypy cold", "wall", 0.5),
        *((f"cold with {flag}", "cold", "cpu", 1.2) for flag in ("--export", "--compile")),
        ("annotate", "cold", "cpu", 1.5),
        ("warm", "mypy warm", "cpu", 0.5),
        ("comment", "cold", "cpu", 0.05),
        *((name, "cold", "cpu", 0.2) for name in best if name.startswith("body")),
        ("tenfold", "cold", "cpu", 10),
        ("tenfold", "cold", "megabytes", 10),
    ):
        if ours in best and peer in best:
            ratio = getattr(best[ours], unit) / getattr(best[peer], unit)
            print(f"{ours} / {peer}, {unit}: {ratio:.3f} (at most {target})")


if __name__ == "__main__":
    main()
