"""Select, then set the selected features beside all features on rows that the selection never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import OutOfTime, in_time
from cbsel.core.result import SelectionResult
from cbsel.core.splits import Fold
from cbsel.core.table import Table
from cbsel.engine import Engine
from cbsel.judging.comparison import CONTRASTS, MODELS, Comparison, compared, on_holdout
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.partition import Partition
from cbsel.judging.scorer import CVScore, Scorer
from cbsel.judging.verdict import verdict
from cbsel.metrics.intervals import fold_margin
from cbsel.metrics.metric import Metric
from cbsel.metrics.objectives import constant_predictions
from cbsel.selectors.base import Selector


@dataclass
class Assessment:
    selection: SelectionResult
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
    rows: Partition,
    engine: Engine,
    scorer: Scorer | None,
    options: EvaluationOptions,
    in_folds: Selector | None = None,
) -> Assessment:
    """`in_folds` stands in for `selector` inside outer folds, where nothing should be stored.

    The model of all features and the outer folds do not wait for the selection, so all three go side by side.
    """
    if scorer is None or options.method == "none":
        return Assessment(selector.run(rows.seen, engine))
    # Under a time budget the selection has the cores to itself.
    first = None if engine.deadline is None else selector.run(rows.seen, engine)

    def selected_and_tested() -> tuple[SelectionResult, _Tested | None]:
        selection = first or selector.run(rows.seen, engine)
        if selection.partial:
            return selection, None
        return selection, in_time(_tested, selection.selected_features, rows, scorer)

    works: list[Callable[[], Any]] = [
        selected_and_tested,
        partial(in_time, _tested, rows.seen.features, rows, scorer),
    ]
    for number in range(1, len(rows.outer_folds) + 1):
        works.append(partial(in_time, _in_outer_fold, in_folds or selector, rows, engine, scorer, number))
    (selection, chosen), every, *outcomes = engine.side_by_side(works)
    if None in (chosen, every, *outcomes):
        return Assessment(selection, unscored=not selection.partial)

    assessment = Assessment(selection)
    comparison = None
    if rows.holdout:
        predictions = chosen.unseen + every.unseen
        comparison = on_holdout(rows.table, rows.holdout, predictions, scorer, rows.second is not None)
    elif rows.outer_folds:
        comparison = _nested(rows.table, rows.outer_folds, outcomes, scorer.metric, assessment)
    by_fold = pd.DataFrame({"selected": chosen.score.by_fold, "all": every.score.by_fold})
    by_fold.insert(0, "fold", by_fold.index + 1)
    assessment.tables["cv_folds"] = by_fold
    assessment.summary = _summary(selection, chosen.score, every.score, comparison, rows, scorer, options)
    return assessment


def _tested(features: Sequence[str], rows: Partition, scorer: Scorer) -> _Tested:
    (score,) = scorer.cross_validate(rows.seen, [features])
    jobs = [(rows.table.with_features(features), rows.holdout)] if rows.holdout else []
    return _Tested(score, scorer.predict(jobs, [score.trees] * len(jobs)))


def _summary(
    selection: SelectionResult,
    chosen: CVScore,
    every: CVScore,
    comparison: Comparison | None,
    rows: Partition,
    scorer: Scorer,
    options: EvaluationOptions,
) -> dict[str, Any]:
    second = rows.second
    kept, total = len(selection.selected_features), len(rows.seen.features)
    found = verdict(
        comparison, scorer.metric, kept, total, options.tolerance, second.lacking if second else 0
    )
    test = comparison.summary() if comparison else None
    if second and test:
        test |= {"table": second.name, "optimistic": bool(second.caveat)}
        found["text"] = f"{found['text']} {second.caveat}".strip()
    return {
        "method": "holdout" if second else options.method,
        "metric": scorer.metric.name,
        "higher_is_better": scorer.metric.sign > 0,
        "selection_rows": len(rows.seen),
        "cv": {"selected": chosen.mean, "selected_std": chosen.std, "all": every.mean, "all_std": every.std},
        "test": test,
        "verdict": found,
        "yardstick": scorer.fingerprint(rows.seen),
    }


def _in_outer_fold(
    selector: Selector, rows: Partition, engine: Engine, scorer: Scorer, number: int
) -> tuple[list[str], list[float]]:
    """What the selector keeps on the fold's training rows, and each model's score on its other rows."""
    table, fold = rows.table, rows.outer_folds[number - 1]
    stage = f"Outer fold {number} of {len(rows.outer_folds)}"
    train, test = table.take(fold.train), table.take(fold.test)
    result = selector.run(train, engine.in_stage(stage))
    if result.partial:
        raise OutOfTime
    jobs = [(table.with_features(result.selected_features), fold), (table, fold)]
    predictions = [*scorer.in_stage(stage).predict(jobs), constant_predictions(train, test)]
    return result.selected_features, [scorer.metric(test, predicted) for predicted in predictions]


def _nested(
    table: Table,
    folds: Sequence[Fold],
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
