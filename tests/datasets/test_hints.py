import warnings

import numpy as np
import pandas as pd
import pytest
from support import result_of, summary

import cbsel
from cbsel import CbselWarning, InputError
from cbsel.datasets.arguments import table_from_frame
from cbsel.datasets.screening.codes import codes_among
from cbsel.records.differences import changed_data, changed_results

ROWS = 300
KEEP_ALL = {"name": "fixed", "features": ["*"]}


@pytest.fixture
def shops():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "shop": rng.choice(["north", "south", "east"], ROWS),
            "staff": rng.integers(2, 30, ROWS),
            "area": rng.integers(10, 50, ROWS) * 10,
            "claims": rng.poisson(0.2, ROWS) * rng.lognormal(5, 1, ROWS).round(),
            "trend": rng.normal(size=ROWS).round(2),
        }
    )
    return frame.assign(y=(20 * frame["staff"] + 2 * frame["area"] + rng.normal(0, 50, ROWS)).round())


@pytest.fixture
def read(load):
    """The dataset, and its warnings."""

    def call(frame, **options):
        with warnings.catch_warnings(record=True, action="always", category=CbselWarning) as caught:
            dataset = load(frame.to_csv(index=False), **options)
        return dataset, [str(each.message) for each in caught]

    return call


def test_a_clean_table_gets_no_hint(read, shops):
    assert read(shops)[1] == []


@pytest.mark.parametrize(("label", "row"), [("Total", ROWS + 1), ("Gesamt", ROWS + 1), (None, 1)])
def test_a_row_of_totals_is_skipped(read, shops, label, row):
    totals = shops.sum(numeric_only=True).to_frame().T.assign(shop=label)
    dataset, said = read(pd.concat([totals, shops] if row == 1 else [shops, totals])[shops.columns])
    assert said == [f"Skipped data row {row}, as totals or other summaries of the others."]
    assert summary(dataset) == summary(read(shops)[0])


@pytest.mark.parametrize(
    ("names", "value"),
    [(["staff", "area", "y"], -200), (["trend"], 365243), (["trend"], -999999), (["area"], -99)],
)
def test_a_sentinel_gets_a_hint_and_is_no_leak(read, shops, names, value):
    shops.loc[::10, names] = value * 100 if "y" in names else value
    value = int(shops.loc[0, names[0]])
    (hint,) = read(shops)[1]
    assert f"dataset.na_values={{{names[0]}:[{value}]}}" in hint
    dataset, said = read(shops, na_values=[value])
    assert dataset.table.present(names[0]).sum() == 0.9 * ROWS and "na_values" not in str(said)


def test_a_top_price_of_nines_is_no_sentinel_but_nines_among_ratings_are(read, shops):
    assert read(shops.assign(price=[9, 19, 49, 99, 199, 999] * 50))[1] == []
    (hint,) = read(shops.assign(rating=[1, 2, 3, 5, 10, 99] * 50))[1]
    assert "dataset.na_values={rating:[99]}" in hint


@pytest.mark.parametrize("form", ["{} kg", "{}m²", "{} km/h", "{},000.0 years"])
def test_numbers_with_a_unit_word_are_numbers(read, shops, form):
    dataset, said = read(shops.assign(area=shops["area"].map(form.format)))
    np.testing.assert_array_equal(dataset.table.values("area"), shops["area"] * (1000 if "," in form else 1))
    assert said == []


def test_a_few_amounts_and_seats_stay_levels_but_many_in_two_units_stop(read, shops):
    seats = [f"{row // 3}{'ABC'[row % 3]}" for row in range(75)] * 4
    kinds = read(
        shops.assign(
            term=["36 months", "60 months"] * 150,
            seat=seats,
            zip=[f"{100 + row % 50}xx" for row in range(ROWS)],
        )
    )[0].kinds
    assert kinds["term"] == kinds["seat"] == kinds["zip"] == "categorical"
    with pytest.raises(InputError, match="mixes the units 'kg', 'lb'"):
        read(shops.assign(load=[f"{row} {['kg', 'lb'][row % 2]}" for row in range(ROWS)]))


@pytest.mark.parametrize("keys", [{}, {"numeric": ["employed", "cards"]}])
def test_open_ends_keep_their_place_in_the_order(read, shops, keys):
    years = ["< 1 year", "1 year", *(f"{count} years" for count in range(2, 11)), "> 10 years"]
    dataset, said = read(shops.assign(employed=years * 25, cards=[*range(11), "11+"] * 25), **keys)
    assert (np.diff(dataset.table.values("employed")[:12]) > 0).all() and said == []
    assert dataset.table.values("cards")[:12].tolist() == list(range(12))


@pytest.mark.parametrize("zero", [" $-   ", "$ -", "-   $"])
def test_the_accounting_dash_is_zero(read, shops, zero):
    table = read(shops.assign(fee=[zero, "$554.00", "$2,755.00"] * 100))[0].table
    assert table.values("fee")[:3].tolist() == [0, 554, 2755]


@pytest.mark.parametrize("cells", [["5 kg", "7 lb", "9 kg"], ["12k", "900", "15k"]])
def test_mixed_unit_words_are_refused(read, shops, cells):
    with pytest.raises(InputError, match="mixes the units"):
        read(shops.assign(area=cells * 100), numeric=["area"])


@pytest.mark.parametrize(
    "rows", [["Total", "Mean"], ["Mean"], ["Average:", "Median", "Grand total"], ["Total", "Min", "Max"]]
)
def test_rows_of_summaries_are_skipped(read, shops, rows):
    numbers = shops.drop(columns="shop")
    names = {"Total": "sum", "Grand total": "sum", "Average:": "mean"}
    summaries = numbers.agg([names.get(row, row.lower()) for row in rows]).round(1).assign(shop=rows)
    dataset, said = read(pd.concat([shops, summaries]))
    assert summary(dataset) == summary(read(shops)[0]) and "Skipped data row 301" in said[0]
    assert dataset.row_counts.dropped == len(rows)


def test_subtotals_are_skipped(read, shops):
    shops = shops.sort_values("shop", kind="stable")
    parts = []
    for name, rows in [*shops.groupby("shop"), ("Grand", shops)]:
        total = rows.sum(numeric_only=True).to_frame().T.assign(shop=f"{name} total")
        parts += [total] if name == "Grand" else [rows, total]
    assert summary(read(pd.concat(parts))[0]) == summary(read(shops)[0])


@pytest.mark.parametrize("level", ["Average", "Total loss"])
def test_a_level_that_is_named_like_a_summary_is_data(read, shops, level):
    for rows in ([299], [7, 40, 90, 299]):
        frame = shops.copy()
        frame.loc[rows, "shop"] = level
        assert len(read(frame)[0].table) == ROWS


@pytest.mark.parametrize("codes", [[-999] * 20, [9999], [-999, -998] * 5, [-9999, 9999] * 5])
def test_a_sentinel_in_the_target_stops_a_run_until_it_is_explained(shops, codes):
    shops["y"] = shops["y"] / 100
    shops.loc[: len(codes) - 1, "y"] = codes

    def rows(**keys):
        with warnings.catch_warnings(action="ignore", category=CbselWarning):
            run = cbsel.run(shops, "y", dataset=keys, selector=KEEP_ALL, evaluation="none", verbose=False)
        return run.result["dataset"]["rows"]

    with pytest.raises(InputError, match=r"dataset\.na_values=\{y:.*dataset\.trusted=\[y\]"):
        rows()
    assert (rows(trusted=["y"]), rows(na_values={"y": codes})) == (ROWS, ROWS - len(codes))


def test_whole_numbers_that_act_as_labels_become_categories():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 40, (3000, 6))
    frame = pd.DataFrame(
        {name: rng.integers(1000, 9999, 40)[levels[:, k]] for k, name in enumerate("abcdnm")}
    )
    logit = sum(rng.normal(0, 0.7, 40)[levels[:, k]] for k in range(4)) + frame["m"] / 3000
    frame["y"] = logit - logit.mean() + rng.logistic(size=3000) > 0

    def categories(**keys):
        with pytest.warns(CbselWarning, match="read as categories"):
            run = cbsel.run(frame, "y", dataset=keys, selector=KEEP_ALL, evaluation="none", verbose=False)
        return run.result["dataset"]["categorical"]

    assert (categories(), categories(numeric=["a"])) == (list("abcd"), list("bcd"))


def test_an_amount_that_names_a_group_or_a_date_is_no_code():
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(100), 20)
    X, y = pd.DataFrame({"amount": rng.integers(1000, 9999, 100)[unit]}), rng.normal(size=100)[unit]
    assert codes_among(table_from_frame(X, y)) == ["amount"]
    assert (
        codes_among(table_from_frame(X, y, groups=unit))
        == codes_among(table_from_frame(X, y, time=unit))
        == []
    )


def test_dates_among_remarks_are_a_stop(read, shops):
    shops["sent"] = ["2020-01-15", "2020-02-20", "Not recorded"] * 100
    with pytest.raises(InputError, match="'sent' holds dates, but also 'Not recorded'"):
        read(shops)
    dataset, said = read(shops, na_values=["Not recorded"])
    assert (dataset.kinds["sent"], said) == ("date", [])


def test_codes_too_long_for_a_float_keep_their_digits(read, shops):
    table = read(shops.assign(code=[10**18 + 1, 10**18 + 2, "NA"] * 100, big=[1e18, 2e18] * 150))[0].table
    assert table.values("code")[:3].tolist() == [0, 1, -1] and not table.is_categorical("big")


def test_long_codes_keep_their_digits_below_many_empty_cells(load):
    codes = [""] * 1200 + [10**18 + 1, 10**18 + 2] * 700
    table = load("code,y\n" + "".join(f"{code},{row % 3}\n" for row, code in enumerate(codes))).table
    assert table.values("code")[-2:].tolist() == [0, 1]


def test_a_replay_names_renamed_levels_and_removed_columns(read, shops):
    def result(frame):
        dataset = read(frame)[0]
        lists = {"selected_features": [], "tentative_features": [], "excluded_features": []}
        return result_of(dataset=summary(dataset), rejected_features=list(dataset.kinds), **lists)

    old, narrower = result(shops), result(shops.drop(columns="trend"))
    swapped = result(shops.replace({"north": "south", "south": "north"}))
    assert changed_data(old, old) == []
    assert changed_data(old, swapped) == ["Columns whose levels have other names or another order: 'shop'."]
    assert "Columns that are gone: 'trend'." in changed_data(old, narrower)
    assert changed_results(old, narrower) == []
    old.dataset.level_digests.clear()
    assert changed_data(old, swapped) == []
