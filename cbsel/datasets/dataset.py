"""A loaded table, with its schema and all that was learnt in reading it."""

from collections.abc import Sequence
from dataclasses import dataclass

from cbsel.core.digests import digest
from cbsel.core.errors import InputError
from cbsel.core.roles import Role
from cbsel.core.wording import listing
from cbsel.datasets.dates.timeline import Timeline
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.rows import (
    RowCounts,
)
from cbsel.datasets.schema.levels import Levels
from cbsel.datasets.schema.schema import Schema
from cbsel.table.table import Column, Table


@dataclass
class Dataset:
    table: Table
    schema: Schema
    options: DatasetOptions
    # Every column that has no role, in file order.
    kinds: dict[str, str]
    excluded: dict[str, str]
    # Without those of `later`.
    row_counts: RowCounts
    # The names of the groups. They identify people, so they stay out of the schema, which is saved.
    labels: dict[Role, Levels]
    timeline: Timeline | None
    protected: dict[str, Column]
    # The rows that `dataset.test_from` sets aside, unread.
    later: RawTable | None

    @property
    def file_rows(self) -> int:
        return self.row_counts.total + (len(self.later.frame) if self.later else 0)

    @property
    def digest(self) -> str:
        return digest(self.table.digest, self.table.features)

    def require_as_selected_on(self, features: Sequence[str], then: str | None) -> None:
        """For a run's own table, read again. `then` is the digest that it had, or None if any will do."""
        if absent := [name for name in features if name not in self.table.features]:
            raise InputError(
                f"The run's own table no longer has the usable columns {listing(absent, 20)}. Name the table that "
                "the run was made on, with --data FILE or, in Python, data=."
            )
        if then and self.digest != then:
            raise InputError(
                "The run's own table has changed since the list was selected. Name the table to train on, as it was "
                "or as it is now, with --data FILE or, in Python, data=."
            )
