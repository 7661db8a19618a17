"""Progress and the time left: one changing line in a terminal or a notebook, and plain lines elsewhere."""

import shutil
import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.text import Text

SECONDS_BETWEEN_LINES = 10
SECONDS_BETWEEN_UPDATES = 0.2
# Work that ends sooner than this needs no progress.
QUIET_SECONDS = 1.0


def printable(text: object, style: str = "") -> Text:
    """Control characters from a file would otherwise drive the terminal."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text)), style)


class Progress:
    """Call it as an engine reports fits. `logged=False` keeps it silent where no person is watching."""

    def __init__(self, prefix: str = "", *, logged: bool = True) -> None:
        self._prefix, self._logged = prefix, logged
        notebook = Console().is_jupyter
        # A notebook shows standard error as if something had gone wrong.
        self._console = Console(stderr=not notebook, highlight=False, force_jupyter=False)
        # A sweep's jobs may share a terminal, where changing lines would overwrite one another.
        self._live = (notebook or sys.stderr.isatty()) and not prefix
        self._label, self._ended, self._shown = "", 0, 0
        self._started = self._stage_started = time.monotonic()
        self._last_line = -float("inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._overwrite("")

    def say(self, text: str, style: str = "") -> None:
        self._overwrite("")
        self._console.print(printable(self._prefix + text, style), soft_wrap=True)

    def __call__(self, label: str, ended: int, left: int) -> None:
        now = time.monotonic()
        if label != self._label:
            self._label, self._ended, self._stage_started = label, 0, now
        self._ended += ended
        spent = now - self._stage_started
        line = f"{label}: {self._ended} of up to {self._ended + left} fits"
        if self._ended and left:
            line += f", about {timedelta(seconds=round(left * spent / self._ended))} left"
        if self._live:
            if now - self._started > QUIET_SECONDS and now - self._last_line > SECONDS_BETWEEN_UPDATES:
                self._last_line = now
                self._overwrite(printable(line).plain[-(shutil.get_terminal_size((120, 24)).columns - 1) :])
        # The first fits of a stage end together, so an estimate waits for a few.
        elif (
            self._logged and (self._ended > 3 or spent > 3) and now - self._last_line > SECONDS_BETWEEN_LINES
        ):
            self._last_line = now
            self.say(line)

    def _overwrite(self, line: str) -> None:
        if line or self._shown:
            print(f"\r{line:<{self._shown}}", end="" if line else "\r", file=self._console.file, flush=True)
        self._shown = len(line)
