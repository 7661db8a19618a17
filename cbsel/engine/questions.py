"""Reads the answers to a fit's questions off its trained model."""

from dataclasses import replace

import numpy as np

from cbsel.core.digests import derive_seed
from cbsel.core.shuffles import shuffle_for
from cbsel.core.table import Array, Table
from cbsel.engine.design import design_of
from cbsel.engine.fit import Answer, Fit
from cbsel.engine.learners.catboost.boosting import Model, train
from cbsel.engine.learners.catboost.trees import split_counts, total_gain
from cbsel.metrics.metric import Metric, loss_for

# SHAP values take rows × features × classes floats, and their mean settles long before this many rows.
SHAP_ROWS = 2000
# Each point of a learning curve has this many times the trees of the one before.
CURVE_STEP = 1.3


def answer(fit: Fit, threads: int, deadline: float | None = None) -> Answer:
    model = train(fit, threads, deadline)
    found = {"trees": np.array(model.best_trees)}
    offered = np.arange(fit.width) if model.offered is None else model.offered
    for question in fit.ask:
        if question in ("predictions", "loss", "score_lost", "learning_curve"):
            found[question] = _on_test_rows(question, fit, model)
        elif question == "interactions":
            found[question] = pairs = _interactions(model)
            pairs[:, :2] = offered[pairs[:, :2].astype(int)]
        else:
            found[question] = np.zeros(fit.width)
            found[question][offered] = _importance(question, model)
    return found


def _importance(question: str, model: Model) -> Array:
    booster, pool = model.booster, model.pool
    if booster is None or pool is None:
        return np.zeros(model.width)
    share = np.nan_to_num(booster.get_feature_importance(type="PredictionValuesChange", thread_count=1))
    # CatBoost divides by zero, fatally, if asked for LossFunctionChange of a model without splits.
    if question == "PredictionValuesChange" or not share.any():
        return share
    if question == "split":
        return split_counts(model.trees, model.width)
    if question == "ShapValues":
        rows = pool.slice(np.arange(min(SHAP_ROWS, pool.num_row())))
        shap = np.abs(booster.get_feature_importance(rows, question, thread_count=model.threads))[..., :-1]
        per_row = shap.reshape(rows.num_row(), -1, model.width).sum(axis=1)
        return np.average(per_row, axis=0, weights=rows.get_weight())
    if question == "LossFunctionChange":
        return booster.get_feature_importance(pool, question, thread_count=model.threads)
    return share / 100 * total_gain(model.trees)


def _interactions(model: Model) -> Array:
    if model.booster is None or not _importance("PredictionValuesChange", model).any():
        return np.empty((0, 3))
    pairs = model.booster.get_feature_importance(type="Interaction", thread_count=model.threads)
    return np.asarray(pairs, dtype=float).reshape(-1, 3)


def _on_test_rows(question: str, fit: Fit, model: Model) -> Array:
    if fit.fold is None or fit.shadows or fit.shortlist or fit.within:
        raise ValueError(f"A fit that asks for {question} needs a fold, and no shadows, shortlist or within.")
    test = fit.table.take(fit.fold.test)
    if question == "score_lost":
        return _score_lost(fit, model, test)
    if question == "learning_curve":
        return _learning_curve(fit, model, test)
    predictions = model.predict(design_of(test))
    if question == "predictions":
        return predictions
    # A level that training never saw would add the same huge loss to both sums.
    weight = model.knows(test.y) * (1.0 if test.weight is None else test.weight)
    constant = replace(model, booster=None).predict(design_of(test.with_features(())))
    return np.array(
        [weight @ model.objective.row_loss(test.y.values, guess) for guess in (predictions, constant)]
    )


def _learning_curve(fit: Fit, model: Model, test: Table) -> Array:
    metric = Metric(fit.metric) if fit.metric else loss_for(test.y)
    last = 1 if model.booster is None else model.booster.tree_count_
    counts = sorted(
        {last, *(round(CURVE_STEP**k) for k in range(int(np.log(last) / np.log(CURVE_STEP)) + 1))}
    )
    scores = [metric(test, predicted) for predicted in model.predict_with(design_of(test), counts)]
    return np.column_stack([counts, scores])


def _score_lost(fit: Fit, model: Model, test: Table) -> Array:
    metric = Metric(fit.metric) if fit.metric else loss_for(test.y)
    rng = np.random.default_rng(derive_seed(fit.seed, "score_lost"))
    design = design_of(test)
    intact = metric(test, model.predict(design))
    lost = np.full((fit.repeats, model.width), 0 * intact)
    for position in np.flatnonzero(_importance("PredictionValuesChange", model)):
        original = design.values[:, position].copy()
        shuffle = shuffle_for(test, original, position in design.categorical)
        for repeat in range(fit.repeats):
            design.values[:, position] = original[shuffle(rng)]
            lost[repeat, position] = metric.sign * (intact - metric(test, model.predict(design)))
        design.values[:, position] = original
    return lost
