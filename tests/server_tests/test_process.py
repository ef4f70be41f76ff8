"""The server as a process: what it loads, what it outlives, and how it ends."""

import signal
from dataclasses import dataclass

import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcInvalidParams

from tests.server_tests.client import Editor
from tests.server_tests.samples import MISMATCH, NET

BAD_BODIES = [
    b"{not json",
    b"\xff\xfe",
    b"[]",
    b"[" * 100_000,
    b'{"jsonrpc": "2.0"}',
    b'{"jsonrpc": "2.0", "id": 77, "result": 1}',
    b'{"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": {"textDocument": 3}}',
    b'{"jsonrpc": "2.0", "method": "no/such"}',
]


@dataclass
class Place:
    line: object
    character: object = 0


def send(editor, body):
    editor.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))


def test_it_outlives_bad_messages_and_loads_neither_torch_nor_the_users_code(project):
    project.write("parts.py", "open('ran', 'w')\n")
    editor = Editor(project.root, "utf-8", start=("-X", "importtime", "-m", "nncheck"))
    for body in BAD_BODIES:
        send(editor, body)
    unknown = lsp.VersionedTextDocumentIdentifier(1, "file:///not/open.py")
    editor.client.text_document_did_change(lsp.DidChangeTextDocumentParams(unknown, []))
    with pytest.raises(JsonRpcInvalidParams):
        editor.request(lsp.TEXT_DOCUMENT_HOVER, lsp.HoverParams(unknown, Place("here")))

    text = "import parts\n" + NET.replace("return self", "_ = '😀é'; return self")
    uri = editor.open(project.write("net.py", text))
    assert editor.capabilities.position_encoding == "utf-8"
    assert editor.codes(uri) == MISMATCH
    assert editor.text_in(uri, editor.diagnostics(uri)[0].range) == "self.two(hidden)"
    assert editor.hinted(uri)
    code, errors = editor.stop()
    assert code == 0
    loaded = {line.rpartition("|")[2].strip() for line in errors.splitlines()}
    assert "libcst" in loaded
    assert not loaded & {"torch", "parts"}
    assert not (project.root / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("end", "code"),
    [
        (lambda editor: editor.process.stdin.close(), 1),
        (lambda editor: editor.client.exit(None), 1),
        (lambda editor: editor.process.terminate(), -signal.SIGTERM),
    ],
    ids=["the editor is gone", "exit without shutdown", "terminated"],
)
def test_it_ends_in_the_middle_of_a_check(project, end, code):
    editor = Editor(project.root)
    editor.open(project.root / "net.py", NET * 200)
    end(editor)
    editor.run(editor.process.wait())
    assert editor.stop() == (code, "")
