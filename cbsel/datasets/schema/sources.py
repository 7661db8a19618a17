"""The rules for columns that reach a model only through their parts: dates, and free text."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
from msgspec import Struct

from cbsel.core.dtypes import Array, kind_of, label_text
from cbsel.core.errors import InputError
from cbsel.datasets.dates import DURATION, parse_later_dates
from cbsel.datasets.missing_codes import codes_in
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.table.feature_map import GAP, LENGTH, Part

_ZONE = r"(?i)\d:\d\d(?:[.,]\d+)? ?(?P<zone>z|utc|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)$"
# Summer time moves a zone by this much.
SUMMER_MINUTES = 60
DAY = pd.Timedelta(days=1)


class Calendar(Struct, frozen=True, tag_field="kind", tag="date"):
    kind: ClassVar[str] = "date"

    date_format: str | None
    # The offsets from UTC, in minutes, that its dates were written with.
    zones: tuple[int, ...] = ()
    # Whether any of them has a time of day.
    has_clock: bool = False

    @classmethod
    def learn(cls, name: str, cells: pd.Series, options: DatasetOptions) -> tuple["Calendar", Parsed]:
        likely = DURATION if cells.dtype.kind == "m" else None
        parsed = cls(likely).read(name, cells, options)
        zones = () if parsed.zones is None else tuple(sorted(map(int, parsed.zones.dropna().unique())))
        dates = local_times(parsed).dropna()
        has_clock = likely != DURATION and bool((dates != dates.dt.normalize()).any())
        return cls(parsed.date_format, zones, has_clock), parsed

    def read(self, name: str, cells: pd.Series, options: DatasetOptions) -> Parsed:
        """A table's `time_format` is tried first, but it may be meant for another of its dates."""
        try:
            dates, date_format = parse_later_dates(cells, name, options, self.date_format)
        except InputError:
            if options.time_format is None:
                raise
            dates, date_format = parse_later_dates(
                cells, name, replace(options, time_format=None), self.date_format
            )
        lost_clock = self.has_clock and _are_bare_days(cells)
        return Parsed(
            dates, self.kind, date_format=date_format, zones=_zones_of(cells), lost_clock=lost_clock
        )

    def require_its_clock(self, name: str, parsed: Parsed) -> None:
        if parsed.lost_clock:
            raise InputError(
                f"The dates in {name!r} have no time of day, and the model uses their hour. Write them in full."
            )
        zones = [] if parsed.zones is None else parsed.zones.dropna().unique()
        if not (self.zones and len(zones)):
            return
        is_foreign = np.abs(np.subtract.outer(zones, self.zones)).min(axis=1) > SUMMER_MINUTES
        # A first table of many zones has local times, and new rows may then come from other places too.
        if is_foreign.all() or (is_foreign.any() and np.ptp(self.zones) <= SUMMER_MINUTES):
            raise InputError(
                f"The times in {name!r} are in UTC{zones[is_foreign.argmax()] / 60:+g}, and the first table's in "
                f"UTC{self.zones[0] / 60:+g}, so their hours would differ. Convert them to the first table's zone."
            )


class FreeText(Struct, frozen=True, tag_field="kind", tag="text"):
    kind: ClassVar[str] = "text"

    def read(self, name: str, cells: pd.Series, options: DatasetOptions) -> Parsed:
        codes, distinct = pd.factorize(cells)
        texts = pd.Series([*(label_text(cell).strip() for cell in distinct.tolist()), ""], dtype=object)
        texts = texts.mask(texts.isin(["", *codes_in(name, options.na_values)]))
        return Parsed(texts.iloc[codes].set_axis(cells.index), self.kind)


Source = Calendar | FreeText


def local_times(parsed: Parsed) -> pd.Series:
    """What a clock on the spot showed."""
    if parsed.zones is None:
        return parsed.values
    return parsed.values + pd.to_timedelta(parsed.zones.fillna(0), unit="min")


def values_of_date(part: Part, rules: Mapping[str, Source], parsed: Mapping[str, Parsed]) -> Array:
    calendars = [rule for name in part.sources if isinstance(rule := rules[name], Calendar)]
    first, *others = (parsed[name] for name in part.sources)
    if part.kind == LENGTH:
        found = first.values / DAY
    elif part.kind == GAP and all(calendar.has_clock for calendar in calendars):
        found = (first.values - others[0].values) / DAY
    elif part.kind == GAP:
        # Beside a plain date, a booking at noon would seem to follow the visit of that day.
        found = (local_times(first).dt.normalize() - local_times(others[0]).dt.normalize()) / DAY
    elif part.kind == "hour":
        calendars[0].require_its_clock(part.sources[0], first)
        found = local_times(first).dt.hour
    else:
        times = local_times(first).dt
        found = {"weekday": times.day_of_week + 1, "day of the month": times.day, "month": times.month}[
            part.kind
        ]
    return found.to_numpy(float, na_value=np.nan)


def _are_bare_days(cells: pd.Series) -> bool:
    """Whether the first few are written, and with no more digits than a year, a month and a day have."""
    if kind_of(cells) == "date":
        return False
    digits = cells.dropna().head(100).astype(object).map(label_text).astype(str).str.count(r"\d|:")
    return bool(digits.between(6, 8).any() and digits.max() <= 8)


def _zones_of(cells: pd.Series) -> pd.Series | None:
    """Each cell's offset in minutes. None if the first few have none."""

    def offsets(distinct: pd.Index) -> Array:
        texts = pd.Series([label_text(cell).strip() for cell in distinct.tolist()], dtype=object)
        found = texts.str.extract(_ZONE)
        minutes = 60 * found["hours"].astype(float).fillna(0) + found["minutes"].astype(float).fillna(0)
        return minutes.where(found["sign"] != "-", -minutes).where(found["zone"].notna()).to_numpy(float)

    if cells.dtype.kind == "m" or np.isnan(offsets(pd.Index(cells.dropna().head(100), dtype=object))).all():
        return None
    codes, distinct = pd.factorize(cells)
    return pd.Series(np.append(offsets(distinct), np.nan)[codes], cells.index)
