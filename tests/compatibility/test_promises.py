import contextlib
import json
import runpy
import shutil
import sqlite3
from pathlib import Path

import optuna
import pandas as pd
import pytest
import yaml
from optuna.storages.journal import JournalFileBackend, JournalStorage

import cbsel
from cbsel.records.provenance import versions

HERE = Path(__file__).parent
# A name and its position are for good. A default may improve, since saved configs hold their own.
CHANGED_DEFAULTS = {
    "sample_fraction=0.6": (
        "sample_fraction=0.85",
        "On short tables, drawing 60% of the rows cost Boruta much power.",
    ),
    "evaluation.folds=5": ("evaluation.folds=null", "Beside a holdout, three folds cost half as much."),
    "scorer.iterations=2000": ('scorer.iterations="auto"', "Folds of a few rows never stop early."),
    "scorer.learning_rate=0.1": ('scorer.learning_rate="auto"', "Long tables can take larger steps."),
    "scorer.early_stopping_rounds=50": ("scorer.early_stopping_rounds=30", "Quicker at the same score."),
    "scorer.border_count=128": ("scorer.border_count=32", "Quicker at the same score."),
}


@pytest.fixture
def saved(cli):
    shutil.copytree(HERE / "format_1", ".", dirs_exist_ok=True)
    return json.loads(Path("run/result.json").read_bytes())


def test_the_public_surface_is_the_recorded_one():
    now = set(runpy.run_path(str(HERE / "surface.py"))["surface"]())
    recorded = set(json.loads((HERE / "surface.json").read_bytes()))
    for released, (current, _reason) in CHANGED_DEFAULTS.items():
        recorded = {entry.replace(released, current) for entry in recorded}
    assert recorded - now == set(), "These were released, and must keep working."
    assert now - recorded == set(), "If these are meant to be public for good, run surface.py."


def test_apply_and_compare_open_format_1(cli, saved):
    assert cli("apply", "run", "table.csv", "-o", "out.csv").status == 0
    assert list(pd.read_csv("out.csv")) == [*saved["selected_features"], "y"]
    assert cli("compare", "run", "-o", "board").status == 0
    assert pd.read_csv("board/leaderboard.csv")["search_score"][0] == pytest.approx(
        saved["tuning"]["best_score"]
    )
    study = optuna.load_study(study_name=None, storage=JournalStorage(JournalFileBackend("run/study.log")))
    assert len(study.trials) == saved["tuning"]["trials"]


def test_replay_of_format_1_gives_the_same_answer(cli, saved):
    ran = cli("replay", "run", "--data", "table.csv")
    assert ran.result["dataset"]["digest"] == saved["dataset"]["digest"]
    assert ran.result["selected_features"] == saved["selected_features"]
    assert saved.keys() <= ran.result.keys()
    same_libraries = all(
        versions()[name] == saved["provenance"]["versions"][name] for name in ("catboost", "numpy")
    )
    then, now = saved["evaluation"], ran.result["evaluation"]
    for side in ("selected", "all"):
        assert now["test"][side] == pytest.approx(then["test"][side], abs=1e-6 if same_libraries else 0.05)
        # Format 1's CV scores were too good, as each fold's own rows stopped its trees.
        assert now["cv"][side] == pytest.approx(then["cv"][side], abs=0.05)
    assert "Corrected since that run: CV scores were too good" in ran.out
    config = yaml.safe_load((ran.folder / "config.yaml").read_bytes())
    assert (config["selector"]["boruta"]["stumps"], config["dataset"]["repeated_rows"]) == (False, "apart")


@pytest.mark.parametrize("verb", ["compare run", "replay run", "apply run table.csv -o out.csv"])
def test_a_newer_format_gets_a_clear_message(cli, saved, verb):
    Path("run/result.json").write_text(json.dumps(saved | {"format_version": 99}), encoding="utf-8")
    ran = cli(*verb.split())
    assert ran.status == 2 and "Upgrade cbsel" in ran.err


def test_a_first_release_command_extends_its_stored_study_under_its_defaults(cli, saved):
    """studies.sql is the database that this command left in the first release, with two trials."""
    with contextlib.closing(sqlite3.connect("s.db")) as database:
        database.executescript(Path("studies.sql").read_text("utf-8"))
    words = ["dataset.path=table.csv", "dataset.target=y", "selector=boruta_vif", "selector.vif.model=linear"]
    words += ["selector.boruta.max_iter=10", "catboost.iterations=10", "scorer.iterations=10", "tune=tpe"]
    words += ["tune.storage=sqlite:///s.db", "compute.n_jobs=1", "tune.n_trials=3"]
    ran = cli(*words)
    assert "began under the first release's defaults" in ran.err
    assert len(optuna.load_study(study_name=None, storage="sqlite:///s.db").trials) == 3
    assert len(ran.csv("tables/cv_folds.csv")) == 5
    fresh = cli(*words, "tune.study_name=new")
    assert "began under" not in fresh.err and len(fresh.csv("tables/cv_folds.csv")) == 3


def test_the_second_releases_run_opens_and_replays(cli):
    """It has a second table, a block, a cost, a study and an analysis."""
    shutil.copytree(HERE / "release_2", ".", dirs_exist_ok=True)
    run = cbsel.load_run("run")
    assert run.selected_features == ["twin", "kind", "colour"] and set(run.tables) >= {"drift", "worth"}
    assert list(run.transform(pd.read_csv("later.csv"))) == [*run.selected_features, "y"]
    assert "stands in for" in cli("explain", "run", "twin").out.lower()
    assert cli("check", "run", "later.csv", "-o", "checked").status == 0
    ran = cli("replay", "run")
    assert ran.result["selected_features"] == run.selected_features
    same_libraries = all(
        versions()[name] == run.result["provenance"]["versions"][name] for name in ("catboost", "numpy")
    )
    for part in ("test", "cv"):
        then, now = (result["evaluation"][part]["selected"] for result in (run.result, ran.result))
        assert now == pytest.approx(then, abs=1e-6 if same_libraries else 0.05)
