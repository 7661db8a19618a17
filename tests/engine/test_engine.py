import os
import subprocess
import sys
from dataclasses import fields, replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from support import quick_engine, small_xy, table_of

from cbsel import CbselWarning, Engine, Fit, InputError
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine import processes, workers
from cbsel.engine.cache import Cache
from cbsel.engine.learners.catboost.learner import CatBoostLearner
from cbsel.engine.learners.catboost.params import SELECTOR_PARAMS, merge_params
from cbsel.engine.questions import answer
from cbsel.engine.training import train
from cbsel.response.choice import ObjectiveChoice
from cbsel.response.rates import Rates
from cbsel.table.splits import make_holdout

CATBOOST = CatBoostLearner()

KEY = "0123456789abcdef" * 2


@pytest.fixture
def table():
    return table_from_frame(*small_xy())


def test_the_key_covers_what_changes_the_answer(table):
    X, y = small_xy()
    fit = Fit(table, ("gain",), learner=CATBOOST)
    changes = [
        {"ask": ("split",)},
        {"seed": 1},
        {"sample": 0.5},
        {"shuffle_target": True},
        {"shadows": ("noise",)},
        {"params": {"depth": 2}},
        {"stop_early": True},
        {"learner": SimpleNamespace(cache_key="another")},
        {"metric": "roc_auc"},
        {"repeats": 2},
        {"shortlist": 2},
        {"within": True},
        {"fold": make_holdout(table, 0.2, 1)},
        {"fold": replace(make_holdout(table, 0.2, 0), test=np.arange(3))},
        {"table": table.with_target(Rates(table.y.values, np.arange(1.0, 241)))},
        {"table": table.with_target(replace(table.y, choice=ObjectiveChoice(quantile=0.9)))},
        {"table": table.with_target(replace(table.y, derived=True))},
        {"fold": make_holdout(table, 0.2, 0)},
        {"table": table.with_features(["strong"])},
        {"table": table_from_frame(X.assign(noise=X["noise"].mask(X.index == 7)), y)},
        {"table": table_from_frame(X, y.to_numpy()[::-1])},
        {"table": table_from_frame(X, y, cat_features=["noise"])},
        *(
            {"table": table_from_frame(X, y, **{role: X.index + 1})}
            for role in ("sample_weight", "groups", "time")
        ),
    ]
    assert {name for change in changes for name in change} == {field.name for field in fields(Fit)}
    assert len({fit.key(), *(replace(fit, **change).key() for change in changes)}) == len(changes) + 1
    assert replace(fit, table=table_from_frame(X.iloc[:, ::-1], y)).key() == fit.key()


def test_the_key_covers_a_columns_origin_and_the_software(table, monkeypatch):
    key = Fit(table, ("gain",), learner=CATBOOST).key()
    moved = {**table.columns, "noise": replace(table.columns["noise"], origin=1e9)}
    assert Fit(replace(table, columns=moved, _column_digests={}), ("gain",), learner=CATBOOST).key() != key
    monkeypatch.setattr("cbsel.engine.learners.catboost.learner._library", lambda: "another")
    assert Fit(table, ("gain",), learner=CATBOOST).key() != key


def test_a_fit_is_run_once_and_then_read_from_disk(table, tmp_path):
    engines = [replace(quick_engine(), cache=Cache(tmp_path)) for _ in range(2)]
    answers = [engine.run([Fit(table, ("gain",))] * 2)[1]["gain"] for engine in engines]
    assert [engine.counts.fits["selector"] for engine in engines] == [
        {"run": 1, "cached": 0},
        {"run": 0, "cached": 1},
    ]
    np.testing.assert_array_equal(*answers)


def test_any_damage_to_an_entry_is_a_miss_or_harmless(tmp_path):
    Cache(tmp_path).put(KEY, {"gain": np.arange(3.0), "trees": np.array(4)})
    (path,) = tmp_path.glob("*/*.npz")
    whole, misses = path.read_bytes(), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        found = Cache(tmp_path).get(KEY)
        misses += found is None
        assert found is None or (found["gain"].tolist(), found["trees"]) == ([0, 1, 2], 4)
    assert misses > len(whole) / 2
    path.write_bytes(whole[:100])
    assert Cache(tmp_path).get(KEY) is None


def test_fits_that_the_disk_refuses_are_stored_once_it_recovers(tmp_path):
    blocked = tmp_path / "cache"
    blocked.touch()
    cache = Cache(blocked)
    cache.put(KEY, {"gain": np.ones(2)})
    with pytest.warns(CbselWarning, match="cannot be written"):
        cache.flush()
    blocked.unlink()
    cache.flush()
    assert Cache(blocked).get(KEY)["gain"].tolist() == [1, 1]


def test_shrinking_drops_the_least_recently_used_and_nothing_foreign(tmp_path):
    cache, keys = Cache(tmp_path), [digit * 32 for digit in "abc"]
    for age, key in enumerate(keys):
        cache.put(key, {"gain": np.ones(2)})
        os.utime(next(tmp_path.glob(f"*/{key}.npz")), (age, age))
    (tmp_path / "aa" / "mine.npz").write_text("mine", encoding="utf-8")
    cache.get(keys[0])
    cache.shrink_to(cache.usage()[1] * 0.7)
    assert [cache.get(key) is not None for key in keys] == [True, False, True]
    assert (tmp_path / "aa" / "mine.npz").exists()


def test_gain_matches_a_worked_stump():
    table = table_from_frame(
        pd.DataFrame({"x": [0] * 30 + [1] * 10}), [0.5] * 30 + [2.5] * 10, task="regression"
    )
    stump = {"iterations": 1, "depth": 1, "learning_rate": 1, "l2_leaf_reg": 0, "bootstrap_type": "No"}
    # The standardised leaves are 2 / sqrt(0.75) apart, so the gain is 30 × 10 / 40 × 4 / 0.75.
    for policy in ("SymmetricTree", "Depthwise"):
        found = answer(
            Fit(table, ("gain", "split"), params=stump | {"grow_policy": policy}, learner=CATBOOST), threads=1
        )
        assert (found["gain"][0], found["split"][0]) == (pytest.approx(40), 1)


@pytest.mark.parametrize("params", [{}, {"max_ctr_complexity": 3}, {"grow_policy": "Lossguide"}])
def test_split_counts_name_the_features_that_catboost_used(params):
    X, y = small_xy()
    table = table_from_frame(X.assign(also_flat=0.0, flat="x"), y)
    fit = partial(Fit, learner=CATBOOST)(
        table,
        ("split", "PredictionValuesChange"),
        params=merge_params(SELECTOR_PARAMS, {"iterations": 3}, params),
    )
    found = answer(fit, threads=1)
    assert (found["split"] > 0).tolist() == (found["PredictionValuesChange"] > 0).tolist()
    if not params:
        assert found["split"].sum() == np.log2(train(fit, 1).predictor.model.get_tree_leaf_counts()).sum()


@pytest.mark.parametrize("question", ["gain", "PredictionValuesChange", "LossFunctionChange", "ShapValues"])
def test_weights_reach_the_importances(question):
    rng = np.random.default_rng(0)
    X, first = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"]), np.arange(400) < 200
    y = np.digitize(np.where(first, X["a"], X["b"]), [-0.5, 0.5])
    for heavy, winner in ((first, 0), (~first, 1)):
        table = table_from_frame(X, y, sample_weight=np.where(heavy, 100, 1))
        importance = quick_engine(rsm=1).run([Fit(table, (question,))])[0][question]
        assert importance[winner] > 3 * importance[1 - winner]


def test_a_model_without_splits_has_no_importance(table):
    ask = ("gain", "split", "LossFunctionChange", "ShapValues", "interactions")
    found = quick_engine(iterations=1, rsm=1e-6).run([Fit(table, ask)])[0]
    assert not any(found[question].any() for question in ask)


def test_multiclass_models_start_from_the_class_frequencies():
    table = table_from_frame(pd.DataFrame({"x": np.arange(500) % 7}), [0] * 400 + [1] * 75 + [2] * 25)
    fit = Fit(table, ("predictions",), fold=make_holdout(table, 0.2, 0))
    predictions = quick_engine(iterations=1).run([fit])[0]["predictions"]
    assert predictions.mean(axis=0) == pytest.approx([0.8, 0.15, 0.05], abs=0.01)


def test_a_helper_process_gives_the_same_answers_and_its_death_loses_nothing(table):
    fit = Fit(
        table,
        ("gain",),
        7,
        sample=0.6,
        shadows=("kind",),
        params=merge_params(SELECTOR_PARAMS),
        learner=CATBOOST,
    )
    expected = processes.attempt(fit, threads=2)["gain"]
    helper = processes.Helper()
    assert helper.ask(sys.path) == "ready"
    pool = processes.Processes()
    pool._free.get()
    pool._free.put((1, helper))
    np.testing.assert_array_equal(pool.run(fit, 1, None)["gain"], expected)
    psutil.Process(helper._process.pid).kill()
    np.testing.assert_array_equal(pool.run(fit, 1, None)["gain"], expected)


def test_memory_and_the_cpu_quota_bound_the_fits_in_flight(monkeypatch):
    fits = {str(k): Fit(table_of("ab"), (), k) for k in range(20)}
    monkeypatch.setattr(workers.joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(workers, "free_bytes", lambda: 10**12)
    assert [workers.LocalWorkers(n).in_flight(fits) for n in (None, 3, -2, 64)] == [8, 3, 7, 8]
    monkeypatch.setattr(workers, "free_bytes", lambda: int(2.5 * workers.BYTES_PER_FIT))
    assert workers.LocalWorkers().in_flight(fits) == 2


def test_aliases_override_defaults_and_managed_parameters_do_not_count():
    merged = merge_params({"depth": 5, "iterations": 9, "max_depth": 2}, {"n_estimators": 3, "verbose": 0})
    assert merged == {"depth": 2, "iterations": 3}
    assert "rsm" not in merge_params({"rsm": 0.3}, {"task_type": "GPU"})


@pytest.mark.parametrize(
    ("params", "message"),
    [({"dept": 3}, "Did you mean 'depth'"), ({"depth": 99}, "depth"), ({"iterations": 0}, "at least 1")],
)
def test_bad_parameters_fail_before_any_fit(table, params, message):
    with pytest.raises(InputError, match=message):
        Engine().configured(params).check_params(table)


@pytest.mark.parametrize(
    "params",
    [
        {"bagging_temperature": 1},
        {"bootstrap_type": "No"},
        {"boosting_type": "Ordered"},
        {"auto_class_weights": "Balanced"},
    ],
)
def test_a_users_parameters_do_not_clash_with_the_defaults(table, params):
    assert quick_engine(**params).run([Fit(table, ("gain",))])[0]["gain"].sum() > 0


def test_library_use_loads_no_hydra_and_writes_nothing(tmp_path):
    program = (
        "import sys; from cbsel import *; BorutaCatBoost(max_iter=2).fit(*demo_data(60));"
        "print(sorted({'hydra', 'omegaconf', 'optuna'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert (done.stdout.strip(), list(tmp_path.iterdir())) == ("[]", [])
