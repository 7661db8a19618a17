"""The order of a table's times, and what each rank in it stands for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import label_text
from cbsel.core.errors import InputError
from cbsel.datasets.dates.formats import DURATION
from cbsel.datasets.dates.parsing import Hints, read_dates
from cbsel.datasets.options import DatasetOptions


@dataclass(frozen=True)
class Timeline:
    """What the ranks in a table's `time` stand for."""

    # For each rank: the cell as it was written, and the date or number that it means.
    cells: pd.Series
    times: pd.Series
    date_format: str | None

    @classmethod
    def of(cls, cells: pd.Series, times: pd.Series, date_format: str | None) -> "Timeline":
        _, first_of_each = np.unique(pd.factorize(times, sort=True)[0], return_index=True)
        return cls(cells.iloc[first_of_each], times.iloc[first_of_each], date_format)

    def text(self, rank: int) -> str:
        return label_text(self.cells.iloc[rank]).removesuffix(" 00:00:00")

    def time_of(self, text: str) -> Any:
        """The number or date that a user typed, as the cells are written or in ISO form. None if it is neither."""
        if self.date_format == DURATION:
            duration = pd.to_timedelta(text, errors="coerce")
            return None if pd.isna(duration) else duration
        if self.date_format is None:
            number = pd.to_numeric(pd.Series([text]), errors="coerce")
            if number.isna().any():
                return None
            is_reordered = (self.times.to_numpy() != self.cells.to_numpy()).any()
            return (_year_first(number, text) if is_reordered else number).iloc[0]
        hints = Hints(self.date_format, self.times.iloc[len(self.times) // 2].year - 50)
        try:
            moment = read_dates(pd.Series([text]), text, DatasetOptions(), hints).values[0]
        except InputError:
            return None
        return None if pd.isna(moment) else moment

    def ends_before(self, other: "Timeline") -> bool:
        """False where one has dates and the other numbers."""
        return self.times.dtype.kind == other.times.dtype.kind and self.times.iloc[-1] < other.times.iloc[0]


def times_in_order(
    cells: pd.Series, is_numeric: bool, name: str, options: DatasetOptions
) -> tuple[pd.Series, str | None]:
    """Numbers or dates that sort as the times do, and the format of the dates."""
    if cells.isna().any():
        return cells, None
    if is_numeric:
        return _year_first(cells, name), None
    dates = read_dates(cells, name, options, only_order=True)
    return dates.values, dates.date_format


def _year_first(numbers: pd.Series, name: str) -> pd.Series:
    """Months such as 07.2021 or 072021 pass for numbers, which sort by the month."""
    for digits in ((numbers * 10_000).round(6), numbers):
        head, year = np.divmod(digits, 10_000)
        if (year % 1 == 0).all() and year.between(1900, 2100).all():
            if head.between(1, 12).all():
                return 100 * year + head
            if head.between(101, 3112).all() and (year.nunique() > 1 or head.max() > 1231):
                raise InputError(
                    f"The numbers in {name!r}, such as {label_text(numbers.iloc[0])}, look like dates that end in the "
                    "year. Give their format, as in dataset.time_format=%d%m%Y."
                )
    return numbers
