"""From plain values to checked settings, and back to the complete config that a run saves."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cbsel.analyses import ANALYSES, build_analysis
from cbsel.analyses.base import Analysis
from cbsel.analyses.calibration import Calibration
from cbsel.core.addresses import absolute
from cbsel.core.errors import InputError
from cbsel.core.findings import SETTING, warn
from cbsel.core.passwords import safe_url, withhold
from cbsel.core.settings import OBJECT, Setting, check_keys, from_mapping, settings_of
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.stores.databases import sql_of
from cbsel.engine.compute import ComputeOptions
from cbsel.engine.engine import DEFAULT_SEED
from cbsel.engine.learners.catboost.params import SELECTOR_PARAMS, merge_params
from cbsel.job.tracking import TrackingOptions
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.scorer_config import DEFAULT, ScorerConfig
from cbsel.selectors.contract import Method
from cbsel.selectors.parameters import own_settings
from cbsel.selectors.registry import registry
from cbsel.tuning.options import TuneOptions

GROUPS: dict[str, type] = {
    "dataset": DatasetOptions,
    "tune": TuneOptions,
    "evaluation": EvaluationOptions,
    "calibration": Calibration,
    "compute": ComputeOptions,
    "tracking": TrackingOptions,
}


def defaults() -> dict[str, Any]:
    """Every key of a config with its default, but for the selector's and the scorer's."""
    groups = {name: dataclasses.asdict(kind()) for name, kind in GROUPS.items()}
    return {
        "dataset": groups.pop("dataset"),
        "selector": {},
        "correction": {"method": None},
        "catboost": dict(SELECTOR_PARAMS),
        "scorer": {},
        "analysis": [],
        **groups,
        "seed": DEFAULT_SEED,
    }


@dataclass
class RunConfig:
    dataset: DatasetOptions
    selector: Method
    catboost: dict[str, Any]
    scorer: ScorerConfig
    tune: TuneOptions
    evaluation: EvaluationOptions
    analyses: list[Analysis]
    compute: ComputeOptions
    seed: int
    # All of the above as plain values, with every default spelt out and no password.
    values: dict[str, Any]

    @property
    def scorer_seed(self) -> int:
        return self.seed if self.evaluation.seed is None else self.evaluation.seed

    @property
    def needs_scorer(self) -> bool:
        return self.evaluation.method != "none" or self.tune.method != "none" or bool(self.analyses)


def parse_config(
    given: Mapping[str, Any], selector: Method | None = None, estimator: Any = None
) -> RunConfig:
    """A `selector` object, and an `estimator` as the scorer, stand in for those that `given` would name."""
    values = defaults()
    check_keys(given, list(values), "")
    values |= given
    Setting("seed", None, int, at_least=0).check(values["seed"], "seed")
    groups: dict[str, Any] = {
        name: from_mapping(kind, values[name], f"{name}.") for name, kind in GROUPS.items()
    }
    for key in ("path", "test_path"):
        if path := getattr(groups["dataset"], key):
            setattr(groups["dataset"], key, absolute(withhold(path)))
    # The saved config holds the queries themselves, as their files may change.
    dataset = groups["dataset"]
    dataset.query = dataset.query and sql_of(dataset.query)
    if dataset.test and dataset.test.get("query"):
        dataset.test = {**dataset.test, "query": sql_of(dataset.test["query"])}
    values |= {name: dataclasses.asdict(options) for name, options in groups.items()}
    if groups["tune"].storage:
        values["tune"]["storage"] = safe_url(groups["tune"].storage).text
    for name in ("selector", "catboost", "scorer"):
        # Any key may be right here, so only the shape is checked.
        check_keys(values[name], list(values[name] or ()), f"{name}.")
    if isinstance(values["correction"], str):
        values["correction"] = {"method": values["correction"]}
    check_keys(values["correction"], ["method"], "correction.")
    if selector is None:
        values["selector"] = _complete_selector(values["selector"])
        if isinstance(current := values["selector"].get("current"), str):
            values["selector"]["current"] = absolute(current)
        selector = registry().build(values["selector"], values["seed"])
    _warn_of_unused(selector, groups["tune"])
    _set_correction(selector, values["correction"].get("method"), groups["tune"])
    names = values["analysis"] if isinstance(values["analysis"], list) else [values["analysis"]]
    values["analysis"] = [name for name in names if name not in (None, "none")]
    analyses = [build_analysis(name, values.get(str(name), {})) for name in values["analysis"]]
    for name in ANALYSES.keys() & GROUPS.keys() - set(values["analysis"]):
        if groups[name] != GROUPS[name]():
            warn(SETTING, f"The {name} settings have no effect without analysis=[{name}].")
    scorer = ScorerConfig.parse(values["scorer"], estimator)
    values["scorer"] = scorer.values
    if scorer.name != DEFAULT and "interactions" in values["analysis"]:
        raise InputError(
            "analysis=[interactions] reads CatBoost's trees. Leave it out, or use the default scorer."
        )
    return RunConfig(
        groups["dataset"],
        selector,
        merge_params(values["catboost"]),
        scorer,
        groups["tune"],
        groups["evaluation"],
        analyses,
        groups["compute"],
        values["seed"],
        values,
    )


def _complete_selector(settings: Mapping[str, Any]) -> dict[str, Any]:
    if OBJECT in settings:
        raise InputError(
            f"The selector was a Python object that no config describes: {settings[OBJECT]}. "
            "Give that object to cbsel.run."
        )
    return registry().complete(settings)


def _set_correction(selector: Method, method: Any, tune: TuneOptions) -> None:
    if method is None:
        return
    takers = [part for part in selector.walk() if "correction_method" in settings_of(type(part))]
    for part in takers:
        settings_of(type(part))["correction_method"].check(method, f"correction, for {part.name},")
        part.correction_method = method
    if all("correction_method" in part.unused_settings() for part in takers) and (
        not takers or tune.method == "none"
    ):
        warn(
            SETTING,
            f"correction={method} has no effect: {selector.name} uses no p-values with these settings.",
        )


def _warn_of_unused(selector: Method, tune: TuneOptions) -> None:
    if tune.method != "none":
        return
    if changed := [name for name, d in settings_of(TuneOptions).items() if getattr(tune, name) != d.default]:
        if "space" in changed:
            raise InputError("tune.space is set but tune=none. Add tune=grid, tune=tpe or tune=pareto.")
        warn(SETTING, f"tune.{changed[0]} has no effect with tune=none.")
    for part in selector.walk():
        for name, declared in own_settings(type(part)).items():
            if name in part.unused_settings() and getattr(part, name) != declared.default:
                warn(SETTING, f"The {part.name} setting {name} has no effect with its other settings.")
