"""CatBoost parameters: the defaults, and the one spelling of each that fits are keyed by."""

from collections.abc import Mapping
from typing import Any

from cbsel.core.digests import digest
from cbsel.core.errors import InputError

# CatBoost changes several of these with the tree count or the table size, so they are pinned.
_LEAN: dict[str, Any] = {
    "boosting_type": "Plain",
    "leaf_estimation_iterations": 1,
    "max_ctr_complexity": 1,
    # To keep its files small, CatBoost would otherwise mark down every categorical that it has not used yet.
    "model_size_reg": 0,
    "simple_ctr": "Borders:Prior=0.5",
    "combinations_ctr": "Borders:Prior=0.5",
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
    "iterations": 2000,
    "learning_rate": 0.1,
    "early_stopping_rounds": 50,
    "depth": 6,
    "border_count": 128,
    "l2_leaf_reg": 3,
    "rsm": 1,
    **_LEAN,
}

# These describe the user's target, not a residual or a feature being predicted.
TARGET_PARAMS = ("loss_function", "eval_metric", "class_weights", "auto_class_weights", "scale_pos_weight")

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
    *("cat_features", "text_features", "embedding_features", "ignored_features", "monotone_constraints"),
    *("feature_weights", "per_float_feature_quantization", "per_feature_ctr", "class_names"),
    *("first_feature_use_penalties", "per_object_feature_penalties"),
}


def unset_params(columns: int) -> dict[str, Any]:
    """Each split is offered about 3 to 300 columns, but no fewer than 2% of them. Offered none, a tree ends."""
    offered = min(300, max(3, UNSET_PARAMS["rsm"] * columns))
    return UNSET_PARAMS | {"rsm": round(min(1.0, max(0.02, offered / max(1, columns))), 6)}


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
    if merged.get("task_type") == "GPU":
        # A GPU samples columns only for pairwise losses, and has no MVS for several classes.
        merged.pop("rsm", None)
        if merged.get("bootstrap_type") == "MVS":
            merged["bootstrap_type"] = "Bernoulli"
    if merged.get("bagging_temperature") is not None and merged.get("bootstrap_type") == "MVS":
        merged["bootstrap_type"] = "Bayesian"
    if merged.get("bootstrap_type") in ("No", "Bayesian"):
        # These take no share of rows, and the default's would be refused.
        merged.pop("subsample", None)
    return {name: value for name, value in merged.items() if value is not None}
