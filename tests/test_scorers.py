"""Other models than CatBoost as the judge of a list, and a budget for the list."""

import shutil
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import despite, small_frame

import cbsel
from cbsel.engine.learners import lightgbm as learner
from cbsel.engine.learners.catboost.params import with_statistics

SMALL = {"catboost": {"iterations": 20}, "compute": {"n_jobs": 1}, "verbose": False}
ALL = {"selector": {"name": "fixed", "features": "*"}, "evaluation": "holdout", **SMALL}
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"a": RNG.normal(size=600), "b": RNG.normal(size=600), "level": RNG.choice(list("pqr"), 600)}
)
SCORE = X["a"] + (X["level"] == "p")
TARGETS = {
    "binary": (2 * SCORE + RNG.logistic(size=600) > 0, {}),
    "multiclass": (pd.qcut(2 * SCORE + RNG.normal(size=600), 3, labels=list("uvw")), {}),
    "log_rmse": (np.exp(SCORE + RNG.normal(size=600)), {"objective": "log_rmse"}),
    "poisson": (RNG.poisson(np.exp(SCORE / 2) * X["b"].abs()), {"objective": "poisson", "exposure": "years"}),
    "tweedie": (RNG.poisson(np.exp(SCORE)) * RNG.gamma(9, size=600), {"objective": "tweedie"}),
}


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize("scorer", ["linear", "lightgbm"])
def test_a_saved_model_predicts_as_the_estimator_does(tmp_path, scorer, kind):
    y, keys = TARGETS[kind]
    frame = X.assign(y=y, b=X["b"].mask(X["b"] > 1), years=X["b"].abs())
    run = cbsel.run(frame, "y", dataset=keys, scorer=scorer, **ALL)
    assert run.result["model"]["learner"] == scorer and run.result["evaluation"]["verdict"]["beats_constant"]
    new = frame.drop(columns="y")
    saved, model = cbsel.load_run(run.save(tmp_path)).predict(new), run.estimator().fit(new, y)
    if kind == "multiclass":
        assert saved.filter(like="probability").to_numpy() == pytest.approx(model.predict_proba(new))
    else:
        expected = model.predict_proba(new)[:, 1] if kind == "binary" else model.predict(new)
        assert saved["prediction"].to_numpy() == pytest.approx(expected)


def test_lightgbm_gets_its_parameters_under_any_of_their_names():
    frame = X[["a", "b"]].round(2).assign(y=SCORE + RNG.normal(size=600))
    settings = {"n_estimators": 15, "num_leaves": 4, "min_child_samples": 30}
    run = cbsel.run(frame, "y", scorer={"name": "lightgbm", **settings}, **ALL)
    direct = lightgbm.LGBMRegressor(**settings, verbosity=-1).fit(frame[["a", "b"]], frame["y"])
    assert run.predict(frame)["prediction"].to_numpy() == pytest.approx(
        direct.predict(frame[["a", "b"]]), abs=0.02
    )


@despite("runs against")
def test_the_linear_model_bends_and_flags_a_reversed_effect():
    frame = X.assign(like_a=X["a"] + 0.4 * RNG.normal(size=600))
    frame["y"] = 3 * frame["a"] - frame["like_a"] + frame["b"] ** 2 + 0.3 * RNG.normal(size=600)
    run = cbsel.run(frame, "y", scorer="linear", dataset={"trusted": "*"}, **ALL)
    effects = run.tables["effects"].set_index("feature")
    assert effects.loc[["a", "like_a", "b"], "direction"].tolist() == ["up", "down", "mixed"]
    assert effects.loc[["a", "like_a"], "effect"].tolist() == pytest.approx([3, -1.1], abs=0.25)
    assert run.result["analyses"]["effects"]["reversed"] == ["like_a"]
    assert run.result["evaluation"]["test"]["all"] < 0.55


@despite("The rows cannot tell")
def test_the_curve_is_the_scorers_own():
    """No linear model can use a product."""
    frame = X.assign(c=RNG.normal(size=600))
    frame["y"] = frame["c"] + 2 * frame["a"] * frame["b"] + 0.3 * RNG.normal(size=600)
    runs = [
        cbsel.run(frame, "y", selector="smallest", scorer=s, evaluation="none", **SMALL)
        for s in ("linear", "lightgbm")
    ]
    linear, boosted = (run.tables["curve"]["score"].min() for run in runs)
    assert linear > 1.8 and boosted < 1.2


@despite("not saved")
def test_an_estimator_gets_the_kept_columns_by_name_and_is_not_saved(tmp_path):
    def dummies(frame):
        assert "kind" not in frame or set(frame["kind"].cat.categories) == {"a", "b", "c"}
        return pd.get_dummies(frame, dtype=float)

    frame, pipeline = small_frame(400), make_pipeline(FunctionTransformer(dummies), LogisticRegression())
    keys = {"selector": {"name": "fixed", "features": ["strong", "kind"]}, "compute": {"n_jobs": 2}}
    run = cbsel.run(frame, "y", scorer=pipeline, **ALL | keys)
    direct = pipeline.fit(kept := frame[["strong", "kind"]].astype({"kind": "category"}), frame["y"])
    assert run.predict(frame)["prediction"].to_numpy() == pytest.approx(
        direct.predict_proba(kept)[:, 1], abs=0.002
    )
    assert run.check(small_frame(seed=1), verbose=False).result["evaluation"]["test"]["selected"] > 0.9
    assert "is not saved in the run folder" in (run.save(tmp_path) / "report.html").read_text("utf-8")
    assert not (tmp_path / "model").exists()
    with pytest.raises(cbsel.InputError, match="run folder does not hold"):
        cbsel.load_run(tmp_path).predict(frame)


def test_an_estimator_without_probabilities_gives_a_verdict():
    run = cbsel.run(small_frame(400)[["strong", "noise", "y"]], "y", scorer=RidgeClassifier(), **ALL)
    assert run.result["evaluation"]["verdict"]["beats_constant"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"scorer": LogisticRegression()}, "cannot fit this table"),
        ({"scorer": LinearRegression()}, "must be a classifier"),
        ({"scorer": HistGradientBoostingClassifier(), "analysis": "interactions"}, "CatBoost's trees"),
        ({"scorer": {"name": "lightgbm", "num_leafs": 4}}, "not a LightGBM parameter"),
        ({"scorer": {"name": "lightgbm", "num_leaves": 1}}, "LightGBM refuses"),
        ({"scorer": {"name": "linear", "depth": 4}}, "Unknown key scorer.depth"),
        (
            {"scorer": "linear", "target": "strong", "dataset": {"objective": "mae", "drop": "twin"}},
            "fits means",
        ),
        ({"selector": {"name": "smallest", "max_cost": 1}}, "needs prices"),
        ({"selector": {"name": "smallest", "max_cost": 1}, "dataset": {"costs": {"*": 2}}}, "too little"),
    ],
)
def test_what_a_model_cannot_do_is_refused(keys, cause):
    with pytest.raises(cbsel.InputError, match=cause):
        cbsel.run(small_frame(), **{"target": "y", **ALL, **keys})


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(learner, "find_spec", lambda name: None)
    learner._main_names.cache_clear()
    with pytest.raises(cbsel.InputError, match=r"cbsel\[lightgbm\]"):
        cbsel.run(small_frame(), "y", scorer="lightgbm", **ALL)


def test_a_sweep_over_scorers_names_them_and_each_folder_predicts(cli):
    small_frame().to_csv("data.csv", index=False)
    words = [
        "dataset.path=data.csv",
        "dataset.target=y",
        "selector=iv",
        "evaluation=holdout",
        "compute.n_jobs=1",
    ]
    ran = cli("-m", *words, "scorer=linear,lightgbm")
    assert sorted(ran.csv("methods.csv")["method"]) == ["scorer=lightgbm", "scorer=linear"]
    for job in "01":
        shutil.move(ran.folder / job, job)
        assert cli("predict", job, "data.csv", "-o", "scores.csv").status == 0
        assert cli("replay", job, "--strict").status == 0
    assert Path("0/model/learner.json").is_file() and Path("1/model/learner.txt").is_file()


@despite("The rows cannot tell")
@pytest.mark.parametrize(("budget", "kept"), [(0, ["free"]), (3, ["cheap", "free"]), (10, ["dear", "free"])])
def test_a_budget_buys_the_best_that_it_can(budget, kept):
    frame = pd.DataFrame(
        np.random.default_rng(1).normal(size=(800, 5)), columns=["dear", "cheap", "free", "noise", "e"]
    )
    frame["y"] = frame.pop("e") / 2 + frame[["dear", "cheap", "free"]] @ [2, 1, 1]
    keys = {"dataset": {"costs": {"dear": 10, "cheap": 1, "noise": 1}}, "evaluation": "none", **SMALL}
    run = cbsel.run(frame, "y", selector={"name": "smallest", "max_cost": budget}, **keys)
    curve = run.tables["curve"]
    assert run.selected_features == kept and curve.loc[curve["chosen"], "cost"].item() <= budget
    assert curve["cost"].iloc[[0, -1]].tolist() == [0, 12] and curve["skill_kept"].iloc[0] < 0.3
    assert run.result["plots"][0]["x"] == "cost"


def test_the_runs_estimator_learns_other_levels_under_their_own_names():
    def only_q(frame):
        return (frame[["level"]] == "q") * 1.0

    scorer = make_pipeline(FunctionTransformer(only_q), LinearRegression())
    frame = X.assign(y=(X["level"] == "q") + X["a"])
    model = cbsel.run(frame, "y", scorer=scorer, **ALL).estimator()
    other = X.assign(level=X["level"].replace({"p": "z", "r": "zz"}))
    is_q = other["level"] == "q"
    assert model.fit(other, is_q * 5.0).predict(other) == pytest.approx(is_q * 5.0)


@pytest.mark.parametrize(
    ("scorer", "cause"),
    [
        (LinearRegression, r"Write LinearRegression\(\)"),
        (
            catboost.CatBoostRegressor(2, verbose=0, allow_writing_files=False),
            "cannot fit this table.*category",
        ),
        ({"name": "lightgbm", "n_estimators": 0}, "num_iterations must be a whole number"),
    ],
)
def test_a_scorer_that_cannot_work_is_refused(scorer, cause):
    with pytest.raises(cbsel.InputError, match=cause):
        cbsel.run(X.assign(y=SCORE + X["b"] + RNG.normal(size=600)), "y", scorer=scorer, **ALL)


def rare_class(labels=("good", "bad")):
    rng = np.random.default_rng(0)
    a = rng.normal(size=3000)
    return pd.DataFrame({"a": a, "y": np.where(a + rng.logistic(size=3000) > 3, labels[1], labels[0])})


@pytest.mark.parametrize(
    "scorer",
    [
        {"class_weights": {"good": 1, "bad": 20}},
        {"auto_class_weights": "Balanced"},
        {"name": "lightgbm", "scale_pos_weight": 20, "num_leaves": 4},
        LogisticRegression(class_weight={"bad": 20}),
    ],
    ids=str,
)
def test_under_class_weights_a_probability_is_still_one(scorer):
    frame = rare_class()
    run = cbsel.run(frame[:2000], "y", dataset={"positive": "bad"}, scorer=scorer, **ALL)
    predicted, truth = run.predict(frame[2000:])["prediction"], special.expit(frame["a"][2000:] - 3)
    assert predicted.mean() == pytest.approx(truth.mean(), rel=0.2)
    assert (predicted - truth).abs().mean() < 0.03


@pytest.mark.parametrize(
    ("labels", "positive", "weights"),
    [
        ((1, 0), 0, {0: 10, 1: 1}),
        (("good", "bad"), "bad", {"bad": 10}),
        (("good", "bad"), "bad", {0: 1, 1: 10}),
    ],
)
def test_an_estimators_class_weight_goes_to_the_label_that_it_names(labels, positive, weights):
    frame = rare_class(labels)
    run = cbsel.run(
        frame, "y", dataset={"positive": positive}, scorer=LogisticRegression(class_weight=weights), **ALL
    )
    slope = np.polyfit(frame["a"], special.logit(run.predict(frame)["prediction"]), 1)[0]
    expected = LogisticRegression(class_weight={True: 10}).fit(frame[["a"]], frame["y"] == positive)
    assert slope == pytest.approx(expected.coef_[0, 0], rel=0.002)


def test_a_straight_line_stays_one_and_a_wild_value_decides_nothing():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"area": rng.lognormal(size=2000)})
    frame["y"] = 10 * frame["area"] + rng.normal(size=2000)
    keys = {"dataset": {"trusted": "area"}, "scorer": "linear", **ALL}
    new = pd.DataFrame({"area": [frame["area"].max(), 1.3 * frame["area"].max()]})
    predicted = cbsel.run(frame, "y", **keys).predict(new)["prediction"]
    assert predicted.tolist() == pytest.approx(10 * new["area"], rel=0.02)
    wild = frame.assign(area=frame["area"].mask(frame.index == 0, 1234567.8))
    assert (cbsel.run(wild, "y", **keys).predict(frame)["prediction"] - frame["y"]).abs().median() < 1


def test_a_gpu_is_asked_only_for_statistics_that_it_has():
    """CatBoost checks its options without one."""
    params = with_statistics(
        {"task_type": "GPU", "simple_ctr": "auto", "combinations_ctr": "auto"}, most_levels=80
    )
    catboost._catboost._check_train_params(params)
    with pytest.raises(catboost.CatBoostError, match="not implemented on GPU"):
        catboost._catboost._check_train_params(
            params | {"simple_ctr": ["Counter"], "combinations_ctr": ["Counter"]}
        )
