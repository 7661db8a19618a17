from pathlib import Path

from support import small_frame

LEAN = ("selector=relevance", "evaluation.folds=2")


def test_a_check_is_a_run_that_replays(cli, run):
    first, later = run(*LEAN), small_frame(200, seed=1)
    later.assign(kind=later["kind"].replace("a", "é")).to_csv("later.csv", index=False, encoding="latin-1")
    assert "--encoding" in cli("check", first.folder, "later.csv").err
    assert "being checked" in cli("check", first.folder, "later.csv", "-o", first.folder).err
    ran = cli("check", first.folder, "later.csv", "--encoding", "latin-1")
    assert ran.result["selected_features"] == first.result["selected_features"]
    assert ran.csv("tables/drift.csv").query("drifted")["feature"].tolist() == ["kind"]
    assert "1 of them kept: 'kind'" in ran.out and "later.csv, 200 unseen rows" in ran.out
    Path("later.csv").rename("moved.csv")
    assert "--test-data" in cli("replay", ran.folder).err
    assert cli("replay", ran.folder, "--strict", "--test-data", "moved.csv").status == 0


def test_replay_takes_a_sweep_and_strict_fails_on_a_difference(cli, run):
    sweep = run("-m", "selector=relevance", "evaluation=none", "seed=1,2").folder
    ran = cli("replay", sweep, "--strict")
    assert ran.status == 0 and "Replayed 2 jobs. Each is identical." in ran.out
    assert ran.csv("leaderboard.csv")["overrides"].tolist() == ["seed=1", "seed=2"]
    small_frame(250).to_csv("data.csv", index=False)
    assert [cli("replay", sweep / "0", *flag).status for flag in ((), ("--strict",))] == [0, 1]
    assert cli("replay", sweep, "--strict").status == 1
