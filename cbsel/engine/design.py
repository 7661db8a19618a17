"""The input matrix of one fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from catboost import Pool

from cbsel.core.direct import ColumnTests
from cbsel.core.table import Array, Table

# Infinities and huge values become this, so that float32 keeps them at the ends of the order.
_LARGEST = 1e38


@dataclass
class Design:
    """float32 numbers, and level codes that stay categorical."""

    values: Array
    categorical: list[int]
    exposure: Array | None = None

    @property
    def is_categorical(self) -> Array:
        return np.isin(np.arange(self.values.shape[1]), self.categorical)

    def pool(self, threads: int, label: Array | None = None, weight: Array | None = None) -> Pool:
        # Pool freezes the array that it is given, so it gets a view.
        data: Any = self.values.view()
        if self.categorical:
            columns = dict(enumerate(self.values.T))
            for position in self.categorical:
                codes = columns[position].astype(np.int32) + 1
                columns[position] = pd.Categorical.from_codes(codes, range(codes.max() + 1), validate=False)
            data = pd.DataFrame(columns, copy=False)
        return Pool(data, label, cat_features=self.categorical, weight=weight, thread_count=threads)

    def weakest(self, signal: Array, weight: Array | None, spared: int) -> list[int]:
        """Positions of all but the `spared` columns that a quick direct test ranks first."""
        signal = signal.reshape(len(signal), -1) * (1 if weight is None else weight[:, None])
        tests = ColumnTests(zip(self.values.T, self.is_categorical, strict=True), len(signal))
        log_p = tests.test(output[:, None] for output in signal.T).log_p
        # Ties all stay, or they would favour the features, which stand before their shadows.
        return np.flatnonzero(log_p > np.sort(log_p)[spared - 1]).tolist()


def design_of(table: Table, shadows: Sequence[str] = (), sources: Iterable[Array] = ()) -> Design:
    """The table's features, then each shadow with its values taken from the next of `sources`."""
    names = [*table.features, *shadows]
    values = np.empty((len(table), len(names)), dtype=np.float32, order="F")
    sources = iter(sources)
    with np.errstate(over="ignore"):
        for position, name in enumerate(names):
            column = table.columns[name]
            rows = table.rows if position < len(table.features) else table.rows[next(sources)]
            values[:, position] = column.values[rows] - column.origin
    np.clip(values, -_LARGEST, _LARGEST, out=values)
    categorical = [position for position, name in enumerate(names) if table.is_categorical(name)]
    return Design(values, categorical, table.exposure)
