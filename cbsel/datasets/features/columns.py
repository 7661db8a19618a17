"""Which of a table's columns become features, and why each of the others does not."""

from collections.abc import Mapping

from cbsel.core.errors import InputError
from cbsel.datasets.features.parts import Derived
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.schema import Rule, learn_column
from cbsel.datasets.screening.exclusions import reason_to_exclude
from cbsel.table.table import Table


def learn_features(
    candidates: list[str],
    parsed: Mapping[str, Parsed],
    cases: Table,
    options: DatasetOptions,
    derived: Derived,
) -> tuple[dict[str, Rule], dict[str, str]]:
    """Each feature's rule, and why each of the other candidates is excluded."""
    features: dict[str, Rule] = {}
    excluded: dict[str, str] = {}
    asked_for = options.always_read
    for name in candidates:
        is_a_source = name in derived.rules or name in derived.excluded
        # A date that is kept on request is a feature itself, beside its parts.
        if is_a_source and (name not in asked_for or name in options.text):
            excluded |= {name: derived.excluded[name]} if name in derived.excluded else {}
            continue
        reason = _reason_not_to_encode(name, parsed.get(name), options)
        if reason is None:
            rule, column = learn_column(name, parsed[name], options)
            reason = None if name in asked_for else reason_to_exclude(name, column, cases)
        if reason is None:
            features[name] = rule
        else:
            excluded[name] = reason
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
