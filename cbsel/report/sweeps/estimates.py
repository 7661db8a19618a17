"""Figures from unseen rows that can be averaged and subtracted, and still know their luck.

Each keeps the influence of every shard of the table on it. A row is in the same shard in every run, so two methods are
compared on paired losses, and a row that several seeds tested counts once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.metrics.intervals import CONFIDENCE, t_quantile

# More than a run has in any partition.
MOST_SHARDS = 64
# Fewer repeats of a selection than this cannot show how it varies.
FEWEST_REPEATS = 3


@dataclass(frozen=True)
class Figure:
    value: float
    # By partition, such as rows or dates. NaN for a shard that was not tested.
    influence: Mapping[str, Array]
    # The same figure in each fold of each seed, which shows the luck of the selection and the training.
    repeats: Mapping[Any, float] = field(default_factory=dict)

    @classmethod
    def ratio(
        cls, shards: pd.DataFrame, top: pd.Series, bottom: pd.Series, widening: float, seed: object
    ) -> "Figure":
        """Of two sums, by the delta method. `shards` is a run's table `unseen_parts`."""
        partition, shard = shards["partition"].to_numpy(), shards["part"].to_numpy()
        above, below = top.to_numpy(), bottom.to_numpy()
        is_fold = partition == "folds"
        total = below[is_fold].sum()
        value = above[is_fold].sum() / total
        influence = widening * (above - value * below) / total
        # On the common scale, as a fold's own denominator may be near 0.
        by_fold = value + (above - value * below)[is_fold] * is_fold.sum() / total
        repeats = {(seed, fold): own for fold, own in zip(shard[is_fold].tolist(), by_fold, strict=True)}
        return cls(float(value), _by_partition(partition, shard, influence), repeats)

    @classmethod
    def jackknifed(cls, shards: pd.DataFrame, value: float, without: pd.Series, widening: float) -> "Figure":
        """For a metric that is no sum. `without` is its value with each shard left out."""
        by_partition = without.groupby(shards["partition"])
        influence = (by_partition.transform("mean") - without) * (1 - 1 / by_partition.transform("size"))
        labels = shards["partition"].to_numpy(), shards["part"].to_numpy()
        return cls(value, _by_partition(*labels, widening * influence.to_numpy()))

    @classmethod
    def mean(cls, figures: Sequence["Figure"]) -> "Figure":
        """Over runs on one table."""
        return _combined(
            figures, [1 / len(figures)] * len(figures), {k: v for f in figures for k, v in f.repeats.items()}
        )

    def __sub__(self, other: "Figure") -> "Figure":
        shared = {key: own - other.repeats[key] for key, own in self.repeats.items() if key in other.repeats}
        return _combined([self, other], [1, -1], shared)

    def margin(self, confidence: float = CONFIDENCE) -> float:
        """Half the interval's width: the widest that any partition gives, or that the repeats' spread does."""
        of_repeats = 0.0
        if len(self.repeats) >= FEWEST_REPEATS:
            of_repeats = float(np.std(list(self.repeats.values()), ddof=1) / np.sqrt(len(self.repeats)))
        margins = []
        for influence in self.influence.values():
            tested = influence[~np.isnan(influence)]
            if len(tested) > 1:
                of_shards = np.sqrt(tested @ tested * len(tested) / (len(tested) - 1))
                margins.append(t_quantile(len(tested), confidence) * max(of_shards, of_repeats))
        return max(margins, default=np.nan)


def _by_partition(partition: Array, shard: Array, values: Array) -> dict[str, Array]:
    influence = {}
    for name in set(partition) - {"folds"}:
        influence[name] = np.full(MOST_SHARDS, np.nan)
        influence[name][shard[partition == name]] = values[partition == name]
    return influence


def _combined(figures: Sequence[Figure], weights: Sequence[float], repeats: Mapping[Any, float]) -> Figure:
    influence = {}
    for name in set.intersection(*(set(figure.influence) for figure in figures)):
        stacked = np.array([figure.influence[name] for figure in figures])
        influence[name] = np.where(
            np.isnan(stacked).all(axis=0), np.nan, np.array(weights) @ np.nan_to_num(stacked)
        )
    return Figure(float(np.dot(weights, [figure.value for figure in figures])), influence, repeats)
