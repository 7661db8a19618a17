"""What a pandas column holds, whatever its dtype."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types as dtypes

Array = NDArray[Any]

_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal"}
_TIME_OBJECTS = {"datetime", "datetime64", "date", "time", "timedelta", "timedelta64", "period"}


def kind_of(series: pd.Series) -> str:
    """One of numeric, categorical, date or unsupported."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype | pd.StringDtype) or dtypes.is_bool_dtype(dtype):
        return "categorical"
    if isinstance(dtype, pd.ArrowDtype) and dtype.type is str:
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
    if series.dtype == np.float64:
        return series.to_numpy()
    if dtypes.is_object_dtype(series.dtype):
        series = series.where(series.notna(), np.nan)
    return series.to_numpy(dtype=np.float64, na_value=np.nan)


def level_codes(series: pd.Series) -> Array:
    """Codes in order of first appearance, so that neither dtype nor spelling changes a result."""
    return pd.factorize(series)[0].astype(np.int32)


def label_text(label: object) -> str:
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def origin_of(values: Array) -> float:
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


def is_constant(values: Array) -> bool:
    """Missing counts as a value, since a model can split on it."""
    first = values[0]
    return bool(np.isnan(values).all() if np.isnan(first) else (values == first).all())
