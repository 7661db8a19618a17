"""What each kept column or block adds: the score with it, less the score of a model trained without it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from cbsel.analyses.base import Analysis, AnalysisResult, Subject
from cbsel.core.wording import number
from cbsel.judging.comparison import Comparison, compare_sets
from cbsel.table.blocks import units_of
from cbsel.table.selection import Plot

COLUMNS = ["unit", "difference", "low", "high", "cost"]


@dataclass
class Worth(Analysis):
    name: ClassVar[str] = "worth"

    def run(self, subject: Subject) -> AnalysisResult:
        table, metric = subject.table, subject.scorer.metric.name
        if not (units := units_of(table)):
            empty = {"worth": pd.DataFrame(columns=COLUMNS)}
            return AnalysisResult("No feature was kept, so none has a worth.", tables=empty)
        sets = [set(table.features), *(set(table.features) - set(unit) for unit in units.values())]
        folds = [subject.holdout] if subject.holdout else subject.scorer.folds_of(table)
        found = compare_sets(table, sets, folds, subject.scorer)
        rows = []
        for place, unit in enumerate(units, start=1):
            added = (
                found.difference(0, place) if subject.scorer.metric.sign > 0 else found.difference(place, 0)
            )
            ends = (np.nan, np.nan) if found.shortage else (added.low, added.high)
            rows.append((unit, added.value, *ends, table.costs.get(unit, 0.0)))
        frame = pd.DataFrame(rows, columns=COLUMNS)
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
        return AnalysisResult(_text(frame, metric, subject, found), summary, {"worth": frame}, [plot])


def _text(frame: pd.DataFrame, metric: str, subject: Subject, found: Comparison) -> str:
    top = frame.iloc[0]
    if np.isnan(top["difference"]):
        return f"The unseen rows define no {metric}, so nothing could be measured. Try evaluation=nested."
    if found.shortage:
        return f"Too few {found.shortage.cause} to tell what any column adds: {found.shortage.text}."
    text = (
        f"{(frame['low'] > 0).sum()} of {len(frame)} kept columns or blocks surely add to the others. "
        f"{top['unit']} adds the most: {number(top['difference'], 3)} {metric}."
    )
    if subject.holdout:
        return text
    return f"{text} The selection saw these rows, which flatters weak columns; evaluation=holdout does not."
