"""From labels and numbers to the arrays of a `Table`. The caller's data is never changed."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, as_floats, kind_of, label_text
from cbsel.core.errors import InputError
from cbsel.core.table import ObjectiveChoice, ObjectiveName, Table, Target
from cbsel.core.wording import listing, suggestion

# Whole numbers with more distinct values than this are read as a quantity, not as classes.
MOST_DETECTED_CLASSES = 10
MOST_CLASSES = 200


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
    codes, labels = pd.factorize(series.astype(object), sort=True)
    classes = tuple(map(label_text, labels))
    return Target(codes.astype(np.int32), "binary" if distinct == 2 else "multiclass", classes)


def with_objective(table: Table, choice: ObjectiveChoice) -> Table:
    if table.target is None or table.target.task != "regression":
        return table
    if choice.name not in get_args(ObjectiveName):
        raise InputError(
            f"{choice.name!r} is not an objective. {suggestion(choice.name, get_args(ObjectiveName))}"
        )
    if table.exposure is not None and choice.name == "log_rmse":
        raise InputError(
            "The objective log_rmse takes no exposure. Use gamma, or tweedie if the target has zeros."
        )
    choice = replace(choice, log_shift=_log_shift(table.target.values, choice))
    return table.with_target(replace(table.target, objective=choice))


def _log_shift(values: Array, choice: ObjectiveChoice) -> float:
    """log(1 + y) suits counts and prices. For rates near 0.001 it is y itself, so they get their least value."""
    if not (values == 0).any():
        return 0.0
    return float(values[values > 0].min(initial=1.0)) if choice.name == "log_rmse" else 1.0


def is_constant(values: Array) -> bool:
    """Missing counts as a value, since a model can split on it."""
    first = values[0]
    return bool(np.isnan(values).all() if np.isnan(first) else (values == first).all())
