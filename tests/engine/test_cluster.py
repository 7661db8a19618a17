import socket
import subprocess
import sys
import time

import dask
import joblib
import psutil
from distributed import LocalCluster
from support import QUICK_PARAMS, quick_engine, scripted_engine, small_xy

import cbsel
from cbsel import Engine, NullImportance
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine.cluster import DaskWorkers
from cbsel.engine.workers import LocalWorkers


def test_a_cluster_that_loses_a_worker_gives_the_local_result():
    table, selector = table_from_frame(*small_xy()), NullImportance(n_permutations=20, max_rounds=2)
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster:
        victim, ended = psutil.Process(cluster.workers[0].pid), []

        def kill_midway(label, count, left):
            ended.append(count)
            if count and sum(ended) == 8:
                victim.kill()

        workers = DaskWorkers(cluster.scheduler_address, None)
        result = selector.run(table, Engine(workers, progress=kill_midway).configured(QUICK_PARAMS))
        assert len(workers._sent) == 1
        workers.close()
        assert not victim.is_running()
    assert result.metrics.equals(selector.run(table, quick_engine()).metrics)


def test_a_script_without_a_main_guard_starts_a_local_cluster(tmp_path):
    keywords = {"selector": "rfe", "evaluation": "none", "catboost": QUICK_PARAMS, "verbose": False}
    script = tmp_path / "script.py"
    script.write_text(
        f"import cbsel\nprint(cbsel.run(dataset='diabetes', compute='dask', **{keywords}).selected_features)",
        "utf-8",
    )
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    assert (
        printed == f"{cbsel.run(dataset='diabetes', compute={'n_jobs': 1}, **keywords).selected_features}\n"
    )


def test_workers_that_are_all_paused_stop_the_run(run, monkeypatch):
    monkeypatch.setattr("cbsel.engine.cluster.PAUSED_SECONDS", 0.3)
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        dask.config.set({"distributed.worker.memory.spill": False}),
        LocalCluster(
            n_workers=1, processes=False, memory_limit="1MB", silence_logs=50, **addresses
        ) as cluster,
    ):
        monkeypatch.setattr(DaskWorkers, "_check_workers", lambda workers: time.sleep(0.5))
        ran = run("compute=dask", f"compute.address={cluster.scheduler_address}", status=1)
    assert "Every Dask worker is paused for lack of memory" in ran.err


def test_a_gpu_is_not_looked_for_here_when_the_workers_are_elsewhere():
    engine, table = scripted_engine(None).configured({"task_type": "GPU"}), table_from_frame(*small_xy())
    engine.workers.are_remote = True
    engine.check_params(table)
    assert not engine.counts.checked_params


def test_a_joblib_worker_takes_only_its_share_of_the_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    inside = joblib.Parallel(2, backend="threading")(
        joblib.delayed(LocalWorkers)(n_jobs) for n_jobs in (None, 6)
    )
    assert [workers.cores for workers in (*inside, LocalWorkers())] == [4, 6, 8]


def test_an_unreachable_scheduler_is_named(run, monkeypatch):
    monkeypatch.setattr("cbsel.engine.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert address in run("compute=dask", f"compute.address={address}", status=2).err
