"""The curve of score against size, and the rule that picks a size from it."""

from dataclasses import dataclass

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.metrics.intervals import fold_margin
from cbsel.metrics.metric import ROOTS, loss_for
from cbsel.selectors.smallest.path import Elimination
from cbsel.table.splits import Fold

# Keeps the cushion finite for a tolerance of 0.
LEAST_TOLERANCE = 0.001
# The cushion goes halfway to its limit, on a log scale, at a standard error of this many tolerances.
HALFWAY_NOISE = 2
# However many rows there are, a full model gets a little more from weak columns than a lean one.
LEAST_NOISE = 0.003
# Rows too few to show a column's worth are also too few to rank it, so more than these would be picked by luck.
MOST_CUSHION = 150


@dataclass(frozen=True)
class Skill:
    """Turns scores, with a column per fold, into the loss that a model saves over a constant or the covariates."""

    folds: list[Fold]
    constant: Array
    power: int

    @classmethod
    def on(cls, path: Elimination) -> "Skill":
        table, metric = path.table, loss_for(path.table.y)
        if table.covariates:
            (constant,) = path.scores([()], "Covariates")
        else:
            parts = [(table.take(fold.train), table.take(fold.test)) for fold in path.folds]
            constant = np.array([metric(test, train.y.constant_for(test.y)) for train, test in parts])
        return cls(path.folds, constant, 2 if metric.name in ROOTS else 1)

    def __call__(self, scores: Array) -> Array:
        return self.constant**self.power - scores**self.power

    def is_sure(self, lead: Array) -> bool:
        """Whether the 95% interval of a mean over the folds lies above zero."""
        return bool(lead.mean() > fold_margin(lead, self.folds))


@dataclass(frozen=True)
class Choice:
    """Places on the curve, which starts at all features."""

    # Where the curve levels off.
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
    top = mean.max()
    if top <= 0 or not np.any(mean > standard_error(skills)):
        most = _largest_within(sizes, sizes[-1] + MOST_CUSHION)
        return Choice(most, most, np.inf)

    enough = _where_it_levels_off(sizes, skills, skill, tolerance)
    error_against_all = standard_error(skills[1:] - skills[0])
    noise = float(np.median(error_against_all[: max(enough, 1)]) / top)
    if _is_a_peak(enough, skills, skill, tolerance * top):
        return Choice(enough, enough, noise)

    # Lean models miss weak columns, and the noisier the curve, the more of them it can hide.
    safe = _largest_within(sizes, _cushioned_size(sizes[enough], sizes[0], noise, tolerance))
    while safe < enough and skill.is_sure(skills[enough] - skills[safe] - tolerance * top):
        safe += 1
    return Choice(enough, safe, noise)


def _where_it_levels_off(sizes: Array, skills: Array, skill: Skill, tolerance: float) -> int:
    """The size past which columns are too dear, or a smaller one that is surely within the tolerance of the top.

    Twice the columns must add half the tolerance. If each doubling adds half as much as the last, as along a
    curve that saturates, then all that is given up comes to the tolerance.
    """
    mean = skills.mean(axis=1)
    place = int(np.argmax(mean / mean.max() - tolerance / 2 * np.log2(sizes)))
    least_allowed = skills[mean.argmax()] - tolerance * mean.max()
    while place + 1 < len(sizes) and skill.is_sure(skills[place + 1] - least_allowed):
        place += 1
    return place


def _is_a_peak(place: int, skills: Array, skill: Skill, allowance: float) -> bool:
    """Whether the last column surely adds, and every larger set seems worse. Then no weak columns follow."""
    # Below the smallest size lies the empty set, which has no skill.
    next_smaller = skills[place + 1] if place + 1 < len(skills) else 0
    # (larger sizes, folds)
    lead = skills[place] - skills[:place]
    larger_are_worse = bool(np.all(lead.mean(axis=1) > np.maximum(allowance, standard_error(lead))))
    return larger_are_worse and skill.is_sure(skills[place] - next_smaller)


def _cushioned_size(enough: int, total: int, noise: float, tolerance: float) -> float:
    """A weighted geometric mean, which is nearer the limit the more the noise outweighs the tolerance."""
    limit = min(total, enough + MOST_CUSHION)
    doubt = 1 / (1 + HALFWAY_NOISE * max(tolerance, LEAST_TOLERANCE) / max(noise, LEAST_NOISE))
    return enough * (limit / enough) ** doubt


def _largest_within(sizes: Array, limit: float) -> int:
    return int(np.argmax(sizes <= limit))


def standard_error(by_fold: Array) -> Array:
    """Of the mean along the last axis. One fold leaves it unknown, and so infinite."""
    folds = by_fold.shape[-1]
    return by_fold.std(axis=-1, ddof=1) / np.sqrt(folds) if folds > 1 else np.full(by_fold.shape[:-1], np.inf)
