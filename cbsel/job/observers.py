"""Who hears how a run is going: its table, its warnings and its progress."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cbsel.core.errors import CbselWarning
from cbsel.core.progress import Progress
from cbsel.core.wording import listing
from cbsel.report.summary import describe_dataset


class Observer:
    """This one stays silent."""

    def dataset(self, summary: Mapping[str, Any], excluded: Mapping[str, str]) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def progress(self, label: str, ended: int, left: int) -> None:
        pass


class Reporter(Observer):
    """Shows it all, in a terminal, a pipe or a notebook."""

    def __init__(self, show: Progress) -> None:
        self._show = show

    def dataset(self, summary: Mapping[str, Any], excluded: Mapping[str, str]) -> None:
        self.note(describe_dataset(summary) + (f" Excluded: {listing(excluded)}." if excluded else ""))

    def note(self, text: str) -> None:
        self._show.say(text)

    def warning(self, text: str) -> None:
        self._show.say(f"Warning: {text}", "yellow")

    def progress(self, label: str, ended: int, left: int) -> None:
        self._show(label, ended, left)


@contextlib.contextmanager
def observing(verbose: bool) -> Iterator[Observer]:
    """For a call from Python."""
    if not verbose:
        yield Observer()
        return
    with Progress() as show:
        yield Reporter(show)


@contextlib.contextmanager
def collected_warnings(tell: Callable[[str], None] | None = None) -> Iterator[list[str]]:
    """List each of cbsel's warnings once, and pass it on: to `tell`, or else as the warning that it was."""
    found: list[str] = []
    outer_filters, outer_show = list(warnings.filters), warnings.showwarning

    def show(message: Warning | str, category: type[Warning], filename: str, lineno: int, *rest: Any) -> None:
        if not issubclass(category, CbselWarning):
            outer_show(message, category, filename, lineno, *rest)
        elif str(message) not in found:
            found.append(str(message))
            if tell:
                tell(str(message))
            else:
                with warnings.catch_warnings():
                    warnings.filters, warnings.showwarning = outer_filters, outer_show
                    # A line of cbsel's source would tell the reader nothing.
                    warnings.warn_explicit(message, category, "cbsel", 0)

    with warnings.catch_warnings(action="always", category=CbselWarning):
        warnings.showwarning = show  # type: ignore[assignment]
        yield found
