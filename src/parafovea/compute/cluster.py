"""Sending the one parallel map to a Dask cluster.

To wire a command: give it `scheduler: Scheduler = None` (cli.options) and its workflow `scheduler: str | None = None`,
and write

    with on_cluster(scheduler):                                    # in the workflow; None does nothing
        ...
        parallel_map(job, items, workers=workers, travels=True)    # at any depth below it, in the same thread

Maps without `travels` stay on this machine. `on_a_cluster()` tells whether travelling maps will leave it.

- The job, its items and its results are pickled: no closures. The job is sent once, and unpickled once in each worker
  process, where all threads share it. Pickle only specs (see `Scene.__reduce__`).
- If the job has a `prepare()` method, it is called once in each process, this one too, before any item: build heavy
  state there. A job that pickles to the same bytes as the last one is not sent or built again, so put what changes from
  map to map, such as a generation's chromosomes, into the items.
- `Resumable(job, folder)` may travel. Its folder stays on this machine.
- A job that reads files must check that the worker's are the same. One that holds a `Scene` does.
- Quick items are grouped into tasks, so they need no batching of their own.
"""

import hashlib
import math
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from parafovea.compute import cluster_worker
from parafovea.compute.cluster_worker import software
from parafovea.compute.parallel import remote_map
from parafovea.compute.progress import report_progress
from parafovea.errors import InputError

CONNECT_SECONDS = 5
FIRST_WORKER_SECONDS = 5
REPLACEMENT_WORKER_SECONDS = 120
FETCH_SECONDS = 600
TASK_SECONDS = 0.2
CLIENT_SECONDS_PER_TASK = 0.01
TASK_BYTES = 1 << 24


def on_a_cluster() -> bool:
    return remote_map.get() is not None


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Connects at once, so that a wrong address is found before any work is done."""
    if scheduler is None:
        yield
        return
    with _connect(scheduler) as client:
        cluster = _Cluster(client, scheduler)
        with cluster.explaining_failures():
            cluster.check()
        token = remote_map.set(cluster.map)
        try:
            yield
        finally:
            remote_map.reset(token)
            cluster.clean_up()


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError('scheduler needs Dask: run pip install ".[cluster]", or leave scheduler out') from None
    example = "give the address that `dask scheduler` prints, such as tcp://10.0.0.5:8786"
    if not isinstance(address, str) or not address.strip():
        raise InputError(f"scheduler is {address!r}: {example}")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise InputError(f"scheduler: nothing answers at {address}: check that it runs, and {example}") from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"scheduler: {address} cannot be used ({error}): {example}") from None


class _Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.session = uuid.uuid4().hex
        self.published: set[str] = set()
        self.threads, self.counted_at = 0, -math.inf

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            yield
        except KilledWorker:
            raise InputError(
                "scheduler: several workers died on the same task, most likely for lack of memory: "
                "give them a higher --memory-limit or fewer --nthreads"
            ) from None
        except (CancelledError, CommClosedError, ConnectionError):
            raise self._gone() from None
        except Exception:
            if self.client.status != "running":
                raise self._gone() from None
            raise

    def _gone(self) -> InputError:
        return InputError(f"scheduler: the connection to {self.address} was lost: start it again, and run again")

    def check(self) -> None:
        """Workers that join later are checked by their first task."""
        self._require_workers(FIRST_WORKER_SECONDS)
        try:
            self.client.run_on_scheduler(cluster_worker.software)
        except ImportError:
            raise InputError(
                f"scheduler: {self.address} lacks this version of parafovea: start it from the same environment"
            ) from None
        for worker, found in self.client.run(cluster_worker.software, on_error="return").items():
            if not isinstance(found, OSError):  # a worker that is just leaving gets no tasks
                described = found if isinstance(found, str) else "no parafovea, or an older one"
                cluster_worker.require_same_software(worker, described, software())

    def _count_threads(self) -> int:
        if not self.threads or time.monotonic() > self.counted_at + 1:
            self.threads, self.counted_at = sum(self.client.nthreads().values()), time.monotonic()
        return self.threads

    def _require_workers(self, seconds: float) -> None:
        started = time.monotonic()
        while not self._count_threads():
            waited = time.monotonic() - started
            if waited > seconds:
                raise InputError(
                    f"scheduler: {self.address} has no workers: start one with `dask worker {self.address}`, "
                    "or wait until the batch system has"
                )
            report_progress("Seconds waited for a worker", int(waited), int(seconds))
            time.sleep(0.1)

    def _publish(self, job: object) -> cluster_worker.Ticket:
        """The scheduler keeps the job, so that it outlives any worker and reaches those that join later."""
        pickled = pickle.dumps(job)
        name = f"parafovea-{self.session}-{hashlib.sha256(pickled).hexdigest()}"
        if name not in self.published:
            self.client.publish_dataset(pickled, name=name)
            self.published.add(name)
        return cluster_worker.Ticket(self.session, name, software())

    def _wait_for(self, future: Any) -> cluster_worker.Finished:
        while True:
            try:
                future.exception(timeout=1)
                # A result can still be lost, with its worker, while it is being fetched.
                finished: cluster_worker.Finished = future.result(timeout=FETCH_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    future.result()
                self._require_workers(REPLACEMENT_WORKER_SECONDS)
            else:
                future.release()
                return finished

    def map(self, job: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """About two tasks for each thread are under way. Their results wait on the workers, and come one at a time."""
        pending: deque[Any] = deque()
        start, size = 0, 1
        with self.explaining_failures():
            ticket = self._publish(job)
            try:
                while pending or start < len(items):
                    threads = max(1, self._count_threads())
                    while start < len(items) and len(pending) <= 2 * threads:
                        # Tasks shrink towards the end, so that all threads finish together.
                        stop = start + min(size, math.ceil((len(items) - start) / (2 * threads)))
                        part = pickle.dumps([items[index] for index in range(start, stop)])
                        pending.append(self.client.submit(cluster_worker.run_parafovea, ticket, part, pure=False))
                        start = stop
                    finished = self._wait_for(pending.popleft())
                    size = _items_per_task(finished, threads)
                    while finished.results:
                        yield finished.results.popleft()
            finally:
                for future in pending:
                    future.release()

    def clean_up(self) -> None:
        if self.client.status == "running" and self.published:
            with suppress(OSError):
                for name in self.published:
                    self.client.unpublish_dataset(name)
                self.client.run(cluster_worker.forget, self.session, on_error="ignore")


def _items_per_task(last: cluster_worker.Finished, threads: int) -> int:
    """Enough that this process keeps up with all threads, and few enough to keep a task's results small."""
    seconds = max(TASK_SECONDS, CLIENT_SECONDS_PER_TASK * threads)
    growth = min(4, seconds / max(last.seconds, 1e-6), TASK_BYTES / max(last.nbytes, 1))
    return max(1, int(len(last.results) * growth))
