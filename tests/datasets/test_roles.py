import numpy as np
import pandas as pd
import pytest
from support import despite, small_frame

from cbsel import CbselWarning, InputError

DAYS = pd.date_range("2020-01-01", periods=60)


@pytest.fixture
def load(load):
    def call(columns=None, **options):
        return load(small_frame(60).assign(**columns or {}).to_csv(index=False), **options)

    return call


@despite("missing target")
def test_a_row_of_units_does_not_hide_a_counter(load):
    assert list(load({"n": [None, *range(59)], "y": [None, *np.arange(59) % 2]}).excluded) == ["n"]


@despite("Mostly missing")
def test_columns_that_cannot_be_features_are_excluded_unless_kept(load):
    scattered = np.random.default_rng(0).permutation(600)[:60]
    columns = {"flat": 1, "blank": None, "day": DAYS, "code": [f"k{i}" for i in range(60)], "n": range(60)}
    columns |= {"user_id": scattered, "salary": scattered + 1}
    excluded = load(columns, drop=["noise"], dates="exclude").excluded
    assert {name: reason.split()[0].strip(":") for name, reason in excluded.items()} == {
        "noise": "Listed",
        "flat": "Constant",
        "blank": "Empty",
        "day": "Date",
        "code": "Identifier",
        "n": "Identifier",
        "user_id": "Identifier",
    }
    kept = load(columns, keep=list(columns))
    assert kept.excluded == {}
    assert (np.diff(kept.table.values("day")) > 0).all()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"copy": lambda f: f["noise"]}, "Exact duplicates: 'copy = noise'"),
        ({"rare": lambda f: f["noise"].head(9)}, "Mostly missing.*'rare'"),
        ({"y": ["a", "b"] * 29 + ["c", "c"]}, "fewer rows than the 5 folds.*'c'"),
        ({"y": lambda f: f["y"].mask(f.index < 3)}, "Dropped 3 rows with a missing target"),
    ],
)
def test_hazards_warn(load, columns, message):
    with pytest.warns(CbselWarning, match=message):
        load(columns)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([0, 1] * 30, "binary"),
        ([1, 2, 3] * 20, "multiclass"),
        (range(60), "regression"),
        ([0.5, 1, 2] * 20, "regression"),
    ],
)
def test_the_task_is_detected(load, y, task):
    assert load({"y": y}).table.y.task == task


@despite("with a weight of zero")
def test_roles_are_not_features(load):
    roles = {"w": [0, 2] + [1] * 58, "g": [10**17, 10**17 + 1] * 30, "t": DAYS[::-1].strftime("%d/%m/%Y")}
    table = load(
        roles, weight="w", group="g", time="t", categorical=["noise"], keep=["noise"], positive="no"
    ).table
    assert not set(roles) & set(table.features)
    assert (len(table), table.weight[0], len(set(table.group))) == (59, 2, 2)
    assert table.time.tolist() == list(range(58, -1, -1))
    assert table.is_categorical("noise") and table.y.classes == ("yes", "no")


def test_dates_that_read_both_ways_need_a_format(load):
    times = {"t": ["01/02/2020", "02/01/2020", "03/01/2020"] * 20}
    with pytest.raises(InputError, match="day first or month first"):
        load(times, time="t")
    assert load(times, time="t", time_format="%d/%m/%Y").table.time[:3].tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"drop": ["strnog"]}, "dataset.drop names 'strnog'.*Did you mean 'strong'"),
        ({}, {"drop": ["kind"], "keep": ["kind"]}, "dataset.drop and dataset.keep"),
        ({}, {"weight": "noise"}, "zero or more, but row"),
        ({"g": [None] + ["a"] * 59}, {"group": "g"}, "missing in 1 row, first in row 1"),
        ({}, {"time": "kind"}, "does not hold dates"),
        ({}, {"task": "regression"}, "regression cannot use"),
        ({}, {"target": "noise", "task": "multiclass"}, "dataset.task=regression"),
        ({}, {"target": "kind", "task": "binary"}, "3 classes"),
        ({}, {"target": False}, "put the name in quotes"),
        ({"y": 1}, {}, "only one value"),
    ],
)
def test_mistaken_roles_are_named(load, columns, options, message):
    with pytest.raises(InputError, match=message):
        load(columns, **options)


@pytest.mark.parametrize(
    "times",
    [
        ["07.2021", "01.2020", "12.2020"],
        ["072021", "012020", "122020"],
        ["2021Q1", "2020Q3", "2020Q4"],
        ["Q1 2021", "Q3 2020", "Q4 2020"],
        ["2021-W1", "2020-W9", "2020-W10"],
        [7.25, 1.2, 2.2021],
    ],
)
def test_months_and_periods_are_ordered_as_dates(load, times):
    assert load({"t": times * 20}, time="t").table.time[:3].tolist() == [2, 0, 1]


def test_digits_that_end_in_the_year_need_a_format(load):
    times = {"t": ["01072021", "15012020", "02122020"] * 20}
    with pytest.raises(InputError, match=r"dataset\.time_format=%d%m%Y"):
        load(times, time="t")
    assert load(times, time="t", time_format="%d%m%Y").table.time[:3].tolist() == [2, 0, 1]


def test_a_time_format_wins_over_the_look_of_a_number(load):
    months = {"t": ["12.2015", "01.2016", "02.2015"] * 20}
    assert load(months, time="t", time_format="%m.%Y").table.time[:3].tolist() == [1, 2, 0]


def test_declared_levels_merge_1_with_1_0_but_not_with_a_thousand(load):
    table = load({"q": ["1", "1.0", "1,000", "1.000"] * 15}, categorical=["q"]).table
    assert table.values("q")[:4].tolist() == [0, 0, 1, 2]
