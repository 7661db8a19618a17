import numpy as np
import pandas as pd
import pytest
from support import QUICK_PARAMS, despite, quick_engine, scripted_engine, small_xy, table_of

from cbsel import BorutaCatBoost, CbselWarning, NullImportance
from cbsel.datasets.arguments import table_from_frame
from cbsel.selectors.null_importance.scores import Importances, permutations_needed
from cbsel.selectors.residuals import out_of_fold_residuals


def script(fit):
    """`wide` has a large importance even by luck; `real` is small, but far above its own luck."""
    if "predictions" in fit.ask:
        return np.full((len(fit.fold.test), 2), 0.5)
    rng = np.random.default_rng(fit.seed)
    luck = {"real": 1 if fit.shuffle_target else 20, "wide": 100, "plain": 1}
    return [luck[name] * rng.uniform(0.5, 1.5) for name in fit.table.features]


def test_scores_match_a_worked_example():
    sample = Importances(("a",), np.array([[4.0], [8.0]]), np.array([[1.0], [3.0], [5.0], [7.0], [9.0]]))
    row = sample.statistics("bh").loc["a"]
    # The actual values' lower quartile is 5, and the null's upper quartile is 7.
    assert (row["percentile"], row["log_ratio"]) == (40, pytest.approx(np.log(6 / 8)))
    assert row["p_value"] == pytest.approx(3 / 6)


@pytest.mark.parametrize(
    "settings", [{}, {"correction_method": "max_t"}, {"score": "percentile"}, {"score": "log_ratio"}]
)
def test_each_feature_meets_its_own_luck(settings):
    result = NullImportance(**settings).run(table_of(["real", "wide", "plain"]), scripted_engine(script))
    assert result.selected_features == ["real"]


def test_other_settings_reuse_the_first_round_and_more_permutations_extend_it():
    table, engine = table_of(["real", "wide", "plain"]), scripted_engine(script)
    for settings in [{}, {"importance": "split"}, {"correction_method": "holm"}, {"score": "percentile"}]:
        NullImportance(n_permutations=30, n_actual=2, max_rounds=1, **settings).run(table, engine)
    assert len(engine.workers.fits) == 32
    NullImportance(n_permutations=45, n_actual=2, max_rounds=1).run(table, engine)
    assert len(engine.workers.fits) == 47


def test_a_hopeless_residual_round_stops_early():
    engine = scripted_engine(script)
    NullImportance(max_rounds=2).run(table_of(["real", "wide", "plain"]), engine)
    assert sum(fit.shuffle_target and fit.table.y.derived for fit in engine.workers.fits) == 20


def test_too_few_permutations_are_told_before_fitting():
    assert permutations_needed(10, 0.05, "max_t") == (20, 20)
    assert permutations_needed(10, 0.05, "bh") == (2, 20)
    engine = scripted_engine(script)
    with pytest.warns(CbselWarning, match="no feature can pass .* at least 20 permutations"):
        NullImportance(n_permutations=10, correction_method="max_t").run(table_of(["real"]), engine)


@despite("may be a leak")
def test_residual_rounds_find_weak_features_beside_a_strong_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 6))).add_prefix("x")
    y = 5 * X.x0 + X.x1 + 0.3 * X.x2 + rng.normal(size=1000)
    rounds = (
        NullImportance(n_permutations=25, n_jobs=1)
        .fit(X, y)
        .result_.by_feature()
        .query("status == 'selected'")["round"]
    )
    assert list(rounds.index) == ["x0", "x1", "x2"]
    assert rounds["x2"] > 1


@despite("may be a leak")
@pytest.mark.parametrize(("classes", "importance"), [(2, "loss_change"), (3, "shap"), (3, "gain")])
def test_classes_and_other_importances(classes, importance):
    X, _ = small_xy()
    y = pd.qcut(X["strong"] + 2 * (X["kind"] == "a"), classes, labels=False)
    selector = NullImportance(
        n_permutations=20, importance=importance, catboost_params=QUICK_PARAMS, n_jobs=1
    )
    assert selector.fit(X, y).get_feature_names_out() == ["strong", "twin", "kind"]


@despite("may be a leak")
def test_the_unit_of_the_target_changes_nothing():
    X, _ = small_xy()
    selector = NullImportance(n_permutations=5, score="log_ratio", catboost_params=QUICK_PARAMS, n_jobs=1)
    small, large = (
        selector.fit(X, X["twin"] * unit).result_.metrics["log_ratio"] for unit in (2.0**-30, 2.0**30)
    )
    assert small.tolist() == pytest.approx(large.tolist())


@pytest.mark.parametrize(
    "selector", [NullImportance(n_permutations=30, max_rounds=1), BorutaCatBoost(max_iter=20)]
)
def test_like_rows_fool_row_shuffles_but_not_group_shuffles(selector):
    rng, groups = np.random.default_rng(0), np.arange(400) // 10
    X, y = (
        rng.normal(size=(40, 10))[groups] + 1e-3 * rng.normal(size=(400, 10)),
        rng.integers(2, size=40)[groups],
    )
    selector.set_params(catboost_params={"iterations": 30}, n_jobs=1)
    assert selector.fit(X, y).support_.sum() >= 6
    assert selector.fit(X, y, groups=groups).support_.sum() <= 1


def test_strong_features_do_not_shrink_the_p_values_of_the_others():
    rng, small = np.random.default_rng(0), []
    for _ in range(40):
        actual = rng.exponential(size=(1, 40)) + 100 * (np.arange(40) < 20)
        p, _ = Importances(tuple(map(str, range(40))), actual, rng.exponential(size=(80, 40))).p_values("bh")
        small += list(p[20:] < 0.05)
    assert 0.02 < np.mean(small) < 0.06


def test_luck_that_comes_seldom_and_large_is_not_taken_for_signal():
    rng, found = np.random.default_rng(0), 0
    for _ in range(40):
        values = np.hstack(
            [rng.gamma(20, size=(81, 40)), 200 * rng.random((81, 10)) * (rng.random((81, 10)) < 0.04)]
        )
        found += (
            Importances(tuple(map(str, range(50))), values[:1], values[1:]).p_values("bh")[1] < 0.05
        ).any()
    assert found <= 5


def test_later_rounds_offer_the_found_features_as_partners():
    engine = scripted_engine(script)
    result = NullImportance().run(table_of(["real", "wide", "plain"]), engine)
    assert "real" in engine.workers.fits[-1].table.features
    assert result.by_feature().loc["real", "round"] == 1


def test_class_weights_leave_no_signal_in_the_residuals():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=2000)})
    table = table_from_frame(X, 2 * X.a + rng.logistic(size=2000) > 4)
    rows, left = out_of_fold_residuals(
        table, quick_engine(iterations=80, auto_class_weights="Balanced"), 2, ""
    )
    assert abs(np.corrcoef(left, X.a[rows])[0, 1]) < 0.1 and abs(left.mean()) < 0.01
