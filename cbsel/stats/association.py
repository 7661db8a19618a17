"""Quick measures of how alike columns are, without a model."""

from collections.abc import Sequence
from itertools import combinations, compress

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from cbsel.core.dtypes import Array
from cbsel.core.table import Table

MOST_ROWS = 20_000
MOST_BINS = 64
# Every pair of columns meets in `closest`, so it reads fewer rows, and a batch of columns at a time.
MOST_PAIRED_ROWS = 4_000
COLUMNS_PER_BATCH = 1_000
# How often a column that is like no other may seem to be.
CHANCE_MATCH = 0.001
# Columns this alike are twins: a VIF of 5 between two columns is a correlation of 0.89.
TWIN_SIMILARITY = 0.85
CURVE_KNOTS = 8


def thinned(table: Table, most_rows: int = MOST_ROWS) -> Table:
    """Evenly spaced rows, enough to judge an association by."""
    return table.take(np.arange(0, len(table), -(-len(table) // most_rows)))


def explained_alone(table: Table, feature: str) -> float:
    """The share of the target's variance that one feature explains, each row judged by the other rows."""
    target, level = table.y, _levels(table, feature)
    rows = np.bincount(level)[:, None]
    # Each level's sum and sum of squares of the centred target, with a column for each class.
    if target.is_classes:
        width = len(target.classes)
        counts = np.bincount(level * width + target.values, minlength=len(rows) * width).reshape(-1, width)
        share = counts.sum(axis=0) / len(level)
        sums, squares = counts - rows * share, counts * (1 - 2 * share) + rows * share**2
    else:
        y = target.values - target.values.mean()
        sums, squares = np.bincount(level, y)[:, None], np.bincount(level, y**2)[:, None]
    # A row's error is y - (sum - y) / others.
    step = 1 / np.maximum(rows - 1, 1)
    unexplained = (1 + step) ** 2 * squares + (rows * step - 2 * (1 + step)) * step * sums**2
    return float(1 - unexplained.sum() / squares.sum()) if squares.any() else 0.0


def smoothly_explained(table: Table, feature: str) -> float:
    """Like `explained_alone`, from a broken line through the ranks: the luck of bins would hide a twin's lead."""
    if table.is_categorical(feature):
        return explained_alone(table, feature)
    target, rank = table.y, pd.Series(table.values(feature)).rank(pct=True).to_numpy()
    y = np.eye(len(target.classes))[target.values] if target.is_classes else target.values[:, None]
    tents = np.maximum(0, 1 - np.abs(rank[:, None] * CURVE_KNOTS - np.arange(CURVE_KNOTS + 1)))
    root = np.sqrt(np.ones(len(table)) if table.weight is None else table.weight)[:, None]
    basis = np.column_stack([np.nan_to_num(tents), np.isnan(rank)]) * root
    y = (y - np.average(y, axis=0, weights=root[:, 0] ** 2)) * root
    return (
        float(np.sum((basis @ np.linalg.lstsq(basis, y, rcond=None)[0]) ** 2) / np.sum(y**2))
        if y.any()
        else 0.0
    )


def near_duplicate_clusters(table: Table, features: Sequence[str], similarity: float) -> list[list[str]]:
    """Sets of features linked by a rank correlation, or for categories a Cramér's V, of `similarity`."""
    table = thinned(table)
    alike = pd.DataFrame(0.0, index=features, columns=features)
    numeric = [name for name in features if not table.is_categorical(name)]
    if len(numeric) > 1:
        ranks = pd.DataFrame({name: table.values(name) for name in numeric}).rank()
        alike.loc[numeric, numeric] = ranks.corr().abs().fillna(0)
    for first, second in combinations([name for name in features if table.is_categorical(name)], 2):
        alike.loc[first, second] = _cramers_v(_levels(table, first), _levels(table, second))
    _, cluster = connected_components(alike.to_numpy() >= similarity - 1e-12, directed=False)
    groups = [alike.index[cluster == label].tolist() for label in np.unique(cluster)]
    return [group for group in groups if len(group) > 1]


def closest(
    table: Table, features: Sequence[str], among: Sequence[str], least: float
) -> dict[str, tuple[str, float]]:
    """For each feature, the one of `among` that says most about it and their similarity, from 0 to 1.

    Between numbers that is the size of the rank correlation. With a category, it is the root of the share
    of the feature's variation that the other's levels explain. Matches under `least`, or within chance,
    are left out.
    """
    if not features or not among:
        return {}
    rows, among, found = len(thinned(table, MOST_PAIRED_ROWS)), sorted(among), {}
    least = max(least, np.tanh(stats.norm.isf(CHANCE_MATCH / 2 / len(among)) / np.sqrt(max(1, rows - 3))))
    for start in range(0, len(features), COLUMNS_PER_BATCH):
        batch = features[start : start + COLUMNS_PER_BATCH]
        for name, row in zip(batch, similarities(table, batch, among).round(6), strict=True):
            if row.max() >= least:
                found[name] = among[row.argmax()], float(row.max())
    return found


def similarities(table: Table, features: Sequence[str], among: Sequence[str]) -> Array:
    """A row for each feature, and a column for each of `among`. `closest` says what is measured."""
    table = thinned(table, MOST_PAIRED_ROWS)
    is_level = np.array([table.is_categorical(name) for name in features])
    by_level = np.array([table.is_categorical(name) for name in among])
    ranks = _unit_ranks(table, list(compress(features, ~is_level)))
    alike = np.zeros((len(features), len(among)))
    alike[np.ix_(~is_level, ~by_level)] = np.abs(
        ranks.T @ _unit_ranks(table, list(compress(among, ~by_level)))
    )
    categories = [_unit_indicators(table, name) for name in compress(features, is_level)]
    widths = np.array([category.shape[1] for category in categories], dtype=int)
    stacked = sparse.hstack(categories, format="csr") if categories else None
    for place in np.flatnonzero(by_level | is_level.any()).tolist():
        levels = _unit_indicators(table, among[place]).T
        if by_level[place]:
            alike[~is_level, place] = _beyond_chance(((levels @ ranks) ** 2).sum(axis=0), *levels.shape)
        if stacked is not None:
            explained = np.add.reduceat((levels @ stacked).power(2).sum(axis=0), np.cumsum(widths) - widths)
            alike[is_level, place] = _beyond_chance(
                (explained - 1) / np.maximum(widths - 1, 1), *levels.shape
            )
    return alike.clip(0, 1)


def _unit_ranks(table: Table, features: Sequence[str]) -> Array:
    """Centred ranks in columns of length 1, so that products are correlations. A missing value is central."""
    values = np.array([table.values(name) for name in features], dtype=float).reshape(-1, len(table))
    ranks = pd.DataFrame(values.T).rank()
    centred = np.nan_to_num((ranks - ranks.mean()).to_numpy(dtype=float))
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)


def _unit_indicators(table: Table, feature: str) -> sparse.csr_array:
    """A column of length 1 for each level."""
    _, level, counts = np.unique(_levels(table, feature), return_inverse=True, return_counts=True)
    return sparse.csr_array((counts[level] ** -0.5, (np.arange(len(level)), level)))


def _beyond_chance(explained: Array, levels: int, rows: int) -> Array:
    """The root of an adjusted R². Levels with under two rows each explain anything, so they count for nothing."""
    if 2 * levels > rows:
        return np.zeros(len(explained))
    return np.sqrt(np.maximum(0, 1 - (1 - explained) * (rows - 1) / (rows - levels)))


def _levels(table: Table, feature: str) -> Array:
    values = table.values(feature)
    if table.is_categorical(feature):
        return np.unique(values, return_inverse=True)[1]
    ordered = np.sort(values[~np.isnan(values)])
    bins = min(MOST_BINS, max(2, len(values) // 5))
    # Ties share their lowest rank, so a column with few values keeps a bin for each.
    return np.where(np.isnan(values), bins, np.searchsorted(ordered, values) * bins // max(1, len(ordered)))


def _cramers_v(first: Array, second: Array) -> float:
    """Scaled by the larger number of levels, so that only a two-way match reaches 1."""
    pairs, counts = np.unique(np.column_stack([first, second]), axis=0, return_counts=True)
    phi_squared = np.sum(counts**2 / (np.bincount(first)[pairs[:, 0]] * np.bincount(second)[pairs[:, 1]])) - 1
    return float(np.sqrt(max(0.0, phi_squared) / max(1, first.max(), second.max())))
