"""What a replay skips because it only repeats other work."""

import pytest

from tests.run_tests import marks

ROWS = """
import torch
from torch import jit, nn

class Block(nn.Module):
    def __init__(self, number: int = 0):
        super().__init__()
        self.number = number

    def forward(self, x):
        return x + int(jit.is_scripting() and self.number == 7)

class Row(nn.Module):
    def __init__(self, blocks):
        super().__init__()
        self.blocks = nn.ModuleList(blocks)

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x

class Pairs(Row): pass
class Numbered(Row): pass

class LateTurn(Row):
    def forward(self, x):
        for turn, block in enumerate(self.blocks):
            x = block(x)
            if turn == 6:
                x = x + int(jit.is_scripting())
        return x

class Indexed(Row):
    def forward(self, x):
        return self.blocks[6](x) if jit.is_scripting() else self.blocks[0](x)

class Deep(Row):
    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x if x.sum() > 0 else -x

for module in (
    Row(Block() for _ in range(30)),
    Pairs(layer for _ in range(6) for layer in (Block(), nn.ReLU())),
    Numbered(Block(number) for number in range(2, 9)),
    LateTurn(Block() for _ in range(8)),
    Indexed(Block() for _ in range(9)),
    Deep(Block() for _ in range(8)),
):
    module(torch.ones(2))
"""


@pytest.fixture(scope="module")
def rows(shared_project):
    shared_project.write("rows.py", ROWS)
    return shared_project.report("run", "--script", "--export", "rows.py")


def skipped_layers(report):
    return "".join(each for each in report["remarks"] if each.startswith("skipped layers"))


def test_a_row_of_equal_layers_is_replayed_by_two_turns(rows):
    assert "`Row` (28)" in skipped_layers(rows)
    assert "`Pairs` (8)" in skipped_layers(rows)
    assert not rows["unchecked"]


def test_skipping_layers_neither_hides_a_fault_nor_makes_one(rows):
    assert marks.found(rows) == [
        (19, "script-mismatch"),
        (30, "script-mismatch"),
        (41, "export-compile"),
    ]


def test_thorough_replays_each_layer(shared_project):
    shared_project.write(
        "row.py", ROWS.partition("    Pairs(")[0] + "):\n    module(torch.ones(2))"
    )
    assert not shared_project.report("run", "--script", "--thorough", "row.py")["remarks"]
