"""The stage that turns `evaluation.gap` into the times that may train for each test period."""

from dataclasses import replace
from typing import Any

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.second_table import SecondTable
from cbsel.table.splits import time_to_follow

SHORTEST = pd.Timedelta(hours=1)


def with_gap(dataset: Dataset, second: SecondTable | None, gap: str | float | None) -> Dataset:
    table, timeline = dataset.table, dataset.timeline
    if gap is None:
        return dataset
    if timeline is None or (time := time_to_follow(table)) is None:
        raise InputError(
            "evaluation.gap needs splits that follow several times. Set dataset.time, or remove the gap."
        )
    times = timeline.times
    second_start = times.iloc[-1]
    if second and second.timeline and second.table.time is not None:
        second_start = second.timeline.times.iloc[second.table.time.min()]
    starts = pd.Series([*times.iloc[: time.max() + 1], second_start])
    settled = times.searchsorted(starts - _length(gap, is_numeric=timeline.date_format is None))
    return replace(dataset, table=replace(table, settled=settled))


def _length(gap: str | float, is_numeric: bool) -> Any:
    if is_numeric:
        if isinstance(gap, str) or gap < 0:
            raise InputError(
                f"dataset.time holds numbers, so evaluation.gap must be a number of zero or more, not {gap}."
            )
        return gap
    length = pd.to_timedelta(gap, errors="coerce") if isinstance(gap, str) else pd.NaT
    # pandas reads 3m as minutes, and a bare number as nanoseconds.
    if not (length >= SHORTEST or (length > pd.Timedelta(0) and str(gap).endswith(("min", "s")))):
        raise InputError(
            f"dataset.time holds dates, so evaluation.gap must be a duration such as 90D, 12h or 30min, not {gap}. "
            "Give months in days."
        )
    return length
