"""Rows and groups that another table shares with a run's own, which would flatter the scores on it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.findings import warn
from cbsel.core.wording import counted
from cbsel.datasets.schema.schema import Schema
from cbsel.table.feature_map import TEXT
from cbsel.table.table import Table

# Shared rows count from this many standard errors above chance.
SHARED_Z = 4
DIGEST = np.dtype("<u4")
_LARGEST_FLOAT32 = 1e38


@dataclass(frozen=True)
class RowDigests:
    """Of each distinct row's values in some features."""

    features: list[str]
    # Sorted, so that no row can be followed from one set of features to another.
    digests: bytes
    # How often a new row would match one.
    by_chance: float


def row_digests(table: Table, schema: Schema, kept: Collection[str] = ()) -> list[RowDigests]:
    """Of all the features. Another table may lack some, so there are digests of any `kept`, and of two halves, too."""
    # A text has another score among the rows that taught it.
    names = sorted(set(table.inputs) - set(table.feature_map.of_kind(TEXT)))
    parts = [[name for name in names if name in kept], names[::2], names[1::2]] if kept else []
    # A single column's digests would give its values away.
    sets = dict.fromkeys(tuple(own) for own in (names, *parts) if len(own) > 1 or own == names)
    found = []
    for features in filter(None, sets):
        digests = _digests(table.without_copies(), schema, features)
        # A new row matches some first row about as often as a first row matches another.
        by_chance = pd.Series(digests).duplicated(keep=False).mean() + len(digests) / 2**32
        found.append(RowDigests(list(features), np.sort(digests).tobytes(), min(1.0, float(by_chance))))
    return found


def shared_rows(first: Sequence[RowDigests], second: Table, schema: Schema) -> Array:
    """Which of the second table's rows the first has too. None, unless there are more than chance explains."""
    usable = [own for own in first if set(own.features) <= second.columns.keys()]
    if not usable:
        return np.zeros(len(second), dtype=bool)
    is_shared = np.logical_and.reduce(
        [
            np.isin(_digests(second, schema, own.features), np.frombuffer(own.digests, DIGEST))
            for own in usable
        ]
    )
    by_chance, rows = min(own.by_chance for own in usable), len(usable[0].digests) / DIGEST.itemsize
    # Matches within the first table come in pairs, which doubles the variance of their share.
    standard_error = np.sqrt(by_chance * (1 - by_chance) * (1 / len(second) + 2 / rows))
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


def _digests(table: Table, schema: Schema, features: Sequence[str]) -> Array:
    """Runs store these, so they rest on the names of levels, whose codes differ from run to run."""
    hashes = np.zeros(len(table), dtype=np.uint64)
    for feature in features:
        values = table.values(feature)
        if table.is_categorical(feature):
            # Then one for any level that the schema lacks, and one for missing.
            of_levels = np.array(
                [*(crc32(level.encode()) for level in schema.levels(feature)), 1, 0], dtype=np.uint32
            )
            bits = of_levels[np.minimum(values, len(of_levels) - 2)]
        else:
            # In single precision, as a file may store fewer digits. Adding 0 makes -0.0 the same as 0.0.
            single = np.clip(values, -_LARGEST_FLOAT32, _LARGEST_FLOAT32).astype(np.float32) + 0
            bits = np.nan_to_num(single, nan=np.inf).view(np.uint32)
        hashes = pd.util.hash_array(hashes + bits)
    return hashes.astype(DIGEST)
