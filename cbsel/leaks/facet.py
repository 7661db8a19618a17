"""One thing about the target that a column could give away, beside what is known of it beforehand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.ranks import dense, rank_scores
from cbsel.datasets.screening.sentinels import sentinels_in_target
from cbsel.response.classes import Classes
from cbsel.stats.association import thinned
from cbsel.stats.explained import Explained
from cbsel.table.table import Table

FEWEST_ROWS = 20
# With this share of zeros, whether a number is zero is an outcome of its own, as whether there was a claim.
MANY_ZEROS = 0.1
# In periods: enough for a year of days.
LONGEST_LAG = 370
# No user's column can have these names.
SIZE, PAST = "\0size", "\0past"


@dataclass(frozen=True, eq=False)
class Facet:
    # Independent rows, whose target is the facet.
    rows: Table
    # Columns that no audit can doubt: any exposure, the calendar of the rows' time, and the target's own past.
    known: Sequence[str]
    # Whether it is all of an outcome, so that a copy of it is of no other use.
    is_whole: bool
    _news: dict[str, list[float]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        beyond = ", beyond what is known beforehand" if self.known else ""
        return f"the target{beyond}" if self.is_whole else f"whether the target is zero{beyond}"

    @cached_property
    def ranked(self) -> Table:
        """Numbers become ranks, so that no long tail leaves a few rows to speak for all."""
        y = self.rows.y
        return self.rows if y.is_classes else self.rows.with_target(replace(y, values=rank_scores(y.values)))

    def news(self, name: str) -> float:
        """The share that a column explains of what is not known beforehand, on the scale that suits it best."""
        return max(self.news_by_scale(name))

    def news_by_scale(self, name: str) -> list[float]:
        if name not in self._news:
            self._news[name] = [_beyond(explained.by(name), given) for explained, given in self._scales]
        return self._news[name]

    def beyond_the_known(self, share: float) -> float:
        return _beyond(share, self._scales[0][1])

    def carrier(self, feature: str, sources: Sequence[str]) -> str:
        """Of a gap's two dates, the later answers for its values, and the emptier for what its blanks tell."""
        explained, is_blank = self._scales[0][0], ~self.rows.present(feature)
        if len(sources) == 1 or 2 * explained.by_values(is_blank, categorical=True) < explained.by(feature):
            return sources[0]
        parts = self.rows.feature_map.parts

        def filled(date: str) -> int:
            return max(self.rows.present(name).sum() for name, part in parts.items() if date in part.sources)

        return min(sources, key=filled)

    @cached_property
    def _scales(self) -> list[tuple[Explained, float]]:
        """Each with the most that any known column explains. A leak shows at any time, but must in new groups too."""
        tables = [replace(table, weight=None, time=None) for table in dict.fromkeys([self.rows, self.ranked])]
        return [
            (Explained(table), max([0.0, *(_given(table, name) for name in self.known)])) for table in tables
        ]


def has_rows_to_audit(seen: Table) -> bool:
    return seen.target is not None and len(seen.without_copies()) >= FEWEST_ROWS


def facets_of(seen: Table, calendar: Sequence[str]) -> list[Facet]:
    """Those that have rows enough."""
    y = seen.y
    targets = [(target, True) for target in y.facets()]
    if y.task == "regression" and MANY_ZEROS <= np.mean(y.values == 0) < 1:
        targets.append((Classes((y.values != 0).astype(int), classes=("0", "not 0"), derived=True), False))
    facets = []
    for target, is_whole in targets:
        rows = seen.predicting(target)
        known = {SIZE: y.size, PAST: _earlier_values(rows) if rows.has_dates else None}
        columns = {name: _by_file_row(rows, values) for name, values in known.items() if values is not None}
        rows = _independent_rows(rows.with_values(columns))
        if len(rows) >= FEWEST_ROWS and np.ptp(rows.y.values):
            facets.append(Facet(rows, [*columns, *calendar], is_whole))
    return facets


def _given(table: Table, name: str) -> float:
    """The first rows of a series have a past too, which only the table lacks."""
    rows = table.take(np.flatnonzero(table.present(name)))
    if len(rows) < FEWEST_ROWS:
        return 0.0
    # Ranges of ranks straddle the gaps between clusters, which a straight line follows.
    straight = pd.Series(rows.values(name)).corr(pd.Series(rows.y.values)) if np.ptp(rows.values(name)) else 0
    return float(np.fmax(Explained(rows).by(name), straight**2))


def _beyond(share: float, given: float) -> float:
    return (share - given) / max(1 - given, 1e-3)


def _by_file_row(table: Table, values: Array) -> Array:
    spread = np.full(table.rows.max() + 1, np.nan)
    spread[table.rows] = values
    return spread


def _earlier_values(table: Table) -> Array:
    """The target some periods before, in the same group, at the lag that foretells it best."""
    assert table.time is not None
    group = np.zeros(len(table), dtype=int) if table.group is None else dense(table.group)
    order = np.lexsort((table.time, group))
    values, group = table.y.values[order].astype(float), group[order]
    # Several rows a period may be several series, side by side.
    step = round(len(table) / len(np.unique(group * (table.time.max() + 1) + table.time[order])))
    lags = range(step, min(LONGEST_LAG * step, max(step, len(table) // 2)) + 1, step)
    sample = np.linspace(0, len(table) - 1, min(len(table), 2000)).astype(int)

    def miss(lag: int) -> float:
        later = sample[(sample >= lag) & (group[sample] == group[sample - lag])]
        return (
            float(np.abs(values[later] - values[later - lag]).mean())
            if 2 * len(later) >= len(sample)
            else np.inf
        )

    return pd.Series(values).groupby(group).shift(min(lags, key=miss)).to_numpy()[np.argsort(order)]


def _independent_rows(table: Table) -> Table:
    # A row's copies would explain it.
    rows = thinned(table).without_copies()
    if not rows.y.is_classes:
        # Rows that share a sentinel make every column look like a leak.
        rows = rows.take(np.flatnonzero(~sentinels_in_target(rows)[1]))
    if rows.group is not None and pd.Series(rows.y.values).groupby(rows.group).nunique().max() == 1:
        rows = rows.take(np.unique(rows.group, return_index=True)[1])
    return rows
