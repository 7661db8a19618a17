"""Every kind of target, every role and every selector meet, on tables whose truth is known.

The lists come from the code, so a new role, objective or selector fails here until a table or a setting covers it.
"""

import itertools
import re
from functools import cache
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import despite

import cbsel
from cbsel.core.roles import ROLES
from cbsel.response.choice import ObjectiveName
from cbsel.selectors.registry import built_in_selectors

SEED = 0
ROWS = 300
OBJECTIVES = get_args(ObjectiveName)
# The event is the one role that makes a kind of target, and so it meets all the other roles.
TARGETS = ["binary", "multiclass", *OBJECTIVES, "event"]
OTHER_ROLES = [*(role.name for role in ROLES if role.name != "event"), "covariates", "date", "text"]
SELECTORS = [kind.name for kind in built_in_selectors()]

BORUTA = {"max_iter": 5, "alpha": 0.15}
RELEVANCE = {"alpha": 1e-4, "max_rounds": 1}
# Few fits, and bars that noise seldom passes.
SETTINGS = {
    "boruta": BORUTA,
    # On so few censored rows, the margin of the skill is about 14%.
    "smallest": {"tolerance": 0.2},
    "relevance": {"alpha": 1e-4},
    "null_importance": {"n_permutations": 8, "n_actual": 1, "score": "log_ratio", "threshold": 2},
    "vif": {"cv_folds": 2},
    "boruta_vif": {"boruta": BORUTA, "vif": {"cv_folds": 2}},
    "chain": {"steps": ["relevance", "rfe"], "relevance": RELEVANCE, "rfe": {"n_features_to_select": 1.0}},
    "rfe": {"n_features_to_select": 1, "step": 0.5},
    "permutation": {"cv_folds": 5, "n_repeats": 1, "threshold": 0.02},
    "stability": {"base": "relevance", "n_subsamples": 2, "relevance": RELEVANCE},
    "iv": {"min_iv": 0.3},
    "drift": {"alpha": 0.001},
    "fixed": {"features": ["planted"]},
}
SMALL = {
    "catboost": {"iterations": 8, "depth": 2, "learning_rate": 0.3, "rsm": 1.0},
    "scorer": {"iterations": 10, "depth": 2, "learning_rate": 0.4},
    "compute": {"n_jobs": 1},
    "verbose": False,
}
HOLDOUT = {"name": "holdout", "folds": 2, "holdout_fraction": 0.5}


def run(frame, dataset, selector, evaluation=HOLDOUT, **keys):
    if isinstance(selector, str):
        selector = {"name": selector, **SETTINGS[selector]}
    return cbsel.run(
        frame, "y", dataset=dataset, selector=selector, evaluation=evaluation, seed=SEED, **SMALL | keys
    )


def listed(*features):
    return {"name": "fixed", "features": list(features)}


def outcomes(target, effect, exposure, rng):
    """The target's columns and its keys."""
    mean = exposure * np.exp(effect)
    amounts = mean * rng.gamma(6, size=len(mean))
    if target == "event":
        event, leaving = rng.exponential(np.exp(-1.5 * effect)), rng.exponential(4, len(mean))
        return {"y": np.minimum(event, leaving), "died": (event < leaving).astype(int)}, {"event": "died"}
    y = {
        "binary": np.where(2 * effect + rng.logistic(size=len(mean)) > 0, "yes", "no"),
        "multiclass": np.array(list("abc"))[
            np.digitize(2.5 * effect + rng.logistic(size=len(mean)), [-2, 2])
        ],
        **dict.fromkeys(["auto", "rmse", "log_rmse", "mae", "quantile", "gamma"], amounts),
        "poisson": rng.poisson(3 * mean),
        "tweedie": rng.gamma(rng.poisson(3 * mean)),
    }[target]
    keys = {"objective": target} if target in OBJECTIVES else {}
    return {"y": y}, keys | ({"quantile": 0.7} if target == "quantile" else {})


def table(target, role=None, later=False):
    """A frame and its `dataset` keys. `planted` matters, and `noise` and `colour` do not.

    Where a role can unmask a column, `noise` is one that matters to whoever overlooks that role.
    """
    rng = np.random.default_rng([SEED, later])
    place = np.arange(ROWS) + ROWS * later
    # Every table has the same values in another order, so none of these shifts by luck.
    spread, age, tint = (rng.permutation(np.linspace(-1, 1, ROWS)) for _ in range(3))
    state, noise = np.sign(spread), rng.normal(size=ROWS)
    planted, effect, exposure = spread, state, np.ones(ROWS)
    own, keys = {}, {}
    if role == "weight":
        is_light = rng.random(ROWS) < 0.25
        own = {"weight": np.where(is_light, 0.001, rng.uniform(0.8, 1.2, ROWS))}
        effect = np.where(is_light, np.sign(noise), effect)
    elif role == "exposure":
        exposure = rng.uniform(0.5, 3, ROWS)
        own, noise = {"exposure": exposure}, exposure + 0.1 * noise
    elif role == "covariates":
        own, keys = {"age": age}, {"covariates": ["age"]}
        effect, noise = effect + 0.6 * age, age + 0.2 * noise
    elif role == "date":
        weekday = np.where(state > 0, rng.integers(4, 7, ROWS), rng.integers(0, 4, ROWS))
        planted = pd.Timestamp("2021-01-04") + pd.to_timedelta(7 * rng.integers(0, 45, ROWS) + weekday, "D")
    elif role == "text":
        words = rng.choice(["the", "call", "was", "about", "an", "order"], (2, ROWS))
        planted = list(map(" ".join, zip(np.where(state > 0, "angry", "calm"), *words, strict=True)))
        keys = {"text": ["planted"]}
    elif role:
        labels = {"group": place // 4, "time": place // 8, "fold": place % 5, "count": 1 + (place % 10 == 0)}
        own = {role: labels[role]}
    columns, of_target = outcomes(target, effect, exposure, rng)
    frame = pd.DataFrame({"planted": planted, "noise": noise, "colour": np.where(tint > 0, "red", "blue")})
    return frame.assign(**own, **columns), keys | of_target | ({role: role} if role in own else {})


def with_twin(frame):
    blur = np.random.default_rng(SEED).normal(size=len(frame))
    return frame.assign(twin=frame["noise"] + 0.05 * frame["noise"].std() * blur)


def shifted(target, role=None):
    """Later rows, in which `noise` alone has moved."""
    later = table(target, role, later=True)[0]
    return later.assign(noise=later["noise"] + 2)


def refusal(target, role=None, selector=None):
    """What cbsel says of a combination that it does not take."""
    if role == "exposure" and target not in OBJECTIVES:
        return "dataset.exposure cannot hold" if target == "event" else "are for a regression"
    if role == "exposure" and target == "log_rmse":
        return "log_rmse takes no exposure"
    return "iv needs a target of two classes" if selector == "iv" and target != "binary" else None


def covering():
    """Few triples, in which each selector meets each target and each role that it takes."""
    triples = [
        triple for triple in itertools.product(TARGETS, OTHER_ROLES, SELECTORS) if not refusal(*triple)
    ]
    pairs = {triple: set(itertools.combinations(triple, 2)) for triple in triples}
    unmet, chosen = set().union(*pairs.values()), []
    for new_pairs in (3, 2, 1):
        for triple, own in pairs.items():
            if len(own & unmet) >= new_pairs:
                chosen.append(triple)
                unmet -= own
    return chosen


TRIPLES = covering()


def pairs_of(selector):
    """They hold each target and each role."""
    return [triple[:2] for triple in TRIPLES if triple[2] == selector]


REFUSED = [(target, "exposure", "fixed") for target in TARGETS if refusal(target, "exposure")]
REFUSED += [(target, None, "iv") for target in TARGETS if refusal(target, selector="iv")]


def having(found, status):
    return set(found.features.query("status == @status")["feature"])


def strongest(found):
    """The column that the profile ranks first, by itself or by a part of it."""
    profile = found.tables["profile"].set_index("feature")
    return (
        profile["iv" if found.result["dataset"]["task"] == "binary" else "explained"].idxmax().split(" (")[0]
    )


@pytest.mark.parametrize(("target", "role", "selector"), TRIPLES)
def test_a_selector_finds_the_planted_column_and_no_noise(target, role, selector):
    frame, dataset = table(target, role)
    if selector == "drift":
        dataset["test_path"] = shifted(target, role)
    found = run(with_twin(frame) if selector == "vif" else frame, dataset, selector, "none")
    # These two ask something else than what a column says of the target.
    expected = {
        "vif": [{"planted", "colour", "noise"}, {"planted", "colour", "twin"}],
        "drift": [{"planted", "colour"}],
    }
    assert set(found.selected_features) in expected.get(selector, [{"planted"}])
    assert strongest(found) == "planted"
    assert found.result["suspects"] == found.result["excluded_features"] == []


@pytest.mark.parametrize(("target", "role", "selector"), REFUSED)
def test_a_combination_that_has_no_meaning_is_refused(target, role, selector):
    with pytest.raises(cbsel.InputError, match=refusal(target, role, selector)):
        run(*table(target, role), selector)


def test_your_own_folds_are_refused_beside_a_time():
    frame, dataset = table("binary", "fold")
    with pytest.raises(cbsel.InputError, match=r"dataset\.fold"):
        run(frame.assign(day=np.arange(ROWS) // 8), dataset | {"time": "day"}, "fixed")


def test_drift_is_refused_without_later_rows():
    with pytest.raises(cbsel.InputError, match="needs later rows"):
        run(*table("binary"), "drift")


def with_leaks(frame):
    """With the target in each other form that its roles give it."""
    y = frame["y"]
    leaks = {"leak": np.sqrt(y) + 1 if pd.api.types.is_numeric_dtype(y) else y.str.upper()}
    if "exposure" in frame:
        leaks["leak_of_rate"] = 1000 * y / frame["exposure"]
    if "died" in frame:
        leaks["leak_of_event"] = frame["died"].map({0: "left", 1: "buried"})
    return frame.assign(**leaks)


@pytest.mark.parametrize(("target", "role"), pairs_of("drift"))
@despite("leak")
def test_a_leak_a_shift_and_a_list_without_the_planted_column_are_each_named(target, role):
    frame, dataset = table(target, role)
    frame, later = with_leaks(frame), with_leaks(shifted(target, role))
    found = run(frame, dataset | {"test_path": later, "suspects": "drop"}, listed("colour"))
    assert having(found, "excluded") == set(frame.filter(like="leak"))
    assert set(found.tables["leaks"]["feature"]) == having(found, "excluded")
    assert strongest(found) == "planted"
    assert found.result["drift"]["features"] == ["noise"] and not found.result["drift"]["target"]
    assert found.verdict.outcome == "worse"


@pytest.mark.parametrize(("target", "role"), pairs_of("fixed"))
def test_on_a_holdout_a_list_is_worse_only_without_the_planted_column(target, role):
    kept, lost = (run(*table(target, role), listed(name)) for name in ("planted", "colour"))
    assert kept.verdict.outcome in ("as_good", "better", "unclear") and lost.verdict.outcome == "worse"
    assert kept.result["evaluation"]["test"]["skill_kept"] > 0.85


@pytest.mark.parametrize(("target", "role"), pairs_of("smallest"))
def test_the_default_selector_judges_its_own_list(target, role):
    found = run(*table(target, role), "smallest", {"name": "auto", "folds": 2})
    test = found.result["evaluation"]["test"]
    assert found.top(1) == ["planted"] and found.verdict.outcome in ("as_good", "better", "unclear")
    assert test["fold_sizes"] and test["skill_kept"] > 0.85


@pytest.mark.parametrize("scorer", ["linear", "lightgbm"])
@pytest.mark.parametrize(
    ("target", "role"),
    [("binary", "text"), ("multiclass", "covariates"), ("poisson", "exposure"), ("event", "time")],
)
def test_it_does_so_with_every_scorer(target, role, scorer):
    found = run(*table(target, role), "smallest", {"name": "auto", "folds": 2}, scorer=scorer)
    assert found.top(1) == ["planted"] and found.result["evaluation"]["test"]["skill_kept"] > 0.85


def figures(frame, later, dataset):
    """All that a run says of two tables with a leak and a shift."""
    dataset = dataset | {"test_path": later, "suspects": "drop"}
    found = run(frame, dataset, {"name": "relevance", **RELEVANCE})
    test = found.result["evaluation"]["test"]
    said = {key: found.result[key] for key in ("suspects", "selected_features")}
    assert having(found, "excluded") and found.result["drift"]["features"]
    return {
        "features": found.features,
        **{name: found.tables[name] for name in ("profile", "leaks", "drift")},
        "skill": pd.DataFrame([test["skill_kept"], *test["skill_interval"]]),
        "verdict": pd.DataFrame([said | {"outcome": found.verdict.outcome}]),
    }


def counted_tables(target):
    frame, dataset = table(target, "count")
    return with_leaks(frame), with_leaks(shifted(target, "count")), dataset


def written_out(target):
    *frames, dataset = counted_tables(target)
    frames = [frame.loc[frame.index.repeat(frame["count"])].drop(columns="count") for frame in frames]
    return *frames, dataset | {"count": None, "repeated_rows": "apart"}


@cache
def plain_figures(target):
    return figures(*written_out(target))


def assert_same(found, expected):
    for name in expected:
        pd.testing.assert_frame_equal(found[name], expected[name], obj=name, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("target", TARGETS)
@despite("leak", "repeating an earlier row")
def test_a_constant_weight_and_a_constant_exposure_change_nothing(target):
    *frames, dataset = written_out(target)
    # Powers of two round nothing.
    constants = {
        role: value for role, value in (("weight", 8.0), ("exposure", 0.25)) if not refusal(target, role)
    }
    dataset |= {role: role for role in constants}
    assert_same(figures(*(frame.assign(**constants) for frame in frames), dataset), plain_figures(target))


@pytest.mark.parametrize("target", ["binary", "multiclass", "quantile", "poisson", "event"])
@despite("leak", "repeating an earlier row")
def test_a_count_is_the_rows_written_out(target):
    assert_same(figures(*counted_tables(target)), plain_figures(target))


@cache
def vif_without_a_target():
    frame = with_twin(table("auto")[0]).drop(columns="y")
    selector = {"name": "vif", **SETTINGS["vif"]}
    found = cbsel.run(frame, selector=selector, evaluation="none", seed=SEED, **SMALL)
    return frame, found.tables["initial_vif"]


@pytest.mark.parametrize(
    ("target", "role"),
    [(target, "covariates" if refusal(target, "exposure") else "exposure") for target in TARGETS],
)
def test_vif_does_not_depend_on_the_target_or_its_roles(target, role):
    features, expected = vif_without_a_target()
    frame, dataset = table(target, role)
    found = run(frame.assign(**features), dataset, "vif", "none")
    pd.testing.assert_frame_equal(found.tables["initial_vif"], expected)
    assert having(found, "rejected") in ({"noise"}, {"twin"})


@pytest.mark.parametrize("others", [["planted"], ["planted", "colour"]])
def test_an_exposure_hides_no_twin_from_vif(others):
    frame, dataset = table("poisson", "exposure")
    frame = with_twin(frame.assign(noise=table("poisson")[0]["noise"]))
    found = run(frame[[*others, "noise", "twin", "exposure", "y"]], dataset, "vif", "none", catboost=None)
    vif = found.tables["initial_vif"].set_index("feature")["vif"]
    assert vif[["noise", "twin"]].min() > 10 and vif[others].max() < 1.5
    assert having(found, "rejected") in ({"noise"}, {"twin"})


def towns(spread):
    """Cases of a disease, in towns whose sizes have this spread; and a little noise to multiply a copy by."""
    rng = np.random.default_rng(SEED)
    size = {"tenfold": rng.uniform(-1.2, 1.2, 800), "long tail": rng.normal(0, 2, 800)}[spread]
    population = np.ceil(np.exp(10 + size))
    smoking, noise, blur = rng.normal(size=(3, 800))
    y = rng.poisson(population * 0.01 * np.exp(0.12 * smoking + 0.08 * rng.normal(size=800)))
    frame = pd.DataFrame({"population": population, "smoking": smoking, "noise": noise, "y": y})
    return frame, np.exp(0.03 * blur)


def audited(frame):
    return run(frame, {"objective": "poisson", "exposure": "population"}, {"name": "relevance", **RELEVANCE})


@pytest.mark.parametrize("spread", ["tenfold", "long tail"])
@despite("leak")
def test_the_targets_rate_is_excluded_and_a_noisy_copy_of_it_is_a_suspect(spread):
    frame, blur = towns(spread)
    rate = 1000 * frame["y"] / frame["population"]
    assert audited(frame.assign(rate=rate.round(3))).result["excluded_features"] == ["rate"]
    found = audited(frame.assign(rate=rate * blur))
    assert found.result["suspects"] == ["rate"] and found.verdict.outcome == "suspect"


@pytest.mark.parametrize("spread", ["tenfold", "long tail"])
def test_a_column_that_follows_the_exposure_is_no_suspect(spread):
    frame, blur = towns(spread)
    found = audited(frame.assign(households=(0.4 * frame["population"] * blur).round()))
    assert found.result["suspects"] == found.result["excluded_features"] == []
    assert found.selected_features == ["smoking"] and strongest(found) == "smoking"


@despite("leak")
def test_a_leaked_rate_casts_no_doubt_on_a_column_that_follows_the_exposure():
    frame, blur = towns("tenfold")
    households = (0.4 * frame["population"] * blur**0.3).round()
    found = audited(frame.assign(rate=frame["y"] / frame["population"], households=households))
    assert found.result["excluded_features"] == ["rate"] and found.result["suspects"] == []


@pytest.mark.parametrize("spread", ["tenfold", "long tail"])
@despite("leak")
def test_a_noisy_copy_of_the_count_is_a_suspect_however_widely_the_exposure_varies(spread):
    frame, blur = towns(spread)
    found = audited(frame.assign(treated=frame["y"] * blur))
    assert found.result["suspects"] == ["treated"] and found.verdict.outcome == "suspect"


def test_a_text_has_not_drifted_where_later_rows_have_the_very_same_texts():
    rng, drifted = np.random.default_rng(SEED), []
    # Stock phrases score in clusters, and some share puts a cluster on the edge of any bin.
    for share in (0.28, 0.32, 0.36, 0.4, 0.44):
        is_angry = rng.permutation(ROWS) < share * ROWS
        texts = pd.DataFrame({"planted": np.where(is_angry, "an angry call", "a calm call")})
        first, later = (
            texts.assign(noise=noise, y=is_angry + luck) for noise, luck in rng.normal(size=(2, 2, ROWS))
        )
        found = run(first, {"text": ["planted"], "test_path": later}, "fixed", "none")
        drifted += [share] if found.result["drift"]["kept"] else []
    assert drifted == []


@pytest.mark.parametrize("evaluation", ["holdout", "cv"])
def test_counted_cells_with_both_outcomes_are_no_copies_and_get_a_fair_prediction_each(evaluation):
    rng = np.random.default_rng(SEED)
    cells = pd.DataFrame(rng.normal(size=(150, 2)).round(2), columns=["dose", "noise"])
    events = 1 + rng.binomial(18, 1 / (1 + np.exp(-1.5 * cells["dose"])))
    frame = pd.concat(
        [cells.assign(y=1, cases=events), cells.assign(y=0, cases=20 - events)], ignore_index=True
    )
    # Deep trees would learn a cell's outcome from its other row, and so predict the opposite.
    keys = {"analysis": ["oof"], "scorer": {"iterations": 60, "depth": 6, "learning_rate": 0.3}}
    found = run(frame, {"count": "cases"}, listed("dose", "noise"), evaluation, **keys)
    oof = found.tables["oof"]
    assert found.result["warnings"] == [] and oof["row"].tolist() == list(range(1, 301))
    assert roc_auc_score(frame["y"], oof["prediction"], sample_weight=frame["cases"]) > 0.7


@pytest.fixture
def dated(cli):
    """Runs on four columns. One is a date with four parts, of which the hour and the weekday matter."""
    rng = np.random.default_rng(SEED)
    booked = pd.Timestamp("2020-01-06") + pd.to_timedelta(rng.integers(0, 24 * 1000, 800), "h")
    frame = pd.DataFrame(rng.normal(size=(800, 3)), columns=["price", "noise", "other"]).assign(booked=booked)
    logit = 3 * (booked.hour >= 12) + 3 * (booked.day_of_week >= 4) + 1.2 * frame["price"] - 2.8
    frame["y"] = (logit + rng.logistic(size=800) > 0).astype(int)
    frame.to_csv("data.csv", index=False)
    frame.drop(columns="y").assign(noise=rng.normal(2, size=800)).to_csv("later.csv", index=False)

    def call(*words):
        usual = ["catboost.iterations=30", "catboost.depth=3", "scorer.iterations=10", "scorer.depth=3"]
        usual += ["evaluation=holdout", "evaluation.folds=2", "compute.n_jobs=1", f"seed={SEED}"]
        ran = cli("dataset.path=data.csv", "dataset.target=y", *usual, *words)
        assert ran.status == 0, ran.err
        ran.page = (ran.folder / "report.html").read_text("utf-8")
        return ran

    return call


TWO_COLUMNS, THEIR_PARTS = ["price", "booked"], {"price", "booked (hour)", "booked (weekday)"}


def totals_in(text):
    return set(re.findall(r"of (?:the )?(\d+) (?:features|columns)", text))


def test_a_chain_its_verdict_and_its_drift_count_a_date_as_one_column(dated):
    steps = ["selector.steps=[relevance,iv]", "selector.relevance.alpha=0.0001"]
    ran = dated("selector=chain", *steps, "dataset.test_path=later.csv")
    assert set(ran.result["model_inputs"]["selected"]) == THEIR_PARTS
    assert "Kept (2)" in ran.out and "Dropped (2)" in ran.out and "chain kept 2 of 4 features" in ran.out
    assert "list of 2 of 4 features" in ran.result["evaluation"]["verdict"]["text"]
    assert "Drift in later.csv: 1 of 4 features" in ran.page
    assert totals_in(ran.out + ran.err) == totals_in(ran.page) == {"4"}
    assert ran.csv("tables/steps.csv").iloc[:, 1:].to_numpy().tolist() == [[4, 2], [2, 2]]


def test_a_list_that_lacks_only_parts_of_a_date_is_not_called_some_of_the_columns(dated):
    ran = dated("selector=relevance", "selector.alpha=0.0001", "dataset.drop=[noise,other]")
    assert set(ran.result["model_inputs"]["selected"]) == THEIR_PARTS and "Kept (2)" in ran.out
    assert "only the needed parts" in ran.out and "list of 2 of 2" not in ran.out + ran.page


def test_the_cap_of_iv_counts_a_date_as_one_column(dated):
    ran = dated("selector=iv", "selector.max_features=2", "selector.min_iv=0.15")
    assert set(ran.result["model_inputs"]["selected"]) == THEIR_PARTS
    assert totals_in(ran.out + ran.page) == {"4"}


def test_rfe_keeps_and_ranks_a_date_as_one_column(dated):
    ran = dated("selector=rfe", "selector.n_features_to_select=2")
    assert ran.result["selected_features"] == TWO_COLUMNS
    assert set(ran.result["model_inputs"]["selected"]) >= THEIR_PARTS
    assert ran.result["selector"]["n_features_selected"] == 2
    among = re.findall(r"Ranked \d+ of (\d+)", " ".join(ran.csv("features.csv")["reason"]))
    assert len(among) == 3 and max(map(int, among)) <= 4


def test_a_study_and_its_cap_count_a_date_as_one_column(dated):
    ran = dated("selector=iv", "tune=grid", "tune.space={min_iv:[0.15]}", "tune.max_features=2")
    assert set(ran.result["model_inputs"]["selected"]) == THEIR_PARTS
    assert ran.csv("tables/trials.csv")["n_features"].tolist() == [2, 4]
