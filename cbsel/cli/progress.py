"""Progress on standard error: one live line on a terminal, and plain lines elsewhere."""

import time
from datetime import timedelta
from typing import Any, Self

from rich.console import Console
from rich.live import Live

from cbsel.cli.terminal import printable
from cbsel.core.wording import listing
from cbsel.job.preparation import Observer
from cbsel.report.summary import describe_dataset

SECONDS_BETWEEN_LINES = 10


class TerminalObserver(Observer):
    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._console = Console(stderr=True, highlight=False)
        # A sweep's jobs may share a terminal, where live lines would overwrite one another.
        live = self._console.is_terminal and not prefix
        self._live = (
            Live(console=self._console, transient=True, redirect_stdout=False, redirect_stderr=False)
            if live
            else None
        )
        self._label, self._ended = "", 0
        self._stage_started = time.monotonic()
        self._last_line = -float("inf")

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()

    def say(self, text: str, style: str = "") -> None:
        self._console.print(printable(self._prefix + text, style), soft_wrap=True)

    def dataset(self, summary: dict[str, Any], excluded: dict[str, str]) -> None:
        if not self._prefix:
            self.say(describe_dataset(summary) + (f" Excluded: {listing(excluded)}." if excluded else ""))

    def warning(self, text: str) -> None:
        self.say(f"Warning: {text}", "yellow")

    def note(self, text: str) -> None:
        self.say(text)

    def progress(self, label: str, ended: int, left: int) -> None:
        now = time.monotonic()
        if label != self._label:
            self._label, self._ended, self._stage_started = label, 0, now
        self._ended += ended
        line = f"{label}: {self._ended} of up to {self._ended + left} fits"
        if self._ended and left:
            line += (
                f", about {timedelta(seconds=round(left * (now - self._stage_started) / self._ended))} left"
            )
        if self._live:
            self._live.update(printable(line))
        # The first fits of a stage end together, so an estimate waits for a few.
        elif (
            self._ended > 3 or now - self._stage_started > 3
        ) and now - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = now
            self.say(line)
