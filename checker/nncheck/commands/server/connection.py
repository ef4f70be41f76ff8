"""Read the editor's messages, keep the texts that it has open, and pass the work to the worker."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from urllib.parse import quote

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol
from pygls.uris import to_fs_path

from nncheck.commands.server import actions, answers
from nncheck.commands.server.documents import Document
from nncheck.commands.server.editor import Editor
from nncheck.commands.server.notebooks import WANTED, Notebook
from nncheck.commands.server.project import Pause
from nncheck.commands.server.session import Session
from nncheck.commands.server.texts import Text
from nncheck.commands.server.views import View
from nncheck.commands.server.worker import Worker
from nncheck.source.workers import stay_in_this_process

_Answer = TypeVar("_Answer")
_WATCHED = "**/*.{py,pyi,pyw,ipynb,toml}"


class _Protocol(LanguageServerProtocol):
    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls leaves a malformed request without an answer, for which the editor would wait."""
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            if "method" in data and isinstance(data.get("id"), int | str):
                self._send_response(data["id"], error=error.to_response_error())
            raise


class _Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__(
            "nncheck", version("nncheck"), notebook_document_sync=WANTED, protocol_cls=_Protocol
        )
        self.is_shut_down = False
        self.documents: dict[str, Document] = {}

    @cached_property
    def editor(self) -> Editor:
        return Editor(self)

    @cached_property
    def worker(self) -> Worker:
        return Worker(Session(self.editor))

    def report_server_error(self, error: Exception, source: object) -> None:
        """In the editor's log: the user can do nothing about a bad message."""
        self.window_log_message(lsp.LogMessageParams(lsp.MessageType.Error, repr(error)))

    def path_of(self, uri: str) -> Path:
        """A text that has no file yet is taken to lie in the editor's first folder."""
        if path := to_fs_path(uri):
            return Path(path).resolve()
        return [*self.editor.folders, Path.cwd()][0] / quote(uri, safe="")

    def keep(self, document: Document) -> None:
        self.documents[document.uri] = document
        self.worker.update(document.uri, document)

    def drop(self, uri: str) -> None:
        self.documents.pop(uri, None)
        self.worker.update(uri, None)

    def ask(
        self, about: lsp.TextDocumentIdentifier, answer: Callable[[View, Pause], _Answer]
    ) -> Awaitable[_Answer | None]:
        holders = (each for each in self.documents.values() if each.has(about.uri))
        return asyncio.wrap_future(self.worker.ask(next(holders, None), answer))


def serve() -> NoReturn:
    """Until the editor says to exit, or closes the input."""
    stay_in_this_process()
    for number in signal.Signals:  # there is nothing to clean up, and the reader cannot be woken
        if signal.getsignal(number) is signal.default_int_handler:
            signal.signal(number, signal.SIG_DFL)
    logging.getLogger("pygls").setLevel(logging.ERROR)  # it warns of each cancellation that is late
    server = _Server()
    for method, handler in _DOCUMENT_EVENTS.items():
        del server.protocol.fm.builtin_features[method]  # see `Text`
        server.feature(method)(handler)
    for method, other in _OTHER_MESSAGES.items():
        server.feature(method, _OPTIONS.get(method))(other)
    server.start_io()
    sys.stderr.flush()
    os._exit(0 if server.is_shut_down else 1)  # the worker may be in the middle of a file


def _initialized(server: _Server, _: object) -> None:
    if server.editor.can("workspace.did_change_watched_files.dynamic_registration"):
        watched = lsp.DidChangeWatchedFilesRegistrationOptions([lsp.FileSystemWatcher(_WATCHED)])
        wish = lsp.Registration("files", lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, watched)
        server.client_register_capability(lsp.RegistrationParams([wish]))


def _shut_down(server: _Server, _: object) -> None:
    server.is_shut_down = True


def _disk_changed(server: _Server, _: object) -> None:
    server.worker.look_at_disk()


def _opened(server: _Server, params: lsp.DidOpenTextDocumentParams) -> None:
    text = Text.of(params.text_document, server.editor.codec)
    server.keep(Document(text.uri, server.path_of(text.uri), (text,)))


def _changed(server: _Server, params: lsp.DidChangeTextDocumentParams) -> None:
    document = server.documents[params.text_document.uri]
    text = document.texts[0].after(params.text_document.version, params.content_changes)
    server.keep(replace(document, texts=(text,)))


def _closed(server: _Server, params: lsp.DidCloseTextDocumentParams) -> None:
    server.drop(params.text_document.uri)


def _notebook_opened(server: _Server, params: lsp.DidOpenNotebookDocumentParams) -> None:
    uri, cells = params.notebook_document.uri, params.notebook_document.cells
    empty, added = Notebook(uri, server.path_of(uri), ()), lsp.NotebookCellArrayChange(0, 0, cells)
    server.keep(empty.arranged(added, params.cell_text_documents, server.editor.codec))


def _notebook_changed(server: _Server, params: lsp.DidChangeNotebookDocumentParams) -> None:
    """Running a cell, or writing Markdown, needs no check."""
    notebook, cells = server.documents[params.notebook_document.uri], params.change.cells
    if isinstance(notebook, Notebook) and cells:
        later = notebook.after(cells, server.editor.codec)
        if (later.texts, later.order) != (notebook.texts, notebook.order):
            server.keep(later)


def _notebook_closed(server: _Server, params: lsp.DidCloseNotebookDocumentParams) -> None:
    server.drop(params.notebook_document.uri)


async def _hover(server: _Server, params: lsp.HoverParams) -> lsp.Hover | None:
    return await server.ask(params.text_document, partial(answers.hover, params))


async def _inlay_hints(server: _Server, params: lsp.InlayHintParams) -> list[lsp.InlayHint] | None:
    return await server.ask(params.text_document, partial(answers.inlay_hints, params))


async def _actions(server: _Server, params: lsp.CodeActionParams) -> list[lsp.CodeAction] | None:
    return await server.ask(params.text_document, partial(actions.code_actions, params))


# Any: each takes the parameters of its own method.
_DOCUMENT_EVENTS: dict[str, Callable[[_Server, Any], None]] = {
    lsp.TEXT_DOCUMENT_DID_OPEN: _opened,
    lsp.TEXT_DOCUMENT_DID_CHANGE: _changed,
    lsp.TEXT_DOCUMENT_DID_CLOSE: _closed,
    lsp.NOTEBOOK_DOCUMENT_DID_OPEN: _notebook_opened,
    lsp.NOTEBOOK_DOCUMENT_DID_CHANGE: _notebook_changed,
    lsp.NOTEBOOK_DOCUMENT_DID_CLOSE: _notebook_closed,
}
_OTHER_MESSAGES: dict[str, Callable[[_Server, Any], object]] = {
    lsp.INITIALIZED: _initialized,
    lsp.SHUTDOWN: _shut_down,
    lsp.TEXT_DOCUMENT_DID_SAVE: _disk_changed,
    lsp.NOTEBOOK_DOCUMENT_DID_SAVE: _disk_changed,
    lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES: _disk_changed,
    lsp.TEXT_DOCUMENT_HOVER: _hover,
    lsp.TEXT_DOCUMENT_INLAY_HINT: _inlay_hints,
    lsp.TEXT_DOCUMENT_CODE_ACTION: _actions,
}
_OPTIONS = {
    lsp.TEXT_DOCUMENT_CODE_ACTION: lsp.CodeActionOptions([actions.QUICK_FIX, *actions.FIX_ALL]),
}
