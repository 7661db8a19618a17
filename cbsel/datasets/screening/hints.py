"""Hints about numbers that may not be quantities. Only the user can know."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.findings import warn
from cbsel.core.table import Column, Table
from cbsel.core.wording import listing
from cbsel.stats.association import explained_alone

FEWEST_SENTINEL_ROWS = 3
# With no more distinct values than this, gaps are usual, and trees can single out each value.
FEW_VALUES = 10

_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|cd|zip|type)|code)$|[a-z](Id|ID)$")
# A target is zero-inflated from this share of zeros, and heavy-tailed where
# 1% of the rows hold this share of its error.
MANY_ZEROS, HEAVY_TAIL, FEWEST_ROWS_FOR_A_TAIL = 0.4, 0.5, 200


def sentinel(values: Array) -> int | None:
    """A whole number, in several rows, that lies far outside all the other values."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 3:
        return None
    for end, rest in ((0, distinct[1:]), (-1, distinct[:-1])):
        value = distinct[end]
        if counts[end] < FEWEST_SENTINEL_ROWS or value % 1 or abs(value) < 9:
            continue
        nines = set(f"{abs(value):.0f}") == {"9"} and value != 9
        many = len(rest) > FEW_VALUES
        # Among few values, such as the prices 9, 49, 199 and 999, wide gaps are usual.
        far = np.abs(rest - value).min() > (2 if many else 8) * (rest[-1] - rest[0])
        if (far or value < 0 <= rest[0]) and (nines or many):
            return int(value)
    return None


def hint_at_sentinels(table: Table) -> None:
    holders = defaultdict(list)
    for name in table.in_file_order(table.features):
        if not table.is_categorical(name) and (value := sentinel(table.values(name))):
            holders[value].append(name)
    places = {value: [listing(names)] for value, names in holders.items()}
    if table.target and not table.target.is_classes and (value := sentinel(table.target.values)):
        places.setdefault(value, []).insert(0, "the target")
    for value, where in list(places.items())[:FEW_VALUES]:
        warn(
            "sentinel",
            f"{value} lies far from the other values of {' and of '.join(where)}.",
            f"If it means missing, set dataset.na_values=[{value}], which holds for every column.",
        )


def hint_at_codes(table: Table) -> None:
    names = [name for name in table.features if not table.is_categorical(name) and _acts_as_code(table, name)]
    if names:
        warn(
            "codes",
            f"The whole numbers in {listing(table.in_file_order(names))} say more about the target as "
            "labels than as amounts.",
            "If they are codes, list those columns in dataset.categorical.",
            features=names,
        )


def _acts_as_code(table: Table, name: str) -> bool:
    """Whether the target depends on the value, but neighbouring values have nothing in common."""
    values = table.values(name)
    present = np.isfinite(values)
    distinct = np.unique(values[present])
    if not FEW_VALUES < len(distinct) <= present.sum() / 4 or (distinct % 1).any() or distinct[0] < 0:
        return False
    # Counts, ages and scores are short, or leave few gaps.
    if (distinct[0] < 100 or np.median(np.diff(distinct)) < 3) and not _CODE_NAME.search(name):
        return False
    rank = np.searchsorted(distinct, values[present])
    rows = replace(table.take(np.flatnonzero(present)), rows=np.arange(len(rank)))
    apart, in_threes = (
        explained_alone(replace(rows, columns={name: Column(codes, True)}), name)
        for codes in (rank, rank // 3)
    )
    chance = 6 * np.sqrt(len(distinct)) / len(rank)
    return apart - max(in_threes, 0) > max(0.05, chance, 0.4 * apart)


def hint_at_objective(table: Table) -> None:
    """Under squared error, a few extreme rows decide which columns matter."""
    target = table.y
    if target.is_classes or target.objective.name != "auto" or len(table) < FEWEST_ROWS_FOR_A_TAIL:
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
