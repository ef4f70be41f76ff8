"""An editor for tests and benchmarks: pygls's client, with `nncheck server` in a subprocess."""

import asyncio
import re
import sys
from itertools import count

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

PATIENCE = 120
UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Editor:
    """It counts columns and applies edits by itself, with none of the server's code."""

    def __init__(self, folder, encoding="utf-16", start=("-m", "nncheck")):
        self.encoding = encoding
        self.texts, self.versions, self.published, self.history = {}, {}, {}, []
        self.progress, self.logged, self.refreshes = [], [], []
        self._numbers, self._runner = count(1), asyncio.Runner()
        self.client = client = LanguageClient("editor", "1")
        self._news = asyncio.Event()

        def listen(method, note):
            def handler(params):
                note(params)
                self._news.set()

            client.feature(method)(handler)

        def publish(params):
            self.published[params.uri] = params
            self.history.append(params)

        listen(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, publish)
        listen(lsp.PROGRESS, lambda params: self.progress.append(params.value))
        listen(lsp.WINDOW_LOG_MESSAGE, self.logged.append)
        listen(lsp.WORKSPACE_INLAY_HINT_REFRESH, self.refreshes.append)
        listen(lsp.WINDOW_WORK_DONE_PROGRESS_CREATE, lambda _: None)
        self.run(client.start_io(sys.executable, *start, "server", cwd=folder))
        self.process = client._server
        self._errors = self._runner.get_loop().create_task(self.process.stderr.read())
        capabilities = lsp.ClientCapabilities(
            general=lsp.GeneralClientCapabilities(position_encodings=[encoding]),
            window=lsp.WindowClientCapabilities(work_done_progress=True),
            workspace=lsp.WorkspaceClientCapabilities(
                inlay_hint=lsp.InlayHintWorkspaceClientCapabilities(refresh_support=True)
            ),
            notebook_document=lsp.NotebookDocumentClientCapabilities(
                lsp.NotebookDocumentSyncClientCapabilities()
            ),
        )
        params = lsp.InitializeParams(capabilities, root_uri=folder.as_uri())
        self.capabilities = self.request(lsp.INITIALIZE, params).capabilities
        client.initialized(lsp.InitializedParams())

    def run(self, awaitable):
        async def patiently():
            return await asyncio.wait_for(awaitable, PATIENCE)

        return self._runner.run(patiently())

    def request(self, method, params):
        async def ask():
            return await self.client.protocol.send_request_async(method, params)

        return self.run(ask())

    def until(self, holds):
        async def wait():
            while not holds():
                await self._news.wait()
                self._news.clear()

        self.run(wait())

    def stop(self):
        """The exit code, and all that the server wrote to standard error."""
        if self.process.returncode is None:
            self.request(lsp.SHUTDOWN, None)
            self.client.exit(None)
        errors = self.run(self._errors)
        code = self.run(self.process.wait())
        self.run(self.client.stop())
        self._runner.close()
        return code, errors.decode()

    def item(self, uri, text, language="python"):
        self.texts[uri], self.versions[uri] = text, next(self._numbers)
        return lsp.TextDocumentItem(uri, language, self.versions[uri], text)

    def open(self, path, text=None):
        uri = path if isinstance(path, str) else path.as_uri()
        item = self.item(uri, path.read_bytes().decode() if text is None else text)
        self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        return uri

    def close(self, uri):
        params = lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(uri))
        self.client.text_document_did_close(params)
        del self.texts[uri]

    def change(self, uri, old, new, start=0):
        """Replace the next `old` in the editor's text, and give the event that tells of it."""
        event = lsp.TextDocumentContentChangePartial(self.range_of(uri, old, start), new)
        text = self.texts[uri]
        version = self.item(uri, text[:start] + text[start:].replace(old, new, 1)).version
        return lsp.VersionedTextDocumentIdentifier(version, uri), [event]

    def edit(self, uri, old, new, start=0):
        params = lsp.DidChangeTextDocumentParams(*self.change(uri, old, new, start))
        self.client.text_document_did_change(params)

    def diagnostics(self, uri):
        """Those of the newest version, once they are there."""
        self.until(
            lambda: uri in self.published and self.published[uri].version == self.versions[uri]
        )
        return self.published[uri].diagnostics

    def codes(self, uri):
        return [each.code for each in self.diagnostics(uri)]

    def await_codes(self, uri, codes):
        self.diagnostics(uri)
        self.until(lambda: [each.code for each in self.published[uri].diagnostics] == codes)

    def hover(self, uri, text):
        at = self.range_of(uri, text).start
        found = self.request(
            lsp.TEXT_DOCUMENT_HOVER, lsp.HoverParams(lsp.TextDocumentIdentifier(uri), at)
        )
        return found and found.contents.value

    def hints(self, uri, span=None):
        span = span or self.range_of(uri, self.texts[uri])
        params = lsp.InlayHintParams(lsp.TextDocumentIdentifier(uri), span)
        return self.request(lsp.TEXT_DOCUMENT_INLAY_HINT, params)

    def hinted(self, uri):
        """The lines that have hints, with those in braces."""
        hints = [(h.position, h.position, f"{{{h.label}}}") for h in self.hints(uri)]
        lines = self._edited(uri, hints).splitlines()
        return [line.strip() for line in lines if line not in self.texts[uri].splitlines()]

    def actions(self, uri, text="", only=None):
        context = lsp.CodeActionContext([], only)
        params = lsp.CodeActionParams(
            lsp.TextDocumentIdentifier(uri), self.range_of(uri, text), context
        )
        return {each.title: each for each in self.request(lsp.TEXT_DOCUMENT_CODE_ACTION, params)}

    def applied(self, action):
        """The new text of each document that an action changes."""
        texts = {}
        for change in action.edit.document_changes:
            uri = change.text_document.uri
            assert change.text_document.version == self.versions[uri]
            edits = [(each.range.start, each.range.end, each.new_text) for each in change.edits]
            texts[uri] = self._edited(uri, edits)
        return texts

    def range_of(self, uri, text, start=0):
        start = self.texts[uri].index(text, start)
        return lsp.Range(self._position(uri, start), self._position(uri, start + len(text)))

    def text_in(self, uri, span):
        return self.texts[uri][self._offset(uri, span.start) : self._offset(uri, span.end)]

    def _edited(self, uri, edits):
        text = self.texts[uri]
        for start, end, new in sorted(edits, reverse=True):
            text = text[: self._offset(uri, start)] + new + text[self._offset(uri, end) :]
        return text

    def _position(self, uri, offset):
        codec, width = UNITS[self.encoding]
        lines = re.split(r"\r\n|\r|\n", self.texts[uri][:offset])
        return lsp.Position(len(lines) - 1, len(lines[-1].encode(codec, "surrogatepass")) // width)

    def _offset(self, uri, position):
        codec, width = UNITS[self.encoding]
        text = self.texts[uri]
        start = [0, *(end.end() for end in re.finditer(r"\r\n|\r|\n", text))][position.line]
        return start + len(text[start:].encode(codec)[: position.character * width].decode(codec))


class Notebook:
    """An open notebook. `cells` are the URIs of its cells, and one that starts `# ` is Markdown."""

    def __init__(self, editor, path, texts):
        self._editor, self._numbers, self.uri = editor, count(1), path.as_uri()
        items = [*map(self._item, texts)]
        self.cells = [item.uri for item in items]
        whole = lsp.NotebookDocument(self.uri, "jupyter-notebook", 0, self._listed(self.cells))
        editor.client.notebook_document_did_open(lsp.DidOpenNotebookDocumentParams(whole, items))

    def edit(self, cell, old, new):
        change = lsp.NotebookDocumentCellContentChanges(*self._editor.change(cell, old, new))
        self._tell(text_content=[change])

    def insert(self, index, text):
        item = self._item(text)
        self.splice(index, 0, [item.uri], [item])
        return item.uri

    def splice(self, start, deleted, cells, opened=()):
        gone = {*self.cells[start : start + deleted]} - {*cells}
        self.cells[start : start + deleted] = cells
        array = lsp.NotebookCellArrayChange(start, deleted, self._listed(cells))
        closed = [*map(lsp.TextDocumentIdentifier, gone)]
        self._tell(structure=lsp.NotebookDocumentCellChangeStructure(array, opened, closed))

    def close(self):
        cells = [*map(lsp.TextDocumentIdentifier, self.cells)]
        params = lsp.DidCloseNotebookDocumentParams(lsp.NotebookDocumentIdentifier(self.uri), cells)
        self._editor.client.notebook_document_did_close(params)

    def _item(self, text):
        uri = f"vscode-notebook-cell{self.uri.removeprefix('file')}#{next(self._numbers)}"
        return self._editor.item(uri, text, "markdown" if text.startswith("# ") else "python")

    def _listed(self, cells):
        kinds = {True: lsp.NotebookCellKind.Markup, False: lsp.NotebookCellKind.Code}
        return [lsp.NotebookCell(kinds[self._editor.texts[c].startswith("# ")], c) for c in cells]

    def _tell(self, **changes):
        name = lsp.VersionedNotebookDocumentIdentifier(next(self._numbers), self.uri)
        event = lsp.NotebookDocumentChangeEvent(cells=lsp.NotebookDocumentCellChanges(**changes))
        params = lsp.DidChangeNotebookDocumentParams(name, event)
        self._editor.client.notebook_document_did_change(params)
