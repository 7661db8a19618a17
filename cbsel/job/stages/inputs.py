"""The stages that read: a job's table, any second one, and the rows that the selection may see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from cbsel.core.digests import digest
from cbsel.core.findings import SETTING, warn
from cbsel.core.roles import ROLES
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.new_rows import NewRows
from cbsel.datasets.opening import Opened, open_table
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.second_table import SecondTable
from cbsel.job.config.parsing import RunConfig
from cbsel.job.job import Job
from cbsel.job.stages.gap import with_gap
from cbsel.job.stages.working_rows import working_rows
from cbsel.judging.partition import Partition, Unseen, partition_rows
from cbsel.leaks.sign import Sign
from cbsel.records.data import DatasetSummary, SecondSummary
from cbsel.response.choice import implied_task


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    summary: DatasetSummary
    rows: Partition
    second: SecondTable | None = None
    # The second table, if it can give the verdict.
    unseen: Unseen | None = None
    signs: Sequence[Sign] = ()
    # For each date that predicts the target and may be the rows' own clock: the parts that are withheld.
    trends: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Whether nearly all the rows helped to choose the list that is in use.
    has_no_new_rows: bool = False
    # The count of those that are partitioned, unless they are all.
    working_rows: int | None = None

    @property
    def suspects(self) -> list[str]:
        """Those that the models still use."""
        return [sign.feature for sign in self.signs if sign.feature not in self.dataset.excluded]


def first_table(job: Job, config: RunConfig) -> Opened:
    options = config.dataset
    task: Any = implied_task(options.task, config.catboost, config.scorer.params)
    needs_target = config.selector.needs_target() or config.tune.method != "none" or bool(config.analyses)
    return open_table(options if options.event else replace(options, task=task), job.frame, needs_target)


def later_table(job: Job, options: DatasetOptions) -> NewRows | None:
    """One that is given by itself, and not cut from the first."""
    keys = options.test or {}
    # A second query needs no second database.
    address = options.test_path or (options.path if keys.get("query") else None)
    source = address if job.later is None else job.later
    return None if source is None else NewRows(source, keys, job.key_prefix)


def as_inputs(dataset: Dataset, job: Job, config: RunConfig) -> Inputs:
    table = replace(dataset.table, split=config.evaluation.split)
    is_a_frame = job.frame is not None and dataset.options.name == "file"
    summary = summary_of(dataset, "DataFrame" if is_a_frame else dataset.options.title)
    return Inputs(replace(dataset, table=table), summary, Partition(table, table))


def with_second_table(inputs: Inputs, second: SecondTable, config: RunConfig, steered: bool) -> Inputs:
    """`steered` says that the list was, or will be, chosen with that table in view."""
    first, table = inputs.dataset, second.table
    shared = replace(first.table.with_features(table.features), second=table if steered else None)
    lacking = dict.fromkeys(second.lacking, f"Not usable in {second.name}.")
    unseen = unseen_in(second, steered)
    if unseen and (method := config.evaluation.method) in ("nested", "cv"):
        warn(SETTING, f"evaluation={method} has no effect, as the verdict comes from the second table.")
    return Inputs(
        replace(first, table=shared, excluded=first.excluded | lacking),
        msgspec.structs.replace(inputs.summary, second=second_summary(second, steered)),
        Partition(shared, shared),
        second,
        unseen,
    )


def second_summary(second: SecondTable, steered: bool) -> SecondSummary:
    return SecondSummary(
        name=second.name,
        rows=len(second.table),
        shared_rows=second.shared_rows,
        shared_groups=second.shared_groups,
        digest=digest(second.table.digest, second.table.features),
        feature_digest=second.feature_digest,
        steered=steered,
    )


def unseen_in(second: SecondTable, steered: bool) -> Unseen | None:
    if second.table.target is None:
        return None
    return Unseen(second.name, second.table, _caveat(second, steered), len(second.lacking))


def split(inputs: Inputs, config: RunConfig, look: int = 0) -> Inputs:
    dataset = with_gap(inputs.dataset, inputs.second, config.evaluation.gap)
    table = working_rows(dataset.table, config, look)
    rows = partition_rows(table, config.scorer_seed, config.evaluation, inputs.unseen)
    return replace(
        inputs, dataset=dataset, rows=rows, working_rows=len(table) if table is not dataset.table else None
    )


def summary_of(dataset: Dataset, name: str) -> DatasetSummary:
    table, schema, options = dataset.table, dataset.schema, dataset.options
    features = table.in_file_order(table.as_given().features)
    categorical = [name for name in features if table.is_categorical(name)]
    return DatasetSummary(
        name=name,
        rows=len(table),
        target=options.target,
        task=table.target.task if table.target else None,
        objective=options.objective,
        classes=list(table.target.classes) if table.target else [],
        categorical=categorical,
        numeric=[name for name in features if not table.is_categorical(name)],
        dates=[name for name in schema.dates if name not in (*features, *table.covariates)],
        text=schema.texts,
        covariates=list(table.covariates),
        **{role.name: getattr(options, role.name) for role in ROLES},
        digest=dataset.digest,
        level_digests={
            name: digest([level.casefold() for level in schema.levels(name)])[:8] for name in categorical
        },
    )


def _caveat(second: SecondTable, steered: bool) -> str:
    if steered:
        return f"Optimistic: {second.name} also steered the selection. Check the list on another table."
    if second.is_earlier:
        return f"Optimistic: the models learnt from rows that came after those of {second.name}."
    return ""
