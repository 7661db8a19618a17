"""The same instants, however they are written, give the same dates, list and predictions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import select

import cbsel
from cbsel.datasets.dates.numeric import likely_kind
from cbsel.datasets.dates.parsing import read_dates
from cbsel.datasets.options import DatasetOptions

HOME = "Europe/Berlin"
DAYS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%m/%d/%y",
    "%d-%b-%y",
    "%d %B %Y",
    "%b %d, %Y",
]
CLOCKS = [" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S.%f", "T%H:%M:%S"]
ZONES = ["%z", " %z", " %Z"]
PLACES = [HOME, "UTC", "America/New_York"]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}
spellings = st.tuples(st.sampled_from(DAYS), st.sampled_from(CLOCKS)).map("".join)
seeds = st.integers(0, 1000)


def calls(seed=0, rows=300):
    """Over both changes of the clock. The local hour and weekday matter."""
    rng = np.random.default_rng(seed)
    minutes = pd.to_timedelta(rng.integers(500 * 24 * 60, size=rows), "min")
    at = pd.Series(pd.Timestamp("2021-01-04", tz="UTC") + minutes).dt.tz_convert(HOME)
    y = (at.dt.hour > 12) + (at.dt.day_of_week > 4) + rng.normal(size=rows) / 3
    return pd.DataFrame({"at": at, "a": rng.normal(size=rows).round(3), "y": y.round(3)})


def without_zone(frame):
    return frame.assign(at=frame["at"].dt.tz_localize(None))


def written(frame, spelling, suffix, folder):
    path = folder.mktemp("table") / f"calls.{suffix}"
    WRITERS[suffix](frame.assign(at=frame["at"].dt.strftime(spelling)), path)
    return path


@cache
def clean_run(is_zoned):
    return select(calls() if is_zoned else without_zone(calls()), "holdout")


@given(spellings, st.sampled_from(["", *ZONES]), st.sampled_from(PLACES), seeds)
@settings(max_examples=150)
def test_a_column_has_one_reading_in_any_order(spelling, zone, place, seed):
    at = calls(seed, rows=60)["at"].dt.tz_convert(place)
    read = read_dates(at.dt.strftime(spelling + zone), "at", DatasetOptions()).values
    assert (read == (at if zone else at.dt.tz_localize(None).dt.tz_localize("UTC"))).all()


@given(spellings, st.sampled_from(["", *ZONES]), st.sampled_from(list(WRITERS)))
@settings(max_examples=12)
def test_a_first_table_gives_one_list_and_one_model(tmp_path_factory, spelling, zone, suffix):
    run, clean = (
        select(written(calls(), spelling + zone, suffix, tmp_path_factory), "holdout"),
        clean_run(bool(zone)),
    )
    new = calls(1) if zone else without_zone(calls(1))
    assert run.result["model_inputs"] == clean.result["model_inputs"]
    assert run.predict(new)["prediction"].to_numpy() == pytest.approx(clean.predict(new)["prediction"])


@given(spellings, seeds)
@settings(max_examples=5)
def test_a_first_table_gives_the_same_parts_in_any_order(tmp_path_factory, spelling, seed):
    shuffled = calls().sample(frac=1, random_state=seed)
    run, new = select(written(shuffled, spelling, "csv", tmp_path_factory)), without_zone(calls(1))
    assert run.transform(new, derived=True).equals(clean_run(False).transform(new, derived=True))


@given(
    spellings, st.sampled_from(["", *ZONES]), st.sampled_from(PLACES), st.sampled_from(list(WRITERS)), seeds
)
def test_new_rows_get_the_same_predictions_or_the_same_stop(
    tmp_path_factory, spelling, zone, place, suffix, seed
):
    new = calls(1, rows=80).sample(frac=1, random_state=seed)
    path = written(
        new.assign(at=new["at"].dt.tz_convert(place if zone else HOME)),
        spelling + zone,
        suffix,
        tmp_path_factory,
    )
    fitting, other = clean_run(bool(zone)), clean_run(not zone)
    expected = fitting.predict(new if zone else without_zone(new))["prediction"]
    assert fitting.predict(path)["prediction"].to_numpy() == pytest.approx(expected)
    with pytest.raises(cbsel.InputError, match="have no zone"):
        other.predict(path)


@pytest.mark.parametrize(
    ("kind", "number", "instant"),
    [
        ("excel", 45_000.75, "2023-03-15 18:00"),
        ("unix", 1_700_000_000, "2023-11-14 22:13:20"),
        ("%s", 1_700_000_000, "2023-11-14 22:13:20"),
        ("unix_ms", 1_700_000_000_500, "2023-11-14 22:13:20.5"),
        ("sas", 21_915, "2020-01-01"),
        ("sas", 1_893_456_000, "2020-01-01"),
    ],
)
def test_numbers_count_from_their_origin(kind, number, instant):
    read = read_dates(pd.Series([number]), "at", DatasetOptions(time_format={"at": kind}))
    assert read.values[0] == pd.Timestamp(instant, tz="UTC")


def test_days_without_a_clock_may_stand_among_times():
    read = read_dates(pd.Series(["1/13/2021", "1/14/2021 3:05 PM"]), "at", DatasetOptions())
    assert read.values.dt.strftime("%d %H:%M").tolist() == ["13 00:00", "14 15:05"]


def test_a_zone_whose_name_has_several_meanings_is_refused():
    with pytest.raises(cbsel.InputError, match="IST, which may be one of several zones"):
        read_dates(pd.Series(["2021-01-13 10:00 IST"]), "at", DatasetOptions())


@pytest.mark.parametrize(
    "spelling",
    [
        "%H:%M %d/%m/%Y",
        "%Y-%m-%d_%H:%M:%S",
        "%Y%m%d-%H:%M:%S",
        "%d.%m.%Y %H:%M Uhr",
        "%B %d, %Y at %I:%M %p",
        "%y-%m-%d %H:%M",
    ],
)
def test_any_format_can_be_given(spelling):
    at = without_zone(calls())["at"]
    read = read_dates(at.dt.strftime(spelling), "at", DatasetOptions(time_format={"at": spelling}))
    assert (read.values.dt.tz_localize(None) == at).all()


def test_a_short_year_that_may_stand_first_is_a_doubt():
    with pytest.raises(cbsel.InputError, match="%y/%m/%d"):
        read_dates(calls()["at"].dt.strftime("%y-%m-%d"), "at", DatasetOptions())


@pytest.mark.parametrize(
    ("name", "kind"),
    [("issuedate", "excel"), ("votes_candidate", None), ("sales_to_date", None), ("SalesToDate", None)],
)
def test_a_name_says_date_only_if_it_means_one(name, kind):
    assert likely_kind(name, np.arange(44_000.0, 45_000)) == kind
