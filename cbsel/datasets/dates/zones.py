"""The clock that a first table was written by, and new rows put on it."""

from dataclasses import replace
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.datasets.parsed import Parsed

# Summer time moves a zone by this much.
SUMMER_MINUTES = 60


def local_times(parsed: Parsed) -> pd.Series:
    """What a clock on the spot showed."""
    if parsed.zones is None:
        return parsed.values
    return parsed.values + parsed.zones.fillna(0).to_numpy().astype("timedelta64[m]").astype(
        "timedelta64[us]"
    )


def has_clock(parsed: Parsed) -> bool:
    times = local_times(parsed).dropna()
    return bool((times != times.dt.normalize()).any())


def places_of(parsed: Parsed) -> tuple[str, ...]:
    """The zones whose clocks showed all these times. None, where the rows come from several places."""
    instants, offsets = _zoned(parsed)
    if not len(offsets) or np.ptp(offsets) > SUMMER_MINUTES:
        return ()
    instants, offsets = _thinned(instants, offsets)
    # One date rules out most zones, and far more quickly than all would.
    first, offset = instants[0].to_pydatetime(), pd.Timedelta(minutes=offsets[0])
    # The other names are aliases, or this machine's own.
    named = [name for name in available_timezones() if "/" in name]
    likely = [name for name in named if first.astimezone(ZoneInfo(name)).utcoffset() == offset]
    return tuple(sorted(name for name in likely if (_offsets_in(name, instants) == offsets).all()))


def on_the_clock(name: str, parsed: Parsed, offsets: tuple[int, ...], places: tuple[str, ...]) -> Parsed:
    """`offsets` and `places` are the first table's. It stops where the times on that clock cannot be known."""
    instants, own = _zoned(parsed)
    if parsed.zones is None:
        if offsets and has_clock(parsed):
            raise InputError(
                f"The times in {name!r} have no zone, and the first table's are in {_utc(offsets[0])}, so their "
                "hours may differ. Write them with their zone."
            )
        return parsed
    if not offsets:
        if has_clock(parsed):
            raise InputError(
                f"The times in {name!r} are in {_utc(own[0])}, and the first table's have no zone, so their hours "
                "may differ. Write them on the first table's clock, without a zone."
            )
        return Parsed(local_times(parsed), parsed.kind, date_format=parsed.date_format)
    some, of_some = _thinned(instants, own)
    clocks = [_offsets_in(place, some) for place in places]
    if clocks and all((clock == clocks[0]).all() for clock in clocks):
        zones = parsed.zones.copy()
        zones[zones.notna()] = _offsets_in(places[0], instants)
        return replace(parsed, zones=zones)
    if places:
        is_as_written = any((clock == of_some).all() for clock in clocks)
    else:
        is_known = np.isin(own, offsets)
        # A first table of many zones has local times, and new rows may then come from other places too.
        is_as_written = bool(is_known.any() if np.ptp(offsets) > SUMMER_MINUTES else is_known.all())
    if not is_as_written:
        foreign = next(iter(np.setdiff1d(own, offsets)), own[0])
        raise InputError(
            f"The times in {name!r} are in {_utc(foreign)}, and the first table's in {_utc(offsets[0])}, which does "
            "not show where its clock stands on these dates. Write them in their local time, with its offset."
        )
    return parsed


def _zoned(parsed: Parsed) -> tuple[pd.DatetimeIndex, Array]:
    """The instants that were written with a zone, and their offsets in minutes."""
    zones = pd.Series(np.nan, parsed.values.index) if parsed.zones is None else parsed.zones
    is_zoned = zones.notna().to_numpy()
    return pd.DatetimeIndex(parsed.values[is_zoned]), zones.to_numpy()[is_zoned]


def _thinned(instants: pd.DatetimeIndex, offsets: Array) -> tuple[pd.DatetimeIndex, Array]:
    """One for each half hour and offset, as no zone changes its clock in between."""
    is_first = ~pd.DataFrame({"start": instants.floor("30min"), "offset": offsets}).duplicated().to_numpy()
    return instants[is_first], offsets[is_first]


def _offsets_in(place: str, instants: pd.DatetimeIndex) -> Array:
    ahead = instants.tz_convert(ZoneInfo(place)).tz_localize(None) - instants.tz_localize(None)
    return (ahead / pd.Timedelta(minutes=1)).to_numpy()


def _utc(offset: float) -> str:
    return f"UTC{offset / 60:+g}"
