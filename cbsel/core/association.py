"""Quick measures of how alike columns are, without a model."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from cbsel.core.table import Array, Table

MOST_ROWS = 20_000
MOST_BINS = 64


def thinned(table: Table) -> Table:
    """Evenly spaced rows, enough to judge an association by."""
    return table.take(np.arange(0, len(table), -(-len(table) // MOST_ROWS)))


def explained_alone(table: Table, feature: str) -> float:
    """The share of the target's variance that one feature explains, each row judged by the other rows."""
    target = table.y
    y = np.eye(len(target.classes))[target.values] if target.is_classes else target.values[:, None]
    y = y - y.mean(axis=0)
    level = _levels(table, feature)
    others = np.maximum(np.bincount(level)[level] - 1, 1)
    unexplained = sum(
        np.sum((column - (np.bincount(level, column)[level] - column) / others) ** 2) for column in y.T
    )
    return float(1 - unexplained / np.sum(y**2)) if y.any() else 0.0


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
