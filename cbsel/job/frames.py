"""A caller's frame, of pandas or Polars. Polars is never imported, as it need not be installed."""

import sys
from collections.abc import Sequence
from typing import Any

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.datasets.files import layout


def as_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    # Arrow's types keep whole numbers whole beside missing values, but categories are pandas' own.
    frame = _polars(data).lazy().collect()
    polars = sys.modules["polars"]
    levels = frame.select(polars.selectors.by_dtype(polars.Categorical, polars.Enum)).columns
    text = frame.cast(dict.fromkeys(levels, polars.String)).to_pandas(use_pyarrow_extension_array=True)
    return text.astype(dict.fromkeys(levels, "category"))


def labels_of(data: Any) -> list[Any]:
    return list(data.columns if isinstance(data, pd.DataFrame) else _polars(data).collect_schema())


def names_as_read(labels: Sequence[Any]) -> list[str]:
    """What a run calls the columns: text without padding, with repeats numbered."""
    names = [layout.clean_name(label) or f"Unnamed: {place}" for place, label in enumerate(labels)]
    return list(layout.with_names(pd.DataFrame(columns=range(len(names))), names).columns)


def take_columns(data: Any, places: Sequence[int]) -> Any:
    if isinstance(data, pd.DataFrame):
        return data.iloc[:, list(places)].copy()
    # By position, since Polars reads some names as patterns.
    return data.select(sys.modules["polars"].nth(places))


def _polars(data: Any) -> Any:
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(data, polars.DataFrame | polars.LazyFrame):
        raise InputError(
            f"The table must be a pandas or Polars frame with named columns; got {type(data).__name__}. "
            "Wrap it in pandas.DataFrame."
        )
    return data
