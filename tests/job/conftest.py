import pytest

import cbsel


@pytest.fixture
def quick(tmp_path, monkeypatch):
    """`cbsel.run` with tiny models, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(data, target="y", **keywords):
        usual = {
            "selector": {"name": "rfe", "n_features_to_select": 3},
            "catboost": {"iterations": 5},
            "scorer": {"iterations": 5, "depth": 2},
            "evaluation": {"name": "holdout", "folds": 2},
            "compute": {"n_jobs": 1},
            "verbose": False,
        }
        return cbsel.run(data, target, **usual | keywords)

    return call
