"""Finding the table among a file's rows: the header, the names, and the rows that are not data."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError, warn
from cbsel.core.wording import counted, listing

# Title rows and the separator are judged from this many rows at the top.
TOP_ROWS = 200
MOST_COLUMNS = 100_000


def clean_name(name: object) -> str:
    return str(name).strip().lstrip("\ufeff")


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The first row that holds an expected name and is no title; else the first that is mostly filled."""
    counts = [filled(row) for row in rows]
    fullest = max(counts)
    for place, row in enumerate(rows):
        if counts[place] >= min(fullest, max(2, fullest / 2)) and not set(expected).isdisjoint(
            map(clean_name, row)
        ):
            return place
    return next(
        place for place, count in enumerate(counts) if count > fullest / 2 or count >= fullest - 1 > 0
    )


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that rows are cases and columns are features, or split the columns over several runs."
        )


def named(body: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """Name the columns, and leave out empty rows, repeats of the header, and empty columns without a name."""
    names = [clean_name(name) for name in header]
    kept = [place for place, name in enumerate(names) if name or body.iloc[:, place].notna().any()]
    body = _data_rows(body.iloc[:, kept], [names[place] for place in kept])
    return with_names(body, [names[place] or f"Unnamed: {place}" for place in kept])


def with_names(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Also numbers the rows from 1, as messages count them."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"More than one column is named {listing(repeated)}. Rename them in the file, "
            "or set dataset.header_row if the names are on another line."
        )
    return frame.set_axis(pd.Index(names, dtype=object), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))


def _data_rows(body: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    if body.shape[1] == 0:
        return body
    # Each test narrows its candidates column by column, so a clean table costs one column's pass.
    lone, repeats = np.arange(len(body)), np.arange(len(body))
    for place, name in enumerate(names):
        if not len(lone) and not len(repeats):
            return body
        column = body.iloc[:, place]
        if place:
            lone = lone[column.iloc[lone].isna().to_numpy()]
        cells = column.iloc[repeats].astype("string").fillna("")
        repeats = repeats[cells.str.strip("\ufeff").to_numpy() == name]
    # In a table of one column, an empty row is a missing value.
    lone = lone if len(names) > 1 else lone[:0]
    empty, titles = lone[body.iloc[lone, 0].isna().to_numpy()], np.intersect1d(lone, repeats - 1)
    if between := int(np.sum(empty < len(body) - len(empty) + np.arange(len(empty)))):
        warn(f"Skipped {counted(between, 'empty row')} inside the table.")
    if len(repeats):
        warn(f"Skipped {counted(len(repeats), 'row')} repeating the header.")
    return body.drop(index=body.index[np.concatenate([empty, titles, repeats])])
