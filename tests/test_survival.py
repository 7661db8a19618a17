"""Follow-up times that end in an event, or are censored."""

import warnings

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import survdiff
from support import despite, target_shift

import cbsel
from cbsel.response.survival import FollowUp, cumulative_hazard
from cbsel.table.table import Table

SMALL = {"catboost": {"iterations": 20}, "compute": {"n_jobs": 1}, "verbose": False}
KEYS = ("dataset.target=days", "dataset.event=died")


def trial(rows=400, seed=0):
    """`dose` raises the risk, `bmi` is U-shaped, and `site` moves only the censoring."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)).round(3), columns=["dose", "bmi", "site", "noise"])
    until_death = rng.exponential(size=rows) * np.exp(-0.8 * frame["dose"] - 0.5 * frame["bmi"] ** 2)
    until_lost = rng.exponential(size=rows) * np.exp(frame["site"])
    return frame.assign(
        days=np.ceil(300 * np.minimum(until_death, until_lost)), died=1 * (until_death < until_lost)
    )


def table_of(time, event):
    return Table({}, (), np.arange(len(time)), FollowUp(time, event.astype(float)))


@pytest.mark.parametrize("seed", range(4))
def test_the_concordance_counts_every_comparable_pair(seed):
    rng = np.random.default_rng(seed)
    time, risk = rng.integers(12, size=(2, 60)).astype(float)
    event, weight = rng.random(60) < 0.6, rng.uniform(0.5, 2, 60)
    is_first = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    pairs = is_first * np.outer(weight, weight)
    expected = np.sum(pairs * (1 + np.sign(risk[:, None] - risk)) / 2) / pairs.sum()
    target = FollowUp(time, event, weight=weight)
    assert target.concordance(risk) == pytest.approx(expected)
    assert np.average(target.row_losses(risk), weights=weight) == pytest.approx(1 - expected)


def test_the_rows_give_the_standard_error_of_the_jackknife():
    frame = trial(150)
    target, risk = FollowUp(frame["days"].to_numpy(), frame["died"].to_numpy()), frame["dose"].to_numpy()
    without = [
        target.take(rest).concordance(risk[rest])
        for rest in (np.delete(np.arange(150), k) for k in range(150))
    ]
    assert target.row_losses(risk).std() / 150**0.5 == pytest.approx(np.std(without) * 149**0.5, rel=0.05)


def test_the_hazard_is_nelson_and_aalens():
    found = cumulative_hazard(np.array([1, 2, 2, 3, 4.0]), np.array([1, 1, 0, 0, 1]), None)
    assert found == pytest.approx([0.2, 0.45, 0.45, 0.45, 1.45])


def test_a_shorter_follow_up_is_no_drift_but_a_higher_hazard_is():
    first, later = (trial(1500, seed) for seed in (0, 1))
    time, event = later["days"].to_numpy(), later["died"].to_numpy()
    earlier = table_of(first["days"].to_numpy(), first["died"].to_numpy())
    assert not target_shift(earlier, table_of(np.minimum(time, 60), event * (time <= 60))).drifted
    assert (
        survdiff(
            np.append(first["days"], time / 2), np.append(first["died"], event), np.arange(3000) // 1500
        )[1]
        < 0.01
    )
    assert target_shift(earlier, table_of(time / 2, event)).drifted


@pytest.mark.parametrize("selector", ["relevance", "boruta", {"name": "rfe", "n_features_to_select": 2}])
def test_the_risks_are_found_and_the_censoring_is_not(selector):
    keys = {"dataset": {"event": "died"}, "evaluation": "none"}
    assert cbsel.run(trial(), "days", selector=selector, **keys, **SMALL).selected_features == ["dose", "bmi"]


def test_the_linear_model_is_coxs():
    frame = trial(1000).assign(treated=lambda rows: 1 * (rows["dose"] > 0))[["treated", "days", "died"]]
    keys = {
        "dataset": {"event": "died"},
        "scorer": {"name": "linear", "penalty": 0.01},
        "evaluation": "holdout",
    }
    run = cbsel.run(frame, "days", selector={"name": "fixed", "features": "*"}, **keys, **SMALL)
    untreated, treated = run.predict(pd.DataFrame({"treated": [0, 1]}))["prediction"]
    expected = PHReg(frame["days"], frame[["treated"]], frame["died"]).fit().params[0]
    assert np.log(treated / untreated) == pytest.approx(expected, rel=0.02)
    model = run.estimator().fit(frame, frame["days"])
    assert model.predict(frame) == pytest.approx(run.predict(frame)["prediction"])
    assert model.score(frame, frame["days"]) > 0.6


def test_a_study_goes_from_the_file_to_risks_and_a_check(run, cli):
    for name, seed in (("data.csv", 0), ("later.csv", 1)):
        trial(seed=seed).replace({"died": {0: "alive", 1: "dead"}}).to_csv(name, index=False)
    ran = run(*KEYS, "dataset.positive=dead", "selector=relevance", "dataset.covariates=[noise]")
    test = ran.result["evaluation"]["test"]
    assert ran.result["evaluation"]["metric"] == "concordance" and test["selected"] > 0.65
    leads = [test[model] - test["constant"] for model in ("selected", "all")]
    assert test["skill_kept"] == pytest.approx(leads[0] / leads[1])
    assert "U-shaped: the risk is lowest" in ran.out
    assert cli("predict", ran.folder, "later.csv", "-o", "risks.csv").status == 0
    assert pd.read_csv("risks.csv")["prediction"].corr(trial(seed=1)["dose"], "spearman") > 0.6
    checked = cli("check", ran.folder, "later.csv", "--strict")
    assert checked.status == 0 and checked.result["evaluation"]["test"]["selected"] > 0.65


@despite("Excluded")
def test_a_column_that_gives_away_the_event_is_a_leak():
    frame = trial().assign(cause=lambda rows: np.where(rows["died"], "heart", "none given"))
    run = cbsel.run(
        frame, "days", selector="relevance", dataset={"event": "died"}, evaluation="none", **SMALL
    )
    assert run.result["excluded_features"] == ["cause"]


@pytest.mark.parametrize(
    ("change", "words", "cause"),
    [
        ({"days": [-3, *range(1, 400)]}, (), "times of zero or more, but data row 1 holds -3"),
        ({"died": [0, 1, 2, 1] * 100}, (), "has 3 values"),
        ({"died": [1, 2] * 200}, (), "Name the value that means an event in dataset.positive"),
        ({"died": 0}, (), "no row has one"),
        ({}, ("dataset.objective=poisson",), "cannot hold"),
        ({}, ("evaluation.metric=rmse",), "does not allow for censoring"),
        ({}, ("scorer.loss_function=RMSE",), "Remove loss_function"),
        ({}, ("selector=iv",), "two classes"),
    ],
)
def test_what_cannot_be_survival_is_refused_before_any_fit(run, change, words, cause):
    trial().assign(**change).to_csv("data.csv", index=False)
    ran = run(*KEYS, *words, status=2)
    assert cause in ran.err and not (ran.result["fits"] or {"selector": {"run": 0}})["selector"]["run"]


def exposed(ratio, is_censored, rows=2000):
    rng = np.random.default_rng(round(ratio) + is_censored)
    frame = pd.DataFrame({"smoker": rng.integers(2, size=rows), "age": rng.normal(size=rows)})
    until_death = rng.weibull(1.5, rows) * (ratio ** frame["smoker"] * np.exp(frame["age"] / 2)) ** (-1 / 1.5)
    until_lost = rng.exponential(size=rows) if is_censored else np.inf
    return frame.assign(days=np.minimum(until_death, until_lost), died=until_death < until_lost)


@pytest.mark.parametrize(("scorer", "within"), [("linear", 0.1), ("default", 0.2), ("lightgbm", 0.2)])
@pytest.mark.parametrize(("ratio", "is_censored"), [(1.5, True), (10, True), (10, False)])
def test_a_relative_risk_is_coxs(scorer, within, ratio, is_censored):
    frame, fixed = exposed(ratio, is_censored), {"name": "fixed", "features": "*"}
    run = cbsel.run(
        frame, "days", dataset={"event": "died"}, selector=fixed, scorer=scorer, evaluation="cv", **SMALL
    )
    without, with_it = (run.predict(frame.assign(smoker=flag))["prediction"] for flag in (0, 1))
    cox = PHReg(frame["days"], frame[["smoker", "age"]], status=frame["died"]).fit().params[0]
    assert np.exp(np.log(with_it / without).mean()) == pytest.approx(np.exp(cox), rel=within)
    assert 0.5 < np.exp(np.log(run.predict(frame)["prediction"]).mean()) < 2


def test_coxs_model_agrees_with_statsmodels_under_ties_and_counts_a_weight_as_rows():
    frame = trial()
    X, time, event = (
        frame[["dose", "bmi"]].to_numpy(),
        frame["days"].to_numpy(),
        frame["died"].to_numpy(float),
    )
    weight = 1 + np.arange(len(X)) % 3
    rows = np.repeat(np.arange(len(X)), weight)
    expected = PHReg(time[rows], X[rows], status=event[rows], ties="breslow").fit().params
    assert FollowUp(time, event, weight=weight).as_learnt().cox(X, 0) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_curves_that_cross_are_seen(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"surgery": rng.integers(2, size=600), "censors": rng.normal(size=600)})
    until_death = rng.exponential(size=600) ** np.where(frame["surgery"], 1 / 0.7, 1 / 1.3)
    until_lost = rng.exponential(4, 600) * np.exp(frame["censors"])
    frame = frame.assign(days=np.minimum(until_death, until_lost), died=until_death < until_lost)
    run = cbsel.run(
        frame, "days", dataset={"event": "died"}, selector="relevance", evaluation="none", **SMALL
    )
    assert run.selected_features == ["surgery"]
    assert "early in the follow-up" in run.features.set_index("feature").at["surgery", "reason"]


def test_rows_that_lack_a_time_because_they_were_censored_stop_the_run(run):
    frame = trial()
    frame.assign(days=frame["days"].where(frame["died"] == 1)).to_csv("data.csv", index=False)
    assert "missing in 100% of the censored rows" in run(*KEYS, status=2).err
    frame.assign(days=frame["days"].where(frame.index % 5 > 0)).to_csv("data.csv", index=False)
    assert run(*KEYS, "selector=relevance").result["dataset"]["rows"] == 320


@pytest.mark.parametrize("name", ["censored", "CNSR", "is_alive"])
def test_an_event_whose_name_says_the_opposite_must_be_spelt_out(run, name):
    frame = trial()
    frame.assign(**{name: 1 - frame.pop("died")}).drop(columns="died", errors="ignore").to_csv(
        "data.csv", index=False
    )
    keys = ("dataset.target=days", f"dataset.event={name}", "selector=relevance")
    assert "dataset.positive=0" in run(*keys, status=2).err
    reasons = run(*keys, "dataset.positive=0").csv("features.csv").set_index("feature")["reason"]
    assert reasons["dose"].startswith("Rises with the risk")


def test_a_duration_is_a_follow_up():
    frame = trial()
    lasting = frame.assign(days=pd.to_timedelta(frame["days"], "D"))
    keys = {"dataset": {"event": "died"}, "selector": "relevance", "evaluation": "holdout", **SMALL}
    first, second = (cbsel.run(own, "days", **keys) for own in (frame, lasting))
    assert first.predict(frame).equals(second.predict(lasting))
    later = trial(seed=1)
    checked = second.check(later.assign(days=pd.to_timedelta(later["days"], "D")), verbose=False)
    assert checked.result["evaluation"]["test"]["selected"] > 0.6


def test_events_that_all_come_before_the_tested_rows_stop_the_run():
    frame = trial().assign(died=1 * (np.arange(400) < 12), entered=np.arange(400))
    with warnings.catch_warnings(action="ignore"), pytest.raises(cbsel.InputError, match="or no event"):
        cbsel.run(frame, "days", dataset={"event": "died", "time": "entered"}, **SMALL)
