"""Backward elimination with lean models: the order of the columns, on one set of rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.engine import Engine, Fit
from cbsel.engine.fit import ImportanceType
from cbsel.engine.learners.catboost.params import MANY_CLASSES, SELECTOR_PARAMS, has_thin_classes
from cbsel.stats.association import TWIN_SIMILARITY, similarities
from cbsel.table.blocks import required, units_of
from cbsel.table.table import Table

# In the user's columns. Beyond these, each size is `GROWTH` times the one before.
SIZES = (1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40, 56, 80, 150)
GROWTH = 2.5
# A table this narrow can afford every size.
FEW_COLUMNS = 12
# A step that drops under this share of the columns is not worth its fits.
LEAST_STEP = 0.1
# The columns are ranked again once this share of them has gone.
REFIT_STEP = 0.3
# Up to this many columns, they are ranked by the loss that each saves, which is better but slower, and
# with many classes far slower.
MOST_RANKED_BY_LOSS = 28
# Unless the user sets it. Weak columns show their worth only after more learning than a test of relevance needs.
MODEL_PARAMS = {"learning_rate": 0.25}
# Up to this many columns, each split sees them all, so that the better of two twins takes the importance.
MOST_UNSAMPLED = 10
THIN_CLASS_PARAMS = {"depth": 3}
# Up to this many columns, each is checked for a twin among the others.
MOST_PAIRED = 80


def sizes_for(table: Table) -> list[int]:
    """From all the columns down to the fewest that can be kept."""
    total, sizes = table.column_count(), list(SIZES)
    if total <= FEW_COLUMNS:
        sizes += range(total + 1)
    while max(sizes) < total:
        sizes.append(round(max(sizes) * GROWTH))
    fewest = table.column_count(required(table)) or min(map(table.column_count, units_of(table).values()))
    wanted = {size for size in sizes if size <= (1 - LEAST_STEP) * total or total <= FEW_COLUMNS} | {
        total,
        fewest,
    }
    return sorted((size for size in wanted if fewest <= size <= total), reverse=True)


def refitted_sizes(table: Table) -> list[int]:
    """Those at which a model ranks the columns that are left."""
    first, *others = sizes_for(table)
    sizes = [first]
    for size in others:
        if 1 < size <= (1 - REFIT_STEP) * sizes[-1]:
            sizes.append(size)
    return sizes


@dataclass
class Ranking:
    """`table` has the rows to learn from, and as its target whatever is left to predict."""

    table: Table
    engine: Engine
    # Names these rows among those of one selection.
    label: int
    # These stand last, whatever their importance.
    echoes: Collection[str] = ()
    # Every feature, best first. What was dropped earlier stays behind.
    order: list[str] = field(init=False)
    # Each feature's percentage of the importance, in the last model that had it.
    importance: dict[str, float] = field(default_factory=dict)
    _alike: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __post_init__(self) -> None:
        # Ties, which are mostly zeros, keep this order.
        rng = np.random.default_rng(self.engine.seed("ties", self.label))
        self.order = [self.table.features[place] for place in rng.permutation(len(self.table.features))]

    def descend(self) -> None:
        sizes = refitted_sizes(self.table)
        for number, size in enumerate(sizes, start=1):
            self.refit(self.leading(size), upcoming=len(sizes) - number)

    def leading(self, size: int, fill: bool = False) -> tuple[str, ...]:
        """The required features, then the best units up to `size` columns. Only `fill` passes over a unit that fits."""
        sources_of = self.table.feature_map.sources_of
        taken = set(required(self.table))
        columns = set(sources_of(taken))
        room = size - len(columns)
        for unit in units_of(self.table, (name for name in self.order if name not in taken)).values():
            added = set(sources_of(unit)) - columns
            if len(columns) + len(added) <= size:
                taken.update(unit)
                columns |= added
            elif len(added) <= room and not fill:
                break
        return tuple(sorted(taken))

    def refit(self, features: Sequence[str], upcoming: int = 0) -> None:
        """Puts these features first, in the order of their importance."""
        if not features:
            return
        view = self.table.with_features(features)
        is_quick = len(features) > MOST_RANKED_BY_LOSS or len(view.y.classes) > MANY_CLASSES
        kind: ImportanceType = "PredictionValuesChange" if is_quick else "LossFunctionChange"
        fit = Fit(view, (kind,), ("smallest", self.label), params=self._params(view))
        importance = self.engine.run([fit], "Ranking the columns", upcoming)[0][kind]
        positive = np.maximum(importance, 0)
        self.importance |= zip(view.features, 100 * positive / (positive.sum() or 1), strict=True)

        value = dict(
            zip(view.features, importance * self._own_shares(view.features, importance), strict=True)
        )
        units = units_of(view, (name for name in self.order if name in value)).values()
        ranked = sorted(units, key=lambda unit: -sum(value[name] for name in unit))
        self.order = [*chain(*ranked), *(name for name in self.order if name not in value)]
        self.order.sort(key=self.echoes.__contains__)

    @property
    def without_echoes(self) -> tuple[str, ...]:
        return tuple(name for name in self.table.features if name not in self.echoes)

    @property
    def size_without_echoes(self) -> int | None:
        others = self.without_echoes
        return self.table.column_count(others) if 0 < len(others) < len(self.table.features) else None

    def _params(self, view: Table) -> dict[str, Any]:
        params: dict[str, Any] = MODEL_PARAMS | ({"rsm": 1} if len(view.features) <= MOST_UNSAMPLED else {})
        params = {name: value for name, value in params.items() if name not in self.engine.params}
        is_default = self.engine.params.get("depth") == SELECTOR_PARAMS["depth"]
        if is_default and has_thin_classes(len(view), len(view.y.classes)):
            params |= THIN_CLASS_PARAMS
        return params

    def _own_shares(self, fitted: tuple[str, ...], importance: Array) -> Array:
        """Twins split their importance, but a refit misses only what the weaker one does not share."""
        if len(fitted) > MOST_PAIRED:
            return np.ones(len(fitted))
        if not set(self._alike).issuperset(fitted):
            self._alike = pd.DataFrame(similarities(self.table, fitted, fitted), index=fitted, columns=fitted)
        place = np.argsort(np.lexsort((-importance, ~pd.Index(fitted).isin(self.table.keep))))
        alike = self._alike.loc[list(fitted), list(fitted)].to_numpy()
        nearest = np.where(place[None, :] < place[:, None], alike, 0).max(axis=1, initial=0)
        return np.minimum(1, (1 - nearest**2) / (1 - TWIN_SIMILARITY**2))
