"""What a run says of its data without a fit: the rows, the splits, and each column's profile."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from cbsel.datasets.dataset import Dataset
from cbsel.datasets.dates.timeline import Timeline
from cbsel.datasets.second_table import SecondTable
from cbsel.judging.partition import Partition
from cbsel.records.data import FileRows, SplitSummary
from cbsel.stats.profile import profile, target_by_bin
from cbsel.table.table import Table

MOST_BINNED_FEATURES = 100


def column_tables(dataset: Dataset, seen: Table, kept: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Of the rows that the selection may see, since a reader may well choose columns by these."""
    tables = {"profile": profile(seen)}
    if seen.target:
        strength = tables["profile"].set_index("feature")["iv" if seen.y.task == "binary" else "explained"]
        sides = {"target_by_bin": strength[list(kept)], "others_by_bin": strength.drop(list(kept))}
        for table, own in sides.items():
            if strongest := list(own.nlargest(MOST_BINNED_FEATURES).index):
                levels = {name: dataset.schema.levels(name) for name in strongest}
                tables[table] = target_by_bin(seen, strongest, levels)
    return tables


def splits(dataset: Dataset, second: SecondTable | None, rows: Partition) -> list[SplitSummary]:
    """The rows that selection saw, then any that it did not."""
    named = [("selection", rows.seen, dataset.timeline)]
    if rows.holdout and not rows.second:
        named.append(("holdout", rows.table.take(rows.holdout.test), dataset.timeline))
    if second:
        named.append(("second", second.table, second.timeline))
    return [split_summary(*each) for each in named]


def row_counts(name: str, dataset: Dataset, second: SecondTable | None) -> list[FileRows]:
    files = [(name, dataset.row_counts)]
    if second and second.shares_file:
        files = [(name, dataset.row_counts + second.row_counts)]
    if second and not second.shares_file:
        files.append((second.name, second.row_counts))
    return [FileRows(name, counts.total, **asdict(counts)) for name, counts in files]


def split_summary(name: str, table: Table, timeline: Timeline | None) -> SplitSummary:
    counts: dict[str, Any] = {"rows": len(table)}
    if table.target:
        counts |= table.target.tally()
    if table.group is not None:
        counts["groups"] = len(np.unique(table.group))
    if table.time is not None and timeline is not None:
        counts["period"] = [timeline.text(rank) for rank in (table.time.min(), table.time.max())]
    return SplitSummary(name, **counts)
