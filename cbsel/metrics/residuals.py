"""Residuals that are fit to be shuffled and tested."""

import numpy as np

from cbsel.core.dependence import dense, means_by, rank_scores
from cbsel.core.dtypes import Array
from cbsel.core.table import Table
from cbsel.metrics.objectives import Objective, Tweedie, constant_predictions
from cbsel.metrics.survival import expected_events

SPREAD_BINS = 8


def residuals(table: Table, objective: Objective, predicted: Array | None = None) -> Array:
    """Against `predicted`, or else the constant. Where the noise grows with the prediction, it is evened out."""
    predicted = constant_predictions(table, table, objective) if predicted is None else predicted
    if table.y.is_survival:
        return table.event - expected_events(table, predicted)
    left = objective.residual(table.y.values, predicted)
    if not isinstance(objective, Tweedie) and table.exposure is None:
        return left
    # Real counts vary more than their loss assumes, so what the assumed variance leaves is measured.
    left = left / predicted ** (objective.power / 2) if isinstance(objective, Tweedie) else left
    similar = dense((rank_scores(predicted) * SPREAD_BINS).astype(int))
    return left / np.sqrt(means_by(similar, left**2)[similar] + 0.1 * np.mean(left**2) + 1e-300)
