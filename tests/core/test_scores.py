import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from cbsel import InputError
from cbsel.datasets.arguments import table_from_frame
from cbsel.metrics.intervals import fold_margin, jackknife_margin
from cbsel.metrics.metric import metric_for
from cbsel.table.splits import Fold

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
    without_each = np.array([np.delete(NUMBERS, row).mean() for row in range(len(NUMBERS))])
    assert jackknife_margin(without_each) == pytest.approx((high - low) / 2)


def test_overlapping_folds_widen_the_interval():
    low, high = stats.ttest_1samp(NUMBERS[:5], 0).confidence_interval()
    # With five folds the variance factor is 1/5 + 1/4 in place of 1/5.
    assert fold_margin(NUMBERS[:5], [Fold(np.arange(8), np.arange(2))] * 5) == pytest.approx(
        1.5 * (high - low) / 2
    )
