"""Where the linter's work runs: on a deep stack, and in other processes."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

_Result = TypeVar("_Result")
_Item = TypeVar("_Item")
_SLOTS_OF_A_HUGE_FRAME = 1 << 17
_ITEMS_IN_A_BATCH = 6
_SECONDS_TO_END = 5
_most_workers = 8


def with_room(work: Callable[[], _Result]) -> _Result:
    """Do recursive work on a stack that is deep enough for any file within the limits.

    The collector rests meanwhile: trees live to the end, and scanning them doubles the time.
    """
    results: list[_Result] = []
    errors: list[BaseException] = []
    done = threading.Event()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        done.set()

    # CPython maps a block of 16 KB for frames whenever one is full, and unmaps it on return, which
    # costs dearly in deep recursion. One huge frame gets a block of twice its size, and shares it.
    run.__code__ = run.__code__.replace(co_stacksize=_SLOTS_OF_A_HUGE_FRAME)
    limit, stack, collecting = sys.getrecursionlimit(), threading.stack_size(), gc.isenabled()
    others = _children()  # in a notebook's kernel, the user's own
    sys.setrecursionlimit(20_000)
    threading.stack_size(255 << 20)
    gc.disable()
    try:
        threading.Thread(target=run, daemon=True).start()
        done.wait()
        if errors:
            raise errors.pop()
        return results[0]
    except KeyboardInterrupt:
        for worker in _children() - others:
            worker.kill()
        raise
    finally:
        sys.setrecursionlimit(limit)
        threading.stack_size(stack)
        if collecting:
            gc.enable()


def _children() -> set[Any]:  # Any: a warm run has no use for multiprocessing
    loaded = sys.modules.get("multiprocessing")
    return set(loaded.active_children()) if loaded else set()


def end_workers() -> None:
    """For a command that was interrupted, whose work may still be running in a thread.

    At exit Python wakes the thread of each pool, through a pipe that this thread may be closing.
    """
    stay_in_this_process()
    for worker in _children():
        worker.kill()
    for thread in threading.enumerate():
        if type(thread).__module__ == "concurrent.futures.process" and thread.is_alive():
            thread.join(_SECONDS_TO_END)


def stay_in_this_process() -> None:
    """Start no workers from now on. A process that has threads of its own cannot safely fork."""
    global _most_workers
    _most_workers = 1


def worker_count(wanted: int) -> int:
    """A container or `taskset` may allow far fewer cores than the machine has."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _most_workers, wanted)


def in_workers(
    work: Callable[[_Item], _Result], items: Sequence[_Item], count: int, start: str | None = None
) -> Iterator[_Result]:
    """The results for the first items, in order: none for fewer than two workers, or if they fail.

    `start` is a start method of `multiprocessing`.
    """
    if count < 2:
        return
    import multiprocessing
    from concurrent import futures

    context = multiprocessing.get_context(start)
    with (
        suppress(OSError, futures.BrokenExecutor),
        futures.ProcessPoolExecutor(count, context, _start_worker, (work,)) as pool,
    ):
        yield from pool.map(_work_on, items, chunksize=_ITEMS_IN_A_BATCH)


_workers_job: list[Callable[[Any], Any]] = []  # Any: as `in_workers` was given it


def _start_worker(work: Callable[[Any], Any]) -> None:
    # The parent ends a worker on Ctrl-C, and speaks for both.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _workers_job.append(work)


def _work_on(item: object) -> Any:
    return _workers_job[0](item)
