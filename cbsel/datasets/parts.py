"""Which parts a table's dates and texts offer to the selectors. The target plays no part in that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from cbsel.core.dependence import rank_scores
from cbsel.core.encoding import is_constant
from cbsel.core.errors import InputError
from cbsel.core.table import GAP, LENGTH, TEXT, Column, Part, Table
from cbsel.datasets.dates import DURATION
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.cells import Parsed
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.schema.sources import DAY, Calendar, FreeText, Source, local_times, values_of_date
from cbsel.stats.text import Words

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
    columns: dict[str, Column] = field(default_factory=dict)
    # Why a date or a text offers nothing.
    excluded: dict[str, str] = field(default_factory=dict)


def derive(
    names: Sequence[str], parsed: Mapping[str, Parsed], table: Table, options: DatasetOptions, earlier: Schema
) -> Derived:
    """`names` are the columns that may offer parts. Those of an `earlier` schema offer the ones that it has."""
    found, read = Derived(), dict[str, Parsed]()
    for name in names:
        try:
            rule = earlier.sources.get(name) or (FreeText() if name in options.text else None)
            if rule:
                read[name] = rule.read(name, parsed[name].values, options)
            else:
                rule, read[name] = Calendar.learn(name, parsed[name].values, options)
            found.rules[name] = rule
        except InputError as fault:
            found.excluded[name] = str(fault)
    used = {name: column.take(table.rows) for name, column in read.items()}
    offered = earlier.parts if earlier.has_columns else dict(_offers(found.rules, used, table, options))
    words = {name: Words.of(read[name].values) for name, rule in found.rules.items() if rule.kind == "text"}
    for name, part in offered.items():
        if not set(part.sources) <= read.keys():
            continue
        while name in parsed and name not in words:
            name += "_"
        if part.kind == TEXT:
            # Until its score is learnt, it tells which rows have the same text.
            column = Column(
                pd.factorize(read[part.sources[0]].values)[0], False, words=words[part.sources[0]]
            )
        else:
            column = Column(values_of_date(part, found.rules, read), False)
        if earlier.has_columns or not is_constant(column.values[table.rows]):
            found.parts[name], found.columns[name] = part, column
    offering = {source for part in found.parts.values() for source in part.sources}
    found.excluded |= {name: _why_none(found.rules[name], table) for name in found.rules.keys() - offering}
    found.rules = {name: rule for name, rule in found.rules.items() if name in offering}
    return found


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
        for code in np.argsort(-np.bincount(table.y.values), kind="stable")[:MOST_SCORED_CLASSES].tolist():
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


def _why_none(rule: Source, table: Table) -> str:
    if isinstance(rule, Calendar):
        return "Date: its rows cover no day, week, month or year twice, and it has no gap to another date."
    return (
        "Free text that is the same in every row."
        if table.target
        else "Free text, which needs a dataset.target."
    )
