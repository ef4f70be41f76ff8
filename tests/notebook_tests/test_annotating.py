"""`annotate --static` on notebooks."""

from tests.notebook_tests.notebooks import IMPORTS, document, saved

PAIR = """\
class Pair(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.layer = nn.Linear(width, 2)
    def forward(self, x):
        !echo called
        return self.layer(x), x.relu()"""
ANNOTATED = PAIR.replace("width=8)", "width: int = 8) -> None").replace(
    "self, x)", "self, x: torch.Tensor) -> Tuple[torch.Tensor, torch.Tensor]"
)


def test_only_the_source_changes_and_only_once(lint):
    def notebook(imports, pair):
        setup = "%matplotlib inline\nepochs = 3"
        return saved(document(setup, imports, "# Modèle", f"%%time\n{pair}", "def (", IMPORTS))

    lint.path.write_bytes(notebook(IMPORTS, PAIR))
    for results in (2, 0):
        code, _, said = lint.run("annotate", "--static")
        assert (code, said[:19]) == (0, f"Annotated {results} results")
        assert lint.path.read_bytes() == notebook(f"from typing import Tuple\n{IMPORTS}", ANNOTATED)


def test_a_remark_names_the_cell(lint):
    lint.save(IMPORTS, "Tuple = 1", f"\n{PAIR}")
    assert "train.ipynb:cell 3:6: `Pair.forward`: " in lint.run("annotate", "--static")[2]


def test_no_import_comes_after_its_use(lint):
    pair = "class Pair(nn.Module):\n    def forward(self, x):\n        return both(x.relu())"
    lint.save("  def both(x):\n      return x, x", IMPORTS, pair)
    before = lint.path.read_bytes()
    code, _, said = lint.run("annotate", "--static")
    assert (code, lint.path.read_bytes()) == (2, before)
    assert "cannot write train.ipynb: an import would have to go in a cell" in said
