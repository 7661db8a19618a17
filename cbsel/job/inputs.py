"""The stage that reads: a job's table, and any second one."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cbsel.core.errors import InputError
from cbsel.core.findings import SETTING, warn
from cbsel.core.result import SelectionResult
from cbsel.core.wording import counted
from cbsel.datasets.loading import Dataset, load_dataset
from cbsel.datasets.new_rows import NewRows
from cbsel.datasets.schema.levels import NO_SHARED_LEVEL
from cbsel.datasets.second_table import SecondTable, read_second_table
from cbsel.job.config.parsing import RunConfig
from cbsel.job.job import Job
from cbsel.judging.partition import Unseen
from cbsel.metrics.objectives import implied_task


@dataclass(frozen=True)
class Inputs:
    dataset: Dataset
    # The `dataset` object of result.json.
    summary: dict[str, Any]
    second: SecondTable | None = None
    # The second table, if it can give the verdict.
    unseen: Unseen | None = None
    seconds: float = 0.0

    def require_shared_levels(self, selection: SelectionResult) -> None:
        """A verdict on a kept column that the second table spells in another way would blame the selection."""
        if not (self.second and self.unseen):
            return
        for finding in self.second.findings:
            if finding.kind == NO_SHARED_LEVEL and set(finding.features) <= set(selection.selected_features):
                raise InputError(f"{finding.text} If not, list the column in dataset.drop.")


def read_inputs(job: Job, config: RunConfig) -> Inputs:
    started = time.monotonic()
    dataset = _first_table(job, config)
    inputs = Inputs(dataset, dataset.summary())
    if job.frame is not None:
        inputs.summary["name"] = "DataFrame"
    if job.check:
        job.check.verify(dataset.table, inputs.summary["digest"])
    if job.later is not None or config.dataset.test_path:
        inputs = _with_second_table(inputs, job, config)
    elif config.dataset.test:
        warn(SETTING, "dataset.test has no effect without dataset.test_path.")
    return replace(inputs, seconds=time.monotonic() - started)


def _first_table(job: Job, config: RunConfig) -> Dataset:
    needs_target = config.selector.needs_target() or config.tune.method != "none" or bool(config.analyses)
    task: Any = implied_task(config.dataset.task, config.catboost, config.scorer)
    earlier = None if job.schema is None or job.schema.is_outline else job.schema
    options = replace(config.dataset, task=task)
    dataset = load_dataset(options, frame=job.frame, needs_target=needs_target, earlier=earlier)
    return replace(dataset, table=replace(dataset.table, split=config.evaluation.split))


def _with_second_table(inputs: Inputs, job: Job, config: RunConfig) -> Inputs:
    first, check = inputs.dataset, job.check
    source = Path(str(config.dataset.test_path)) if job.later is None else job.later
    rows = NewRows(source, config.dataset.test or {}, job.key_prefix)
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
            warn(SETTING, f"evaluation={method} has no effect, as the verdict comes from dataset.test_path.")
    elif config.dataset.target and not check and method != "none":
        evidence = (
            f"{second.name} has no values of {config.dataset.target!r}, so it gives the drift and no verdict."
        )
        warn("no_target", evidence)
    return Inputs(dataset, inputs.summary | {"second": summary}, second, unseen)


def _caveat(second: SecondTable, steered: bool) -> str:
    if steered:
        return f"Optimistic: {second.name} also steered the selection. Check the list on another table."
    if second.shared_rows:
        return f"Optimistic: the selection saw {counted(second.shared_rows, 'row')} of {second.name}."
    if second.is_earlier:
        return f"Optimistic: the models learnt from rows that came after those of {second.name}."
    return ""
