"""Quick measures of how alike columns are, without a model."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from cbsel.core.dtypes import Array
from cbsel.table.table import Table

MOST_ROWS = 20_000
MOST_BINS = 64
# Every pair of columns meets in `closest`, so it reads fewer rows, and a batch of columns at a time.
MOST_PAIRED_ROWS = 4_000
COLUMNS_PER_BATCH, COLUMNS_PER_PRODUCT = 1_000, 100
# The cells in the table of one pair of categories, up to which their product is dense.
MOST_DENSE_CELLS = 150
# How often a column that is like no other may seem to be.
CHANCE_MATCH = 0.001
# Columns this alike are twins: a VIF of 5 between two columns is a correlation of 0.89.
TWIN_SIMILARITY = 0.85


def thinned(table: Table, most_rows: int = MOST_ROWS) -> Table:
    """Evenly spaced rows, enough to judge an association by."""
    return table.take(np.arange(0, len(table), -(-len(table) // most_rows)))


def near_duplicate_clusters(table: Table, features: Sequence[str], similarity: float) -> list[list[str]]:
    """Sets of features linked by a rank correlation, or for categories a match both ways, of `similarity`."""
    table = thinned(table)
    alike = pd.DataFrame(0.0, index=features, columns=features)
    numeric = [name for name in features if not table.is_categorical(name)]
    if len(numeric) > 1:
        ranks = pd.DataFrame({name: table.values(name) for name in numeric}).rank()
        alike.loc[numeric, numeric] = ranks.corr().abs().fillna(0)
    if categorical := [name for name in features if table.is_categorical(name)]:
        one_way = similarities(table, categorical, categorical)
        alike.loc[categorical, categorical] = np.minimum(one_way, one_way.T)
    _, cluster = sparse.csgraph.connected_components(alike.to_numpy() >= similarity - 1e-5, directed=False)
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
    least = max(least, np.tanh(-special.ndtri(CHANCE_MATCH / 2 / len(among)) / np.sqrt(max(1, rows - 3))))
    for start in range(0, len(features), COLUMNS_PER_BATCH):
        batch = features[start : start + COLUMNS_PER_BATCH]
        for name, row in zip(batch, similarities(table, batch, among).round(5), strict=True):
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
    places = np.flatnonzero(by_level | is_level.any())
    if not len(places):
        return alike.clip(0, 1)
    own, own_widths = _side_by_side(table, list(compress(features, is_level)))
    for batch in np.array_split(places, -(-len(places) // COLUMNS_PER_PRODUCT)):
        levels, widths = _side_by_side(table, [among[place] for place in batch])
        if (by_category := by_level[batch]).any() and ranks.size:
            explained = _summed((levels.T @ ranks) ** 2, widths)[by_category]
            alike[np.ix_(~is_level, batch[by_category])] = _beyond_chance(
                explained.T, widths[by_category], len(table)
            )
        if is_level.any():
            # (features, batch): one more than Pearson's φ².
            explained = _summed(
                _summed(_squared_products(levels, own, widths, own_widths), widths).T, own_widths
            )
            share = (explained - 1) / np.maximum(own_widths - 1, 1)[:, None]
            alike[np.ix_(is_level, batch)] = _beyond_chance(share, widths, len(table))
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


def _side_by_side(table: Table, features: Sequence[str]) -> tuple[sparse.csr_array, Array]:
    """The unit indicators of all these features, and how many each has."""
    blocks = [_unit_indicators(table, name) for name in features]
    stacked = sparse.hstack(blocks or [sparse.csr_array((len(table), 0))], format="csr")
    return stacked, np.array([block.shape[1] for block in blocks], dtype=int)


def _squared_products(first: Any, second: Any, first_widths: Array, second_widths: Array) -> Any:
    """A dense product is far quicker, unless the levels are so many that nearly all of it is zeros."""
    if first_widths.mean() * second_widths.mean() > MOST_DENSE_CELLS:
        return (first.T @ second).power(2)
    return (first.T.astype(np.float32).toarray() @ second.astype(np.float32).toarray()) ** 2


def _summed(values: Any, widths: Array) -> Array:
    """Over the rows that belong to each feature."""
    owner = np.repeat(np.arange(len(widths)), widths)
    sums = sparse.csr_array((np.ones(len(owner)), (owner, np.arange(len(owner))))) @ values
    return sums.toarray() if sparse.issparse(sums) else sums


def _beyond_chance(explained: Array, levels: Array, rows: int) -> Array:
    """The root of an adjusted R². Levels with under two rows each explain anything, so they count for nothing."""
    adjusted = 1 - (1 - explained) * (rows - 1) / np.maximum(rows - levels, 1)
    return np.sqrt(np.maximum(0, adjusted)) * (2 * levels <= rows)


def _levels(table: Table, feature: str) -> Array:
    values = table.values(feature)
    if table.is_categorical(feature):
        return np.unique(values, return_inverse=True)[1]
    ordered = np.sort(values[~np.isnan(values)])
    bins = min(MOST_BINS, max(2, len(values) // 5))
    # Ties share their lowest rank, so a column with few values keeps a bin for each.
    return np.where(np.isnan(values), bins, np.searchsorted(ordered, values) * bins // max(1, len(ordered)))
