"""Turns a fit's description into a CatBoost model, in the process where it runs."""

import inspect
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoost, CatBoostClassifier, CatBoostError, CatBoostRegressor, Pool

from cbsel.core.dependence import within
from cbsel.core.digests import derive_seed
from cbsel.core.direct import ColumnTests
from cbsel.core.encoding import is_constant
from cbsel.core.errors import FitError, InputError, OutOfTime
from cbsel.core.shuffles import shuffle_for
from cbsel.core.table import Array, Column, Table, Target
from cbsel.core.wording import suggestion
from cbsel.engine.fit import Fit
from cbsel.engine.params import TARGET_PARAMS, UNSET_PARAMS, merge_params
from cbsel.engine.trees import Json, exported
from cbsel.metrics.metric import as_numbers, constant_predictions

# Infinities and huge values become this, so that float32 keeps them at the ends of the order.
_LARGEST = 1e38
# CatBoost refuses to draw a share of very few rows, and now and then of a few more, or of rows that a few outweigh.
_FEWEST_ROWS_TO_BAG, _SAFE_ROWS_TO_BAG = 10, 50
_NO_BAGGING = {"bootstrap_type": "No", "bagging_temperature": None}
# Two fits in one process can crash it; processes.py says why.
_ONE_FIT_AT_A_TIME = threading.Lock()


@dataclass
class Design:
    """The input matrix of one fit: float32 numbers, and level codes that stay categorical."""

    values: Array
    categorical: list[int]

    @property
    def is_categorical(self) -> Array:
        return np.isin(np.arange(self.values.shape[1]), self.categorical)

    def pool(self, threads: int, label: Array | None = None, weight: Array | None = None) -> Pool:
        # Pool freezes the array that it is given, so it gets a view.
        data: Any = self.values.view()
        if self.categorical:
            columns = dict(enumerate(self.values.T))
            for position in self.categorical:
                codes = columns[position].astype(np.int32) + 1
                columns[position] = pd.Categorical.from_codes(codes, range(codes.max() + 1), validate=False)
            data = pd.DataFrame(columns, copy=False)
        return Pool(data, label, cat_features=self.categorical, weight=weight, thread_count=threads)


@dataclass
class Model:
    """A trained model. `booster` is None where there was nothing to learn from, and a constant stands in."""

    training: Table
    width: int
    threads: int
    booster: CatBoost | None = None
    pool: Pool | None = None
    classes: Array | None = None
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

    def label(self, target: Target) -> Array:
        if self.classes is not None:
            return np.searchsorted(self.classes, target.values)
        return (target.values - self.centre) / self.scale

    def knows(self, target: Target) -> Array:
        """Which rows have a class that the training rows had."""
        if self.classes is None:
            return np.ones(len(target.values), dtype=bool)
        return np.isin(target.values, self.classes)

    def predict(self, design: Design) -> Array:
        return next(self.predict_with(design, [0]))

    def predict_with(self, design: Design, tree_counts: Sequence[int]) -> Iterator[Array]:
        """Predictions from the first so many trees; 0 stands for all."""
        if self.booster is None:
            return (constant_predictions(self.training, len(design.values)) for _ in tree_counts)
        pool = design.pool(self.threads)
        return (self._predict(self.booster, pool, trees) for trees in tree_counts)

    def _predict(self, booster: CatBoost, pool: Pool, trees: int) -> Array:
        options = {"ntree_end": trees, "thread_count": self.threads}
        if self.classes is None:
            # A loss with uncertainty adds a second column.
            predicted = booster.predict(pool, **options).reshape(pool.num_row(), -1)
            return predicted[:, 0] * self.scale + self.centre
        probabilities = np.zeros((pool.num_row(), len(self.training.y.classes)))
        probabilities[:, self.classes] = booster.predict_proba(pool, **options)
        return probabilities


def design_of(table: Table, shadows: Sequence[str] = (), sources: Any = ()) -> Design:
    """The table's features, then each shadow with its values taken from the next of `sources`."""
    names = [*table.features, *shadows]
    values = np.empty((len(table), len(names)), dtype=np.float32, order="F")
    sources = iter(sources)
    with np.errstate(over="ignore"):
        for position, name in enumerate(names):
            column = table.columns[name]
            rows = table.rows if position < len(table.features) else table.rows[next(sources)]
            values[:, position] = column.values[rows] - column.origin
    np.clip(values, -_LARGEST, _LARGEST, out=values)
    return Design(values, [position for position, name in enumerate(names) if table.is_categorical(name)])


def train(fit: Fit, threads: int, deadline: float | None = None) -> Model:
    if deadline is not None and time.monotonic() > deadline:
        raise OutOfTime
    fit, rng = fit.drawn(), np.random.default_rng(fit.seed)
    table = fit.table.take(fit.fold.train) if fit.fold else fit.table
    table = table.take(rng.permutation(len(table)))
    if fit.shuffle_target:
        # A weight often depends on the target, so the two move together.
        moved = table.take(shuffle_for(table, table.y.values, table.y.is_classes)(rng))
        table = replace(table, target=moved.target, weight=moved.weight)
    sources = (shuffle_for(table, table.values(n), table.is_categorical(n))(rng) for n in fit.shadows)
    design = design_of(table, fit.shadows, sources)
    if fit.within:
        numbers = ~design.is_categorical
        design.values[:, numbers] = within(table, design.values[:, numbers])
        table = table.with_target(Target(within(table, as_numbers(table.y)), "regression", derived=True))
    target = table.y
    model = Model(table, design.values.shape[1], threads)
    params = {k: v for k, v in fit.params.items() if not (target.derived and k in TARGET_PARAMS)}
    if target.is_classes:
        model.classes = np.unique(target.values)
    elif "loss_function" not in params:
        # Standardised, so that gains have no unit and float32 loses nothing.
        model.centre = target.values.mean(axis=0)
        model.scale = float((target.values - model.centre).std())
    if (target.values == target.values[0]).all() or all(map(is_constant, design.values.T)):
        return model

    weight = None if table.weight is None else table.weight / table.weight.mean()
    ignored = _off_the_shortlist(design, table, fit.shortlist)
    # CatBoost would hash the levels even of a column that it ignores.
    design.categorical = sorted(set(design.categorical) - set(ignored))
    model.pool = design.pool(threads, model.label(target), weight)
    validation = _validation_pool(fit, model)
    prior = _start_from_class_frequencies(model, params, validation)
    if target.values.ndim > 1:
        params["loss_function"] = "MultiRMSE"
    if len(table) < _FEWEST_ROWS_TO_BAG:
        params = merge_params(params, _NO_BAGGING)
    params["random_seed"] = derive_seed(fit.seed, params.get("random_seed"))
    managed: dict[str, Any] = {"ignored_features": ignored or None}
    if "learning_curve" in fit.ask:
        managed["use_best_model"] = False
    try:
        _boost(model, params | managed, validation, deadline)
    except FitError:
        if (len(table) if weight is None else weight.sum() ** 2 / (weight @ weight)) > _SAFE_ROWS_TO_BAG:
            raise
        _boost(model, merge_params(params, _NO_BAGGING) | managed, validation, deadline)
    if prior is not None and model.booster is not None:
        model.booster.set_scale_and_bias(1.0, prior.tolist())
        model.pool.set_baseline(np.zeros((len(table), len(prior))))
    return model


def _boost(model: Model, params: dict[str, Any], validation: Pool | None, deadline: float | None) -> None:
    model.booster = (CatBoostRegressor if model.classes is None else CatBoostClassifier)(
        **params,
        thread_count=model.threads,
        logging_level="Silent",
        allow_writing_files=False,
    )
    # CatBoost runs no callbacks on a GPU.
    timer = _Timer(deadline) if deadline is not None and params.get("task_type") != "GPU" else None
    try:
        with _ONE_FIT_AT_A_TIME:
            model.booster.fit(model.pool, eval_set=validation, callbacks=timer and [timer])
    except CatBoostError as error:
        raise FitError(_without_source_path(error)) from None
    if timer and timer.rang:
        raise OutOfTime


def check_params(params: Mapping[str, Any], like: Target | None, key: str) -> None:
    """Have CatBoost grow one tree on a toy table, so that a bad parameter fails before any real fit."""
    classes = len(like.classes) if like else 0
    estimator = CatBoostClassifier if classes else CatBoostRegressor
    known = inspect.signature(estimator).parameters
    for name in params:
        if name not in known and (like or name not in TARGET_PARAMS):
            task = f" for a {like.task} task" if like else ""
            raise InputError(f"{key}.{name} is not a CatBoost parameter{task}. {suggestion(name, known)}")
    trees = params.get("iterations", 1)
    if isinstance(trees, bool) or not isinstance(trees, int | np.integer) or trees < 1:
        raise InputError(f"{key}.iterations must be a whole number, at least 1; got {trees!r}.")
    rows = np.arange(_FEWEST_ROWS_TO_BAG * max(classes, 2))
    labels = rows % classes if classes else rows / len(rows)
    target = replace(like, values=labels) if like else Target(labels, "regression", derived=True)
    columns = {"number": Column(rows.astype(float), False), "level": Column(rows % 3, True)}
    toy = Table(columns, tuple(columns), rows, target)
    try:
        train(Fit(toy, (), params=merge_params(UNSET_PARAMS, params, {"iterations": 1})), threads=1)
    except (FitError, CatBoostError, TypeError, ValueError) as error:
        reason = _without_source_path(error)
        if params.get("task_type") == "GPU" and re.search("cuda|device", reason, re.IGNORECASE):
            raise InputError(f"CatBoost found no usable GPU ({reason}). Use catboost=fast.") from None
        raise InputError(
            f"CatBoost refuses the {key} settings: {reason}. Change or remove that one."
        ) from None


def _off_the_shortlist(design: Design, table: Table, count: int | None) -> list[int]:
    if count is None or count >= design.values.shape[1]:
        return []
    signal = as_numbers(table.y).reshape(len(table), -1)
    if table.weight is not None:
        signal = (signal - np.average(signal, axis=0, weights=table.weight)) * table.weight[:, None]
    tests = ColumnTests(zip(design.values.T, design.is_categorical, strict=True), len(table))
    log_p = tests.test(output[:, None] for output in signal.T).log_p
    # Ties all stay, or they would favour the features, which stand before their shadows.
    return np.flatnonzero(log_p > np.sort(log_p)[count - 1]).tolist()


def _start_from_class_frequencies(
    model: Model, params: dict[str, Any], validation: Pool | None
) -> Array | None:
    """Otherwise the first trees learn the frequencies, and credit arbitrary features with them.

    CatBoost can do this for two classes. For more, this returns the bias to add to the trained model.
    """
    if model.classes is None or "loss_function" in params:
        return None
    if len(model.classes) == 2:
        params.setdefault("boost_from_average", True)
        return None
    prior = np.log(constant_predictions(model.training, 1)[0, model.classes])
    for pool in (model.pool, validation):
        if pool is not None:
            pool.set_baseline(np.tile(prior, (pool.num_row(), 1)))
    return prior


def _validation_pool(fit: Fit, model: Model) -> Pool | None:
    if not (fit.stop_early and fit.fold):
        return None
    test = fit.table.take(fit.fold.test)
    test = test.take(np.flatnonzero(model.knows(test.y)))
    return design_of(test).pool(model.threads, model.label(test.y), test.weight) if len(test) else None


@dataclass
class _Timer:
    deadline: float
    rang: bool = False

    def after_iteration(self, info: object) -> bool:
        self.rang = time.monotonic() > self.deadline
        return not self.rang


def _without_source_path(error: Exception) -> str:
    return " ".join(re.sub(r"\S+\.(?:cpp|h):\d+: ", "", str(error)).split()).rstrip(".")
