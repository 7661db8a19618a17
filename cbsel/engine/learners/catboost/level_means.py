"""Categories under a regression loss, as the mean label of each level.

CatBoost's own statistic sees one cut of the target and no weight, so it misses a level that moves the size of a
claim or a rate. A training row gets the mean over the earlier rows of its level, so its own label never reaches
it (Prokhorenkova et al. 2018). A new row gets the mean over all training rows.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.engine.design import Design

# A category with no more levels than this is split on each level, which loses nothing.
ONE_HOT_LEVELS = 8
# Each level starts with this many average rows at the overall mean.
PRIOR_ROWS = 3


@dataclass(frozen=True)
class LevelMeans:
    # By a column's position: the mean for each code + 1, as missing is -1, and last for any unseen level.
    means: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def learn(
        cls, design: Design, label: Array, weight: Array, one_hot_levels: int
    ) -> tuple["LevelMeans", Design]:
        """Also gives the training design. Its rows are in a random order, and `weight` has a mean of 1."""
        centred = weight * (label - np.average(label, weights=weight))
        sums = pd.DataFrame({"label": centred, "weight": weight})
        means, ordered = {}, {}
        for position in design.categorical:
            level = design.values[:, position].astype(np.intp) + 1
            if np.count_nonzero(np.bincount(level)) <= one_hot_levels:
                continue
            earlier = sums.groupby(level).cumsum() - sums
            ordered[position] = earlier["label"] / (earlier["weight"] + PRIOR_ROWS)
            means[position] = np.append(
                np.bincount(level, centred) / (np.bincount(level, weight) + PRIOR_ROWS), 0
            )
        return cls(means), _with_numbers(design, ordered)

    def encode(self, design: Design) -> Design:
        columns = {
            position: np.take(means, design.values[:, position].astype(np.intp) + 1, mode="clip")
            for position, means in self.means.items()
        }
        return _with_numbers(design, columns)


def _with_numbers(design: Design, columns: dict[int, Array]) -> Design:
    if not columns:
        return design
    values = design.values.copy(order="F")
    for position, numbers in columns.items():
        values[:, position] = numbers
    return replace(
        design, values=values, categorical=[place for place in design.categorical if place not in columns]
    )
