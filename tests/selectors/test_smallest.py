from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import scripted_engine, table_of

from cbsel import CbselWarning, InputError, SmallestSet
from cbsel.datasets.arguments import table_from_frame
from cbsel.selectors.smallest.walk import choose
from cbsel.table.splits import make_folds

STRONG = {"a": 0.3, "b": 0.2, "c": 0.1}


def engine_where(saved, **options):
    """Each feature saves this much of a constant's log loss, and has it as its importance."""

    def script(fit):
        worth = [saved.get(name, 0.0) for name in fit.table.features]
        loss = np.log(2) - (saved["total"](fit.table.features) if "total" in saved else sum(worth))
        return {q: np.array([[1, loss]] if q == "learning_curve" else worth) for q in fit.ask}

    return scripted_engine(script, **options)


def table(names="abcdef", **units):
    return replace(table_of(names, rows=80), **units)


def test_it_stops_where_the_next_column_would_cost_more_than_the_tolerance():
    assert SmallestSet().run(table(), engine_where(STRONG)).selected_features == ["a", "b", "c"]
    assert SmallestSet(tolerance=0.2).run(table(), engine_where(STRONG)).selected_features == ["a", "b"]


def test_a_cap_binds_and_the_curve_runs_on_to_all_features():
    result = SmallestSet(2).run(table(), engine_where(STRONG))
    curve = result.tables["curve"]
    assert result.selected_features == ["a", "b"]
    assert curve["n_features"].tolist() == [1, 2, 3, 4, 5, 6]
    assert curve["chosen"].tolist() == [False, True, *[False] * 4]
    assert curve["difference"].tolist() == pytest.approx([0.3, 0.1, 0, 0, 0, 0])
    assert curve["skill_kept"].tolist() == pytest.approx([0.5, 5 / 6, 1, 1, 1, 1])
    assert result.plots[0].table == "curve" and "the cap decided" in result.plots[0].caption


def test_each_fold_scores_a_set_that_it_ranked_without_its_test_rows():
    def script(fit):
        # Only a model that sees the first row takes `f` for the best.
        best = "f" if fit.fold is None or 0 in fit.fold.train else "a"
        ranks = [float(name == best) for name in fit.table.features]
        return {q: np.array([[1, 0.1]] if q == "learning_curve" else ranks) for q in fit.ask}

    engine = scripted_engine(script)
    assert SmallestSet().run(table(), engine).selected_features == ["f"]
    singles = [fit for fit in engine.workers.fits if fit.fold and len(fit.table.features) == 1]
    assert [fit.table.features for fit in singles if 0 in fit.fold.test] == [("a",)]


def test_required_columns_and_whole_blocks_count_towards_the_cap():
    units = table(blocks={"pair": ("b", "e")}, keep=frozenset("f"))
    assert SmallestSet(4).run(units, engine_where(STRONG)).selected_features == ["a", "b", "e", "f"]
    assert SmallestSet(3).run(units, engine_where(STRONG)).selected_features == ["a", "c", "f"]


@pytest.mark.parametrize(
    ("units", "cause"),
    [
        ({"keep": frozenset("abc")}, "below the 3 columns that dataset.keep requires: 'a'"),
        ({"keep": frozenset("a"), "blocks": {"x": tuple("abc")}}, "with their blocks"),
        ({"blocks": {"x": tuple("abc"), "y": tuple("def")}}, "room for no block"),
    ],
)
def test_an_impossible_cap_is_refused(units, cause):
    with pytest.raises(InputError, match=cause):
        SmallestSet(2).run(table(**units), engine_where(STRONG))


@pytest.mark.parametrize(("cheap_saves", "kept", "cost"), [(0.299, "cheap", 1), (0.25, "dear", 5)])
def test_a_cheap_twin_wins_only_if_it_is_as_good(cheap_saves, kept, cost):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["dear", "noise"])
    twins = table_from_frame(X.assign(cheap=X["dear"] + 0.1 * X["noise"]), np.arange(80) % 2)
    saved = {
        "dear": 0.3,
        "total": lambda names: max(0.3 * ("dear" in names), cheap_saves * ("cheap" in names)),
    }
    result = SmallestSet().run(replace(twins, costs={"dear": 5, "cheap": 1}), engine_where(saved))
    assert result.selected_features == [kept]
    assert result.tables["curve"].query("chosen")["cost"].tolist() == [cost]


def test_the_weaker_twin_goes_before_a_weak_column_that_is_like_no_other():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["a", "weak", "noise"])
    twins = table_from_frame(X.assign(twin=X["a"] + 0.1 * X["noise"]), np.arange(80) % 2)
    saved = {
        "a": 0.2,
        "twin": 0.1,
        "weak": 0.05,
        "total": lambda names: 0.3 * ("a" in names) + 0.05 * ("weak" in names),
    }
    assert SmallestSet().run(twins, engine_where(saved)).selected_features == ["a", "weak"]


def test_the_noisier_a_gradual_curve_the_more_columns_stay():
    sizes = np.array([160, 80, 56, 40, 28, 20, 14, 10, 5])
    skill = Skill(make_folds(table(), 4, 0), np.zeros(4), 1)
    mean = np.array([1, 1.03, 1.03, 1.03, 1.03, 1.03, 1.03, 1.03, 0.995])[:, None]
    wobble = np.outer(sizes < 160, [1, -1, 1, -1])
    wobble[-1] *= -1
    choices = [choose(sizes, mean + noise * wobble, skill, 0.01) for noise in (0.0, 0.02, 0.05)]
    assert [sizes[choice.enough] for choice in choices] == [10, 10, 10]
    assert [sizes[choice.safe] for choice in choices] == [14, 20, 40]


@pytest.mark.parametrize(
    ("curve", "safe"),
    [
        # A doubt of a half gives the geometric mean of 3 and 153, but stops short of the harm at 20.
        ([1, 1, 1, 1, 1, 1, 0.9], 20),
        ([1, 1, 1, 2, 2, 2, 1.9], 8),
    ],
)
def test_doubt_adds_columns_but_none_that_surely_harm(curve, safe):
    sizes, skill = np.array([500, 40, 20, 8, 5, 3, 2]), Skill(make_folds(table(), 4, 0), np.zeros(4), 1)
    wobble = np.outer(sizes < 500, [1, -1, 1, -1]) * 0.02 * 3**0.5 * max(curve)
    wobble[-1] *= -1
    choice = choose(sizes, np.array(curve)[:, None] + wobble, skill, 0.01)
    assert (sizes[choice.enough], choice.noise, sizes[choice.safe]) == (3, pytest.approx(0.02), safe)


@pytest.mark.parametrize(("noise", "safe"), [(0.01, 2), (0.2, 80)])
def test_a_peak_needs_no_cushion_unless_it_is_within_the_noise(noise, safe):
    sizes, skill = np.array([160, 80, 40, 10, 2, 1]), Skill(make_folds(table(), 4, 0), np.zeros(4), 1)
    curve = np.array([0.9, 0.95, 0.95, 0.95, 1, 0.2])[:, None]
    wobble = np.outer([0, 1, 1, 1, -1, -1], [1, -1, 1, -1])
    choice = choose(sizes, curve + noise * wobble, skill, 0.01)
    assert (sizes[choice.enough], sizes[choice.safe]) == (2, safe)


def test_with_no_skill_it_keeps_all_that_it_may_and_says_so():
    with pytest.warns(CbselWarning, match="cannot tell"):
        result = SmallestSet(4).run(table(), engine_where({"total": lambda names: -0.01 * len(names)}))
    assert len(result.selected_features) == 4
    assert result.plots[0].y == "difference"


def test_out_of_time_nothing_is_decided():
    result = SmallestSet().run(table(), engine_where(STRONG, budget=12))
    assert result.partial and len(result.tentative_features) == 6


def test_from_the_command_line_with_a_price_and_the_worth_of_each_column(run, cli):
    words = ("selector.max_features=2", "dataset.costs={strong:5}", "catboost.iterations=60")
    ran = run("selector=smallest", *words, "analysis=[worth]")
    assert ran.result["selected_features"] == ["twin", "kind"]
    strong = ran.csv("features.csv").set_index("feature").loc["strong"]
    assert strong["stand_in"] == "twin" and strong["stand_in_similarity"] > 0.99
    assert ",".join(ran.csv("tables/curve.csv")).startswith(
        "n_features,cost,score,difference,low,high,chosen"
    )
    assert "twin adds" in cli("explain", ran.folder, "twin").out


def test_it_follows_time_groups_and_the_objective(run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["rate", "n1", "n2"])
    frame = frame.assign(day=np.arange(400) // 10, shop=np.arange(400) % 37, years=rng.uniform(1, 3, 400))
    frame.assign(y=rng.poisson(np.exp(frame["rate"]) * frame["years"])).to_csv("data.csv", index=False)
    roles = ("time=day", "group=shop", "objective=poisson", "exposure=years")
    ran = run("selector=smallest", "evaluation=none", *(f"dataset.{role}" for role in roles))
    assert "rate" in ran.result["selected_features"]
    assert ran.csv("tables/curve.csv")["skill_kept"].fillna(1).min() > 0.9


def chosen_size(curve, noise):
    """`curve` gives the mean skill by size. The folds disagree by about `noise`, as a standard error."""
    sizes = np.array(sorted(curve, reverse=True))
    luck = np.random.default_rng(0).normal(0, 2 * noise / np.sqrt(2), (len(sizes), 4))
    skills = np.array([curve[size] for size in sizes])[:, None] + luck - luck.mean(axis=1, keepdims=True)
    rows = table()
    return sizes[
        choose(sizes, skills, Skill.on(Elimination(rows, make_folds(rows, 4, 0), engine=None)), 0.01).safe
    ]


def test_the_cushion_does_not_grow_with_a_wide_tables_width():
    sizes = [1, 2, 3, 4, 6, 10, 20, 40, 80, 200, 500, 1250, 3125]
    assert 4 < chosen_size({size: min(size / 4, 1) for size in sizes}, noise=0.08) <= 80


def test_a_percent_more_is_not_worth_twenty_times_the_columns():
    curve = {size: 1 if size >= 80 else 0.985 for size in [4, 6, 10, 20, 40, 80, 200, 364]}
    assert chosen_size({1: 0.5, 2: 0.8} | curve, noise=0.005) <= 10


def test_nothing_is_added_to_be_safe_past_a_peak():
    assert chosen_size({1: 1, 2: 0.97, 3: 0.94, 4: 0.94, 5: 0.91}, noise=0.02) == 1


def test_a_block_that_can_never_fit_is_named_and_no_noise_fills_its_room():
    units = table("abcdefg", blocks={"bureau": tuple("abce")})
    with pytest.warns(CbselWarning, match="'bureau', with 4 columns, can never fit"):
        result = SmallestSet(3).run(units, engine_where(STRONG | {"d": 0.05}))
    assert result.selected_features == ["d"] and "too large" in result.by_feature().loc["a", "reason"]
