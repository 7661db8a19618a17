"""Turns a fit's description into a trained model, in the process where it runs."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cbsel.core.dtypes import Array, is_constant
from cbsel.core.errors import FitError, OutOfTime
from cbsel.engine.design import Design, design_of
from cbsel.engine.fit import Fit
from cbsel.engine.learner import Predictor, TrainingSet
from cbsel.response.objectives import ALL_THE_WEIGHT, Objective
from cbsel.table.dependence import within
from cbsel.table.shuffles import shadow_sources, shuffle_for
from cbsel.table.table import Table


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
        elif self.classes is None:
            yield from self.predictor.predict(design, sizes)
        else:
            for of_known_classes in self.predictor.predict(design, sizes):
                probabilities = np.zeros((rows, len(self.constant)))
                probabilities[:, self.classes] = of_known_classes
                yield probabilities


def train(fit: Fit, threads: int, deadline: float | None = None) -> Model:
    if deadline is not None and time.monotonic() > deadline:
        raise OutOfTime
    fit = fit.drawn()
    table, design = _training_rows(fit)
    objective = table.y.objective
    classes = np.unique(table.y.values) if table.y.is_classes else None
    model = Model(objective, table.y.predicted_rate, classes, offered=np.arange(len(fit.columns)))
    learnt = table.as_learnt()
    if _has_one_outcome(learnt, model) or _is_blank(design):
        return model
    if fit.shortlist is not None and fit.shortlist < fit.width:
        strongest = design.strongest(table.y.residuals(), table.weight, fit.shortlist)
        model = replace(model, offered=np.union1d(strongest, model.offered[fit.width :]))
        design = design.only(model.offered)
        if _is_blank(design):
            return model
    rows = TrainingSet(
        learnt, design, objective, model.constant, classes, model.offered, _validation(fit, table)
    )
    return replace(model, predictor=fit.learner.train(fit, rows, threads, deadline))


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
    return test.as_learnt() if test.y.can_be_scored else None
