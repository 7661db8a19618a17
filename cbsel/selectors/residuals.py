"""What the covariates, and the features found so far, leave unexplained."""

from dataclasses import replace

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.engine import Engine, Fit
from cbsel.engine.learners.catboost.params import CLASS_WEIGHT_PARAMS
from cbsel.stats.covariates import cleared, with_batches_as_levels, with_cleared_columns
from cbsel.table.splits import make_folds
from cbsel.table.table import Table

RESIDUAL_FOLDS = 4
MOST_BASELINE_ROWS = 100_000


def beyond_covariates(table: Table, engine: Engine) -> Table:
    """With its numbers cleared of any covariates, and with their prediction, which shuffles then respect."""
    if not table.covariates or table.y.baseline is not None:
        return table
    table = with_batches_as_levels(table)
    predicted = table.y.rates_in(_by_covariates(table, engine)).reshape(len(table), -1)
    # Among many classes, the direction in which the predictions differ most.
    _, directions = np.linalg.eigh(np.atleast_2d(np.cov(predicted.T)))
    baseline = (predicted @ directions[:, -1]).round(9)
    return with_cleared_columns(table.with_target(replace(table.y, baseline=baseline)))


def unexplained_by_covariates(table: Table, engine: Engine) -> Table:
    """With what any covariates leave of the target in its place.

    Trees that had the target would credit a category with the covariate that it follows.
    """
    if not table.covariates:
        return table
    table = with_batches_as_levels(table)
    left = table.y.under(engine.params).residuals(_by_covariates(table, engine))
    # Small trees leave some of a strong effect.
    return table.with_target(table.y.leaving(cleared(table, left)))


def _by_covariates(table: Table, engine: Engine) -> Array:
    share = min(1.0, MOST_BASELINE_ROWS / len(table))
    alone = table.with_features(()).with_target(replace(table.y, baseline=None))
    rows, predicted = out_of_fold_predictions(alone, engine, 1, "Covariates", share)
    return predicted[np.argsort(rows)]


def out_of_fold_residuals(
    found: Table, engine: Engine, number: int, label: str, share: float = 1.0
) -> tuple[Array, Array]:
    """Positions of all the rows, and their residuals from models of `found` that did not see them."""
    rows, predictions = out_of_fold_predictions(found, engine, number, label, share)
    return rows, found.y.under(engine.params).take(rows).residuals(predictions)


def out_of_fold_predictions(
    found: Table, engine: Engine, number: int, label: str, share: float = 1.0
) -> tuple[Array, Array]:
    """Positions of all the rows, and what models of `found` that did not see them predict."""
    # Nothing is scored here, and forward folds would leave the earliest rows without a residual.
    folds = make_folds(
        replace(found, time=None, fold=None), RESIDUAL_FOLDS, engine.seed("residual folds", number)
    )
    # With class weights the predictions are no means, and the residuals would keep the signal.
    unweighted = dict.fromkeys(CLASS_WEIGHT_PARAMS)
    fits = [
        Fit(found, ("predictions",), ("residuals", number), fold, share, params=unweighted) for fold in folds
    ]
    predictions = np.concatenate([answer["predictions"] for answer in engine.run(fits, label)])
    return np.concatenate([fold.test for fold in folds]), predictions
