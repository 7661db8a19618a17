"""`selector.current`: the list in use changes only for cause."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support import SMALL_MODELS, despite, small_frame

import cbsel

pytestmark = despite("only the others test")


def quarter(seed, rows=900, **effects):
    """`twin` is as good as `a`, and `c` matters only if it is given an effect."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)).round(3), columns=["a", "b", "c", "n0", "n1"])
    frame["twin"] = (frame["a"] + 0.05 * rng.normal(size=rows)).round(3)
    signal = sum(frame[name] * effect for name, effect in ({"a": 1, "b": 0.7} | effects).items())
    return frame.assign(y=signal + 1.1 * rng.normal(size=rows))


def revised(frame, current, dataset=None, evaluation=None, **selector):
    keys = {"selector": {"current": current, **selector}, "dataset": dataset, "evaluation": evaluation}
    return cbsel.run(frame, "y", **keys, **SMALL_MODELS)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    keys = {"selector": {"name": "fixed", "features": ["b", "twin"]}, "evaluation": "holdout"}
    return cbsel.run(quarter(0), "y", **keys, **SMALL_MODELS).save(tmp_path_factory.mktemp("first"))


@pytest.mark.parametrize("current", [["a", "b"], ["b", "twin"], ["a", "b", "n0"]])
def test_a_list_that_is_as_good_as_a_fresh_one_stays_and_gets_the_verdict(current):
    run = revised(quarter(1), current)
    assert run.selected_features == current and run.result["changes"] == {"added": [], "removed": []}
    test = run.result["evaluation"]["test"]
    assert set(test["fold_sizes"]) == {len(current)} and run.verdict.outcome in ("as_good", "better")
    assert run.tables["curve"].query("chosen")["skill_kept"].item() == pytest.approx(test["skill_kept"])


@pytest.mark.parametrize("evaluation", ["auto", "holdout", "none"])
def test_a_column_that_surely_helps_is_the_only_change_and_has_its_gain(first, evaluation):
    run = revised(quarter(1, c=0.8), first, evaluation=evaluation)
    assert run.result["changes"] == {"added": ["c"], "removed": []}
    (change,) = run.tables["changes"].itertuples()
    assert change.gain == pytest.approx(0.64 / 2.13, abs=0.1) and f"gains {change.gain:.1%}" in change.reason


@despite("Excluded")
@pytest.mark.parametrize(
    ("change", "dataset", "reason"),
    [
        (lambda frame: frame.drop(columns="twin"), None, "not among this table's"),
        (lambda frame: frame, {"drop": ["twin"]}, "It is excluded"),
        (lambda frame: frame.assign(twin=1), None, "It is excluded. Constant"),
    ],
)
def test_a_column_that_cannot_stay_leaves_and_its_stand_in_joins(first, change, dataset, reason):
    run = revised(change(quarter(1)), first, dataset)
    assert run.result["changes"] == {"added": ["a"], "removed": ["twin"]}
    assert reason in run.tables["changes"].set_index("feature").at["twin", "reason"]


def test_under_a_cap_the_weakest_column_makes_room():
    assert revised(quarter(1), ["a", "b", "n0"], max_features=2).result["changes"] == {
        "added": [],
        "removed": ["n0"],
    }
    run = revised(quarter(1, c=1.3), ["b", "twin"], max_features=2)
    assert run.result["changes"] == {"added": ["c"], "removed": ["b"]}
    assert "to make room for 'c'" in run.features.set_index("feature").at["b", "reason"]


def test_blocks_kept_columns_covariates_and_classes_meet_a_current_list():
    frame = quarter(1, c=1).assign(y=lambda rows: pd.qcut(rows["y"], 3, labels=list("xyz")))
    run = revised(frame, ["n0"], {"blocks": {"pair": ["c", "n1"]}, "keep": ["b"], "covariates": ["a"]})
    assert run.selected_features == ["b", "c", "n0", "n1"]


@pytest.mark.parametrize("lacks", [[], ["n0"]])
def test_rows_that_chose_the_current_list_do_not_test(first, lacks):
    both = pd.concat([quarter(1, rows=600), quarter(0)]).drop(columns=lacks)
    assert revised(both, first).result["evaluation"]["test"]["rows"] == 600


def test_the_same_rows_give_no_verdict(first):
    verdict = revised(quarter(0), first).result["evaluation"]["verdict"]
    assert (verdict["outcome"], verdict["cause"]) == ("unclear", "no_new_rows")


@pytest.mark.parametrize(
    ("current", "message"), [("nowhere", "is no folder"), (["x", "z"], "none of the columns")]
)
def test_a_current_list_that_cannot_be_meant_is_refused(current, message):
    with pytest.raises(cbsel.InputError, match=message):
        revised(quarter(1, rows=60), current)


def test_a_quarter_on_the_command_line(cli, run, first, tmp_path):
    shutil.copytree(first, "q 1")
    quarter(1, c=0.8).rename(columns={"c": "crédit (2)"}).to_csv("data.csv", index=False)
    by_folder = run("selector.current=q 1", "evaluation=auto")
    by_names = run("selector.current=[b,twin,crédit (2)]", "evaluation=auto")
    assert "The current list gains 'crédit (2)'." in by_folder.out and "stays as it is" in by_names.out
    assert "current: q 1" in (by_folder.folder / "config.yaml").read_text("utf-8")
    assert cli("replay", by_folder.folder, "--strict").status == 0
    assert "the list gains 'crédit (2)'" in cli("compare", "q 1", by_folder.folder).out
    assert "the list loses 'crédit (2)'" in cli("compare", by_folder.folder, "q 1").out
    assert "inside the input" in run("selector.current=q 1", "hydra.run.dir=q 1", status=2).err


def test_what_the_current_run_left_out_stays_out_unless_it_is_trusted(tmp_path):
    options = {"evaluation": "none", **SMALL_MODELS}
    first = cbsel.run(
        small_frame(), "y", selector="iv", dataset={"drop": ["tw*"], "protected": ["strong"]}, **options
    )
    selector, later = {"current": first.save(tmp_path)}, small_frame(400, seed=1)
    with pytest.warns(cbsel.CbselWarning, match="Dropped 'twin', 'strong', as the current run did"):
        assert cbsel.run(later, "y", selector=selector, **options).result["changes"]["added"] == []
    with pytest.warns(cbsel.CbselWarning, match="Dropped 'strong', as"):
        trusting = cbsel.run(later, "y", selector=selector, dataset={"trusted": ["twin"]}, **options)
    assert trusting.result["changes"]["added"] == ["twin"]
