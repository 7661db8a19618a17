"""CatBoost parameters: the defaults, and the one spelling of each that fits are keyed by."""

from collections.abc import Mapping, Sequence
from typing import Any

from cbsel.core.digests import digest
from cbsel.core.dtypes import label_text
from cbsel.core.errors import InputError
from cbsel.core.wording import suggestion
from cbsel.response.base import Response
from cbsel.table.table import Table

_LEAN_STATISTICS = {
    "max_ctr_complexity": 1,
    "simple_ctr": "Borders:Prior=0.5",
    "combinations_ctr": "Borders:Prior=0.5",
}
# CatBoost's own three priors and its counts of levels, for pairs of categories too. They take about three times
# as long, and gain little unless some category has many levels.
_THREE_PRIORS = "Borders:Prior=0/1:Prior=0.5/1:Prior=1/1"
_RICH_STATISTICS = {
    "max_ctr_complexity": 2,
    "simple_ctr": [_THREE_PRIORS, "Counter"],
    "combinations_ctr": [_THREE_PRIORS, "Counter"],
}
# A GPU counts levels under another name.
_RICH_STATISTICS_ON_A_GPU = _RICH_STATISTICS | {
    "simple_ctr": [_THREE_PRIORS, "FeatureFreq"],
    "combinations_ctr": [_THREE_PRIORS, "FeatureFreq"],
}
MANY_LEVELS = 64
# A level's statistic hides how it acts together with other columns, and costs as much again for each further class.
# Splits on single levels do neither.
MANY_ONE_HOT_LEVELS = 32
# CatBoost changes several of these with the tree count or the table size, so they are pinned.
_LEAN: dict[str, Any] = {
    "boosting_type": "Plain",
    "leaf_estimation_iterations": 1,
    # To keep its files small, CatBoost would otherwise mark down every categorical that it has not used yet.
    "model_size_reg": 0,
    **_LEAN_STATISTICS,
    # The engine shuffles the rows itself, which spares CatBoost its extra permutations.
    "has_time": True,
}
# For those that no config sets. They stand apart because VIF, which wants close predictions, has its own.
# Small leaves hand importance to noise, so they are damped hard; column sampling lets twins share it.
UNSET_PARAMS: dict[str, Any] = {"learning_rate": 0.15, "rsm": 0.3, "l2_leaf_reg": 50}
SELECTOR_PARAMS: dict[str, Any] = {
    "iterations": 80,
    "depth": 5,
    **dict.fromkeys(UNSET_PARAMS),
    "border_count": 32,
    "random_strength": 0.25,
    "bootstrap_type": "MVS",
    "subsample": 0.5,
    **_LEAN,
}
SCORER_PARAMS: dict[str, Any] = {
    "iterations": "auto",
    "learning_rate": "auto",
    "early_stopping_rounds": 30,
    "depth": "auto",
    "border_count": "auto",
    "bootstrap_type": "MVS",
    "subsample": "auto",
    # It reaches the score of CatBoost's default with about a third fewer trees.
    "score_function": "L2",
    "l2_leaf_reg": "auto",
    # Sampling columns would weaken the model with all features most, and so flatter every selection.
    # So each split sees them all or, in a very wide table, those of shortlist.py.
    "rsm": "auto",
    **_LEAN,
    **dict.fromkeys(_LEAN_STATISTICS, "auto"),
}

# Much of an interval's width is the luck of training, and these draw nothing at random. Where they lose skill, or the
# table is so long that luck counts for little, the scorer is a deep one.
CALM_PARAMS: dict[str, Any] = {"depth": 4, "l2_leaf_reg": 30, "bootstrap_type": "No", "random_strength": 0}
DEEP_PARAMS: dict[str, Any] = {"l2_leaf_reg": 3}
MOST_CALM_ROWS, FEWEST_CALM_TREES = 20_000, 30
# For the many models of a ladder. Only a strong signal asks for more trees, and there large steps cost little.
QUICK_TREES, QUICKEST_RATE = 80, 0.35
SHORT_TABLE_ROWS = 3000
# So few rows cannot fill deep trees or fine borders, which cost four times as much and score no better.
FEW_ROWS = 250
MANY_CLASSES, THIN_CLASS_ROWS = 10, 100
# The share of a model's own training rows that decides its tree count, where no CV does.
STOPPING_SHARE = 0.2

# These describe the user's target, not a residual or a feature being predicted.
CLASS_WEIGHT_PARAMS = ("class_weights", "auto_class_weights", "scale_pos_weight")
TARGET_PARAMS = (
    *("loss_function", "eval_metric", "custom_loss", "custom_metric", "classes_count", "target_border"),
    *("boost_from_average", "monotone_constraints", *CLASS_WEIGHT_PARAMS),
)

_ALIASES = {
    "n_estimators": "iterations",
    "num_boost_round": "iterations",
    "num_trees": "iterations",
    "max_depth": "depth",
    "eta": "learning_rate",
    "reg_lambda": "l2_leaf_reg",
    "colsample_bylevel": "rsm",
    "max_bin": "border_count",
    "objective": "loss_function",
    "random_state": "random_seed",
    "od_wait": "early_stopping_rounds",
}
# The engine decides threads, logging, files and which model is kept.
_MANAGED = {
    *("thread_count", "verbose", "silent", "logging_level", "verbose_eval", "metric_period"),
    *("allow_writing_files", "train_dir", "use_best_model"),
}
# These point at columns by position, and the columns differ from fit to fit.
_POSITIONAL = {
    *("cat_features", "text_features", "embedding_features", "ignored_features"),
    *("feature_weights", "per_float_feature_quantization", "per_feature_ctr", "class_names"),
    *("first_feature_use_penalties", "per_object_feature_penalties"),
}


def unset_params(columns: int) -> dict[str, Any]:
    """Each split is offered about 3 to 300 columns, but no fewer than 2% of them. Offered none, a tree ends."""
    offered = min(300, max(3, UNSET_PARAMS["rsm"] * columns))
    return UNSET_PARAMS | {"rsm": round(min(1.0, max(0.02, offered / max(1, columns))), 6)}


def has_thin_classes(rows: int, classes: int) -> bool:
    """A leaf holds a value for each class. With few rows to each, deep trees cost much and mostly learn noise."""
    return classes > MANY_CLASSES and rows < THIN_CLASS_ROWS * classes


def sized_params(params: Mapping[str, Any], rows: int, classes: int = 0) -> dict[str, Any]:
    """With a number for each `auto`."""
    growth = max(1, rows / SHORT_TABLE_ROWS)
    sized = {
        # A fold of a few rows is often fitted perfectly, and then never stops early.
        "iterations": min(2000, max(300, rows // 2)),
        "depth": 4 if rows <= FEW_ROWS else 6,
        **DEEP_PARAMS,
        "border_count": 16 if rows <= FEW_ROWS else 32,
        # Only a long table loses nothing to larger steps and smaller draws.
        "learning_rate": round(min(0.2, 0.1 * growth**0.3), 3),
        "subsample": round(max(0.3, 0.8 * growth**-0.4), 3),
    }
    if has_thin_classes(rows, classes):
        sized |= {"depth": 4, "learning_rate": 0.25}
    return dict(params) | {name: value for name, value in sized.items() if params.get(name) == "auto"}


def variants(params: Mapping[str, Any], rows: int) -> list[dict[str, Any]]:
    """The calm one first. There is a choice only if the user has set none of the parameters in which they differ."""
    is_open = all(params.get(name) == SCORER_PARAMS.get(name) for name in (*CALM_PARAMS, "subsample"))
    # A GPU has its own default for the bootstrap, and so always trains the deep one.
    return [CALM_PARAMS, DEEP_PARAMS] if is_open and rows <= MOST_CALM_ROWS else []


def fewest_trees(params: Mapping[str, Any]) -> int:
    """On a weak signal a fold often stops at once, by luck. The calm variant overfits too slowly to gain by that."""
    is_calm = all(params.get(name) == value for name, value in CALM_PARAMS.items())
    is_sized_here = params.get("learning_rate") == params.get("iterations") == "auto"
    return FEWEST_CALM_TREES if is_calm and is_sized_here else 1


def in_fewer_steps(params: Mapping[str, Any], training: Table, trees: int) -> tuple[dict[str, Any], int]:
    """The parameters and the trees that go as far as these many. A user's learning rate stays."""
    if params.get("learning_rate") != "auto" or trees <= QUICK_TREES:
        return {}, trees
    # A model that stopped short of this distance would miss the weak columns, and so flatter a list without them.
    distance = sized_params(params, len(training), len(training.y.classes))["learning_rate"] * trees
    steps = max(QUICK_TREES, round(distance / QUICKEST_RATE))
    return {"learning_rate": round(distance / steps, 3)}, steps


def has_auto_statistics(params: Mapping[str, Any]) -> bool:
    return any(params.get(name) == "auto" for name in _LEAN_STATISTICS)


def with_statistics(params: Mapping[str, Any], most_levels: int) -> dict[str, Any]:
    """With a value for each `auto` among the statistics of categories."""
    statistics = _RICH_STATISTICS if most_levels > MANY_LEVELS else _LEAN_STATISTICS
    if statistics is _RICH_STATISTICS and params.get("task_type") == "GPU":
        statistics = _RICH_STATISTICS_ON_A_GPU
    return dict(params) | {name: value for name, value in statistics.items() if params.get(name) == "auto"}


def merge_params(*layers: Mapping[str, Any] | None) -> dict[str, Any]:
    """Later layers win, and None unsets a parameter."""
    merged: dict[str, Any] = {}
    for layer in filter(None, layers):
        # An alias can only be the user's, so it wins over the default in the same layer.
        for name in sorted(layer, key=lambda name: name in _ALIASES):
            if name in _POSITIONAL:
                raise InputError(
                    f"The CatBoost parameter {name} names columns or classes, which cbsel arranges for each "
                    "fit. Remove it; dataset.categorical and dataset.drop (cat_features in Python) set roles."
                )
            if name not in _MANAGED:
                merged[_ALIASES.get(name, name)] = layer[name]
    try:
        digest(merged)
    except TypeError as error:
        raise InputError(f"CatBoost parameters must be plain values: {error}.") from None
    if merged.get("bagging_temperature") is not None and merged.get("bootstrap_type") == "MVS":
        merged["bootstrap_type"] = "Bayesian"
    if merged.get("boosting_type") == "Ordered" and merged.get("score_function") == "L2":
        del merged["score_function"]
    if merged.get("task_type") == "GPU":
        # A GPU samples columns only for pairwise losses, and has no MVS for several classes.
        merged.pop("rsm", None)
        if merged.get("bootstrap_type") == "MVS":
            merged["bootstrap_type"] = "Bernoulli"
    if merged.get("bootstrap_type") in ("No", "Bayesian"):
        # These take no share of rows, and the default's would be refused.
        merged.pop("subsample", None)
    return {name: value for name, value in merged.items() if value is not None}


def without_target_params(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if name not in TARGET_PARAMS}


def positional_params(
    params: Mapping[str, Any], target: Response | None, names: Sequence[str]
) -> dict[str, Any]:
    """Users name classes and columns; CatBoost gets a value for each class code and each of `names`."""
    if target is None or target.derived:
        return without_target_params(params)
    settled = dict(params)
    constraints = settled.pop("monotone_constraints", {})
    if any(directions := [constraints.get(name, 0) for name in names]):
        settled["monotone_constraints"] = directions
    if "class_weights" in settled:
        settled["class_weights"] = weights_by_code(settled["class_weights"], target)
    return settled


def check_constraints(params: Mapping[str, Any], table: Table, key: str) -> None:
    constraints = params.get("monotone_constraints", {})
    if not isinstance(constraints, Mapping) or any(way not in (-1, 0, 1) for way in constraints.values()):
        raise InputError(
            f"{key}.monotone_constraints takes column names with 1 (rising) or -1 (falling), as in "
            f"{{income:-1,age:1}}; got {constraints!r}."
        )
    numeric = [name for name, column in table.columns.items() if not column.categorical]
    for name in constraints:
        if name not in numeric:
            raise InputError(
                f"{key}.monotone_constraints names {name!r}, not a numeric feature. {suggestion(name, numeric)}"
            )


def constrains_a_covariate(settled: Mapping[str, Any], width: int) -> bool:
    """The covariates come after the first `width` columns."""
    return any(settled.get("monotone_constraints", [])[width:])


def weights_by_code(given: Any, target: Response) -> list[float]:
    if isinstance(given, Mapping):
        # YAML reads the labels true and false as booleans, whose text has capitals.
        spelt = {label.casefold(): label for label in target.classes} | {
            label: label for label in target.classes
        }
        weights = {}
        for key, weight in given.items():
            label = spelt.get(label_text(key), spelt.get(label_text(key).casefold()))
            if label is None:
                raise InputError(
                    f"class_weights names {key!r}, which is not a class. {suggestion(key, target.classes)}"
                )
            weights[label] = weight
        return [weights.get(label, 1) for label in target.classes]
    if not isinstance(given, list | tuple) or len(given) != len(target.classes):
        raise InputError(
            f"class_weights needs a weight for each of the classes {list(target.classes)}; got {given!r}."
        )
    # A list follows the labels' own order, whichever of them dataset.positive names.
    return list(given[::-1] if target.reversed else given)
