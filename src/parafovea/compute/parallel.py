"""The one parallel map."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from parafovea.compute.forks import can_fork, spread_over_forks
from parafovea.compute.progress import report_progress
from parafovea.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 1024
WAITING_PER_WORKER = 4
"""Results may pile up behind a slow one, so that no worker is idle meanwhile."""

RemoteMap = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]
remote_map: ContextVar[RemoteMap | None] = ContextVar("remote_map", default=None)
"""Where travelling jobs go; set by `cluster.on_cluster`."""


def worker_count(workers: int | None) -> int:
    """`None` means every core that this process may use."""
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"workers is {workers}: give a number from 1 to {MAX_WORKERS}")
    return workers


def parallel_map(
    job: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    label: str = "",
    travels: bool = False,
    forks: bool = False,
    ahead: bool = False,
) -> Iterator[Result]:
    """`job(item)` for each item, in order.

    A job that `travels` goes to the cluster, if there is one: `compute.cluster` says what that asks of it.
    One that `forks` spends its time in the interpreter, so it runs in copies of this process where that is safe. Its
    results must pickle, and it must not count on changing anything in memory.
    Workers wait for a slow caller, but pass a slow item. With `ahead`, results are large: at most `workers` + 1 are
    in memory, and even one worker makes the next while the caller uses the last.
    """
    count = min(worker_count(workers), len(items))
    waiting = count + 1 if ahead else count * WAITING_PER_WORKER
    results: Iterator[Any]
    if travels and (remote := remote_map.get()):
        results = job.through(remote, items) if isinstance(job, Resumable) else remote(job, items)
    else:
        prepare(job)
        if forks and count > 1 and can_fork():
            results = _on_forks(job, items, count, waiting)
        elif count > 1 or (ahead and len(items) > 1):
            results = _on_threads(job, items, count, waiting)
        else:
            results = map(job, items)
    # No name holds a result here, so that a large one is freed as soon as the caller drops it.
    for done in range(len(items)):
        if label:
            report_progress(label, done, len(items))
        yield next(results)
    if label:
        report_progress(label, len(items), len(items))


def prepare(job: object) -> None:
    """Lets a job build its heavy state once, before threads race to."""
    if method := getattr(job, "prepare", None):
        method()


def _on_forks(job: Callable[[Item], Result], items: Sequence[Item], count: int, waiting: int) -> Iterator[Result]:
    with spread_over_forks(lambda index: job(items[index]), count) as spread:
        yield from _on_threads(spread, range(len(items)), count, waiting)


def _on_threads(job: Callable[[Item], Result], items: Sequence[Item], count: int, waiting: int) -> Iterator[Result]:
    pool = ThreadPoolExecutor(count)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(job, item))
            while len(pending) > count and (len(pending) >= waiting or _first_is_due(pending, count)):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _first_is_due(pending: deque[Future[Result]], count: int) -> bool:
    """It waits until the first is done, or until a worker is about to run out of items."""
    while not pending[0].done() and len(unfinished := [each for each in pending if not each.done()]) > count:
        wait(unfinished, return_when=FIRST_COMPLETED)
    return pending[0].done()


@dataclass(frozen=True)
class Resumable:
    """A job whose finished items are kept in `folder`, so that an interrupted map goes on from there."""

    job: Callable[[int], NDArray[Any]]
    folder: Path

    def prepare(self) -> None:
        prepare(self.job)

    def __call__(self, index: int) -> NDArray[Any]:
        path = self._path(index)
        return np.load(path) if path.exists() else self._kept(index, self.job(index))

    def through(self, remote: RemoteMap, indices: Sequence[Any]) -> Iterator[Any]:
        """Only what is missing is sent, and the folder stays here."""
        stored = [self._path(index).exists() for index in indices]
        results = remote(self.job, [index for index, found in zip(indices, stored, strict=True) if not found])
        for index, found in zip(indices, stored, strict=True):
            yield self(index) if found else self._kept(index, next(results))

    def _path(self, index: int) -> Path:
        return self.folder / f"{index}.npy"

    def _kept(self, index: int, result: NDArray[Any]) -> NDArray[Any]:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self._path(index).with_suffix(".partial.npy")
        np.save(partial, result)
        partial.replace(self._path(index))
        return result


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[object]:
    """Leave the cores to the parallel map, which also keeps sums the same for any number of workers."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit
