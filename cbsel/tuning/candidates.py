"""The feature sets that a search has met, their scores, and the choice among them."""

from dataclasses import dataclass, field

import numpy as np

from cbsel.core.table import Table
from cbsel.evaluation.scoring import CVScore, Scorer

FOLDS_BEFORE_PRUNING = 3

FeatureSet = frozenset[str]


@dataclass
class Candidates:
    table: Table
    scorer: Scorer
    prune: bool
    max_features: int | None = None
    scores: dict[FeatureSet, CVScore] = field(default_factory=dict)
    # These were scored on their first folds only.
    pruned: set[FeatureSet] = field(default_factory=set)

    def score(self, features: FeatureSet) -> CVScore:
        if features in self.scores:
            return self.scores[features]
        if self.prune and self.contenders() and len(self.scores[self.best()].by_fold) > FOLDS_BEFORE_PRUNING:
            (early,) = self.scorer.cross_validate(self.table, [features], first=FOLDS_BEFORE_PRUNING)
            best = self.scores[self.best()]
            behind = self.scorer.metric.sign * (best.by_fold[:FOLDS_BEFORE_PRUNING] - early.by_fold)
            # A standard deviation is twice the standard error or more, so one_se loses no candidate.
            if np.all(behind > best.std):
                self.pruned.add(features)
                self.scores[features] = early
                return early
        (self.scores[features],) = self.scorer.cross_validate(self.table, [features])
        return self.scores[features]

    def is_allowed(self, features: FeatureSet) -> bool:
        return self.max_features is None or len(features) <= self.max_features

    def contenders(self) -> list[FeatureSet]:
        return list(filter(self.is_allowed, self._complete()))

    def best(self) -> FeatureSet:
        return max(self.contenders(), key=lambda features: (self._merit(features), -len(features)))

    def within_one_se(self) -> FeatureSet:
        best = self.best()
        floor = self._merit(best) - self.scores[best].standard_error
        close = [features for features in self.contenders() if self._merit(features) >= floor]
        return min(close, key=lambda features: (len(features), -self._merit(features)))

    def front(self) -> set[FeatureSet]:
        """The sets that no smaller or equally large set matches."""
        front, record = set(), -np.inf
        for features in sorted(
            self._complete(), key=lambda features: (len(features), -self._merit(features))
        ):
            if self._merit(features) > record:
                front.add(features)
                record = self._merit(features)
        return front

    def _complete(self) -> list[FeatureSet]:
        return [features for features in self.scores if features not in self.pruned]

    def _merit(self, features: FeatureSet) -> float:
        return self.scorer.metric.sign * self.scores[features].mean
