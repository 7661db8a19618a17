"""Which rows and labels count: each key gives what the same table, prepared by hand, gives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import despite, small_frame

import cbsel
from cbsel import CbselWarning, InputError
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions
from cbsel.engine import Engine

KEYS = {"positive": ["Charged Off", "Default"], "negative": ["Paid"], "time": "issued"}
pytestmark = despite("Dropped", "too few dates", "too small for a verdict")


def loans(rows=480):
    rng = np.random.default_rng(0)
    frame = small_frame(rows)
    status = np.where(frame.pop("y") == "yes", rng.choice(["Charged Off", "Default"], rows), "Paid")
    return frame.assign(
        y=np.where(rng.random(rows) < 0.2, "Current", status),
        term=rng.choice([" 36 months", " 60 months"], rows),
        issued=rng.choice(pd.date_range("2015-01-01", periods=24, freq="MS").strftime("%b-%Y"), rows),
    )


def found(run):
    return run.selected_features, run.result["evaluation"]["test"]["selected"]


def test_a_raw_export_gives_what_the_prepared_tables_give(quick):
    raw = loans()
    raw.loc[raw["term"] == " 60 months", "noise"] = np.inf
    raw.astype({"noise": object}).replace(np.inf, "not for this product").to_csv("raw.csv", index=False)
    run = quick("raw.csv", dataset=KEYS | {"rows": {"term": ["36 months"]}, "test_from": "2016-07-01"})

    ready = raw[raw["term"] == " 36 months"]
    ready = ready.assign(y=ready["y"].map({"Paid": 0, "Default": 1, "Charged Off": 1}))
    is_later = pd.to_datetime(ready["issued"], format="%b-%Y") >= "2016-07-01"
    assert found(run) == found(
        quick(ready[~is_later], dataset={"time": "issued", "test_path": ready[is_later]})
    )
    assert run.result["dataset"]["classes"] == ["Paid", "Charged Off or Default"]
    unlabelled = ready["y"].isna().sum()
    counts = {
        "used": len(ready) - unlabelled,
        "filtered": 480 - len(ready),
        "unlabelled": unlabelled,
        "dropped": 0,
        "not_sampled": 0,
    }
    assert run.result["row_counts"] == [{"name": "raw.csv", "rows": 480, **counts}]
    assert "unlabelled" in run._repr_html_() and len(run.predict(loans())) == 480


def test_a_list_without_negative_makes_every_other_label_negative(quick):
    raw = loans()
    by_hand = quick(raw.assign(y=raw["y"] == "Default"))
    assert found(quick(raw, dataset={"positive": ["Default"]})) == found(by_hand)
    later = raw.replace("Current", "Late").assign(noise=raw["noise"] + 0.001)
    with pytest.warns(CbselWarning, match="Counted as negative.*'Late'"):
        quick(raw, dataset={"positive": ["Default"], "test_path": later})


def test_numeric_labels_are_matched_however_they_are_stored(quick):
    frame = small_frame().assign(y=[0.0, 1.0, 2.0, 3.0, np.nan] * 48)
    run = quick(frame, dataset={"positive": [2, 3], "negative": 0}, evaluation="none")
    assert run.result["splits"][0]["classes"] == [48, 96]


@pytest.mark.parametrize(
    ("times", "cut"),
    [
        (range(2001, 2013), 2010),
        (range(2001, 2013), 2009.5),
        ([f"{month:02}.{year}" for year in (2020, 2021) for month in range(7, 13)], "10.2021"),
        ([f"{year}Q{quarter}" for year in (2019, 2020, 2021) for quarter in range(1, 5)], "2021Q2"),
        ([f"{year}Q{quarter}" for year in (2019, 2020, 2021) for quarter in range(1, 5)], "2021-04-01"),
        ([f"{day}/03/2021" for day in range(13, 25)], "22/03/2021"),
        (pd.date_range("2021-03-13", periods=12), pd.Timestamp("2021-03-22")),
    ],
)
def test_the_cut_is_given_as_the_cells_are_written_or_in_iso_form(quick, times, cut):
    frame = small_frame().assign(when=np.repeat(list(times), 20))
    run = quick(frame, dataset={"time": "when", "test_from": cut}, evaluation="none", selector="relevance")
    assert [split["rows"] for split in run.result["splits"]] == [180, 60]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rows": {"term": ["36 month"]}}, "'36 month', which does not occur.*Did you mean '36 months'"),
        ({"rows": {"trem": ["36 months"]}}, "dataset.rows names 'trem'"),
        ({"rows": {"y": ["Paid"], "lone": [1]}}, "dataset.rows leaves no row"),
        ({"positive": ["Charged off"]}, "dataset.positive names 'Charged off', which does not occur"),
        ({"negative": ["Payed"]}, "dataset.negative names 'Payed'"),
        ({"negative": ["Paid", "Default"]}, "'Default' is in dataset.positive and dataset.negative"),
        ({"positive": None}, "dataset.negative needs dataset.positive"),
        ({"positive": "Default", "negative": None}, r'write "dataset.positive=\[Default\]"'),
        ({"test_from": "2030-01-01"}, "no row from there on.*from Jan-2015 to Dec-2016"),
        ({"test_from": "2015-01-01"}, "no row before it"),
        ({"test_from": "soon"}, "is not a time like those"),
        ({"test_from": "2016", "time": None}, "dataset.time, which is not set"),
        ({"test_from": "2016", "test_path": "t.csv"}, "each give a second table"),
        ({"count": "half"}, "whole numbers of zero or more, but row 2 holds '0.5'.*dataset.weight"),
        ({"count": "many"}, "the limit is 10,000,000"),
    ],
)
def test_mistakes_are_refused_before_any_fit(quick, monkeypatch, keys, message):
    monkeypatch.setattr(Engine, "attempt", None)
    raw = loans().assign(half=0.5, many=10**6, lone=lambda frame: (frame["y"] == "Default").astype(int))
    with pytest.raises(InputError, match=message):
        quick(raw, dataset=KEYS | keys)


def counted_cells():
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product(
        [range(4), list("xyz"), range(3), (0, 1)], names=["band", "way", "day", "y"]
    )
    cells = cells.to_frame(index=False)
    rate = 1 / (1 + np.exp(2 - 0.5 * cells["band"] - 0.8 * (cells["way"] == "x")))
    return cells.assign(n=rng.poisson(100 * np.where(cells["y"], rate, 1 - rate)))


def test_counted_rows_give_what_the_rows_written_out_give(quick):
    cells = counted_cells()
    counted = quick(cells, dataset={"count": "n"}, selector="relevance", analysis="oof")
    written = quick(cells.loc[cells.index.repeat(cells["n"])].drop(columns="n"), selector="relevance")
    assert found(counted) == found(written) and counted.selected_features == ["band", "way"]
    pd.testing.assert_frame_equal(counted.tables["profile"], written.tables["profile"])
    assert counted.result["row_counts"][0]["used"] == 72
    assert counted.tables["oof"]["row"].tolist() == list(range(1, 73))
    model = counted.estimator().fit(cells, cells["y"])
    np.testing.assert_array_equal(counted.predict(cells)["prediction"], model.predict_proba(cells)[:, 1])
    with pytest.warns(CbselWarning, match="a weight is never a count.*dataset.count"):
        quick(cells, dataset={"weight": "n"}, evaluation="none")


def test_rows_without_exposure_go_unless_they_have_claims(quick):
    frame = small_frame().assign(y=[0, 1, 2, 0] * 60, years=[0, 1, 2, 0.5] * 60)
    keys = {"objective": "poisson", "exposure": "years"}
    run = quick(frame, dataset=keys)
    assert run.result["row_counts"][0]["dropped"] == 60 and run.predict(frame)["prediction"][0] == 0
    frame.loc[[4, 8], "y"] = 1
    with pytest.raises(InputError, match=r"zero in 2 rows whose target is not.*na_values=\{years:\[0\]\}"):
        quick(frame, dataset=keys)
    assert quick(frame, dataset=keys | {"na_values": {"years": [0]}}).result["dataset"]["rows"] == 180


def test_row_numbers_are_the_files_own(quick):
    raw = loans().assign(number=range(480))
    run = quick(raw, dataset=KEYS | {"rows": {"kind": ["a", "b"]}, "test_from": "2016-07-01"}, analysis="oof")
    predicted = run.tables["oof"].dropna()["row"] - 1
    assert len(run.tables["oof"]) == 480 and "number" in run.result["excluded_features"]
    assert set(raw["kind"][predicted]) == {"a", "b"} and "Current" not in set(raw["y"][predicted])


def test_a_check_chooses_the_later_rows_as_the_run_chose_its_own(quick):
    run = quick(loans(), dataset=KEYS | {"rows": {"colour": ["red"]}, "test_from": "2016-07-01"})
    later = loans(300).assign(issued="Jan-2017", noise=0.123)
    checked = run.check(later, verbose=False)
    assert checked.result["evaluation"]["test"]["rows"] == len(
        later.query("colour == 'red' and y != 'Current'")
    )
    assert checked.result["dataset"]["digest"] == run.result["dataset"]["digest"]
    with pytest.raises(InputError, match=r"dataset\.rows chooses rows by 'colour', which the table lacks"):
        run.check(later.drop(columns="colour"), verbose=False)


@despite("repeating an earlier row")
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 10**6), st.sets(st.sampled_from("abc"), min_size=1))
def test_every_row_is_accounted_for_once(seed, kinds):
    frame = loans(120).assign(w=np.random.default_rng(seed).integers(0, 3, 120))
    options = DatasetOptions(target="y", weight="w", rows={"kind": sorted(kinds)}, **KEYS)
    counts = load_dataset(options, frame=frame).row_counts
    chosen = frame[frame["kind"].isin(kinds)]
    labelled = chosen[chosen["y"] != "Current"]
    assert (counts.filtered, counts.unlabelled) == (120 - len(chosen), len(chosen) - len(labelled))
    assert (counts.used, counts.dropped) == ((labelled["w"] > 0).sum(), (labelled["w"] == 0).sum())


def test_the_keys_are_typed_as_the_manual_shows_and_replay(cli):
    loans().to_csv("raw.csv", index=False)
    words = [
        "dataset.positive=[Charged Off,Default]",
        "dataset.negative=Paid",
        "dataset.rows={term:[36 months]}",
    ]
    words += ["dataset.time=issued", "dataset.test_from=2016-07-01", "dataset.na_values={kind:[c]}"]
    ran = cli("dataset.path=raw.csv", "dataset.target=y", "selector=relevance", "scorer.iterations=5", *words)
    keys = cbsel.load_run(ran.folder).config["dataset"]
    assert (keys["rows"], keys["na_values"]) == ({"term": ["36 months"]}, {"kind": ["c"]})
    assert "Of the 480 rows of raw.csv" in ran.out and words[-1] in ran.result["provenance"]["command"], (
        ran.result["provenance"]
    )
    assert cli("replay", ran.folder, "--strict").status == 0


def test_a_later_label_in_other_capitals_stops(quick):
    later = loans(100).assign(y=lambda rows: rows["y"].str.upper())
    with pytest.raises(InputError, match="holds 'PAID', where the first table has 'Paid'"):
        quick(loans(), dataset=KEYS | {"test_path": later})
