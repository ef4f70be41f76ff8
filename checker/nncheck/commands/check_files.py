"""Analyse the files that the cache has no outcome for."""

import gc
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from nncheck.analysis.project import Project
from nncheck.rules.base import Analysis
from nncheck.rules.outcome import Outcome
from nncheck.rules.registry import check_file
from nncheck.source.file import SourceError
from nncheck.source.store import Sources

_FILES_BETWEEN_COLLECTIONS = 400


def check_files(
    files: Sequence[Path],
    sources: Sources,
    roots: Sequence[Path],
    libraries: Sequence[Path],
    script_all: bool,
    families: Collection[str],
) -> Iterator[tuple[Path, Outcome, set[Path]]]:
    """Each file with its outcome, and the paths that this rests on."""
    sources.prepare(files)
    analysis = Analysis(Project(sources, roots, libraries), script_all=script_all)
    for number, file in enumerate(files, 1):
        if number % _FILES_BETWEEN_COLLECTIONS == 0:
            # The collector rests during a check. Freezing what survives keeps each round short.
            gc.collect()
            gc.freeze()
        try:
            outcome = check_file(analysis, file, families)
        except SourceError as error:
            outcome = Outcome(error=str(error))
        except Exception as error:  # a fault of nncheck's own must not cost the other files
            outcome = Outcome(error=f"nncheck failed with {error!r}; please report this")
            analysis = Analysis(analysis.project, script_all=script_all)
        yield file, outcome, analysis.project.dependencies(file)
