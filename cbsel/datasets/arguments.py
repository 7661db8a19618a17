"""From the arguments of a scikit-learn `fit` to a `Table`. Here a column's dtype says what it holds."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import kind_of
from cbsel.core.errors import InputError
from cbsel.core.roles import ROLES
from cbsel.core.wording import listing
from cbsel.datasets.frames import as_frame, column_names
from cbsel.datasets.names import named_columns
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.rows import require_splittable, role_values, table_of_rows, usable_rows
from cbsel.datasets.schema.schema import Schema, learn_column
from cbsel.response.choice import ObjectiveChoice
from cbsel.response.encoding import encode_target, with_objective, with_roles
from cbsel.table.table import Table

Columns = Iterable[str | int] | None


def table_from_frame(X: Any, y: Any = None, **arguments: Any) -> Table:
    return learn_from_frame(X, y, **arguments)[0]


def learn_from_frame(
    X: Any,
    y: Any = None,
    *,
    task: str = "auto",
    cat_features: Columns = None,
    keep: Columns = None,
    objective: ObjectiveChoice | None = None,
    **roles: Any,
) -> tuple[Table, Schema]:
    """`roles` go by `fit`'s own keywords, such as `sample_weight`, or else by their names."""
    frame = as_frame(X)
    names = column_names(frame)
    if len(frame) < 2 or not names:
        raise InputError(
            f"X has {len(frame)} sample(s) and {len(names)} feature(s) (shape={frame.shape}) while a minimum "
            "of 1 is required for features and 2 for samples."
        )
    parsed = _by_dtype(frame.set_axis(names, axis=1), set(named_columns(cat_features, names, "cat_features")))
    learnt = {name: learn_column(name, column) for name, column in parsed.items()}

    labels = None if y is None else aligned(y, X, len(frame), "y")
    role_of = {role.keyword or role.name: role for role in ROLES}
    cells = {
        role_of[key]: aligned(given, X, len(frame), key) for key, given in roles.items() if given is not None
    }
    rows = usable_rows(len(frame), labels, cells)
    target = None if labels is None else encode_target(labels.iloc[rows], task, "y", "task_type")
    used = {role: column.iloc[rows] for role, column in cells.items()}
    values = role_values(used)
    if target:
        target = with_roles(with_objective(target, objective) if objective else target, values)
    table = replace(
        table_of_rows(rows, target, values),
        columns={name: column for name, (_, column) in learnt.items()},
        features=tuple(sorted(names)),
        keep=frozenset(named_columns(keep, names, "keep")),
    )
    require_splittable(used)
    return table, Schema({name: rule for name, (rule, _) in learnt.items()})


def _by_dtype(frame: pd.DataFrame, declared: set[str]) -> dict[str, Parsed]:
    kinds = {name: kind_of(cells) for name, cells in frame.items()}
    if refused := [name for name, kind in kinds.items() if kind in ("date", "unsupported")]:
        raise InputError(
            f"Columns of unsupported type (datetime, timedelta, complex or nested): {listing(refused)}. "
            "Convert them to numbers or drop them."
        )
    return {
        name: Parsed(cells, "categorical" if name in declared else kinds[name])
        for name, cells in frame.items()
    }


def with_target(frame: pd.DataFrame, y: Any, X: Any) -> tuple[pd.DataFrame, str]:
    """`X`, as a `frame`, with `y` in a column, and that column's name.

    A `y` that has a name replaces the column of that name, from which it was most likely made.
    """
    if np.ndim(y) == 2 and np.shape(y)[1] > 1:
        raise InputError('y must be one column. For survival, give the time, and dataset={"event": COLUMN}.')
    labels = list(y.columns) if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
    name = labels[0]
    if name in (None, ""):
        name = "target"
        while name in frame:
            name += "_"
    column = aligned(y, X, len(frame), "y").set_axis(frame.index).rename(name)
    joined = pd.concat([frame.drop(columns=name, errors="ignore"), column], axis=1)
    return joined, str(name)


def aligned(values: Any, X: Any, rows: int, role: str) -> pd.Series:
    """An argument that has a value for each row of `X`, as a Series named `role`."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    labelled = isinstance(values, pd.Series)
    if not labelled and not isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
        if values.ndim != 1:
            raise InputError(f"{role} must be one column; got shape {values.shape}.")
    if len(values) != rows:
        raise InputError(f"{role} has length {len(values):,} but X has {rows:,} rows. They must match.")
    if labelled and isinstance(X, pd.DataFrame) and not values.index.equals(X.index):
        raise InputError(
            f"The index of {role} differs from the index of X. Align them with {role}.loc[X.index], "
            f"or pass {role}.to_numpy() to pair rows by position."
        )
    return pd.Series(values).infer_objects().rename(role)
