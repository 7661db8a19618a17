"""Boruta's statistics: count hits, test them against a fair coin, and keep the record."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy
from scipy.special import bdtr

from cbsel.core.dtypes import Array
from cbsel.stats.corrections import adjust
from cbsel.table.selection import REJECTED, SELECTED, TENTATIVE

# It takes this many iterations, with under this many times the present features, to foretell the next.
FORETELLING_ITERATIONS, SETTLED_SIZE = 16, 2
# The chance of a confirmation that is worth more iterations, and before how many a share of hits says too little.
LIKELY, FEWEST_ITERATIONS = 0.25, 20
# Beside many confirmed features one more matters less. So fewer iterations will do, and the chance asked rises.
MANY_CONFIRMED, HASTY_ITERATIONS, RISE_PER_ITERATION, MOST_LIKELY = 10, 10, 1 / 30, 0.7
# Where under this share of a short table's features are left, their early misses were the noise's doing.
FEW_LEFT = 0.1


class Tally:
    def __init__(self, features: Sequence[str], alpha: float, correction: str) -> None:
        self.features = np.array(features, dtype=object)
        self.alpha, self.correction = alpha, correction
        self.iteration = 0
        self.status = np.full(len(features), TENTATIVE, dtype=object)
        # These three stop changing for a feature once it is decided.
        self.hits = np.zeros(len(features), dtype=int)
        self.trials = np.zeros(len(features), dtype=int)
        self.adjusted_p = np.ones(len(features))
        # Whether any model has split on each feature.
        self.used = np.zeros(len(features), dtype=bool)
        self._importances: list[Array] = []
        self._best_shadows: list[float] = []
        self._thinned = False
        self._log: list[dict[str, Array]] = []

    def record(self, in_model: Array, importance: Array, best_shadow: float) -> None:
        """Count one iteration, in which the features marked `in_model` had these importances."""
        self.iteration += 1
        measured = np.full(len(self.features), np.nan)
        measured[in_model] = importance
        self._importances.append(measured)
        self._best_shadows.append(best_shadow)

        undecided = np.flatnonzero(self.status == TENTATIVE)
        self.hits[undecided] += measured[undecided] > best_shadow
        self.trials[undecided] = self.iteration
        hits = self.hits[undecided]
        upper, lower = _at_most(self.iteration - hits, self.iteration), _at_most(hits, self.iteration)
        adjusted_upper, adjusted_lower = adjust(upper, self.correction), adjust(lower, self.correction)
        self.status[undecided[adjusted_lower < self.alpha]] = REJECTED
        self.status[undecided[adjusted_upper < self.alpha]] = SELECTED
        self.adjusted_p[undecided] = np.minimum(adjusted_upper, adjusted_lower)
        self._log.append(
            {
                "iteration": np.full(len(undecided), self.iteration),
                "feature": self.features[undecided],
                "shadow_max": np.full(len(undecided), best_shadow),
                "hits": hits,
                "p_upper": upper,
                "p_lower": lower,
                "adj_p_upper": adjusted_upper,
                "adj_p_lower": adjusted_lower,
                "status": np.where(self.status[undecided] == SELECTED, "confirmed", self.status[undecided]),
            }
        )

    def reject_unused(self) -> None:
        """The test would take many more iterations over them, and on a wide table those are the dear ones."""
        unused = (self.status == TENTATIVE) & ~self.used & (self.hits == 0)
        self.status[unused] = REJECTED
        self._thinned |= unused.any()
        last = self._log[-1]
        last["status"] = np.where(np.isin(last["feature"], self.features[unused]), REJECTED, last["status"])

    def proven(self) -> int:
        """How many features are confirmed, or on their way there without a miss since the unused ones left."""
        unbeaten = (self.hits == self.trials) & (self.status == TENTATIVE) & self._thinned
        return int(np.sum((self.status == SELECTED) | unbeaten))

    def wait_for_decision(self, most: int) -> int | None:
        """The fewest further iterations that could decide a feature; None if `most` could not."""
        hits = self.hits[self.status == TENTATIVE]
        for extra in range(1, most + 1 if len(hits) else 0):
            # The best case for a confirmation is no further miss; for a rejection, no further hit.
            for against in (self.iteration - hits, hits):
                if adjust(_at_most(against, self.iteration + extra), self.correction).min() < self.alpha:
                    return extra
        return None

    def leaders(self) -> int:
        """How many features have scored a hit in most of their iterations."""
        return int(np.sum(2 * self.hits > self.trials))

    def is_hopeless(self, last: int, short: bool) -> bool:
        """Whether no undecided feature is likely to be confirmed by iteration `last`.

        Hits come more easily once the noise has left the model, so only the iterations since then foretell them.
        """
        importances, undecided = np.array(self._importances), self.status == TENTATIVE
        sizes = np.isfinite(importances).sum(axis=1)
        recent = sizes < SETTLED_SIZE * sizes[-1]
        hasty = np.sum(self.status == SELECTED) >= MANY_CONFIRMED and not (
            short and sizes[-1] < FEW_LEFT * sizes[0]
        )
        if recent.sum() < (HASTY_ITERATIONS if hasty else FORETELLING_ITERATIONS):
            return False
        if self.iteration < FEWEST_ITERATIONS and not hasty:
            return False
        hits = (importances[:, undecided] > np.array(self._best_shadows)[:, None])[recent].sum(axis=0)
        level = self.alpha / (1 if self.correction == "none" else max(1, len(hits)))
        lacking = scipy.stats.binom.isf(level, last, 0.5) - self.hits[undecided]
        chance = scipy.stats.betabinom.sf(lacking, last - self.iteration, hits + 1, recent.sum() - hits + 1)
        likely = min(MOST_LIKELY, RISE_PER_ITERATION * self.iteration) if hasty else LIKELY
        return bool((chance < likely).all())

    def summary(self) -> pd.DataFrame:
        importances = np.array(self._importances)
        shadows = np.where(np.isnan(importances), np.nan, np.array(self._best_shadows)[:, None])
        low, median, high = _quartiles(importances)
        shadow_low, shadow_median, shadow_high = _quartiles(shadows)
        columns = {
            "status": self.status,
            "importance": median,
            "shadow_max": shadow_median,
            "hits": self.hits,
            "iterations": self.trials,
            "adjusted_p": self.adjusted_p,
            "importance_low": low,
            "importance_high": high,
            "shadow_low": shadow_low,
            "shadow_high": shadow_high,
        }
        return pd.DataFrame(columns, index=self.features)

    def history(self) -> pd.DataFrame:
        importances = np.array(self._importances)
        iteration, position = np.nonzero(~np.isnan(importances))
        importance, best_shadow = importances[iteration, position], np.array(self._best_shadows)[iteration]
        columns = {"iteration": iteration + 1, "feature": self.features[position], "importance": importance}
        return pd.DataFrame({**columns, "shadow_max": best_shadow, "hit": importance > best_shadow})

    def log(self) -> pd.DataFrame:
        return pd.DataFrame(
            {name: np.concatenate([step[name] for step in self._log]) for name in self._log[0]}
        )


def _at_most(count: Array, trials: int) -> Array:
    """The chance of at most `count` heads in `trials` tosses of a fair coin."""
    return bdtr(count, trials, 0.5)


def _quartiles(values: Array) -> Array:
    return pd.DataFrame(values).quantile([0.25, 0.5, 0.75]).to_numpy()
