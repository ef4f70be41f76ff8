"""Whether a package still works after `nncheck check --fix`, and after `--script --fix`.

    python benchmarks/fixes.py CORPUS/kornia [--diff FILE]

Three copies are compared: the package as it is, and after each command. Every file is imported, and
its modules and functions are scripted and called with guessed arguments. What worked in the first
copy must work in the others, with results that are equal bit for bit. Exits with 1 if not.

The package's own dependencies must be importable. Its code is run, so use one that you trust.
"""

import argparse
import difflib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

COMMANDS = (["--fix"], ["--script", "--fix"])
PROBE = Path(__file__).resolve().with_name("fixes_probe.py")


def copy(package, folder):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(package, folder / package.name, ignore=ignored)
    (folder / "pyproject.toml").touch()
    return folder


def fix(folder, flags):
    command = [sys.executable, "-m", "nncheck", "check", "--format", "concise", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"no verdict from {flags}: {done.stderr}")
    lines = (done.stdout + done.stderr).splitlines()
    return next((line for line in lines if line.startswith("note: made ")), "note: no fixes")[6:]


def probe(folder, name, *earlier):
    """What each step gave, by keys such as `script kornia.color.RgbToHsv`."""
    output = folder / "probe.json"
    with tempfile.TemporaryDirectory() as home:
        subprocess.run(
            [sys.executable, PROBE, folder / name, output, *earlier],
            cwd=home,
            env=os.environ | {"HOME": home, "TMPDIR": home, "PYTHONHASHSEED": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=True,
        )
    return json.loads(output.read_text())


def diff(before, after):
    for path in sorted(before.rglob("*.py")):
        name = str(path.relative_to(before))
        old, new = (each.read_text().splitlines(True) for each in (path, after / name))
        yield from difflib.unified_diff(old, new, name, name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("package", type=Path)
    parser.add_argument("--diff", type=Path, default=os.devnull, help="write the edits here")
    options = parser.parse_args()
    package, is_broken = options.package.resolve(), False
    with tempfile.TemporaryDirectory() as scratch, options.diff.open("w") as patch:
        original = copy(package, Path(scratch, "original"))
        before = probe(original, package.name)
        totals = Counter(key.split()[0] for key in before)
        print(f"{package.name}: {len(list(package.rglob('*.py')))} files", flush=True)
        for number, flags in enumerate(COMMANDS):
            fixed = copy(package, Path(scratch, str(number)))
            made = fix(fixed, flags)
            patch.writelines([f"# {' '.join(flags)}\n", *diff(original, fixed)])
            after = probe(fixed, package.name, original / "probe.json")
            broken = [key for key in before if after.get(key) != before[key]]
            same = totals - Counter(key.split()[0] for key in broken)
            counts = ", ".join(f"{step} {same[step]} of {total}" for step, total in totals.items())
            print(f"  {' '.join(flags)}: {made}; as before: {counts}", flush=True)
            for key in broken:
                print(f"    broken: {key}")
            is_broken |= bool(broken)
    return int(is_broken)


if __name__ == "__main__":
    sys.exit(main())
