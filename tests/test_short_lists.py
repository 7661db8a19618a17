"""Lists and verdicts on tables that mislead them, with real CatBoost."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbsel

QUIET = {"verbose": False, "compute": {"n_jobs": 1}}


def numbers(rng, rows, names):
    return pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names))


def test_a_list_that_no_fold_chose_is_judged_as_it_is():
    rng = np.random.default_rng(0)
    frame = numbers(rng, 800, ["a", "b", "n"]).assign(week=np.arange(800) // 20)
    # It shifts after the last fold's training rows, so every fold keeps it and the final list does not.
    frame["a"] += 2 * (frame["week"] >= 34)
    frame["y"] = 2 * frame["a"] + 0.5 * frame["b"] + rng.normal(size=800)
    run = cbsel.run(frame, "y", dataset={"time": "week"}, selector="drift", evaluation="nested", **QUIET)
    assert "a" not in run.selected_features and run.verdict.outcome not in ("as_good", "better")
    assert run.result["evaluation"]["test"]["skill_kept"] < 0.3


def test_levels_are_found_as_well_in_text_as_in_numbers():
    rng = np.random.default_rng(0)
    codes = pd.DataFrame(rng.integers(0, 4, (1500, 6))).add_prefix("q")
    y = 0.7 * (codes == 1).sum(axis=1) - 1 + rng.logistic(size=1500) > 0
    X = codes.map("wxyz".__getitem__).join(numbers(rng, 1500, "abcdefghij"))
    kept = cbsel.BorutaCatBoost(verbose=False, n_jobs=1).fit(X, y).get_feature_names_out()
    assert set(kept) >= set(codes)


def test_on_a_short_table_relevance_finds_nearly_what_rank_tests_find():
    found = by_rank_tests = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = numbers(rng, 300, "abcdefghijklmnopqrst")
        y = 0.35 * X.iloc[:, :10].sum(axis=1) + rng.logistic(size=300) > 0
        found += cbsel.RelevanceTest(max_rounds=1, verbose=False).fit(X, y).support_[:10].sum()
        by_rank_tests += np.sum(
            stats.false_discovery_control(stats.mannwhitneyu(X[y], X[~y]).pvalue)[:10] < 0.05
        )
    assert found >= 0.8 * by_rank_tests > 15


def test_boruta_calls_a_rejected_echo_covered_and_only_noise_noise():
    rng = np.random.default_rng(0)
    X = numbers(rng, 1500, ["cause", "blur", "noise", *"abcdefgh"])
    X["echo"] = X["cause"] + 2 * X.pop("blur")
    y = X["cause"] + 0.5 * rng.normal(size=1500)
    selector = cbsel.BorutaCatBoost(catboost_params={"rsm": 1}, verbose=False, n_jobs=1)
    reasons = selector.fit(X, y).result_.by_feature()["reason"]
    assert reasons["echo"].startswith("Covered by cause") and reasons["noise"].startswith(
        "No better than noise"
    )


def test_a_sure_lead_in_the_metric_casts_no_doubt_on_the_target():
    rng = np.random.default_rng(0)
    frame = numbers(rng, 600, "abc").assign(y=lambda rows: rows["a"] + rng.logistic(size=600) > 0)
    # So rash a model ranks the rows well, and is far too sure of itself.
    scorer = {"iterations": 100, "learning_rate": 1, "l2_leaf_reg": 0.01, "early_stopping_rounds": None}
    selector = {"name": "fixed", "features": ["a", "b"]}
    run = cbsel.run(frame, "y", selector=selector, scorer=scorer, evaluation="nested", **QUIET)
    assert run.result["evaluation"]["verdict"]["cause"] == "ranks_only"
    assert "rank rows" in run.verdict.next_step and "Check the target" not in run.verdict.next_step


def test_rows_of_rare_flags_are_alike_by_chance_and_are_no_copies():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((3000, 42)) < np.r_[0.01, 0.01, np.geomspace(0.001, 0.02, 40)]).add_prefix(
        "x"
    )
    y = rng.random(3000) < np.where(X["x0"] | X["x1"], 0.9, 0.15)
    # A warning of copies would fail the test.
    assert cbsel.RelevanceTest(verbose=False, n_jobs=1).fit(X, y).get_feature_names_out()[:2] == ["x0", "x1"]


@pytest.mark.parametrize(("strength", "depth"), [(0, 4), (1, None)])
def test_the_scorer_is_calm_unless_that_costs_skill(strength, depth):
    rng = np.random.default_rng(0)
    frame = numbers(rng, 1500, "abcde")
    deep = 4 * (frame > -0.6).all(axis=1) * np.sign(frame["a"] - 0.4) * np.sign(frame["b"] - 0.4)
    frame["y"] = strength * deep + 0.5 * frame["a"] + (1 - 0.95 * strength) * rng.normal(size=1500)
    run = cbsel.run(frame, "y", selector={"name": "fixed", "features": ["*"]}, evaluation="holdout", **QUIET)
    assert run.result["model"]["variant"].get("depth") == depth
