"""The stage that reads and splits: a job's table, any second one, and the rows that the selection may see."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cbsel.core.errors import InputError
from cbsel.core.findings import SETTING, warn
from cbsel.core.result import SelectionResult
from cbsel.core.wording import listing
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.names import as_list
from cbsel.datasets.new_rows import NewRows
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.levels import NO_SHARED_LEVEL
from cbsel.datasets.screening.codes import codes_among
from cbsel.datasets.screening.leaks.sign import Sign
from cbsel.datasets.screening.sentinels import refuse_sentinel_in_target
from cbsel.datasets.second_table import SecondTable, read_second_table
from cbsel.job.auditing import audit_engine, leaks_in, with_entities_as_groups, without, without_features
from cbsel.job.config.parsing import RunConfig
from cbsel.job.job import Job
from cbsel.judging.partition import Partition, Unseen, partition_rows
from cbsel.metrics.objectives import implied_task


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    # The `dataset` object of result.json.
    summary: dict[str, Any]
    rows: Partition
    second: SecondTable | None = None
    # The second table, if it can give the verdict.
    unseen: Unseen | None = None
    signs: Sequence[Sign] = ()
    seconds: float = 0.0

    @property
    def suspects(self) -> list[str]:
        """Those that the models still use."""
        used = self.dataset.table.sources_of(self.dataset.table.features)
        return [sign.feature for sign in self.signs if sign.feature in used]

    def require_shared_levels(self, selection: SelectionResult) -> None:
        """A verdict on a kept column that the second table spells in another way would blame the selection."""
        if not (self.second and self.unseen):
            return
        for finding in self.second.findings:
            if finding.kind == NO_SHARED_LEVEL and set(finding.features) <= set(selection.selected_features):
                raise InputError(f"{finding.text} If not, list the column in dataset.drop.")


def read_inputs(job: Job, config: RunConfig) -> Inputs:
    started = time.monotonic()
    inputs = _read_and_split(job, config, config.dataset)
    options = inputs.dataset.options
    vouched_for = (*options.keep, *options.trusted)
    if others := [
        name
        for name in job.other_targets
        if name in inputs.dataset.table.features and name not in vouched_for
    ]:
        warn(
            "other_targets",
            f"Dropped {listing(others)}, which the sweep also has as a target.",
            features=others,
        )
        # The saved config says so too, so that the job replays by itself.
        config.values["dataset"]["drop"] += others
        inputs = _read_and_split(job, config, replace(options, drop=[*options.drop, *others]))
        options = inputs.dataset.options
    # A check reads each column as its run did.
    if not job.check and (codes := codes_among(inputs.rows.seen, spared=options.numeric)):
        warn(
            "codes",
            f"The whole numbers in {listing(codes)} say more about the target as labels than as amounts, so "
            "they are read as categories.",
            "List any that is an amount in dataset.numeric.",
            features=codes,
        )
        inputs = _read_and_split(job, config, replace(options, categorical=[*options.categorical, *codes]))
    return replace(_audited(inputs, job, config), seconds=time.monotonic() - started)


def _audited(inputs: Inputs, job: Job, config: RunConfig) -> Inputs:
    signs, reasons = leaks_in(
        inputs.dataset, inputs.rows.seen, audit_engine(config), _spared(job, inputs.dataset)
    )
    dataset = without(inputs.dataset, reasons)
    rows = replace(
        inputs.rows,
        table=without_features(inputs.rows.table, reasons),
        seen=without_features(inputs.rows.seen, reasons),
    )
    # The digest stays that of the table as it was read.
    kinds = {
        kind: [name for name in inputs.summary[kind] if name not in reasons]
        for kind in ("numeric", "categorical", "dates", "text")
    }
    return replace(inputs, dataset=dataset, rows=rows, signs=signs, summary=inputs.summary | kinds)


def _spared(job: Job, dataset: Dataset) -> set[str]:
    """The columns that were asked for by name, and so are never excluded."""
    listed = job.values["selector"].get("features") if job.values["selector"].get("name") == "fixed" else None
    frozen = dataset.table.sources_of(job.check.features if job.check else ())
    return {*dataset.options.keep, *as_list(listed), *frozen}


def _read_and_split(job: Job, config: RunConfig, options: DatasetOptions) -> Inputs:
    has_own_second = job.later is not None or options.test_path is not None
    if has_own_second and options.test_from is not None and not job.check:
        raise InputError("dataset.test_from and dataset.test_path each give a second table. Remove one.")
    dataset = _first_table(job, config, options)
    inputs = Inputs(dataset, dataset.summary(), Partition(dataset.table, dataset.table))
    if job.frame is not None and options.name == "file":
        inputs.summary["name"] = "DataFrame"
    if job.check:
        job.check.verify(dataset.table, inputs.summary["digest"])
    else:
        refuse_sentinel_in_target(dataset.table, dataset.options)

    keys = options.test or {}
    if has_own_second:
        source = Path(str(options.test_path)) if job.later is None else job.later
        inputs = _with_second_table(inputs, NewRows(source, keys, job.key_prefix), job, config)
    elif dataset.later:
        title = f"{inputs.summary['name']} from {options.test_from}"
        inputs = _with_second_table(inputs, NewRows(dataset.later, keys, title=title), job, config)
    elif keys:
        warn(SETTING, "dataset.test has no effect without dataset.test_path.")

    dataset, second = with_entities_as_groups(
        inputs.dataset, inputs.second, audit_engine(config), _spared(job, dataset)
    )
    unseen = replace(inputs.unseen, table=second.table) if inputs.unseen and second else None
    inputs = replace(inputs, dataset=dataset, second=second, unseen=unseen)

    table = dataset.table
    # A check judges only on the later table.
    if job.check and inputs.unseen is None:
        return replace(inputs, rows=Partition(table, table))
    return replace(inputs, rows=partition_rows(table, config.scorer_seed, config.evaluation, inputs.unseen))


def _first_table(job: Job, config: RunConfig, options: DatasetOptions) -> Dataset:
    needs_target = config.selector.needs_target() or config.tune.method != "none" or bool(config.analyses)
    task: Any = (
        options.task if options.event else implied_task(options.task, config.catboost, config.scorer.params)
    )
    options = replace(options, task=task)
    dataset = load_dataset(options, frame=job.frame, needs_target=needs_target, earlier=job.schema)
    return replace(dataset, table=replace(dataset.table, split=config.evaluation.split))


def _with_second_table(inputs: Inputs, rows: NewRows, job: Job, config: RunConfig) -> Inputs:
    first, check = inputs.dataset, job.check
    second = read_second_table(first, rows, needed=check.features if check else None)
    summary = second.summary()

    steers = any(getattr(part, "reads_second_table", False) for part in config.selector.walk())
    steered_the_list = check is not None and check.steering_digest == summary["feature_digest"]
    summary["steered"] = steers or steered_the_list
    table = replace(first.table.with_features(second.table.features), second=second.table if steers else None)
    lacking = dict.fromkeys(second.lacking, f"Not usable in {second.name}.")
    dataset = replace(first, table=table, excluded=first.excluded | lacking)

    method = config.evaluation.method
    unseen = None
    if second.table.target:
        unseen = Unseen(second.name, second.table, _caveat(second, summary["steered"]), len(second.lacking))
        if method in ("nested", "cv"):
            warn(SETTING, f"evaluation={method} has no effect, as the verdict comes from the second table.")
    elif config.dataset.target and not check and method != "none" and not second.shared_rows:
        evidence = (
            f"{second.name} has no values of {config.dataset.target!r}, so it gives the drift and no verdict."
        )
        warn("no_target", evidence)
    return Inputs(dataset, inputs.summary | {"second": summary}, inputs.rows, second, unseen)


def _caveat(second: SecondTable, steered: bool) -> str:
    if steered:
        return f"Optimistic: {second.name} also steered the selection. Check the list on another table."
    if second.is_earlier:
        return f"Optimistic: the models learnt from rows that came after those of {second.name}."
    return ""
