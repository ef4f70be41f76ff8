"""An open document, with all that is known of it."""

from dataclasses import dataclass, field

from nncheck.commands.server.diagnostics import Mark, outdated, refusals
from nncheck.commands.server.documents import Document, Moves
from nncheck.commands.server.project import Project
from nncheck.commands.server.sizes import Sizes
from nncheck.findings import Finding
from nncheck.rules.outcome import Fix


@dataclass(eq=False)
class View:
    """`document` is the newest version, and `held` the newest that parses, cell by cell.

    The project holds the latter, and `marks`, `fixes` and `sizes` are of that one.
    """

    document: Document
    project: Project | None = None
    held: Document | None = None
    fault: str = ""
    """Why the newest version has no verdict."""
    is_taken: bool = False
    """Whether `held` was made from the newest version."""
    is_left_out: bool = False
    marks: list[Mark] | None = None
    fixes: dict[Finding, Fix] = field(default_factory=dict)
    safety: dict[Finding, bool] = field(default_factory=dict)
    sizes: Sizes | None = None

    @property
    def is_checked(self) -> bool:
        """Whether some version of it can be. Of two names for a file, only the last edited."""
        if self.project is None or self.held is None or self.is_left_out:
            return False
        return self.project.holds(self.held.source)

    def is_current(self, uri: str) -> bool:
        """Whether what is known of a file or of a cell is of its newest text."""
        if self.fault or self.held is None or not self.is_checked:
            return False
        return self.held.text_at(uri) is self.document.text_at(uri)

    def shown_marks(self) -> list[Mark]:
        marks = self.marks or []
        if self.held is not None and self.held is not self.document:
            moves = Moves(self.held, self.document)
            marks = [moved for mark in marks if (moved := mark.moved(moves))]
        if self.fault and not self.is_left_out:
            return [
                *marks,
                *refusals(self.document, self.fault, has_verdict=self.marks is not None),
            ]
        for item in self.document.source.unread() if self.is_checked else ():
            if not self.is_current((at := self.document.line_location(item.line)).uri):
                marks = [*marks, outdated(at, item.reason)]
        return marks
