"""Has CatBoost grow one tree on a toy table, so that a bad parameter fails before any real fit."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from catboost import CatBoostClassifier, CatBoostError, CatBoostRegressor

from cbsel.core.errors import FitError, InputError
from cbsel.core.wording import suggestion
from cbsel.engine.fit import Fit
from cbsel.engine.learner import Learner
from cbsel.engine.learners.catboost.boosting import FEWEST_ROWS_TO_BAG, without_source_path
from cbsel.engine.learners.catboost.params import (
    TARGET_PARAMS,
    UNSET_PARAMS,
    merge_params,
    positional_params,
    sized_params,
)
from cbsel.engine.training import train
from cbsel.response.base import Response
from cbsel.table.table import Column, Table


def try_params(learner: Learner, params: Mapping[str, Any], like: Response | None, key: str) -> None:
    params = sized_params(params, rows=0)
    task = f" for a {like.task} task" if like else ""
    like = like and like.as_learnt()
    classes = len(like.classes) if like else 0
    known = inspect.signature(CatBoostClassifier if classes else CatBoostRegressor).parameters
    for name in params:
        if name not in known and (like or name not in TARGET_PARAMS):
            raise InputError(f"{key}.{name} is not a CatBoost parameter{task}. {suggestion(name, known)}")
    trees = params.get("iterations", 1)
    if isinstance(trees, bool) or not isinstance(trees, int | np.integer) or trees < 1:
        raise InputError(f"{key}.iterations must be a whole number, at least 1; got {trees!r}.")
    rows = np.arange(FEWEST_ROWS_TO_BAG * max(classes, 2))
    # Over the real target's range, since an eval_metric such as MSLE fails on some values.
    low, high = (like.values.min(), like.values.max()) if like else (0, 1)
    labels = rows % classes if classes else np.linspace(low, high, len(rows))
    target = (
        replace(like.take(np.zeros_like(rows)), values=labels) if like else Response(labels, derived=True)
    )
    number = next(iter(params.get("monotone_constraints") or ["number"]))
    columns = {number: Column(rows.astype(float), False), f"{number} level": Column(rows % 3, True)}
    toy = Table(columns, tuple(columns), rows, target)
    settled = positional_params(merge_params(UNSET_PARAMS, params, {"iterations": 1}), target, toy.features)
    try:
        train(Fit(toy, (), params=settled, learner=learner), threads=1)
    except InputError:
        raise
    except (FitError, CatBoostError, TypeError, ValueError) as error:
        reason = without_source_path(error)
        if params.get("task_type") == "GPU" and re.search("cuda|device", reason, re.IGNORECASE):
            raise InputError(f"CatBoost found no usable GPU ({reason}). Use catboost=fast.") from None
        raise InputError(
            f"CatBoost refuses the {key} settings: {reason}. Change or remove that one."
        ) from None
