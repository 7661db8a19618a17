"""Which parts a table's dates and texts offer to the selectors. The target plays no part in that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, is_constant
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.datasets.dates.formats import DURATION
from cbsel.datasets.dates.zones import local_times
from cbsel.datasets.features.clocks import TAIL, is_the_clock_again, span, standings
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.schema.sources import DAY, EPOCH, Calendar, FreeText, Source, values_of_date
from cbsel.response.classes import commonest
from cbsel.table.feature_map import GAP, LENGTH, PLACE, TEXT, Part
from cbsel.table.table import Table

# Rows that go through a cycle only once would let it stand for their date, which says nothing of later ones.
DAYS_IN = {"hour": 1, "weekday": 7, "day of the month": 30, "month": 365}
FEWEST_CYCLES = 1.9
MOST_DATES_ALL_PAIRED = 10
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
    names: Sequence[str],
    parsed: Mapping[str, Parsed],
    cases: Table,
    options: DatasetOptions,
    time: Array | None,
) -> Derived:
    """`names` are the columns that may offer parts, and `time` has the order of the cases, if that is known."""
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
            if name not in (options.time, *options.always_read):
                warn("cells", f"Excluded {name!r}. {fault}", features=[name])
    used = {name: column.take(cases.rows) for name, column in found.read.items()}
    for name, part in _offers(found.rules, used, cases, options, time):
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
    rules: Mapping[str, Source],
    used: Mapping[str, Parsed],
    table: Table,
    options: DatasetOptions,
    time: Array | None,
) -> Iterator[tuple[str, Part]]:
    """The names have no colon or square bracket, which LightGBM and XGBoost would refuse."""
    days: dict[str, Array] = {}
    times_of_day: dict[str, Array] = {}
    for name, rule in rules.items():
        if isinstance(rule, FreeText):
            yield from _scores_of(name, table)
        elif rule.date_format == DURATION:
            yield from [(f"{name} (days)", Part((name,), LENGTH))] * (name not in options.covariates)
        elif (times := local_times(used[name])).notna().any():
            cycles = [] if name in options.covariates else _cycles(times.dropna(), rule)
            yield from ((f"{name} ({cycle})", Part((name,), cycle)) for cycle in cycles)
            if times.nunique() > 1:
                alike = times_of_day if _is_time_of_day(times.dropna()) else days
                alike[name] = ((times - EPOCH) / DAY).to_numpy(float, na_value=np.nan)
    standing = standings(days, time)
    for name in days:
        # One that is asked for by name is a feature as it stands.
        if standing[name] != "clock" and name not in options.always_read:
            yield f"{name} ({PLACE})", Part((name,), PLACE, withheld=standing[name] == "doubtful")
    gaps = [
        pair
        for pair in _pairs(days, options.time)
        if not is_the_clock_again({name: days[name] for name in pair}, standing)
    ]
    for later, earlier in [*gaps, *_pairs(times_of_day, options.time)]:
        if not {later, earlier} <= set(options.covariates):
            yield f"{later} (days since {earlier})", Part((later, earlier), GAP)


def _scores_of(name: str, table: Table) -> Iterator[tuple[str, Part]]:
    if table.target and table.y.task == "multiclass":
        for code in commonest(table.y.values, MOST_SCORED_CLASSES).tolist():
            yield f"{name} ({table.y.classes[code]})", Part((name,), TEXT, code)
    elif table.target:
        yield name, Part((name,), TEXT)


def _cycles(times: pd.Series, rule: Calendar) -> list[str]:
    if _is_time_of_day(times):
        return ["hour"]
    covered = span(((times - EPOCH) / DAY).to_numpy(float))
    # A monthly date stands on the first or the last, and the weekday of that only names the month.
    is_monthly = times.dt.day.nunique() == 1 or times.dt.is_month_end.all()
    has = {
        "hour": rule.has_clock,
        "weekday": not is_monthly,
        "day of the month": not is_monthly,
        "month": True,
    }
    return [cycle for cycle, days in DAYS_IN.items() if has[cycle] and covered >= FEWEST_CYCLES * days]


def _is_time_of_day(times: pd.Series) -> bool:
    """One that was written without a date."""
    return bool((times.dt.year == 1900).all() and (times.dt.day_of_year == 1).all())


def _pairs(days: Mapping[str, Array], time: str | None) -> list[tuple[str, str]]:
    """The later one first. Among many dates, each is paired with the next in order and with the table's time."""
    if len(days) < 2:
        return []
    anchor = time if time in days else max(sorted(days), key=lambda name: np.isfinite(days[name]).sum())
    # On the rows that have both, since a date that is seldom filled may be so in one period.
    since = {name: _usual_gap(own - days[str(anchor)]) for name, own in days.items()}
    names = sorted(days, key=lambda name: (-since[name], name))
    if len(names) <= MOST_DATES_ALL_PAIRED:
        return list(combinations(names, 2))
    place = names.index(str(anchor))
    with_anchor = [(name, names[place]) for name in names[:place]] + [
        (names[place], name) for name in names[place + 1 :]
    ]
    return list(dict.fromkeys([*pairwise(names), *with_anchor]))


def _usual_gap(gaps: Array) -> float:
    known = gaps[np.isfinite(gaps)]
    return float(known.clip(*np.quantile(known, [TAIL, 1 - TAIL])).mean()) if len(known) else 0.0


def _why_none(rule: Source, has_target: bool) -> str:
    if isinstance(rule, Calendar):
        return (
            "Date: it covers no day, week, month or year twice, and it is constant or follows dataset.time."
        )
    return (
        "Free text that is the same in every row."
        if has_target
        else "Free text, which needs a dataset.target."
    )
