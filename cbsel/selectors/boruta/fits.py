"""The fits of one Boruta iteration: which shadows the features meet, and on how many rows.

Survivors are the luckiest of all the features, and the more rows a fit draws, the more a lucky feature
stays lucky. So, as in a step-up test, the bar starts high and falls only as features prove real.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from math import ceil

import numpy as np

from cbsel.core.dependence import wanders
from cbsel.core.result import TENTATIVE
from cbsel.core.table import Array, Table
from cbsel.engine import Fit
from cbsel.engine.fit import ImportanceType
from cbsel.selectors.boruta.tally import Tally
from cbsel.selectors.parameters import row_share

FEWEST_SHADOWS, FEWEST_STUMP_SHADOWS = 5, 60
# A column that follows the groups or the dates has much luck, and only its like can show how much.
WANDERING_SHADOWS = 40
# On a short table shadows are cheap, so features meet many. On a long one rows are, so fits draw fewer.
SHORT_TABLE_ROWS, SHORT_DEEP_SHADOWS, SHORT_STUMP_SHADOWS = 5000, 24, 250
# Shares of `sample_fraction`. The deep model meets fewer shadows than the stumps, so it always draws fewer rows.
CAUTIOUS_SHARE, DEEP_SHARE = 0.7, 0.85
# On fewer rows than this, a subsample leaves too little to learn from.
FEWEST_ROWS_TO_SAMPLE = 20
# The stumps choose among this many columns beside the leading features, so their shadows cost little.
SHORTLIST = 20
STUMP_PARAMS = {
    "depth": 1,
    "learning_rate": 0.4,
    "rsm": 1,
    "l2_leaf_reg": 3,
    "bootstrap_type": "No",
    "bagging_temperature": None,
    "random_strength": 0,
}


@dataclass
class Contest:
    """The features marked `in_model` against their shadows, given the tally so far."""

    table: Table
    tally: Tally
    in_model: Array
    importance: ImportanceType
    sample_fraction: float
    max_rows: int | None
    stumps: bool

    def fits(self, iteration: int, seed: int) -> list[Fit]:
        others = np.random.default_rng(seed).permutation(self.tally.features[~self.in_model])
        names = [*self._remaining.features, *others]
        count = max(FEWEST_SHADOWS, self.in_model.sum(), ceil(len(names) / max(1, self.tally.proven())))
        short, leaders = len(self.table) <= SHORT_TABLE_ROWS, self.tally.leaders()
        # With groups or time there are far fewer independent rows than it seems.
        trusted = 1 if self.table.is_dependent else max(1, leaders)
        deep_share = DEEP_SHARE if short and trusted > 1 else CAUTIOUS_SHARE
        share = self._share(deep_share if self.stumps else 1.0)
        shadows = (
            _cycled(names, max(count, SHORT_DEEP_SHADOWS if self.stumps and short else 0))
            + self._wandering_shadows
        )
        deep = Fit(self._remaining, (self.importance,), ("boruta", iteration), sample=share, shadows=shadows)
        if not self.stumps:
            return [deep]
        floor = max(FEWEST_STUMP_SHADOWS, SHORT_STUMP_SHADOWS // trusted if short else 0)
        # A stump sees a lucky feature's whole luck in every iteration, so here the bar never falls far.
        floor = max(floor, len(names) // 2)
        stumps = Fit(
            self._remaining,
            (self.importance,),
            ("stumps", iteration),
            sample=self._share(1.0 if short else CAUTIOUS_SHARE),
            shadows=_cycled(names, max(floor, count, min(len(names), 2 * count))),
            params=STUMP_PARAMS,
            shortlist=SHORTLIST + leaders,
            within=self.table.is_dependent,
        )
        return [deep, stumps]

    @cached_property
    def _remaining(self) -> Table:
        return self.table.with_features(self.tally.features[self.in_model])

    @cached_property
    def _wandering_shadows(self) -> tuple[str, ...]:
        table, undecided = self.table, self.tally.features[self.tally.status == TENTATIVE]
        wandering = [name for name in undecided if table.is_dependent and wanders(table, table.values(name))]
        return _cycled(wandering, WANDERING_SHADOWS - len(wandering))

    def _share(self, part: float) -> float:
        wanted = self.sample_fraction * part
        if self.stumps and self.table.resampled:
            # The caller's many subsamples already keep luck in check.
            wanted = 1.0
        return row_share(
            self.table, self.max_rows, wanted if len(self.table) >= FEWEST_ROWS_TO_SAMPLE else 1.0
        )


def on_one_scale(features: int, deep: Array, stumps: Array | None = None) -> tuple[Array, float]:
    """The features' importances and the best shadow's, from each model's answer.

    A feature that beats the shadows among the stumps alone is lifted above the deep model's best shadow,
    to at most twice its importance.
    """
    importance, best = deep[:features], float(deep[features:].max())
    if stumps is None:
        return importance, best
    own, bar = stumps[:features], max(0.0, stumps[features:].max())
    lead = np.divide(own - bar, own, out=np.zeros(features), where=own > bar)
    lifted = best + lead * (abs(best) or abs(importance).mean() or 1)
    return np.where((lead > 0) & (importance <= best), lifted, importance), best


def _cycled(names: Sequence[str], count: int) -> tuple[str, ...]:
    return tuple(islice(cycle(names), max(0, count)))
