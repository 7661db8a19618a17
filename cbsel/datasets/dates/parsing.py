"""`read_dates`: the one reading of a column of dates, whatever its type and the order of its rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, kind_of, label_text
from cbsel.core.errors import InputError
from cbsel.core.wording import shell_word
from cbsel.datasets.dates import formats
from cbsel.datasets.dates.formats import DURATION
from cbsel.datasets.dates.numeric import COUNTS, counted_dates
from cbsel.datasets.dates.spelling import Pieces
from cbsel.datasets.missing_codes import codes_in
from cbsel.datasets.names import columns_like
from cbsel.datasets.numbers import MISSING_WORDS
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed

# A few of a column's days are enough to show which format is the nearest.
DAYS_TO_BLAME_BY = 200


@dataclass(frozen=True)
class Hints:
    """What a first table has shown."""

    date_format: str | None = None
    # For two-digit years. None leaves it to the column's own.
    first_year: int | None = None


NO_HINTS = Hints()


def named_format(name: str, options: DatasetOptions) -> str | None:
    """The one that makes this column a date, whatever it looks like."""
    given = options.time_format
    if not isinstance(given, Mapping):
        return given if name == options.time else None
    return next((own for pattern, own in given.items() if columns_like(pattern.strip(), [name])), None)


def format_override(name: str, pattern: str) -> str:
    """As it is typed in a shell."""
    return shell_word(f"dataset.time_format={{{name}:{pattern}}}")


def read_dates(
    cells: pd.Series, name: str, options: DatasetOptions, hints: Hints = NO_HINTS, only_order: bool = False
) -> Parsed:
    """In the table's own `time_format`, or else the first table's, or else any that leaves no doubt.

    With `only_order`, two formats that put the dates in the same order leave none.
    """
    if hints.date_format == DURATION or cells.dtype.kind == "m":
        return Parsed(_durations(cells, name), "date", date_format=DURATION)
    codes, distinct = pd.factorize(cells)
    texts = pd.Series([label_text(cell).strip() for cell in distinct.tolist()], dtype=object)
    missing = [text.lower() for text in (*codes_in(name, options.na_values), *MISSING_WORDS, "")]
    places, filled = pd.factorize(texts.mask(texts.str.lower().isin(missing)))
    given = options.time_format if isinstance(options.time_format, str) else named_format(name, options)
    told = [] if kind_of(cells) == "date" else [own for own in (given, hints.date_format) if own]
    read = _read(pd.Series(filled, dtype=object), name, told, hints.first_year, only_order)

    def by_row(values: Array, if_missing: Any) -> pd.Series:
        # A missing cell's code, -1, takes the value at the end.
        return pd.Series(np.append(values, if_missing)[np.append(places, -1)[codes]], cells.index)

    instants = read.local - np.nan_to_num(read.offsets).astype("timedelta64[m]")
    return Parsed(
        by_row(instants, np.datetime64("NaT", "us")).dt.tz_localize("UTC"),
        "date",
        date_format=read.date_format,
        zones=None if np.isnan(read.offsets).all() else by_row(read.offsets, np.nan),
        first_year=read.first_year,
        are_bare_days=read.are_bare_days,
    )


@dataclass(frozen=True)
class _Read:
    # For each text: what a clock on the spot showed, and that clock's minutes from UTC.
    local: Array
    offsets: Array
    date_format: str
    first_year: int | None = None
    are_bare_days: bool = False


def _read(texts: pd.Series, name: str, told: list[str], first_year: int | None, only_order: bool) -> _Read:
    for kind in filter(COUNTS.__contains__, told):
        if (local := counted_dates(texts, kind)) is not None:
            return _Read(local, np.full(len(texts), 0 if COUNTS[kind].is_utc else np.nan), kind)
    patterns = [own for own in told if own not in COUNTS]
    pieces = _pieces(texts, patterns)
    if pieces.unknown_zones:
        raise InputError(
            f"The times in {name!r} are in {pieces.unknown_zones[0]}, which may be one of several zones. Write its "
            "offset, such as +05:30."
        )
    codes, days = pd.factorize(pieces.days, sort=True)
    pattern, read = _days(days.tolist(), name, patterns, np.argsort if only_order else np.asarray)
    if "%y" not in pattern or not read:
        first_year = None
    else:
        first_year = first_year or formats.first_year_for(np.array([day.year for day in read]))
        read = [formats.in_century(day, first_year) for day in read]
    # A spelling that could not be taken apart has its clock and its zone in its day.
    starts = np.array([day.replace(tzinfo=None) for day in read], "datetime64[us]")
    own_offsets = np.array(
        [np.nan if (gap := day.utcoffset()) is None else gap.total_seconds() / 60 for day in read]
    )
    local = starts[codes] + np.round(1e6 * np.nan_to_num(pieces.seconds)).astype("timedelta64[us]")
    offsets = np.where(np.isnan(pieces.offsets), own_offsets[codes], pieces.offsets)
    has_clock = local != local.astype("datetime64[D]")
    _require_one_kind(name, texts[has_clock], offsets[has_clock])
    are_bare_days = len(texts) > 0 and np.isnan(pieces.seconds).all() and not has_clock.any()
    return _Read(local, offsets, pattern, first_year, bool(are_bare_days))


def _pieces(texts: pd.Series, patterns: list[str]) -> Pieces:
    """A format that was given may be of a spelling that cannot be taken apart."""
    pieces = Pieces.of(texts)
    days = pieces.days.unique().tolist()
    if all(formats.read_days(days, own) is None for own in patterns) and any(
        formats.read_days(texts.tolist(), own) is not None for own in patterns
    ):
        return Pieces.whole(texts)
    return pieces


def _days(
    days: list[str], name: str, told: list[str], compared: Callable[[Any], Array]
) -> tuple[str, list[datetime]]:
    """By the first format that fits. Any other that fits must agree with it, unless it is one of those `told`."""
    for pattern in told:
        if (read := formats.read_days(days, pattern)) is not None:
            return pattern, read
    likely = formats.likely_formats(days)
    readings = {pattern: read for pattern in likely if (read := formats.read_days(days, pattern)) is not None}
    if not readings:
        raise _unreadable(days, name, [*told, *likely])
    (pattern, read), *others = readings.items()
    for other_pattern, other in others:
        if (compared(other) != compared(read)).any():
            raise InputError(
                f"The dates in {name!r}, such as {days[-1]!r}, could be day first or month first. Set "
                f"{format_override(name, pattern)}, or {other_pattern} there."
            )
    return pattern, read


def _unreadable(days: list[str], name: str, patterns: list[str]) -> InputError:
    some = days[:: len(days) // DAYS_TO_BLAME_BY + 1]
    nearest = min(patterns, key=lambda pattern: len(formats.misfits(some, pattern)))
    odd = formats.misfits(days, nearest)
    if fitting := sorted(set(days) - set(odd)) if odd else []:
        return InputError(
            f"Column {name!r} holds dates such as {fitting[0]!r}, but {odd[0]!r} is none in that format. Mend such "
            "cells, or list them in dataset.na_values."
        )
    return InputError(
        f"Column {name!r} does not hold dates in a known format (one is {days[0]!r}). Mend it, or give the format, "
        f"as in {format_override(name, '%d/%m/%Y')}."
    )


def _require_one_kind(name: str, texts: pd.Series, offsets: Array) -> None:
    if (lacks := np.isnan(offsets)).any() and not lacks.all():
        raise InputError(
            f"In {name!r}, {texts[~lacks].min()!r} has a zone and {texts[lacks].min()!r} has none, so they are on "
            "different clocks. Give a zone to all the times or to none."
        )


def _durations(cells: pd.Series, name: str) -> pd.Series:
    if cells.dtype.kind == "m":
        return cells
    try:
        return pd.to_timedelta(cells.astype(object).where(cells.notna(), None).map(str, na_action="ignore"))
    except ValueError as error:
        raise InputError(
            f"Column {name!r} must hold durations, such as '2 days 15:00:00' ({error})."
        ) from None
