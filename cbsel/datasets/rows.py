"""Which rows of a table are used, and their values in each role."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, as_floats, kind_of
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.roles import Role
from cbsel.core.table import Table, Target
from cbsel.core.wording import counted

FEWEST_ROWS = 6

# The cells of each role's column, in a Series that is named after it.
RoleCells = Mapping[Role, pd.Series]


def usable_rows(count: int, labels: pd.Series | None, roles: RoleCells) -> Array:
    """Positions of the rows that have a target, and that no role drops."""
    rows = np.arange(count)
    if labels is not None:
        # Arrow tells NaN from a missing value.
        missing = np.isnan(as_floats(labels)) if kind_of(labels) == "numeric" else labels.isna().to_numpy()
        rows = _without(rows, missing, "a missing target")
    for role, cells in roles.items():
        if role.drops_zeros:
            rows = _without(rows, role.encode(cells.iloc[rows]) == 0, f"a {role.name} of zero")
    return rows


def require_enough(rows: Array) -> None:
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"Only {counted(len(rows), 'row')} can be used. The table needs at least {FEWEST_ROWS}."
        )


def table_of_rows(rows: Array, target: Target | None, roles: RoleCells) -> Table:
    """A table with no features yet. `roles` holds the cells of these rows alone."""
    values: dict[str, Any] = {
        role.name: role.encode(cells) for role, cells in roles.items() if target or not role.needs_target
    }
    return Table({}, (), rows, target, **values)


def require_splittable(roles: RoleCells) -> None:
    for role, cells in roles.items():
        if role.kind != "amount" and cells.nunique() < 2:
            raise InputError(
                f"The {role.name} {cells.name!r} has one value, and a split needs at least two. Choose another."
            )


def _without(rows: Array, dropped: Array, cause: str) -> Array:
    if dropped.any():
        warn("unused_rows", f"Dropped {counted(int(dropped.sum()), 'row')} with {cause}.")
    return rows[~dropped]
