"""Whole numbers, such as -999, that may stand for a missing value."""

from collections import defaultdict

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.table import Table
from cbsel.core.wording import counted, listing
from cbsel.datasets.options import DatasetOptions

FEWEST_ROWS = 3
# With no more distinct values than this, gaps are usual, and trees can single out each value.
FEW_VALUES = 10
# Codes come in sets, such as -997, -998 and -999.
MOST_CODES = 3


def sentinels(values: Array) -> list[int]:
    """The whole numbers at either end that lie far outside all the other values."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    places = np.arange(len(distinct))
    splits = [(low, size - low) for size in range(1, MOST_CODES + 1) for low in range(size + 1)]
    for low, high in splits:
        is_end = (places < low) | (places >= len(distinct) - high)
        if (~is_end).sum() >= 2 and _stand_apart(distinct[is_end], counts[is_end], distinct[~is_end]):
            return distinct[is_end].astype(int).tolist()
    return []


def _stand_apart(codes: Array, counts: Array, rest: Array) -> bool:
    if (codes % 1).any() or (np.abs(codes) < 9).any():
        return False
    digits = [f"{abs(code):.0f}" for code in codes]
    nines = max(
        (len(text) for text, code in zip(digits, codes, strict=True) if set(text) == {"9"} and code != 9),
        default=0,
    )
    # One row of 999 is no chance. Several outliers are a set of codes only if one is all nines.
    if (counts.sum() < FEWEST_ROWS and nines < 3) or (len(codes) > 1 and not nines):
        return False
    many = len(rest) > FEW_VALUES
    # Among few values, such as the prices 9, 49, 199 and 999, wide gaps are usual.
    is_far = np.maximum(rest[0] - codes, codes - rest[-1]) > (2 if many else 8) * (rest[-1] - rest[0])
    is_lone_negative = (codes < 0) & (rest[0] >= 0)
    return bool((is_far | is_lone_negative).all() and (nines or many))


def hint_at_sentinels(table: Table) -> None:
    holders = defaultdict(list)
    for name in table.in_file_order(table.features):
        if not table.is_categorical(name) and (codes := sentinels(table.values(name))):
            holders[",".join(map(str, codes))].append(name)
    for text, names in list(holders.items())[:FEW_VALUES]:
        warn(
            "sentinel",
            f"{text} lies far from the other values of {listing(names)}.",
            f"If it means missing, set 'dataset.na_values={{{names[0]}:[{text}]}}', or dataset.na_values=[{text}] for "
            "every column.",
            features=names,
        )


def sentinels_in_target(table: Table) -> tuple[list[int], Array]:
    """And which rows hold one. Classes count too, if they are numbers."""
    values = table.y.values
    if table.y.is_classes:
        values = pd.to_numeric(np.array(table.y.classes), errors="coerce")[values].astype(float)
    codes = sentinels(values)
    return codes, np.isin(values, codes)


def refuse_sentinel_in_target(table: Table, options: DatasetOptions) -> None:
    """Such a value decides the whole selection: it keeps whatever says where the target is missing."""
    if table.target is None or options.target in options.trusted:
        return
    codes, rows = sentinels_in_target(table)
    if codes:
        text, name = ",".join(map(str, codes)), options.target
        raise InputError(
            f"The target {name!r} is {text} in {counted(int(rows.sum()), 'row')}, far from its other values. If that "
            f"means missing, set 'dataset.na_values={{{name}:[{text}]}}'. If it is real, set "
            f"'dataset.trusted=[{name}]'."
        )
