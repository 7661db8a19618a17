"""Whether a column's effect, learnt on earlier rows, still predicts later ones."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.drift.shifts import FEWEST_DEGREES
from cbsel.stats.samples import Sample, is_beyond_chance

# A slope is off by at least this many standard errors from zero before there is an effect to lose.
EFFECT_Z = 2
FEWEST_ROWS = 20
# Of each side. Shorter ones would leave nothing of a season.
STRETCHES = 4
# Later rows must span this share of the effect, in standard deviations, or they show only the edges of a few bins.
LEAST_SPAN = 0.5


@dataclass(frozen=True)
class Effect:
    # The share of the earlier effect that is left: 1 if it holds, 0 if it is gone, below 0 if it is reversed.
    left: float = float("nan")
    # That less is left than all.
    p_value: float = 1.0


@dataclass(frozen=True)
class Slope:
    value: float
    variance: float
    degrees: float
    # The standard deviation of what it is a slope on.
    span: float


@dataclass(frozen=True)
class Scale:
    """One for the target that a new base rate or unit leaves alone: that of log odds, or of standard deviations."""

    outputs: Array
    # (outputs, 1), in the earlier rows.
    unit: Array

    @classmethod
    def of(cls, sample: Sample) -> "Scale":
        outputs = sample.commonest_outputs()
        return cls(outputs, _unit(sample, sample.residual[outputs]))

    def applied_to(self, sample: Sample) -> Array:
        residual = sample.residual[self.outputs]
        unit = _unit(sample, residual)
        # A number may vary more for other reasons, and an effect of the same size is then no smaller.
        return residual / (unit if sample.table.y.is_classes else np.minimum(unit, self.unit))


@dataclass(frozen=True)
class LearntEffect:
    """The target's mean in each bin, and its slope on those out of fold. Later rows are asked for the same slope.

    Slopes are taken within stretches of time, so that no trend passes for an effect.
    """

    # (outputs, bins)
    means: Array
    slope: Slope

    @classmethod
    def of(cls, sample: Sample, bins: Array, size: int, target: Array) -> "LearntEffect | None":
        """None unless there surely is one."""
        means, held_out = sample.bin_effects(bins, size, target)
        slope = _slope(sample, held_out, target, np.ones(len(bins), dtype=bool))
        # Each earlier row both teaches and scores, which doubles the variance.
        return cls(means, slope) if slope and slope.value >= EFFECT_Z * np.sqrt(2 * slope.variance) else None

    def left_in(self, later: Sample, bins: Array, target: Array, is_shared: Array) -> Effect:
        """`is_shared` marks the rows whose values the earlier rows had too."""
        then, now = self.slope, _slope(later, self.means[:, bins], target, is_shared)
        if now is None or now.span < LEAST_SPAN * then.span:
            return Effect()
        variance = 2 * then.variance + now.variance
        degrees = variance**2 / ((2 * then.variance) ** 2 / then.degrees + now.variance**2 / now.degrees)
        p_value = special.stdtr(degrees, (now.value - then.value) / np.sqrt(variance))
        return Effect(now.value / then.value, float(p_value))


def _within_stretches(sample: Sample, values: Array, weight: Array) -> Array:
    """(outputs, rows), less their weighted means in each stretch of time, or else in all the rows."""
    stretch = sample.in_stretches(STRETCHES)
    mass = np.maximum(np.bincount(stretch, weight), 1e-300)
    return values - np.array([np.bincount(stretch, weight * output) / mass for output in values])[:, stretch]


def _unit(sample: Sample, residual: Array) -> Array:
    residual = _within_stretches(sample, residual, sample.weight)
    variance = np.average(residual**2, axis=1, weights=sample.weight)[:, None]
    return np.where(variance > 1e-24, variance if sample.table.y.is_classes else np.sqrt(variance), np.inf)


def _slope(sample: Sample, predicted: Array, actual: Array, counts: Array) -> Slope | None:
    """Over the rows that `counts` marks."""
    weight, rows = sample.weight * counts, np.count_nonzero(counts)
    centred, actual = (_within_stretches(sample, values, weight) * counts for values in (predicted, actual))
    lever = centred * weight
    spread = np.sum(lever * centred)
    if spread <= 1e-12 * np.sum(predicted**2) or not actual.any() or rows < FEWEST_ROWS:
        return None
    value = float(np.sum(lever * actual) / spread)
    influence = (lever * (actual - value * centred)).sum(axis=0) / spread
    # The few rows of a rare level can agree by luck, so their noise is taken to be no less than the others'.
    even = (lever**2).sum(axis=1) @ (actual**2).sum(axis=1) / rows / spread**2
    variance, degrees = max(influence @ influence, even), float(rows - 2)
    for cluster in sample.clusters.values():
        sums, free = np.bincount(cluster, influence), int(cluster.max())
        between = sums @ sums * (free + 1) / max(free, 1)
        if free >= FEWEST_DEGREES and is_beyond_chance(between / variance, free):
            variance, degrees = between, free
    return Slope(value, float(variance), float(degrees), float(np.sqrt(spread / weight.sum())))
