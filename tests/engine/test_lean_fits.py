"""The shortcuts that make fits quicker leave their meaning alone."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from support import quick_engine

from cbsel import Engine, Fit
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine.learners.catboost.params import SCORER_PARAMS
from cbsel.engine.training import train
from cbsel.table.splits import make_holdout

RNG = np.random.default_rng(0)


def booster(table, **params):
    return train(quick_engine(**params).settled(Fit(table, ())), threads=1).predictor.model


def test_only_a_two_valued_number_gets_a_second_border_and_it_splits_the_same():
    flag = RNG.integers(0, 2, 200)
    X = pd.DataFrame({"a": 5.0 + 2 * flag, "b": RNG.choice([1, np.nan], 200), "c": RNG.integers(0, 3, 200)})
    y = flag + X["b"].isna() / 2 + X["c"] + RNG.normal(size=200)
    found = booster(table_from_frame(X, y), rsm=1).get_borders()
    assert len(found[0]) == 2 and all(5 < border < 7 for border in found[0])
    assert (len(found[1]), found[2]) == (1, [0.5, 1.5])


@pytest.mark.parametrize(
    ("classes", "own", "size"), [(2, None, 8), (3, None, 32), (12, None, 255), (12, 4, 4)]
)
def test_more_classes_take_more_categories_one_hot_unless_the_user_says_otherwise(classes, own, size):
    y = np.arange(240) % classes
    table = table_from_frame(pd.DataFrame({"kind": [f"k{code}" for code in y]}), [f"c{code}" for code in y])
    assert booster(table, one_hot_max_size=own).get_all_params()["one_hot_max_size"] == size


def test_a_shortlist_keeps_each_columns_place_and_constraint():
    X = pd.DataFrame(RNG.normal(size=(300, 6)), columns=list("abcdef"))
    table = table_from_frame(X, 2 * X["c"] - X["f"] + X["c"] * X["f"])
    fit = Fit(table, ("gain", "interactions"), shadows=("a", "c"), shortlist=2)
    free, held = (quick_engine(monotone_constraints=way).run([fit])[0] for way in (None, {"c": -1}))
    assert np.flatnonzero(free["gain"]).tolist() == [2, 5] and len(free["gain"]) == 8
    assert sorted(free["interactions"][0, :2]) == [2, 5]
    assert held["gain"][2] < 0.1 * free["gain"][2]


@pytest.mark.parametrize(
    ("rows", "own", "expected"),
    [
        (50, {}, (300, 0.1, 0.8)),
        (37_500, {}, (2000, 0.2, 0.318)),
        (37_500, {"eta": 0.05}, (2000, 0.05, 0.318)),
    ],
)
def test_the_scorer_is_sized_by_its_training_rows(rows, own, expected):
    table = table_from_frame(pd.DataFrame({"x": np.arange(rows) % 7}), np.arange(rows) % 2)
    fit = Fit(table, (), fold=make_holdout(table, 0.2, 0))
    params = Engine(params=SCORER_PARAMS).configured(own).settled(fit).params
    assert (params["iterations"], params["learning_rate"], params["subsample"]) == expected


def test_the_scorer_searches_a_shortlist_of_a_very_wide_table_that_holds_partners_and_covariates():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(240, 1100))).add_prefix("x")
    # Alone, x2 and x3 say exactly nothing.
    X["x1"], X["x2"], X["x3"] = np.tile(list(product([-1.0, 1.0], repeat=3)), (30, 1)).T
    table = table_from_frame(X, 2 * X["x1"] + X["x1"] * X["x2"])
    table = replace(table.with_features(set(X) - {"x3"}), covariates=("x3",))

    def ignored(table, **own):
        fit = Engine(params=SCORER_PARAMS).configured({"iterations": 2, **own}).settled(Fit(table, ()))
        positions = train(fit, threads=1).predictor.model.get_all_params().get("ignored_features", [])
        return {fit.columns[position] for position in positions}

    left_out = ignored(table)
    assert 500 < len(left_out) < 600 and not left_out & {"x1", "x2", "x3"}
    assert not ignored(table, rsm=1) and not ignored(table.with_features(table.features[:900]))
