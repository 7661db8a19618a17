"""A closed pipe, a full disk, a signal and a helper that cannot start."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import optuna
import psutil
import pytest
from support import CBSEL, QUICK, quick_engine, table_of

from cbsel.core.errors import CbselWarning
from cbsel.engine import Engine, Fit, processes, workers

posix = pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals.")
linux = pytest.mark.skipif(sys.platform != "linux", reason="Needs /dev/full or /proc.")


def test_a_run_is_saved_though_nobody_reads_its_output(run):
    reader, writer = os.pipe()
    os.close(reader)
    with (
        os.fdopen(writer, "w", encoding="utf-8") as pipe,
        contextlib.redirect_stdout(pipe),
        contextlib.redirect_stderr(pipe),
    ):
        assert run("selector=rfe", "evaluation=none").result["status"] == "complete"


@linux
def test_output_to_a_full_disk_is_an_error_after_the_run_is_saved(run):
    with Path("/dev/full").open("w", encoding="utf-8") as full, contextlib.redirect_stdout(full):
        ran = run("selector=rfe", "evaluation=none", status=1)
    assert ran.result["status"] == "complete" and "No space left" in ran.err


@pytest.mark.parametrize("step", ["set_user_attr", "add_trial"])
def test_a_full_disk_under_a_database_gets_a_plain_message(run, monkeypatch, step):
    original = getattr(optuna.Study, step)

    def fill(study, *arguments):
        if isinstance(study._storage, optuna.storages.JournalStorage | optuna.storages.InMemoryStorage):
            return original(study, *arguments)
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.executescript("pragma max_page_count = 1; create table too_much (x)")

    monkeypatch.setattr(optuna.Study, step, fill)
    ran = run("selector=rfe", "tune=grid", "evaluation=none", "tune.storage=sqlite:///s.db", status=1)
    assert "tune.storage cannot be written (database or disk is full)" in ran.err
    assert ran.result["status"] == "failed"


@posix
def test_sigterm_to_a_sweep_leaves_no_process_and_no_password(run):
    words = ["dataset.path=data.csv", "dataset.target=y", *QUICK, "catboost.iterations=1000000", "seed=1,2"]
    words += ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "hydra.sweep.dir=s"]
    words += ["tune.storage=nodriver://me:hunter2@127.0.0.1/db"]
    with subprocess.Popen([*CBSEL, "-m", *words], stderr=subprocess.PIPE, text=True) as process:
        while not list(Path("s").glob("*/.cbsel.lock")):
            assert process.poll() is None
            time.sleep(0.02)
        started = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "Interrupted" in errors and "Traceback" not in errors
    lingering = psutil.wait_procs(started, timeout=2)[1]
    assert len(started) >= 2 and all(child.status() == psutil.STATUS_ZOMBIE for child in lingering)
    assert "hunter2" not in errors + json.dumps([path.read_text("utf-8") for path in Path("s").rglob("*.*")])


@pytest.mark.parametrize(
    ("owner", "name", "value", "cause"),
    [
        (processes, "_HELPER_PROGRAM", "raise SystemExit(7)", "status 7"),
        (sys, "executable", "no-python", "Errno|Error"),
    ],
)
def test_a_helper_that_cannot_start_is_a_warning(monkeypatch, owner, name, value, cause):
    pool, fits = processes.Processes(), [Fit(table_of("ab"), ("gain",), seed) for seed in range(2)]
    expected = quick_engine().run(fits)
    monkeypatch.setattr(owner, name, value)
    monkeypatch.setattr(workers, "processes_of", lambda _: pool)
    monkeypatch.setattr(workers.joblib, "cpu_count", lambda: 2)
    pool._start_helper(1)
    with pytest.warns(CbselWarning, match=f"helper process could not start.*({cause})"):
        answers = Engine(workers.LocalWorkers(2), params=quick_engine().params).run(fits)
    assert [list(answer["gain"]) for answer in answers] == [list(answer["gain"]) for answer in expected]


@linux
def test_a_helper_does_not_wait_on_standard_input():
    helper = processes.Helper()
    assert helper.ask(sys.path) == "ready"
    with helper._process as process:
        assert Path(f"/proc/{process.pid}/fd/0").readlink() == Path(os.devnull)
