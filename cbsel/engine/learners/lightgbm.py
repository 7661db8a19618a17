"""LightGBM as a scorer: its own defaults, with as many trees as unseen rows ask for."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.errors import FitError, InputError, OutOfTime
from cbsel.core.wording import suggestion
from cbsel.engine.design import Design, design_of
from cbsel.engine.learner import Json, Params, TrainingSet
from cbsel.engine.learners.catboost.params import check_constraints, class_weights, positional_params
from cbsel.response.base import Response
from cbsel.response.objectives import LogLoss, Objective, Quantile, Tweedie
from cbsel.table.table import Table

if TYPE_CHECKING:
    from cbsel.engine.fit import Fit

DEFAULTS = {"num_iterations": 1000, "early_stopping_round": 30}
# The same fit must give the same answer with any number of threads.
_FIXED = {"verbosity": -1, "deterministic": True, "force_col_wise": True}
# cbsel settles these for each fit, with the key that does their work.
_REFUSED = {
    "objective": "dataset.objective",
    "num_class": "dataset.task",
    "metric": "evaluation.metric",
    "categorical_feature": "dataset.categorical",
    "is_unbalance": "scorer.scale_pos_weight",
    "num_threads": "compute.n_jobs",
    "seed": "evaluation.seed",
    **dict.fromkeys(("interaction_constraints", "feature_contri", "max_bin_by_feature"), "nothing"),
}


@dataclass(frozen=True)
class LightGBMLearner:
    name = "lightgbm"
    defaults = DEFAULTS

    @property
    def cache_key(self) -> str:
        return _library()

    def merged(self, *layers: Params | None) -> dict[str, Any]:
        main_names, merged = _main_names(), {}
        for layer in filter(None, layers):
            # An alias can only be the user's, so it wins over the default in the same layer.
            for key in sorted(layer, key=lambda key: main_names.get(key) != key):
                if key not in main_names:
                    raise InputError(
                        f"scorer.{key} is not a LightGBM parameter. {suggestion(key, main_names)}"
                    )
                if instead := _REFUSED.get(main_names[key]):
                    raise InputError(f"cbsel sets LightGBM's {key} for each fit. Use {instead} in its place.")
                merged[main_names[key]] = layer[key]
        return {key: value for key, value in merged.items() if value is not None}

    def settled(self, params: Params, fit: "Fit") -> dict[str, Any]:
        return positional_params(self.merged(params, fit.params), fit.table.target, fit.columns)

    def variants(self, params: Params, rows: int) -> list[dict[str, Any]]:
        return []

    def fixed_size(self, size: int) -> dict[str, Any]:
        return {"num_iterations": size, "early_stopping_round": None}

    def class_weights(self, params: Params, training: Table) -> Array | None:
        return class_weights(params, training)

    def check_columns(self, params: Params, table: Table, key: str) -> None:
        check_constraints(params, table, key)

    def check_target(self, params: Params, target: Response | None, key: str) -> None:
        import lightgbm

        if "scale_pos_weight" in params and target and target.task != "binary":
            raise InputError(f"{key}.scale_pos_weight needs a target of two classes. Remove it.")
        for name, least in (("num_iterations", 1), ("early_stopping_round", 0)):
            count = params.get(name, least)
            if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < least:
                raise InputError(f"{key}.{name} must be a whole number, at least {least}; got {count!r}.")
        toy = lightgbm.Dataset(np.arange(50.0)[:, None], np.arange(50.0))
        trial = {"num_iterations": 1, "early_stopping_round": 0, "monotone_constraints": None}
        try:
            lightgbm.train({**params, **trial, **_FIXED}, toy)
        except lightgbm.basic.LightGBMError as error:
            raise InputError(
                f"LightGBM refuses the {key} settings: {_cause(error)}. Change that one."
            ) from None

    def train(self, fit: "Fit", rows: TrainingSet, threads: int, deadline: float | None) -> "Trees":
        import lightgbm

        params = {**fit.params, **_loss(rows), **_FIXED, "num_threads": threads, "seed": fit.seed % 2**31}
        centre, scale = rows.scaling()

        def labelled(table: Table, design: Design, reference: Any = None) -> Any:
            labels = (rows.labels(table) - centre) / scale
            return lightgbm.Dataset(
                design.values, labels, reference, rows.weights(table), categorical_feature=design.categorical
            )

        def stop_when_time_ends(state: object) -> None:
            if deadline is not None and time.monotonic() > deadline:
                raise OutOfTime

        training, watched = labelled(rows.table, rows.design), []
        if rows.validation is None:
            params.pop("early_stopping_round", None)
        else:
            watched = [labelled(rows.validation, design_of(rows.validation), training)]
        try:
            booster = lightgbm.train(
                params,
                training,
                valid_sets=watched,
                callbacks=[stop_when_time_ends],
                keep_training_booster=True,
            )
        except lightgbm.basic.LightGBMError as error:
            raise FitError(_cause(error)) from None
        return Trees(booster.free_dataset(), rows.objective, float(centre), scale, threads)

    def restored(self, file: bytes, state: Json, objective: Objective, threads: int) -> "Trees":
        _main_names()
        import lightgbm

        return Trees(lightgbm.Booster(model_str=file.decode()), objective, threads=threads, **state)


@dataclass(frozen=True)
class Trees:
    booster: Any
    objective: Objective
    # A regression learnt (label - centre) / scale.
    centre: float
    scale: float
    threads: int

    @property
    def size(self) -> int:
        return max(1, self.booster.current_iteration())

    @property
    def best_size(self) -> int:
        return self.booster.best_iteration if self.booster.best_iteration > 0 else self.size

    def predict(self, design: Design, sizes: Sequence[int]) -> Iterator[Array]:
        is_classes = isinstance(self.objective, LogLoss)
        for trees in sizes:
            found = self.booster.predict(
                design.values, num_iteration=trees, raw_score=not is_classes, num_threads=self.threads
            )
            if not is_classes:
                yield self.objective.predictions(found, self.centre, self.scale)
            else:
                yield found if found.ndim > 1 else np.column_stack([1 - found, found])

    def importance(self, question: str) -> Array:
        gain = self.booster.feature_importance("gain")
        return 100 * gain / (gain.sum() or 1)

    def saved(self) -> tuple[bytes, Json]:
        text = self.booster.model_to_string(num_iteration=-1)
        return text.encode(), {"centre": self.centre, "scale": self.scale}

    def without_rows(self) -> "Trees":
        return self


def _loss(rows: TrainingSet) -> dict[str, Any]:
    objective = rows.objective
    if rows.classes is not None:
        is_binary = len(rows.classes) == 2
        return (
            {"objective": "binary"}
            if is_binary
            else {"objective": "multiclass", "num_class": len(rows.classes)}
        )
    if isinstance(objective, Quantile):
        return {"objective": "quantile", "alpha": objective.level}
    if isinstance(objective, Tweedie) and 1 < objective.power < 2:
        return {"objective": "tweedie", "tweedie_variance_power": objective.power}
    if isinstance(objective, Tweedie):
        return {"objective": "poisson" if objective.power == 1 else "gamma"}
    return {"objective": "regression"}


@cache
def _main_names() -> dict[str, str]:
    """For each of LightGBM's parameters and aliases. It would pass over a misspelt one."""
    if find_spec("lightgbm") is None:
        raise InputError('scorer=lightgbm needs LightGBM. Install the extra: pip install "cbsel[lightgbm]".')
    from lightgbm.basic import _ConfigAliases

    return {
        alias: name for name, aliases in _ConfigAliases._get_all_param_aliases().items() for alias in aliases
    }


@cache
def _library() -> str:
    return f"lightgbm {version('lightgbm')}"


def _cause(error: Exception) -> str:
    return re.sub(r" at \S+\.cpp, line \d+ ?", "", str(error).strip()).rstrip(".")
