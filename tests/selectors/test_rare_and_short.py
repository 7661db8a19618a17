"""Tables on which a plain test goes wrong: rare flags and classes, few rows, claim sizes and follow-ups."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import despite, scripted_engine

import cbsel
from cbsel import (
    BorutaCatBoost,
    CatBoostRFE,
    NullImportance,
    PermutationImportance,
    RelevanceTest,
    SmallestSet,
)
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine.learners.catboost.params import SELECTOR_PARAMS
from cbsel.table.splits import subsample_for_rare_classes


def numbers(rng, rows, count):
    return pd.DataFrame(rng.normal(size=(rows, count))).add_prefix("x")


def labels(rng, logit):
    return (logit + rng.logistic(size=len(logit)) > 0).astype(int)


def levels(codes):
    return [f"level {code}" for code in codes]


def kept(X, y, fit=None, **settings):
    return set(RelevanceTest(n_jobs=1, **settings).fit(X, y, **fit or {}).get_feature_names_out())


def kept_under(frame, **dataset):
    options = {"evaluation": "none", "compute": {"n_jobs": 1}, "verbose": False}
    return set(cbsel.run(frame, "y", selector="relevance", dataset=dataset, **options).selected_features)


def strong_flag(rng):
    X = numbers(rng, 2000, 9).assign(flag=(rng.random(2000) < 0.03).astype(int))
    return X, labels(rng, 0.8 * X.x0 + 4 * X.flag - 4)


@pytest.mark.parametrize("shuffled_for", ["time", "groups", "levels"])
def test_noise_is_no_partner_of_a_strong_rare_flag(shuffled_for):
    rng = np.random.default_rng(0)
    X, y = strong_flag(rng)
    roles = {
        "time": {"time": rng.integers(24, size=2000)},
        "groups": {"groups": rng.integers(600, size=2000)},
    }
    if shuffled_for == "levels":
        X = X.assign(**{f"x{i}": levels(rng.integers(6, size=2000)) for i in range(1, 9)})
    assert kept(X, y, roles.get(shuffled_for)) == {"x0", "flag"}


def test_echoes_of_a_rare_flag_add_nothing_to_it():
    X, y = strong_flag(np.random.default_rng(0))
    X.iloc[:, 1:9] += np.outer(X.flag, np.linspace(2, 4, 8))
    assert kept(X, y, conditional=True) == {"x0", "flag"}


@despite("may be a leak")
def test_ten_rows_against_ten_can_show_a_few_columns_in_two_thousand():
    X, y = numbers(np.random.default_rng(0), 20, 2000), np.arange(20) % 2
    X.iloc[:, :5] += 10 * y[:, None]
    assert kept(X, y, max_rounds=1) == {"x0", "x1", "x2", "x3", "x4"}


def test_a_short_table_of_many_plain_effects_loses_little_to_rank_tests():
    X, y = numbers(np.random.default_rng(0), 60, 600), np.arange(60) % 2
    X.iloc[:, :100] += 0.8 * y[:, None]
    adjusted = stats.false_discovery_control(stats.mannwhitneyu(X[y == 0], X[y == 1]).pvalue)
    by_ranks = set(X.columns[adjusted < 0.05])
    assert len(kept(X, y, max_rounds=1) & by_ranks) >= 0.8 * len(by_ranks) > 30


def test_a_level_that_moves_only_the_size_of_a_claim_is_found():
    rng = np.random.default_rng(0)
    X, make = numbers(rng, 1000, 4), rng.integers(12, size=1000)
    cost = rng.gamma(2.0 * rng.poisson(0.3 * np.exp(0.5 * X.x0)), 500 * 3.0 ** (make % 2))
    assert kept_under(X.assign(make=levels(make), y=cost), objective="tweedie") == {"x0", "make"}


def test_a_column_that_only_shortens_a_follow_up_is_not_kept():
    rng = np.random.default_rng(0)
    X, site = numbers(rng, 500, 6), rng.integers(4, size=500)
    until_event = rng.exponential(4 * np.exp(-0.6 * X.x0 - 0.4 * X.x1))
    until_end = np.exp(0.7 * X.x2 + 0.6 * site)
    events, years = (until_event < until_end).astype(int), np.minimum(until_event, until_end)
    frame = X.assign(site=levels(site), y=events, years=years)
    assert kept_under(frame, objective="poisson", exposure="years") == {"x0", "x1"}


def test_an_exposure_that_was_fixed_beforehand_is_no_follow_up():
    rng = np.random.default_rng(0)
    X, years = numbers(rng, 2000, 2), rng.lognormal(0, 0.8, 2000)
    # The chance of any claim is less than proportional to the exposure.
    any_claim = rng.poisson(0.3 * years * np.exp(0.5 * X.x0)) > 0
    frame = X.assign(tenure=years * rng.lognormal(0, 0.2, 2000), years=years, y=any_claim.astype(int))
    assert kept_under(frame, objective="poisson", exposure="years") == {"x0"}


def test_a_level_that_moves_the_rate_against_the_exposure_is_found():
    rng = np.random.default_rng(0)
    X, region = numbers(rng, 3000, 20), rng.integers(12, size=3000)
    factor = 2.0 ** (region % 2)
    years = rng.beta(2, 1, 3000) / factor
    frame = X.assign(region=levels(region), years=years, y=rng.poisson(0.45 * factor * years))
    assert kept_under(frame, objective="poisson", exposure="years") == {"region"}


def test_seldom_set_flags_do_not_beat_their_luck_unless_the_user_damps_the_leaves():
    rng = np.random.default_rng(0)
    flags = {f"flag{i}": rng.permutation(1500) < count for i, count in enumerate(np.geomspace(3, 40, 30))}
    X = numbers(rng, 1500, 1).assign(**flags)
    y = labels(rng, 1.5 * X.x0 - 3.2)

    def kept_with(**params):
        selector = NullImportance(
            n_permutations=30, n_actual=6, max_rounds=1, n_jobs=1, catboost_params=params
        )
        return set(selector.fit(X, y).get_feature_names_out())

    assert kept_with() == {"x0"} < kept_with(l2_leaf_reg=50)


@despite("rare classes first")
def test_max_rows_costs_a_rare_class_no_effect():
    rng = np.random.default_rng(0)
    X = numbers(rng, 60_000, 6)
    y = labels(rng, 0.35 * X.iloc[:, :4].sum(axis=1) - 5.5)
    assert kept(X, y, max_rows=3000) == {"x0", "x1", "x2", "x3"}


@despite("rare classes first")
@pytest.mark.parametrize(
    "kind", [BorutaCatBoost, CatBoostRFE, NullImportance, PermutationImportance, SmallestSet]
)
def test_every_selector_draws_from_all_the_events(kind):
    class Seen(BaseException):
        pass

    def stop(fit):
        if "learning_curve" in fit.ask:
            return {"learning_curve": np.ones((1, 2)), "loss": np.ones(2), "trees": np.array(1)}
        raise Seen(fit.table)

    table = table_from_frame(numbers(np.random.default_rng(0), 5000, 3), np.arange(5000) < 40)
    with pytest.raises(Seen) as first_fit:
        kind(max_rows=500).run(table, scripted_engine(stop))
    # Its first ranking is that of a fold, which has three quarters of them.
    events = 30 if kind is SmallestSet else 40
    assert np.bincount(first_fit.value.args[0].y.values).tolist() == [500 - events, events]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([9900, 100], [900, 100]), ([9600, 400], [750, 250]), ([6000, 3000, 10, 0, 90], [600, 300, 10, 0, 90])],
)
def test_only_the_common_classes_are_thinned(counts, expected):
    classes = np.repeat(np.arange(len(counts)), counts)
    drawn = subsample_for_rare_classes(classes, 1000, np.random.default_rng(0))
    assert np.bincount(classes[np.unique(drawn)]).tolist() == expected


@pytest.mark.parametrize("counts", [[9000, 1000], [990, 10]])
def test_nothing_is_drawn_without_a_rare_class_or_within_the_limit(counts):
    assert subsample_for_rare_classes(np.repeat([0, 1], counts), 1000, np.random.default_rng(0)) is None


def test_the_light_penalty_decides_for_seldom_set_columns_alone():
    def script(fit):
        is_light = fit.params["l2_leaf_reg"] == 1
        luck = np.random.default_rng(fit.seed).random(2)
        gain = luck + (0 if fit.shuffle_target or is_light else 10)
        return dict.fromkeys(fit.ask, gain)

    rows = np.arange(200)
    table = table_from_frame(pd.DataFrame({"common": rows % 7, "seldom": rows < 5}), rows % 2)
    engine = scripted_engine(script).configured(SELECTOR_PARAMS)
    assert NullImportance(max_rounds=1).run(table, engine).selected_features == ["common"]
