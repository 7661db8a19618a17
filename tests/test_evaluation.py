from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import despite, quick_engine, scripted_engine, small_xy, table_of

from cbsel import CatBoostRFE, CbselWarning, NullImportance
from cbsel.datasets.arguments import table_from_frame
from cbsel.job.stages.assessment import assess
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.partition import partition_rows
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import Metric
from cbsel.table.splits import make_holdout
from cbsel.tuning.options import TuneOptions
from cbsel.tuning.search import Tuned


def judged(selector, table, engine, scorer, options):
    return assess(selector, partition_rows(table, scorer.engine.root_seed, options), engine, scorer, options)


def scorer_for(engine, metric="roc_auc", folds=5):
    return Scorer(
        replace(engine, role="scorer").configured({"early_stopping_rounds": 5}), Metric(metric), folds
    )


def test_the_holdout_labels_cannot_change_the_selection_the_search_or_the_tree_count():
    X, _ = small_xy()
    y, outcomes = X["strong"] + X["noise"] ** 2, []
    held_out = make_holdout(table_from_frame(X, y), 0.2, quick_engine().seed("holdout")).test
    for labels in (y, y.mask(y.index.isin(held_out), 100 * (X["colour"] == "red"))):
        engine = quick_engine()
        scorer = scorer_for(engine, "rmse")
        tuned = Tuned(CatBoostRFE(), scorer, TuneOptions("grid"))
        outcomes.append(
            judged(tuned, table_from_frame(X, labels), engine, scorer, EvaluationOptions("holdout"))
        )
    first, second = outcomes
    assert first.selection.metrics.equals(second.selection.metrics)
    assert first.selection.tables["trials"].equals(second.selection.tables["trials"])
    assert first.evaluation.cv == second.evaluation.cv
    assert second.evaluation.test.all > 10 * first.evaluation.test.all


def test_verdict_models_never_stop_on_the_rows_that_they_predict():
    def script(fit):
        guess = 1 / (1 + np.exp(-fit.table.values("a")[fit.fold.test])) if fit.fold else None
        predictions = np.column_stack([1 - guess, guess])
        return {"trees": np.array(7), "learning_curve": np.array([[7, 0.5]]), "predictions": predictions}

    table, engine = table_of("ab", rows=200), scripted_engine(script)
    keep_a = replace(scripted_engine(lambda fit: [2, 1]), counts=engine.counts)
    found = judged(
        CatBoostRFE(1), table, keep_a, Scorer(engine, Metric("roc_auc"), 5), EvaluationOptions("holdout")
    )
    final = [fit for fit in engine.workers.fits if len(fit.table) == 200]
    assert [(fit.stop_early, fit.params["iterations"]) for fit in final] == [(False, 7)] * 2
    rows = found.rows.holdout.test
    assert found.evaluation.test.all == pytest.approx(
        roc_auc_score(table.y.values[rows], table.values("a")[rows])
    )


def test_on_noise_the_search_score_flatters_and_the_nested_score_does_not():
    summaries = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        table = table_from_frame(pd.DataFrame(rng.normal(size=(100, 150))), np.arange(100) % 2)
        engine = quick_engine(depth=3, border_count=8, iterations=30)
        selector = CatBoostRFE(8, step=0.5)
        found = judged(selector, table, engine, scorer_for(engine), EvaluationOptions("nested"))
        summaries.append((found.evaluation.cv.selected, found.evaluation.test.selected))
        assert found.selection.metrics["outer_fold_frequency"].sum() == pytest.approx(8)
    search, nested = np.mean(summaries, axis=0)
    assert nested == pytest.approx(0.5, abs=0.08)
    assert search > nested + 0.12


def test_an_empty_selection_is_scored_with_a_constant():
    engine, nothing = quick_engine(), NullImportance(n_permutations=1, score="log_ratio", threshold=99)
    summary = judged(
        nothing, table_from_frame(*small_xy()), engine, scorer_for(engine), EvaluationOptions("holdout")
    ).evaluation
    assert (summary.cv.selected, summary.test.selected) == (0.5, 0.5)
    assert summary.verdict.outcome == "worse"
    assert summary.verdict.text.startswith("No feature was selected.")


def test_repeating_rows_within_groups_does_not_narrow_the_interval():
    X, y = small_xy(800)
    rows, widths = np.repeat(np.arange(800), 8), []
    for table in (table_from_frame(X, y), table_from_frame(X.iloc[rows], y.iloc[rows], groups=rows)):
        engine = quick_engine()
        low, high = judged(
            CatBoostRFE(1), table, engine, scorer_for(engine), EvaluationOptions("holdout")
        ).evaluation.test.interval
        widths.append(high - low)
    # Counting rows as independent would narrow it by the square root of eight.
    assert widths[1] > 0.6 * widths[0]


def assessed(table, **options):
    engine = quick_engine()
    scorer = scorer_for(engine, "roc_auc" if table.y.is_classes else "rmse")
    return judged(CatBoostRFE(2), table, engine, scorer, EvaluationOptions("holdout", **options))


def test_a_fold_is_scored_with_the_tree_count_of_the_others():
    def script(fit):
        own_best = 10 if 0 in fit.fold.test else 3
        return {"trees": np.array(own_best), "learning_curve": np.array([[3, 0.6], [10, 0.9]])}

    (score,) = Scorer(scripted_engine(script), Metric("roc_auc"), 5).cross_validate(table_of("a"), ["a"])
    assert score.by_fold.tolist() == [0.6] * 5


def test_a_shuffled_target_scores_chance_and_beats_no_constant():
    X, y = small_xy()
    found = [
        assessed(table_from_frame(X, np.random.default_rng(seed).permutation(y))).evaluation
        for seed in range(8)
    ]
    assert np.mean([summary.cv.all for summary in found]) == pytest.approx(0.5, abs=0.03)
    assert sum(summary.verdict.beats_constant for summary in found) <= 1
    assert assessed(table_from_frame(X, y)).evaluation.verdict.beats_constant is True


@pytest.mark.parametrize("dates", [2, 5])
def test_few_dates_still_give_an_interval_and_say_what_it_covers(dates):
    X, y = small_xy(400)
    with pytest.warns(CbselWarning, match="too few dates"):
        low, high = assessed(table_from_frame(X, y, time=np.arange(400) % dates)).evaluation.test.interval
    assert -0.2 < low < high < 0.2


@despite("holdout is too small")
def test_a_holdout_of_later_rows_of_new_groups_gives_its_true_shares():
    X, y = small_xy(400)
    table = table_from_frame(X, y, groups=np.arange(400) // 20, time=np.arange(400) % 20)
    with pytest.warns(CbselWarning, match="selects on 56.0% .* tests on 6.0% and leaves 38.0% unused"):
        assessed(table)
    for split, role in (("time", table.time), ("group", table.group)):
        holdout = assessed(replace(table, split=split)).rows.holdout
        assert (len(holdout.train), len(holdout.test)) == (320, 80)
        assert not set(role[holdout.train]) & set(role[holdout.test])


@pytest.mark.parametrize(("rows", "heaviest"), [(12, 1), (13, 1), (16, 1), (200, 1e12)])
@despite("holdout is too small")
def test_few_rows_or_one_huge_weight_give_a_result(rows, heaviest):
    X, y = small_xy(rows)
    weight = np.where(np.arange(rows) == 0, heaviest, 1)
    assert np.isfinite(assessed(table_from_frame(X, X["twin"], sample_weight=weight)).evaluation.cv.all)
    with pytest.warns(CbselWarning, match="holds 100% of the weight") if heaviest > 1 else nullcontext():
        assert CatBoostRFE(2, n_jobs=1).fit(X, y, sample_weight=weight).support_.sum() == 2


def test_a_shock_that_a_date_shares_widens_the_interval():
    rng, date = np.random.default_rng(0), np.arange(2000) // 50
    X = pd.DataFrame(
        {"a": rng.normal(size=2000), "b": rng.normal(size=2000), "rate": rng.normal(size=40)[date]}
    )
    y = 3 * X.a + 3 * X.b + X.rate + rng.normal(size=40)[date]
    by_row, by_date = (
        np.ptp(assessed(table_from_frame(X, y, time=time)).evaluation.test.interval) for time in (None, date)
    )
    assert by_date > 2 * by_row
