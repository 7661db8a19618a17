"""What rows share through their group or their time, and what is left without it."""

import numpy as np
from scipy import sparse

from cbsel.core.dtypes import Array
from cbsel.core.formulas import f_test
from cbsel.core.ranks import dense, means_by, rank_scores, stretches
from cbsel.table.table import Table

# Fewer rows than this to a date, and neighbouring dates are taken together.
ROWS_PER_PERIOD = 5
# Group means and period means overlap in an unbalanced panel, so they are removed in turns.
CENTRING_PASSES = 3
DIFFERENCE_P = 0.01


def periods(time: Array, rows: int = ROWS_PER_PERIOD) -> Array:
    """The dates, or where they are thin, runs of dates with about this many rows."""
    date = dense(time)
    return date if len(time) >= rows * (date.max() + 1) else stretches(time, max(2, len(time) // rows))


def differs_by(labels: Array, values: Array) -> bool:
    """Whether the means of the labels surely differ."""
    means = means_by(labels, values)[labels]
    between, within = labels.max(), len(labels) - labels.max() - 1
    return f_test(means.var(), between, (values - means).var(), within) < DIFFERENCE_P


def wanders(table: Table, values: Array) -> bool:
    """Whether a column follows the groups or the dates, and so has fewer independent values than rows."""
    scores = rank_scores(values)
    return any(differs_by(labels, scores) for labels in _levels(table))


def independent_values(table: Table, values: Array) -> int:
    """The count of the groups or periods that decide most of a column, or else of the rows."""
    scores = rank_scores(values)
    deciding = [by for by in _levels(table) if means_by(by, scores)[by].var() > scores.var() / 2]
    return min((int(by.max()) + 1 for by in deciding), default=len(values))


def within(table: Table, values: Array) -> Array:
    """Each column's departures from the means of its group and its period.

    Two unrelated random walks look alike in their levels, but not in these.
    """
    present = np.isfinite(values)
    left = np.where(present, values, 0).astype(np.float64)
    size = np.abs(left).max(axis=0)
    rows = np.arange(len(left))
    members = [sparse.csr_array((np.ones(len(rows)), (labels, rows))) for labels in _levels(table)]
    counts = [np.maximum(member @ present, 1) for member in members]
    for _ in range(CENTRING_PASSES if len(members) > 1 else 1):
        for member, count in zip(members, counts, strict=True):
            left -= present * (member.T @ (member @ left / count))
    # What rounding leaves of a column that is constant in a group would still tell the groups apart.
    return np.where(present, np.where(np.abs(left) > 1e-9 * size, left, 0), values).astype(values.dtype)


def _levels(table: Table) -> list[Array]:
    levels = [] if table.time is None else [periods(table.time)]
    return levels if table.group is None else [*levels, dense(table.group)]
