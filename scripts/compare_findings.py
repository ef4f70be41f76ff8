"""List the findings of `nncheck check` that came, went or changed between two checkouts.

    python scripts/compare_findings.py OLD NEW FOLDER... [--keep DIR] [-- FLAGS OF CHECK]

OLD and NEW are checkouts. With `--keep`, the reports of OLD are stored in DIR and used again;
delete DIR when OLD changes. The folders are left as they are. Exit code 1: something differs.
"""

import argparse
import hashlib
import json
import os
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path

COMPARED = ("severity", "message", "hint", "symbol", "notes")


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def check(checkout, folder, flags):
    if not (checkout / "checker" / "nncheck").is_dir():
        sys.exit(f"{checkout} is no checkout of nncheck")
    command = [sys.executable, "-m", "nncheck", "check", "--no-cache", "--format", "json", *flags]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "checker")}
    start = cpu_of_children()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(f"no report from {checkout} on {folder}:\n{done.stderr}")
    return json.loads(done.stdout) | {"cpu": cpu_of_children() - start}


def kept(keep, checkout, folder, flags):
    if keep is None:
        return check(checkout, folder, flags)
    key = hashlib.sha256(repr((checkout.resolve(), folder.resolve(), flags)).encode())
    path = keep / f"{folder.resolve().name}-{key.hexdigest()[:8]}.json"
    if not path.exists():
        keep.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(check(checkout, folder, flags)))
    return json.loads(path.read_text())


def differences(old, new, fields):
    """Each is what happened, a code, and the text to show."""
    before, after = (
        {(f["path"], f["line"], f["column"], f["code"]): f for f in report["findings"]}
        for report in (old, new)
    )
    for key in sorted(before | after):
        finding = after.get(key) or before[key]
        text = "{path}:{line}:{column} {severity} {code}: {message}".format(**finding)
        if key not in before or key not in after:
            yield "came" if key in after else "went", finding["code"], text
        elif changed := [name for name in fields if before[key][name] != finding[name]]:
            earlier = "".join(f"\n        {name} was: {before[key][name]}" for name in changed)
            yield "changed", finding["code"], text + earlier
    for kind in ("errors", "unchecked"):
        for word, one, other in (("came", new, old), ("went", old, new)):
            yield from ((word, kind, str(item)) for item in one[kind] if item not in other[kind])


def main():
    arguments = [*sys.argv[1:], "--"]
    own, flags = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 : -1]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--keep", type=Path, metavar="DIR")
    parser.add_argument("--wording", action="store_true", help="also compare texts and notes")
    options = parser.parse_args(own)
    counts = Counter()
    for folder in options.folders:
        old, new = kept(options.keep, options.old, folder, flags), check(options.new, folder, flags)
        sides = (f"{len(side['findings'])} findings in {side['cpu']:.1f} s" for side in (old, new))
        print(f"== {folder}:", " -> ".join(sides), "of CPU")
        for word, code, text in differences(old, new, COMPARED[: None if options.wording else 1]):
            counts[code, word] += 1
            print(f"{word:7} {text}", flush=True)
    for (code, word), count in sorted(counts.items()):
        print(f"{count:5} {word:7} {code}")
    return int(bool(counts))


if __name__ == "__main__":
    sys.exit(main())
