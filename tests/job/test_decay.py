"""`check --strict` as a gate."""

import numpy as np
import pandas as pd
import pytest
from support import despite

import cbsel
from cbsel.datasets.arguments import table_from_frame
from cbsel.drift.features import Pair
from cbsel.drift.outcomes import target_shift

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
    found = target_shift(Pair.of(*map(table.take, np.split(np.arange(2 * rows), 2))))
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
