"""CatBoost's side of the `Learner` seam. The library itself is slow to load, so it waits for the first fit."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from cbsel.engine.learner import Json, Params, Predictor, TrainingSet
from cbsel.engine.learners.catboost.params import (
    CLASS_WEIGHT_PARAMS,
    SCORER_PARAMS,
    check_constraints,
    constrains_a_covariate,
    merge_params,
    positional_params,
    sized_params,
    unset_params,
    variants,
)
from cbsel.response.base import Response
from cbsel.response.objectives import Objective
from cbsel.table.table import Table

if TYPE_CHECKING:
    from cbsel.engine.fit import Fit

# The first needs the labels as they are, and CatBoost has the others only without a baseline.
_NEED_THEIR_OWN_START = (
    "eval_metric",
    "boost_from_average",
    "model_shrink_rate",
    "langevin",
    "posterior_sampling",
)


@dataclass(frozen=True)
class CatBoostLearner:
    name = "catboost"
    defaults = SCORER_PARAMS
    fits_cox = False

    @property
    def cache_key(self) -> str:
        return _library()

    def merged(self, *layers: Params | None) -> dict[str, Any]:
        return merge_params(*layers)

    def settled(self, params: Params, fit: "Fit") -> dict[str, Any]:
        params = merge_params(unset_params(fit.width), params, fit.params)
        classes = len(fit.table.y.classes) if fit.table.target else 0
        params = sized_params(params, len(fit.fold.train if fit.fold else fit.table), classes)
        return positional_params(params, fit.table.target, fit.columns)

    def variants(self, params: Params, rows: int) -> list[dict[str, Any]]:
        return variants(params, rows)

    def fixed_size(self, size: int) -> dict[str, Any]:
        return {"iterations": size, "early_stopping_rounds": None}

    def weighs_classes(self, params: Params) -> bool:
        return any(name in params for name in CLASS_WEIGHT_PARAMS)

    def takes_a_start(self, fit: "Fit") -> bool:
        is_spoken_for = any(map(fit.params.get, _NEED_THEIR_OWN_START)) or (
            fit.table.y.is_classes and "loss_function" in fit.params
        )
        return not (is_spoken_for or constrains_a_covariate(fit.params, fit.width))

    def check_columns(self, params: Params, table: Table, key: str) -> None:
        check_constraints(params, table, key)

    def check_target(self, params: Params, target: Response | None, key: str) -> None:
        from cbsel.engine.learners.catboost.trial_fit import try_params

        try_params(self, params, target, key)

    def train(self, fit: "Fit", rows: TrainingSet, threads: int, deadline: float | None) -> Predictor:
        from cbsel.engine.learners.catboost.boosting import boost

        return boost(fit, rows, threads, deadline)

    def restored(self, file: bytes, state: Json, objective: Objective, threads: int) -> Predictor:
        from cbsel.engine.learners.catboost.booster import Booster

        return Booster.restored(file, state, objective, threads)


@cache
def _library() -> str:
    return f"catboost {version('catboost')}"
