"""One queue of fits for work that can go on side by side, such as outer folds, subsamples and trials.

Each piece of work is a greenlet, which steps aside while it waits for its fits. So all of a selector's own
code runs in one thread, needs no lock, and can be interrupted.
"""

import contextlib
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

from cbsel.core.findings import Finding, current_listener, listening
from cbsel.engine.fit import Fit
from cbsel.engine.processes import Outcome
from cbsel.engine.workers import Line, Store, Workers

T = TypeVar("T")


class Turn(greenlet):
    """Only the first of several unfinished tasks leads. The others show no progress, and hold their findings."""

    def __init__(self, queue: "FitQueue", work: Callable[[], Any], number: int) -> None:
        super().__init__(parent=queue.driver)
        self.queue = queue
        self.leads = False
        self.lineage: tuple[Turn, ...] = (*_lineage(), self)
        self.place: tuple[int, ...] = (*getattr(getcurrent(), "place", ()), number)
        self.can_go_on: Callable[[], bool] = lambda: True
        self.value: Any = None
        self.error: Exception | None = None
        self._work = work
        self._pass_on = current_listener()
        self._held: list[Finding] = []
        self._filters = warnings.filters

    def run(self) -> None:
        try:
            with listening(self._hear):
                self.value = self._work()
        except Exception as error:
            self.error = error

    def resume(self) -> None:
        # A plugin may step aside within `warnings.catch_warnings`, whose filters must not reach other tasks.
        outer_filters = warnings.filters
        warnings.filters = self._filters
        try:
            self.switch()
        finally:
            self._filters = warnings.filters
            warnings.filters = outer_filters

    def lead(self) -> None:
        self.leads = True
        for finding in self._held:
            self._pass_on(finding)

    def _hear(self, finding: Finding) -> None:
        if self.leads:
            self._pass_on(finding)
        else:
            self._held.append(finding)


class FitQueue:
    def __init__(self, workers: Workers, line: Line) -> None:
        self.workers, self.driver, self._line = workers, getcurrent(), line
        # Enough that no core waits. With no more than that, a time budget goes to finishing the first tasks.
        self._enough = 2 * workers.cores - 1
        self._listeners: dict[str, list[Callable[[str, Outcome], None]]] = defaultdict(list)
        self._tasks: list[Turn] = []

    def outcomes(self, fits: Mapping[str, Fit], heard: Callable[[str, Outcome], None]) -> dict[str, Outcome]:
        """`heard` is told of each outcome as it comes. A fit that another task has asked for runs once."""
        found: dict[str, Outcome] = {}
        if new := {key: fit for key, fit in fits.items() if key not in self._listeners}:
            self._line.add(new)
        for key in fits:
            self._listeners[key] += [found.__setitem__, heard]
        self._wait(lambda: len(found) == len(fits))
        return found

    def side_by_side(self, works: Sequence[Callable[[], T]]) -> list[T]:
        """The values, findings and first error are those of doing the works one after another."""
        tasks = [Turn(self, work, number) for number, work in enumerate(works)]
        self._tasks = sorted(self._tasks + tasks, key=lambda task: task.place)
        try:
            for task in tasks:
                task.lead()
                self._wait(lambda: task.dead)  # noqa: B023
                if task.error:
                    raise task.error
        finally:
            self._tasks = [task for task in self._tasks if task not in tasks]
            for task in filter(None, tasks):
                task.parent = getcurrent()
                task.throw()
        return [task.value for task in tasks]

    def drain(self) -> None:
        self._wait(lambda: not self._listeners)

    def _wait(self, done: Callable[[], bool]) -> None:
        waiter = getcurrent()
        if isinstance(waiter, Turn) and waiter is not self.driver:
            waiter.can_go_on = done
            self.driver.switch()
        while not done():
            has_room = len(self._listeners) < self._enough
            # A greenlet is true from its start to its end.
            ready = (t for t in self._tasks if (t.can_go_on() if t else has_room and not t.dead))
            if (task := next(ready, None)) is not None:
                task.resume()
            else:
                key, outcome = self._line.next()
                for listener in self._listeners.pop(key):
                    listener(key, outcome)


def _lineage() -> tuple[Turn, ...]:
    """The running task, after those that it is part of."""
    return getattr(getcurrent(), "lineage", ())


def is_side_by_side() -> bool:
    return bool(_lineage())


def while_leading(show: Callable[..., None]) -> Callable[..., None]:
    """`show`, but silent as long as the running task is not the foremost."""
    lineage = _lineage()
    return lambda *news: show(*news) if all(task.leads for task in lineage) else None


@contextlib.contextmanager
def queue_for(workers: Workers, store: Store, deadline: float | None) -> Iterator[FitQueue]:
    """The queue of the task that is running, or else a new one."""
    task = getcurrent()
    if isinstance(task, Turn) and task.queue.workers is workers:
        yield task.queue
        return
    if isinstance(task, Turn):
        # A plugin has made an engine of its own, whose fits need the processes that the queue's are holding.
        task.queue.drain()
    with contextlib.closing(workers.open(store, deadline)) as line:
        yield FitQueue(workers, line)
