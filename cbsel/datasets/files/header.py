"""Which of a file's top rows holds the names."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import counted, listing
from cbsel.datasets.files.layout import JUDGED_COLUMNS, filled, numbers_and_words
from cbsel.datasets.names import clean_name
from cbsel.datasets.numbers import Readings
from cbsel.datasets.options import DatasetOptions

Rows = Sequence[Sequence[str]]


def find_header(rows: Rows, expected: Collection[str]) -> int:
    """The first row that holds an expected name and is no title; else the first that is mostly filled."""
    counts = [filled(row) for row in rows]
    fullest = max(counts)
    for place, row in enumerate(rows):
        if counts[place] >= min(fullest, max(2, fullest / 2)) and holds_any(row, expected):
            return place
    return next(
        place for place, count in enumerate(counts) if count > fullest / 2 or count >= fullest - 1 > 0
    )


def holds_any(row: Sequence[str], names: Collection[str]) -> bool:
    return not set(names).isdisjoint(map(clean_name, row))


def header_place(rows: Rows, lines: Sequence[int], options: DatasetOptions, expected: Collection[str]) -> int:
    """The header's place among `rows`, or -1 if there is none. `lines` numbers the rows for messages."""
    if options.header_row is not None:
        return 0 if options.header_row else -1
    if options.transpose:
        return find_header(rows, ())
    place = find_header(rows, expected)
    judged = [
        at for at, name in enumerate(rows[place]) if at < JUDGED_COLUMNS or clean_name(name) in expected
    ]
    cells = np.array(
        [[clean_name(row[at]) if at < len(row) else "" for at in judged] for row in rows], object
    )
    line = lines[place]
    if cells[place, 0] == options.target and _is_feature_row(cells, place):
        raise InputError(
            f"{options.target!r} starts line {line}, and values follow it. If the features are in rows, set "
            f"dataset.transpose=true; if those are names, set dataset.header_row={line}."
        )
    numbers, words = numbers_and_words(cells)
    numeric = numbers[place + 1 :].sum(axis=0) > words[place + 1 :].sum(axis=0)
    if not words[place, numeric].any() and _reads_as_data(cells[place], cells[place + 1 :], expected):
        raise InputError(
            f"Line {line} ({listing(rows[place], 4)}) looks like data, not names. Set dataset.header_row=0 to "
            "call the columns column_1, column_2 and so on, or set it to the line with the names."
        )
    like_data = (numbers[:place] == numeric).all(axis=1) & (numbers | words)[:place].all(axis=1)
    if above := int(like_data.sum()) if numeric.any() else 0:
        message = (
            f"Above the names on line {line}, what looks like data fills {counted(above, 'line')}. Move the names "
            f"to the top, or set dataset.header_row={line} to read only the rows below them."
        )
        # A line or two may number the columns or give their totals.
        if above > 2:
            raise InputError(message)
        warn("layout", message)
    return place


def _is_feature_row(cells: Array, place: int) -> bool:
    """Whether every row starts with a name of its own, and this one goes on with numbers or repeats."""
    numbers, words = numbers_and_words(cells)
    names, half = cells[words[:, 0], 0], cells.shape[1] / 2
    named_rows = not numbers[:, 0].any() and len(names) == len(set(names)) > 2
    return named_rows and (len(set(cells[place])) <= half or numbers[place].sum() > half)


def _reads_as_data(names: Array, below: Array, expected: Collection[str]) -> bool:
    """Whether most names, and every expected one, would pass for values of their columns."""
    below = below[(below != names).any(axis=1)]
    readings = Readings.of(pa.array([*names, *below.ravel()], pa.string()))
    values = readings.either.reshape(-1, len(names))
    low, high = (bound.reduce(values[1:], initial=np.nan) for bound in (np.fmin, np.fmax))
    like_data = (names != "") & (below == names).any(axis=0)
    like_data |= (values[0] >= low - (high - low)) & (values[0] <= high + (high - low))
    if like_data.sum() <= filled(names.tolist()) / 2 or holds_any(names[~like_data].tolist(), expected):
        return False
    # Years, wavelengths and positions may pass too, but they come in order.
    steps = np.diff(values[0][values[0] >= 0])
    ordered = (steps > 0).all() or (steps < 0).all()
    return not (ordered and (len(steps) > 3 or (len(steps) > 0 and (steps == 1).all())))
