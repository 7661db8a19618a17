"""Metrics on predictions: numbers for regression, a column of probabilities per class otherwise.

A new metric is a line in `LOSSES` or `RANKINGS`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.wording import suggestion
from cbsel.response import objectives
from cbsel.response.base import Response
from cbsel.response.objectives import Objective
from cbsel.response.survival import FollowUp
from cbsel.table.table import Table

# Each is the mean of an objective's row loss, or its root.
LOSSES: dict[str, Callable[[Response], Objective]] = {
    "log_loss": lambda target: objectives.LogLoss(classes=len(target.classes)),
    "rmse": lambda target: Objective(),
    "log_rmse": lambda target: objectives.LogSquaredError(shift=target.choice.log_shift),
    "mae": lambda target: objectives.AbsoluteError(),
    "pinball": lambda target: objectives.Quantile(level=target.choice.quantile),
    "poisson_deviance": lambda target: objectives.Poisson(),
    "gamma_deviance": lambda target: objectives.Gamma(),
    "tweedie_deviance": lambda target: objectives.Tweedie(power=target.choice.tweedie_power),
    "discordance": lambda target: objectives.Hazard(),
}
OF_SURVIVAL = ("concordance", "discordance")
ROOTS = ("rmse", "log_rmse")


def _auc(positive: Array, negative: Array) -> float:
    return float(positive @ (np.cumsum(negative) - negative / 2))


# Each takes the two classes' shares at every predicted probability, lowest first.
RANKINGS: dict[str, Callable[[Array, Array], float]] = {
    "roc_auc": _auc,
    "gini": lambda positive, negative: 2 * _auc(positive, negative) - 1,
    "ks": lambda positive, negative: float(np.abs(np.cumsum(positive - negative)).max()),
}


@dataclass(frozen=True)
class Metric:
    name: str

    @property
    def sign(self) -> int:
        """+1 where higher is better, -1 where lower is."""
        return -1 if self.name in LOSSES else 1

    @property
    def bounds(self) -> tuple[float, float]:
        """No score lies outside these."""
        if self.name in LOSSES:
            return 0.0, np.inf
        if self.name in (*RANKINGS, "concordance"):
            return -1.0 if self.name == "gini" else 0.0, 1.0
        # scikit-learn's scorers are errors with a minus sign, or reach 1 at best.
        if self.name.startswith("neg_"):
            return -np.inf, 0.0
        return -np.inf, np.inf if "likelihood_ratio" in self.name else 1.0

    def __call__(self, table: Table, predictions: Array) -> float:
        """The weighted score. NaN means that these rows define none, whatever is predicted."""
        target = table.y
        if self.name in RANKINGS:
            return self._ranking(table, predictions[:, 1])
        if isinstance(target, FollowUp):
            share = target.concordance(predictions)
            return share if self.name == "concordance" else 1 - share
        if self.name in LOSSES:
            return self._loss(table, predictions)
        try:
            return _by_scikit_learn(self.name, target, predictions, table.weight)
        except ValueError as error:
            if target.is_classes and len(np.unique(target.values)) < len(target.classes):
                return float("nan")
            raise self._failure(str(error).splitlines()[0].rstrip(".")) from None

    def _ranking(self, table: Table, probability: Array) -> float:
        # Intervals and permutation importance call this thousands of times; scikit-learn's checks would dominate.
        rank, labels = np.unique(probability, return_inverse=True)[1], table.y.values
        weight = np.ones(len(labels)) if table.weight is None else table.weight
        positive, negative = np.bincount(rank, weight * labels), np.bincount(rank, weight * (1 - labels))
        if not positive.any() or not negative.any():
            return float("nan")
        return RANKINGS[self.name](positive / positive.sum(), negative / negative.sum())

    def _loss(self, table: Table, predictions: Array) -> float:
        with np.errstate(all="ignore"):
            by_row = LOSSES[self.name](table.y).row_loss(table.y.values, predictions)
            loss = np.average(by_row, axis=0, weights=table.weight).mean()
        if not np.isfinite(loss):
            raise self._failure(f"they range from {predictions.min():.3g} to {predictions.max():.3g}")
        return float(np.sqrt(loss) if self.name in ROOTS else loss)

    def _failure(self, cause: str) -> InputError:
        return InputError(
            f"The metric {self.name} cannot score the model's predictions: {cause}. Set dataset.objective to the "
            "loss that goes with it, such as poisson for positive predictions, or choose another metric."
        )


def metric_for(table: Table, name: str | None, key: str) -> Metric:
    """The named metric, or the default, checked against the table."""
    target = table.y
    name = name or target.default_metric
    if name in OF_SURVIVAL:
        problem = "" if isinstance(target, FollowUp) else "it needs a dataset.event"
    elif isinstance(target, FollowUp):
        problem = "it does not allow for censoring"
    elif name in RANKINGS:
        problem = "" if target.task == "binary" else "it needs two classes"
    elif name in LOSSES:
        problem = "" if target.is_classes == (name == "log_loss") else "wrong kind of target"
        if not problem:
            table.check_target(f"{key}={name}", LOSSES[name](target))
    else:
        problem = _problem_in_scikit_learn(table, name, key)
    if problem:
        raise InputError(
            f"{key}={name} cannot score this {target.task} task ({problem}). "
            f"Use {key}={target.default_metric} or another metric that suits it."
        )
    return Metric(name)


def loss_for(target: Response) -> Metric:
    return Metric(target.objective.metric)


def _problem_in_scikit_learn(table: Table, name: str, key: str) -> str:
    from sklearn.metrics import get_scorer_names

    if name not in get_scorer_names():
        known = [*RANKINGS, *LOSSES, *get_scorer_names()]
        raise InputError(f"{key}={name} is not a metric. {suggestion(name, known)}")
    try:
        _by_scikit_learn(name, table.y, table.y.constant_for(table.y), table.weight)
    except (ValueError, AttributeError, TypeError) as error:
        return str(error).splitlines()[0].rstrip(".")
    return ""


def _by_scikit_learn(name: str, target: Response, predictions: Array, weight: Array | None) -> float:
    # Imported here, so that helper processes start without scikit-learn.
    from cbsel.metrics.named_scorers import score_by_name

    return score_by_name(name, target, predictions, weight)
