"""Tell the command which replay is under way."""

from dataclasses import dataclass

from nncheck.runtime.journal import Journal


@dataclass
class Progress:
    """`total` counts whole modules. The parts of one that fails are replayed under its number."""

    journal: Journal
    total: int = 0
    _started: int = 0

    def start(self, what: str, is_part: bool) -> None:
        self._started += not is_part
        what = f"its part {what}" if is_part else what
        self.journal.tell_progress(f"replay {self._started} of {self.total}: {what}")
