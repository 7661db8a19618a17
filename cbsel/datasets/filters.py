"""The rows that the user picks: by their values with `dataset.rows`, and by their time with `dataset.test_from`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.wording import listing
from cbsel.datasets.dates.timeline import Timeline, times_in_order
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.levels import holds_one_of, require_occurring

Filter = Mapping[str, Sequence[str]]


def require_known_values(frame: pd.DataFrame, wanted: Filter) -> None:
    """A mistyped value would lose its rows without a word."""
    for name, values in wanted.items():
        require_occurring(frame[name], values, "dataset.rows", f"the column {name!r}")


def filtered(raw: RawTable, wanted: Filter | None) -> RawTable:
    """No cell has been read yet, so what the other rows hold makes no difference."""
    if not wanted:
        return raw
    if absent := [name for name in wanted if name not in raw.frame]:
        raise InputError(f"dataset.rows chooses rows by {listing(absent)}, which the table lacks. Add it.")
    passes = np.logical_and.reduce([holds_one_of(raw.frame[name], values) for name, values in wanted.items()])
    if not passes.any():
        conditions = " and ".join(f"{name!r} in {list(values)}" for name, values in wanted.items())
        raise InputError(f"dataset.rows leaves no row: none has {conditions}. Widen it.")
    return replace(raw, frame=raw.frame[passes])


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
