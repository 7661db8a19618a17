"""From a header and the rows below it to a table: the names, and the rows that are not data."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.memory import BYTES_PER_OBJECT, bytes_to_read, check_fits_in_memory
from cbsel.core.wording import counted, listing
from cbsel.datasets.numbers import Readings
from cbsel.datasets.options import DatasetOptions

# The separator, titles and notes are judged from this many rows and columns.
TOP_ROWS = 200
JUDGED_COLUMNS = 100
MOST_NOTES = 5
MOST_COLUMNS = 100_000
TOTAL_LABEL = re.compile(r"(?i)(grand )?(totals?|sum)\b")


def clean_name(name: object) -> str:
    return str(name).strip().lstrip("\ufeff")


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def numbers_and_words(cells: Array) -> tuple[Array, Array]:
    """Which texts are numbers, and which are words. One that means missing is neither."""
    readings = Readings.of(pa.array(cells.ravel(), pa.string()))
    numbers = readings.is_number.reshape(cells.shape)
    return numbers, ~numbers & ~readings.missing.reshape(cells.shape) & (cells != "")


def holds(column: pd.Series, name: str) -> Array:
    """Which cells of a column of any type are this name. An empty name matches the empty cells."""
    if not name:
        return column.isna().to_numpy()
    if column.dtype == pd.ArrowDtype(pa.string()):
        return (column.str.strip("\ufeff") == name).fillna(False).to_numpy(bool)
    return _texts(column) == name


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that rows are cases and columns are features, or split the columns over several runs."
        )


def table_below(
    header: Sequence[str] | None, body: pd.DataFrame, options: DatasetOptions, expected: Collection[str]
) -> pd.DataFrame:
    """Name the columns, and leave out the rows that are not data and the empty columns without a name."""
    if options.transpose:
        header, body = _transposed(header, body, expected)
    names = [""] * body.shape[1] if header is None else [clean_name(name) for name in header]
    kept = [place for place, name in enumerate(names) if name or body.iloc[:, place].notna().any()]
    check_width(len(kept))
    body = body.iloc[:, kept] if len(kept) < len(names) else body
    body = _data_rows(body.set_axis(pd.RangeIndex(len(body))), [names[place] for place in kept])
    if header is None:
        names = [f"column_{place + 1}" for place in range(len(names))]
    return with_names(
        _without_notes(body, options.na_values), [names[place] or f"Unnamed: {place}" for place in kept]
    )


def with_names(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Also numbers repeated names as pandas does, and the rows from 1 as messages count them."""
    labels, taken, renamed = list(names), set(names), []
    copies: dict[str, int] = {}
    for place in np.flatnonzero(pd.Index(names).duplicated()).tolist():
        while labels[place] in taken:
            copies[names[place]] = copies.get(names[place], 0) + 1
            labels[place] = f"{names[place]}.{copies[names[place]]}"
        taken.add(labels[place])
        renamed.append(labels[place])
    if renamed:
        warn(
            "layout",
            f"More than one column is named {listing(copies)}, so the later ones are called "
            f"{listing(renamed)}.",
            "List any copy in dataset.drop, or set dataset.header_row if the names are on another line.",
            features=renamed,
        )
    return frame.set_axis(pd.Index(labels, dtype=object), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))


def _transposed(
    header: Sequence[str] | None, body: pd.DataFrame, expected: Collection[str]
) -> tuple[list[str], pd.DataFrame]:
    check_width(len(body))
    check_fits_in_memory(
        "The transposed table", BYTES_PER_OBJECT * body.size + bytes_to_read(0, 0, len(body))
    )
    cells = body.astype(object).where(body.notna(), None).to_numpy()
    if header is not None:
        top = np.array([clean_name(name) or None for name in header], object)
        # A header that only labels the cases is no feature.
        labels = top[0] is None or (len(set(top)) == len(top) and numbers_and_words(top[1:])[1].all())
        if top[0] in expected or not labels:
            cells = np.vstack([top, cells])
    return _texts(pd.Series(cells[:, 0])).tolist(), pd.DataFrame(cells[:, 1:].T, dtype=object)


def _data_rows(body: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    if body.shape[1] == 0:
        return body
    # Each test narrows its candidates column by column, so a clean table costs one column's pass.
    lone, repeats = np.arange(len(body)), np.arange(len(body) if any(names) else 0)
    for place, name in enumerate(names):
        if not len(lone) and not len(repeats):
            return body
        column = body.iloc[:, place]
        if place:
            lone = lone[column.iloc[lone].isna().to_numpy()]
        repeats = repeats[holds(column.iloc[repeats], name)]
    # In a table of one column, an empty row is a missing value.
    lone = lone if len(names) > 1 else lone[:0]
    empty, titles = lone[body.iloc[lone, 0].isna().to_numpy()], np.intersect1d(lone, repeats - 1)
    if between := int(np.sum(empty < len(body) - len(empty) + np.arange(len(empty)))):
        warn("layout", f"Skipped {counted(between, 'empty row')} inside the table.")
    if len(repeats):
        warn("layout", f"Skipped {counted(len(repeats), 'row')} repeating the header.")
    return body.drop(index=body.index[np.concatenate([empty, titles, repeats])])


def _without_notes(body: pd.DataFrame, na_values: Sequence[str]) -> pd.DataFrame:
    """Rows at either end that put words where numbers belong: more lines of header, or a footer."""
    if len(body) <= 2 * MOST_NOTES or body.shape[1] < 2:
        return body
    places = np.union1d(np.arange(min(len(body), TOP_ROWS)), np.arange(len(body) - MOST_NOTES, len(body)))
    cells = _texts(body.iloc[places, :JUDGED_COLUMNS])
    numbers, words = numbers_and_words(cells)
    words &= ~np.isin(cells, na_values)
    inner = slice(MOST_NOTES, -MOST_NOTES)
    numeric = np.asarray(numbers[inner].any(axis=0) & ~words[inner].any(axis=0))
    headings = words[:, numeric].any(axis=1) & ~numbers[:, numeric].any(axis=1) & (numeric.sum() > 1)
    # A row that shares a label with the others is data.
    for row in np.flatnonzero(headings):
        headings[row] = not (words[row] & (cells[inner] == cells[row])).any()
    totals = np.array([bool(TOTAL_LABEL.match(cell)) for cell in cells[:, 0]])
    footers = numeric[0] & words[:, 0] & ((cells[:, 1:] == "").all(axis=1) | totals)
    first, last = int(headings.argmin()), int(footers[::-1].argmin())
    if first:
        warn("layout", f"Skipped {counted(first, 'row')} of words under the header: {listing(cells[0], 3)}.")
    if last:
        warn(
            "layout",
            f"Skipped {counted(last, 'row')} of notes or totals at the end: {listing(cells[-last:, 0])}.",
        )
    return body.iloc[first : len(body) - last] if first or last else body


def _texts(cells: pd.DataFrame | pd.Series) -> Array:
    return np.frompyfunc(clean_name, 1, 1)(cells.astype(object).where(cells.notna(), "").to_numpy())
