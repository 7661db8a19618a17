"""A study that the first release stored goes on under that release's defaults."""

import warnings
from collections.abc import Mapping
from typing import Any

from cbsel.core.errors import warn
from cbsel.core.settings import settings_of
from cbsel.engine.learners.catboost.params import SCORER_PARAMS
from cbsel.job.config.parsing import RunConfig, parse_config, with_each_group

# Settings that the first release had, with other defaults. Those that it lacked say what they were `formerly`.
FIRST_DEFAULTS = {"BorutaCatBoost.sample_fraction": 0.6, "EvaluationOptions.folds": 5}
FIRST_SCORER = {"iterations": 2000, "learning_rate": 0.1, "early_stopping_rounds": 50, "border_count": 128}
FIRST_SCORER |= dict.fromkeys(["bootstrap_type", "subsample", "score_function"])  # type: ignore[arg-type]
FIRST_METRICS = ("roc_auc", "log_loss", "rmse")


def as_its_study_began(values: Mapping[str, Any], config: RunConfig) -> RunConfig:
    """`config`, parsed from `values`, unless the same command once stored a study that is still there."""
    if not config.tune.storage or config.tune.method == "none":
        return config
    from cbsel.tuning.storage import holds_study, settings_digest

    with warnings.catch_warnings(action="ignore"):
        first = parse_config(_with_first_defaults({**values, "selector": config.values["selector"]}))
    options = first.evaluation
    seed = first.seed if options.seed is None else options.seed
    digests = [
        settings_digest(
            first.selector,
            first.tune,
            [first.catboost, first.seed],
            [first.scorer, seed, metric, options.folds],
        )
        for metric in ([options.metric] if options.metric else FIRST_METRICS)
    ]
    if first.values == config.values or not holds_study(first.tune, first.selector, digests):
        return config
    warn(
        "The study in tune.storage began under the first release's defaults, so this run keeps them. For "
        "today's, set another tune.study_name."
    )
    return first


def _with_first_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    def first(given: Mapping[str, Any], kind: type) -> dict[str, Any]:
        unset = [s for s in settings_of(kind).values() if given.get(s.name, s.default) == s.default]
        former = {s.name: FIRST_DEFAULTS.get(f"{kind.__name__}.{s.name}", s.formerly) for s in unset}
        return dict(given) | {name: value for name, value in former.items() if value is not None}

    scorer = values.get("scorer", SCORER_PARAMS)
    former = {name: value for name, value in FIRST_SCORER.items() if scorer.get(name) == SCORER_PARAMS[name]}
    return with_each_group(values, first) | {"scorer": scorer | former}
