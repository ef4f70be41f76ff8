"""Annotations that name what only `if TYPE_CHECKING:` imports, in processes that end abruptly."""

import pytest

from tests.run_tests import marks

KINDS = """
import abc, enum, typing
open("imported", "w").close()

Boxes = list[int]
class Never: ...
class Mode(enum.Enum):
    A = 1
class Sized(typing.Protocol):
    def __len__(self): ...
class Number(abc.ABC): ...
Number.register(float)
"""
MODEL = """
from __future__ import annotations
from typing import TYPE_CHECKING, Literal
from nnref import nn
if TYPE_CHECKING:
    from kinds import Boxes, Mode, Never, Number, Sized
    from nowhere import Missing

class Net(nn.Module):
    boxes: Boxes  # expect: annotation-attribute
    def __init__(self):
        super().__init__()
        self.boxes = ["a"]
    def forward(self, x) -> Boxes:  # expect: annotation-return
        return x
    def plain(self, x: Never): ...  # expect: annotation-argument
    def member(self, x: Literal[Mode.A]): ...  # expect: annotation-argument
    def protocol(self, x: Sized): ...  # expect: annotation-argument
    def abstract(self, x: Number): ...  # expect: annotation-argument
    def sound(self, a: Sized, b: Number, c: Boxes): ...
    def missing(self, x: Missing): ...

def work(_=None):
    net = Net()
    net(1), net.plain(1), net.member(1), net.protocol(1), net.abstract("a"), net.missing(1)
    net.sound("a", 0.5, [1])
"""
PROGRAMS = {
    "here": "work()",
    "os._exit": "work(); os._exit(0)",
    "os._exit in a thread": "work(); threading.Thread(target=os._exit, args=[0]).start(); hang()",
    "forked pool": "with get_context('fork').Pool(2) as pool: pool.map(work, range(4))",
    "spawned pool": "with get_context('spawn').Pool(1) as pool: pool.map(work, [1])",
    "bare fork": "os.wait() if os.fork() else (work(), os._exit(0))",
    "killed child": "subprocess.run([sys.executable, '-c', KILLED])",
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_findings_survive_and_the_import_leaves_no_trace(project, program):
    project.write("kinds.py", KINDS)
    path = project.write("model.py", MODEL)
    project.write(
        "main.py",
        f"""
        import os, subprocess, sys, threading
        from multiprocessing import get_context
        from model import work

        KILLED = "import model, os; model.work(); os.kill(os.getpid(), 9)"
        hang = threading.Event().wait
        if __name__ == "__main__":
            {program}
        """,
    )
    report = project.report("run", "main.py")
    assert (report["exit"], marks.found(report)) == (1, marks.expected(path))
    assert marks.unchecked(report) == {
        "annotation `Missing` of `Net.missing`": "`Missing` cannot be loaded at run time"
    }
    assert not (project.root / "imported").exists()
