import errno
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import CBSEL, NO_AUDIT, QUICK

from cbsel.core.errors import OutOfTime
from cbsel.engine import processes

STUDY = (
    NO_AUDIT,
    "selector=null_importance",
    "selector.n_permutations=20",
    "selector.n_actual=4",
    "evaluation.folds=3",
    "tune=tpe",
    "selector.max_rounds=1",
    "tune.n_trials=4",
    "tune.storage=sqlite:///s.db",
)


def outcome(ran):
    return {key: ran.result[key] for key in ("status", "selected_features", "evaluation", "tuning")}


def stored():
    return list(Path("runs/.cache").rglob("*.npz"))


def fits(ran, source):
    return sum(count[source] for count in ran.result["fits"].values())


@pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals.")
def test_a_study_stopped_at_several_points_resumes_to_the_same_result(run):
    expected = run(*STUDY[:-1], "compute.cache_dir=null")
    words = ["dataset.path=data.csv", "dataset.target=y", *QUICK[:-1], *STUDY, "hydra.run.dir=out"]
    for after, sign in ((5, signal.SIGKILL), (20, signal.SIGINT)):
        with subprocess.Popen([*CBSEL, *words], stderr=subprocess.PIPE, text=True) as process:
            while len(stored()) < after:
                assert process.poll() is None
                time.sleep(0.002)
            helpers = psutil.Process(process.pid).children()
            process.send_signal(sign)
            errors = process.stderr.read()
        assert process.returncode != 0 and "Traceback" not in errors
        if sign == signal.SIGINT:
            assert json.loads(Path("out/result.json").read_bytes())["status"] == "interrupted"
        lingering = psutil.wait_procs(helpers, timeout=20)[1]
        assert all(helper.status() == psutil.STATUS_ZOMBIE for helper in lingering)
    survivors = stored()
    survivors[0].write_bytes(b"damaged")
    resumed = run(*STUDY)
    assert outcome(resumed) == outcome(expected)
    assert fits(resumed, "cached") == len(survivors) - 1


def test_a_full_disk_loses_no_stored_fit(run, monkeypatch):
    expected, write_bytes = run(NO_AUDIT, "selector=rfe", "compute.cache_dir=null"), Path.write_bytes

    def write_until_full(path, content):
        if len(stored()) < 6:
            return write_bytes(path, content)
        write_bytes(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_until_full)
        assert "No space left" in run(NO_AUDIT, "selector=rfe", status=1).err
    resumed = run(NO_AUDIT, "selector=rfe")
    assert (outcome(resumed), fits(resumed, "cached")) == (outcome(expected), 6)


@pytest.mark.parametrize(
    "words",
    [
        "selector=boruta_vif selector.boruta.max_iter=8 selector.vif.scoring_method=holdout",
        "selector=null_importance selector.n_permutations=5 selector.alpha=0.3 analysis=[oof]",
        "selector=stability selector.base=rfe selector.n_subsamples=3 tune=grid",
        "selector=rfe evaluation=nested evaluation.folds=2",
    ],
)
def test_partial_runs_continue_to_the_whole_result(run, monkeypatch, words):
    expected, attempt, allowed = run(*words.split(), "compute.cache_dir=null"), processes.attempt, []
    monkeypatch.setattr(
        processes, "attempt", lambda *job: attempt(*job) if allowed and allowed.pop() else OutOfTime()
    )
    for stops in range(8):
        allowed[:] = [True] * 7 * 2**stops
        ran = run(*words.split(), status=None)
        if ran.status == 0:
            break
        assert (ran.status, ran.result["status"]) == (3, "partial") and len(ran.csv("features.csv")) == 5
    assert outcome(ran) == outcome(expected)
    assert fits(ran, "cached") >= 7


def test_max_seconds_stops_a_fit_in_flight_and_stores_none_of_it(run):
    ran = run(NO_AUDIT, "selector=boruta", "catboost.iterations=1000000", "compute.max_seconds=0.5", status=3)
    assert (ran.result["status"], len(ran.result["tentative_features"]), stored()) == ("partial", 5, [])
