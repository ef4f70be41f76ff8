"""How much CPU time the stubs and the plugin add to mypy on a package, cold and warm.

    python benchmarks/mypy_plugin.py path/to/timm [--rounds N]

The three setups take turns, and each one's best time counts.
"""

import argparse
import resource
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

STUBS = Path(__file__).resolve().parents[1] / "stubs"
WARM_RUNS = 7


def make_setup(folder: Path, package: Path, *, stubs: bool, plugin: bool) -> list[str]:
    """A mypy command that sees this environment's packages, with or without the stubs."""
    venv.create(folder)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (packages / "outer.pth").write_text(f"{sysconfig.get_path('purelib')}\n" + f"{STUBS}\n" * stubs)
    (folder / "mypy.ini").write_text("[mypy]\n" + "plugins = nncheck.mypy\n" * plugin)
    return [
        *(sys.executable, "-m", "mypy", str(package)),
        *("--check-untyped-defs", "--ignore-missing-imports", "--follow-imports=silent"),
        f"--config-file={folder / 'mypy.ini'}",
        f"--python-executable={folder / 'bin' / 'python'}",
    ]


def cpu_seconds(command: list[str], cache: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([*command, f"--cache-dir={cache}"], capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stdout + done.stderr)
    return after.ru_utime - before.ru_utime + after.ru_stime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, package = Path(scratch), options.package.resolve()
        setups = {
            "plain": make_setup(root / "plain", package, stubs=False, plugin=False),
            "stubs": make_setup(root / "stubs", package, stubs=True, plugin=False),
            "plugin": make_setup(root / "plugin", package, stubs=True, plugin=True),
        }
        cold: dict[str, list[float]] = {name: [] for name in setups}
        warm: dict[str, list[float]] = {name: [] for name in setups}
        for number in range(options.rounds):
            for times in [cold, *[warm] * WARM_RUNS]:
                for name, command in setups.items():
                    times[name].append(cpu_seconds(command, root / name / f"cache{number}"))
    for label, times in [("cold", cold), ("warm", warm)]:
        for name in setups:
            best, ratio = min(times[name]), min(times[name]) / min(times["plain"])
            print(f"{label} {name:6} {best:6.2f} s  {ratio:.2f}x plain")


if __name__ == "__main__":
    main()
