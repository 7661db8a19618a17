"""Recognising and parsing dates that are stored as text."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from cbsel.core.encoding import kind_of, label_text
from cbsel.core.errors import InputError

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"[0-2]?\d:[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)? ?(?:[ap]m)?"
_DAY = (
    r"[12]\d{3}[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:[12]\d{3}|\d\d)|(?:19|20)\d\d[-/][01]\d"
    rf"|[0-3]?\d[- ]?{_MONTH}[- ,]*\d{{2,4}}|{_MONTH}[- .]+(?:[0-3]?\d,? )?\d{{4}}|\d{{4}}年\d\d?月\d\d?日"
)
DATE_PATTERN = rf"(?i)^(?:(?:{_DAY})(?:[ T,]+{_CLOCK} ?(?:z|utc|[-+]\d\d:?(?:\d\d)?)?)?|{_CLOCK})$"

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


def times_in_order(series: pd.Series, is_numeric: bool, name: str, time_format: str | None) -> pd.Series:
    """Numbers or dates that sort as the times do."""
    if series.isna().any():
        return series
    if is_numeric:
        return _year_first(series, name)
    codes, distinct = pd.factorize(series)
    for pattern in _PERIODS:
        parts = pd.Series(distinct, dtype=object).map(str).str.extract(pattern).astype(float)
        if parts.notna().all(axis=None):
            return pd.Series((100 * parts["year"] + parts["part"]).to_numpy()[codes], index=series.index)
    return parse_dates(series, name, time_format)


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


def parse_dates(series: pd.Series, name: str, time_format: str | None) -> pd.Series:
    """Dates from text or date objects. Refuses text that reads both day first and month first."""
    text = series.astype(object).where(series.notna(), None).map(label_text, na_action="ignore")
    written = pd.Index(text.dropna().unique())
    typed = kind_of(series) == "date"
    readings: dict[str, pd.DatetimeIndex] = {}
    for pattern in [time_format] if time_format and not typed else _candidates(written[0]):
        try:
            readings[pattern] = pd.to_datetime(written, format=pattern, utc=True)
        except ValueError:
            continue
    if not readings:
        raise InputError(
            f"Column {name!r} does not hold dates in one format (the first is {written[0]!r}). Mend it, or give "
            "the format, as in dataset.time_format=%d/%m/%Y."
        )
    (pattern, dates), *others = readings.items()
    for other_pattern, other in others:
        if (other.argsort() != dates.argsort()).any():
            raise InputError(
                f"The dates in {name!r}, such as {written[0]!r}, could be day first or month first. "
                f"Set dataset.time_format to '{pattern}' or '{other_pattern}'."
            )
    return pd.Series(dates.take(written.get_indexer(text), fill_value=pd.NaT), index=series.index)


def _candidates(example: str) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(example, dayfirst=day_first) for day_first in (True, False)]
    # Nobody writes the year, then the day, then the month.
    usual = [guess for guess in guesses if guess and not (guess.startswith("%Y") and guess[3:5] == "%d")]
    return list(dict.fromkeys(["ISO8601", *usual, *_OTHER_FORMATS]))
