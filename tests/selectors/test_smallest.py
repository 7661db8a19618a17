from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import scripted_engine

import cbsel
from cbsel import CbselWarning, InputError, SmallestSet
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine.learners.catboost.params import SCORER_PARAMS, in_fewer_steps

# Their squares, 6, 3 and 1, are their parts of the skill.
STRONG = {"a": 6**0.5, "b": 3**0.5, "c": 1.0}


def table(effects=STRONG, names="abcdef", rows=4000, noise=0.5, columns=None, **units):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names))
    y = sum(effect * X[name] for name, effect in effects.items()) + noise * rng.normal(size=rows)
    return replace(table_from_frame(X.assign(**columns or {}), y), **units)


def oracle(effects=STRONG, importance=None, **options):
    """Its models know each feature's effect. `effects` may depend on the features at hand."""

    def script(fit):
        features = fit.table.features
        own = effects(features) if callable(effects) else effects
        if fit.stop_early:
            return {"learning_curve": np.ones((1, 2)), "loss": np.ones(2), "trees": np.array(1)}
        if "predictions" in fit.ask:
            terms = [own.get(name, 0) * fit.table.values(name) for name in features]
            return {"predictions": np.sum(terms, axis=0)[fit.fold.test]}
        return importance(fit) if importance else [own.get(name, 0) ** 2 for name in features]

    return scripted_engine(script, **options)


def ranking(worth):
    return lambda fit: [worth.get(name, 0) for name in fit.table.features]


def test_it_stops_where_the_next_column_would_cost_more_than_the_tolerance():
    assert SmallestSet().run(table(), oracle()).selected_features == ["a", "b", "c"]
    assert SmallestSet(tolerance=0.2).run(table(), oracle()).selected_features == ["a", "b"]


def test_a_long_table_does_not_give_up_all_that_the_bar_allows():
    effects = {"a": 1, "b": 0.17}
    result = SmallestSet().run(table(effects, rows=20_000), oracle(effects))
    curve = result.tables["curve"].set_index("n_features")
    assert curve.at[1, "vouched"] and curve.at[1, "skill_kept"] == pytest.approx(0.972, abs=0.005)
    assert result.selected_features == ["a", "b"]


def test_the_walk_stops_at_the_first_size_that_fails_though_a_shorter_one_passes():
    def effects(features):
        return {"a": 0.5 if len(features) == 4 else 1}

    curve = SmallestSet().run(table({"a": 1}), oracle(effects)).tables["curve"]
    assert curve["vouched"].tolist() == [False] * 4 + [True] * 2
    assert curve.query("chosen")["n_features"].tolist() == [5] and curve.at[0, "skill_low"] > 0.99


def test_a_cap_binds_and_the_curve_runs_on_to_all_features():
    result = SmallestSet(2).run(table(), oracle())
    curve = result.tables["curve"]
    assert result.selected_features == ["a", "b"]
    assert curve["n_features"].tolist() == [1, 2, 3, 4, 5, 6]
    assert curve["chosen"].tolist() == [False, True, *[False] * 4]
    assert curve["vouched"].tolist() == [False, False, *[True] * 4]
    assert curve["skill_kept"].tolist() == pytest.approx([0.6, 0.9, 1, 1, 1, 1], abs=0.02)
    assert result.plots[0].table == "curve" and "the limit decided" in result.plots[0].caption
    assert result.description.after_harm.startswith("raise selector.max_features to 3,")


def test_a_cap_is_no_quota():
    assert SmallestSet(5).run(table(), oracle()).selected_features == ["a", "b", "c"]


def test_each_fold_scores_a_set_that_it_ranked_without_its_test_rows():
    rows = table({"a": 1}, rows=400)

    def importance(fit):
        # Only a model that sees the first row takes `f` for the best.
        best = "f" if rows.rows[0] in fit.table.rows else "a"
        return [float(name == best) for name in fit.table.features]

    engine = oracle({"a": 1}, importance)
    assert SmallestSet().run(rows, engine).by_feature().at["f", "rank"] == 1
    singles = [fit for fit in engine.workers.fits if fit.fold and len(fit.table.features) == 1]
    assert [fit.table.features for fit in singles if 0 in fit.fold.test] == [("a",)]
    assert {fit.table.features for fit in singles if 0 not in fit.fold.test} == {("f",)}


def test_required_columns_and_whole_blocks_count_towards_the_cap_and_a_block_has_one_rank():
    units = table(blocks={"pair": ("b", "e")}, keep=frozenset("f"))
    result = SmallestSet(4).run(units, oracle())
    assert result.selected_features == ["a", "b", "e", "f"]
    assert result.by_feature()["rank"].to_dict() == {"f": 1, "a": 2, "b": 3, "e": 3, "c": 4, "d": 5}
    assert SmallestSet(3).run(units, oracle()).selected_features == ["a", "c", "f"]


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
        SmallestSet(2).run(table(**units), oracle())


def test_a_block_that_can_never_fit_is_named_and_no_noise_fills_its_room():
    effects = STRONG | {"d": 1}
    units = table(effects, "abcdefg", blocks={"bureau": tuple("abce")})
    with pytest.warns(CbselWarning, match="'bureau', with 4 columns, can never fit"):
        result = SmallestSet(3).run(units, oracle(effects))
    assert result.selected_features == ["d"] and "too large" in result.by_feature().loc["a", "reason"]


@pytest.mark.parametrize(("blur", "kept", "cost"), [(0.03, "cheap", 1), (0.3, "dear", 5)])
def test_a_cheap_twin_wins_only_if_it_is_as_good(blur, kept, cost):
    columns = {"cheap": lambda X: X["dear"] + blur * X["noise"]}
    twins = table({"dear": 1}, ["dear", "noise"], columns=columns, costs={"dear": 5, "cheap": 1})
    engine = oracle(lambda names: {"dear" if "dear" in names else "cheap": 1})
    result = SmallestSet().run(twins, engine)
    assert result.selected_features == [kept]
    assert result.tables["curve"].query("chosen")["cost"].tolist() == [cost]


def test_the_weaker_twin_goes_before_a_weak_column_that_is_like_no_other():
    effects = {"a": 2, "weak": 1}
    twins = table(effects, ["a", "weak", "noise"], columns={"twin": lambda X: X["a"] + 0.1 * X["noise"]})
    engine = oracle(effects, ranking({"a": 0.2, "twin": 0.1, "weak": 0.05}))
    assert SmallestSet().run(twins, engine).selected_features == ["a", "weak"]


def test_exact_copies_go_without_a_test_and_the_one_on_request_stays():
    copied = table(columns={"a2": lambda X: X["a"], "d2": lambda X: X["d"]}, keep=frozenset(["d2"]))
    engine = oracle()
    found = SmallestSet().run(copied, engine).by_feature()
    assert found.loc[["a2", "d"], "reason"].tolist() == ["An exact copy of a.", "An exact copy of d2."]
    assert not any({"a2", "d"} & set(fit.table.features) for fit in engine.workers.fits if not fit.stop_early)


def many(count):
    return [f"x{number:03}" for number in range(count)]


def test_where_no_size_is_vouched_for_the_list_is_a_guess_and_is_called_one():
    effects = dict.fromkeys(many(20)[:4], 0.5)
    # Every model makes errors of its own, which widen each interval.
    engine = oracle(lambda names: effects | {names[-1]: 0.4 * (-1) ** len(names), names[0]: 0.5})
    result = SmallestSet().run(table(effects, many(20), rows=200, noise=1), engine)
    assert "best guess" in result.config["summary"] and not result.tables["curve"]["vouched"][:-1].any()
    assert set(effects) < set(result.selected_features) and len(result.selected_features) >= 8


def test_a_faint_skill_is_no_reason_to_drop_most_columns():
    effects = dict.fromkeys(many(20)[:2], 0.08)
    result = SmallestSet().run(table(effects, many(20), rows=300, noise=1), oracle(effects))
    assert result.tables["curve"]["skill_kept"].isna().all() and len(result.selected_features) == 15


def test_a_guess_on_a_wide_table_has_a_ceiling():
    effects = dict.fromkeys(many(900), 0.05)
    result = SmallestSet().run(table(effects, many(900), rows=100), oracle(effects))
    assert len(result.selected_features) == 150


def test_with_no_skill_no_floor_keeps_noise():
    result = SmallestSet().run(table({}), oracle(dict.fromkeys("abcdef", 0.2)))
    assert len(result.selected_features) == 1 and "No list beats the constant" in result.config["summary"]
    assert result.plots[0].y == "difference"


def test_where_only_a_short_list_has_skill_it_is_kept():
    result = SmallestSet().run(table({"a": 1}), oracle({"a": 1} | dict.fromkeys("bcdef", 0.6)))
    assert result.selected_features == ["a"] and "surely do better" in result.config["summary"]


def test_out_of_time_nothing_is_decided():
    result = SmallestSet().run(table(), oracle(budget=12))
    assert result.partial and len(result.tentative_features) == 6


def test_two_groups_are_enough():
    rows = table(rows=200)
    result = SmallestSet().run(replace(rows, group=np.arange(200) % 2), oracle())
    assert {"a", "b", "c"} <= set(result.selected_features)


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


def test_by_default_one_loop_gives_the_list_the_curve_and_the_verdict(run):
    ran = run("evaluation=auto")
    evaluation, chosen = ran.result["evaluation"], ran.csv("tables/curve.csv").query("chosen").iloc[0]
    assert ran.result["selector"]["name"] == "smallest" and evaluation["method"] == "nested"
    assert (evaluation["test"]["rows"], evaluation["verdict"]["outcome"]) == (240, "as_good")
    assert evaluation["test"]["skill_kept"] == pytest.approx(chosen["skill_kept"])
    assert evaluation["test"]["skill_interval"][0] == pytest.approx(chosen["skill_low"])
    assert chosen["vouched"] and chosen["n_features"] == len(ran.result["selected_features"]) < 5


def fits_run(ran):
    return sum(count["run"] for count in ran.result["fits"].values())


def test_asking_again_with_a_cap_fits_only_the_new_list_and_names_the_size_that_would_do(run):
    first = run("evaluation=auto")
    capped = run("evaluation=auto", "selector.max_features=1")
    # That list in each of the five folds, and the saved model.
    assert fits_run(capped) <= 6 < fits_run(first) / 5
    assert capped.result["evaluation"]["verdict"]["outcome"] in ("worse", "unclear")
    shortest = first.csv("tables/curve.csv").query("vouched")["n_features"].min()
    assert 1 < shortest < 5 and f"raise selector.max_features to {shortest}," in capped.out


def test_the_verdicts_tolerance_steers_the_list(run):
    words = ("evaluation=auto", "selector.tolerance=0.04")
    lax, strict = (run(*words, f"evaluation.tolerance={own}") for own in (0.6, 0.05))
    assert (
        lax.csv("tables/curve.csv")["vouched"].all() and not strict.csv("tables/curve.csv")["vouched"].all()
    )


def test_top_gives_the_best_columns_first_and_splits_no_block(run):
    found = cbsel.load_run(run("dataset.blocks={pair:[strong,twin]}").folder)
    assert found.top(3) == ["strong", "twin", "kind"] and found.top(1) == [] and len(found.top(99)) == 5
    with pytest.raises(InputError, match="at least 1"):
        found.top(0)
    with pytest.raises(InputError, match="smallest"):
        cbsel.load_run(run("selector=iv").folder).top(2)


def test_the_size_between_two_rungs_is_tried_too():
    names = [f"x{number}" for number in range(30)]
    effects = dict.fromkeys(names[:17], 1)
    result = SmallestSet().run(table(effects, names), oracle(effects))
    assert set(result.selected_features) == set(names[:17])
    assert result.tables["curve"]["n_features"].tolist()[-4:] == [15, 17, 20, 30]


@pytest.mark.parametrize("trees", [40, 200, 2000])
def test_the_ladders_quicker_models_go_as_far_as_the_scorers(trees):
    params, steps = in_fewer_steps(SCORER_PARAMS, table(rows=1000), trees)
    rate = params.get("learning_rate", 0.1)
    assert rate * steps == pytest.approx(0.1 * trees, rel=0.01) and steps <= trees and rate <= 0.351
