"""How a linear model sees each column, and what it makes of it: a curve for a number, a value for each level."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from cbsel.core.dtypes import Array

# A curve may bend at these quantiles, and is flat beyond the outer two, so that no outlier decides a prediction.
KNOTS = (0.005, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995)
# A bend is scaled down beside the straight line, so the penalty asks more evidence of it.
BEND_SCALE = 0.5
FEWEST_LEVEL_ROWS = 3


@dataclass(frozen=True)
class Curve:
    """A number: a straight line, a ramp between each two knots, and a term for being missing."""

    knots: Array
    # What stands in for a missing value.
    median: float
    spread: float

    @classmethod
    def learn(cls, values: Array) -> "Curve":
        filled = values[~np.isnan(values)].astype(float)
        if not len(filled):
            return cls(np.zeros(1), 0.0, 1.0)
        distinct, counts = np.unique(filled, return_counts=True)
        # The zeros of a sparse amount would take every quantile.
        commonest = distinct[[counts.argmax()]] if counts.max() > len(filled) / 4 else np.empty(0)
        rest = filled[~np.isin(filled, commonest)]
        knots = np.union1d(commonest, np.quantile(rest, KNOTS, method="nearest") if len(rest) else [])
        # A rare flag is not blown up to the spread of an even one.
        spread = max(np.clip(filled, knots[0], knots[-1]).std(), np.ptp(knots) / 6)
        return cls(knots, float(np.median(filled)), float(spread) or 1.0)

    def basis(self, values: Array) -> Any:
        """(rows, terms)"""
        is_missing = np.isnan(values)
        filled = np.clip(np.where(is_missing, self.median, values), self.knots[0], self.knots[-1])
        ramps = np.empty((len(values), 0))
        if len(self.knots) > 2:
            from_median = np.append(filled, self.median)[:, None]
            ramps = np.clip((from_median - self.knots[:-1]) / np.diff(self.knots), 0, 1)
            ramps = BEND_SCALE * (ramps[:-1] - ramps[-1])
        return np.column_stack([(filled - self.median) / self.spread, ramps, is_missing])


@dataclass(frozen=True)
class Points:
    """A category: a term for each level with a few rows. Any other counts as an average one."""

    codes: Array

    @classmethod
    def learn(cls, values: Array) -> "Points":
        codes, counts = np.unique(values, return_counts=True)
        return cls(codes[counts >= FEWEST_LEVEL_ROWS])

    def basis(self, values: Array) -> Any:
        rows = np.flatnonzero(np.isin(values, self.codes))
        places = np.searchsorted(self.codes, values[rows])
        return sparse.csr_array((np.ones(len(rows)), (rows, places)), shape=(len(values), len(self.codes)))


Term = Curve | Points
