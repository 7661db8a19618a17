"""Everything before the first fit: load the table, start the engine, and check what can be checked."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.core.errors import warn
from cbsel.core.wording import counted
from cbsel.datasets.loading import Dataset, load_dataset
from cbsel.engine import Engine
from cbsel.engine.compute import resources, warm_up
from cbsel.job.assessment import Unseen
from cbsel.job.check import Check
from cbsel.job.config.parsing import RunConfig
from cbsel.job.observers import Observer, collected_warnings
from cbsel.job.second_table import SecondTable, read_second_table
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for
from cbsel.metrics.objectives import implied_task
from cbsel.selectors.base import Selector
from cbsel.tuning.options import TuneOptions

# The share of a time budget that goes to fits; the rest is for writing the result.
FITTING_SHARE = 0.95


@dataclass(frozen=True)
class Setup:
    dataset: Dataset
    # The `dataset` object of result.json.
    summary: dict[str, Any]
    engine: Engine
    scorer: Scorer | None
    reading_seconds: float
    selector: Selector
    # The same selector for outer folds, where a search stores no study.
    fold_selector: Selector
    second: SecondTable | None
    # The second table, if it can give the verdict.
    unseen: Unseen | None
    space_warnings: Sequence[str] = ()


@contextmanager
def prepared(
    config: RunConfig,
    observer: Observer,
    frame: pd.DataFrame | None = None,
    journal: Path | list[dict[str, Any]] | None = None,
    check: Check | None = None,
    later: pd.DataFrame | None = None,
) -> Iterator[Setup]:
    """`journal` is the file or the list that receives a study's records. `later` stands for `test_path`."""
    started = time.monotonic()
    warm_up(config.compute)
    dataset = _dataset(config, frame)
    summary = dataset.summary() | ({} if frame is None else {"name": "DataFrame"})
    if check:
        check.verify(dataset.table, summary["digest"])
    second = unseen = None
    if later is not None or config.dataset.test_path:
        source = Path(str(config.dataset.test_path)) if later is None else later
        layout, needed = (check.layout, check.features) if check else ({}, None)
        second = read_second_table(dataset, source, layout, needed)
        steers = any(getattr(part, "reads_second_table", False) for part in config.selector.walk())
        dataset, found = _beside(dataset, second, steers), second.summary()
        steered = steers or bool(check and check.steering_digest == found["feature_digest"])
        summary["second"], unseen = found | {"steered": steered}, _unseen(config, second, steered, check)
    reading_seconds = time.monotonic() - started
    observer.dataset(summary, dataset.excluded)
    for analysis in config.analyses:
        analysis.check(dataset.table)
    budget = config.compute.max_seconds
    deadline = None if budget is None else started + FITTING_SHARE * budget
    with resources(config.compute) as (workers, cache):
        engine = Engine(
            workers, cache, config.catboost, config.seed, progress=observer.progress, deadline=deadline
        )
        scorer = None if check and unseen is None else _scorer(config, dataset, engine)
        selector = config.selector
        setup = Setup(dataset, summary, engine, scorer, reading_seconds, selector, selector, second, unseen)
        yield _with_search(setup, config.tune, [] if journal is None else journal)


def _dataset(config: RunConfig, frame: pd.DataFrame | None) -> Dataset:
    needs_target = config.selector.needs_target() or config.tune.method != "none" or bool(config.analyses)
    options = config.evaluation
    task: Any = implied_task(config.dataset.task, config.catboost, config.scorer)
    reading = replace(config.dataset, task=task)
    dataset = load_dataset(reading, frame=frame, needs_target=needs_target, folds=options.fold_count)
    return replace(dataset, table=replace(dataset.table, split=options.split))


def _beside(dataset: Dataset, second: SecondTable, steers: bool) -> Dataset:
    """Without the features that the second table lacks."""
    lacking = dict.fromkeys(second.lacking, f"Not usable in {second.name}.")
    table = replace(
        dataset.table.with_features(second.table.features), second=second.table if steers else None
    )
    return replace(dataset, table=table, excluded=dataset.excluded | lacking)


def _unseen(config: RunConfig, second: SecondTable, steered: bool, check: Check | None) -> Unseen | None:
    method = config.evaluation.method
    if second.table.target is None:
        if config.dataset.target and not check and method != "none":
            warn(
                f"{second.name} has no values of {config.dataset.target!r}, so it gives the drift and no verdict."
            )
        return None
    if method in ("nested", "cv"):
        warn(f"evaluation={method} has no effect, as the verdict comes from dataset.test_path.")
    caveat = ""
    if steered:
        caveat = f"Optimistic: {second.name} also steered the selection. Check the list on another table."
    elif second.shared_rows:
        caveat = f"Optimistic: the selection saw {counted(second.shared_rows, 'row')} of {second.name}."
    return Unseen(second.name, second.table, caveat, len(second.lacking))


def _with_search(setup: Setup, tune: TuneOptions, journal: Path | list[dict[str, Any]]) -> Setup:
    if setup.scorer is None or tune.method == "none":
        return setup
    # Imported here, since Optuna is slow to load.
    from cbsel.tuning.search import Tuned
    from cbsel.tuning.storage import Destination

    tuned = Tuned(setup.selector, setup.scorer, tune)
    with collected_warnings() as warnings:
        tuned.space(setup.dataset.table).check(setup.dataset.table, setup.engine)
    stored = replace(tuned, destination=Destination(journal, tune.storage, tune.study_name))
    return replace(setup, selector=stored, fold_selector=tuned, space_warnings=warnings)


def _scorer(config: RunConfig, dataset: Dataset, engine: Engine) -> Scorer | None:
    table, options = dataset.table, config.evaluation
    if not config.needs_scorer:
        return None
    if table.target is None:
        warn("There is no dataset.target, so the selection is not scored.")
        return None
    seed = config.seed if options.seed is None else options.seed
    engine = replace(engine, params=config.scorer, root_seed=seed, role="scorer")
    engine.check_params(table)
    return Scorer(engine, metric_for(table, options.metric, "evaluation.metric"), options.fold_count)
