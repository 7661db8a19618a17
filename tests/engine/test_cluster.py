import socket

import psutil
from distributed import LocalCluster
from support import QUICK_PARAMS, quick_engine, small_xy

from cbsel import Engine, NullImportance
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine.cluster import DaskWorkers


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


def test_the_command_line_starts_a_local_cluster(run):
    on_dask = run("compute=dask", "compute.cache_dir=null").result
    local = run().result
    assert on_dask["fits"]["selector"]["run"] > 0
    assert (on_dask["selected_features"], on_dask["evaluation"]) == (
        local["selected_features"],
        local["evaluation"],
    )


def test_an_unreachable_scheduler_is_named(run, monkeypatch):
    monkeypatch.setattr("cbsel.engine.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert address in run("compute=dask", f"compute.address={address}", status=2).err
