"""Notebooks as they are saved, what their cells hold, and the formats of a report."""

import json
import re
from pathlib import Path

import pytest

from tests.notebook_tests.notebooks import IMPORTS, document, net, saved

CELLS = IMPORTS, "# Modèle", net(32, "Réseau").replace("return", "é = '😀'; return")
FOUND = [(3, 7, "shape-mismatch")]
CALL = "nn.Linear(3, 1)(torch.ones(4))"


def as_colab(whole):
    cells = [cell | {"metadata": {"id": cell.pop("id")}} for cell in whole["cells"]]
    metadata = {"colab": {"provenance": []}, "kernelspec": {"name": "python3"}}
    return saved({"nbformat": 4, "nbformat_minor": 0, "metadata": metadata, "cells": cells}, 2)


def with_sources(whole, change):
    return saved(whole | {"cells": [c | {"source": change(c["source"])} for c in whole["cells"]]})


FORMS = {
    "plain": saved,
    "BOM": lambda whole: b"\xef\xbb\xbf" + saved(whole),
    "CRLF": lambda whole: saved(whole).replace(b"\n", b"\r\n"),
    "CRLF in cells": lambda w: with_sources(w, lambda s: [x.replace("\n", "\r\n") for x in s]),
    "tabs": lambda whole: saved(whole, "\t"),
    "one line": lambda whole: saved(whole, None),
    "escaped accents": lambda whole: saved(whole, ensure_ascii=True),
    "source as one string": lambda whole: with_sources(whole, "".join),
    "Colab": as_colab,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_same_findings(lint, form):
    lint.save(*CELLS)
    plain = lint.run("check", "--no-cache")
    assert plain[1].startswith("train.ipynb:cell 3:7:25: error[shape-mismatch]")
    lint.path.write_bytes(FORMS[form](document(*CELLS)))
    assert lint.run("check", "--no-cache") == plain


@pytest.mark.parametrize("paths", [(), ("TRAIN.IPYNB",)])
def test_the_suffix_may_be_in_upper_case(lint, paths):
    (lint.project.root / "TRAIN.IPYNB").write_bytes(saved(document(*CELLS)))
    assert lint.places(*paths) == FOUND


def test_run_says_what_to_use_on_a_notebook(lint):
    lint.save(*CELLS)
    code, _, err = lint.run("run", "train.ipynb")
    assert code == 2
    assert "is a notebook" in err


@pytest.mark.parametrize("form", FORMS)
def test_a_fix_changes_no_other_byte(lint, form):
    def notebook(imports, mask):
        model = (
            "class Réseau(nn.Module):\n"
            f"    def forward(self, x: torch.Tensor, mask: {mask} = None):\n"
            "        return x if mask is None else x * mask  # é"
        )
        return FORMS[form](document("!pip install torch", imports, "# Modèle", model, "%who"))

    lint.project.write("pyproject.toml", "[project]\nrequires-python = '>=3.9'")
    imports = f"from typing import List\n{IMPORTS}"
    lint.path.write_bytes(notebook(imports, "torch.Tensor"))
    assert lint.run("check", "--fix")[0] == 0
    fixed = notebook(imports.replace("List", "List, Optional"), "Optional[torch.Tensor]")
    assert lint.path.read_bytes() == fixed


def test_every_format_has_the_cell_and_its_line(lint):
    lint.save(*CELLS)
    lines = lint.path.read_text(encoding="utf-8").splitlines()
    in_json = next(n for n, line in enumerate(lines, 1) if "self.head(self.body" in line)
    assert lint.places() == FOUND
    assert [(n["cell"], n["line"]) for n in lint.report()["findings"][0]["notes"]] == [
        (3, 5),
        (3, 4),
    ]
    assert lint.run("check", "--format", "concise")[1].startswith("train.ipynb:cell 3:7:25: ")
    github = lint.run("check", "--format", "github")[1]
    assert f"line={in_json},endLine={in_json}::train.ipynb:cell 3:7:25: " in github
    (result,) = json.loads(lint.run("check", "--format", "sarif")[1])["runs"][0]["results"]
    assert result["message"]["text"].startswith("cell 3, line 7: ")
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == in_json


def test_the_manual_shows_what_is_printed(lint):
    page = (Path(__file__).parents[2] / "docs/notebooks.md").read_text(encoding="utf-8")
    lint.save(IMPORTS, "# Model", net(32))
    assert lint.run("check")[1].startswith(re.findall(r"```text\n(.*?)```", page, re.S)[0])


def test_a_baseline_and_the_cache_follow_a_cell_that_moves(lint):
    lint.save(*CELLS)
    lint.run("check", "--baseline", "known.json", "--update-baseline")
    lint.save("# Title", "steps = 1", *CELLS)
    assert lint.places() == [(5, 7, "shape-mismatch")]
    assert lint.places("--baseline", "known.json") == []


def test_a_comment_silences_its_own_line(lint):
    lint.save(IMPORTS, f"{CALL}  # nncheck: ignore[shape]", CALL)
    assert lint.places() == [(3, 1, "shape-mismatch")]


def test_magics_leave_the_python_around_them(lint):
    checked = [
        f"%matplotlib inline\n!pip install \\\n  torch\n{CALL}",
        f"files = !ls 'a b\nnn.Linear?\n{CALL}",
        f"for _ in [1]:\n    !echo (\n    {CALL}",
        f"rest = (5\n    % 2\n    != 0)\n{CALL}",
        f"import asyncio\nawait asyncio.sleep(0)\n{CALL}",
        f"%time {CALL}",
        f"%timeit -n 1 {CALL}",
        f"%%time\n{CALL}",
        f"%%capture output\n{CALL}",
        f"  x = 1\n  {CALL}",
    ]
    skipped = [f"%%bash\n{CALL}", f'"""\n%time {CALL}\n"""', "pip install torch", ""]
    lint.save(IMPORTS, *checked, *skipped)
    lines = [(n, cell.count("\n") + 1, "shape-mismatch") for n, cell in enumerate(checked, 2)]
    assert lint.places() == lines
    assert lint.report()["unchecked"] == []


def test_a_cell_that_cannot_be_read_is_named_and_the_others_are_checked(lint):
    lint.save(IMPORTS, "x = 1\ndef (", net(32), "%%writefile model.py\nx = 1")
    assert lint.places() == FOUND
    assert [(each["cell"], each["line"]) for each in lint.report()["unchecked"]] == [(2, 2), (4, 1)]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (saved(document(*CELLS))[:200], "it is not valid JSON: line"),
        (b"[]", "it is not a notebook"),
        (saved(document(*CELLS)).decode().encode("utf-16"), "it is not UTF-8"),
        (saved({"nbformat": 3, "worksheets": []}), "it has notebook format 3"),
        (saved({"cells": [{"cell_type": "code", "source": 1}]}), "`source` of cell 1 is not text"),
        (saved({"cells": [{"cell_type": "Code", "source": CALL}]}), "no known `cell_type`"),
        (
            saved({"cells": [], "metadata": {"kernelspec": {"language": "R"}}}),
            "in R, not in Python",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_notebook_that_cannot_be_read_gets_one_line(lint, data, reason):
    lint.path.write_bytes(data)
    report = lint.report("train.ipynb")
    assert report["exit"] == 2
    (error,) = report["errors"]
    assert re.fullmatch(rf"cannot check train.ipynb: .*{re.escape(reason)}.*", error)


def test_another_language_in_a_folder_is_only_noted(lint):
    lint.save(IMPORTS)
    lint.project.write("r.ipynb", '{"cells": [], "metadata": {"language_info": {"name": "R"}}}')
    report = lint.report()
    assert report["exit"] == 0
    assert "not checked, as a notebook that is not in Python: r.ipynb" in report["remarks"]


def test_outputs_do_not_count_against_the_size_limit(lint):
    whole = document(*CELLS)
    whole["cells"][0]["outputs"][0]["text"] = ["A" * 5_000_000]
    lint.path.write_bytes(saved(whole))
    assert lint.places() == FOUND


def test_shapes_takes_the_last_version_of_a_class(lint):
    lint.save(IMPORTS, net(32), "Net()", net(), "model = Net()")
    for model in ([], ["--model", "Net"], ["--model", "model"]):
        code, out, _ = lint.run("shapes", "train.ipynb", "--input", "5,8", *model)
        assert code == 0
        assert re.search(r"head +Linear +\(5, 64\) +\(5, 2\)", out)
    lint.save(*CELLS)
    assert "\ntrain.ipynb:cell 3:7: shape-mismatch" in lint.run("shapes", "train.ipynb")[1]
