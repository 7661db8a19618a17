"""Rows with their weights, and the clusters of them that may not be independent."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.core.formulas import effective_count
from cbsel.core.ranks import dense, stretches
from cbsel.response.classes import commonest
from cbsel.stats.bins import totals
from cbsel.table.splits import shards_of
from cbsel.table.table import Table

STRETCHES, FOLDS = 10, 5
MOST_CLASSES = 10
# A bin's mean is drawn to zero as if by this many more rows.
PRIOR_ROWS = 10
# Clusters count as dependent if independent rows would differ this much between them this seldom.
DEPENDENCE_P = 0.1


@dataclass(frozen=True, eq=False)
class Sample:
    """Build it with `of`, which makes one row of each set of copies."""

    table: Table
    _stretches: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table) -> "Sample":
        return cls(table.without_copies())

    @cached_property
    def weight(self) -> Array:
        weight = self.table.weight
        return np.ones(len(self.table)) if weight is None else weight / weight.mean()

    @cached_property
    def size(self) -> float:
        return effective_count(self.weight)

    @cached_property
    def clusters(self) -> dict[str, Array]:
        """Each row's group and stretch of time, where the table has those roles."""
        table = self.table
        clusters = {} if table.group is None else {"group": dense(table.group)}
        return clusters if table.time is None else clusters | {"time": self.in_stretches(STRETCHES)}

    def in_stretches(self, count: int) -> Array:
        if count not in self._stretches:
            time = self.table.time
            self._stretches[count] = (
                np.zeros(len(self.table), int) if time is None or count < 2 else stretches(time, count)
            )
        return self._stretches[count]

    @cached_property
    def fold(self) -> Array:
        """Keeps groups whole, or else stretches of time."""
        if self.table.group is None and "time" in self.clusters and self.clusters["time"].max() >= FOLDS - 1:
            return self.clusters["time"] * FOLDS // (self.clusters["time"].max() + 1)
        return shards_of(self.table, FOLDS, seed=0)

    @cached_property
    def residual(self) -> Array:
        """What a constant leaves of the target under its objective: a row of values for each output."""
        left = self.table.y.tamed_residuals()
        return left - np.average(left, axis=1, weights=self.weight)[:, None]

    def commonest_outputs(self) -> Array:
        """The rows of `residual` that are worth the time."""
        labels = self.table.y.strata
        if labels is None or len(self.residual) == 1:
            return np.array([0])
        return commonest(labels, MOST_CLASSES)

    def bin_effects(self, bins: Array, size: int, values: Array) -> tuple[Array, Array]:
        """For each output: the mean of `values` in each bin, and each row's bin mean in the other folds."""
        weights = totals(bins, size, self.weight, self.fold)
        sums = np.array([totals(bins, size, self.weight * output, self.fold) for output in values])
        others, other_sums = weights.sum(axis=0) - weights, sums.sum(axis=1, keepdims=True) - sums
        centre = other_sums.sum(axis=2, keepdims=True) / np.maximum(others.sum(axis=1, keepdims=True), 1e-12)
        held_out = (other_sums - centre * others) / (others + PRIOR_ROWS)
        means = sums.sum(axis=1) / (weights.sum(axis=0) + PRIOR_ROWS)
        return means, held_out.reshape(len(values), -1)[:, self.fold * size + bins]


def is_beyond_chance(variance_ratio: float, degrees: float) -> bool:
    """Whether clusters vary more than clusters made of independent rows do."""
    return bool(special.chdtrc(degrees, variance_ratio * degrees) < DEPENDENCE_P)
