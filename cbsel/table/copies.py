"""Copied rows: telling them from rows that are alike by chance, and making each set one unit."""

from dataclasses import replace
from itertools import chain
from typing import Literal

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.findings import warn
from cbsel.core.roles import FOLD, WEIGHT
from cbsel.core.wording import counted
from cbsel.table.table import Table

RepeatedRows = Literal["auto", "together", "apart", "drop"]

# A repeat is a copy if independent columns would repeat that row fewer times than this.
CHANCE_REPEATS = 0.01
# A table has copies if it has this many times the unlikely repeats that chance would give it.
BEYOND_CHANCE = 5
# Copies under this share of every class can flatter no score.
HARMLESS_SHARE = 0.02
# Rows that are alike by chance differ in their targets: at least this share as often as any two rows do.
NATURAL_DISAGREEMENT = 0.1
# A table with more rows than this to each distinct one is a coarse table, not a copied one.
MOST_ROWS_PER_ORIGINAL = 20


def with_repeated_rows(table: Table, treatment: RepeatedRows) -> Table:
    """The table with its identical rows joined, left apart or dropped. The cases of a counted row are no copies."""
    _, first_case, row_of_case = np.unique(table.rows, return_index=True, return_inverse=True)
    rows = table if len(first_case) == len(table) else table.take(first_case)
    alike = alike_rows(rows)
    if alike.max() + 1 == len(rows):
        return table
    identical = alike if rows.target is None else _refined(alike, rows.target.values)
    label = identical if treatment in ("together", "drop") else _copies(rows, alike, identical)
    extra = len(rows) - len(np.unique(label))
    if not extra:
        return table
    found = f"Found {counted(extra, 'row')} repeating an earlier row exactly"
    if treatment == "apart":
        warn(
            "copied_rows",
            f"{found}, which makes scores and p-values too good.",
            "Set dataset.repeated_rows=together.",
        )
        return table
    if treatment == "drop":
        warn("copied_rows", f"{found}, and dropped those copies.")
        originals = np.unique(label, return_index=True)[1]
        return table.take(np.flatnonzero(np.isin(row_of_case, originals)))
    warn(
        "copied_rows",
        f"{found}. A row and its copies count as one in splits and shuffles; "
        "dataset.repeated_rows=drop removes the copies.",
    )
    if rows is not table:
        is_copied = (np.bincount(label)[label] > 1)[row_of_case]
        label = np.where(is_copied, label[row_of_case], label.max() + 1 + np.arange(len(table)))
    return replace(table, copies=label)


def alike_rows(table: Table) -> Array:
    """Equal labels for the rows that agree in every feature, and in every role but the weight and the fold."""
    label = np.zeros(len(table), dtype=np.int64)
    roles = [values for role, values in table.role_values().items() if role not in (WEIGHT, FOLD)]
    roles += table.target.role_values if table.target else []
    for values in chain(roles, map(table.values, table.inputs)):
        label = _refined(label, values)
        if label.max() + 1 == len(table):
            break
    return label


def _refined(label: Array, values: Array) -> Array:
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    return pd.factorize(label * (codes.max() + 1) + codes)[0]


def _copies(table: Table, alike: Array, identical: Array) -> Array:
    """`identical`, but with a label of its own for each row that may repeat by chance."""
    apart, rows = np.arange(len(table)), len(table)
    size = np.bincount(identical)[identical]
    expected = np.full(rows, np.log(rows))
    for name in table.inputs:
        codes = pd.factorize(table.values(name), use_na_sentinel=False)[0]
        expected += np.log((np.bincount(codes)[codes] - size + 0.1) / rows)
    unlikely = expected < np.log(CHANCE_REPEATS)
    copied = unlikely & (size > 1)
    target = table.target
    classes = target.values if target and target.is_classes else np.zeros(rows, dtype=int)
    share = np.bincount(classes, copied / size * (size - 1)) / np.maximum(np.bincount(classes), 1)
    if copied.sum() < BEYOND_CHANCE * (1 + np.exp(expected[unlikely]).sum()):
        return apart
    if share.max() < HARMLESS_SHARE or rows > MOST_ROWS_PER_ORIGINAL * (identical.max() + 1):
        return apart
    if target is not None:
        # Columns that depend on one another make a coarse row look unlikely, but they do not fix its target.
        # The rows of its other targets count too, though they may be too few to look unlikely themselves.
        doubted = np.isin(alike, alike[unlikely])
        disagreeing = 1 - _pairs(identical[doubted]) / _pairs(alike[doubted])
        by_chance = 1 - _pairs(pd.factorize(target.values)[0]) / (rows * (rows - 1))
        if disagreeing > NATURAL_DISAGREEMENT * by_chance:
            return apart
    return np.where(copied, identical, rows + apart)


def _pairs(label: Array) -> float:
    sizes = np.bincount(label).astype(float)
    return float(sizes @ (sizes - 1))
