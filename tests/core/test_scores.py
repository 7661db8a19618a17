import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from cbsel import InputError
from cbsel.core.splits import Fold
from cbsel.datasets.arguments import table_from_frame
from cbsel.judging.comparison import Comparison
from cbsel.judging.verdict import verdict
from cbsel.metrics.intervals import fold_margin, jackknife_margin
from cbsel.metrics.metric import Metric, metric_for

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.random(90)})
WEIGHT, LABELS, NUMBERS = RNG.random(90) + 0.1, RNG.integers(2, size=90), RNG.normal(size=90)
P = RNG.integers(1, 10, 90) / 10


@pytest.mark.parametrize(
    ("name", "y", "reference"),
    [
        ("roc_auc", LABELS, metrics.roc_auc_score),
        ("log_loss", LABELS, metrics.log_loss),
        ("average_precision", LABELS, metrics.average_precision_score),
        ("f1", LABELS, lambda y, p, **weights: metrics.f1_score(y, p > 0.5, **weights)),
        ("rmse", NUMBERS, metrics.root_mean_squared_error),
        ("gini", LABELS, lambda y, p, **weights: 2 * metrics.roc_auc_score(y, p, **weights) - 1),
        (
            "ks",
            LABELS,
            lambda y, p, **weights: np.abs(np.subtract(*metrics.roc_curve(y, p, **weights)[:2])).max(),
        ),
        ("mae", NUMBERS, metrics.mean_absolute_error),
        (
            "log_rmse",
            np.exp(NUMBERS),
            lambda y, p, **w: metrics.root_mean_squared_error(np.log(y), np.log(p), **w),
        ),
        ("pinball", NUMBERS, metrics.mean_pinball_loss),
        ("poisson_deviance", NUMBERS.clip(0), metrics.mean_poisson_deviance),
        ("gamma_deviance", np.exp(NUMBERS), metrics.mean_gamma_deviance),
        (
            "tweedie_deviance",
            NUMBERS.clip(0),
            lambda y, p, **w: metrics.mean_tweedie_deviance(y, p, power=1.5, **w),
        ),
        ("r2", NUMBERS, metrics.r2_score),
    ],
)
def test_weighted_metrics_match_scikit_learn(name, y, reference):
    table = table_from_frame(X, y, sample_weight=WEIGHT)
    predictions = np.column_stack([1 - P, P]) if table.y.is_classes else P
    assert metric_for(table, name, "m")(table, predictions) == pytest.approx(
        reference(y, P, sample_weight=WEIGHT)
    )


@pytest.mark.parametrize(
    ("name", "y"), [("rmse", LABELS), ("r2", LABELS), ("accuracy", NUMBERS), ("auc", LABELS)]
)
def test_an_unsuitable_metric_is_refused(name, y):
    with pytest.raises(InputError, match=name):
        metric_for(table_from_frame(X, y), name, "evaluation.metric")


def test_the_jackknife_of_a_mean_is_the_t_interval():
    low, high = stats.ttest_1samp(NUMBERS, 0).confidence_interval()
    assert jackknife_margin(lambda rows: NUMBERS[rows].mean(), np.arange(90)) == pytest.approx(
        (high - low) / 2
    )


def test_overlapping_folds_widen_the_interval():
    low, high = stats.ttest_1samp(NUMBERS[:5], 0).confidence_interval()
    # With five folds the variance factor is 1/5 + 1/4 in place of 1/5.
    assert fold_margin(NUMBERS[:5], [Fold(np.arange(8), np.arange(2))] * 5) == pytest.approx(
        1.5 * (high - low) / 2
    )


@pytest.mark.parametrize(
    ("metric", "selected", "margin", "enough", "outcome", "words"),
    [
        ("roc_auc", 0.83, 0.01, True, "better", "Selection helped"),
        ("roc_auc", 0.798, 0.001, True, "as_good", "as good"),
        ("roc_auc", 0.75, 0.01, True, "worse", "did harm"),
        ("roc_auc", 0.79, 0.05, True, "unclear", "Too few rows"),
        ("roc_auc", 0.8, 0.0, False, "unclear", "Too few rows"),
        ("rmse", 0.75, 0.01, True, "better", "Selection helped"),
        ("rmse", 0.83, 0.01, True, "worse", "by about 0.03 rmse"),
    ],
)
def test_verdicts(metric, selected, margin, enough, outcome, words):
    found = verdict(
        Comparison(selected, 0.8, margin, 100, enough, 0.5, True), Metric(metric), 3, 9, tolerance=0.01
    )
    assert found["outcome"] == outcome
    assert words in found["text"]


def test_a_verdict_says_first_that_no_model_beats_a_constant():
    found = verdict(
        Comparison(0.53, 0.45, 0.05, 100, True, 0.5, False), Metric("roc_auc"), 3, 9, tolerance=0.01
    )
    assert (found["outcome"], found["beats_constant"]) == ("unclear", False)
    assert found["text"].startswith("Neither model") and "helped" not in found["text"]
