"""The open documents of one editor, their projects, and the checks that are due.

An edit first gets a quick check of its own file. A full one, of every open file with the files
that import it, follows when there is time.
"""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from nncheck.commands.check import Checked
from nncheck.commands.server.diagnostics import marks_in
from nncheck.commands.server.documents import Document
from nncheck.commands.server.editor import Editor
from nncheck.commands.server.project import Pause, Project
from nncheck.commands.server.views import View
from nncheck.commands.settings import Settings, UsageError, load_settings, project_root
from nncheck.source.file import SourceError


class Session:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self.views: dict[str, View] = {}
        self._projects: dict[Settings, Project] = {}
        self.edited: dict[View, None] = {}
        """Those that wait for a quick check. The last is the most urgent."""
        self.unsettled: set[Project] = set()
        """Those that wait for a full check."""

    def update(self, documents: Mapping[str, Document | None]) -> None:
        """Take in new versions. None stands for a document that was closed."""
        for uri, document in documents.items():
            view = self.views.get(uri)
            if document is None and view is not None:
                self._leave(self.views.pop(uri))
                self._editor.show(uri, (), ())
            elif document is not None:
                view = view or self.views.setdefault(uri, View(document))
                view.document, view.is_taken = document, False
                with self._guarded(view):
                    self._take_in(view, document)

    def catch_up(self) -> None:
        """Follow what has changed on disk: sources, settings and the baseline."""
        for view in self.views.values():
            with self._guarded(view):
                self._rehouse(view)
        used = {view.project for view in self.views.values()}
        self._projects = {key: each for key, each in self._projects.items() if each in used}
        for project in self._projects.values():
            with self._guarded(*self._checked_in(project)):
                if project.catch_up():
                    self._unsettle(project)

    def check_edited(self, pause: Pause) -> None:
        while self.edited:
            view = next(reversed(self.edited))
            with self._guarded(view):
                if view.project and view.is_checked:
                    self._note(view, view.project.check_quickly(view.document.path, pause))
                self._show(view)
            del self.edited[view]

    def settle(self, pause: Pause) -> None:
        def with_progress(done: int, total: int) -> None:
            pause(done, total)
            self._editor.show_progress(done, total)

        for project in [*self.unsettled]:
            views = self._checked_in(project)
            with self._guarded(*views):
                for view in views[::-1] * (len(views) > 1):
                    self._note(view, project.check_quickly(view.document.path, pause))
                    self._show(view)
                paths = sorted({view.document.path for view in views})
                checked = project.check_fully(paths, with_progress)
                for view in views:
                    self._note(view, checked)
                    self._show(view)
            self.unsettled.discard(project)
        self._editor.end_progress()

    def _take_in(self, view: View, document: Document) -> None:
        if (project := view.project) is None:
            project = view.project = self._project_of(document.path)
            view.is_left_out = project.leaves_out(document.path)
        self.edited.pop(view, None)
        self.edited[view] = None
        try:
            sound = document.mended(view.held)
            project.hold(sound.source)
        except SourceError as error:
            view.fault, view.is_taken = str(error), False
        else:
            view.held, view.fault, view.is_taken, view.marks = sound, "", True, None
            self._unsettle(project, view)

    def _rehouse(self, view: View) -> None:
        """Put it under the settings that now hold for it. Raises UsageError if they are wrong."""
        held, newest = view.held, view.document
        with suppress(UsageError):
            if self._project_of(newest.path) is view.project:
                return
        self._leave(view)
        for document in dict.fromkeys([held or newest, newest]):
            self._take_in(view, document)

    def _leave(self, view: View) -> None:
        self.edited.pop(view, None)
        project, view.project, view.held, view.marks = view.project, None, None, None
        if project is not None:
            project.release(view.document.path)
            self._unsettle(project, view)

    def _unsettle(self, project: Project, cause: View | None = None) -> None:
        self.unsettled.add(project)
        views = [view for view in self.views.values() if view.project is project]
        if any(view.sizes and view is not cause for view in views):
            self._editor.refresh_hints()
        for view in views:
            view.sizes, view.safety = None, {}

    def _project_of(self, path: Path) -> Project:
        """Raises UsageError."""
        around = (folder for folder in self._editor.folders if path.is_relative_to(folder))
        root = project_root(path) or max(around, default=None)
        # A file outside any project may lie in the home folder, which is too large to search.
        settings = load_settings({}, root) if root else Settings(path.parent, exclude=("*/",))
        if settings not in self._projects:
            self._projects[settings] = Project(settings)
        return self._projects[settings]

    def _checked_in(self, project: Project) -> list[View]:
        return [view for view in self.views.values() if view.project is project and view.is_checked]

    def _note(self, view: View, checked: Checked) -> None:
        project, held = view.project, view.held
        assert project is not None and held is not None
        others = {each.document.path: each.held for each in self._checked_in(project)}

        @cache
        def document_at(path: Path) -> Document:
            return others.get(path) or Document.of(checked.sources.file(path), self._editor.codec)

        error = project.outcomes[held.path].error
        view.marks = None if error else [*marks_in(held, checked.report, document_at)]
        view.fixes = {f: fix for f, fix in checked.fixes.items() if fix.path == str(held.path)}
        if view.is_taken:
            view.fault = error or ""

    def _show(self, view: View) -> None:
        self._editor.show(view.document.uri, view.document.texts, view.shown_marks())

    @contextmanager
    def _guarded(self, *views: View) -> Iterator[None]:
        """What goes wrong is shown in the documents that it keeps from being checked."""
        try:
            yield
        except Exception as error:
            reason = str(error)
            if not isinstance(error, UsageError | OSError):
                traceback.print_exc()
                reason = f"nncheck failed with {error!r}; please report this"
            for view in views:
                view.fault, view.marks = reason, None
                self._show(view)
