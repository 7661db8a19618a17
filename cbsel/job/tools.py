"""What a job selects and scores with: the engine, the scorer, and the selector inside any search."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cbsel.core.findings import warn
from cbsel.core.table import Table
from cbsel.engine import Engine
from cbsel.engine.compute import resources
from cbsel.engine.engine import OnProgress
from cbsel.job.config.parsing import RunConfig
from cbsel.job.inputs import Inputs
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for
from cbsel.selectors.base import Selector

# The share of a time budget that goes to fits; the rest is for writing the result.
FITTING_SHARE = 0.95

# The file or the list that receives a study's records.
Journal = Path | list[dict[str, Any]]


@dataclass(frozen=True)
class Tools:
    engine: Engine
    scorer: Scorer | None
    selector: Selector
    # The same selector for outer folds, where a search stores no study.
    fold_selector: Selector


@contextmanager
def equipped(config: RunConfig, inputs: Inputs, progress: OnProgress, journal: Journal) -> Iterator[Tools]:
    """Starts the workers, and refuses settings that cannot work on this table."""
    table = inputs.dataset.table
    for analysis in config.analyses:
        analysis.check(table)
    deadline = None
    if config.compute.max_seconds is not None:
        deadline = time.monotonic() - inputs.seconds + FITTING_SHARE * config.compute.max_seconds
    with resources(config.compute) as (workers, cache):
        engine = Engine(workers, cache, config.catboost, config.seed, progress=progress, deadline=deadline)
        judge = replace(
            engine,
            params=config.scorer.params,
            root_seed=config.scorer_seed,
            role="scorer",
            learner=config.scorer.learner(inputs.dataset.schema),
        )
        if judge.learner.name != engine.learner.name:
            engine = replace(engine, judge=judge)
        tools = Tools(engine, _scorer(config, inputs, judge), config.selector, config.selector)
        yield _with_search(tools, config, table, journal)


def _scorer(config: RunConfig, inputs: Inputs, engine: Engine) -> Scorer | None:
    table, options = inputs.dataset.table, config.evaluation
    if not config.needs_scorer:
        return None
    if table.target is None:
        warn("no_target", "There is no dataset.target, so the selection is not scored.")
        return None
    engine.check_params(table)
    return Scorer(engine, metric_for(table, options.metric, "evaluation.metric"), options.fold_count)


def _with_search(tools: Tools, config: RunConfig, table: Table, journal: Journal) -> Tools:
    tune = config.tune
    if tools.scorer is None or tune.method == "none":
        return tools
    # Imported here, since Optuna is slow to load.
    from cbsel.tuning.search import Tuned
    from cbsel.tuning.storage import Destination

    tuned = Tuned(tools.selector, tools.scorer, tune)
    tuned.space(table).check(table, tools.engine)
    stored = replace(tuned, destination=Destination(journal, tune.storage, tune.study_name))
    return replace(tools, selector=stored, fold_selector=tuned)
