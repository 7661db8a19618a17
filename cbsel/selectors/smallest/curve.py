"""The curve of score against size, and the rule that picks a size from it."""

from dataclasses import dataclass

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.splits import Fold
from cbsel.core.table import Table
from cbsel.metrics.intervals import fold_margin
from cbsel.metrics.metric import ROOTS, loss_for
from cbsel.metrics.objectives import constant_predictions

# The curve's top is the best mean of this many neighbouring sizes, as the best single one is luck.
PLATEAU_SIZES = 3
# Keeps the cushion finite for a tolerance of 0.
LEAST_TOLERANCE = 0.001
# A size that falls short of the cushion by under this share will do.
SHORTFALL = 0.2
# Lean models flatter small sets, so doubt moves the size towards all features, unless more surely do harm.
# It goes halfway, on a log scale, at a standard error of this many tolerances.
HALFWAY_NOISE = 2
# However many rows there are, a full model gets a little more from weak columns than a lean one.
LEAST_NOISE = 0.003
COLUMNS_PAST_A_CLIFF = 20


@dataclass(frozen=True)
class Skill:
    """Turns scores, with a column per fold, into the loss that a model saves over a constant."""

    folds: list[Fold]
    constant: Array
    power: int

    @classmethod
    def on(cls, table: Table, folds: list[Fold]) -> "Skill":
        metric, parts = loss_for(table.y), [(table.take(f.train), table.take(f.test)) for f in folds]
        constant = [metric(test, constant_predictions(train, test)) for train, test in parts]
        return cls(folds, np.array(constant), 2 if metric.name in ROOTS else 1)

    def __call__(self, scores: Array) -> Array:
        return self.constant**self.power - scores**self.power

    def is_sure(self, lead: Array) -> bool:
        """Whether the 95% interval of a mean over the folds lies above zero."""
        return bool(lead.mean() > fold_margin(lead, self.folds))


@dataclass(frozen=True)
class Choice:
    """Places on the curve, which starts at all features."""

    # The smallest size that seems to keep the skill.
    enough: int
    # That size, with a cushion for what the rows cannot tell.
    safe: int
    # The standard error of a size's skill, as a share of the best; infinite if there is no skill to share.
    noise: float


def choose(sizes: Array, skills: Array, skill: Skill, tolerance: float) -> Choice:
    """`sizes` fall from all features, and `skills` is (sizes, folds)."""
    if len(sizes) == 1:
        return Choice(0, 0, 0.0)
    mean = skills.mean(axis=1)
    top = _plateau(mean)
    if top <= 0 or not np.any(mean > standard_error(skills)):
        return Choice(0, 0, np.inf)
    error = _error_against_all_features(skills)
    enough = _smallest_that_keeps_the_skill(mean, top, error, tolerance)
    noise = float(np.median(error[1 : max(enough, 1) + 1]) / top)

    # Where the curve levels off gradually, any number of weak columns may follow. After a cliff, few do.
    most = sizes[0]
    if skill.is_sure(_lost_per_column_below(enough, sizes, skills) - tolerance * top):
        most = min(most, sizes[enough] + COLUMNS_PAST_A_CLIFF)
    wanted = _cushioned_size(sizes[enough], most, noise, tolerance)

    safe = enough
    while safe and wanted - sizes[safe] > max(0.5, SHORTFALL * sizes[safe]):
        harm_of_next_larger = skills[enough] - skills[safe - 1]
        if skill.is_sure(harm_of_next_larger - tolerance * mean[0]):
            break
        safe -= 1
    return Choice(enough, safe, noise)


def _plateau(mean: Array) -> float:
    width = min(PLATEAU_SIZES, len(mean))
    moving_average = np.convolve(mean, np.ones(width) / width, "valid")
    return max(mean[0], moving_average.max())


def _error_against_all_features(skills: Array) -> Array:
    """The standard error of each size's paired difference from all features.

    A few folds now and then agree by chance, so each variance is pooled with that of the next larger size.
    """
    variance = standard_error(skills[1:] - skills[0]) ** 2
    pooled = (variance + _next_larger(variance)) / 2
    return np.sqrt(np.append(0, pooled))


def _smallest_that_keeps_the_skill(mean: Array, top: float, error: Array, tolerance: float) -> int:
    # A size gets no credit for a lucky peak above its larger neighbour.
    steady = np.minimum(mean, (mean + _next_larger(mean)) / 2)
    # Noise costs a lean model more than a full one, so a set must also come near the top of the curve.
    near_top = steady >= top - np.maximum(tolerance * top, error)
    # The error eats into the tolerance. Beyond that it is the cushion's business.
    allowed_loss = np.maximum(0, tolerance * mean[0] - error)
    near_all_features = mean - mean[0] >= -allowed_loss
    return int(np.flatnonzero(near_top & near_all_features).max(initial=0))


def _lost_per_column_below(place: int, sizes: Array, skills: Array) -> Array:
    """In each fold. Below the smallest size lies the empty set, which has no skill."""
    if place + 1 == len(sizes):
        return skills[place] / sizes[place]
    return (skills[place] - skills[place + 1]) / (sizes[place] - sizes[place + 1])


def _cushioned_size(enough: int, most: int, noise: float, tolerance: float) -> float:
    """A weighted geometric mean, which is nearer `most` the more the noise outweighs the tolerance."""
    doubt = 1 / (1 + HALFWAY_NOISE * max(tolerance, LEAST_TOLERANCE) / max(noise, LEAST_NOISE))
    return enough ** (1 - doubt) * most**doubt


def standard_error(by_fold: Array) -> Array:
    """Of the mean along the last axis. One fold leaves it unknown, and so infinite."""
    folds = by_fold.shape[-1]
    return by_fold.std(axis=-1, ddof=1) / np.sqrt(folds) if folds > 1 else np.full(by_fold.shape[:-1], np.inf)


def _next_larger(by_size: Array) -> Array:
    return np.append(by_size[0], by_size[:-1])
