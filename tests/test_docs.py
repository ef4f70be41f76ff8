"""The manual's examples run, and what it says of settings and links is so."""

import dataclasses
import re
from pathlib import Path

import pytest

from nncheck.commands.settings import Settings, load_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(name, language):
    text = (ROOT / name).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def test_the_example_of_verify_passes(project):
    project.write("example.py", blocks("docs/run.md", "python")[0])
    done = project.python("-W", "error::UserWarning", "example.py")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["docs/commands.md", "docs/ci.md"])
def test_the_examples_of_settings_load(project, monkeypatch, name):
    project.write("pyproject.toml", blocks(name, "toml")[0])
    monkeypatch.chdir(project.root)
    assert load_settings({}).baseline == project.root / "nncheck-baseline.json"


def test_every_setting_is_documented():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    table = page.split("\n## Settings")[1].split("\n## ")[0]
    settings = {field.name.replace("_", "-") for field in dataclasses.fields(Settings)} - {
        "root",
        "given",
    }
    assert set(re.findall(r"^\| `([a-z-]+)` \|", table, re.M)) == settings


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        text = (page.parent / path if path else page).read_text(encoding="utf-8")
        titles = re.findall(r"^#+ (.*)", text, re.M)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles),
        ]
