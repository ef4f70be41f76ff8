"""Run `nncheck` in this process, on a notebook in a scratch project."""

import pytest

from tests.lint_tests.conftest import Linter
from tests.notebook_tests.notebooks import document, saved


class NotebookLinter(Linter):
    @property
    def path(self):
        return self.project.root / "train.ipynb"

    def save(self, *cells):
        self.path.write_bytes(saved(document(*cells)))

    def places(self, *arguments):
        report = self.report(*arguments)
        assert report["errors"] == []
        return [(each["cell"], each["line"], each["code"]) for each in report["findings"]]


@pytest.fixture
def lint(project, capsys, monkeypatch):
    monkeypatch.chdir(project.root)
    return NotebookLinter(project, capsys)
