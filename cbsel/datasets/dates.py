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
from cbsel.datasets.numbers import MISSING_WORDS
from cbsel.datasets.options import DatasetOptions

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"[0-2]?\d:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)? ?(?:[ap]m)?"
_DAY = (
    r"[12]\d{3}[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:[12]\d{3}|\d\d)|(?:19|20)\d\d[-/][01]\d"
    rf"|[0-3]?\d[- ]?{_MONTH}[- ,]*\d{{2,4}}|{_MONTH}[- .]+(?:[0-3]?\d,? )?\d{{4}}|\d{{4}}年\d\d?月\d\d?日"
)
DATE_PATTERN = rf"(?i)^(?:(?:{_DAY})(?:[ T,]+{_CLOCK} ?(?:z|utc|[-+]\d\d:?(?:\d\d)?)?)?|{_CLOCK})$"

# The format of a column of durations.
DURATION = "duration"
_OTHER_FORMATS = (
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%m-%y",
    "%m-%d-%y",
    "%d-%b-%y",
    "%b-%Y",
    "%H:%M:%S",
    "%H:%M",
)
# Halves, quarters and weeks, for which there is no format.
_PERIODS = (
    r"(?i)^(?P<year>\d{4})[-/. ]?[HQW](?P<part>\d\d?)$",
    r"(?i)^[HQW](?P<part>\d\d?)[-/. ]?(?P<year>\d{4})$",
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
    codes, distinct = pd.factorize(cells)
    for pattern in _PERIODS:
        parts = pd.Series(distinct, dtype=object).map(str).str.extract(pattern).astype(float)
        if parts.notna().all(axis=None):
            numbers = (100 * parts["year"] + parts["part"]).to_numpy()
            return pd.Series(numbers[codes], index=cells.index), None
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
    written = _Written(cells, name, missing=[*options.na_values, *MISSING_WORDS, ""])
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
