"""How busy a run keeps many workers: the real queue, with recorded fit times on a simulated clock.

python benchmarks/busy.py DATA_FOLDER [simulated dask]
"""

import contextlib
import heapq
import itertools
import sys
import time
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self
from unittest import mock

from dask import config
from distributed import LocalCluster
from public_tables import load

import cbsel
from cbsel.engine import Engine, Fit
from cbsel.engine.processes import Outcome, attempt
from cbsel.engine.workers import Store

WORKERS = 64
# Real Dask workers, which replay the fits by sleeping so that they need no cores.
DASK_WORKERS, DASK_SLOWDOWN = 16, 5
# Even idle, that many workers would spend a core on watching themselves.
QUIET_DASK = {
    "distributed.admin.tick.interval": "2s",
    "distributed.admin.system-monitor.interval": "1m",
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "1m",
}
JOBS: dict[str, dict[str, Any]] = {
    "stability": {"selector": "stability", "evaluation": "none"},
    "nested, null_importance, grid": {"selector": "null_importance", "evaluation": "nested", "tune": "grid"},
    "nested, boruta, grid": {"selector": "boruta", "evaluation": "nested", "tune": "grid"},
    "nested, null_importance, grid with depths": {
        "selector": "null_importance",
        "evaluation": "nested",
        "tune": {"method": "grid", "space": {"threshold": [50, 90, 99], "catboost": {"depth": [3, 4, 5, 6]}}},
    },
    "nested, rfe, tpe": {"selector": "rfe", "evaluation": "nested", "tune": "tpe"},
}
# By each fit's key: its outcome and its CPU seconds.
RECORD: dict[str, tuple[Outcome, float]] = {}


class Simulated:
    """Workers and their line. `charged` adds the time of the run's own code, between fits, to the clock."""

    cores = WORKERS

    def __init__(self, charged: bool) -> None:
        self.clock = self.busy = 0.0
        self._charged, self._left = charged, None
        self._free, self._order = [0.0] * WORKERS, itertools.count()
        self._ends: list[tuple[float, int, str]] = []

    are_remote = False

    def open(self, store: Store, deadline: float | None) -> Self:
        self._store = store
        return self

    def add(self, fits: Mapping[str, Fit]) -> None:
        with self._inside():
            for key, fit in fits.items():
                if key not in RECORD:
                    started = time.process_time()
                    RECORD[key] = attempt(fit, 1), time.process_time() - started
                end = max(self.clock, self._free[0]) + RECORD[key][1]
                heapq.heapreplace(self._free, end)
                heapq.heappush(self._ends, (end, next(self._order), key))
                self.busy += RECORD[key][1]

    def next(self) -> tuple[str, Outcome]:
        with self._inside():
            end, _, key = heapq.heappop(self._ends)
            self.clock = max(self.clock, end)
        self._store(key, RECORD[key][0])
        return key, RECORD[key][0]

    def close(self) -> None:
        pass

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        if self._charged and self._left:
            self.clock += time.process_time() - self._left
        yield
        self._left = time.process_time()


def in_turn() -> contextlib.AbstractContextManager:
    return mock.patch.object(Engine, "side_by_side", lambda self, works: [work() for work in works])


def run(folder: Path, job: str, **compute: Any) -> cbsel.Run:
    bank = load("bank", folder)
    return cbsel.run(bank.X.assign(y=bank.y), "y", **JOBS[job], compute=compute, verbose=False)


def on_the_clock(folder: Path, job: str, charged: bool) -> Simulated:
    workers = Simulated(charged)
    with mock.patch("cbsel.engine.compute.LocalWorkers", lambda n_jobs: workers):
        run(folder, job, n_jobs=1)
    return workers


def simulated(folder: Path) -> None:
    print(
        "| Job | CPU seconds | Busy, in turn | Busy, one queue | The same, charged for the run's own code |"
    )
    for job in JOBS:
        with in_turn():
            clocks = [on_the_clock(folder, job, charged=False)]
        clocks += [on_the_clock(folder, job, charged) for charged in (False, True)]
        shares = [f"{clock.busy / clock.clock / WORKERS:.0%}" for clock in clocks]
        print(f"| {job} | {clocks[1].busy:.0f} | {' | '.join(shares)} |", flush=True)


def replay_from(record: dict[str, tuple[Outcome, float]]) -> None:
    """Runs in each Dask worker."""
    from cbsel.engine import cluster

    def replayed(fit: Fit, threads: int) -> Outcome:
        outcome, seconds = record[fit.key()]
        time.sleep(DASK_SLOWDOWN * seconds)
        return outcome

    cluster.attempt = replayed


def dask(folder: Path) -> None:
    jobs, addresses = list(JOBS)[:2], {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    expected = {job: on_the_clock(folder, job, charged=False) for job in jobs}
    with (
        config.set(QUIET_DASK),
        LocalCluster(n_workers=DASK_WORKERS, threads_per_worker=1, **addresses) as cluster,
        cluster.get_client() as client,
    ):
        client.run(replay_from, RECORD)
        for job in jobs:
            seconds, found = [], []
            for way in (in_turn(), contextlib.nullcontext()):
                with way:
                    done = run(folder, job, backend="dask", address=cluster.scheduler_address)
                seconds.append(done.result["provenance"]["timings"]["fitting"])
                found.append(done.selected_features)
            busy = DASK_SLOWDOWN * expected[job].busy / seconds[1] / DASK_WORKERS
            print(
                f"{job}: {seconds[0]:.0f} s in turn, {seconds[1]:.0f} s with one queue and {busy:.0%} busy; "
                f"the same selection: {found[0] == found[1]}",
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (simulated, dask)}
    data, *names = sys.argv[1:]
    for name in names or parts:
        parts[name](Path(data))
