"""Blocks, costs, patterns, twins and stand-ins."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import scripted_engine, table_of

from cbsel import CatBoostRFE, CatBoostVIF, CbselWarning, Chain, InputError, SelectionResult, Selector
from cbsel.datasets.arguments import table_from_frame
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.names import matching, named_columns
from cbsel.datasets.options import DatasetOptions
from cbsel.selectors.transformers import FixedList
from cbsel.stats.association import closest
from cbsel.table.blocks import cost_of

NO_FITS = scripted_engine(None)


def loaded(**options):
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(30, 5)), columns=["s_1", "s_2", "n", "age", "y"]
    )
    return load_dataset(DatasetOptions(target="y", **options), frame=frame.assign(s_flat=1)).table


@pytest.mark.parametrize(
    ("pattern", "found"),
    [("a*", ["a*"]), ("*[1]", ["a[1]"]), ("*?", ["b?"]), ("*b*", ["ab", "b?"])],
)
def test_only_a_star_is_special_and_an_exact_name_wins(pattern, found):
    names = ["a*", "ab", "a[1]", "a1", "b?"]
    assert matching([pattern], names, "key") == named_columns([pattern], names, "key") == found


def test_a_pattern_spares_the_target():
    assert loaded(keep=["*"]).keep == {"s_1", "s_2", "s_flat", "n", "age"}


def test_a_block_holds_its_usable_columns_and_is_paid_for_once():
    table = loaded(blocks={"bureau": ["s_*", "n"]}, costs={"bureau": 2.5, "*": 0.1})
    assert table.blocks == {"bureau": ("n", "s_1", "s_2")}
    assert (cost_of(table, ["s_1", "s_2"]), cost_of(table, table.features)) == (2.5, 2.6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"blocks": {"a": ["s_*"], "b": ["s_2"]}}, "'a' and 'b' overlap in 's_2'"),
        ({"blocks": {"a": ["t_*"]}}, "matches no column"),
        ({"drop": ["t_*"]}, "matches no column"),
        ({"blocks": {"a": []}}, "lists no column"),
        ({"blocks": {"a": ["y"]}}, "is dataset.target"),
        ({"blocks": {"age": ["n"]}}, "name of a column outside it"),
        ({"costs": {"age": -1}}, "negative cost"),
        ({"costs": {"age": "dear"}}, "needs a number"),
        ({"costs": {"aeg": 1}}, "neither a block nor a column. Did you mean 'age'"),
        ({"costs": {"n": 1}, "blocks": {"a": ["n"]}}, "in the block 'a'"),
    ],
)
def test_mistakes_are_refused_with_their_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        loaded(**options)


class ByTheLetter(Selector):
    def select(self, table, engine):
        status = ["selected", "rejected", "tentative", "rejected", "rejected", "rejected"]
        return SelectionResult.from_columns(table, {"status": status, "reason": "So."})


def test_a_block_shares_the_fate_of_its_best_member_in_any_selector():
    table = replace(table_of("abcdef"), blocks={"x": ("a", "b"), "y": ("c", "d"), "z": ("e", "f")})
    result = ByTheLetter().run(table, NO_FITS)
    assert (result.selected_features, result.tentative_features) == (["a", "b"], ["c", "d"])
    assert result.by_feature().loc["b", "reason"] == "Kept with a, in the block x. On its own: So."
    assert ByTheLetter().run(replace(table, keep=frozenset("f")), NO_FITS).rejected_features == []


@pytest.mark.parametrize(("count", "kept"), [(4, "abcf"), (3, "abc"), (2, "ef")])
def test_rfe_ranks_a_block_by_its_sum_and_stays_within_the_count(count, kept):
    table = replace(table_of("abcdef"), blocks={"x": ("a", "b", "c")})
    importance = {"a": 2, "b": 2, "c": 2, "d": 3, "e": 4, "f": 5}
    engine = scripted_engine(lambda fit: [importance[name] for name in fit.table.features])
    assert CatBoostRFE(count).run(table, engine).selected_features == list(kept)


def test_rfe_warns_of_a_count_beyond_the_table():
    with pytest.warns(CbselWarning, match="more than the 2 features"):
        CatBoostRFE(9).run(table_of("ab"), scripted_engine(lambda fit: [1, 2]))


def test_a_fixed_list_takes_patterns_and_refuses_strangers():
    assert FixedList(["s_*"]).run(loaded(), NO_FITS).selected_features == ["s_1", "s_2"]
    with pytest.raises(InputError, match="Did you mean 'age'"):
        FixedList(["aeg"]).run(loaded(), NO_FITS)
    with pytest.raises(InputError, match="has no list"):
        FixedList().run(loaded(), NO_FITS)


def twins(better):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 1)) + 0.15 * rng.normal(size=(500, 2)), columns=["a", "b"])
    return table_from_frame(X, X[better] + 0.3 * rng.normal(size=500))


def test_with_a_target_vif_keeps_the_better_twin_or_the_cheaper():
    vif = CatBoostVIF(model="linear")

    def kept(selector, table):
        return selector.run(table, NO_FITS).selected_features

    chain = Chain([FixedList(["*"]), vif])
    assert (kept(chain, twins("a")), kept(chain, twins("b"))) == (["a"], ["b"])
    assert kept(chain, replace(twins("a"), costs={"a": 1})) == ["b"]
    assert (kept(vif, twins("a")), kept(vif, twins("b"))) == (["a"], ["b"])


def test_a_required_column_shows_its_vif_after_its_twin_has_gone():
    table = table_from_frame(
        pd.DataFrame({n: twins("a").values(n) for n in "ab"}).assign(c=np.arange(500) % 7)
    )
    row = CatBoostVIF(model="linear").run(replace(table, keep=frozenset("a")), NO_FITS).by_feature().loc["a"]
    assert row["vif"] < 1.1 < 5 < row["initial_vif"] and "is within 5" in row["reason"]


def test_stand_ins_of_every_kind_and_none_for_a_stranger():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["x", "stranger"])
    X["city"] = rng.choice(list("abcdef"), 600)
    X = X.assign(
        falling=np.exp(-X["x"] + 0.3 * rng.normal(size=600)),
        band=np.where(X["x"] > 0, "high", "low"),
        region=X["city"].isin(["a", "d"]).map({True: "north", False: "south"}),
        altitude=X["city"].map(dict(zip("abcdef", [5, 1, 9, 2, 7, 3], strict=True))),
        colour=rng.choice(list("rgb"), 600),
    )
    dropped = ["falling", "band", "region", "altitude", "stranger", "colour"]
    found = closest(table_from_frame(X), dropped, ["x", "city"], 0.5)
    assert found.pop("falling") == ("x", pytest.approx(-stats.spearmanr(X["x"], X["falling"])[0], abs=1e-6))
    whole = pytest.approx(1, abs=0.02)
    assert found == {"band": ("x", whole), "region": ("city", whole), "altitude": ("city", whole)}
