"""95% intervals for estimates that rest on something else than independent rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.table.splits import Fold

CONFIDENCE = 0.95
# To look at one fold and then at all gives luck two chances, so the first look is stricter.
FIRST_LOOK_CONFIDENCE = 0.99
# Pooled rows show the luck of the rows that were scored. The final list and model are not the folds' own, and were
# learnt from as many rows, so they bring about as much variance again. benchmarks/intervals.py checks that.
WIDENING_OVER_FOLDS = 2**0.5


def t_quantile(units: int, confidence: float = CONFIDENCE) -> float:
    """The standard errors on each side of a mean over this many independent units."""
    return float(special.stdtrit(units - 1, (1 + confidence) / 2))


def jackknife_margin(without_each: Array) -> Array:
    """Half the width of the interval for a statistic, from its values with each unit left out (the first axis)."""
    units = len(without_each)
    if units < 2:
        return np.full(without_each.shape[1:], np.nan)
    return t_quantile(units) * np.sqrt((units - 1) * without_each.var(axis=0))


def ratio_interval(
    numerators: Array, denominators: Array, confidence: float = CONFIDENCE, widening: float = 1.0
) -> tuple[float, float] | None:
    """Fieller's (1954) interval for the ratio of two sums over independent units.

    It holds each ratio r for which a t test does not reject that numerators - r * denominators has a mean of 0.
    None unless the denominator is surely above 0, as the interval is otherwise unbounded.
    """
    units = len(numerators)
    if units < 2:
        return None
    top, bottom = numerators.mean(), denominators.mean()
    t = widening * t_quantile(units, confidence)
    (var_top, covariance), (_, var_bottom) = t**2 * np.cov(numerators, denominators) / units
    # The ends are the roots of a r² - 2 b r + c.
    a = bottom**2 - var_bottom
    b = top * bottom - covariance
    c = top**2 - var_top
    if not (bottom > 0 and a > 0):
        return None
    reach = np.sqrt(max(0.0, b**2 - a * c))
    return float((b - reach) / a), float((b + reach) / a)


def widest_ratio_interval(
    sums: Mapping[str, tuple[Array, Array]], confidence: float = CONFIDENCE, widening: float = 1.0
) -> tuple[str, tuple[float, float]] | None:
    """The interval of the skill kept, and the name of the partition that gave it. None if any gives none."""
    intervals = {}
    for name, (numerators, denominators) in sums.items():
        if (ends := ratio_interval(numerators, denominators, confidence, widening)) is None:
            return None
        intervals[name] = ends
    return max(intervals.items(), key=lambda named: np.ptp(named[1]))


def fold_margin(values: Array, folds: Sequence[Fold]) -> Array:
    """Half the width of the interval for a mean over folds (the first axis).

    Folds share training rows, so the variance is inflated as Nadeau and Bengio propose.
    """
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    overlap = sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)
    variance = values.var(axis=0, ddof=1) * (1 / len(values) + overlap)
    return t_quantile(len(values)) * np.sqrt(variance)


def standard_error(values: Array) -> float:
    """Of their mean."""
    return float(np.std(values, ddof=1) / np.sqrt(len(values)))
