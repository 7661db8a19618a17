"""95% intervals for estimates whose parts are not independent rows."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

from cbsel.core.dtypes import Array
from cbsel.core.splits import Fold


def jackknife_margin(statistic: Callable[[Array], Array], parts: Array) -> Array:
    """Half the width of the interval for statistics of some rows, by leaving out a part at a time."""
    labels = np.unique(parts)
    if len(labels) < 2:
        return np.nan * statistic(np.arange(len(parts)))
    without = np.array([statistic(np.flatnonzero(parts != label)) for label in labels])
    return stats.t.ppf(0.975, len(labels) - 1) * np.sqrt((len(labels) - 1) * without.var(axis=0))


def fold_margin(values: Array, folds: Sequence[Fold]) -> Array:
    """Half the width of the interval for a mean over folds (the first axis).

    Folds share training rows, so the variance is inflated as Nadeau and Bengio propose.
    """
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    overlap = sum(len(fold.test) for fold in folds) / sum(len(fold.train) for fold in folds)
    variance = values.var(axis=0, ddof=1) * (1 / len(values) + overlap)
    return stats.t.ppf(0.975, len(values) - 1) * np.sqrt(variance)
