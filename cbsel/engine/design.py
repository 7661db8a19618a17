"""The input matrix of one fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from catboost import Pool

from cbsel.core.table import Array, Table
from cbsel.stats.direct import ColumnTests

# Infinities and huge values become this, so that float32 keeps them at the ends of the order.
_LARGEST = 1e38
# CatBoost packs two-valued columns by the eight, and then searches 256 buckets in every leaf for each.
# That pays only with more rows than this. Two borders between the same two values keep a column out of the packs.
MOST_ROWS_UNPACKED = 50_000
# A category costs a statistic for each class, and each of those a sum for each class. One-hot levels cost neither.
MOST_CLASSES_WITH_STATISTICS, MOST_ONE_HOT_LEVELS = 10, 255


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

    def lean_params(self, classes: int) -> dict[str, Any]:
        """CatBoost parameters that spare it needless work on these columns."""
        params: dict[str, Any] = {}
        if classes > MOST_CLASSES_WITH_STATISTICS:
            params["one_hot_max_size"] = MOST_ONE_HOT_LEVELS
        if len(self.values) <= MOST_ROWS_UNPACKED:
            low, high = self.values.min(axis=0), self.values.max(axis=0)
            at_ends = ((self.values == low) | (self.values == high)).all(axis=0)
            if len(flags := np.flatnonzero(at_ends & (low < high) & ~self.is_categorical)):
                params["per_float_feature_quantization"] = [
                    f"{position}:border_count=2,border_type=Uniform" for position in flags
                ]
        return params

    def only(self, positions: Array) -> "Design":
        categorical = np.flatnonzero(self.is_categorical[positions]).tolist()
        return Design(self.values[:, positions], categorical, self.exposure)

    def strongest(self, signal: Array, weight: Array | None, count: int) -> Array:
        """Positions of the `count` columns that a quick direct test ranks first."""
        signal = signal.reshape(len(signal), -1) * (1 if weight is None else weight[:, None])
        tests = ColumnTests(zip(self.values.T, self.is_categorical, strict=True), len(signal))
        log_p = tests.test(output[:, None] for output in signal.T).log_p
        # Ties all stay, or they would favour the features, which stand before their shadows.
        return np.flatnonzero(log_p <= np.sort(log_p)[count - 1])


def design_of(table: Table, shadows: Sequence[str] = (), sources: Iterable[Array] = ()) -> Design:
    """The table's features, then each shadow with its values taken from the next of `sources`."""
    names = [*table.features, *shadows]
    values = np.empty((len(table), len(names)), dtype=np.float32, order="F")
    with np.errstate(over="ignore"):
        cells = {
            name: (table.values(name) - table.columns[name].origin).astype(np.float32)
            for name in set(shadows)
        }
        for position, name in enumerate(table.features):
            values[:, position] = (
                cells[name] if name in cells else table.values(name) - table.columns[name].origin
            )
    for position, (name, source) in enumerate(zip(shadows, sources, strict=True), start=len(table.features)):
        np.take(cells[name], source, out=values[:, position], mode="clip")
    np.clip(values, -_LARGEST, _LARGEST, out=values)
    categorical = [position for position, name in enumerate(names) if table.is_categorical(name)]
    return Design(values, categorical, table.exposure)
