"""Roles: the columns beside the target that say how rows count, and how they may be split.

A role is declared here, and has one line in `DatasetOptions`. Reading it from either table, carrying it through
views and joins, and naming it in a result all follow from the declaration.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, as_floats, kind_of, level_codes
from cbsel.core.errors import InputError
from cbsel.core.wording import counted, listing

# Each case of a counted row is a row to every selector and model.
MOST_CASES = 10_000_000
MOST_FOLDS = 20


@dataclass(frozen=True)
class Role:
    name: str
    # An amount or an outcome enters the scores. A label says which rows belong together, and an order which came
    # first. A plan says how to split the first table, and means nothing in a later one.
    kind: Literal["amount", "outcome", "label", "order", "plan"]
    help: str
    # For the report. It is formatted with the column's name.
    sentence: str
    # From the cells of the usable rows, in a Series that is named after the column.
    encode: Callable[[pd.Series], Array]
    # The argument of a scikit-learn `fit` that gives it.
    keyword: str | None = None
    # The roles that its column cannot also have.
    excludes: tuple[str, ...] = ()
    drops_zeros: bool = False
    needs_target: bool = False


def _weights(cells: pd.Series) -> Array:
    weight = _amounts(cells)
    _require(cells, np.isfinite(weight) & (weight >= 0), "weight", "numbers of zero or more")
    if not weight.any():
        raise InputError(f"Every weight in {cells.name!r} is zero. Give some rows a positive weight.")
    return weight


def _exposures(cells: pd.Series) -> Array:
    exposure = _amounts(cells)
    _require(cells, np.isfinite(exposure) & (exposure >= 0), "exposure", "numbers of zero or more")
    return exposure


def _counts(cells: pd.Series) -> Array:
    count = _amounts(cells)
    is_whole = np.isfinite(count) & (count == np.round(count))
    remedy = "Mend such rows. If the numbers are weights and not cases, use dataset.weight."
    _require(cells, is_whole & (count >= 0), "count", "whole numbers of zero or more", remedy)
    if count.sum() > MOST_CASES:
        raise InputError(
            f"The counts in {cells.name!r} add up to {count.sum():,.0f} cases, and the limit is {MOST_CASES:,}. "
            "Divide them by a common factor, or use fewer rows."
        )
    return count.astype(np.int64)


def _groups(cells: pd.Series) -> Array:
    _require_complete(cells, "group")
    return level_codes(cells)


def _folds(cells: pd.Series) -> Array:
    _require_complete(cells, "fold")
    codes, names = pd.factorize(cells, sort=True)
    if len(names) > MOST_FOLDS:
        raise InputError(
            f"The fold {cells.name!r} has {len(names):,} values, and the limit is {MOST_FOLDS}. If they name "
            "entities that no split may part, use dataset.group."
        )
    return codes.astype(np.int32)


def _times(cells: pd.Series) -> Array:
    """Only the order of times matters, so they become ranks."""
    _require_complete(cells, "time")
    if kind_of(cells) not in ("numeric", "date"):
        raise InputError(f"The time {cells.name!r} must hold dates or numbers.")
    return pd.factorize(cells, sort=True)[0].astype(np.int64)


WEIGHT = Role(
    "weight",
    "amount",
    help="The column of row weights.",
    sentence="Rows are weighted by {!r}.",
    encode=_weights,
    keyword="sample_weight",
    excludes=("group", "time"),
    drops_zeros=True,
)
GROUP = Role(
    "group",
    "label",
    help="The column of entities, such as customers, that no split may part.",
    sentence="No split of the first table parts the rows of one {!r}.",
    encode=_groups,
    keyword="groups",
    excludes=("time", "exposure"),
)
TIME = Role(
    "time",
    "order",
    help="The column of dates or numbers that splits must follow.",
    sentence="Time is {!r}.",
    encode=_times,
    keyword="time",
)
EXPOSURE = Role(
    "exposure",
    "amount",
    help="The column, such as years insured, that the target is proportional to.",
    sentence="The target is taken to be proportional to {!r}.",
    encode=_exposures,
    drops_zeros=True,
    needs_target=True,
)
EVENT = Role(
    "event",
    "outcome",
    help="The column that says whether a follow-up ended in an event. It makes the target a follow-up time.",
    sentence="The target is a follow-up time, and {!r} says whether it ended in an event or was censored.",
    # The schema has turned its labels into 0 and 1.
    encode=as_floats,
    excludes=("weight", "group", "time", "exposure", "count", "fold"),
    needs_target=True,
)
FOLD = Role(
    "fold",
    "plan",
    help="The column with your own folds. Every split follows it.",
    sentence="The folds are those of {!r}.",
    encode=_folds,
)
# A table holds no counts: it repeats each row as often as its count says.
COUNT = Role(
    "count",
    "amount",
    help="The column that says how many like cases a row stands for.",
    sentence="Each row stands for as many cases as {!r} says, and the figures count cases.",
    encode=_counts,
    excludes=("weight", "group", "time", "exposure"),
    drops_zeros=True,
)


def values_of(role: Role) -> Any:
    return field(default=None, repr=False, metadata={"role": role})


@dataclass(frozen=True, eq=False, kw_only=True)
class RoleValues:
    """A value for each row, in each role that needs no target. A `Response` holds the others."""

    weight: Array | None = values_of(WEIGHT)
    group: Array | None = values_of(GROUP)
    time: Array | None = values_of(TIME)
    fold: Array | None = values_of(FOLD)

    def role_values(self) -> dict[Role, Array]:
        """The rows' values in each role that is set, by the role."""
        return {role: values for role in TABLE_ROLES if (values := getattr(self, role.name)) is not None}


TABLE_ROLES: tuple[Role, ...] = tuple(declared.metadata["role"] for declared in fields(RoleValues))
ROLES = (WEIGHT, GROUP, TIME, EXPOSURE, EVENT, FOLD, COUNT)
# The `dataset` keys that each name one column.
ROLE_KEYS = ("target", *(role.name for role in ROLES))


def _amounts(cells: pd.Series) -> Array:
    return as_floats(cells) if kind_of(cells) == "numeric" else np.full(len(cells), np.nan)


def _require(
    cells: pd.Series, valid: Array, role: str, wanted: str, remedy: str = "Mend or remove such rows."
) -> None:
    if not valid.all():
        first = cells[~valid].head(1)
        others = f", one of {np.sum(~valid):,} such" if np.sum(~valid) > 1 else ""
        raise InputError(
            f"The {role} {cells.name!r} must hold {wanted}, but row {first.index[0]} holds {listing(first)}"
            f"{others}. {remedy}"
        )


def _require_complete(cells: pd.Series, role: str) -> None:
    missing = cells.index[cells.isna().to_numpy()]
    if len(missing):
        raise InputError(
            f"The {role} {cells.name!r} is missing in {counted(len(missing), 'row')}, first in row {missing[0]}. "
            "Fill or remove those rows."
        )
