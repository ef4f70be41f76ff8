"""Run type checkers on the files in `cases/`, and read what those files expect.

A line that must be reported ends in `# error: CODE`, with mypy's code. Where the plugin changes the
code, the line says `# error: CODE, CODE_WITH_PLUGIN`. Any other error fails the test, so
`assert_type` checks the types.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

CASES = Path(__file__).parent / "cases"
# On the import path, a package counts as installed: mypy drops its function bodies.
ENVIRONMENT = os.environ | {"PYTHONPATH": str(CASES / "installed")}
# Skipping these parts of torch shortens a cold run. The daemon cannot skip them.
UNRELATED = (
    "sympy.*,torchgen.*,torch._dynamo.*,torch._inductor.*,torch._export.*,torch._functorch.*,"
    "torch._higher_order_ops.*,torch._refs.*,torch._decomp.*,torch._subclasses.*,torch.ao.*,"
    "torch.distributed.*,torch.export.*,torch.fx.*,torch.onnx.*,torch.optim.*,torch.testing.*"
)


def run(folder, tool, *arguments):
    command = [sys.executable, "-m", tool, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done.stdout


def make_project(folder, *kinds, plugin, all_of_torch=False):
    folder.mkdir(exist_ok=True)
    for kind in kinds:
        shutil.copytree(CASES / kind, folder, dirs_exist_ok=True)
    settings = "[mypy]\n" + "strict = True\nfiles = .\n" * bool(kinds)
    settings += "plugins = nncheck.mypy\n" * plugin
    if not all_of_torch:
        settings += f"[mypy-{UNRELATED}]\nfollow_imports = skip\n"
    (folder / "mypy.ini").write_text(settings)
    return folder


def expected(folder, *, plugin):
    return {
        (path.name, number, match[1].split(", ")[-1 if plugin else 0])
        for path in folder.glob("*.py")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (match := re.search(r"# error: (.*)", line))
    }


def mypy_errors(output):
    found = re.findall(r"^(\S+\.py):(\d+): error: .*\[([\w-]+)\]$", output, re.MULTILINE)
    return {(name, int(line), code) for name, line, code in found}
