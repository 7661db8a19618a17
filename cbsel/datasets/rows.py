"""Which rows of a table are used, and their values in each role."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, as_floats, kind_of
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.roles import COUNT, EXPOSURE, TABLE_ROLES, Role
from cbsel.core.wording import counted
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.options import DatasetOptions
from cbsel.response.base import Response
from cbsel.table.table import Table

FEWEST_ROWS = 6
MISSING_TARGET = "a missing target"

# The cells of each role's column, in a Series that is named after it.
RoleCells = Mapping[Role, pd.Series]


@dataclass(frozen=True)
class RowCounts:
    """What became of each of a file's data rows."""

    used: int
    filtered: int
    unlabelled: int
    # Notes, totals, copies, empty rows, and those with no weight, exposure or count.
    dropped: int
    not_sampled: int = 0

    @classmethod
    def of(
        cls, table: Table, total: int, filtered: int, labels: pd.Series | None, raw: RawTable
    ) -> "RowCounts":
        """`total` and `filtered` are of the rows that were held, and `raw` counts those that never were."""
        used = np.count_nonzero(np.bincount(table.rows))
        unlabelled = 0 if labels is None else int(is_missing(labels).sum())
        return cls(
            int(used),
            filtered + raw.filtered,
            unlabelled,
            int(total - used - filtered - unlabelled),
            raw.not_sampled,
        )

    @property
    def total(self) -> int:
        return sum(astuple(self))

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))


def usable_rows(
    count: int, labels: pd.Series | None, roles: RoleCells, unlabelled: str = MISSING_TARGET
) -> Array:
    """Positions of the rows that have a target, and that no role drops. A counted row comes once for each case."""
    rows = np.arange(count)
    if labels is not None:
        rows = _without(rows, is_missing(labels), unlabelled)
    if EXPOSURE in roles:
        rows = _without(rows, is_missing(roles[EXPOSURE])[rows], "a missing exposure")
    for role, cells in roles.items():
        if role.drops_zeros:
            is_zero = role.encode(cells.iloc[rows]) == 0
            if role is EXPOSURE and labels is not None:
                _require_no_outcome(labels.iloc[rows[is_zero]], str(cells.name))
            article = "an" if role.name[0] in "aeiou" else "a"
            rows = _without(rows, is_zero, f"{article} {role.name} of zero")
    if COUNT in roles:
        return np.repeat(rows, COUNT.encode(roles[COUNT].iloc[rows]))
    return rows


def is_missing(cells: pd.Series) -> Array:
    # Arrow tells NaN from a missing value.
    return np.isnan(as_floats(cells)) if kind_of(cells) == "numeric" else cells.isna().to_numpy()


def require_enough(rows: Array) -> None:
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"Only {counted(len(rows), 'row')} can be used. The table needs at least {FEWEST_ROWS}."
        )


def role_values(cells: RoleCells) -> dict[Role, Array]:
    """`cells` are those of the usable rows alone."""
    return {role: role.encode(own) for role, own in cells.items() if role is not COUNT}


def table_of_rows(rows: Array, target: Response | None, roles: Mapping[Role, Array]) -> Table:
    """A table with no features yet."""
    own: dict[str, Any] = {role.name: values for role, values in roles.items() if role in TABLE_ROLES}
    return Table({}, (), rows, target, **own)


def require_splittable(roles: RoleCells) -> None:
    for role, cells in roles.items():
        if role.kind not in ("amount", "outcome") and cells.nunique() < 2:
            raise InputError(
                f"The {role.name} {cells.name!r} has one value, and a split needs at least two. Choose another."
            )


def require_whole_groups(table: Table, options: DatasetOptions) -> None:
    if table.fold is None or table.group is None:
        return
    parted = int((pd.Series(table.fold).groupby(table.group).nunique() > 1).sum())
    if parted:
        raise InputError(
            f"The folds in {options.fold!r} part {counted(parted, 'group')} of {options.group!r}, which would "
            "flatter every score. Mend them, or remove dataset.fold."
        )


def _require_no_outcome(unexposed: pd.Series, exposure: str) -> None:
    """No rate explains a claim in no time, and to drop it would understate every rate."""
    if kind_of(unexposed) == "numeric" and len(rows := unexposed.index[as_floats(unexposed) != 0]):
        raise InputError(
            f"The exposure {exposure!r} is zero in {counted(len(rows), 'row')} whose target is not, first in row "
            f'{rows[0]}. Mend those, or drop them with "dataset.na_values={{{exposure}:[0]}}".'
        )


def _without(rows: Array, dropped: Array, cause: str) -> Array:
    if dropped.any():
        warn("unused_rows", f"Dropped {counted(int(dropped.sum()), 'row')} with {cause}.")
    return rows[~dropped]
