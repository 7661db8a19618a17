"""Whether a column's effect, learnt on earlier rows, still predicts later ones."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.drift.shifts import FEWEST_DEGREES, Binned
from cbsel.stats.samples import Sample, is_beyond_chance

# A slope is off by at least this many standard errors from zero before there is an effect to lose.
EFFECT_Z = 2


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
    """Compares the target's slope on the earlier bins' means: out of fold in the earlier rows, and in the later."""

    def __init__(self, earlier: Sample, later: Sample) -> None:
        outputs = earlier.commonest_outputs()
        self._earlier, self._later = _standardised(earlier, outputs), _standardised(later, outputs)

    def __call__(self, earlier: Binned, later: Binned) -> Effect:
        means, held_out = earlier.sample.bin_effects(earlier.bins, earlier.size, self._earlier)
        then = _slope(earlier.sample, held_out, self._earlier)
        # Each earlier row both teaches and scores, which doubles the variance.
        if then is None or then.value < EFFECT_Z * np.sqrt(2 * then.variance):
            return Effect()
        now = _slope(later.sample, means[:, later.bins], self._later)
        if now is None:
            return Effect()
        variance = 2 * then.variance + now.variance
        degrees = variance**2 / ((2 * then.variance) ** 2 / then.degrees + now.variance**2 / now.degrees)
        p_value = special.stdtr(degrees, (now.value - then.value) / np.sqrt(variance))
        return Effect(now.value / then.value, float(p_value))


def _standardised(sample: Sample, outputs: Array) -> Array:
    """On a scale that a new base rate or unit leaves alone: that of log odds, or of standard deviations."""
    residual = sample.residual[outputs]
    variance = np.average(residual**2, axis=1, weights=sample.weight)[:, None]
    scale = variance if sample.table.y.is_classes else np.sqrt(variance)
    return np.divide(residual, scale, out=np.zeros_like(residual), where=variance > 1e-24)


def _slope(sample: Sample, predicted: Array, actual: Array) -> _Slope | None:
    weight, rows = sample.weight, len(sample.weight)
    centred = predicted - (predicted @ weight / rows)[:, None]
    lever = centred * weight
    spread = np.sum(lever * centred)
    if spread <= 1e-12 * np.sum(predicted**2) or not actual.any() or rows < 3:
        return None
    value = float(np.sum(lever * actual) / spread)
    influence = (lever * (actual - value * centred)).sum(axis=0) / spread
    # The few rows of a rare level can agree by luck, so their noise is taken to be no less than the others'.
    even = (lever**2).sum(axis=1) @ (actual**2).mean(axis=1) / spread**2
    variance, degrees = max(influence @ influence, even), float(rows - 2)
    for cluster in sample.clusters.values():
        sums, free = np.bincount(cluster, influence), int(cluster.max())
        between = sums @ sums * (free + 1) / max(free, 1)
        if free >= FEWEST_DEGREES and is_beyond_chance(between / variance, free):
            variance, degrees = between, free
    return _Slope(value, float(variance), degrees)
