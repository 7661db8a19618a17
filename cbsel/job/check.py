"""A check, stage by stage: a run's list, frozen, on a later table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from cbsel.core.wording import listing
from cbsel.datasets.loading import dataset_like
from cbsel.datasets.second_table import read_second_table
from cbsel.engine import Engine
from cbsel.engine.compute import warm_up
from cbsel.job.config.parsing import RunConfig, parse_config
from cbsel.job.context import Context
from cbsel.job.job import CheckJob
from cbsel.job.stages.analysis import analyse
from cbsel.job.stages.assessment import Assessment, assess
from cbsel.job.stages.auditing import audited, with_entities_as_groups
from cbsel.job.stages.decay import with_decay
from cbsel.job.stages.inputs import Inputs, as_inputs, first_table, later_table, split, with_second_table
from cbsel.job.stages.resources import Resources, readied, resources_for
from cbsel.job.stages.result import Contents, gather
from cbsel.job.stages.suspects import with_suspects
from cbsel.judging.options import EvaluationOptions
from cbsel.records.result import Result
from cbsel.selectors.base import Selector
from cbsel.table.selection import REJECTED, SELECTED, SelectionResult
from cbsel.table.table import Table


def check_stages(job: CheckJob, context: Context) -> Contents:
    check = job.check
    config = parse_config(job.values, FrozenList(check.features), job.estimator)
    config.scorer = config.scorer.with_params(check.variant)
    warm_up(config.compute)
    with context.timed("reading"):
        inputs = _prepared(job, config)
    with resources_for(config, inputs, context) as resources, context.timed("fitting"):
        resources = readied(resources, config, inputs, context)
        assessment = _judged(inputs, resources, config.evaluation, check.trees)
        analysed = analyse(config, inputs, resources, assessment, check.trees)
    with context.timed("profiling"):
        contents = gather(job, config, inputs, assessment, analysed, resources.engine.counts)
    made = msgspec.structs.replace(check, failures=failures_of(contents.result))
    return replace(contents, result=msgspec.structs.replace(contents.result, check=made))


def _prepared(job: CheckJob, config: RunConfig) -> Inputs:
    """Each column is read as the run read it."""
    check = job.check
    inputs = as_inputs(dataset_like(job.schema, first_table(job, config)), job, config)
    dataset = inputs.dataset
    dataset.require_as_selected_on(check.features, check.digest)
    later = later_table(job, dataset.options)
    assert later is not None
    second = read_second_table(dataset, later, needed=check.features)
    inputs = with_second_table(inputs, second, config, steered=check.steering_digest == second.feature_digest)
    spared = {*dataset.options.keep, *job.schema.only(check.features).columns}
    inputs = with_entities_as_groups(inputs, config, spared)
    # A check judges only on the later table.
    return audited(split(inputs, config) if inputs.unseen else inputs, config, spared)


def _judged(
    inputs: Inputs, resources: Resources, options: EvaluationOptions, trees: int | None
) -> Assessment:
    scorer = resources.scorer if inputs.unseen else None
    assessment = assess(resources.selector, inputs.rows, resources.engine, scorer, options, trees=trees)
    if scorer is None:
        return assessment
    # A check is asked about decay, and so that comes last.
    return assessment.qualified_by(
        [partial(with_suspects, inputs.suspects, scorer), partial(with_decay, scorer)]
    )


class FrozenList(Selector):
    """Selects what an earlier run selected."""

    name: ClassVar[str] = "check"

    def __init__(self, features: Sequence[str]) -> None:
        self.features = features

    def needs_target(self) -> bool:
        return False

    def select(self, table: Table, engine: Engine) -> SelectionResult:
        kept = set(self.features)
        status = [SELECTED if name in kept else REJECTED for name in table.features]
        reason = [
            "On the run's list." if name in kept else "Not on the run's list." for name in table.features
        ]
        return SelectionResult.from_columns(table, {"status": status, "reason": reason})


def failures_of(result: Result) -> list[str]:
    causes = ["the model has decayed"] if result.outcome == "decayed" else []
    if result.drift and result.drift.kept:
        causes.append(f"there is drift in the kept {listing(result.drift.kept)}")
    if result.drift and result.drift.target:
        causes.append("the target has drifted")
    return causes


def config_to_check(
    config: Mapping[str, Any], target: str | None, later: Path | None, keys: Mapping[str, Any]
) -> dict[str, Any]:
    """The same reading and scoring, with nothing that selects. `keys` hold for the later table alone."""
    return dict(config) | {
        "dataset": config["dataset"]
        | {"target": target, "test_path": later and str(later), "test": dict(keys) or None},
        "selector": {"name": FrozenList.name},
        "correction": {"method": None},
        "tune": {},
        "evaluation": config["evaluation"] | {"method": "holdout"},
        "analysis": [],
        "calibration": {},
    }
