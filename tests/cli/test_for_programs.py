"""`--json`, `--quiet` and the exit statuses."""

import json
from pathlib import Path

import pytest

import cbsel
from cbsel import InputError

FIXED = ("selector=fixed", "selector.features=[strong,kind]")


def test_json_is_the_result_and_nothing_else(cli, run):
    ran = run(*FIXED, "--json")
    assert ran.out == (ran.folder / "result.json").read_text("utf-8") and "kept 2 of 5" in ran.err
    for verb in (["check", ran.folder, "data.csv"], ["replay", ran.folder]):
        again = cli(*verb, "--json", "--quiet")
        assert (json.loads(again.out), again.err) == (again.result, "")
    assert json.loads(run(*FIXED, "--json", "compute.dry_run=true").out)["scorer_fits"] == 9


def test_every_verb_speaks_json_and_can_be_quiet(cli, run):
    folder = run(*FIXED).folder
    expected = {
        ("predict", folder, "data.csv", "-o", "scores.csv"): lambda said: said["rows"] == 240,
        ("apply", folder, "data.csv", "-o", "out.csv"): lambda said: (
            said["columns"] == ["strong", "kind", "y"]
        ),
        ("explain", folder, "noise"): lambda said: said["runs"][0]["fate"] == "dropped",
        ("compare", folder): lambda said: said["jobs"][0]["selected_features"] == ["strong", "kind"],
        ("list", "boruta"): lambda said: said["selectors"]["boruta"]["alpha"] > 0,
        ("cache",): lambda said: said["fits"] > 0,
    }
    for words, holds in expected.items():
        assert holds(json.loads(cli(*words, "--json").out)), words
        quiet = cli("--quiet", *words)
        assert (quiet.status, quiet.out, quiet.err) == (0, "", "")


def test_a_quiet_sweep_still_shows_its_errors(run):
    ran = run("-m", *FIXED, "evaluation=none", "dataset.target=y,nothing", "--quiet", "--json", status=1)
    assert ran.out == (ran.folder / "sweep.json").read_text("utf-8")
    assert [job["status"] for job in json.loads(ran.out)["jobs"]] == ["complete", "failed"]
    (line,) = ran.err.splitlines()
    assert "Failed: dataset.target names 'nothing'" in line


def test_a_refusal_is_json_too(run):
    ran = run("dataset.target=nothing", "--json", "--quiet", status=2)
    assert json.loads(ran.out) == {
        "status": "failed",
        "error": ran.err.strip().removeprefix("Error: "),
        "refused": True,
    }


def test_a_partial_run_has_its_own_status_and_is_not_used(cli, run):
    folder = run("compute.max_seconds=0.001", status=3).folder
    assert run("-m", "compute.max_seconds=0.001", status=3).folder
    for verb in ("apply", "predict"):
        refused = cli(verb, folder, "data.csv", "-o", "out.csv")
        assert refused.status == 2 and "partial" in refused.err and not Path("out.csv").exists()
    with pytest.raises(InputError, match="partial"):
        cbsel.load_run(folder).estimator()


def test_direct_tests_stop_at_the_deadline_too(run):
    ran = run(
        "selector=relevance",
        "selector.max_rounds=1",
        "evaluation=none",
        "compute.max_seconds=0.001",
        status=3,
    )
    assert len(ran.result["tentative_features"]) == 5


def test_a_dry_run_leaves_the_users_empty_folder(run):
    Path("mine").mkdir()
    for folder in ("mine", "new"):
        run(*FIXED, "compute.dry_run=true", f"hydra.run.dir={folder}")
    assert Path("mine").is_dir() and not Path("new").exists()


def test_a_saved_name_that_hydra_would_interpolate_is_sent_to_replay(cli, run):
    Path("data.csv").write_text(
        Path("data.csv").read_text("utf-8").replace("twin", "${seed} x"), encoding="utf-8"
    )
    folder = run(*FIXED, "dataset.keep=[${seed} x]", "evaluation=none").folder
    assert "cbsel replay" in cli("--config-path", folder, "--config-name", "config").err
    assert cli("replay", folder, "--strict").status == 0
