import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import log_loss
from support import despite, small_frame, small_xy

import cbsel
from cbsel import CatBoostModel, CbselWarning, InputError

KEEP = {"name": "fixed", "features": ["strong", "kind", "shop"]}
SCORER = {"iterations": 30, "depth": 3}


def table(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    frame = small_frame(rows, seed).assign(
        shop=rng.choice([f"s{k}" for k in range(15)], rows), w=rng.uniform(0.5, 2, rows).round(2)
    )
    mean = np.exp(0.5 * frame["strong"])
    return frame.assign(
        three=np.digitize(frame["strong"] + rng.normal(size=rows), [-1, 1]) + 1,
        status=frame["y"]
        .replace("yes", "bad")
        .mask(rng.random(rows) < 0.3, rng.choice(["open", "worse"], rows)),
        amount=(mean * rng.gamma(5, size=rows)).round(2),
        events=rng.poisson(mean),
    )


@pytest.mark.parametrize("evaluation", ["holdout", "none"])
@pytest.mark.parametrize(
    ("target", "keys"),
    [
        ("y", {"positive": "no", "weight": "w"}),
        ("three", {}),
        ("status", {"positive": ["bad", "worse"], "negative": ["no"], "rows": {"kind": ["a", "b"]}}),
        ("status", {"positive": "bad", "negative": "no"}),
        ("amount", {"weight": "w", "na_values": {"shop": ["s1"]}}),
        *(("amount", {"objective": name}) for name in ("log_rmse", "mae", "gamma")),
        ("amount", {"objective": "quantile", "quantile": 0.9}),
        ("events", {"objective": "poisson", "exposure": "w"}),
        ("events", {"objective": "tweedie", "exposure": "w", "group": "shop"}),
    ],
)
@despite(
    "Dropped",
    "Left out",
    "Unlike the training rows",
    "levels that the first table lacks",
    "too small",
    "leak",
)
def test_predict_equals_the_estimator_on_the_same_rows(quick, target, keys, evaluation):
    train, new = table(), table(50, seed=1)
    train.to_csv("train.csv", index=False)
    selector = KEEP | {"features": ["strong", "kind"]} if "group" in keys else KEEP
    judged = {"name": evaluation, "folds": 2}
    run = quick("train.csv", target, dataset=keys, selector=selector, scorer=SCORER, evaluation=judged)
    model = run.estimator().fit(train, train[target])
    run.save("run")
    if evaluation == "holdout":
        Path("train.csv").unlink()
    predicted = cbsel.load_run("run").predict(new)
    if run.result["dataset"]["task"] == "binary":
        positive = list(model.classes_).index(run.result["dataset"]["classes"][1])
        np.testing.assert_array_equal(predicted["prediction"], model.predict_proba(new)[:, positive])
        assert model.score(train, train[target]) > 0.6
    else:
        np.testing.assert_array_equal(predicted["prediction"], model.predict(new))
    if target == "three":
        assert list(predicted) == ["prediction", "probability_1", "probability_2", "probability_3"]
        np.testing.assert_array_equal(predicted.iloc[:, 1:], model.predict_proba(new))
    assert predicted.iloc[:, -1].nunique() > 10


def test_the_saved_model_is_the_one_that_the_verdict_scored(quick):
    later = table(200, seed=1)
    scorer = SCORER | {"iterations": 300, "learning_rate": 0.5}
    run = quick(
        table(),
        dataset={"test_path": later, "drop": ["status", "three"]},
        selector=KEEP,
        scorer=scorer,
        evaluation={"metric": "log_loss"},
    )
    assert run.result["model"]["rows"] == 240 and run.result["model"]["trees"] < 100
    loss = log_loss(later["y"], run.predict(later)["prediction"])
    assert loss == pytest.approx(run.result["evaluation"]["test"]["selected"], rel=1e-12)


@despite("repeating an earlier row")
def test_copies_are_dropped_by_all_features_and_not_by_the_kept_ones(quick):
    frame = pd.concat([small_frame(), small_frame()[:60]], ignore_index=True)
    run = quick(frame, dataset={"repeated_rows": "drop"}, selector=KEEP | {"features": ["kind"]})
    model = run.estimator().fit(frame, frame["y"])
    np.testing.assert_array_equal(run.predict(frame)["prediction"], model.predict_proba(frame)[:, 1])


def test_an_empty_list_predicts_the_rate(quick):
    frame = small_frame()[["noise", "y"]]
    run = cbsel.load_run(quick(frame, selector="relevance").save("run"))
    for new in (frame, pl.from_pandas(frame)):
        assert run.predict(new)["prediction"].tolist() == pytest.approx([(frame["y"] == "yes").mean()] * 240)


@pytest.fixture
def saved(run):
    return run("selector=fixed", "selector.features=[strong,twin,kind]").folder


def test_a_copy_of_the_folder_scores_every_row_in_order(cli, saved):
    new = small_frame(40, seed=1).assign(id=[f"{k:03}" for k in range(40)], prediction=1)
    new.loc[[3, 39]] = None
    new.to_csv("new.csv", index=False)
    shutil.copytree(saved, "copy")
    shutil.rmtree("runs")
    Path("data.csv").unlink()
    assert cli("predict", "copy", "new.csv", "-o", "out.csv", "--id", "id").status == 0
    written, run = pd.read_csv("out.csv", dtype={"id": str}), cbsel.load_run("copy")
    assert (
        list(written) == ["id", "prediction"]
        and written["id"].fillna("").tolist() == new["id"].fillna("").tolist()
    )
    shuffled = run.predict(new.sample(frac=1, random_state=0))
    assert shuffled["prediction"].sort_index().tolist() == pytest.approx(written["prediction"].tolist())
    assert Path("copy/model/learner.cbm").read_bytes()[:4] == b"CBM1" and run.predict(new[:0]).shape == (0, 1)
    for flags, message in (
        (["--id", "key"], "lacks 'key'"),
        (["--id", "prediction"], "name of a column of pred"),
    ):
        assert message in cli("predict", "copy", "new.csv", "-o", "out.csv", *flags).err
    new.drop(columns="twin").to_csv("new.csv", index=False)
    assert "lacks selected columns: 'twin'" in cli("predict", "copy", "new.csv", "-o", "out.csv").err


def test_what_is_unlike_the_training_rows_is_counted_in_one_line(cli, saved):
    new = small_frame(40, seed=1)
    new.loc[:19, "kind"], new.loc[:2, "strong"], new.loc[2:3, "twin"] = "z", 99, -99
    new.to_csv("new.csv", index=False)
    (line,) = cli("predict", saved, "new.csv", "-o", "out.csv").err.splitlines()
    assert (
        "20 rows with an unseen level (20 in 'kind', such as 'z')" in line
        and "4 rows with a value far" in line
    )
    new.assign(kind="z").to_csv("new.csv", index=False)
    assert cli("predict", saved, "new.csv", "-o", "out.csv").status == 2


@pytest.mark.parametrize("verb", ["apply", "predict"])
def test_a_first_row_of_words_is_a_stop_unless_the_runs_table_had_it(cli, run, verb):
    def write(name, word):
        frame = small_frame().astype(object)
        frame.iloc[0] = [word] * 3 + [None] * 3
        frame.to_csv(name, index=False)

    write("data.csv", "kg")
    write("new.csv", "pending")
    folder = run("selector=fixed", "selector.features=[strong,twin]").folder
    assert "Wrote 239 rows" in cli(verb, folder, "data.csv", "-o", "out.csv").out
    assert "holds 'pending'" in cli(verb, folder, "new.csv", "-o", "out.csv").err
    assert "Wrote 240 rows" in cli(verb, folder, "new.csv", "-o", "out.csv", "--na-values", "pending").out


def test_a_changed_model_is_refused_and_a_missing_one_is_trained_again(cli, saved):
    cli("predict", saved, "data.csv", "-o", "first.csv")
    model = saved / "model" / "learner.cbm"
    model.write_bytes(model.read_bytes()[:-1])
    assert "learner.cbm is missing or damaged" in cli("predict", saved, "data.csv", "-o", "out.csv").err
    shutil.rmtree(model.parent)
    Path("data.csv").rename("moved.csv")
    assert "--data FILE" in cli("predict", saved, "moved.csv", "-o", "out.csv").err
    cli("predict", saved, "moved.csv", "-o", "out.csv", "--data", "moved.csv")
    assert Path("out.csv").read_bytes() == Path("first.csv").read_bytes()
    assert (
        "never overwritten"
        in cli("predict", saved, "first.csv", "-o", "moved.csv", "--data", "moved.csv").err
    )


def test_a_run_without_a_target_has_no_model(quick):
    run = quick(
        small_xy()[0][["strong", "noise"]],
        None,
        selector={"name": "vif", "model": "linear"},
        evaluation="none",
    )
    with pytest.raises(InputError, match="no target"):
        run.predict(small_frame())


def test_scikit_learn_can_select_from_the_model():
    X, y = small_xy()
    model = CatBoostModel(SCORER, task_type="classification", features=["strong", "noise"])
    fitted = SelectFromModel(model).fit(X, y)
    assert list(fitted.get_feature_names_out()) == ["strong"] and list(
        fitted.estimator_.feature_names_in_
    ) == list(X)
    assert fitted.estimator_.feature_importances_.sum() == pytest.approx(1)


def test_a_count_that_could_be_either_task_gets_a_warning():
    X, visits = small_xy()[0], np.arange(240) % 10
    with pytest.warns(CbselWarning, match="task_type"):
        CatBoostModel({"iterations": 2}).fit(X, visits)
    assert hasattr(CatBoostModel({"iterations": 2}, task_type="multiclass").fit(X, visits), "classes_")


def test_a_run_without_a_model_trains_on_a_changed_table_only_if_that_is_named(run, cli):
    folder = run("selector=iv", "evaluation=none").folder
    small_frame(seed=1).to_csv("data.csv", index=False)
    assert "own table has changed" in cli("predict", folder, "data.csv", "-o", "s.csv").err
    assert not Path("s.csv").exists()
    assert cli("predict", folder, "data.csv", "-o", "s.csv", "--data", "data.csv").status == 0
