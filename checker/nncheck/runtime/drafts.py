"""What `annotate` and the forks that try its edits say to each other, and through which pipes."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from nncheck.runtime.journal import Fact, Place

SCRIPTED, SCRIPTING_CALL = "class that the program scripts", "line that scripted something"
UNLOGGED = "method with calls that were not logged"
"""The kinds of tally that only `annotate` reads."""
RESULT = "return"
"""The name of a result's annotation, as in `__annotations__`."""

Key: TypeAlias = str
"""Names a class or a function, in the same way in every process."""


def key_of(place: Place) -> Key:
    """From the line of a `class`, or the first line of a function, decorators included."""
    return f"{os.path.realpath(place.path)}:{place.line}"


@dataclass(frozen=True, slots=True)
class Annotation:
    """A new entry in the `__annotations__` of a function or a class. With no `text` it goes."""

    holder: Key
    name: str
    text: str | None


@dataclass(frozen=True, slots=True)
class Draft:
    """What TorchScript would see of an edited file. In `text` each line keeps its number."""

    text: str
    annotations: tuple[Annotation, ...]
    imports: tuple[tuple[str, str | None], ...]
    postpones_annotations: bool


@dataclass(frozen=True, slots=True)
class Request:
    """Replay these jobs with these drafts in place. The answer is a `Replay` for each job."""

    jobs: tuple[Path, ...]
    drafts: tuple[Draft, ...]


@dataclass(frozen=True, slots=True)
class Replay:
    """What the modules of a job did, where they failed, and why any was not checked."""

    facts: frozenset[Fact]
    faults: frozenset[Place]
    skips: tuple[str, ...]


class Contents(NamedTuple):
    """The `classes` of the modules in a job, each with itself and its ancestors.

    Those are `scripted` that sit inside a module whose class the project's source scripts.
    """

    classes: dict[Key, frozenset[Key]]
    scripted: frozenset[Key]


@dataclass(frozen=True, slots=True)
class Greeting:
    """What a fork says when it is first spoken to."""

    process: int
    jobs: dict[Path, Contents]


def pipes_of(standby: Path) -> tuple[Path, Path]:
    """The named pipes for requests and for answers, in the folder of one fork."""
    return standby / "requests", standby / "answers"
