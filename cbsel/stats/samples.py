"""Rows with their weights, and the parts of them that may not be independent."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import special

from cbsel.core.dependence import dense, stretches
from cbsel.core.dtypes import Array
from cbsel.core.splits import independent_parts
from cbsel.core.table import Table
from cbsel.metrics.objectives import objective_of
from cbsel.metrics.residuals import residuals
from cbsel.stats.bins import totals

STRETCHES, FOLDS = 10, 5
MOST_CLASSES = 10
# Residuals are cut off at this many standard deviations, so that no single row makes an effect.
FARTHEST = 5
# A bin's mean is drawn to zero as if by this many more rows.
PRIOR_ROWS = 10
# Parts count as dependent if independent rows would differ this much between them this seldom.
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
    def parts(self) -> dict[str, Array]:
        """Each row's group and stretch of time, where the table has those roles."""
        table = self.table
        parts = {} if table.group is None else {"group": dense(table.group)}
        return parts if table.time is None else parts | {"time": self.in_stretches(STRETCHES)}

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
        if self.table.group is None and "time" in self.parts and self.parts["time"].max() >= FOLDS - 1:
            return self.parts["time"] * FOLDS // (self.parts["time"].max() + 1)
        return independent_parts(self.table, FOLDS, seed=0)

    @cached_property
    def residual(self) -> Array:
        """What a constant leaves of the target under its objective: a row of values for each output."""
        left = residuals(self.table, objective_of(self.table.y)).reshape(len(self.table), -1).T
        # With an exposure the largest residuals are events in short spells, and cutting them would leave its trace.
        if not self.table.y.is_classes and self.table.exposure is None:
            left = np.clip(left, -FARTHEST * left.std(), FARTHEST * left.std())
        return left - np.average(left, axis=1, weights=self.weight)[:, None]

    def commonest_outputs(self) -> Array:
        """The rows of `residual` that are worth the time."""
        if len(self.residual) == 1:
            return np.array([0])
        counts = np.bincount(self.table.y.values)
        return np.argsort(-counts, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(counts))]

    def bin_effects(self, bins: Array, size: int, values: Array) -> tuple[Array, Array]:
        """For each output: the mean of `values` in each bin, and each row's bin mean in the other folds."""
        weights = totals(bins, size, self.weight, self.fold)
        sums = np.array([totals(bins, size, self.weight * output, self.fold) for output in values])
        others, other_sums = weights.sum(axis=0) - weights, sums.sum(axis=1, keepdims=True) - sums
        centre = other_sums.sum(axis=2, keepdims=True) / np.maximum(others.sum(axis=1, keepdims=True), 1e-12)
        held_out = (other_sums - centre * others) / (others + PRIOR_ROWS)
        means = sums.sum(axis=1) / (weights.sum(axis=0) + PRIOR_ROWS)
        return means, held_out.reshape(len(values), -1)[:, self.fold * size + bins]


def effective_count(weight: Array) -> float:
    """How many equal weights would be as precise as these."""
    return float(weight.sum() ** 2 / (weight @ weight))


def is_beyond_chance(variance_ratio: float, degrees: float) -> bool:
    """Whether parts vary more than parts made of independent rows do."""
    return bool(special.chdtrc(degrees, variance_ratio * degrees) < DEPENDENCE_P)
