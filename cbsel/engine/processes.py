"""Places to run one fit each: this process, and helper processes that it starts.

Fits cannot simply share a process. CatBoost keeps its interrupt handler in one global, and a fit
that ends clears it under the others, which now and then crashes the interpreter. A process pool
would make every run wait for its workers to import CatBoost, and would outlive a killed run. Here
this process starts fitting at once, a helper joins when it is ready, and it ends when its pipe closes.
"""

import contextlib
import functools
import gc
import operator
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, Any, cast

from cbsel.core.errors import FitError, OutOfTime
from cbsel.engine.fit import Answer, Fit
from cbsel.engine.questions import answer

Outcome = Answer | FitError | OutOfTime

_HELPER_PROGRAM = """
import gc, pickle, sys
gc.disable()
sys.path[:] = pickle.load(sys.stdin.buffer)
from cbsel.engine.processes import serve
serve()
"""


def attempt(fit: Fit, threads: int, deadline: float | None = None) -> Outcome:
    try:
        return answer(fit, threads, deadline)
    except (FitError, OutOfTime) as failure:
        return failure


class Helper:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _HELPER_PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def ask(self, message: object) -> Any:
        """The helper's reply, or None if it has died."""
        requests, replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        try:
            pickle.dump(message, requests, pickle.HIGHEST_PROTOCOL)
            requests.flush()
            return pickle.load(replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._process.kill()
            with contextlib.suppress(OSError):
                self._process.communicate()
            return None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    @property
    def exit_status(self) -> int | None:
        return self._process.returncode


class Processes:
    def __init__(self) -> None:
        # None is this process, which goes first because nothing has to be sent to it.
        self._free: queue.PriorityQueue[tuple[int, Helper | None]] = queue.PriorityQueue()
        self._free.put((0, None))
        self._count = 1
        self._helpers: dict[int, Helper] = {}
        self._starting, self._stopped = threading.Lock(), False
        # Why a helper could not start, if one could not.
        self.start_failure: str | None = None

    def grow_to(self, count: int) -> None:
        for number in range(self._count, count):
            threading.Thread(target=self._start_helper, args=(number,), daemon=True).start()
        self._count = max(self._count, count)

    def run(
        self,
        fit: Fit,
        threads: int,
        deadline: float | None,
        here: Callable[[Callable[[], Outcome]], Outcome] = operator.call,
    ) -> Outcome:
        """Wait for a free process and run the fit there. `here` does the work that falls to this process."""
        work = functools.partial(attempt, fit, threads, deadline)
        number, helper = self._free.get()
        if helper is None:
            try:
                return here(work)
            finally:
                self._free.put((number, None))
        outcome = None
        try:
            outcome = helper.ask((fit.packed(), threads, deadline))
        finally:
            if outcome is None:
                threading.Thread(target=self._start_helper, args=(number,), daemon=True).start()
            else:
                self._free.put((number, helper))
        # If the helper died of an error in the fit, running it here shows that error.
        return here(work) if outcome is None else outcome

    def stop(self) -> None:
        """End the helpers in the middle of their fits. The next batch starts others."""
        processes_of.cache_clear()
        with self._starting:
            self._stopped = True
        for helper in self._helpers.values():
            helper.kill()

    def _start_helper(self, number: int) -> None:
        try:
            with self._starting:
                if self._stopped:
                    return
                helper = self._helpers[number] = Helper()
        except OSError as error:
            self.start_failure = str(error)
            return
        if helper.ask(sys.path):
            self._free.put((number, helper))
        else:
            self.start_failure = f"it ended with status {helper.exit_status}"


@functools.cache
def processes_of(process_id: int) -> Processes:
    """Helpers serve every engine of a process, but a forked child needs its own."""
    return Processes()


def serve() -> None:
    """A helper's life. Fits run beside the reading of requests, so that a closed pipe ends it at once."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # The pipes leave the standard streams, which libraries touch as they load: one may print, and on
    # Windows SciPy waits for any thread that is reading standard input.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    import cbsel.engine.learners.catboost.boosting  # noqa: F401

    # Garbage collection was off, as it only slows the loading of libraries.
    gc.freeze()
    gc.enable()

    def reply(message: object) -> None:
        pickle.dump(message, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()

    def work(request: tuple[Fit, int, float | None]) -> None:
        try:
            reply(attempt(*request))
        except BaseException:
            os._exit(1)

    try:
        reply("ready")
        while True:
            threading.Thread(target=work, args=(pickle.load(requests),)).start()
    finally:
        os._exit(0)
