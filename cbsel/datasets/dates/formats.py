"""The ways to write a day. Every text has the same say in which one a column has."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

import numpy as np
from dateutil import parser

from cbsel.core.dtypes import Array

# Any spelling that leaves no doubt, as it starts with the year, or has that in full and the month as a word.
PLAIN = "ISO8601"
# Halves, quarters and weeks, for which strftime has no code.
PERIODS = "periods"
DURATION = "duration"
# In these, a slash stands for any mark between the numbers.
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y")
_OTHERS = ("%d/%b/%y", "%b/%y", "%m/%Y", "%Y/M/%m", "%Y/年/%m/月/%d/日", PERIODS, "%H:%M")

_PLAIN = re.compile(
    r"(?i)^\d{4}(?:[-/.]\d\d?(?:[-/.]\d\d?(?:[ T]\d\d)?)?|\d{4}(?:T\d+Z?)?)?$|[a-z]{3}.*\b\d{4}|[a-z]{3}\d{4}$"
)
_PERIODS = (
    re.compile(r"(?i)(?P<year>\d{4})[-/. ]?(?P<kind>[HQW])(?P<part>\d\d?)"),
    re.compile(r"(?i)(?P<kind>[HQW])(?P<part>\d\d?)[-/. ]?(?P<year>\d{4})"),
)
_CLOCK_CODES = re.compile(r"(?:^|[ T,:]+)%[HI]:.*|-%H\.%M\.%S.*")
_ANY_DAY = datetime(2000, 1, 1)
# A column of two-digit years lies in this century only if it starts and ends before these.
LATEST_START, LATEST_END = 30, 60

Reader = Callable[[str], datetime]


def likely_formats(days: Sequence[str]) -> list[str]:
    # Nobody writes the month first with dots.
    is_dotted = all("." in day for day in days)
    # A two-digit year may stand first, and then takes fewer values than the day.
    is_year_first = len({day[:2] for day in days}) < len({day[-2:] for day in days})
    return [
        PLAIN,
        *_DAY_FIRST,
        *(() if is_dotted else _MONTH_FIRST),
        *(["%y/%m/%d"] if is_year_first and all("-" in day for day in days) else []),
        *_OTHERS,
    ]


def read_days(days: Sequence[str], pattern: str) -> list[datetime] | None:
    """None unless the format fits them all."""
    for read in _readers(pattern):
        try:
            return list(map(read, days))
        except (ValueError, OverflowError, re.error):
            continue
    return None


def misfits(days: Sequence[str], pattern: str) -> list[str]:
    return [day for day in days if read_days([day], pattern) is None]


def first_year_for(years: Array) -> int:
    """Where the hundred years start that two digits stand for. The years that are used lie together in their middle."""
    used = np.unique((years - LATEST_START) % 100)
    # Each year's distance from the one before it, around the century.
    gaps = np.diff(used, prepend=used[-1] - 100)
    start, span = int(used[gaps.argmax()] + LATEST_START) % 100, 100 - int(gaps.max())
    century = 2000 if start < LATEST_START and start + span < LATEST_END else 1900
    return century + start - (100 - span) // 2


def in_century(day: datetime, first_year: int) -> datetime:
    # Counted from the first of the month, since 1900 has no 29 February.
    return day.replace(year=first_year + (day.year - first_year) % 100, day=1) + timedelta(day.day - 1)


def _readers(pattern: str) -> Iterator[Reader]:
    if pattern == PLAIN:
        yield _plain_day
    elif pattern == PERIODS:
        yield _period_start
    else:
        of_the_day = _CLOCK_CODES.sub("", pattern)
        yield partial(_by_format, of_the_day)
        yield partial(_by_format, pattern)
        yield lambda day: datetime.strptime("/".join(re.findall(r"\d+|[^\W\d]+", day)), of_the_day)


def _by_format(pattern: str, day: str) -> datetime:
    # A date that was stored as a number has lost its leading zero.
    return datetime.strptime(day.zfill(len(_ANY_DAY.strftime(pattern))) if day.isdigit() else day, pattern)


def _plain_day(day: str) -> datetime:
    if not _PLAIN.search(day):
        raise ValueError(day)
    # dateutil would take the year 0001 for a day of the month.
    return datetime.fromisoformat(day) if day.startswith("0001") else parser.parse(day, default=_ANY_DAY)


def _period_start(day: str) -> datetime:
    found = next(filter(None, (pattern.fullmatch(day) for pattern in _PERIODS)), None)
    if found is None or int(found["part"]) > 53:
        raise ValueError(day)
    year, kind, number = int(found["year"]), found["kind"].upper(), int(found["part"])
    if kind == "W":
        # Calendars differ on when a week starts. Counted so, week 0 has a day of its own.
        return datetime(year, 1, 1) + timedelta(max(0, 7 * number - 6))
    return datetime(year, 1 + (number - 1) * {"H": 6, "Q": 3}[kind], 1)
