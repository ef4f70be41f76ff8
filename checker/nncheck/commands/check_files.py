"""Analyse the files that the cache has no outcome for, on several cores if there are many."""

import gc
import multiprocessing
import sys
from collections.abc import Collection, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from nncheck.analysis.names.project import Project
from nncheck.rules.base import Analysis
from nncheck.rules.outcome import Outcome
from nncheck.rules.registry import check_file
from nncheck.source.file import SourceError
from nncheck.source.store import Sources
from nncheck.source.workers import ignore_interrupts, worker_count

_FILES_BETWEEN_COLLECTIONS = 400
_FILES_FOR_A_WORKER = 100
_FILES_IN_A_BATCH = 8

_Result: TypeAlias = tuple[Outcome, dict[Path, str]]
"""An outcome, and the state of each path that it rests on."""


class _Checker:
    def __init__(self, project: Project, script_all: bool, families: Collection[str]) -> None:
        self._analysis = Analysis(project, script_all=script_all)
        self._families = families
        self._count = 0

    def check(self, file: Path) -> _Result:
        self._count += 1
        if self._count % _FILES_BETWEEN_COLLECTIONS == 0:
            # The collector rests during a check. Freezing what survives keeps each round short.
            gc.collect()
            gc.freeze()
        project = self._analysis.project
        try:
            outcome = check_file(self._analysis, file, self._families)
        except SourceError as error:
            outcome = Outcome(error=str(error))
        except Exception as error:  # a fault of nncheck's own must not cost the other files
            outcome = Outcome(error=f"nncheck failed with {error!r}; please report this")
            self._analysis = Analysis(project, script_all=self._analysis.script_all)
        return outcome, {path: project.sources.state(path) for path in project.dependencies(file)}


def check_files(
    files: Sequence[Path],
    sources: Sources,
    roots: Sequence[Path],
    libraries: Sequence[Path],
    script_all: bool,
    families: Collection[str],
) -> Iterator[tuple[Path, Outcome, Collection[Path]]]:
    """Each file with its outcome, and the paths that this rests on."""
    sources.prepare(files)
    checker = _Checker(Project(sources, roots, libraries), script_all, families)
    done = 0
    for outcome, states in _in_workers(checker, files):
        if any(sources.state(path) != state for path, state in states.items()):
            outcome, states = checker.check(files[done])  # a file changed under the worker
        yield files[done], outcome, states
        done += 1
    for file in files[done:]:
        yield file, *checker.check(file)


_workers_checker: list[_Checker] = []


def _in_workers(checker: _Checker, files: Sequence[Path]) -> Iterator[_Result]:
    """The results of the first files, in order: none, if it is not worth forking or that fails."""
    workers = worker_count(len(files) // _FILES_FOR_A_WORKER)
    if workers < 2 or sys.platform != "linux":  # elsewhere a fork from a thread is not safe
        return
    context = multiprocessing.get_context("fork")
    with (
        suppress(OSError, futures.BrokenExecutor),
        futures.ProcessPoolExecutor(workers, context, _start_worker, (checker,)) as pool,
    ):
        yield from pool.map(_check_in_worker, files, chunksize=_FILES_IN_A_BATCH)


def _start_worker(checker: _Checker) -> None:
    ignore_interrupts()
    _workers_checker.append(checker)


def _check_in_worker(file: Path) -> _Result:
    return _workers_checker[0].check(file)
