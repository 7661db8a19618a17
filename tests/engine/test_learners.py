"""The engine and the scorer know a model only through `Learner`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from cbsel import Engine, Fit
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine.workers import LocalWorkers
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import Metric
from cbsel.table.splits import make_holdout


@dataclass
class Line:
    model: LinearRegression
    size = best_size = 1

    def predict(self, design, sizes):
        return (self.model.predict(design.values) for _ in sizes)


class LeastSquares:
    cache_key = "least squares"

    def settled(self, params, fit):
        return {}

    def fixed_size(self, size):
        return {}

    def train(self, fit, rows, threads, deadline):
        return Line(LinearRegression().fit(rows.design.values, rows.table.y.values))


def test_another_learner_is_scored_through_the_same_cache_without_sharing_answers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
    y = X["a"] + rng.normal(size=100)
    table = table_from_frame(X, y)
    fold = make_holdout(table, 0.3, seed=0)
    trees = Engine(LocalWorkers(1))
    lines = Engine(LocalWorkers(1), trees.cache, params={}, learner=LeastSquares())

    (predicted,) = Scorer(lines, Metric("rmse"), folds=2).predict([(table, fold)])
    by_hand = LinearRegression().fit(X.iloc[fold.train], y.iloc[fold.train]).predict(X.iloc[fold.test])
    assert predicted == pytest.approx(by_hand, abs=1e-5)
    assert Fit(table, (), learner=lines.learner).key() != Fit(table, (), learner=trees.learner).key()
