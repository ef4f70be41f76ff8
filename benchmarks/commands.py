"""The CPU time of each command on one small file, against a peer in the same run.

    python benchmarks/commands.py [--rounds 3]

A command that reads source is compared with a Python that parses the file with libcst. One that
runs the program is compared with the program alone. Each figure is the best of its rounds.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MODEL = """\
import torch
from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(4, 8)
        self.second = nn.Linear(8, 2)

    def forward(self, x: Tensor, mask: Tensor = None):
        return self.second(self.first(x).relu())


def test_net():
    Net()(torch.ones(3, 4))


if __name__ == "__main__":
    test_net()
"""
PARSE = "-c", "import libcst; libcst.parse_module(open('net.py').read())"
WARM = "nncheck check, warm"
COMMANDS = {
    PARSE: [
        "nncheck --version",
        "nncheck explain shape-mismatch",
        "nncheck check",
        WARM,
        "nncheck check - --stdin-filename net.py",
        "nncheck check --script --export --compile",
        "nncheck check --fix",
        "nncheck shapes net.py",
        "nncheck effects net.py",
    ],
    ("net.py",): [
        "nncheck run net.py",
        "nncheck run --script net.py",
        "nncheck run --export net.py",
        "nncheck run --compile net.py",
        "nncheck annotate --diff net.py",
    ],
    ("-m", "pytest", "-p", "no:nncheck", "net.py"): ["pytest net.py", "pytest --nncheck net.py"],
}


def seconds(folder, arguments, *, is_warm=False):
    (folder / "net.py").write_text(MODEL)
    if not is_warm:
        shutil.rmtree(folder / ".nncheck_cache", ignore_errors=True)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, input=MODEL, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"no verdict from {arguments}:\n{done.stdout}{done.stderr}")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds = range(parser.parse_args().rounds)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for peer, commands in COMMANDS.items():
            base = min(seconds(folder, peer) for _ in rounds)
            print(f"{base:6.2f} s         python {' '.join(peer)}")
            for command in commands:
                arguments = "-m", *command.partition(",")[0].split()
                best = min(seconds(folder, arguments, is_warm=command == WARM) for _ in rounds)
                print(f"{best:6.2f} s {best / base:6.2f}  {command}", flush=True)


if __name__ == "__main__":
    main()
