"""Turns a fit's description into a trained model, in the process where it runs."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cbsel.core.dependence import within
from cbsel.core.dtypes import Array
from cbsel.core.encoding import is_constant
from cbsel.core.errors import FitError, OutOfTime
from cbsel.core.shuffles import shadow_sources, shuffle_for
from cbsel.core.table import Table, Target
from cbsel.engine.design import Design, design_of
from cbsel.engine.fit import Fit
from cbsel.engine.learners.base import Predictor, TrainingSet
from cbsel.metrics.objectives import ALL_THE_WEIGHT, Objective, objective_of, predicted_rate, rates
from cbsel.metrics.residuals import residuals
from cbsel.metrics.survival import as_hazards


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

    def knows(self, target: Target) -> Array:
        """Which rows have a class that the training rows had."""
        if self.classes is None:
            return np.ones(len(target.values), dtype=bool)
        return np.isin(target.values, self.classes)

    def without_rows(self) -> "Model":
        return replace(self, predictor=self.predictor and self.predictor.without_rows())

    def predict(self, design: Design) -> Array:
        return next(self.predict_at(design, [self.size]))

    def predict_at(self, design: Design, sizes: Sequence[int]) -> Iterator[Array]:
        """For each size: a number for each row, or a probability for each row and class."""
        for predicted in self._rates(design, sizes):
            if not np.isfinite(predicted).all():
                raise FitError("its predictions grew without bound; a lower learning_rate may help")
            yield predicted if design.exposure is None else predicted * design.exposure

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
    objective = objective_of(table.y, fit.params)
    classes = np.unique(table.y.values) if table.y.is_classes else None
    model = Model(objective, predicted_rate(table, objective), classes, offered=np.arange(len(fit.columns)))
    learnt = as_hazards(table)
    if _has_one_outcome(learnt, model) or _is_blank(design):
        return model
    if fit.shortlist is not None and fit.shortlist < fit.width:
        strongest = design.strongest(residuals(table, objective), table.weight, fit.shortlist)
        model = replace(model, offered=np.union1d(strongest, model.offered[fit.width :]))
        design = design.only(model.offered)
        if _is_blank(design):
            return model
    rows = TrainingSet(
        learnt, design, objective, model.constant, classes, model.offered, _validation(fit, model)
    )
    return replace(model, predictor=fit.learner.train(fit, rows, threads, deadline))


def _training_rows(fit: Fit) -> tuple[Table, Design]:
    rng = np.random.default_rng(fit.seed)
    table = fit.table.take(fit.fold.train) if fit.fold else fit.table
    table = table.take(rng.permutation(len(table)))
    if fit.shuffle_target:
        # A weight or an exposure often depends on the target, so they move together.
        moved = table.take(shuffle_for(table, rates(table), table.y.is_classes)(rng))
        table = replace(
            table, target=moved.target, weight=moved.weight, exposure=moved.exposure, event=moved.event
        )
    design = design_of(table, fit.shadows, shadow_sources(table, fit.shadows, rng))
    if fit.within:
        numbers = ~design.is_categorical
        design.values[:, numbers] = within(table, design.values[:, numbers])
        left = table.y.values if table.y.derived else residuals(table, objective_of(table.y, fit.params))
        table = table.with_target(Target(within(table, left), "regression", derived=True))
    # A residual has no exposure, though its shuffles had to respect one.
    return replace(table, exposure=None) if table.y.derived else table, design


def _has_one_outcome(table: Table, model: Model) -> bool:
    if model.classes is not None and model.constant.max() > ALL_THE_WEIGHT:
        return True
    labels = rates(table)
    return bool((labels == labels[0]).all())


def _is_blank(design: Design) -> bool:
    return all(map(is_constant, design.values.T))


def _validation(fit: Fit, model: Model) -> Table | None:
    if not (fit.stop_early and fit.fold):
        return None
    test = fit.table.take(fit.fold.test)
    known = np.flatnonzero(model.knows(test.y))
    if not len(known) or (test.y.is_survival and not np.any(test.event)):
        return None
    return as_hazards(test.take(known))
