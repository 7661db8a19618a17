"""A loaded table, with its schema and all that was learnt in reading it."""

from dataclasses import dataclass
from typing import Any

from cbsel.core.digests import digest
from cbsel.core.roles import ROLES, Role
from cbsel.core.table import Column, Table
from cbsel.datasets.dates import Timeline
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.rows import (
    RowCounts,
)
from cbsel.datasets.schema.levels import Levels
from cbsel.datasets.schema.schema import Schema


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

    def summary(self) -> dict[str, Any]:
        table = self.table
        features = table.in_file_order(table.without_parts().features)
        categorical = [name for name in features if table.is_categorical(name)]
        return {
            "name": self.options.title,
            "rows": len(table),
            "target": self.options.target,
            "task": table.target and table.target.task,
            "objective": self.options.objective,
            "classes": list(table.target.classes) if table.target else [],
            "categorical": categorical,
            "numeric": [name for name in features if not table.is_categorical(name)],
            "dates": [
                name
                for name, rule in self.schema.sources.items()
                if rule.kind == "date" and name not in features
            ],
            "text": self.schema.texts,
            "covariates": list(table.covariates),
            **{role.name: getattr(self.options, role.name) for role in ROLES},
            "digest": digest(table.digest, table.features),
            # The digest cannot show that levels changed their names.
            "level_digests": {
                name: digest([level.casefold() for level in self.schema.levels(name)])[:8]
                for name in categorical
            },
        }
