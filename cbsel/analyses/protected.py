"""How well the kept features predict each protected column, and which of them stand in for it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.errors import FitError, InputError
from cbsel.engine import Engine
from cbsel.judging.small_model import SmallModel
from cbsel.response.base import Response
from cbsel.response.encoding import labels_as_response
from cbsel.stats.explained import Explained
from cbsel.table.splits import make_folds
from cbsel.table.table import MISSING_LEVEL, Column, Table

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
            explained = Explained(table)
            alone = pd.Series({feature: max(0.0, explained.by(feature)) for feature in table.features})
            found = pd.DataFrame(
                {"protected_feature": name, "explained_alone": alone, "importance": importance}
            )
            strongest = np.maximum(alone, importance * scores["explained"])
            found["stands_in"] = strongest >= STAND_IN_SHARE
            pairs.append(
                found.iloc[np.argsort(-strongest.to_numpy(), kind="stable")].reset_index(names="feature")
            )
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
        target: Response = labels_as_response(values, MOST_CLASSES)
    else:
        target = Response(values, derived=True)
    return replace(kept.take(known).predicting(target), time=None).without_copies()


def _scores(table: Table, engine: Engine) -> tuple[dict[str, Any], pd.Series | None]:
    """Out of fold, the share of a constant's loss that is removed; and each feature's share of the model."""
    if not table.features:
        return {"rows": len(table), "explained": 0.0}, None
    try:
        folds = make_folds(table, FOLDS, engine.seed("protected folds"))
        model = SmallModel.of(table, folds, engine.in_stage("Predicting protected columns"))
    except (FitError, InputError):
        return {"rows": len(table)}, None
    auc = model.comparison.score(0).value if table.y.task == "binary" else np.nan
    return {"rows": len(table), "explained": max(0.0, model.skill), "roc_auc": auc}, model.importance
