"""Each bar of the audit, with a table on either side of it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from support import scripted_engine

from cbsel.core.findings import unheard
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions
from cbsel.leaks import entities, formula, peeling
from cbsel.leaks.audit import audit
from cbsel.leaks.entities import Entities, repeated_entities
from cbsel.leaks.quick_skill import quick_skills

ENGINE = SimpleNamespace(seed=lambda label: 0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def table_of(columns, **keys):
    with unheard():
        return load_dataset(
            DatasetOptions(target="y", repeated_rows="apart", **keys), frame=pd.DataFrame(columns)
        ).table


def signs(columns, engine=None, **keys):
    found = audit(table_of(columns, **keys), engine=engine, time=keys.get("time"))
    return {sign.feature: sign.kind for sign in found}


def copy_of(y, share, rng):
    """It explains about this share."""
    return (y - y.mean()) / y.std() + np.sqrt(1 / share - 1) * rng.normal(size=len(y))


def classes(rng, *shares, rows=2000):
    return rng.permutation(np.repeat(range(len(shares)), np.round(np.array(shares) * rows).astype(int)))


def mark_of(y, label, share, rng):
    """It is set in this share of one class."""
    mark = np.zeros(len(y))
    mark[rng.permutation(np.flatnonzero(y == label))[: round(share * np.sum(y == label))]] = 1
    return mark


@pytest.mark.parametrize(("share", "expected"), [(0.8, {}), (0.9, {"x": "alone"})])
def test_one_column_may_explain_much_but_not_nearly_all(rng, share, expected):
    y = rng.normal(size=2000)
    assert signs({"y": y, "x": copy_of(y, share, rng)}) == expected


@pytest.mark.parametrize(
    ("rows", "expected"), [(16, {}), (30, {"x": "alone"}), (90, {"x": "alone"}), (110, {"x": "giveaway"})]
)
def test_only_a_table_of_some_length_excludes_a_copy(rng, rows, expected):
    y = rng.normal(size=rows)
    assert signs({"y": y, "x": 2 * y}) == expected


def test_a_rounded_copy_is_excluded_and_a_blurred_one_is_a_suspect(rng):
    y = rng.normal(size=1000)
    found = signs({"y": y, "rounded": y.round(2), "blurred": copy_of(y, 0.9998, rng)})
    assert found == {"rounded": "giveaway", "blurred": "alone"}


@pytest.mark.parametrize(("levels", "kind"), [(6, "giveaway"), (15, "alone")])
def test_many_levels_for_each_class_are_no_recoding(rng, levels, kind):
    y = classes(rng, 0.5, 0.5)
    assert signs({"y": y, "x": [f"{label} {rng.integers(levels)}" for label in y]}) == {"x": kind}


def test_a_copy_of_a_very_rare_class_is_excluded(rng):
    y = classes(rng, 0.995, 0.005, rows=4000)
    assert signs({"y": y, "x": y + 0.01 * rng.normal(size=4000)}) == {"x": "giveaway"}


def test_a_band_of_a_number_is_a_suspect_as_a_flag_a_grade_or_blanks(rng):
    y = rng.lognormal(size=600)
    forms = {
        "flag": y > 2,
        "grade": np.digitize(y, [0.2, 3]),
        "blanks": np.where(y > 1, rng.normal(size=600), np.nan),
    }
    assert signs({"y": y, **forms}) == dict.fromkeys(forms, "formula")


@pytest.mark.parametrize(("zeros", "is_named"), [(0.05, False), (0.15, True)])
@pytest.mark.parametrize("objective", ["auto", "tweedie"])
def test_whether_there_was_a_claim_is_an_outcome_where_zeros_are_common(rng, zeros, is_named, objective):
    y = classes(rng, zeros, 1 - zeros) * rng.lognormal(size=2000)
    found = signs({"y": y, "handlers": (y > 0) * rng.integers(1, 30, 2000)}, objective=objective)
    assert found == ({"handlers": "alone"} if is_named else {})


@pytest.mark.parametrize(
    ("shares", "label", "covered", "is_named"),
    [
        ((0.8, 0.2), 1, 0.14, False),
        ((0.8, 0.2), 1, 0.22, True),
        ((0.6, 0.4), 0, 0.34, False),
        ((0.6, 0.4), 0, 0.45, True),
        ((0.5, 0.44, 0.06), 2, 0.9, False),
        ((0.5, 0.36, 0.14), 2, 0.6, True),
    ],
)
def test_a_pure_state_must_explain_a_part_of_a_class_of_some_size(rng, shares, label, covered, is_named):
    y = classes(rng, *shares)
    mark = mark_of(y, label, covered, rng)
    forms = {
        "amount": mark * rng.gamma(2, size=2000),
        "level": np.where(mark, "shut", rng.choice(["a", "b"], 2000)),
    }
    forms["blank"] = np.where(mark, np.nan, rng.normal(size=2000))
    assert signs({"y": y, **forms}) == dict.fromkeys(forms if is_named else (), "pure_region")


@pytest.mark.parametrize(
    ("first", "second", "is_named"), [(0.7, 0.09, True), (0.7, 0.045, False), (0.4, 0.09, False)]
)
def test_only_a_strong_suspect_lowers_the_bar_for_small_states(rng, first, second, is_named):
    y = classes(rng, 0.8, 0.2, rows=4000)
    found = signs({"y": y, "first": mark_of(y, 1, first, rng), "second": mark_of(y, 1, second, rng)})
    assert ("first" in found, "second" in found) == (True, is_named)


@pytest.mark.parametrize(("slips", "is_named"), [(2, True), (8, False)])
def test_a_state_may_have_a_slip_or_two(rng, slips, is_named):
    y = classes(rng, 0.8, 0.2)
    assert bool(signs({"y": y, "x": mark_of(y, 1, 0.5, rng) + mark_of(y, 0, slips / 1600, rng)})) == is_named


@pytest.mark.parametrize(("rows", "is_named"), [(15, False), (17, True)])
def test_a_level_of_few_rows_may_be_pure_by_luck(rng, rows, is_named):
    y = classes(rng, 0.5, 0.5, rows=80)
    assert bool(signs({"y": y, "x": np.where(mark_of(y, 1, rows / 40, rng), "a", "b")})) == is_named


@pytest.mark.parametrize(
    ("next_to_it", "is_named"),
    [([1, 1, 0, 0, 0, 0, 0, 0, 0, 0], True), ([1, 0], False), ([0, 0, 0, 1, 1, 1, 1, 1, 1, 1], False)],
)
def test_a_pure_tail_must_end_in_a_step(next_to_it, is_named):
    y = np.concatenate(
        [np.ones(60), [0, 0], np.resize(next_to_it, 30), np.resize([0, 0, 0, 0, 0, 0, 0, 0, 0, 1], 900)]
    )
    assert bool(signs({"y": y, "x": np.arange(len(y)) ** 0.5})) == is_named


@pytest.mark.parametrize(
    ("terms", "left", "rows", "is_named"),
    [(4, 0.005, 400, True), (5, 0, 400, False), (3, 0.02, 400, False), (2, 0, 40, False), (2, 0, 60, True)],
)
def test_a_formula_has_few_terms_and_leaves_nearly_nothing(rng, terms, left, rows, is_named):
    columns = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("x")
    y = copy_of(columns.iloc[:, :terms].sum(axis=1), 1 - left, rng)
    assert signs(columns.assign(y=y)) == dict.fromkeys(columns.columns[: terms * is_named], "formula")


def test_a_formula_is_found_among_hundreds_of_columns_though_no_term_says_anything(rng):
    columns = pd.DataFrame(rng.normal(size=(150, 300))).add_prefix("x")
    y = rng.normal(size=150)
    assert set(signs(columns.assign(y=y, cost=100 * columns["x0"], x0=100 * columns["x0"] + y))) == {
        "cost",
        "x0",
    }


def test_formulas_are_sought_among_a_bounded_number_of_columns(rng, monkeypatch):
    widths = []
    monkeypatch.setattr(formula, "_forward", lambda correlations, among: widths.append(len(among)) or [0])
    signs(pd.DataFrame(rng.normal(size=(50, 520))).add_prefix("x").assign(y=rng.normal(size=50)))
    assert set(widths) == {500}


def loan_book(rng, blur):
    rate, amount = rng.lognormal(-2, 0.3, 1500), rng.lognormal(9, 1.2, 1500)
    return {
        "y": rate,
        "amount": amount,
        "instalment": amount * np.exp(0.3 * copy_of(np.log(rate), 1 - blur, rng)),
    }


@pytest.mark.parametrize(("blur", "expected"), [(0.14, {"amount", "instalment"}), (0.28, set())])
def test_a_ratio_may_be_rough(rng, blur, expected):
    assert set(signs(loan_book(rng, blur))) == expected


def test_behind_a_ratio_only_its_kin_that_make_another_are_suspects(rng):
    loans = loan_book(rng, 0.05)

    def amount_with(blur):
        return loans["amount"] * np.exp(blur * rng.normal(size=1500))

    income = np.exp(1.2 * copy_of(np.log(loans["amount"]), 0.15, rng))
    debt = income * np.exp(0.2 * copy_of(np.log(loans["y"]), 0.4, rng))
    others = {"paid": amount_with(0.6), "savings": amount_with(1.1), "income": income, "debt": debt}
    assert set(signs(loans | others)) == {"amount", "instalment", "paid"}


@pytest.mark.parametrize(
    ("count", "share", "shared_error", "is_named"),
    [
        (3, 0.58, 0, True),
        (2, 0.58, 0, False),
        (3, 0.42, 0, False),
        (3, 0.7, 0.08, True),
        (3, 0.7, 0.25, False),
    ],
)
def test_columns_that_measure_a_number_with_errors_of_their_own_are_suspects(
    rng, count, share, shared_error, is_named
):
    y, common, *own = rng.normal(size=(2 + count, 3000))
    errors = np.sqrt(shared_error) * common + np.sqrt(1 - shared_error) * np.array(own)
    measures = dict(zip("abc", y + np.sqrt(1 / share - 1) * errors, strict=False))
    assert set(signs({"y": y, **measures})) == (set(measures) if is_named else set())


# What is known beforehand.


@pytest.mark.parametrize(("period", "time"), [(7, "days"), (12, "steps"), (365, "steps")])
def test_the_calendar_and_the_lags_of_a_season_are_no_suspects_but_a_copy_is(rng, period, time):
    steps = np.arange(1200)
    y = pd.Series(8 * rng.normal(size=period)[steps % period] + rng.normal(size=1200))
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(steps, "D") if time == "days" else steps
    series = pd.DataFrame({"day": day, "y": y, "lag": y.shift(period), "copy": copy_of(y, 0.9995, rng)})
    assert list(signs(series[period:], time="day")) == ["copy"]


@pytest.mark.parametrize("kind", ["walk", "growth", "regimes", "panel", "shops"])
def test_the_past_of_a_slow_target_is_no_suspect(rng, kind):
    luck, steps = rng.normal(size=1000), np.arange(1000)
    y, keys, lag = {
        "walk": (lfilter([1], [1, -0.995], luck), {}, 1),
        "growth": (np.cumsum(1 + luck**2), {}, 1),
        "regimes": (steps // 200 % 2, {}, 1),
        "panel": (10 * rng.normal(size=200)[steps % 200] + luck, {"group": "unit"}, 200),
        "shops": (rng.lognormal(4, 1, 10)[steps % 10] + luck, {}, 10),
    }[kind]
    frame = pd.DataFrame(
        {"day": steps // lag, "y": y, "lag": pd.Series(y).shift(lag), "walk": luck[::-1].cumsum()}
    )
    frame["unit"] = [f"u{step % lag}" for step in steps]
    assert signs(frame[lag:], time="day", **keys) == {}


def test_a_column_that_only_tells_the_groups_apart_is_no_suspect(rng):
    group = np.repeat(np.arange(12), 50)
    columns = {
        "g": group,
        "age": rng.normal(size=12)[group],
        "y": 10 * rng.normal(size=12)[group] + rng.normal(size=600),
    }
    assert signs(columns, group="g") == {} and signs(columns, drop=["g"]) == {"age": "alone"}


def test_of_two_dates_the_one_whose_blanks_tell_is_blamed(rng):
    y = classes(rng, 0.7, 0.3, rows=600)
    arrival = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, 600), "D")
    cancelled = (arrival - pd.to_timedelta(rng.integers(1, 30, 600), "D")).where(y == 1)
    assert signs({"y": y, "arrival": arrival, "cancelled": cancelled}) == {"cancelled": "giveaway"}


@pytest.mark.parametrize("shares", [(0.7, 0.3), (0.4, 0.35, 0.25)])
def test_a_word_that_marks_a_class_makes_its_text_a_suspect_and_never_excludes_it(rng, shares):
    y = classes(rng, *shares, rows=500)
    notes = [f"w{rng.integers(40)} w{rng.integers(40)}" + " refunded" * int(label == 1) for label in y]
    assert signs({"y": y, "note": notes}, text=["note"])["note"] in ("alone", "pure_region")


# Peeling, with scripted skills.


@pytest.fixture
def peeled(monkeypatch, rng):
    """Each named column gives its own skill, and the best that is there counts."""

    def call(skills, floor=0.1, alone=0.5, rows=400, width=3, is_number=False):
        def scripted(tables, engine):
            call.fitted += tables
            own = [pd.Series({name: skills.get(name, 0.0) for name in table.features}) for table in tables]
            return [SimpleNamespace(skill=max(floor, each.max()), importance=each**200) for each in own]

        monkeypatch.setattr(peeling, "quick_skills", scripted)
        call.fitted = []
        y = rng.normal(size=rows) if is_number else classes(rng, 0.5, 0.5, rows=rows)
        columns = {
            name: rng.normal(size=rows) for name in [*skills, *(f"n{number}" for number in range(width))]
        }
        columns["strong"] = copy_of(y, alone, rng)
        return {name for name, kind in signs(columns | {"y": y}, ENGINE).items() if kind == "hidden"}

    return call


def test_peeling_starts_at_a_skill_that_is_too_good(peeled):
    assert (peeled({"a": 0.77}), peeled({"a": 0.83})) == (set(), {"a"})


def test_peeling_needs_a_strong_column_and_rows_enough(peeled):
    for keys, is_fitted in [
        ({"alone": 0.22, "rows": 2000}, False),
        ({"alone": 0.38, "rows": 2000}, True),
        ({"rows": 90}, False),
        ({"rows": 110}, True),
    ]:
        peeled({"a": 0.9}, **keys)
        assert bool(peeled.fitted) == is_fitted


def test_a_peeled_column_must_lift_the_ordinary_skill(peeled):
    assert peeled({"a": 0.9, "b": 0.28, "c": 0.22}, floor=0.17) == {"a", "b"}


def test_peeling_ends_at_an_ordinary_skill(peeled):
    assert peeled({"a": 0.9, "b": 0.23, "c": 0.17}, floor=0) == {"a"}
    assert not any("c" not in table.features for table in peeled.fitted)
    assert any("b" not in table.features for table in peeled.fitted)


def test_where_many_columns_leave_the_skill_high_the_problem_is_an_easy_one(peeled):
    assert (peeled({"a": 0.9}, floor=0.17), peeled({"a": 0.9}, floor=0.23)) == ({"a"}, set())
    behind_a_leak = [
        peeled({"a": 0.9, "b": 0.9}, floor, alone=0.95, is_number=True) for floor in (0.45, 0.55)
    ]
    assert behind_a_leak == [{"a", "b"}, set()]
    for count, found in ((18, 18), (24, 0)):
        assert len(peeled({f"a{number}": 0.9 - 0.01 * number for number in range(count)})) == found


def test_a_number_is_peeled_only_behind_a_leak_and_for_two_strong_columns(peeled):
    skills = {"a": 0.9, "b": 0.73, "c": 0.63}
    assert peeled(skills, is_number=True, alone=0.95) == {"a", "b"}
    assert peeled(skills, is_number=True) == peeled({"a": 0.9}, is_number=True, alone=0.95) == set()


def test_the_audits_models_stay_small(peeled):
    peeled({"a": 0.5}, rows=6000)
    assert len(peeled.fitted[0]) == 3000
    peeled({"a": 0.5}, width=230, rows=120)
    assert len(peeled.fitted[0].features) == 200


@pytest.mark.parametrize(("rows", "fits"), [(2500, 3), (3500, 1)])
def test_one_fold_is_enough_for_a_long_table(rng, rows, fits):
    engine = scripted_engine(
        lambda fit: {"predictions": np.zeros(len(fit.fold.test)), "PredictionValuesChange": np.ones(1)}
    )
    quick_skills([table_of({"y": rng.normal(size=rows), "x": rng.normal(size=rows)})], engine)
    assert len(engine.workers.fits) == fits


# Repeated entities, where a model would surely fall on new ones.


@pytest.fixture
def key_of(monkeypatch):
    fall = [SimpleNamespace(skill=0.5), SimpleNamespace(skill=0.0)]
    monkeypatch.setattr(entities, "quick_skills", lambda *arguments: fall)

    def call(columns, **keys):
        found = repeated_entities(table_of(columns, **keys), (), ENGINE)
        return found and set(found.key)

    return call


def customers(rng, who, agreement, key=("height", "weight")):
    """Measurements, or labels where the key's names are capitals."""
    count = who.max() + 1
    y = np.sqrt(agreement) * rng.normal(size=count)[who] + np.sqrt(1 - agreement) * rng.normal(size=len(who))
    own = {name: rng.permutation(count)[who] + 0.5 for name in key}
    return {"y": y} | {
        name: [f"L{v}" for v in values] if name.isupper() else values for name, values in own.items()
    }


@pytest.mark.parametrize(
    ("key", "too_little", "enough"),
    [(("height", "weight"), 0.1, 0.22), (("A", "B"), 0.6, 0.85), (("A",), 0.95, 1)],
)
def test_the_vaguer_the_key_the_more_its_rows_must_agree_in_the_target(rng, key_of, key, too_little, enough):
    who = np.repeat(np.arange(300), 10)
    assert key_of(customers(rng, who, too_little, key)) is None
    assert key_of(customers(rng, who, enough, key)) == set(key)


@pytest.mark.parametrize(
    ("who", "is_found"),
    [
        (np.repeat(np.arange(16), 30), False),
        (np.repeat(np.arange(26), 30), True),
        (np.append(np.repeat(np.arange(200), 3), np.zeros(330, dtype=int)), False),
        (np.append(np.repeat(np.arange(200), 3), np.zeros(160, dtype=int)), True),
        (np.append(np.arange(850), np.arange(150)), False),
        (np.append(np.arange(730), np.arange(270)), True),
    ],
)
def test_entities_are_many_and_small_and_a_fair_share_of_the_rows_repeat_one(rng, key_of, who, is_found):
    assert bool(key_of(customers(rng, who, 0.95))) == is_found


def test_a_key_holds_the_columns_that_hardly_change_and_is_found_behind_finer_ones(rng, key_of):
    columns = customers(rng, np.repeat(np.arange(100), 10), 0.8)
    for name, share in (("steady", 0.01), ("loose", 0.05)):
        columns[name] = (
            np.where(rng.random(1000) < share, np.roll(columns["height"], 500), columns["height"]) // 2
        )
    columns |= {f"finer{number}": rng.integers(0, 400, 1000) + 0.5 for number in range(3)}
    assert key_of(columns) == {"height", "weight", "steady"}


@pytest.mark.parametrize(("count", "is_found"), [(40, False), (60, True)])
def test_a_few_stock_phrases_name_no_entities(rng, key_of, count, is_found):
    assert bool(key_of(customers(rng, np.repeat(np.arange(count), 8), 0.5, ["A"]), text=["A"])) == is_found


@pytest.mark.parametrize(("p", "is_found"), [(0.0015, False), (0.0007, True)])
def test_dates_must_surely_have_luck_of_their_own(rng, key_of, p, is_found):
    day, by_day, noise = np.repeat(np.arange(70), 25), rng.normal(size=(10, 7)), rng.normal(size=(70, 25))
    by_day, noise = by_day - by_day.mean(axis=0), noise - noise.mean(axis=1, keepdims=True)
    ratio = (25 * np.sum(by_day**2) / 63) / (np.sum(noise**2) / 1680)
    y = noise.ravel() + np.sqrt(stats.f.isf(p, 63, 1680) / ratio) * by_day.ravel()[day]
    assert bool(key_of({"y": y, "on": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")})) == is_found


@pytest.mark.parametrize(
    ("known", "new", "date", "flatters"),
    [
        (0.1, 0.06, None, False),
        (0.1, 0.04, None, True),
        (0.8, 0.68, None, False),
        (0.8, 0.6, None, True),
        (0.8, 0.78, "on", False),
        (0.8, 0.76, "on", True),
    ],
)
def test_the_skill_must_fall_by_much_for_entities_and_by_little_for_dates(known, new, date, flatters):
    assert Entities(("key",), known, new, date).flatter_the_score == flatters
