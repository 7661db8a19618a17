"""How well the kept features predict each protected column, and which of them stand in for it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dependence import dense
from cbsel.core.errors import FitError, InputError
from cbsel.core.splits import make_folds
from cbsel.core.table import MISSING_LEVEL, Column, Table, Target
from cbsel.engine import Engine, Fit
from cbsel.metrics.metric import Metric
from cbsel.metrics.objectives import constant_predictions, objective_of
from cbsel.stats.profile import profile

FOLDS = 3
MOST_CLASSES = 10
FEWEST_ROWS = 20
# A feature stands in if it explains this share alone, or as its part of the model.
STAND_IN_SHARE = 0.1


def proxies(kept: Table, protected: Mapping[str, Column], engine: Engine) -> dict[str, pd.DataFrame]:
    """A table with a row for each protected column, and one with a row for each of those and each kept feature."""
    overall, pairs = [], []
    for name, column in protected.items():
        table = _predicting(kept, column)
        scores, importance = _scores(table, engine) if table else ({}, None)
        overall.append({"protected_feature": name, **scores})
        if table and importance is not None:
            alone = profile(table).set_index("feature")["explained"].reindex(list(table.features))
            found = pd.DataFrame(
                {"protected_feature": name, "explained_alone": alone, "importance": importance}
            )
            strongest = np.maximum(alone, importance * scores["explained"])
            found["stands_in"] = strongest >= STAND_IN_SHARE
            pairs.append(found.iloc[np.argsort(-strongest.to_numpy(), kind="stable")].reset_index())
    columns = ["protected_feature", "feature", "explained_alone", "importance", "stands_in"]
    return {
        "protected": pd.DataFrame(overall, columns=["protected_feature", "rows", "explained", "roc_auc"]),
        "protected_stand_ins": (pd.concat(pairs, ignore_index=True) if pairs else pd.DataFrame()).reindex(
            columns=columns
        ),
    }


def _predicting(kept: Table, column: Column) -> Table | None:
    """The rows that have the protected value, with that as their target. None if there is nothing to predict."""
    values = column.values[kept.rows]
    known = np.flatnonzero(values != MISSING_LEVEL if column.categorical else np.isfinite(values))
    values, distinct = values[known], len(np.unique(values[known]))
    if len(known) < FEWEST_ROWS or distinct < 2:
        return None
    if column.categorical or distinct == 2:
        codes = dense(values)
        place = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        labels = tuple(map(str, range(min(distinct, MOST_CLASSES))))
        # As multiclass even with two classes, so that the profile gives the share explained, and not IV.
        target = Target(np.minimum(place[codes], MOST_CLASSES - 1), "multiclass", labels, derived=True)
    else:
        target = Target(values, "regression", derived=True)
    return replace(kept.take(known), target=target, exposure=None, time=None, covariates=()).without_copies()


def _scores(table: Table, engine: Engine) -> tuple[dict[str, Any], Any]:
    """Out of fold, the share of a constant's loss that is removed; and each feature's share of the model."""
    if not table.features:
        return {"rows": len(table), "explained": 0.0}, None
    if binary := len(table.y.classes) == 2:
        table = table.with_target(replace(table.y, task="binary"))
    try:
        folds = make_folds(table, FOLDS, engine.seed("protected folds"))
        fits = [Fit(table, ("predictions", "PredictionValuesChange"), "protected", fold) for fold in folds]
        answers = engine.run(fits, "Predicting protected columns")
    except (FitError, InputError):
        return {"rows": len(table)}, None
    tested = table.take(np.concatenate([fold.test for fold in folds]))
    predicted, objective = (
        np.concatenate([answer["predictions"] for answer in answers]),
        objective_of(table.y),
    )
    loss, constant = (
        np.average(objective.row_loss(tested.y.values, guess), weights=tested.weight)
        for guess in (predicted, constant_predictions(table, tested))
    )
    auc = Metric("roc_auc")(tested, predicted) if binary else np.nan
    importance = np.sum([answer["PredictionValuesChange"] for answer in answers], axis=0)
    scores = {"rows": len(table), "explained": max(0.0, 1 - loss / constant), "roc_auc": auc}
    return scores, importance / (importance.sum() or 1)
