"""Every reader of new rows reads them as the run read its own, or stops in the same way."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict
from support import despite

import cbsel
from cbsel import CatBoostModel, CbselWarning, InputError

SMALL = {"scorer": {"iterations": 15, "depth": 3, "early_stopping_rounds": None}, "compute": {"n_jobs": 1}}
KEEP_ALL = {"selector": {"name": "fixed", "features": ["*"]}, "verbose": False, **SMALL}


def loans(rows, seed, year=2024):
    """As text, the way that the first table is written."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "day": pd.date_range(f"{year}-01-01", periods=rows).strftime("%Y-%m-%d"),
            "income": rng.integers(1000, 9000, rows),
            "rate": rng.integers(10, 300, rows) / 10,
            "town": rng.choice(["Söder", "Westby"], rows),
            "branch": rng.choice(["01", "02", "10"], rows),
            "owner": rng.random(rows) < 0.5,
            "term": rng.choice(["36 months", "60 months"], rows),
            "grade": rng.choice([0.1, 0.2, 1.0], rows),
            "opened": rng.choice(["2019-01-15", "2020-03-22", "2021-11-20"], rows),
        }
    )
    risks = [frame.income < 4000, frame.rate > 15, frame.town == "Söder", frame.branch == "01", frame.owner]
    risks += [frame.term == "60 months", frame.grade == 0.1, frame.opened > "2020"]
    y = 1.5 * np.sum(risks, axis=0) + rng.logistic(size=rows) > 5.5
    return frame.assign(rate=frame["rate"].astype(str) + "%", y=y.astype(int)).astype(str).astype(object)


LATER = loans(80, seed=1, year=2025)
DATASET = {"categorical": ["branch", "grade"], "keep": ["opened"], "drop": ["day"]}


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    """A saved run, opened again."""
    folder = tmp_path_factory.mktemp("dev")
    loans(300, seed=0).to_csv(folder / "loans.csv", index=False)
    evaluation = {"metric": "log_loss", "folds": 2}
    cbsel.run(folder / "loans.csv", "y", dataset=DATASET, evaluation=evaluation, **KEEP_ALL).save(
        folder / "dev"
    )
    return folder / "dev"


@pytest.fixture(scope="module")
def model(dev):
    """Fitted on the table as pandas reads it, which makes numbers of the branches."""
    first = pd.read_csv(dev.parent / "loans.csv")
    with pytest.warns(CbselWarning, match="'1', '2' stand for the first table's '01', '02'|'2', '1' stand"):
        return cbsel.load_run(dev).estimator().fit(first, first["y"])


RESPELLINGS = {
    "income": [lambda c: c.astype(int), lambda c: c.astype("float32"), lambda c: "$" + c, lambda c: c + ".0"],
    "rate": [lambda c: c.str.replace(".", ",").str.replace("%", " %"), lambda c: c.astype("string")],
    "town": [lambda c: c.str.normalize("NFD"), lambda c: " " + c, lambda c: c.astype("category")],
    "branch": [lambda c: c.astype(int), lambda c: c.astype(float), lambda c: c.str.lstrip("0")],
    "owner": [
        lambda c: c.str.lower(),
        lambda c: c.str.upper(),
        lambda c: c == "True",
        lambda c: 1 * (c == "True"),
    ],
    "grade": [lambda c: c.astype("float32"), lambda c: c.astype("float32").astype(float), lambda c: c + "0"],
    "opened": [
        pd.to_datetime,
        lambda c: pd.to_datetime(c).dt.date,
        lambda c: pd.to_datetime(c).dt.strftime("%d/%m/%Y"),
    ],
    "y": [lambda c: c.astype(float), lambda c: c == "1"],
}
FAULTS = {
    "'income' holds 'unknown'": lambda f: f.assign(
        income=f["income"].astype(object).mask(f.index == 9, "unknown").map(str)
    ),
    "'rate' has no unit": lambda f: f.assign(rate=LATER["rate"].str.rstrip("%").astype(float) / 100),
    "'income' has the unit '%'": lambda f: f.assign(income=LATER["income"] + "%"),
}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "txt": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@st.composite
def savings(draw):
    frame = LATER.copy()
    for name, ways in RESPELLINGS.items():
        frame[name] = draw(st.sampled_from([lambda cells: cells, *ways]))(frame[name])
    fault = draw(st.sampled_from([None, None, None, *FAULTS]))
    frame = FAULTS[fault](frame) if fault else frame
    return frame[draw(st.permutations(list(frame)))], draw(st.sampled_from(list(WRITERS))), fault


def readers(dev, model, frame, path):
    """Each gives the predictions for the new rows, or their log loss."""
    run = cbsel.load_run(dev)

    def score(found):
        return found.result["evaluation"]["test"]["selected"]

    second = {"dataset": DATASET | {"test_path": path}, "evaluation": run.config["evaluation"], **KEEP_ALL}
    return {
        "estimator": lambda: model.predict_proba(frame),
        "one row": lambda: model.predict_proba(frame[9:10]),
        "polars": lambda: model.predict_proba(pl.from_pandas(frame)),
        "transform": lambda: model.predict_proba(run.transform(frame)),
        "transform a file": lambda: run.transform(path)["income"].to_numpy(float),
        "predict": lambda: run.predict(frame)["prediction"].to_numpy(),
        "predict a file": lambda: run.predict(path)["prediction"].to_numpy(),
        "check": lambda: score(run.check(frame, verbose=False)),
        "second table": lambda: score(cbsel.run(dev.parent / "loans.csv", "y", **second)),
    }


@pytest.fixture(scope="module")
def expected(dev, model):
    LATER.to_csv(dev.parent / "later.csv", index=False)
    found = {name: read() for name, read in readers(dev, model, LATER, dev.parent / "later.csv").items()}
    # The estimator, fitted on the verdict's rows, is the model that the verdict scored.
    assert found["check"] == pytest.approx(log_loss(LATER["y"], found["estimator"]))
    np.testing.assert_array_equal(found["predict"], found["estimator"][:, 1])
    assert roc_auc_score(LATER["y"], found["estimator"][:, 1]) > 0.75
    return found


@despite("stand for the first table's")
@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(savings())
def test_the_same_rows_saved_in_any_way_give_the_same_predictions_or_the_same_stop(
    dev, model, expected, cli, saving
):
    frame, suffix, fault = saving
    path = Path(f"new.{suffix}").absolute()
    WRITERS[suffix](frame, path)
    applied = cli("apply", dev, path, "-o", "applied.csv")
    if fault:
        assert applied.status == 2 and fault in applied.err
    else:
        written = pd.read_csv("applied.csv", sep=";" if suffix == "txt" else ",")
        np.testing.assert_array_equal(model.predict_proba(written), expected["estimator"])
    for name, read in readers(dev, model, frame, path).items():
        if fault:
            with pytest.raises(InputError, match=fault):
                read()
        else:
            np.testing.assert_array_equal(read(), expected[name], err_msg=name)


def test_the_schema_is_saved_and_names_no_group(quick):
    frame = loans(200, seed=0).assign(customer=[f"person {k // 4}" for k in range(200)])
    quick(frame, dataset=DATASET | {"group": "customer"}, evaluation="none").save("out")
    text = Path("out/schema.json").read_text("utf-8")
    features = json.loads(text)["features"]
    assert features["rate"]["unit"] == "%" and sorted(features["branch"]["levels"]) == ["01", "02", "10"]
    assert "person" not in text


def test_the_estimator_has_the_runs_positive_class_and_sorted_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"used": rng.random(400)})
    frame["y"] = np.where(rng.random(400) < frame["used"], "bad", "good")
    keywords = KEEP_ALL | {"scorer": SMALL["scorer"] | {"monotone_constraints": {"used": 1}}}
    run = cbsel.run(frame, "y", dataset={"positive": "bad"}, **keywords)
    model = run.estimator().fit(frame, frame["y"])
    assert list(model.classes_) == ["bad", "good"] and model.score(frame, frame["y"]) > 0.7
    assert roc_auc_score(frame["y"] == "bad", model.predict_proba(frame)[:, 0]) > 0.75
    with pytest.raises(InputError, match="monotone_constraints refers to the positive class 'bad'"):
        run.estimator().fit(frame, frame["y"] == "bad")
    # scikit-learn numbers the classes before it calls fit.
    free = cbsel.run(frame, "y", dataset={"positive": "bad"}, **KEEP_ALL).estimator()
    predicted = cross_val_predict(free, frame, frame["y"], cv=2, method="predict_proba")
    assert roc_auc_score(frame["y"] == "bad", predicted[:, 0]) > 0.75


@despite("Dropped 40 rows with a missing target")
def test_the_estimator_reads_the_target_and_the_weight_as_the_run_did():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.normal(size=400), "y": rng.choice([9.5, 10.5], 400) + rng.random(400) / 100}
    )
    frame["w"] = np.where(frame["y"] < 10, 9, 1)
    frame.loc[::10, "y"] = -999
    run = cbsel.run(frame, "y", dataset={"na_values": [-999], "weight": "w"}, **KEEP_ALL)
    predicted = run.estimator().fit(frame, frame["y"]).predict(frame)
    assert predicted.mean() == pytest.approx(9.6, abs=0.05)
    np.testing.assert_array_equal(
        run.estimator().fit(frame[["a"]], frame["y"], frame["w"]).predict(frame), predicted
    )
    with pytest.raises(InputError, match=r"weight is 'w'.*sample_weight"):
        run.estimator().fit(frame[["a"]], frame["y"])


def test_a_model_matches_levels_in_any_dtype():
    X = pd.DataFrame({"dose": [0.1, 0.2] * 30, "flag": [True, True, False] * 20})
    model = CatBoostModel({"iterations": 20}, cat_features=["dose"], n_jobs=1).fit(
        X, X["dose"] * 10 + X["flag"] + 0.5
    )
    stored = X.assign(dose=X["dose"].astype("float32"), flag=X["flag"].map({True: "true", False: "false"}))
    np.testing.assert_array_equal(model.predict(stored), model.predict(X))


def test_a_kept_column_that_shares_no_level_stops_a_model_and_is_drift_to_a_check(dev, model):
    later = LATER.assign(term=LATER["term"].str[:2].astype(int))
    named = r"'term' has none of the first table's levels: it holds '\d\d', '\d\d' in place of '\d\d months'"
    with pytest.raises(InputError, match=named):
        model.predict(later)
    with warnings.catch_warnings(action="ignore"):
        with pytest.raises(InputError, match=f"{named}.*dataset.drop"):
            cbsel.run(dev.parent / "loans.csv", "y", dataset=DATASET | {"test_path": later}, **KEEP_ALL)
        # A few rows may all be new, as one row with a new level is.
        assert len(model.predict(later[:3])) == 3
    with pytest.warns(CbselWarning, match=named):
        drift = cbsel.load_run(dev).check(later, verbose=False).tables["drift"]
    assert drift.query("shifted")["feature"].tolist() == ["term"]


def test_unseen_levels_are_shown_beside_those_that_vanished_unless_they_are_usual(model):
    with pytest.warns(CbselWarning, match="lacks: 'westby'. No row holds 'Westby'"):
        model.predict(LATER.replace("Westby", "westby"))
    names = pd.DataFrame({"name": [f"person {k}" for k in range(120)]})
    fitted = CatBoostModel({"iterations": 5}, n_jobs=1).fit(names[:60], np.arange(60) % 2)
    assert len(fitted.predict(names[60:])) == 60


def test_levels_that_the_first_table_tells_apart_stay_apart():
    X = pd.DataFrame({"code": ["01", "1", "001"] * 20})
    model = CatBoostModel({"iterations": 30}, n_jobs=1).fit(X, X["code"])
    assert model.predict(X[:3]).tolist() == ["01", "1", "001"]


def test_one_row_is_read_with_the_first_tables_decimal_mark():
    amounts = np.arange(1000, 1300)
    first = pd.DataFrame({"amount": [f"1.{k % 1000:03},5" for k in amounts], "y": amounts // 100})
    with warnings.catch_warnings(action="ignore"):
        run = cbsel.run(first, "y", dataset={"trusted": "amount"}, **KEEP_ALL)
    model = run.estimator().fit(first, first["y"])
    assert model.predict(pd.DataFrame({"amount": ["1.250"]})).tolist() == [12]
    # A stored number has no decimal mark to doubt.
    assert model.predict(pd.DataFrame({"amount": [1.25, 1.251, "n/a"]})).tolist()[:2] == [10, 10]


def test_each_stop_names_a_key_or_flag_that_works_for_the_new_table_alone(dev, cli):
    LATER.assign(income=LATER["income"].mask(LATER.index == 9, "unknown")).to_csv("word.csv", index=False)
    for verb in (["check", dev, "word.csv"], ["apply", dev, "word.csv", "-o", "out.parquet"]):
        advice = cli(*verb).err.split('"')[-2]
        assert advice == "--na-values=[unknown]" and cli(*verb, advice).status == 0
    assert pd.read_parquet("out.parquet")["income"].isna().sum() == 1
    with pytest.raises(InputError, match=r"dataset\.na_values=\[unknown\]"):
        cbsel.load_run(dev).transform("word.csv")


def test_a_second_table_has_its_own_encoding_and_date_format(cli):
    first = loans(200, seed=0)
    first.assign(day=pd.to_datetime(first["day"]).dt.strftime("%d/%m/%Y")).to_csv(
        "first.csv", index=False, encoding="latin-1"
    )
    LATER.to_csv("iso.csv", index=False)
    LATER.assign(day=[f"0{k % 9 + 1}/0{k % 7 + 1}/25" for k in range(80)]).to_csv("short.csv", index=False)
    words = ["dataset.path=first.csv", "dataset.target=y", "dataset.encoding=latin-1", "dataset.time=day"]
    words += ["dataset.time_format=%d/%m/%Y", "selector=fixed", "selector.features=[town]", "evaluation=none"]

    carried = cli(*words, "dataset.test_path=iso.csv")
    assert "read as latin-1" in carried.err and "dataset.test.encoding=utf-8" in carried.err
    assert "'SÃ¶der'. No row holds 'Söder'" in carried.err
    assert "--encoding=utf-8" in cli("apply", carried.folder, "iso.csv", "-o", "out.csv").err

    words += ["dataset.test.encoding=utf-8", "dataset.test_path=short.csv", "dataset.drop=[opened]"]
    assert "dataset.test.time_format={day:%d/%m/%y}" in cli(*words).err
    ran = cli(*words, "dataset.test.time_format=%d/%m/%y")
    assert ran.result["warnings"] == [] and not ran.csv("tables/drift.csv")["shifted"].any()
    assert "Unknown key dataset.test.target" in cli(*words, "dataset.test.target=y").err


def test_swapped_tables_are_named_and_their_verdict_is_labelled():
    with pytest.warns(CbselWarning, match="ends on 2024-03-20, before the first table begins on 2025-01-01"):
        run = cbsel.run(
            loans(200, 0, 2025), "y", dataset={"time": "day", "test_path": loans(80, 1)}, **KEEP_ALL
        )
    assert run.result["evaluation"]["test"]["optimistic"]


def test_a_transformed_file_has_categories_for_other_libraries(dev):
    LATER.to_csv(dev.parent / "plain.csv", index=False)
    reduced = cbsel.load_run(dev).transform(dev.parent / "plain.csv")
    assert list(reduced.select_dtypes("category")) == ["town", "branch", "owner", "term", "grade"]
    assert reduced["branch"].tolist() == LATER["branch"].tolist()


def test_a_new_tables_missing_codes_hold_for_a_known_level(dev):
    checked = cbsel.load_run(dev).check(LATER, dataset={"na_values": ["Westby"]}, verbose=False)
    missing = checked.tables["drift"].set_index("feature").loc["town", "missing_change"]
    assert missing == pytest.approx((LATER["town"] == "Westby").mean())


def test_roles_and_durations_in_new_rows_are_read_as_they_were(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"wait": pd.to_timedelta(rng.integers(1, 99, 200), unit="h"), "y": rng.poisson(3, 200)}
    )
    frame["cover"] = [f"{days} d" for days in rng.integers(60, 70, 200)]
    # Only the last rows show that the day comes first.
    frame["day"] = [f"05/0{1 + k // 40}/2020" for k in range(180)] + ["20/06/2020"] * 20
    dataset = {
        "exposure": "cover",
        "numeric": ["cover"],
        "objective": "poisson",
        "keep": ["wait"],
        "time": "day",
    }
    with warnings.catch_warnings(action="ignore"):
        run = cbsel.run(frame, "y", dataset=dataset, **KEEP_ALL)
    model = run.estimator().fit(frame[:120], frame["y"][:120])
    frame.to_csv(tmp_path / "new.csv", index=False)
    np.testing.assert_array_equal(model.predict(pd.read_csv(tmp_path / "new.csv")), model.predict(frame))


def test_long_codes_survive_a_reduction_to_parquet(quick, cli):
    frame = pd.DataFrame(
        {"code": pd.array([2**60 + 1, 2**60 + 2, None] * 20, "Int64"), "y": [0, 1, 1, 0] * 15}
    )
    frame.to_parquet("first.parquet")
    run = quick(
        "first.parquet", dataset={"categorical": ["code"]}, selector=KEEP_ALL["selector"], evaluation="none"
    )
    cli("apply", run.save("out"), "first.parquet", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet")["code"].dropna().tolist() == frame["code"].dropna().tolist()


def test_ids_that_differ_only_as_text_stay_apart(tmp_path):
    frame, ids = pd.DataFrame({"x": np.arange(60) % 7, "y": np.arange(60) % 2}), ["1.1", "1.10", "2.5"]
    frame.head(3).assign(item=ids).to_csv(tmp_path / "new.csv", index=False)
    run = cbsel.run(frame, "y", evaluation="none", **KEEP_ALL)
    assert list(run.predict(tmp_path / "new.csv", ids=["item"])["item"]) == ids
