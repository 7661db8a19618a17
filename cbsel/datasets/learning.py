"""`learn_schema`: what a first table's cells mean, and which of its columns become features."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import unheard
from cbsel.datasets.dates.timeline import times_in_order
from cbsel.datasets.features.columns import learn_features
from cbsel.datasets.features.parts import Derived, known_parts, offered_parts
from cbsel.datasets.missing_codes import by_column
from cbsel.datasets.reading import labelled_rows
from cbsel.datasets.rows import require_enough
from cbsel.datasets.schema.labelling import Labelling
from cbsel.datasets.schema.quantities import Dates, Numbers
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.schema.target import TargetRule, learn_target
from cbsel.datasets.sheet import Sheet
from cbsel.table.table import Table

MOST_DATES = 200


@dataclass(frozen=True)
class Learnt:
    schema: Schema
    sheet: Sheet
    # Why each column that could have been a feature is none.
    excluded: dict[str, str]


def learn_schema(sheet: Sheet, labelling: Labelling) -> Learnt:
    target, cases = _target_and_cases(sheet, labelling)
    derived = offered_parts(
        _possible_sources(sheet), sheet.parsed, cases, sheet.options, _times(sheet, cases)
    )
    return _with_features(sheet, labelling, target, cases, derived)


def relearn_schema(schema: Schema, sheet: Sheet, labelling: Labelling) -> Learnt:
    """For training on other rows: the same features and parts, with the levels and classes that these rows have."""
    target, cases = _target_and_cases(sheet, labelling)
    learnt = _with_features(sheet, labelling, target, cases, known_parts(schema, sheet.parsed, sheet.options))
    known = {*schema.features, *sheet.options.keep, *learnt.schema.covariates}
    features = {name: rule for name, rule in learnt.schema.features.items() if name in known}
    strangers = {
        name: "It was no feature of the run." for name in learnt.schema.features if name not in known
    }
    relearnt = replace(learnt.schema, features=features, time_format=schema.time_format)
    return replace(learnt, schema=relearnt, excluded=learnt.excluded | strangers)


def candidates_in(sheet: Sheet, sources: Collection[str]) -> list[str]:
    """In file order. A column in a role is one too if the user asks for that, and the time is one for its parts."""
    options = sheet.options
    no_features = {options.target, *sheet.roles.values()} - {*options.always_read, *sources}
    return [name for name in sheet.raw.frame if name not in no_features]


def _target_and_cases(sheet: Sheet, labelling: Labelling) -> tuple[TargetRule | None, Table]:
    """The usable rows, without their roles."""
    name = sheet.options.target
    # Reading the rows will say what there is to say of them.
    with unheard():
        labels, rows = labelled_rows(
            replace(sheet, parsed=labelling.read(sheet.parsed)), name, labelling.grouping
        )
    rule = target = None
    if labels:
        rule = learn_target(labels.take(rows), sheet.options, labelling.grouping)
        target = rule.response(rule.encode(labels.take(rows)), {})
    require_enough(rows)
    return rule, Table({}, (), rows, target, file_rows=sheet.row_numbers.to_numpy())


def _possible_sources(sheet: Sheet) -> list[str]:
    """The dates and the texts that may offer parts."""
    options, parsed = sheet.options, sheet.parsed
    in_roles = {options.target, *sheet.roles.values()} - {options.time}
    barred = in_roles | {*options.drop, *options.protected}
    dates = [name for name in parsed if parsed[name].kind == "date" and options.dates == "parts"]
    wanted = {*dates, *options.text} - barred
    if (count := len(wanted.intersection(dates))) > MOST_DATES:
        raise InputError(
            f"The table has {count:,} columns of dates, and the limit is {MOST_DATES}. Drop some, or set "
            "dataset.dates=exclude."
        )
    return [name for name in parsed if name in wanted]


def _times(sheet: Sheet, cases: Table) -> Array | None:
    """The rank of each case's time, where there are dates to set beside it."""
    name = sheet.options.time
    if name is None or all(column.kind != "date" for column in sheet.parsed.values()):
        return None
    column = sheet.parsed[name].take(cases.rows)
    times, _ = times_in_order(column.values, column.kind == "numeric", name, sheet.options)
    return pd.factorize(times, sort=True)[0]


def _with_features(
    sheet: Sheet, labelling: Labelling, target: TargetRule | None, cases: Table, derived: Derived
) -> Learnt:
    options, parsed = sheet.options, sheet.parsed
    features, excluded = learn_features(candidates_in(sheet, derived.rules), parsed, cases, options, derived)
    covariates = tuple(sorted(options.covariates))
    if features.keys() <= set(covariates) and not derived.parts:
        why = "; ".join(f"{name!r}: {reason}" for name, reason in list(excluded.items())[:3])
        raise InputError(
            f"No feature is left to select from. {why} Check dataset.separator, or use dataset.keep."
        )
    schema = Schema(
        features=features,
        target=target,
        na_values=by_column(options.na_values),
        decimal=sheet.decimal,
        amounts={
            name: Numbers(unit=parsed[name].unit, words_are_missing=name in options.numeric)
            for role, name in sheet.roles.items()
            if role.kind == "amount"
        },
        events=labelling.events,
        covariates=covariates,
        sources=derived.rules,
        parts=derived.parts,
    )
    kept_dates = {
        name: rule.read(name, parsed[name].values, options)
        for name, rule in features.items()
        if isinstance(rule, Dates)
    }
    read = kept_dates | {name: derived.read[name] for name in derived.rules}
    return Learnt(schema, replace(sheet, read=read), excluded)
