"""Select, then set the selected features beside all features on rows that the selection never saw."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.errors import OutOfTime, in_time, warn
from cbsel.core.result import SelectionResult
from cbsel.core.splits import Fold, make_folds, make_holdout
from cbsel.core.table import Array, Table
from cbsel.engine import Engine
from cbsel.judging.comparison import CONTRASTS, MODELS, Comparison, compared, on_holdout
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.scorer import CVScore, Scorer
from cbsel.judging.verdict import verdict
from cbsel.metrics.intervals import fold_margin
from cbsel.metrics.metric import Metric
from cbsel.metrics.objectives import constant_predictions
from cbsel.selectors.base import Selector


@dataclass(frozen=True)
class Unseen:
    """A second table with a target. `caveat` says why a verdict from it is too good, if it is."""

    name: str
    table: Table
    caveat: str
    # How many of the first table's features it does not have.
    lacking: int


@dataclass
class Assessment:
    selection: SelectionResult
    # The rows that `holdout` indexes: with a second table, those of both.
    table: Table
    holdout: Fold | None
    # The `evaluation` object of result.json.
    summary: dict[str, Any] | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    # Time ran out after the selection.
    unscored: bool = False

    @property
    def partial(self) -> bool:
        return self.unscored or self.selection.partial


@dataclass(frozen=True)
class _Tested:
    score: CVScore
    # The predictions for the holdout, if there is one.
    unseen: list[Array]


def assess(
    selector: Selector,
    table: Table,
    engine: Engine,
    scorer: Scorer | None,
    options: EvaluationOptions,
    in_folds: Selector | None = None,
    second: Unseen | None = None,
) -> Assessment:
    """`in_folds` stands in for `selector` inside outer folds, where nothing should be stored."""
    if scorer is None or options.method == "none":
        return Assessment(selector.run(table, engine), table, None)
    holdout, seen = None, table
    if second:
        table = seen.followed_by(second.table)
        holdout = Fold(np.arange(len(seen)), np.arange(len(seen), len(table)))
    elif options.method == "holdout":
        holdout = make_holdout(table, options.holdout_fraction, scorer.engine.seed("holdout"))
        _warn_of_unused_rows(table, holdout)
        seen = table.take(holdout.train)
    folds = scorer.folds_of(seen)
    nested = options.method == "nested" and not holdout
    outer = make_folds(table, scorer.folds, scorer.engine.seed("outer folds")) if nested else []
    # Under a time budget the selection has the cores to itself.
    first = None if engine.deadline is None else selector.run(seen, engine)

    def tested(features: Iterable[str]) -> _Tested:
        (score,) = scorer.cross_validate(seen, [features])
        jobs = [(table.with_features(features), holdout)] if holdout else []
        return _Tested(score, scorer.predict(jobs, [score.trees] * len(jobs)))

    def selected_and_tested() -> tuple[SelectionResult, _Tested | None]:
        selection = selector.run(seen, engine) if first is None else first
        return selection, None if selection.partial else in_time(tested, selection.selected_features)

    in_fold = partial(_in_outer_fold, in_folds or selector, table, engine, scorer, outer)
    works: list[Callable[[], Any]] = [selected_and_tested, partial(in_time, tested, table.features)]
    (selection, chosen), every, *outcomes = engine.side_by_side(
        works + [partial(in_time, in_fold, number) for number in range(1, len(outer) + 1)]
    )
    assessment, selected = Assessment(selection, table, holdout), selection.selected_features
    if None in (chosen, every, *outcomes):
        return replace(assessment, unscored=not selection.partial)
    scores, comparison = [chosen.score, every.score], None
    if holdout:
        comparison = on_holdout(table, holdout, chosen.unseen + every.unseen, scorer, second is not None)
    elif outer:
        comparison = _nested(table, outer, outcomes, scorer.metric, assessment)
    by_fold = {"fold": range(1, len(folds) + 1), "selected": scores[0].by_fold, "all": scores[1].by_fold}
    assessment.tables["cv_folds"] = pd.DataFrame(by_fold)
    assessment.summary = {
        "method": "holdout" if second else options.method,
        "metric": scorer.metric.name,
        "higher_is_better": scorer.metric.sign > 0,
        "selection_rows": len(seen),
        "cv": {
            "selected": scores[0].mean,
            "selected_std": scores[0].std,
            "all": scores[1].mean,
            "all_std": scores[1].std,
        },
        "test": comparison and comparison.summary(),
        "verdict": verdict(
            comparison,
            scorer.metric,
            len(selected),
            len(table.features),
            options.tolerance,
            second.lacking if second else 0,
        ),
        "yardstick": scorer.fingerprint(seen),
    }
    if second:
        found = assessment.summary["verdict"]
        assessment.summary["test"] |= {"table": second.name, "optimistic": bool(second.caveat)}
        found["text"] = f"{found['text']} {second.caveat}".strip()
    return assessment


def _in_outer_fold(
    selector: Selector, table: Table, engine: Engine, scorer: Scorer, folds: list[Fold], number: int
) -> tuple[list[str], list[float]]:
    """What the selector keeps on the fold's training rows, and each model's score on its other rows."""
    fold, stage = folds[number - 1], f"Outer fold {number} of {len(folds)}"
    train, test = table.take(fold.train), table.take(fold.test)
    result = selector.run(train, engine.within(stage))
    if result.partial:
        raise OutOfTime
    jobs = [(table.with_features(result.selected_features), fold), (table, fold)]
    predictions = [*scorer.within(stage).predict(jobs), constant_predictions(train, test)]
    return result.selected_features, [scorer.metric(test, predicted) for predicted in predictions]


def _nested(
    table: Table,
    folds: list[Fold],
    outcomes: list[tuple[list[str], list[float]]],
    metric: Metric,
    into: Assessment,
) -> Comparison:
    chosen = [into.selection.metrics["feature"].isin(selected) for selected, _ in outcomes]
    into.selection.metrics["outer_fold_frequency"] = np.mean(chosen, axis=0)
    rows = [(number, len(selected), *scores) for number, (selected, scores) in enumerate(outcomes, start=1)]
    into.tables["outer_folds"] = pd.DataFrame(rows, columns=["fold", "n_features", *MODELS])
    scored = into.tables["outer_folds"][MODELS].dropna()
    margins = fold_margin(scored.to_numpy() @ CONTRASTS.T, folds)
    tested = table.take(np.concatenate([fold.test for fold in folds]))
    return compared(scored.mean().to_numpy(), margins, tested, metric)


def _warn_of_unused_rows(table: Table, holdout: Fold) -> None:
    seen, tested = len(holdout.train) / len(table), len(holdout.test) / len(table)
    if len(holdout.train) + len(holdout.test) < len(table):
        warn(
            f"To test on later rows of new groups, the holdout selects on {seen:.1%} of the rows, tests on "
            f"{tested:.1%} and leaves {1 - seen - tested:.1%} unused. evaluation.split=time (later rows of any "
            "group) and evaluation.split=group (new groups at any time) use them all."
        )
