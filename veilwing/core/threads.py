"""Thread pool helpers that spread independent work over the CPU cores."""

from __future__ import annotations

import os
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import repeat
from pathlib import Path
from typing import Callable, Generator, Iterable, Iterator, Sequence, TypeVar

import cv2
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_SWITCH_S = 0.0003  # after each short call into OpenCV, a stage may wait this long for the GIL


def cores() -> int:
    """Returns the number of CPU cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], further: int = 0, threads: int | None = None
) -> Generator[Outcome, None, None]:
    """Yields `work(item)` in input order, computed on a thread pool (by default one thread per core).

    It runs at most `threads + further` items ahead, so memory stays bounded and Ctrl-C does not wait long.
    """
    threads = threads or cores()
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Outcome]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > threads + further:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def prefetch(items: Iterable[Item], further: int = 1) -> Generator[Item, None, None]:
    """Yields the same items, produced ahead of time on another thread. No item may be None."""
    with closing(ordered_map(lambda source: next(source, None), repeat(iter(items)), further, threads=1)) as made:
        for item in made:
            if item is None:
                return
            yield item


def parallel_map(
    work: Callable[[Item], Outcome], items: Sequence[Item], progress: Callable[[float], None]
) -> list[Outcome]:
    """Returns `work(item)` for every item, computed on all cores. `progress` receives the completed fraction."""
    outcomes = []
    for outcome in ordered_map(work, items):
        outcomes.append(outcome)
        progress(len(outcomes) / len(items))
    return outcomes


@contextmanager
def single_threaded_libraries(pools: ThreadpoolController | None = None) -> Iterator[None]:
    """Limits OpenCV, BLAS and OpenMP to one thread and shortens the GIL switch interval, within the block.

    The pipeline's stages already fill the cores, and busy-waiting thread pools would only slow them down. Finding the
    libraries' `pools` takes milliseconds, so a caller that enters often keeps them.
    """
    threads, interval = cv2.getNumThreads(), sys.getswitchinterval()
    cv2.setNumThreads(1)
    sys.setswitchinterval(_SWITCH_S)
    try:
        with (pools or ThreadpoolController()).limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(threads)
        sys.setswitchinterval(interval)


def python_command(module: str, function: str) -> list[str]:
    """Returns the command line that calls `module.function()` in a new Python process.

    The process gets this one's import path, which the working folder could otherwise shadow.
    """
    path = [str(Path(each).absolute()) for each in sys.path]
    return [sys.executable, "-c", f"import sys; sys.path[:] = {path!a}; from {module} import {function}; {function}()"]
