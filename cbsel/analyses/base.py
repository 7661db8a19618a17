"""What an analysis is given and what it returns."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.judging.scorer import Scorer
from cbsel.table.copies import alike_rows
from cbsel.table.selection import Plot
from cbsel.table.splits import Fold, make_folds
from cbsel.table.table import Table

HOLDOUT_FOLD = 0
NO_FOLD = -1


@dataclass
class AnalysisResult:
    """What an analysis found. `cbsel.analyze` returns one.

    Attributes
    ----------
    text : str
        The finding, in a few sentences.
    summary : dict
        Its figures, such as the `brier` scores and the `threshold` of a calibration.
    tables : dict of DataFrame
        The details, by name. One table has the name of the analysis.
    plots : list of Plot
        How a report would draw those tables.

    Examples
    --------
    >>> from cbsel import analyze, demo_data
    >>> X, y = demo_data(rows=300)
    >>> found = analyze("calibration", X[["debt_to_income"]], y, folds=2, catboost_params={"iterations": 10})
    >>> sorted(found.summary["brier"])
    ['isotonic', 'raw', 'sigmoid']
    """

    text: str
    summary: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    plots: list[Plot] = field(default_factory=list, repr=False)


@dataclass
class Subject:
    """All usable rows with the selected features. No model trains on the test rows of `holdout`."""

    table: Table
    scorer: Scorer
    holdout: Fold | None
    # With the rows that were dropped as unusable.
    input_rows: int

    @property
    def training(self) -> Table:
        return self.table.take(self.holdout.train) if self.holdout else self.table

    def out_of_fold(self) -> tuple[Array, Array]:
        """Each row's prediction and fold. The folds ignore the labels, so no label can reach its own row."""
        rows = self.holdout.train if self.holdout else np.arange(len(self.table))
        training = self.training
        if len(np.unique(training.rows)) < len(training):
            # A counted row has one prediction. Its own cases would show its label, and its twin's the opposite.
            training = replace(training, copies=alike_rows(training.with_features(training.columns)))
        inner = make_folds(training, self.scorer.folds, self.scorer.engine.seed("oof"), stratify=False)
        folds = {k: Fold(rows[fold.train], rows[fold.test]) for k, fold in enumerate(inner, start=1)}
        if self.holdout:
            folds[HOLDOUT_FOLD] = self.holdout
        answers = self.scorer.predict([(self.table, fold) for fold in folds.values()])
        predictions = np.full((len(self.table), *answers[0].shape[1:]), np.nan)
        numbers = np.full(len(self.table), NO_FOLD)
        for (number, fold), answer in zip(folds.items(), answers, strict=True):
            predictions[fold.test], numbers[fold.test] = answer, number
        return predictions, numbers


class Analysis:
    name: ClassVar[str]

    def check(self, table: Table) -> None:
        """Raise `InputError` if this analysis does not suit the table. Runs before any fit."""

    def run(self, subject: Subject) -> AnalysisResult:
        raise NotImplementedError
