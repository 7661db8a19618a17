"""The rows that the user picks: by their values with `dataset.rows`, and by their time with `dataset.test_from`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, as_floats, kind_of
from cbsel.core.errors import InputError
from cbsel.core.findings import unheard
from cbsel.core.wording import listing
from cbsel.datasets.dates.parsing import named_format, read_dates
from cbsel.datasets.dates.timeline import Timeline, times_in_order
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.options import DatasetOptions, condition_text
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.levels import holds_one_of, require_occurring
from cbsel.datasets.schema.reader import CellReader

# For each column: its values, or the ends of a range under "from" and "to".
Filter = Mapping[str, Sequence[str] | Mapping[str, str]]
_YEAR_MONTH_OR_DAY = re.compile(r"\d{4}(-\d\d){0,2}")


def require_known_values(raw: RawTable, wanted: Filter) -> None:
    """A mistyped value would lose its rows without a word."""
    for name, values in wanted.items():
        if not isinstance(values, Mapping):
            require_occurring(raw.values_met(name), values, "dataset.rows", f"the column {name!r}")


def require_columns(frame: pd.DataFrame, wanted: Filter) -> None:
    if absent := [name for name in wanted if name not in frame]:
        raise InputError(f"dataset.rows chooses rows by {listing(absent)}, which the table lacks. Add it.")


def no_row_left(wanted: Filter) -> InputError:
    if not wanted:
        return InputError("The table is empty. Give one with columns and rows.")
    conditions = " and ".join(condition_text(name, own) for name, own in wanted.items())
    return InputError(f"dataset.rows leaves no row: there is none where {conditions}. Widen it.")


def filtered(raw: RawTable, options: DatasetOptions) -> RawTable:
    """No cell has been read yet, so what the other rows hold makes no difference."""
    if not options.rows:
        return raw
    require_columns(raw.frame, options.rows)
    passes = passing(raw.frame, options.rows, options)
    if not passes.any():
        raise no_row_left(options.rows)
    return raw if passes.all() else replace(raw, frame=raw.frame[passes])


def passing(frame: pd.DataFrame, wanted: Filter, options: DatasetOptions) -> Array:
    passes = np.ones(len(frame), dtype=bool)
    for name, own in wanted.items():
        passes &= (
            _within(frame[name], own, options) if isinstance(own, Mapping) else holds_one_of(frame[name], own)
        )
    return passes


def _within(cells: pd.Series, ends: Mapping[str, str], options: DatasetOptions) -> Array:
    """Both ends count, and an empty cell lies in no range."""
    name, (codes, distinct) = str(cells.name), pd.factorize(cells)
    if not len(distinct):
        return np.zeros(len(cells), dtype=bool)
    with unheard():
        column = CellReader(RawTable(pd.DataFrame({name: distinct})), options).read([name])[name].values
    is_filled = column.notna().to_numpy()
    if kind_of(column) == "numeric" and not named_format(name, options):
        values, limits = (
            as_floats(column[is_filled]),
            {side: pd.to_numeric(text, errors="coerce") for side, text in ends.items()},
        )
    else:
        dates = read_dates(column[is_filled], name, options)
        values, timeline = dates.values, Timeline.of(column[is_filled], dates.values, dates.date_format)
        limits = {side: _moment(text, side, timeline) for side, text in ends.items()}
    if unread := [ends[side] for side, limit in limits.items() if pd.isna(limit)]:
        raise InputError(f"dataset.rows has the end {unread[0]!r}, which is not like the values of {name!r}.")
    inside = np.zeros(len(distinct) + 1, dtype=bool)
    inside[:-1][is_filled] = np.logical_and.reduce(
        [values >= limit if side == "from" else values <= limit for side, limit in limits.items()]
    )
    # An empty cell's code, -1, takes the value at the end.
    return inside[codes]


def _moment(text: str, side: str, timeline: Timeline) -> Any:
    """A range to 2025 or to 2025-03-31 holds all of that year or day."""
    if not _YEAR_MONTH_OR_DAY.fullmatch(text):
        return timeline.time_of(text)
    try:
        period = pd.Period(text)
    except ValueError:
        return None
    return timeline.time_of(str(period.start_time if side == "from" else period.end_time.floor("us")))


def from_the_cut_on(time: Parsed | None, options: DatasetOptions) -> Array:
    """Which rows `dataset.test_from` sets aside. One without a time is not among them."""
    if time is None:
        raise InputError("dataset.test_from is a point in dataset.time, which is not set. Name that column.")
    name, cut = str(options.time), str(options.test_from)
    is_dated = time.values.notna().to_numpy()
    if not is_dated.any():
        raise InputError(f"The time {name!r} is empty, so dataset.test_from has nothing to cut.")
    cells = time.values[is_dated]
    times, date_format = times_in_order(cells, time.kind == "numeric", name, options)
    timeline = Timeline.of(cells, times, date_format)
    moment = timeline.time_of(cut)
    period = f"{name!r}, which runs from {timeline.text(0)} to {timeline.text(-1)}"
    if moment is None:
        raise InputError(
            f"dataset.test_from={cut} is not a time like those in {period}. Write it as they are."
        )
    is_later = (times >= moment).to_numpy()
    if is_later.all() or not is_later.any():
        side = "before it" if is_later.all() else "from there on"
        raise InputError(f"dataset.test_from={cut} leaves no row {side}. Choose a time within {period}.")
    later = np.zeros(len(is_dated), dtype=bool)
    later[is_dated] = is_later
    return later
