"""A generalised linear model with a ridge penalty. Its size is how far the penalty has been eased."""

import json
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse, special

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError, OutOfTime
from cbsel.core.settings import Setting, check_keys
from cbsel.engine.design import Design, design_of
from cbsel.engine.learner import Json, Params, TrainingSet
from cbsel.engine.terms import Curve, Points, Term, restored_terms, saved_terms
from cbsel.engine.threads import on_one_thread
from cbsel.response.base import Response
from cbsel.response.objectives import LogLoss, Objective, Quantile, Tweedie
from cbsel.response.survival import Hazards
from cbsel.stats.covariates import batches_among
from cbsel.table.table import Table

if TYPE_CHECKING:
    from cbsel.engine.fit import Fit

# At each size, in rows' worth of evidence. A table of more columns than `NARROW` has them all raised in step.
PENALTIES = (1500, 250, 40, 6, 1, 0.15)
NARROW = 100
MOST_DENSE_LEVELS = 200
SETTINGS = {
    "penalty": Setting("penalty", None, float | None, above=0),
    "size": Setting("size", None, int | None, at_least=1, at_most=len(PENALTIES)),
}


@dataclass(frozen=True)
class LinearLearner:
    name = "linear"
    fits_cox = True

    @property
    def defaults(self) -> Params:
        return {"penalty": None}

    @property
    def cache_key(self) -> str:
        return _LIBRARY

    def merged(self, *layers: Params | None) -> dict[str, Any]:
        merged = {key: value for layer in filter(None, layers) for key, value in layer.items()}
        check_keys(merged, list(SETTINGS), "scorer.")
        for key, value in merged.items():
            SETTINGS[key].check(value, f"scorer.{key}")
        return {key: value for key, value in merged.items() if value is not None}

    def settled(self, params: Params, fit: "Fit") -> dict[str, Any]:
        return self.merged(params, fit.params)

    def variants(self, params: Params, rows: int) -> list[dict[str, Any]]:
        return []

    def fixed_size(self, size: int) -> dict[str, Any]:
        return {"size": size}

    def weighs_classes(self, params: Params) -> bool:
        return False

    def takes_a_start(self, fit: "Fit") -> bool:
        return False

    def check_columns(self, params: Params, table: Table, key: str) -> None:
        """It takes any."""

    def check_target(self, params: Params, target: Response | None, key: str) -> None:
        if target and isinstance(target.objective, Quantile):
            raise InputError(
                f"scorer=linear fits means, so it cannot serve dataset.objective={target.choice.name}. Use "
                "scorer=lightgbm or the default scorer."
            )

    def train(self, fit: "Fit", rows: TrainingSet, threads: int, deadline: float | None) -> "Scorecard":
        from sklearn.exceptions import ConvergenceWarning

        design, terms = rows.design, _terms(rows)
        centre, scale = rows.scaling()
        card = Scorecard(terms, [], rows.objective, float(centre), scale)
        watched = rows.validation and design_of(rows.validation)
        losses: list[float] = []
        with on_one_thread(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            for coefficients in _path(card, rows, _penalties(fit.params, len(terms))):
                if deadline is not None and time.monotonic() > deadline:
                    raise OutOfTime
                card = replace(card, path=[*card.path, coefficients])
                if watched:
                    losses.append(_loss(rows, next(card.predict(watched, [card.size]))))
                if losses and np.argmin(losses) < len(losses) - 2:
                    break
        spreads = np.array([np.std(own, axis=0).sum() for own in card.contributions(design)])
        return replace(card, best=int(np.argmin(losses)) + 1 if losses else None, spreads=spreads)

    def restored(self, file: bytes, state: Json, objective: Objective, threads: int) -> "Scorecard":
        saved = json.loads(file)
        return Scorecard(
            restored_terms(saved["terms"]), [np.array(saved["coefficients"])], objective, **state
        )


_LIBRARY = f"linear, scikit-learn {version('scikit-learn')}"


@dataclass(frozen=True)
class Scorecard:
    terms: Sequence[Term]
    # For each size: (1 + terms of all the columns, outputs), with the intercept first.
    path: Sequence[Array]
    objective: Objective
    # A regression learnt (label - centre) / scale.
    centre: float
    scale: float
    best: int | None = None
    # Of each column's part in the training rows' scores.
    spreads: Array | None = None

    @property
    def size(self) -> int:
        return len(self.path)

    @property
    def best_size(self) -> int:
        return self.best or self.size

    def contributions(self, design: Design, size: int = 0) -> Iterator[Array]:
        """For each column, (rows, outputs): what it adds to the score, at this size or the last."""
        start = 1
        for term, values in zip(self.terms, design.values.T, strict=True):
            basis = term.basis(values)
            yield basis @ self.path[size - 1][start : start + basis.shape[1]]
            start += basis.shape[1]

    def predict(self, design: Design, sizes: Sequence[int]) -> Iterator[Array]:
        for size in sizes:
            score = self.path[size - 1][0] + sum(self.contributions(design, size))
            if not isinstance(self.objective, LogLoss):
                yield self.objective.predictions(score[:, 0], self.centre, self.scale)
            else:
                yield special.softmax(score if score.shape[1] > 1 else score * [0, 1], axis=1)

    def importance(self, question: str) -> Array:
        assert self.spreads is not None
        return 100 * self.spreads / (self.spreads.sum() or 1)

    def saved(self) -> tuple[bytes, Json]:
        text = json.dumps({"terms": saved_terms(self.terms), "coefficients": self.path[-1].tolist()})
        return text.encode(), {"centre": self.centre, "scale": self.scale}

    def without_rows(self) -> "Scorecard":
        return self


def _terms(rows: TrainingSet) -> list[Term]:
    table, design = rows.table, rows.design
    batches = {table.covariates.index(name) - len(table.covariates) for name in batches_among(table)}

    def term(position: int) -> Term:
        values = design.values[:, position]
        if design.is_categorical[position]:
            return Points.learn(values)
        levels = Points.learn(values).codes.tolist() if position in batches else ()
        return replace(Curve.learn(values), levels=levels)

    return list(map(term, range(-design.values.shape[1], 0)))


def _penalties(params: Params, columns: int) -> list[float]:
    if "penalty" in params:
        return [params["penalty"]]
    penalties = [penalty * max(1, columns / NARROW) for penalty in PENALTIES]
    return [penalties[params["size"] - 1]] if "size" in params else penalties


def _path(card: Scorecard, rows: TrainingSet, penalties: Sequence[float]) -> Iterator[Array]:
    """Each fit starts from the one before."""
    matrix, target = _matrix(card.terms, rows.design), rows.table.y
    if isinstance(target, Hazards):
        return _cox_path(matrix, target, card.scale, penalties)
    return _glm_path(matrix, rows, (rows.labels() - card.centre) / card.scale, penalties)


def _glm_path(matrix: Any, rows: TrainingSet, labels: Array, penalties: Sequence[float]) -> Iterator[Array]:
    from sklearn.linear_model import LogisticRegression, TweedieRegressor

    shared: dict[str, Any] = {"warm_start": True, "max_iter": 200}
    power = rows.objective.power if isinstance(rows.objective, Tweedie) else 0
    model = TweedieRegressor(power=power, **shared) if rows.classes is None else LogisticRegression(**shared)
    for penalty in penalties:
        model.set_params(**{"alpha": penalty / len(labels)} if rows.classes is None else {"C": 1 / penalty})
        model.fit(matrix, labels, rows.weights())
        yield np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)]).T


def _cox_path(matrix: Any, target: Hazards, scale: float, penalties: Sequence[float]) -> Iterator[Array]:
    """The intercept gives the training rows' risks a geometric mean of 1."""
    coefficients = None
    for penalty in penalties:
        # A row's worth of evidence is its share of an event.
        coefficients = target.cox(
            matrix, penalty * np.average(target.values, weights=target.weight), coefficients
        )
        intercept = -np.average(matrix @ coefficients, weights=target.weight) - np.log(scale)
        yield np.append(intercept, coefficients)[:, None]


def _matrix(terms: Sequence[Term], design: Design) -> Any:
    blocks = [term.basis(values) for term, values in zip(terms, design.values.T, strict=True)]
    if sum(block.shape[1] for block in blocks if sparse.issparse(block)) > MOST_DENSE_LEVELS:
        return sparse.hstack(list(map(sparse.csr_array, blocks)), format="csr")
    return np.hstack([block.toarray() if sparse.issparse(block) else block for block in blocks])


def _loss(rows: TrainingSet, rates: Array) -> float:
    """On the validation rows."""
    assert rows.validation is not None
    target = rows.validation.y
    if isinstance(target, Hazards):
        return target.partial_loss(np.log(rates))[0]
    if rows.classes is not None:
        target = replace(target, values=rows.labels(rows.validation))
    return float(np.average(target.row_losses(target.expected(rates)), weights=target.weight))
