"""Whether a project can import jaxtyping."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nncheck.commands import discovery
from nncheck.commands.folders import Search
from nncheck.commands.settings import Settings, UsageError
from nncheck.source.cache import Cache
from nncheck.source.editing import first_import
from nncheck.source.file import SourceError
from nncheck.source.store import Sources
from nncheck.source.workers import with_room
from nncheck.spelling.arrays import PACKAGE


def project_files(settings: Settings, given: Sequence[Path] = ()) -> list[Path]:
    return sorted({*discovery.find_files([settings.root], Search(settings, [])), *given})


def require_jaxtyping(settings: Settings, given: Sequence[Path] = ()) -> str | None:
    """Raises UsageError unless it is installed or imported. Gives a note if it is new."""
    sources = Sources(Cache(None))
    if with_room(lambda: any(_imports_it(sources, p) for p in project_files(settings, given))):
        return None
    roots, libraries = discovery.import_folders(settings.root, given)
    if not any((folder / PACKAGE / "__init__.py").is_file() for folder in (*roots, *libraries)):
        raise UsageError(
            f"--shapes writes imports of {PACKAGE}, which is neither installed nor imported by "
            f"the project; install it with `pip install {PACKAGE}`"
        )
    return f"Annotations with axes import {PACKAGE}. Remember to list it as a dependency."


def _imports_it(sources: Sources, path: Path) -> bool:
    """An import under a condition may be optional, or only for type checkers."""
    with suppress(SourceError):
        is_worth_parsing = PACKAGE.encode() in sources.file(path).data
        return is_worth_parsing and first_import(sources.tree(path), PACKAGE) is not None
    return False
