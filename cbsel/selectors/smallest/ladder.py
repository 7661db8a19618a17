"""The ladder: ever shorter lists, and the scorer's predictions with each on rows that did not help to choose it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cbsel.judging.comparison import Comparison, Predicted, compare
from cbsel.judging.scorer import Scorer
from cbsel.table.blocks import cost_of
from cbsel.table.splits import Fold
from cbsel.table.table import Table


@dataclass(frozen=True)
class Rung:
    # The list that would be kept, and the one that stands for it in each fold.
    features: tuple[str, ...]
    by_fold: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Bench:
    """Where rungs are tried. One count of trees serves them all, so that only their columns differ."""

    table: Table
    folds: Sequence[Fold]
    scorer: Scorer
    trees: int

    def ladder(self, rungs: Sequence[Rung]) -> "Ladder":
        """A list that has been tried before costs no fit."""
        jobs = [
            (self.table.with_features(rung.by_fold[number]), fold)
            for rung in rungs
            for number, fold in enumerate(self.folds)
        ]
        predictions = self.scorer.predict(jobs, [self.trees] * len(jobs))
        count = len(self.folds)
        predicted = [Predicted(fold, predictions[number::count]) for number, fold in enumerate(self.folds)]
        return Ladder(self, rungs, predicted, compare(self.table, predicted, self.scorer))


@dataclass(frozen=True)
class Ladder:
    bench: Bench
    # The first has all the features. A rung's place is also its model's in `predicted` and in `found`.
    rungs: Sequence[Rung]
    predicted: Sequence[Predicted]
    found: Comparison

    @cached_property
    def sizes(self) -> list[int]:
        return [self.bench.table.column_count(rung.features) for rung in self.rungs]

    def beside_all(self, places: Sequence[int]) -> list[Predicted]:
        """For each fold: the predictions at its own one of these places, and with all features."""
        return [
            Predicted(own.fold, [own.by_set[place], own.by_set[0]])
            for own, place in zip(self.predicted, places, strict=True)
        ]

    def curve(self, chosen: int, vouched: Collection[int]) -> pd.DataFrame:
        """A row for each rung, the shortest first."""
        found, rows = self.found, []
        for place, rung in enumerate(self.rungs):
            share = None if found.shortage else found.skill_kept(place, of=0)
            difference = found.difference(place, 0)
            rows.append(
                {
                    "n_features": self.sizes[place],
                    "cost": cost_of(self.bench.table, rung.features),
                    "score": found.scores[place],
                    "difference": difference.value,
                    "low": difference.low,
                    "high": difference.high,
                    "chosen": place == chosen,
                    "skill_kept": share.value if share else np.nan,
                    "skill_low": share.low if share else np.nan,
                    "skill_high": share.high if share else np.nan,
                    "vouched": place in vouched,
                }
            )
        return pd.DataFrame(rows[::-1])
