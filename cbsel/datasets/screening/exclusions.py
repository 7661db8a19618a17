"""The columns that cannot be features: constants and identifiers. The target plays no part."""

import re

import numpy as np

from cbsel.core.dtypes import Array, is_constant
from cbsel.table.table import MISSING_LEVEL, Column, Table

# Below this many rows, distinct values say little about what a column is.
FEWEST_IDENTIFIER_ROWS = 20
UNIQUE_SHARE = 0.95
EMPTY, CONSTANT = "Empty: no row has a value.", "Constant: every row has the same value."
IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|row|rownum|unnamed)([\W_]|$))|[a-z](Id|ID)$")


def reason_to_exclude(name: str, column: Column, table: Table) -> str | None:
    """Identifiers are judged on the whole file, and constants on the usable rows."""
    used = column.values if len(table) == len(column.values) else column.values[table.rows]
    if is_constant(used):
        empty = used[0] == MISSING_LEVEL if column.categorical else np.isnan(used[0])
        if is_constant(column.values):
            return EMPTY if empty else CONSTANT
        return f"{'Empty' if empty else 'Constant'} in the rows that {'have a target' if table.target else 'are used'}."
    values = column.values
    if len(values) < FEWEST_IDENTIFIER_ROWS:
        return None
    if column.categorical:
        present = np.count_nonzero(values != MISSING_LEVEL)
        if present >= len(values) / 2 and values.max() + 1 >= UNIQUE_SHARE * present:
            return "Identifier or free text: nearly every row has its own value. For text, set dataset.text."
    elif _is_counter(name, column, table):
        return "Identifier: it numbers the rows."
    return None


def _is_counter(name: str, column: Column, table: Table) -> bool:
    counted = _counted_rows(column, table)
    values = column.values[counted]
    head = values[:100]
    if not np.isfinite(head).all() or (head % 1).any() or len(np.unique(head)) < len(head):
        return False
    steps = np.diff(values)
    row_steps = 1 if table.file_rows is None else np.diff(table.file_rows[counted])
    if (steps == row_steps).all() or (steps == -row_steps).all() or (steps == 1).all():
        return True
    # A filtered or shuffled counter looks like a measurement, so its name has to agree.
    return bool(IDENTIFIER_NAME.search(name)) and len(np.unique(values)) == len(values)


def _counted_rows(column: Column, table: Table) -> Array | slice:
    """A row of units or of notes has no target, and no number either. Most tables have none, and need no copy."""
    if len(table) == len(column.values):
        return slice(None)
    counted = ~np.isnan(column.values)
    counted[table.rows] = True
    return counted
