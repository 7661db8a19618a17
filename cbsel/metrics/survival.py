"""Right-censored follow-up times: the hazard that models learn, and the concordance that scores them."""

from dataclasses import replace

import numpy as np

from cbsel.core.dependence import dense
from cbsel.core.dtypes import Array
from cbsel.core.table import ObjectiveChoice, Table, Target

# A row that leaves before the first event says nothing, but a model cannot divide by its hazard of zero.
LEAST_HAZARD = 1e-9


def cumulative_hazard(time: Array, event: Array, weight: Array | None, risk: Array | None = None) -> Array:
    """The baseline hazard up to each row's time: Breslow's (1974) estimate, or without risks Nelson and Aalen's."""
    weight = np.ones(len(time)) if weight is None else weight
    moment = dense(time)
    leaving = np.bincount(moment, weight if risk is None else weight * risk)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    return np.maximum(np.cumsum(np.bincount(moment, weight * event) / at_risk)[moment], LEAST_HAZARD)


def expected_events(table: Table, risk: Array) -> Array:
    """A row's event less this is its martingale residual."""
    return risk * cumulative_hazard(table.y.values, _events(table), table.weight, risk)


def as_hazards(table: Table, risk: Array | None = None) -> Table:
    """The same rows as a Poisson regression whose rates are relative risks (LeBlanc and Crowley 1992).

    Any other table stays as it is.
    """
    if not table.y.is_survival:
        return table
    events = Target(_events(table), "regression", objective=ObjectiveChoice("poisson"))
    hazard = cumulative_hazard(table.y.values, events.values, table.weight, risk)
    return replace(table, target=events, exposure=hazard, event=None)


def concordance(table: Table, risk: Array) -> float:
    """Harrell's: of the pairs in which one row is seen to have its event first, the share where its risk is higher.

    Equal risks count half. NaN if there is no such pair.
    """
    weight, order = _weights(table), _order_of_leaving(table)
    agreement, pairs = _with_earlier_rows(-order, dense(risk), weight)
    first = weight * _events(table)
    return float(0.5 + first @ agreement / (2 * first @ pairs)) if first @ pairs else np.nan


def discordance_by_row(table: Table, risk: Array) -> Array:
    """Pseudo-values: their weighted mean is 1 less the concordance, and their spread gives its standard error."""
    weight, order, event, rank = _weights(table), _order_of_leaving(table), _events(table), dense(risk)
    as_first, pairs_as_first = _with_earlier_rows(-order, rank, weight)
    as_second, pairs_as_second = _with_earlier_rows(order, rank, weight * event)
    lead, pairs = (event * as_first - as_second) / 2, event * pairs_as_first + pairs_as_second
    mean_pairs = np.average(pairs, weights=weight)
    if not mean_pairs:
        return np.full(len(table), 0.5)
    mean_lead = np.average(lead, weights=weight) / mean_pairs
    # Hájek's projection. Each pair has two rows, and so moves the statistic twice.
    return 0.5 - mean_lead - 2 * (lead - mean_lead * pairs) / mean_pairs


def _events(table: Table) -> Array:
    assert table.event is not None
    return table.event


def _weights(table: Table) -> Array:
    return np.ones(len(table)) if table.weight is None else table.weight


def _order_of_leaving(table: Table) -> Array:
    """A row that is censored at the time of an event has outlived it."""
    return 2 * dense(table.y.values) + (_events(table) == 0)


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
