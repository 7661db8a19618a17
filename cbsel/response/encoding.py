"""From a column of labels or numbers, and the values of its roles, to a `Response`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array, as_floats, kind_of, label_text
from cbsel.core.errors import InputError
from cbsel.core.ranks import dense
from cbsel.core.roles import EVENT, EXPOSURE, Role
from cbsel.core.wording import listing, suggestion
from cbsel.response.base import Response
from cbsel.response.choice import ObjectiveChoice, ObjectiveName
from cbsel.response.classes import Classes
from cbsel.response.rates import Rates
from cbsel.response.survival import FollowUp

# Whole numbers with more distinct values than this are read as a quantity, not as classes.
MOST_DETECTED_CLASSES = 10
MOST_CLASSES = 200


def encode_target(series: pd.Series, task: str, name: str, task_key: str) -> Response:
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
        return Response(floats)
    if continuous or distinct > min(MOST_CLASSES, max(MOST_DETECTED_CLASSES, len(series) // 2)):
        remedy = (
            "Choose another target" if floats is None else f"It looks continuous: set {task_key}=regression"
        )
        raise InputError(f"The target {name!r} has {distinct:,} distinct values, not classes. {remedy}.")
    if task == "binary" and distinct > 2:
        raise InputError(f"The target {name!r} has {distinct} classes, not two. Set {task_key}=multiclass.")
    codes, labels = pd.factorize(series.astype(object), sort=True)
    classes = tuple(map(label_text, labels))
    return Classes(codes.astype(np.int32), classes=classes)


def with_roles(target: Response, roles: Mapping[Role, Array]) -> Response:
    """Of the kind that these roles make it."""
    if EVENT in roles:
        return FollowUp(target.values, roles[EVENT], choice=target.choice)
    if EXPOSURE not in roles:
        return target
    if target.choice.name == "log_rmse":
        raise InputError(
            "The objective log_rmse takes no exposure. Use gamma, or tweedie if the target has zeros."
        )
    return Rates(target.values, roles[EXPOSURE], choice=target.choice)


def with_objective(target: Response, choice: ObjectiveChoice) -> Response:
    if target.is_classes:
        return target
    if choice.name not in get_args(ObjectiveName):
        raise InputError(
            f"{choice.name!r} is not an objective. {suggestion(choice.name, get_args(ObjectiveName))}"
        )
    return replace(target, choice=replace(choice, log_shift=_log_shift(target.values, choice)))


def labels_as_response(codes: Array, most: int) -> Classes:
    """For predicting a categorical column. Beyond the `most` commonest levels, the rest share the last class."""
    place = np.argsort(np.argsort(-np.bincount(dense(codes)), kind="stable"))
    classes = tuple(map(str, range(min(len(place), most))))
    return Classes(np.minimum(place[dense(codes)], most - 1), classes=classes, derived=True)


def _log_shift(values: Array, choice: ObjectiveChoice) -> float:
    """log(1 + y) suits counts and prices. For rates near 0.001 it is y itself, so they get their least value."""
    if not (values == 0).any():
        return 0.0
    return float(values[values > 0].min(initial=1.0)) if choice.name == "log_rmse" else 1.0
