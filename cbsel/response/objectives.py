"""Objectives. Each owns its loss's start, link, residual, row loss and default metric.

A new loss is a small class here, and a line in choice.py.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import xlogy

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError

SMALLEST_PROBABILITY = 1e-15
# In float32, a class with this share of the weight has it all, and its log odds are infinite.
ALL_THE_WEIGHT = 1 - 1e-7
# CatBoost has no gamma loss, and refuses Tweedie's at a power of 2.
NEARLY_GAMMA = 1.99
# A Newton step under a log link can overshoot without bound. CatBoost then halves it, and each try counts as a step.
# If none gains, the tree stays empty, and so may every later one. Ten suffice for a leaf with 1,000 times the rate.
LOG_LINK_STEPS = 10


@dataclass(frozen=True)
class Objective:
    """Squared error, and the base of the others. `loss` is a CatBoost loss that a user named."""

    loss: str | None = None
    metric: ClassVar[str] = "rmse"
    # A model learns the target per unit of exposure, each row weighted by its exposure to this power.
    exposure_power: ClassVar[float] = 2
    needs: ClassVar[str] = "numbers"
    # What to do about a target that it cannot take.
    remedy: ClassVar[str] = "Mend or remove such rows, or choose another objective."
    # For a model that is asked only for its importances.
    ranking_params: ClassVar[Mapping[str, Any]] = {}
    # Whether only `scaling` gives the loss a good start, so that a user's eval_metric cannot switch it off.
    has_own_start: ClassVar[bool] = False

    def params(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """CatBoost's parameters for this loss."""
        return dict(given)

    def misfits(self, values: Array) -> Array:
        return np.zeros(len(values), dtype=bool)

    def constant(self, values: Array, weight: Array) -> Any:
        return np.average(values, weights=weight, axis=0)

    def predictable(self, rate: Any, total: float) -> Any:
        """The nearest rate that this loss can score, where `total` rows or units of exposure gave `rate`."""
        return rate

    def forward(self, values: Array) -> Array:
        return values

    def backward(self, raw: Array) -> Array:
        return raw

    def scaling(self, values: Array, weight: Array) -> tuple[Any, float]:
        """What to subtract from the labels and divide them by, so that gains have no unit and zero is a good start."""
        centre = values.mean(axis=0)
        return centre, float((values - centre).std())

    def to_average(self, labels: Array) -> Array:
        """Values whose mean over some rows rises with the constant that suits those rows."""
        return labels

    def predictions(self, raw: Array, centre: Any, scale: float) -> Array:
        return self.backward(raw * scale + centre)

    def residual(self, values: Array, predicted: Array) -> Array:
        """Its mean is zero wherever the predictions are right."""
        return self.forward(values) - self.forward(predicted)

    def row_loss(self, values: Array, predicted: Array) -> Array:
        return self.residual(values, predicted) ** 2


@dataclass(frozen=True)
class LogLoss(Objective):
    classes: int = 2
    metric: ClassVar[str] = "log_loss"

    def constant(self, values: Array, weight: Array) -> Array:
        return np.bincount(values, weight, minlength=self.classes) / weight.sum()

    def residual(self, values: Array, predicted: Array) -> Array:
        residual = np.eye(self.classes)[values] - predicted
        return residual[:, 1] if self.classes == 2 else residual

    def row_loss(self, values: Array, predicted: Array) -> Array:
        return -np.log(np.maximum(predicted[np.arange(len(values)), values], SMALLEST_PROBABILITY))


@dataclass(frozen=True)
class LogSquaredError(Objective):
    shift: float = 0.0
    metric: ClassVar[str] = "log_rmse"
    needs: ClassVar[str] = "numbers of zero or more"

    def misfits(self, values: Array) -> Array:
        return values + self.shift <= 0

    def constant(self, values: Array, weight: Array) -> Any:
        return self.backward(np.average(self.forward(values), weights=weight))

    def forward(self, values: Array) -> Array:
        return np.log(values + self.shift)

    def backward(self, raw: Array) -> Array:
        return np.exp(raw) - self.shift


@dataclass(frozen=True)
class Quantile(Objective):
    level: float = 0.5
    metric: ClassVar[str] = "pinball"
    # A small leaf's exact quantile is as wild as the target's tail, and would hand importance to noise.
    ranking_params: ClassVar[Mapping[str, Any]] = {"leaf_estimation_method": "Gradient"}
    exposure_power: ClassVar[float] = 1

    def params(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return {**given, "loss_function": self.loss or f"Quantile:alpha={self.level}"}

    def scaling(self, values: Array, weight: Array) -> tuple[Any, float]:
        low, middle, high = np.quantile(values, [0.15, 0.5, 0.85])
        return middle, float((high - low) / 2 or values.std())

    def constant(self, values: Array, weight: Array) -> Any:
        order = np.argsort(values)
        return values[order][np.searchsorted(np.cumsum(weight[order]), self.level * weight.sum())]

    def to_average(self, labels: Array) -> Array:
        """Distances from the median, weighted as the loss weighs the two sides, and without the wildest."""
        low, median, high = np.quantile(labels, [0.02, 0.5, 0.98])
        distance = np.clip(labels, low, high) - median
        return distance * np.abs(self.level - (distance < 0))

    def residual(self, values: Array, predicted: Array) -> Array:
        return self.level - (values < predicted) - 0.5 * (values == predicted)

    def row_loss(self, values: Array, predicted: Array) -> Array:
        return (values - predicted) * (self.level - (values < predicted))


@dataclass(frozen=True)
class AbsoluteError(Quantile):
    loss: str | None = "MAE"
    metric: ClassVar[str] = "mae"

    def row_loss(self, values: Array, predicted: Array) -> Array:
        return np.abs(values - predicted)


@dataclass(frozen=True)
class _LogLink(Objective):
    has_own_start: ClassVar[bool] = True
    needs: ClassVar[str] = "numbers of zero or more"

    def params(self, given: Mapping[str, Any]) -> dict[str, Any]:
        if given.get("eval_metric") not in (None, self.loss):
            raise InputError(
                "Under a log link, CatBoost would compute eval_metric on the log scale. Remove it."
            )
        return super().params(given)

    def misfits(self, values: Array) -> Array:
        return values < 0

    def scaling(self, values: Array, weight: Array) -> tuple[Any, float]:
        return 0.0, float(self.constant(values, weight) or values.mean())

    def predictions(self, raw: Array, centre: Any, scale: float) -> Array:
        return np.exp(raw) * scale


@dataclass(frozen=True)
class Tweedie(_LogLink):
    power: float = 1.5
    metric: ClassVar[str] = "tweedie_deviance"

    @property
    def exposure_power(self) -> float:  # type: ignore[override]
        return 2 - self.power

    def params(self, given: Mapping[str, Any]) -> dict[str, Any]:
        loss = self.loss or f"Tweedie:variance_power={min(self.power, NEARLY_GAMMA)}"
        steps = max(LOG_LINK_STEPS, given.get("leaf_estimation_iterations", 0))
        return super().params(given) | {"loss_function": loss, "leaf_estimation_iterations": steps}

    def predictable(self, rate: Any, total: float) -> Any:
        # A rate of zero has an infinite deviance, so rows without an event count as having half of one.
        return rate or 0.5 / total

    def row_loss(self, values: Array, predicted: Array) -> Array:
        y, mean, p = values, predicted, self.power
        return 2 * (
            y ** (2 - p) / ((1 - p) * (2 - p)) - y * mean ** (1 - p) / (1 - p) + mean ** (2 - p) / (2 - p)
        )


@dataclass(frozen=True)
class Poisson(Tweedie):
    loss: str | None = "Poisson"
    power: float = 1.0
    metric: ClassVar[str] = "poisson_deviance"

    def row_loss(self, values: Array, predicted: Array) -> Array:
        return 2 * (xlogy(values, values / predicted) - values + predicted)


@dataclass(frozen=True)
class Hazard(Poisson):
    """For follow-up times. Models learn it as a rate of events, and predict a relative risk."""

    metric: ClassVar[str] = "discordance"
    needs: ClassVar[str] = "times of zero or more"
    remedy: ClassVar[str] = "Mend or remove such rows."


@dataclass(frozen=True)
class Gamma(Tweedie):
    power: float = 2.0
    metric: ClassVar[str] = "gamma_deviance"
    needs: ClassVar[str] = "numbers above zero"

    def misfits(self, values: Array) -> Array:
        return values <= 0

    def row_loss(self, values: Array, predicted: Array) -> Array:
        return 2 * (np.log(predicted / values) + values / predicted - 1)


@dataclass(frozen=True)
class LogLinkQuantile(_LogLink, Quantile):
    pass


@dataclass(frozen=True)
class InTargetUnits(Objective):
    """A loss such as Huber's, whose settings are in the target's unit."""

    def scaling(self, values: Array, weight: Array) -> tuple[Any, float]:
        return np.median(values), 1.0


@dataclass(frozen=True)
class Unscaled(Objective):
    """A loss that CatBoost starts well, and that a shift would change."""

    def scaling(self, values: Array, weight: Array) -> tuple[Any, float]:
        return 0.0, 1.0


@dataclass(frozen=True)
class Expectile(Objective):
    level: float = 0.5

    def constant(self, values: Array, weight: Array) -> Any:
        centre = values.mean()
        for _ in range(30):
            centre = np.average(values, weights=weight * np.abs(self.level - (values < centre)))
        return centre

    def scaling(self, values: Array, weight: Array) -> tuple[Any, float]:
        return self.constant(values, weight), float(values.std())

    def residual(self, values: Array, predicted: Array) -> Array:
        return (values - predicted) * np.abs(self.level - (values < predicted))
