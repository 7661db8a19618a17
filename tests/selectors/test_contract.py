import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator
from support import despite, small_xy

from cbsel import (
    BorutaCatBoost,
    CatBoostRFE,
    CatBoostVIF,
    Chain,
    InputError,
    NullImportance,
    PermutationImportance,
    RelevanceTest,
    SelectionResult,
    Selector,
    SmallestSet,
    StabilitySelection,
)
from cbsel.selectors.registry import built_in_selectors
from cbsel.selectors.transformers import FixedList
from cbsel.testing import check_selector

TINY = {"catboost_params": {"iterations": 2, "depth": 2}, "n_jobs": 1}
SELECTORS = [
    BorutaCatBoost(max_iter=2, rough_fix=True, task_type="auto", **TINY),
    NullImportance(n_permutations=2, n_actual=1, score="percentile", threshold=50, **TINY),
    CatBoostVIF(scoring_method="holdout", **TINY),
    CatBoostRFE(step=0.5, task_type="auto", **TINY),
    PermutationImportance(cv_folds=2, n_repeats=1, threshold=-100, **TINY),
    StabilitySelection(CatBoostRFE(step=0.5), n_subsamples=2, threshold=0.5, **TINY),
    Chain([CatBoostRFE(step=0.5), CatBoostVIF(model="linear")], **TINY),
    RelevanceTest(alpha=0.9, correction_method="none", max_rounds=2, **TINY),
    SmallestSet(cv_folds=2, **TINY),
    FixedList(["*"], **TINY),
]
each_selector = pytest.mark.parametrize("selector", SELECTORS, ids=lambda selector: selector.name)

# docs/python.md lists the same exceptions.
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "Folds and subsamples draw rows, not weight.",
    "check_sample_weight_equivalence_on_sparse_data": "Sparse input is refused.",
    "check_complex_data": "The error is there, in other words.",
    "check_dtype_object": "A dict in a cell is a ValueError, not a TypeError.",
}
OWN_EXCEPTIONS = {
    "vif": dict.fromkeys(
        ["check_estimators_fit_returns_self", "check_readonly_memmap_input"], "fit returns the VIF table."
    ),
    "null_importance": dict.fromkeys(
        ["check_fit_score_takes_y", "check_n_features_in_after_fitting", "check_pipeline_consistency"],
        "These take the parameter `score` for a method.",
    ),
}


def test_every_built_in_is_covered_here():
    # drift needs a time and iv two classes, so they have tests of their own.
    assert {selector.name for selector in SELECTORS} == {kind.name for kind in built_in_selectors()} - {
        "boruta_vif",
        "drift",
        "iv",
    }


@each_selector
def test_built_ins_keep_the_contract(selector):
    assert check_selector(selector) is None


@each_selector
@despite(
    "Boruta can decide nothing",
    "Classes with fewer rows",
    "Exact duplicates",
    "The rows cannot tell",
    "may be a leak",
    "repeating an earlier row",
    "too few rows for Boruta",
    "with a weight of zero",
)
def test_scikit_learn_estimator_checks(selector):
    expected = EXCEPTIONS | OWN_EXCEPTIONS.get(selector.name, {})
    results = check_estimator(selector, expected_failed_checks=expected, on_fail=None)
    assert {r["check_name"]: repr(r["exception"])[:200] for r in results if r["status"] == "failed"} == {}


class Unrepeatable(Selector):
    def select(self, table, engine):
        return SelectionResult.from_columns(
            table, {"status": "selected", "reason": "x", "luck": np.random.random()}
        )


class Meddling(Selector):
    def select(self, table, engine):
        table.y.values[0] += 1
        return SelectionResult.from_columns(table, {"status": "selected", "reason": "x"})


@pytest.mark.parametrize(
    ("broken", "rule"), [(Unrepeatable, "must be the same"), (Meddling, "must not change the table")]
)
def test_the_check_catches_a_broken_plugin(broken, rule):
    with pytest.raises(AssertionError, match=rule):
        check_selector(broken())


@each_selector
@despite(
    "Boruta can decide nothing",
    "Classes with fewer rows",
    "No VIF for",
    "The rows cannot tell",
    "too few rows for Boruta",
)
def test_six_rows_are_enough(selector):
    X, _ = small_xy(6)
    fitted = clone(selector)
    fitted.fit(X, [0, 1] * 3)
    assert fitted.result_.metrics["feature"].tolist() == list(X)


@pytest.mark.parametrize(
    ("selector", "grid"),
    [(SELECTORS[2], {"threshold": [2, 1e12]}), (SELECTORS[3], {"n_features_to_select": [3, 5]})],
)
def test_in_a_pipeline_under_grid_search(selector, grid):
    numbers = make_column_transformer(("passthrough", make_column_selector(dtype_include="number")))
    selector = clone(selector).set_params(catboost_params={"iterations": 30})
    pipeline = Pipeline([("select", selector), ("numbers", numbers), ("model", LogisticRegression())])
    grid = {f"select__{name}": values for name, values in grid.items()}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*small_xy())
    assert pickle.loads(pickle.dumps(search)).score(*small_xy()) > 0.75


def test_transform_selects_by_name():
    X, y = small_xy()
    rfe = CatBoostRFE(3, catboost_params={"iterations": 30}).fit(X, y)
    assert list(rfe.transform(X.iloc[:, ::-1].drop(columns="noise"))) == ["strong", "twin", "kind"]
    with pytest.raises(InputError, match="missing selected columns: 'kind'"):
        rfe.transform(X.drop(columns="kind"))


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (BorutaCatBoost(alpha=2), "alpha must be a number, above 0 and below 1; got 2"),
        (BorutaCatBoost(correction_method="bonferoni"), "Did you mean 'bonferroni'"),
        (CatBoostRFE(2.5), "whole number or a fraction"),
        (Chain(["boruta"]), "one or more selectors"),
    ],
)
def test_bad_parameters_give_the_allowed_values(selector, message):
    with pytest.raises(InputError, match=message):
        selector.fit(*small_xy())
