"""Right-censored follow-up times: the hazard that models learn, and the concordance that scores them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import scipy

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.ranks import dense
from cbsel.response.base import Residuals, Response, Task
from cbsel.response.choice import ObjectiveChoice
from cbsel.response.classes import Classes
from cbsel.response.objectives import Hazard, Objective
from cbsel.response.rates import Rates

# A row that leaves before the first event says nothing, but a model cannot divide by its hazard of zero.
LEAST_HAZARD = 1e-9
# Beside the greatest risk, so that no sum of them is zero.
LEAST_LOG_RISK = -200
# It only keeps the slope finite where a few rows are ranked perfectly.
SLOPE_PENALTY = 1.0


@dataclass(frozen=True, eq=False)
class FollowUp(Response):
    """Its values are times, and a prediction is a relative risk."""

    # 1 where the follow-up ended in an event, and 0 where it was censored.
    event: Array = field(repr=False)

    noun: ClassVar[str] = "risk"
    events_noun: ClassVar[str] = "events"
    second_aspect: ClassVar[str] = "timing"

    @property
    def task(self) -> Task:
        return "survival"

    @property
    def objective(self) -> Objective:
        if self.loss is not None:
            raise InputError(
                f"With dataset.event, models learn the hazard. Remove loss_function={self.loss}."
            )
        return Hazard()

    @property
    def default_metric(self) -> str:
        return "concordance"

    @property
    def role_values(self) -> list[Array]:
        return [self.event]

    def tally(self) -> dict[str, Any]:
        return {"events": self.event_count}

    def as_learnt(self, risks: Array | None = None) -> "Hazards":
        hazard = cumulative_hazard(self.values, self.event, self.weight)
        hazards = Hazards(self.event, hazard, weight=self.weight, choice=ObjectiveChoice("poisson"))
        return hazards if risks is None else hazards.settled_by(risks)

    def facets(self) -> list[Response]:
        """A column can give away when the follow-up ended, or how."""
        how = Classes(self.strata, classes=("censored", "event"), derived=True)
        return [*super().facets(), how] if np.ptp(self.event) else super().facets()

    @property
    def strata(self) -> Array:
        return self.event.astype(int)

    @property
    def event_count(self) -> int:
        return int(self.event.sum())

    @property
    def can_be_scored(self) -> bool:
        return self.event_count > 0

    @property
    def constant(self) -> float:
        return 1.0

    def residuals(self, predicted: Array | None = None) -> Array:
        """The martingale residuals."""
        return self.event - self._expected_events(self.constant_for(self) if predicted is None else predicted)

    def signal(self, predicted: Array) -> Residuals:
        expected = self._expected_events(predicted)
        return self.leaving(self.event - expected, variance=expected)

    def rows_of_second_signal(self) -> Array | None:
        return np.arange(len(self.values)) if len(np.unique(self.values[self.event > 0])) > 1 else None

    def second_signal(self, predicted: Array) -> Residuals:
        """Martingale residuals in which early events count for a row and late ones against it.

        It is the score for an effect that changes with the rank of the time (Grambsch and Therneau 1994), and sees
        curves that cross.
        """
        moment, events = dense(self.values), self.weights * self.event
        by_moment = np.bincount(moment, events) / events.sum()
        earliness = 0.5 - (np.cumsum(by_moment) - by_moment / 2)
        steps = _hazard_steps(moment, events, self.weights * predicted)
        expected, variance = (predicted * np.cumsum(earliness**power * steps)[moment] for power in (1, 2))
        return self.leaving(self.event * earliness[moment] - expected, np.maximum(variance, LEAST_HAZARD))

    def concordance(self, risk: Array) -> float:
        """Harrell's: of the pairs in which one row is seen to have its event first, the share where its risk is higher.

        Equal risks count half. NaN if there is no such pair.
        """
        agreement, pairs = _with_earlier_rows(-self._order_of_leaving(), dense(risk), self.weights)
        first = self.weights * self.event
        return float(0.5 + first @ agreement / (2 * first @ pairs)) if first @ pairs else np.nan

    def row_losses(self, predicted: Array) -> Array:
        """Pseudo-values: their weighted mean is 1 less the concordance, and their spread gives its standard error."""
        weight, order, rank = self.weights, self._order_of_leaving(), dense(predicted)
        as_first, pairs_as_first = _with_earlier_rows(-order, rank, weight)
        as_second, pairs_as_second = _with_earlier_rows(order, rank, weight * self.event)
        lead = (self.event * as_first - as_second) / 2
        pairs = self.event * pairs_as_first + pairs_as_second
        mean_pairs = np.average(pairs, weights=weight)
        if not mean_pairs:
            return np.full(len(self.values), 0.5)
        mean_lead = np.average(lead, weights=weight) / mean_pairs
        # Hájek's projection. Each pair has two rows, and so moves the statistic twice.
        return 0.5 - mean_lead - 2 * (lead - mean_lead * pairs) / mean_pairs

    def _expected_events(self, risk: Array) -> Array:
        return risk * cumulative_hazard(self.values, self.event, self.weight, risk)

    def _order_of_leaving(self) -> Array:
        """A row that is censored at the time of an event has outlived it."""
        return 2 * dense(self.values) + (self.event == 0)


@dataclass(frozen=True, eq=False)
class Hazards(Rates):
    """Events as a Poisson regression whose rates are relative risks (LeBlanc and Crowley 1992).

    A row's exposure is the baseline hazard up to its time. That rises with the time, so it also gives the order in
    which the rows left.
    """

    def settled_by(self, risks: Array) -> Self:
        """With the baseline of Cox's model of these risks. That of no model would draw strong risks towards 1."""
        score = np.log(risks)
        score -= score.mean()
        (slope,) = self.cox(score[:, None], penalty=SLOPE_PENALTY)
        risks = np.exp(max(0, slope) * score)
        return replace(self, exposure=cumulative_hazard(self.exposure, self.values, self.weight, risks))

    def cox(self, matrix: Any, penalty: float, start: Array | None = None) -> Array:
        """The coefficients of Cox's model (1972) with a ridge penalty."""

        def penalised(coefficients: Array) -> tuple[float, Array]:
            loss, gradient = self.partial_loss(matrix @ coefficients)
            ridge = penalty * coefficients
            return float(loss + ridge @ coefficients / 2), matrix.T @ gradient + ridge

        first = np.zeros(matrix.shape[1]) if start is None else start
        return scipy.optimize.minimize(penalised, first, jac=True, method="L-BFGS-B").x

    def partial_loss(self, log_risk: Array) -> tuple[float, Array]:
        """Minus the log partial likelihood, with Breslow's rule for ties, and its gradient for each row."""
        moment, weight = self._moment, self.weights / self.weights.mean()
        log_risk = np.maximum(log_risk - log_risk.max(), LEAST_LOG_RISK)
        events, risk = weight * self.values, weight * np.exp(log_risk)
        expected = risk * np.cumsum(_hazard_steps(moment, events, risk))[moment]
        return float(events @ (np.log(_at_risk(moment, risk))[moment] - log_risk)), expected - events

    @cached_property
    def _moment(self) -> Array:
        return dense(self.exposure)


def cumulative_hazard(time: Array, event: Array, weight: Array | None, risk: Array | None = None) -> Array:
    """The baseline hazard up to each row's time: Breslow's (1974) estimate, or without risks Nelson and Aalen's."""
    weight = np.ones(len(time)) if weight is None else weight
    moment = dense(time)
    steps = _hazard_steps(moment, weight * event, weight if risk is None else weight * risk)
    return np.maximum(np.cumsum(steps)[moment], LEAST_HAZARD)


def _hazard_steps(moment: Array, events: Array, risk: Array) -> Array:
    return np.bincount(moment, events) / _at_risk(moment, risk)


def _at_risk(moment: Array, risk: Array) -> Array:
    return np.cumsum(np.bincount(moment, risk)[::-1])[::-1]


def _with_earlier_rows(key: Array, rank: Array, weight: Array) -> tuple[Array, Array]:
    """For each row, over those with a lower key: the weight of lower ranks less that of higher ones, and all of it."""
    order = np.lexsort((rank, key))
    before = np.cumsum(weight[order]) - weight[order]
    start_of_key = before[_start_of_run(key[order])]
    start_of_rank = before[_start_of_run(key[order] * len(rank) + rank[order])]
    balance, total = np.empty((2, len(key)))
    total[order] = start_of_key
    # The passes below also count the rows of the same key that stand before this one.
    balance[order] = start_of_key - start_of_rank
    # Two ranks are compared at the highest bit in which they differ, so n rows take log n passes.
    for bit in reversed(range(int(rank.max()).bit_length())):
        is_high = (rank[order] >> bit & 1).astype(bool)
        start = _start_of_run(rank[order] >> bit + 1)
        lows, highs = (np.cumsum(own) - own for own in (weight[order] * ~is_high, weight[order] * is_high))
        balance[order] += np.where(is_high, lows - lows[start], highs[start] - highs)
        order = np.concatenate([order[~is_high], order[is_high]])
    return balance, total


def _start_of_run(values: Array) -> Array:
    """For each place, where its run of equal values begins."""
    begins = np.append(True, values[1:] != values[:-1])
    return np.maximum.accumulate(np.where(begins, np.arange(len(values)), 0))
