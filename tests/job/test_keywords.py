"""`cbsel.run` is the command line's job."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import despite, small_frame

import cbsel
from cbsel.selectors.registry import built_in_selectors

pytestmark = despite("holdout is too small")

TINY = ("catboost.iterations=5", "scorer.iterations=5", "scorer.depth=2", "evaluation.folds=2")
FEW_FITS = {
    "boruta": {"max_iter": 8},
    "null_importance": {"n_permutations": 8, "n_actual": 2, "max_rounds": 1},
    "permutation": {"cv_folds": 3},
    "vif": {"model": "linear"},
    "boruta_vif": {"boruta": {"max_iter": 8}, "vif": {"model": "linear"}},
    "chain": {"steps": ["rfe", "vif"], "vif": {"model": "linear"}},
    "fixed": {"features": ["strong", "kind"]},
    "smallest": {"cv_folds": 2},
    "stability": {"base": "rfe", "n_subsamples": 3},
}
OUTCOME = ("selected_features", "tentative_features", "excluded_features", "evaluation", "tuning", "selector")


def overrides(prefix, settings):
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from overrides(f"{prefix}.{key}", value)
        else:
            yield f"{prefix}.{key}={value}"


def outcome(result):
    return {key: result[key] for key in (*OUTCOME, "warnings")}


@pytest.mark.parametrize("name", [kind.name for kind in built_in_selectors()])
@despite(
    "Boruta can decide nothing",
    "No VIF for",
    "The rows cannot tell",
    "no feature can pass alone",
    "only the start of a grid",
    "too few rows for Boruta",
)
def test_a_frame_gives_the_command_lines_result_and_writes_nothing(quick, run, tmp_path, name):
    frame, settings = small_frame(100), FEW_FITS.get(name, {})
    tune = {"name": "grid", "n_trials": 2}
    if name == "fixed":
        with pytest.raises(cbsel.InputError, match="no search space"):
            quick(frame, selector={"name": name, **settings}, tune=tune)
        tune = {"name": "none"}
    frame.to_csv("data.csv", index=False)
    roles = {"time": "noise"} if name == "drift" else {}
    found = quick(frame, selector={"name": name, **settings}, tune=tune, dataset=roles)
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]
    trials = ["tune.n_trials=2"] if "n_trials" in tune else []
    keys = [*overrides("selector", settings), *overrides("dataset", roles)]
    ran = run(*TINY, f"selector={name}", *keys, f"tune={tune['name']}", *trials)
    assert outcome(found.result) == outcome(ran.result)
    assert found.verdict.text in ran.out and found.selected_features == ran.result["selected_features"]


def test_polars_and_a_path_give_what_pandas_gives(quick):
    frame = small_frame(100).assign(count=pd.array([None, *np.arange(99) % 7], "Int64"))
    frame["colour"] = frame["colour"].astype("category")
    frame.to_parquet("data.parquet")
    expected = outcome(quick(frame).result)
    for data in (pl.from_pandas(frame), pl.scan_parquet("data.parquet"), Path("data.parquet")):
        assert outcome(quick(data).result) == expected


def test_a_frame_is_screened_and_its_warnings_obey_the_callers_filters(quick):
    frame = small_frame(100).assign(code=[f"A{n}" for n in range(100)], leak=lambda f: f["y"] == "yes")
    with pytest.warns(cbsel.CbselWarning, match="leak") as caught:
        found = quick(frame)
    assert [str(warning.message) for warning in caught] == found.result["warnings"]
    assert "code" in found.result["excluded_features"]
    with warnings.catch_warnings(action="error", category=cbsel.CbselWarning), pytest.raises(Warning):
        quick(frame)


def test_progress_can_be_silenced_and_a_cache_asked_for(quick, capsys):
    compute = {"n_jobs": 1, "cache_dir": Path("fits")}
    quick(small_frame(100), compute=compute, verbose=True)
    assert "DataFrame: 100 rows" in capsys.readouterr().err
    assert quick(small_frame(100), compute=compute).result["fits"]["selector"]["run"] == 0
    assert capsys.readouterr() == ("", "")


@despite("No VIF for")
def test_a_selector_object_becomes_its_config(quick):
    frame = small_frame(100)
    steps = [cbsel.CatBoostRFE(np.int64(3)), cbsel.CatBoostVIF(model="linear")]
    chain = cbsel.Chain(steps, keep=["noise"], random_state=7, catboost_params={"depth": 2})
    found = quick(frame, selector=chain)
    config = found.config
    assert (config["seed"], config["dataset"]["keep"], config["catboost"]["depth"]) == (7, ["noise"], 2)
    assert config["selector"]["rfe"]["n_features_to_select"] == 3 and not hasattr(chain, "result_")
    assert outcome(cbsel.run(frame, **config, verbose=False).result) == outcome(found.result)


@dataclass
class First(cbsel.Selector):
    count: int = 1

    def select(self, table, engine):
        status = np.where(np.arange(len(table.features)) < self.count, "selected", "rejected")
        return cbsel.SelectionResult.from_columns(table, {"status": status, "reason": "By its place."})


def test_a_selector_of_ones_own_runs_and_saves_but_does_not_replay(quick, cli):
    small_frame(100).to_csv("data.csv", index=False)
    quick("data.csv", selector=First(2)).save("out")
    assert cbsel.load_run("out").selected_features == ["kind", "colour"]
    assert "First(count=2)" in cli("replay", "out").err


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"evaluation": "nestd"}, "Did you mean 'nested'"),
        ({"dataset": {"grop": "kind"}}, "Did you mean 'group'"),
        ({"dataset": {"target": "kind"}}, "given twice"),
        ({"target": np.zeros(7)}, "y has length 7"),
        ({"data": {"y": [0, 1]}}, "pandas or Polars frame"),
        ({"selector": cbsel.CatBoostRFE}, "takes an option's name"),
        ({"selector": cbsel.CatBoostRFE(keep=[0])}, "names and not positions"),
        ({"compute": {"dry_run": True}}, "for the command line"),
    ],
)
def test_a_mistake_names_its_remedy(quick, keywords, message):
    with pytest.raises(cbsel.InputError, match=message):
        quick(**{"data": small_frame(100)} | keywords)


@despite("too few rows for Boruta")
def test_stability_as_an_object_holds_boruta_by_default(quick):
    found = quick(small_frame(60), selector=cbsel.StabilitySelection(n_subsamples=2), evaluation="none")
    assert found.config["selector"]["base"] == "boruta"
