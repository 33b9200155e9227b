"""Copies of this process, for work that the interpreter's lock would keep on one core."""

import gc
import multiprocessing
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

Job = Callable[[int], Any]
_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def can_fork() -> bool:
    """A copy would inherit any lock that another thread holds. On macOS the system's own libraries do not survive."""
    return sys.platform == "linux" and threading.active_count() == 1 and not multiprocessing.current_process().daemon


@contextmanager
def spread_over_forks(job: Job, count: int) -> Iterator[Job]:
    """The same job, for `count` threads to call: one call at a time runs here, and each other in a copy."""
    idle, one_at_a_time = SimpleQueue[Job](), threading.Lock()

    def here(index: int) -> Any:
        with one_at_a_time:
            return job(index)

    def run(index: int) -> Any:
        runner = idle.get()
        try:
            return runner(index)
        finally:
            idle.put(runner)

    idle.put(here)
    with ExitStack() as forks:
        with suppress(OSError):  # a system that allows no more processes
            for _ in range(count - 1):
                idle.put(forks.enter_context(_fork(job, here)))
        yield run


@contextmanager
def _fork(job: Job, here: Job) -> Iterator[Job]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_serve, args=(job, theirs, ours), daemon=True)

    def run(index: int) -> Any:
        with suppress(EOFError, OSError):
            ours.send(index)
            return ours.recv()
        process.join()
        if process.exitcode in [-number for number in _STOP_SIGNALS]:
            raise KeyboardInterrupt
        return here(index)  # if the job is at fault, this raises its error with the whole traceback

    with ours:
        with theirs, warnings.catch_warnings():
            # The threads that Python sees are the idle pools of BLAS and of the FFT, which are ready for a fork.
            warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
            process.start()
        try:
            yield run
        finally:
            process.kill()
            process.join()


def _serve(job: Job, ours: Connection, parents: Connection) -> None:
    parents.close()  # so that a parent's death ends the reading
    gc.freeze()  # a collection would copy every page, and free what belongs to the parent
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    with suppress(Exception):
        while True:
            ours.send(Context().run(job, ours.recv()))  # as in a new thread: no progress, and no cluster
