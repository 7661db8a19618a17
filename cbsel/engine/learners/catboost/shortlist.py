"""The columns that the scorer's trees need not search, in a table that is far wider than it is long."""

from collections.abc import Callable
from typing import Any

import numpy as np
from catboost import CatBoost

from cbsel.engine.learner import TrainingSet

SHORTEST_LIST = 500
# A few trees on all the columns find those that act only through others, which no test of one column sees.
PILOT_PARAMS = {"iterations": 15, "learning_rate": 0.2, "depth": 4, "random_strength": 0}


def ignored_columns(rows: TrainingSet, grow: Callable[[dict[str, Any]], CatBoost]) -> list[int]:
    """Their positions, by the training rows alone. `grow` trains with these parameters over the fit's own."""
    length, width = rows.design.values.shape
    # A model cannot use many more columns than it has rows. To leave out under half would not repay the pilot.
    count = max(SHORTEST_LIST, length)
    if width <= 2 * count:
        return []
    strongest = rows.design.strongest(rows.table.y.residuals(), rows.table.weight, count)
    shares = grow(PILOT_PARAMS).get_feature_importance(type="PredictionValuesChange", thread_count=1)
    unjudged = np.arange(len(rows.table.features), width)
    return np.setdiff1d(np.arange(width), [*strongest, *np.flatnonzero(shares > 0), *unjudged]).tolist()
