"""Who hears how a run is going: its table, its warnings and its progress."""

import contextlib
from collections.abc import Iterator, Mapping

from cbsel.core.findings import Finding
from cbsel.core.progress import Progress
from cbsel.core.wording import listing
from cbsel.records.data import DatasetSummary
from cbsel.report.summary import describe_dataset


class Observer:
    """This one stays silent."""

    def dataset(self, summary: DatasetSummary, excluded: Mapping[str, str]) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def progress(self, label: str, ended: int, left: int) -> None:
        pass


class Reporter(Observer):
    """Shows it all, in a terminal, a pipe or a notebook."""

    def __init__(self, show: Progress) -> None:
        self._show = show

    def dataset(self, summary: DatasetSummary, excluded: Mapping[str, str]) -> None:
        self.note(describe_dataset(summary) + (f" Excluded: {listing(excluded)}." if excluded else ""))

    def note(self, text: str) -> None:
        self._show.say(text)

    def finding(self, finding: Finding) -> None:
        self._show.say(f"Warning: {finding.text}", "yellow")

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
