"""Right-censored follow-up times: the hazard that models learn, and the concordance that scores them."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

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


@dataclass(frozen=True, eq=False)
class FollowUp(Response):
    """Its values are times, and a prediction is a relative risk."""

    # 1 where the follow-up ended in an event, and 0 where it was censored.
    event: Array = field(repr=False)

    noun: ClassVar[str] = "risk"
    events_noun: ClassVar[str] = "events"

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

    def as_learnt(self) -> "Hazards":
        hazard = cumulative_hazard(self.values, self.event, self.weight)
        return Hazards(self.event, hazard, weight=self.weight, choice=ObjectiveChoice("poisson"))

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

    A row's exposure is the baseline hazard up to its time. To estimate that again from a model's own risks gives
    Cox's model.
    """

    passes: ClassVar[int] = 3

    def given(self, rates: Array) -> Self:
        # The baseline rises with the time, so it gives the order in which the rows left.
        return replace(self, exposure=cumulative_hazard(self.exposure, self.values, self.weight, rates))


def cumulative_hazard(time: Array, event: Array, weight: Array | None, risk: Array | None = None) -> Array:
    """The baseline hazard up to each row's time: Breslow's (1974) estimate, or without risks Nelson and Aalen's."""
    weight = np.ones(len(time)) if weight is None else weight
    moment = dense(time)
    leaving = np.bincount(moment, weight if risk is None else weight * risk)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    return np.maximum(np.cumsum(np.bincount(moment, weight * event) / at_risk)[moment], LEAST_HAZARD)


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
