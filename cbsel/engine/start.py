"""Where trees start in a table with covariates: at an additive model of those.

Trees fit a strong curve or many batches only roughly, and any column that echoes them would gain by the rest. Each
curve and each set of levels has a ridge penalty of its own, by the updates of Schall (1991). So the numbers of batches
get an effect each, and the values of an amount do not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy
from scipy import sparse, special

from cbsel.core.dtypes import Array
from cbsel.engine.design import Design
from cbsel.engine.terms import Curve, Points, Term, restored_terms, saved_terms
from cbsel.engine.threads import on_one_thread
from cbsel.response.base import Response
from cbsel.response.objectives import LogLinkQuantile, LogLoss, Objective, Quantile, Tweedie, Unscaled
from cbsel.stats.covariates import MOST_LEVELS

MOST_ROWS, MOST_CLASSES = 20_000, 10
STEPS = 12
# In rows' worth of evidence.
FIRST_PENALTY, LEAST_PENALTY, GREATEST_PENALTY = 5.0, 0.05, 1e6
# No single step moves a row's log rate or log odds further than this.
LONGEST_STEP = 2


@dataclass(frozen=True)
class Start:
    terms: Sequence[Term]
    # For each term, its column's position from the end of a design.
    positions: Sequence[int]
    # (1 + columns of all the terms, outputs), with the intercept first.
    coefficients: Array

    @classmethod
    def learn(cls, design: Design, covariates: int, target: Response) -> "Start | None":
        """The rows are in a random order. None for a target that it does not suit."""
        objective = target.objective
        if isinstance(objective, LogLinkQuantile | Unscaled) or len(target.classes) > MOST_CLASSES:
            return None
        target = target.take(np.arange(min(len(design.values), MOST_ROWS)))
        design = replace(design, values=design.values[:MOST_ROWS])
        placed = [
            (term, position) for position in range(-covariates, 0) for term in _terms_of(design, position)
        ]
        start = cls([term for term, _ in placed], [position for _, position in placed], np.empty(0))
        blocks = start._blocks(design)
        weight = np.ones(len(target.values)) if target.training_weight is None else target.training_weight
        with on_one_thread():
            fitted = [_fitted(blocks, labels, weight, objective) for labels in _outputs(target)]
        start = replace(start, coefficients=np.column_stack(fitted))
        return start._as_far_as_it_helps(design, target) if isinstance(objective, Quantile) else start

    def scores(self, design: Design) -> Array:
        """(rows, outputs): a mean on the scale that the objective learns, a log rate, or each class's log odds."""
        return sparse.hstack(self._blocks(design), format="csr") @ self.coefficients

    def class_scores(self, design: Design, classes: Array) -> Array:
        """Raw scores, as a library takes them: the log odds of the second of two classes, or else the log shares."""
        odds = self.scores(design)
        shares = special.log_expit(odds[:, classes] if odds.shape[1] > 1 else odds * [-1, 1])
        return shares[:, 1] - shares[:, 0] if len(classes) == 2 else shares

    def taken_from(
        self, labels: Array, weight: Array, design: Design, objective: Objective
    ) -> tuple[Array, Array]:
        """The labels and weights of a regression, for trees that go on from here."""
        score = self.scores(design)[:, 0]
        if not isinstance(objective, Tweedie):
            return labels - score, weight
        # The rate acts as an exposure.
        weight = weight * np.exp(objective.exposure_power * score)
        return labels / np.exp(score), weight / weight.mean()

    def added_to(
        self, predicted: Array, design: Design, objective: Objective, classes: Array | None
    ) -> Array:
        """From what such trees predict by themselves."""
        if classes is not None:
            raw = self.class_scores(design, classes)
            by_class = raw if raw.ndim > 1 else raw[:, None] * [0, 1]
            return special.softmax(np.log(np.maximum(predicted, 1e-300)) + by_class, axis=1)
        score = self.scores(design)[:, 0]
        if isinstance(objective, Tweedie):
            return predicted * np.exp(score)
        return objective.backward(objective.forward(predicted) + score)

    def saved(self) -> dict[str, Any]:
        return {
            "terms": saved_terms(self.terms),
            "positions": list(self.positions),
            "coefficients": self.coefficients.tolist(),
        }

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Start":
        return cls(restored_terms(saved["terms"]), saved["positions"], np.array(saved["coefficients"]))

    def _blocks(self, design: Design) -> list[Any]:
        own = (term.basis(design.values[:, at]) for term, at in zip(self.terms, self.positions, strict=True))
        return list(map(sparse.csr_array, [np.ones((len(design.values), 1)), *own]))

    def _as_far_as_it_helps(self, design: Design, target: Response) -> "Start":
        """A quantile need not move with the mean, as where most rows are zero."""
        score, objective = self.scores(design)[:, 0], target.objective

        def loss(share: float) -> float:
            left = target.rates - share * score
            return float(target.mass @ objective.row_loss(left, objective.constant(left, target.mass)))

        return replace(self, coefficients=self.coefficients * min(np.linspace(0, 1, 5), key=loss))


def _terms_of(design: Design, position: int) -> list[Term]:
    values = design.values[:, position]
    points = Points.learn(values, MOST_LEVELS)
    if design.is_categorical[position]:
        return [points]
    # A curve already gives two values an effect each.
    return [Curve.learn(values), *([points] if len(points.codes) > 2 else [])]


def _outputs(target: Response) -> list[Array]:
    if not target.is_classes:
        return [target.objective.forward(target.rates)]
    codes = [1] if len(target.classes) == 2 else range(len(target.classes))
    return [(target.values == code).astype(float) for code in codes]


def _fitted(blocks: Sequence[Any], labels: Array, weight: Array, objective: Objective) -> Array:
    """Penalised, iteratively reweighted least squares. The first block is the intercept."""
    matrix = sparse.hstack(blocks, format="csr")
    block = np.repeat(np.arange(len(blocks)), [each.shape[1] for each in blocks])
    penalties = np.append(0, np.full(len(blocks) - 1, FIRST_PENALTY))
    coefficients = (block == 0) * _link(np.average(labels, weights=weight), objective)
    score = matrix @ coefficients
    for _ in range(STEPS):
        step, precision = _working(labels, score, objective)
        mass = weight * precision
        unit = mass.mean()
        mass, working = mass / unit, score + step
        information = (matrix.T @ matrix.multiply(mass[:, None])).toarray()
        covariance = scipy.linalg.inv(information + np.diag(penalties[block]))
        change = covariance @ (matrix.T @ (mass * working)) - coefficients
        longest = np.abs(matrix @ change).max() if isinstance(objective, LogLoss | Tweedie) else 0
        coefficients = coefficients + change / max(1, longest / LONGEST_STEP)
        score = matrix @ coefficients
        freedom = np.bincount(block, 1 - covariance.diagonal() * penalties[block], len(blocks))
        left = mass @ (working - score) ** 2 / max(1, len(labels) - freedom.sum())
        noise = 1 / unit if isinstance(objective, LogLoss) else left
        spread = np.bincount(block, coefficients**2, len(blocks)) + 1e-30
        penalties[1:] = np.clip(noise * freedom / spread, LEAST_PENALTY, GREATEST_PENALTY)[1:]
    return coefficients


def _link(mean: float, objective: Objective) -> float:
    if isinstance(objective, LogLoss):
        return float(special.logit(np.clip(mean, 1e-6, 1 - 1e-6)))
    return float(np.log(max(mean, 1e-12))) if isinstance(objective, Tweedie) else mean


def _working(labels: Array, score: Array, objective: Objective) -> tuple[Array, Array]:
    """Each row's Newton step on the scale of the link, and the precision of that."""
    if isinstance(objective, LogLoss):
        mean = special.expit(score)
        precision = np.maximum(mean * (1 - mean), 1e-6)
        return (labels - mean) / precision, precision
    if isinstance(objective, Tweedie):
        mean = np.exp(score)
        return labels / mean - 1, mean**objective.exposure_power
    return labels - score, np.ones(len(labels))
