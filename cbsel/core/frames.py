"""From the arguments of a scikit-learn `fit` to a `Table`."""

import fnmatch
import glob
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.encoding import (
    as_frame,
    column_names,
    encode_column,
    encode_group,
    encode_target,
    encode_time,
    encode_weight,
    kind_of,
    usable_rows,
)
from cbsel.core.errors import InputError
from cbsel.core.table import Column, Table
from cbsel.core.wording import listing, suggestion


def table_from_frame(
    X: Any,
    y: Any = None,
    *,
    task: str = "auto",
    cat_features: Iterable[str | int] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    keep: Iterable[str | int] | None = None,
) -> Table:
    """Encode what a Python caller passes to `fit`."""
    frame = as_frame(X)
    names = column_names(frame)
    if len(frame) < 2 or not names:
        raise InputError(
            f"X has {len(frame)} sample(s) and {len(names)} feature(s) (shape={frame.shape}) while a minimum "
            "of 1 is required for features and 2 for samples."
        )
    columns = _encode_features(frame, names, set(named_columns(cat_features, names, "cat_features")))
    given = {"y": y, "sample_weight": sample_weight, "groups": groups, "time": time}
    roles = {role: _aligned(values, X, role) for role, values in given.items() if values is not None}
    weight = encode_weight(roles["sample_weight"], "sample_weight") if "sample_weight" in roles else None
    rows = usable_rows(roles.get("y"), weight, len(frame))
    roles = {role: values.iloc[rows] for role, values in roles.items()}
    table = Table(
        columns,
        tuple(sorted(names)),
        rows,
        target=encode_target(roles["y"], task, "y", "task_type") if "y" in roles else None,
        weight=None if weight is None else weight[rows],
        group=encode_group(roles["groups"], "groups") if "groups" in roles else None,
        time=encode_time(roles["time"], "time") if "time" in roles else None,
        keep=frozenset(named_columns(keep, names, "keep")),
    )
    return table


def _encode_features(frame: pd.DataFrame, names: list[str], declared: set[str]) -> dict[str, Column]:
    series = dict(zip(names, (values for _, values in frame.items()), strict=True))
    kinds = {name: kind_of(values) for name, values in series.items()}
    if refused := [name for name in names if kinds[name] in ("date", "unsupported")]:
        raise InputError(
            f"Columns of unsupported type (datetime, timedelta, complex or nested): {listing(refused)}. "
            "Convert them to numbers or drop them."
        )
    return {
        name: encode_column(values, name in declared or kinds[name] == "categorical")
        for name, values in series.items()
    }


def named_columns(chosen: Iterable[str | int] | None, names: list[str], parameter: str) -> list[str]:
    """Columns given by name, pattern or position, as names."""
    found = []
    for item in [] if chosen is None else [chosen] if isinstance(chosen, str) else chosen:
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
    return [pattern] if pattern in names else fnmatch.filter(names, glob.escape(pattern).replace("[*]", "*"))


def _aligned(values: Any, X: Any, role: str) -> pd.Series:
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    labelled = isinstance(values, pd.Series)
    if not labelled and not isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
        if values.ndim != 1:
            raise InputError(f"{role} must be one column; got shape {values.shape}.")
    if len(values) != (rows := len(as_frame(X))):
        raise InputError(f"{role} has length {len(values):,} but X has {rows:,} rows. They must match.")
    if labelled and isinstance(X, pd.DataFrame) and not values.index.equals(X.index):
        raise InputError(
            f"The index of {role} differs from the index of X. Align them with {role}.loc[X.index], "
            f"or pass {role}.to_numpy() to pair rows by position."
        )
    return pd.Series(values).infer_objects()
