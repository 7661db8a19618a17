"""A column whose cells have their type."""

from dataclasses import dataclass, replace

import pandas as pd

from cbsel.core.dtypes import Array


@dataclass(frozen=True)
class Parsed:
    """`kind` is numeric, categorical, date or unsupported."""

    values: pd.Series
    kind: str
    # What was written beside the numbers, such as % or kg.
    unit: str = ""
    # How the dates are written, if that is known.
    date_format: str | None = None
    # For dates that were written with one: each one's offset from UTC, in minutes.
    zones: pd.Series | None = None
    # For years of two digits: the first of the hundred that they stand for.
    first_year: int | None = None
    # For dates: whether none was written with a time of day.
    are_bare_days: bool = False

    def take(self, rows: Array | slice) -> "Parsed":
        return replace(
            self, values=self.values.iloc[rows], zones=None if self.zones is None else self.zones.iloc[rows]
        )
