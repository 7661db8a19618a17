"""Which method comes first, and which differences are sure."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import small_frame

import cbsel
from cbsel.report.sweeps.estimates import Figure


def figure_of(saved, seed=0):
    """A mean over parts that each have a constant's loss of 1."""
    parts = pd.DataFrame({"partition": "rows", "part": np.arange(len(saved)), "saved": saved, "loss": 1.0})
    whole = pd.DataFrame({"partition": ["folds"], "part": 0, "saved": saved.sum(), "loss": len(saved)})
    parts = pd.concat([parts, whole], ignore_index=True)
    return Figure.ratio(parts, parts["saved"], parts["loss"], widening=1, seed=seed)


def test_a_difference_has_the_interval_of_a_paired_t_test():
    a, gap = np.random.default_rng(0).normal(size=(2, 40))
    found = figure_of(a + 0.1 * gap) - figure_of(a)
    expected = tuple(stats.ttest_rel(a + 0.1 * gap, a).confidence_interval())
    assert (found.value - found.margin(), found.value + found.margin()) == pytest.approx(expected)


def test_more_seeds_on_the_same_rows_are_no_more_data():
    saved = np.random.default_rng(0).normal(size=40)
    pooled = Figure.mean([figure_of(saved, seed) for seed in range(6)])
    assert pooled.margin() == pytest.approx(figure_of(saved).margin())


def test_a_list_with_noise_that_wins_the_cv_does_not_come_first(run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 400)).round(3)).add_prefix("x")
    frame["y"] = (1.5 * frame["x0"] + rng.logistic(size=150) > 0).astype(int)
    frame.to_csv("data.csv", index=False)
    words = ["selector=relevance", "correction=none", "selector.alpha=0.05,0.001", "evaluation=auto"]
    words += ["scorer.iterations=60", "scorer.depth=3", "evaluation.folds=3"]
    board = run("-m", *words).csv("leaderboard.csv")
    assert board["selector.alpha"].tolist() == [0.001, 0.05]
    assert board["search_score"][1] > board["search_score"][0]


def test_of_lists_that_cannot_be_told_apart_the_shorter_is_adopted_on_the_same_rows(run):
    small_frame(600).to_csv("data.csv", index=False)
    lists = "selector.features=[strong,kind,noise,colour],[strong,kind],[noise]"
    ran = run("-m", "selector=fixed", lists, "evaluation=auto")
    methods = ran.csv("methods.csv")
    assert methods["columns_kept"].tolist() == [0.4, 0.8, 0.2]
    assert methods["surely_worse"].tolist() == [False, False, True]
    assert "so the shorter list decides" in ran.out and "a little flattered" in ran.out
    # The holdout alone would have settled the worst list.
    assert len(ran.csv("2/tables/outer_folds.csv")) == len(ran.csv("1/tables/outer_folds.csv")) == 5


def test_seeds_with_one_split_count_as_one_split(run):
    words = ["selector=fixed", "selector.features=[strong],[twin]", "seed=0,1", "evaluation.seed=1"]
    pooled = run("-m", *words).csv("leaderboard_pooled.csv")
    assert pooled["splits"].tolist() == [1] * 3 and pooled["seeds"].tolist() == [2] * 3
    assert pooled["high"][1] - pooled["low"][1] > 0.005


def test_scorers_are_set_against_one_model_of_all_features(tmp_path):
    frame, keys = small_frame(400), {"evaluation": "holdout", "compute": {"n_jobs": 1}, "verbose": False}
    for name, scorer in (("good", "linear"), ("poor", {"iterations": 2})):
        kept = {"name": "fixed", "features": ["strong", "kind"]}
        cbsel.run(frame, "y", selector=kept, scorer=scorer, **keys).save(tmp_path / name)
    methods = cbsel.load_sweep(tmp_path / "good", tmp_path / "poor").methods
    assert "linear" in methods["method"][0] and methods["skill_kept"][1] < 0.5 and methods["surely_worse"][1]


@pytest.mark.parametrize(
    ("leak", "opening"), [(0, "No method can be chosen"), (9, "Settle the suspected leaks")]
)
def test_no_method_is_adopted_without_skill_or_beside_a_leak(run, leak, opening):
    frame = small_frame().assign(y=np.random.default_rng(1).normal(size=240))
    frame.assign(y=frame["y"] + 0.5 * leak * frame["noise"]).to_csv("data.csv", index=False)
    assert opening in run("-m", "selector=fixed", "selector.features=[strong,noise],[kind,noise]").out
