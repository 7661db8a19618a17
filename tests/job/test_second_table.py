import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error
from support import despite, small_frame

import cbsel
from cbsel import InputError


@pytest.fixture
def later():
    return small_frame(200, seed=1)


@pytest.fixture
def first(quick):
    found = quick(small_frame(), selector="relevance")
    assert found.selected_features == ["strong", "twin", "kind"]
    return found


def warned(run, text):
    return any(text in warning for warning in run.result["warnings"])


def test_order_format_and_extra_columns_do_not_change_the_verdict(quick, first, later):
    later.iloc[:, ::-1].assign(extra=1).to_csv("later.csv", sep=";", decimal=",", index=False)
    selected = quick(small_frame(), selector="relevance", dataset={"test_path": "later.csv"})
    checked = first.check(later, verbose=False)
    test = selected.result["evaluation"]["test"]
    assert selected.result["evaluation"]["selection_rows"] == 240 and test["rows"] == 200
    assert test["selected"] == checked.result["evaluation"]["test"]["selected"] > 0.85
    assert test["intervals"]["selected"][0] < test["selected"] < test["intervals"]["selected"][1]
    assert selected.result["splits"][1]["classes"] == later["y"].value_counts()[["no", "yes"]].tolist()
    assert not selected.tables["drift"]["drifted"].any() and not selected.result["warnings"]
    pd.testing.assert_frame_equal(selected.tables["drift"], checked.tables["drift"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="twin"), "'twin' is not there"),
        (lambda frame: frame.assign(twin="high"), "'twin' holds 'high'"),
        (lambda frame: frame.assign(twin=pd.Timestamp("2020-01-01")), "'twin' holds '2020"),
        (lambda frame: frame.assign(y=frame["y"].replace("no", "maybe")), "'y' holds 'maybe'"),
        (lambda frame: frame.head(2), "2 rows"),
    ],
)
def test_a_needed_column_that_cannot_be_used_is_named(first, later, change, message):
    with pytest.raises(InputError, match=message):
        first.check(change(later), verbose=False)


@despite("Left out of the drift table", "has none of the first table")
def test_a_check_does_without_the_target_and_the_dropped_columns(first, later):
    checked = first.check(
        later.drop(columns=["y", "colour"]).assign(noise="?!", twin=None, kind=1), verbose=False
    )
    assert checked.result["evaluation"] is None and checked.selected_features == first.selected_features
    assert checked.result["excluded_features"] == ["noise", "colour"] and warned(
        checked, "'kind' has none of"
    )
    drift = checked.tables["drift"].set_index("feature")
    assert drift["drifted"].to_dict() == {"strong": False, "twin": True, "kind": True}
    assert (drift.loc["twin", "missing_change"], drift.loc["kind", "unseen"]) == (1, 1)


@despite("Left out of the drift table")
def test_a_table_of_only_the_kept_columns_gets_scores_and_no_comparison(first, later):
    checked = first.check(later.drop(columns=["noise", "colour"]), verbose=False)
    assert checked.verdict.outcome == "not_tested" and checked.result["evaluation"]["test"]["selected"] > 0.85


@despite("with the first table")
def test_rows_that_steered_the_selection_are_labelled(quick, later):
    later.assign(noise=later["noise"] + 3).to_csv("later.csv", index=False)
    chain = {"name": "chain", "steps": ["drift", "rfe"]}
    steered = quick(small_frame(), selector=chain, dataset={"test_path": "later.csv"})
    assert "shifted" in steered.features.set_index("feature").loc["noise", "reason"]
    for run in (steered, steered.check("later.csv", verbose=False)):
        assert run.result["evaluation"]["test"]["optimistic"] and "Optimistic" in run.verdict.text
    assert "Optimistic" not in steered.check(later, verbose=False).verdict.text


@despite("may be a leak", "with the first table")
def test_roles_and_kept_dates_reach_the_second_table(quick):
    frame = small_frame(400).assign(y=lambda rows: rows["strong"] * 2, w=np.arange(400) % 3 + 1)
    frame["day"] = pd.date_range("2020-01-01", periods=400).strftime("%Y-%m-%d")
    frame["shop"] = np.arange(400) // 9
    early, late = frame[:300], frame[300:]
    late.to_parquet("later.parquet")
    roles = {"weight": "w", "time": "day", "group": "shop", "keep": ["day"], "test_path": "later.parquet"}
    roles["trusted"] = ["strong", "twin"]
    found = quick(early, dataset=roles, analysis="oof")
    constant = np.full(100, np.average(early["y"], weights=early["w"]))
    error = mean_squared_error(late["y"], constant, sample_weight=late["w"]) ** 0.5
    assert found.result["evaluation"]["test"]["constant"] == pytest.approx(error)
    assert found.result["splits"][1]["period"] == ["2020-10-27", "2021-02-03"] and warned(
        found, "shares 1 group"
    )
    assert found.tables["oof"]["fold"].tail(100).eq(0).all() and "drift_over_time" in found.tables
    assert found.tables["drift"].query("shifted")["feature"].tolist() == ["day"]
    with pytest.raises(InputError, match="The weight 'w' is not a column"):
        found.check(late.drop(columns="w"), verbose=False)


@despite("own table has changed")
def test_a_stored_run_needs_its_frame_only_to_compare_with_all_features(first, later):
    with_table = first.check(later, verbose=False).result["evaluation"]["test"]
    for stored in (cbsel.load_run(first.save("first")), pickle.loads(pickle.dumps(first))):
        test = stored.check(later, verbose=False).result["evaluation"]["test"]
        assert (test["selected"], test["all"]) == (with_table["selected"], None)
    assert stored.check(later, data=small_frame(), verbose=False).result["evaluation"]["test"] == with_table
    checked = stored.check(later, data=small_frame(250), verbose=False)
    assert warned(checked, "own table has changed") and json.dumps(checked.result)
    assert checked.result["evaluation"]["test"] == test


def test_protected_columns_are_no_features_and_their_stand_ins_are_named(quick):
    frame = small_frame(300).rename(columns={"twin": "p_age", "colour": "p_sex"})
    found = quick(frame, selector="relevance", dataset={"protected": ["p_*"]}, catboost={"iterations": 40})
    assert found.result["excluded_features"] == ["p_age", "p_sex"]
    explained = found.tables["protected"].set_index("protected_feature")["explained"]
    assert explained["p_age"] > 0.7 and explained["p_sex"] < 0.05
    stand_ins = found.tables["protected_stand_ins"].query("stands_in")
    assert stand_ins[["protected_feature", "feature"]].to_numpy().tolist() == [["p_age", "strong"]]
    assert "Protected columns" in found._repr_html_()
    with pytest.raises(InputError, match=r"dataset\.protected and dataset\.keep"):
        quick(frame, dataset={"protected": ["p_*"], "keep": ["p_age"]})
