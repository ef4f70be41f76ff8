"""A check of one file covers the files that can reach its code, and not the whole project."""

import pytest

NET = """
import torch

class Net(torch.nn.Module):
    def forward(self, x):
        return {x}
"""
SCRIPT = "\nimport torch\ntorch.jit.script({}())\n"
WAYS = {
    "directly": ("from lib.models.net import Net", "Net"),
    "relatively": ("from .models.net import Net as Other", "Other"),
    "through packages": ("from lib import (\n    size,  # see f()\n    Net,\n)", "Net"),
    "by a star": ("from lib.models import *", "Net"),
    "by attributes": ("import lib.tools", "lib.models.net.Net"),
    "by a renamed module": ("from lib import models as zoo", "zoo.net.Net"),
    "by a module in a variable": ("import lib\nzoo = lib.models", "zoo.Net"),
    "over two lines": ("from lib.models \\\r\n    import Net", "Net"),
    "within a line": ("import os; from lib import Net", "Net"),
    "by a subclass": ("from lib.derived import Wide", "Wide"),
    "by a variable": ("from lib import derived", "derived.DEFAULT"),
    "by a function with its module's name": ("from lib.builder import build", "build"),
    "by getattr": ("import lib", "getattr(lib, 'Net')"),
}


@pytest.fixture
def library(lint):
    write = lint.project.write
    write("lib/__init__.py", "from .models import *\nfrom .tools import size\n__version__ = '1'")
    write("lib/models/__init__.py", "from .net import Net")
    write("lib/models/net.py", NET)
    write("lib/tools.py", "def size(): return 1")
    write("lib/derived.py", "from . import Net\nclass Wide(Net): pass\nDEFAULT = Wide")
    write("lib/made/__init__.py", "from .made import made")
    write("lib/made/made.py", "from lib import Net\ndef made(): return Net()")
    write("lib/builder.py", "from .made import made\ndef build(): return made()")
    return lint


@pytest.mark.parametrize(("statement", "name"), WAYS.values(), ids=list(WAYS))
def test_one_file_has_the_findings_that_it_has_in_a_whole_check(library, statement, name):
    library.project.write("lib/deploy.py", statement + SCRIPT.format(name))
    whole = [found for found in library.found() if found[0] == "lib/models/net.py"]
    assert library.found("lib/models/net.py") == whole != []


def test_files_that_cannot_reach_it_are_not_parsed(library):
    def entries():
        library.run("check", "lib/models/net.py")
        return len(list((library.project.root / ".nncheck_cache").iterdir()))

    before = entries()
    library.project.write("lib/other.py", "from lib import size, __version__\nsize()")
    library.project.write("sibling/__init__.py", "from .net import Net\nimport models")
    library.project.write("sibling/net.py", NET)
    library.project.write("train.py", "from sibling.net import Net\nNet()")
    assert entries() == before
