import json
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import yaml
from support import CBSEL, QUICK


def test_a_sweep_ranks_its_methods_and_outlives_a_failed_job(run, cli):
    ran = run(
        "selector=rfe", "-m", "selector.n_features_to_select=1,-1,3", "seed=0,1", "correction=bh", status=1
    )
    board = ran.csv("leaderboard.csv")
    assert board["status"].tolist() == ["complete"] * 4 + ["failed"] * 2
    assert board["rank"].tolist()[:4] == [1, 1, 2, 2] and set(board["group"][:4]) == {1}
    for row in board.head(4).itertuples():
        result = json.loads((ran.folder / str(row.job) / "result.json").read_bytes())
        assert row.search_score == pytest.approx(result["evaluation"]["cv"]["selected"])
        assert row.overrides == f"selector.n_features_to_select={row.n_features:.0f} seed={row.seed}"
        assert "correction=bh has no effect" in row.note
    assert board["selector.n_features_to_select"].tolist() == [3, 3, 1, 1, -1, -1]
    assert board["skill_kept"][0] > board["skill_kept"][2] and board["seconds"][0] > 0
    assert "above 0" in board["note"].iloc[-1]
    assert 'href="0/report.html"' in (ran.folder / "leaderboard.html").read_text("utf-8")
    assert "Adopt selector.n_features_to_select=3" in cli("compare", ran.folder).out


def test_a_job_that_fails_after_scoring_takes_no_rank(run, monkeypatch):
    monkeypatch.setattr("cbsel.job.run.run_page", Mock(side_effect=[OSError("No space left"), "A page"]))
    run("-m", "selector=rfe", "selector.n_features_to_select=3,1", "hydra.sweep.dir=s", status=1)
    board = pd.read_csv("s/leaderboard.csv")
    assert board["status"].tolist() == ["complete", "failed"] and board["rank"][0] == 1
    assert board.loc[1, ["rank", "search_score", "test_score", "verdict"]].isna().all()


def test_without_unseen_rows_a_lower_loss_ranks_first_and_the_answer_says_why_to_doubt_it(run):
    words = ["selector.n_features_to_select=1,3", "evaluation=cv", "evaluation.metric=log_loss"]
    ran = run("-m", "selector=rfe", *words)
    assert ran.csv("leaderboard.csv")["search_score"].is_monotonic_increasing
    assert "rewards overfitting" in ran.out


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers_share_the_cores_and_the_cache(run, launcher):
    words = ["dataset.path=data.csv", "dataset.target=y", "selector=rfe", "selector.step=2,0", *QUICK[:-1]]
    done = subprocess.run(
        [*CBSEL, "-m", *words, f"hydra/launcher={launcher}", "hydra.sweep.dir=s"], capture_output=True
    )
    assert done.returncode == 1, done.stderr
    assert pd.read_csv("s/leaderboard.csv")["status"].tolist() == ["complete", "failed"]
    assert yaml.safe_load(Path("s/0/config.yaml").read_bytes())["compute"]["n_jobs"] == 1
    assert run("selector=rfe", "selector.step=2").result["fits"]["scorer"]["run"] == 0


def test_studies_without_an_evaluation_are_ranked_too(run):
    board = run("-m", "selector=rfe", "tune=grid", "evaluation=none", "selector.step=1,2").csv(
        "leaderboard.csv"
    )
    assert board["rank"][0] == 1 and board["search_score"].min() > 0.8


def test_each_selector_of_a_sweep_takes_the_settings_under_its_name(run):
    words = ["selector.rfe.n_features_to_select=1", "selector.fixed.features=[kind,noise]", "evaluation=none"]
    ran = run("-m", "selector=rfe,fixed,chain", "selector.chain.steps=[rfe]", *words)
    assert ran.csv("leaderboard.csv").sort_values("job")["n_features"].tolist() == [1, 2, 1]
    assert "selector.rfe is left out" in ran.err
    assert "selector.rfe" in run("selector=fixed", *words, status=2).err


def test_targets_can_be_swept_with_neither_as_a_feature(run):
    words = ["-m", "dataset.target=y,strong", "selector=relevance", "evaluation=none"]
    assert "Dropped 'strong', which the sweep also has as a target" in run(*words).err
    ran = run(*words, "dataset.drop=[y,strong]")
    assert "also has as a target" not in ran.err
    for job, other in enumerate(["strong", "y"]):
        features = ran.csv(f"{job}/features.csv")
        assert features.loc[features["status"] == "excluded", "feature"].tolist() == [other]


@pytest.mark.parametrize(
    "word", ["dataset.path=fold${seed}.csv", "dataset.group=g${seed}", "dataset.drop=[${seed}]"]
)
def test_an_interpolation_in_a_typed_name_points_to_experiment_files(run, word):
    assert "only in an experiment file" in run(word, status=2).err
