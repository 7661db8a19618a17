"""A design in the form that CatBoost takes, and fits soonest."""

from typing import Any

import numpy as np
import pandas as pd
from catboost import Pool

from cbsel.core.dtypes import Array
from cbsel.engine.design import Design

# CatBoost packs two-valued columns by the eight, and then searches 256 buckets in every leaf for each.
# That pays only with more rows than this. Two borders between the same two values keep a column out of the packs.
MOST_ROWS_UNPACKED = 50_000
# A category costs a statistic for each class, and each of those a sum for each class. One-hot levels cost neither.
MOST_CLASSES_WITH_STATISTICS, MOST_ONE_HOT_LEVELS = 10, 255


def pool_of(design: Design, threads: int, label: Array | None = None, weight: Array | None = None) -> Pool:
    # Pool freezes the array that it is given, so it gets a view.
    data: Any = design.values.view()
    if design.categorical:
        columns = dict(enumerate(design.values.T))
        for position in design.categorical:
            codes = columns[position].astype(np.int32) + 1
            columns[position] = pd.Categorical.from_codes(codes, range(codes.max() + 1), validate=False)
        data = pd.DataFrame(columns, copy=False)
    return Pool(data, label, cat_features=design.categorical, weight=weight, thread_count=threads)


def lean_params(design: Design, classes: int) -> dict[str, Any]:
    """CatBoost parameters that spare it needless work on these columns."""
    params: dict[str, Any] = {}
    if classes > MOST_CLASSES_WITH_STATISTICS:
        params["one_hot_max_size"] = MOST_ONE_HOT_LEVELS
    if len(design.values) <= MOST_ROWS_UNPACKED:
        low, high = design.values.min(axis=0), design.values.max(axis=0)
        at_ends = ((design.values == low) | (design.values == high)).all(axis=0)
        if len(flags := np.flatnonzero(at_ends & (low < high) & ~design.is_categorical)):
            params["per_float_feature_quantization"] = [
                f"{position}:border_count=2,border_type=Uniform" for position in flags
            ]
    return params
