"""How much CPU time the stubs and the plugin add to mypy on a package, cold and warm.

    python benchmarks/mypy_plugin.py path/to/timm [--rounds N]

The three setups run at once on one CPU, so that whatever else the machine does slows them alike.
A ratio is the median over the rounds.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import venv
from importlib.metadata import distribution
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STUBS = ROOT / "stubs"
TORCH_HOME = distribution("torch").locate_file("")
WARM_RUNS = 7


def make_setup(folder: Path, package: Path, *, stubs: bool, plugin: bool) -> list[str]:
    """A mypy command that sees the packages beside torch, with or without the stubs."""
    venv.create(folder)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "outer.pth").write_text(f"{TORCH_HOME}\n" + f"{STUBS}\n" * stubs)
    (folder / "mypy.ini").write_text("[mypy]\n" + "plugins = nncheck.mypy\n" * plugin)
    return [
        *(sys.executable, "-m", "mypy", str(package)),
        *("--check-untyped-defs", "--ignore-missing-imports", "--follow-imports=silent"),
        f"--config-file={folder / 'mypy.ini'}",
        f"--python-executable={folder / 'bin' / 'python'}",
    ]


def cpu_seconds(commands: dict[str, list[str]], caches: Path) -> dict[str, float]:
    processes = {
        name: subprocess.Popen(
            [*command, f"--cache-dir={caches / name}"], stdout=subprocess.DEVNULL
        )
        for name, command in commands.items()
    }
    seconds = {}
    for name, process in processes.items():
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds[name] = usage.ru_utime + usage.ru_stime
    if failed := [each for each in processes.values() if each.returncode not in (0, 1)]:
        raise SystemExit(f"mypy failed: {failed[0].args!r}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "checker", quiet=1)  # as an install does
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        root, package = Path(scratch), options.package.resolve()
        setups = {
            "plain": make_setup(root / "plain", package, stubs=False, plugin=False),
            "stubs": make_setup(root / "stubs", package, stubs=True, plugin=False),
            "plugin": make_setup(root / "plugin", package, stubs=True, plugin=True),
        }
        cold: list[dict[str, float]] = []
        warm: list[dict[str, float]] = []
        for number in range(options.rounds):
            for runs in [cold, *[warm] * WARM_RUNS]:
                runs.append(cpu_seconds(setups, root / f"caches{number}"))
    for label, runs in [("cold", cold), ("warm", warm)]:
        for name in setups:
            seconds = statistics.median(run[name] for run in runs)
            ratios = [run[name] / run["plain"] for run in runs]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            print(f"{label} {name:6} {seconds:6.2f} s  {statistics.median(ratios):.3f}x ({spread})")


if __name__ == "__main__":
    main()
