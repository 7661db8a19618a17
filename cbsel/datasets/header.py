"""Which of a file's top rows holds the names."""

from collections.abc import Collection, Sequence

import numpy as np

from cbsel.core.errors import InputError, warn
from cbsel.core.wording import counted, listing
from cbsel.datasets.layout import JUDGED_COLUMNS, clean_name, filled, numbers_and_words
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
    header, line = rows[place], lines[place]
    width = min(len(header), JUDGED_COLUMNS)
    cells = np.array([[*map(clean_name, row[:width]), *[""] * (width - len(row))] for row in rows], object)
    numbers, words = numbers_and_words(cells)
    numeric = numbers[place + 1 :].sum(axis=0) > words[place + 1 :].sum(axis=0)
    first_words = cells[words[:, 0], 0]
    starts_a_row = cells[place, 0] == options.target and len(first_words) == len(set(first_words)) > 2
    starts_a_row &= not numbers[:, 0].any()
    if starts_a_row and (len(set(cells[place])) <= width / 2 or numbers[place].sum() > width / 2):
        raise InputError(
            f"{options.target!r} starts line {line}, and values follow it. If the features are in rows, set "
            f"dataset.transpose=true; if those are names, set dataset.header_row={line}."
        )
    below = [rows[row] for row in range(place + 1, len(rows)) if (cells[row] != cells[place]).any()]
    if not words[place, numeric].any() and _reads_as_data(header, below, expected):
        raise InputError(
            f"Line {line} ({listing(header, 4)}) looks like data, not names. Set dataset.header_row=0 to call "
            "the columns column_1, column_2 and so on, or set it to the line with the names."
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
        warn(message)
    return place


def _reads_as_data(header: Sequence[str], below: Rows, expected: Collection[str]) -> bool:
    """Whether most cells, and every expected one, are numbers or come again in their columns."""
    names = np.array([clean_name(name) for name in header], object)
    numbers, _ = numbers_and_words(names)
    again = [
        bool(name) and any(row[place].strip() == name for row in below if place < len(row))
        for place, name in enumerate(np.where(numbers, "", names))
    ]
    like_data = numbers | again
    if like_data.sum() <= filled(header) / 2 or holds_any(names[~like_data].tolist(), expected):
        return False
    # Years, wavelengths and positions are numbers too, but they come in order.
    steps = np.diff([float(name) for name in names if name.replace(".", "", 1).isdecimal()])
    ordered = (steps > 0).all() or (steps < 0).all()
    return not (ordered and (len(steps) > 3 or (len(steps) > 0 and (steps == 1).all())))
