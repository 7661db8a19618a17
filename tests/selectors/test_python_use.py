import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import QUICK_PARAMS, small_xy

from cbsel import CatBoostModel, CatBoostRFE, CbselWarning, Chain, Fit, InputError
from cbsel.core.settings import settings_of
from cbsel.prediction.run_model import RunModel
from cbsel.selectors.registry import built_in_selectors
from cbsel.selectors.transformers import BorutaCatBoost

QUICK = {"catboost_params": QUICK_PARAMS, "n_jobs": 1}
NUMBERS = ["noise", "strong", "twin"]


def rfe(count=2, **settings):
    return CatBoostRFE(count, **QUICK | settings)


@pytest.mark.parametrize("regression", [False, True])
def test_a_pipeline_from_a_raw_table_to_catboost(regression):
    X, y = small_xy()
    X["kind"] = X["kind"].mask(X.index % 7 == 0)
    y = X["strong"] + (X["kind"] == "a") if regression else y
    pipeline = make_pipeline(rfe(3, task_type="auto"), CatBoostModel({"iterations": 50}, n_jobs=1))
    assert cross_val_score(pipeline, X, y, cv=2).mean() > 0.75
    restored = pickle.loads(pickle.dumps(pipeline.fit(X, y)))
    np.testing.assert_array_equal(restored.predict(X.iloc[::-1, ::-1]), pipeline.predict(X)[::-1])
    with pytest.warns(CbselWarning, match="'never seen'"):
        assert len(restored.predict(X.replace({"kind": {"a": "never seen"}}))) == len(X)
    assert hasattr(pipeline, "predict_proba") != regression


def test_names_pass_through_a_pipeline_of_arrays():
    X, y = small_xy()
    pipeline = make_pipeline(StandardScaler(), rfe(), StandardScaler()).fit(X[NUMBERS], y)
    assert list(pipeline.get_feature_names_out()) == ["strong", "twin"]
    assert list(pipeline[:2].transform(X[NUMBERS])) == ["x1", "x2"]


@pytest.mark.parametrize("lazy", [False, True])
def test_polars_in_and_out(lazy):
    X, y = small_xy()
    frame = pl.from_pandas(X).lazy() if lazy else pl.from_pandas(X)
    selector = clone(rfe().set_output(transform="polars"))
    reduced = selector.fit_transform(frame, pl.Series(y.tolist()))
    assert reduced.equals(pl.from_pandas(rfe().fit_transform(X, y)))
    assert selector.transform(X).equals(reduced)


@pytest.mark.parametrize("labels", [[7, 0, 3], pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)])])
def test_the_names_out_index_the_frame(labels):
    X, y = small_xy()
    X = X[NUMBERS].set_axis(labels, axis=1)
    selector = rfe().fit(X, y)
    assert X[selector.get_feature_names_out()].equals(X.iloc[:, 1:])
    assert selector.transform(X).equals(X.iloc[:, 1:])


def test_a_step_keeps_its_columns_and_follows_the_seed_of_its_chain():
    X, y = small_xy()
    chained = Chain([rfe(1, keep=["noise"])], random_state=1).fit(X, y).result_.by_feature()
    alone = rfe(1, keep=["noise"], random_state=1).fit(X, y).result_.by_feature()
    assert list(chained.index[chained["status"] == "selected"]) == ["noise"]
    assert chained["rfe_importance"].tolist() == alone["importance"].tolist()


def test_a_frame_gets_the_warnings_of_a_file():
    X, y = small_xy()
    with pytest.warns(CbselWarning) as caught:
        rfe().fit(X.assign(counter=range(len(X)), answer=y), y)
    text = " ".join(str(warning.message) for warning in caught)
    assert "'counter'. Identifier" in text and "'answer' may be a leak" in text


def test_an_array_after_a_frame_warns_and_a_random_state_is_accepted():
    X, y = small_xy()
    first, second = (rfe(random_state=np.random.RandomState(0)).fit(X[NUMBERS], y) for _ in range(2))
    assert first.result_.metrics.equals(second.result_.metrics)
    with pytest.warns(CbselWarning, match="cannot be checked"):
        first.transform(X[NUMBERS].to_numpy())


@pytest.mark.parametrize("selector", [CatBoostRFE, BorutaCatBoost])
def test_many_whole_numbers_are_a_quantity_unless_the_caller_says_classes(selector):
    X, _ = small_xy()
    amounts = (20 + 3 * X["strong"] + 3 * np.random.default_rng(1).normal(size=len(X))).round().astype(int)
    by_default, as_regression = (
        selector(catboost_params=QUICK_PARAMS, **task).fit(X, amounts).result_.metrics
        for task in ({}, {"task_type": "regression"})
    )
    assert by_default.equals(as_regression)
    with pytest.raises(InputError, match="task_type=regression"):
        selector(task_type="classification").fit(X, amounts + X["noise"])


def test_an_unknown_question_is_an_error():
    with pytest.raises(InputError, match="ShapValues"):
        Fit(None, ask=("shap",))


@pytest.mark.parametrize("kind", [kind for kind in built_in_selectors() if kind.name != "boruta_vif"])
def test_help_lists_every_parameter(kind):
    text = " ".join(kind.__doc__.split())
    for name, declared in settings_of(kind).items():
        assert declared.help and f"{name} : " in text and f"default {declared.default!r} " in text


def test_a_notebook_shows_the_table_of_a_fitted_selector():
    selector = rfe()
    assert "Ranked" not in selector._repr_mimebundle_()["text/html"]
    assert "Ranked 1 of" in selector.fit(*small_xy())._repr_mimebundle_()["text/html"]


def small_model(params=None, **settings):
    return CatBoostModel({"iterations": 10} | (params or {}), n_jobs=1, **settings)


def test_a_model_follows_a_selector_that_dropped_columns_that_it_names():
    X, y = small_xy()
    model = small_model({"monotone_constraints": {"strong": -1, "noise": 1}}, cat_features=["kind"])
    with pytest.warns(CbselWarning) as caught:
        pipeline = make_pipeline(rfe(1), model).fit(X[["strong", "noise"]], y)
    said = " ".join(str(warning.message) for warning in caught)
    assert "monotone_constraints has no effect on 'noise'" in said
    assert "cat_features has no effect on 'kind'" in said
    assert (np.diff(pipeline.predict_proba(X.sort_values("strong"))[:, 1]) <= 0).all()


@pytest.mark.parametrize("kind", [CatBoostModel, RunModel])
def test_a_polars_frame_pairs_with_pandas_labels_by_position(kind):
    X, y = small_xy()
    X, y = X[NUMBERS].iloc[::-1], y.iloc[::-1]
    model, weight = kind({"iterations": 10}, features=NUMBERS, n_jobs=1), 1 + X["noise"].abs()
    expected = clone(model).fit(X, y, weight).predict_proba(X)
    np.testing.assert_array_equal(model.fit(pl.from_pandas(X), y, weight).predict_proba(X), expected)


def test_a_model_takes_a_random_state_one_name_and_a_list_with_missing_labels():
    X, y = small_xy()
    labels = [np.nan, *np.where(y == y.iloc[0], "no", "yes")[1:].tolist()]
    model = small_model(random_state=np.random.RandomState(0), features="strong")
    with pytest.warns(CbselWarning, match="Dropped 1 row with a missing target"):
        assert list(model.fit(pl.from_pandas(X), labels).classes_) == ["no", "yes"]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda X, y: small_model(objective="quantile", quantile=80).fit(X, y), "quantile must be"),
        (lambda X, y: small_model(task_type="regresion").fit(X, y), "task_type must be"),
        (lambda X, y: small_model().fit(X, None), "requires y"),
        (lambda X, y: small_model().fit(X[:, :2], y).predict(X), "expecting 2 features"),
        (lambda X, y: small_model().fit(X, y).predict(X[:0]), "no rows"),
    ],
)
def test_a_model_refuses_what_it_cannot_use(use, message):
    X, y = small_xy()
    with pytest.raises(InputError, match=message):
        use(X[NUMBERS].to_numpy(), y)


@pytest.mark.filterwarnings("error:.*may be a leak")
def test_a_trait_of_the_groups_is_no_leak_of_their_target():
    rng, groups = np.random.default_rng(0), np.arange(400) // 10
    X = pd.DataFrame({"trait": rng.normal(size=40)[groups], "noise": rng.normal(size=400)})
    y = rng.integers(2, size=40)[groups]
    assert rfe(1).fit(X, y, groups=groups).support_.sum() == 1
    with pytest.warns(CbselWarning, match="'answer' may be a leak"):
        rfe(1).fit(X.assign(answer=y), y, groups=groups)


def test_a_row_counter_is_excluded_as_a_run_excludes_it():
    X, y = small_xy()
    order = np.argsort(y.to_numpy(), kind="stable")
    X, y = X.iloc[order].assign(row=np.arange(len(X))), y.iloc[order]
    with pytest.warns(CbselWarning, match="Excluded 'row'"):
        fitted = rfe(3).fit(X, y)
    assert fitted.get_feature_names_out() == ["strong", "twin", "kind"] and fitted.ranking_.argmax() == 5
    assert fitted.result_.by_feature().loc["row", "status"] == "excluded"
