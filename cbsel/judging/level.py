"""Whether a model of a wandering target has any skill but a guess at its level.

Any column that wanders tells the time, and so the target's latest level. That beats a constant, and is no skill.
"""

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.judging.comparison import FEWEST_DATES, Comparison
from cbsel.metrics.intervals import CONFIDENCE, standard_error, t_quantile


def gains_only_the_level(found: Comparison, model: int) -> bool:
    """The target varies mostly between stretches of time, and within them the model does not surely follow it."""
    tested, stretch = found.tested, found.stretch_of_row
    if stretch is None or tested.time is None or tested.y.task == "survival":
        return False
    # Stretches of a single date have nothing to follow.
    if not FEWEST_DATES <= stretch.max() + 1 <= len(np.unique(tested.time)) / 2:
        return False
    # All (rows, outputs). The predictions of different folds do not compare.
    left = tested.y.residuals().reshape(len(tested), -1)
    predicted = tested.y.rates_in(found.predictions[model]).reshape(len(tested), -1)[:, -left.shape[1] :]
    left_within, predicted_within = (_within([stretch, found.fold_of_row], own) for own in (left, predicted))
    products = np.bincount(stretch, tested.y.weights * (left_within * predicted_within).sum(axis=1))
    follows = products.mean() > t_quantile(len(products), CONFIDENCE) * standard_error(products)
    return not follows and 2 * np.sum(left_within**2) < np.sum(left**2)


def _within(labels: list[Array], values: Array) -> Array:
    return values - pd.DataFrame(values).groupby(labels).transform("mean").to_numpy()
