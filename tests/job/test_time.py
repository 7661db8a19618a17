"""Series: the gap before a test period, outcomes that are not yet in, and columns that only move with the time."""

import numpy as np
import pandas as pd
import pytest
from support import despite, select

import cbsel
from cbsel.datasets.arguments import table_from_frame
from cbsel.drift.features import drift_between, drift_over_time
from cbsel.judging.scorer import Scorer

pytestmark = despite("too few dates")


def loans(share_in=lambda month: 1, rows=2400):
    rng = np.random.default_rng(0)
    month, (a, noise, luck) = np.arange(rows) * 24 // rows, rng.normal(size=(3, rows))
    y = (a + luck > 1) & (rng.random(rows) < share_in(month))
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(30 * month, "D")
    return pd.DataFrame({"month": month, "day": day, "a": a, "noise": noise, "y": y.astype(int)})


@pytest.mark.parametrize(("time", "gap"), [("month", 3), ("day", "90D")])
@pytest.mark.parametrize(
    ("selector", "method", "test_from"),
    [("smallest", "auto", False), ("iv", "nested", False), ("iv", "holdout", False), ("iv", "auto", True)],
)
def test_no_row_within_the_gap_trains_for_a_test_period(
    quick, monkeypatch, time, gap, selector, method, test_from
):
    distances, frame, answers = [], loans(), Scorer.answers

    def noted(scorer, jobs, trees=None):
        for table, fold in jobs:
            if table.time is not None:
                months = frame["month"].to_numpy()[table.row_numbers - 1]
                distances.append(months[fold.test].min() - months[fold.train].max())
        return answers(scorer, jobs, trees)

    monkeypatch.setattr(Scorer, "answers", noted)
    dataset = {"time": time, "drop": ["day" if time == "month" else "month"]}
    dataset |= {"test_from": str(frame[time].iloc[2000])} if test_from else {}
    run = quick(frame, selector=selector, dataset=dataset, evaluation={"name": method, "gap": gap})
    assert set(distances) == {4} and run.result["model"]["rows"] == (2000 if test_from else 2400)
    assert f"Rows within {gap} before a test period" in run._repr_html_()


@pytest.mark.parametrize(
    ("time", "gap", "message"),
    [
        (None, 3, "Set dataset.time"),
        ("month", "90D", "must be a number"),
        ("month", -1, "zero or more"),
        ("day", 90, "such as 90D"),
        ("day", "3m", "months in days"),
        ("day", "3 months", "months in days"),
        ("day", "700D", "leaves too few rows"),
    ],
)
def test_a_gap_that_cannot_hold_is_refused(quick, time, gap, message):
    with pytest.raises(cbsel.InputError, match=message):
        quick(loans(rows=240), dataset={"time": time}, evaluation={"name": "holdout", "gap": gap})


@pytest.mark.parametrize(
    ("share_in", "is_named"),
    [
        (lambda month: np.clip((24 - month) / 8, 0, 1), True),
        (lambda month: np.select([month < 7, month < 19], [1, 0.6], 0.05), False),
    ],
)
def test_a_rate_that_falls_away_only_at_the_end_may_be_unfinished(share_in, is_named):
    run = select(loans(share_in, rows=6000), "holdout", time="month", drop=["day"])
    assert run.result["drift"]["target"] and run.result["drift"]["may_be_unfinished"] == is_named
    advice = run.verdict.next_step
    assert ("unfinished" in advice, "train again on recent rows" in advice) == (is_named, not is_named)


def season(cycles, slope_at_the_end=1, trend=0, rows=1200):
    rng, along = np.random.default_rng(1), np.arange(rows) // 4 / (rows // 4)
    index = 100 + 50 * np.cos(2 * np.pi * cycles * along)
    y = (
        np.where(along > 0.7, slope_at_the_end, 1) * (index - 100)
        + trend * along
        + 10 * rng.normal(size=rows)
    )
    return pd.DataFrame({"day": np.arange(rows) // 4, "index": index, "noise": rng.normal(size=rows), "y": y})


@pytest.mark.parametrize(
    ("frame", "has_changed"),
    [
        (season(0.5), False),
        (season(0.8), False),
        (season(1, trend=200), False),
        (season(4), False),
        (season(4, -1), True),
    ],
)
def test_an_effect_is_judged_only_where_both_periods_have_values(frame, has_changed):
    table = table_from_frame(frame[["index", "noise"]], frame["y"], time=frame["day"])
    sides = [table.take(rows) for rows in np.split(np.arange(len(table)), [840])]
    for found in (drift_over_time(table), drift_between(*sides)):
        assert found["effect_changed"].tolist() == [has_changed, False]


def test_relevance_does_not_reject_the_index_of_a_single_season():
    run = select(season(0.8), time="day")
    assert "index" in run.selected_features + run.result["tentative_features"]
    assert run.result["rejected_features"] == ["noise"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("selector", ["relevance", "smallest"])
def test_unrelated_walks_give_no_suspect_no_harm_and_nothing_to_vouch_for(seed, selector):
    walks = pd.DataFrame(np.random.default_rng(seed).normal(0.1, 1, (400, 7)).cumsum(axis=0)).add_prefix("w")
    run = select(walks.rename(columns={"w0": "y"}).assign(day=range(400)), "auto", selector, time="day")
    assert (run.result["suspects"], run.verdict.outcome) == ([], "unclear") and len(
        run.selected_features
    ) <= 1
