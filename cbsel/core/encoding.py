"""From pandas and NumPy data of any dtype to a `Table`. The caller's data is never changed."""

from collections import Counter
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd
from pandas.api import types as dtypes
from scipy import sparse

from cbsel.core.errors import InputError, warn
from cbsel.core.table import Array, Column, ObjectiveChoice, ObjectiveName, Table, Target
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
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype) or dtypes.is_bool_dtype(dtype):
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


def encode_exposure(series: pd.Series) -> Array:
    exposure = as_floats(series) if kind_of(series) == "numeric" else np.full(len(series), np.nan)
    bad = ~(np.isfinite(exposure) & (exposure > 0))
    if bad.any():
        raise InputError(
            f"The exposure {series.name!r} must hold numbers above zero, but row {_first_row(series, bad)} holds "
            f"{listing(series[bad].head(1))}. Mend or remove such rows."
        )
    return exposure


def with_objective(table: Table, choice: ObjectiveChoice, exposure: pd.Series | None) -> Table:
    """`exposure` has a value for every input row, used or not."""
    if table.target is None or table.target.is_classes:
        return table
    if choice.name not in get_args(ObjectiveName):
        raise InputError(
            f"{choice.name!r} is not an objective. {suggestion(choice.name, get_args(ObjectiveName))}"
        )
    if exposure is not None and choice.name == "log_rmse":
        raise InputError(
            "The objective log_rmse takes no exposure. Use gamma, or tweedie if the target has zeros."
        )
    choice = replace(choice, log_shift=float((table.target.values == 0).any()))
    return replace(
        table,
        target=replace(table.target, objective=choice),
        exposure=None if exposure is None else encode_exposure(exposure.iloc[table.rows]),
    )


def encode_group(series: pd.Series, name: str) -> Array:
    require_complete(series, f"The group {name!r}")
    if series.nunique() < 2:
        raise InputError(f"The group {name!r} has one value, so no split can respect it. Choose another.")
    return level_codes(series)


def encode_time(series: pd.Series, name: str, fewest: int = 2) -> Array:
    """Only the order of times matters, so they become ranks."""
    require_complete(series, f"The time {name!r}")
    if kind_of(series) not in ("numeric", "date") or series.nunique() < fewest:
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
    X = X.collect() if hasattr(X, "collect") else X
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


def require_complete(series: pd.Series, subject: str) -> None:
    missing = series.isna().to_numpy()
    if missing.any():
        raise InputError(
            f"{subject} is missing in {counted(int(missing.sum()), 'row')}, first in row "
            f"{_first_row(series, missing)}. Fill or remove those rows."
        )


def _first_row(series: pd.Series, mask: Array) -> object:
    return series.index[int(mask.argmax())]
