"""Exact signs: a column that is the target in another form, a band of it, or one of several measures of it."""

from collections.abc import Sequence

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.ranks import dense, normal_scores, rank_polynomials, rank_scores
from cbsel.leaks.regions import MOST_SLIPS, crossed
from cbsel.table.table import Table

# With more values than this, a column is a scale or names things, and is no recoding of a few classes.
MOST_VALUES = 10
# The mean distance between a row's two ranks, on a scale of 0 to 1, that rounding may cause.
SAME_RANKS = 0.002
# The errors of separate measures correlate less than this.
UNRELATED = 0.15
# The errors of two honest causes may seem unrelated too, as those of a house's size and its quality do.
FEWEST_MEASURES = 3


def is_the_target(table: Table, feature: str) -> bool:
    values, target = table.values(feature), table.y.values
    if table.y.is_classes:
        cells = dense(values) if table.is_categorical(feature) else _ranges(values, target)
        return cells.max() < MOST_VALUES * len(table.y.classes) and _fix_the_labels(cells, target)
    is_filled = table.present(feature)
    if table.is_categorical(feature) or 2 * is_filled.sum() < len(table) or not np.ptp(target[is_filled]):
        return False
    own, of_target = rank_scores(values[is_filled]), rank_scores(target[is_filled])
    return bool(min(np.abs(own - of_target).mean(), np.abs(own + of_target - 1).mean()) <= SAME_RANKS)


def is_a_band_of_the_target(table: Table, feature: str) -> bool:
    """As "expensive" is of a price. Of a column with many values, only the blanks can be."""
    if table.y.is_classes:
        return False
    if (labels := dense(table.values(feature))).max() >= MOST_VALUES:
        labels = dense(table.present(feature))
    return bool(labels.any()) and _fix_the_labels(_ranges(table.y.values, labels), labels)


def second_measures(table: Table, strong: Sequence[str]) -> list[str]:
    """Of numbers that each explain most of a number, those that have nothing else in common.

    Causes cannot each explain most of it unless they go together, and then most still do at any one value of it.
    """
    names = [name for name in strong if not table.is_categorical(name) and table.present(name).all()]
    if table.y.is_classes or len(names) < FEWEST_MEASURES:
        return []
    target = table.y.values
    curve = np.column_stack(
        [np.ones(len(table)), target / target.std(), rank_polynomials(target, MOST_VALUES)]
    )
    scores = np.column_stack([normal_scores(table.values(name)) for name in names])
    errors = scores - curve @ np.linalg.lstsq(curve, scores)[0]
    closest = np.abs(np.corrcoef(errors.T) - np.eye(len(names))).max(axis=1)
    found = [name for name, correlation in zip(names, closest, strict=True) if correlation < UNRELATED]
    return found if len(found) >= FEWEST_MEASURES else []


def _fix_the_labels(cells: Array, labels: Array) -> bool:
    """But for a slip or two."""
    counts = crossed(cells, labels)
    slips = len(labels) - counts.max(axis=1).sum()
    return bool(slips <= MOST_SLIPS * (len(labels) - counts.sum(axis=0).max()))


def _ranges(values: Array, labels: Array) -> Array:
    """A few values are each a range. Many are cut where the labels, in their order, would meet."""
    if (place := dense(values)).max() < MOST_VALUES:
        return place
    is_filled = ~np.isnan(values)
    filled, own = values[is_filled], labels[is_filled]
    in_order = sorted(np.unique(own), key=lambda label: np.median(filled[own == label]))
    edges = np.sort(filled)[np.cumsum(np.bincount(own)[in_order])[:-1] - 1]
    return np.where(is_filled, np.searchsorted(edges, values), len(edges) + 1)
