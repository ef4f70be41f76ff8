"""The thread that does all analysis, the most urgent first, so that messages are always read."""

import gc
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeVar

from nncheck.commands.server.documents import Document
from nncheck.commands.server.project import Pause
from nncheck.commands.server.session import Session
from nncheck.commands.server.views import View
from nncheck.source.abandoning import OutdatedError, is_outdated, stop_if_outdated
from nncheck.source.workers import with_room

_Answer = TypeVar("_Answer")
_QUIET = 0.4
"""Seconds after an edit, and after its findings, before a full check starts."""
_BETWEEN_LOOKS, _IDLE_FOR_EACH_LOOK = 1.0, 100
"""The disk is looked at each second, but for no more than a hundredth of the time."""
_EDITS_BETWEEN_COLLECTIONS = 100
"""An analysis moves all objects to the oldest generation, where the collector seldom looks."""


@dataclass(frozen=True, slots=True)
class _Request:
    document: Document | None
    answer: Callable[[View, Pause], Any]  # Any: as `ask` was given it
    future: Future[Any]


class Worker:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._wake = threading.Condition()
        self._changes: dict[str, Document | None] = {}
        self._requests = deque[_Request]()
        self._quiet_at = self._look_at = 0.0
        self._edits = 0
        threading.Thread(target=self._work, daemon=True).start()

    def update(self, uri: str, document: Document | None) -> None:
        """A version that is still waiting is never looked at."""
        with self._wake:
            self._changes.pop(uri, None)
            self._changes[uri], self._quiet_at = document, time.monotonic() + _QUIET
            self._wake.notify()

    def look_at_disk(self) -> None:
        with self._wake:
            self._look_at = 0.0
            self._wake.notify()

    def ask(
        self, document: Document | None, answer: Callable[[View, Pause], _Answer]
    ) -> Future[_Answer | None]:
        """The answer is None if there is no document, or if it changes in the meantime."""
        request = _Request(document, answer, Future())
        with self._wake:
            self._requests.append(request)
            self._wake.notify()
        return request.future

    def _work(self) -> NoReturn:
        while True:
            try:
                with_room(partial(self._take, self._next_step()))
            except Exception:
                traceback.print_exc()

    def _take(self, step: Callable[[], object]) -> None:
        is_outdated.set(lambda: self._changes)
        with suppress(OutdatedError):
            step()
        gc.collect(0)  # a stopped analysis has left its garbage, which must not grow old

    def _next_step(self) -> Callable[[], object]:
        session = self._session
        with self._wake:
            while True:
                now = time.monotonic()
                if self._changes:
                    changes, self._changes = self._changes, {}
                    self._edits += 1
                    return lambda: session.update(changes)
                if session.edited:
                    return self._check_edited
                if self._requests:
                    return self._answer
                if self._edits >= _EDITS_BETWEEN_COLLECTIONS:
                    self._edits = 0
                    return gc.collect
                due = max(self._quiet_at, 0 if session.unsettled else self._look_at)
                if not (session.views or session.unsettled):
                    self._wake.wait()
                elif now < due:
                    self._wake.wait(due - now)
                elif now >= self._look_at:
                    return self._look
                else:
                    return lambda: session.settle(self._yield_to_all)

    def _check_edited(self) -> None:
        self._session.check_edited(lambda _done, _total: stop_if_outdated())
        self._quiet_at = time.monotonic() + _QUIET

    def _look(self) -> None:
        self._look_at = asked = time.monotonic() + _BETWEEN_LOOKS
        start = time.thread_time()
        self._session.catch_up()
        with self._wake:
            if self._look_at == asked:
                cost = time.thread_time() - start
                self._look_at = max(asked, time.monotonic() + cost * _IDLE_FOR_EACH_LOOK)

    def _answer(self) -> None:
        request = self._requests[0]
        views, future = self._session.views.values(), request.future
        view = next((each for each in views if each.document is request.document), None)

        def pause(done: int, total: int) -> None:
            if self._changes or future.cancelled():
                raise OutdatedError

        try:
            answer = request.answer(view, pause) if view and not future.cancelled() else None
        except Exception:  # the user did not ask for a hover's traceback
            traceback.print_exc()
            answer = None
        self._requests.popleft()
        if future.set_running_or_notify_cancel():
            future.set_result(answer)

    def _yield_to_all(self, done: int, total: int) -> None:
        """Between two files. Within one only an edit stops the work, or it might never end."""
        if self._changes or self._requests or not self._look_at:
            raise OutdatedError
