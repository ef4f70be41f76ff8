"""Flags, settings, formats and exit codes. These observe nnref, which loads faster than torch."""

import codecs
import os
import pty
import subprocess
import sys

import pytest

from tests.run_tests import marks

FAULTY = """\
from nnref import nn


class Größe(nn.Module):
    def forward(self, ratio: int) -> str:
        return ratio


Größe()(0.5)
"""


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def test_text_has_a_frame_a_note_a_hint_and_a_count(project):
    project.write("model.py", FAULTY)
    done = project.nncheck("run", "--select", "annotation-argument", "model.py")
    assert done.returncode == 1
    assert done.stdout == (
        "model.py:5:30: error[annotation-argument] Parameter `ratio` of `Größe.forward` is "
        "annotated `int`, but it received `float`\n"
        "   5 |     def forward(self, ratio: int) -> str:\n"
        "     |                              ^^^\n"
        "  note: model.py:9: called here, as `forward(ratio: float)`\n"
        "  hint: Annotate it `float`, which allows an int too.\n"
        "\n"
        "1 finding. Checked 1 module class, 1 of 1 annotated method.\n"
    )


def test_concise_has_one_line_a_finding(project):
    project.write("model.py", FAULTY)
    lines = project.nncheck("run", "--format", "concise", "model.py").stdout.splitlines()
    assert [line.split(" ")[0] for line in lines] == ["model.py:5:30:", "model.py:5:38:", "2"]


def test_colour_on_a_terminal(project, monkeypatch):
    project.write("model.py", FAULTY)
    monkeypatch.delenv("NO_COLOR", raising=False)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "nncheck", "run", "model.py"]
    subprocess.run(command, cwd=project.root, stdout=theirs)
    assert b"\x1b[1;31merror[annotation-argument]" in os.read(ours, 4096)
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    "data",
    [
        FAULTY.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + FAULTY.encode(),
        FAULTY.replace("import nn\n\n", "import nn\n# coding: latin-1\n").encode(),
        ("# coding: latin-1\n" + FAULTY.replace("\n\n", "\n", 1)).encode("latin-1"),
        FAULTY.replace("    ", "\t").encode(),
    ],
    ids=["crlf", "bom", "late coding line", "latin-1", "tabs"],
)
def test_files_as_users_save_them(project, data):
    (project.root / "modèle.py").write_bytes(data)
    report = project.report("run", "modèle.py")
    assert marks.found(report) == [(5, "annotation-argument"), (5, "annotation-return")]
    assert {(f["path"], f["symbol"]) for f in report["findings"]} == {
        ("modèle.py", "Größe.forward")
    }


def test_flags_outrank_settings(project):
    project.write("model.py", FAULTY)
    project.write("pyproject.toml", '[tool.nncheck]\nignore = ["annotation-return"]')
    assert codes(project.report("run", "model.py")) == ["annotation-argument"]
    assert project.report("run", "--ignore", "annotation", "model.py")["exit"] == 0


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("scirpt = true", "'scirpt' is unknown; did you mean 'script'?"),
        ('script = "yes"', "script must be true or false"),
        ('select = "script"', "select must be a list of strings"),
        ('ignore = ["annotation-retrun"]', "did you mean 'annotation-return'?"),
        ("replay-timeout = 0", "must be a whole number above zero"),
        ("script =", "cannot read"),
    ],
)
def test_bad_settings(project, setting, complaint):
    project.write("pyproject.toml", f"[tool.nncheck]\n{setting}\n")
    done = project.nncheck("run", "model.py")
    assert done.returncode == 2
    assert complaint in done.stderr


@pytest.mark.parametrize("arguments", [(), ("missing.py",), ("-m",)])
def test_needs_a_program(project, arguments):
    done = project.nncheck("run", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("nncheck: error: ")


def test_an_environment_is_out_of_scope_unless_included(project):
    project.write("env/pyvenv.cfg", "")
    project.write("env/lib/library.py", FAULTY)
    project.write("main.py", "import sys; sys.path.append('env/lib'); import library")
    report = project.report("run", "main.py")
    assert report["exit"] == 2
    assert report["errors"][0].startswith("nothing was observed")
    assert len(project.report("run", "--include", "library", "main.py")["findings"]) == 2


def test_findings_survive_an_abort_and_nothing_is_left(project, monkeypatch):
    project.write("model.py", FAULTY + "import os; os.kill(os.getpid(), 9)")
    (project.root / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(project.root / "temporary"))
    report = project.report("run", "model.py")
    assert (report["exit"], report["errors"]) == (2, ["the program was ended by SIGKILL"])
    assert len(report["findings"]) == 2
    assert not list((project.root / "temporary").iterdir())


def test_users_text_cannot_steer_the_terminal(project):
    project.write("model.py", FAULTY.replace("-> str:", "-> str:  # \x1b[2J ##[error]"))
    output = project.nncheck("run", "model.py").stdout
    assert "\\x1b[2J" in output
    assert "\x1b" not in output
    assert "##[" not in output


def test_importing_loads_neither_torch_nor_libcst(project):
    code = "import sys, nncheck; nncheck.verify; print({'torch', 'libcst'} & set(sys.modules))"
    assert project.python("-c", code).stdout == "set()\n"


def test_a_selection_that_was_not_checked_is_not_clean(project):
    project.write("model.py", FAULTY)
    report = project.report("run", "--select", "export", "--include", "mispelt", "model.py")
    assert report["errors"] == ["none of the selected rules was checked; add --export"]
    assert "no module class of the included package `mispelt`" in report["stderr"]


def test_a_run_that_had_to_skip_everything_is_not_clean(project):
    project.write("model.py", FAULTY)
    project.write("main.py", "import nnref; exec(compile(open('model.py').read(), 'gone', 'exec'))")
    report = project.report("run", "main.py")
    assert (report["exit"], report["errors"]) == (2, ["nothing could be checked"])
