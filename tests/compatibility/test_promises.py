"""The public names stay, and what each release stored opens whole.

Each folder here is named after the commit that wrote it. Each format has two, of which the second added to it.
"""

import contextlib
import json
import re
import runpy
import shutil
import sqlite3
from pathlib import Path

import optuna
import pandas as pd
import pytest
import yaml
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.metrics import roc_auc_score
from support import QUICK

import cbsel
from cbsel.records.migrations import FORMAT_VERSION, migrated_config
from cbsel.records.project import with_relative_paths

HERE = Path(__file__).parent
FORMAT_1 = ["dc854c9", "4076d84"]
FORMAT_2 = ["7b6a526", "4336dfd"]
# The command that left each studies.sql, with two trials.
STUDY = ["dataset.path=table.csv", "dataset.target=y", "selector=boruta_vif", "selector.vif.model=linear"]
STUDY += ["selector.boruta.max_iter=10", "catboost.iterations=10", "scorer.iterations=10", "tune=tpe"]
STUDY += ["tune.storage=sqlite:///s.db", "compute.n_jobs=1"]


def unpack(release):
    shutil.copytree(HERE / release, ".", dirs_exist_ok=True)
    return json.loads(Path("run/result.json").read_bytes())


only_format_1 = pytest.mark.parametrize("saved", FORMAT_1, indirect=True)
only_format_2 = pytest.mark.parametrize("saved", FORMAT_2, indirect=True)


@pytest.fixture(params=[*FORMAT_1, *FORMAT_2])
def saved(cli, request):
    """The release's files in the current folder, and its run's result as it was written."""
    return unpack(request.param)


def holds(now, then):
    """Whether every value that was stored is still there."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_the_public_surface_is_the_recorded_one():
    now = set(runpy.run_path(str(HERE / "surface.py"))["surface"]())
    recorded = set(json.loads((HERE / "surface.json").read_bytes()))
    assert recorded - now == set(), "These were released. To change one, give the step in CHANGELOG.md."
    assert now - recorded == set(), "If these are meant to be public, run surface.py."


def test_a_run_loads_whole_and_can_be_saved_again(saved):
    run, table = cbsel.load_run("run"), pd.read_csv("table.csv")
    saved["provenance"].pop("corrections", None)
    assert holds(run.result, saved | {"format_version": FORMAT_VERSION})
    stored = migrated_config(yaml.safe_load(Path("run/config.yaml").read_bytes())).config
    assert holds(with_relative_paths(run.config), stored)
    assert list(run.tables) == saved["tables"] and len(run.features) == 5
    assert run.verdict.text == saved["evaluation"]["verdict"]["text"] and "<svg" in run._repr_html_()
    assert list(run.transform(table)) == [*run.selected_features, "y"]
    assert run.estimator().fit(table, table["y"]).score(table, table["y"]) > 0.7
    run.save("again")
    again = cbsel.load_run(run.save("again"))
    assert again.result == run.result and again.transform(table).equals(run.transform(table))
    study = optuna.load_study(study_name=None, storage=JournalStorage(JournalFileBackend("again/study.log")))
    assert len(study.trials) == saved["tuning"]["trials"]


@only_format_1
def test_apply_relearns_the_schema_and_does_without_the_table(cli, saved):
    table = pd.read_csv("table.csv")
    table.assign(kind=table["kind"].str.upper()).to_csv("new.csv", index=False)
    assert (
        "'kind' has none of the first table's levels" in cli("apply", "run", "new.csv", "-o", "out.csv").err
    )
    Path("table.csv").unlink()
    assert cli("apply", "run", "new.csv", "-o", "out.csv").status == 0
    assert list(pd.read_csv("out.csv")) == [*saved["selected_features"], "y"]
    table.assign(strong="high", twin="high").to_csv("new.csv", index=False)
    assert "holds 'high'" in cli("apply", "run", "new.csv", "-o", "out.csv").err


def test_a_run_is_checked_explained_and_compared(cli, saved):
    pd.read_csv("table.csv")[saved["selected_features"]].to_csv("new.csv", index=False)
    checked = cli("check", "run", "new.csv")
    assert checked.result["selected_features"] == saved["selected_features"]
    assert not checked.csv("tables/drift.csv")["drifted"].any() and "has changed" not in checked.err
    assert "kind was kept" in cli("explain", "run", "kind").out
    assert cli("compare", "run", "sweep", "-o", "board").status == 0
    board = pd.read_csv("board/leaderboard.csv").set_index("job")
    assert len(board) == 3 and board.loc["run", "search_score"] == pytest.approx(
        saved["tuning"]["best_score"]
    )


def test_a_replay_runs_todays_code_and_lists_what_differs(cli, saved):
    ran = cli("replay", "run")
    assert ran.result["dataset"]["digest"] == saved["dataset"]["digest"] and saved.keys() <= ran.result.keys()
    then = saved["provenance"]["versions"]["cbsel"]
    if then != cbsel.__version__:
        assert f"cbsel {then} to {cbsel.__version__}" in ran.out and "CHANGELOG.md" in ran.out
    for name in set(saved["selected_features"]) ^ set(ran.result["selected_features"]):
        assert repr(name) in ran.out.partition("The result differs:")[2]
    assert ran.result["evaluation"]["cv"]["all"] == pytest.approx(saved["evaluation"]["cv"]["all"], abs=0.05)


def test_a_sweep_opens_replays_and_is_moved_aside_whole(cli, saved):
    assert "kind was kept by 2 of 2" in cli("explain", "sweep", "kind").out
    assert cli("apply", "sweep/1", "table.csv", "-o", "out.csv").status == 0
    shutil.rmtree("sweep/0")
    assert "Replayed 1 job" in cli("replay", "sweep").out
    files = {path.relative_to("sweep") for path in Path("sweep").rglob("*.*")}
    words = ["dataset.path=table.csv", "dataset.target=y", "selector=relevance", "evaluation=none", *QUICK]
    assert cli("-m", *words, "hydra.sweep.dir=sweep").status == 0
    (aside,) = Path("sweep/earlier-runs").iterdir()
    assert {path.relative_to(aside) for path in aside.rglob("*.*")} == files


def test_a_check_replays_with_the_flags_that_it_had(cli):
    unpack("4076d84")
    assert cbsel.load_run("check").config["dataset"]["test"] == {"separator": ","}
    assert cli("replay", "check").result["check"]["features"] == ["twin", "kind", "colour"]


def test_a_saved_config_runs_under_hydras_flags(cli, saved):
    words = ["tune.method=none", "tune.space=null", "tune.n_trials=null", "analysis=[]", "hydra.run.dir=out"]
    ran = cli("--config-path", Path("run").absolute(), *words, *QUICK)
    assert ran.status == 0, ran.err
    had_removed_keys = "stumps" in Path("run/config.yaml").read_text("utf-8")
    assert ("'selector.boruta.stumps'" in ran.err) == had_removed_keys
    assert "stumps" not in Path("out/config.yaml").read_text("utf-8")


@pytest.mark.parametrize(
    "held",
    [
        "dataset: {lean_encoding: false}\ntune: {repeat_points: true}\nselector: {stumps: false, stop_early: false}",
        "defaults: [{override /selector: boruta_vif}]\nselector: {compare_twins: false, boruta: {stumps: false}}",
        "tune: {method: grid, space: {stumps: [true, false], alpha: [0.1]}}",
        "hydra: {mode: MULTIRUN, sweeper: {params: {selector.stumps: 'true,false', seed: '1'}}}",
    ],
)
def test_an_experiment_file_with_removed_keys_runs_with_a_note(run, held):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/old.yaml").write_text(f"# @package _global_\n{held}\n", encoding="utf-8")
    ran = run("--config-dir", "mine", "+experiment=old", "evaluation.method=none", "evaluation.folds=2")
    assert "stumps'" in ran.err and "CHANGELOG.md" in ran.err


@pytest.mark.parametrize(
    "words",
    [
        "selector.stumps=false",
        "selector.stop_early=true",
        "dataset.lean_encoding=false",
        "+tune.repeat_points=true",
        "selector=null_importance selector.with_found=false",
        "selector=chain selector.compare_twins=false",
    ],
)
def test_a_removed_key_that_is_typed_is_refused(run, words):
    ran = run(*words.split(), status=2)
    assert words.split()[-1].partition("=")[0].rpartition(".")[2] in ran.err


def test_python_refuses_a_removed_key_too():
    with pytest.raises(cbsel.InputError, match=r"Unknown key selector\.stumps"):
        cbsel.run(dataset="demo", selector={"stumps": False})


def test_a_plugins_setting_of_the_same_name_is_left_alone():
    config = {"selector": {"name": "mine", "stop_early": True}}
    assert migrated_config(config).config == config


@pytest.mark.parametrize("name", [None, "given"])
@only_format_1
def test_an_older_study_stays_readable_and_the_command_says_that_it_starts_another(cli, saved, name):
    with contextlib.closing(sqlite3.connect("s.db")) as database:
        database.executescript(Path("studies.sql").read_text("utf-8"))
        if name:
            database.executescript(f"update studies set study_name = '{name}'")
    (older,) = optuna.get_all_study_names("sqlite:///s.db")
    words = [*STUDY, "evaluation.method=none", "evaluation.folds=2", f"tune.study_name={name or 'null'}"]
    ran = cli(*words, "tune.n_trials=1")
    assert f"{older!r} from an earlier release" in ran.err and "cannot be extended" in ran.err
    assert cli(*words, "tune.n_trials=3").status == 0
    trials = {study.study_name: study.n_trials for study in optuna.get_all_study_summaries("sqlite:///s.db")}
    assert trials.pop(older) == 2 and list(trials.values()) == [3]


def test_a_study_keeps_its_settings_as_json_and_names_the_one_that_differs(cli):
    unpack("4076d84")
    words = [*STUDY, "evaluation.method=none", "tune.n_trials=1", "tune.study_name=mine"]
    cli(*words)
    stored = optuna.load_study(study_name="mine", storage="sqlite:///s.db").user_attrs["cbsel"]
    assert stored["format_version"] == FORMAT_VERSION and stored["settings"]["catboost"]["iterations"] == 10
    assert "settings ('catboost.depth')" in cli(*words, "catboost.depth=2").err


@pytest.mark.parametrize("verb", ["compare run", "replay run", "apply run table.csv -o out.csv"])
def test_a_newer_format_gets_a_clear_message(cli, verb):
    newer = unpack("4076d84") | {"format_version": 99}
    Path("run/result.json").write_text(json.dumps(newer), encoding="utf-8")
    ran = cli(*verb.split())
    assert ran.status == 2 and "Upgrade cbsel" in ran.err


@only_format_1
def test_an_older_run_predicts_from_its_table(cli, saved):
    assert cli("predict", "run", "table.csv", "-o", "scores.csv").err == ""
    table = pd.read_csv("table.csv")
    expected = cbsel.load_run("run").estimator().fit(table, table["y"]).predict_proba(table)[:, 1]
    assert pd.read_csv("scores.csv")["prediction"].tolist() == pytest.approx(expected.tolist())


@only_format_2
def test_a_saved_model_scores_rows_without_its_table(cli, saved):
    Path("table.csv").unlink()
    assert cli("predict", "run", "later.csv", "-o", "scores.csv").err == ""
    scores, later = pd.read_csv("scores.csv")["prediction"], pd.read_csv("later.csv")
    stored = cbsel.load_run("run").result["evaluation"]["test"]["selected"]
    assert roc_auc_score(later["y"] == "yes", scores) == pytest.approx(stored)


@pytest.mark.parametrize("name", ["run", "check", "sweep/0", "survival", "exposure"])
@only_format_2
def test_every_stored_key_survives_loading_and_saving(cli, saved, name):
    run = cbsel.load_run(name)
    again = run.save("again")
    for path in [Path(name, "features.csv"), *Path(name).glob("tables/*.csv")]:
        stored = pd.read_csv(path)
        pd.testing.assert_frame_equal(pd.read_csv(again / path.relative_to(name))[list(stored)], stored)
    lost = []
    for file in ("result.json", "schema.json", "model/recipe.json"):
        now, then = (json.loads(Path(folder, file).read_bytes()) for folder in (again, name))
        then |= {"format_version": FORMAT_VERSION} if file == "result.json" else {}
        lost += [(file, key) for key, value in then.items() if not holds(now, {key: value})]
    assert lost == []


@pytest.mark.parametrize("name", ["survival", "exposure"])
@only_format_2
def test_a_model_with_roles_dates_and_text_predicts_what_it_did(cli, saved, name):
    Path("patients.csv").unlink()
    stored = pd.read_csv(f"{name}.csv")["prediction"].tolist()
    for folder in (name, cbsel.load_run(name).save("again")):
        assert cli("predict", folder, "new_patients.csv", "-o", "scores.csv").status == 0
        assert pd.read_csv("scores.csv")["prediction"].tolist() == pytest.approx(stored, rel=1e-9)


@pytest.mark.parametrize("name", ["survival", "exposure"])
def test_such_a_run_is_checked_beside_its_table_unless_that_has_changed(cli, name):
    unpack("7b6a526")
    assert cli("check", name, "new_patients.csv").result["drift"]["score_psi"] is not None
    pd.read_csv("patients.csv")[1:].to_csv("patients.csv", index=False)
    assert "That table has changed" in cli("check", name, "new_patients.csv").err


@only_format_2
def test_a_sweep_gives_the_answer_that_it_stored(cli, saved):
    stored, methods = pd.read_csv("sweep/methods.csv"), cbsel.load_sweep("sweep").methods
    assert methods["skill_kept"].tolist() == pytest.approx(stored["skill_kept"].tolist())
    assert methods["surely_worse"].tolist() == stored["surely_worse"].tolist()


@only_format_2
def test_a_study_goes_on(cli, saved):
    with contextlib.closing(sqlite3.connect("s.db")) as database:
        database.executescript(Path("studies.sql").read_text("utf-8"))
    assert cli(*STUDY, "evaluation.method=none", "evaluation.folds=2", "tune.n_trials=3").status == 0
    assert [study.n_trials for study in optuna.get_all_study_summaries("sqlite:///s.db")] == [3]


@pytest.mark.parametrize("held", ["selector: {max_iter: 12}", "tune: {method: grid, space: {alpha: [0.1]}}"])
def test_an_experiment_file_for_the_former_default_selector_still_runs_it(run, held):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/old.yaml").write_text(f"# @package _global_\n{held}\n", encoding="utf-8")
    words = ("--config-dir", "mine", "+experiment=old", "evaluation.method=none", "evaluation.folds=2")
    ran = run(*words)
    assert ran.result["selector"]["name"] == "boruta" and "override /selector: boruta" in ran.err
    assert re.search("Unknown key|not a setting of smallest", run(*words, "selector=smallest", status=2).err)


@pytest.mark.parametrize(
    ("name", "later"),
    [("run", "later.csv"), ("survival", "new_patients.csv"), ("exposure", "new_patients.csv")],
)
def test_a_stored_reference_gates_new_rows_without_the_table(cli, name, later):
    unpack("4336dfd")
    with_table = cli("check", name, later).result
    for table in ("table.csv", "patients.csv"):
        Path(table).unlink()
    without = cli("check", name, later).result
    assert without["drift"]["score_psi"] == pytest.approx(with_table["drift"]["score_psi"])
    assert without["check"]["failures"] == with_table["check"]["failures"]


def test_a_run_that_kept_a_current_list_replays_its_changes(cli):
    unpack("4336dfd")
    stored = cbsel.load_run("renewed").result["changes"]
    assert stored is not None and cli("replay", "renewed").result["changes"] == stored
