"""What observed processes have to tell, and the folder through which they tell it.

Each process appends to its own file as soon as it knows something, so nothing is lost when a
worker is killed or the program aborts.
"""

import os
import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from nncheck.types import Type

CLASSES, METHODS, ATTRIBUTES = "module class", "annotated method", "annotated attribute"
"""The kinds of tally. The name of each replay target is one too."""
INCLUDED = "included class"
"""The tally of the classes of included packages: `done` once one's `forward` may have run."""
CONFIGURATIONS = "configuration"
"""The tally of those that were replayed, and of those that others stood for."""

Part: TypeAlias = Literal["statement", "definition", "parameter", "result", "attribute"]


@dataclass(frozen=True, order=True, slots=True)
class Place:
    """A part of the statement at `line`. `name` says which parameter or attribute."""

    path: str
    line: int
    part: Part = "statement"
    name: str = ""


@dataclass(frozen=True, order=True, slots=True)
class Fault:
    """A finding that has yet to be located.

    `causes` are annotations that would explain it, should one of them have been seen to be false.
    `classes` are those whose replay hit it, each with its `class` line and its name.
    `seen` names the wrong types that an annotation met, in a form that is the same in every run.
    """

    place: Place
    code: str
    message: str
    hint: str
    notes: tuple[tuple[Place, str], ...] = ()
    causes: tuple[Place, ...] = ()
    severity: Literal["error", "warning"] = "error"
    classes: tuple[tuple[Place, str], ...] = ()
    seen: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Skip:
    """Something that could not be checked."""

    place: Place
    subject: str
    reason: str


@dataclass(frozen=True, order=True, slots=True)
class Remark:
    """Something for the reader that changes no verdict. The items of one topic share a line."""

    topic: str
    item: str


@dataclass(frozen=True, slots=True)
class Tally:
    """One thing to count: it is due for the check named `kind`, or `done`."""

    kind: str
    place: Place
    subject: str
    done: bool


@dataclass(frozen=True, slots=True)
class Failure:
    """A reason why the run has no full verdict."""

    reason: str


@dataclass(frozen=True, order=True, slots=True)
class ModuleName:
    """A module's class, and the values of its public boolean attributes."""

    place: Place
    symbol: str
    flags: tuple[tuple[str, bool], ...]


@dataclass(frozen=True, slots=True)
class Fact:
    """Something that a module was seen to do.

    For the aspect "writes", `value` is an argument, or empty for none. For "schema" it is the
    scripted signature. For the name of a target it is "yes" or "no": whether the module converts,
    and then behaves as it does eagerly.
    """

    module: ModuleName
    aspect: str
    value: str


@dataclass(frozen=True, slots=True)
class Seen:
    """The type of a value, and whether the annotation that it met allows it."""

    type: Type
    fits: bool


@dataclass(frozen=True, slots=True)
class SeenCall:
    """A call that returned at `line`. A parameter has its name, its value and its default."""

    function: Place
    name: str
    module: ModuleName | None
    parameters: tuple[tuple[str, Seen, Seen | None], ...]
    result: Seen
    line: int | None


@dataclass(frozen=True, slots=True)
class SeenAttribute:
    """What a buffer held, in an instance of the class at `owner`."""

    owner: Place
    name: str
    value: Seen


@dataclass(frozen=True, slots=True)
class SeenSizes:
    """The arguments of a call by name, and then its result, with each tensor's dtype and sizes."""

    function: Place
    values: tuple[tuple[str, Type], ...]


Record: TypeAlias = (
    Fault | Skip | Remark | Tally | Failure | Fact | SeenCall | SeenAttribute | SeenSizes
)


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: set[Record] = set()

    def write(self, record: Record) -> None:
        if record in self._written:
            return
        self._written.add(record)
        try:
            with (self.folder / f"{os.getpid()}.records").open("ab") as file:
                file.write(pickle.dumps(record))
        except (OSError, pickle.PicklingError):  # the latter if the program unloads nncheck
            # The program must not feel this. Removing a file works on a full disk too.
            with suppress(OSError):
                self._seal.unlink()

    def tell_progress(self, text: str) -> None:
        """Leave word for the command to show: the program's own output must stay as it is."""
        with suppress(OSError):
            (self.folder / "progress").write_text(text, encoding="utf-8")

    def progress(self) -> str:
        path = self.folder / "progress"
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def open(self) -> None:
        """Start the journal, before any process writes to it."""
        self._seal.touch()

    def read(self) -> Iterator[Record]:
        """The records of all processes. The folder is private to this user and this run."""
        if not self._seal.exists():
            yield Failure(
                f"observations were lost: cannot write to {self.folder.parent}, "
                "or the program removed nncheck from `sys.modules`"
            )
        for path in sorted(self.folder.glob("*.records")):
            with path.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    yield pickle.load(file)

    def contents(self) -> bytes:
        """All records, for the journal of another process of this run to adopt."""
        return b"".join(map(pickle.dumps, self.read()))

    def adopt(self, name: str, contents: bytes) -> None:
        (self.folder / f"{name}.records").write_bytes(contents)

    @property
    def _seal(self) -> Path:
        return self.folder / "whole"
