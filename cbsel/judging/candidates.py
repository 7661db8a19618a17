"""The feature sets that a search has met, their scores, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cbsel.judging.scorer import CVScore, Scorer
from cbsel.table.blocks import cost_of, within_budget
from cbsel.table.table import Table

FOLDS_BEFORE_PRUNING = 3

FeatureSet = frozenset[str]


@dataclass
class Candidates:
    table: Table
    scorer: Scorer
    prune: bool
    max_features: int | None = None
    max_cost: float | None = None
    scores: dict[FeatureSet, CVScore] = field(default_factory=dict)
    # These were scored on their first folds only.
    pruned: set[FeatureSet] = field(default_factory=set)

    def begin(self, features: FeatureSet, stage: str) -> None:
        """Run the fits that this set needs whether or not it is pruned."""
        if features not in self.scores:
            # Under a time budget, a set that is scored whole can win if time runs out.
            first = FOLDS_BEFORE_PRUNING if self.prune and self.scorer.engine.deadline is None else None
            self.scorer.in_stage(stage).cross_validate(self.table, [features], first)

    def score(self, sets: Sequence[FeatureSet], stage: str) -> None:
        scorer, new = self.scorer.in_stage(stage), [s for s in dict.fromkeys(sets) if s not in self.scores]
        behind = self._far_behind(new)
        rest = [features for features in new if features not in behind]
        found = behind | dict(zip(rest, scorer.cross_validate(self.table, rest), strict=True))
        self.scores |= {features: found[features] for features in new}
        self.pruned.update(behind)

    def _far_behind(self, sets: list[FeatureSet]) -> dict[FeatureSet, CVScore]:
        """Those that trail, in each of the first folds, the best set so far or another of these."""
        best = self.scores[self.best()] if self.prune and self.contenders() else None
        if best is None or len(best.by_fold) <= FOLDS_BEFORE_PRUNING:
            return {}
        early = self.scorer.cross_validate(self.table, sets, first=FOLDS_BEFORE_PRUNING)
        rivals = np.array([score.by_fold[:FOLDS_BEFORE_PRUNING] for score in (best, *early)])
        # A standard deviation is twice the standard error or more, so one_se loses no candidate.
        return {
            features: score
            for features, score in zip(sets, early, strict=True)
            if (self.scorer.metric.sign * (rivals - score.by_fold) > best.std).all(axis=1).any()
        }

    def is_allowed(self, features: FeatureSet) -> bool:
        is_affordable = within_budget(cost_of(self.table, features), self.max_cost)
        return is_affordable and (self.max_features is None or self._size(features) <= self.max_features)

    def contenders(self) -> list[FeatureSet]:
        return list(filter(self.is_allowed, self._complete()))

    def best(self) -> FeatureSet:
        return max(self.contenders(), key=lambda features: (self._merit(features), -self._size(features)))

    def within_one_se(self) -> FeatureSet:
        best = self.best()
        floor = self._merit(best) - self.scores[best].standard_error
        close = [features for features in self.contenders() if self._merit(features) >= floor]
        return min(close, key=lambda features: (self._size(features), -self._merit(features)))

    def front(self) -> set[FeatureSet]:
        """The sets that no smaller or equally large set matches."""
        front, record = set(), -np.inf
        for features in sorted(
            self._complete(), key=lambda features: (self._size(features), -self._merit(features))
        ):
            if self._merit(features) > record:
                front.add(features)
                record = self._merit(features)
        return front

    def _complete(self) -> list[FeatureSet]:
        return [features for features in self.scores if features not in self.pruned]

    def _size(self, features: FeatureSet) -> int:
        return self.table.column_count(features)

    def _merit(self, features: FeatureSet) -> float:
        return self.scorer.metric.sign * self.scores[features].mean
