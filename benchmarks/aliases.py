"""What the alias analysis adds to a cold check, and how it grows with the number of modules.

    python benchmarks/aliases.py [FOLDER]

FOLDER is a library such as timm. All times are CPU seconds, worker processes included. The share
is taken within one run, from the time spent inside the alias rules, so that both parts meet the
same noise. The rules run last: what they have in common with the others is not counted.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from nncheck.commands import check_files
from nncheck.commands.check import check
from nncheck.commands.settings import load_settings
from nncheck.findings import Unchecked
from nncheck.rules import alias_faults, registry
from nncheck.rules.base import Detection, Unit

MODULE = """
from torch import Tensor, nn

def shift(t: Tensor) -> Tensor:
    t += {number}
    return t

class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(nn.Linear(width, width), nn.ReLU(inplace=True))

    def forward(self, x: Tensor) -> Tensor:
        h = self.branch(x) * 2
        return shift(h) + h
"""


def cpu() -> float:
    workers = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + workers.ru_utime + workers.ru_stime


def cold_check(folder: Path) -> tuple[float, float, int]:
    """The whole time, that of the alias rules, and the number of their findings."""
    spent = 0.0

    def timed(unit: Unit) -> Iterator[Detection | Unchecked]:
        nonlocal spent
        start = time.process_time()
        found = list(alias_faults.check(unit))
        spent += time.process_time() - start
        yield from found

    registry.RULES["alias"] = (timed,)
    check_files.worker_count = lambda wanted: 1  # so that `timed` runs in this process
    with chdir(folder):
        start = cpu()
        report = check([], load_settings({"cache": False})).report
    assert not report.errors, report.errors
    return cpu() - start, spent, sum(item.code.startswith("alias-") for item in report.findings)


def namesakes(count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            Path(folder, f"model_{number}.py").write_text(MODULE.format(number=number))
        runs = [cold_check(Path(folder)) for _ in range(3)]
    assert all(found == count for _, _, found in runs)
    return min(spent for _, spent, _ in runs)


def main() -> None:
    few, many = namesakes(40), namesakes(400)
    print(f"40 modules named Block: {few:.2f} s; 400: {many:.2f} s; ratio {many / few:.1f}")
    for folder in sys.argv[1:]:
        whole, spent, found = cold_check(Path(folder).resolve())
        name, rest = Path(folder).name, whole - spent
        print(f"{name}: {rest:.1f} s, and {spent:.1f} s for {found} findings: +{spent / rest:.0%}")


if __name__ == "__main__":
    main()
