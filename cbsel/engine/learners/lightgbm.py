"""LightGBM as a scorer, with as many trees as unseen rows ask for. Each setting means what it means there."""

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
from cbsel.engine.learners.catboost.params import check_constraints, constrains_a_covariate, positional_params
from cbsel.response.base import Response
from cbsel.response.objectives import AbsoluteError, LogLoss, Objective, Quantile, Tweedie
from cbsel.table.table import Table

if TYPE_CHECKING:
    from cbsel.engine.fit import Fit

DEFAULTS = {"num_iterations": 1000, "early_stopping_round": 30}
# Its own value of each, and the rows that a unit of it takes. On fewer rows, that value would leave no split.
_SIZED = {"min_data_in_leaf": (20, 20), "min_data_per_group": (100, 20), "cat_smooth": (10, 100)}
# Large trees overfit so soon that they are stopped before a strong risk is reached.
_SIZED_FOR_SURVIVAL = {"num_leaves": (31, 500)}
LEAST_SIZED = 3
# LightGBM sends a new level wherever it sends a negative code. So being missing is the level 0, and the others follow.
FIRST_CODE = 1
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
    "alpha": "dataset.quantile",
    "tweedie_variance_power": "dataset.tweedie_power",
    "weight_column": "dataset.weight",
    "label_column": "dataset.target",
    "ignore_column": "dataset.drop",
}
# These point at columns by their position, which differs from fit to fit, or serve only LightGBM's own command.
_WITHOUT_A_PLACE = re.compile(
    r"interaction_constraints|feature_contri|max_bin_by_feature|cegb_penalty_feature_.*|forced.*_filename|group_column"
    r"|task|data|valid|config|(input|output)_.*|.*predict.*|pred_.*|force_(col|row)_wise|deterministic"
)


@dataclass(frozen=True)
class LightGBMLearner:
    name = "lightgbm"
    defaults = DEFAULTS
    fits_cox = False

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
                if _WITHOUT_A_PLACE.fullmatch(main_names[key]):
                    raise InputError(f"LightGBM's {key} cannot hold in cbsel's fits. Remove scorer.{key}.")
                merged[main_names[key]] = layer[key]
        return {key: value for key, value in merged.items() if value is not None}

    def settled(self, params: Params, fit: "Fit") -> dict[str, Any]:
        return positional_params(
            self.merged(_sized_for(fit), params, fit.params), fit.table.target, fit.columns
        )

    def variants(self, params: Params, rows: int) -> list[dict[str, Any]]:
        return []

    def fixed_size(self, size: int) -> dict[str, Any]:
        return {"num_iterations": size, "early_stopping_round": None}

    def weighs_classes(self, params: Params) -> bool:
        return any(
            name in params for name in ("scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction")
        )

    def takes_a_start(self, fit: "Fit") -> bool:
        # A forest takes no start, and a raw score is the log odds only under the usual sigmoid.
        is_plain = fit.params.get("boosting") not in ("rf", "random_forest") and "sigmoid" not in fit.params
        return is_plain and not constrains_a_covariate(fit.params, fit.width)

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
        classes = len(target.classes) if target else 0
        labels = np.arange(50.0) % classes if classes else np.arange(1.0, 51)
        trial: dict[str, Any] = {"num_iterations": 1, "early_stopping_round": 0}
        trial["monotone_constraints"] = [1] if params.get("monotone_constraints") else None
        loss = _loss(target.objective if target else Objective(), classes)
        try:
            lightgbm.train({**params, **trial, **loss, **_FIXED}, lightgbm.Dataset(labels[:, None], labels))
        except lightgbm.basic.LightGBMError as error:
            raise InputError(
                f"LightGBM refuses the {key} settings: {_cause(error)}. Change that one."
            ) from None

    def train(self, fit: "Fit", rows: TrainingSet, threads: int, deadline: float | None) -> "Trees":
        import lightgbm

        loss = _loss(rows.objective, 0 if rows.classes is None else len(rows.classes))
        params = {**fit.params, **loss, **_FIXED, "num_threads": threads, "seed": fit.seed % 2**31}

        def labelled(table: Table, design: Design, reference: Any = None) -> Any:
            weights = rows.weights(table)
            if reference is not None and "scale_pos_weight" in params:
                # LightGBM's metric ignores that weight, and would stop at the first tree.
                weights = weights * np.where(rows.labels(table), params["scale_pos_weight"], 1)
            return lightgbm.Dataset(
                _with_first_code(design, FIRST_CODE),
                rows.labels(table),
                reference,
                weights,
                init_score=rows.class_scores(table),
                categorical_feature=design.categorical,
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
        return Trees(booster.free_dataset(), rows.objective, threads, FIRST_CODE)

    def restored(self, file: bytes, state: Json, objective: Objective, threads: int) -> "Trees":
        _main_names()
        import lightgbm

        return Trees(lightgbm.Booster(model_str=file.decode()), objective, threads=threads, **state)


@dataclass(frozen=True)
class Trees:
    booster: Any
    objective: Objective
    threads: int
    first_code: int = 0
    # Of a saved regression that learnt (label - centre) / scale.
    centre: float = 0.0
    scale: float = 1.0

    @property
    def size(self) -> int:
        return max(1, self.booster.current_iteration())

    @property
    def best_size(self) -> int:
        return self.booster.best_iteration if self.booster.best_iteration > 0 else self.size

    def predict(self, design: Design, sizes: Sequence[int]) -> Iterator[Array]:
        values = _with_first_code(design, self.first_code)
        for trees in sizes:
            found = self.booster.predict(values, num_iteration=trees, num_threads=self.threads)
            if not isinstance(self.objective, LogLoss):
                yield self.objective.backward(found * self.scale + self.centre)
            else:
                yield found if found.ndim > 1 else np.column_stack([1 - found, found])

    def importance(self, question: str) -> Array:
        gain = self.booster.feature_importance("gain")
        return 100 * gain / (gain.sum() or 1)

    def saved(self) -> tuple[bytes, Json]:
        text = self.booster.model_to_string(num_iteration=-1)
        return text.encode(), {"first_code": self.first_code}

    def without_rows(self) -> "Trees":
        return self


def _sized_for(fit: "Fit") -> dict[str, int]:
    rows = len(fit.fold.train if fit.fold else fit.table)
    sized = _SIZED | (_SIZED_FOR_SURVIVAL if fit.table.y.task == "survival" else {})
    return {name: min(own, max(LEAST_SIZED, rows // unit)) for name, (own, unit) in sized.items()}


def _with_first_code(design: Design, first: int) -> Array:
    return (
        design.values + (first * design.is_categorical).astype(np.float32)
        if design.categorical
        else design.values
    )


def _loss(objective: Objective, classes: int) -> dict[str, Any]:
    if classes:
        return {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}
    if isinstance(objective, AbsoluteError):
        return {"objective": "regression_l1"}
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
