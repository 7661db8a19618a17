"""scikit-learn's scorers, applied to predictions in place of a model."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from cbsel.core.dtypes import Array
from cbsel.response.base import Response

# scikit-learn would apply these to class codes without complaint.
_REGRESSION_ENDINGS = ("r2", "_error", "_deviance", "explained_variance", "absolute_error_score")


class _ReplayedRegressor(RegressorMixin, BaseEstimator):
    """scikit-learn's scorers want a model, so these two hand back the predictions they are given."""

    def predict(self, predictions: Array) -> Array:
        return predictions


class _ReplayedClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, classes: int) -> None:
        self.classes_ = np.arange(classes)

    def predict(self, predictions: Array) -> Array:
        return predictions.argmax(axis=1)

    def predict_proba(self, predictions: Array) -> Array:
        return predictions


def score_by_name(name: str, target: Response, predictions: Array, weight: Array | None) -> float:
    if target.is_classes and name.endswith(_REGRESSION_ENDINGS):
        raise ValueError("it scores numbers, not classes")
    model = _ReplayedClassifier(len(target.classes)) if target.is_classes else _ReplayedRegressor()
    weighted = {} if weight is None else {"sample_weight": weight}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        return float(get_scorer(name)(model, predictions, target.values, **weighted))
