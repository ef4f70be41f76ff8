"""Results that are kept equal those of a cold run, and few are redone.

`WORKSPACE_SEEDS=n` tries more series of edits.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from nncheck.commands.check import check, open_workspace
from nncheck.commands.settings import load_settings
from nncheck.source.file import SourceFile

HEAD = "from typing import List, Optional\nimport torch\nfrom torch import Tensor, nn\n"
# `«a|b»` marks text that an edit may swap for another.
FILES = {
    "lib/__init__.py": """
from .«helpers|spare» import «*|scale, pair, bump»
from .layers import Block, Gate
«|from .spare import Gate»
""",
    "lib/helpers.py": """
LIMIT = «2|2.5|None»

def scale(x, by«|: int|: float»=«2|0.5|None»):
    «pass|# type: (Tensor, int) -> Tensor|global LIMIT|yield x»
    y = x «*|**» by
    «pass|y = [y]|x.add_(1)»
    return «y|y, y|y.view(
        # a comment that is quoted
        LIMIT, -1.0
    )»

«|@torch.jit.ignore|@torch.no_grad()»
def pair(x)«| -> Tensor»: return «x, x|x»

«|def unused(): pass»
if «True|LIMIT»:
    def bump(x):
        def inner():
            return «x.clone()|x»
        return «x.mul_(2)|x * 2|inner().relu_()»
«|def scale(x): return x|def (:»
""",
    "lib/spare.py": """
def scale(x, by: int = 1): return x
def pair(x): return «x|None»
def bump(x): return x.«exp|exp_»()
class Gate(nn.Module):
    def forward(self, x, «n=1|n: int = 1»):
        return x
""",
    "lib/layers.py": """
from .helpers import scale, bump
«|import torch.nn.functional as F»

class Base(«nn.Module|nn.Sequential|Missing»):«|  # nncheck: ignore»
    «pass|count: int|sizes: List[int]»
    def __init__(self, p«|: float»=«0|0.5»):
        super().__init__()
        self.p = p
        self.count = «None|0»
        self.sizes = []
        self.act = nn.ReLU(«True|False»)

    def reset(self):
        «pass|self.p = None|type(self).forward = None|self.act = nn.Tanh()»

class Block(«Base|nn.Module»):
    def forward(self, x, mask«|: Tensor|: Optional[Tensor]» = None):
        «pass|self.sizes.append(x.size(0))|x = scale(x)»
        y = nn.functional.dropout(x, self.p)«|  # nncheck: ignore[script]»
        return «self.act(y)|bump(y)|y + mask|self.act(x)»

class Gate(«Block|Base»):
    def __init__(self):
        super().__init__(«|1|0.5»)
        self.chain = nn.Sequential(«nn.LSTM(2, 2)|nn.Tanh()», nn.ReLU())
    «|def forward(self, x): return self.chain(x)»
""",
    "net.py": """
import lib
from lib import «Block|Gate as Block», bump

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.one = nn.Linear(2, 2)
        self.block = Block()

    def forward(self, x: Tensor) -> Tensor:
        h = self.one(x)«|.exp()»
        return «self.block(h) + h|bump(h) + h|lib.pair(h)|lib.scale(h, 1.5)»
""",
    "tools/export.py": """
from lib.layers import «Block|Gate»
from extra import P
torch.jit.script(Block(«|P|0.5»))
class Twin(nn.Module):
    def __init__(self):
        super().__init__()
        self.chain = nn.Sequential(nn.LSTM(2, 2), nn.ReLU())
    def forward(self, x):
        return self.chain(x)
""",
    "tools/extra.py": "P = «1|0.5»\n",
    "extra/__init__.py": "from lib.helpers import LIMIT as P\n",
}
CHOICE = re.compile(r"«(.*?)»", re.DOTALL)
REMARKS = ["", "# remark", "    # x.add_(1)", "        # größer", "# type: ignore"]


class Text:
    def __init__(self, template, random):
        self.parts = [part.split("|") for part in CHOICE.split(HEAD + template)]
        self.chosen = [options[0] for options in self.parts]
        self.remarks, self.exists, self.newline = [], True, "\n"
        for _ in range(2):
            self.edit(random)

    def edit(self, random):
        kind, open_ = random.random(), range(1, len(self.parts), 2)
        if not self.exists or kind < 0.04:
            self.exists = not self.exists
        elif kind < 0.06:
            self.newline = random.choice(["\n", "\r\n"])
        elif kind < 0.35 or not open_:
            self.remarks = [*self.remarks[-3:], (random.random(), random.choice(REMARKS))]
        else:
            number = random.choice(open_)
            self.chosen[number] = random.choice(self.parts[number])

    def write(self, path):
        lines = "".join(self.chosen).split("\n")
        for place, remark in self.remarks:
            lines.insert(int(place * len(lines)), remark)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(self.newline.join(lines).encode())
        if not self.exists:
            path.unlink()
            if not any(path.parent.iterdir()):
                path.parent.rmdir()


def verdict(checked):
    fixes = {finding: (*fix[:4], *fix.rests_on) for finding, fix in checked.fixes.items()}
    return checked.report, checked.files, checked.places, fixes


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORKSPACE_SEEDS", "3"))))
def test_kept_results_equal_a_cold_run(lint, seed):
    random, root = Random(seed), lint.project.root
    texts = {root / name: Text(template, random) for name, template in FILES.items()}
    for path, text in texts.items():
        text.write(path)
    cached, plain = (load_settings({"cache": on, "script": seed % 3 > 0}) for on in (True, False))
    held, seen = open_workspace(plain), set()
    for _ in range(20):
        edited = random.choices(list(texts), [len(t.parts) for t in texts.values()], k=2)
        for path in edited[: random.randint(1, 2)]:
            texts[path].edit(random)
            texts[path].write(path)
            held = held.after({path: None})
        paths = [random.choice([p for p in texts if p.exists()])] * (random.random() < 0.2)
        cold = check(paths, plain)
        assert verdict(check(paths, cached)) == verdict(cold)
        assert verdict(check(paths, plain, held)) == verdict(cold)
        assert not any("nncheck failed" in error for error in cold.report.errors)
        seen.update(cold.report.findings)
    assert len(seen) > 2


@pytest.fixture
def users(lint):
    """Two files, each of which uses one function of a third."""
    lint.module("def one(x):\n    return x, x\ndef two(x):\n    return x, x\n", "shelf.py")
    for name in ("one", "two"):
        lint.module(f"import shelf\ndef f(x) -> Tensor: return shelf.{name}(x)", f"use_{name}.py")
    return lint.project.root


def redone(root, *command):
    """How many files a run analyses, by the progress that it shows."""
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([*command, "check"], cwd=root, stdout=terminal, stderr=terminal, env=environment)
    shown = os.read(screen, 10_000)
    os.close(screen), os.close(terminal)
    return shown.count(b"\x1b[KChecked ")


def test_only_those_that_read_a_change_are_redone(users):
    command, shelf = (sys.executable, "-m", "nncheck"), users / "shelf.py"
    assert redone(users, *command) == 3
    assert redone(users, shutil.which("nncheck", path=Path(sys.executable).parent)) == 0
    shelf.write_text("# Helpers.\n" + shelf.read_text().replace(":\n", ":\n\n    # Both.\n"))
    assert redone(users, *command) == 0
    shelf.write_text(shelf.read_text().replace("x, x", "x", 1))
    assert redone(users, *command) == 2


def test_a_held_workspace_takes_text_that_is_not_saved(users):
    settings, file = load_settings({"cache": False}), SourceFile(users / "use_one.py")
    saved = check([], settings)
    silenced = saved.workspace.after({file.path: file.holding(f"{file.text}  # nncheck: ignore")})
    assert [f.span.path for f in check([], settings, silenced).report.findings] == ["use_two.py"]
    assert check([], settings, silenced.after({file.path: None})).report == saved.report
