"""LightGBM as a scorer, beside LightGBM by itself."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbsel

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(2000, 3)).astype(np.float32), columns=["a", "b", "c"])
SCORE = X["a"] + X["b"] * X["c"] / 2
AMOUNT = (100 * RNG.gamma(2, np.exp(SCORE / 2))).round() + 1
# Each objective's target, our keys, and LightGBM's parameters.
OBJECTIVES = {
    "binary": (1 * (SCORE + RNG.logistic(size=2000) > 0), {}, {"objective": "binary"}),
    "multiclass": (
        np.digitize(SCORE + RNG.logistic(size=2000), [-1, 1]),
        {},
        {"objective": "multiclass", "num_class": 3},
    ),
    "rmse": (AMOUNT, {}, {"objective": "regression"}),
    "mae": (AMOUNT, {"objective": "mae"}, {"objective": "l1"}),
    "quantile": (
        AMOUNT,
        {"objective": "quantile", "quantile": 0.75},
        {"objective": "quantile", "alpha": 0.75},
    ),
    "poisson": (AMOUNT, {"objective": "poisson"}, {"objective": "poisson"}),
    "gamma": (AMOUNT, {"objective": "gamma"}, {"objective": "gamma"}),
    "tweedie": (
        AMOUNT,
        {"objective": "tweedie", "tweedie_power": 1.2},
        {"objective": "tweedie", "tweedie_variance_power": 1.2},
    ),
}
SETTINGS = st.fixed_dictionaries(
    {"num_iterations": st.integers(3, 15)},
    optional={
        "learning_rate": st.sampled_from([0.03, 0.3]),
        "num_leaves": st.integers(2, 12),
        "max_depth": st.integers(1, 4),
        "min_child_samples": st.integers(10, 200),
        "min_child_weight": st.sampled_from([1.0, 30.0]),
        "min_split_gain": st.sampled_from([1.0, 1000.0]),
        "reg_alpha": st.sampled_from([1.0, 30.0]),
        "reg_lambda": st.sampled_from([1.0, 300.0]),
        "max_delta_step": st.sampled_from([0.5, 20.0]),
        "max_bin": st.integers(8, 64),
        "path_smooth": st.just(10.0),
        "reg_sqrt": st.just(True),
        "sigmoid": st.just(2.0),
        "boost_from_average": st.just(False),
    },
)


def scored(frame, scorer=None, evaluation="cv", selector=None, **dataset):
    return cbsel.run(
        frame,
        "y",
        dataset={"trusted": "*", **dataset},
        selector=selector or {"name": "fixed", "features": "*"},
        scorer={"name": "lightgbm", **(scorer or {})},
        evaluation=evaluation,
        compute={"n_jobs": 1},
        verbose=False,
    )


def plain(y, params):
    return lightgbm.train(params | {"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(X, y)).predict(X)


@given(st.sampled_from(list(OBJECTIVES)), SETTINGS)
@settings(max_examples=32)
def test_any_settings_give_the_predictions_of_plain_lightgbm(objective, own):
    y, keys, loss = OBJECTIVES[objective]
    ours = scored(X.assign(y=y), own | {"early_stopping_round": 0}, **keys).predict(X)
    ours = ours.filter(like="probability") if objective == "multiclass" else ours["prediction"]
    expected = plain(y, own | loss)
    # The rows come in another order, which may tip a tie between two splits.
    assert np.abs(ours.to_numpy() - expected).mean() <= 0.02 * expected.std() + 1e-5 * np.abs(expected).mean()


def test_a_forest_averages_its_trees():
    own = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7, "num_iterations": 40}
    ours = scored(X.assign(y=AMOUNT), own | {"early_stopping_round": 0}).predict(X)["prediction"]
    assert np.abs(ours - plain(AMOUNT, own)).mean() < 0.15 * ours.std()


@pytest.mark.parametrize(
    ("own", "keys", "cause"),
    [
        ({"alpha": 0.9}, {"objective": "quantile"}, "dataset.quantile"),
        ({"tweedie_variance_power": 1.1}, {"objective": "tweedie"}, "dataset.tweedie_power"),
        ({"forcedsplits_filename": "splits.json"}, {}, "cannot hold"),
        ({"monotone_constraints": {"a": 1}}, {"objective": "mae"}, "LightGBM refuses"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused_before_any_fit(own, keys, cause):
    with pytest.raises(cbsel.InputError, match=cause):
        scored(X.assign(y=AMOUNT), own, **keys)


def sixty_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "n0", "n1"])
    return frame.assign(y=2 * frame["a"] + rng.normal(size=60))


def test_it_learns_from_sixty_rows_and_from_small_levels():
    test = scored(sixty_rows(), evaluation="nested").result["evaluation"]["test"]
    assert test["all"] < 0.7 * test["constant"]
    rng = np.random.default_rng(0)
    region = rng.integers(10, size=250)
    frame = pd.DataFrame(
        {"region": np.array(list("ABCDEFGHIJ"))[region], "y": (region % 2) ^ (rng.random(250) < 0.05)}
    )
    assert scored(frame, evaluation="nested").result["evaluation"]["test"]["all"] > 0.9


def test_a_scorer_that_has_learnt_next_to_nothing_vouches_for_no_list():
    frame, only_a = X.assign(y=2 * X["a"] + X["b"]), {"name": "fixed", "features": ["a"]}
    run = scored(frame, {"num_iterations": 2, "learning_rate": 0.01, "num_leaves": 2}, "holdout", only_a)
    assert (run.verdict.outcome, run.result["evaluation"]["verdict"]["cause"]) == ("unclear", "weak_scorer")
    assert "scorer=default" in run.verdict.next_step


def test_a_new_level_is_not_taken_for_a_missing_one():
    rng = np.random.default_rng(0)
    job = pd.Series(rng.choice(list("ABCDEF"), 2000)).mask(rng.random(2000) < 0.15)
    frame = pd.DataFrame({"job": job, "y": rng.random(2000) < np.where(job.isna(), 0.7, 0.1)})
    with pytest.warns(cbsel.CbselWarning, match="unseen level"):
        _, missing, new = scored(frame).predict(pd.DataFrame({"job": ["A", None, "Z"]}))["prediction"]
    assert missing > 0.6 and new < 0.2
