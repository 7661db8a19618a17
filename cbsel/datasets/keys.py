"""The `dataset` keys that name columns, checked against a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.roles import ROLE_KEYS, ROLES
from cbsel.core.wording import listing, suggestion
from cbsel.datasets.files import layout
from cbsel.datasets.names import clean_name, matching
from cbsel.datasets.options import COLUMN_LIST_KEYS, DatasetOptions, literal_hint


def with_checked_roles(options: DatasetOptions, frame: pd.DataFrame, needs_target: bool) -> DatasetOptions:
    names = list(frame.columns)
    if not names:
        raise InputError("The table is empty. Give one with columns and rows.")

    def column(name: str, key: str) -> str:
        if clean_name(name) in names:
            return clean_name(name)
        hint = _where_the_target_may_be(name, frame, options) if key == "target" else suggestion(name, names)
        raise InputError(f"dataset.{key} names {name!r}, which is not a column. {literal_hint(name) or hint}")

    changes: dict[str, Any] = {}
    for key in ROLE_KEYS:
        name = getattr(options, key)
        # On the command line `null` is a column's name if there is one, and otherwise unsets the key.
        changes[key] = None if name is None or (name == "null" and name not in names) else column(name, key)
    for key in COLUMN_LIST_KEYS:
        listed = getattr(options, key)
        changes[key] = [name for name in listed if name != "null" or name in names]
        changes[key] = matching(
            changes[key], names, f"dataset.{key}", spared=[changes[role] for role in ROLE_KEYS]
        )
    if changes["target"] is None and needs_target:
        raise InputError(
            f"No target is given. Set dataset.target to one of the columns: {listing(names, 12)}."
        )
    if changes["target"] is None and (unused := [key for key in ("event", "covariates") if changes[key]]):
        raise InputError(f"dataset.{unused[0]} needs a dataset.target. Name one, or remove it.")
    if changes["fold"] and changes["time"]:
        raise InputError(
            "dataset.fold and dataset.time each say how to split, and your folds would train on the future. "
            "Remove one."
        )
    # A sweep over targets drops them all, so that none is a feature of another.
    changes["drop"] = [name for name in changes["drop"] if name != changes["target"]]
    claims = {key: {changes[key]} - {None} if key in ROLE_KEYS else set(changes[key]) for key in changes}
    clashes = [
        ("categorical", "numeric"),
        ("drop", "keep"),
        ("protected", "keep"),
        ("event", "keep"),
        *(("text", key) for key in (*ROLE_KEYS, "categorical", "numeric", "covariates")),
        *(("covariates", key) for key in ("target", "event", "drop", "keep", "protected")),
        *((role.name, other) for role in ROLES for other in role.excludes),
    ]
    for first, second in [*clashes, *(("target", key) for key in ("keep", "protected", *ROLE_KEYS[1:]))]:
        if both := claims[first] & claims[second]:
            raise InputError(
                f"{listing(sorted(both))} is in dataset.{first} and dataset.{second}. Choose one."
            )
    if isinstance(options.na_values, Mapping):
        matching(options.na_values, names, "dataset.na_values")
    if isinstance(options.time_format, Mapping):
        matching(options.time_format, names, "dataset.time_format")
    if options.rows:
        changes["rows"] = {column(name, "rows"): values for name, values in options.rows.items()}
    return replace(options, **changes)


def _where_the_target_may_be(name: str, frame: pd.DataFrame, options: DatasetOptions) -> str:
    names = list(frame.columns)
    if len(names) == 1 and name in names[0].replace('"', " ").split():
        return "If spaces part the columns, set dataset.separator=whitespace."
    if not options.transpose and layout.holds(frame.iloc[:, 0], name).sum() == 1:
        return "It starts a row: if the features are in rows, set dataset.transpose=true."
    layout_keys = "If those are not the names, set dataset.header_row or dataset.separator."
    return suggestion(name, names, f"Choose from {listing(names, 12)}. {layout_keys}")
