"""Analyse the files that the workspace has no outcome for, on several cores if there are many."""

import gc
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from nncheck.analysis.names.project import Project
from nncheck.analysis.workspace import Needs
from nncheck.rules.base import Analysis
from nncheck.rules.outcome import Outcome
from nncheck.rules.registry import check_file
from nncheck.source.file import SourceError
from nncheck.source.store import Sources
from nncheck.source.workers import in_workers, worker_count

_FILES_FOR_A_WORKER = 30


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
        with suppress(SourceError):
            if str(file) not in shared:
                sources.parsed(file).unload()
        shared.update(result[1])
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
    shared: set[str] = set()  # the files that others have needed, whose trees are kept
    sources.prepare(files)
    # Elsewhere a fork from a thread is not safe.
    workers = worker_count(len(files) // _FILES_FOR_A_WORKER) if sys.platform == "linux" else 1
    done = 0
    for outcome, needs, states in in_workers(check_apart, files, workers, "fork"):
        if any(sources.state(as_path(path)) != state for path, state in states.items()):
            outcome, needs = check(files[done])  # a file changed under the worker
        yield files[done], outcome, needs
        done += 1
    for file in files[done:]:
        yield file, *check(file)
