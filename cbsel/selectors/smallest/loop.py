"""One loop over the folds: each ranks the columns, the scorer tries the ladder, and the walk chooses a rung."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.engine import Engine
from cbsel.judging.partition import is_large
from cbsel.judging.scorer import Scorer
from cbsel.metrics.intervals import CONFIDENCE, FIRST_LOOK_CONFIDENCE
from cbsel.selectors.residuals import beyond_covariates, unexplained_by_covariates
from cbsel.selectors.rows import drawn_rows
from cbsel.selectors.smallest.budget import bought_at, prices_for
from cbsel.selectors.smallest.echoes import ECHO_CONFIDENCE, echoes_among
from cbsel.selectors.smallest.ladder import Bench, Ladder, Rung
from cbsel.selectors.smallest.ranking import Ranking, sizes_for
from cbsel.selectors.smallest.walk import Choice, Standard, choose
from cbsel.table.blocks import cost_of, within_budget
from cbsel.table.splits import Fold, subsample
from cbsel.table.table import Table

# So few rows cannot rank more columns than half their number, or this many, so no longer list is tried but all.
FEWEST_RANKABLE = 150
# The scorer may learn from a sample of a long table, as long as that holds this many events.
ENOUGH_EVENTS = 5000


@dataclass(frozen=True)
class Lists:
    """What one set of rows makes of the columns."""

    ranking: Ranking
    # Under a budget: the set at each price, and the ranking of the one that the budget buys.
    by_price: Sequence[tuple[str, ...]] = ()
    within_budget: Ranking | None = None

    @property
    def affordable(self) -> Ranking:
        return self.within_budget or self.ranking


@dataclass(frozen=True)
class _Rankings:
    final: Lists
    in_folds: Sequence[Lists]

    def rung(self, features_of: Callable[[Lists], tuple[str, ...]]) -> Rung:
        return Rung(features_of(self.final), tuple(map(features_of, self.in_folds)))


@dataclass(frozen=True)
class Found:
    # Of the rows that chose the final list.
    lists: Lists
    in_folds: Sequence[Lists]
    ladder: Ladder
    choice: Choice
    # The first place that is within any cap and budget.
    allowed: int
    standard: Standard
    # What the scorer needs with all features, at its own pace.
    full_trees: int
    # The ladder of prices, under a budget.
    by_price: Sequence[Rung] = ()

    def cross_chosen(self) -> list[int]:
        """For each fold, the place that the others choose. A lone fold has only its own."""
        found, count = self.ladder.found, len(self.ladder.predicted)
        if count == 1:
            return [self.choice.place]
        return [
            choose(found.without_fold(fold), self.ladder.sizes, self.allowed, self.standard).place
            for fold in range(count)
        ]


@dataclass(frozen=True)
class Loop:
    # Its features are those that could be kept.
    table: Table
    # With those that cannot, which the model of all features has too.
    every_feature: tuple[str, ...]
    engine: Engine
    scorer: Scorer
    aim: float
    cap: int | None
    budget: float | None
    max_rows: int | None
    drops_echoes: bool = True

    def run(self, folds: Sequence[Fold], tries_one_fold: bool) -> Found:
        """Where the first fold is large, it alone is asked first."""
        folds = list(map(self._sampled, folds))
        if len(folds) > 1 and tries_one_fold and is_large(folds[0], self.table):
            found = self._on(folds[:1], FIRST_LOOK_CONFIDENCE)
            if not found.choice.is_held_back:
                return found
        return self._on(folds, CONFIDENCE)

    def _on(self, folds: Sequence[Fold], confidence: float) -> Found:
        table, every = self.table, self.table.with_features(self.every_feature)
        first = every.take(folds[0].train)
        # A lone fold tests the very list that is kept.
        training = [fold.train for fold in folds] + [np.arange(len(table))] * (len(folds) > 1)
        works: list[Callable[[], Any]] = [partial(self.scorer.trees_for, first)]
        works += [partial(self._lists, rows, label) for label, rows in enumerate(training)]
        full_trees, *lists = self.engine.side_by_side(works)
        bench = Bench(every, folds, *self.scorer.quickened(first, full_trees))
        rankings = _Rankings(final=lists[-1], in_folds=lists[: len(folds)])
        if any(own.ranking.echoes for own in lists) and self._misses_its_echoes(bench, rankings):
            return replace(self, drops_echoes=False)._on(folds, confidence)
        longest = max(FEWEST_RANKABLE, len(table) // 2)
        echo_free = rankings.final.affordable.size_without_echoes
        standard = Standard(
            min(1 - self.engine.tolerance, self.aim), self.aim, confidence, longest, echo_free
        )

        sizes = self._sizes(rankings.final.affordable.table, longest) | ({echo_free} if echo_free else set())
        coarse = bench.ladder(self._rungs(rankings, sizes))
        ladder = bench.ladder(self._rungs(rankings, sizes | _half_a_step_further(coarse, standard)))
        allowed = next(place for place, own in enumerate(ladder.rungs) if self.allows(own.features))
        choice = choose(ladder.found, ladder.sizes, allowed, standard)
        by_price = [rankings.rung(partial(_bought, place)) for place in range(len(rankings.final.by_price))]
        return Found(
            rankings.final, rankings.in_folds, ladder, choice, allowed, standard, full_trees, by_price
        )

    def _misses_its_echoes(self, bench: Bench, rankings: _Rankings) -> bool:
        """A column that acts only together with another passes for an echo."""
        every = rankings.rung(lambda lists: self.every_feature)
        without = rankings.rung(lambda lists: lists.ranking.without_echoes)
        return bench.ladder([every, without]).found.surely_beats(0, 1, ECHO_CONFIDENCE)

    def _sizes(self, table: Table, longest: int) -> set[int]:
        """The cap is always among them."""
        sizes = {size for size in sizes_for(table) if size <= longest or size == table.column_count()}
        return sizes | {self.cap or max(sizes)}

    def _rungs(self, rankings: _Rankings, sizes: set[int]) -> list[Rung]:
        count = self.table.column_count
        rungs = [rankings.rung(lambda lists: self.every_feature)]
        for size in sorted(sizes, reverse=True):
            shorter = rankings.rung(partial(_leading, size, size == self.cap))
            # With blocks, a smaller size need not give a shorter list.
            if 0 < count(shorter.features) < count(rungs[-1].features):
                rungs.append(shorter)
        return rungs

    def allows(self, features: Sequence[str]) -> bool:
        is_short_enough = self.table.column_count(features) <= (self.cap or np.inf)
        return is_short_enough and within_budget(cost_of(self.table, features), self.budget)

    def _lists(self, rows: Array, label: int) -> Lists:
        own = self.table.take(rows).learnt_on().without_copies()
        own = drawn_rows(own, self.max_rows, self.engine, "smallest rows")
        # A column that only echoes the covariates must not rank high. The scorer gets the columns as they are.
        left = unexplained_by_covariates(beyond_covariates(own, self.engine), self.engine)
        echoes = echoes_among(own, left, self.engine.seed("echoes", label)) if self.drops_echoes else set()
        ranking = Ranking(left, self.engine, label, echoes)
        if self.budget is None:
            ranking.descend()
            return Lists(ranking)
        prices = prices_for(left, self.budget)
        by_price = bought_at(prices, ranking)
        bought = next(
            features for price, features in zip(prices, by_price, strict=True) if price <= self.budget
        )
        within = Ranking(left.with_features(bought), self.engine, label, echoes)
        within.descend()
        return Lists(ranking, by_price, within)

    def _sampled(self, fold: Fold) -> Fold:
        """Only the final model needs every row of a long table."""
        training = self.table.take(fold.train)
        share = max((self.max_rows or np.inf) / len(training), ENOUGH_EVENTS / max(1, training.y.event_count))
        rng = np.random.default_rng(self.engine.seed("scorer rows"))
        return Fold(fold.train[subsample(training, share, rng)], fold.test)


def _half_a_step_further(ladder: Ladder, standard: Standard) -> set[int]:
    """The size between the walk's choice and the next. A ladder so fine throughout would take twice the fits."""
    place = choose(ladder.found, ladder.sizes, 0, standard).place
    between = round(geometric_mean(ladder.sizes[place : place + 2]))
    return {between} if between <= standard.longest_guess else set()


def _leading(size: int, fill: bool, lists: Lists) -> tuple[str, ...]:
    return lists.affordable.leading(size, fill)


def _bought(place: int, lists: Lists) -> tuple[str, ...]:
    return lists.by_price[place]
