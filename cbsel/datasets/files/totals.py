"""Rows that sum up the others, and are no cases: totals, subtotals, means and the like."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, kind_of
from cbsel.core.findings import warn
from cbsel.core.wording import counted
from cbsel.datasets.parsed import Parsed

# Notes and summaries are looked for in this many rows at either end.
MOST_NOTES = 5
SUMMARY_LABEL = re.compile(
    r"(?i)(grand )?(totals?|sum)\b|(mean|average|avg|median|min(imum)?|max(imum)?|count|std|sd)\W*$"
)
_TOTAL = re.compile(r"(?i)\b((sub-?)?totals?|sum)\b")
# Summaries are often rounded.
ROUNDING = 0.002


def without_totals(parsed: dict[str, Parsed]) -> dict[str, Parsed]:
    numbers = [column.values.to_numpy() for column in parsed.values() if column.kind == "numeric"]
    texts = [column.values for column in parsed.values() if column.kind in ("categorical", "date")]
    if not numbers or len(numbers[0]) < 4:
        return parsed
    rows = sorted({*_subtotals(numbers, texts), *(_summaries(numbers, texts) or _bare_total(numbers, texts))})
    if not rows:
        return parsed
    first = next(iter(parsed.values())).values.index[rows[0]]
    which = "" if len(rows) == 1 else f" and {counted(len(rows) - 1, 'later row')}"
    warn("layout", f"Skipped data row {first:,}{which}, as totals or other summaries of the others.")
    others = np.delete(np.arange(len(numbers[0])), rows)
    return {name: column.take(others) for name, column in parsed.items()}


def without_named_summaries(sample: pd.DataFrame) -> pd.DataFrame:
    """A sample cannot prove a sum, and does not miss a row. So at either end, the name of a statistic is enough."""
    texts = [cells for _, cells in sample.items() if kind_of(cells) != "numeric"]
    ends = {0, *range(max(0, len(sample) - MOST_NOTES), len(sample))}
    named = [row for row in ends if any(_is_lone_label(cells, row) for cells in texts)]
    return sample.drop(index=sample.index[named]) if named else sample


def _summaries(numbers: Sequence[Array], texts: Sequence[pd.Series]) -> list[int]:
    """The rows at the end or the start that are named after a statistic, if one is the sum or the mean of the rest."""
    count = len(numbers[0])
    for ends in (range(count - 1, -1, -1), range(count)):
        named: list[int] = []
        for row in ends[: min(MOST_NOTES, count - 3)]:
            if not any(_is_lone_label(cells, row) for cells in texts):
                break
            named.append(row)
        if not named:
            continue
        rest = [np.delete(values, named) for values in numbers]
        sums = np.array([np.nansum(values) for values in rest])
        means = sums / np.maximum([np.count_nonzero(~np.isnan(values)) for values in rest], 1)
        # Among subtotals, each case is counted twice.
        if any(_agrees(numbers, row, expected) for row in named for expected in (sums, sums / 2, means)):
            return named
    return []


def _subtotals(numbers: Sequence[Array], texts: Sequence[pd.Series]) -> Iterator[int]:
    """The rows that the first column of text calls a total, and that sum those since the last such row."""
    for cells in texts[:1]:
        codes, labels = pd.factorize(cells)
        is_total = pd.Series(labels, dtype=object).map(str).str.count(_TOTAL).to_numpy() > 0
        marked = np.flatnonzero(np.append(is_total, False)[codes])
        # A level of that name, such as Total loss, would mark many rows.
        if len(marked) > len(cells) / 3:
            return
        starts = np.append(0, marked[:-1] + 1)
        # One row and its total are too easily alike by chance.
        sections = [
            (start, row) for start, row in zip(starts, marked.tolist(), strict=False) if row - start > 1
        ]
        found = [
            _agrees(numbers, row, np.array([np.nansum(values[start:row]) for values in numbers]))
            for start, row in sections[:MOST_NOTES]
        ]
        if len(found) > 1 and all(found):
            yield from marked.tolist()


def _bare_total(numbers: Sequence[Array], texts: Sequence[pd.Series]) -> list[int]:
    """The last or the first row, if it holds the sums of the others. With a label, one column is proof enough."""
    for end in (len(numbers[0]) - 1, 0):
        given = [values for values in numbers if np.isfinite(values[end]) and values[end]]
        sums = sum(
            abs(values.sum(where=np.isfinite(values)) / values[end] - 2) < 1e-3
            and np.count_nonzero(np.abs(values) > 0) > 3
            and np.count_nonzero(np.abs(values) >= abs(values[end])) == 1
            for values in given
        )
        is_labelled = any(SUMMARY_LABEL.match(str(cells.iloc[end])) for cells in texts)
        if sums >= max(2, len(given) / 3) or (sums and is_labelled):
            return [end]
    return []


def _is_lone_label(cells: pd.Series, row: int) -> bool:
    """A level of that name, such as Average, is in other rows too."""
    label = cells.iloc[row]
    return bool(SUMMARY_LABEL.match(str(label))) and (cells == label).sum() == 1


def _agrees(numbers: Sequence[Array], row: int, expected: Array) -> bool:
    """Whether a third of the numbers that the row has are the expected ones, as far as their digits go."""
    given = np.array([values[row] for values in numbers])
    is_filled = np.isfinite(given) & (given != 0)
    is_rounded = np.any([np.round(expected, digits) == given for digits in (1, 2)], axis=0)
    matches = is_filled & (is_rounded | np.isclose(given, expected, rtol=ROUNDING, atol=0))
    return bool(matches.sum() >= max(1, is_filled.sum() / 3))
