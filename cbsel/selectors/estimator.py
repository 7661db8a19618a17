"""The scikit-learn face of a selector: pandas and NumPy in, DataFrames out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, TransformerTags

from cbsel.core.encoding import as_frame, column_names, table_from_frame
from cbsel.core.errors import InputError
from cbsel.core.result import SELECTED, TENTATIVE, SelectionResult
from cbsel.core.settings import check_settings
from cbsel.core.table import Array, Table
from cbsel.core.wording import listing
from cbsel.engine import Engine
from cbsel.engine.cache import Cache
from cbsel.engine.workers import LocalWorkers

TaskType = Literal["auto", "classification", "binary", "multiclass", "regression"]


class NotFitted(NotFittedError, RuntimeError):
    """scikit-learn expects the first base, and scripts written for catboost-utility the second."""


class Estimator(BaseEstimator):
    # A selector may take any of these as a parameter. One that does not gets the value here.
    cat_features: Sequence[str | int] | None = None
    task_type: TaskType = "auto"
    catboost_params: Mapping[str, Any] | None = None
    random_state: int | None = None
    n_jobs: int | None = None
    cache_dir: str | Path | None = None
    keep: Sequence[str | int] | None = None

    _result_attributes: ClassVar[tuple[str, ...]] = ()

    def run(self, table: Table, engine: Engine) -> SelectionResult:
        raise NotImplementedError

    def needs_target(self) -> bool:
        return True

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Select among the columns of `X`. `groups` and `time` govern every split and shuffle."""
        check_settings(self)
        if y is None and self.needs_target():
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        table = table_from_frame(
            X,
            y if self.needs_target() else None,
            task=self.task_type,
            cat_features=self.cat_features,
            sample_weight=sample_weight,
            groups=groups,
            time=time,
            keep=self.keep,
        )
        self.result_ = self.run(table, Engine(LocalWorkers(self.n_jobs), Cache(self.cache_dir)))
        self.feature_names_in_ = np.array(list(table.columns), dtype=object)
        self.n_features_in_ = len(table.columns)
        status = self.result_.metrics["status"].to_numpy()
        self.support_, self.support_weak_ = status == SELECTED, status == TENTATIVE
        self.ranking_ = self._ranking()
        for name in self._result_attributes:
            setattr(self, f"{name}_", self.result_.tables.get(name, pd.DataFrame()))
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """The selected columns, found by name, with their values untouched."""
        selected, frame = self.get_feature_names_out(), as_frame(X)
        if not hasattr(X, "columns"):
            if frame.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            frame = frame.set_axis(self.feature_names_in_, axis=1)
        position = {name: place for place, name in enumerate(column_names(frame))}
        if missing := [name for name in selected if name not in position]:
            raise InputError(f"X is missing selected columns: {listing(missing, most=20)}.")
        return frame.iloc[:, [position[name] for name in selected]].copy()

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> pd.DataFrame:
        self.fit(X, y, **fit_params)
        return self.transform(X)

    def get_selection_result(self) -> SelectionResult:
        if not hasattr(self, "result_"):
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit() first.")
        return self.result_

    def get_support(self, indices: bool = False) -> Array:
        self.get_selection_result()
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def get_feature_names_out(self, input_features: Any = None) -> list[str]:
        selected = self.get_selection_result().selected_features
        return (
            list(selected) if input_features is None else np.asarray(input_features)[self.support_].tolist()
        )

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accepted so that a `Pipeline` can ask for DataFrames, which is what `transform` returns."""
        if transform not in (None, "default", "pandas"):
            raise InputError(f"transform returns pandas DataFrames, not {transform}.")
        return self

    def _ranking(self) -> Array:
        return np.select([self.support_, self.support_weak_], [1, 2], 3)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        tags.target_tags.required = self.needs_target()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags
