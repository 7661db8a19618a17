"""A target of two classes or more."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.response.base import Residuals, Response, Task
from cbsel.response.objectives import LogLoss, Objective


@dataclass(frozen=True, eq=False)
class Classes(Response):
    """Its values are codes that index `classes`, and a prediction is a probability for each of those."""

    is_classes: ClassVar[bool] = True
    events_noun: ClassVar[str] = "rows outside the largest class"

    @property
    def task(self) -> Task:
        return "binary" if len(self.classes) == 2 else "multiclass"

    @property
    def objective(self) -> Objective:
        return LogLoss(self.loss, len(self.classes))

    @property
    def default_metric(self) -> str:
        return "roc_auc" if self.task == "binary" else self.objective.metric

    def tally(self) -> dict[str, Any]:
        return {"classes": np.bincount(self.values, minlength=len(self.classes)).tolist()}

    def facets(self) -> list[Response]:
        return [Classes(self.values, classes=self.classes, derived=True)]

    @property
    def strata(self) -> Array:
        return self.values

    @property
    def event_count(self) -> int:
        return int(len(self.values) - np.bincount(self.values).max())

    def is_known_to(self, training: Response) -> Array:
        return np.isin(self.values, training.values)

    def tamed_residuals(self) -> Array:
        return self.residuals().reshape(len(self.values), -1).T

    def signal(self, predicted: Array) -> Residuals:
        # Rows in which a rare class is likely are the noisy ones.
        variance = (predicted * (1 - predicted)).sum(axis=1)
        return self.leaving(self.residuals(predicted), variance)

    def agreement(self, first: Array, second: Array) -> float:
        shares = np.bincount(self.values) / len(self.values)
        apart, by_chance = np.mean(self.values[first] != self.values[second]), 1 - shares @ shares
        return float(1 - apart / by_chance) if by_chance else 0.0


def commonest(labels: Array, most: int) -> Array:
    """The codes that occur, the commonest first."""
    counts = np.bincount(labels)
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
