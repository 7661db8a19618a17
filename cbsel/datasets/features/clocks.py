"""What a date's place in time is: the rows' own clock, or a number like any other, as a date of birth is.

A model that leans on the clock looks good on shuffled rows, and fails on later ones. The target plays no part here.
"""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array

Standing = Literal["clock", "ordinary", "doubtful"]

# The span leaves out this share of the rows at each end, where a placeholder such as 1900-01-01 would lie.
TAIL = 0.025
# A date follows the time, or the order of the rows, from this rank correlation on.
FOLLOWS = 0.5
# No table is gathered for so many days and then shuffled, as far as one can tell without asking.
DECADES = 20 * 365
# Beside another date, one hardly moves if it has under this share of that one's span.
HARDLY_MOVES = 0.1


def standings(days: Mapping[str, Array], time: Array | None) -> dict[str, Standing]:
    """`days` and `time` have a number for each row."""
    if time is not None:
        return {name: "clock" if _follows(own, time) else "ordinary" for name, own in days.items()}
    spans = {name: span(own) for name, own in days.items()}
    # The rows' own date is most likely the latest, and one candidate keeps the work linear in the dates.
    latest = max(sorted(days), key=lambda name: np.nanmedian(days[name]), default="")

    def is_ordinary(name: str) -> bool:
        own = days[name]
        if spans[name] >= DECADES and not _follows(own, np.arange(len(own))):
            return True
        # As with the day on which an account was opened, beside that of a loan.
        is_wider = HARDLY_MOVES * spans[name] <= spans[latest] < spans[name]
        is_earlier = bool(np.mean(own > days[latest]) <= TAIL)
        return is_wider and is_earlier and not _follows(own, days[latest])

    return {name: "ordinary" if is_ordinary(name) else "doubtful" for name in days}


def is_the_clock_again(ends: Mapping[str, Array], standing: Mapping[str, Standing]) -> bool:
    """Whether the gap between two dates is one that follows the time, less one that hardly moves."""
    narrow, wide = sorted(ends, key=lambda name: span(ends[name]))
    return standing[wide] == "clock" and span(ends[narrow]) < HARDLY_MOVES * span(ends[wide])


def span(days: Array) -> float:
    first, last = np.nanquantile(days, [TAIL, 1 - TAIL])
    return float(last - first) / (1 - 2 * TAIL)


def _follows(days: Array, order: Array) -> bool:
    ranks = pd.DataFrame({"days": days, "order": order}).dropna().rank()
    return (ranks.nunique() > 1).all() and abs(ranks["days"].corr(ranks["order"])) >= FOLLOWS
