"""Trains CatBoost on one training set."""

import re
import threading
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from catboost import CatBoost, CatBoostClassifier, CatBoostError, CatBoostRegressor, Pool

from cbsel.core.digests import derive_seed
from cbsel.core.dtypes import Array
from cbsel.core.errors import FitError, OutOfTime
from cbsel.core.formulas import effective_count
from cbsel.engine.design import Design, design_of
from cbsel.engine.fit import Fit
from cbsel.engine.learner import TrainingSet
from cbsel.engine.learners.catboost.booster import Booster
from cbsel.engine.learners.catboost.level_means import ONE_HOT_LEVELS, LevelMeans
from cbsel.engine.learners.catboost.params import (
    MANY_ONE_HOT_LEVELS,
    has_auto_statistics,
    merge_params,
    with_statistics,
    without_target_params,
)
from cbsel.engine.learners.catboost.pools import MOST_CLASSES_WITH_STATISTICS, lean_params, pool_of
from cbsel.engine.learners.catboost.shortlist import ignored_columns
from cbsel.response.objectives import ALL_THE_WEIGHT
from cbsel.table.table import Table

# CatBoost refuses to draw a share of very few rows, and now and then of a few more, or of rows that a few outweigh.
FEWEST_ROWS_TO_BAG, _SAFE_ROWS_TO_BAG = 10, 50
_NO_BAGGING = {"bootstrap_type": "No", "bagging_temperature": None}
# Two fits in one process can crash it; processes.py says why.
_ONE_FIT_AT_A_TIME = threading.Lock()


def boost(fit: Fit, rows: TrainingSet, threads: int, deadline: float | None) -> Booster:
    params = _params(fit, rows)
    centre, scale = _scaling(rows, params)
    start = _multiclass_start(rows, params)

    def label_of(table: Table) -> Array:
        return (rows.labels(table) - centre) / scale if rows.classes is None else rows.labels(table)

    def labelled_pool(table: Table, design: Design) -> Pool:
        is_weighted = table.y.training_weight is not None or rows.start
        pool = pool_of(design, threads, label_of(table), rows.weights(table) if is_weighted else None)
        baseline = rows.class_scores(table) if start is None else np.tile(start, (len(table), 1))
        if baseline is not None:
            pool.set_baseline(baseline.reshape(len(table), -1))
        return pool

    level_means, design = _with_level_means(rows, label_of(rows.table), params)
    pool = labelled_pool(rows.table, design)
    validation = None
    if rows.validation is not None:
        validation = labelled_pool(rows.validation, level_means.encode(design_of(rows.validation)))

    def grown(params: dict[str, Any], validation: Pool | None = validation) -> CatBoost:
        kind = CatBoostRegressor if rows.classes is None else CatBoostClassifier
        managed = _managed_params(fit, rows, design, params)
        model = kind(
            **params | managed, thread_count=threads, logging_level="Silent", allow_writing_files=False
        )
        # CatBoost runs no callbacks on a GPU.
        return _fitted(model, pool, validation, None if params.get("task_type") == "GPU" else deadline)

    searched = {}
    if params.get("rsm") == "auto":
        del params["rsm"]
        ignored = ignored_columns(rows, lambda pilot: grown(merge_params(params, _NO_BAGGING, pilot), None))
        searched = {"ignored_features": ignored} if ignored else {}
    params, unbagged = params | searched, merge_params(params, _NO_BAGGING) | searched
    try:
        model = grown(unbagged if len(rows.table) < FEWEST_ROWS_TO_BAG else params)
    except FitError as first:
        if effective_count(rows.weights()) > _SAFE_ROWS_TO_BAG:
            raise
        try:
            model = grown(unbagged)
        except FitError:
            raise first from None
    if start is not None:
        # The start moves from the rows into the model.
        model.set_scale_and_bias(1.0, start.tolist())
        pool.set_baseline(np.zeros((len(rows.table), len(start))))
    return Booster(model, rows.objective, centre, scale, level_means, threads, pool)


def _params(fit: Fit, rows: TrainingSet) -> dict[str, Any]:
    """The fit's parameters, for the classes and the columns that these rows have."""
    params = without_target_params(fit.params) if rows.table.y.derived else dict(fit.params)
    if has_auto_statistics(params):
        params = with_statistics(params, most_levels=_most_levels(rows))
    if "class_weights" in params and rows.classes is not None:
        params["class_weights"] = [params["class_weights"][code] for code in rows.classes]
    if "monotone_constraints" in params:
        # A selector may have taken a numeric covariate for batches, which have no order.
        directions = np.take(params["monotone_constraints"], rows.offered) * ~rows.design.is_categorical
        params["monotone_constraints"] = directions.tolist()
        # A constraint would otherwise turn on shrinkage, which pulls every prediction towards a raw score of 0.
        params.setdefault("model_shrink_rate", 0)
    if rows.classes is None and rows.table.y.values.ndim == 1:
        params.setdefault("one_hot_max_size", ONE_HOT_LEVELS)
    elif rows.classes is not None and len(rows.classes) <= MOST_CLASSES_WITH_STATISTICS:
        is_lean_on_two_classes = len(rows.classes) == 2 and not has_auto_statistics(fit.params)
        params.setdefault(
            "one_hot_max_size", ONE_HOT_LEVELS if is_lean_on_two_classes else MANY_ONE_HOT_LEVELS
        )
    params = rows.objective.params(params) | {"random_seed": derive_seed(fit.seed, params.get("random_seed"))}
    if fit.only_ranks and "loss_function" not in fit.params:
        params = {**rows.objective.ranking_params, **params}
    if _class_loss(rows) in ("Logloss", "CrossEntropy") and not rows.start:
        params.setdefault("boost_from_average", True)
    if rows.table.y.values.ndim > 1:
        params["loss_function"] = "MultiRMSE"
    return params


def _most_levels(rows: TrainingSet) -> int:
    """Among the categories that CatBoost makes its own statistics of."""
    if rows.classes is None or len(rows.classes) > MOST_CLASSES_WITH_STATISTICS:
        return 0
    return max((len(np.unique(rows.design.values[:, place])) for place in rows.design.categorical), default=0)


def _with_level_means(rows: TrainingSet, label: Array, params: dict[str, Any]) -> tuple[LevelMeans, Design]:
    if rows.classes is not None or label.ndim > 1 or not rows.design.categorical:
        return LevelMeans(), rows.design
    return LevelMeans.learn(
        rows.design, rows.objective.to_average(label), rows.weights(), params["one_hot_max_size"]
    )


def _managed_params(fit: Fit, rows: TrainingSet, design: Design, params: dict[str, Any]) -> dict[str, Any]:
    managed: dict[str, Any] = {"use_best_model": False} if "learning_curve" in fit.ask else {}
    if params.get("task_type") != "GPU":
        lean = lean_params(design, len(rows.table.y.classes))
        managed |= {name: value for name, value in lean.items() if name not in params}
    return managed


def _scaling(rows: TrainingSet, params: dict[str, Any]) -> tuple[Any, float]:
    """The centre and the scale of a regression's labels. A user's eval_metric needs them in their own unit."""
    return (0.0, 1.0) if "eval_metric" in params and not rows.objective.has_own_start else rows.scaling()


def _class_loss(rows: TrainingSet) -> str:
    """Empty for a regression."""
    if rows.classes is None:
        return ""
    return rows.objective.loss or ("Logloss" if len(rows.classes) == 2 else "MultiClass")


def _multiclass_start(rows: TrainingSet, params: dict[str, Any]) -> Array | None:
    """The raw scores of the class frequencies, from which CatBoost can start by itself only for two classes.

    Otherwise the first trees learn the frequencies, and credit arbitrary features with them.
    """
    loss = _class_loss(rows)
    # Balanced classes already start where they should.
    if rows.start or not loss.startswith("MultiClass") or params.get("auto_class_weights") == "Balanced":
        return None
    shares = rows.constant[rows.classes]
    if params.get("auto_class_weights") == "SqrtBalanced":
        shares = shares**0.5
    shares = shares * params.get("class_weights", 1)
    # A class may have a weight of zero, and no start is infinite.
    shares = np.clip(shares / shares.sum(), 1 - ALL_THE_WEIGHT, ALL_THE_WEIGHT)
    return np.log(shares if loss == "MultiClass" else shares / (1 - shares))


def _fitted(model: CatBoost, pool: Pool, validation: Pool | None, deadline: float | None) -> CatBoost:
    timer = None if deadline is None else _Timer(deadline)
    try:
        with _ONE_FIT_AT_A_TIME:
            model.fit(pool, eval_set=validation, callbacks=timer and [timer])
    except CatBoostError as error:
        raise FitError(without_source_path(error)) from None
    if timer and timer.rang:
        raise OutOfTime
    return model


@dataclass
class _Timer:
    deadline: float
    rang: bool = False

    def after_iteration(self, info: object) -> bool:
        self.rang = time.monotonic() > self.deadline
        return not self.rang


def without_source_path(error: Exception) -> str:
    return " ".join(re.sub(r"\S+\.(?:cpp|h):\d+: ", "", str(error)).split()).rstrip(".")
