"""Rows and groups that a second table shares with the first, which would flatter the scores on it."""

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.findings import warn
from cbsel.core.wording import counted
from cbsel.table.feature_map import TEXT
from cbsel.table.table import Table

# Shared rows count from this many standard errors above chance.
SHARED_Z = 4
_LARGEST_FLOAT32 = 1e38


def shared_rows(first: Table, second: Table) -> Array:
    """Which of the second table's rows the first has too. None, unless there are more than chance explains."""
    # A text has another score among the rows that taught it.
    second = second.with_features(set(second.features) - set(first.feature_map.of_kind(TEXT)))
    first = first.without_copies().with_features(second.features)
    first_hashes = _row_hashes(first)
    is_shared = np.isin(_row_hashes(second), first_hashes)
    # A new row matches some first row about as often as a first row matches another.
    by_chance = pd.Series(first_hashes).duplicated(keep=False).mean()
    # Matches within the first table come in pairs, which doubles the variance of their share.
    standard_error = np.sqrt(by_chance * (1 - by_chance) * (1 / len(second) + 2 / len(first)))
    return is_shared & (is_shared.mean() > by_chance + SHARED_Z * standard_error)


def shared_groups(first: Table, second: Table, name: str) -> int:
    if first.group is None or second.group is None:
        return 0
    if shared := len(np.intersect1d(first.group, second.group)):
        warn(
            "shared_groups",
            f"{name} shares {counted(shared, 'group')} with the first table, so the scores are too good for new "
            "groups.",
            "Remove their rows, unless the model is meant for known ones.",
        )
    return shared


def _row_hashes(table: Table) -> Array:
    hashes = np.zeros(len(table), dtype=np.uint64)
    for feature in table.features:
        values = table.values(feature) - table.columns[feature].origin
        # In single precision, as a file may store fewer digits. Adding 0 makes -0.0 the same as 0.0.
        single = np.clip(values, -_LARGEST_FLOAT32, _LARGEST_FLOAT32).astype(np.float32) + 0
        bits = np.nan_to_num(single, nan=np.inf).view(np.uint32)
        hashes = pd.util.hash_array(hashes + bits)
    return hashes
