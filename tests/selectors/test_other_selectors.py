from dataclasses import dataclass

import numpy as np
import pytest
from support import QUICK_PARAMS, despite, quick_engine, scripted_engine, small_xy, table_of

from cbsel import (
    CatBoostRFE,
    CatBoostVIF,
    Chain,
    PermutationImportance,
    SelectionResult,
    Selector,
    StabilitySelection,
)
from cbsel.datasets.arguments import table_from_frame
from cbsel.selectors.stability import nogueira_stability


def by_letter(fit):
    return [ord(name) for name in fit.table.features]


@pytest.mark.parametrize(
    ("settings", "kept", "fits"),
    [
        ({}, "efgh", 4),
        ({"n_features_to_select": 0.25, "step": 4}, "gh", 2),
        ({"n_features_to_select": 1, "step": 0.5}, "h", 3),
    ],
)
def test_rfe_counts_and_fractions(settings, kept, fits):
    engine = scripted_engine(by_letter)
    assert CatBoostRFE(**settings).run(table_of("abcdefgh"), engine).selected_features == list(kept)
    assert len(engine.workers.fits) == fits


def test_rfe_walks_one_path_for_every_count_and_spares_kept_features():
    table, engine = table_of("abcdefgh", keep=["a"]), scripted_engine(by_letter)
    result = CatBoostRFE(2, step=2).run(table, engine)
    assert result.metrics["ranking"].tolist() == [1, 4, 4, 3, 3, 2, 2, 1]
    assert result.metrics["reason"].iloc[-1] == "Ranked 1 of 3 by importance in the last fit."
    for count in range(3, 9):
        assert len(CatBoostRFE(count, step=2).run(table, engine).selected_features) == count
    assert len(engine.workers.fits) == 3


def test_permutation_keeps_only_what_surely_costs_score():
    losses = iter([[0.30, 0.5, 0.0], [0.31, -0.3, 0.0], [0.29, 0.4, 0.0]])

    def script(fit):
        return {"score_lost": np.array([next(losses)]), "predictions": np.full((len(fit.fold.test), 2), 0.5)}

    table, engine = table_of(["a_steady", "b_shaky", "c_unused"]), scripted_engine(script)
    assert PermutationImportance(cv_folds=3).run(table, engine).selected_features == ["a_steady"]
    # Half of the intact log loss is 0.35.
    assert PermutationImportance(cv_folds=3, threshold=0.5).run(table, engine).selected_features == []


@pytest.mark.parametrize("metric", [None, "roc_auc"])
def test_permutation_with_catboost(metric):
    X, y = small_xy(500)
    selector = PermutationImportance(metric=metric, catboost_params=QUICK_PARAMS, n_jobs=1)
    assert selector.fit(X.drop(columns="twin"), y).get_feature_names_out() == ["strong", "kind"]


@dataclass
class InTurn(Selector):
    picks: object

    def select(self, table, engine):
        status = np.where(np.isin(table.features, next(self.picks)), "selected", "rejected")
        return SelectionResult.from_columns(table, {"status": status, "reason": "Scripted."})


def test_near_duplicates_that_take_turns_are_one_stable_cluster():
    picks = [["kind", "strong"], ["kind", "twin"], ["kind", "strong", "noise"], ["kind", "twin"], ["strong"]]
    selector = StabilitySelection(InTurn(iter(picks)), n_subsamples=5, threshold=0.8)
    result = selector.run(table_from_frame(*small_xy()), quick_engine())
    assert result.selected_features == ["strong", "kind"]
    assert result.by_feature().loc["twin", ["frequency", "cluster", "cluster_frequency"]].tolist() == [
        0.4,
        "strong",
        1,
    ]
    # Two picks on average among five features.
    assert result.config["false_selection_bound"] == pytest.approx(4 / (0.6 * 5))


def test_nogueira_stability_matches_worked_examples():
    assert nogueira_stability(np.array([[1, 1, 0, 0]] * 3)) == 1
    assert nogueira_stability(np.array([[1, 0], [0, 1]])) == -1
    assert nogueira_stability(np.array([[1, 1, 0, 0], [1, 0, 1, 0]])) == pytest.approx(0)


@despite("No VIF for")
def test_a_chain_records_which_step_dropped_what():
    chain = Chain([InTurn(iter([["strong", "twin", "kind"]])), CatBoostVIF(model="linear")])
    features = chain.run(table_from_frame(*small_xy(), keep=["twin"]), quick_engine()).by_feature()
    assert features.index[features["status"] == "selected"].tolist() == ["twin", "kind"]
    assert (features.loc["strong", "step"], features.loc["noise", "step"]) == ("vif", "InTurn")
    assert "predicted by twin" in features.loc["strong", "reason"]


def test_a_chain_survives_a_step_that_keeps_nothing():
    result = Chain([InTurn(iter([[]])), CatBoostVIF()]).run(table_from_frame(*small_xy()), quick_engine())
    assert (result.selected_features, len(result.rejected_features)) == ([], 5)
