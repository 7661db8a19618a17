"""The statistics of profiles and drift, against worked examples and SciPy."""

from dataclasses import replace
from math import log

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import despite

from cbsel import DriftScreen, InformationValue, InputError
from cbsel.datasets.arguments import table_from_frame
from cbsel.drift.features import drift_between, drift_over_time
from cbsel.response.choice import ObjectiveChoice
from cbsel.response.rates import Rates
from cbsel.stats.bins import FIRST, Ranges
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
    assert found["iv"].median() < 0.005 and found["iv_in_sample"].median() > 0.02
    assert (found["iv_low"] > 0).mean() <= 0.1


@pytest.mark.parametrize("rows_per_group", [1, 8])
def test_the_interval_holds_a_modest_iv(rows_per_group):
    # Two normal curves this far apart have an IV of its square. Deciles see 96% of that.
    rng, y = np.random.default_rng(0), np.arange(1000) % 2
    X = pd.DataFrame(rng.normal(size=(1000, 100)) + 0.3 * y[:, None]).add_prefix("x")
    rows = np.repeat(np.arange(1000), rows_per_group)
    groups = rows if rows_per_group > 1 else None
    found = profile(table_from_frame(X.iloc[rows].reset_index(drop=True), y[rows], groups=groups))
    assert found["iv"].mean() == pytest.approx(0.086, abs=0.012)
    assert ((found["iv_low"] < 0.086) & (found["iv_high"] > 0.086)).mean() >= 0.85


def textbook(first, second):
    first, second = (pd.Series(labels).value_counts(normalize=True) for labels in (first, second))
    return ((first - second) * np.log(first / second)).sum()


def test_a_sparse_amount_has_a_bin_for_zero_and_quartiles_of_the_rest():
    rng = np.random.default_rng(0)
    amount = rng.permutation(np.r_[np.zeros(7200), np.arange(1, 801)])
    quartile = np.ceil(amount / 200).astype(int)
    y = rng.random(8000) < np.array([0.2, 0.03, 0.2, 0.5, 0.8])[quartile]
    table = table_from_frame(pd.DataFrame({"x": amount}), y)
    row = profile(table).iloc[0]
    assert (
        row["iv_in_sample"] == pytest.approx(textbook(quartile[y], quartile[~y]))
        and row["direction"] == "mixed"
    )
    assert target_by_bin(table, ["x"], {})["bin"].tolist() == [
        "0",
        "1 to 200",
        "201 to 400",
        "401 to 600",
        "601 to 800",
    ]
    assert named(drift_between(*two_tables(pd.DataFrame({"x": np.r_[amount, 100 * amount]}), 8000))) == {"x"}


def test_each_of_many_levels_has_its_bin():
    rng = np.random.default_rng(0)
    dealer = np.r_[
        rng.integers(0, 120, 10_000), rng.choice(120, 10_000, p=np.repeat([0.004, 0.0126666666667], 60))
    ]
    y = rng.random(20_000) < np.where(dealer % 2, 0.2, 0.4)
    first, second = two_tables(pd.DataFrame({"x": dealer.astype(str)}), 10_000, y)
    assert drift_between(first, second)["psi"][0] == pytest.approx(textbook(dealer[:10_000], dealer[10_000:]))
    assert profile(first)["iv_in_sample"][0] == pytest.approx(
        textbook(*(dealer[:10_000][y[:10_000] == k] for k in (0, 1)))
    )


def test_special_codes_have_their_own_bins_and_no_say_in_the_direction():
    rng = np.random.default_rng(0)
    months = rng.choice([-8, -7, *range(80)], 10_000, p=[0.01, 0.05, *[0.94 / 80] * 80])
    y = rng.random(10_000) < np.select([months == -8, months == -7], [0.6, 0.01], 0.5 - months / 200)
    table = table_from_frame(pd.DataFrame({"x": months}), y)
    assert target_by_bin(table, ["x"], {})["bin"].tolist()[:2] == ["-8", "-7"]
    assert profile(table)["direction"][0] == "down"


def test_values_beyond_the_range_are_counted_apart_but_rounding_moves_none():
    rng = np.random.default_rng(0)
    grade, rate = rng.integers(1, 6, 1000), rng.choice([0.1, 0.2, 0.3, 0.7], 1000)
    sparse = np.where(rng.random(1000) < 0.5, 0.3, rng.random(1000).round(3))
    frame = pd.DataFrame({"grade": np.r_[grade, np.where(grade == 5, 99, grade)]})
    frame["rate"], frame["sparse"] = (np.r_[values, values.astype(np.float32)] for values in (rate, sparse))
    found = drift_between(*two_tables(frame, 1000))
    assert found["unseen"].tolist() == [pytest.approx((grade == 5).mean()), 0, 0]
    assert found["psi"][0] > 2 and found["psi"][1:].tolist() == [0, 0]


@given(
    st.lists(st.sampled_from([0, -9, 0.5, np.nan, np.inf]) | st.integers(-50, 5000), min_size=1, max_size=300)
)
def test_the_bins_own_rows_fall_in_ordinary_bins_that_they_all_fill(values):
    column = np.array(values, dtype=float)
    binning = Ranges.of(column)
    assert set(binning(column)[~np.isnan(column)]) == set(range(FIRST, binning.size))


def test_the_iv_screen_keeps_the_highest_within_its_cap():
    X = noise(3000, 5)
    y = X["x0"] + 0.6 * X["x1"] + 0.4 * X["x2"] + np.random.default_rng(1).logistic(size=3000) > 0
    assert InformationValue().fit(X, y).get_feature_names_out() == ["x0", "x1", "x2"]
    assert InformationValue(max_features=2, keep=["x4"]).fit(X, y).get_feature_names_out() == ["x0", "x4"]
    with pytest.raises(InputError, match="two classes"):
        InformationValue().fit(X, X["x0"] + noise(3000, 1, seed=2)["x0"])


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
    rated = table.with_target(Rates(table.y.values, years, choice=ObjectiveChoice("poisson")))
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


def test_a_taste_for_even_numbers_makes_few_bins_of_single_values_but_a_spike_does():
    rng = np.random.default_rng(0)
    pulse = rng.normal(85, 20, 500).round()
    pulse = np.where(rng.random(500) < 0.6, 2 * (pulse // 2), pulse)
    assert (np.unique(pulse, return_counts=True)[1] >= 10).sum() > 10 and len(Ranges.of(pulse).values) <= 1
    assert 100 in Ranges.of(np.append(pulse, [100.0] * 40)).values
