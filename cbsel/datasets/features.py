"""Which of a table's columns become features, and why each of the others does not."""

from collections.abc import Collection, Mapping

from cbsel.core.errors import InputError
from cbsel.core.table import Column, Table
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parts import Derived
from cbsel.datasets.schema.cells import Parsed
from cbsel.datasets.schema.schema import Rule, Schema, learn_column
from cbsel.datasets.screening.exclusions import reason_to_exclude


def sources_among(
    parsed: Mapping[str, Parsed], in_roles: Collection[str | None], options: DatasetOptions, earlier: Schema
) -> list[str]:
    """The dates and the texts that may offer parts."""
    if earlier.has_columns:
        return [name for name in parsed if name in earlier.sources]
    barred = {*in_roles} - {options.time} | {*options.drop, *options.protected, *options.covariates}
    dates = [name for name in parsed if parsed[name].kind == "date" and options.dates == "parts"]
    wanted = {*dates, *options.text} - barred
    return [name for name in parsed if name in wanted]


def learn_features(
    candidates: list[str],
    parsed: Mapping[str, Parsed],
    table: Table,
    options: DatasetOptions,
    earlier: Schema,
    derived: Derived,
) -> tuple[dict[str, tuple[Rule, Column]], dict[str, str]]:
    """Each feature's rule and values, and why each of the other candidates is excluded."""
    features: dict[str, tuple[Rule, Column]] = {}
    excluded: dict[str, str] = {}
    asked_for = {*options.keep, *options.covariates}
    for name in candidates:
        is_a_source = name in derived.rules or name in derived.excluded
        # A date that is kept on request is a feature itself, beside its parts.
        if is_a_source and (name not in asked_for or name in options.text):
            excluded |= {name: derived.excluded[name]} if name in derived.excluded else {}
            continue
        reason = _reason_not_to_encode(name, parsed.get(name), options)
        if reason is None:
            rule, column = learn_column(name, parsed[name], options)
            reason = None if name in asked_for else reason_to_exclude(name, column, table)
        if reason is None and earlier.has_columns and name not in earlier.features and name not in asked_for:
            reason = "It was no feature of the run."
        if reason is None:
            features[name] = rule, column
        else:
            excluded[name] = reason
    if features.keys() <= set(options.covariates) and not derived.parts:
        why = "; ".join(f"{name!r}: {reason}" for name, reason in list(excluded.items())[:3])
        raise InputError(
            f"No feature is left to select from. {why} Check dataset.separator, or use dataset.keep."
        )
    return features, excluded


def _reason_not_to_encode(name: str, parsed: Parsed | None, options: DatasetOptions) -> str | None:
    if parsed is None:
        return "Listed in dataset.drop."
    if name in options.protected:
        return "Listed in dataset.protected."
    asked_by = [key for key in ("keep", "covariates") if name in getattr(options, key)]
    if parsed.kind == "unsupported":
        if asked_by:
            raise InputError(
                f"dataset.{asked_by[0]} names {name!r}, whose type ({parsed.values.dtype}) no model can use. Remove it."
            )
        return f"Its type, {parsed.values.dtype}, is not numbers or levels."
    if parsed.kind == "date" and not asked_by:
        return (
            "Date or time, which dataset.dates=exclude leaves out."
            if options.dates == "exclude"
            else "Date or time."
        )
    return None
