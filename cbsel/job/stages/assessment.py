"""Select, then set the selected features beside all features on rows that the selection never saw."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError, OutOfTime, in_time
from cbsel.core.findings import unheard
from cbsel.engine import Engine
from cbsel.judging.comparison import ALL, KEPT, Comparison, Predicted, compare
from cbsel.judging.decay import UnseenSkill
from cbsel.judging.judgement import MODELS, judge, missing_outcomes
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.partition import Partition, folds_beside, has_small_holdout
from cbsel.judging.scorer import CVScore, Scorer
from cbsel.judging.trial import Checks, InFold, Trial
from cbsel.judging.verdict import outcome_of, settles_at_first_look
from cbsel.records.evaluation import CVScores, Evaluation
from cbsel.records.result import OpenDate
from cbsel.selectors.contract import Method
from cbsel.selectors.smallest.selector import SmallestMethod
from cbsel.table.selection import SelectionResult
from cbsel.table.splits import Fold
from cbsel.table.table import Table

# A holdout whose margin is under this share of the tolerance gains nothing from more rows.
PRECISE_ENOUGH = 0.25


@dataclass
class Assessment:
    selection: SelectionResult
    # The rows as they were used in the end.
    rows: Partition
    evaluation: Evaluation | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    # The tree counts of the models with the selected features and with all.
    trees: Sequence[int] = ()
    comparison: Comparison | None = None
    unseen_skill: UnseenSkill | None = None
    # Time ran out after the selection.
    unscored: bool = False
    open_dates: Sequence[OpenDate] = ()

    @property
    def partial(self) -> bool:
        return self.unscored or self.selection.partial

    def unseen_folds(self, scorer: Scorer) -> Sequence[Fold]:
        """Those of the verdict."""
        rows = self.rows
        return [rows.holdout] if rows.holdout else rows.outer_folds or scorer.folds_of(rows.table)

    def qualified_by(
        self, doubts: Sequence[Callable[["Assessment", Evaluation], Evaluation]]
    ) -> "Assessment":
        """Each may overrule the verdict, so the last that does names the outcome."""
        evaluation = self.evaluation
        try:
            for doubt in doubts:
                evaluation = evaluation and doubt(self, evaluation)
        except OutOfTime:
            return Assessment(self.selection, self.rows, unscored=True)
        return replace(self, evaluation=evaluation)


@dataclass(frozen=True)
class _Tested:
    score: CVScore
    # The predictions for the holdout, if there is one.
    unseen: list[Array]


def assess(
    selector: Method,
    rows: Partition,
    engine: Engine,
    scorer: Scorer | None,
    options: EvaluationOptions,
    in_folds: Method | None = None,
) -> Assessment:
    """`in_folds` stands in for `selector` inside outer folds, where nothing should be stored."""
    if scorer is None or options.method == "none":
        return Assessment(selector.run(rows.seen, engine), rows)
    assessor = _Assessor(selector, in_folds or selector, rows, engine, scorer, options)
    if isinstance(selector, SmallestMethod) and judges_itself(selector, rows, options):
        return assessor.by_its_own_loop(selector)
    return assessor.assess()


def judges_itself(selector: Method, rows: Partition, options: EvaluationOptions) -> bool:
    """Inside a chain or a search, its folds would not be unseen. Nor would the one holdout of a sweep."""
    tests_on_folds = options.method == "auto" and rows.second is None and options.every_row is not False
    return isinstance(selector, SmallestMethod) and tests_on_folds


@dataclass(frozen=True)
class _Assessor:
    selector: Method
    fold_selector: Method
    rows: Partition
    engine: Engine
    scorer: Scorer
    options: EvaluationOptions

    def assess(self) -> Assessment:
        """The model of all features and any outer folds do not wait for the selection, so all go side by side."""
        rows = self.rows
        # Under a time budget the selection has the cores to itself.
        first = None if self.engine.deadline is None else self.selector.run(rows.seen, self.engine)

        def selected_and_tested() -> tuple[SelectionResult, _Tested | None]:
            selection = first or self.selector.run(rows.seen, self.engine)
            return selection, None if selection.partial else in_time(
                self._tested, selection.selected_features
            )

        works: list[Callable[[], Any]] = [
            selected_and_tested,
            partial(in_time, self._tested, rows.seen.features),
        ]
        (selection, kept), every, *outer = self.engine.side_by_side(
            [*works, *self._in_folds(rows.outer_folds)]
        )
        if None in (kept, every, *outer):
            return Assessment(selection, rows, unscored=not selection.partial)
        if rows.holdout is None:
            concluded = in_time(self._concluded, selection, kept.score, every.score, rows, outer)
            return concluded or Assessment(selection, rows, unscored=True)

        on_holdout = InFold(selection.selected_features, Predicted(rows.holdout, kept.unseen + every.unseen))
        if self._needs_more_rows(on_holdout):
            try:
                return self._on_every_row(selection, on_holdout, kept.score, every.score)
            except OutOfTime:
                return Assessment(selection, rows, unscored=True)
            except InputError:
                # The other folds cannot be made or selected on, as with two dates. The holdout's verdict stands.
                pass
        return self._concluded(selection, kept.score, every.score, rows, [on_holdout])

    def by_its_own_loop(self, selector: SmallestMethod) -> Assessment:
        """On the folds that any other selector would be tested on, the holdout first."""
        rows, table, scorer = self.rows, self.rows.table, self.scorer
        assert rows.holdout is not None
        if missing_outcomes(rows.seen.y.constant, table.take(rows.holdout.test)):
            return self.assess()
        folds = [rows.holdout]
        # With two dates there are no others.
        with contextlib.suppress(InputError):
            folds += folds_beside(rows, scorer, self.options)
        selection, trial = selector.run_on_folds(
            table, folds, self.engine, scorer, not self.options.every_row
        )
        if trial is None:
            return Assessment(selection, rows)
        try:
            return self._after(trial, selection, folds)
        except OutOfTime:
            return Assessment(selection, rows, unscored=True)

    def _after(self, trial: Trial, selection: SelectionResult, folds: Sequence[Fold]) -> Assessment:
        rows, table, selected = self.rows, self.rows.table, selection.selected_features
        if len(trial.folds) == 1:
            works = [
                partial(self.scorer.score, rows.seen, features) for features in (selected, table.features)
            ]
            kept, every = self.engine.side_by_side(works)
            return self._concluded(
                selection, kept, every, rows, trial.folds, Checks(is_a_guess=trial.is_a_guess)
            )
        fixed = _as_a_fixed_list(table, selected, trial.folds, trial.scorer, trial.trees)
        checks = Checks(fixed, compare(table, trial.cross_chosen, self.scorer), trial.is_a_guess)
        # The final list in the outer folds is a cross-validation on the rows that chose it.
        by_fold = fixed.fold_scores()
        # The list's own count of trees would be too high, as these rows chose it. That of all features was tested.
        kept = CVScore(by_fold[:, KEPT], trial.full_trees)
        every = CVScore(by_fold[:, ALL], trial.trees)
        return self._concluded(
            selection, kept, every, Partition(table, table, outer_folds=folds), trial.folds, checks
        )

    def _needs_more_rows(self, on_holdout: InFold) -> bool:
        rows, tolerance = self.rows, self.options.tolerance
        if self.options.method != "auto" or rows.second or self.options.every_row is False:
            return False
        found = compare(rows.table, [on_holdout.predicted], self.scorer)
        if missing_outcomes(rows.seen.y.constant, found.tested):
            return False
        if self.options.every_row:
            return True
        if len(on_holdout.features) == len(rows.seen.features):
            return False
        share = None if found.shortage else found.skill_kept(KEPT, ALL)
        if share and (share.high - share.low) / 2 < PRECISE_ENOUGH * tolerance:
            return False
        if has_small_holdout(rows):
            return not settles_at_first_look(found, tolerance)
        return outcome_of(found, tolerance) == "unclear"

    def _on_every_row(
        self, first: SelectionResult, on_holdout: InFold, kept: CVScore, every: CVScore
    ) -> Assessment:
        """The holdout becomes the first of the outer folds, and the final list is selected on all rows."""
        table = self.rows.table
        further = folds_beside(self.rows, self.scorer, self.options)
        if not further:
            raise InputError("The gap leaves no earlier fold.")
        # The holdout's tree counts serve every fold, which halves the fits.
        trees = [kept.trees if on_holdout.features else every.trees, every.trees]

        def selected_on_all_rows() -> tuple[SelectionResult, CVScore]:
            selection = self.selector.run_on_more_rows(first, table, self.engine.in_stage("All rows"))
            if selection.partial:
                raise OutOfTime
            # On the same folds as a run that needed no more rows, so that a leaderboard can rank the two.
            return selection, self.scorer.score(self.rows.seen, selection.selected_features)

        works: list[Callable[[], Any]] = [selected_on_all_rows, *self._in_folds(further, trees)]
        (selection, score), *outer = self.engine.side_by_side(works)
        if None in outer:
            raise OutOfTime
        rows = Partition(table, table, outer_folds=[on_holdout.predicted.fold, *further])
        return self._concluded(selection, score, every, rows, [on_holdout, *outer])

    def _tested(self, features: Sequence[str]) -> _Tested:
        rows = self.rows
        score = self.scorer.score(rows.seen, features)
        jobs = [(rows.table.with_features(features), rows.holdout)] if rows.holdout else []
        return _Tested(score, self.scorer.predict(jobs, [score.trees] * len(jobs)))

    def _in_folds(self, folds: Sequence[Fold], trees: Sequence[int] | None = None) -> list[Callable[[], Any]]:
        table = self.rows.table
        selector = self.fold_selector.sketch() if self.options.method == "auto" else self.fold_selector

        def in_fold(fold: Fold, stage: str) -> InFold:
            # What a selector says of a fold's rows is not about the list that the user gets.
            with unheard():
                result = selector.run(table.take(fold.train), self.engine.in_stage(stage))
            if result.partial:
                raise OutOfTime
            jobs = [(table.with_features(result.selected_features), fold), (table, fold)]
            return InFold(
                result.selected_features, Predicted(fold, self.scorer.in_stage(stage).predict(jobs, trees))
            )

        return [
            partial(in_time, in_fold, fold, f"Outer fold {number} of {len(folds)}")
            for number, fold in enumerate(folds, start=1)
        ]

    def _concluded(
        self,
        selection: SelectionResult,
        kept: CVScore,
        every: CVScore,
        rows: Partition,
        folds: Sequence[InFold],
        checks: Checks | None = None,
    ) -> Assessment:
        selected, metric = selection.selected_features, self.scorer.metric
        found = None
        if folds:
            baselines = self.scorer.baseline(rows.table, [fold.predicted.fold for fold in folds])
            predicted = [self._standing_for(selected, *each) for each in zip(folds, baselines, strict=True)]
            found = compare(rows.table, predicted, self.scorer)
        if checks is None and rows.outer_folds and 0 < len(selected) < len(rows.table.features):
            checks = Checks(_as_a_fixed_list(rows.table, selected, folds, self.scorer, kept.trees))
        checks = checks or Checks()
        if found and checks.vetoes(found):
            found, checks = checks.fixed, replace(checks, has_vetoed=True)
        fold_lists = [fold.features for fold in folds] if rows.outer_folds else []
        tables = {}
        if found and fold_lists:
            chosen = [selection.metrics["feature"].isin(features) for features in fold_lists]
            selection.metrics["outer_fold_frequency"] = np.mean(chosen, axis=0)
            tables["outer_folds"] = _outer_folds(found, list(map(rows.table.column_count, fold_lists)))
        if found:
            tables["unseen_parts"] = (found if checks.has_vetoed else checks.cross_chosen or found).by_shard(
                KEPT, ALL
            )
        self.scorer.require_a_score(kept.by_fold)
        tables["cv_folds"] = _numbered(pd.DataFrame({"selected": kept.by_fold, "all": every.by_fold}))
        test, verdict = judge(found, selected, fold_lists, rows, self.options, checks)
        evaluation = Evaluation(
            method=_method(rows),
            metric=metric.name,
            higher_is_better=metric.sign > 0,
            selection_rows=len(rows.seen),
            cv=CVScores(kept.mean, kept.std, every.mean, every.std),
            test=test,
            verdict=verdict,
            yardstick=self.scorer.fingerprint(self.rows.seen),
        )
        return Assessment(selection, rows, evaluation, tables, (kept.trees, every.trees), found)

    def _standing_for(self, selected: Sequence[str], fold: InFold, baseline: Array) -> Predicted:
        """A fold's list stands for the final one, unless that is nothing or everything, which needs no stand-in."""
        table, predicted = self.rows.table, fold.predicted
        every = predicted.by_set[ALL]
        if len(selected) == len(table.features):
            own = predicted.by_set[KEPT] if len(fold.features) == len(selected) else every
            return replace(predicted, by_set=[own, own])
        if not selected and table.with_features(fold.features).inputs:
            return replace(predicted, by_set=[baseline, every])
        return predicted


def _as_a_fixed_list(
    table: Table, selected: Sequence[str], folds: Sequence[InFold], scorer: Scorer, trees: int
) -> Comparison:
    """The final list in every fold. Where a fold chose that too, its own predictions serve."""
    others = [fold.predicted.fold for fold in folds if set(fold.features) != set(selected)]
    jobs = [(table.with_features(selected), fold) for fold in others]
    fitted = dict(zip(others, scorer.predict(jobs, [trees] * len(jobs)), strict=True))
    predicted = [
        Predicted(own.fold, [fitted.get(own.fold, own.by_set[KEPT]), own.by_set[ALL]])
        for own in (fold.predicted for fold in folds)
    ]
    return compare(table, predicted, scorer)


def _method(rows: Partition) -> str:
    """What was done, whichever way it was asked for."""
    if rows.holdout:
        return "holdout"
    return "nested" if rows.outer_folds else "cv"


def _outer_folds(found: Comparison, sizes: Sequence[int]) -> pd.DataFrame:
    scores = pd.DataFrame(found.fold_scores(), columns=list(MODELS))
    scores.insert(0, "n_features", sizes)
    return _numbered(scores)


def _numbered(by_fold: pd.DataFrame) -> pd.DataFrame:
    by_fold.insert(0, "fold", by_fold.index + 1)
    return by_fold
