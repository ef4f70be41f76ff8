"""One server for all tests, and a project of its own for each test."""

import pytest

from tests.server_tests.client import Editor


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("editor"))
    yield editor
    code, errors = editor.stop()
    assert (code, errors) == (0, "")


@pytest.fixture
def editor(running, project):
    project.write("pyproject.toml", "")
    yield running
    for uri in [*running.texts]:
        running.close(uri)
