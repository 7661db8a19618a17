"""The skill that a list keeps, its interval, and the outcome. The models here are scripted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit
from sklearn.metrics import d2_log_loss_score, r2_score, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from support import despite, scripted_engine

import cbsel
from cbsel import SelectionResult, Selector
from cbsel.datasets.arguments import table_from_frame
from cbsel.job.stages.assessment import assess
from cbsel.judging.comparison import Predicted, compare
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.partition import partition_rows
from cbsel.judging.scorer import Scorer
from cbsel.judging.verdict import settles_at_first_look, verdict
from cbsel.metrics.intervals import ratio_interval
from cbsel.metrics.metric import Metric
from cbsel.records.migrations import migrated_config
from cbsel.selectors.transformers import FixedList
from cbsel.table.splits import Fold, make_holdout


def problem(rows, weak=0.5, binary=False, seed=0, **roles):
    """`a` and `b` hold the true effects, so a model that adds up its columns is right. `a` has 1 / (1 + weak²)."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 2)) * [1, weak], columns=["a", "b"])
    y = X.sum(axis=1) + (rng.logistic(size=rows) if binary else rng.normal(size=rows))
    return table_from_frame(X, y > 0 if binary else y, **roles)


def sum_of_columns(table, rows):
    total = sum((table.values(name)[rows] for name in table.features), np.zeros(len(rows)))
    return np.column_stack([expit(-total), expit(total)]) if table.y.is_classes else total


def scorer_of(metric="rmse", **params):
    def script(fit):
        predictions = sum_of_columns(fit.table, fit.fold.test)
        return {"trees": np.array(5), "learning_curve": np.array([[5, 0.5]]), "predictions": predictions}

    return Scorer(replace(scripted_engine(script), params=params, role="scorer"), Metric(metric), folds=3)


def compared(table, metric="rmse", **params):
    """`a` beside both columns, with the same rows for the constant and for the test."""
    rows = np.arange(len(table))
    predictions = [sum_of_columns(view, rows) for view in (table.with_features("a"), table)]
    return compare(table, [Predicted(Fold(rows, rows), predictions)], scorer_of(metric, **params))


def assessed(table, selector=None, metric="rmse", **options):
    scorer, options = scorer_of(metric), EvaluationOptions(**options)
    rows = partition_rows(table, scorer.engine.root_seed, options)
    return assess(selector or FixedList(["a"]), rows, scripted_engine(None), scorer, options), scorer


def test_fiellers_ends_are_where_a_t_test_just_rejects():
    rng = np.random.default_rng(0)
    whole = rng.normal(1, 2, 60)
    own = 0.8 * whole + rng.normal(size=60)
    estimate = own.sum() / whole.sum()

    def excess(ratio):
        return stats.ttest_1samp(own - ratio * whole, 0).pvalue - 0.05

    ends = [optimize.brentq(excess, estimate, estimate + step) for step in (-5, 5)]
    assert ratio_interval(own, whole) == pytest.approx(ends)
    assert ratio_interval(own, whole - whole.mean() + 0.1) is None


@pytest.mark.parametrize("binary", [False, True])
def test_skill_kept_is_a_ratio_of_scikit_learns_shares_explained(binary):
    table = problem(500, binary=binary, sample_weight=np.arange(500) % 3 + 1)
    found, explained = (
        compared(table, "roc_auc" if binary else "rmse"),
        d2_log_loss_score if binary else r2_score,
    )
    own, whole = (explained(table.y.values, found.predictions[k], sample_weight=table.weight) for k in (0, 1))
    assert found.skill_kept(0, of=1).value == pytest.approx(own / whole)


def test_under_class_weights_the_skill_is_still_that_of_the_plain_loss():
    table = problem(500, binary=True)
    found = compared(table, "roc_auc", scale_pos_weight=1.3)
    own, whole = (d2_log_loss_score(table.y.values, found.predictions[k]) for k in (0, 1))
    assert found.skill_kept(0, of=1).value == pytest.approx(own / whole)


@pytest.mark.parametrize("copies", [1, 6])
def test_the_interval_holds_the_true_share_whether_rows_are_independent_or_in_groups(copies):
    held = []
    for seed in range(150):
        table = problem(150, seed=seed).take(np.repeat(np.arange(150), copies))
        share = compared(replace(table, group=table.rows)).skill_kept(0, of=1)
        held.append(share.low <= 0.8 <= share.high)
    assert 0.9 <= np.mean(held) < 1


@pytest.mark.parametrize(
    ("rows", "weak", "outcome", "cause", "words"),
    [
        (5000, 0.1, "as_good", None, "keeps 99% of the model's skill (95% interval 99% to 100%)"),
        (5000, 0.5, "worse", None, "by over 5%"),
        (100, 0.3, "unclear", "rows", "times the rows"),
        (20_000, 0.2294, "unclear", "near_the_bar", "more rows would hardly settle it"),
        (20, 0.1, "unclear", "rows", "Too few rows"),
    ],
)
def test_the_outcome_follows_from_the_share(rows, weak, outcome, cause, words):
    said = verdict(compared(problem(rows, weak)), kept=1, total=2, tolerance=0.05)
    assert (said.outcome, said.cause) == (outcome, cause) and words in said.text


def test_one_verdict_serves_every_metric_and_no_interval_leaves_its_range():
    table = problem(2000, weak=0.4, binary=True)
    texts = [verdict(compared(table, metric), 1, 2, 0.05).text for metric in ("roc_auc", "gini", "log_loss")]
    of_the_skill, _, of_the_metric = zip(*(text.partition(", and its ") for text in texts), strict=True)
    assert len(set(of_the_skill)) == 1 and len(set(of_the_metric)) == 3
    X = pd.DataFrame({"a": np.linspace(-9, 9, 40), "b": 0.0})
    nearly_perfect = compared(table_from_frame(X, (X["a"] > 0) ^ (X.index == 15)), "roc_auc").score(0)
    assert nearly_perfect.low < nearly_perfect.value < nearly_perfect.high == 1


def test_a_list_no_better_than_a_constant_is_worse_however_faint_the_signal():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": np.zeros(20_000), "b": 0.1 * rng.normal(size=20_000)})
    assert (
        verdict(compared(table_from_frame(X, X["b"] + rng.normal(size=20_000))), 1, 2, 0.05).outcome
        == "worse"
    )


def test_without_skill_there_is_no_share():
    table = problem(500)
    shuffled = table.with_target(
        replace(table.y, values=np.random.default_rng(0).permutation(table.y.values))
    )
    said = verdict(compared(shuffled), 1, 2, 0.05)
    assert (said.outcome, said.cause, said.beats_constant) == ("unclear", "no_skill", False)


class Spy(Selector):
    """Keeps `a`, and notes the rows that it saw."""

    def __init__(self):
        self.saw = []

    def select(self, table, engine):
        self.saw.append(set(table.rows))
        return SelectionResult.from_columns(table, {"status": ["selected", "rejected"], "reason": "Told to."})


def test_where_the_holdout_decides_auto_is_the_holdout():
    (auto, own), (holdout, other) = (
        assessed(problem(3000, 0.05), method=method) for method in ("auto", "holdout")
    )
    assert auto.evaluation == holdout.evaluation and auto.evaluation.verdict.outcome == "as_good"
    assert own.engine.counts.fits == other.engine.counts.fits


def test_where_it_cannot_auto_tests_each_row_once_and_selects_on_all():
    table, spy = problem(1000, weak=0.2, binary=True), Spy()
    assert assessed(table, metric="roc_auc", method="holdout")[0].evaluation.verdict.outcome == "unclear"
    found, _ = assessed(table, spy, metric="roc_auc")
    folds = found.rows.outer_folds
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(1000))
    assert sorted(map(sorted, spy.saw)) == sorted(
        [list(range(1000)), *(sorted(fold.train) for fold in folds)]
    )
    assert all(not set(fold.train) & set(fold.test) for fold in folds) and len(folds) == 5
    assert (found.evaluation.method, found.evaluation.selection_rows) == ("nested", 1000)
    by_fold = [roc_auc_score(table.y.values[fold.test], table.values("a")[fold.test]) for fold in folds]
    assert found.evaluation.test.selected == pytest.approx(np.mean(by_fold), abs=1e-3)


@pytest.mark.parametrize("role", ["groups", "time"])
def test_the_further_folds_part_no_group_and_never_train_on_the_future(role):
    label = np.arange(400) // 5
    folds = assessed(problem(400, weak=0.23, **{role: label}))[0].rows.outer_folds
    assert len(folds) >= 4 and all(not set(label[fold.train]) & set(label[fold.test]) for fold in folds)
    assert role == "groups" or all(fold.train.max() < fold.test.min() for fold in folds)


def test_folds_that_choose_other_lists_are_named():
    class Fickle(Spy):
        def select(self, table, engine):
            status = ["selected" if len(table) == 200 else "rejected", "rejected"]
            return SelectionResult.from_columns(table, {"status": status, "reason": "Told to."})

    said = assessed(problem(200), Fickle(), method="nested")[0].evaluation.verdict
    assert "The outer folds kept 0 columns" in said.text and "says little of its 1." in said.text


def test_late_rows_without_outcomes_are_named_as_the_cause():
    table = problem(1000, binary=True, time=np.arange(1000) // 20)
    young = table.with_target(replace(table.y, values=np.where(table.time >= 38, 0, table.y.values)))
    said = assessed(young, metric="roc_auc")[0].evaluation.verdict
    assert said.cause == "no_outcomes" and "not yet in" in said.text and "Too few" not in said.text


def test_groups_with_a_rare_event_are_spread_as_scikit_learn_spreads_them():
    account = np.repeat(np.arange(400), 24)
    y = (account < 50) & (np.arange(9600) % 24 == 0)
    table = table_from_frame(pd.DataFrame({"a": account}), y, groups=account)
    theirs = y[next(StratifiedGroupKFold(5).split(account, y, account))[1]].sum()
    assert {y[make_holdout(table, 0.2, seed).test].sum() for seed in range(20)} == {theirs} == {10}


@despite("holdout is too small", "too few dates")
def test_worth_has_the_verdicts_floor_and_one_fold_has_no_spread():
    table = problem(70, binary=True)
    frame = pd.DataFrame(
        {"a": table.values("a"), "b": table.values("b"), "y": table.y.values, "month": np.arange(70) % 3}
    )
    keywords = {
        "selector": FixedList(["*"]),
        "scorer": {"iterations": 5},
        "evaluation": "holdout",
        "verbose": False,
    }
    run = cbsel.run(frame, "y", analysis="worth", dataset={"time": "month"}, **keywords)
    assert (
        run.result["analyses"]["worth"]["text"].startswith("Too few rows")
        and run.tables["worth"]["low"].isna().all()
    )
    assert "One fold of" in run._repr_html_() and "± 0" not in run._repr_html_()


@pytest.mark.parametrize(
    ("dataset", "then", "now"), [({}, 0.01, 0.05), ({}, 0.02, 0.02), ({"test": None}, 0.01, 0.01)]
)
def test_only_a_saved_default_tolerance_moves(dataset, then, now):
    config = migrated_config({"dataset": dataset, "evaluation": {"tolerance": then}}).config
    assert config["evaluation"]["tolerance"] == now


def test_several_folds_widen_the_interval_for_the_luck_of_the_final_model():
    table, rows = problem(324), np.arange(324)
    views = table.with_features("a"), table
    halves = [
        Predicted(Fold(rows, half), [sum_of_columns(v, half) for v in views]) for half in np.split(rows, 2)
    ]
    one, two = (found.skill_kept(0, of=1) for found in (compared(table), compare(table, halves, scorer_of())))
    assert two.value == pytest.approx(one.value)
    assert (two.high - two.low) / (one.high - one.low) == pytest.approx(2**0.5, abs=0.06)


@pytest.mark.parametrize(
    ("noise", "bias", "settles"), [(0.01, 0, True), (0.25, 0, False), (0.01, 0.6, True)], ids=str
)
def test_a_small_holdout_stands_if_it_is_narrow_or_far_ahead_and_not_if_it_only_lies_high(
    noise, bias, settles
):
    table, rows = problem(1200, weak=0), np.arange(1200)
    own = table.values("a")
    with_all = own + bias + noise * np.random.default_rng(1).normal(size=1200)
    found = compare(table, [Predicted(Fold(rows, rows), [own, with_all])], scorer_of())
    assert found.skill_kept(0, of=1, confidence=0.99).low > 0.95
    assert settles_at_first_look(found, 0.05) == settles
