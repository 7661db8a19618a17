"""What a job selects and scores with: the engine, the scorer, and the selector inside any search."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from cbsel.core.errors import in_time
from cbsel.core.findings import warn
from cbsel.core.settings import check_settings
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.screening.hazards import screen
from cbsel.engine import Engine
from cbsel.engine.cache import Cache
from cbsel.engine.compute import workers_and_cache
from cbsel.engine.workers import Workers
from cbsel.job.config.parsing import RunConfig
from cbsel.job.context import Context, Journal
from cbsel.job.stages.inputs import Inputs
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for
from cbsel.selectors.contract import Method

# The share of a time budget that goes to fits; the rest is for writing the result.
FITTING_SHARE = 0.95


@dataclass(frozen=True)
class Resources:
    engine: Engine
    scorer: Scorer | None
    selector: Method
    # The same selector for outer folds, where a search stores no study.
    fold_selector: Method


@contextmanager
def resources_for(config: RunConfig, inputs: Inputs, context: Context) -> Iterator[Resources]:
    """Starts the workers, refuses settings that cannot work on this table, and warns of its hazards. No fit runs."""
    table = inputs.dataset.table
    context.observer.dataset(inputs.summary, inputs.dataset.excluded)
    for analysis in config.analyses:
        analysis.check(table)
    deadline = None
    if config.compute.max_seconds is not None:
        deadline = time.monotonic() - context.timings["reading"] + FITTING_SHARE * config.compute.max_seconds

    with workers_and_cache(config.compute) as (workers, cache):
        engine = engines_for(config, inputs.dataset.schema, workers, cache, context, deadline)
        assert engine.judge is not None
        found = Resources(engine, _scorer(config, inputs, engine.judge), config.selector, config.selector)
        for member in config.selector.walk():
            check_settings(member)
            member.check(table)
        engine.check_params(table, config.selector.needs_target())
        if (tuned := _with_search(found, config, context.journal).selector) is not config.selector:
            tuned.space(table).check(table, engine)
        screen(table, inputs.rows.seen, config.evaluation.fold_count)
        context.before_fitting(config, inputs.summary, engine.counts)
        yield found


def engines_for(
    config: RunConfig,
    schema: Schema,
    workers: Workers,
    cache: Cache,
    context: Context,
    deadline: float | None = None,
) -> Engine:
    """The selector's, whose `judge` is the scorer's."""
    engine = Engine(
        workers, cache, config.catboost, config.seed, progress=context.observer.progress, deadline=deadline
    )
    learner = config.scorer.learner(schema)
    judge = replace(
        engine, params=config.scorer.params, root_seed=config.scorer_seed, role="scorer", learner=learner
    )
    return replace(engine, judge=judge, tolerance=config.evaluation.tolerance)


def readied(resources: Resources, config: RunConfig, inputs: Inputs, context: Context) -> Resources:
    """With the scorer that suits the rows which the selection may see, and any search around the selector."""
    if resources.scorer:
        scorer = in_time(resources.scorer.suited_to, inputs.rows.seen) or resources.scorer
        resources = replace(resources, scorer=scorer, engine=replace(resources.engine, judge=scorer.engine))
    return _with_search(resources, config, context.journal)


def _scorer(config: RunConfig, inputs: Inputs, engine: Engine) -> Scorer | None:
    table, options = inputs.dataset.table, config.evaluation
    if not config.needs_scorer:
        return None
    if table.target is None:
        warn("no_target", "There is no dataset.target, so the selection is not scored.")
        return None
    engine.check_params(table)
    # Beside a holdout, the folds only choose the tree count.
    spares_folds = inputs.rows.holdout is not None and options.folds is None
    return Scorer(
        engine,
        metric_for(table, options.metric, "evaluation.metric"),
        options.fold_count,
        spares_folds=spares_folds,
    )


def _with_search(found: Resources, config: RunConfig, journal: Journal) -> Resources:
    tune = config.tune
    if found.scorer is None or tune.method == "none":
        return found
    # Imported here, since Optuna is slow to load.
    from cbsel.tuning.search import Tuned
    from cbsel.tuning.storage import Destination

    tuned = Tuned(found.selector, found.scorer, tune)
    stored = replace(tuned, destination=Destination(journal, tune.storage, tune.study_name))
    return replace(found, selector=stored, fold_selector=tuned)
