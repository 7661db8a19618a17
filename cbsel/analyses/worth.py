"""What each kept column or block adds: the score with it, less the score of a model trained without it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from cbsel.analyses.base import Analysis, AnalysisResult, Subject
from cbsel.core.blocks import units_of
from cbsel.core.dependence import stretches
from cbsel.core.dtypes import Array
from cbsel.core.result import Plot
from cbsel.core.splits import Fold, independent_parts
from cbsel.core.table import Table
from cbsel.core.wording import number
from cbsel.judging.comparison import FEWEST_DATES, JACKKNIFE_PARTS, JACKKNIFE_STRETCHES
from cbsel.metrics.intervals import fold_margin, jackknife_margin

COLUMNS = ["unit", "difference", "low", "high", "cost"]


@dataclass
class Worth(Analysis):
    name: ClassVar[str] = "worth"

    def run(self, subject: Subject) -> AnalysisResult:
        table, metric = subject.table, subject.scorer.metric.name
        if not (units := units_of(table)):
            empty = {"worth": pd.DataFrame(columns=COLUMNS)}
            return AnalysisResult("No feature was kept, so none has a worth.", tables=empty)
        views = [table, *(table.with_features(set(table.features) - set(unit)) for unit in units.values())]
        added, margin = (
            _on_holdout(subject, views, subject.holdout) if subject.holdout else _over_folds(subject, views)
        )
        values = [
            list(units),
            added,
            added - margin,
            added + margin,
            [table.costs.get(u, 0.0) for u in units],
        ]
        frame = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
        frame = frame.sort_values("difference", ascending=False, kind="stable", ignore_index=True)
        caption = (
            f"The {metric} that is lost when the model is trained without it, with a 95% interval. Columns "
            "that cover for each other each look worthless, so drop them one at a time."
        )
        plot = Plot(
            "What each kept column or block adds",
            x="difference",
            y="unit",
            table="worth",
            interval=("low", "high"),
            rule=0.0,
            caption=caption,
        )
        summary = {"metric": metric, "surely_adding": frame.loc[frame["low"] > 0, "unit"].tolist()}
        return AnalysisResult(_text(frame, metric, subject), summary, {"worth": frame}, [plot])


def _on_holdout(subject: Subject, views: list[Table], holdout: Fold) -> tuple[Array, Array]:
    test, (predictions,) = subject.table.take(holdout.test), _predictions(subject, views, [holdout])

    def added(rows: Array) -> Array:
        return _added(subject, test.take(rows), [predicted[rows] for predicted in predictions])

    partitions = [independent_parts(test, JACKKNIFE_PARTS, subject.scorer.engine.seed("jackknife"))]
    if (
        test.time is not None
        and (parts := stretches(test.time, JACKKNIFE_STRETCHES)).max() + 1 >= FEWEST_DATES
    ):
        partitions.append(parts)
    return added(np.arange(len(test))), np.fmax.reduce([jackknife_margin(added, p) for p in partitions])


def _over_folds(subject: Subject, views: list[Table]) -> tuple[Array, Array]:
    folds = subject.scorer.folds_of(subject.table)
    by_fold = pd.DataFrame(
        _added(subject, subject.table.take(fold.test), predictions)
        for fold, predictions in zip(folds, _predictions(subject, views, folds), strict=True)
    ).dropna()
    return by_fold.mean().to_numpy(), fold_margin(by_fold.to_numpy(), folds)


def _predictions(subject: Subject, views: list[Table], folds: list[Fold]) -> list[list[Array]]:
    """For each fold, those of each view. One tree count serves all views, which halves the fits."""
    counts = subject.scorer.tree_counts([subject.table.take(fold.train) for fold in folds])
    jobs = [(view, fold) for fold in folds for view in views]
    found = subject.scorer.predict(jobs, [count for count in counts for _ in views])
    return [found[start : start + len(views)] for start in range(0, len(found), len(views))]


def _added(subject: Subject, test: Table, predictions: list[Array]) -> Array:
    metric = subject.scorer.metric
    whole, *without = (metric(test, predicted) for predicted in predictions)
    return metric.sign * (whole - np.array(without))


def _text(frame: pd.DataFrame, metric: str, subject: Subject) -> str:
    top = frame.iloc[0]
    if np.isnan(top["difference"]):
        return f"The unseen rows define no {metric}, so nothing could be measured. Try evaluation=nested."
    text = (
        f"{(frame['low'] > 0).sum()} of {len(frame)} kept columns or blocks surely add to the others. "
        f"{top['unit']} adds the most: {number(top['difference'], 3)} {metric}."
    )
    if subject.holdout:
        return text
    return f"{text} The selection saw these rows, which flatters weak columns; evaluation=holdout does not."
