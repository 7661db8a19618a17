"""Which method comes first, and which differences are sure."""

import json
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import small_frame

import cbsel
from cbsel.records.folder import open_run
from cbsel.report.sweeps.estimates import Figure
from cbsel.report.sweeps.jobs import as_jobs, grouped
from cbsel.report.sweeps.standings import OnTable, over_tables

LINEAR = {"scorer": {"name": "linear", "penalty": 0.01}, "compute": {"n_jobs": 1}, "verbose": False}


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


@pytest.fixture(scope="module")
def league(tmp_path_factory):
    """Runs that keep `a`, `b` or `c` of nine tables. That is their order of merit, but for the last two tables."""
    folder, runs = tmp_path_factory.mktemp("league"), {}
    for table in range(9):
        rng = np.random.default_rng(table)
        frame = pd.DataFrame(rng.normal(size=(600, 3)), columns=list("abc"))
        effects = [2 + table / 2, 1.2, 0] if table < 7 else [0, 1.2, table - 4.5]
        frame["y"] = frame @ effects + 0.8 * np.linalg.norm(effects) * rng.normal(size=600)
        for kept in "abc":
            keys = {"dataset": {"name": f"table {table}"}, "selector": {"name": "fixed", "features": kept}}
            run = cbsel.run(
                frame, "y", **keys, evaluation={"name": "holdout", "holdout_fraction": 0.7}, **LINEAR
            )
            runs[table, kept] = open_run(run.save(folder / f"{table}{kept}"))
    return runs


def standings_and_skills(league, tables, lists):
    """The skills are those of the runs' own verdicts, with a row for each table and a column for each method."""
    jobs = as_jobs([league[table, kept] for table in tables for kept in lists])
    found = over_tables([OnTable(name, own) for name, own in grouped(jobs, lambda job: job.table).items()])
    skills = pd.Series({(job.table, job.method): job.test.skill_kept for job in jobs})
    return found, skills.unstack()


@pytest.mark.parametrize(
    ("tables", "lists", "is_sure"),
    [
        (range(6), "ab", True),
        ([0, 1, 2, 3, 4, 7], "ab", False),
        # Three pairs share the level, so six wins in six no longer do.
        (range(6), "abc", False),
        (range(7), "abc", True),
        (range(9), "abc", False),
    ],
)
def test_over_six_tables_or_more_the_signed_rank_test_says_what_is_surely_worse(
    league, tables, lists, is_sure
):
    found, skills = standings_and_skills(league, tables, lists)
    leader, level = skills.mean().idxmax(), 0.025 / comb(len(lists), 2)
    assert found.leader == leader
    for row in found.methods.query("method != @leader").itertuples():
        p = stats.wilcoxon(skills[leader], skills[row.method], alternative="greater").pvalue
        assert row.surely_worse == (p < level) == is_sure


@pytest.mark.parametrize(("tables", "is_sure"), [(range(6), True), ([0, 1, 2, 3, 7, 8], False)])
def test_the_mean_ranks_come_with_friedmans_test(league, tables, is_sure):
    found, skills = standings_and_skills(league, tables, "abc")
    ranks = dict(zip(skills, stats.rankdata(-skills, axis=1).mean(axis=0), strict=True))
    assert found.methods.set_index("method")["mean_rank"].to_dict() == pytest.approx(ranks)
    assert found.ranks_p == pytest.approx(stats.friedmanchisquare(*skills.to_numpy().T).pvalue)
    assert (found.ranks_p < 0.05) == is_sure


@pytest.mark.parametrize(("tables", "lists"), [(range(5), "abc"), (range(9), "ab")])
def test_friedmans_test_needs_six_tables_and_three_methods(league, tables, lists):
    assert standings_and_skills(league, tables, lists)[0].ranks_p is None


@pytest.mark.parametrize("first", [0, 3, 4])
def test_from_six_tables_on_the_mean_skill_has_the_t_interval_of_the_tables(league, first):
    found, skills = standings_and_skills(league, range(first, 9), "ac")
    for row in found.methods.itertuples():
        low, high = stats.ttest_1samp(skills[row.method], 0).confidence_interval()
        assert row.skill_kept == pytest.approx(skills[row.method].mean())
        if len(skills) >= 6:
            assert (row.low, row.high) == pytest.approx((low, high))
        else:
            # Five tables speak only for themselves, so their spread does not count.
            assert 0 < row.high - row.low < (high - low) / 2


@pytest.mark.parametrize("method", ["holdout", "nested"])
@pytest.mark.parametrize("roles", [[], ["group"], ["time"], ["group", "time"]], ids=str)
def test_a_single_job_has_the_interval_of_its_own_verdict(tmp_path, method, roles):
    # The groups follow one another in time, so that no split leaves rows unused.
    labels = {"group": np.arange(600) // 5, "time": np.arange(600) // 10}
    frame = small_frame(600).assign(**{role: labels[role] for role in roles})
    keys = {"dataset": {role: role for role in roles}, "selector": {"name": "fixed", "features": "strong"}}
    run = cbsel.run(frame, "y", **keys, evaluation=method, **LINEAR)
    (own,), test = cbsel.load_sweep(run.save(tmp_path)).methods.itertuples(), run.result["evaluation"]["test"]
    assert (own.skill_kept, own.low, own.high) == pytest.approx((test["skill_kept"], *test["skill_interval"]))


def test_of_two_tied_methods_the_much_cheaper_wins_and_the_page_counts_the_folds(tmp_path, cli):
    frame = small_frame(600)
    for name, twin in (("slow", "strong"), ("quick", "twin")):
        selector = {"name": "fixed", "features": [twin, "kind"]}
        cbsel.run(frame, "y", selector=selector, evaluation="nested", **LINEAR).save(tmp_path / name)
    for slow, adopted in (("slow", "twin"), ("quick", "strong")):
        for name in ("slow", "quick"):
            path = tmp_path / name / "result.json"
            result = json.loads(path.read_bytes())
            timings = result["provenance"]["timings"]
            timings |= dict.fromkeys(timings, 8.0 if name == slow else 2.0)
            path.write_text(json.dumps(result), encoding="utf-8")
        sweep = cbsel.load_sweep(tmp_path / "slow", tmp_path / "quick")
        assert adopted in sweep.methods["method"][0] and "the cheaper wins" in sweep.answer
    assert cli("compare", "slow", "quick", "-o", "both").status == 0
    assert "5 folds" in (tmp_path / "both" / "leaderboard.html").read_text("utf-8")


def test_in_a_sweep_smallest_is_tested_on_the_same_rows_as_the_others(run):
    ran = run("-m", "selector=smallest,iv", "evaluation=auto")
    parts = [ran.csv(f"{job}/tables/unseen_parts.csv") for job in (0, 1)]
    same = ["partition", "part", "constant_loss"]
    pd.testing.assert_frame_equal(parts[0][same], parts[1][same])
    assert ran.csv("methods.csv")["skill_kept"].notna().all()
