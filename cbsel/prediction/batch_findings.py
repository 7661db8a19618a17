"""The findings of a table that is read in batches, each said once."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.findings import Finding, current_listener, listening
from cbsel.core.wording import counted


@dataclass
class BatchFindings:
    # The numbers of each batch's rows.
    _rows: list[range] = field(default_factory=list)
    # By kind and columns: the first batch's findings, and the numbers of all the batches that had any.
    _found: dict[tuple[str, tuple[str, ...]], tuple[list[Finding], set[int]]] = field(default_factory=dict)

    @contextmanager
    def of_a_batch(self) -> Iterator[Callable[[pd.Index], None]]:
        """The block tells the rows that it read, if it read any."""
        number = len(self._rows)

        def note(finding: Finding) -> None:
            first, batches = self._found.setdefault((finding.kind, finding.features), ([], set()))
            if batches <= {number}:
                first.append(finding)
            batches.add(number)

        with listening(note):
            yield lambda rows: self._rows.append(range(rows[0], rows[-1] + 1) if len(rows) else range(1, 1))

    def report(self, stops_at: str | None) -> None:
        """A finding of the kind `stops_at` is an error if it holds for most of the rows."""
        for first, batches in self._found.values():
            if first[0].kind == stops_at and self._hold_most_rows(batches):
                raise InputError(first[0].text)
            for finding in first:
                if len(self._rows) > 1 and min(batches) < len(self._rows):
                    others = (
                        f", and likewise in {counted(len(batches) - 1, 'later part')}"
                        if len(batches) > 1
                        else ""
                    )
                    rows = self._rows[min(batches)]
                    where = f"Rows {rows.start:,} to {rows.stop - 1:,}{others}"
                    finding = replace(finding, evidence=f"{where}: {finding.evidence}")
                if finding.kind != stops_at:
                    current_listener()(finding)

    def _hold_most_rows(self, batches: Collection[int]) -> bool:
        own = sum(len(rows) for number, rows in enumerate(self._rows) if number in batches)
        return 2 * own > sum(map(len, self._rows))
