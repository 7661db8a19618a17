"""The selected features beside all features and a constant, on unseen rows, with intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cbsel.core.dependence import stretches
from cbsel.core.dtypes import Array
from cbsel.core.findings import warn
from cbsel.core.splits import Fold, independent_parts
from cbsel.core.table import Table
from cbsel.judging.scorer import Scorer
from cbsel.metrics.intervals import jackknife_margin
from cbsel.metrics.metric import Metric
from cbsel.metrics.objectives import constant_predictions

JACKKNIFE_PARTS = 50
# Stretches of time have to be long to be independent, so there are fewer.
JACKKNIFE_STRETCHES = 10
# With fewer unseen rows than this, or fewer outside the largest class, an interval cannot be trusted.
FEWEST_ROWS = 30
FEWEST_MINORITY_ROWS = 10
FEWEST_GROUPS = 5
FEWEST_DATES = 4
MODELS = ["selected", "all", "constant"]
# What gets an interval: selected − all, then each model − the constant, then each score on its own.
CONTRASTS = np.array([[1, -1, 0], [1, 0, -1], [0, 1, -1], *np.eye(len(MODELS))])


@dataclass(frozen=True)
class Comparison:
    """Scores on unseen rows. `margin` is half the width of the 95% interval for their difference."""

    selected: float
    all: float
    margin: float
    rows: int
    enough_rows: bool
    constant: float
    # Whether either model surely scores better than the constant, by the same kind of interval.
    beats_constant: bool
    # The like margin of each score on its own, by the name of its field.
    margins: Mapping[str, float] = field(default_factory=dict)

    @property
    def difference(self) -> float:
        return self.selected - self.all

    def summary(self) -> dict[str, Any]:
        interval = [self.difference - self.margin, self.difference + self.margin]
        scores = {"selected": self.selected, "all": self.all, "difference": self.difference}
        each = {name: [getattr(self, name) - m, getattr(self, name) + m] for name, m in self.margins.items()}
        return {
            **scores,
            "interval": interval,
            "rows": self.rows,
            "constant": self.constant,
            "intervals": each,
        }


def on_holdout(
    table: Table, holdout: Fold, predictions: list[Array], scorer: Scorer, is_second: bool
) -> Comparison:
    test, metric = table.take(holdout.test), scorer.metric
    predictions.append(constant_predictions(table.take(holdout.train), test))

    def scores(rows: Array) -> Array:
        part = test.take(rows)
        return np.array([metric(part, predicted[rows]) for predicted in predictions])

    partitions = _partitions(test, scorer.engine.seed("jackknife"), is_second)
    margins = [jackknife_margin(lambda rows: CONTRASTS @ scores(rows), parts) for parts in partitions]
    if not _is_enough(test):
        warn(
            "few_rows",
            "The second table is too small for a verdict. Give it more rows."
            if is_second
            else "The holdout is too small for a verdict. evaluation=nested tests on every row.",
        )
    return compared(scores(np.arange(len(test))), np.fmax.reduce(margins), test, metric)


def _partitions(test: Table, seed: int, is_second: bool) -> list[Array]:
    """The ways to cut the rows into independent parts. The one that gives the widest interval counts."""
    partitions = [independent_parts(test, JACKKNIFE_PARTS, seed)]
    if test.time is not None:
        parts = stretches(test.time, JACKKNIFE_STRETCHES)
        if parts.max() + 1 >= FEWEST_DATES:
            return [*partitions, parts]
        warn(
            "few_rows",
            f"The unseen rows span too few dates ({parts.max() + 1}) to show how scores vary over time, "
            "so the interval speaks for those dates "
            f"alone.{'' if is_second else ' evaluation=nested tests on more of them.'}",
        )
    return partitions


def compared(scores: Array, margins: Array, test: Table, metric: Metric) -> Comparison:
    leads = metric.sign * (CONTRASTS @ scores)[1:3] - margins[1:3]
    selected, every, constant = map(float, scores)
    own, beats = dict(zip(MODELS, map(float, margins[3:]), strict=True)), bool((leads > 0).any())
    return Comparison(selected, every, float(margins[0]), len(test), _is_enough(test), constant, beats, own)


def _is_enough(test: Table) -> bool:
    test = test.without_copies()
    if test.group is not None and len(np.unique(test.group)) < FEWEST_GROUPS:
        return False
    if test.y.is_classes and len(test) - np.bincount(test.y.values).max() < FEWEST_MINORITY_ROWS:
        return False
    return len(test) >= FEWEST_ROWS
