import shlex

import numpy as np
import pandas as pd
import pytest
from support import despite, small_frame

import cbsel
from cbsel import Engine

SCORER = {"iterations": 30, "depth": 3}
pytestmark = despite("leak", "repeat 300 entities", "too small", "Mostly missing", "Exact duplicates")


def loans(rows=1500, seed=0):
    """`a` is the only honest signal."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["a", "n0", "n1"])
    return frame.assign(y=(0.7 * frame["a"] - 1.4 + rng.logistic(size=rows) > 0).astype(int)), rng


def after_the_fact():
    frame, rng = loans()
    y, rows = frame["y"], len(frame)
    frame["recovered"] = y * (rng.random(rows) < 0.6) * rng.gamma(2, 500, rows).round()
    for name in ("last_score", "repaid", "last_payment"):
        frame[name] = (rng.normal(size=rows) - 2.6 * y).round(3)
    return frame.assign(last_score_high=frame["last_score"] + 4)


LEAKS = {"recovered", "last_score", "last_score_high", "repaid", "last_payment"}


def test_leaks_that_hide_behind_one_another_are_all_named_and_the_overrides_settle_it(run):
    after_the_fact().to_csv("data.csv", index=False)
    ran = run("selector=relevance", "evaluation=auto")
    evaluation = ran.result["evaluation"]
    assert set(ran.result["suspects"]) == LEAKS and evaluation["verdict"]["outcome"] == "suspect"
    assert evaluation["without_suspects"] < 0.75 < 0.98 < evaluation["test"]["all"]
    assert list(ran.csv("tables/leaks.csv")) == ["feature", "sign", "strength", "reason"]
    for text in (ran.out, (ran.folder / "report.html").read_text("utf-8")):
        assert "above 0 only where the target is" in text and "Use the kept features" not in text
    advice = next(line for line in ran.out.splitlines() if line.startswith("Next:"))
    drop, trust = (word for word in shlex.split(advice) if word.startswith("dataset."))
    dropped, trusted = run("selector=relevance", drop).result, run("selector=relevance", trust).result
    assert (dropped["selected_features"], set(dropped["excluded_features"])) == (["a"], LEAKS)
    assert trusted["suspects"] == [] and set(trusted["selected_features"]) >= LEAKS
    assert "suspect" not in {result["evaluation"]["verdict"]["outcome"] for result in (dropped, trusted)}


@pytest.mark.parametrize(
    "form",
    [
        lambda y, noise: y * (1 + noise),
        lambda y, noise: np.where(y, noise, np.nan),
        lambda y, noise: np.where(y, np.where(noise < 0.5, "late", "lost"), "paid"),
        lambda y, noise: 1 - y,
    ],
)
def test_the_target_in_another_form_is_excluded_unless_it_is_trusted_or_the_table_is_short(quick, form):
    frame, rng = loans(300)
    frame["fee"] = form(frame["y"], rng.random(300))
    found = quick(frame, selector="iv")
    assert (found.result["excluded_features"], found.result["suspects"]) == (["fee"], [])
    assert "the target in another form" in found.features.set_index("feature")["reason"]["fee"]
    assert (
        "fee" in quick(frame, selector="iv", dataset={"trusted": "fee"}, evaluation="none").selected_features
    )
    for run in (quick(frame[:90], evaluation="cv"), quick(frame, selector="iv", dataset={"keep": "fee"})):
        assert "fee" in run.selected_features and (run.verdict.outcome, run.result["suspects"]) == (
            "suspect",
            ["fee"],
        )


@pytest.mark.parametrize("formula", [lambda a, b, c: a + b - c, lambda a, b, c: a * b / c])
def test_the_terms_of_a_formula_are_suspects_and_a_rescaled_target_is_excluded(quick, formula):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 9, (400, 6)), columns=list("abcdef"))
    frame["y"] = formula(frame["a"], frame["b"], frame["c"])
    run = quick(frame.assign(cubed=frame["y"] ** 3), evaluation="none")
    assert (sorted(run.result["suspects"]), run.result["excluded_features"]) == (list("abc"), ["cubed"])
    assert "dataset.suspects=drop" in run.verdict.next_step


def test_a_mark_of_one_class_among_many_is_a_suspect(quick):
    frame, rng = loans(600)
    frame["y"] = rng.choice(["none", "slight", "severe", "fatal"], 600)
    frame["certificate"] = np.where(frame["y"] == "fatal", rng.choice(["x", "y"], 600), "not applicable")
    assert quick(frame, evaluation="none").result["suspects"] == ["certificate"]


@pytest.mark.parametrize("seed", range(5))
def test_strong_honest_columns_raise_no_alarm(quick, seed):
    assert quick(small_frame(1000, seed), selector="iv", evaluation="none").result["suspects"] == []


def test_a_table_without_a_strong_column_costs_no_fit(quick, monkeypatch):
    monkeypatch.setattr(Engine, "attempt", None)
    assert quick(loans()[0], selector="iv", evaluation="none").result["suspects"] == []


@pytest.mark.parametrize("has_id", [True, False])
def test_repeated_entities_are_found_and_kept_together(quick, has_id):
    customers, rng = loans(300)
    customers["customer"] = [f"C{number}" for number in range(300)]
    frame = customers.loc[rng.permutation(np.repeat(range(300), 8))].assign(amount=rng.normal(size=2400))
    keywords = {"selector": "relevance", "scorer": {"iterations": 100}}
    found = quick(frame if has_id else frame.drop(columns="customer"), **keywords)
    assert found.selected_features == ["a"] and found.result["evaluation"]["test"]["all"] < 0.8
    assert (
        found.result["excluded_features"] == ["customer"] * has_id
        and found.result["splits"][1]["groups"] == 60
    )
    known = quick(frame.drop(columns="customer"), dataset={"repeated_rows": "apart"}, **keywords)
    assert known.result["evaluation"]["test"]["all"] > 0.95


def test_a_category_that_merely_predicts_is_no_entity(quick):
    rng = np.random.default_rng(0)
    role = rng.integers(0, 100, 3000)
    frame = pd.DataFrame(
        {"role": role.astype(str), "title": [f"t{k}" for k in role], "n": rng.normal(size=3000)}
    )
    frame["y"] = rng.normal(0, 1.5, 100)[role] + rng.logistic(size=3000) > 0
    run = quick(frame.astype({"role": "category"}), selector="iv", evaluation="none")
    assert "groups" not in run.result["splits"][0] and run.selected_features == ["role", "title"]


def test_a_sweeps_targets_are_no_features_of_one_another(run):
    folder = run("-m", "dataset.target=y,colour", "selector=iv", "evaluation=none").folder
    for job, other in (("0", "colour"), ("1", "y")):
        assert f"drop:\n  - {other}" in (folder / job / "config.yaml").read_text("utf-8").replace("'", "")
        assert pd.read_csv(folder / job / "features.csv").set_index("feature")["status"][other] == "excluded"


def test_the_profile_sees_only_the_selections_rows(quick):
    run = quick(loans(500)[0].assign(n0=np.arange(500) ** 0.5))
    assert (
        run.tables["profile"].set_index("feature")["levels"]["n0"]
        == run.result["evaluation"]["selection_rows"]
        == 400
    )


@despite("may be a leak")
def test_a_covariate_that_gives_the_class_is_a_suspect_and_the_score_is_given_without_it(quick):
    frame, rng = loans(600)
    frame = frame.assign(fee=frame["y"] * rng.gamma(2, 50, 600))
    run = quick(frame, selector="iv", dataset={"covariates": ["n0", "fee"], "suspects": "drop"})
    assert (run.result["suspects"], run.verdict.outcome) == (["fee"], "suspect")
    assert (
        run.result["evaluation"]["without_suspects"] < 0.8
        and "from dataset.covariates" in run.verdict.next_step
    )


@pytest.mark.parametrize("has_later_rows", [False, True])
@despite("repeat 160 entities")
def test_customers_whom_only_a_text_names_are_kept_together(quick, has_later_rows):
    rng = np.random.default_rng(0)
    addresses = np.array([" ".join(f"w{word}" for word in rng.integers(0, 400, 4)) for _ in range(160)])
    customer = np.repeat(np.arange(160), 6)
    frame = pd.DataFrame({"a": rng.normal(size=960), "address": addresses[customer]})
    frame["y"] = frame["a"] + 2 * rng.normal(size=160)[customer] + rng.normal(size=960)
    dataset = {"text": ["address"]} | ({"test_path": frame[::6]} if has_later_rows else {})
    run = quick(frame.drop(frame.index[::6]), selector="relevance", dataset=dataset)
    assert run.selected_features == ["a"]
    assert run.result["splits"][0]["groups"] == (160 if has_later_rows else 128)


def test_the_report_says_that_the_audit_ran_and_what_it_cannot_see(quick):
    page = quick(loans(500)[0])._repr_html_()
    assert "looked at 400 rows and named no suspect" in page and "ordinary strong column passes" in page
    assert "leak audit" not in quick(loans(500)[0], None, selector="vif", evaluation="none")._repr_html_()


def test_an_easy_problem_whose_columns_all_tell_has_no_suspect():
    selector = {"name": "fixed", "features": "*"}
    run = cbsel.run(dataset="breast_cancer", selector=selector, evaluation="none", verbose=False)
    assert run.result["suspects"] == []
