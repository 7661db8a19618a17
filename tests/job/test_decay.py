"""`check --strict` as a gate."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import despite, target_shift

import cbsel
from cbsel.datasets.arguments import table_from_frame

KEYWORDS = {
    "selector": "iv",
    "scorer": {"iterations": 40, "depth": 3},
    "compute": {"n_jobs": 1},
    "verbose": False,
}


def month(seed, effect=1.0, shift=0.0, rows=3000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["a", "b", "n"])
    return frame.assign(
        y=(effect * (frame["a"] - 0.8 * frame["b"]) - 2 + shift + rng.logistic(size=rows) > 0) * 1
    )


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decay")
    month(0).to_csv(folder / "dev.csv", index=False)
    return cbsel.run(folder / "dev.csv", "y", evaluation="holdout", **KEYWORDS).save(folder / "dev")


@pytest.mark.parametrize(
    ("later", "decayed", "kept", "target"),
    [
        (month(1), False, [], False),
        (month(1).assign(n=lambda rows: rows["n"] + 3), False, [], False),
        (month(1).assign(a=np.nan), True, ["a"], False),
        (month(1).assign(y=lambda rows: 1 - rows["y"]), True, ["a", "b"], True),
        (month(1, effect=0.6, shift=0.25), True, [], False),
        (month(1, shift=2), None, [], True),
        (month(1).assign(b=lambda rows: rows["b"] * 1000), None, ["b"], False),
        (month(1).assign(b=lambda rows: rows["b"] * 1000).drop(columns="y"), None, ["b"], False),
    ],
    ids=["same", "dropped column", "emptied", "inverted", "weakened", "base rate", "unit", "unit, no target"],
)
def test_the_gate(cli, dev, later, decayed, kept, target):
    later.to_csv("later.csv", index=False)
    ran = cli("check", dev, "later.csv", "--strict")
    fails, drift = bool(decayed or kept or target), ran.result["drift"]
    assert (ran.status, drift["kept"], drift["target"]) == (fails, kept, target)
    assert bool(ran.result["check"]["failures"]) == fails == ("The check passed" not in ran.out)
    if decayed is not None:
        assert (ran.result["evaluation"]["verdict"]["outcome"] == "decayed") == decayed
    assert (drift["score_psi"] > 0.1) == (len(kept) == 1)
    page = (ran.folder / "report.html").read_text("utf-8")
    assert not fails or "Use the kept features" not in ran.out + page
    assert ("before and after" in page) == bool(drift["features"])


def test_check_tests_the_saved_model_and_is_no_gate_unless_asked(cli, dev):
    later = month(1, effect=0)
    later.to_csv("later.csv", index=False)
    ran = cli("check", dev, "later.csv")
    chance = cbsel.load_run(dev).predict(later)["prediction"]

    def loss(predicted):
        return -np.log(np.where(later["y"], predicted, 1 - predicted)).sum()

    skill = 1 - loss(chance) / loss(month(0)["y"].mean())
    assert ran.status == 0 and ran.result["evaluation"]["decay"]["later_skill"] == pytest.approx(skill)


@despite("Dropped 1,500 rows", "Left out 3,000 rows")
def test_a_second_table_is_judged_on_new_labelled_rows_and_drifts_in_all_new_ones():
    young = month(2, rows=1500).assign(a=lambda rows: rows["a"] + 2, y=np.nan)
    later = pd.concat([month(0), month(1, rows=1500), young])
    run = cbsel.run(month(0), "y", dataset={"test_path": later}, **KEYWORDS)
    assert run.result["evaluation"]["test"]["rows"] == 1500 and run.result["drift"]["kept"] == ["a"]
    assert not run.result["evaluation"]["test"]["optimistic"] and "below a constant's" in run.verdict.text


def test_columns_that_come_to_life_are_named():
    first, later = (
        month(0, rows=500).assign(promo=0, bureau=np.nan),
        month(1, rows=500).assign(promo=[0, 1] * 250, bureau=3),
    )
    with pytest.warns(
        cbsel.CbselWarning, match="Constant or empty in the first table, but not here: 'promo', 'bureau'"
    ):
        cbsel.run(first, "y", dataset={"test_path": later}, evaluation="none", **KEYWORDS)


@pytest.mark.parametrize(
    ("shift", "rows", "drifted"), [(0.3, 2000, True), (0.12, 20_000, False), (0.3, 30, False)]
)
def test_a_mean_has_drifted_if_the_change_is_sure_and_a_fifth_of_a_standard_deviation(shift, rows, drifted):
    y = np.random.default_rng(0).normal(size=2 * rows) + np.repeat([0, shift], rows)
    table = table_from_frame(pd.DataFrame({"x": y}), y)
    found = target_shift(*map(table.take, np.split(np.arange(2 * rows), 2)))
    assert (found.drifted, found.after) == (drifted, pytest.approx(y[rows:].mean()))


def test_rows_with_hardly_an_outcome_yet_are_checked_for_drift(cli, dev):
    young = month(1, rows=400)
    young.assign(y=young["y"].mask(young.index > 2), b=young["b"] + 3).to_csv("later.csv", index=False)
    ran = cli("check", dev, "later.csv", "--strict")
    assert (ran.status, ran.result["drift"]["kept"], ran.result["evaluation"]) == (1, ["b"], None)
    assert "With 3 labelled rows, it can give no verdict" in ran.err


def test_predict_names_a_column_that_has_been_emptied(dev):
    with pytest.warns(cbsel.CbselWarning, match="no value at all in 'a'"):
        cbsel.load_run(dev).predict(month(1, rows=50).assign(a=np.nan))


@pytest.mark.parametrize("scorer", ["default", "lightgbm", "linear"])
def test_the_gate_judges_the_saved_model_whatever_became_of_its_table(cli, scorer):
    month(0).to_csv("dev.csv", index=False)
    run = cbsel.run("dev.csv", "y", evaluation="holdout", **KEYWORDS | {"scorer": scorer})
    later = month(1, effect=-1)
    later.to_csv("later.csv", index=False)
    month(2, effect=-1).to_csv("dev.csv", index=False)
    run.save("run")
    for _ in range(2):
        ran = cli("check", "run", "later.csv", "--strict")
        score = roc_auc_score(later["y"], run.predict(later)["prediction"])
        assert ran.status == 1 and ran.result["evaluation"]["test"]["selected"] == pytest.approx(score)
        assert (
            ran.out.startswith("The check failed: the model has decayed")
            and "worse than a constant" in ran.out
        )
        Path("dev.csv").unlink(missing_ok=True)
    assert cli("replay", ran.folder, "--strict").status == 0


def test_a_run_without_a_summary_of_its_rows_needs_its_table_unchanged(cli, dev):
    shutil.copytree(dev, "older")
    Path("older/reference.json").unlink()
    month(1).to_csv("later.csv", index=False)
    checks = [cli("check", folder, "later.csv", "--strict") for folder in ("older", dev)]
    assert checks[0].status == 0 and checks[0].result["drift"] == checks[1].result["drift"]
    refused = cli("check", "older", "later.csv", "--data", "later.csv")
    assert refused.status == 2 and "That table has changed" in refused.err


def test_the_terms_of_the_gate_are_the_teams_own_and_are_recorded(cli):
    def many(seed, shift):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(shift, size=(3000, 10))).add_prefix("x")
        return frame.assign(y=frame.sum(axis=1) + 3 * rng.normal(size=3000))

    keys = KEYWORDS | {"selector": {"name": "fixed", "features": "*"}, "scorer": "linear"}
    cbsel.run(many(0, 0), "y", evaluation="holdout", **keys).save("run")
    many(1, 0.2).drop(columns="y").to_csv("all.csv", index=False)
    many(1, 0).assign(x0=lambda rows: rows["x0"] + 0.6).drop(columns="y").to_csv("one.csv", index=False)
    ran = cli("check", "run", "all.csv", "--strict")
    assert (ran.status, ran.result["drift"]["kept"]) == (1, []) and "the scores have shifted" in ran.out
    assert ran.result["drift"]["score_psi"] == pytest.approx(0.2**2 * 10, abs=0.08)
    assert cli("check", "run", "all.csv", "--strict", "--max-psi", "0.6").status == 0
    assert cli("check", "run", "one.csv", "--strict").status == 1
    ran = cli("check", "run", "one.csv", "--strict", "--ignore", "x0", "--max-psi", "0.2")
    assert (ran.status, ran.result["drift"]["kept"]) == (0, ["x0"])
    assert (ran.result["check"]["ignored"], ran.result["check"]["max_psi"]) == (["x0"], 0.2)
    assert "no column 'x00' to ignore" in cli("check", "run", "one.csv", "--ignore", "x00").err


def test_the_folder_knows_its_rows_and_holds_none_of_their_values(cli):
    frame = month(0, rows=500).assign(a=lambda rows: rows["a"] + np.random.default_rng(0).random(500) / 1e3)
    text = (cbsel.run(frame, "y", evaluation="holdout", **KEYWORDS).save("run") / "reference.json").read_text(
        "utf-8"
    )
    assert not any(f"{value:.9f}"[:-1] in text for value in frame["a"])
    pd.concat([frame, month(1, rows=300)]).to_csv("later.csv", index=False)
    assert cli("check", "run", "later.csv").result["evaluation"]["test"]["rows"] == 300
