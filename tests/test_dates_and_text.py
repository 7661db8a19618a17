"""Dates and free text as columns to keep or drop."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import despite

import cbsel

SMALL = {
    "catboost": {"iterations": 20},
    "scorer": {"iterations": 40},
    "compute": {"n_jobs": 1},
    "verbose": False,
}
START = pd.Timestamp("2021-01-04")


def select(frame, evaluation="none", selector="relevance", **dataset):
    return cbsel.run(frame, "y", selector=selector, dataset=dataset, evaluation=evaluation, **SMALL)


def visits(rows=600, seed=0):
    """The hour and the weekday of `seen` matter, and so does the wait since `booked`."""
    rng = np.random.default_rng(seed)
    seen = pd.Series(START + pd.to_timedelta(rng.integers(200 * 24, size=rows), "h"))
    wait = rng.integers(30, size=rows)
    frame = pd.DataFrame({"seen": seen, "booked": seen.dt.normalize() - pd.to_timedelta(wait, "D")})
    frame["noise"] = rng.normal(size=rows)
    return frame.assign(
        y=(seen.dt.hour > 12) + (seen.dt.day_of_week > 4) + wait / 15 + rng.normal(size=rows) / 3
    )


def reviews(rows=500, good=("fine", "rich"), bad=("flat", "sour"), space=" ", seed=0):
    rng = np.random.default_rng(seed)
    words = rng.choice([*good, *bad, *(f"w{k}" for k in range(60))], (rows, 12))
    score = np.isin(words, good).sum(axis=1) - np.isin(words, bad).sum(axis=1)
    texts = {
        "note": [space.join(row) for row in words],
        "other": [" ".join(row) for row in rng.permutation(words)],
    }
    return pd.DataFrame(texts).assign(noise=rng.normal(size=rows), y=score + rng.normal(size=rows))


def parts(run, status=None):
    derived = run.tables["derived"]
    return set(derived.loc[(derived["status"] == status) | (status is None), "column"])


def test_a_date_has_one_row_and_its_reason_names_the_parts(run, cli):
    visits().to_csv("data.csv", index=False)
    # By chance, the noise of these rows has a Spearman p of 0.016.
    ran = run("selector=relevance", "selector.alpha=0.01")
    assert ran.result["selected_features"] == ["seen", "booked"]
    reasons = ran.csv("features.csv").set_index("feature")["reason"]
    assert (
        list(reasons.index) == ["seen", "booked", "noise"]
        and reasons["booked"] == "Kept for its gap to seen."
    )
    assert all(part in reasons["seen"] for part in ("hour", "weekday", "gap to booked"))
    assert "list of 2 of 3 features" in ran.out and "Its weekday" in cli("explain", ran.folder, "seen").out

    new = visits(seed=1)
    new.assign(seen=new["seen"].dt.strftime("%d/%m/%Y %H:%M")).to_csv("new.csv", index=False)
    assert cli("predict", ran.folder, "new.csv", "-o", "scores.csv").status == 0
    assert pd.read_csv("scores.csv")["prediction"].corr(new["y"]) > 0.85
    assert cli("apply", ran.folder, "new.csv", "-o", "out.csv", "--derived").status == 0
    out = pd.read_csv("out.csv")
    assert (
        out["seen"].equals(pd.read_csv("new.csv")["seen"])
        and (out["seen (hour)"] == new["seen"].dt.hour).all()
    )
    assert (out["seen (days since booked)"] == (new["seen"] - new["booked"]).dt.days).all()
    assert run("selector=relevance", "dataset.dates=exclude").result["excluded_features"] == [
        "seen",
        "booked",
    ]


def test_the_time_offers_parts_that_never_drift_and_the_estimator_repeats_them():
    frame = visits()
    run = select(frame, "holdout", time="seen")
    assert run.selected_features == ["seen", "booked"]
    assert run.estimator().fit(frame, frame["y"]).predict(frame) == pytest.approx(
        run.predict(frame)["prediction"]
    )
    assert "seen (hour)" in run.transform(pl.from_pandas(frame), derived=True).columns
    later = visits(3000, seed=1).query("seen.dt.day_of_week == 2")
    later[["seen", "booked"]] += pd.Timedelta(weeks=60)
    assert run.check(later, verbose=False).result["drift"]["features"] == []


@pytest.mark.parametrize(
    ("days", "frequency", "offered"),
    [(10, "h", {"hour"}), (400, "D", {"weekday", "day of the month"}), (1500, "MS", {"month"})],
)
def test_a_cycle_is_offered_only_if_the_rows_cover_it_twice(days, frequency, offered):
    dates = pd.Series(pd.date_range(START, START + pd.Timedelta(days=days), freq=frequency))
    frame = pd.DataFrame({"when": dates.sample(400, replace=True, random_state=0).sort_values().to_numpy()})
    run = select(frame.assign(y=np.arange(400) / 40 + np.random.default_rng(0).normal(size=400)), trusted="*")
    assert set(run.tables["derived"]["part"]) == offered


def test_twenty_dates_give_few_gaps_and_unrelated_ones_none():
    frame, rng = visits(), np.random.default_rng(1)
    steps = {
        f"step{k}": frame["seen"] + pd.to_timedelta(rng.integers(k, 2 * k + 2, 600), "D") for k in range(20)
    }
    unrelated = rng.permutation(frame["seen"])
    found = parts(select(frame.assign(**steps, unrelated=unrelated), time="seen"))
    gaps = [name for name in found if "since" in name]
    assert 20 <= len(gaps) <= 42 and not any("unrelated" in name for name in gaps)


@despite("Excluded", "leak")
def test_a_gap_to_a_later_date_is_a_leak_of_that_date():
    frame = visits()
    frame["closed"] = frame["seen"] + pd.to_timedelta(np.round(20 + 10 * frame["y"] + frame.index % 3), "h")
    assert select(frame).result["suspects"] == ["closed"]
    dropped = select(frame, suspects="drop")
    assert dropped.result["excluded_features"] == ["closed"]
    assert dropped.selected_features == select(frame.drop(columns="closed")).selected_features
    assert select(frame, trusted="closed").result["suspects"] == []


def test_hours_are_local_and_missing_dates_stay_missing():
    frame = visits()
    local = frame.assign(seen=frame["seen"].dt.tz_localize("Asia/Tokyo").mask(frame.index < 20))
    run = select(local, "holdout")
    as_text = local.assign(seen=local["seen"].map(pd.Timestamp.isoformat, "ignore"))
    for new in (local, as_text):
        hours = run.transform(new, derived=True)["seen (hour)"]
        assert hours[:20].isna().all() and (hours[20:] == frame["seen"].dt.hour[20:]).all()
    with pytest.raises(cbsel.InputError, match=r"UTC\+0, and the first table's in UTC\+9"):
        run.predict(local.assign(seen=local["seen"].dt.tz_convert("UTC")))
    with pytest.raises(cbsel.InputError, match=r"UTC\+0, and"):
        run.predict(as_text.assign(seen=as_text["seen"].mask(frame.index > 20, "2021-03-01T10:00:00+00:00")))
    with pytest.raises(cbsel.InputError, match="'seen' have no time of day"):
        run.predict(frame.assign(seen=frame["seen"].dt.strftime("%Y-%m-%d")))


def test_a_date_that_reads_two_ways_is_excluded_with_the_key_that_settles_it():
    frame = visits().assign(due=["01/02/2020", "03/04/2021", "05/06/2022"] * 200)
    assert "dataset.time_format" in select(frame).features.set_index("feature").at["due", "reason"]
    assert "due (month)" in parts(select(frame, time_format="%d/%m/%Y"))


def test_lists_blocks_and_costs_name_the_date_itself():
    run = select(visits(), selector={"name": "fixed", "features": ["seen"]}, costs={"seen": 3})
    assert run.selected_features == ["seen", "booked"] and run.result["dataset"]["cost"]["selected"] == 3
    run = select(visits(), selector={"name": "fixed", "features": ["seen"]})
    assert parts(run, "selected") == {"seen (hour)", "seen (weekday)", "seen (day of the month)"}


@pytest.mark.parametrize(
    "script",
    [{}, {"good": "好美", "bad": "差苦", "space": ""}, {"good": ("अच्छा", "मीठा"), "bad": ("बुरा", "फीका")}],
)
def test_a_text_is_kept_whole_and_an_unrelated_one_is_dropped(tmp_path, script):
    script = {key: tuple(value) if key != "space" else value for key, value in script.items()}
    frame, new = reviews(**script), reviews(seed=1, **script)
    frame.loc[:9, "note"] = [None, ""] * 5
    run = select(frame, "holdout", text=["note", "other"])
    assert run.selected_features == ["note"] and run.result["rejected_features"] == ["other", "noise"]
    predicted = cbsel.load_run(run.save(tmp_path)).predict(new)["prediction"]
    assert predicted.corr(new["y"]) > 0.5
    assert run.estimator().fit(frame, frame["y"]).predict(new) == pytest.approx(predicted)
    assert run.check(new, verbose=False).result["drift"]["kept"] == []


def test_no_unseen_row_teaches_the_words():
    """With a word for each pair of rows, a model that saw a row would know its target."""
    frame = reviews().assign(part=np.arange(500) // 100)
    frame["note"] += [f" pair{row // 2}" for row in range(500)]
    changed = frame.assign(y=frame["y"].where(frame["part"] < 4, 9.0 - frame["y"]))
    keys = {
        "dataset": {"text": "note", "fold": "part", "drop": "other"},
        "evaluation": "holdout",
        "analysis": "oof",
    }
    first, second = (cbsel.run(own, "y", selector="relevance", **keys, **SMALL) for own in (frame, changed))
    assert first.tables["oof"].equals(second.tables["oof"]) and first.features.equals(second.features)


def test_a_text_scores_each_of_many_classes_and_has_one_row():
    frame = reviews()
    run = select(frame.assign(y=pd.qcut(frame["y"], 3, labels=["low", "middle", "high"])), text="note")
    assert run.selected_features == ["note"] and len(parts(run, "selected")) == 3
    assert "dataset.text" in run.features.set_index("feature").at["other", "reason"]


def test_the_parts_of_a_date_do_not_learn_each_dates_luck_by_heart():
    rng = np.random.default_rng(0)
    day = rng.integers(40, size=800)
    dates = START + pd.to_timedelta(rng.choice(900, 40, replace=False), "D")
    frame = pd.DataFrame({"day": dates[day], "a": rng.normal(size=800)})
    frame["y"] = frame["a"] + rng.normal(size=40)[day] + rng.normal(size=800)
    with pytest.warns(cbsel.CbselWarning, match="no split parts a date.*dataset.time=day"):
        assert select(frame).selected_features == ["a"]
    assert select(frame, repeated_rows="apart").selected_features == ["day", "a"]


def test_a_gap_is_paid_for_through_either_of_its_dates():
    run = select(visits(), costs={"booked": 100})
    assert "booked" in run.selected_features and run.result["dataset"]["cost"]["selected"] == 100
    with pytest.warns(cbsel.CbselWarning, match=r"Not offered.*seen \(days since booked\)"):
        run = select(visits(), costs={"booked": 100, "seen": 1})
    assert run.result["dataset"]["cost"]["selected"] == 1 + 100 * ("booked" in run.selected_features)


def test_a_text_is_judged_by_what_it_adds_to_the_covariates():
    frame = reviews().assign(old=np.random.default_rng(1).normal(size=500))
    run = select(
        frame.assign(y=frame["y"] + 30 * frame["old"]),
        text="note",
        drop="other",
        covariates="old",
        trusted="old",
    )
    assert run.selected_features == ["note"]
    assert (
        run.features.set_index("feature")
        .at["noise", "reason"]
        .startswith("Adds nothing clear to the covariates")
    )
