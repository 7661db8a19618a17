"""A trained CatBoost model: its predictions and its importances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from catboost import CatBoost, CatBoostClassifier, CatBoostRegressor, Pool

from cbsel.core.dtypes import Array
from cbsel.engine.design import Design
from cbsel.engine.learners.catboost.level_means import LevelMeans
from cbsel.engine.learners.catboost.pools import pool_of
from cbsel.engine.learners.catboost.trees import Json, exported, file_of, split_counts, total_gain
from cbsel.response.objectives import LogLoss, Objective

# SHAP values take rows × features × classes floats, and their mean settles long before this many rows.
SHAP_ROWS = 2000


@dataclass
class Booster:
    model: CatBoost
    objective: Objective
    # A regression learnt (label - centre) / scale.
    centre: Any
    scale: float
    level_means: LevelMeans
    threads: int
    # The training rows.
    pool: Pool

    @property
    def size(self) -> int:
        return self.model.tree_count_

    @property
    def best_size(self) -> int:
        best = self.model.get_best_iteration()
        return self.size if best is None else best + 1

    def without_rows(self) -> "Booster":
        return replace(self, pool=None)

    def saved(self) -> tuple[bytes, Json]:
        means = {str(position): values.tolist() for position, values in self.level_means.means.items()}
        state = {"centre": float(self.centre), "scale": float(self.scale), "level_means": means}
        return file_of(self.model, "cbm"), state

    @classmethod
    def restored(cls, file: bytes, state: Json, objective: Objective, threads: int) -> "Booster":
        model = CatBoostClassifier() if isinstance(objective, LogLoss) else CatBoostRegressor()
        means = {int(position): np.array(values) for position, values in state["level_means"].items()}
        model.load_model(blob=file)
        return cls(model, objective, state["centre"], state["scale"], LevelMeans(means), threads, pool=None)

    def predict(self, design: Design, sizes: Sequence[int]) -> Iterator[Array]:
        pool = pool_of(self.level_means.encode(design), self.threads)
        for trees in sizes:
            options = {"ntree_end": trees, "thread_count": self.threads}
            if not isinstance(self.objective, LogLoss):
                raw = self.model.predict(pool, "RawFormulaVal", **options)
                if not np.ndim(self.centre):
                    # To a target of one output, a loss with uncertainty adds a second column.
                    raw = raw.reshape(len(design.values), -1)[:, 0]
                yield self.objective.predictions(raw, self.centre, self.scale)
                continue
            probabilities = self.model.predict_proba(pool, **options)
            if self.objective.loss == "MultiClassOneVsAll":
                # One model per class gives probabilities that do not sum to one.
                probabilities = probabilities / probabilities.sum(axis=1, keepdims=True)
            yield probabilities

    def importance(self, question: str) -> Array:
        # CatBoost divides by zero, fatally, if asked for LossFunctionChange of a model without splits.
        if question == "PredictionValuesChange" or not self._shares.any():
            return self._shares
        if question == "split":
            return split_counts(self._trees, len(self._shares))
        if question == "ShapValues":
            return self._mean_absolute_shap()
        # For a target of several outputs CatBoost has none, and the gain is the loss that its splits saved.
        if question == "LossFunctionChange" and not np.ndim(self.centre):
            # Three times as quick as the exact values, whose ranks differ no more than those of two seeds.
            return self.model.get_feature_importance(
                self.pool, question, thread_count=self.threads, shap_calc_type="Approximate"
            )
        return self._shares / 100 * total_gain(self._trees)

    def interactions(self) -> Array:
        if not self._shares.any():
            return np.empty((0, 3))
        pairs = self.model.get_feature_importance(type="Interaction", thread_count=self.threads)
        return np.asarray(pairs, dtype=float).reshape(-1, 3)

    def _mean_absolute_shap(self) -> Array:
        rows = self.pool.slice(np.arange(min(SHAP_ROWS, self.pool.num_row())))
        # (rows, [classes,] columns + 1), of which the last is the expected value.
        shap = self.model.get_feature_importance(rows, "ShapValues", thread_count=self.threads)
        by_row = np.abs(shap[..., :-1]).reshape(rows.num_row(), -1, len(self._shares)).sum(axis=1)
        return np.average(by_row, axis=0, weights=rows.get_weight())

    @cached_property
    def _shares(self) -> Array:
        """Each column's percentage of the gain."""
        return np.nan_to_num(self.model.get_feature_importance(type="PredictionValuesChange", thread_count=1))

    @cached_property
    def _trees(self) -> Json:
        return exported(self.model)
