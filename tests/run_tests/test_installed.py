"""Which code is the project's, wherever Python imports it from."""

import json
import shutil

import pytest

from tests.conftest import Project
from tests.run_tests import marks

NET = """
from nnref import nn

class Net(nn.Module):
    def forward(self, x: int) -> int:
        return x / 2
"""
USE = """
import sys
sys.path.insert(0, {site!r})
from nnref import nn
from {name} import Net

class Stub(nn.Module):
    def forward(self, x: int) -> int:
        return x

Net()(Stub()(1))
"""


def installed(tmp_path, source, copy, site="site-packages"):
    """A project that has `source`, and imports `copy` of it from elsewhere."""
    project = Project(tmp_path / "project")
    project.write("pyproject.toml", "")
    target = tmp_path / site / copy
    target.parent.mkdir(parents=True)
    shutil.copy(project.write(source, NET), target)
    name = copy.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    project.write("tests/use.py", USE.format(site=str(tmp_path / site), name=name))
    return project, target


@pytest.mark.parametrize(
    ("source", "copy", "site"),
    [
        ("src/proj/__init__.py", "proj/__init__.py", "site-packages"),
        ("proj/net.py", "proj/net.py", "project/.venv/lib/site-packages"),
        ("packages/one/src/space/net.py", "space/net.py", "dist-packages"),
        ("python/single.py", "single.py", "target"),
    ],
)
def test_a_finding_in_an_installed_copy_stands_in_the_source(tmp_path, source, copy, site):
    project, _ = installed(tmp_path, source, copy, site)
    (finding,) = project.report("run", "tests/use.py")["findings"]
    assert (finding["path"], finding["line"]) == (source, 4)


def test_annotate_edits_the_source_and_not_the_copy(tmp_path):
    project, copy = installed(tmp_path, "src/proj/__init__.py", "proj/__init__.py")
    project.nncheck("annotate", "tests/use.py")
    assert "-> float" in (project.root / "src/proj/__init__.py").read_text()
    assert "-> int" in copy.read_text()


def test_a_copy_that_is_out_of_date_is_observed_where_it_is(tmp_path):
    project, _ = installed(tmp_path, "src/proj/__init__.py", "proj/__init__.py")
    project.write("src/proj/__init__.py", "# newer\n" + NET)
    (finding,) = project.report("run", "tests/use.py")["findings"]
    assert "site-packages" in finding["path"]


@pytest.mark.parametrize(("origin", "found"), [("project", 1), ("project-of-others", 0)])
def test_the_installer_s_record_tells_a_package_that_was_renamed(tmp_path, origin, found):
    project, copy = installed(tmp_path, "code/net.py", "proj/net.py")
    info = copy.parents[1] / "proj-1.dist-info"
    info.mkdir()
    (info / "RECORD").write_text("proj/net.py,,\n")
    address = {"url": (tmp_path / origin).as_uri(), "dir_info": {}}
    (info / "direct_url.json").write_text(json.dumps(address))
    assert len(project.report("run", "tests/use.py")["findings"]) == found


def test_a_run_from_a_subfolder_observes_the_whole_project(project):
    project.write("pyproject.toml", "")
    project.write("src/net.py", NET)
    project.write("tests/use.py", USE.format(site=str(project.root / "src"), name="net"))
    assert marks.found(Project(project.root / "tests").report("run", "use.py")) == [
        (4, "annotation-return")
    ]
