"""Tell the command which replay is under way."""

from dataclasses import dataclass

from nncheck.runtime.journal import Journal


@dataclass
class Progress:
    """`total` grows when a module fails, since its children are then replayed too."""

    journal: Journal
    total: int = 0
    _started: int = 0

    def start(self, what: str) -> None:
        self._started += 1
        self.journal.tell_progress(f"replay {self._started} of {self.total}: {what}")
