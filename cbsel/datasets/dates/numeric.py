"""Dates that are stored as numbers: how they count, and what gives one away."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array

DAY_SECONDS = 86_400
# SAS counts days for a date and seconds for a timestamp. No date is this many days from its origin.
MOST_SAS_DAYS = 3_000_000
_DATE_NAME = re.compile(r"(?i:(?:^|[\W_])(?:date|dt|dob|datetime|timestamp|ts)(?:[\W_]|$)|date$)|[a-z]Date")
_NO_DATE_NAME = re.compile(r"(?i)(?:(?:^|[\W_])to[\W_]?|[a-z](?-i:To)|candi|man)date")
# Seconds since 1970 are so unlike any amount that a weaker name will do.
_TIME_NAME = re.compile(r"(?i)(?:^|[\W_])(?:time|at|on|epoch|created|updated)$|[a-z](?-i:At|Time)$")


@dataclass(frozen=True)
class Count:
    origin: str
    unit_seconds: float
    # The values that the dates of a table usually have.
    usual: tuple[float, float]
    is_utc: bool = False


COUNTS = {
    "unix": Count("1970-01-01", 1, (3e8, 2.5e9), is_utc=True),
    "unix_ms": Count("1970-01-01", 1e-3, (3e11, 2.5e12), is_utc=True),
    "excel": Count("1899-12-30", DAY_SECONDS, (30_000, 55_000)),
    "sas": Count("1960-01-01", DAY_SECONDS, (10_000, 30_000)),
}
COUNTS["%s"] = COUNTS["unix"]


def counted_dates(texts: pd.Series, kind: str) -> Array | None:
    """None unless all are numbers that give a date. Each is rounded to the millisecond, as a fraction of a day errs."""
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").to_numpy(float)
    count = COUNTS[kind]
    seconds = numbers * np.where((kind == "sas") & (abs(numbers) > MOST_SAS_DAYS), 1, count.unit_seconds)
    if not (abs(seconds) < MOST_SAS_DAYS * DAY_SECONDS).all():
        return None
    return np.datetime64(count.origin, "us") + np.round(1000 * seconds).astype("timedelta64[ms]")


def likely_kind(name: str, values: Array) -> str | None:
    """The format of a column of numbers whose name and range both say that it is a date."""
    is_a_date, is_a_time = bool(_DATE_NAME.search(_NO_DATE_NAME.sub("", name))), bool(_TIME_NAME.search(name))
    if not (is_a_date or is_a_time) or len(known := values[np.isfinite(values) & (values != 0)]) < 2:
        return None
    low, high = np.quantile(known, [0.05, 0.95])
    for kind, count in COUNTS.items():
        if (is_a_date or count.is_utc) and count.usual[0] <= np.median(known) <= count.usual[1]:
            return kind if high <= 2 * count.usual[1] else None
    for pattern, year_unit, month_unit in (("%Y%m%d", 10_000, 100), ("%Y%m", 100, 1)):
        months = known // month_unit % 100
        is_in_range = low >= 1900 * year_unit and high < 2100 * year_unit
        if is_a_date and is_in_range and ((months >= 1) & (months <= 12)).all():
            return pattern
    return None
