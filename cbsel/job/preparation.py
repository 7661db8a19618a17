"""Everything before the first fit: load the table, start the engine, and check what can be checked."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cbsel.core.errors import warn
from cbsel.datasets.loading import Dataset, load_dataset
from cbsel.engine import Engine
from cbsel.engine.compute import resources
from cbsel.evaluation.scoring import Scorer
from cbsel.job.config import RunConfig
from cbsel.metrics.metric import metric_for
from cbsel.selectors.base import Selector

# The share of a time budget that goes to fits; the rest is for writing the result.
FITTING_SHARE = 0.95


class Observer:
    """Hears how a run is going. This one stays silent."""

    def dataset(self, summary: dict[str, Any], excluded: dict[str, str]) -> None:
        pass

    def warning(self, text: str) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def progress(self, label: str, ended: int, left: int) -> None:
        pass


@dataclass
class Setup:
    dataset: Dataset
    engine: Engine
    scorer: Scorer | None
    selector: Selector
    # The same selector for outer folds, where a search stores no study.
    repeated: Selector
    reading_seconds: float


@contextmanager
def prepared(config: RunConfig, observer: Observer, study_file: Path) -> Iterator[Setup]:
    started = time.monotonic()
    needs_target = config.selector.needs_target() or config.tune.method != "none" or bool(config.analyses)
    dataset = load_dataset(config.dataset, needs_target=needs_target, folds=config.evaluation.folds)
    dataset.table = replace(dataset.table, split=config.evaluation.split)
    table, reading_seconds = dataset.table, time.monotonic() - started
    observer.dataset(dataset.summary(), dataset.excluded)
    for analysis in config.analyses:
        analysis.check(table)
    budget = config.compute.max_seconds
    deadline = budget and started + FITTING_SHARE * budget
    with resources(config.compute) as (workers, cache):
        engine = Engine(
            workers, cache, config.catboost, config.seed, progress=observer.progress, deadline=deadline
        )
        scorer = _scorer(config, dataset, engine)
        selector = repeated = config.selector
        if scorer and config.tune.method != "none":
            # Imported here, since Optuna is slow to load.
            from cbsel.tuning.search import Tuned
            from cbsel.tuning.storage import Destination

            destination = Destination(study_file, config.tune.storage, config.tune.study_name)
            selector = Tuned(config.selector, scorer, config.tune, destination)
            repeated = Tuned(config.selector, scorer, config.tune)
        yield Setup(dataset, engine, scorer, selector, repeated, reading_seconds)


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
