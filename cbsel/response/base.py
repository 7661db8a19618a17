"""`Response`: what a table's rows are to predict, with all the roles that bear on it.

Statistics and models ask it for what they need, such as residuals, and never combine the target with its roles
themselves. The answers here are those for plain numbers. Each other kind overrides what differs for it.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from cbsel.core.digests import digest
from cbsel.core.dtypes import Array
from cbsel.core.ranks import dense, means_by, normal_scores, rank_polynomials, rank_scores
from cbsel.response.choice import ObjectiveChoice, named_objective
from cbsel.response.objectives import Objective, Quantile, Tweedie

Task = Literal["binary", "multiclass", "regression", "survival"]

# Tamed residuals are cut off at this many standard deviations, so that no single row makes an effect.
FARTHEST = 5
SPREAD_BINS = 8
TREND_ORDERS = 4
# A target has amounts of its own if this share of it is zero, and the rest takes this many values.
ZERO_SHARE, FEWEST_AMOUNTS = 1 / 3, 20


@dataclass(frozen=True, eq=False)
class Response:
    """A number for each row, or a matrix for a regression with several outputs. Each array field has a row for each."""

    values: Array = field(repr=False)
    _: KW_ONLY
    # The table that holds this response sets it.
    weight: Array | None = field(default=None, repr=False)
    # What is known to predict each row beforehand. With covariates, a selector sets it to their model's prediction.
    baseline: Array | None = field(default=None, repr=False)
    # A residual or a feature, to which the user's loss function and class weights do not apply.
    derived: bool = False
    choice: ObjectiveChoice = field(default_factory=ObjectiveChoice)
    # A CatBoost loss that the user named. `under` sets it.
    loss: str | None = None
    classes: tuple[str, ...] = ()
    # Whether the positive class is the first label in order, not the last.
    reversed: bool = False

    is_classes: ClassVar[bool] = False
    # What a column is said to rise or fall with, and what `event_count` counts.
    noun: ClassVar[str] = "target"
    events_noun: ClassVar[str] = "rows"
    # What its `second_signal` is about.
    second_aspect: ClassVar[str] = "size"

    # What it is.

    @property
    def task(self) -> Task:
        return "regression"

    @property
    def objective(self) -> Objective:
        return self.choice.objective if self.loss is None else named_objective(self.loss)

    @property
    def default_metric(self) -> str:
        return self.objective.metric

    @property
    def role_values(self) -> list[Array]:
        """Those of its own roles, beside the weight."""
        return []

    @property
    def digest(self) -> str:
        return digest(self.values, self.task, len(self.classes), self.derived)

    def tally(self) -> dict[str, Any]:
        """The figures by which a report describes these rows."""
        return {"mean": self.mean}

    # Other rows, and other views of the same rows.

    def take(self, positions: Array) -> Self:
        taken: dict[str, Any] = {name: values[positions] for name, values in self._arrays().items()}
        return replace(self, **taken)

    def followed_by(self, later: "Response") -> Self:
        """Without weights, which the table of both sets."""
        both: dict[str, Any] = {
            name: np.append(values, getattr(later, name))
            for name, values in self._arrays().items()
            if name != "weight"
        }
        return replace(self, **both, weight=None)

    def under(self, params: Mapping[str, Any]) -> Self:
        """With any loss that these CatBoost parameters name."""
        return replace(self, loss=None if self.derived else params.get("loss_function"))

    def leaving(self, values: Array, variance: Array | None = None) -> "Residuals":
        """What some model leaves of it, as a response of its own whose shuffles respect the same `conditions`."""
        return Residuals(
            values, self.size, variance, weight=self.weight, baseline=self.baseline, derived=True
        )

    def as_learnt(self, risks: Array | None = None) -> "Response":
        """In the form that a model is fitted to."""
        return self

    def facets(self) -> list["Response"]:
        """Each thing about it that a column could give away: as plain classes, or as numbers under squared error."""
        return [Response(self.values, derived=True)]

    def _arrays(self) -> dict[str, Array]:
        held = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: values for name, values in held.items() if isinstance(values, np.ndarray)}

    # How much the rows count.

    @property
    def weights(self) -> Array:
        return np.ones(len(self.values)) if self.weight is None else self.weight

    @property
    def mass(self) -> Array:
        """Each row's weight in a mean of the `rates`."""
        return self.weights

    @property
    def training_weight(self) -> Array | None:
        """Of each row, for a model of the `rates`. The mean is 1."""
        return None if self.weight is None else self.weight / self.weight.mean()

    @property
    def strata(self) -> Array | None:
        """The labels that splits should spread evenly."""
        return None

    @property
    def event_count(self) -> int:
        """How many rows the precision of a score rests on."""
        return len(self.values)

    @property
    def can_be_scored(self) -> bool:
        return len(self.values) > 0

    # What is known of a row before any feature is.

    @property
    def size(self) -> Array | None:
        """What the target is proportional to, if that differs between the rows."""
        return None

    @property
    def conditions(self) -> list[Array]:
        """A shuffle may swap only rows that are alike in each of these."""
        return [values for values in (self.size, self.baseline) if values is not None]

    @property
    def trends(self) -> Array | None:
        """(rows, terms), the straight one first. What follows these is no news, even if the target does too."""
        return None if self.size is None else rank_polynomials(self.size, TREND_ORDERS)

    # Predictions.

    @property
    def rates(self) -> Array:
        """What models learn: the target for a row of unit size."""
        return self.values

    @property
    def is_a_rate(self) -> bool:
        """Whether a change is best told as a share of its mean."""
        return self.choice.name in ("poisson", "tweedie")

    @property
    def mean(self) -> float:
        return float(np.average(self.rates, weights=self.mass))

    def expected(self, rates: Array) -> Array:
        """From a model's rates for these rows to its predictions."""
        return rates

    def rates_in(self, predicted: Array) -> Array:
        """The reverse of `expected`."""
        return predicted

    @property
    def constant(self) -> Any:
        """The one rate with the least loss on these rows, or each class's share."""
        return self.objective.constant(self.rates, self.mass)

    @property
    def predicted_rate(self) -> Any:
        """The nearest to the `constant` that the loss can score."""
        return self.objective.predictable(self.constant, self.expected(np.ones(len(self.values))).sum())

    def constant_for(self, test: "Response") -> Array:
        """What a model of these rows without any feature predicts for those."""
        return test.expected(np.repeat(np.array([self.predicted_rate]), len(test.values), axis=0))

    def row_losses(self, predicted: Array) -> Array:
        return self.objective.row_loss(self.values, predicted)

    def is_known_to(self, training: "Response") -> Array:
        """Which rows a model of those could predict at all."""
        return np.ones(len(self.values), dtype=bool)

    # What predictions leave.

    def residuals(self, predicted: Array | None = None) -> Array:
        """Against `predicted`, or else the constant. Where the noise grows with the prediction, it is evened out."""
        predicted = self.constant_for(self) if predicted is None else predicted
        objective = self.objective
        left = objective.residual(self.values, predicted)
        if isinstance(objective, Tweedie):
            left = left / predicted ** (objective.power / 2)
        elif self.size is None:
            return left
        # Real counts vary more than their loss assumes, so what the assumed variance leaves is measured.
        similar = dense((rank_scores(predicted) * SPREAD_BINS).astype(int))
        return left / np.sqrt(means_by(similar, left**2)[similar] + 0.1 * np.mean(left**2) + 1e-300)

    def tamed_residuals(self) -> Array:
        """(outputs, rows): against the constant, and without the wildest."""
        left = self.residuals().reshape(len(self.values), -1).T
        if self.size is not None:
            # The largest are events in small rows, and to cut them would leave a trace of the size.
            return left
        return np.clip(left, -FARTHEST * left.std(), FARTHEST * left.std())

    def signal(self, predicted: Array) -> "Residuals":
        """What a direct test sets the columns against, once a model has predicted this."""
        left = self.residuals(predicted)
        # The ranks of counts would follow the rows' sizes.
        return self.leaving(normal_scores(left) if self.size is None else left)

    def rows_of_second_signal(self) -> Array | None:
        """The other rows of a target that is often zero. Its ranks show whether there was a claim, not its size."""
        if self.task != "regression" or isinstance(self.objective, Quantile):
            return None
        nonzero = np.flatnonzero(self.values)
        is_often_zero = len(nonzero) <= (1 - ZERO_SHARE) * len(self.values)
        has_amounts = len(np.unique(self.values[nonzero])) >= FEWEST_AMOUNTS
        return nonzero if is_often_zero and has_amounts else None

    def second_signal(self, predicted: Array) -> "Residuals":
        """On those rows: the second part of a two-part model (Duan et al. 1983)."""
        return self.leaving(normal_scores(self.values))

    def agreement(self, first: Array, second: Array) -> float:
        """How far pairs of rows agree, from 0 for chance to 1: Cohen's kappa, in squared differences of ranks."""
        ranks = rank_scores(self.rates)
        apart, by_chance = np.mean((ranks[first] - ranks[second]) ** 2), 2 * ranks.var()
        return float(1 - apart / by_chance) if by_chance else 0.0


@dataclass(frozen=True, eq=False)
class Residuals(Response):
    """From `Response.leaving`. They are proportional to nothing, but their spread may still follow the rows' sizes."""

    row_size: Array | None = field(default=None, repr=False)
    # Each row's, where it is known to differ.
    variance: Array | None = field(default=None, repr=False)

    @property
    def role_values(self) -> list[Array]:
        return [] if self.row_size is None else [self.row_size]

    @property
    def size(self) -> Array | None:
        return self.row_size
