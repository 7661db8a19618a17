"""CatBoost on a raw table, as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cbsel.core.copies import with_repeated_rows
from cbsel.core.encoding import (
    as_floats,
    as_frame,
    column_names,
    encode_exposure,
    kind_of,
    label_text,
    with_objective,
)
from cbsel.core.errors import InputError, warn
from cbsel.core.frames import named_columns, table_from_frame
from cbsel.core.settings import check_settings, setting
from cbsel.core.splits import make_holdout
from cbsel.core.table import MISSING_LEVEL, Array, Column, ObjectiveChoice, Table
from cbsel.core.wording import listing
from cbsel.engine.design import design_of
from cbsel.engine.engine import DEFAULT_SEED, Engine, seed_from
from cbsel.engine.fit import Fit
from cbsel.engine.learners.catboost.boosting import train
from cbsel.engine.learners.catboost.params import SCORER_PARAMS, STOPPING_SHARE, fixed_size
from cbsel.engine.workers import usable_cores
from cbsel.metrics.objectives import check_target, implied_task, objective_of


@dataclass(eq=False, repr=False, kw_only=True)
class CatBoostModel(BaseEstimator):
    """CatBoost with the scorer's settings, for a table as it is: text, categories and missing values too.

    A fifth of the rows chooses the tree count, and then all of them train. `score` is accuracy or R².

    Parameters
    ----------
    catboost_params : CatBoost parameters, added to the scorer's defaults.
    features : the columns to use; None is all but the exposure.
    cat_features : numeric columns to read as categories.
    task_type : auto, classification or regression. scikit-learn stratifies its folds only for classification.
    objective, quantile, tweedie_power, exposure : as the `dataset` keys of the same names.
    random_state, n_jobs : the seed, and the cores to use.

    >>> X, y = demo_data(rows=300)
    >>> CatBoostModel({"iterations": 20}).fit(X, y).predict_proba(X).shape
    (300, 2)
    """

    catboost_params: Mapping[str, Any] | None = field(default=None, kw_only=False)
    features: Any = None
    cat_features: Any = None
    task_type: Literal["auto", "classification", "binary", "multiclass", "regression"] = "auto"
    objective: str | None = None
    quantile: float = setting(0.5, "For objective=quantile.", above=0, below=1)
    tweedie_power: float = setting(1.5, "For objective=tweedie.", above=1, below=2)
    exposure: str | None = None
    random_state: int | np.random.RandomState | None = DEFAULT_SEED
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        """`groups` and `time` govern which rows choose the tree count."""
        check_settings(self)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        frame = as_frame(X)
        self.n_features_in_, self._names = frame.shape[1], column_names(frame)
        used = (
            [name for name in self._names if name != self.exposure]
            if self.features is None
            else _as_list(self.features)
        )
        y, sample_weight, groups, time = paired_with(X, y, sample_weight, groups, time)
        table = self._training_table(X, y, used, sample_weight=sample_weight, groups=groups, time=time)
        engine = Engine(params=SCORER_PARAMS, role="catboost_params").configured(
            self.catboost_params, seed_from(self.random_state)
        )
        # A set that lacks a constrained column needs no constraint on it.
        constraints = engine.params.get("monotone_constraints")
        if isinstance(constraints, Mapping):
            named = self._at_hand(constraints, "monotone_constraints")
            engine = engine.configured(
                {"monotone_constraints": {k: constraints[k] for k in named if k in used}}
            )
        engine.check_params(table)
        cores, size = usable_cores(self.n_jobs), {}
        if engine.params.get("early_stopping_rounds"):
            fold = make_holdout(
                with_repeated_rows(table, "auto"), STOPPING_SHARE, engine.seed("stopping rows")
            )
            size = fixed_size(
                train(engine.settled(Fit(table, (), "tree count", fold, stop_early=True)), cores).best_trees
            )
        self.model_ = replace(train(engine.settled(Fit(table, (), "unseen", params=size)), cores), pool=None)
        return self

    def predict(self, X: Any) -> Array:
        predicted = self._predictions(X)
        return self.classes_[predicted.argmax(axis=1)] if self._kind == "classifier" else predicted

    @available_if(lambda self: self._kind != "regressor")
    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        return self._predictions(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric = accuracy_score if self._kind == "classifier" else r2_score
        return float(metric(np.asarray(y), self.predict(X), sample_weight=sample_weight))

    def _training_table(self, X: Any, y: Any, used: list[str], **roles: Any) -> Table:
        frame, choice = (
            self._columns(X, used),
            ObjectiveChoice(self.objective or "auto", self.quantile, self.tweedie_power),
        )
        task = "regression" if self._asks_for_numbers else implied_task(self.task_type, self.catboost_params)
        declared = named_columns(
            self._at_hand(self.cat_features, "cat_features"), self._names, "cat_features"
        )
        # A model of no features predicts a constant, but a table needs a column.
        given = frame if used else frame.assign(constant=0)
        table = table_from_frame(given, y, task=task, cat_features=set(declared) & set(used), **roles)
        table = with_objective(table.with_features(used), choice, self._exposure(X))
        check_target(table, objective_of(table.y), f"objective={choice.name}")
        self._origins = {name: table.columns[name].origin for name in table.features}
        self._levels = {name: _levels(frame[name]) for name in used if table.is_categorical(name)}
        self.__dict__.pop("classes_", None)
        if table.y.is_classes:
            self.classes_ = np.asarray(y).ravel()[table.rows[np.unique(table.y.values, return_index=True)[1]]]
        return table

    def _at_hand(self, given: Any, parameter: str) -> list[Any]:
        """Without the names that X lacks: in a pipeline, a selector may have dropped those columns."""
        items = _as_list(given)
        absent = [item for item in items if isinstance(item, str) and item not in self._names]
        if absent and self.features is None:
            warn(
                f"{parameter} has no effect on {listing(absent)}, which X lacks. "
                "Unless a selector dropped it, check the spelling."
            )
        return [item for item in items if item not in absent]

    def _predictions(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        frame, columns = self._columns(X, list(self._origins)), {}
        if not len(frame):
            raise InputError("X has no rows to predict. Pass at least one.")
        for name, cells in frame.items():
            if name in self._levels:
                columns[name] = Column(_codes(cells, self._levels[name]), True)
            elif kind_of(cells) == "numeric" or cells.isna().all():
                columns[name] = Column(as_floats(cells.astype(object)), False, self._origins[name])
            else:
                raise InputError(
                    f"{name!r} held numbers when the model was fitted, and now holds {cells.dtype}."
                )
        exposure = self._exposure(X)
        exposure = None if exposure is None else encode_exposure(exposure)
        return self.model_.predict(
            design_of(Table(columns, tuple(columns), np.arange(len(frame)), exposure=exposure))
        )

    def _columns(self, X: Any, wanted: list[str]) -> pd.DataFrame:
        frame = as_frame(X)
        unnamed = isinstance(X, np.ndarray | list | tuple)
        if unnamed and frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        frame = frame.set_axis(self._names if unnamed else column_names(frame), axis=1)
        if missing := [name for name in wanted if name not in frame]:
            raise InputError(f"X is missing columns that the model uses: {listing(missing, most=20)}.")
        return frame[wanted]

    def _exposure(self, X: Any) -> pd.Series | None:
        return None if self.exposure is None else self._columns(X, [self.exposure])[self.exposure]

    @property
    def _asks_for_numbers(self) -> bool:
        return (
            self.task_type == "regression"
            or self.objective not in (None, "auto")
            or self.exposure is not None
        )

    @property
    def _kind(self) -> str | None:
        if hasattr(self, "model_"):
            return "classifier" if hasattr(self, "classes_") else "regressor"
        return "regressor" if self._asks_for_numbers else None if self.task_type == "auto" else "classifier"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = self._kind, True
        tags.classifier_tags = ClassifierTags() if self._kind == "classifier" else None
        tags.regressor_tags = RegressorTags() if self._kind == "regressor" else None
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def paired_with(X: Any, *roles: Any) -> list[Any]:
    """Only a pandas frame has an index, so the rows of any other X pair with its roles by position."""
    by_position = not isinstance(X, pd.DataFrame)
    return [
        role.reset_index(drop=True) if by_position and isinstance(role, pd.Series | pd.DataFrame) else role
        for role in roles
    ]


def _as_list(given: Iterable[Any] | None) -> list[Any]:
    return [] if given is None else [given] if isinstance(given, str) else list(given)


def _levels(cells: pd.Series) -> dict[str, int]:
    """By their text, so that 1, 1.0 and "1" stay one level when a later table has another dtype."""
    return {label_text(level): code for code, level in enumerate(pd.factorize(cells)[1])}


def _codes(cells: pd.Series, levels: dict[str, int]) -> Array:
    codes, distinct = pd.factorize(cells)
    unseen = max(levels.values(), default=0) + 1
    return np.array([*(levels.get(label_text(level), unseen) for level in distinct), MISSING_LEVEL])[codes]
