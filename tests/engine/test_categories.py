"""Categories reach a model with the target's size and the exposure."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import d2_pinball_score, d2_tweedie_score, roc_auc_score

import cbsel
from cbsel import CatBoostModel
from cbsel.engine.design import Design
from cbsel.engine.learners.catboost.level_means import LevelMeans

ROWS = 3000
SMALL = {"iterations": 40, "learning_rate": 0.2, "depth": 3, "early_stopping_rounds": None}


def levels_and_rng(count, seed=0):
    rng = np.random.default_rng(seed)
    level = rng.integers(count, size=ROWS)
    return level, pd.DataFrame({"level": [f"L{code}" for code in level], "noise": rng.normal(size=ROWS)}), rng


def unseen_half(X, y, **settings):
    return CatBoostModel(SMALL, n_jobs=1, **settings).fit(X[::2], y[::2]).predict(X[1::2])


def test_a_training_row_gets_the_mean_of_the_earlier_rows_and_a_new_row_that_of_all():
    codes = np.array([[0], [1], [0], [0]], dtype=np.float32)
    label = np.array([4.0, -6, 1, 1])
    means, ordered = LevelMeans.learn(Design(codes, [0]), label, np.ones(4), one_hot_levels=1)
    assert ordered.categorical == [] and ordered.values[:, 0].tolist() == [0, 0, 4 / 4, 5 / 5]
    new = means.encode(Design(np.array([[0], [1], [-1], [7]], dtype=np.float32), [0]))
    assert new.values[:, 0].tolist() == [6 / 6, -6 / 4, 0, 0]


@pytest.mark.parametrize("count", [4, 40])
def test_a_level_that_moves_the_size_of_a_claim_is_seen(count):
    level, X, rng = levels_and_rng(count)
    mean = np.where(level % 2, 1500.0, 300.0)
    y = (rng.random(ROWS) < 0.3) * rng.gamma(4, mean / 4)
    found, best = (
        d2_tweedie_score(y[1::2], p, power=1.5)
        for p in (unseen_half(X, y, objective="tweedie"), 0.3 * mean[1::2])
    )
    assert found > 0.6 * best


def test_a_level_that_moves_the_rate_against_its_exposure_is_seen():
    level, X, rng = levels_and_rng(40)
    X["years"] = np.where(level % 2, 1.0, 2.0) * rng.uniform(0.5, 1.5, ROWS)
    y = rng.poisson(np.where(level % 2, 1.0, 0.5) * X["years"])
    rate = unseen_half(X, y, objective="poisson", exposure="years") / X["years"][1::2]
    assert 1.6 < rate[level[1::2] % 2 == 1].mean() / rate[level[1::2] % 2 == 0].mean() < 2.3


def test_a_level_that_moves_only_the_spread_is_seen_by_a_quantile():
    level, X, rng = levels_and_rng(20)
    spread = np.where(level % 2, 5.0, 1.0)
    y = spread * rng.normal(size=ROWS)
    guesses = (unseen_half(X, y, objective="quantile", quantile=0.9), 1.2816 * spread[1::2])
    found, best = (d2_pinball_score(y[1::2], guess, alpha=0.9) for guess in guesses)
    assert found > 0.7 * best


def test_the_scorer_sees_how_common_a_level_is():
    rng = np.random.default_rng(0)
    common = rng.random(ROWS) < 0.5
    X = pd.DataFrame(
        {"id": np.where(common, rng.integers(60, size=ROWS), 60 + rng.integers(9000, size=ROWS))}
    ).astype(str)
    y = rng.random(ROWS) < np.where(common, 0.35, 0.65)
    model = CatBoostModel(SMALL, n_jobs=1).fit(X[::2], y[::2])
    assert (
        roc_auc_score(y[1::2], model.predict_proba(X[1::2])[:, 1])
        > roc_auc_score(y[1::2], ~common[1::2]) - 0.02
    )


def test_a_monotone_constraint_leaves_the_mean_probability_at_the_rate():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=6000)})
    y = X["a"] + rng.logistic(size=6000) > 4.5
    model = CatBoostModel(SMALL | {"iterations": 150, "monotone_constraints": {"a": 1}}, n_jobs=1).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.015)


def test_one_zero_among_tiny_rates_leaves_the_log_scale_alone():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=600)})
    frame["y"] = 0.001 * np.exp(frame["a"] + rng.normal(size=600))
    keywords = {"selector": {"name": "fixed", "features": ["a"]}, "scorer": SMALL, "verbose": False}
    run = cbsel.run(
        frame.assign(y=frame["y"].mask(frame.index == 0, 0)),
        "y",
        dataset={"objective": "log_rmse"},
        **keywords,
    )
    assert run.result["evaluation"]["cv"]["all"] == pytest.approx(1, abs=0.15)
