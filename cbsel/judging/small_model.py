"""The skill of a small model of fixed size, for questions about the data and not about the user's model."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from cbsel.engine import Engine
from cbsel.engine.fit import Question
from cbsel.judging.comparison import Comparison, compare_sets
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import Metric
from cbsel.table.splits import Fold
from cbsel.table.table import Table

IMPORTANCE: Question = "PredictionValuesChange"


@dataclass(frozen=True)
class SmallModel:
    comparison: Comparison
    # Each feature's share of the model.
    importance: pd.Series

    @classmethod
    def of(cls, table: Table, folds: Sequence[Fold], engine: Engine) -> "SmallModel":
        """With the engine's own parameters, its count of trees among them."""
        metric = Metric(table.y.default_metric)
        scorer = Scorer(engine, metric, len(folds), asks=(IMPORTANCE,))
        found = compare_sets(table, [table.features], folds, scorer, [engine.params.get("iterations", 1000)])
        importance = found.importance(0, IMPORTANCE)
        return cls(found, pd.Series(importance / (importance.sum() or 1), list(table.features)))

    @property
    def skill(self) -> float:
        """The share of a constant's loss that it saves on unseen rows."""
        return self.comparison.share_saved(0)
