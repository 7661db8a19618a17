"""Columns that every model gets, and folds of the user's own."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from support import despite, small_frame

import cbsel
from cbsel.engine.design import Design
from cbsel.engine.start import Start
from cbsel.response.base import Response

SMALL = {
    "catboost": {"iterations": 25},
    "scorer": {"iterations": 40},
    "compute": {"n_jobs": 1},
    "verbose": False,
}


def batches(rows=400):
    """The batch moves the outcome, `echo` and `lab`. Only `gene` adds to it."""
    rng = np.random.default_rng(0)
    batch, own = rng.integers(3, size=rows), rng.normal(size=rows)
    frame = pd.DataFrame({"batch": np.array(["a", "b", "c"])[batch], "gene": own - batch})
    frame["echo"], frame["noise"] = 2 * batch + rng.normal(size=rows), rng.normal(size=rows)
    frame["lab"] = np.where(rng.random(rows) < 0.7, frame["batch"], "other")
    return frame.assign(y=2 * batch + own + rng.normal(size=rows))


@despite("The rows cannot tell")
@pytest.mark.parametrize(
    "selector",
    [
        "relevance",
        "boruta",
        {"name": "null_importance", "n_permutations": 25, "n_actual": 3, "max_rounds": 1},
        {"name": "rfe", "n_features_to_select": 1},
        {"name": "smallest", "max_features": 1},
        {"name": "iv", "min_iv": 0.3},
        {"name": "permutation", "threshold": 0.03},
    ],
    ids=str,
)
def test_only_what_adds_to_the_covariates_is_kept(selector):
    frame = batches()
    frame["y"] = frame["y"] > 2 if "'iv'" in str(selector) else frame["y"]
    run = cbsel.run(
        frame, "y", selector=selector, dataset={"covariates": ["batch"]}, evaluation="none", **SMALL
    )
    assert run.selected_features == ["gene"] and "batch" not in set(run.features["feature"])


def test_the_verdict_starts_from_the_covariates_and_new_rows_need_them():
    frame, keys = batches(1000), SMALL | {"scorer": "linear", "evaluation": "nested"}
    run = cbsel.run(
        frame, "y", selector={"name": "fixed", "features": ["echo"]}, dataset={"covariates": "batch"}, **keys
    )
    test = run.result["evaluation"]["test"]
    alone = sm.OLS(frame["y"], pd.get_dummies(frame["batch"], dtype=float)).fit()
    assert test["constant"] == pytest.approx(alone.resid.std(), rel=0.02)
    assert run.verdict.outcome == "worse" and abs(test["skill_kept"]) < 0.03
    assert "add to the covariates" in run.verdict.text
    assert list(run.transform(frame)) == ["batch", "echo", "y"]
    assert run.estimator().fit(frame, frame["y"]).predict(frame) == pytest.approx(
        run.predict(frame)["prediction"]
    )
    with pytest.raises(cbsel.InputError, match="lacks 'batch'"):
        run.predict(frame.drop(columns="batch"))


@pytest.mark.parametrize("evaluation", [{"method": "nested"}, {"method": "auto", "every_row": True}])
def test_the_users_folds_are_the_outer_folds(evaluation):
    frame = small_frame(300).assign(part=np.repeat(["b", "a", "c"], [60, 100, 140]))
    run = cbsel.run(
        frame, "y", selector="relevance", dataset={"fold": "part"}, evaluation=evaluation, **SMALL
    )
    parts = run.tables["unseen_parts"].query("partition == 'folds'")
    # A constant's loss is about log 2 a row.
    assert sorted(parts["constant_loss"] / np.log(2)) == pytest.approx([60, 100, 140], rel=0.06)
    assert "part" not in set(run.features["feature"]) and len(run.predict(frame.drop(columns="part"))) == 300


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["dataset.covariates=[y]"], "'y' is in dataset.covariates and dataset.target"),
        (["dataset.covariates=[*]"], "No feature is left"),
        (["dataset.fold=kind", "dataset.group=colour"], "part 2 groups"),
        (["dataset.fold=kind", "dataset.time=noise"], "train on the future"),
        (["dataset.fold=noise"], "the limit is 20"),
    ],
)
def test_roles_that_cannot_work_are_refused(run, words, cause):
    assert cause in run(*words, status=2).err


def test_a_check_fails_on_an_emptied_covariate_and_the_verdict_says_what_the_list_adds():
    frame = batches(800)
    keys = {"selector": {"name": "fixed", "features": "gene"}, "evaluation": "holdout", **SMALL}
    run = cbsel.run(frame[:400], "y", dataset={"covariates": ["echo"]}, **keys)
    test = run.result["evaluation"]["test"]
    assert (
        f"covariates alone, the list's rmse is {test['selected'] - test['constant']:+.2g} ("
        in run.verdict.text
    )
    checked = run.check(frame[400:].assign(echo=np.nan).drop(columns="y"), verbose=False)
    assert checked.result["check"]["failures"][0] == "there is drift in the kept 'echo'"


@despite("fewer rows than")
def test_a_class_may_occur_only_in_the_last_fold_and_an_unscored_run_predicts_as_its_estimator():
    frame = batches().assign(fold=np.arange(400) % 4)
    classes = frame.assign(y=pd.cut(frame["y"], 3, labels=False).mask(frame.index.isin([3, 7]), 9))
    keys = {"selector": {"name": "fixed", "features": "gene"}, "dataset": {"fold": "fold"}, **SMALL}
    assert "the last of the folds" in cbsel.run(classes, "y", evaluation="holdout", **keys)._repr_html_()
    run, rows = cbsel.run(frame, "y", evaluation="none", **keys), frame.drop(columns="y")
    expected = run.estimator().fit(rows, frame["y"]).predict(rows)
    assert run.predict(rows)["prediction"].to_numpy() == pytest.approx(expected)


def many_batches(rows=600, seed=0):
    """Thirty batches, whose numbers say nothing of their effects. Only `real` adds to them."""
    rng = np.random.default_rng(seed)
    batch, effect = rng.integers(30, size=rows), rng.normal(size=30)
    frame = pd.DataFrame(effect[batch, None] + rng.normal(size=(rows, 3))).add_prefix("echo")
    frame = frame.assign(
        lab=(batch % 5).astype(str).astype(object) + "x", real=rng.normal(size=rows), batch=batch
    )
    return frame.assign(y=0.7 * frame["real"] + 1.5 * effect[batch] + rng.normal(size=rows)), effect[batch]


SPELLINGS = {
    "text": lambda batch: "b" + batch.astype(str),
    "numbers": lambda batch: batch,
    "dates": lambda batch: pd.Timestamp("2022-01-03") + pd.to_timedelta(batch, "W"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("selector", "evaluation"), [("relevance", "none"), ("smallest", "auto")])
def test_no_echo_of_a_batch_is_kept_however_that_is_written(spelling, selector, evaluation):
    frame, _ = many_batches()
    frame["batch"] = SPELLINGS[spelling](frame["batch"])
    run = cbsel.run(
        frame, "y", dataset={"covariates": "batch"}, selector=selector, evaluation=evaluation, **SMALL
    )
    assert run.selected_features == ["real"]


def test_columns_that_follow_a_covariate_and_add_to_it_only_together_are_no_echoes():
    rng = np.random.default_rng(0)
    old, own = rng.normal(size=800), rng.choice([-1.0, 1.0], (800, 2))
    frame = pd.DataFrame(own + old[:, None] / 3, columns=["a", "b"]).assign(old=old, c=rng.normal(size=800))
    frame["y"] = old + own[:, 0] * own[:, 1] + frame["c"] + rng.normal(size=800) / 2
    assert cbsel.run(frame, "y", dataset={"covariates": "old"}, **SMALL).selected_features == ["a", "b", "c"]


OUTCOMES = {
    "rmse": lambda score, rng: score + rng.normal(size=len(score)),
    "mae": lambda score, rng: score + rng.normal(size=len(score)),
    "log_rmse": lambda score, rng: np.exp(score + rng.normal(size=len(score))),
    "poisson": lambda score, rng: rng.poisson(np.exp(score + 1)) + 0.0,
    "gamma": lambda score, rng: rng.gamma(3, np.exp(score)),
    "binary": lambda score, rng: 2 * score + rng.logistic(size=len(score)) > 0,
    "multiclass": lambda score, rng: np.digitize(2 * score + rng.logistic(size=len(score)), [-1, 1]),
}


@pytest.mark.parametrize(
    ("scorer", "kind"),
    [
        *product([{"iterations": 5}, {"name": "lightgbm", "num_iterations": 5}], OUTCOMES),
        *product(["linear"], ["rmse", "poisson", "binary"]),
    ],
    ids=str,
)
def test_every_scorer_knows_the_effect_of_each_batch_number(tmp_path, scorer, kind):
    """Five trees could not learn thirty batches by themselves."""
    frame, effect = many_batches(rows=1500)
    frame = frame[["batch", "real"]].assign(y=OUTCOMES[kind](effect, np.random.default_rng(1)))
    # The batch explains nearly all of a count, as a leak would.
    keys = {"covariates": "batch", "trusted": "batch"}
    keys |= {} if kind in ("binary", "multiclass") else {"objective": kind}
    options = SMALL | {"scorer": scorer, "selector": {"name": "fixed", "features": "*"}, "evaluation": "cv"}
    run = cbsel.run(frame, "y", dataset=keys, **options)
    predicted = cbsel.load_run(run.save(tmp_path)).predict(frame)
    assert predicted.equals(run.predict(frame))
    score = predicted["probability_2" if kind == "multiclass" else "prediction"]
    assert score.rank().corr(pd.Series(effect).rank()) > 0.9
    if kind in ("rmse", "poisson", "gamma", "binary"):
        assert score.mean() == pytest.approx(frame["y"].mean(), rel=0.05, abs=0.02)


def test_the_batches_effects_are_those_of_a_mixed_model():
    frame, _ = many_batches(rows=200)
    frame = frame[frame.groupby("batch")["y"].transform("size") >= 3]
    design = Design(frame[["batch"]].to_numpy(np.float32), categorical=[0])
    mixed = sm.MixedLM(frame["y"], np.ones(len(frame)), frame["batch"]).fit()
    scores = Start.learn(design, 1, Response(frame["y"].to_numpy())).scores(design)
    assert scores[:, 0] == pytest.approx(mixed.fittedvalues, abs=0.01)


@pytest.mark.parametrize("cap", [None, 3])
def test_a_column_that_acts_only_through_a_partner_keeps_its_rank(cap):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(600, 6)), columns=["age", "own", "w", "n0", "n1", "n2"])
    frame = frame.assign(dose=0.4 * frame["age"] + frame.pop("own"), arm=rng.choice([-1, 1], 600))
    frame["y"] = frame["age"] + 2 * frame["dose"] * frame["arm"] + frame["w"] + rng.normal(size=600) / 2
    selector = {"name": "smallest", "max_features": cap}
    run = cbsel.run(frame, "y", dataset={"covariates": "age"}, selector=selector, **SMALL)
    assert {"dose", "arm"} <= set(run.top(3)) and run.verdict.outcome in ("as_good", "better")


@pytest.mark.parametrize(
    "keys",
    [{"catboost": {"monotone_constraints": {"batch": 1}}}, {"scorer": {"loss_function": "MultiClass"}}],
    ids=str,
)
def test_batches_meet_the_users_own_settings(keys):
    frame, _ = many_batches()
    options = {group: own | keys.get(group, {}) if group in keys else own for group, own in SMALL.items()}
    options |= {"dataset": {"covariates": "batch"}, "selector": "relevance", "evaluation": "holdout"}
    assert cbsel.run(frame.assign(y=frame["y"] > 0), "y", **options).selected_features == ["real"]
