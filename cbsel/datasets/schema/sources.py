"""The rules for columns that reach a model only through their parts: dates, and free text."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
from msgspec import Struct

from cbsel.core.dtypes import Array, label_text
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import counted
from cbsel.datasets.dates.formats import DURATION
from cbsel.datasets.dates.parsing import Hints, read_dates
from cbsel.datasets.dates.zones import has_clock, local_times, on_the_clock, places_of
from cbsel.datasets.missing_codes import codes_in
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.table.feature_map import GAP, LENGTH, PLACE, Part

DAY = np.timedelta64(1, "D")
EPOCH = pd.Timestamp(0, tz="UTC").as_unit("us")
# Databases write a year beyond these, such as 9999, for a date that has not come or is not known.
REAL_YEARS = (2, 2998)
# So many different times do not all fall on midnight by chance.
MANY_MIDNIGHTS = 5


class Calendar(Struct, frozen=True, tag_field="kind", tag="date"):
    kind: ClassVar[str] = "date"

    date_format: str | None
    # The offsets from UTC, in minutes, that its dates were written with.
    zones: tuple[int, ...] = ()
    # Whether any of them has a time of day.
    has_clock: bool = False
    # The named zones that have those offsets on those dates.
    places: tuple[str, ...] = ()
    # Of the hundred years that two digits stand for. The default is strptime's.
    first_year: int = 1969
    # Any other year means no date.
    real_years: tuple[int, int] = (1, 9999)

    @classmethod
    def learn(cls, name: str, cells: pd.Series, options: DatasetOptions) -> tuple["Calendar", Parsed]:
        parsed = read_dates(cells, name, options)
        if parsed.date_format == DURATION:
            return cls(DURATION), parsed
        years = local_times(parsed).dt.year.dropna().astype(int)
        if len(unreal := years[~years.between(*REAL_YEARS)]):
            where = f"{counted(len(unreal), 'cell')} of {name!r}"
            warn(
                "cells", f"In {where}, the year {unreal.max()} stands for no date, so they count as missing."
            )
        parsed = _within(parsed, REAL_YEARS)
        zones = () if parsed.zones is None else tuple(sorted(map(int, parsed.zones.dropna().unique())))
        first_year = parsed.first_year or int(np.nan_to_num(years.drop(unreal.index).median(), nan=2019)) - 50
        return cls(
            parsed.date_format, zones, has_clock(parsed), places_of(parsed), first_year, REAL_YEARS
        ), parsed

    def read(self, name: str, cells: pd.Series, options: DatasetOptions) -> Parsed:
        parsed = read_dates(cells, name, options, Hints(self.date_format, self.first_year))
        if self.date_format == DURATION:
            return parsed
        parsed = _within(parsed, self.real_years)
        if self.has_clock or has_clock(parsed):
            return on_the_clock(name, parsed, self.zones, self.places)
        # Plain days are the same in every zone.
        return parsed

    def require_its_clock(self, name: str, parsed: Parsed) -> None:
        is_lost = parsed.are_bare_days or (
            parsed.values.nunique() >= MANY_MIDNIGHTS and not has_clock(parsed)
        )
        if self.has_clock and is_lost:
            raise InputError(
                f"The dates in {name!r} have no time of day, and the model uses their hour. Write them in full."
            )


class FreeText(Struct, frozen=True, tag_field="kind", tag="text"):
    kind: ClassVar[str] = "text"

    def read(self, name: str, cells: pd.Series, options: DatasetOptions) -> Parsed:
        codes, distinct = pd.factorize(cells)
        texts = pd.Series([*(label_text(cell).strip() for cell in distinct.tolist()), ""], dtype=object)
        texts = texts.mask(texts.isin(["", *codes_in(name, options.na_values)]))
        return Parsed(texts.iloc[codes].set_axis(cells.index), self.kind)


Source = Calendar | FreeText


def values_of_date(part: Part, rules: Mapping[str, Source], parsed: Mapping[str, Parsed]) -> Array:
    calendars = {name: rule for name in part.sources if isinstance(rule := rules[name], Calendar)}
    first, *others = (parsed[name] for name in part.sources)
    is_by_the_clock = part.kind == "hour" or (
        part.kind == GAP and all(own.has_clock for own in calendars.values())
    )
    for name, calendar in calendars.items() if is_by_the_clock else ():
        calendar.require_its_clock(name, parsed[name])
    if part.kind == LENGTH:
        found = first.values / DAY
    elif part.kind == PLACE:
        found = (local_times(first).dt.normalize() - EPOCH) / DAY
    elif part.kind == GAP and is_by_the_clock:
        found = (first.values - others[0].values) / DAY
    elif part.kind == GAP:
        # Beside a plain date, a booking at noon would seem to follow the visit of that day.
        found = (local_times(first).dt.normalize() - local_times(others[0]).dt.normalize()) / DAY
    else:
        times = local_times(first).dt
        cycles = {"hour": "hour", "weekday": "day_of_week", "day of the month": "day", "month": "month"}
        found = getattr(times, cycles[part.kind]) + (part.kind == "weekday")
    return found.to_numpy(float, na_value=np.nan)


def _within(parsed: Parsed, years: tuple[int, int]) -> Parsed:
    is_open = parsed.values.notna() & ~local_times(parsed).dt.year.between(*years)
    if not is_open.any():
        return parsed
    zones = None if parsed.zones is None else parsed.zones.mask(is_open)
    has_zones = zones is not None and zones.notna().any()
    return replace(parsed, values=parsed.values.mask(is_open), zones=zones if has_zones else None)
