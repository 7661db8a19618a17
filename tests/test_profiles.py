"""The statistics of profiles and drift, against worked examples and SciPy."""

from dataclasses import replace
from math import log

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import despite

from cbsel import DriftScreen, InputError
from cbsel.core.table import ObjectiveChoice
from cbsel.datasets.arguments import table_from_frame
from cbsel.stats.drift import drift_between, drift_over_time
from cbsel.stats.profile import profile, target_by_bin


def two_tables(frame, cut, y=None, **roles):
    table = table_from_frame(frame, y, **roles)
    return table.take(np.arange(cut)), table.take(np.arange(cut, len(frame)))


def named(found):
    return set(found["feature"][found["drifted"]])


def noise(rows, width=8, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, width))).add_prefix("x")


def test_psi_and_its_p_value_match_a_worked_example():
    counts = np.array([[500, 300, 200], [300, 300, 400]])
    frame = pd.DataFrame({"grade": np.repeat(["a", "b", None] * 2, counts.ravel())})
    row = drift_between(*two_tables(frame, 1000)).iloc[0]
    assert row["psi"] == pytest.approx(0.2 * log(5 / 3) + 0.2 * log(2))
    assert row["adjusted_p"] == pytest.approx(2 * stats.chi2_contingency(counts).pvalue, rel=1e-6, abs=0)
    assert (row["missing_change"], row["drifted"]) == (pytest.approx(0.2), True)


def test_weights_count_as_rows_do_in_psi():
    frame, weight = pd.DataFrame({"x": [0, 1] * 200}), np.r_[np.ones(200), [1, 3] * 100]
    assert drift_between(*two_tables(frame, 200, sample_weight=weight))["psi"][0] == pytest.approx(
        0.25 * log(3)
    )


def test_iv_matches_a_worked_example():
    goods, bads = [4500, 2700, 1800], [200, 300, 500]
    table = table_from_frame(
        pd.DataFrame({"x": np.repeat([1, 2, 3] * 2, goods + bads)}), np.arange(10_000) >= 9000
    )
    row, worked = profile(table).iloc[0], 0.6 * log(2.5)
    assert (row["iv_in_sample"], row["iv"]) == (pytest.approx(worked), pytest.approx(worked, rel=0.02))
    assert (row["levels"], row["missing"], row["direction"]) == (3, 0, "up")
    assert target_by_bin(table, ["x"], {})["target"].tolist() == pytest.approx([200 / 4700, 0.1, 500 / 2300])


def test_noise_passes_the_usual_cut_of_iv_only_in_sample():
    found = profile(table_from_frame(noise(6000, 40), np.arange(6000) < 400))
    assert found["iv"].max() < 0.02 < found["iv_in_sample"].median()


def test_direction_ignores_dips_within_noise():
    X = noise(3000, 5).assign(kind=list("abc") * 1000)
    y = X["x0"].clip(lower=0) - 0.3 * X["x1"] + X["x2"] ** 2 + X.pop("x4")
    found = profile(table_from_frame(X, y))
    assert found["direction"].fillna("").tolist() == ["up", "down", "mixed", "mixed", ""]
    assert found["explained"].idxmax() == 2 and found["explained"][3] < 0.005


def test_a_column_that_only_tracks_the_exposure_explains_nothing():
    rng = np.random.default_rng(0)
    years = rng.uniform(0.1, 5, 3000)
    table = table_from_frame(pd.DataFrame({"years": years}), rng.poisson(2 * years), task="regression")
    rated = replace(table, exposure=years, target=replace(table.y, objective=ObjectiveChoice("poisson")))
    assert profile(rated)["explained"][0] < 0.005 < 0.4 < profile(table)["explained"][0]
    assert target_by_bin(rated, ["years"], {})["target"].tolist() == pytest.approx([2] * 10, rel=0.2)


def test_exactly_the_planted_changes_are_named_though_the_base_rate_moves():
    rng, X, late = np.random.default_rng(1), noise(6000), np.arange(6000) >= 3600
    X["kind"], X["code"] = rng.choice(list("abc"), 6000), rng.integers(0, 3000, 6000).astype(str)
    y = X["x0"] * np.where(late, -1, 1) + X["x1"] - 1.5 * late + rng.logistic(size=6000) > 0
    X.loc[late, "x2"] *= 2
    X.loc[late & (rng.random(6000) < 0.1), "x3"] = np.nan
    X.loc[late & (X["kind"] == "a"), "kind"] = "A"
    found = drift_between(*two_tables(X, 3600, y)).set_index("feature", drop=False)
    assert named(found) == named(drift_over_time(table_from_frame(X, y, time=np.arange(6000))))
    assert named(found) == {"x0", "x2", "x3", "kind"} and list(found.index[found["effect_changed"]]) == ["x0"]
    assert found.loc["kind", "unseen"] == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize(("keyword", "role"), [("groups", "group"), ("time", "time")])
def test_what_rows_share_is_no_drift(keyword, role):
    unit = np.arange(1600) // 50
    X = noise(1600) + noise(32, seed=1).to_numpy()[unit]
    pair = two_tables(X, 800, X["x0"], **{keyword: unit})
    assert not named(drift_between(*pair))
    assert named(drift_between(*(replace(table, **{role: None}) for table in pair)))


def test_copies_are_no_drift():
    table = table_from_frame(noise(100).loc[np.arange(1500) // 15].reset_index(drop=True), None)
    copied = replace(table, copies=np.arange(1500) // 15)
    assert [
        bool(named(drift_between(*map(t.take, np.split(np.arange(1500), 2))))) for t in (table, copied)
    ] == [
        True,
        False,
    ]


@despite("may be a leak")
def test_the_selector_drops_a_trend_and_needs_later_rows():
    X, month = noise(1200, 4), np.arange(1200) // 100
    X["x1"] += month / 4
    assert DriftScreen().fit(X, X["x0"], time=month).get_selection_result().rejected_features == ["x1"]
    with pytest.raises(InputError, match=r"dataset\.time or dataset\.test_path"):
        DriftScreen().fit(X, X["x0"])
