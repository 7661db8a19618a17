"""What a `Run` can do."""

import pickle
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.model_selection import cross_val_score
from support import despite, small_frame

import cbsel


@despite("as the search sets it", "holdout is too small", "only the start of a grid")
def test_a_saved_run_loads_as_it_was_and_replays(quick, cli):
    names = {"strong": "007", "twin": "=1+1", "kind": "NA", "noise": "1e5"}
    frame = small_frame(100).rename(columns=names)
    found = quick(frame, tune={"name": "grid", "n_trials": 2})
    loaded = cbsel.load_run(found.save("out"))
    assert (loaded.result, loaded.config, loaded.verdict) == (found.result, found.config, found.verdict)
    pd.testing.assert_frame_equal(loaded.features, found.features, check_dtype=False)
    assert set(loaded.tables["importance_history"]["feature"]) >= set(names.values())
    loaded.save("copy")
    study = optuna.load_study(study_name=None, storage=JournalStorage(JournalFileBackend("copy/study.log")))
    assert len(study.trials) == 2

    assert "was a frame" in cli("replay", "out").err
    frame.to_csv("data.csv", index=False)
    assert "The result is identical" in cli("replay", "out", "--data", "data.csv").out


def test_saving_replaces_nothing(quick):
    found = quick(small_frame(100), evaluation="none")
    found.save("out"), found.save("out")
    assert len(list(Path("out").glob("earlier-runs/*/result.json"))) == 1
    Path("features.csv").write_text("mine", encoding="utf-8")
    with pytest.raises(cbsel.InputError, match="did not write"):
        found.save(".")


def test_transform_gives_what_apply_gives(quick, cli):
    frame = small_frame(100).rename(columns={"strong": " strong "}).set_axis(range(5, 105))
    found = quick(frame, evaluation="none")
    frame.to_csv("new.csv", index=False, sep=";")
    cli("apply", found.save("out"), "new.csv", "--id", "colour", "-o", "out.parquet")
    applied = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(found.transform("new.csv", ids="colour"), applied, check_column_type=False)

    reduced = found.transform(frame, ids=["colour"])
    assert list(reduced.columns.str.strip()) == list(applied) and reduced.equals(frame[reduced.columns])
    lazy = found.transform(pl.from_pandas(frame).lazy(), ids=["colour"])
    assert lazy.collect().equals(pl.from_pandas(reduced))
    with pytest.raises(cbsel.InputError, match="lacks selected columns: 'strong'"):
        found.transform(frame.drop(columns=" strong "))


@despite("holdout is too small")
def test_the_estimator_reads_the_raw_table_as_the_run_did(quick):
    clean = small_frame(100).assign(day=pd.date_range("2020-01-01", periods=100).strftime("%Y-%m-%d"))
    clean.loc[::9, ["twin", "kind"]] = np.nan
    raw = clean.assign(strong=clean["strong"].map("${}".format), twin=clean["twin"].fillna(-999))
    raw.rename(columns={"kind": "kind "}).to_csv("data.csv", index=False)
    found = quick("data.csv", dataset={"na_values": [-999], "keep": ["strong", "twin", "kind", "day"]})
    raw, y = pd.read_csv("data.csv"), clean["y"]
    model = pickle.loads(pickle.dumps(found.estimator().fit(raw, y)))
    expected = found.estimator().fit(clean, y).predict_proba(clean)
    assert isinstance(model, cbsel.CatBoostModel) and model.catboost_params["depth"] == 2
    np.testing.assert_array_equal(model.predict_proba(raw), expected)
    np.testing.assert_array_equal(model.predict_proba(pl.read_csv("data.csv").head(1)), expected[:1])
    assert cross_val_score(found.estimator(), raw, y, cv=2, scoring="roc_auc").min() > 0.7


def test_loading_a_run_that_failed_gives_the_cause(cli):
    cli("dataset.path=gone.csv", "dataset.target=y", "hydra.run.dir=out")
    with pytest.raises(cbsel.InputError, match=r"is failed \(.*gone\.csv does not exist"):
        cbsel.load_run("out")
