"""How an additive model sees each column, and what it makes of it: a curve for a number, a value for each level."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from cbsel.core.dtypes import Array

# A curve may bend at these quantiles. Beyond the outer two it has only the slope that the rows there show, so that
# no outlier decides a prediction.
KNOTS = (0.005, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 0.995)
# A bend is scaled down beside the straight line, so the penalty asks more evidence of it.
BEND_SCALE = 0.5
# A tail that is longer than this many spreads is scaled down, or a wild value would stall the solver.
LONGEST_TAIL = 30
FEWEST_LEVEL_ROWS = 3


@dataclass(frozen=True)
class Curve:
    """A number: a straight line, a ramp between each two knots, its tails, and a term for being missing."""

    knots: Array
    # What stands in for a missing value.
    median: float
    spread: float
    # The least and the greatest value, where they lie beyond the knots.
    extremes: Sequence[float] = ()
    # Values that have an effect of their own, as the numbers of batches do.
    levels: Sequence[float] = ()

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
        extremes = [float(end) for end in distinct[[0, -1]] if not knots[0] <= end <= knots[-1]]
        return cls(knots, float(np.median(filled)), float(spread) or 1.0, extremes)

    def basis(self, values: Array) -> Any:
        """(rows, terms)"""
        is_missing = np.isnan(values)
        filled = np.clip(np.where(is_missing, self.median, values), self.knots[0], self.knots[-1])
        ramps = np.empty((len(values), 0))
        if len(self.knots) > 2:
            from_median = np.append(filled, self.median)[:, None]
            ramps = np.clip((from_median - self.knots[:-1]) / np.diff(self.knots), 0, 1)
            ramps = BEND_SCALE * (ramps[:-1] - ramps[-1])
        tails = [self._tail(np.where(is_missing, self.median, values), end) for end in self.extremes]
        smooth = np.column_stack([(filled - self.median) / self.spread, ramps, *tails, is_missing])
        if not len(self.levels):
            return smooth
        return sparse.hstack(
            [sparse.csr_array(smooth), Points(np.array(self.levels)).basis(values)], format="csr"
        )

    def _tail(self, values: Array, extreme: float) -> Array:
        """It runs on past the extreme, as far again as that lies from the median."""
        knot = self.knots[0] if extreme < self.knots[0] else self.knots[-1]
        reach = 2 * extreme - self.median
        beyond = np.clip(values.astype(float), min(knot, reach), max(knot, reach)) - knot
        return beyond / max(self.spread, abs(extreme - knot) / LONGEST_TAIL)


@dataclass(frozen=True)
class Points:
    """A category: a term for each level with a few rows. Any other counts as an average one."""

    codes: Array

    @classmethod
    def learn(cls, values: Array, most: int | None = None) -> "Points":
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:most]
        return cls(np.sort(codes[commonest[counts[commonest] >= FEWEST_LEVEL_ROWS]]))

    def basis(self, values: Array) -> Any:
        rows = np.flatnonzero(np.isin(values, self.codes))
        places = np.searchsorted(self.codes, values[rows])
        return sparse.csr_array((np.ones(len(rows)), (rows, places)), shape=(len(values), len(self.codes)))


Term = Curve | Points


def saved_terms(terms: Sequence[Term]) -> list[dict[str, Any]]:
    return [{name: np.asarray(value).tolist() for name, value in asdict(term).items()} for term in terms]


def restored_terms(saved: Sequence[Any]) -> list[Term]:
    return [
        Points(np.array(term["codes"]))
        if "codes" in term
        else Curve(**term | {"knots": np.array(term["knots"])})
        for term in saved
    ]
