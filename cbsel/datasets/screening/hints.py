"""Hints at a key that may suit the table better. Only the user can know."""

import numpy as np

from cbsel.core.findings import warn
from cbsel.table.table import Table

# A target is zero-inflated from this share of zeros, and heavy-tailed where
# 1% of the rows hold this share of its error.
MANY_ZEROS, HEAVY_TAIL, FEWEST_ROWS_FOR_A_TAIL = 0.4, 0.5, 200
# Weights that undo a sampling take a few values, and counts take many.
FEWEST_COUNTS = 10


def hint_at_counts(table: Table) -> None:
    weight = table.weight
    if weight is not None and not (weight % 1).any() and len(np.unique(weight)) >= FEWEST_COUNTS:
        warn(
            "weights",
            "The weights are whole numbers, but a weight is never a count: each row is one case to every test.",
            "If a row stands for that many cases, give the column as dataset.count.",
        )


def hint_at_objective(table: Table) -> None:
    """Under squared error, a few extreme rows decide which columns matter."""
    target = table.y
    if target.task != "regression" or target.choice.name != "auto" or len(table) < FEWEST_ROWS_FOR_A_TAIL:
        return
    squares = np.sort((target.values - np.median(target.values)) ** 2)
    tail = squares[-len(squares) // 100 :].sum() / (squares.sum() or 1)
    lowest, zeros = target.values.min(), np.mean(target.values == 0)
    if lowest == 0 and zeros >= MANY_ZEROS:
        suited = "poisson" if target.values.max() < 100 and not (target.values % 1).any() else "tweedie"
        warn(
            "objective",
            f"The target is zero in {zeros:.0%} of the rows, which squared error suits badly.",
            f"Try dataset.objective={suited}.",
        )
    elif tail >= HEAVY_TAIL:
        suited = "mae" if lowest < 0 else "log_rmse or dataset.objective=mae"
        warn(
            "objective",
            f"The target has a heavy tail: 1% of the rows hold {tail:.0%} of its squared error, and so "
            "decide the selection.",
            f"Try dataset.objective={suited}.",
        )
