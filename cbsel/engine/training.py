"""Turns a fit's description into a trained model, in the process where it runs."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cbsel.core.dtypes import Array, is_constant
from cbsel.core.errors import FitError, InputError, OutOfTime
from cbsel.engine.design import Design, design_of
from cbsel.engine.fit import Fit
from cbsel.engine.learner import Predictor, TrainingSet
from cbsel.engine.start import Start
from cbsel.response.base import Response
from cbsel.response.objectives import ALL_THE_WEIGHT, Objective
from cbsel.table.dependence import within
from cbsel.table.shuffles import shadow_sources, shuffle_for
from cbsel.table.splits import make_folds
from cbsel.table.table import Table

SCALING_STEPS = 50


@dataclass(frozen=True)
class Model:
    """`predictor` is None where there was nothing to learn from, and `constant` stands in."""

    objective: Objective
    constant: Any
    # The class codes that the training rows had.
    classes: Array | None
    # The positions of the fit's columns that the predictor was given.
    offered: Array
    predictor: Predictor | None = None
    # The model of the covariates that the predictor went on from.
    start: Start | None = None
    # Under class weights: what each class's probability is multiplied by to be one again.
    class_factors: Array | None = None

    @property
    def size(self) -> int:
        return self.predictor.size if self.predictor else 1

    @property
    def best_size(self) -> int:
        return self.predictor.best_size if self.predictor else 1

    def without_rows(self) -> "Model":
        return replace(self, predictor=self.predictor and self.predictor.without_rows())

    def predict(self, design: Design) -> Array:
        return next(self.predict_at(design, [self.size]))

    def predict_at(self, design: Design, sizes: Sequence[int]) -> Iterator[Array]:
        """For each size: a rate for each row, or a probability for each row and class."""
        for predicted in self._rates(design, sizes):
            if not np.isfinite(predicted).all():
                raise FitError("its predictions grew without bound; a lower learning_rate may help")
            yield predicted

    def _rates(self, design: Design, sizes: Sequence[int]) -> Iterator[Array]:
        rows = len(design.values)
        if self.predictor is None:
            yield from (np.repeat(np.array([self.constant]), rows, axis=0) for _ in sizes)
            return
        for predicted in self.predictor.predict(design, sizes):
            if self.start:
                predicted = self.start.added_to(predicted, design, self.objective, self.classes)
            yield predicted if self.classes is None else self._of_every_class(predicted)

    def _of_every_class(self, of_known_classes: Array) -> Array:
        probabilities = np.zeros((len(of_known_classes), len(self.constant)))
        probabilities[:, self.classes] = of_known_classes
        return probabilities if self.class_factors is None else _times(probabilities, self.class_factors)


def train(fit: Fit, threads: int, deadline: float | None = None) -> Model:
    if deadline is not None and time.monotonic() > deadline:
        raise OutOfTime
    fit = fit.drawn()
    table, design = _training_rows(fit)
    validation = _validation(fit, table)
    risks = _pilot_risks(fit, table, validation, threads, deadline)
    return _trained(fit, table, design, validation, threads, deadline, risks)


def _trained(
    fit: Fit,
    table: Table,
    design: Design,
    validation: Table | None,
    threads: int,
    deadline: float | None,
    risks: Sequence[Array | None] = (None, None),
) -> Model:
    """`risks` are those of the training and the validation rows, by which to settle a baseline hazard."""
    objective = table.y.objective
    classes = np.unique(table.y.values) if table.y.is_classes else None
    model = Model(objective, table.y.predicted_rate, classes, offered=np.arange(len(fit.columns)))
    learnt = table.as_learnt(risks[0])
    if _has_one_outcome(learnt, model) or _is_blank(design):
        return model
    if fit.shortlist is not None and fit.shortlist < fit.width:
        strongest = design.strongest(table.y.residuals(), table.weight, fit.shortlist)
        model = replace(model, offered=np.union1d(strongest, model.offered[fit.width :]))
        design = design.only(model.offered)
        if _is_blank(design):
            return model
    is_to_predict = not (fit.only_ranks or table.y.derived)
    if is_to_predict and table.covariates and fit.learner.takes_a_start(fit):
        model = replace(model, start=Start.learn(design, len(table.covariates), learnt.y))
    validation = None if validation is None else validation.as_learnt(risks[1])
    rows = TrainingSet(
        learnt, design, objective, model.constant, classes, model.offered, validation, model.start
    )
    model = replace(model, predictor=fit.learner.train(fit, rows, threads, deadline))
    if is_to_predict and classes is not None and fit.learner.weighs_classes(fit.params):
        model = replace(model, class_factors=_class_factors(model.predict(design), table.y))
    return model


def _pilot_risks(
    fit: Fit, table: Table, validation: Table | None, threads: int, deadline: float | None
) -> tuple[Array | None, Array | None]:
    """Each half of the rows gets its risks from a model of the other, as a model's own rows would overstate them."""
    if table.y.task != "survival" or fit.only_ranks or fit.learner.fits_cox:
        return None, None
    try:
        halves = make_folds(replace(table, time=None, fold=None), 2, fit.seed)
    except InputError:
        return None, None
    risks, of_validation = np.ones(len(table)), []
    for half in halves:
        own, other = table.take(half.train), table.take(half.test)
        watched = other if fit.stop_early and other.y.can_be_scored else None
        pilot = _trained(fit, own, design_of(own), watched, threads, deadline)
        risks[half.test] = pilot.predict(design_of(other))
        if validation is not None:
            of_validation.append(pilot.predict(design_of(validation)))
    return risks, np.mean(of_validation, axis=0) if of_validation else None


def _class_factors(probabilities: Array, target: Response) -> Array:
    """Those that make the training rows' probabilities average their classes' shares, by iterative scaling."""
    factors = np.ones(probabilities.shape[1])
    for _ in range(SCALING_STEPS):
        means = np.average(_times(probabilities, factors), axis=0, weights=target.weights)
        factors *= np.divide(target.constant, means, out=np.ones(len(means)), where=means > 0)
    return factors


def _times(probabilities: Array, factors: Array) -> Array:
    products = probabilities * factors
    return products / products.sum(axis=1, keepdims=True)


def _training_rows(fit: Fit) -> tuple[Table, Design]:
    rng = np.random.default_rng(fit.seed)
    table = fit.table.take(fit.fold.train) if fit.fold else fit.table
    table = table.with_target(table.y.under(fit.params)).take(rng.permutation(len(table)))
    if fit.shuffle_target:
        # A weight often depends on the target, so they move together.
        moved = table.y.take(shuffle_for(table, table.y.rates, table.y.is_classes)(rng))
        table = replace(table, target=moved, weight=moved.weight)
    design = design_of(table, fit.shadows, shadow_sources(table, fit.shadows, rng))
    if fit.within:
        numbers = ~design.is_categorical
        design.values[:, numbers] = within(table, design.values[:, numbers])
        left = table.y.values if table.y.derived else table.y.residuals()
        table = table.with_target(table.y.leaving(within(table, left)))
    return table, design


def _has_one_outcome(table: Table, model: Model) -> bool:
    if model.classes is not None and model.constant.max() > ALL_THE_WEIGHT:
        return True
    labels = table.y.rates
    return bool((labels == labels[0]).all())


def _is_blank(design: Design) -> bool:
    return all(map(is_constant, design.values.T))


def _validation(fit: Fit, training: Table) -> Table | None:
    if not (fit.stop_early and fit.fold):
        return None
    test = fit.table.with_target(fit.table.y.under(fit.params)).take(fit.fold.test)
    test = test.take(np.flatnonzero(test.y.is_known_to(training.y)))
    return test if test.y.can_be_scored else None
