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
        # A row that was not used gets an empty line, and a counted row a line for each case.
        every_row = pd.DataFrame({"row": np.arange(1, subject.input_rows + 1)})
        frame = every_row.merge(frame.assign(row=table.row_numbers), how="left")
        inner = np.flatnonzero(fold > HOLDOUT_FOLD)
        score = metric(table.take(inner), predictions[inner])
        text = (
            f"Out-of-fold predictions for {counted(len(inner), 'row')} score {metric.name} {number(score)}."
        )
        if subject.holdout:
            text += f" Fold {HOLDOUT_FOLD} is the holdout, predicted by a model of all the other rows."
        summary = {"metric": metric.name, "score": score, "rows": len(inner)}
        return AnalysisResult(text, summary, {"oof": frame})
