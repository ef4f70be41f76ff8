"""Results that are kept equal those of a cold run, and few are redone.

`WORKSPACE_SEEDS=n` tries more series of edits.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from random import Random

import pytest

from nncheck.commands.check import check, open_workspace, outcomes_of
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
    «pass|global LIMIT|yield x»
    y = x «*|**» by
    «pass|y = [y]|x.add_(1)»
    return «y|y, y»

«|@torch.jit.ignore|@torch.no_grad()»
def pair(x)«| -> Tensor»: return «x, x|x»

def shape(x, n):
    «# type: (Tensor, int) -> Tensor|# type: (Tensor, str) -> Tensor|# plain»
    return x.view(n, LIMIT).view([
        # «a|another» comment that is quoted
        n, "size"
    ])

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
from .helpers import scale, bump, shape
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
        «self.sizes.append(x.size(0))|pass»
        x = shape(scale(x), 1)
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
    "rates.py": "RATE = 0.5\ndef reset():\n    «pass|global RATE»\n",
    "steps.py": "from rates import RATE\ndef steps() -> int: return RATE\n",
    "tools/extra.py": "P = «1|0.5»\n",
    "extra/__init__.py": "from lib.helpers import LIMIT as P\n",
}
CHOICE = re.compile(r"«(.*?)»", re.DOTALL)
REMARKS = ["", "# remark", "    # x.add_(1)", "        # größer", "# type: ignore"]


class Text:
    """A file of the project. Its lines may have remarks between them."""

    def __init__(self, path, template):
        self.path, self.parts = path, [part.split("|") for part in CHOICE.split(HEAD + template)]
        self.chosen, self.remarks, self.newline = {}, [], "\n"

    def write(self):
        text = "".join(self.chosen.get(n, options[0]) for n, options in enumerate(self.parts))
        lines = text.split("\n")
        for place, remark in self.remarks:
            lines.insert(int(place * len(lines)), remark)
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_bytes(self.newline.join(lines).encode())
        if self.chosen.get("is gone"):
            self.path.unlink()
            if not any(self.path.parent.iterdir()):
                self.path.parent.rmdir()


def edits(texts, random):
    """Make every swap once, mostly to undo it later. Each step gives the files that it changed."""
    swaps = [(t, n, o) for t in texts for n, options in enumerate(t.parts) for o in options[1:]]
    swaps += [(text, "is gone", True) for text in texts]
    undone = []
    for text, number, option in random.sample(swaps, len(swaps)):
        text.chosen[number] = option
        other = random.choices(texts, [len(each.parts) for each in texts])[0]
        other.remarks = [*other.remarks[-4:], (random.random(), random.choice(REMARKS))]
        other.newline = "\r\n" if random.random() < 0.03 else "\n"
        yield [text, other, *undone]
        undone = [text] if option in (True, "def (:") or random.random() < 0.85 else []
        for each in undone:
            del each.chosen[number]


def verdict(paths, settings, workspace):
    """The report and the fixes, and what they were made from, where a stale offset shows first."""
    checked = check(paths, settings, workspace)
    assert not any("nncheck failed" in error for error in checked.report.errors)
    outcomes = outcomes_of([Path(name).resolve() for name in checked.files], workspace, settings)
    parts = json.dumps([asdict(outcome) for outcome in outcomes.values()], sort_keys=True)
    return checked.report, checked.places, checked.fixes, parts


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORKSPACE_SEEDS", "1"))))
def test_kept_results_equal_a_cold_run(lint, seed):
    random = Random(seed)
    texts = [Text(lint.project.root / name, template) for name, template in FILES.items()]
    cached, plain = (load_settings({"cache": on, "script": seed % 3 < 2}) for on in (True, False))
    held, seen = open_workspace(plain), set()
    for step, changed in enumerate(chain([texts], edits(texts, random))):
        for text in changed:
            text.write()
        held = held.after({text.path: None for text in changed})
        paths = [random.choice([t.path for t in texts if t.path.exists()])] * (step % 9 == 8)
        cold = verdict(paths, plain, open_workspace(plain))
        assert verdict(paths, cached, open_workspace(cached)) == cold, step
        assert verdict(paths, plain, held) == cold, step
        seen.update(finding.code for finding in cold[0].findings)
    assert len(seen) > 3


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
