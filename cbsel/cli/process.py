"""What can happen to the process itself: its output closes, or it is told to stop."""

import contextlib
import gc
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any, TextIO

SECONDS_TO_STOP = 3


class _Output:
    """A stream whose failure costs its text, and never the run."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            self.error = error
            # Later writes, and Python's own flush at exit, would fail in the same way.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)


@contextlib.contextmanager
def forgiving_output() -> Iterator[None]:
    """A reader that leaves, as `head` does, is no error. Any other is raised once the work is done."""
    out, err = _Output(sys.stdout), _Output(sys.stderr)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield
    if out.error and not isinstance(out.error, BrokenPipeError):
        raise OSError(f"The command finished, but its output could not be written: {out.error.strerror}")


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Libraries leave no garbage as they load, and searching them for some takes a fifth of the start-up."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def end_children() -> None:
    """Kill the processes that this one started. Theirs may be a launcher's jobs, which get time to record it."""
    import psutil

    children, descendants = psutil.Process().children(), psutil.Process().children(recursive=True)
    for child in descendants:
        # Windows has no SIGINT to send, and raises ValueError.
        with contextlib.suppress(psutil.Error, ValueError):
            if child in children:
                child.kill()
            else:
                child.send_signal(signal.SIGINT)
    for child in psutil.wait_procs(descendants, timeout=SECONDS_TO_STOP)[1]:
        with contextlib.suppress(psutil.Error):
            child.kill()
