"""Cells that define a name again. A line that ends in `# fails` does so when the cells are run."""

import pytest

from tests.notebook_tests.notebooks import IMPORTS, net

WIDE = """\
class Wide(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(width, 2)
    def forward(self, x):
        return self.layer(x)"""
BLOCK = "class Block(nn.Linear):\n    def __init__(self):\n        super().__init__({0}, {0})"
FORWARD = "def forward(self, x):\n    return self.body(x[:8])"
BROKEN = net(32) + "  # fails"
PROGRAMS = {
    "a mended class": [net(32), net(), "Net()(torch.ones(1, 8))"],
    "a spoilt class": [net(), "Net()(torch.ones(1, 8))", BROKEN, "Net()(torch.ones(1, 8))"],
    "a class that was used before it was mended": [BROKEN, "Net()(torch.ones(1, 8))", net()],
    "each call meets the class of its time": [
        BLOCK.format(4),
        "Block()(torch.ones(4))",
        BLOCK.format(6),
        "Block()(torch.ones(6))",
        "Block()(torch.ones(4))  # fails",
    ],
    "an instance keeps its class": [
        BLOCK.format(4),
        "old = Block()",
        BLOCK.format(6),
        "old(torch.ones(4))",
        "old(torch.ones(6))  # fails",
    ],
    "a function sees the class of the time of its call": [
        BLOCK.format(4),
        "def build():\n    return Block()",
        "build()(torch.ones(4))",
        BLOCK.format(6),
        "build()(torch.ones(6))",
    ],
    "a class extends its namesake": [
        BLOCK.format(4),
        "class Block(Block):\n    pass",
        "Block()(torch.ones(4))",
        "Block()(torch.ones(5))  # fails",
    ],
    "a global changes": [
        "width = 4",
        WIDE,
        "Wide()(torch.ones(4))",
        "width = 6",
        "Wide()(torch.ones(6))",
    ],
    "a variable takes a class's name": [
        BLOCK.format(4),
        "Block = Block()",
        "Block(torch.ones(4))",
        BLOCK.format(6),
        "Block()(torch.ones(6))",
    ],
    "imports are repeated": [IMPORTS, BROKEN, IMPORTS, "Net()(torch.ones(1, 8))"],
    "a loop takes an import's name": [BROKEN, "Net()(torch.ones(8))", "for nn in [1]:\n    pass"],
    "an import replaces a class": [
        BLOCK.format(4),
        "from torch.nn import Identity as Block",
        "Block()(torch.ones(5))",
    ],
    "a class that was used before its part changed": [
        BLOCK.format(4),
        "class Pair(nn.Sequential):\n"
        "    def __init__(self):\n"
        "        super().__init__(Block(), nn.Linear(4, 1))",
        "Pair()(torch.ones(4))",
        BLOCK.format(6),
    ],
    "a function sets a global": [
        "width = 4",
        "def widen():\n    global width\n    width = 6",
        "widen()",
        "nn.Linear(width, 1)(torch.ones(6))",
    ],
    "a method is set": [net(), FORWARD, "setattr(Net, 'forward', forward)", "Net()(torch.ones(9))"],
    "a decorator adds a method": [
        net(),
        "def add_to(cls):\n    return lambda method: setattr(cls, method.__name__, method)",
        f"@add_to(Net)\n{FORWARD}",
        "Net()(torch.ones(9))",
    ],
    "a decorator of torch's adds none": [
        BLOCK.format(4),
        "@torch.no_grad()\ndef score(model: Block):\n    pass",
        "Block()(torch.ones(5))  # fails",
    ],
    "a global that a function has read changes": [
        "width = 4",
        "def half():\n    return width // 2",
        "nn.Linear(half(), 1)(torch.ones(2))",
        "width = 6",
        "nn.Linear(half(), 1)(torch.ones(3))",
    ],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_finding_stands_where_the_cells_fail(lint, name):
    cells = [IMPORTS, *PROGRAMS[name]]
    lint.save(*cells)
    lines = ((n, *line) for n, c in enumerate(cells, 1) for line in enumerate(c.splitlines(), 1))
    marked = [(n, line, "shape-mismatch") for n, line, text in lines if text.endswith("# fails")]
    assert lint.places() == marked


@pytest.mark.parametrize("name", PROGRAMS)
def test_torch_agrees_with_the_marks(name):
    namespace, failures = {}, 0
    for cell in [IMPORTS, *PROGRAMS[name]]:
        try:
            exec(cell, namespace)
        except RuntimeError:
            failures += 1
    assert failures == sum(cell.endswith("# fails") for cell in PROGRAMS[name])


def test_a_class_that_is_added_to_is_not_called_clean(lint):
    patch = FORWARD.replace("self,", "self: Net,")
    lint.save(IMPORTS, net(), f"from fastcore.all import patch\n@patch\n{patch}")
    assert [(each["cell"], each["subject"]) for each in lint.report()["unchecked"]] == [
        (2, "`Net`")
    ]


@pytest.mark.parametrize("magic", ["%run data.py", "%store -r x", "x = %load_data", "%%px\nx = 1"])
def test_a_magic_may_set_a_variable(lint, magic):
    lint.save(IMPORTS, "_ = x = torch.ones(5)", magic, "nn.Linear(3, 1)(x)")
    assert lint.places() == []


def test_imports_start_in_the_folder_of_the_notebook(lint):
    lint.project.write("package/__init__.py", "")
    lint.project.write("package/blocks.py", f"{IMPORTS}\n{BLOCK.format(4)}")
    lint.save("import torch\nfrom blocks import Block", "Block()(torch.ones(5))")
    lint.path.rename("package/train.ipynb")
    assert lint.places() == [(2, 1, "shape-mismatch")]
