"""Whether a project can import jaxtyping."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nncheck.commands import discovery
from nncheck.commands.folders import Search
from nncheck.commands.settings import Settings, UsageError
from nncheck.spelling.arrays import PACKAGE

_IMPORT = re.compile(rf"^(?:from|import)[ \t]+{PACKAGE}\b".encode(), re.MULTILINE)
"""One that is indented may be optional, or only for type checkers."""


def project_files(settings: Settings, given: Sequence[Path] = ()) -> list[Path]:
    return sorted({*discovery.find_files([settings.root], Search(settings, [])), *given})


def require_jaxtyping(settings: Settings, given: Sequence[Path] = ()) -> str | None:
    """Raises UsageError unless it is installed or imported. Gives a note if it is new."""
    for path in project_files(settings, given):
        with suppress(OSError):
            if _IMPORT.search(path.read_bytes()):
                return None
    roots, libraries = discovery.import_folders(settings.root, given)
    if not any((folder / PACKAGE / "__init__.py").is_file() for folder in (*roots, *libraries)):
        raise UsageError(
            f"--shapes writes imports of {PACKAGE}, which is neither installed nor imported by "
            f"the project; install it with `pip install {PACKAGE}`"
        )
    return f"The axes need {PACKAGE}: add it to the project's dependencies."
