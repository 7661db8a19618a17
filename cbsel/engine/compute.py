"""The `compute` settings, and the workers and cache that they describe."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from cbsel.core.errors import InputError
from cbsel.core.settings import setting
from cbsel.engine.cache import DEFAULT_FOLDER, Cache
from cbsel.engine.processes import processes_of
from cbsel.engine.workers import LocalWorkers, Workers, share_of_cores


@dataclass
class ComputeOptions:
    backend: Literal["local", "dask"] = "local"
    n_jobs: int | None = setting(None, "Cores to use; null is all that this process may use, -2 all but one.")
    cache_dir: str | None = setting(DEFAULT_FOLDER, "Where fits are remembered; null for nowhere.")
    cache_max_gb: float | None = setting(5.0, "After a run, the least recently used fits go.", at_least=0)
    address: str | None = setting(None, "A Dask scheduler; null starts a local cluster.")
    dry_run: bool = setting(False, "Print the expected fits and time, and stop.")
    max_seconds: float | None = setting(None, "Stop with a partial result, which a rerun continues.", above=0)

    def __post_init__(self) -> None:
        if self.n_jobs == 0:
            raise InputError("compute.n_jobs must be a count of cores, or null for all; got 0.")
        if self.address and self.backend != "dask":
            raise InputError("compute.address names a Dask scheduler. Add compute=dask, or remove it.")


def warm_up(options: ComputeOptions) -> None:
    """Let one helper process load CatBoost while this one reads the table."""
    if options.backend == "local" and not options.dry_run:
        processes_of(os.getpid()).grow_to(min(2, share_of_cores(options.n_jobs)))


@contextmanager
def workers_and_cache(options: ComputeOptions) -> Iterator[tuple[Workers, Cache]]:
    cache = Cache(options.cache_dir)
    workers = _workers(options)
    try:
        yield workers, cache
    finally:
        if isinstance(sys.exception(), KeyboardInterrupt):
            # Closing a cluster takes seconds, and whoever interrupts should not wait for that.
            threading.Thread(target=workers.close, daemon=True).start()
        else:
            workers.close()
    if options.cache_max_gb is not None:
        cache.shrink_to(options.cache_max_gb * 1e9)


def _workers(options: ComputeOptions) -> Workers:
    if options.backend == "local":
        return LocalWorkers(options.n_jobs)
    try:
        from cbsel.engine.cluster import DaskWorkers
    except ImportError as error:
        raise InputError(
            f'compute=dask needs Dask ({error}). Install the extra: pip install "cbsel[dask]".'
        ) from None
    return DaskWorkers(options.address, options.n_jobs)
