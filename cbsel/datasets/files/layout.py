"""From a header and the rows below it to a table: the names, and any repeats of the header."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.memory import BYTES_PER_OBJECT, bytes_to_read, check_fits_in_memory
from cbsel.core.wording import counted, listing
from cbsel.datasets.names import clean_name
from cbsel.datasets.numbers import Readings
from cbsel.datasets.options import DatasetOptions

# The separator, titles and notes are judged from this many rows and columns.
TOP_ROWS = 200
JUDGED_COLUMNS = 100
MOST_COLUMNS = 100_000


def filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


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
    return as_texts(column) == name


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that rows are cases and columns are features, or split the columns over several runs."
        )


def table_below(
    header: Sequence[str] | None, body: pd.DataFrame, options: DatasetOptions, expected: Collection[str]
) -> pd.DataFrame:
    """Name the columns, and leave out repeats of the header and the empty columns without a name."""
    if options.transpose:
        header, body = _transposed(header, body, expected)
    names = [""] * body.shape[1] if header is None else [clean_name(name) for name in header]
    kept = [place for place, name in enumerate(names) if name or body.iloc[:, place].notna().any()]
    check_width(len(kept))
    body = body.iloc[:, kept] if len(kept) < len(names) else body
    body = _without_repeated_headers(
        body.set_axis(pd.RangeIndex(len(body))), [names[place] for place in kept]
    )
    if header is None:
        names = [f"column_{place + 1}" for place in range(len(names))]
    return with_names(body, [names[place] or f"Unnamed: {place}" for place in kept])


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
    return as_texts(pd.Series(cells[:, 0])).tolist(), pd.DataFrame(cells[:, 1:].T, dtype=object)


def _without_repeated_headers(body: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    # The candidates narrow column by column, so a clean table costs one column's pass.
    repeats = np.arange(len(body) if any(names) else 0)
    for place, name in enumerate(names):
        if len(repeats):
            repeats = repeats[holds(body.iloc[:, place].iloc[repeats], name)]
    if not len(repeats):
        return body
    warn("layout", f"Skipped {counted(len(repeats), 'row')} repeating the header.")
    above = repeats[repeats > 0] - 1
    is_title = body.iloc[above, 1:].isna().all(axis=1).to_numpy() & (len(names) > 1)
    return body.drop(index=body.index[np.union1d(above[is_title], repeats)])


def as_texts(cells: pd.DataFrame | pd.Series) -> Array:
    return np.frompyfunc(clean_name, 1, 1)(cells.astype(object).where(cells.notna(), "").to_numpy())
