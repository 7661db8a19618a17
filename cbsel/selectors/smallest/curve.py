"""The curve of score against size, and the rule that picks a size from it."""

from dataclasses import dataclass

import numpy as np

from cbsel.core.splits import Fold
from cbsel.core.table import Array, Table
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
    """`skills` has a row for each of `sizes`."""
    mean, lead = skills.mean(axis=1), skills - skills[0]
    width = min(PLATEAU_SIZES, len(sizes))
    top = max(mean[0], np.convolve(mean, np.ones(width) / width, "valid").max())
    if len(sizes) == 1:
        return Choice(0, 0, 0.0)
    # A few folds now and then agree by chance, so each size's error is pooled with its neighbour's.
    variance = standard_error(lead[1:]) ** 2
    error = np.sqrt(np.append(0, variance + _next_larger(variance)) / 2)
    if not np.any(mean > standard_error(skills)) or top <= 0:
        return Choice(0, 0, np.inf)
    # Noise costs a lean model more than a full one, so a set must also come near the top of the curve.
    near_top = np.minimum(mean, (mean + _next_larger(mean)) / 2) >= top - np.maximum(tolerance * top, error)
    # The error eats into the tolerance. Beyond that it is the cushion's business.
    keeps = near_top & (mean - mean[0] >= np.minimum(0, error - tolerance * mean[0]))
    enough = int(np.flatnonzero(keeps).max(initial=0))
    noise = float(np.median(error[1 : max(enough, 1) + 1]) / top)
    gap, below = -np.diff(sizes, append=0)[enough], skills[enough + 1] if enough + 1 < len(sizes) else 0
    # Where the curve levels off gradually, any number of weak columns may follow. After a cliff, few do.
    is_cliff = skill.is_sure((skills[enough] - below) / gap - tolerance * top)
    most = min(sizes[0], sizes[enough] + COLUMNS_PAST_A_CLIFF) if is_cliff else sizes[0]
    doubt = 1 / (1 + HALFWAY_NOISE * max(tolerance, LEAST_TOLERANCE) / max(noise, LEAST_NOISE))
    wanted, safe = sizes[enough] ** (1 - doubt) * most**doubt, enough
    while safe and wanted - sizes[safe] > max(0.5, SHORTFALL * sizes[safe]):
        if skill.is_sure(skills[enough] - skills[safe - 1] - tolerance * mean[0]):
            break
        safe -= 1
    return Choice(enough, safe, noise)


def standard_error(by_fold: Array) -> Array:
    """Of the mean along the last axis. One fold leaves it unknown, and so infinite."""
    folds = by_fold.shape[-1]
    return by_fold.std(axis=-1, ddof=1) / np.sqrt(folds) if folds > 1 else np.full(by_fold.shape[:-1], np.inf)


def _next_larger(by_size: Array) -> Array:
    return np.append(by_size[0], by_size[:-1])
