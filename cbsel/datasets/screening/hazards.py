"""The check before fitting: which columns cannot be features, and what deserves a warning."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from cbsel.core.copies import with_repeated_rows
from cbsel.core.encoding import is_constant, warn_of_mostly_missing
from cbsel.core.errors import warn
from cbsel.core.table import MISSING_LEVEL, Column, Table
from cbsel.core.wording import counted, listing
from cbsel.datasets.files.layout import TOTAL_LABEL
from cbsel.datasets.screening.hints import hint_at_codes, hint_at_objective, hint_at_sentinels, sentinel
from cbsel.stats.association import explained_alone, thinned

# Below this many rows, distinct values say little about what a column is.
FEWEST_IDENTIFIER_ROWS = 20
UNIQUE_SHARE = 0.95
GIVEAWAY_SHARE = 0.85

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|index|key|row|rownum|unnamed)([\W_]|$))|[a-z](Id|ID)$")


def reason_to_exclude(name: str, column: Column, table: Table) -> str | None:
    """Identifiers are judged on the whole file, and constants on the usable rows."""
    used = column.values if len(table) == len(column.values) else column.values[table.rows]
    if is_constant(used):
        empty = used[0] == MISSING_LEVEL if column.categorical else np.isnan(used[0])
        return "Empty: no row has a value." if empty else "Constant: every row has the same value."
    values = column.values
    if len(values) < FEWEST_IDENTIFIER_ROWS:
        return None
    if column.categorical:
        present = np.count_nonzero(values != MISSING_LEVEL)
        if present >= len(values) / 2 and values.max() + 1 >= UNIQUE_SHARE * present:
            return "Identifier or free text: nearly every row has its own value."
    elif _is_counter(name, column):
        return "Identifier: it numbers the rows."
    return None


def totals_row(columns: Mapping[str, pd.Series], numeric: Collection[str]) -> int | None:
    """The last or first row's position, if it holds the sums of the others."""
    arrays = [columns[name].to_numpy() for name in numeric]
    for end in (-1, 0):
        given = [values for values in arrays if np.isfinite(values[end]) and values[end]]
        sums = sum(
            abs(values.sum(where=np.isfinite(values)) / values[end] - 2) < 1e-3
            and np.count_nonzero(np.abs(values) > 0) > 3
            and np.count_nonzero(np.abs(values) >= abs(values[end])) == 1
            for values in given
        )
        if sums >= max(2, len(given) / 3) or (
            sums and any(TOTAL_LABEL.match(str(cells.iloc[end])) for cells in columns.values())
        ):
            return end % len(given[0])
    return None


def screened(table: Table, folds: int = 5) -> Table:
    """For columns that a Python caller hands to a selector: what a file's reader would exclude is a warning."""
    reasons = {name: reason_to_exclude(name, table.columns[name], table) for name in table.features}
    for reason in dict.fromkeys(filter(None, reasons.values())):
        if names := [name for name in table.columns if reasons[name] == reason and name not in table.keep]:
            warn(f"Consider dropping {listing(names)}. {reason}")
    table = with_repeated_rows(table, "auto")
    warn_of_hazards(table.with_features(n for n in table.features if not reasons[n]), folds)
    return table


def warn_of_hazards(table: Table, folds: int) -> None:
    warn_of_mostly_missing(table)
    sample = thinned(table)
    _warn_of_duplicates(table, sample)
    hint_at_sentinels(sample)
    if table.weight is not None and (share := table.weight.max() / table.weight.sum()) > 0.5:
        row = table.rows[table.weight.argmax()] + 1
        warn(
            f"Data row {row:,} holds {share:.0%} of the weight, so the others hardly count. Check or cap the weights."
        )
    if table.target is None:
        return
    hint_at_objective(sample)
    # A row's copies would explain it.
    sample = sample.without_copies()
    if not table.target.is_classes and (value := sentinel(thinned(table).y.values)):
        # Rows that share a sentinel make every column look like a leak.
        sample = sample.take(np.flatnonzero(sample.y.values != value))
    hint_at_codes(sample)
    if table.target.is_classes:
        counts = np.bincount(table.target.values)
        if rare := [
            label for label, count in zip(table.target.classes, counts, strict=True) if count < folds
        ]:
            warn(
                f"Classes with fewer rows than the {counted(folds, 'fold')}, so scores are unsteady: {listing(rare)}."
            )
    if sample.group is not None and pd.Series(sample.y.values).groupby(sample.group).nunique().max() == 1:
        # Any column that tells the groups apart would explain a target that is constant in each.
        sample = sample.take(np.unique(sample.group, return_index=True)[1])
    if len(sample) >= FEWEST_IDENTIFIER_ROWS:
        for name in table.features:
            if (share := explained_alone(sample, name)) >= GIVEAWAY_SHARE:
                warn(
                    f"{name!r} alone explains {share:.0%} of the target, which may be a leak. If it is not known "
                    "at prediction time, list it in dataset.drop."
                )


def _warn_of_duplicates(table: Table, sample: Table) -> None:
    first_like: dict[str, str] = {}
    pairs = []
    for name in table.in_file_order(table.features):
        first = first_like.setdefault(sample.column_digest(name), name)
        if first != name and table.column_digest(first) == table.column_digest(name):
            pairs.append(f"{name} = {first}")
    if pairs:
        warn(f"Exact duplicates: {listing(pairs)}.")


def _is_counter(name: str, column: Column) -> bool:
    values = column.values
    head = values[:100]
    if not np.isfinite(head).all() or (head % 1).any() or len(np.unique(head)) < len(head):
        return False
    steps = np.diff(values)
    if (steps == 1).all() or (steps == -1).all():
        return True
    # A filtered or shuffled counter looks like a measurement, so its name has to agree.
    return bool(_IDENTIFIER_NAME.search(name)) and len(np.unique(values)) == len(values)
