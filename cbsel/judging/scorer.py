"""How well a model does with a set of features."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from cbsel.core.digests import digest
from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.saved_model import SavedModel
from cbsel.engine import Answer, Engine, Fit
from cbsel.engine.fit import Question
from cbsel.engine.learners.catboost.params import STOPPING_SHARE, fewest_trees, in_fewer_steps
from cbsel.engine.saving import from_answer
from cbsel.metrics.metric import Metric
from cbsel.table.splits import Fold, folds_to_score, make_holdout
from cbsel.table.table import Table

# Raise this when the same folds would get other scores, so that no leaderboard ranks old runs with new.
SCORING_METHOD = 6
# A table of two dates has one fold, and no other to choose its tree count.
LONE_FOLD_TREES = 100
# A count of trees is steady once the folds that chose it have grown this many, and tested this many rows.
STEADY_TREES, STEADY_ROWS = 200, 400
# The deep variant must have this share more skill than the calm one, whose intervals are a third narrower.
WORTH_THE_LUCK = 0.015
ONE_FOLD_ROWS, ONE_FOLD_EVENTS = 2500, 300


@dataclass(frozen=True)
class CVScore:
    # NaN where a fold's rows do not define the metric.
    by_fold: Array
    trees: int

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.by_fold))

    @property
    def std(self) -> float:
        """NaN for one fold, which has no spread."""
        return float(np.nanstd(self.by_fold)) if np.isfinite(self.by_fold).sum() > 1 else np.nan

    @property
    def standard_error(self) -> float:
        return np.nan_to_num(self.std) / np.sqrt(max(1, np.isfinite(self.by_fold).sum() - 1))


@dataclass(frozen=True)
class Scorer:
    """Its engine holds the scorer's parameters and the seed of the splits, apart from any selector's."""

    engine: Engine
    metric: Metric
    folds: int
    # Beside the predictions for unseen rows.
    asks: tuple[Question, ...] = ()
    # Whether one fold may stand for them all on a long table. It chooses a tree count as well as three.
    spares_folds: bool = False
    # The parameters that `suited_to` chose.
    variant: Mapping[str, Any] = field(default_factory=dict)

    def suited_to(self, table: Table) -> "Scorer":
        """The calm variant of its learner, unless the deep one predicts better with all features, fold after fold."""
        variants = self.engine.learner.variants(self.engine.params, len(table))
        if not variants:
            return self
        calm, deep = (replace(self, engine=self.engine.configured(own), variant=own) for own in variants)
        table, folds = table.learnt_on(), self._folds_if_any(table)
        lead = skill = 0.0
        for number in self._numbers(table, folds):
            works = [partial(scorer._stopped, table, folds, number) for scorer in (calm, deep)]
            (of_calm, _), (of_deep, of_constant) = (
                answer["loss"] for answer in self.engine.side_by_side(works)
            )
            lead, skill = lead + of_calm - of_deep, skill + of_constant - of_deep
            if of_deep >= of_calm or not lead > WORTH_THE_LUCK * skill > 0:
                return calm
        return deep if folds else calm

    def quickened(self, training: Table, trees: int) -> tuple["Scorer", int]:
        """A scorer for many fits on rows like these, and the count with which it goes as far as these trees."""
        params, trees = in_fewer_steps(self.engine.params, training, trees)
        return replace(self, engine=self.engine.configured(params)), trees

    def needs_one_fold(self, table: Table) -> bool:
        is_long = len(table) >= ONE_FOLD_ROWS and table.y.event_count >= ONE_FOLD_EVENTS
        return self.spares_folds and is_long and table.fold is None

    def score(self, table: Table, features: Iterable[str]) -> CVScore:
        """Of one set, with the tree count that suits it."""
        if self.needs_one_fold(table):
            return self._on_one_fold(table, features)
        return self.cross_validate(table, [features])[0]

    def in_stage(self, stage: str) -> "Scorer":
        return replace(self, engine=self.engine.in_stage(stage))

    def folds_of(self, table: Table) -> list[Fold]:
        return folds_to_score(table, self.folds, self.engine.seed("scorer folds"))

    def fingerprint(self, table: Table) -> str:
        """Equal for runs whose CV scores can be compared: same rows, folds, metric and model."""
        return digest(
            [table.digest, [fold.digest for fold in self.folds_of(table)], self.metric.name],
            [dict(self.engine.params), self.engine.root_seed, SCORING_METHOD, self.engine.learner.name],
        )

    def cross_validate(
        self, table: Table, sets: Sequence[Iterable[str]], first: int | None = None
    ) -> list[CVScore]:
        """Score each feature set on the same folds, or on the `first` few of them."""
        table, folds = table.learnt_on(), self.folds_of(table)[:first]
        fits = [
            self._stopping(view, folds, k)
            for view in map(table.with_features, sets)
            for k in range(len(folds))
        ]
        answers = self.engine.run(fits, "Scoring")
        scores = []
        for start in range(0, len(answers), len(folds)):
            own = answers[start : start + len(folds)]
            by_fold = _scores_at_the_others_counts(own)
            if first is None:
                self.require_a_score(by_fold)
            if first is None and np.isnan(by_fold).any():
                warn(
                    "few_rows",
                    f"Folds that define no {self.metric.name}, as with one class, are skipped for every set.",
                )
            scores.append(CVScore(by_fold, round(np.mean([answer["trees"] for answer in own]))))
        return scores

    def require_a_score(self, by_fold: Array) -> None:
        if np.isnan(by_fold).all():
            raise InputError(
                f"No fold's rows define {self.metric.name}, as when each holds one class or no event. Lower "
                "evaluation.folds, choose another evaluation.metric such as log_loss, or set evaluation=none."
            )

    def _on_one_fold(self, table: Table, features: Iterable[str]) -> CVScore:
        """For a table so long that the last fold alone can choose the tree count. The score is at that count."""
        table, folds = table.learnt_on(), self.folds_of(table)
        (answer,) = self.engine.run(
            [self._stopping(table.with_features(features), folds, len(folds) - 1)], "Scoring"
        )
        score = np.interp(answer["trees"], *answer["learning_curve"].T)
        return CVScore(np.array([score]), int(answer["trees"]))

    def _stopping(self, table: Table, folds: Sequence[Fold], number: int) -> Fit:
        ask: tuple[Question, ...] = ("learning_curve", "loss")
        return Fit(table, ask, ("score", number), folds[number], stop_early=True, metric=self.metric.name)

    def predict(self, jobs: Sequence[tuple[Table, Fold]], trees: Sequence[int] | None = None) -> list[Array]:
        """Predict each fold's test rows with a model that knows nothing of them, its tree count included."""
        return [answer["predictions"] for answer in self.answers(jobs, trees)]

    def answers(self, jobs: Sequence[tuple[Table, Fold]], trees: Sequence[int] | None = None) -> list[Answer]:
        """Those predictions, and whatever else this scorer asks of its models."""
        jobs = [(table.learnt_on(fold.train), fold) for table, fold in jobs]
        trees = self.tree_counts([table.take(fold.train) for table, fold in jobs]) if trees is None else trees
        fits = [
            Fit(
                table,
                ("predictions", *self.asks),
                "unseen",
                fold,
                params=self.engine.learner.fixed_size(count),
            )
            for (table, fold), count in zip(jobs, trees, strict=True)
        ]
        return self.engine.run(fits, "Scoring on unseen rows")

    def baseline(self, table: Table, folds: Sequence[Fold]) -> list[Array]:
        """What is predicted without any feature: by the model of the covariates, or else by a constant."""
        if not table.covariates:
            return [table.y.take(fold.train).constant_for(table.y.take(fold.test)) for fold in folds]
        (alone,) = self.cross_validate(table.take(folds[0].train), [()], first=self.folds)
        return self.predict([(table.with_features(()), fold) for fold in folds], [alone.trees] * len(folds))

    def model(self, table: Table, trees: int, label: str = "Training the final model") -> SavedModel:
        """Trained on all the rows, as `predict` trains on a fold's."""
        fit = Fit(table, ("model",), "unseen", params=self.engine.learner.fixed_size(trees))
        return from_answer(self.engine.run([fit], label)[0])

    def trees_for(self, table: Table) -> int:
        """With all its features. A small count is a chancy one, and cheap to ask of further folds."""
        table, folds = table.learnt_on(), self._folds_if_any(table)
        counts, tested = list[int](), 0
        for number in self._numbers(table, folds):
            counts.append(int(self._stopped(table, folds, number)["trees"]))
            tested += len(folds[number].test)
            if sum(counts) >= STEADY_TREES and tested >= STEADY_ROWS:
                break
        return max(round(np.mean(counts or [LONE_FOLD_TREES])), fewest_trees(self.engine.params))

    def _folds_if_any(self, table: Table) -> list[Fold]:
        """The training rows of a fold may be those of one group."""
        try:
            return self.folds_of(table)
        except InputError:
            return []

    def _stopped(self, table: Table, folds: Sequence[Fold], number: int) -> Answer:
        return self.engine.run([self._stopping(table, folds, number)], "Choosing tree counts")[0]

    def _numbers(self, table: Table, folds: Sequence[Fold]) -> range:
        """The last first, as of forward folds it has the most rows to learn from."""
        numbers = range(len(folds))[::-1]
        return numbers[:1] if self.needs_one_fold(table) else numbers

    def tree_counts(self, tables: Sequence[Table]) -> list[int]:
        seed = self.engine.seed("stopping rows")
        fits = [
            Fit(t, (), "tree count", make_holdout(t, STOPPING_SHARE, seed), stop_early=True) for t in tables
        ]
        return [int(answer["trees"]) for answer in self.engine.run(fits, "Choosing tree counts")]


def _scores_at_the_others_counts(folds: Sequence[Answer]) -> Array:
    """Each fold's score with the trees that suit the other folds. Its own best count beats chance on noise."""
    scores = []
    for fold in folds:
        others = [int(other["trees"]) for other in folds if other is not fold]
        scores.append(np.interp(np.median(others or [LONE_FOLD_TREES]), *fold["learning_curve"].T))
    return np.array(scores)
