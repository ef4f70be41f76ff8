"""What an editor sees of `nncheck server`, through pygls's client. The tests share one server."""

import json
import random
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from lsprotocol import types as lsp

from nncheck.cli import main
from tests.server_tests.samples import FIXED_PAIR, GOOD_NET, MISMATCH, NET, PAIR

IGNORE = "nncheck: Ignore shape-mismatch on this line"
USES_WIDTH = NET.replace("import torch", "from sizes import WIDTH").replace("(4, 8)", "(4, WIDTH)")


@pytest.fixture
def opened(editor, project):
    return lambda text, name="net.py": editor.open(project.root / name, text)


@pytest.fixture
def command(project, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.chdir(project.root)
        main(["check", *arguments])
        return capsys.readouterr().out

    return run


class TestFindings:
    def test_they_are_those_of_check(self, editor, project, command):
        uri = editor.open(project.write("net.py", NET))
        [shown] = editor.diagnostics(uri)
        assert not (project.root / ".nncheck_cache").exists()
        [found] = json.loads(command("--format", "json"))["findings"]
        assert shown.message == f"{found['message']}\nhint: {found['hint']}"
        assert (shown.code, shown.severity, shown.source) == (found["code"], 1, "nncheck")
        assert editor.text_in(uri, shown.range) == "self.two(hidden)"
        assert [
            (n.location.range.start.line + 1, n.message) for n in shown.related_information
        ] == [(note["line"], note["message"]) for note in found["notes"]]
        page = Path(unquote(urlparse(shown.code_description.href).path))
        assert page.read_text().startswith("# shape-mismatch")

    def test_they_follow_the_unsaved_text(self, editor, project):
        uri = editor.open(project.write("net.py", GOOD_NET))
        assert editor.codes(uri) == []
        editor.edit(uri, "(8, 2)", "(9, 2)")
        assert editor.codes(uri) == MISMATCH
        editor.edit(uri, "(hidden)", "(hidden)  # nncheck: ignore")
        assert editor.codes(uri) == []

    def test_they_go_when_the_file_is_closed(self, editor, opened):
        uri = opened(NET)
        assert editor.codes(uri) == MISMATCH
        editor.close(uri)
        editor.until(lambda: not editor.published[uri].diagnostics)

    def test_a_text_without_a_file_is_checked(self, editor):
        assert editor.codes(editor.open("untitled:Untitled-1", NET)) == MISMATCH

    def test_a_file_outside_any_project_is_checked(self, editor, tmp_path_factory):
        folder = tmp_path_factory.mktemp("loose")
        (folder / "sizes.py").write_text("WIDTH = 3\n")
        assert editor.codes(editor.open(folder / "net.py", USES_WIDTH)) == MISMATCH

    def test_a_link_and_an_odd_name_keep_the_editors_uri(self, editor, project):
        project.write("real/né t%41.py", NET)
        (project.root / "link").symlink_to("real")
        uri = editor.open(project.root / "link/né t%41.py")
        [found] = editor.diagnostics(uri)
        assert {note.location.uri for note in found.related_information} == {uri}

    def test_they_stay_and_move_while_the_text_does_not_parse(self, editor, opened):
        uri = opened(NET)
        assert editor.codes(uri) == MISMATCH
        editor.edit(uri, "\n\nclass", "\n\ndef broken(:\n\nclass")
        found, notice = editor.diagnostics(uri)
        assert editor.text_in(uri, found.range) == "self.two(hidden)"
        assert "nn.Linear" in editor.text_in(uri, found.related_information[0].location.range)
        assert "earlier version" in notice.message
        assert editor.text_in(uri, notice.range) == "def broken(:"
        assert editor.actions(uri, "self.two(hidden)") == {}
        assert "hidden{: (..., 8)} = self.one(x)" in editor.hinted(uri)
        editor.edit(uri, "def broken(:", "")
        assert editor.codes(uri) == MISMATCH

    @pytest.mark.parametrize(
        ("text", "reason"),
        [
            ("def f(:\n", "syntax"),
            ("x = " + "(" * 5000 + ")" * 5000, "nested"),
            ("x = 1\0\n", "null"),
            ("#" * 2_000_001, "larger than"),
            ("# coding: nothing\n", "unknown encoding"),
            ("# coding: ascii\nx = 'é'\n", "cannot be encoded"),
            ("x = '\ud800'\n", "cannot be encoded"),
        ],
        ids=lambda value: ascii(value[:16]),
    )
    def test_a_text_that_cannot_be_checked_says_why(self, editor, opened, text, reason):
        [notice] = editor.diagnostics(opened(text))
        assert notice.message.startswith("Not checked: ")
        assert reason in notice.message

    def test_outdated_versions_are_dropped(self, editor, opened):
        editor.diagnostics(uri := opened(NET))
        editor.history.clear()
        for width in range(16, 216):
            editor.edit(uri, f"({width}, 2)", f"({width + 1}, 2)")
        assert "216" in editor.diagnostics(uri)[0].message
        assert len(editor.history) < 100

    @pytest.mark.parametrize(
        "saved",
        [
            lambda text: text.replace("\n", "\r\n"),
            lambda text: text.replace("\n", "\r"),
            lambda text: "\ufeff" + text,
            lambda text: text.replace("    ", "\t"),
            lambda text: "# coding: latin-1\n# é\n" + text,
            lambda text: "# \f \u2028 \x85\n" + text,
            lambda text: text.replace("return self", "_ = '😀é'; return self"),
        ],
        ids=["crlf", "cr", "bom", "tabs", "latin-1", "other line ends", "emoji"],
    )
    def test_places_are_counted_as_the_protocol_does(self, editor, opened, saved):
        uri = opened(saved(GOOD_NET))
        editor.edit(uri, "two(hidden)", "two(hidden[..., :3])")
        [found] = editor.diagnostics(uri)
        assert editor.text_in(uri, found.range) == "self.two(hidden[..., :3])"
        assert "(..., 8)" in editor.hover(uri, "hidden[")
        expected = editor.texts[uri].replace(":3])", ":3])  # nncheck: ignore[shape-mismatch]")
        assert editor.applied(editor.actions(uri, "two(h")[IGNORE]) == {uri: expected}

    def test_any_edits_leave_it_with_the_editors_text(self, editor, opened):
        head, tail = "import torch\ntext = '''", "'''\nx = torch.ones(len(text))\n"
        uri, chance, inner = opened(head + tail), random.Random(0), ""
        for turn in range(60):
            start, stop = sorted(chance.randint(0, len(inner)) for _ in range(2))
            new = "".join(chance.choices("a😀\f\u2028\n", k=8))
            editor.edit(uri, inner[start:stop], new, len(head) + start)
            inner = inner[:start] + new + inner[stop:]
            if turn % 10 == 9:
                assert editor.hints(uri)[0].label == f": ({len(inner)})"


class TestOtherFiles:
    def test_unsaved_text_counts_for_importers_until_it_is_closed(self, editor, project, opened):
        sizes = editor.open(project.write("sizes.py", "WIDTH = 16\n"))
        uri = opened(USES_WIDTH)
        assert editor.codes(uri) == []
        assert "hidden{: (..., 16)} = self.one(x)" in editor.hinted(uri)
        editor.refreshes.clear()
        editor.edit(sizes, "16", "8")
        editor.await_codes(uri, MISMATCH)
        assert editor.refreshes
        assert "hidden{: (..., 8)} = self.one(x)" in editor.hinted(uri)
        editor.close(sizes)
        editor.await_codes(uri, [])

    def test_a_file_that_appears_or_changes_on_disk_is_noticed(self, editor, project, opened):
        uri = opened(USES_WIDTH)
        assert editor.codes(uri) == []
        project.write("sizes.py", "WIDTH = 10\n")
        editor.await_codes(uri, MISMATCH)
        project.write("sizes.py", "WIDTH = 16\n")
        editor.await_codes(uri, [])

    def test_what_an_importer_brings_to_light_does_not_flicker(self, editor, project):
        lax = GOOD_NET.replace("self.two(hidden)", "self.two(hidden) if (lambda: 1)() else x")
        uri = editor.open(project.write("net.py", lax))
        assert editor.codes(uri) == []
        project.write("ship.py", "import torch\nfrom net import Net\n\ntorch.jit.script(Net())\n")
        editor.await_codes(uri, ["script-syntax"])
        editor.edit(uri, "hidden = ", "x = x + 1\n        hidden = ")
        assert editor.codes(uri) == ["script-syntax"]

    def test_a_note_leads_into_a_file_that_is_not_open(self, editor, project, opened):
        path = project.write("parts.py", GOOD_NET)
        uri = opened("import torch\nfrom parts import Net\n\nNet()(torch.ones(2, 5))\n")
        [found] = editor.diagnostics(uri)
        assert found.related_information[0].location.uri == path.as_uri()

    def test_settings_are_followed(self, editor, project, opened):
        uri = opened(NET)
        assert editor.codes(uri) == MISMATCH
        project.write("pyproject.toml", "[tool.nncheck]\nignor = ['shape']\n")
        editor.await_codes(uri, [None])
        assert "did you mean 'ignore'?" in editor.diagnostics(uri)[0].message
        project.write("pyproject.toml", "[tool.nncheck]\nignore = ['shape']\n")
        editor.await_codes(uri, [])

    def test_the_nearest_settings_count(self, editor, project, opened):
        project.write("pyproject.toml", "[tool.nncheck]\nexclude = ['old', 'bare']\n")
        project.write("bare/pyproject.toml", "")
        project.write("old/own/pyproject.toml", "[tool.nncheck]\nscript = false\n")
        assert editor.codes(opened(NET, "old/net.py")) == []
        assert editor.codes(opened(NET, "bare/net.py")) == []
        assert editor.codes(opened(NET, "site-packages/net.py")) == []
        assert editor.codes(opened(NET, "old/own/net.py")) == MISMATCH

    def test_the_baseline_is_followed(self, editor, project, command):
        project.write("pyproject.toml", "[tool.nncheck]\nbaseline = 'known.json'\n")
        uri = editor.open(project.write("net.py", NET))
        assert "--update-baseline" in editor.diagnostics(uri)[0].message
        command("--update-baseline")
        editor.await_codes(uri, [])
        editor.edit(uri, "import torch\n", PAIR)
        assert editor.codes(uri) == ["annotation-return"]

    def test_a_cache_of_check_is_used_and_left_as_it_is(self, editor, project, command):
        path = project.write("net.py", NET)
        command()
        stored = {file: file.read_bytes() for file in project.root.glob(".nncheck_cache/*")}
        uri = editor.open(path)
        assert editor.codes(uri) == MISMATCH
        editor.edit(uri, "(16, 2)", "(8, 2)")
        assert editor.codes(uri) == []
        assert {file: file.read_bytes() for file in project.root.glob(".nncheck_cache/*")} == stored


class TestActions:
    def test_a_safe_fix_is_preferred(self, editor, opened):
        uri = opened(PAIR)
        fix = editor.actions(uri, "-> Tensor")[
            "nncheck: Replace `Tensor` with `Tuple[Tensor, Tensor]`"
        ]
        assert fix.is_preferred
        assert editor.applied(fix) == {uri: FIXED_PAIR}
        assert editor.actions(uri, "class") == {}

    def test_a_fix_that_check_holds_back_says_so(self, editor, project, command):
        project.write("app.py", "import typer\nfrom net import Pair\n\ntyper.run(Pair().forward)\n")
        uri = editor.open(project.write("net.py", PAIR))
        [fix] = [each for title, each in editor.actions(uri, "-> T").items() if "Replace" in title]
        assert command("--diff") == ""
        assert not fix.is_preferred
        assert fix.title.endswith("(may change behaviour)")

    def test_fix_all_makes_the_text_that_check_would(self, editor, project, command):
        path = project.write("net.py", PAIR + PAIR.replace("Pair", "Other"))
        uri = editor.open(path)
        [action] = editor.actions(uri, only=["source.fixAll"]).values()
        command("--fix")
        assert path.read_text().count("Tuple[") == 2
        assert editor.applied(action) == {uri: path.read_text()}

    @pytest.mark.parametrize(
        ("line", "silenced"),
        [
            ("return self.two(hidden)  ", "(hidden)  # nncheck: ignore[shape-mismatch]"),
            ("return self.two(hidden)  # why", "# why  # nncheck: ignore[shape-mismatch]"),
            ("return self.two(hidden)  # nncheck: ignore[alias] x", "[alias, shape-mismatch] x"),
            ("return self.two(\n  hidden)", "two(  # nncheck: ignore[shape-mismatch]\n  hidden)"),
            ("return self.two(hidden) \\\n  + 1", None),
            ("return self.two(hidden) + len('''\n''')", None),
        ],
    )  # fmt: skip
    def test_ignore_is_offered_where_a_comment_can_stand(self, editor, opened, line, silenced):
        uri = opened(NET.replace("return self.two(hidden)\n", line))
        assert editor.codes(uri) == MISMATCH
        action = editor.actions(uri, "return").get(IGNORE)
        assert bool(action) == bool(silenced)
        if action:
            text = editor.applied(action)[uri]
            assert text.endswith(silenced)
            editor.edit(uri, editor.texts[uri], text)
            assert editor.codes(uri) == []


CNN = """\
import torch
from torch import nn


class Stage(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(before, after, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
        )

    def forward(self, x):
        y = self.layers(x)
        return y


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Stage(3, 8), Stage(8, 16)
        self.rnn = nn.LSTM(16, 5, batch_first=True)

    def forward(self, images):
        maps = self.second(self.first(images))
        rows, (h, c) = self.rnn(maps.flatten(2).transpose(1, 2))
        h.squeeze_(0)
        labels = h.argmax(-1)
        return labels


result = Net()(torch.ones(2, 3, 32, 32))
"""


class TestSizes:
    def test_hints_give_the_sizes_that_torch_does(self, editor, opened):
        real = {}
        exec(CNN.replace("return labels", "seen.update(locals())"), {"seen": real})
        maps, rows, c = (tuple(real[name].shape) for name in ("maps", "rows", "c"))
        lines = editor.hinted(opened(CNN))
        assert any(line.startswith(f"maps{{: {maps}}} =") for line in lines)
        assert any(line.startswith(f"rows{{: {rows}}}, (h{{: {c}}}, c{{: {c}}})") for line in lines)
        assert f"labels{{: ({len(real['labels'])})}} = h.argmax(-1)" in lines

    def test_a_class_with_several_instances_gets_its_own_names(self, editor, opened):
        lines = editor.hinted(opened(CNN))
        assert "y{: (x₀, after, x₂ // 2, x₃ // 2)} = self.layers(x)" in lines
        assert "nn.MaxPool2d(2){ (x₀, after, x₂, x₃) → (x₀, after, x₂ // 2, x₃ // 2)}," in lines
        assert not any("ReLU" in line for line in lines)

    def test_only_the_hints_in_the_range_are_sent(self, editor, opened):
        uri = opened(CNN)
        [hint] = editor.hints(uri, editor.range_of(uri, "labels = h.argmax(-1)"))
        assert hint.position == editor.range_of(uri, "labels").end

    @pytest.mark.parametrize("place", ["rnn =", "LSTM", "rnn(maps"])
    def test_a_layers_hover_has_its_input_and_output(self, editor, opened, place):
        assert (
            "LSTM, parameters: 460\n  input:  (2, 64, 16) float32\n  output: (2, 64, 5) float32, "
        ) in editor.hover(opened(CNN), place)

    def test_a_tensors_hover_has_each_of_its_sizes(self, editor, opened):
        uri = opened(CNN)
        assert editor.hover(uri, "y = ").splitlines()[1:-1] == [
            "# as this file runs",
            "(2, 8, 16, 16) float32",
            "(2, 16, 8, 8) float32",
            "# in Stage by itself",
            "(x.shape[0], after, x.shape[2] // 2, x.shape[3] // 2)",
        ]
        assert "(2, 16, 64) float32" in editor.hover(uri, "flatten")
        assert "(2) int64" in editor.hover(uri, "labels")
        assert [editor.hover(uri, text) for text in ("import", "padding", "-1")] == [None] * 3

    def test_what_is_not_known_is_not_shown(self, editor, opened):
        uri = opened("import torch\nimport lib\n\nx = lib.load()\ny = torch.relu(x)\n")
        assert (editor.hinted(uri), editor.hover(uri, "y =")) == ([], None)

    def test_a_findings_hover_explains_its_code(self, editor, opened):
        assert "or its number of axes, does not fit" in editor.hover(opened(NET), "two(hidden")


def test_a_request_about_no_open_document_gets_an_answer(editor, project):
    nowhere = lsp.TextDocumentIdentifier((project.root / "none.py").as_uri())
    params = lsp.HoverParams(nowhere, lsp.Position(9, 9))
    assert editor.request(lsp.TEXT_DOCUMENT_HOVER, params) is None


def test_a_place_beyond_the_text_gets_an_answer(editor, opened):
    params = lsp.HoverParams(lsp.TextDocumentIdentifier(opened(NET)), lsp.Position(999, 999))
    assert editor.request(lsp.TEXT_DOCUMENT_HOVER, params) is None
