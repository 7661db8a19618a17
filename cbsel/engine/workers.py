"""Where fits run. This is the local way: side by side on this machine."""

import os
import queue
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Protocol

import joblib

from cbsel.core.errors import OutOfTime, warn
from cbsel.core.memory import free_bytes
from cbsel.engine.fit import Answer, Fit
from cbsel.engine.processes import Outcome, processes_of

Store = Callable[[str, Answer], None]

# A fit holds its cells as sent, as float32 and quantised, beside its process and working space.
BYTES_PER_CELL = 24
BYTES_PER_FIT = 200_000_000


class Workers(Protocol):
    @property
    def cores(self) -> int: ...

    def run(
        self, fits: Mapping[str, Fit], store: Store, deadline: float | None
    ) -> Iterator[tuple[str, Outcome]]:
        """Store each answer as its fit ends, and yield every outcome by key, in any order."""

    def close(self) -> None: ...


def usable_cores(n_jobs: int | None = None) -> int:
    """joblib's count respects CPU affinity and container quotas. Negative values count back from all."""
    available = joblib.cpu_count()
    if n_jobs is None:
        return available
    return max(1, min(available, n_jobs if n_jobs > 0 else available + 1 + n_jobs))


class _Caller:
    """The thread that asked for a batch runs this process's fits, as only there can an interrupt stop CatBoost."""

    def __init__(self) -> None:
        self._inbox: queue.SimpleQueue[Future | Callable[[], None]] = queue.SimpleQueue()
        self._left: Future = Future()

    def do(self, work: Callable[[], Outcome]) -> Outcome:
        """Called from another thread, which waits."""
        done: Future = Future()
        self._inbox.put(lambda: done.set_result(work()))
        wait([done, self._left], return_when=FIRST_COMPLETED)
        return done.result() if done.done() else OutOfTime()

    def results(self, futures: list[Future]) -> Iterator[tuple[str, Outcome]]:
        for future in futures:
            future.add_done_callback(self._inbox.put)
        for _ in futures:
            while not isinstance(message := self._inbox.get(), Future):
                message()
            yield message.result()

    def leave(self) -> None:
        self._left.set_result(None)


class LocalWorkers:
    def __init__(self, n_jobs: int | None = None) -> None:
        self.cores = usable_cores(n_jobs)

    def in_flight(self, fits: Mapping[str, Fit]) -> int:
        """How many of these fits may run at once."""
        if any(fit.params.get("task_type") == "GPU" for fit in fits.values()):
            return 1
        largest = BYTES_PER_FIT + BYTES_PER_CELL * max(fit.cells for fit in fits.values())
        return max(1, min(self.cores, len(fits), free_bytes() // largest))

    def run(
        self, fits: Mapping[str, Fit], store: Store, deadline: float | None
    ) -> Iterator[tuple[str, Outcome]]:
        at_once = self.in_flight(fits)
        processes = processes_of(os.getpid())
        processes.grow_to(at_once)
        # The last fits of a batch get the cores that would otherwise idle.
        last_wave = len(fits) % at_once

        caller = _Caller()

        def run_one(place: int, key: str) -> tuple[str, Outcome]:
            sharing = last_wave if place >= len(fits) - last_wave else at_once
            outcome = processes.run(fits[key], self.cores // sharing, deadline, caller.do)
            if isinstance(outcome, dict):
                store(key, outcome)
            return key, outcome

        threads = ThreadPoolExecutor(at_once)
        try:
            yield from caller.results([threads.submit(run_one, *item) for item in enumerate(fits)])
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            caller.leave()
            processes.stop()
            raise
        threads.shutdown()
        if processes.start_failure and at_once > 1:
            warn(
                f"A helper process could not start ({processes.start_failure}), so fewer fits run at once. The "
                "result is the same. Check the limits on memory and processes, or set compute.n_jobs=1."
            )

    def close(self) -> None:
        """Helpers stay for the next run, and end with this process."""
