"""Everything before the first fit: load the table, start the engine, and check what can be checked."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.core.errors import warn
from cbsel.datasets.loading import Dataset, load_dataset
from cbsel.engine import Engine
from cbsel.engine.compute import resources
from cbsel.evaluation.scoring import Scorer
from cbsel.job.config import RunConfig
from cbsel.job.observers import Observer, collected_warnings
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
    space_warnings: Sequence[str] = ()


@contextmanager
def prepared(
    config: RunConfig,
    observer: Observer,
    frame: pd.DataFrame | None = None,
    journal: Path | list[dict[str, Any]] | None = None,
) -> Iterator[Setup]:
    """`journal` is the file or the list that receives a study's records."""
    started = time.monotonic()
    dataset = _dataset(config, frame)
    reading_seconds, summary = time.monotonic() - started, dataset.summary()
    if frame is not None:
        summary["name"] = "DataFrame"
    observer.dataset(summary, dataset.excluded)
    for analysis in config.analyses:
        analysis.check(dataset.table)
    budget = config.compute.max_seconds
    deadline = None if budget is None else started + FITTING_SHARE * budget
    with resources(config.compute) as (workers, cache):
        engine = Engine(
            workers, cache, config.catboost, config.seed, progress=observer.progress, deadline=deadline
        )
        scorer = _scorer(config, dataset, engine)
        setup = Setup(dataset, summary, engine, scorer, reading_seconds, config.selector, config.selector)
        yield _with_search(setup, config.tune, [] if journal is None else journal)


def _dataset(config: RunConfig, frame: pd.DataFrame | None) -> Dataset:
    needs_target = config.selector.needs_target() or config.tune.method != "none" or bool(config.analyses)
    options = config.evaluation
    task: Any = implied_task(config.dataset.task, config.catboost, config.scorer)
    reading = replace(config.dataset, task=task)
    dataset = load_dataset(reading, frame=frame, needs_target=needs_target, folds=options.folds)
    return replace(dataset, table=replace(dataset.table, split=options.split))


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
    return Scorer(engine, metric_for(table, options.metric, "evaluation.metric"), options.folds)
