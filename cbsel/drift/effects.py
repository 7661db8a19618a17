"""Whether a column's effect, learnt on earlier rows, still predicts later ones."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.drift.shifts import FEWEST_DEGREES, Binned
from cbsel.stats.samples import Sample, is_beyond_chance

# A slope is off by at least this many standard errors from zero before there is an effect to lose.
EFFECT_Z = 2
FEWEST_ROWS = 20
# Of each side. Shorter ones would leave nothing of a season.
STRETCHES = 4


@dataclass(frozen=True)
class Effect:
    # The share of the earlier effect that is left: 1 if it holds, 0 if it is gone, below 0 if it is reversed.
    left: float = float("nan")
    # That less is left than all.
    p_value: float = 1.0


@dataclass(frozen=True)
class _Slope:
    value: float
    variance: float
    degrees: float


class EffectTest:
    """Compares the target's slope on the earlier bins' means: out of fold in the earlier rows, and in the later.

    Only values that both sides have count, and only within stretches of time, so that no trend passes for an effect.
    """

    def __init__(self, earlier: Sample, later: Sample) -> None:
        outputs = earlier.commonest_outputs()
        then, now = earlier.residual[outputs], later.residual[outputs]
        scale_then, scale_now = _scale(earlier, then), _scale(later, now)
        if not earlier.table.y.is_classes:
            # A target may vary more for other reasons, and an effect of the same size is then no smaller.
            scale_now = np.minimum(scale_then, scale_now)
        self._earlier, self._later = then / scale_then, now / scale_now

    def __call__(self, earlier: Binned, later: Binned) -> Effect:
        means, held_out = earlier.sample.bin_effects(earlier.bins, earlier.size, self._earlier)
        then = _slope(earlier.sample, held_out, self._earlier, _shared(earlier, later))
        # Each earlier row both teaches and scores, which doubles the variance.
        if then is None or then.value < EFFECT_Z * np.sqrt(2 * then.variance):
            return Effect()
        now = _slope(later.sample, means[:, later.bins], self._later, _shared(later, earlier))
        if now is None:
            return Effect()
        variance = 2 * then.variance + now.variance
        degrees = variance**2 / ((2 * then.variance) ** 2 / then.degrees + now.variance**2 / now.degrees)
        p_value = special.stdtr(degrees, (now.value - then.value) / np.sqrt(variance))
        return Effect(now.value / then.value, float(p_value))


def _shared(side: Binned, other: Binned) -> Array:
    """Which rows hold a level, or a number in a range, that the other side has too."""
    is_shared = other.shares[side.bins] > 0
    if side.numbers is None or other.numbers is None:
        return is_shared
    lowest, highest = np.fmin.reduce(other.numbers), np.fmax.reduce(other.numbers)
    return is_shared & ~((side.numbers < lowest) | (side.numbers > highest))


def _within_stretches(sample: Sample, values: Array, weight: Array) -> Array:
    """(outputs, rows), less their weighted means in each stretch of time, or else in all the rows."""
    stretch = sample.in_stretches(STRETCHES)
    mass = np.maximum(np.bincount(stretch, weight), 1e-300)
    return values - np.array([np.bincount(stretch, weight * output) / mass for output in values])[:, stretch]


def _scale(sample: Sample, residual: Array) -> Array:
    """One that a new base rate or unit leaves alone: that of log odds, or of standard deviations."""
    residual = _within_stretches(sample, residual, sample.weight)
    variance = np.average(residual**2, axis=1, weights=sample.weight)[:, None]
    return np.where(variance > 1e-24, variance if sample.table.y.is_classes else np.sqrt(variance), np.inf)


def _slope(sample: Sample, predicted: Array, actual: Array, counts: Array) -> _Slope | None:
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
    return _Slope(value, float(variance), degrees)
