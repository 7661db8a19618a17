"""What the features found so far leave unexplained."""

from dataclasses import replace

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.splits import make_folds
from cbsel.core.table import Table
from cbsel.engine import Engine, Fit
from cbsel.engine.learners.catboost.params import CLASS_WEIGHT_PARAMS
from cbsel.metrics.objectives import objective_of
from cbsel.metrics.residuals import residuals

RESIDUAL_FOLDS = 4


def out_of_fold_residuals(
    found: Table, engine: Engine, number: int, label: str, share: float = 1.0
) -> tuple[Array, Array]:
    """Positions of all the rows, and their residuals from models of `found` that did not see them."""
    rows, predictions = out_of_fold_predictions(found, engine, number, label, share)
    return rows, residuals(found.take(rows), objective_of(found.y, engine.params), predictions)


def out_of_fold_predictions(
    found: Table, engine: Engine, number: int, label: str, share: float = 1.0
) -> tuple[Array, Array]:
    """Positions of all the rows, and what models of `found` that did not see them predict."""
    # Nothing is scored here, and forward folds would leave the earliest rows without a residual.
    folds = make_folds(replace(found, time=None), RESIDUAL_FOLDS, engine.seed("residual folds", number))
    # With class weights the predictions are no means, and the residuals would keep the signal.
    unweighted = dict.fromkeys(CLASS_WEIGHT_PARAMS)
    fits = [
        Fit(found, ("predictions",), ("residuals", number), fold, share, params=unweighted) for fold in folds
    ]
    predictions = np.concatenate([answer["predictions"] for answer in engine.run(fits, label)])
    return np.concatenate([fold.test for fold in folds]), predictions
