"""Which parts a table's dates and texts offer to the selectors. The target plays no part in that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from cbsel.core.dtypes import is_constant
from cbsel.core.errors import InputError
from cbsel.core.ranks import rank_scores
from cbsel.datasets.dates import DURATION
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.schema.sources import DAY, Calendar, FreeText, Source, local_times, values_of_date
from cbsel.response.classes import commonest
from cbsel.table.feature_map import GAP, LENGTH, TEXT, Part
from cbsel.table.table import Table

# Rows that go through a cycle only once would let it stand for their date, which says nothing of later ones.
DAYS_IN = {"hour": 1, "weekday": 7, "day of the month": 30, "month": 365}
FEWEST_CYCLES = 1.9
# The span leaves out this share of the rows at each end, where a placeholder such as 1900-01-01 would lie.
TAIL = 0.025
MOST_DATES_ALL_PAIRED = 4
# A gap that follows the present date this closely is that date in disguise.
MOST_LIKE_A_DATE = 0.5
MOST_SCORED_CLASSES = 10


@dataclass
class Derived:
    rules: dict[str, Source] = field(default_factory=dict)
    parts: dict[str, Part] = field(default_factory=dict)
    # The cells of each date and text, as its rule reads them.
    read: dict[str, Parsed] = field(default_factory=dict)
    # Why a date or a text offers nothing.
    excluded: dict[str, str] = field(default_factory=dict)


def offered_parts(
    names: Sequence[str], parsed: Mapping[str, Parsed], cases: Table, options: DatasetOptions
) -> Derived:
    """`names` are the columns that may offer parts."""
    found = Derived()
    for name in names:
        try:
            if name in options.text:
                found.rules[name], found.read[name] = (
                    FreeText(),
                    FreeText().read(name, parsed[name].values, options),
                )
            else:
                found.rules[name], found.read[name] = Calendar.learn(name, parsed[name].values, options)
        except InputError as fault:
            found.excluded[name] = str(fault)
    used = {name: column.take(cases.rows) for name, column in found.read.items()}
    for name, part in _offers(found.rules, used, cases, options):
        while name in parsed and part.sources != (name,):
            name += "_"
        if _varies(part, found.rules, used):
            found.parts[name] = part
    return _without_idle_sources(found, options)


def known_parts(schema: Schema, parsed: Mapping[str, Parsed], options: DatasetOptions) -> Derived:
    """Those of the schema's parts that these cells can give."""
    found = Derived()
    for name in filter(schema.sources.__contains__, parsed):
        try:
            found.read[name] = schema.sources[name].read(name, parsed[name].values, options)
            found.rules[name] = schema.sources[name]
        except InputError as fault:
            found.excluded[name] = str(fault)
    found.parts = {
        name: part for name, part in schema.parts.items() if set(part.sources) <= found.read.keys()
    }
    return _without_idle_sources(found, options)


def _varies(part: Part, rules: Mapping[str, Source], used: Mapping[str, Parsed]) -> bool:
    if part.kind == TEXT:
        return used[part.sources[0]].values.nunique(dropna=False) > 1
    return not is_constant(values_of_date(part, rules, used))


def _without_idle_sources(found: Derived, options: DatasetOptions) -> Derived:
    offering = {source for part in found.parts.values() for source in part.sources}
    idle = {
        name: _why_none(rule, bool(options.target))
        for name, rule in found.rules.items()
        if name not in offering
    }
    rules = {name: rule for name, rule in found.rules.items() if name in offering}
    return replace(found, rules=rules, excluded=found.excluded | idle)


def _offers(
    rules: Mapping[str, Source], used: Mapping[str, Parsed], table: Table, options: DatasetOptions
) -> Iterator[tuple[str, Part]]:
    """The names have no colon or square bracket, which LightGBM and XGBoost would refuse."""
    dates = {}
    for name, rule in rules.items():
        if isinstance(rule, FreeText):
            yield from _scores_of(name, table)
        elif rule.date_format == DURATION:
            yield f"{name} (days)", Part((name,), LENGTH)
        elif len(times := local_times(used[name]).dropna()):
            dates[name] = times
            yield from ((f"{name} ({cycle})", Part((name,), cycle)) for cycle in _cycles(times, rule))
    for later, earlier in _pairs(dates, options.time):
        gap = Part((later, earlier), GAP)
        present = options.time if options.time in (later, earlier) else later
        if _is_a_gap_of_its_own(values_of_date(gap, rules, used), used[str(present)].values):
            yield f"{later} (days since {earlier})", gap


def _scores_of(name: str, table: Table) -> Iterator[tuple[str, Part]]:
    if table.target and table.y.task == "multiclass":
        for code in commonest(table.y.values, MOST_SCORED_CLASSES).tolist():
            yield f"{name} ({table.y.classes[code]})", Part((name,), TEXT, code)
    elif table.target:
        yield name, Part((name,), TEXT)


def _cycles(times: pd.Series, rule: Calendar) -> list[str]:
    if _is_time_of_day(times):
        return ["hour"]
    span = (times.quantile(1 - TAIL) - times.quantile(TAIL)) / DAY / (1 - 2 * TAIL)
    # A monthly date stands on the first or the last, and the weekday of that only names the month.
    is_monthly = times.dt.day.nunique() == 1 or times.dt.is_month_end.all()
    has = {
        "hour": rule.has_clock,
        "weekday": not is_monthly,
        "day of the month": not is_monthly,
        "month": True,
    }
    return [cycle for cycle, days in DAYS_IN.items() if has[cycle] and span >= FEWEST_CYCLES * days]


def _is_time_of_day(times: pd.Series) -> bool:
    """One that was written without a date."""
    return bool((times.dt.year == 1900).all() and (times.dt.day_of_year == 1).all())


def _pairs(dates: Mapping[str, pd.Series], time: str | None) -> Iterator[tuple[str, str]]:
    """The later one first. Among many dates, each is paired with the next in order and with the table's time."""
    for are_clocks in (False, True):
        names = [
            name
            for name, times in dates.items()
            if _is_time_of_day(times) == are_clocks and times.nunique() > 1
        ]
        if len(names) < 2:
            continue
        anchor = time if time in names else max(sorted(names), key=lambda name: len(dates[name]))
        # On the rows that have both, since a date that is seldom filled may be so in one period.
        since = {name: _days_between(dates[name], dates[str(anchor)]) for name in names}
        names.sort(key=lambda name: (-since[name], name))
        neighbours = set(pairwise(names))
        for pair in combinations(names, 2):
            if len(names) <= MOST_DATES_ALL_PAIRED or pair in neighbours or anchor in pair:
                yield pair


def _days_between(later: pd.Series, earlier: pd.Series) -> float:
    days = (later.groupby(level=0).first() - earlier.groupby(level=0).first()).dropna() / DAY
    return float(days.clip(days.quantile(TAIL), days.quantile(1 - TAIL)).mean()) if len(days) else 0.0


def _is_a_gap_of_its_own(gap: np.ndarray, present: pd.Series) -> bool:
    is_known = ~np.isnan(gap)
    if is_known.sum() < 2:
        return False
    ranks = rank_scores(gap[is_known]), present[is_known].rank().to_numpy()
    return not all(map(np.ptp, ranks)) or abs(np.corrcoef(*ranks)[0, 1]) < MOST_LIKE_A_DATE


def _why_none(rule: Source, has_target: bool) -> str:
    if isinstance(rule, Calendar):
        return "Date: its rows cover no day, week, month or year twice, and it has no gap to another date."
    return (
        "Free text that is the same in every row."
        if has_target
        else "Free text, which needs a dataset.target."
    )
