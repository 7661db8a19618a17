"""Checks the keys that name columns against the columns that there are."""

import fnmatch
import glob
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.roles import ROLE_KEYS, ROLES
from cbsel.core.wording import listing, suggestion
from cbsel.datasets.files import layout
from cbsel.datasets.options import COLUMN_LIST_KEYS, DatasetOptions, literal_hint


def with_checked_roles(options: DatasetOptions, frame: pd.DataFrame, needs_target: bool) -> DatasetOptions:
    names = list(frame.columns)
    if not names:
        raise InputError("The table is empty. Give one with columns and rows.")

    def column(name: str, key: str) -> str:
        if layout.clean_name(name) in names:
            return layout.clean_name(name)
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
    if options.rows:
        changes["rows"] = {column(name, "rows"): values for name, values in options.rows.items()}
    return replace(options, **changes)


def matching(
    patterns: Iterable[str], names: Sequence[str], key: str, spared: Collection[str] = ()
) -> list[str]:
    """The columns that a list names. `*` matches any text, unless a column has exactly that name.

    No pattern matches a `spared` column, such as the target.
    """
    found, known = [], set(names)
    for pattern in map(layout.clean_name, patterns):
        if pattern in known:
            found.append(pattern)
        elif "*" not in pattern:
            hint = literal_hint(pattern) or suggestion(pattern, names)
            raise InputError(f"{key} names {pattern!r}, which is not a column. {hint}")
        elif matches := columns_like(pattern, [name for name in names if name not in spared]):
            found += matches
        else:
            raise InputError(
                f"{key} has the pattern {pattern!r}, which matches no column. {suggestion(pattern, names)}"
            )
    return list(dict.fromkeys(found))


def named_columns(chosen: Iterable[str | int] | None, names: list[str], parameter: str) -> list[str]:
    """Columns given by name, pattern or position, as names."""
    found = []
    for item in as_list(chosen):
        if isinstance(item, numbers.Integral) and not isinstance(item, bool):
            if not 0 <= int(item) < len(names):
                raise InputError(f"{parameter} position {item} is out of range for {len(names)} columns.")
            found.append(names[int(item)])
        elif matches := columns_like(str(item), names):
            found += matches
        else:
            problem = "matches no column" if "*" in str(item) else "is not a column"
            raise InputError(f"{parameter} names {item!r}, which {problem}. {suggestion(item, names)}")
    return found


def columns_like(pattern: str, names: list[str]) -> list[str]:
    """`*` matches any text, unless a column has exactly that name."""
    if pattern in names or "*" not in pattern:
        return [pattern] if pattern in names else []
    only_stars = glob.escape(pattern).replace("[*]", "*")
    return [name for name in names if fnmatch.fnmatchcase(name, only_stars)]


def as_list(given: Iterable[Any] | None) -> list[Any]:
    """One name stands for a list of it."""
    if isinstance(given, str):
        return [given]
    return [] if given is None else list(given)


def _where_the_target_may_be(name: str, frame: pd.DataFrame, options: DatasetOptions) -> str:
    names = list(frame.columns)
    if len(names) == 1 and name in names[0].replace('"', " ").split():
        return "If spaces part the columns, set dataset.separator=whitespace."
    if not options.transpose and layout.holds(frame.iloc[:, 0], name).sum() == 1:
        return "It starts a row: if the features are in rows, set dataset.transpose=true."
    layout_keys = "If those are not the names, set dataset.header_row or dataset.separator."
    return suggestion(name, names, f"Choose from {listing(names, 12)}. {layout_keys}")
