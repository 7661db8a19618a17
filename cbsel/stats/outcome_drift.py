"""Drift in the target, and in a model's scores."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.metrics.objectives import rates
from cbsel.metrics.survival import cumulative_hazard
from cbsel.stats.bins import Ranges, divergence, totals
from cbsel.stats.drift import Pair
from cbsel.stats.samples import Sample
from cbsel.stats.shifts import Binned, shift_p_value

# Stricter than the features' level, since a gate has three chances to fail by luck.
ALPHA = 0.01
# Of a rate, or of a standard deviation.
LARGE_CHANGE = 0.2


@dataclass(frozen=True)
class TargetShift:
    # The class whose share changed most surely. None for a regression, whose figures are means, and for
    # survival, whose figures are hazards relative to the earlier one.
    label: str | None
    before: float
    after: float
    drifted: bool


def target_shift(pair: Pair) -> TargetShift:
    target = pair.earlier.table.y
    if target.is_survival:
        return _shift_of_hazard(pair)
    if not target.is_classes:
        return _shift_of_mean(pair)
    labels = [1] if target.task == "binary" else pair.earlier.commonest_outputs().tolist()
    shifts = {}
    for label in labels:
        sides = [
            Binned(side, (side.table.y.values == label).astype(int), 2) for side in (pair.earlier, pair.later)
        ]
        before, after = (float(side.shares[1]) for side in sides)
        p = shift_p_value(sides) * len(labels)
        # From 98% to 94% the rarer outcome has trebled.
        is_large = abs(after - before) >= LARGE_CHANGE * min(before, 1 - before)
        shifts[TargetShift(target.classes[label], before, after, bool(is_large and p < ALPHA))] = p
    return min(shifts, key=lambda shift: (not shift.drifted, shifts[shift]))


def _shift_of_mean(pair: Pair) -> TargetShift:
    sides = (pair.earlier, pair.later)
    values = [rates(side.table) for side in sides]
    before, after = (_mean(side, own) for side, own in zip(sides, values, strict=True))
    table = pair.earlier.table
    is_a_rate = table.exposure is not None or table.y.objective.name in ("poisson", "tweedie")
    scale = before if is_a_rate else np.sqrt(_mean(pair.earlier, (values[0] - before) ** 2))
    binning = Ranges.of(values[0], table.weight)
    binned = [Binned(side, binning(own), binning.size, own) for side, own in zip(sides, values, strict=True)]
    drifted = abs(after - before) >= LARGE_CHANGE * scale and shift_p_value(binned) < ALPHA
    return TargetShift(None, before, after, bool(drifted))


def _shift_of_hazard(pair: Pair) -> TargetShift:
    """By the log-rank test, so that a shorter follow-up is no drift."""
    sides = (pair.earlier, pair.later)
    time = np.concatenate([side.table.y.values for side in sides])
    event = np.concatenate([np.asarray(side.table.event) for side in sides])
    weight = np.concatenate([side.weight for side in sides])
    is_later = np.arange(len(time)) >= len(pair.earlier.table)
    observed = np.bincount(is_later, weight * event)
    expected = np.bincount(is_later, weight * cumulative_hazard(time, event, weight))
    before, after = observed / expected
    p = special.chdtrc(1, np.sum((observed - expected) ** 2 / expected))
    ratio = float(after / before) if before else np.nan
    return TargetShift(None, 1.0, ratio, bool(abs(ratio - 1) >= LARGE_CHANGE and p < ALPHA))


def _mean(side: Sample, values: Array) -> float:
    exposure = side.table.exposure
    return float(np.average(values, weights=side.weight if exposure is None else side.weight * exposure))


def score_psi(before: Array, after: Array, weight_before: Array | None, weight_after: Array | None) -> float:
    """Of one model's predictions for two sets of rows. Among many classes, it is the largest of any class's."""
    found = []
    for earlier, later in zip(
        before.reshape(len(before), -1).T, after.reshape(len(after), -1).T, strict=True
    ):
        binning = Ranges.of(earlier, weight_before)
        shares = (
            totals(binning(earlier), binning.size, weight_before),
            totals(binning(later), binning.size, weight_after),
        )
        found.append(divergence(*shares, (len(earlier), len(later))))
    return max(found)
