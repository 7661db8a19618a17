import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, f1_score, recall_score
from support import small_frame, small_xy

from cbsel import analyze
from cbsel.analyses.calibration import Calibration
from cbsel.engine import training

QUICK = {"catboost_params": {"iterations": 40, "depth": 3, "learning_rate": 0.5, "early_stopping_rounds": 3}}


def test_no_out_of_fold_prediction_depends_on_its_own_label():
    X, y = small_xy(120)
    before = analyze("oof", X, y, folds=3, **QUICK).tables["oof"]
    for row in (0, 17, 58, 119):
        flipped = y.mask(y.index == row, "no" if y[row] == "yes" else "yes")
        after = analyze("oof", X, flipped, folds=3, **QUICK).tables["oof"]
        same_fold = before["fold"] == before.loc[row, "fold"]
        assert after[same_fold].equals(before[same_fold])
        assert not after[~same_fold].equals(before[~same_fold])


def test_a_planted_pair_ranks_first():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 5)), columns=list("abcde"))
    found = analyze("interactions", X, 2 * X.a + X.b + X.c * X.d + rng.normal(size=1500))
    assert sorted(found.summary["strongest"]) == ["c", "d"]


@pytest.mark.parametrize(
    ("settings", "merit"),
    [
        ({"objective": "f1"}, f1_score),
        (
            {"objective": "youden"},
            lambda y, flags: recall_score(y, flags) + recall_score(y, flags, pos_label=0),
        ),
        (
            {"objective": "cost", "false_negative_cost": 5},
            lambda y, flags: -np.sum(5 * y * ~flags + (1 - y) * flags),
        ),
    ],
)
def test_the_threshold_is_the_best_by_brute_force(settings, merit):
    rng = np.random.default_rng(0)
    raw = rng.random(80).round(2)
    y = (rng.random(80) < raw).astype(int)
    threshold = Calibration(**settings).best_threshold(pd.DataFrame({"raw": raw, "y": y, "weight": 1.0}))
    assert merit(y, raw >= threshold) == pytest.approx(max(merit(y, raw >= cut) for cut in raw))


def test_calibration_mends_a_biased_model():
    X, y = small_xy(600)
    biased = QUICK["catboost_params"] | {"learning_rate": 0.01}
    brier = analyze("calibration", X, y, catboost_params=biased).summary["brier"]
    assert max(brier["sigmoid"], brier["isotonic"]) < 0.8 * brier["raw"]


def test_from_the_command_line_calibration_is_judged_on_the_holdout(run):
    frame = small_frame()
    frame.loc[4, "y"] = None
    frame.to_csv("data.csv", index=False)
    ran = run("selector=rfe", "analysis=[calibration,oof,interactions]")
    oof = ran.csv("tables/oof.csv")
    assert oof["row"].tolist() == list(range(1, 241))
    assert oof.index[oof["prediction"].isna()].tolist() == [4]
    held = oof["fold"] == 0
    calibration, labels = ran.result["analyses"]["calibration"], frame["y"][held] == "yes"
    assert calibration["brier"]["raw"] == pytest.approx(brier_score_loss(labels, oof["prediction"][held]))
    assert calibration["value"] == pytest.approx(
        f1_score(labels, oof["prediction"][held] >= calibration["threshold"])
    )
    assert "Reliability" in (ran.folder / "report.html").read_text("utf-8")


def test_an_unsuitable_analysis_is_refused_before_any_fit(run, tmp_path):
    assert "needs a binary target" in run("dataset.target=noise", "analysis=[calibration]", status=2).err
    assert not (tmp_path / "runs" / ".cache").exists()


def test_calibration_of_many_classes_mends_a_biased_model(monkeypatch):
    # The bias is that of class weights that are not scaled back.
    monkeypatch.setattr(training, "_class_factors", lambda probabilities, target: None)
    X, _ = small_xy(600)
    y = pd.qcut(X["strong"] + np.random.default_rng(0).normal(size=600), 3, labels=["low", "mid", "high"])
    biased = QUICK["catboost_params"] | {"class_weights": {"mid": 30}}
    found = analyze("calibration", X, y, catboost_params=biased, n_jobs=1)
    oof = analyze("oof", X, y, catboost_params=biased, n_jobs=1).tables["oof"]
    errors = [(oof[f"prediction_{label}"] - (y == label)) ** 2 for label in y.cat.categories]
    brier = found.summary["brier"]
    assert brier["raw"] == pytest.approx(sum(errors).mean())
    assert brier["sigmoid"] < 0.85 * brier["raw"]
    assert set(found.tables["class_reliability"]["class"]) == {"low", "mid", "high"}
