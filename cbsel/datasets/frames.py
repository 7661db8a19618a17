"""A caller's table: a pandas frame, an array, or any frame that Narwhals knows, such as Polars'."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from cbsel.core.errors import InputError
from cbsel.core.wording import listing
from cbsel.datasets.files import layout
from cbsel.datasets.files.reading import from_arrow
from cbsel.datasets.names import clean_name


def as_pandas(data: Any) -> pd.DataFrame:
    """For a table that is read as a file is. Whole numbers stay whole beside missing values."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, np.ndarray):
        return as_frame(data)
    frame = _collected(data)
    levels = [name for name, dtype in frame.schema.items() if dtype in (nw.Categorical, nw.Enum)]
    # Older versions of Arrow cannot hand Polars' categories to pandas.
    text = frame.with_columns(frame.get_column(name).cast(nw.String) for name in levels)
    return from_arrow(text.to_arrow()).astype(dict.fromkeys(levels, "category"))


def as_frame(X: Any) -> pd.DataFrame:
    """For the `X` of a scikit-learn method, with NumPy's dtypes. An array's columns are x0, x1 and so on."""
    if isinstance(X, pd.DataFrame):
        return X
    if has_names(X):
        return _collected(X).to_pandas()
    if sparse.issparse(X):
        raise InputError("Sparse input is not supported. Pass X.toarray().")
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise InputError(
            f"X must have two dimensions; got {array.ndim}. Reshape your data to rows by columns."
        )
    return pd.DataFrame(array, columns=[f"x{i}" for i in range(array.shape[1])]).infer_objects()


def has_names(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return True
    return isinstance(nw.from_native(X, pass_through=True), nw.DataFrame | nw.LazyFrame)


def labels_of(data: Any) -> list[Any]:
    return list(data.columns if isinstance(data, pd.DataFrame) else _wrapped(data).collect_schema())


def column_names(frame: pd.DataFrame) -> list[str]:
    """What a scikit-learn method calls the columns."""
    names = [str(label) for label in frame.columns]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"Duplicate column names: {listing(repeated)}. Rename or remove the repeats.")
    return names


def names_as_read(labels: Sequence[Any]) -> list[str]:
    """What a run calls the columns: text without padding, with repeats numbered."""
    names = [clean_name(label) or f"Unnamed: {place}" for place, label in enumerate(labels)]
    return list(layout.with_names(pd.DataFrame(columns=range(len(names))), names).columns)


def take_columns(data: Any, places: Sequence[int]) -> Any:
    """A frame of the same kind."""
    if isinstance(data, pd.DataFrame):
        return data.iloc[:, list(places)].copy()
    # By position, since Polars reads some names as patterns.
    return _wrapped(data).select(nw.nth(*places) if places else []).to_native()


def with_columns(data: Any, added: pd.DataFrame) -> Any:
    """A frame of the same kind, with these numbers beside its rows."""
    if not added.shape[1]:
        return data
    if isinstance(data, pd.DataFrame):
        return data.assign(**{name: values.to_numpy() for name, values in added.items()})
    frame = _wrapped(data).lazy().collect()
    series = [
        nw.new_series(name, values.to_numpy(), backend=frame.implementation) for name, values in added.items()
    ]
    joined = frame.with_columns(series)
    return (joined.lazy() if isinstance(_wrapped(data), nw.LazyFrame) else joined).to_native()


def _collected(data: Any) -> Any:
    """Arrow has no integers of 128 bits. Those that 64 cannot hold are codes, and become text."""
    frame = _wrapped(data).lazy().collect()
    for name, dtype in frame.schema.items():
        if dtype in (nw.Int128, nw.UInt128):
            column = frame.get_column(name)
            fits = max(abs(column.min() or 0), abs(column.max() or 0)) < 2**63
            frame = frame.with_columns(column.cast(nw.Int64 if fits else nw.String))
    return frame


def _wrapped(data: Any) -> Any:
    if not has_names(data):
        raise InputError(
            f"The table must be a pandas or Polars frame with named columns; got {type(data).__name__}. "
            "Wrap it in pandas.DataFrame."
        )
    return nw.from_native(data)
