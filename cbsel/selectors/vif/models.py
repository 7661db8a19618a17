"""How well the other features predict one: by CatBoost on unseen rows, or by least squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from cbsel.core.dtypes import Array, is_constant
from cbsel.core.errors import FitError, InputError
from cbsel.core.findings import warn
from cbsel.core.wording import listing
from cbsel.engine import Answer, Engine, Fit
from cbsel.engine.fit import Question
from cbsel.response.base import Response
from cbsel.response.classes import Classes
from cbsel.table.splits import Fold, make_folds, make_holdout
from cbsel.table.table import Table

HIGHEST_R_SQUARED = 1 - 1e-10
FEWEST_ROWS = 4
# Each feature's fits hold their own target and folds, so a wide table is measured a part at a time.
FEATURES_PER_BATCH = 50
MOST_PREDICTORS = 3
# A feature is named as a predictor if it carries at least this share of the importance.
PREDICTOR_SHARE = 0.08
# Unless the user sets them. Light leaves learn rare levels, and splits on single levels spare the
# statistic per class and category that makes a many-class model slow.
MODEL_PARAMS = {"learning_rate": 0.3, "rsm": 0.5, "l2_leaf_reg": 1, "one_hot_max_size": 50}


@dataclass(frozen=True)
class Inflation:
    raw_r_squared: float
    # How many features there were, this one included. A value is fresh while that count stands.
    among: int
    predictors: tuple[str, ...] = ()
    problem: str = ""

    @property
    def r_squared(self) -> float:
        return float(np.clip(self.raw_r_squared, 0, HIGHEST_R_SQUARED))

    @property
    def clamped(self) -> bool:
        return bool(self.raw_r_squared < 0 or self.raw_r_squared > HIGHEST_R_SQUARED)

    @property
    def vif(self) -> float:
        return 1 / (1 - self.r_squared)


@dataclass
class BoostedInflation:
    table: Table
    engine: Engine
    # None asks for one holdout.
    folds: int | None
    holdout_fraction: float
    most_levels: int

    def measure(self, features: Sequence[str], among: Sequence[str]) -> dict[str, Inflation]:
        found: dict[str, Inflation] = {}
        held_out: list[str] = []
        first_pass = len(among) == len(self.table.features)
        for start in range(0, len(features), FEATURES_PER_BATCH):
            plans = {}
            for name in features[start : start + FEATURES_PER_BATCH]:
                plan = self._plan(name, among)
                if isinstance(plan, Inflation):
                    found[name] = plan
                else:
                    plans[name] = plan
            held_out += [name for name, fits in plans.items() if len(fits) == 1]
            upcoming = max(0, len(features) - start - FEATURES_PER_BATCH) * (self.folds or 1)
            fits = [fit for plan in plans.values() for fit in plan]
            outcomes = iter(self.engine.attempt(fits, "VIF" if first_pass else "VIF elimination", upcoming))
            for name, plan in plans.items():
                found[name] = _scored(plan[0].table.features, [next(outcomes) for _ in plan])
        if self.folds and held_out and first_pass:
            warn(
                "vif",
                f"Levels too rare for stratified folds, so VIF used a holdout for {listing(held_out)}.",
                features=held_out,
            )
        _warn_of_problems(found)
        return found

    def _plan(self, name: str, among: Sequence[str]) -> list[Fit] | Inflation:
        """The fits that measure a feature, or its inflation where no fit is needed or possible."""
        table, present = self.table, self.table.present(name)
        table = table if present.all() else table.take(np.flatnonzero(present))
        values = table.values(name)
        if len(values) < FEWEST_ROWS:
            return Inflation(np.nan, len(among), problem="too few rows hold a value")
        if len(among) == 1 or is_constant(values):
            return Inflation(0.0, len(among))
        target, rarest = Response(values, derived=True), len(values)
        if table.is_categorical(name):
            levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
            if len(levels) > self.most_levels:
                problem = f"more levels than max_target_cardinality={self.most_levels}"
                return Inflation(np.nan, len(among), problem=problem)
            classes, rarest = tuple(map(str, levels)), counts.min()
            target = Classes(codes, classes=classes, derived=True)
        table = table.predicting(target).with_features(other for other in among if other != name)
        try:
            folds = self._folds(table, stratifiable=not target.is_classes or rarest >= (self.folds or 0))
        except InputError:
            return Inflation(np.nan, len(among), problem="its rows span too few groups or times")
        if target.is_classes and is_constant(np.concatenate([values[fold.test] for fold in folds])):
            return Inflation(
                np.nan, len(among), problem="one level fills all the rows that it could be scored on"
            )
        params = {name: value for name, value in MODEL_PARAMS.items() if name not in self.engine.params}
        ask: tuple[Question, ...] = ("loss", "PredictionValuesChange")
        return [Fit(table, ask, ("vif", k), fold, params=params) for k, fold in enumerate(folds)]

    def _folds(self, table: Table, stratifiable: bool) -> list[Fold]:
        seed = self.engine.seed("vif folds")
        if self.folds and stratifiable:
            return make_folds(table, self.folds, seed)
        return [make_holdout(table, self.holdout_fraction, seed)]


@dataclass
class LinearInflation:
    """The textbook VIF: in-sample least squares with an intercept, among the numeric features."""

    table: Table

    def measure(self, features: Sequence[str], among: Sequence[str]) -> dict[str, Inflation]:
        numeric = [name for name in among if not self.table.is_categorical(name)]
        found = {name: self._one(name, [n for n in numeric if n != name], len(among)) for name in features}
        _warn_of_problems(found)
        return found

    @cached_property
    def _filled(self) -> dict[str, Array]:
        """Numeric columns with the mean in place of what is missing, since least squares needs every cell."""
        filled = {}
        for name in self.table.features:
            if not self.table.is_categorical(name):
                values, present = self.table.values(name), self.table.present(name)
                filled[name] = np.where(present, values, values[present].mean() if present.any() else 0)
        return filled

    def _one(self, name: str, others: list[str], among: int) -> Inflation:
        if self.table.is_categorical(name):
            return Inflation(np.nan, among, problem="the linear model takes numeric features only")
        rows = self.table.present(name)
        if rows.sum() < FEWEST_ROWS:
            return Inflation(np.nan, among, problem="too few rows hold a value")
        others = [other for other in others if not is_constant(self._filled[other][rows])]
        if not others or is_constant(self._filled[name][rows]):
            return Inflation(0.0, among)
        weight = np.ones(rows.sum()) if self.table.weight is None else self.table.weight[rows]
        matrix = np.column_stack([self._filled[column][rows] for column in (name, *others)])
        matrix = (matrix - np.average(matrix, axis=0, weights=weight)) * np.sqrt(weight)[:, None]
        matrix /= np.linalg.norm(matrix, axis=0)
        coefficients = np.linalg.lstsq(matrix[:, 1:], matrix[:, 0], rcond=1e-10)[0]
        unexplained = np.sum((matrix[:, 0] - matrix[:, 1:] @ coefficients) ** 2)
        return Inflation(float(1 - unexplained), among, _strongest(others, np.abs(coefficients)))


def _scored(others: Sequence[str], outcomes: list[Answer | FitError]) -> Inflation:
    among = len(others) + 1
    for outcome in outcomes:
        if isinstance(outcome, FitError):
            return Inflation(np.nan, among, problem=f"its model failed ({outcome})")
    answers = cast(list[Answer], outcomes)
    loss, constant_loss = np.sum([answer["loss"] for answer in answers], axis=0)
    importance = np.sum([answer["PredictionValuesChange"] for answer in answers], axis=0)
    return Inflation(
        float(1 - loss / constant_loss) if constant_loss else 0.0, among, _strongest(others, importance)
    )


def _strongest(names: Sequence[str], importance: Array) -> tuple[str, ...]:
    best = np.argsort(-importance, kind="stable")[:MOST_PREDICTORS]
    floor = min(PREDICTOR_SHARE * importance.sum(), 0.5 * importance.max())
    return tuple(names[position] for position in best if importance[position] > floor)


def _warn_of_problems(found: dict[str, Inflation]) -> None:
    for problem in sorted({inflation.problem for inflation in found.values()} - {""}):
        warn(
            "vif",
            f"No VIF for {listing(name for name in found if found[name].problem == problem)}: {problem}.",
        )
