"""Rows that hold no case: empty ones, more lines of header, and a footer."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from cbsel.core.findings import warn
from cbsel.core.wording import counted, listing
from cbsel.datasets.files.layout import JUDGED_COLUMNS, TOP_ROWS, as_texts, numbers_and_words
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.files.totals import MOST_NOTES, SUMMARY_LABEL
from cbsel.datasets.missing_codes import MissingCodes, by_column


def without_empty_rows(raw: RawTable) -> RawTable:
    frame = raw.frame
    # In a table of one column, an empty row is a missing value.
    empty = np.arange(len(frame) if frame.shape[1] > 1 else 0)
    # The candidates narrow column by column, so a clean table costs one column's pass.
    for _, column in frame.items():
        if not len(empty := empty[column.iloc[empty].isna().to_numpy()]):
            break
    if between := int(np.sum(empty < len(frame) - len(empty) + np.arange(len(empty)))):
        warn("layout", f"Skipped {counted(between, 'empty row')} inside the table.")
    return replace(raw, frame=frame.drop(index=frame.index[empty])) if len(empty) else raw


def without_notes(
    raw: RawTable, na_values: MissingCodes, subheadings: Collection[str] | None = None
) -> tuple[RawTable, tuple[str, ...]]:
    """Without the rows at either end that put words where numbers belong; and the words of those at the top.

    A first case may have words in its cells too. Given the first table's `subheadings`, no other row goes.
    """
    body = raw.frame
    if len(body) <= 2 * MOST_NOTES or body.shape[1] < 2:
        return raw, ()
    places = np.union1d(np.arange(min(len(body), TOP_ROWS)), np.arange(len(body) - MOST_NOTES, len(body)))
    cells = as_texts(body.iloc[places, :JUDGED_COLUMNS])
    numbers, words = numbers_and_words(cells)
    words &= ~np.isin(cells, [code for codes in by_column(na_values).values() for code in codes])
    inner = slice(MOST_NOTES, -MOST_NOTES)
    numeric = np.asarray(numbers[inner].any(axis=0) & ~words[inner].any(axis=0))

    headings = words[:, numeric].any(axis=1) & ~numbers[:, numeric].any(axis=1) & (numeric.sum() > 1)
    for row in np.flatnonzero(headings):
        shares_a_label = (words[row] & (cells[inner] == cells[row])).any()
        is_known = subheadings is None or set(cells[row, words[row] & numeric]) <= set(subheadings)
        headings[row] = is_known and not shares_a_label
    summaries = np.array([bool(SUMMARY_LABEL.match(cell)) for cell in cells[:, 0]])
    footers = numeric[0] & words[:, 0] & ((cells[:, 1:] == "").all(axis=1) | summaries)

    first, last = int(headings.argmin()), int(footers[::-1].argmin())
    if first:
        warn("layout", f"Skipped {counted(first, 'row')} of words under the header: {listing(cells[0], 3)}.")
    if last:
        warn(
            "layout",
            f"Skipped {counted(last, 'row')} of notes or totals at the end: {listing(cells[-last:, 0])}.",
        )
    if not first and not last:
        return raw, ()
    skipped = tuple(dict.fromkeys(cells[:first][words[:first]]))
    return replace(raw, frame=body.iloc[first : len(body) - last]), skipped
