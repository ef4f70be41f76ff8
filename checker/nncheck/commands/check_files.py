"""Analyse the files that the workspace has no outcome for, on several cores if there are many."""

import gc
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from nncheck.analysis.names.project import Project
from nncheck.analysis.workspace import Needs
from nncheck.rules.base import Analysis
from nncheck.rules.outcome import Outcome
from nncheck.rules.registry import check_file
from nncheck.source.file import SourceError
from nncheck.source.pieces import TOP
from nncheck.source.store import Sources
from nncheck.source.workers import in_workers, worker_count

_FILES_FOR_A_WORKER = 30
_TURNS_KEPT = 48
"""A tree is freed once this many files in a row have not needed it."""


def check_files(
    files: Sequence[Path],
    sources: Sources,
    roots: Sequence[Path],
    libraries: Sequence[Path],
    held_to: Collection[str],
    families: Collection[str],
) -> Iterator[tuple[Path, Outcome, Needs]]:
    """Each file with its outcome, and what this rests on.

    Files share only their trees, and what `Project.ask` answers. So no outcome depends on which
    files came before, and all that it rests on is read while it is worked out.
    """

    def check(file: Path) -> tuple[Outcome, Needs]:
        # The collector rests during a check. Here it looks only at what one analysis has made.
        with suppress(SourceError):
            sources.tree(file)
        gc.freeze()
        gc.unfreeze()
        result = analyse(file)
        turn = next(turns)
        is_shared = str(file) in last_read
        last_read.update((path, turn) for path, pieces in result[1].items() if TOP in pieces)
        stale = [path for path, last in last_read.items() if turn - last > _TURNS_KEPT]
        for path in stale + [str(file)] * (str(file) in last_read and not is_shared):
            del last_read[path]
            sources.parsed(as_path(path)).unload()
        gc.collect(0)
        return result

    def analyse(file: Path) -> tuple[Outcome, Needs]:
        project = whole.afresh()
        try:
            outcome = check_file(Analysis(project, held_to), file, families)
        except SourceError as error:
            outcome = Outcome(error=str(error))
        except Exception as error:  # a fault of nncheck's own must not cost the other files
            outcome = Outcome(error=f"nncheck failed with {error!r}; please report this")
        return outcome, project.take_needs()

    def check_apart(file: Path) -> tuple[Outcome, Needs, dict[str, str]]:
        outcome, needs = check(file)
        return outcome, needs, {path: sources.state(as_path(path)) for path in needs}

    whole, as_path = Project(sources, roots, libraries), cache(Path)
    turns, last_read = count(), dict[str, int]()
    # Elsewhere a fork from a thread is not safe.
    workers = worker_count(len(files) // _FILES_FOR_A_WORKER) if sys.platform == "linux" else 1
    done = 0
    for outcome, needs, states in in_workers(check_apart, files, workers, "fork"):
        if any(sources.state(as_path(path)) != state for path, state in states.items()):
            outcome, needs = check(files[done])  # a file changed under the worker
        yield files[done], outcome, {sys.intern(path): pieces for path, pieces in needs.items()}
        done += 1
    for file in files[done:]:
        yield file, *check(file)
