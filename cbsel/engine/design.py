"""The input matrix of one fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.stats.direct import ColumnTests
from cbsel.table.table import Table

# Infinities and huge values become this, so that float32 keeps them at the ends of the order.
_LARGEST = 1e38


@dataclass
class Design:
    """float32 numbers, and level codes that stay categorical."""

    values: Array
    categorical: list[int]

    @property
    def is_categorical(self) -> Array:
        return np.isin(np.arange(self.values.shape[1]), self.categorical)

    def only(self, positions: Array) -> "Design":
        categorical = np.flatnonzero(self.is_categorical[positions]).tolist()
        return Design(self.values[:, positions], categorical)

    def strongest(self, signal: Array, weight: Array | None, count: int) -> Array:
        """Positions of the `count` columns that a quick direct test ranks first."""
        signal = signal.reshape(len(signal), -1) * (1 if weight is None else weight[:, None])
        tests = ColumnTests(zip(self.values.T, self.is_categorical, strict=True), len(signal))
        log_p = tests.test(output[:, None] for output in signal.T).log_p
        # Ties all stay, or they would favour the features, which stand before their shadows.
        return np.flatnonzero(log_p <= np.sort(log_p)[count - 1])


def design_of(table: Table, shadows: Sequence[str] = (), sources: Iterable[Array] = ()) -> Design:
    """The table's features, then each shadow with its values taken from the next of `sources`, then any covariates."""
    names = [*table.features, *shadows, *table.covariates]
    values = np.empty((len(table), len(names)), dtype=np.float32, order="F")
    with np.errstate(over="ignore"):
        cells = {
            name: (table.values(name) - table.columns[name].origin).astype(np.float32)
            for name in set(shadows)
        }
        after_shadows = len(table.features) + len(shadows)
        for position, name in [*enumerate(table.features), *enumerate(table.covariates, after_shadows)]:
            values[:, position] = (
                cells[name] if name in cells else table.values(name) - table.columns[name].origin
            )
    for position, (name, source) in enumerate(zip(shadows, sources, strict=True), start=len(table.features)):
        np.take(cells[name], source, out=values[:, position], mode="clip")
    np.clip(values, -_LARGEST, _LARGEST, out=values)
    categorical = [position for position, name in enumerate(names) if table.is_categorical(name)]
    return Design(values, categorical)
