"""Wrong results of earlier releases, so that `replay` can say which correction explains a difference."""

from collections.abc import Callable, Mapping
from typing import Any

Config = Mapping[str, Any]
_OF_THE_TARGET = {
    "loss_function",
    "objective",
    "eval_metric",
    "class_weights",
    "auto_class_weights",
    "scale_pos_weight",
}


def _uses(config: Config, selector: str) -> bool:
    return config["selector"]["name"] == selector or selector in config["selector"]


# Only ever added to: a run records how many there were when it was made.
CORRECTIONS: list[tuple[Callable[[Config], object], str]] = [
    (
        lambda config: config["evaluation"]["method"] != "none" or config["tune"]["method"] != "none",
        "CV scores were too good, as each fold's own rows stopped its trees. Now the other folds choose its "
        "tree count, which can also change the set that tuning picks.",
    ),
    (
        lambda config: config["dataset"]["time"],
        "Shuffles and samples of rows lost what a date shares and how a series drifts, so unrelated series "
        "were selected. Now they keep both.",
    ),
    (
        lambda config: config["dataset"]["group"] and _uses(config, "boruta"),
        "Boruta had too few shadows for a column that follows the groups, and kept such noise.",
    ),
    (
        lambda config: _uses(config, "null_importance"),
        "Null importance's p-values were too small beside strong features and for rarely set ones.",
    ),
    (
        lambda config: {*config["catboost"], *config["scorer"]} & _OF_THE_TARGET,
        "A named loss could start far from the target or be scored on another scale, and class weights could "
        "go to the wrong labels and leave signal in the residuals.",
    ),
]


def corrections_since(result: Mapping[str, Any], config: Config) -> list[str]:
    """Those made after this run that bear on its config."""
    later = CORRECTIONS[result["provenance"].get("corrections", 0) :]
    return [text for applies, text in later if applies(config)]
