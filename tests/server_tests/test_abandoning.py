"""A check that a newer edit stops in the middle of a file."""

from contextvars import copy_context
from itertools import count

import pytest

from nncheck.commands.server.project import Project
from nncheck.commands.settings import load_settings
from nncheck.source.abandoning import OutdatedError, is_outdated
from tests.server_tests.samples import NET, PAIR


def findings(files, path, outdated):
    context = copy_context()
    context.run(is_outdated.set, outdated)
    return context.run(files.check_quickly, path, lambda done, total: None).report.findings


def test_wherever_it_stops_the_next_one_finds_the_same(project):
    project.write("parts.py", NET.replace("(16, 2)", "(8, 2)"))
    path = project.write("net.py", f"import parts\n{NET}{PAIR}parts.Net()(torch.ones(5))\n")
    settings, chances = load_settings({}, project.root), []
    expected = findings(Project(settings), path, lambda: chances.append(None))
    assert len(expected) == 3
    assert len(chances) > 5
    for last in range(0, len(chances), 3):
        files, asked = Project(settings), count()
        with pytest.raises(OutdatedError):
            findings(files, path, lambda: next(asked) == last)  # noqa: B023
        assert findings(files, path, bool) == expected
