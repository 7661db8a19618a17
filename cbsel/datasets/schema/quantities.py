"""The rules for a column of numbers and for a column of dates, both of which reach a model as numbers."""

from typing import ClassVar

import msgspec
import numpy as np
import pandas as pd
from msgspec import Struct

from cbsel.core.dtypes import Array, as_floats, origin_of
from cbsel.core.errors import InputError
from cbsel.datasets.dates.parsing import Hints, read_dates
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.table.table import Column

# A value is far out if it lies beyond the first table's range by this share of that range.
FAR_OUT = 0.5


class Numbers(Struct, frozen=True, tag_field="kind", tag="numeric"):
    kind: ClassVar[str] = "numeric"

    origin: float = 0.0
    # Empty for bare numbers, and None if it is not known.
    unit: str | None = None
    # Whether `dataset.numeric` lists the column.
    words_are_missing: bool = False
    # The least and the greatest among the usable rows, if they are known.
    bounds: tuple[float, ...] = ()

    @classmethod
    def learn(cls, parsed: Parsed, words_are_missing: bool) -> tuple["Numbers", Column]:
        values = as_floats(parsed.values)
        origin = origin_of(values)
        return cls(origin, parsed.unit, words_are_missing), Column(values, False, origin)

    def seen_in(self, values: Array) -> "Numbers":
        finite = values[np.isfinite(values)]
        return msgspec.structs.replace(
            self, bounds=(float(finite.min()), float(finite.max())) if len(finite) else ()
        )

    def is_unfamiliar(self, values: Array) -> Array:
        low, high = self.bounds or (-np.inf, np.inf)
        margin = FAR_OUT * (high - low)
        return (values < low - margin) | (values > high + margin)

    def encode(self, name: str, parsed: Parsed) -> Column:
        values = as_floats(parsed.values)
        # Zero is the same in every unit.
        if (
            self.unit is not None
            and (np.abs(values) > 0).any()
            and _may_differ_in_scale(self.unit, parsed.unit)
        ):
            now, then = (f"the unit {unit!r}" if unit else "no unit" for unit in (parsed.unit, self.unit))
            raise InputError(
                f"Column {name!r} has {now}, and the first table's has {then}, so their scales may differ. "
                "Write it as the first table does."
            )
        return Column(values, False, self.origin)


class Dates(Struct, frozen=True, tag_field="kind", tag="date"):
    """A date that is kept on request. Its value is its rank among the first table's `moments`."""

    kind: ClassVar[str] = "date"

    date_format: str | None
    # In microseconds, rising.
    moments: tuple[int, ...]
    origin: float

    @classmethod
    def learn(cls, name: str, parsed: Parsed, options: DatasetOptions) -> tuple["Dates", Column]:
        read = read_dates(parsed.values, name, options, only_order=True)
        dates, date_format = read.values, read.date_format
        moments = np.unique(_microseconds(dates.dropna()))
        ranks = _ranks(dates, moments)
        origin = origin_of(ranks)
        return cls(parsed.date_format or date_format, tuple(moments.tolist()), origin), Column(
            ranks, False, origin
        )

    def seen_in(self, ranks: Array) -> "Dates":
        return self

    def is_unfamiliar(self, ranks: Array) -> Array:
        """Later dates are what new rows should have."""
        return np.zeros(len(ranks), dtype=bool)

    def read(self, name: str, cells: pd.Series, options: DatasetOptions) -> Parsed:
        middle = np.datetime64(self.moments[len(self.moments) // 2] if self.moments else 0, "us")
        first_year = int(middle.astype("datetime64[Y]").astype(int)) + 1970 - 50
        return read_dates(cells, name, options, Hints(self.date_format, first_year))

    def encode(self, name: str, parsed: Parsed) -> Column:
        return Column(_ranks(parsed.values, np.array(self.moments)), False, self.origin)


def _may_differ_in_scale(first: str, later: str) -> bool:
    """$12 is often saved as 12, but 12% may be saved as 12 or as 0.12."""
    units = {first, later}
    return len(units) == 2 and ("%" in units or "" not in units)


def _microseconds(dates: pd.Series) -> Array:
    index = pd.TimedeltaIndex(dates) if dates.dtype.kind == "m" else pd.DatetimeIndex(dates)
    return index.as_unit("us").asi8


def _ranks(dates: pd.Series, moments: Array) -> Array:
    """From 1. A date between two moments takes the rank of the earlier."""
    ranks = np.searchsorted(moments, _microseconds(dates), side="right")
    return np.where(dates.isna(), np.nan, ranks)
