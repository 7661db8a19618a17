"""The league's tables, cut into rows to work on and rows held in reserve as the truth."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from cbsel.core.findings import unheard
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions
from cbsel.table.splits import Fold
from cbsel.table.table import Table

WORKING_ROWS = 2000
LEAST_RESERVE = 1000


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    target: str
    task: str
    rows: int
    # No default was chosen with these tables in view.
    is_unseen: bool

    def cut(self, number: int, rows: int = WORKING_ROWS) -> "Cut":
        frame = _read(self.path)
        order = np.random.default_rng([number, len(frame)]).permutation(len(frame))
        return Cut(self, frame.iloc[order].reset_index(drop=True), rows)


@dataclass(frozen=True)
class Cut:
    entry: Entry
    # The working rows come first.
    frame: pd.DataFrame
    rows: int

    @property
    def working(self) -> pd.DataFrame:
        return self.frame[: self.rows]

    def whole_table(self) -> tuple[Table, Fold]:
        """All rows in one encoding, and the fold that trains on the working rows and tests on the reserve."""
        options = DatasetOptions(target=self.entry.target, task=self.entry.task, repeated_rows="apart")
        with unheard():
            table = load_dataset(options, frame=self.frame).table
        return table, Fold(np.arange(self.rows), np.arange(self.rows, len(table)))


def entries(folder: Path) -> list[Entry]:
    """By name. Every third is unseen."""
    index = pd.read_csv(folder / "index.csv").sort_values("name")
    return [
        Entry(
            row.name,
            next(folder.glob(f"{row.name}.*")),
            row.target,
            row.task,
            row.rows,
            is_unseen=place % 3 == 2,
        )
        for place, row in enumerate(index.itertuples())
    ]


@cache
def _read(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
