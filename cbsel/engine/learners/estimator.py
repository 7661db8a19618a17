"""A scikit-learn estimator of the user's as a scorer. It gets frames with the table's own names and levels."""

import hashlib
import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from cbsel.core.dtypes import Array, label_text
from cbsel.core.errors import FitError, InputError
from cbsel.engine.design import Design
from cbsel.engine.fit import Fit
from cbsel.engine.learner import Json, Params, TrainingSet
from cbsel.engine.learners.catboost.params import weights_by_code
from cbsel.engine.training import train
from cbsel.response.base import Response
from cbsel.response.objectives import Objective
from cbsel.table.splits import subsample
from cbsel.table.table import Table

TRIAL_ROWS = 500
# The parameters that may name classes, and the others by which the common libraries weigh them.
_WEIGHTS = ("class_weight", "class_weights")
_OTHER_WEIGHTS = ("scale_pos_weight", "is_unbalance")


@dataclass(frozen=True)
class EstimatorLearner:
    # The unfitted estimator, in a form that any worker can load, even if a script defined its parts.
    pickled: bytes
    # The names of each category's codes.
    levels: Mapping[str, Sequence[str]]

    name = "estimator"
    fits_cox = False

    @classmethod
    def of(cls, estimator: Any, levels: Mapping[str, Sequence[str]]) -> "EstimatorLearner":
        if isinstance(estimator, type):
            raise InputError(f"The scorer must be an estimator, not its class. Write {estimator.__name__}().")
        return cls(
            pickle.dumps(joblib.wrap_non_picklable_objects(clone(estimator), keep_wrapper=False)), levels
        )

    @property
    def defaults(self) -> Params:
        return {}

    @property
    def cache_key(self) -> Any:
        return [hashlib.sha256(self.pickled).hexdigest(), self.levels]

    def merged(self, *layers: Params | None) -> dict[str, Any]:
        return {}

    def settled(self, params: Params, fit: Fit) -> dict[str, Any]:
        # A pipeline may treat a column or a class by its name, which a table's digest leaves out.
        return {"columns": fit.columns, "classes": list(fit.table.y.classes)}

    def variants(self, params: Params, rows: int) -> list[dict[str, Any]]:
        return []

    def fixed_size(self, size: int) -> dict[str, Any]:
        return {}

    def weighs_classes(self, params: Params) -> bool:
        own = pickle.loads(self.pickled).get_params()
        return any(value for key, value in own.items() if key.endswith((*_WEIGHTS, *_OTHER_WEIGHTS)))

    def takes_a_start(self, fit: Fit) -> bool:
        return False

    def check_columns(self, params: Params, table: Table, key: str) -> None:
        estimator, target = pickle.loads(self.pickled), table.y
        if target.task == "survival":
            raise InputError(
                "A scikit-learn estimator cannot learn from censored times. Use scorer='linear'."
            )
        if (is_regressor if target.is_classes else is_classifier)(estimator):
            wanted = "classifier" if target.is_classes else "regressor"
            raise InputError(f"The target is read as {target.task}, so the scorer must be a {wanted}.")
        is_weighted = target.training_weight is not None
        if is_weighted and not has_fit_parameter(_last_step(estimator)[1], "sample_weight"):
            raise InputError("The scorer takes no sample_weight, which a weight or an exposure needs.")
        rows = table.take(subsample(table, TRIAL_ROWS / len(table), np.random.default_rng(0)))
        try:
            train(Fit(rows, (), learner=self), threads=1)
        except FitError as error:
            raise InputError(
                f"The scorer cannot fit this table: {error}. It gets a frame of any of the columns, with their "
                "missing values and with the dtype category for levels."
            ) from None

    def check_target(self, params: Params, target: Response | None, key: str) -> None:
        """`check_columns` has tried it on the real one."""

    def train(self, fit: Fit, rows: TrainingSet, threads: int, deadline: float | None) -> "Fitted":
        estimator = pickle.loads(self.pickled)
        unseeded = [
            key
            for key, value in estimator.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, fit.seed % 2**31))
        estimator.set_params(**_weights_by_place(estimator, rows))
        prefix, last = _last_step(estimator)
        if rows.classes is not None and not hasattr(estimator, "predict_proba"):
            calibrated = CalibratedClassifierCV(last, cv=3, ensemble=False)
            estimator = (
                estimator.set_params(**{prefix.removesuffix("__"): calibrated}) if prefix else calibrated
            )
        is_weighted = rows.table.y.training_weight is not None
        weights = {f"{prefix}sample_weight": rows.weights()} if is_weighted else {}
        origins = {name: fit.table.columns[name].origin for name in fit.columns}
        fitted = Fitted(
            estimator, rows.objective, origins, self.levels, len(rows.table), rows.classes is not None
        )
        try:
            return replace(
                fitted, estimator=estimator.fit(fitted.frame(rows.design), rows.labels(), **weights)
            )
        # Each library has its own errors.
        except Exception as error:
            raise FitError(str(error).strip().partition("\n")[0].rstrip(".")) from None

    def restored(self, file: bytes, state: Json, objective: Objective, threads: int) -> "Fitted":
        """Only from the cache of fits: a run folder never holds a pickle."""
        return pickle.loads(file)


@dataclass(frozen=True)
class Fitted:
    estimator: Any
    objective: Objective
    # Of each column of the design.
    origins: Mapping[str, float]
    levels: Mapping[str, Sequence[str]]
    rows: int
    gives_classes: bool

    size = best_size = 1

    def frame(self, design: Design) -> pd.DataFrame:
        """A level that the first table lacks is missing."""
        columns = {}
        for (name, origin), values in zip(self.origins.items(), design.values.T, strict=True):
            if levels := self.levels.get(name):
                columns[name] = pd.Categorical.from_codes(
                    np.where(values < len(levels), values, -1).astype(int), levels
                )
            else:
                columns[name] = values.astype(float) + origin
        return pd.DataFrame(columns)

    def predict(self, design: Design, sizes: Sequence[int]) -> Iterator[Array]:
        try:
            method = self.estimator.predict_proba if self.gives_classes else self.estimator.predict
            predicted = np.asarray(method(self.frame(design)), dtype=float)
        except ValueError as error:
            raise FitError(str(error).strip().partition("\n")[0].rstrip(".")) from None
        if self.gives_classes:
            # A forest's probability of zero would cost an unbounded loss, which so few rows cannot justify.
            predicted = np.maximum(predicted, 0.5 / self.rows)
            yield from (predicted / predicted.sum(axis=1, keepdims=True) for _ in sizes)
        else:
            yield from (self.objective.backward(predicted.ravel()) for _ in sizes)

    def importance(self, question: str) -> Array:
        return np.zeros(len(self.origins))

    def saved(self) -> tuple[bytes, Json]:
        return pickle.dumps(joblib.wrap_non_picklable_objects(self, keep_wrapper=False)), {}

    def without_rows(self) -> "Fitted":
        return self


def _weights_by_place(estimator: Any, rows: TrainingSet) -> dict[str, Any]:
    """Class weights that name the user's labels, for an estimator that is given their places."""
    target = rows.table.y
    if rows.classes is None or target.derived:
        return {}
    return {
        key: dict(enumerate(np.take(weights_by_code(given, target), rows.classes).tolist()))
        for key, given in estimator.get_params().items()
        if key.endswith(_WEIGHTS) and isinstance(given, Mapping) and not _names_places(given, target)
    }


def _names_places(weights: Mapping[Any, float], target: Response) -> bool:
    are_labels = all(label_text(key) in target.classes for key in weights)
    return not are_labels and set(weights) <= set(range(len(target.classes)))


def _last_step(estimator: Any) -> tuple[str, Any]:
    """And the prefix of its parameters."""
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, last = _last_step(step)
    return f"{name}__{prefix}", last
