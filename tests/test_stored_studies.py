from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from optuna.distributions import IntDistribution

from cbsel import InputError
from cbsel.tuning.storage import Destination, StoredStudies

STUDY = {"data": {}, "space": [], "settings": {}}


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/s.db"


def opened(url):
    return StoredStudies(Destination([], url, "shared"), "rfe", ["minimize"], STUDY, "rmse")


def add(stored, points):
    for point in points:
        stored.add(
            optuna.trial.create_trial(
                params={"k": point}, distributions={"k": IntDistribution(0, 99)}, value=1
            )
        )


def test_runs_at_once_store_each_trial_once(url):
    runs = [opened(url) for _ in range(3)]
    list(ThreadPoolExecutor(3).map(add, runs, [range(12)] * 3))
    assert [trial.params["k"] for trial in optuna.load_study(study_name="shared", storage=url).trials] == [
        *range(12)
    ]


def test_a_stored_trial_that_differs_from_its_replay_stops_the_run(url):
    add(opened(url), [1, 2])
    with pytest.raises(InputError, match=r"Trial 2 .* was \{'k': 2\}.*tune\.study_name"):
        add(opened(url), [1, 3, 4])


def test_a_connection_that_the_server_closed_is_opened_again(url):
    stored = opened(url)
    with stored._storage.engine.connect() as connection:
        pooled = connection.connection.dbapi_connection
    pooled.close()
    add(stored, [1])
    assert len(optuna.load_study(study_name="shared", storage=url).trials) == 1
