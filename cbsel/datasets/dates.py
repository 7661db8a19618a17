"""Recognising and parsing dates that are stored as text."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from cbsel.core.dtypes import kind_of, label_text
from cbsel.core.errors import InputError
from cbsel.datasets.missing_codes import codes_in
from cbsel.datasets.numbers import MISSING_WORDS
from cbsel.datasets.options import DatasetOptions

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = f"(?:{_MONTHS})[a-z]*"
_YEAR = r"(?:19|20)\d\d"
_CLOCK = r"[0-2]?\d:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)? ?(?:[ap]m)?"
_DAY = (
    r"[12]\d{3}[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:[12]\d{3}|\d\d)|(?:19|20)\d\d[-/][01]\d"
    rf"|[0-3]?\d[- ]?{_MONTH}[- ,]*\d{{2,4}}|{_MONTH}[- .]+(?:[0-3]?\d,? )?\d{{4}}|\d{{4}}年\d\d?月\d\d?日"
    rf"|(?:{_MONTHS})-\d\d|(?:0[1-9]|1[0-2])[-/]{_YEAR}|{_YEAR}M[01]\d|{_YEAR}[-/. ]?[HQW]\d\d?|[HQW]\d\d?[-/. ]{_YEAR}"
)
# SAS puts a colon before the time of day, and DB2 a dash before one with dots.
_TIME_OF_DAY = rf"[ T,:]+{_CLOCK} ?(?:z|utc|[-+]\d\d:?(?:\d\d)?)?|-\d\d\.\d\d\.\d\d(?:\.\d+)?"
DATE_PATTERN = rf"(?i)^(?:(?:{_DAY})(?:{_TIME_OF_DAY})?|{_CLOCK})$"

# The format of a column of durations.
DURATION = "duration"
# That of halves, quarters and weeks, for which strftime has none.
PERIODS = "periods"
_OTHER_FORMATS = (
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%m-%y",
    "%m-%d-%y",
    "%d-%b-%y",
    "%b-%Y",
    "%b-%y",
    "%m/%Y",
    "%m-%Y",
    "%YM%m",
    "%d%b%Y",
    "%d%b%y",
    "%d%b%Y:%H:%M:%S",
    "%d%b%Y:%H:%M:%S.%f",
    "%d%b%y:%H:%M:%S",
    "%Y-%m-%d-%H.%M.%S",
    "%Y-%m-%d-%H.%M.%S.%f",
    PERIODS,
    "%H:%M:%S",
    "%H:%M",
)
_PERIODS = (
    r"^(?P<year>\d{4})[-/. ]?(?P<kind>[HQW])(?P<part>\d\d?)$",
    r"^(?P<kind>[HQW])(?P<part>\d\d?)[-/. ]?(?P<year>\d{4})$",
)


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
        written = _Written(pd.Series([text]), text)
        readings = (written.read_as(pattern) for pattern in (self.date_format, "ISO8601"))
        return next((dates[0] for dates in readings if dates is not None and len(dates)), None)

    def ends_before(self, other: "Timeline") -> bool:
        """False where one has dates and the other numbers."""
        return self.times.dtype.kind == other.times.dtype.kind and self.times.iloc[-1] < other.times.iloc[0]


def times_in_order(
    cells: pd.Series, is_numeric: bool, name: str, time_format: str | None
) -> tuple[pd.Series, str | None]:
    """Numbers or dates that sort as the times do, and the format of the dates."""
    if cells.isna().any():
        return cells, None
    if is_numeric:
        return _year_first(cells, name), None
    return parse_dates(cells, name, time_format)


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


def parse_dates(cells: pd.Series, name: str, time_format: str | None) -> tuple[pd.Series, str | None]:
    """Dates from text or date objects, and their format. Refuses text whose order depends on the format."""
    if cells.dtype.kind == "m":
        return cells, DURATION
    written = _Written(cells, name)
    if time_format and kind_of(cells) != "date":
        return written.read_as_one_of([time_format])
    return written.read_as_one_of(written.likely_formats(), same=np.argsort)


def parse_later_dates(
    cells: pd.Series, name: str, options: DatasetOptions, learnt: str | None
) -> tuple[pd.Series, str | None]:
    """In the table's own `time_format`, or else the first table's, or else any that leaves no doubt."""
    if learnt == DURATION:
        return _durations(cells, name), DURATION
    written = _Written(cells, name, missing=[*codes_in(name, options.na_values), *MISSING_WORDS, ""])
    if options.time_format and kind_of(cells) != "date":
        return written.read_as_one_of([options.time_format])
    if learnt and written.read_as(learnt) is not None:
        return written.read_as_one_of([learnt])
    return written.read_as_one_of(written.likely_formats())


def _durations(cells: pd.Series, name: str) -> pd.Series:
    try:
        return pd.to_timedelta(cells.astype(object).where(cells.notna(), None).map(str, na_action="ignore"))
    except ValueError as error:
        raise InputError(
            f"Column {name!r} must hold durations, such as '2 days 15:00:00' ({error})."
        ) from None


def _period_starts(texts: pd.Index) -> pd.DatetimeIndex | None:
    for pattern in _PERIODS:
        parts = pd.Series(texts, dtype=object).str.upper().str.extract(pattern)
        if not parts.notna().all(axis=None):
            continue
        number = parts["part"].astype(int)
        month = 1 + (number - 1) * parts["kind"].map({"H": 6, "Q": 3, "W": 0})
        if not month.between(1, 12).all() or number.max() > 53:
            return None
        starts = pd.to_datetime(
            pd.DataFrame({"year": parts["year"].astype(int), "month": month, "day": 1}), utc=True
        )
        # Calendars differ on when a week starts. Counted so, week 0 has a day of its own.
        days = (7 * number - 6).clip(lower=0).where(parts["kind"] == "W", 0)
        return pd.DatetimeIndex(starts + pd.to_timedelta(days, unit="D"))
    return None


class _Written:
    """The different texts of a column of dates."""

    def __init__(self, cells: pd.Series, name: str, missing: Collection[str] = ()) -> None:
        codes, distinct = pd.factorize(cells)
        texts = pd.Series([label_text(cell).strip() for cell in distinct], dtype=object)
        is_missing = texts.str.lower().isin([text.lower() for text in missing])
        places, self._texts = pd.factorize(texts.mask(is_missing))
        self._codes = np.append(places, -1)[codes]
        self._index = cells.index
        self._name = name

    def likely_formats(self) -> list[str]:
        guesses = []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Parsing dates in")
            for example in self._texts[:1]:
                guesses += [guess_datetime_format(example, dayfirst=day_first) for day_first in (True, False)]
        # Nobody writes the year, then the day, then the month.
        usual = [guess for guess in guesses if guess and not (guess.startswith("%Y") and guess[3:5] == "%d")]
        return list(dict.fromkeys(["ISO8601", *usual, *_OTHER_FORMATS]))

    def read_as(self, pattern: str) -> pd.DatetimeIndex | None:
        if pattern == PERIODS:
            return _period_starts(self._texts)
        try:
            return pd.to_datetime(self._texts, format=pattern, utc=True)
        except ValueError:
            return None

    def read_as_one_of(
        self, patterns: Sequence[str], same: Callable[[Any], Any] = np.asarray
    ) -> tuple[pd.Series, str]:
        """By the first format that fits. Any other that fits must agree with it in what `same` gives."""
        readings = {pattern: dates for pattern in patterns if (dates := self.read_as(pattern)) is not None}
        if not readings:
            raise InputError(
                f"Column {self._name!r} does not hold dates in one format (the first is {self._texts[0]!r}). Mend "
                "it, or give the format, as in dataset.time_format=%d/%m/%Y."
            )
        (pattern, dates), *others = readings.items()
        for other_pattern, other in others:
            if (same(other) != same(dates)).any():
                raise InputError(
                    f"The dates in {self._name!r}, such as {self._texts[0]!r}, could be day first or month first. "
                    f"Set dataset.time_format to '{pattern}' or '{other_pattern}'."
                )
        # A missing cell's code, -1, takes the NaT at the end.
        return pd.Series(dates.insert(len(dates), pd.NaT)[self._codes], index=self._index), pattern
