"""From pandas and NumPy data of any dtype to a `Table`. The caller's data is never changed."""

import numbers
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types as dtypes
from scipy import sparse

from cbsel.core.copies import with_repeated_rows
from cbsel.core.errors import InputError, warn
from cbsel.core.table import Array, Column, Table, Target
from cbsel.core.wording import counted, listing, suggestion

# Whole numbers with more distinct values than this are read as a quantity, not as classes.
MOST_DETECTED_CLASSES = 10
MOST_CLASSES = 200
MOSTLY_MISSING = 0.5

_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal"}
_TIME_OBJECTS = {"datetime", "datetime64", "date", "time", "timedelta", "timedelta64", "period"}


def kind_of(series: pd.Series) -> str:
    """One of numeric, categorical, date or unsupported."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype) or dtypes.is_bool_dtype(dtype):
        return "categorical"
    if dtypes.is_complex_dtype(dtype):
        return "unsupported"
    if dtypes.is_numeric_dtype(dtype):
        return "numeric"
    if dtype.kind in "mM":
        return "date"
    sample = series if dtypes.is_object_dtype(dtype) else series.dropna().head(100).astype(object)
    held = dtypes.infer_dtype(sample.dropna(), skipna=True)
    if held in _NUMBER_OBJECTS:
        return "numeric"
    if held in _TIME_OBJECTS:
        return "date"
    nested = held == "mixed" and not all(map(dtypes.is_hashable, sample))
    return "unsupported" if held == "complex" or nested else "categorical"


def as_floats(series: pd.Series) -> Array:
    if dtypes.is_object_dtype(series.dtype):
        series = series.where(series.notna(), np.nan)
    return series.to_numpy(dtype=np.float64, na_value=np.nan)


def level_codes(series: pd.Series) -> Array:
    """Codes in order of first appearance, so that neither dtype nor spelling changes a result."""
    return pd.factorize(series)[0].astype(np.int32)


def encode_column(series: pd.Series, categorical: bool) -> Column:
    if categorical:
        return Column(level_codes(series), True)
    values = as_floats(series)
    return Column(values, False, origin=_origin(values))


def _origin(values: Array) -> float:
    """What to subtract, so that float32 keeps the differences between the values."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    origin = low if abs(low) > 100 * (high - low) else 0.0
    # One zero among epoch seconds hides from the range how close the others are.
    sample = values[:: len(values) // 1000 + 1]
    distinct = np.unique(sample[np.isfinite(sample)])
    if len(distinct) < 4:
        return origin
    lower, middle, upper = (float(distinct[len(distinct) * quarter // 4]) for quarter in (1, 2, 3))
    crowded = 1e-13 * abs(middle) < upper - lower < 1e-6 * abs(middle - origin)
    return middle if crowded else origin


def label_text(label: object) -> str:
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def encode_target(series: pd.Series, task: str, name: str, task_key: str) -> Target:
    """Encode a target without missing values. `task` may also be auto or classification."""
    kind = kind_of(series)
    if kind in ("date", "unsupported"):
        raise InputError(f"The target {name!r} has type {series.dtype}. Give numbers or class labels.")
    distinct = series.nunique()
    if distinct < 2:
        held = f"only one value, {listing(series.head(1))} (one class)" if distinct else "no values"
        raise InputError(f"The target {name!r} has {held}. Choose a target with at least two values.")
    floats = as_floats(series) if kind == "numeric" else None
    if floats is not None and np.isinf(floats).any():
        raise InputError(f"The target {name!r} holds infinite values. Remove those rows.")
    continuous = floats is not None and distinct > 2 and bool((floats % 1 != 0).any())
    few_classes = distinct <= max(2, min(MOST_DETECTED_CLASSES, len(series) // 3))
    if task == "regression" or (task == "auto" and floats is not None and (continuous or not few_classes)):
        if floats is None:
            raise InputError(
                f"The target {name!r} holds labels such as {listing(series.unique()[:3])}, which regression "
                f"cannot use. Set {task_key}=auto."
            )
        return Target(floats, "regression")
    if continuous or distinct > min(MOST_CLASSES, max(MOST_DETECTED_CLASSES, len(series) // 2)):
        remedy = (
            "Choose another target" if floats is None else f"It looks continuous: set {task_key}=regression"
        )
        raise InputError(f"The target {name!r} has {distinct:,} distinct values, not classes. {remedy}.")
    if task == "binary" and distinct > 2:
        raise InputError(f"The target {name!r} has {distinct} classes, not two. Set {task_key}=multiclass.")
    if task == "classification" and floats is not None and distinct > MOST_DETECTED_CLASSES:
        warn(
            f"The target {name!r} holds {distinct:,} different whole numbers, which look like a quantity but are "
            f"taken as classes. Set {task_key}=regression, or {task_key}=multiclass if they are classes."
        )
    codes, labels = pd.factorize(series.astype(object), sort=True)
    classes = tuple(map(label_text, labels))
    return Target(codes.astype(np.int32), "binary" if distinct == 2 else "multiclass", classes)


def encode_weight(series: pd.Series, name: str) -> Array:
    weight = as_floats(series) if kind_of(series) == "numeric" else np.full(len(series), np.nan)
    bad = ~(np.isfinite(weight) & (weight >= 0))
    if bad.any():
        raise InputError(
            f"The weight {name!r} must hold numbers of zero or more, but row {_first_row(series, bad)} holds "
            f"{listing(series[bad].head(1))}. Mend or remove such rows."
        )
    if not weight.any():
        raise InputError(f"Every weight in {name!r} is zero. Give some rows a positive weight.")
    return weight


def encode_group(series: pd.Series, name: str) -> Array:
    _require_complete(series, f"The group {name!r}")
    if series.nunique() < 2:
        raise InputError(f"The group {name!r} has one value, so no split can respect it. Choose another.")
    return level_codes(series)


def encode_time(series: pd.Series, name: str) -> Array:
    """Only the order of times matters, so they become ranks."""
    _require_complete(series, f"The time {name!r}")
    if kind_of(series) not in ("numeric", "date") or series.nunique() < 2:
        raise InputError(f"The time {name!r} must hold at least two different dates or numbers.")
    return pd.factorize(series, sort=True)[0].astype(np.int64)


def usable_rows(target: pd.Series | None, weight: Array | None, count: int) -> Array:
    """Positions of the rows with a target and a weight above zero."""
    usable = np.ones(count, dtype=bool)
    if target is not None:
        usable = (~np.isnan(as_floats(target)) if kind_of(target) == "numeric" else target.notna()) & usable
        if not usable.all():
            warn(f"Dropped {counted(count - int(usable.sum()), 'row')} with a missing target.")
    if weight is not None and not weight.all():
        warn(f"Dropped {counted(int((weight == 0).sum()), 'row')} with a weight of zero.")
        usable = usable & (weight > 0)
    return np.flatnonzero(usable)


def is_constant(values: Array) -> bool:
    """Missing counts as a value, since a model can split on it."""
    first = values[0]
    return bool(np.isnan(values).all() if np.isnan(first) else (values == first).all())


def warn_of_mostly_missing(table: Table) -> None:
    names = [name for name in table.features if table.present(name).mean() < MOSTLY_MISSING]
    if names:
        warn(f"Mostly missing (over {MOSTLY_MISSING:.0%} of rows): {listing(table.in_file_order(names))}.")


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if sparse.issparse(X):
        raise InputError("Sparse input is not supported. Pass X.toarray().")
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise InputError(
            f"X must have two dimensions; got {array.ndim}. Reshape your data to rows by columns."
        )
    return pd.DataFrame(array, columns=[f"x{i}" for i in range(array.shape[1])]).infer_objects()


def column_names(frame: pd.DataFrame) -> list[str]:
    names = [str(label) for label in frame.columns]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"Duplicate column names: {listing(repeated)}. Rename or remove the repeats.")
    return names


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
    columns = _encode_features(frame, names, set(_named(cat_features, names, "cat_features")))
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
        keep=frozenset(_named(keep, names, "keep")),
    )
    if constant := [name for name in names if is_constant(table.values(name))]:
        warn(f"Columns with a constant value carry no information: {listing(constant)}.")
    warn_of_mostly_missing(table)
    return with_repeated_rows(table, "auto")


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


def _named(chosen: Iterable[str | int] | None, names: list[str], parameter: str) -> list[str]:
    """Columns given by name or by position, as names."""
    found = []
    for item in [] if chosen is None else [chosen] if isinstance(chosen, str) else chosen:
        if isinstance(item, numbers.Integral) and not isinstance(item, bool):
            if not 0 <= int(item) < len(names):
                raise InputError(f"{parameter} position {item} is out of range for {len(names)} columns.")
            found.append(names[int(item)])
        elif item in names:
            found.append(str(item))
        else:
            raise InputError(f"{parameter} names {item!r}, which is not a column. {suggestion(item, names)}")
    return found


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


def _require_complete(series: pd.Series, subject: str) -> None:
    missing = series.isna().to_numpy()
    if missing.any():
        raise InputError(
            f"{subject} is missing in {counted(int(missing.sum()), 'row')}, first in row "
            f"{_first_row(series, missing)}. Fill or remove those rows."
        )


def _first_row(series: pd.Series, mask: Array) -> object:
    return series.index[int(mask.argmax())]
