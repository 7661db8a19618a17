"""Runs fits on a Dask cluster. Answers come back to the client's cache, so workers need no disk."""

import contextlib
import logging
import math
import queue
import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import dask
import numpy as np
from distributed import Client, Future, LocalCluster, get_worker

from cbsel.core.errors import InputError, OutOfTime
from cbsel.engine.fit import ANSWER_FORMAT, Fit
from cbsel.engine.learners.catboost.learner import CatBoostLearner
from cbsel.engine.processes import Outcome, attempt
from cbsel.engine.workers import Line, Store, share_of_cores
from cbsel.table.table import Column, Table

CONNECT_SECONDS = 5
WORKER_SECONDS = 60
# Workers that are all paused at two looks, this far apart, will not go on by themselves.
PAUSED_SECONDS = 10
_NO_TABLE = Table({}, (), np.arange(0))


class DaskWorkers:
    def __init__(self, address: str | None, n_jobs: int | None) -> None:
        self.are_remote = bool(address)
        self._held = contextlib.ExitStack()
        cluster = None if address else self._held.enter_context(_local_cluster(share_of_cores(n_jobs)))
        # By identity: the columns, which views share, with the task that holds them on the cluster.
        self._sent: dict[int, tuple[Mapping[str, Column], Future]] = {}
        try:
            self._client = Client(address or cluster, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answered at compute.address={address} within {CONNECT_SECONDS} s. "
                "Start one there, correct the address, or leave it out for a local cluster."
            ) from None
        try:
            self._check_workers()
        except InputError:
            self.close()
            raise

    @property
    def cores(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def open(self, store: Store, deadline: float | None) -> Line:
        return _ClusterLine(self, store, deadline)

    def start(self, fits: Mapping[str, Fit]) -> dict[Future, str]:
        views = {id(fit.table): fit.table for fit in fits.values()}
        sent = {
            mark: self._send(replace(table, columns={}, _column_digests={})) for mark, table in views.items()
        }
        return {
            self._submit(
                _run_fit,
                self._columns(fit.table),
                sent[id(fit.table)],
                _Parcel(replace(fit, table=_NO_TABLE)),
            ): key
            for key, fit in fits.items()
        }

    def are_all_paused(self) -> bool:
        """Dask pauses a worker that is near its memory limit."""
        states = self._client.run_on_scheduler(_worker_states)
        return set(states) == {"paused"}

    def close(self) -> None:
        self._client.close()
        self._held.close()

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler had no worker within {WORKER_SECONDS} s. Start some."
            ) from None
        try:
            versions = self._client.run(software_versions).values()
        except ImportError as error:
            raise InputError(f"A Dask worker lacks a package ({error}). Install cbsel on each.") from None
        if other := next((found for found in versions if found != software_versions()), None):
            raise InputError(
                f"A Dask worker has {other}, but this machine has {software_versions()}. Match them."
            )

    def _columns(self, table: Table) -> Future:
        if id(table.columns) not in self._sent:
            self._sent[id(table.columns)] = table.columns, self._send(table.columns)
        return self._sent[id(table.columns)][1]

    def _send(self, value: object) -> Future:
        """As a task, not scattered, so that the scheduler can make it again when a worker dies."""
        return self._submit(_Parcel(value).open)

    def _submit(self, *call: Any) -> Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*call, pure=False)


class _ClusterLine:
    def __init__(self, workers: DaskWorkers, store: Store, deadline: float | None) -> None:
        self._workers, self._store, self._deadline = workers, store, deadline
        self._waiting: dict[Future, str] = {}
        self._ended: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def add(self, fits: Mapping[str, Fit]) -> None:
        started = self._workers.start(fits)
        self._waiting |= started
        for future in started:
            future.add_done_callback(self._ended.put)

    def next(self) -> tuple[str, Outcome]:
        future, was_paused = None, False
        while future not in self._waiting:
            left = math.inf if self._deadline is None else max(0, self._deadline - time.monotonic())
            try:
                future = self._ended.get(timeout=min(left, PAUSED_SECONDS))
            except queue.Empty:
                if left <= PAUSED_SECONDS:
                    future, key = self._waiting.popitem()
                    future.cancel()
                    return key, OutOfTime()
                is_paused = self._workers.are_all_paused()
                if is_paused and was_paused:
                    raise OSError(
                        "Every Dask worker is paused for lack of memory, so raise their --memory-limit"
                    ) from None
                was_paused = is_paused
        outcome, key = future.result(), self._waiting.pop(future)  # type: ignore[union-attr]
        if isinstance(outcome, dict):
            self._store(key, outcome)
        return key, outcome

    def close(self) -> None:
        for future in self._waiting:
            future.release()


class _Parcel:
    """Hides a value from Dask, which searches mappings and dataclasses for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


def software_versions() -> dict[str, object]:
    """What has to be equal for two machines to give the same answers."""
    return {"learner": CatBoostLearner().cache_key, "answer format": ANSWER_FORMAT}


def _worker_states(dask_scheduler: Any) -> list[str]:
    return [worker.status.name for worker in dask_scheduler.workers.values()]


def _run_fit(columns: Mapping[str, Column], view: Table, fit: "_Parcel") -> Outcome:
    # A process runs one fit at a time, so that fit gets all the worker's threads.
    return attempt(replace(fit.open(), table=replace(view, columns=columns)), get_worker().state.nthreads)


@contextlib.contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    with (
        # A worker that is spawned runs the user's script again, unless that has a main guard. loky's do not.
        dask.config.set({"distributed.worker.multiprocessing-method": "loky"}),
        # Left alone, Dask works out its own address from a public one, and gives each worker a share of the memory.
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster
