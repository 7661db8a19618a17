"""A check, stage by stage: a run's saved model on a later table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar

import msgspec
import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.settings import Setting
from cbsel.core.wording import listing, suggestion
from cbsel.datasets.second_table import SecondTable, read_second_table
from cbsel.engine.compute import workers_and_cache
from cbsel.job.config.parsing import parse_config
from cbsel.job.context import Context
from cbsel.job.job import CheckJob
from cbsel.job.stages.drift import Drifted, beside, drift_in
from cbsel.job.stages.inputs import later_table, second_summary, unseen_in
from cbsel.job.stages.own_table import own_table, with_its_entities
from cbsel.job.stages.profile import split_summary
from cbsel.job.stages.resources import engines_for
from cbsel.job.stages.saved_model import evaluated, in_use
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for
from cbsel.records.contents import Contents
from cbsel.records.data import FileRows
from cbsel.records.result import Check, Result
from cbsel.selectors.contract import Method
from cbsel.table.selection import EXCLUDED, STATUSES, Description

# What the run says of its columns holds for a check too.
CARRIED_TABLES = (
    "profile",
    "target_by_bin",
    "others_by_bin",
    "derived",
    "leaks",
    "protected",
    "protected_stand_ins",
)


class NoSelection(Method):
    """Stands in a check's config where a selector would."""

    name: ClassVar[str] = "check"

    def needs_target(self) -> bool:
        return False


def check_stages(job: CheckJob, context: Context) -> Contents:
    run, check = job.run, job.check
    config = parse_config(job.values, NoSelection(), job.estimator)
    config.scorer = config.scorer.with_params(check.variant)
    with context.timed("reading"):
        first = own_table(job, config)
        rows = later_table(job, first.options)
        assert rows is not None
        second = read_second_table(first, rows, check.features, run.reference.rows if run.reference else None)
    later = with_its_entities(second.table, run).without_columns(first.excluded)
    is_steered = check.steering_digest == second.feature_digest
    with workers_and_cache(config.compute) as (workers, cache), context.timed("fitting"):
        engine = engines_for(config, first.schema, workers, cache, context).judge
        assert engine is not None
        context.before_fitting(config, run.result.dataset, engine.counts)
        labelled = first.table if first.table.target else later
        scorer = evaluation = None
        if labelled.target:
            metric = metric_for(labelled, config.evaluation.metric, "evaluation.metric")
            scorer = Scorer(engine, metric, config.evaluation.fold_count, spares_folds=True)
        used = in_use(run, first, config, scorer)
        if scorer and (unseen := unseen_in(replace(second, table=later), is_steered)):
            evaluation = evaluated(run, used, first.table, unseen, scorer, config.evaluation)
    drifted = _with_the_runs_own(
        drift_in(later, used.features, used.reference, used.model, first.schema), run
    )
    tables = {name: run.tables[name] for name in CARRIED_TABLES if name in run.tables} | drifted.tables
    features = _features(run, second)
    having: dict[str, Any] = {
        f"{status}_features": features.loc[features["status"] == status, "feature"].tolist()
        for status in STATUSES
    }
    result = msgspec.structs.replace(
        _about(second, run.result, is_steered),
        **having,
        evaluation=evaluation,
        drift=drifted.summary,
        tables=list(tables),
        fits=engine.counts.fits,
    )
    made = msgspec.structs.replace(check, failures=failures_of(result, check))
    result = msgspec.structs.replace(result, check=made)
    return Contents(result, config.values, first.schema, features, tables, run.model, used.reference)


def _about(second: SecondTable, run: Result, is_steered: bool) -> Result:
    """The run's result, with this later table and without its selection's own figures."""
    return msgspec.structs.replace(
        run,
        dataset=msgspec.structs.replace(run.dataset, second=second_summary(second, is_steered)),
        selector={"name": NoSelection.name},
        method=Description(),
        splits=[
            *(own for own in run.splits if own.name != "second"),
            split_summary("second", second.table, second.timeline),
        ],
        row_counts=[
            *run.row_counts[:1],
            FileRows(second.name, second.row_counts.total, **asdict(second.row_counts)),
        ],
        open_dates=[],
        changes=None,
        tuning=None,
        analyses={},
        plots=[],
    )


def _features(run: Contents, second: SecondTable) -> pd.DataFrame:
    features = run.features.filter(["feature", "status", "reason", "kind", "stand_in", "stand_in_similarity"])
    is_lacking = features["feature"].isin(second.lacking) & (features["status"] != EXCLUDED)
    features.loc[is_lacking, ["status", "reason"]] = EXCLUDED, f"Not usable in {second.name}."
    return features


def _with_the_runs_own(found: Drifted, run: Contents) -> Drifted:
    drift, has_second = run.result.drift, run.result.dataset.second
    over_time = run.tables.get("drift_over_time" if has_second else "drift")
    if drift is None or over_time is None:
        return found
    return beside(found, drift.kept_over_time if has_second else drift.kept, over_time)


def failures_of(result: Result, check: Check) -> list[str]:
    causes, drift = ["the model has decayed"] if result.outcome == "decayed" else [], result.drift
    if drift is None:
        return causes
    if kept := [name for name in drift.kept if name not in check.ignored]:
        causes.append(f"there is drift in the kept {listing(kept)}")
    if drift.target and result.dataset.target not in check.ignored:
        causes.append("the target has drifted")
    if drift.scores_shifted and check.max_psi is not None and (drift.score_psi or 0) >= check.max_psi:
        causes.append(f"the scores have shifted, with a PSI of {drift.score_psi:.2f}")
    return causes


def on_terms(run: Result, max_psi: float, ignored: Sequence[str]) -> Check:
    Setting("max_psi", None, float, at_least=0).check(max_psi, "The largest PSI")
    known = [
        *run.judged,
        *run.excluded_features,
        *run.dataset.covariates,
        *filter(None, [run.dataset.target]),
    ]
    for name in ignored:
        if name not in known:
            raise InputError(f"The run has no column {name!r} to ignore. {suggestion(name, known)}")
    return msgspec.structs.replace(
        run.frozen_list(), max_psi=float(max_psi), ignored=list(dict.fromkeys(ignored))
    )


def config_to_check(
    config: Mapping[str, Any], target: str | None, later: str | None, keys: Mapping[str, Any]
) -> dict[str, Any]:
    """The same reading and scoring, with nothing that selects. `keys` hold for the later table alone."""
    return dict(config) | {
        "dataset": config["dataset"] | {"target": target, "test_path": later, "test": dict(keys) or None},
        "selector": {"name": NoSelection.name},
        "correction": {"method": None},
        "tune": {},
        "evaluation": config["evaluation"] | {"method": "holdout"},
        "analysis": [],
        "calibration": {},
    }
