"""Dates as columns to keep or drop."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from support import despite, parts, select

import cbsel

START = pd.Timestamp("2021-01-04")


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
    run = select(frame.assign(y=np.random.default_rng(0).normal(size=400)))
    assert set(run.tables["derived"]["part"]) == offered | {"place in time"}


def test_twenty_dates_give_few_gaps():
    frame, rng = visits(), np.random.default_rng(1)
    steps = {
        f"step{k}": frame["seen"] + pd.to_timedelta(rng.integers(k, 2 * k + 2, 600), "D") for k in range(20)
    }
    gaps = [name for name in parts(select(frame.assign(**steps), time="seen")) if "since" in name]
    assert len(gaps) <= 42 and all(f"{step} (days since seen)" in gaps for step in steps)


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
    in_utc = local.assign(seen=local["seen"].dt.tz_convert("UTC"))
    assert run.predict(in_utc).equals(run.predict(local))
    with pytest.raises(cbsel.InputError, match=r"have no zone, and the first table's are in UTC\+9"):
        run.predict(frame)


@pytest.mark.parametrize(
    "lost", [lambda seen: seen.dt.strftime("%Y-%m-%d"), lambda seen: seen.dt.normalize()]
)
def test_new_rows_without_their_time_of_day_are_refused(lost):
    frame = visits()
    with pytest.raises(cbsel.InputError, match="'seen' have no time of day"):
        select(frame, "holdout").predict(frame.assign(seen=lost(frame["seen"])))


def test_zoned_rows_are_refused_where_the_first_table_had_no_zone_even_if_only_the_weekday_is_kept():
    frame = visits().drop(columns="booked")
    frame["y"] = (frame["seen"].dt.day_of_week > 4) + frame.pop("noise")
    run = select(frame, "holdout")
    assert parts(run, "selected") == {"seen (weekday)"}
    with pytest.raises(cbsel.InputError, match="the first table's have no zone"):
        run.predict(frame.assign(seen=frame["seen"].dt.tz_localize("America/Denver", nonexistent="NaT")))


def test_a_date_that_reads_two_ways_is_excluded_with_the_key_that_settles_it():
    frame = visits().assign(due=["01/02/2020", "03/04/2021", "05/06/2022"] * 200)
    with pytest.warns(cbsel.CbselWarning, match="Excluded 'due'"):
        assert "dataset.time_format" in select(frame).features.set_index("feature").at["due", "reason"]
    for given in ("%d/%m/%Y", {"due": "%d/%m/%Y"}):
        assert "due (month)" in parts(select(frame, time_format=given))


def test_lists_blocks_and_costs_name_the_date_itself():
    run = select(visits(), selector={"name": "fixed", "features": ["seen"]}, costs={"seen": 3})
    assert run.selected_features == ["seen", "booked"] and run.result["dataset"]["cost"]["selected"] == 3
    run = select(visits(), selector={"name": "fixed", "features": ["seen"]})
    assert parts(run, "selected") == {"seen (hour)", "seen (weekday)", "seen (day of the month)"}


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


def on(days):
    return START + pd.to_timedelta(days, "D")


def driven_by(length, rng, **dates):
    frame = pd.DataFrame({"a": rng.normal(size=len(length)), **dates})
    return frame.assign(
        y=frame["a"] + 1.5 * (length - length.mean()) / length.std() + rng.normal(size=len(length))
    )


def r2(run, new):
    return 1 - ((run.predict(new)["prediction"] - new["y"]) ** 2).mean() / new["y"].var()


@pytest.mark.parametrize("keys", [{}, {"time": "start"}, {"covariates": "start"}])
@pytest.mark.parametrize(("span", "longest"), [(730, 30), (730, 3000), (3000, 700)])
@despite("no split parts a date")
def test_every_gap_is_offered_however_long_it_is(span, longest, keys):
    rng = np.random.default_rng(span + longest)
    day, length = rng.integers(span, size=600), rng.integers(longest, size=600)
    run = select(driven_by(length, rng, start=on(day), end=on(day + length)), **keys)
    assert "end (days since start)" in parts(run, "selected")


@pytest.mark.parametrize("others", [{}, {"extracted": START}])
@despite("extracted")
def test_a_date_of_birth_is_a_number_like_any_other(others):
    rng = np.random.default_rng(0)
    age = rng.integers(18 * 365, 80 * 365, 1600)
    frame = driven_by(age, rng, born=on(-age), **others)
    run, by_hand = (
        select(own[:600], "holdout") for own in (frame, frame.drop(columns="born").assign(age=-age))
    )
    assert run.features.set_index("feature").at["born", "reason"] == "Kept for its place in time."
    assert r2(run, frame[600:]) == pytest.approx(r2(by_hand, frame[600:].assign(age=-age[600:])))
    assert "may not hold on later rows" in run.verdict.text


@pytest.mark.parametrize("selector", ["relevance", "smallest", "boruta"])
@pytest.mark.parametrize("beside", ["nothing", "a constant", "a date that hardly moves", "a narrower date"])
@despite("extracted", "no split parts a date")
def test_a_trend_gets_in_by_no_back_door_and_the_next_step_says_what_is_at_stake(beside, selector):
    """Two years, so that the month tells much of the date's place."""
    rng = np.random.default_rng(0)
    day = rng.integers(720, size=600)
    extracted = {
        "a narrower date": on(-rng.integers(150, size=600)),
        "a constant": on(800),
        "a date that hardly moves": on(800 + rng.integers(3, size=600)),
    }
    frame = driven_by(
        day, rng, opened=on(day), **({"extracted": extracted[beside]} if beside in extracted else {})
    )
    run = select(frame, "holdout", selector)
    assert not any(word in name for name in parts(run, "selected") for word in ("(month)", "place", "since"))
    assert "dataset.time=opened" in run.verdict.next_step and "dataset.keep=[opened]" in run.verdict.next_step
    (stake,) = run.result["open_dates"]
    assert stake["score_with"] < 0.8 * stake["score_without"]


@despite("no split parts a date")
def test_either_key_settles_an_open_date():
    rng = np.random.default_rng(0)
    day = rng.integers(1000, size=1600)
    frame = driven_by(day, rng, opened=on(day))
    assert select(frame[:600], "holdout").result["tentative_features"] == ["opened"]
    as_a_number, as_the_clock = (
        select(frame[:600], "holdout", **{key: "opened"}) for key in ("keep", "time")
    )
    assert r2(as_a_number, frame[600:]) > 0.7 and as_the_clock.selected_features == ["a"]
    assert as_a_number.result["open_dates"] == as_the_clock.result["open_dates"] == []


def test_an_unrelated_date_leaves_no_question():
    rng = np.random.default_rng(0)
    frame = driven_by(rng.normal(size=600), rng, opened=on(rng.integers(1000, size=600)))
    run = select(frame, "holdout")
    assert run.result["rejected_features"] == ["opened"] and "opened" not in run.verdict.next_step


def test_a_date_that_is_stored_as_a_number_stops_the_run_until_it_is_named(run, cli):
    frame = visits().drop(columns="booked")
    seconds = (frame.pop("seen") - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
    frame.assign(created_at=seconds).to_csv("data.csv", index=False)
    assert "dataset.time_format={created_at:unix}" in run(status=2).err
    ran = run("selector=relevance", "dataset.time_format={created_at:unix}")
    assert "created_at (hour)" in ran.result["model_inputs"]["selected"]
    assert cli("predict", ran.folder, "data.csv", "-o", "scores.csv").status == 0
    assert pd.read_csv("scores.csv")["prediction"].corr(frame["y"]) > 0.5
    assert cli("replay", ran.folder).result["model_inputs"] == ran.result["model_inputs"]
    assert run("selector=relevance", "dataset.numeric=created_at").result["dataset"]["dates"] == []


@pytest.mark.parametrize("share", [0.04, 0.2])
def test_remarks_among_dates_stop_the_run_and_are_named(share):
    frame = visits()
    frame["booked"] = frame["booked"].dt.strftime("%Y-%m-%d").mask(frame.index < 600 * share, "Not recorded")
    with pytest.raises(cbsel.InputError, match=r"'Not recorded'.*dataset.na_values"):
        select(frame)
    assert "booked" in select(frame, na_values="Not recorded").selected_features


def test_no_one_is_born_after_they_apply():
    rng = np.random.default_rng(0)
    day, age = rng.integers(700, size=600), rng.integers(18 * 365, 80 * 365, 600)
    frame = driven_by(age, rng, applied=on(day), born=on(day - age).strftime("%d.%m.%y"))
    run = select(frame, selector={"name": "fixed", "features": ["born", "applied"]})
    assert (run.transform(frame, derived=True)["applied (days since born)"] == age).all()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_year_9999_is_no_date_in_any_format(tmp_path, suffix):
    frame = visits().assign(is_open=lambda own: own.index % 3 == 0)
    ends = frame["booked"].dt.date.mask(frame.pop("is_open"), datetime.date.max)
    path = tmp_path / f"table.{suffix}"
    getattr(frame.assign(booked=ends), f"to_{suffix}")(path, index=False)
    with pytest.warns(cbsel.CbselWarning, match="the year 9999 stands for no date"):
        run = select(path, "holdout")
    clean = frame.assign(booked=frame["booked"].mask(ends == datetime.date.max))
    assert run.predict(path)["prediction"].to_numpy() == pytest.approx(
        select(clean, "holdout").predict(clean)["prediction"]
    )


def test_a_sas_file_declares_its_dates(tmp_path):
    frame = visits()
    days = frame.assign(
        **{name: (frame[name] - pd.Timestamp("1960-01-01")).dt.days for name in ("seen", "booked")}
    )
    formats = {"seen": "DATE9.", "booked": "YYMMDD10."}
    pyreadstat.write_xport(days, tmp_path / "visits.xpt", variable_format=formats, file_format_version=5)
    derived = select(tmp_path / "visits.xpt").transform(tmp_path / "visits.xpt", derived=True)
    assert (derived["seen (weekday)"] == frame["seen"].dt.day_of_week + 1).all()


def test_the_year_9999_is_no_date_in_new_rows_either():
    frame = visits()
    run = select(frame, "holdout")
    is_open, booked = frame.index % 2 == 0, frame["booked"].dt.strftime("%Y-%m-%d")
    written, emptied = (frame.assign(booked=booked.mask(is_open, cell)) for cell in ("9999-12-31", None))
    assert run.predict(written).equals(run.predict(emptied))
