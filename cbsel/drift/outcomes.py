"""Drift in the target, and in a model's scores."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.drift.features import Pair
from cbsel.drift.shifts import Binned, shift_p_value
from cbsel.stats.bins import Ranges, divergence, totals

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
    # Whether there are now surely fewer events, of a kind that takes time to come in.
    has_fewer_events: bool = False


def target_shift(pair: Pair) -> TargetShift:
    target = pair.earlier.table.y
    if target.task == "survival":
        return _shift_of_hazard(pair)
    if not target.is_classes:
        return _shift_of_mean(pair)
    labels = [1] if target.task == "binary" else pair.earlier.commonest_outputs().tolist()
    shifts = {}
    for label in labels:
        sides = [
            Binned(side, np.where(side.table.y.strata == label, 1, 0), 2)
            for side in (pair.earlier, pair.later)
        ]
        before, after = (float(side.shares[1]) for side in sides)
        p = shift_p_value(sides) * len(labels)
        # From 98% to 94% the rarer outcome has trebled.
        is_large = abs(after - before) >= LARGE_CHANGE * min(before, 1 - before)
        drifted = bool(is_large and p < ALPHA)
        has_fewer_events = drifted and (after < before if before <= 0.5 else after > before)
        shifts[TargetShift(target.classes[label], before, after, drifted, has_fewer_events)] = p
    return min(shifts, key=lambda shift: (not shift.drifted, shifts[shift]))


def _shift_of_mean(pair: Pair) -> TargetShift:
    earlier, later = pair.earlier.table.y, pair.later.table.y
    before, after = earlier.mean, later.mean
    spread = np.sqrt(np.average((earlier.rates - before) ** 2, weights=earlier.mass))
    is_large = abs(after - before) >= LARGE_CHANGE * (before if earlier.is_a_rate else spread)
    binning = Ranges.of(earlier.rates, earlier.weight)
    binned = [
        Binned(side, binning(side.table.y.rates), binning.size, side.table.y.rates)
        for side in (pair.earlier, pair.later)
    ]
    drifted = bool(is_large and shift_p_value(binned) < ALPHA)
    return TargetShift(None, before, after, drifted, drifted and earlier.is_a_rate and after < before)


def _shift_of_hazard(pair: Pair) -> TargetShift:
    """By the log-rank test, so that a shorter follow-up is no drift."""
    weight = np.append(pair.earlier.weight, pair.later.weight)
    # Against the baseline of both together.
    hazards = replace(pair.earlier.table.y.followed_by(pair.later.table.y), weight=weight).as_learnt()
    is_later = np.arange(len(weight)) >= len(pair.earlier.table)
    observed = np.bincount(is_later, hazards.mass * hazards.rates)
    expected = np.bincount(is_later, hazards.mass)
    before, after = observed / expected
    p = special.chdtrc(1, np.sum((observed - expected) ** 2 / expected))
    ratio = float(after / before) if before else np.nan
    return TargetShift(None, 1.0, ratio, bool(abs(ratio - 1) >= LARGE_CHANGE and p < ALPHA))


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
