"""Whole numbers that name things, such as branches, and measure nothing."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from cbsel.stats.association import thinned
from cbsel.stats.explained import explained_row_by_row
from cbsel.table.dependence import independent_values
from cbsel.table.table import Table

# Trees can single out each of this many values, so their order does no harm.
FEW_VALUES = 10
# In standard errors: how surely the values must say more apart than merged with their neighbours.
APART_Z = 4
# And the least share of what they say that such merging must lose.
LOST_BY_MERGING = 0.4
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|cd|zip|type)|code)$|[a-z](Id|ID)$")


def codes_among(seen: Table, spared: Collection[str] = ()) -> list[str]:
    """The numeric features on whose value the target depends, though neighbouring values have nothing in common."""
    if seen.target is None:
        return []
    # A row's copies would explain it.
    sample = thinned(seen).without_copies()
    numeric = [
        name for name in seen.as_given().features if not seen.is_categorical(name) and name not in spared
    ]
    return seen.in_file_order(
        name for name in numeric if _looks_like_codes(sample, name) and _acts_as_codes(sample, name)
    )


def _looks_like_codes(table: Table, name: str) -> bool:
    values = table.values(name)
    values = values[np.isfinite(values)]
    if (values % 1).any():
        return False
    distinct = np.unique(values)
    if not FEW_VALUES < len(distinct) <= len(values) / 4 or distinct[0] < 0:
        return False
    # Counts, ages and scores are short, or leave few gaps. Sums of money are round.
    is_quantity = distinct[0] < 100 or np.median(np.diff(distinct)) < 3 or np.mean(distinct % 5 == 0) > 0.6
    return not is_quantity or bool(_CODE_NAME.search(name))


def _acts_as_codes(table: Table, name: str) -> bool:
    if table.group is not None:
        # An amount that is the same in all of a group's rows would pass for the group's name.
        table = table.take(np.unique(table.group, return_index=True)[1])
    if table.has_dates and independent_values(replace(table, group=None), table.values(name)) < len(table):
        # So would an index for the name of its date.
        return False
    table = table.take(np.flatnonzero(table.present(name)))
    if len(table) <= FEW_VALUES:
        return False
    distinct, rank = np.unique(table.values(name), return_inverse=True)
    explained = explained_row_by_row(table)
    apart, in_threes = (explained.by_values(codes, categorical=True) for codes in (rank, rank // 3))
    # Each row is judged by the others, so useless levels score -levels / rows, give or take this.
    standard_error = np.sqrt(2 * len(distinct)) / len(rank)
    chance = max(0, APART_Z * standard_error - len(distinct) / len(rank))
    return bool(apart - max(in_threes, 0) > max(chance + standard_error, LOST_BY_MERGING * apart))
