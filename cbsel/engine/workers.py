"""Where fits run. This is the local way: side by side on this machine."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import Protocol

import joblib

from cbsel.core.errors import warn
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

        def run_one(place: int, key: str) -> tuple[str, Outcome]:
            sharing = last_wave if place >= len(fits) - last_wave else at_once
            outcome = processes.run(fits[key], self.cores // sharing, deadline)
            if isinstance(outcome, dict):
                store(key, outcome)
            return key, outcome

        parallel = joblib.Parallel(at_once, backend="threading", return_as="generator_unordered")
        yield from parallel(joblib.delayed(run_one)(place, key) for place, key in enumerate(fits))
        if processes.start_failure and at_once > 1:
            warn(
                f"A helper process could not start ({processes.start_failure}), so fewer fits run at once. The "
                "result is the same. Check the limits on memory and processes, or set compute.n_jobs=1."
            )

    def close(self) -> None:
        """Helpers stay for the next run, and end with this process."""
