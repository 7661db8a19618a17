"""The information value of a binned column for a binary target, with its interval."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.metrics.intervals import CONFIDENCE
from cbsel.stats.bins import divergence, totals
from cbsel.stats.samples import Sample


@dataclass(frozen=True)
class InformationValues:
    iv: float
    iv_low: float
    iv_high: float
    # The textbook sum, which noise inflates.
    iv_in_sample: float


class InformationValueOf:
    def __init__(self, sample: Sample) -> None:
        self._rows = [np.flatnonzero(sample.table.y.strata == label) for label in (0, 1)]
        self._classes = [Sample(sample.table.take(rows)) for rows in self._rows]
        self._folds = [sample.fold[rows] for rows in self._rows]
        self._fold_count = sample.fold.max() + 1

    def __call__(self, bins: Array, size: int) -> InformationValues:
        if not all(map(len, self._rows)):
            return InformationValues(np.nan, np.nan, np.nan, np.nan)
        # (classes, folds, bins)
        counts = np.zeros((2, self._fold_count, size))
        for label, (rows, side, fold) in enumerate(zip(self._rows, self._classes, self._folds, strict=True)):
            counts[label, : fold.max() + 1] = totals(bins[rows], size, side.weight, fold)
        counts = counts[:, :, counts.any(axis=(0, 1))]
        goods, bads = counts.sum(axis=1)
        estimate = _out_of_fold(counts)
        noise = sum(_noise(side, bins[rows]) for side, rows in zip(self._classes, self._rows, strict=True))
        low, high = _interval(estimate, noise, degrees=len(goods) - 1)
        in_sample = divergence(goods, bads, (len(self._rows[0]), len(self._rows[1])))
        return InformationValues(max(0.0, estimate), low, high, in_sample)


def _out_of_fold(counts: Array) -> float:
    """Each fold's goods and bads, scored with the other folds' weights of evidence. Noise averages 0."""
    others = counts.sum(axis=1, keepdims=True) - counts
    # One more row of the rarer class in each bin, and its match in the other, keeps a thin bin's odds even.
    sizes = np.maximum(others.sum(axis=2, keepdims=True), 1e-9)
    shares = others / sizes + 0.5 / sizes.min(axis=0)
    tested = counts / counts.sum(axis=(1, 2), keepdims=True)
    evidence = np.log(shares[0] / shares[1])
    return float(np.sum((tested[0] - tested[1]) * evidence))


def _noise(side: Sample, bins: Array) -> float:
    """One over the class's effective rows. Groups count by Rao and Scott's (1981) mean design effect."""
    if "group" not in side.clusters:
        return 1 / side.size
    group, weight = side.clusters["group"], side.weight / side.weight.sum()
    share, mass = np.bincount(bins, weight), np.bincount(group, weight)
    cells, place = np.unique(group * len(share) + bins, return_inverse=True)
    in_cell = np.bincount(place, weight)
    # Pearson's statistic of the groups' departures from the shares, without a table of groups by bins.
    pearson = np.sum(in_cell**2 / share[cells % len(share)]) - mass @ mass
    return max(1 / side.size, pearson / max(1, np.count_nonzero(share) - 1))


def _interval(estimate: float, noise: float, degrees: int) -> tuple[float, float]:
    """Every IV that the estimate is near enough to, in the manner of Wilson (1927).

    IV / noise is about a noncentral chi-square, so the variance is 4 · IV · noise + 2 · degrees · noise². Scoring out
    of fold adds a quarter to the second term.
    """
    z_squared = special.ndtri((1 + CONFIDENCE) / 2) ** 2
    at_least_zero = max(0.0, estimate)
    centre = at_least_zero + 2 * z_squared * noise
    reach = np.sqrt(centre**2 - at_least_zero**2 + z_squared * 2.5 * degrees * noise**2)
    return max(0.0, float(centre - reach)), float(centre + reach)
