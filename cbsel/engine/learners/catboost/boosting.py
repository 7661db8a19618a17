"""Turns a fit's description into a CatBoost model, in the process where it runs."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from catboost import CatBoost, CatBoostClassifier, CatBoostError, CatBoostRegressor, Pool

from cbsel.core.dependence import within
from cbsel.core.digests import derive_seed
from cbsel.core.encoding import is_constant
from cbsel.core.errors import FitError, OutOfTime
from cbsel.core.shuffles import shadow_sources, shuffle_for
from cbsel.core.table import Array, Table, Target
from cbsel.engine.design import Design, design_of
from cbsel.engine.fit import Fit
from cbsel.engine.learners.catboost.params import merge_params, without_target_params
from cbsel.engine.learners.catboost.trees import Json, exported
from cbsel.metrics.objectives import Objective, objective_of, predicted_rate, rates
from cbsel.metrics.residuals import residuals

# CatBoost refuses to draw a share of very few rows, and now and then of a few more, or of rows that a few outweigh.
FEWEST_ROWS_TO_BAG, _SAFE_ROWS_TO_BAG = 10, 50
# In float32, a class with this share of the weight has it all, and its log odds are infinite.
_ALL_THE_WEIGHT = 1 - 1e-7
_NO_BAGGING = {"bootstrap_type": "No", "bagging_temperature": None}
# Two fits in one process can crash it; processes.py says why.
_ONE_FIT_AT_A_TIME = threading.Lock()


@dataclass
class Model:
    """A trained model. `booster` is None where there was nothing to learn from, and `constant` stands in."""

    objective: Objective
    constant: Any
    width: int
    threads: int
    booster: CatBoost | None = None
    pool: Pool | None = None
    # The class codes that the training rows had.
    classes: Array | None = None
    # The positions of the fit's columns that a shortlist left to the model.
    offered: Array | None = None
    centre: Any = 0.0
    scale: float = 1.0

    @cached_property
    def trees(self) -> Json:
        return exported(self.booster)

    @property
    def best_trees(self) -> int:
        """Where the validation rows scored best, if there were any."""
        if self.booster is None:
            return 1
        best = self.booster.get_best_iteration()
        return self.booster.tree_count_ if best is None else best + 1

    def label(self, table: Table) -> Array:
        if self.classes is not None:
            return np.searchsorted(self.classes, table.y.values)
        return (self.objective.forward(rates(table)) - self.centre) / self.scale

    def knows(self, target: Target) -> Array:
        """Which rows have a class that the training rows had."""
        if self.classes is None:
            return np.ones(len(target.values), dtype=bool)
        return np.isin(target.values, self.classes)

    def predict(self, design: Design) -> Array:
        return next(self.predict_with(design, [0]))

    def predict_with(self, design: Design, tree_counts: Sequence[int]) -> Iterator[Array]:
        """Predictions from the first so many trees; 0 stands for all."""
        pool = None if self.booster is None else design.pool(self.threads)
        for trees in tree_counts:
            predicted = self._predict(pool, trees, len(design.values))
            if not np.isfinite(predicted).all():
                raise FitError("its predictions grew without bound; a lower learning_rate may help")
            yield predicted if design.exposure is None else predicted * design.exposure

    def _predict(self, pool: Pool | None, trees: int, rows: int) -> Array:
        if self.booster is None:
            return np.repeat(np.array([self.constant]), rows, axis=0)
        options = {"ntree_end": trees, "thread_count": self.threads}
        if self.classes is None:
            # A loss with uncertainty adds a second column.
            raw = self.booster.predict(pool, "RawFormulaVal", **options).reshape(rows, -1)[:, 0]
            return self.objective.predictions(raw, self.centre, self.scale)
        probabilities = np.zeros((rows, len(self.constant)))
        probabilities[:, self.classes] = self.booster.predict_proba(pool, **options)
        # One model per class gives probabilities that do not sum to one.
        separate = self.objective.loss == "MultiClassOneVsAll"
        return probabilities / probabilities.sum(axis=1, keepdims=True) if separate else probabilities


def train(fit: Fit, threads: int, deadline: float | None = None) -> Model:
    if deadline is not None and time.monotonic() > deadline:
        raise OutOfTime
    fit = fit.drawn()
    table, design = _training_rows(fit)
    params = without_target_params(fit.params) if table.y.derived else dict(fit.params)
    model = _untrained(table, design.values.shape[1], threads, params)
    labels = rates(table)
    outweighed = model.classes is not None and model.constant.max() > _ALL_THE_WEIGHT
    if outweighed or (labels == labels[0]).all() or all(map(is_constant, design.values.T)):
        return model

    weight = _training_weight(table, model.objective)
    managed: dict[str, Any] = {"use_best_model": False} if "learning_curve" in fit.ask else {}
    if fit.shortlist is not None and fit.shortlist < model.width:
        model.offered = design.strongest(residuals(table, model.objective), table.weight, fit.shortlist)
        design, model.width = design.only(model.offered), len(model.offered)
        if "monotone_constraints" in params:
            params["monotone_constraints"] = [params["monotone_constraints"][k] for k in model.offered]
        if all(map(is_constant, design.values.T)):
            return model
    if table.lean_encoding and params.get("task_type") != "GPU":
        lean = design.lean_params(len(table.y.classes))
        managed |= {name: value for name, value in lean.items() if name not in params}
    model.pool = design.pool(threads, model.label(table), weight)
    validation = _validation_pool(fit, model)
    params = model.objective.params(params) | {
        "random_seed": derive_seed(fit.seed, params.get("random_seed"))
    }
    if fit.ask and fit.fold is None and "loss_function" not in fit.params:
        params = {**model.objective.ranking_params, **params}
    prior = _start_from_class_frequencies(model, params, validation)
    if labels.ndim > 1:
        params["loss_function"] = "MultiRMSE"
    unbagged = merge_params(params, _NO_BAGGING)
    try:
        _boost(
            model, (unbagged if len(table) < FEWEST_ROWS_TO_BAG else params) | managed, validation, deadline
        )
    except FitError as first:
        if (len(table) if weight is None else weight.sum() ** 2 / (weight @ weight)) > _SAFE_ROWS_TO_BAG:
            raise
        try:
            _boost(model, unbagged | managed, validation, deadline)
        except FitError:
            raise first from None
    if prior is not None and model.booster is not None:
        model.booster.set_scale_and_bias(1.0, prior.tolist())
        model.pool.set_baseline(np.zeros((len(table), len(prior))))
    return model


def _training_rows(fit: Fit) -> tuple[Table, Design]:
    rng = np.random.default_rng(fit.seed)
    table = fit.table.take(fit.fold.train) if fit.fold else fit.table
    table = table.take(rng.permutation(len(table)))
    if fit.shuffle_target:
        # A weight or an exposure often depends on the target, so they move together.
        moved = table.take(shuffle_for(table, rates(table), table.y.is_classes)(rng))
        table = replace(table, target=moved.target, weight=moved.weight, exposure=moved.exposure)
    design = design_of(table, fit.shadows, shadow_sources(table, fit.shadows, rng))
    if fit.within:
        numbers = ~design.is_categorical
        design.values[:, numbers] = within(table, design.values[:, numbers])
        left = table.y.values if table.y.derived else residuals(table, objective_of(table.y, fit.params))
        table = table.with_target(Target(within(table, left), "regression", derived=True))
    # A residual has no exposure, though its shuffles had to respect one.
    return replace(table, exposure=None) if table.y.derived else table, design


def _untrained(table: Table, width: int, threads: int, params: dict[str, Any]) -> Model:
    objective = objective_of(table.y, params)
    model = Model(objective, predicted_rate(table, objective), width, threads)
    if table.y.is_classes:
        model.classes = np.unique(table.y.values)
        if "class_weights" in params:
            params["class_weights"] = [params["class_weights"][code] for code in model.classes]
    elif "eval_metric" not in params or objective.has_own_start:
        weight = _training_weight(table, objective)
        labels = objective.forward(rates(table))
        model.centre, model.scale = objective.scaling(
            labels, np.ones(len(table)) if weight is None else weight
        )
    return model


def _training_weight(table: Table, objective: Objective) -> Array | None:
    weight = table.weight
    if table.exposure is not None:
        weight = table.exposure**objective.exposure_power * (1 if weight is None else weight)
    return None if weight is None else weight / weight.mean()


def _boost(model: Model, params: dict[str, Any], validation: Pool | None, deadline: float | None) -> None:
    model.booster = (CatBoostRegressor if model.classes is None else CatBoostClassifier)(
        **params, thread_count=model.threads, logging_level="Silent", allow_writing_files=False
    )
    # CatBoost runs no callbacks on a GPU.
    timer = _Timer(deadline) if deadline is not None and params.get("task_type") != "GPU" else None
    try:
        with _ONE_FIT_AT_A_TIME:
            model.booster.fit(model.pool, eval_set=validation, callbacks=timer and [timer])
    except CatBoostError as error:
        raise FitError(without_source_path(error)) from None
    if timer and timer.rang:
        raise OutOfTime


def _start_from_class_frequencies(
    model: Model, params: dict[str, Any], validation: Pool | None
) -> Array | None:
    """Otherwise the first trees learn the frequencies, and credit arbitrary features with them.

    CatBoost can do this for two classes. For more, this returns the bias to add to the trained model.
    """
    if model.classes is None:
        return None
    loss = model.objective.loss or ("Logloss" if len(model.classes) == 2 else "MultiClass")
    if loss in ("Logloss", "CrossEntropy"):
        params.setdefault("boost_from_average", True)
    # Balanced classes already start where they should.
    if not loss.startswith("MultiClass") or params.get("auto_class_weights") == "Balanced":
        return None
    shares = model.constant[model.classes] ** (
        0.5 if params.get("auto_class_weights") == "SqrtBalanced" else 1
    )
    shares = shares * params.get("class_weights", 1)
    # A class may have a weight of zero, and no start is infinite.
    shares = np.clip(shares / shares.sum(), 1 - _ALL_THE_WEIGHT, _ALL_THE_WEIGHT)
    prior = np.log(shares if loss == "MultiClass" else shares / (1 - shares))
    for pool in (model.pool, validation):
        if pool is not None:
            pool.set_baseline(np.tile(prior, (pool.num_row(), 1)))
    return prior


def _validation_pool(fit: Fit, model: Model) -> Pool | None:
    if not (fit.stop_early and fit.fold):
        return None
    test = fit.table.take(fit.fold.test)
    test = test.take(np.flatnonzero(model.knows(test.y)))
    if not len(test):
        return None
    return design_of(test).pool(model.threads, model.label(test), _training_weight(test, model.objective))


@dataclass
class _Timer:
    deadline: float
    rang: bool = False

    def after_iteration(self, info: object) -> bool:
        self.rang = time.monotonic() > self.deadline
        return not self.rang


def without_source_path(error: Exception) -> str:
    return " ".join(re.sub(r"\S+\.(?:cpp|h):\d+: ", "", str(error)).split()).rstrip(".")
