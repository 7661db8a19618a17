"""Reads the answers to a fit's questions off its trained model."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from cbsel.core.digests import derive_seed
from cbsel.core.dtypes import Array
from cbsel.engine.design import Design, design_of
from cbsel.engine.fit import Answer, Fit
from cbsel.engine.saving import as_answer
from cbsel.engine.training import Model, train
from cbsel.metrics.metric import Metric, loss_for
from cbsel.table.shuffles import shuffle_for
from cbsel.table.table import Table

# Each point of a learning curve has this many times the trees of the one before.
CURVE_STEP = 1.3
# A prediction costs much for each category, however few the rows, but each shuffle in it needs a copy of them.
SHUFFLES_AT_ONCE = 4


def answer(fit: Fit, threads: int, deadline: float | None = None) -> Answer:
    model = train(fit, threads, deadline)
    found = {"trees": np.array(model.best_size)}
    for question in fit.ask:
        if question in ("predictions", "loss", "score_lost", "learning_curve"):
            found[question] = _on_test_rows(question, fit, model)
        elif question == "model":
            found |= as_answer(model, fit)
        elif question == "interactions":
            found[question] = _interactions(fit, model)
        else:
            found[question] = _importance(question, fit, model)
    return found


def _importance(question: str, fit: Fit, model: Model) -> Array:
    importance = np.zeros(len(fit.columns))
    if model.predictor:
        importance[model.offered] = model.predictor.importance(question)
    return importance[: fit.width]


def _interactions(fit: Fit, model: Model) -> Array:
    """Only CatBoost is asked this."""
    pairs = cast(Any, model.predictor).interactions() if model.predictor else np.empty((0, 3))
    pairs[:, :2] = model.offered[pairs[:, :2].astype(int)]
    return pairs[(pairs[:, :2] < fit.width).all(axis=1)]


def _on_test_rows(question: str, fit: Fit, model: Model) -> Array:
    if fit.fold is None or fit.shadows or fit.shortlist or fit.within:
        raise ValueError(f"A fit that asks for {question} needs a fold, and no shadows, shortlist or within.")
    test = fit.table.take(fit.fold.test)
    if question == "score_lost":
        return _score_lost(fit, model, test)
    if question == "learning_curve":
        return _learning_curve(fit, model, test)
    predictions = _predictions(model, test, design_of(test))
    if question == "predictions":
        return predictions
    target = test.y.under(fit.params)
    # A level that training never saw would add the same huge loss to both sums.
    weight = target.weights * target.is_known_to(fit.table.y.take(fit.fold.train))
    constant = _predictions(replace(model, predictor=None), test, design_of(test.with_features(())))
    return np.array([weight @ target.row_losses(guess) for guess in (predictions, constant)])


def _predictions(model: Model, test: Table, design: Design) -> Array:
    return test.y.expected(model.predict(design))


def _learning_curve(fit: Fit, model: Model, test: Table) -> Array:
    metric = Metric(fit.metric) if fit.metric else loss_for(test.y)
    last = model.size
    counts = sorted(
        {last, *(round(CURVE_STEP**k) for k in range(int(np.log(last) / np.log(CURVE_STEP)) + 1))}
    )
    scores = [metric(test, test.y.expected(rates)) for rates in model.predict_at(design_of(test), counts)]
    return np.column_stack([counts, scores])


def _score_lost(fit: Fit, model: Model, test: Table) -> Array:
    metric = Metric(fit.metric) if fit.metric else loss_for(test.y)
    rng = np.random.default_rng(derive_seed(fit.seed, "score_lost"))
    intact = metric(test, _predictions(model, test, design_of(test)))
    lost = np.full((fit.repeats, fit.width), 0 * intact)
    copies = min(fit.repeats, SHUFFLES_AT_ONCE)
    design = design_of(test.take(np.tile(np.arange(len(test)), copies)))
    for position in np.flatnonzero(_importance("PredictionValuesChange", fit, model)):
        original = design.values[: len(test), position].copy()
        shuffle = shuffle_for(test, original, position in design.categorical)
        scores: list[float] = []
        while count := min(copies, fit.repeats - len(scores)):
            shuffled = np.concatenate([original[shuffle(rng)] for _ in range(count)])
            design.values[: len(shuffled), position] = shuffled
            by_copy = np.split(model.predict(design), copies)[:count]
            scores += [metric(test, test.y.expected(rates)) for rates in by_copy]
        lost[:, position] = metric.sign * (intact - np.array(scores))
        design.values[:, position] = np.tile(original, copies)
    return lost
