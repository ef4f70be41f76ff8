"""Notebooks as Jupyter saves them."""

import json
import textwrap

IMPORTS = "import torch\nfrom torch import nn"
METADATA = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}


def net(takes=64, name="Net"):
    """Its line 7 fails unless it takes 64."""
    return textwrap.dedent(f"""\
        class {name}(nn.Module):
            def __init__(self):
                super().__init__()
                self.body = nn.Linear(8, 64)
                self.head = nn.Linear({takes}, 2)
            def forward(self, x):
                return self.head(self.body(x))""")


def document(*cells):
    """A cell that starts with `# ` is Markdown."""

    def cell(number, text):
        common = {"id": f"c{number}", "metadata": {}, "source": text.splitlines(keepends=True)}
        if text.startswith("# "):
            return {"cell_type": "markdown", **common}
        output = {"name": "stdout", "output_type": "stream", "text": ['é "source": [1.50]\n']}
        return {"cell_type": "code", "execution_count": number, "outputs": [output], **common}

    listed = [cell(number, text) for number, text in enumerate(cells, 1)]
    return {"cells": listed, "metadata": METADATA, "nbformat": 4, "nbformat_minor": 5}


def saved(whole, indent=1, ensure_ascii=False):
    return (json.dumps(whole, indent=indent, ensure_ascii=ensure_ascii) + "\n").encode()
