"""Out-of-fold predictions, for use as features of another model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from cbsel.analyses.base import HOLDOUT_FOLD, NO_FOLD, Analysis, AnalysisResult, Subject
from cbsel.core.wording import counted, number


@dataclass
class OutOfFold(Analysis):
    name: ClassVar[str] = "oof"

    def run(self, subject: Subject) -> AnalysisResult:
        table, metric = subject.table, subject.scorer.metric
        predictions, fold = subject.out_of_fold()
        target = table.y
        if target.task == "multiclass":
            frame = pd.DataFrame(predictions, columns=[f"prediction_{label}" for label in target.classes])
        else:
            frame = pd.DataFrame({"prediction": predictions[:, 1] if target.is_classes else predictions})
        frame.insert(0, "fold", pd.Series(fold, dtype="Int64").mask(fold == NO_FOLD))
        # A counted row may have cases in the holdout too, whose model has seen its others.
        by_row = (
            frame.assign(row=table.row_numbers).iloc[np.argsort(-fold, kind="stable")].drop_duplicates("row")
        )
        # A row that was not used gets an empty line.
        frame = pd.DataFrame({"row": np.arange(1, subject.input_rows + 1)}).merge(by_row, how="left")
        inner = np.flatnonzero(fold > HOLDOUT_FOLD)
        score, rows = metric(table.take(inner), predictions[inner]), len(np.unique(table.rows[inner]))
        text = f"Out-of-fold predictions for {counted(rows, 'row')} score {metric.name} {number(score)}."
        if subject.holdout:
            text += f" Fold {HOLDOUT_FOLD} is the holdout, predicted by a model of all the other rows."
        summary = {"metric": metric.name, "score": score, "rows": rows}
        return AnalysisResult(text, summary, {"oof": frame})
