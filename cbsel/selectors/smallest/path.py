"""Backward elimination on all rows and inside each fold, side by side, with lean models."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, cycle
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.engine import Answer, Engine, Fit
from cbsel.engine.fit import ImportanceType, Question
from cbsel.engine.learners.catboost.params import MANY_CLASSES, SELECTOR_PARAMS, has_thin_classes
from cbsel.metrics.metric import loss_for
from cbsel.selectors.residuals import beyond_covariates, unexplained_by_covariates
from cbsel.stats.association import TWIN_SIMILARITY, similarities
from cbsel.table.blocks import required, units_of
from cbsel.table.splits import Fold
from cbsel.table.table import Table

SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 14, 20, 28, 40, 56, 80, 200)
# A table this narrow can afford every size.
FEW_FEATURES = 16
# Beyond those, each size is this many times the one before.
GROWTH = 2.5
# A step that drops under this share of the columns is not worth its fits.
LEAST_STEP = 0.1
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


@dataclass(frozen=True)
class Step:
    """One size. `features` were chosen on all rows; `scores` are of the sets that each fold chose for itself."""

    features: tuple[str, ...]
    importance: Array
    fold_features: list[tuple[str, ...]]
    scores: Array


def sizes_for(table: Table, cap: int | None) -> list[int]:
    """From all features down. The cap and the required columns are among them."""
    total, fewest, sizes = len(table.features), len(required(table)), list(SIZES)
    if total <= FEW_FEATURES:
        sizes += range(total + 1)
    while sizes[-1] < total:
        sizes.append(round(sizes[-1] * GROWTH))
    fewest = fewest or min(map(len, units_of(table).values()))
    wanted = {size for size in sizes if size <= (1 - LEAST_STEP) * total} | {total, fewest, cap or total}
    return sorted((size for size in wanted if fewest <= size <= total), reverse=True)


@dataclass
class Elimination:
    table: Table
    folds: list[Fold]
    engine: Engine
    steps: list[Step] = field(default_factory=list)
    # Every feature, best first: by all rows, then by each fold's training rows.
    orders: list[list[str]] = field(default_factory=list)
    # The set that all rows chose under the cap.
    at_cap: tuple[str, ...] = ()
    _alike: pd.DataFrame = field(default_factory=pd.DataFrame)

    def descend(self, sizes: Sequence[float], cap: float | None = None) -> None:
        """Fills `steps`, which keeps those that ended if time runs out. `sizes` fall from all features."""
        self.orders = [list(self.table.features) for _ in (None, *self.folds)]
        for number, size in enumerate(sizes, start=1):
            sets = [self._leading(split, size, fill=size == cap) for split in range(len(self.orders))]
            self.at_cap = sets[0] if size == cap else self.at_cap
            width = self._width(size, sets)
            is_quick = width > MOST_RANKED_BY_LOSS or len(self.table.y.classes) > MANY_CLASSES
            kind: ImportanceType = "PredictionValuesChange" if is_quick else "LossFunctionChange"
            fits = [self._fit(self._ranked, features, split, kind) for split, features in enumerate(sets)]
            if not self._ranking_scores:
                fits = [replace(fit, ask=(kind,)) for fit in fits]
            answers = self.engine.run(fits, "Smallest set", upcoming=(len(sizes) - number) * len(sets))
            if width <= MOST_PAIRED and not set(self._alike).issuperset(names := sorted(set().union(*sets))):
                self._alike = pd.DataFrame(
                    similarities(self._ranked, names, names), index=names, columns=names
                )
            for split, answer in enumerate(answers):
                self._reorder(split, sets[split], answer[kind])
            # With blocks, a smaller size need not give a smaller set.
            if self._is_new(sets[0]):
                curves = answers[1:] if self._ranking_scores else self._curves(sets[1:], "Smallest set")
                self.steps.append(Step(sets[0], answers[0][kind], sets[1:], _at_best_tree_count(curves)))

    def scores(self, sets: Sequence[Collection[str]], label: str) -> list[Array]:
        """Each set's score in each fold."""
        count = len(self.folds)
        answers = self._curves([features for features in sets for _ in self.folds], label)
        return [
            _at_best_tree_count(answers[start : start + count]) for start in range(0, len(answers), count)
        ]

    @property
    def _ranking_scores(self) -> bool:
        """Whether the fits that rank can give the curve too."""
        return self.engine.judge is None and not self.table.covariates

    @cached_property
    def _ranked(self) -> Table:
        """A column that only echoes the covariates must not rank high. The scores are of the columns as they are."""
        return unexplained_by_covariates(beyond_covariates(self.table, self.engine), self.engine)

    def _curves(self, sets: Sequence[Collection[str]], label: str) -> list[Answer]:
        """The learning curve of each set in the next of the folds, by the model that will judge the list."""
        fits = [self._fit(self.table, *each) for each in zip(sets, cycle(range(1, len(self.folds) + 1)))]
        if self.engine.judge is None:
            return self.engine.run(fits, label)
        return self.engine.judge.run([replace(fit, params={}, stop_early=True) for fit in fits], label)

    def _fit(self, table: Table, features: Collection[str], split: int, *importance: Question) -> Fit:
        """Split 0 is all rows, and the others are the folds."""
        params: dict[str, Any] = MODEL_PARAMS | ({"rsm": 1} if len(features) <= MOST_UNSAMPLED else {})
        params = {name: value for name, value in params.items() if name not in self.engine.params}
        is_default = self.engine.params.get("depth") == SELECTOR_PARAMS["depth"]
        if is_default and has_thin_classes(len(table), len(table.y.classes)):
            params |= THIN_CLASS_PARAMS
        view, seed = table.with_features(features), ("smallest", split)
        if not split:
            return Fit(view, importance, seed, params=params)
        ask: tuple[Question, ...] = (*importance, "learning_curve")
        return Fit(view, ask, seed, self.folds[split - 1], metric=loss_for(view.y).name, params=params)

    def _width(self, size: float, sets: Sequence[Collection[str]]) -> float:
        return size

    def _is_new(self, features: Collection[str]) -> bool:
        return not self.steps or len(features) < len(self.steps[-1].features)

    def _leading(self, split: int, size: float, fill: bool) -> tuple[str, ...]:
        """The required features, then the best units up to `size` columns. Only `fill` passes over a unit."""
        taken = set(required(self.table))
        room = size - len(taken)
        for unit in units_of(self.table, (name for name in self.orders[split] if name not in taken)).values():
            if len(taken) + len(unit) <= size:
                taken.update(unit)
            elif len(unit) <= room and not fill:
                break
        return tuple(sorted(taken))

    def _reorder(self, split: int, fitted: tuple[str, ...], importance: Array) -> None:
        """Ties, which are mostly zeros, keep their order, and what was dropped earlier stays behind."""
        order = self.orders[split]
        value = dict(zip(fitted, importance * self._own_shares(fitted, importance), strict=True))
        units = units_of(self.table, (name for name in order if name in value)).values()
        ranked = sorted(units, key=lambda unit: -sum(value[name] for name in unit))
        self.orders[split] = [*chain(*ranked), *(name for name in order if name not in value)]

    def _own_shares(self, fitted: tuple[str, ...], importance: Array) -> Array:
        """Twins split their importance, but a refit misses only what the weaker one does not share."""
        if self._alike.empty:
            return np.ones(len(fitted))
        place = np.argsort(np.lexsort((-importance, ~pd.Index(fitted).isin(self.table.keep))))
        alike = self._alike.loc[list(fitted), list(fitted)].to_numpy()
        nearest = np.where(place[None, :] < place[:, None], alike, 0).max(axis=1, initial=0)
        return np.minimum(1, (1 - nearest**2) / (1 - TWIN_SIMILARITY**2))


def _at_best_tree_count(answers: Sequence[Answer]) -> Array:
    """One count for all folds. At a fixed count, overfitting would make every larger set look worse."""
    curves = [answer["learning_curve"] for answer in answers]
    counts = max(curves, key=len)[:, 0]
    scores = np.array([np.interp(counts, *curve.T) for curve in curves])
    return scores[:, scores.mean(axis=0).argmin()]
