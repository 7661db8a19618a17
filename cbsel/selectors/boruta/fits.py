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

from cbsel.core.dtypes import Array
from cbsel.engine import Fit
from cbsel.engine.fit import ImportanceType
from cbsel.selectors.boruta.tally import Tally
from cbsel.selectors.rows import row_share
from cbsel.table.dependence import wanders
from cbsel.table.selection import TENTATIVE
from cbsel.table.table import Table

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

    def fits(self, iteration: int, seed: int) -> list[Fit]:
        """The deep model's fit, then the stumps'."""
        rejected = np.random.default_rng(seed).permutation(self.tally.features[~self.in_model])
        # Shadows are made of the remaining features first, and then of the rejected ones.
        sources = [*self._remaining.features, *rejected]
        proven = max(1, self.tally.proven())
        # On few rows a lucky feature stays lucky in every draw of them, so there the bar falls more slowly.
        share_of_sources = ceil(len(sources) / (proven**0.5 if self._is_short else proven))
        shadows = max(FEWEST_SHADOWS, self.in_model.sum(), share_of_sources)
        return [self._deep_fit(iteration, sources, shadows), self._stump_fit(iteration, sources, shadows)]

    def _deep_fit(self, iteration: int, sources: list[str], shadows: int) -> Fit:
        share = CAUTIOUS_SHARE
        if self._is_short:
            shadows = max(shadows, SHORT_DEEP_SHADOWS)
        if self._is_short and self._trusted_leaders > 1:
            share = DEEP_SHARE
        return Fit(
            self._remaining,
            (self.importance,),
            ("boruta", iteration),
            sample=self._share(share),
            shadows=_cycled(sources, shadows) + self._wandering_shadows,
        )

    def _stump_fit(self, iteration: int, sources: list[str], shadows: int) -> Fit:
        # A stump sees a lucky feature's whole luck in every iteration, so here the bar never falls far.
        fewest = max(FEWEST_STUMP_SHADOWS, len(sources) // 2)
        share = CAUTIOUS_SHARE
        if self._is_short:
            fewest = max(fewest, SHORT_STUMP_SHADOWS // self._trusted_leaders)
            share = 1.0
        return Fit(
            self._remaining,
            (self.importance,),
            ("stumps", iteration),
            sample=self._share(share),
            shadows=_cycled(sources, max(fewest, shadows, min(len(sources), 2 * shadows))),
            params=STUMP_PARAMS,
            shortlist=SHORTLIST + self.tally.leaders(),
            within=self.table.is_dependent,
        )

    @property
    def _is_short(self) -> bool:
        return len(self.table) <= SHORT_TABLE_ROWS

    @property
    def _trusted_leaders(self) -> int:
        """With groups or time there are far fewer independent rows than it seems, so leading proves little."""
        return 1 if self.table.is_dependent else max(1, self.tally.leaders())

    @cached_property
    def _remaining(self) -> Table:
        return self.table.with_features(self.tally.features[self.in_model])

    @cached_property
    def _wandering_shadows(self) -> tuple[str, ...]:
        table, undecided = self.table, self.tally.features[self.tally.status == TENTATIVE]
        wandering = [name for name in undecided if table.is_dependent and wanders(table, table.values(name))]
        return _cycled(wandering, WANDERING_SHADOWS - len(wandering))

    def _share(self, part: float) -> float:
        # A caller's many subsamples already keep luck in check.
        if self.table.resampled or len(self.table) < FEWEST_ROWS_TO_SAMPLE:
            return row_share(self.table, self.max_rows)
        return row_share(self.table, self.max_rows, self.sample_fraction * part)


def on_one_scale(features: int, deep: Array, stumps: Array) -> tuple[Array, float]:
    """The features' importances and the best shadow's, from each model's answer.

    A feature that beats the shadows among the stumps alone is lifted above the deep model's best shadow,
    to at most twice its importance.
    """
    importance, best = deep[:features], float(deep[features:].max())
    own, bar = stumps[:features], max(0.0, stumps[features:].max())
    lead = np.divide(own - bar, own, out=np.zeros(features), where=own > bar)
    lifted = best + lead * (abs(best) or abs(importance).mean() or 1)
    return np.where((lead > 0) & (importance <= best), lifted, importance), best


def _cycled(names: Sequence[str], count: int) -> tuple[str, ...]:
    return tuple(islice(cycle(names), max(0, count)))
