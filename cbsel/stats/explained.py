"""The share of the target that one column explains by itself, on rows that taught nothing.

The model is a mean for each level of a category, and for a number a straight line in each of some equal ranges of
its ranks. It is fitted to the response's residuals, so it follows the objective and every role.
"""

from dataclasses import replace

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.ranks import dense, rank_scores
from cbsel.stats.association import thinned
from cbsel.stats.samples import FOLDS, Sample
from cbsel.table.table import Table

MOST_ROWS = 100_000
# A few ranges have little luck, so that the better of two twins shows. Many follow a step or a spike.
RANGES = (4, 32)
FEWEST_ROWS_PER_RANGE = 8
# A slope is drawn to zero as if by one more row, spread evenly over its range.
SLOPE_PRIOR = 1 / 12


class Explained:
    """Each row is predicted from the others or, where rows share groups or times, from the other folds.

    So a useless column scores a little under 0.
    """

    def __init__(self, table: Table) -> None:
        sample = Sample.of(thinned(table, MOST_ROWS))
        self.table, self._weight = sample.table, sample.weight
        self._fold = sample.fold if table.is_dependent else None
        # (outputs, rows)
        self._residual = sample.residual[sample.commonest_outputs()]
        self._total = float(np.sum(self._residual**2 @ self._weight))

    def by(self, feature: str) -> float:
        return self.by_values(self.table.values(feature), self.table.is_categorical(feature))

    def by_values(self, values: Array, categorical: bool = False) -> float:
        """For a column with a value for each row of `self.table`."""
        if not self._total:
            return 0.0
        if categorical:
            return self._share(dense(values), place=None)
        is_missing = np.isnan(values)
        rank = np.zeros(len(values))
        rank[~is_missing] = rank_scores(values[~is_missing])
        most = max(2, len(values) // FEWEST_ROWS_PER_RANGE)
        shares = []
        for count in {min(count, most) for count in RANGES}:
            place, cell = np.modf(rank * count)
            shares.append(self._share(np.where(is_missing, count, cell).astype(np.intp), place))
        return max(shares)

    def _share(self, cell: Array, place: Array | None) -> float:
        """`place` says where in its cell each row lies, from 0 to 1."""
        own = None if self._fold is None else cell * FOLDS + self._fold

        def over_the_others(values: Array) -> Array:
            """For each row: the weighted sum over the rows of its cell that may teach it."""
            weighted = self._weight * values
            left_out = weighted if own is None else np.bincount(own, weighted)[own]
            return np.bincount(cell, weighted)[cell] - left_out

        mass = over_the_others(np.ones(len(cell)))
        per_mass = np.where(mass > 1e-9, 1 / np.maximum(mass, 1e-9), 0)
        means = [over_the_others(output) * per_mass for output in self._residual]
        predicted = np.array(means)
        if place is not None:
            centre = over_the_others(place) * per_mass
            spread = over_the_others(place**2) - mass * centre**2
            for number, output in enumerate(self._residual):
                covariation = over_the_others(place * output) - mass * centre * means[number]
                predicted[number] += (place - centre) * covariation / (spread + SLOPE_PRIOR)
        return float(1 - np.sum((self._residual - predicted) ** 2 @ self._weight) / self._total)


def explained_row_by_row(table: Table) -> Explained:
    """With every row as one independent case. What gives a row's target away does so in any group and at any time."""
    return Explained(replace(table, weight=None, group=None, time=None, copies=None))
