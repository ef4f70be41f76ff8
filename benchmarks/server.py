"""The time from an edit to its findings in `nncheck server`, and its memory over many edits.

    python benchmarks/server.py CORPUS/timm models/resnet.py [--edits 1000]

The package is copied and opened as a project. Each edit adds a statement to the next function of
the file, or takes it out again. After each, this process parses the same text with libcst. The
server's time is its CPU time between the edit and the diagnostics for that version.

One edit in five waits until the server has gone on to the files that import this one, and so has to
interrupt it. Every version's hints are asked for, as an editor does, for the 60 lines in sight.
"""

import argparse
import ast
import asyncio
import random
import shutil
import statistics
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import libcst
import psutil
from lsprotocol import types as lsp

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.server_tests.client import Editor

MOST_PARSES, MOST_MEGABYTES = 4, 500
SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 1.5


def edits(text):
    """Each is an old text, a new one, and the offset at which they stand."""
    lines = text.splitlines(keepends=True)
    functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    for number, function in enumerate(cycle(functions)):
        last = function.body[-1]
        offset = len("".join(lines[: last.lineno - 1]))
        line = f"{' ' * last.col_offset}edited = {number}\n"
        yield "", line, offset
        yield line, "", offset


def cpu_time(process):
    return sum(process.cpu_times()[:2])


def timed(editor, server, uri, edit):
    """CPU and wall time of an edit, and the CPU time of a bare parse."""
    cpu, wall = cpu_time(server), time.perf_counter()
    editor.edit(uri, *edit)
    editor.diagnostics(uri)
    cpu, wall = cpu_time(server) - cpu, time.perf_counter() - wall
    top = max(0, editor.range_of(uri, "", edit[2]).start.line - 30)
    editor.hints(uri, lsp.Range(lsp.Position(top, 0), lsp.Position(top + 60, 0)))
    start = time.process_time()
    libcst.parse_module(editor.texts[uri])
    return cpu, wall, time.process_time() - start


def report(title, times, parse):
    cpu, wall, _ = map(statistics.median, zip(*times, strict=True))
    slow = statistics.quantiles((each[0] for each in times), n=20)[-1]
    print(
        f"{title}: {cpu * 1000:.0f} ms CPU, {wall * 1000:.0f} ms wall, parse {parse * 1000:.0f} ms;"
        f" median / parse {cpu / parse:.2f} (at most {MOST_PARSES}),"
        f" 95th percentile / parse {slow / parse:.2f}"
    )
    return cpu / parse


def measure(editor, path, count):
    server, start = psutil.Process(editor.process.pid), time.perf_counter()
    uri = editor.open(path)
    editor.diagnostics(uri)
    print(f"first findings: {cpu_time(server):.1f} s CPU, {time.perf_counter() - start:.1f} s wall")
    editor.until(lambda: editor.progress and editor.progress[-1]["kind"] == "end")
    print(f"its importers too: {cpu_time(server):.1f} s CPU")
    changes, sizes, chance = edits(editor.texts[uri]), [], random.Random(0)
    times = {"an edit": [], "an edit after a pause": []}
    for number in range(count + 1):
        if number % max(1, count // 10) == 0:
            sizes.append(server.memory_info().rss >> 20)
            print(f"after {number} edits: {sizes[-1]} MB", flush=True)
        if has_paused := number % 5 == 0:
            editor.run(asyncio.sleep(chance.uniform(SHORTEST_PAUSE, LONGEST_PAUSE)))
        kind = "an edit" + " after a pause" * has_paused
        times[kind].append(timed(editor, server, uri, next(changes)))
    print(f"most memory: {max(sizes)} MB (at most {MOST_MEGABYTES})")
    parse = statistics.median(each[2] for each in times["an edit"])
    ratios = [report(title, each, parse) for title, each in times.items()]
    return max(ratios) <= MOST_PARSES and max(sizes) <= MOST_MEGABYTES


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", type=Path)
    parser.add_argument("edited")
    parser.add_argument("--edits", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        package = shutil.copytree(options.package, folder / options.package.name)
        editor = Editor(folder)
        is_met = measure(editor, package / options.edited, options.edits)
        print(editor.stop()[1], end="")
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
