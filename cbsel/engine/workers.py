"""Where fits run. This is the local way: side by side on this machine."""

import os
import queue
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Protocol

import joblib

from cbsel.core.errors import OutOfTime
from cbsel.core.findings import warn
from cbsel.core.memory import free_bytes
from cbsel.engine.fit import Answer, Fit
from cbsel.engine.processes import Outcome, processes_of

Store = Callable[[str, Answer], None]

# A fit holds its cells as sent, as float32 and quantised, beside its process and working space.
BYTES_PER_CELL = 24
BYTES_PER_FIT = 200_000_000


class Line(Protocol):
    """Fits in progress. Each answer is stored as its fit ends."""

    def add(self, fits: Mapping[str, Fit]) -> None: ...

    def next(self) -> tuple[str, Outcome]:
        """Wait for any one fit to end."""

    def close(self) -> None:
        """Drop the fits that have not ended."""


class Workers(Protocol):
    # Whether they may be on other machines.
    are_remote: bool

    @property
    def cores(self) -> int: ...

    def open(self, store: Store, deadline: float | None) -> Line: ...

    def close(self) -> None: ...


def usable_cores(n_jobs: int | None = None) -> int:
    """joblib's count respects CPU affinity and container quotas. Negative values count back from all."""
    available = joblib.cpu_count()
    if n_jobs is None:
        return available
    return max(1, min(available, n_jobs if n_jobs > 0 else available + 1 + n_jobs))


def share_of_cores(n_jobs: int | None) -> int:
    """As `usable_cores`, but by default a joblib worker, as under `cross_val_score`, takes only its share."""
    backend, _ = joblib.parallel.get_active_backend()
    if n_jobs is None and backend.nesting_level:
        # joblib tells a worker process its share in this way. A thread is told nothing.
        share = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = max(1, int(share)) if share.isdecimal() else 1
    return usable_cores(n_jobs)


class LocalWorkers:
    are_remote = False

    def __init__(self, n_jobs: int | None = None) -> None:
        self.cores = share_of_cores(n_jobs)

    def in_flight(self, fits: Mapping[str, Fit]) -> int:
        """How many fits like these may run at once."""
        if any(fit.params.get("task_type") == "GPU" for fit in fits.values()):
            return 1
        largest = BYTES_PER_FIT + BYTES_PER_CELL * max(fit.cells for fit in fits.values())
        return max(1, min(self.cores, free_bytes() // largest))

    def open(self, store: Store, deadline: float | None) -> Line:
        return _LocalLine(self, store, deadline)

    def close(self) -> None:
        """Helpers stay for the next run, and end with this process."""


class _LocalLine:
    """A thread for each core hands fits to a process, and waits."""

    def __init__(self, workers: LocalWorkers, store: Store, deadline: float | None) -> None:
        self._workers, self._store, self._deadline = workers, store, deadline
        self._processes, self._threads = processes_of(os.getpid()), ThreadPoolExecutor(workers.cores)
        # Ended fits, and this process's own: the thread that reads the line runs those, as only there can an
        # interrupt stop CatBoost.
        self._inbox: queue.SimpleQueue[Future | Callable[[], None]] = queue.SimpleQueue()
        self._closed: Future = Future()
        self._room = threading.Condition()
        self._running = self._unread = self._batches = self._widest = 0

    def add(self, fits: Mapping[str, Fit]) -> None:
        most, alone = self._workers.in_flight(fits), not self._unread
        self._unread, self._batches = self._unread + len(fits), self._batches + 1
        self._widest = max(self._widest, min(most, self._unread))
        self._processes.grow_to(self._widest)
        batch, last_wave = self._batches, len(fits) % most if alone else 0

        def run(place: int, key: str) -> tuple[str, Outcome]:
            with self._room:
                self._room.wait_for(lambda: self._running < most)
                self._running += 1
            # The last fits get the cores that would otherwise idle.
            is_last = batch == self._batches and place >= len(fits) - last_wave
            threads = self._workers.cores // (last_wave if is_last else max(1, min(most, self._unread)))
            try:
                return key, self._outcome(key, fits[key], threads)
            finally:
                with self._room:
                    self._running -= 1
                    self._room.notify_all()

        for item in enumerate(fits):
            self._threads.submit(run, *item).add_done_callback(self._inbox.put)

    def next(self) -> tuple[str, Outcome]:
        while not isinstance(message := self._inbox.get(), Future):
            message()
        self._unread -= 1
        return message.result()

    def close(self) -> None:
        self._closed.set_result(None)
        self._threads.shutdown(wait=False, cancel_futures=True)
        if self._unread:
            self._processes.stop()
        elif self._processes.start_failure and self._widest > 1:
            warn(
                "compute",
                f"A helper process could not start ({self._processes.start_failure}), so fewer fits run at "
                "once. The result is the same.",
                "Check the limits on memory and processes, or set compute.n_jobs=1.",
            )

    def _outcome(self, key: str, fit: Fit, threads: int) -> Outcome:
        outcome = self._processes.run(fit, threads, self._deadline, self._here)
        if isinstance(outcome, dict):
            self._store(key, outcome)
        return outcome

    def _here(self, work: Callable[[], Outcome]) -> Outcome:
        done: Future = Future()
        self._inbox.put(lambda: done.set_result(work()))
        wait([done, self._closed], return_when=FIRST_COMPLETED)
        return done.result() if done.done() else OutOfTime()
