import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from support import scripted_engine, small_frame, table_of

from cbsel import CatBoostRFE, InputError
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import Metric
from cbsel.tuning.options import TuneOptions
from cbsel.tuning.search import Tuned

NULL_GRID = ("selector=null_importance", "selector.n_permutations=10", "selector.n_actual=4", "tune=grid")


def search(errors, method="grid", **options):
    """RFE over five features, where a set of k has an RMSE of about `errors[k]`."""
    table = table_of("abcde", task="regression")

    def predictions(fit):
        wobble = 0.1 * (fit.fold.test[0] % 3)
        return {
            "trees": np.array(1),
            "learning_curve": np.array([[1, errors[len(fit.table.features)] + wobble]]),
        }

    scoring = scripted_engine(predictions)
    tuned = Tuned(CatBoostRFE(), Scorer(scoring, Metric("rmse"), 5), TuneOptions(method, **options))
    return tuned.run(
        table, scripted_engine(lambda fit: [ord(name) for name in fit.table.features])
    ), scoring.workers.fits


def test_the_best_set_wins_and_the_smaller_on_a_tie():
    result, _ = search({5: 2, 4: 1, 3: 1, 2: 1.01, 1: 3})
    assert result.selected_features == ["c", "d", "e"]
    assert result.config["tuning"].best_params == {"n_features_to_select": 3}


def test_one_se_takes_the_smallest_close_set():
    assert search({5: 2, 4: 1, 3: 1, 2: 1.01, 1: 3}, pick="one_se")[0].selected_features == ["d", "e"]


def test_hopeless_sets_are_pruned_after_three_folds():
    result, fits = search({5: 1, 4: 1, 3: 1, 2: 5, 1: 9})
    assert result.tables["trials"]["state"].tolist() == ["complete"] * 3 + ["pruned"] * 2
    assert len(fits) == 3 * 5 + 2 * 3


@pytest.mark.parametrize(("batch_size", "pruned"), [(1, [2, 1]), (10, [4, 2, 1])])
def test_a_set_is_pruned_by_a_better_one_of_its_own_batch_too(batch_size, pruned):
    trials = search({5: 3, 4: 3, 3: 1, 2: 3, 1: 3}, batch_size=batch_size)[0].tables["trials"]
    assert trials.loc[trials["state"] == "pruned", "n_features"].tolist() == pruned


def test_all_features_are_always_a_candidate():
    result, _ = search({5: 1, 2: 3, 1: 4}, space={"n_features_to_select": [1, 2]})
    assert (len(result.selected_features), result.config["tuning"].best_params) == (5, {})
    assert result.tables["trials"]["trial"].tolist() == [0, 1, "all features"]


def test_pareto_marks_the_front_and_scores_each_set_once():
    result, fits = search({5: 1, 4: 2.5, 3: 2, 2: 4, 1: 3}, "pareto", n_trials=25)
    trials = result.tables["trials"]
    assert set(trials.loc[trials["pareto"], "n_features"]) == {1, 3, 5}
    assert (len(fits), result.config["tuning"].distinct_sets) == (25, 5)


def test_no_set_over_the_cap_wins_or_costs_a_fit():
    result, fits = search({5: 1, 2: 3, 1: 4}, max_features=2)
    assert result.selected_features == ["d", "e"]
    assert result.tables["trials"]["standing"].tolist()[:4] == ["too large"] * 3 + ["chosen"]
    assert {len(fit.table.features) for fit in fits} == {5, 2, 1}
    with pytest.raises(InputError, match="max_features=2 features; the fewest was 3"):
        search({5: 1}, max_features=2, space={"n_features_to_select": [3, 4]})


@pytest.mark.parametrize("method", ["tpe", "pareto"])
def test_no_point_is_tried_twice(method):
    result, _ = search({5: 1, 4: 2, 3: 3, 2: 4, 1: 5}, method, n_trials=12, max_features=4)
    assert sorted(result.tables["trials"]["params_n_features_to_select"]) == [1, 2, 3, 4, 5]


def test_the_null_importance_grid_takes_one_set_of_fits_and_then_none(run):
    first = run(*NULL_GRID)
    assert (first.result["tuning"]["trials"], len(first.csv("tables/trials.csv"))) == (24, 24)
    assert first.result["fits"]["selector"]["run"] == 14
    assert first.result["fits"]["scorer"]["run"] <= 5 * first.result["tuning"]["distinct_sets"] + 2
    assert [count["run"] for count in run(*NULL_GRID).result["fits"].values()] == [0, 0]
    journal = JournalStorage(JournalFileBackend(str(first.folder / "study.log")))
    study = optuna.load_study(study_name=None, storage=journal)
    assert (len(study.trials), study.best_value) == (24, first.result["tuning"]["best_score"])


@pytest.mark.parametrize("selector", ["boruta", "vif", "boruta_vif", "permutation"])
def test_default_spaces_under_tpe(run, selector):
    ran = run(
        f"selector={selector}", "tune=tpe", "tune.n_trials=3", "evaluation=none", "catboost.iterations=5"
    )
    assert ran.result["tuning"]["trials"] == 3
    assert ran.result["tuning"]["best_score"] > 0.8


def test_a_space_reaches_steps_the_correction_and_catboost(run):
    space = [
        "vif.threshold={low:2,high:6,step:4}",
        "correction=[bh]",
        "catboost.depth=[2,3]",
        "boruta.max_iter=[8]",
    ]
    ran = run(
        "selector=boruta_vif", "tune=grid", "evaluation=none", *(f"tune.space.{entry}" for entry in space)
    )
    trials = ran.csv("tables/trials.csv").dropna()
    assert sorted(zip(trials["params_vif.threshold"], trials["params_catboost.depth"], strict=True)) == [
        (2, 2), (2, 3), (6, 2), (6, 3)
    ]  # fmt: skip


def test_a_threshold_space_brings_its_score_along(run):
    ran = run(*NULL_GRID, "tune.space.threshold=[0,99]")
    assert ran.result["tuning"]["distinct_sets"] == 2


def test_a_database_resumes_the_same_study_and_refuses_another(run, tmp_path):
    common = ("selector=rfe", "tune=tpe", "tune.storage=sqlite:///s.db", "evaluation=none")
    for trials in (3, 3, 5):
        run(*common, f"tune.n_trials={trials}")
        assert len(optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path}/s.db").trials) == trials
    assert "in its space" in run(*common, "tune.space.n_features_to_select=[1,2]", status=2).err
    assert "in its data" in run(*common, "dataset.keep=[noise]", status=2).err
    small_frame(seed=1).to_csv("data.csv", index=False)
    refused = run(*common, status=2)
    assert "in its data" in refused.err
    assert refused.result["fits"]["selector"]["run"] == 0
    run(*common, "tune.study_name=new data", "tune.n_trials=1")


def test_a_password_reaches_no_file_and_no_message(run):
    ran = run("selector=rfe", "tune=grid", "tune.storage=nosuchdriver://user:hunter2@127.0.0.1/db", status=2)
    assert "tune.storage" in ran.err
    assert "hunter2" not in ran.err + "".join(path.read_text("utf-8") for path in ran.folder.iterdir())


def test_whole_bounds_of_a_float_setting_span_floats_and_an_overruled_setting_is_noted(run):
    words = ["selector=vif", "selector.model=linear", "selector.threshold=3", "tune=tpe", "tune.n_trials=2"]
    ran = run(*words, "tune.space.threshold={low:2,high:9}")
    assert (ran.csv("tables/trials.csv")["params_threshold"].dropna() % 1 > 0).all()
    assert "threshold=3 has no effect" in ran.err


def test_the_selectors_own_cap_binds_the_search_and_the_final_list(run):
    ran = run(
        "selector=smallest", "selector.max_features=1", "tune=grid", "tune.n_trials=2", "evaluation=auto"
    )
    assert len(ran.result["selected_features"]) == 1


def test_after_further_folds_the_study_is_the_holdouts_and_its_winner_selects_on_all_rows(run):
    words = [
        "selector=rfe",
        "selector.step=5",
        "tune=grid",
        "tune.space.n_features_to_select=[2,3]",
        "tune.max_features=3",
    ]
    ran = run(*words, "evaluation=auto", "evaluation.tolerance=0", "evaluation.folds=2")
    assert (ran.result["evaluation"]["method"], ran.result["evaluation"]["selection_rows"]) == ("nested", 240)
    study = optuna.load_study(
        study_name=None, storage=JournalStorage(JournalFileBackend(str(ran.folder / "study.log")))
    )
    assert len(study.trials) == 2 and study.best_params == ran.result["tuning"]["best_params"]
    assert len(ran.result["selected_features"]) == study.best_params["n_features_to_select"]


def test_a_studys_bands_are_for_differences_on_the_same_folds(run):
    trials = run("selector=rfe", "tune=grid", "tune.space.n_features_to_select=[1,4]").csv(
        "tables/trials.csv"
    )
    margin = (trials["score_high"] - trials["score_low"]) / 2
    assert margin[trials["chosen"]].tolist() == [0] and margin[~trials["chosen"]].min() > 0
    assert trials["score_high"].max() <= 1
