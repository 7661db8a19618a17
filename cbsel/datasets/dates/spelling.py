"""What a written date looks like, and its three pieces: the day, the time of day and the zone.

A column has few different days, so a slow and strict parser can read those. The other two need no format.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cbsel.core.dtypes import Array

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = f"(?:{_MONTHS})[a-z]*"
_RECENT_YEAR = r"(?:19|20)\d\d"
# With those that databases write for a date that has not come, or is not known.
_YEAR = r"(?:[12]\d{3}|9999|4712|0001)"
_DAY = (
    rf"{_YEAR}[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:{_YEAR}|\d\d)|{_RECENT_YEAR}[-/][01]\d"
    rf"|(?:[a-z]{{3,9}}, )?(?:[0-3]?\d[- ]?{_MONTH}[- ,]*\d{{2,4}}|{_MONTH}[- .]+(?:[0-3]?\d,? )?\d{{4}})"
    rf"|\d{{4}}年\d\d?月\d\d?日|(?:{_MONTHS})-\d\d|(?:0[1-9]|1[0-2])[-/]{_RECENT_YEAR}|{_RECENT_YEAR}M[01]\d"
    rf"|{_RECENT_YEAR}[-/. ]?[HQW]\d\d?|[HQW]\d\d?[-/. ]{_RECENT_YEAR}"
)
_CLOCK = r"(?P<hour>[0-2]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
_ZONE = r" ?(?P<zone>z|[a-z]{2,4}t|utc)? ?(?:(?P<sign>[-+])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?"
# SAS puts a colon before the time of day, and DB2 a dash before one with dots.
_BEFORE_CLOCK = "[ T,:]+"
_DB2_CLOCK = r"-(\d\d)\.(\d\d)\.(\d\d(?:\.\d+)?)$"
DATE_PATTERN = rf"(?i)^(?:{_DAY})(?:{_DB2_CLOCK})?$|^(?:(?:{_DAY}){_BEFORE_CLOCK})?{_CLOCK}{_ZONE}$"
_PIECES = rf"(?is)^(?P<day>.*?)(?:(?:^|{_BEFORE_CLOCK}){_CLOCK}{_ZONE})?$"

# In hours from UTC: the names of RFC 822, and those of Europe. Most others stand for several places.
ZONE_NAMES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6},
    **{"PST": -8, "PDT": -7, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
}


@dataclass(frozen=True)
class Pieces:
    """Each has a value for each of some texts."""

    days: pd.Series
    # Since midnight. NaN where no time of day is written.
    seconds: Array
    # In minutes from UTC. NaN where no zone is written, or none that is known.
    offsets: Array
    unknown_zones: list[str]

    @classmethod
    def whole(cls, texts: pd.Series) -> "Pieces":
        unknown = np.full(len(texts), np.nan)
        return cls(texts, unknown, unknown, [])

    @classmethod
    def of(cls, texts: pd.Series) -> "Pieces":
        usual = pc.replace_substring_regex(
            pa.array(texts, pa.string()), rf"(\d{{2}}){_DB2_CLOCK}", r"\1 \2:\3:\4"
        )
        found = pc.extract_regex(usual, _PIECES)

        def word(name: str) -> pd.Series:
            return pc.utf8_upper(found.field(name)).to_pandas()

        def number(name: str) -> Array:
            digits = pc.replace_substring(found.field(name), ",", ".")
            return pc.cast(pc.if_else(pc.equal(digits, ""), None, digits), pa.float64()).to_numpy(False)

        hour, half = number("hour"), word("half")
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "PM"))
        seconds = 3600 * hour + 60 * number("minute") + np.nan_to_num(number("second"))

        names, sign = word("zone"), np.where(word("sign") == "-", -1, 1)
        written = sign * (60 * number("zone_hours") + np.nan_to_num(number("zone_minutes")))
        offsets = np.where(np.isnan(written), 60 * names.map(ZONE_NAMES).to_numpy(float), written)
        unknown = sorted(set(names[np.isnan(offsets)].unique()) - {""})
        return cls(found.field("day").to_pandas(), seconds, offsets, unknown)
