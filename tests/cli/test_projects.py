"""A team's project: its own configs and tables, a sweep over them, and a copy in a colleague's hands."""

import html
import json
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import QUICK, SMALL_MODELS, small_frame

import cbsel

LISTS = ("selector=fixed", "selector.features=[strong,kind],[noise]")
SMALL = (*QUICK, "evaluation=holdout", "evaluation.folds=2")


@pytest.fixture
def project(cli, monkeypatch):
    for folder in ("data", "conf/dataset"):
        Path("project", folder).mkdir(parents=True)
    monkeypatch.chdir("project")
    for seed, name in enumerate(["shop_a", "shop_b"]):
        small_frame(seed=seed).to_csv(f"data/{name}.csv", index=False)
        Path(f"conf/dataset/{name}.yaml").write_text(
            f"name: {name}\npath: data/{name}.csv\ntarget: y\n", "utf-8"
        )

    def call(*words, status=0):
        ran = cli("--config-dir", "conf", *SMALL, *words)
        assert ran.status == status, ran.err
        return ran

    return call


def test_a_copied_sweep_replays_its_own_tables_and_names_one_that_changed(project, cli, monkeypatch):
    project("-m", "dataset=glob(shop*)", *LISTS, "hydra.run.dir=runs/s")
    sweep = cbsel.load_sweep("runs/s")
    assert sweep.jobs["table"].tolist() == ["shop_a", "shop_a", "shop_b", "shop_b"]
    assert sweep.methods["tables"].tolist() == [2, 2] and sweep.methods["surely_worse"].tolist() == [
        False,
        True,
    ]
    saved = pd.read_csv("runs/s/methods.csv")
    assert saved["skill_kept"].tolist() == pytest.approx(sweep.methods["skill_kept"].tolist())
    assert json.loads(Path("runs/s/sweep.json").read_bytes())["answer"] == sweep.answer
    assert sweep.answer in html.unescape(sweep._repr_html_())
    assert yaml.safe_load(Path("runs/s/0/config.yaml").read_bytes())["dataset"]["path"] == "data/shop_a.csv"

    monkeypatch.chdir("..")
    shutil.copytree("project", "copy")
    small_frame(seed=1).head(200).to_csv("copy/data/shop_b.csv", index=False)
    # The original, which has not changed, is still there.
    changed = cli("replay", "copy/runs/s", "--strict")
    assert changed.status == 1 and "These differ: '2 on shop_b', '3 on shop_b'." in changed.out
    shutil.move("project", "moved")
    assert cli("replay", "moved/runs/s", "--strict").status == 0


def test_a_new_table_joins_an_old_sweep(project, cli):
    for name in ("shop_a", "shop_b"):
        project("-m", f"dataset={name}", *LISTS, f"hydra.sweep.dir={name}")
    assert "over 2 tables" in cli("compare", "shop_a", "shop_b", "--config-dir", "conf", "-o", "both").out
    assert pd.read_csv("both/methods.csv")["tables"].tolist() == [2, 2]
    assert "shop_b" in cli("list", "--config-dir", "conf").out


def test_the_printed_command_runs_and_the_commit_is_recorded(project, cli):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *words], check=True)
    commit = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True).stdout.strip()
    words = ["selector=fixed", "selector.features=[strong,kind]", "dataset.rows={colour:[red,blue]}"]
    first = project("dataset=shop_a", *words, "hydra.job.chdir=true")
    assert first.result["provenance"]["commit"] == commit
    page = (first.folder / "report.html").read_text("utf-8").replace("<wbr>", "")
    printed = html.unescape(re.search("<dt>Command</dt><dd><code>cbsel (.*?)</code>", page)[1])
    assert cli(*shlex.split(printed)).result["evaluation"] == first.result["evaluation"]


def test_a_repeated_job_fits_nothing_until_its_table_changes(project):
    words = ["-m", "dataset=shop_a", *LISTS]
    first, again = project(*words), project(*words)
    assert (
        again.csv("methods.csv")
        .drop(columns="seconds")
        .equals(first.csv("methods.csv").drop(columns="seconds"))
    )
    assert "scorer: 0 run" in (again.folder / "0/report.html").read_text("utf-8")
    small_frame(seed=7).to_csv("data/shop_a.csv", index=False)
    changed = project(*words)
    assert not changed.csv("leaderboard.csv")["test_score"].equals(first.csv("leaderboard.csv")["test_score"])


def test_a_dry_run_gives_one_total_and_explain_counts_the_tables_with_the_column(project, cli):
    small_frame().drop(columns="colour").to_csv("data/shop_b.csv", index=False)
    words = ["-m", "dataset=shop_a,shop_b", "selector=fixed", "selector.features=[strong]"]
    assert project(*words, "compute.dry_run=true").out.count("Estimated time") == 1
    told = cli("explain", project(*words).folder, "colour").out
    assert "kept by 0 of 1 finished job. The tables of 1 more lack it." in told


def test_mlflow_gets_a_sweep_as_the_parent_of_its_jobs(project, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    import mlflow

    ran = project("-m", "dataset=shop_a", *LISTS, "tracking=mlflow")
    client = mlflow.MlflowClient()
    parent, *jobs = client.search_runs(["0"], order_by=["start_time"])
    assert [job.data.tags["mlflow.parentRunId"] for job in jobs] == [parent.info.run_id] * 2
    board = ran.csv("leaderboard.csv")
    assert [job.data.metrics["test_score"] for job in jobs] == pytest.approx(board["test_score"].tolist())
    assert jobs[0].data.params["dataset.target"] == "y"
    assert "report.html" in [file.path for file in client.list_artifacts(jobs[0].info.run_id)]
    assert "leaderboard.html" in [file.path for file in client.list_artifacts(parent.info.run_id)]
    download = client.download_artifacts(jobs[0].info.run_id, "", str(tmp_path / "download"))
    assert cbsel.load_run(download).result == cbsel.load_run(ran.folder / "0").result


def test_mlflow_gets_only_the_runs_own_files_under_the_active_runs_experiment(run, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    import mlflow

    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine", "utf-8")
    experiment = mlflow.create_experiment("risk")
    with mlflow.start_run(experiment_id=experiment):
        run("selector=iv", "tracking=mlflow", "hydra.run.dir=out")
        cbsel.run("data.csv", "y", selector="iv", evaluation="holdout", tracking="mlflow", **SMALL_MODELS)
    _, *children = mlflow.MlflowClient().search_runs([experiment], order_by=["start_time"])
    assert len(children) == 2
    for child in children:
        download = Path(mlflow.artifacts.download_artifacts(run_id=child.info.run_id))
        assert (
            not (download / "notes.txt").exists() and len(cbsel.load_run(download).predict("data.csv")) == 240
        )


def test_a_dead_mlflow_server_costs_a_warning_with_its_cause(run, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}")
        ran = run("selector=iv", "evaluation=none", "tracking=mlflow")
    assert "Connection refused" in ran.err and "hunter2" not in ran.err
