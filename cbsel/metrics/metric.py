"""Metrics on predictions: numbers for regression, a column of probabilities per class otherwise."""

from dataclasses import dataclass

import numpy as np

from cbsel.core.errors import InputError
from cbsel.core.table import Array, Table, Target
from cbsel.core.wording import suggestion

DEFAULT_METRICS = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}
LOSSES = ("log_loss", "rmse")
SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Metric:
    name: str

    @property
    def sign(self) -> int:
        """+1 where higher is better, -1 where lower is."""
        return -1 if self.name in LOSSES else 1

    def __call__(self, table: Table, predictions: Array) -> float:
        """The weighted score, or NaN where these rows do not define one."""
        target = table.y
        if self.name in LOSSES:
            loss = np.average(row_losses(target, predictions), weights=table.weight)
            return float(np.sqrt(loss) if self.name == "rmse" else loss)
        if self.name == "roc_auc":
            return _roc_auc(target.values, predictions[:, 1], table.weight)
        try:
            return _by_scikit_learn(self.name, target, predictions, table.weight)
        except ValueError:
            return float("nan")


def metric_for(table: Table, name: str | None, key: str) -> Metric:
    """The named metric, or the task's default, checked against the table."""
    from sklearn.metrics import get_scorer_names

    target = table.y
    name = name or DEFAULT_METRICS[target.task]
    known = [*LOSSES, *get_scorer_names()]
    if name not in known:
        raise InputError(f"{key}={name} is not a metric. {suggestion(name, known)}")
    suits = {"rmse": not target.is_classes, "log_loss": target.is_classes, "roc_auc": target.task == "binary"}
    problem = "" if suits.get(name, True) else "wrong kind of target"
    if name not in suits:
        try:
            _by_scikit_learn(name, target, constant_predictions(table, len(table)), table.weight)
        except (ValueError, AttributeError, TypeError) as error:
            problem = str(error).splitlines()[0].rstrip(".")
    if problem:
        raise InputError(
            f"{key}={name} cannot score this {target.task} task ({problem}). "
            f"Use {key}={DEFAULT_METRICS[target.task]} or another metric that suits it."
        )
    return Metric(name)


def loss_for(target: Target) -> Metric:
    return Metric("log_loss" if target.is_classes else "rmse")


def row_losses(target: Target, predictions: Array) -> Array:
    """Each row's log loss or squared error."""
    if not target.is_classes:
        return (target.values - predictions) ** 2
    given = predictions[np.arange(len(predictions)), target.values]
    return -np.log(np.maximum(given, SMALLEST_PROBABILITY))


def as_numbers(target: Target) -> Array:
    """The target as a model's predictions approach it: for classes, an indicator of the positive or of each."""
    if target.task == "multiclass":
        return np.eye(len(target.classes))[target.values]
    return target.values.astype(float)


def constant_predictions(training: Table, count: int) -> Array:
    """What a model with no features predicts: the mean, or the class frequencies."""
    target = training.y
    if not target.is_classes:
        return np.full(count, np.average(target.values, weights=training.weight))
    totals = np.bincount(target.values, training.weight, minlength=len(target.classes))
    return np.tile(totals / totals.sum(), (count, 1))


def _roc_auc(labels: Array, scores: Array, weight: Array | None) -> float:
    # Intervals and permutation importance call this thousands of times; scikit-learn's checks would dominate.
    rank = np.unique(scores, return_inverse=True)[1]
    weight = np.ones(len(labels)) if weight is None else weight
    positive, negative = np.bincount(rank, weight * labels), np.bincount(rank, weight * (1 - labels))
    pairs = positive.sum() * negative.sum()
    return float(positive @ (np.cumsum(negative) - negative / 2) / pairs) if pairs else float("nan")


def _by_scikit_learn(name: str, target: Target, predictions: Array, weight: Array | None) -> float:
    # Imported here, so that helper processes start without scikit-learn.
    from cbsel.metrics.named_scorers import score_by_name

    return score_by_name(name, target, predictions, weight)
