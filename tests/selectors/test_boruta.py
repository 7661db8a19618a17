import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from statsmodels.stats.multitest import multipletests
from support import QUICK_PARAMS, despite, scripted_engine, small_xy, table_of

from cbsel import BorutaCatBoost, CbselWarning

pytestmark = despite("too few rows for Boruta")


def deep_only(script):
    """Among the stumps nothing has any importance, so the deep model alone decides."""
    return lambda fit: script(fit) if fit.shortlist is None else [0] * fit.width


def engine_with(importances, **options):
    """Shadows score 1. A feature's importances repeat in a cycle, and those not named score 0."""
    cycles = {name: itertools.cycle(values) for name, values in importances.items()}

    def script(fit):
        return [next(cycles[n]) if n in cycles else 0 for n in fit.table.features] + [1] * len(fit.shadows)

    return scripted_engine(deep_only(script), **options)


def deep_fits(engine):
    return [fit for fit in engine.workers.fits if fit.shortlist is None]


def test_decisions_come_when_the_corrected_binomial_allows():
    engine = engine_with({"good": [2], "tied": [1], "coin": [2, 0]})
    result = BorutaCatBoost(max_iter=30).run(table_of(["good", "tied", "coin"]), engine)
    assert (result.selected_features, result.rejected_features, result.tentative_features) == (
        ["good"],
        ["tied"],
        ["coin"],
    )
    assert "p =" not in result.by_feature().loc["tied", "reason"]
    # 3 / 2**6 is the first value under 0.05.
    assert result.by_feature().loc[["good", "tied"], "iterations"].tolist() == [6, 6]


@pytest.mark.parametrize(("ours", "theirs"), [("bonferroni", "bonferroni"), ("bh", "fdr_bh")])
def test_the_log_matches_scipy_with_two_families_of_the_undecided(ours, theirs):
    engine = engine_with({"a": [2], "b": [2, 2, 2, 0], "c": [0, 0, 0, 2]})
    log = (
        BorutaCatBoost(correction_method=ours, random_state=7)
        .run(table_of("abcd"), engine)
        .tables["decision_log"]
    )
    assert (log["iteration_seed"] == 7 + log["iteration"]).all()
    assert log.groupby("iteration").size().nunique() > 1
    assert set(log["status"]) == {"confirmed", "tentative", "rejected"}
    for iteration, rows in log[log["iteration"] % 5 == 0].groupby("iteration"):
        for side, alternative in (("upper", "greater"), ("lower", "less")):
            p = [binomtest(hits, iteration, alternative=alternative).pvalue for hits in rows["hits"]]
            assert rows[f"p_{side}"].tolist() == pytest.approx(p)
            assert rows[f"adj_p_{side}"].tolist() == pytest.approx(multipletests(p, method=theirs)[1])


def test_no_fit_is_spent_after_the_last_decision():
    engine = engine_with({"a": [2]})
    BorutaCatBoost().run(table_of("abc"), engine)
    assert len(engine.workers.fits) == 2 * 6
    assert {len(fit.shadows) for fit in deep_fits(engine)} == {24}


@pytest.mark.parametrize(
    ("confirmed", "drop", "features", "shadows"), [(0, True, 1, 40), (4, True, 5, 10), (4, False, 40, 40)]
)
def test_shadows_of_rejected_features_go_as_others_are_confirmed(confirmed, drop, features, shadows):
    used = {f"x{i}": [0.5] for i in range(40)}
    engine = engine_with(used | {"x39": [2, 0]} | {f"x{i}": [2] for i in range(confirmed)})
    BorutaCatBoost(max_iter=40, drop_rejected=drop).run(
        table_of([f"x{i}" for i in range(40)], rows=6000), engine
    )
    last = deep_fits(engine)[-1]
    assert (len(last.table.features), len(last.shadows)) == (features, shadows)


def test_the_rough_fix_settles_by_medians_and_says_so():
    engine = engine_with({"high": [3, 3, 0], "low": [0, 0, 3]})
    result = BorutaCatBoost(max_iter=12, rough_fix=True).run(table_of(["high", "low"]), engine)
    assert (result.selected_features, result.rejected_features) == (["high"], ["low"])
    assert result.metrics["reason"].str.contains("rough fix").all()


def test_neighbouring_seeds_share_no_shuffle():
    engines = [engine_with({}), engine_with({})]
    for seed, engine in zip((42, 43), engines, strict=True):
        BorutaCatBoost(random_state=seed).run(table_of("ab"), engine)
    assert not set.intersection(*({fit.seed for fit in engine.workers.fits} for engine in engines))


def test_a_categorical_counts_as_much_as_a_number_that_says_the_same():
    rng = np.random.default_rng(0)
    level = rng.integers(6, size=(3000, 8))
    X = pd.DataFrame(level).add_prefix("n").join(pd.DataFrame(level.astype(str)).add_prefix("c"))
    y = level.sum(axis=1) + rng.normal(size=3000) > 20
    selected = BorutaCatBoost(max_iter=12, n_jobs=1).fit(X, y).get_feature_names_out()
    assert sum(name.startswith("c") for name in selected) >= 6


def test_too_few_iterations_warn():
    with pytest.warns(CbselWarning, match="needs at least 6"):
        result = BorutaCatBoost(max_iter=3).run(table_of("abc"), engine_with({}))
    assert len(result.tentative_features) == 3


def test_running_out_of_time_keeps_the_decisions_made():
    result = BorutaCatBoost().run(table_of("abc"), engine_with({"a": [2], "b": [2, 0]}, budget=18))
    assert (result.selected_features, result.tentative_features, result.rejected_features) == (
        ["a"],
        ["b"],
        ["c"],
    )


@pytest.mark.parametrize("importance", ["PredictionValuesChange", "LossFunctionChange", "ShapValues"])
def test_with_catboost(importance):
    X, y = small_xy(600)
    boruta = BorutaCatBoost(
        importance_type=importance, max_iter=20, catboost_params=QUICK_PARAMS, n_jobs=1
    ).fit(X, y)
    assert boruta.get_feature_names_out() == ["strong", "twin", "kind"]
    np.testing.assert_array_equal(boruta.get_support(indices=True), [0, 2, 3])
    np.testing.assert_array_equal(boruta.ranking_ == 1, boruta.support_)
    assert (
        " ".join(boruta.importance_history_) == "iteration iteration_seed feature importance shadow_max hit"
    )
    assert " ".join(boruta.decision_log_) == (
        "iteration iteration_seed feature shadow_max hits p_upper p_lower adj_p_upper adj_p_lower status"
    )


def test_a_hit_in_either_model_counts():
    def script(fit):
        winner = "weak" if fit.shortlist else "pair"
        return [2 * (name == winner) for name in fit.table.features] + [1] * len(fit.shadows)

    result = BorutaCatBoost().run(table_of(["weak", "pair", "noise"]), scripted_engine(script))
    assert (result.selected_features, result.rejected_features) == (["weak", "pair"], ["noise"])
    history = result.tables["importance_history"]
    assert (history["hit"] == (history["feature"] != "noise")).all()


@pytest.mark.parametrize(("pattern", "iterations"), [([2, 0], 22), ([2, 2, 0], 26)])
def test_it_gives_up_on_a_coin_but_not_on_a_likely_winner(pattern, iterations):
    result = BorutaCatBoost().run(table_of("a"), engine_with({"a": pattern}))
    assert result.config["n_iterations_done"] == pytest.approx(iterations, abs=6)
    assert result.selected_features == (["a"] if len(pattern) == 3 else [])


def test_a_short_wide_table_is_pointed_to_the_relevance_test():
    with pytest.warns(CbselWarning, match="too few rows for Boruta.*selector=relevance"):
        BorutaCatBoost().run(table_of([f"x{i}" for i in range(100)], rows=150), engine_with({}))


def test_a_rare_flag_and_a_rare_tail_that_decide_the_target_are_kept():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["a", "amount", "noise"]).assign(
        flag=np.arange(2000) < 20
    )
    y = (X.a + rng.logistic(size=2000) > 2.5) | X.flag | (X.amount.rank() > 1980)
    assert BorutaCatBoost(n_jobs=1).fit(X, y).get_feature_names_out() == ["a", "amount", "flag"]


def test_a_feature_that_wins_only_once_the_noise_is_gone_is_not_given_up():
    turns = itertools.count()

    def script(fit):
        wins = len(fit.table.features) == 1 or next(turns) % 3 == 0
        return [2 * wins * (name == "late") for name in fit.table.features] + [1] * len(fit.shadows)

    table = table_of(["late", *(f"x{i}" for i in range(999))])
    assert BorutaCatBoost().run(table, scripted_engine(deep_only(script))).selected_features == ["late"]


def test_features_that_no_model_uses_leave_early_where_there_are_many():
    names = ["good", "weak", *(f"unused{k}" for k in range(25))]
    engine = engine_with({"good": [2], "weak": [0, 0, 0.5]})
    found = BorutaCatBoost().run(table_of(names, rows=100), engine).by_feature()
    assert found["status"].tolist() == ["selected", *["rejected"] * 26]
    assert found.loc["unused0", "reason"].endswith("no model used it in 4 iterations.")
    assert found.loc["weak", "iterations"] > 4 and "0 of" in found.loc["weak", "reason"]


@pytest.mark.parametrize(("winners", "iterations"), [(9, 20), (10, 10)])
def test_beside_many_confirmed_features_a_coin_is_given_up_sooner(winners, iterations):
    importances = {f"good{k}": [2] for k in range(winners)} | {"coin": [0, 2]}
    result = BorutaCatBoost().run(table_of(importances, rows=100), engine_with(importances))
    assert result.tentative_features == ["coin"]
    assert iterations <= result.config["n_iterations_done"] < iterations + 8
