import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.outliers_influence import variance_inflation_factor
from support import despite, scripted_engine, small_xy, table_of

from cbsel import CatBoostVIF, CbselWarning, InputError
from cbsel.core.errors import FitError


def engine_with(table, r_squared):
    """`r_squared(name, others)` is what each model scores."""

    def script(fit):
        (name,) = [name for name in table.features if np.array_equal(table.values(name), fit.table.y.values)]
        score = r_squared(name, set(fit.table.features))
        if isinstance(score, Exception):
            return score
        return {
            "loss": np.array([1 - score, 1.0]),
            "PredictionValuesChange": np.ones(len(fit.table.features)),
        }

    return scripted_engine(script)


def pairs(name, others):
    partner, score = {
        "a": ("b", 0.99),
        "b": ("a", 0.98),
        "c": ("d", 0.85),
        "d": ("c", 0.9),
        "e": ("a", -0.2),
    }[name]
    return score if partner in others else 0.1


def test_elimination_refits_only_the_leader():
    table = table_of("abcde")
    engine = engine_with(table, pairs)
    result = CatBoostVIF(scoring_method="holdout").run(table, engine)
    assert (result.selected_features, result.rejected_features) == (["b", "c", "e"], ["a", "d"])
    assert result.config["elimination_history"] == [
        {"iteration": 0, "dropped_feature": "a", "dropped_vif": pytest.approx(100), "remaining_features": 4},
        {"iteration": 1, "dropped_feature": "d", "dropped_vif": pytest.approx(10), "remaining_features": 3},
    ]
    assert result.metrics["fresh"].tolist() == [True, False, True, True, False]
    assert len(engine.workers.fits) == 5 + 3
    for threshold in (7, 20, 60, 200):
        CatBoostVIF(threshold=threshold, scoring_method="holdout").run(table, engine)
    assert len(engine.workers.fits) == 8


def test_a_kept_feature_stays_and_its_partner_goes():
    table = table_of("abcde", keep=["a"])
    assert CatBoostVIF().run(table, engine_with(table, pairs)).rejected_features == ["b", "d"]


def test_clamping_and_a_failed_model():
    table, scores = table_of("abc"), {"a": -0.5, "b": 1.0, "c": FitError("no")}
    with pytest.warns(CbselWarning, match="No VIF for 'c'"):
        result = CatBoostVIF().run(table, engine_with(table, lambda name, others: scores[name]))
    first = result.tables["initial_vif"]
    assert first["vif"].tolist() == pytest.approx([1e10, 1, np.nan], rel=1e-6, nan_ok=True)
    assert first["clamped"].tolist() == [True, True, False]


def test_the_linear_model_equals_statsmodels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        rng.normal(size=(200, 5)) @ rng.normal(size=(5, 5)) * [1, 10, 1e-3, 1e4, 1] + 7
    ).add_prefix("x")
    design = X.assign(intercept=1.0).to_numpy()
    ours = CatBoostVIF(model="linear").fit(X).set_index("feature")["vif"][list(X)]
    assert ours.tolist() == pytest.approx([variance_inflation_factor(design, i) for i in range(5)], rel=1e-7)


def test_the_linear_model_sees_an_exact_sum():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 10))).add_prefix("x")
    result = CatBoostVIF(model="linear", keep=list(X)).fit_eliminate(X.assign(total=X.sum(axis=1)))
    assert result.rejected_features == ["total"]


@pytest.mark.parametrize("method", ["oof", "holdout"])
@despite("Exact duplicates")
def test_with_catboost_on_mixed_columns_with_gaps(method):
    X, _ = small_xy(400)
    X = X.assign(
        label=X["kind"].str.upper(),
        colour=X["colour"].mask(X.index % 9 == 0),
        noise=X["noise"].mask(X.index < 20),
    )
    vif = CatBoostVIF(scoring_method=method)
    table = vif.fit(X)
    assert " ".join(table) == "feature vif r_squared is_categorical clamped"
    assert table["vif"].is_monotonic_decreasing
    assert set(table.loc[table["vif"] < 1.1, "feature"]) == {"noise", "colour"}
    kept = set(vif.get_retained_features())
    assert len(kept & {"strong", "twin"}) == len(kept & {"kind", "label"}) == 1
    partners = {"strong": "twin", "twin": "strong", "kind": "label", "label": "kind"}
    for name in vif.result_.rejected_features:
        assert vif.result_.by_feature().loc[name, "predicted_by"] == partners[name]


def test_rare_and_many_levels_warn():
    X = pd.DataFrame({"many": [f"v{i % 20}" for i in range(60)], "rare": ["x"] * 30 + ["y"] * 28 + ["z"] * 2})
    with pytest.warns(CbselWarning) as caught:
        table = CatBoostVIF(max_target_cardinality=10).fit(X).set_index("feature")
    text = " ".join(str(warning.message) for warning in caught)
    assert "holdout for 'rare'" in text and "No VIF for 'many'" in text
    assert table["vif"].isna().to_dict() == {"many": True, "rare": False}


def test_a_config_mistake_is_an_error_not_a_nan():
    with pytest.raises(InputError, match="depth"):
        CatBoostVIF(catboost_params={"depth": 99}).fit(small_xy()[0])
