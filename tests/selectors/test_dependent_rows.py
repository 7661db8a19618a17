"""Each testing selector on tables whose rows are not independent. Only `real` matters."""

import numpy as np
import pandas as pd
import pytest
from support import despite

from cbsel import BorutaCatBoost, NullImportance, RelevanceTest

SMALL = {"task_type": "auto", "n_jobs": 1, "catboost_params": {"iterations": 24, "depth": 3}}


def panel(rng):
    group, month = np.divmod(np.flatnonzero(rng.random(720) < 0.8), 24)
    shared = np.hstack([rng.normal(size=(24, 6))[month], rng.normal(size=(30, 4))[group]])
    return shared[:, 1:-1], shared[:, 0] + shared[:, -1], {"groups": group, "time": month}


def walks(rng):
    series = rng.normal(size=(300, 9)).cumsum(axis=0)
    return series[:, 1:], series[:, 0], {"time": np.arange(300)}


def copies(rng):
    return rng.normal(size=(150, 8)), rng.normal(size=150), {}


@pytest.mark.parametrize("make", [panel, walks, copies])
@pytest.mark.parametrize(
    "selector",
    [BorutaCatBoost(**SMALL), NullImportance(n_permutations=40, n_actual=4, **SMALL), RelevanceTest(**SMALL)],
    ids=lambda selector: selector.name,
)
@despite("may be a leak", "repeating an earlier row")
def test_the_real_feature_is_found_and_the_lookalikes_are_not(selector, make):
    rng = np.random.default_rng(0)
    useless, background, roles = make(rng)
    X = pd.DataFrame(useless).add_prefix("useless").assign(real=rng.normal(size=len(useless)))
    y = background + X["real"] + 0.5 * rng.normal(size=len(X))
    rows = np.repeat(np.arange(len(X)), 4 if make is copies else 1)
    assert selector.fit(X.iloc[rows], y.iloc[rows], **roles).get_feature_names_out() == ["real"]
