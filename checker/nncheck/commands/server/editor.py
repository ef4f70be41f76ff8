"""What the server sends by itself: diagnostics, progress, and word that hints are out of date."""

import asyncio
from collections.abc import Sequence
from itertools import count
from operator import attrgetter
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from nncheck.commands.server.diagnostics import Mark
from nncheck.commands.server.texts import Text

_FILES_WORTH_A_BAR = 10


class Editor:
    """The worker calls its methods, and the thread that made it sends the messages."""

    def __init__(self, server: LanguageServer) -> None:
        self._server, self._send = server, asyncio.get_running_loop().call_soon_threadsafe
        self._shown: dict[str, dict[str, tuple[int | None, list[lsp.Diagnostic]]]] = {}
        self._tokens, self._token = count(1), 0

    def can(self, capability: str) -> bool:
        try:
            return bool(attrgetter(capability)(self._server.client_capabilities))
        except AttributeError:  # the editor has left out a whole group
            return False

    @property
    def folders(self) -> list[Path]:
        workspace = self._server.workspace
        uris = [folder.uri for folder in [*workspace.folders.values()]] or [workspace.root_uri]
        return [Path(path).resolve() for uri in uris if uri and (path := to_fs_path(uri))]

    @property
    def codec(self) -> PositionCodec:
        return self._server.workspace.position_codec

    def show(self, uri: str, texts: Sequence[Text], marks: Sequence[Mark]) -> None:
        """Replace all that is shown for a document."""
        before = self._shown.pop(uri, {})
        now = {
            text.uri: (text.version, [m.as_diagnostic() for m in marks if m.at.uri == text.uri])
            for text in texts
        }
        for each in before | now:
            version, diagnostics = now.get(each, (None, []))
            if before.get(each) != (version, diagnostics):
                params = lsp.PublishDiagnosticsParams(each, diagnostics, version)
                self._send(self._server.text_document_publish_diagnostics, params)
        if now:
            self._shown[uri] = now

    def show_progress(self, done: int, total: int) -> None:
        if (
            total >= _FILES_WORTH_A_BAR
            and not self._token
            and self.can("window.work_done_progress")
        ):
            self._token = next(self._tokens)
            creation = lsp.WorkDoneProgressCreateParams(self._token)
            self._send(self._server.window_work_done_progress_create, creation)
            self._report(lsp.WorkDoneProgressBegin("nncheck", percentage=0))
        if total and self._token:
            message = f"checking the files that import the open ones: {done} of {total}"
            self._report(
                lsp.WorkDoneProgressReport(message=message, percentage=100 * done // total)
            )

    def end_progress(self) -> None:
        if self._token:
            self._report(lsp.WorkDoneProgressEnd())
            self._token = 0

    def refresh_hints(self) -> None:
        if self.can("workspace.inlay_hint.refresh_support"):
            self._send(self._server.workspace_inlay_hint_refresh, None)

    def _report(self, value: object) -> None:
        self._send(self._server.progress, lsp.ProgressParams(self._token, value))
