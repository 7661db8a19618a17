"""Nothing of a user's, and no finished run, is lost to a later command."""

import contextlib
import json
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, ROOT, small_frame

from cbsel.core.errors import InputError
from cbsel.records.claim import Claim, claim

FAST = ("selector=vif", "selector.model=linear", "evaluation=none")
RUN, SWEEP = (*FAST, "hydra.run.dir=out"), (*FAST, "hydra.sweep.dir=out", "-m")
FIRST_RELEASE = ROOT / "tests/compatibility/dc854c9/run"
OUT = Path("out")


class Killed(BaseException):
    """Passes every handler, so that nothing is recorded."""


def files(folder=OUT):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(path, text="mine\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def status(folder=OUT):
    return json.loads((folder / "result.json").read_bytes())["status"]


def stop_at_write(patch, number, error):
    write, counts = Claim.write, iter(range(1000))

    def stopping(claimed, name, content):
        if next(counts) == number:
            raise error
        write(claimed, name, content)

    patch.setattr(Claim, "write", stopping)


@pytest.fixture
def finished(run):
    """A run of the first release in `out`, and its files."""
    shutil.copytree(FIRST_RELEASE, OUT)
    return files()


@pytest.mark.parametrize(
    ("name", "sweep"),
    [(name, False) for name in ("features.csv", "config.yaml", "report.html", "result.json", "study.log")]
    + [("tables/trials.csv", False), ("tables", False)]
    + [(name, True) for name in ("leaderboard.csv", "leaderboard.html", "multirun.yaml", "1/config.yaml")],
)
def test_a_strangers_file_of_our_name_is_refused(tmp_path, name, sweep):
    put(tmp_path / name, '{"format_version": 1, "status": "complete"}')
    before = files(tmp_path)
    with pytest.raises(InputError, match="did not write"), claim(tmp_path, [], print, sweep=sweep):
        pass
    assert files(tmp_path) == before


def test_a_runs_own_table_is_never_written_over_or_moved(run, finished):
    Path("features.csv").write_bytes(table := Path("data.csv").read_bytes())
    assert "is an input" in run(*FAST, "dataset.path=features.csv", "hydra.run.dir=.", status=2).err
    assert "is an input" in run(*SWEEP, "dataset.path=data.csv,out/features.csv", status=2).err
    for source in (OUT, OUT / "tables/trials.csv"):
        with pytest.raises(InputError, match="input"), claim(OUT, [source], print):
            pass
    assert (Path("features.csv").read_bytes(), files()) == (table, finished)


def test_a_file_that_appears_during_a_run_is_kept(tmp_path):
    with pytest.raises(InputError, match="did not write"), claim(tmp_path, [], print) as claimed:
        put(tmp_path / "features.csv")
        claimed.write("features.csv", "ours")
    assert files(tmp_path) == {Path("features.csv"): b"mine\n"}


def test_a_refused_command_leaves_a_finished_run_where_it_was(run, finished):
    for words in (
        (*RUN, "selector.alpah=0.1"),
        (*RUN, "dataset.target=z"),
        (*RUN, "selector.model=catboost", "catboost.dept=2"),
        (*SWEEP, "selector.alpah=1"),
    ):
        run(*words, status=2)
        assert files() == finished
    run(*SWEEP, "compute.dry_run=true")
    assert files() == finished


def test_an_earlier_run_is_moved_aside_whole_and_the_command_says_where(run, cli, finished):
    put(OUT / "tables/notes.txt")
    said = run(*RUN).err
    (aside,) = OUT.glob("earlier-runs/*")
    assert files(aside) == finished and str(aside) in said
    assert {path.name for path in files() if "earlier-runs" not in path.parts} == {
        *("config.yaml", "schema.json", "reference.json", "features.csv", "report.html", "result.json"),
        *("initial_vif.csv", "elimination_history.csv", "profile.csv", "notes.txt"),
        *("target_by_bin.csv", "others_by_bin.csv"),
    }
    assert cli("compare", aside, OUT).status == 0


def test_a_sweep_with_a_failed_job_takes_the_place_of_a_run(run, finished):
    run(*SWEEP, "selector.threshold=5,-1", status=1)
    assert pd.read_csv("out/leaderboard.csv")["status"].tolist() == ["complete", "failed"]
    assert [files(aside) for aside in OUT.glob("earlier-runs/*")] == [finished]


def test_no_job_of_an_earlier_sweep_stays(run, cli):
    for number in range(3):
        shutil.copytree(FIRST_RELEASE, OUT / str(number))
    cli("compare", OUT, "-o", OUT)
    earlier = files()
    run(*SWEEP, "seed=7", "hydra.sweep.subdir=seed-${seed}")
    assert [files(aside) for aside in OUT.glob("earlier-runs/*")] == [earlier]
    run(*SWEEP, "seed=1,2")
    cli("compare", OUT, "-o", "board")
    assert sorted(pd.read_csv("board/leaderboard.csv")["job"]) == [0, 1]


def test_a_job_that_cannot_use_its_folder_fails_the_sweep(run):
    put(OUT / "seed-2/features.csv")
    assert "did not write" in run(*SWEEP, "seed=1,2", "hydra.sweep.subdir=seed-${seed}", status=1).err
    assert pd.read_csv("out/leaderboard.csv")["job"].tolist() == ["seed-1"]


def test_compare_replaces_only_a_leaderboard(cli, finished):
    assert [cli("compare", OUT, "-o", "board").status for _ in range(2)] == [0, 0]
    put(Path("board/leaderboard.html"))
    before = files(Path("board"))
    assert cli("compare", OUT, "-o", "board").status == 2
    assert files(Path("board")) == before


@pytest.mark.parametrize(("held", "words"), [("out", RUN), ("out", SWEEP), ("out/0", SWEEP)])
def test_a_folder_in_use_is_refused(run, held, words):
    with claim(Path(held), [], print) as claimed:
        claimed.write("config.yaml", "first")
        assert "Another cbsel command" in run(*words, status=2).err
    assert list(files().values()) == [b"first"]


def test_a_run_that_is_killed_while_saving_is_ours_to_resume(run, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Killed):
        stop_at_write(patch, 5, Killed)
        run(*RUN)
    assert len(list(OUT.glob("tables/*.csv"))) == 1 and not (OUT / "result.json").exists()
    run(*RUN)
    assert status() == "complete"


def test_a_move_that_fails_halfway_is_taken_back(run, finished, monkeypatch):
    rename = Path.rename

    def failing(path, target):
        if path.name == "features.csv":
            raise PermissionError("The file is open in another program")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    run(*RUN, status=1)
    assert files() == finished


# Each sequence takes some seconds. Try more seeds after a change to the rule.
@pytest.mark.parametrize("seed", [2])
def test_no_sequence_of_commands_loses_a_byte(cli, monkeypatch, seed):
    rng = random.Random(seed)
    for number in range(2):
        put(OUT / f"table{number}.csv", small_frame(60, number).to_csv(index=False))
    put(OUT / "tables/notes.txt")
    put(OUT / "0/notes.txt")
    mine, runs = files(), []
    kinds = ["good"] * 4 + ["mistyped", "mistyped", "interrupted", "killed", "full", "stranger"]
    stops = {"interrupted": KeyboardInterrupt, "killed": Killed, "full": OSError("No space left")}
    for kind in ["good", *rng.sample(kinds, len(kinds))]:
        sweep = rng.random() < 0.4
        words = [*(SWEEP if sweep else RUN), f"dataset.path=out/table{rng.randrange(2)}.csv", *QUICK]
        words += [rng.choice(["seed=1", "seed=1,2"])] if sweep else []
        stranger = OUT / rng.choice(
            ["1/report.html", "multirun.yaml"] if sweep else ["study.log", "tables/a.csv"]
        )
        if kind == "mistyped":
            words.append(
                rng.choice(["selector.alpah=1", "dataset.target=z", "dataset.path=out/features.csv"])
            )
        elif kind == "stranger":
            stranger = stranger.with_name("study.log") if stranger.exists() else stranger
            put(stranger)
        before, ended = files(), None
        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt, Killed):
            if kind in stops:
                stop_at_write(patch, rng.randrange(6), stops[kind])
            ended = cli("dataset.target=y", *words).status

        now = files()
        assert mine.items() <= now.items()
        places = [now, *map(files, OUT.glob("earlier-runs/*"))]
        assert all(any(run.items() <= place.items() for place in places) for run in runs)
        if kind == "good":
            assert ended == 0
            runs.append({p: now[p] for p in now.keys() - mine.keys() if "earlier-runs" not in p.parts})
        elif kind == "stranger":
            assert (ended, now) == (2, before)
            stranger.unlink()
        elif kind == "mistyped" and runs[-1].items() <= before.items():
            assert (ended, now) == (2, before)
        elif kind == "interrupted":
            assert status(OUT / "0" if sweep else OUT) == "interrupted"
